/* The side bar: the findings, the efficiency tree and the balance of the ranks. */

import { drawBalance } from './balance.js';
import { byId, element, fill, meter } from './dom.js';
import { estimateMark, formatDuration, formatPercent, plural } from './format.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/** @import {Load} from './balance.js' */

/** Below this the POP centre calls an efficiency poor. */
const GOOD = 0.8;

/** @typedef {[key: string, title: string, depth: number, meaning: string]} Branch */

/** @type {Branch[]} */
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

/** With OpenMP, these come before and after the above. @type {Branch[]} */
const [HYBRID, ...OPENMP] = [
  ['hybrid', 'Hybrid', 0, "The share of all threads' time spent computing."],
  [
    'openmp',
    'OpenMP',
    1,
    'What is left after the losses within each rank: the product of the next three.',
  ],
  [
    'openmp_serialization',
    'Serialization',
    2,
    'What is left after threads idle outside parallel regions.',
  ],
  [
    'openmp_load_balance',
    'Load balance',
    2,
    'What is left after threads wait for the busiest of their team.',
  ],
  [
    'openmp_scheduling',
    'Scheduling',
    2,
    'What is left after the waiting that all threads of a team have.',
  ],
];

/** @type {Branch[]} */
const DEVICES = [
  ['device', 'Devices', 0, "The devices' mean time in kernels over the run time."],
  ['load_balance', 'Load balance', 1, 'The mean time in kernels over the longest.'],
  [
    'communication',
    'Communication',
    1,
    'The longest time in kernels over the longest in kernels and copies.',
  ],
  [
    'orchestration',
    'Orchestration',
    1,
    'The longest time in kernels and copies over the run time.',
  ],
];

const THREAD_FINDING = /^(thread_|serial_section|shared_core)/;

/** @param {Scene} scene @param {import('./types.js').Finding} finding */
function findingCard(scene, { kind, text, worst }) {
  const [, headline = text, rest = ''] = /^(.*?[.:])\s+(.*)$/s.exec(text) ?? [];
  const words = [element('b', {}, headline), element('span', {}, rest)];
  if (!worst) return element('div', { className: 'finding' }, ...words);
  const location = scene.trace.rankLocations[worst.rank];
  return element(
    'button',
    {
      className: 'finding',
      onclick: () =>
        THREAD_FINDING.test(kind)
          ? scene.revealThreads(worst.rank, padded(worst, 0.25))
          : scene.reveal(location, (worst.from + worst.to) / 2, padded(worst, 0.6)),
    },
    ...words,
    element('small', {}, 'Show the worst instance'),
  );
}

