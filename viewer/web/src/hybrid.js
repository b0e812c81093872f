/* The report's tables of groups, threads, parallel regions, devices and files, for the whole run. */

import { element, fill } from './dom.js';
import {
  estimateMark,
  formatBytes,
  formatCount,
  formatDuration,
  formatLine,
  formatName,
  formatPercent,
  formatRegion,
} from './format.js';
import { visitMatch } from './selection.js';
import { sortableTable } from './tables.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/** @import {ReportRow} from './types.js' */
/** @typedef {import('./tables.js').Heading<ReportRow>} Heading */

/** @param {(value: number) => string} format @returns {(title: string, key: string) => Heading} */
function figures(format) {
  return (title, key) => ({
    title,
    value: (row) => Number(row[key] ?? NaN),
    show: (row) => [row[key] !== null && estimateMark(row, key) + format(Number(row[key]))],
  });
}

const [id, count, time, share, bytes] = [
  String,
  formatCount,
  formatDuration,
  formatPercent,
  formatBytes,
].map(figures);

/** @param {string} title @param {string} key @returns {Heading} */
function text(title, key) {
  return { title, value: (row) => `${row[key] ?? ''}` };
}

/** @param {ReportRow} row @param {string} prefix of its keys */
function lineOf(row, prefix = '') {
  const file = row[`${prefix}file`];
  return file ? formatLine({ file: `${file}`, line: Number(row[`${prefix}line`]) }) : '';
}

/** @type {Heading} */
const SOURCE = { title: 'Source', value: (row) => lineOf(row) || `${row.caller ?? ''}` };

/** @param {string} title @param {string} prefix @returns {Heading} */
function serialEnd(title, prefix) {
  return {
    title,
    value(row) {
      if (row.inside && prefix === 'to_') return 'its end, with a smaller team';
      const name = `${row[`${prefix}function`] ?? (prefix === 'from_' ? 'the start' : 'the end')}`,
        line = lineOf(row, prefix);
      return name.includes(line) ? name : `${name} at ${line}`;
    },
  };
}

/**
 * Leaves out a table without rows, and a column that is unknown in all its rows.
 * @param {string} name @param {ReportRow[]} rows @param {Heading[]} headings
 * @param {Parameters<typeof sortableTable<ReportRow>>[3]} options
 */
function reportTable(name, rows, headings, options) {
  const known = headings.filter(({ value }) =>
    rows.some((row) => value(row) !== '' && !Number.isNaN(value(row))),
  );
  return rows.length > 0 && sortableTable(name, rows, known, options);
}

