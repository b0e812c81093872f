/*
 * The messages of a call. A message has up to four calls: those that post and complete its send and
 * its receive. Its times name the first and the last, and the other two are counted from there.
 */

/** @import {Call, Message} from './inspect.js' */
/** @import {Trace} from './trace.js' */
/** @import {Table, Tile} from './types.js' */
/** @typedef {Omit<Call, 'messages'>} BareCall */

/**
 * Whether a location posts a message's send at a time, or completes its receive.
 * @param {Message} message @param {number} location @param {number} time
 */
function hasEndAt({ table: { from, to, sent, flight }, index: i, outgoing }, location, time) {
  return outgoing
    ? from[i] === location && sent[i] === time
    : to[i] === location && flight[i] > 0 && sent[i] + flight[i] - 1 === time;
}

/** @param {Table} table @param {boolean} outgoing @param {number} location at their own end */
function* messagesOn(table, outgoing, location) {
  const ends = outgoing ? table.from : table.to;
  for (let i = ends.indexOf(location); i >= 0; i = ends.indexOf(location, i + 1))
    yield { table, index: i, outgoing };
}

/**
 * The receives that a call posts for another to complete, or the sends that it completes.
 * @param {Trace} trace @param {Tile} leaf @param {BareCall} call @param {boolean} outgoing
 * @returns {Message[]}
 */
function requestsOf(trace, { node, tables }, { index, location }, outgoing) {
  const { mpi, messages, requests } = tables,
    lane = trace.laneOf(node, location),
    first = mpi.offset[lane];
  const near = [...messagesOn(messages, outgoing, location)].filter((message) => {
    const other = outgoing
      ? index - messages.sendCalls[message.index]
      : index + messages.receiveCalls[message.index];
    if (other === index || other < first || other >= mpi.offset[lane + 1]) return false;
    const time = mpi.start[other] + (outgoing ? 0 : mpi.length[other]);
    return time >= node.from && time < node.to && hasEndAt(message, location, time);
  });
  const far = [...requests.call.keys()].filter(
    (i) =>
      requests.location[i] === location &&
      requests.call[i] === index - first &&
      requests.outgoing[i] === +outgoing,
  );
  return [...near, ...far.map((i) => ({ table: requests, index: i, outgoing }))];
}

/**
 * The one that the call waited for comes first, and those that lead nowhere last.
 * @param {Trace} trace @param {Tile} leaf one that holds the call @param {BareCall} call
 */
export async function messagesOf(trace, leaf, call) {
  const { location } = call,
    wait = call.table.wait[call.index];
  /** @type {Message[][]} */
  const parts = [];
  for (const outgoing of [true, false]) {
    const time = outgoing ? call.from : call.to,
      tile = await trace.load(trace.leafAt(location, time));
    const all = tile ? [...messagesOn(tile.tables.messages, outgoing, location)] : [];
    parts.push(all.filter((message) => hasEndAt(message, location, time)));
  }
  parts.push(requestsOf(trace, leaf, call, false), requestsOf(trace, leaf, call, true));
  /** @param {Message} message */
  const weight = ({ table, index: i, outgoing }) =>
    +(wait > 0 && table.wait[i] === wait) - +(outgoing && !table.flight[i]);
  return parts.flat().sort((a, b) => weight(b) - weight(a));
}
