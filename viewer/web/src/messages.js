/*
 * The messages of a call. A message has up to four calls: those that post and complete its send and
 * its receive. Its times name the first and the last, and the other two are counted from there.
 */

import { intervalsIn } from './trace.js';

/** @import {Call, Message} from './inspect.js' */
/** @import {Trace} from './trace.js' */
/** @import {Tile, TileNode} from './types.js' */
/** @typedef {Omit<Call, 'messages'>} BareCall */

/**
 * When a message's send is posted, or its receive completes. NaN if it never does.
 * @param {Message} message
 */
function timeOf({ table: { sent, flight }, index: i, outgoing }) {
  return outgoing ? sent[i] : sent[i] + (flight[i] || NaN) - 1;
}

/**
 * @param {Tile | null} leaf @param {boolean} outgoing @param {number} location at their own end
 * @returns {Message[]}
 */
function messagesOn(leaf, outgoing, location) {
  if (!leaf) return [];
  const table = leaf.tables.messages,
    ends = outgoing ? table.from : table.to,
    found = [];
  for (let i = ends.indexOf(location); i >= 0; i = ends.indexOf(location, i + 1))
    found.push({ table, index: i, outgoing });
  return found;
}

/** How many calls lie between the posting and the completion of its end. @param {Message} message */
function callsOf({ table, index, outgoing }) {
  return (outgoing ? table.sendCalls : table.receiveCalls)[index];
}

/**
 * The receives that a call posts for another to complete, or the sends that it completes, if that
 * other call is in the same leaf and lane.
 * @param {Trace} trace @param {Tile} leaf @param {BareCall} call @param {boolean} outgoing
 */
function nearRequests(trace, leaf, { table: mpi, index, location }, outgoing) {
  const { node } = leaf,
    lane = trace.laneOf(node, location);
  return messagesOn(leaf, outgoing, location).filter((message) => {
    const other = index + (outgoing ? -1 : 1) * callsOf(message);
    if (other === index || other < mpi.offset[lane] || other >= mpi.offset[lane + 1]) return false;
    const time = mpi.start[other] + (outgoing ? 0 : mpi.length[other]);
    return time >= node.from && time < node.to && time === timeOf(message);
  });
}

/**
 * The rest of them, which the leaf points to.
 * @param {Trace} trace @param {Tile} leaf @param {BareCall} call @param {boolean} outgoing
 */
async function farRequests(trace, { node, tables }, { table: mpi, index, location }, outgoing) {
  const { requests } = tables,
    place = index - mpi.offset[trace.laneOf(node, location)];
  // A wait may complete thousands of sends, so each place is searched once for all of them.
  /** @type {Map<string, {leaf: TileNode, atSend: boolean, end: number, keys: Set<string>}>} */
  const searches = new Map();
  requests.call.forEach((call, i) => {
    if (call !== place || requests.location[i] !== location || requests.outgoing[i] !== +outgoing)
      return;
    const end = requests.endLocation[i],
      atSend = !!requests.atSend[i],
      leaf = trace.leafAt(end, requests.endTime[i]);
    const name = `${leaf.id} ${end} ${atSend}`,
      search = searches.get(name) ?? { leaf, atSend, end, keys: new Set() };
    search.keys.add(`${requests.endTime[i]} ${requests.calls[i]}`);
    searches.set(name, search);
  });
  const found = [...searches.values()].map(async ({ leaf, atSend, end, keys }) =>
    messagesOn(await trace.load(leaf), atSend, end)
      .filter((message) => keys.has(`${timeOf(message)} ${callsOf({ ...message, outgoing })}`))
      .filter(
        ({ table, index: i }) => outgoing || trace.rankOf[table.to[i]] === trace.rankOf[location],
      )
      .map((message) => ({ ...message, outgoing })),
  );
  return (await Promise.all(found)).flat();
}

/**
 * A matched probe posts a receive, and the trace does not say which of those an MPI_Imrecv takes.
 * It is the latest, if the calls of MPI_Imrecv from there on are just enough for the receives that
 * are probed and completed in some stretch.
 * @param {Trace} trace @param {Tile} leaf @param {BareCall} call
 */
function probedMessage(trace, leaf, { table: mpi, index, location }) {
  /** @param {number} i */
  const isImrecv = (i) => trace.functionAt(mpi.what[i]) === 'MPI_Imrecv';
  if (!isImrecv(index)) return [];
  const lane = trace.laneOf(leaf.node, location);
  /** @param {number} number 1 more than a function's */
  const nameOf = (number) => trace.meta.functions[number - 1]?.name ?? '';
  const probed = messagesOn(leaf, false, location)
    .filter(({ table, index: i }) => /^MPI_(Im|M)probe$/.test(nameOf(table.receivePost[i])))
    .filter(({ table, index: i }) => nameOf(table.receiveDone[i]) !== 'MPI_Mrecv')
    .filter((message) => timeOf(message) < leaf.node.to)
    .map((message) => {
      const [done] = intervalsIn(mpi, lane, { from: timeOf(message), to: timeOf(message) });
      return { message, done, post: done - callsOf(message) };
    })
    .filter(({ post }) => post >= mpi.offset[lane])
    .sort((a, b) => a.post - b.post);
  const latest = probed.filter(({ post }) => post < index).at(-1);
  if (!latest) return [];
  const ends = probed.filter(({ post }) => post >= latest.post).map(({ done }) => done);
  ends.sort((a, b) => a - b);
  for (let i = latest.post, started = 0, ended = 0; ended < ends.length; i++) {
    if (isImrecv(i) && i < index) break;
    started += +isImrecv(i);
    while (ends[ended] === i) ended++;
    if (i > index && started === ended) return [latest.message];
  }
  return [];
}

/**
 * The one that the call waited for comes first, and those that lead nowhere last.
 * @param {Trace} trace @param {Tile} leaf one that holds the call @param {BareCall} call
 */
export async function messagesOf(trace, leaf, call) {
  const { location } = call,
    wait = call.table.wait[call.index];
  /** @type {Message[][]} */
  const parts = [probedMessage(trace, leaf, call)];
  for (const outgoing of [true, false]) {
    const time = outgoing ? call.from : call.to,
      tile = await trace.load(trace.leafAt(location, time));
    parts.push(messagesOn(tile, outgoing, location).filter((message) => timeOf(message) === time));
  }
  for (const outgoing of [false, true])
    parts.push(
      await farRequests(trace, leaf, call, outgoing),
      nearRequests(trace, leaf, call, outgoing),
    );
  /** @param {Message} message */
  const weight = ({ table, index: i, outgoing }) =>
    +(wait > 0 && table.wait[i] === wait) - +(outgoing && !table.flight[i]);
  return parts.flat().sort((a, b) => weight(b) - weight(a));
}
