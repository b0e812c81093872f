/*
 * The figures for a span of time and a filter. They are exact: tiles inside the span give their
 * totals, and the leaves at its edges their events. Only where tiles are missing is a coarser one
 * shared out by time, and the result marked as an estimate.
 *
 * The sums of totalled stretches do not say when, so the root holds them, and only the whole run
 * includes them. The loads are the exception.
 */

import { rankLoads } from './loads.js';
import { common, inactiveTicks, overlap, pausedTicks } from './spans.js';
import { intervalsIn } from './trace.js';

/** @import {Filter} from './filter.js' */
/** @import {Trace} from './trace.js' */
/** @import {Frame, Span, Tile} from './types.js' */
/**
 * `unsampled` is the part of `time` whose waiting no kept call tells.
 * @typedef {{calls: number, time: number, wait: number, bytes: number, unsampled: number}} Cost
 */

const MOST_TILES = 400;

/**
 * Whether a tile gives the exact figures for a span and a filter.
 * @param {Trace} trace
 * @param {Tile} tile
 * @param {Span} span
 * @param {Filter} filter
 */
function isExact({ root }, { leaf, node, tables }, span, filter) {
  if (leaf) return true;
  // Only a leaf knows the calls that are under way when the span begins.
  if ((node.from <= span.from && span.from > root.from) || node.to > span.to) return false;
  const { ranks, tags, sizes } = filter,
    { coarse, block } = tables.grain;
  if (coarse[0] && (tags.length || sizes.length)) return false;
  return !ranks.splitsLane(node) && block[0] <= filter.block;
}

/** @param {Trace} trace @param {Span} range @param {Filter} filter @param {number} budget of tiles */
export async function gatherTotals(trace, range, filter, budget = MOST_TILES) {
  // The report's window has whole ticks too.
  const span = { from: Math.round(range.from), to: Math.round(range.to) };
  /** @param {Tile} tile @returns {Promise<Tile[]>} */
  async function descend(tile) {
    if (isExact(trace, tile, span, filter)) return [tile];
    const nodes = trace.childrenIn(tile.node, span, filter.ranks);
    if ((budget -= nodes.length) < 0) return [tile];
    const children = (await Promise.all(nodes.map((node) => trace.load(node)))).filter(
      (child) => !!child,
    );
    return children.length < nodes.length
      ? [tile]
      : (await Promise.all(children.map(descend))).flat();
  }
  return new Totals(
    trace,
    span,
    filter,
    await descend(/** @type {Tile} */ (trace.cached(trace.root))),
  );
}

/** @returns {Cost} */
function noCost() {
  return { calls: 0, time: 0, wait: 0, bytes: 0, unsampled: 0 };
}

/**
 * @param {Cost} cost
 * @param {number} calls
 * @param {number} time
 * @param {number} wait
 * @param {number} bytes
 */
function addCost(cost, calls, time, wait, bytes, unsampled = 0) {
  cost.unsampled += unsampled;
  cost.calls += calls;
  cost.time += time;
  cost.wait += wait;
  cost.bytes += bytes;
}

/**
 * Adds up a call tree by name. The total of a recursive function counts once.
 * @param {Frame[]} tree @param {Cost[]} costs of each node alone
 */
export function byName(tree, costs) {
  /** @type {Map<string, {name: string, calls: number, self: number, total: number}>} */
  const rows = new Map(tree.map(({ name }) => [name, { name, calls: 0, self: 0, total: 0 }]));
  costs.forEach(({ calls, time }, leaf) => {
    const seen = new Set();
    for (let at = leaf; at >= 0 && (time || calls); at = tree[at].parent) {
      const row = rows.get(tree[at].name);
      if (!row || seen.has(row)) continue;
      seen.add(row);
      row.total += time;
      if (at === leaf) Object.assign(row, { self: row.self + time, calls: row.calls + calls });
    }
  });
  return [...rows.values()].filter(({ calls, total }) => calls || total);
}

export class Totals {
  /** @type {import('./loads.js').RankLoad[] | undefined} */
  #loads;

