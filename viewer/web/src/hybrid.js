/* The report's tables of groups, threads, parallel regions, devices and files, for the whole run. */

import { element, fill } from './dom.js';
import { formatLine, formatRanks, formatRegion } from './format.js';
import { ofChosenRanks } from './ranks.js';
import {
  bytes,
  count,
  excerptWords,
  fillSections,
  id,
  node,
  rate,
  reportTable,
  share,
  text,
  time,
  unlessZero,
} from './report_tables.js';
import { visitRegion } from './search.js';
import { nameHeading, tail } from './tables.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/** @import {ReportRow} from './types.js' */
/** @import {Heading} from './report_tables.js' */

/** @param {ReportRow} row @param {string} prefix of its keys */
function lineOf(row, prefix = '') {
  const file = row[`${prefix}file`];
  return file ? formatLine({ file: `${file}`, line: Number(row[`${prefix}line`]) }) : '';
}

/** @param {string} title @param {string} key @returns {Heading} */
function functionName(title, key) {
  return nameHeading(title, (row) => `${row[key] ?? ''}`);
}

/** A long path loses its start. @param {string} title @param {string} key @returns {Heading} */
function pathHeading(title, key) {
  return { ...text(title, key), show: (row) => [tail(`${row[key] ?? ''}`)] };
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
      return name.includes(line) ? formatRegion(name) : `${name} at ${line}`;
    },
  };
}

/** @param {ReportRow} group */
function rankList(group) {
  const ranks = /** @type {number[]} */ (/** @type {unknown} */ (group.ranks));
  return formatRanks(ranks).replace(/^ranks? /, '');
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
      { ...count('Ranks', 'size'), show: (row) => [rankList(row)] },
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
    ofChosenRanks(scene, trace.report.threads),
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
      functionName('In', 'caller'),
      count('Calls', 'calls'),
      ...unlessZero(report.parallel_regions, count('Totalled', 'totalled_calls')),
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
      id('Busiest thread', 'busiest_thread'),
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
      functionName('Mostly in', 'sampled_function'),
    ],
    { order: 'Idle' },
  );
  const waits = reportTable(
    'thread-waits',
    report.thread_waits,
    [
      text('Threads wait at', 'kind'),
      SOURCE,
      nameHeading('In region', (row) => `${row.parallel_region ?? ''}`.replace(/^[^@]*@/, '')),
      count('Count', 'count'),
      time('Time', 'seconds'),
      time('Longest', 'longest_seconds'),
      share('Loses', 'loss'),
    ],
    { order: 'Time' },
  );
  const note = "A loss is a share of all threads' time.";
  fillSections(pane, [
    ['Parallel regions', regions, element('p', { className: 'aside' }, note)],
    ['Serial sections', serial],
    ['Where threads wait', waits],
  ]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawDevices(scene, _, pane) {
  const { report } = scene.trace;
  const kernels = reportTable(
    'kernels',
    report.kernels,
    [
      functionName('Kernel or copy', 'name'),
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
      node(scene),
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
  fillSections(pane, [
    ['Kernels and copies', kernels],
    ['Devices', devices],
    ['Waiting for a device', waits],
  ]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawFiles(scene, _, pane) {
  const { file_lines: calls, files } = scene.trace.report;
  const moved = [bytes('Read', 'bytes_read'), bytes('Written', 'bytes_written')];
  const byLine = reportTable(
    'file-lines',
    calls,
    [
      text('Call', 'function'),
      functionName('Via', 'via'),
      SOURCE,
      pathHeading('Main file', 'path'),
      count('Ranks', 'ranks'),
      count('Calls', 'calls'),
      time('Time', 'seconds'),
      ...unlessZero(calls, time('Formatting', 'format_seconds')),
      ...unlessZero(calls, time('Syncing', 'sync_seconds')),
      ...moved,
    ],
    { order: 'Time' },
  );
  const byFile = reportTable(
    'files',
    files,
    [
      pathHeading('File', 'name'),
      text('Through', 'interface'),
      count('Ranks', 'ranks'),
      time('Time', 'seconds'),
      ...moved,
      rate('Bandwidth', 'bytes_per_second'),
    ],
    { order: 'Time' },
  );
  const note = excerptWords('files', files.length, scene.trace.meta.usedFiles);
  fillSections(pane, [
    ['I/O outside MPI', byLine],
    ['I/O by file', note && element('p', { className: 'aside' }, note), byFile],
  ]);
}