/** Goes to a region's next visit. @param {Scene} scene @param {unknown} name */
function visitRegion(scene, name) {
  const { regions } = scene.trace.meta;
  visitMatch(scene, { track: 'regions', matches: (at) => regions[at].name === name }, 1);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawGroups(scene, _, pane) {
  const { trace } = scene;
  const table = reportTable(
    'groups',
    trace.report.groups,
    [
      text('Group', 'name'),
      text('Role', 'role'),
      text('Executable', 'executable'),
      count('Ranks', 'size'),
      share('Parallel efficiency', 'parallel'),
      share('Load balance', 'load_balance'),
      share('Communication', 'communication'),
      id('Busiest rank', 'most_rank'),
    ],
    { order: 'Ranks', choose: (row) => scene.reveal(trace.rankLocations[Number(row.most_rank)]) },
  );
  fill(pane, [table]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawThreads(scene, _, pane) {
  const { trace } = scene;
  /** The first thread and the one that stands for the rank change places. @param {ReportRow} row */
  const locationOf = ({ rank, thread }) => {
    const first = trace.rankLocations[Number(rank)];
    return first + trace.threadOf(first + Number(thread));
  };
  const table = reportTable(
    'threads',
    trace.report.threads,
    [
      { ...id('Rank', 'rank'), rising: true },
      { ...id('Thread', 'thread'), rising: true },
      { ...id("OpenMP's number", 'openmp_number'), rising: true },
      text('Role', 'role'),
      time('Compute', 'useful_seconds'),
      time('MPI', 'mpi_seconds'),
      time('OpenMP waiting', 'openmp_wait_seconds'),
      time('of which at locks', 'lock_wait_seconds'),
      time('Idle', 'idle_seconds'),
    ],
    {
      order: 'Rank',
      chosen: (row) => locationOf(row) === scene.view.now.location,
      choose: (row) => scene.reveal(locationOf(row)),
    },
  );
  fill(pane, [table]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawParallelRegions(scene, _, pane) {
  const { report, meta } = scene.trace;
  const regions = reportTable(
    'parallel',
    report.parallel_regions,
    [
      { ...text('Parallel region', 'name'), show: ({ name }) => [formatRegion(`${name}`)] },
      { ...text('In', 'caller'), show: ({ caller }) => [formatName(`${caller ?? ''}`)] },
      count('Calls', 'calls'),
      count('Totalled', 'totalled_calls'),
      {
        ...count('Threads', 'most_threads'),
        show: ({ least_threads: least, most_threads: most }) => [
          least === most ? `${most}` : `${least}-${most}`,
        ],
      },
      time('Time', 'seconds'),
      share('Balance', 'load_balance'),
      share('Scheduling', 'scheduling'),
      time('At locks', 'lock_wait_seconds'),
      share('Loses', 'loss'),
    ],
    {
      order: 'Time',
      choose({ name }) {
        const found = meta.longest.find((other) => other.name === name);
        if (found) scene.revealThreads(found.rank, padded(found, 0.25));
      },
    },
  );
  const serial = reportTable(
    'serial',
    report.serial_sections,
    [
      serialEnd('Serial section from', 'from_'),
      serialEnd('To', 'to_'),
      count('Visits', 'visits'),
      time('Time', 'seconds'),
      time('Idle', 'idle_seconds'),
      share('Loses', 'loss'),
    ],
    { order: 'Idle' },
  );
  const waits = reportTable(
    'thread-waits',
    report.thread_waits,
    [
      text('Threads wait at', 'kind'),
      SOURCE,
      count('Count', 'count'),
      time('Time', 'seconds'),
      time('Longest', 'longest_seconds'),
      share('Loses', 'loss'),
    ],
    { order: 'Time' },
  );
  const note = "A loss is a share of all threads' time.";
  fill(pane, [regions, serial, waits, element('p', { className: 'aside' }, note)]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawDevices(scene, _, pane) {
  const { report } = scene.trace;
  const kernels = reportTable(
    'kernels',
    report.kernels,
    [
      text('Kernel or copy', 'name'),
      text('Kind', 'kind'),
      count('Count', 'count'),
      time('Time', 'seconds'),
      time('Longest', 'longest_seconds'),
      bytes('Bytes', 'bytes'),
    ],
    { order: 'Time', choose: ({ name }) => visitRegion(scene, name) },
  );
  const devices = reportTable(
    'devices',
    report.devices,
    [
      text('Device', 'name'),
      text('Node', 'host'),
      text('Model', 'model'),
      count('Ranks', 'ranks'),
      time('Kernels', 'kernel_seconds'),
      time('Only copies', 'copy_seconds'),
      time('Idle', 'idle_seconds'),
    ],
    { order: 'Kernels' },
  );
  const waits = reportTable(
    'device-waits',
    report.device_waits,
    [
      text('Waiting for a device in', 'function'),
      SOURCE,
      count('Calls', 'calls'),
      time('Time', 'seconds'),
      time('Longest', 'longest_seconds'),
    ],
    { order: 'Time', choose: (row) => visitRegion(scene, row.function) },
  );
  fill(pane, [kernels, devices, waits]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawFileLines(scene, _, pane) {
  const table = reportTable(
    'file-lines',
    scene.trace.report.file_lines,
    [
      text('Call', 'function'),
      text('Via', 'via'),
      SOURCE,
      text('Main file', 'path'),
      count('Ranks', 'ranks'),
      count('Calls', 'calls'),
      time('Time', 'seconds'),
      time('Formatting', 'format_seconds'),
      time('Syncing', 'sync_seconds'),
      bytes('Read', 'bytes_read'),
      bytes('Written', 'bytes_written'),
    ],
    { order: 'Time' },
  );
  fill(pane, [table]);
}