  /** @param {Trace} trace @param {Span} span @param {Filter} filter @param {Tile[]} tiles */
  constructor(trace, { from, to }, filter, tiles) {
    this.trace = trace;
    this.span = { from, to };
    this.filter = filter;
    this.tiles = tiles;
    this.estimated = !tiles.every((tile) => isExact(trace, tile, this.span, filter));
    /** The loads are by rank, so no filter makes them estimates. */
    this.estimatesLoads = tiles.some(
      ({ leaf, node }) => !leaf && (node.from < from || node.to > to),
    );
    this.isWhole = from <= trace.root.from && to >= trace.root.to;
    this.ofRun = /** @type {Tile} */ (trace.cached(trace.root)).tables;
    const isWholeAndTotalled = this.isWhole && !!trace.meta.detail;
    /** Which figures include the totalled stretches. Those lack what some filters ask for. */
    this.includes = {
      calls: isWholeAndTotalled,
      regions: isWholeAndTotalled && filter.ranks.all,
      matrix:
        isWholeAndTotalled && filter.everyMessage && this.ofRun.runGrain.block[0] <= filter.block,
      sizes: isWholeAndTotalled && filter.everyMessage && filter.ranks.all,
    };
  }

  /** Whether some thread of the filter's ranks is totalled in the span. */
  get hasTotalled() {
    const { trace } = this;
    return (
      !!trace.meta.detail &&
      this.#costs('mpi', trace.meta.sites.length).some(
        ({ time }, site) => time >= 1 && trace.isTotalled(site),
      )
    );
  }

  /** Whether a call in the span was kept without a partner. That happens beside stretches. */
  get hasUnmatched() {
    let found = false;
    for (const tile of this.tiles.filter(({ leaf }) => leaf && this.trace.meta.detail))
      this.#eachInterval(tile, 'mpi', (i) => {
        found ||= tile.tables.mpi.unmatched[i] > 0;
      });
    return found;
  }

  /**
   * Adds one of the root's tables, for the filter's ranks.
   * @param {Cost[]} costs @param {import('./types.js').Table} table
   */
  #addOfRun(costs, { rank, what, calls, time, wait, bytes, unsampled }) {
    for (let i = 0; i < what.length; i++)
      if (this.filter.ranks.flags[rank[i]])
        addCost(costs[what[i]], calls[i], time[i], wait?.[i] ?? 0, bytes?.[i] ?? 0, unsampled?.[i]);
    return costs;
  }

  /** The part of a summary that lies in the span. @param {Tile} tile */
  #part({ node }) {
    return overlap(this.span, node.from, node.to) / (node.to - node.from);
  }

  /** A tile's locations that the filter lets pass. @param {Tile} tile */
  *locationsOf({ node }) {
    const { rankLocations, rankOf } = this.trace;
    for (let at = rankLocations[node.firstRank]; at < rankLocations[node.endRank]; at++)
      if (this.filter.ranks.flags[rankOf[at]]) yield at;
  }

  /**
   * Calls `visit` for each interval of a leaf's track that touches the span, with the part of the
   * span in that leaf, and with 1 if the interval begins there.
   * @param {Tile} tile @param {string} name
   * @param {(i: number, lane: number, clip: Span, begins: number) => void} visit
   */
  #eachInterval(tile, name, visit) {
    const track = tile.tables[name],
      clip = common(this.span, tile.node);
    for (const location of this.locationsOf(tile)) {
      const lane = this.trace.laneOf(tile.node, location);
      for (let [i, end] = intervalsIn(track, lane, clip); i < end; i++)
        visit(i, lane, clip, +(track.start[i] >= clip.from && track.start[i] < clip.to));
    }
  }

  /**
   * Like the report's window, a span has every call that reaches into it, and the bytes of those
   * that begin in it.
   * @param {Cost[]} costs @param {Tile} leaf
   */
  #addCalls(costs, leaf) {
    const { start, length, what, calls, wait, bytes } = leaf.tables.mpi;
    this.#eachInterval(leaf, 'mpi', (i, _, clip, begins) =>
      addCost(
        costs[what[i]],
        begins || (start[i] < clip.from && clip.from === this.span.from) ? calls[i] : 0,
        overlap(clip, start[i], start[i] + length[i]),
        overlap(clip, start[i], start[i] + wait[i]),
        begins * bytes[i],
      ),
    );
  }

  /**
   * The visits that are open when the span begins count too, however deep. As in the summaries, a
   * region's time lacks pauses, and its `wait` is the thread's waiting and idleness in OpenMP.
   * @param {Cost[]} costs @param {Tile} leaf
   */
  #addVisits(costs, leaf) {
    const { trace, span } = this,
      { regions, mpi, activities } = leaf.tables,
      { start, length, what, calls } = regions,
      tree = trace.meta.regions,
      hasPauses = trace.meta.functions.some(({ group }) => group === 'Pause');
    this.#eachInterval(leaf, 'regions', (i, lane, clip, begins) => {
      const end = start[i] + length[i],
        piece = common(clip, { from: start[i], to: end }),
        isAtEdge = span.from > trace.root.from && clip.from === span.from && start[i] <= span.from;
      if (isAtEdge && end > span.from)
        for (let at = what[i]; at >= 0; at = tree[at].parent) costs[at].calls++;
      addCost(
        costs[what[i]],
        isAtEdge ? 0 : begins * calls[i],
        piece.to - piece.from - (hasPauses ? pausedTicks(trace, mpi, lane, piece) : 0),
        trace.hasTeams ? inactiveTicks(activities, lane, piece) : 0,
        0,
      );
    });
  }

  /** @param {Cost[]} costs @param {Tile} leaf */
  #addSamples(costs, leaf) {
    const { what, weight } = leaf.tables.samples;
    this.#eachInterval(leaf, 'samples', (i, _, __, begins) =>
      addCost(costs[what[i]], begins, begins * weight[i], 0, 0),
    );
  }

  /**
   * The cost of each site, region or frame.
   * @param {'mpi' | 'regions' | 'samples'} name of a track
   * @param {number} count
   */
  #costs(name, count) {
    const costs = Array.from({ length: count }, noCost),
      { ranks } = this.filter;
    for (const tile of this.tiles) {
      if (tile.leaf) {
        if (name === 'mpi') this.#addCalls(costs, tile);
        else if (name === 'regions') this.#addVisits(costs, tile);
        else this.#addSamples(costs, tile);
        continue;
      }
      const { firstRank, endRank, group } = tile.node;
      const { lane, what, calls, time, wait, bytes } = tile.tables[`${name}Totals`];
      for (let i = 0; i < what.length; i++) {
        const first = firstRank + lane[i] * group,
          end = Math.min(endRank, first + group);
        const part = (this.#part(tile) * ranks.countIn(first, end)) / (end - first);
        addCost(costs[what[i]], part * calls[i], part * time[i], part * wait[i], part * bytes[i]);
      }
    }
    return costs;
  }

  /** A `share` is of all the time in MPI, but for MPI_Init and MPI_Finalize, which have none. */
  lines() {
    const { lines, functions, siteLines } = this.trace.meta;
    const rows = lines.map((line) => ({ ...noCost(), line, name: functions[line.function].name }));
    const costs = this.includes.calls
      ? this.#addOfRun(siteLines.map(noCost), this.ofRun.runCalls)
      : this.#costs('mpi', siteLines.length);
    for (const [site, { calls, time, wait, bytes, unsampled }] of costs.entries())
      if (!this.trace.isPause(site))
        addCost(rows[siteLines[site]], calls, time, wait, bytes, unsampled);
    /** @param {import('./types.js').Line} line */
    const isInRun = (line) => functions[line.function].inRun;
    const mpi = rows.reduce((sum, { line, time }) => sum + (isInRun(line) ? time : 0), 0) || 1;
    return rows
      .filter(({ calls, time, line }) => (calls || time) && this.filter.functions[line.function])
      .map((row) => ({ ...row, share: isInRun(row.line) ? row.time / mpi : NaN }));
  }

  functions() {
    /** @type {Map<string, Cost & {name: string, index: number, share: number}>} */
    const rows = new Map();
    for (const { name, line, calls, time, wait, bytes, unsampled, share } of this.lines()) {
      const row = rows.get(name) ?? { ...noCost(), name, index: line.function, share: 0 };
      row.share += share;
      addCost(row, calls, time, wait, bytes, unsampled);
      rows.set(name, row);
    }
    return [...rows.values()];
  }

  regions() {
    const { regions, ticksPerSecond } = this.trace.meta;
    if (this.includes.regions)
      return (this.trace.report.regions ?? []).map((row) => ({
        name: row.name,
        calls: row.calls ?? 0,
        self: (row.self_seconds ?? 0) * ticksPerSecond,
        total: (row.seconds ?? 0) * ticksPerSecond,
      }));
    const costs = this.#costs('regions', regions.length);
    // The report takes a thread's work in a parallel region for that of the region around it.
    const own = new Map(this.trace.report.regions.map(({ name }) => [name, 0]));
    costs.forEach(({ time, wait }, node) => {
      while (node >= 0 && !own.has(regions[node].name)) node = regions[node].parent;
      if (node >= 0) own.set(regions[node].name, (own.get(regions[node].name) ?? 0) + time - wait);
    });
    return byName(regions, costs).map((row) => ({ ...row, self: own.get(row.name) ?? row.self }));
  }

  frames() {
    const kept = this.#costs('samples', this.trace.meta.frames.length);
    return this.isWhole ? this.#addOfRun(kept, this.ofRun.totalledSamples) : kept;
  }

  loads() {
    return (this.#loads ??= rankLoads(this));
  }

  /** How many neighbouring ranks the messages' ends cannot tell apart; 1 but for huge matrices. */
  get block() {
    return Math.max(
      this.includes.matrix ? this.ofRun.runGrain.block[0] : 1,
      ...this.tiles.map(({ tables }) => tables.grain?.block[0] ?? 1),
    );
  }

  /**
   * Calls `visit` for the messages between two ranks, perhaps several times. The waiting is that of
   * the messages that were kept.
   * @param {(from: number, to: number, count: number, bytes: number, wait: number) => void} visit
   */
  eachPair(visit) {
    const kept = +!this.includes.matrix,
      { flags } = this.filter.ranks;
    this.#eachMessage((from, to, _, count, bytes, wait) =>
      visit(from, to, kept * count, kept * bytes, wait),
    );
    if (kept) return;
    const { from, to, count, bytes } = this.ofRun.runMatrix;
    for (let i = 0; i < from.length; i++)
      if (flags[from[i]] && flags[to[i]]) visit(from[i], to[i], count[i], bytes[i], 0);
  }

  /**
   * The same by the number of bits of their sizes.
   * @param {(bits: number, count: number, bytes: number, wait: number) => void} visit
   */
  eachSize(visit) {
    const kept = +!this.includes.sizes;
    this.#eachMessage((_, __, size, count, bytes, wait) =>
      visit(size && Math.floor(Math.log2(size)) + 1, kept * count, kept * bytes, wait),
    );
    if (kept) return;
    const { count, bytes } = this.ofRun.runSizes;
    count.forEach((messages, bits) => visit(bits, messages, bytes[bits], 0));
  }

  /**
   * Calls `visit` for the messages sent in the span, between ranks that the filter lets pass.
   * @param {(from: number, to: number, size: number, count: number, bytes: number, wait: number) =>
   *   void} visit
   */
  #eachMessage(visit) {
    const { filter } = this,
      { rankOf } = this.trace,
      { flags } = filter.ranks;
    for (const tile of this.tiles) {
      const table = tile.tables.messages,
        { from, to, size, count, bytes, wait, sent, own } = table;
      const part = this.#part(tile),
        clip = common(this.span, tile.node);
      for (let i = 0; i < from.length; i++) {
        if (tile.leaf && !(own[i] && sent[i] >= clip.from && sent[i] < clip.to)) continue;
        const sender = rankOf[from[i]],
          receiver = rankOf[to[i]];
        if (!flags[sender] || !flags[receiver] || !filter.message(table, i)) continue;
        if (tile.leaf) visit(sender, receiver, size[i], 1, size[i], wait[i]);
        else visit(sender, receiver, size[i], part * count[i], part * bytes[i], part * wait[i]);
      }
    }
  }
}
