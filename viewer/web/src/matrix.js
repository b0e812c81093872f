/* The message matrix as a heat map: senders down, receivers across. */

import { channels, clamp, prepare, roundStep, themed } from './canvas.js';
import { attachTooltip, element, facts } from './dom.js';
import { formatBytes, formatCount } from './format.js';

/** @import {Scene} from './scene.js' */
/** @typedef {{messages: number, bytes: number, waiting: number}} Traffic */

const LEFT = 58,
  TOP = 34,
  SCALE_WIDTH = 96,
  HEAT_STOPS = 5;

/** @param {Scene} scene */
export function measureOf({ view, trace }) {
  const name =
    view.now.measure === 'messages' || view.now.measure === 'waiting' ? view.now.measure : 'bytes';
  const formats = {
    bytes: formatBytes,
    messages: formatCount,
    waiting: trace.duration.bind(trace),
  };
  return { name: /** @type {keyof Traffic} */ (name), format: formats[name] };
}

/** @param {Scene} scene @param {Traffic} traffic */
export function describeTraffic({ trace }, { messages, bytes, waiting }) {
  return facts([
    ['Messages', formatCount(messages)],
    ['Bytes', formatBytes(bytes)],
    [trace.meta.detail ? 'Waiting in the detail' : 'Waiting', trace.duration(waiting)],
  ]);
}

/**
 * Sorts the filter's ranks into cells: one for each rank or node, or several to a cell where there
 * are more than pixels.
 * @param {Scene} scene @param {number} most @param {number} block
 */
function axisOf({ trace, filter, view }, most, block) {
  const byNode = view.now.by === 'node',
    { flags } = filter.ranks;
  const keys = trace.rankHosts.map((host, rank) => (byNode ? host : rank));
  const present = [...new Set(keys.filter((_, rank) => flags[rank]))].sort((a, b) => a - b);
  const each = Math.max(byNode ? 1 : block, 2 ** Math.ceil(Math.log2(present.length / most)));
  const cells = new Map(present.map((key, index) => [key, Math.floor(index / each)]));
  /** @param {number} index */
  const name = (index) => (byNode ? trace.meta.hosts[present[index]] : `${present[index]}`);
  return {
    count: Math.ceil(present.length / each),
    noun: byNode ? 'node' : 'rank',
    cellOf: keys.map((key, rank) => (flags[rank] ? (cells.get(key) ?? -1) : -1)),
    /** @param {number} cell */
    first: (cell) => name(cell * each),
    /** @param {number} cell */
    label: (cell) =>
      each > 1
        ? `${name(cell * each)}–${name(Math.min(present.length, (cell + 1) * each) - 1)}`
        : name(cell),
  };
}

/** @param {number[][]} stops @param {number} level from 0 to 1 */
function heat(stops, level) {
  const place = clamp(level, 0, 0.9999) * (stops.length - 1),
    low = Math.floor(place);
  return `rgb(${stops[low].map((value, i) => Math.round(value + (place - low) * (stops[low + 1][i] - value)))})`;
}

/** @param {CanvasRenderingContext2D} ctx @param {ReturnType<axisOf>} axis @param {number} side */
function drawAxes(ctx, axis, side) {
  const cell = side / axis.count,
    long = axis.noun === 'node';
  const down = Math.max(1, roundStep(16 / cell)),
    across = Math.max(1, roundStep((long ? 60 : 26) / cell));
  ctx.fillStyle = themed('muted');
  for (let index = 0; index < axis.count; index++) {
    const middle = (index + 0.5) * cell,
      label = axis
        .first(index)
        .split(/\.(?!\d)/)[0]
        .slice(-8);
    ctx.textAlign = 'right';
    if (index % down === 0) ctx.fillText(label, LEFT - 6, TOP + middle, LEFT - 8);
    ctx.textAlign = 'center';
    if (index % across === 0) ctx.fillText(label, LEFT + middle, TOP - 8);
  }
  ctx.fillText(`from the row's ${axis.noun} to the column's`, LEFT + side / 2, 8);
  ctx.textAlign = 'left';
}

