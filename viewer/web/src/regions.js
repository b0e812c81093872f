/* The tab of marked regions and instrumented functions, and of the steps of marked loops. */

import { element, swatch } from './dom.js';
import { formatMoment, formatName, plural } from './format.js';
import { leavesOf, regionUsage } from './region_usage.js';
import {
  count,
  excerptWords,
  fillSections,
  id,
  reportTable,
  share,
  text,
  time,
  unlessZero,
} from './report_tables.js';
import { scopeNote } from './scope.js';
import { visitRegion } from './search.js';
import { padded } from './view.js';

/** @import {Child} from './dom.js' */
/** @import {Heading} from './report_tables.js' */
/** @import {Scene} from './scene.js' */
/** @import {Totals} from './totals.js' */
/** @import {ReportRow} from './types.js' */

const MPI_HEADINGS = [
  time('MPI', 'mpi_seconds'),
  time('Waiting', 'wait_seconds'),
  share('Parallel', 'parallel'),
  share('Balance', 'load_balance'),
  share('Comm.', 'communication'),
  id('Most on', 'most_rank'),
];

/** @param {Scene} scene @param {string} title @returns {Heading} */
function regionHeading(scene, title) {
  const nodes = new Map(scene.trace.meta.regions.map(({ name }, node) => [name, node]));
  return {
    ...text(title, 'name'),
    show(row) {
      const node = nodes.get(`${row.name}`);
      return [
        swatch(node === undefined ? '' : scene.palettes.regions.colourOf(1 + node)),
        formatName(`${row.name}`),
      ];
    },
  };
}

/** @param {Scene} scene @param {string} name @param {ReportRow[]} rows */
function regionTable(scene, name, rows) {
  return reportTable(
    name,
    rows,
    [
      regionHeading(scene, 'Region'),
      count('Calls', 'calls'),
      ...unlessZero(rows, count('Untimed', 'untimed_calls')),
      time('Time', 'seconds'),
      time('Self', 'self_seconds'),
      ...(rows.some((row) => typeof row.mpi_seconds === 'number') ? MPI_HEADINGS : []),
    ],
    { order: 'Time', choose: (row) => visitRegion(scene, row.name) },
  );
}

/** @param {Scene} scene @returns {Child[]} */
function stepParts(scene) {
  const { trace, view } = scene,
    { steps } = trace.report,
    { ticksPerSecond, steps: all } = trace.meta;
  /** @param {ReportRow} step */
  const spanOf = ({ from, to }) => ({
    from: Math.round(Number(from) * ticksPerSecond),
    to: Math.round(Number(to) * ticksPerSecond),
  });
  const rows = steps.filter(
    (step) => !view.zoomed || (spanOf(step).from < view.now.to && spanOf(step).to > view.now.from),
  );
  const shortest = Math.min(
    ...rows.map(({ from, to }) => Number(to) - Number(from) || Infinity),
    1,
  );
  const table = reportTable(
    'steps',
    rows,
    [
      regionHeading(scene, 'Step'),
      { ...id('Number', 'step'), rising: true },
      {
        ...time('From', 'from'),
        rising: true,
        show: ({ from }) => [formatMoment(Number(from), shortest, trace.seconds(trace.root.to))],
      },
      time('Lasts', 'longest_seconds'),
      time('Compute', 'compute_seconds'),
      ...MPI_HEADINGS,
    ],
    { order: 'From', choose: (step) => view.set(padded(spanOf(step), 0.1)) },
  );
  const notes = [
    view.zoomed && 'The steps that reach into the range, each with all its time.',
    trace.meta.window && 'Steps at the edges of the window are cut to it.',
    trace.meta.detail && 'Steps in totalled time are left out.',
    excerptWords('steps', steps.length, all),
  ].filter(Boolean);
  return [
    scopeNote(scene, ['zoom'], 'All ranks'),
    notes.length > 0 && element('p', { className: 'aside' }, notes.join(' ')),
    table,
  ];
}

/**
 * The rows of a range or of some ranks, and whether they have all the report's columns.
 * @param {Scene} scene @param {Totals} totals
 */
function rowsInView(scene, totals) {
  const { trace, view } = scene,
    reported = new Map(trace.report.regions.map((row) => [row.name, row])),
    hasMpi = trace.report.regions.some((row) => row.mpi_seconds !== null);
  const leaves = hasMpi ? leavesOf(totals) : null,
    usage = scene.memoize(
      'region usage',
      [totals.span, view.now.ranks, !leaves],
      () => leaves && regionUsage(totals, leaves),
    );
  // Only some of a throttled region's visits are in the trace.
  const unknown = { parallel: null, load_balance: null, communication: null };
  const rows = totals
    .regions()
    .filter(({ name }) => reported.has(name))
    .map(({ name, calls, total, self }) => ({
      name,
      calls: Math.round(calls),
      seconds: trace.seconds(total),
      self_seconds: trace.seconds(self),
      ...usage?.get(name),
      ...(reported.get(name)?.throttled ? unknown : {}),
    }));
  return { rows, isComplete: !hasMpi || !!usage };
}

/** @param {Scene} scene @param {boolean} isWhole whether the rows are the report's */
function throttlingNote({ trace }, isWhole) {
  const names = trace.report.regions
    .filter(({ throttled }) => throttled)
    .map(({ name }) => formatName(`${name}`));
  if (!names.length) return null;
  const which = names.length > 2 ? plural(names.length, 'region') : names.join(' and '),
    uncounted = isWhole && !trace.meta.window ? '' : ' and, here, uncounted';
  return element(
    'p',
    { className: 'aside' },
    `Throttling left the later calls of ${which} untimed${uncounted}. Their time is their callers'.`,
  );
}

/** @param {Scene} scene @param {Totals} totals @param {HTMLElement} pane */
export function drawRegions(scene, totals, pane) {
  const { trace, view, filter } = scene,
    { regions } = trace.report;
  const { rows, isComplete } =
    view.zoomed || !filter.ranks.all
      ? rowsInView(scene, totals)
      : { rows: regions, isComplete: true };
  const words =
    `Whole ${trace.extent}, all ranks. For those of a range or of some ranks the page needs ` +
    `their single calls${trace.missing.size ? ', and some are missing' : ': zoom in further'}.`;
  fillSections(pane, [
    ['Regions', throttlingNote(scene, rows === regions), regionTable(scene, 'regions', rows)],
    [
      `MPI, waiting and balance of the whole ${trace.extent}`,
      scopeNote(scene, [], words),
      !isComplete && regionTable(scene, 'whole-regions', regions),
    ],
    ['Steps', ...stepParts(scene)],
  ]);
}
