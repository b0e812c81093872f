/* The side bar: the findings, the efficiency tree and the balance of the ranks. */

import { drawBalance } from './balance.js';
import { byId, element, fill, meter, setText } from './dom.js';
import { estimateMark, formatDuration, formatPercent, plural } from './format.js';
import { coverageOf, efficienciesOf, teamLoads } from './loads.js';
import { WAITING } from './palette.js';
import { showSlowest } from './slowest.js';
import { stripTiles } from './strip.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/** @import {Totals} from './totals.js' */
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

/** Lets a long C++ name break at its scopes. @param {string} text */
function breakable(text) {
  return text.split(/(?<=::)/).flatMap((part, i) => (i ? [element('wbr'), part] : part));
}

/** @param {Scene} scene @param {import('./types.js').Finding} finding */
function findingCard(scene, { kind, text, worst }) {
  const [, headline = text, rest = ''] = /^(.*?[.:])\s+(.*)$/s.exec(text) ?? [];
  const words = [element('b', {}, ...breakable(headline)), element('span', {}, ...breakable(rest))];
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
    formatDuration(seconds),
    ...(recorded < seconds ? [`${formatDuration(recorded)} recorded on all ranks`] : []),
    plural(events, 'event'),
  ].join(' · ');
  byId('subtitle').title =
    `The time leaves out MPI_Init and MPI_Finalize. With them it is ${trace.duration(trace.length)}.`;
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
 * @param {import('./types.js').Report} report
 * @param {Record<string, number | null> | null} range
 * @param {string} rangeMark
 */
function showEfficiencies({ efficiency, device_efficiency: devices }, range, rangeMark) {
  /** @param {number | null | undefined} value @param {string} mark */
  const cell = (value, mark) =>
    element(
      'td',
      { className: 'number', title: `${value ?? ''}` },
      typeof value === 'number' ? mark + formatPercent(value) : '–',
    );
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
 * @param {Totals} totals @param {Load[]} loads
 * @returns {Load[]}
 */
function withTeams(totals, loads) {
  const { trace } = totals;
  if (!trace.hasTeams) return loads;
  const teams = teamLoads(totals);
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

/** The filter's ranks. Unzoomed, the report knows more of them. @param {Totals} totals @returns {Load[]} */
function loadsOf(totals) {
  const { trace, filter, isWhole } = totals;
  const all = totals.loads().map((load, rank) => {
    const row = trace.report.ranks[rank],
      judged = trace.seconds(load.judged);
    if (!isWhole)
      return {
        rank,
        judged,
        compute: trace.seconds(load.compute),
        mpi: trace.seconds(load.mpi),
        wait: trace.seconds(load.wait),
        unrecorded: trace.seconds(load.unrecorded),
        totalled: trace.seconds(load.totalled),
        totalledMpi: trace.seconds(load.totalledMpi),
      };
    return {
      rank,
      judged,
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
    };
  });
  return all.filter(({ rank }) => filter.ranks.flags[rank]);
}

/** Why the efficiencies of a range or of some ranks cover less than it, if so. @param {Totals} totals */
function coverageWords(totals) {
  const { run, judged, isEnough } = coverageOf(totals);
  if (!run)
    return 'This range lies outside the run, before MPI_Init ends or after MPI_Finalize begins.';
  if (judged === run) return '';
  return isEnough
    ? `The efficiencies on the right cover the ${totals.trace.duration(judged)} in which all ranks were recorded.`
    : 'Too little of this time was recorded on all ranks to give its efficiencies.';
}

/** What the side bar says of estimates and of missing detail, for the saved picture. */
export function currentNotes() {
  return [...byId('figure-notes').children].map(({ textContent }) => textContent ?? '');
}

/** @param {Scene} scene @param {Totals} totals @param {boolean} cutsTotals @param {boolean} isPart */
function showNotes(scene, totals, cutsTotals, isPart) {
  const notes = [
    scene.trace.missing.size > 0 && 'Some detail of this page is missing.',
    totals.estimatesLoads && 'Figures with ~ and the balance are estimated from summaries.',
    cutsTotals && 'This time is partly totalled, so figures with ~ and the balance are estimates.',
    stripTiles(scene).mixesRanks && 'The strip includes neighbours of the chosen ranks.',
    isPart && coverageWords(totals),
  ];
  fill(
    byId('figure-notes'),
    notes.map((note) => note && element('mark', {}, note)),
  );
}

/**
 * The efficiencies of the run are the report's. Those of a range or of some ranks stand beside them.
 * @param {Scene} scene @param {Totals} totals
 */
export function drawOverview(scene, totals) {
  const { trace, view, filter } = scene,
    loads = loadsOf(totals);
  const part = [view.zoomed && 'range', !filter.ranks.all && plural(filter.ranks.size, 'rank')]
    .filter(Boolean)
    .join(', ');
  // The totals do not say when the other threads worked. A range has only means of its stretches.
  const isTotalled = view.zoomed ? totals.hasTotalled : !!trace.meta.detail,
    cutsTotals = isTotalled && (view.zoomed || (!!part && !!trace.meta.detail?.cutsTotals)),
    isEstimate = cutsTotals || totals.estimatesLoads;
  const teams = isTotalled ? loads : withTeams(totals, loads);
  byId('efficiency-columns').textContent = part && `${trace.extent} · ${part}`;
  showEfficiencies(trace.report, part ? efficienciesOf(totals) : null, isEstimate ? '~' : '');
  showNotes(scene, totals, cutsTotals, !!part);
  byId('balance-range').textContent = [
    view.zoomed && 'range',
    isEstimate && 'estimated',
    isTotalled && trace.hasTeams && 'main thread',
  ]
    .filter(Boolean)
    .join(' · ');
  setText('balance-waiting', scene.palettes.mpi.shades[WAITING].name);
  byId('balance-totalled').hidden = !teams.some(({ totalledMpi }) => totalledMpi);
  byId('balance-estimate').hidden = !teams.some(({ waitMark }) => waitMark);
  byId('balance-unrecorded').hidden = !loads.some(({ unrecorded }) => unrecorded > 0);
  showSlowest(scene, view.zoomed ? loads : null, isEstimate ? '~' : '');
  drawBalance(scene, teams);
}
