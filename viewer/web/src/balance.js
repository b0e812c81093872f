/* The side bar's chart of each rank's time. With OpenMP it is that of the rank's mean thread. */

import { canvasById, clamp, drawTag, prepare, themed } from './canvas.js';
import { attachTooltip, element, facts } from './dom.js';
import { formatDuration, plural } from './format.js';

/** @import {Scene} from './scene.js' */
/**
 * @typedef {object} Load in seconds
 * @property {number} rank
 * @property {number} compute
 * @property {number} judged the part of `compute` in which all ranks were recorded
 * @property {number} mpi
 * @property {number} wait a part of `mpi`
 * @property {number} unrecorded
 * @property {string} [waitMark] "~" if `wait` is an estimate
 * @property {number} [totalled] a part of `compute` and `mpi`
 * @property {number} [totalledMpi] a part of `mpi` whose waiting is not known
 * @property {number} [uncertain] a part of `wait`
 * @property {number} [blocked] a part of the time outside MPI, like the next
 * @property {number} [preempted]
 * @property {number} [waiting] in OpenMP
 * @property {number} [idle]
 */

/** -1 if none of them is selected. @param {Scene} scene @param {Load[]} loads */
function placeOfSelected({ trace, view }, loads) {
  return loads.findIndex(({ rank }) => rank === trace.rankOf[view.now.location]);
}

/**
 * To the keyboard, the chart is a slider that selects a rank.
 * @param {Scene} scene @param {Load[]} loads @param {HTMLElement} canvas
 */
function attachKeys(scene, loads, canvas) {
  const chosen = placeOfSelected(scene, loads);
  Object.assign(canvas, {
    role: 'slider',
    tabIndex: 0,
    ariaValueMax: `${loads.length - 1}`,
    ariaValueNow: `${Math.max(0, chosen)}`,
    ariaValueText: chosen < 0 ? 'No rank selected' : `Rank ${loads[chosen].rank}`,
  });
  canvas.onkeydown = (event) => {
    const now = placeOfSelected(scene, loads),
      next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    scene.reveal(scene.trace.rankLocations[loads[clamp(next, 0, loads.length - 1)].rank]);
  };
}

/**
 * Names each bar, or else the first and the last, and always the slowest rank's.
 * @param {CanvasRenderingContext2D} ctx
 * @param {{bars: number, step: number, sorted: boolean, slowestBar: number, y: number}} layout
 * @param {(bar: number) => Load} loadOf
 * @returns {{left: number, right: number}} the ends of the slowest's tag
 */
function labelBars(ctx, { bars, step, sorted, slowestBar, y }, loadOf) {
  /** @param {number} bar @param {string} text */
  const place = (bar, text) => {
    const { width } = ctx.measureText(text),
      room = bar === slowestBar ? 3 : 0;
    const left = clamp((bar + 0.5) * step - width / 2, room, bars * step - width - room);
    return { left, right: left + width };
  };
  let tag = { left: -Infinity, right: -Infinity };
  if (slowestBar >= 0) {
    const text = `${loadOf(slowestBar).rank}`;
    tag = place(slowestBar, text);
    ctx.fillStyle = themed('text');
    if (step <= 24) ctx.fillRect((slowestBar + 0.5) * step - 0.5, y - 12, 1, 6);
    drawTag(ctx, text, tag.left, y);
  }
  ctx.fillStyle = themed('muted');
  for (const bar of step > 24 ? Array(bars).keys() : [0, bars - 1]) {
    const end = sorted ? `${bar ? 'least compute' : 'most'}: ` : '',
      text = `${end}${step > 24 ? '' : 'rank '}${loadOf(bar).rank}`,
      { left, right } = place(bar, text);
    if (left > tag.right + 4 || right < tag.left - 4) ctx.fillText(text, left, y);
  }
  return tag;
}

