/* Some of the calls or regions' visits, in order of time and then of row: finds and counts them. */

import { intervalsIn } from './trace.js';

/** @import {RankSet, Trace} from './trace.js' */
/** @import {Point, Span, Tile, TileNode} from './types.js' */
/** @typedef {{track: 'mpi' | 'regions', matches: (what: number) => boolean}} Target */
/** @typedef {{calls: number, exact: boolean}} Count if not exact, there are at most so many */

const MOST_TILES = 400;

/** @param {Point} a @param {Point} b */
function compare(a, b) {
  return a.time - b.time || a.location - b.location;
}

export class Matches {
  /** The counts of whole tiles. @type {Map<TileNode, Count>} */
  #counts = new Map();

  /**
   * @param {Trace} trace @param {Target} target @param {RankSet} ranks
   * @param {number} location the only row to look at, if not all of these ranks
   */
  constructor(trace, { track, matches }, ranks, location = -1) {
    this.trace = trace;
    this.track = track;
    this.ranks = ranks;
    this.location = location;
    /** What the totals tell apart: all paths of a line count as one. @type {object[]} */
    this.totalledAs = track === 'mpi' ? trace.meta.sites : trace.meta.regions;
    this.wanted = this.totalledAs.map((_, what) => matches(what));
    this.some = new Set(this.totalledAs.filter((_, what) => this.wanted[what]));
    this.partly = new Set(
      this.totalledAs.filter((as, what) => !this.wanted[what] && this.some.has(as)),
    );
  }

  /** The matches that begin in a summary, by its totals. @param {Tile} tile @returns {Count} */
  #totalOf({ node, tables }) {
    const { lane, what, calls } = tables[`${this.track}Totals`],
      count = { calls: 0, exact: true };
    for (let i = 0; i < what.length; i++) {
      if (!calls[i] || !this.some.has(this.totalledAs[what[i]])) continue;
      const first = node.firstRank + lane[i] * node.group,
        end = Math.min(first + node.group, node.endRank),
        chosen = this.ranks.countIn(first, end);
      if (!chosen) continue;
      count.calls += calls[i];
      count.exact &&= chosen === end - first && !this.partly.has(this.totalledAs[what[i]]);
    }
    return count;
  }

  /**
   * Visits the matches that begin in a leaf and touch a span.
   * @param {Tile} tile @param {Span} span
   * @param {(start: Point, length: number, calls: number) => void} visit
   */
  #eachIn({ node, tables }, span, visit) {
    const { rankLocations, rankOf } = this.trace,
      table = tables[this.track],
      first = rankLocations[node.firstRank];
    const { start, what, calls, whole = table.length } = table;
    for (let location = first; location < rankLocations[node.endRank]; location++) {
      if (this.location < 0 ? !this.ranks.flags[rankOf[location]] : location !== this.location)
        continue;
      const [low, high] = intervalsIn(table, location - first, span);
      for (let i = low; i < high; i++)
        if (this.wanted[what[i]] && calls[i] && start[i] >= node.from)
          visit({ location, time: start[i] }, whole[i], calls[i]);
    }
  }

  /**
   * The first match after a point, or the last before it.
   * @param {Point} start @param {1 | -1} direction
   */
  async nearest(start, direction) {
    const { trace } = this;
    /** @type {(Point & Span) | undefined} */
    let best;
    const remaining = () =>
      direction > 0
        ? { from: start.time, to: (best?.time ?? Infinity) + 1 }
        : { from: best?.time ?? -1, to: start.time + 1 };
    /** @param {TileNode} node */
    const search = async (node) => {
      const tile =
        node.from < remaining().to && node.to > remaining().from && (await trace.load(node));
      if (!tile) return;
      if (tile.leaf) {
        this.#eachIn(tile, remaining(), (point, length) => {
          if (direction * compare(point, start) <= 0) return;
          if (!best || direction * compare(point, best) < 0)
            best = { ...point, from: point.time, to: point.time + length };
        });
      } else if (this.#totalOf(tile).calls) {
        const children = trace.childrenIn(node, remaining(), this.ranks);
        for (const child of children.sort((a, b) => direction * (a.from - b.from)))
          await search(child);
      }
    };
    await search(trace.root);
    return best;
  }

  /** Like nearest(), but goes round at the end. @param {Point} start @param {1 | -1} direction */
  async following(start, direction) {
    const time = direction > 0 ? 0 : this.trace.root.to + 1;
    return (
      (await this.nearest(start, direction)) ?? this.nearest({ location: -1, time }, direction)
    );
  }

  /**
   * Counts calls as the tables do, so a run of polls is as many as it had.
   * @param {Point} end only those that begin before it
   */
  async count(end = { location: 0, time: Infinity }) {
    const { trace } = this,
      span = { from: -1, to: end.time + 1 };
    // Some paths of a line can only be counted in the leaves, and in all of them.
    let budget = this.partly.size && trace.meta.nodes.length > MOST_TILES ? 0 : MOST_TILES;
    /** @param {Tile} tile @returns {Promise<Count>} */
    const countIn = async (tile) => {
      if (tile.leaf) {
        let sum = 0;
        this.#eachIn(tile, span, (point, _, calls) => {
          if (compare(point, end) < 0) sum += calls;
        });
        return { calls: sum, exact: true };
      }
      const total = this.#totalOf(tile);
      if (!total.calls || (total.exact && tile.node.to <= end.time)) return total;
      const nodes = trace.childrenIn(tile.node, span, this.ranks),
        parts = (budget -= nodes.length) < 0 ? [null] : await Promise.all(nodes.map(countBelow));
      if (parts.includes(null)) return { ...total, exact: false };
      return {
        calls: parts.reduce((sum, part) => sum + (part?.calls ?? 0), 0),
        exact: parts.every((part) => part?.exact),
      };
    };
    /** @param {TileNode} node @returns {Promise<Count | null>} null if its tile is missing */
    const countBelow = async (node) => {
      const isWhole = node.to <= end.time,
        known = isWhole && this.#counts.get(node);
      if (known) return known;
      const tile = await trace.load(node),
        count = tile && (await countIn(tile));
      if (isWhole && count) this.#counts.set(node, count);
      return count;
    };
    return /** @type {Count} */ (await countBelow(trace.root));
  }
}
