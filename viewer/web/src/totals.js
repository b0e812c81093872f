/*
 * The figures for a span of time and a filter. They are exact: tiles inside the span give their
 * totals, and the leaves at its edges their events. Only where tiles are missing is a coarser one
 * shared out by time, and the result marked as an estimate.
 *
 * The sums of totalled stretches do not say when, so the root holds them, and only the whole run
 * includes them. The loads are the exception.
 */

import { threadStates } from './palette.js';
import { intervalsIn } from './trace.js';

/** @import {Filter} from './filter.js' */
/** @import {Trace} from './trace.js' */
/** @import {Frame, Span, TeamLoad, Tile} from './types.js' */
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
  const partly = ranks.countIn(node.firstRank, node.endRank) < node.endRank - node.firstRank;
  return !(partly && node.group > 1) && (filter.joinsRanks || block[0] === 1);
}

/** @param {Trace} trace @param {Span} span @param {Filter} filter @param {number} budget of tiles */
export async function gatherTotals(trace, span, filter, budget = MOST_TILES) {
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

/**
 * Leaves out MPI_Init and MPI_Finalize, as the report does. The span that remains may be empty.
 * @param {Totals} totals
 */
export async function totalsInRun(totals) {
  const { trace, span, filter } = totals,
    { run } = trace.meta;
  const from = Math.max(span.from, run.from),
    to = Math.min(span.to, run.to);
  if (from === span.from && to === span.to) return totals;
  return from < to
    ? gatherTotals(trace, { from, to }, filter)
    : new Totals(trace, { from, to: from }, filter, []);
}

/** @param {Span} span @param {number} from @param {number} to */
function overlap(span, from, to) {
  return Math.max(0, Math.min(to, span.to) - Math.max(from, span.from));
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
  /** @param {Trace} trace @param {Span} span @param {Filter} filter @param {Tile[]} tiles */
  constructor(trace, { from, to }, filter, tiles) {
    this.trace = trace;
    this.span = { from, to };
    this.filter = filter;
    this.tiles = tiles;
    this.estimated = !tiles.every((tile) => isExact(trace, tile, this.span, filter));
    this.isWhole = from <= trace.root.from && to >= trace.root.to;
    this.ofRun = /** @type {Tile} */ (trace.cached(trace.root)).tables;
    const isWholeAndTotalled = this.isWhole && !!trace.meta.detail;
    /** Which figures include the totalled stretches. Those lack what some filters ask for. */
    this.includes = {
      calls: isWholeAndTotalled,
      regions: isWholeAndTotalled && filter.ranks.all,
      matrix:
        isWholeAndTotalled &&
        filter.everyMessage &&
        (filter.joinsRanks || this.ofRun.runGrain.block[0] === 1),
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
      this.#eachInterval(tile, 'mpi', (i, _, counts) => {
        found ||= counts * tile.tables.mpi.unmatched[i] > 0;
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

  /** The part of the span that lies in a leaf. @param {Tile} tile */
  #clip({ node }) {
    return { from: Math.max(node.from, this.span.from), to: Math.min(node.to, this.span.to) };
  }

  /**
   * Calls `visit` for each interval of a track, with its time and waiting in the span, and with 1 if
   * this tile counts it: like the report's window, a span has every call that reaches into it.
   * @param {Tile} tile
   * @param {string} name
   * @param {(i: number, location: number, counts: number, time: number, wait: number) => void}
   *   visit
   */
  #eachInterval(tile, name, visit) {
    const { node } = tile,
      track = tile.tables[name],
      { start, length, wait } = track;
    const { rankLocations } = this.trace,
      first = rankLocations[node.firstRank];
    const clip = this.#clip(tile);
    for (let location = first; location < rankLocations[node.endRank]; location++) {
      if (!this.filter.ranks.flags[this.trace.rankOf[location]]) continue;
      const [low, high] = intervalsIn(track, location - first, clip);
      for (let i = low; i < high; i++) {
        visit(
          i,
          location,
          +((start[i] >= clip.from || clip.from === this.span.from) && start[i] < clip.to),
          overlap(clip, start[i], start[i] + length[i]),
          wait ? overlap(clip, start[i], start[i] + wait[i]) : 0,
        );
      }
    }
  }

  /**
   * The cost of each site, region or frame.
   * @param {string} name of a track
   * @param {number} count
   */
  #costs(name, count) {
    const costs = Array.from({ length: count }, noCost),
      { ranks } = this.filter;
    for (const tile of this.tiles) {
      if (tile.leaf) {
        const { what, calls, bytes, weight } = tile.tables[name];
        this.#eachInterval(tile, name, (i, _, counts, time, wait) =>
          addCost(
            costs[what[i]],
            counts * (calls?.[i] ?? 1),
            weight ? counts * weight[i] : time,
            wait,
            counts * (bytes?.[i] ?? 0),
          ),
        );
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

  lines() {
    const { lines, functions, siteLines } = this.trace.meta;
    const rows = lines.map((line) => ({ ...noCost(), line, name: functions[line.function].name }));
    const costs = this.includes.calls
      ? this.#addOfRun(siteLines.map(noCost), this.ofRun.runCalls)
      : this.#costs('mpi', siteLines.length);
    for (const [site, { calls, time, wait, bytes, unsampled }] of costs.entries())
      if (!this.trace.isPause(site))
        addCost(rows[siteLines[site]], calls, time, wait, bytes, unsampled);
    return rows.filter(
      ({ calls, time, line }) => (calls || time) && this.filter.functions[line.function],
    );
  }

  functions() {
    /** @type {Map<string, Cost & {name: string, index: number}>} */
    const rows = new Map();
    for (const { name, line, calls, time, wait, bytes, unsampled } of this.lines()) {
      const row = rows.get(name) ?? { ...noCost(), name, index: line.function };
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
    return byName(regions, this.#costs('regions', regions.length));
  }

  frames() {
    const kept = this.#costs('samples', this.trace.meta.frames.length);
    return this.isWhole ? this.#addOfRun(kept, this.ofRun.totalledSamples) : kept;
  }

  /**
   * The time of the thread that stands for each rank. `wait` and `totalledMpi` are parts of `mpi`,
   * and `totalled` is a part of that and of `compute`.
   */
  loads() {
    const { trace } = this;
    const loads = trace.meta.ranks.map(([, , , born, died]) => ({
      compute: overlap(this.span, born, died),
      mpi: 0,
      wait: 0,
      unrecorded: 0,
      totalled: 0,
      totalledMpi: 0,
    }));
    /** @param {number} rank @param {number} mpi @param {number} wait @param {number} paused */
    const add = (rank, mpi, wait, paused) => {
      loads[rank].compute = Math.max(0, loads[rank].compute - mpi - paused);
      loads[rank].mpi += mpi;
      loads[rank].wait += wait;
      loads[rank].unrecorded += paused;
    };
    /** @param {number} rank @param {number} ticks @param {number} mpi */
    const addTotalled = (rank, ticks, mpi) => {
      add(rank, mpi, 0, 0);
      loads[rank].totalled += ticks;
      loads[rank].totalledMpi += mpi;
    };
    for (const tile of this.tiles) {
      if (tile.leaf) {
        this.#eachInterval(tile, 'totalled', (i, location, _, time) => {
          const { what: unrecorded, mpi, length } = tile.tables.totalled;
          if (!trace.isLeader(location)) return;
          if (unrecorded[i]) add(trace.rankOf[location], 0, 0, time);
          else addTotalled(trace.rankOf[location], time, (time * mpi[i]) / length[i]);
        });
        this.#eachInterval(tile, 'mpi', (i, location, _, time, wait) => {
          if (trace.isTotalled(tile.tables.mpi.what[i])) return;
          const paused = trace.isPause(tile.tables.mpi.what[i]) ? time : 0;
          if (trace.isLeader(location)) add(trace.rankOf[location], time - paused, wait, paused);
        });
      } else {
        const { mpi, wait, paused, totalled, totalledMpi } = tile.tables.loads,
          part = this.#part(tile);
        mpi.forEach((ticks, i) => {
          add(tile.node.firstRank + i, part * ticks, part * wait[i], part * paused[i]);
          addTotalled(tile.node.firstRank + i, part * totalled[i], part * totalledMpi[i]);
        });
      }
    }
    return loads;
  }

  /** @returns {TeamLoad[]} by rank */
  teamLoads() {
    const { trace } = this,
      { idle, totalled } = threadStates(trace);
    const loads = trace.meta.ranks.map(() => ({ mpi: 0, wait: 0, paused: 0, waiting: 0, idle: 0 }));
    for (const tile of this.tiles) {
      const { team, teamLoads } = tile.tables;
      if (tile.leaf) {
        this.#eachInterval(tile, 'team', (i, location, _, time) => {
          const load = loads[trace.rankOf[location]],
            state = team.state[i],
            part = time / team.length[i];
          const rest = part * (team.length[i] - team.work[i] - team.waiting[i]);
          load.waiting += part * team.waiting[i];
          if (state === totalled) return;
          if (state === idle) load.idle += rest;
          else if (trace.meta.functions[(state - 1) >> 1].group === 'Pause') load.paused += rest;
          else load.mpi += rest;
          if (state !== idle && state % 2 === 0) load.wait += rest;
        });
        continue;
      }
      for (const [name, column] of Object.entries(teamLoads))
        column.forEach((ticks, i) => {
          loads[tile.node.firstRank + i][/** @type {keyof TeamLoad} */ (name)] +=
            this.#part(tile) * ticks;
        });
    }
    return loads;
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
        clip = this.#clip(tile);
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
