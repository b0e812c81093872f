/* The side bar: the findings, the efficiency tree and the balance of the ranks. */

import { canvasById, prepare, themed } from './canvas.js';
import { attachTooltip, byId, element, facts, fill, meter } from './dom.js';
import { formatDuration, formatPercent, plural } from './format.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/**
 * @typedef {{rank: number, compute: number, mpi: number, wait: number, unrecorded: number,
 *   uncertain?: number}} Load in seconds
 */

/** Below this the POP centre calls an efficiency poor. */
const GOOD = 0.8;

/** @type {[key: string, title: string, depth: number, meaning: string][]} */
const EFFICIENCIES = [
  [
    'parallel',
    'Parallel',
    0,
    "The share of all ranks' time spent computing: load balance times communication.",
  ],
  ['load_balance', 'Load balance', 1, 'The mean compute time of the ranks over the longest.'],
  [
    'communication',
    'Communication',
    1,
    'The longest compute time over the run time: serialization times transfer.',
  ],
  [
    'serialization',
    'Serialization',
    2,
    'What is left after waiting that even an ideal network would not remove.',
  ],
  ['transfer', 'Transfer', 2, 'What is left after the time that moving data takes.'],
];

/** @param {Scene} scene @param {import('./types.js').Finding} finding */
function findingCard(scene, { text, worst }) {
  const [, headline = text, rest = ''] = /^(.*?[.:])\s+(.*)$/s.exec(text) ?? [];
  const words = [element('b', {}, headline), element('span', {}, rest)];
  if (!worst) return element('div', { className: 'finding' }, ...words);
  const location = scene.trace.rankLocations[worst.rank];
  return element(
    'button',
    {
      className: 'finding',
      onclick: () => scene.reveal(location, (worst.from + worst.to) / 2, padded(worst, 0.6)),
    },
    ...words,
    element('small', {}, 'Show the worst instance'),
  );
}

/** What does not depend on the view. @param {Scene} scene */
export function showFindings(scene) {
  const { trace } = scene,
    { title, findings, verdict, doubt, clocks, warnings, hosts, events } = trace.meta,
    { seconds, recorded_seconds: recorded } = trace.report.run;
  document.title = `${title} – mpitrace`;
  byId('title').textContent = byId('title').title = title;
  byId('subtitle').textContent = [
    `${plural(trace.ranks, 'rank')} on ${plural(hosts.length, 'node')}`,
    trace.duration(trace.length),
    ...(recorded < seconds ? [`${formatDuration(recorded)} recorded on all ranks`] : []),
    plural(events, 'event'),
  ].join(' · ');
  byId('incomplete').hidden = trace.report.run.complete;
  fill(byId('findings'), [
    verdict && element('p', { className: 'verdict' }, verdict),
    ...findings.map((finding) => findingCard(scene, finding)),
    doubt && element('p', { className: 'verdict' }, doubt),
  ]);
  const notes = clocks ? [...warnings, clocks] : warnings;
  byId('warnings').hidden = !notes.length;
  fill(
    byId('warning-list'),
    notes.map((note) => element('p', {}, note)),
  );
}

/**
 * The two efficiencies that need a replay are only known for the run. None is known for a range
 * in which a rank was not recorded, since the loads do not say when that was.
 * @param {Load[]} loads
 * @param {number} seconds
 * @returns {Record<string, number | null>}
 */
function efficienciesOf(loads, seconds) {
  if (!loads.length || loads.some(({ unrecorded }) => unrecorded > 0)) return {};
  const mean = loads.reduce((sum, { compute }) => sum + compute, 0) / loads.length;
  const most = loads.reduce((longest, { compute }) => Math.max(longest, compute), 0);
  return {
    parallel: mean / seconds,
    load_balance: most ? mean / most : null,
    communication: most / seconds,
  };
}

/**
 * @param {Record<string, number | null>} run
 * @param {Record<string, number | null> | null} range
 */
function showEfficiencies(run, range) {
  /** @param {number | null | undefined} value */
  const cell = (value) =>
    element('td', { className: 'number' }, typeof value === 'number' ? formatPercent(value) : '–');
  byId('efficiency-columns').textContent = range ? 'run · range' : '';
  fill(
    byId('efficiency'),
    EFFICIENCIES.map(([key, title, depth, meaning]) =>
      element(
        'tr',
        { title: meaning },
        element('th', { className: `depth-${depth}`, scope: 'row' }, title),
        element('td', {}, meter(run[key] ?? 0, (run[key] ?? 0) < GOOD ? 'poor' : '')),
        cell(run[key]),
        range && cell(range[key]),
      ),
    ),
  );
}

