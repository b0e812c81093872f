/* The report's time by rank, and what the side bar says of time off the CPU. */

import { byId, element, fill } from './dom.js';
import { formatDuration, formatPercent } from './format.js';
import { count, id, node, reportTable, time, unlessZero } from './report_tables.js';

/** @import {Scene} from './scene.js' */
/** @import {ReportRow} from './types.js' */

/** The report's rows of the filter's ranks. @param {Scene} scene @param {ReportRow[]} rows */
export function ofChosenRanks({ filter }, rows) {
  return rows.filter(({ rank }) => filter.ranks.flags[Number(rank)]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawRanks(scene, _, pane) {
  const { trace, view } = scene,
    rows = ofChosenRanks(scene, trace.report.ranks);
  const table = reportTable(
    'ranks',
    rows,
    [
      { ...id('Rank', 'rank'), rising: true },
      node(scene),
      time('Compute', 'compute_seconds'),
      time('Blocked', 'blocked_seconds'),
      time('Preempted', 'preempted_seconds'),
      time('In files', 'file_seconds'),
      time('MPI', 'mpi_seconds'),
      time('Waiting', 'wait_seconds'),
      time('Causes', 'delay_cost_seconds'),
      count('Calls', 'calls'),
      ...unlessZero(rows, time('Not recorded', 'unrecorded_seconds')),
    ],
    {
      order: 'Rank',
      chosen: ({ rank }) => rank === trace.rankOf[view.now.location],
      choose: ({ rank }) => scene.reveal(trace.rankLocations[Number(rank)]),
    },
  );
  const note = [
    'The times lie between MPI_Init and MPI_Finalize.',
    rows.some((row) => row.blocked_seconds !== null) &&
      'Blocked and preempted are the parts of compute off the CPU: the rank could not run, or had no core.',
    'Waiting is a part of MPI. Causes is the waiting that the rank brings about on others.',
  ];
  fill(pane, [table, element('p', { className: 'aside' }, note.filter(Boolean).join(' '))]);
}

/** Names the rank that is off its CPU for longest, if the report shows that time. @param {Scene} scene */
export function showOffCpu({ trace, view }) {
  if (!trace.meta.offCpu) return;
  const times = trace.report.ranks.map((row) => [
    row.blocked_seconds ?? 0,
    row.preempted_seconds ?? 0,
  ]);
  const rank = times.reduce(
    (worst, [blocked, preempted], other) =>
      blocked + preempted > times[worst][0] + times[worst][1] ? other : worst,
    0,
  );
  const [blocked, preempted] = times[rank];
  byId('off-cpu').hidden = false;
  fill(byId('off-cpu'), [
    `Some compute is time off the CPU, most on rank ${rank}: `,
    `${formatPercent((blocked + preempted) / trace.report.run.seconds)} of the whole ${trace.extent} `,
    `(blocked ${formatDuration(blocked)}, preempted ${formatDuration(preempted)}). `,
    element('button', { className: 'link', onclick: () => view.set({ tab: 'ranks' }) }, 'By rank'),
  ]);
}