/** @param {Scene} scene @param {Load[]} loads */
export function drawBalance(scene, loads) {
  const canvas = canvasById('balance'),
    { ctx, width, height } = prepare(canvas),
    floor = height - 18;
  const bars = Math.min(loads.length, Math.floor(width * devicePixelRatio)),
    step = width / bars;
  const longest =
    loads.reduce(
      (most, load) =>
        Math.max(
          most,
          load.compute + load.mpi + load.unrecorded + (load.waiting ?? 0) + (load.idle ?? 0),
        ),
      0,
    ) || 1;
  // Ranks that cannot have a bar each are sorted, so that neighbours can stand for each other.
  const sorted = step < 2;
  if (sorted) loads.sort((a, b) => b.compute - a.compute);
  const loadsPerBar = (loads.length - 1) / (bars - 1 || 1),
    slowest = loads.findIndex(({ rank }) => rank === scene.slowest?.rank),
    slowestBar = slowest < 0 ? -1 : Math.round(slowest / loadsPerBar);
  /** @param {number} bar */
  const loadOf = (bar) => loads[bar === slowestBar ? slowest : Math.round(bar * loadsPerBar)];
  /** @param {number} bar */
  const edge = (bar) => Math.round(bar * step * devicePixelRatio) / devicePixelRatio;
  const [accent, ...colours] = [
    'accent',
    'compute-strong',
    'thread-waiting',
    'idle',
    'mpi-0',
    'waiting',
    'totalled-mpi',
  ].map(themed);
  const gap = step > 6 ? Math.min(6, Math.round(step / 6)) : 0;
  for (let bar = 0; bar < bars; bar++) {
    const { compute, mpi, wait, unrecorded, waiting = 0, idle = 0, totalledMpi = 0 } = loadOf(bar);
    let y = floor;
    [compute, waiting, idle, mpi - wait - totalledMpi, wait, totalledMpi].forEach(
      (seconds, part) => {
        ctx.fillStyle = colours[part];
        ctx.fillRect(
          edge(bar) + gap / 2,
          y,
          edge(bar + 1) - edge(bar) - gap,
          (-floor * seconds) / longest,
        );
        y -= (floor * seconds) / longest;
      },
    );
    if (unrecorded > 0 && gap) {
      ctx.strokeStyle = colours[0];
      ctx.strokeRect(
        edge(bar) + gap / 2 + 0.5,
        y,
        edge(bar + 1) - edge(bar) - gap - 1,
        (-floor * unrecorded) / longest + 0.5,
      );
    }
  }
  const tag = labelBars(ctx, { bars, step, sorted, slowestBar, y: height - 6 }, loadOf);
  const chosen = placeOfSelected(scene, loads);
  ctx.fillStyle = accent;
  if (chosen >= 0)
    ctx.fillRect((chosen * width) / loads.length + gap / 2, floor + 1, Math.max(3, step - gap), 3);

  /** @param {number} x @param {number} y */
  const loadAt = (x, y) =>
    loadOf(
      y > floor && x >= tag.left && x <= tag.right
        ? slowestBar
        : clamp(Math.floor(x / step), 0, bars - 1),
    );
  attachTooltip(canvas, (x, y) => {
    const { rank, compute, mpi, wait, unrecorded, uncertain = 0, waiting, idle } = loadAt(x, y),
      { blocked = 0, preempted = 0, waitMark = '', totalled = 0, totalledMpi = 0 } = loadAt(x, y),
      threads = scene.trace.meta.teams[rank];
    return [
      element('b', {}, `Rank ${rank} on ${scene.trace.hostName(rank)}`),
      facts([
        ['Mean of', threads > 1 && idle !== undefined && plural(threads, 'thread')],
        ['Compute', formatDuration(compute)],
        ['of which blocked', blocked > 0 && formatDuration(blocked)],
        ['of which preempted', preempted > 0 && formatDuration(preempted)],
        ['OpenMP waiting', waiting !== undefined && formatDuration(waiting)],
        ['Idle', idle !== undefined && formatDuration(idle)],
        ['MPI', formatDuration(mpi)],
        [
          totalledMpi ? 'waiting in the detail' : 'of which waiting',
          totalledMpi < mpi || !mpi ? waitMark + formatDuration(wait) : '',
        ],
        ['of which uncertain', uncertain > 0 && formatDuration(uncertain)],
        ['Totalled', totalled > 0 && formatDuration(totalled)],
        ['Not recorded', unrecorded > 0 && formatDuration(unrecorded)],
      ]),
    ];
  });
  canvas.onclick = ({ offsetX, offsetY }) =>
    scene.reveal(scene.trace.rankLocations[loadAt(offsetX, offsetY).rank]);
  attachKeys(scene, loads, canvas);
}
