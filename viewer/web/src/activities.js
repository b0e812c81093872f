/* What threads and devices' streams do between calls: finds it, and puts it into words. */

import { element, facts } from './dom.js';
import {
  formatBytes,
  formatCount,
  formatExactBytes,
  formatLine,
  formatPercent,
  formatPlace,
  plural,
} from './format.js';
import { intervalsIn } from './trace.js';
import { spanWords } from './window.js';

/** @import {Child} from './dom.js' */
/** @import {Call} from './inspect.js' */
/** @import {Trace} from './trace.js' */
/** @import {Construct, Point, Table} from './types.js' */

/** By the kinds of trace/model/activity.h. */
const TITLES = [
  'Compute',
  'Waiting in OpenMP',
  'Waiting for a lock',
  'Idle',
  'Totalled',
  'Waiting for a device',
  'Kernel',
  'Copy',
  'Not recorded',
  'File I/O',
  'Totalled stretch',
];
/** @type {Record<string, string>} by a construct's kind */
const NAMED_AS = { task: 'Task', kernel: 'Name', copy: 'Name', file: 'Call' };

export const WORK = 0;
export const IDLE = 3;
export const TOTALLED = 4;
export const FILE_IO = 9;

/** Such as "parallel solve.c:31" for "!$omp parallel @solve.c:31". @param {Construct} construct */
function shortName({ name }) {
  return name.replace(/^!\$omp /, '').replace(/ @(?:\S*\/)?(?=\S+:\d+$)/, ' ');
}

/** @param {Trace} trace @param {Table} table @param {number} i */
export function activityLabel({ meta: { constructs } }, { kind, what, within }, i) {
  const construct = constructs[(what[i] || (kind[i] === WORK ? within[i] : 0)) - 1];
  if (kind[i] === TOTALLED) return construct ? `totalled: ${shortName(construct)}` : 'totalled';
  if (!construct || kind[i] === IDLE) return '';
  const label = shortName(construct);
  return label.includes(formatLine(construct)) ? label : `${label} ${formatLine(construct)}`;
}

/**
 * @param {Trace} trace @param {Point} point
 * @returns {Promise<Call | null>}
 */
export async function activityAt(trace, { location, time }) {
  const tile = await trace.load(trace.leafAt(location, time)),
    table = tile?.tables.activities;
  if (!table) return null;
  const [first, end] = intervalsIn(table, trace.laneOf(tile.node, location), {
    from: time,
    to: time,
  });
  if (first === end) return null;
  const index = end - 1,
    from = table.start[index];
  return { table, index, location, from, to: from + table.length[index], messages: [] };
}

/** Whether a selection is an activity and no call. @param {Call} selected */
export function isActivity({ table }) {
  return 'kind' in table;
}

/** @param {Trace} trace @param {Call} activity @returns {Child[]} */
export function describeActivity(trace, { table, index: i, location, from, to }) {
  const { kind, what, within, threads, work, waiting, bytes, file, calls } = table,
    { constructs } = trace.meta,
    length = to - from,
    times = spanWords(trace, { from, to });
  const region = constructs[within[i] - 1],
    construct = constructs[what[i] - 1] ?? region;
  const totalled = kind[i] === TOTALLED || calls[i] > 0;
  /** @param {number} ticks */
  const part = (ticks) =>
    totalled && ticks > 0 && `${trace.duration(ticks)} (${formatPercent(ticks / length)})`;
  return [
    element('b', {}, TITLES[kind[i]]),
    facts([
      [totalled ? 'Includes' : (NAMED_AS[construct?.kind] ?? 'In'), construct?.name],
      ['Source', construct && formatPlace(construct)],
      ['File', trace.meta.files[file[i] - 1]],
      ['Calls', calls[i] > 0 && `about ${formatCount(calls[i])}`],
      ['Parallel region', region && region.name !== construct.name && region.name],
      ['Team', threads[i] > 0 && plural(threads[i], 'thread')],
      ['On', `${trace.locationName(location)}, ${trace.hostName(trace.rankOf[location])}`],
      ['Start', times.start],
      ['End', times.isCut && times.end],
      ['Duration', times.duration],
      ['Size', bytes[i] > 0 && (totalled ? formatBytes : formatExactBytes)(bytes[i])],
      ['Compute', part(work[i])],
      ['Waiting', part(waiting[i])],
      [kind[i] === FILE_IO ? 'File I/O' : 'Idle', part(length - work[i] - waiting[i])],
    ]),
    totalled &&
      element(
        'p',
        {},
        `${calls[i] ? 'Calls' : 'Constructs'} here were too short to record one by one. The sums are known, but not the order.`,
      ),
  ];
}