/**
 * @param {Scene} scene
 * @param {import('./totals.js').Totals} totals
 * @param {HTMLCanvasElement} canvas
 */
export function drawMatrix(scene, totals, canvas) {
  canvas.style.width = `${LEFT + SCALE_WIDTH + Math.max(64, canvas.clientHeight - TOP - 4)}px`;
  const { ctx, width } = prepare(canvas),
    side = width - LEFT - SCALE_WIDTH,
    measure = measureOf(scene);
  const axis = axisOf(scene, side / 1.5, totals.block),
    cell = side / axis.count;
  /** @type {Map<number, Traffic>} */
  const cells = new Map();
  totals.eachPair((from, to, messages, bytes, waiting) => {
    const key = axis.cellOf[from] * axis.count + axis.cellOf[to],
      traffic = cells.get(key);
    if (!traffic) return cells.set(key, { messages, bytes, waiting });
    traffic.messages += messages;
    traffic.bytes += bytes;
    traffic.waiting += waiting;
  });
  const values = [...cells.values()].map((traffic) => traffic[measure.name]).filter(Boolean);
  const most = values.reduce((a, b) => Math.max(a, b), 0),
    logarithmic = scene.view.now.scale === 'log';
  const least = logarithmic ? values.reduce((a, b) => Math.min(a, b), most / 10) : 0;
  const stops = Array.from({ length: HEAT_STOPS }, (_, stop) => channels(themed(`heat-${stop}`)));
  /** @param {number} index */
  const edge = (index) => Math.round(index * cell * devicePixelRatio) / devicePixelRatio;
  const gap = cell > 8 ? 1 : 0;
  ctx.fillStyle = themed('page');
  ctx.fillRect(LEFT, TOP, side, side);
  for (const [key, traffic] of cells) {
    const row = Math.floor(key / axis.count),
      column = key % axis.count,
      value = traffic[measure.name];
    ctx.fillStyle = heat(
      stops,
      value && (logarithmic ? Math.log(value / least) / Math.log(most / least) : value / most),
    );
    ctx.fillRect(
      LEFT + edge(column),
      TOP + edge(row),
      edge(column + 1) - edge(column) - gap,
      edge(row + 1) - edge(row) - gap,
    );
  }
  for (let y = 0; y < side; y++) {
    ctx.fillStyle = heat(stops, 1 - y / side);
    ctx.fillRect(LEFT + side + 14, TOP + y, 10, 1.5);
  }
  drawAxes(ctx, axis, side);
  const ticks = [most, logarithmic ? Math.sqrt(most * least) : most / 2, least];
  ticks.forEach((value, i) =>
    ctx.fillText(measure.format(value), LEFT + side + 30, TOP + 6 + (i * (side - 12)) / 2),
  );
  const chosen = axis.cellOf[scene.trace.rankOf[scene.view.now.location]];
  ctx.strokeStyle = themed('text');
  if (chosen >= 0)
    ctx.strokeRect(LEFT - 0.5, TOP + edge(chosen) - 0.5, side + 1 - gap, cell + 1 - gap);

  /** @param {number} x @param {number} y */
  const cellAt = (x, y) =>
    [y - TOP, x - LEFT]
      .map((at) => Math.floor(at / cell))
      .filter((at) => at >= 0 && at < axis.count);
  attachTooltip(canvas, (x, y) => {
    const [row, column] = cellAt(x, y),
      traffic = cells.get(row * axis.count + column);
    return column === undefined
      ? null
      : [
          element('b', {}, `From ${axis.noun} ${axis.label(row)} to ${axis.label(column)}`),
          traffic ? describeTraffic(scene, traffic) : 'No messages',
        ];
  });
  canvas.onclick = ({ offsetX, offsetY }) => {
    const [row, column] = cellAt(offsetX, offsetY);
    if (column !== undefined) scene.reveal(scene.trace.rankLocations[axis.cellOf.indexOf(row)]);
  };
}