/** What does not depend on the view. @param {Scene} scene */
export function showFindings(scene) {
  const { trace } = scene,
    { title, findings, verdict, doubt, clocks, warnings, hosts, events, teams } = trace.meta,
    { seconds, recorded_seconds: recorded } = trace.report.run;
  document.title = `${title} – mpitrace`;
  byId('title').textContent = byId('title').title = title;
  byId('subtitle').textContent = [
    `${plural(trace.ranks, 'rank')} on ${plural(hosts.length, 'node')}`,
    ...(trace.hasTeams
      ? [
          plural(
            teams.reduce((sum, team) => sum + (team || 1), 0),
            'thread',
          ),
        ]
      : []),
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
  if (!seconds || !loads.length || loads.some(({ unrecorded }) => unrecorded > 0)) return {};
  const mean = loads.reduce((sum, { compute }) => sum + compute, 0) / loads.length;
  const most = loads.reduce((longest, { compute }) => Math.max(longest, compute), 0);
  return {
    parallel: mean / seconds,
    load_balance: most ? mean / most : null,
    communication: most / seconds,
  };
}

/**
 * The share of the threads' time that is compute. Its factors need each region's threads compared.
 * @param {Scene} scene @param {Load[]} loads @param {number} seconds
 */
function hybridOf({ trace }, loads, seconds) {
  if (loads.some(({ unrecorded }) => unrecorded > 0)) return null;
  let useful = 0,
    all = 0;
  for (const { rank, compute } of loads) {
    const threads = trace.meta.teams[rank] || 1;
    useful += threads * compute;
    all += threads * seconds;
  }
  return all ? useful / all : null;
}

/**
 * @param {import('./types.js').Report} report
 * @param {Record<string, number | null> | null} range
 * @param {string} rangeMark
 */
function showEfficiencies({ efficiency, device_efficiency: devices }, range, rangeMark) {
  /** @param {number | null | undefined} value @param {string} mark */
  const cell = (value, mark) =>
    element(
      'td',
      { className: 'number' },
      typeof value === 'number' ? mark + formatPercent(value) : '–',
    );
  byId('efficiency-columns').textContent = range ? 'run · range' : '';
  /** @param {Branch[]} branches @param {typeof efficiency} run @param {typeof range} part */
  const rows = (branches, run, part) =>
    branches.map(([key, title, depth, meaning]) =>
      element(
        'tr',
        { title: meaning },
        element('th', { className: `depth-${depth}`, scope: 'row' }, title),
        element('td', {}, meter(run[key] ?? 0, (run[key] ?? 0) < GOOD ? 'poor' : '')),
        cell(run[key], estimateMark(run, key)),
        part && cell(part[key], rangeMark),
      ),
    );
  /** @type {Branch[]} */
  const mpi = EFFICIENCIES.map(([key, title, depth, meaning]) => [
    key,
    depth ? title : 'Parallel (MPI)',
    depth + 1,
    meaning,
  ]);
  const hasDevices = typeof devices.device === 'number';
  const tree = typeof efficiency.hybrid === 'number' ? [HYBRID, ...mpi, ...OPENMP] : EFFICIENCIES;
  fill(byId('efficiency'), [
    ...(hasDevices && efficiency.parallel === null ? [] : rows(tree, efficiency, range)),
    ...(hasDevices ? rows(DEVICES, devices, range && {}) : []),
  ]);
}

/**
 * Turns the loads of ranks with OpenMP into those of their mean threads.
 * @param {Scene} scene @param {import('./totals.js').Totals} totals @param {Load[]} loads
 * @returns {Load[]}
 */
function withTeams({ trace, view }, totals, loads) {
  if (!trace.hasTeams) return loads;
  const teams = view.zoomed ? totals.teamLoads() : trace.meta.teamLoads;
  return loads.map((load) => {
    if (!trace.hasTeam(load.rank)) return load;
    const team = teams[load.rank];
    const [mpi, wait, waiting, idle] = [team.mpi, team.wait, team.waiting, team.idle].map((ticks) =>
      trace.seconds(ticks),
    );
    const compute = Math.max(0, load.compute + load.mpi - mpi - waiting - idle);
    // Only one thread's time off the CPU is known, which is no part of the mean thread's work.
    return { ...load, compute, mpi, wait, waiting, idle, blocked: 0, preempted: 0 };
  });
}

/**
 * Unzoomed, these are the report's figures.
 * @param {Scene} scene
 * @param {import('./totals.js').Totals} totals
 */
export function drawOverview(scene, totals) {
  const { trace, view, filter } = scene,
    { from, to } = totals.span;
  /** @type {Load[]} */
  const all = view.zoomed
    ? totals.loads().map(({ compute, mpi, wait, unrecorded, totalled, totalledMpi }, rank) => ({
        rank,
        compute: trace.seconds(compute),
        mpi: trace.seconds(mpi),
        wait: trace.seconds(wait),
        unrecorded: trace.seconds(unrecorded),
        totalled: trace.seconds(totalled),
        totalledMpi: trace.seconds(totalledMpi),
      }))
    : trace.report.ranks.map((row, rank) => ({
        rank,
        compute: row.compute_seconds ?? 0,
        blocked: row.blocked_seconds ?? 0,
        preempted: row.preempted_seconds ?? 0,
        mpi: row.mpi_seconds ?? 0,
        wait: row.wait_seconds ?? 0,
        waitMark: estimateMark(row, 'wait_seconds'),
        // Without detail, none of the time in MPI can be told from waiting.
        totalledMpi: trace.meta.detail && row.wait_seconds === null ? (row.mpi_seconds ?? 0) : 0,
        unrecorded: row.unrecorded_seconds,
        uncertain: trace.meta.clocks ? (row.uncertain_wait_seconds ?? 0) : 0,
      }));
  const loads = all.filter(({ rank }) => filter.ranks.flags[rank]);
  // As in the report, a missing rank counts in no mean, and a trace without MPI has no efficiency.
  const counted = loads.filter(({ rank }) => trace.report.ranks[rank].mpi_seconds !== null);
  // The totals do not say when the other threads worked. A range has only means of its stretches.
  const isTotalled = view.zoomed ? totals.hasTotalled : !!trace.meta.detail;
  const teams = isTotalled ? loads : withTeams(scene, totals, loads),
    seconds = trace.seconds(to - from);
  showEfficiencies(
    trace.report,
    view.zoomed
      ? {
          ...efficienciesOf(counted, seconds),
          hybrid: isTotalled ? null : hybridOf(scene, teams, seconds),
        }
      : null,
    isTotalled ? '~' : '',
  );
  byId('balance-range').textContent = [
    view.zoomed && 'range',
    isTotalled && trace.hasTeams && 'main thread',
  ]
    .filter(Boolean)
    .join(' · ');
  byId('balance-totalled').hidden = !teams.some(({ totalledMpi }) => totalledMpi);
  byId('balance-estimate').hidden = !teams.some(({ waitMark }) => waitMark);
  byId('balance-unrecorded').hidden = !loads.some(({ unrecorded }) => unrecorded > 0);
  drawBalance(scene, teams);
}
