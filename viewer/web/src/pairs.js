/*
 * The traffic from rank to rank, or from node to node, for a range and a filter.
 *
 * A tile with too many pairs adds up blocks of neighbouring ranks. Where the tiles below it cannot
 * be had, a "pair" is two such blocks, and says so by its size.
 */

import { formatBytes, formatCount, formatExactBytes } from './format.js';

/** @import {Scene} from './scene.js' */
/** @import {Totals} from './totals.js' */
/** @typedef {{messages: number, bytes: number, waiting: number}} Traffic */
/**
 * `row` and `column` are places on the axis, and `size` of them count from each.
 * @typedef {Traffic & {row: number, column: number, size: number}} Pair
 */

/** @param {Scene} scene */
export function measureOf({ view, trace }, measure = view.now.measure) {
  const name = measure === 'messages' || measure === 'waiting' ? measure : 'bytes';
  const formats = {
    bytes: formatBytes,
    messages: formatCount,
    waiting: trace.duration.bind(trace),
  };
  return { name: /** @type {keyof Traffic} */ (name), format: formats[name] };
}

/**
 * Waiting that is not known is NaN.
 * @param {Totals} totals @param {Traffic} traffic
 * @returns {[string, string][]}
 */
export function trafficFacts({ trace, estimated }, { messages, bytes, waiting }) {
  const mark = estimated ? '~' : '';
  return [
    ['Messages', mark + formatCount(messages)],
    ['Bytes', estimated ? mark + formatBytes(bytes) : formatExactBytes(bytes)],
    [
      trace.meta.detail ? 'Waiting in the detail' : 'Waiting',
      Number.isNaN(waiting) ? '' : mark + trace.duration(waiting),
    ],
  ];
}

export class Pairs {
  /** @param {Totals} totals @param {boolean} byNode */
  constructor(totals, byNode) {
    const { trace, filter, block } = totals,
      { flags } = filter.ranks;
    const keyOf = trace.rankHosts.map((host, rank) => (byNode ? host : rank));
    this.totals = totals;
    this.noun = byNode ? 'node' : 'rank';
    /** The axis: the filter's ranks, or their hosts. */
    this.keys = [...new Set(keyOf.filter((_, rank) => flags[rank]))].sort((a, b) => a - b);
    const places = new Map(this.keys.map((key, place) => [key, place]));
    /** By rank, its place on the axis, or -1. */
    this.placeOf = keyOf.map((key, rank) => (flags[rank] ? (places.get(key) ?? -1) : -1));
    this.size = byNode ? 1 : block;
    const lacksTags = totals.tiles.some(({ tables }) => tables.grain?.coarse[0]);
    /** False if the summaries cannot tell what the filter asks for. */
    this.known = block <= filter.wholeBlock && !(lacksTags && filter.tags.length);
    this.all = this.known ? this.#addUp(block) : [];
  }

  /** @param {number} block */
  #addUp(block) {
    /** @type {Map<number, Pair>[]} */
    const rows = this.keys.map(() => new Map()),
      { placeOf, size } = this;
    this.totals.eachPair((from, to, messages, bytes, waiting) => {
      const row = placeOf[from & -block],
        column = placeOf[to & -block],
        pair = rows[row].get(column);
      if (!pair) return rows[row].set(column, { row, column, size, messages, bytes, waiting });
      pair.messages += messages;
      pair.bytes += bytes;
      pair.waiting += waiting;
    });
    return rows.flatMap((row) => [...row.values()].filter(({ messages }) => messages));
  }

  /**
   * The heaviest single pairs, which their blocks would hide. They are known for the whole run.
   * @param {keyof Traffic} measure @returns {Pair[]}
   */
  apartFor(measure) {
    const { isWhole, filter, ofRun } = this.totals,
      table = { bytes: ofRun.mostBytes, messages: ofRun.mostMessages, waiting: null }[measure];
    if (this.size === 1 || !table || !isWhole || !filter.everyMessage || !filter.ranks.all)
      return [];
    const { from, to, count, bytes } = table;
    return Array.from(from, (row, i) => ({
      row,
      column: to[i],
      size: 1,
      messages: count[i],
      bytes: bytes[i],
      waiting: NaN,
    }));
  }

  /** What a pair is coloured by: of blocks, their mean pair. @param {Pair} pair @param {keyof Traffic} measure */
  weight(pair, measure) {
    if (pair.size === 1) return pair[measure];
    const { length } = this.keys,
      { row, column, size } = pair;
    return pair[measure] / (Math.min(size, length - row) * Math.min(size, length - column));
  }

  /** Among equals, the lowest ranks come first. @param {keyof Traffic} measure @param {number} most */
  heaviest(measure, most) {
    /** @param {Pair} a @param {Pair} b */
    const order = (a, b) => b[measure] - a[measure] || a.row - b.row || a.column - b.column;
    const apart = this.apartFor(measure);
    /** @type {Pair[]} */
    const kept = [];
    for (const pair of apart.length ? apart : this.all) {
      let at = kept.length;
      while (at && order(pair, kept[at - 1]) < 0) at--;
      if (at === most || !pair[measure]) continue;
      kept.splice(at, 0, pair);
      kept.length = Math.min(kept.length, most);
    }
    return kept;
  }

  /**
   * Such as "8", "8–15" or a host.
   * @param {number} place @param {number} count of places @param {string[]} hosts their names
   */
  label(place, count, hosts = this.totals.trace.meta.hosts) {
    const { keys } = this,
      ends = new Set([keys[place], keys[Math.min(keys.length, place + count) - 1]]);
    return [...ends].map((key) => (this.noun === 'node' ? hosts[key] : key)).join('–');
  }

  /** Such as "ranks 8–15 to 16–23". @param {number} row @param {number} column @param {number} count */
  name(row, column, count) {
    return `${this.noun}${count > 1 ? 's' : ''} ${this.label(row, count)} to ${this.label(column, count)}`;
  }
}