/** @param {Scene} scene @param {Load[]} loads */
function drawBalance(scene, loads) {
  const canvas = canvasById('balance'),
    { ctx, width, height } = prepare(canvas),
    floor = height - 16;
  const bars = Math.min(loads.length, Math.floor(width * devicePixelRatio)),
    step = width / bars;
  const longest =
    loads.reduce((most, load) => Math.max(most, load.compute + load.mpi + load.unrecorded), 0) || 1;
  // Ranks that cannot have a bar each are sorted, so that neighbours can stand for each other.
  const sorted = step < 2;
  if (sorted) loads.sort((a, b) => b.compute - a.compute);
  /** @param {number} bar */
  const loadOf = (bar) => loads[Math.round((bar * (loads.length - 1)) / (bars - 1 || 1))];
  /** @param {number} bar */
  const edge = (bar) => Math.round(bar * step * devicePixelRatio) / devicePixelRatio;
  const [muted, accent, ...colours] = ['muted', 'accent', 'compute-strong', 'mpi-0', 'waiting'].map(
    themed,
  );
  const gap = step > 6 ? Math.min(6, Math.round(step / 6)) : 0;
  for (let bar = 0; bar < bars; bar++) {
    const { rank, compute, mpi, wait, unrecorded } = loadOf(bar);
    let y = floor;
    [compute, mpi - wait, wait].forEach((seconds, part) => {
      ctx.fillStyle = colours[part];
      ctx.fillRect(
        edge(bar) + gap / 2,
        y,
        edge(bar + 1) - edge(bar) - gap,
        (-floor * seconds) / longest,
      );
      y -= (floor * seconds) / longest;
    });
    if (unrecorded > 0 && gap) {
      ctx.strokeStyle = colours[0];
      ctx.strokeRect(
        edge(bar) + gap / 2 + 0.5,
        y,
        edge(bar + 1) - edge(bar) - gap - 1,
        (-floor * unrecorded) / longest + 0.5,
      );
    }
    ctx.fillStyle = muted;
    ctx.textAlign = step > 24 ? 'center' : bar ? 'right' : 'left';
    if (step > 24) ctx.fillText(`${rank}`, (bar + 0.5) * step, height - 5);
    else if (bar === 0 || bar === bars - 1) {
      ctx.fillText(
        `${sorted ? (bar ? 'idlest: ' : 'busiest: ') : ''}rank ${rank}`,
        bar && width,
        height - 5,
      );
    }
  }
  const chosen = loads.findIndex(
    ({ rank }) => rank === scene.trace.rankOf[scene.view.now.location],
  );
  ctx.fillStyle = accent;
  if (chosen >= 0)
    ctx.fillRect((chosen * width) / loads.length + gap / 2, floor + 1, Math.max(3, step - gap), 3);

  /** @param {number} x */
  const loadAt = (x) => loadOf(Math.max(0, Math.min(bars - 1, Math.floor(x / step))));
  attachTooltip(canvas, (x) => {
    const { rank, compute, mpi, wait, unrecorded, uncertain = 0 } = loadAt(x);
    return [
      element('b', {}, `Rank ${rank} on ${scene.trace.hostName(rank)}`),
      facts([
        ['Compute', formatDuration(compute)],
        ['MPI', formatDuration(mpi)],
        ['of which waiting', formatDuration(wait)],
        ['of which uncertain', uncertain > 0 && formatDuration(uncertain)],
        ['Not recorded', unrecorded > 0 && formatDuration(unrecorded)],
      ]),
    ];
  });
  canvas.onclick = ({ offsetX }) => scene.reveal(scene.trace.rankLocations[loadAt(offsetX).rank]);
}

/**
 * Unzoomed, these are the report's figures, which leave out start-up.
 * @param {Scene} scene
 * @param {import('./totals.js').Totals} totals
 */
export function drawOverview(scene, totals) {
  const { trace, view, filter } = scene,
    { from, to } = totals.span;
  const all = view.zoomed
    ? totals.loads().map(({ compute, mpi, wait, unrecorded }, rank) => ({
        rank,
        compute: trace.seconds(compute),
        mpi: trace.seconds(mpi),
        wait: trace.seconds(wait),
        unrecorded: trace.seconds(unrecorded),
      }))
    : trace.report.ranks.map((row, rank) => ({
        rank,
        compute: row.compute_seconds ?? 0,
        mpi: row.mpi_seconds ?? 0,
        wait: row.wait_seconds ?? 0,
        unrecorded: row.unrecorded_seconds,
        uncertain: trace.meta.clocks ? (row.uncertain_wait_seconds ?? 0) : 0,
      }));
  const loads = all.filter(({ rank }) => filter.ranks.flags[rank]);
  // As in the report, a missing rank counts in no mean, and a trace without MPI has no efficiency.
  const counted = loads.filter(({ rank }) => trace.report.ranks[rank].mpi_seconds !== null);
  showEfficiencies(
    trace.report.efficiency,
    view.zoomed ? efficienciesOf(counted, trace.seconds(to - from)) : null,
  );
  byId('balance-range').textContent = view.zoomed ? 'range' : '';
  byId('balance-unrecorded').hidden = !loads.some(({ unrecorded }) => unrecorded > 0);
  drawBalance(scene, loads);
}
