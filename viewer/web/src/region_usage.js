/*
 * The time in MPI, the waiting and the efficiencies of each region in a range, by the rules of
 * trace/analysis/profile/regions.c. They need each thread's calls within its regions, which only
 * the leaves have.
 */

import { common, overlap } from './spans.js';
import { intervalsIn } from './trace.js';

/** @import {Totals} from './totals.js' */
/** @import {Trace} from './trace.js' */
/** @import {Span, Table, Tile, TileNode} from './types.js' */
/**
 * In ticks. The last two count only between the rank's MPI_Init and its MPI_Finalize.
 * @typedef {{mpi: number, wait: number, stay: number, compute: number}} Usage
 */

const MOST_LEAVES = 16;

/**
 * The leaves of a range, or null if they are too many or not there. Asks for those not yet loaded.
 * @param {Totals} totals
 */
export function leavesOf({ trace, span, filter }) {
  /** @param {TileNode} node @returns {TileNode[]} */
  const below = (node) =>
    node.children ? trace.childrenIn(node, span, filter.ranks).flatMap(below) : [node];
  const nodes = below(trace.root);
  if (nodes.length > MOST_LEAVES) return null;
  const tiles = nodes.flatMap((node) => trace.cached(node) ?? (trace.load(node), []));
  return tiles.length === nodes.length ? tiles : null;
}

/** @template Key @param {Map<Key, Usage>} sums @param {Key} key */
function usageOf(sums, key) {
  const usage = sums.get(key) ?? { mpi: 0, wait: 0, stay: 0, compute: 0 };
  sums.set(key, usage);
  return usage;
}

/**
 * @param {Usage} usage @param {Trace} trace @param {Table} calls @param {number} lane
 * @param {Span} piece of a visit @param {Span} run of its rank
 */
function addPiece(usage, trace, calls, lane, piece, run) {
  const { start, length, wait, what } = calls,
    inRun = common(piece, run),
    [first, end] = intervalsIn(calls, lane, piece);
  usage.stay += inRun.to - inRun.from;
  usage.compute += inRun.to - inRun.from;
  for (let i = first; i < end; i++) {
    const ticks = overlap(inRun, start[i], start[i] + length[i]);
    usage.compute -= ticks;
    if (trace.isPause(what[i])) usage.stay -= ticks;
    else usage.mpi += overlap(piece, start[i], start[i] + length[i]);
    usage.wait += overlap(piece, start[i], start[i] + wait[i]);
  }
}

/**
 * A thread's usage by region, with all that is inside it. A recursive one counts once.
 * @param {Totals} totals @param {Tile[]} leaves of its rank @param {number} location
 */
function threadUsage({ trace, span }, leaves, location) {
  const { regions: tree, rankRuns } = trace.meta,
    [from, to] = rankRuns[trace.rankOf[location]];
  /** @type {Map<number, Usage>} */
  const byNode = new Map();
  for (const { node, tables } of leaves) {
    const { start, length, what } = tables.regions,
      lane = trace.laneOf(node, location),
      clip = common(node, span),
      [first, end] = intervalsIn(tables.regions, lane, clip);
    for (let i = first; i < end; i++) {
      const piece = common(clip, { from: start[i], to: start[i] + length[i] });
      addPiece(usageOf(byNode, what[i]), trace, tables.mpi, lane, piece, { from, to });
    }
  }
  /** @type {Map<string, Usage>} */
  const byName = new Map();
  for (const [node, { mpi, wait, stay, compute }] of byNode) {
    const names = new Set();
    for (let at = node; at >= 0; at = tree[at].parent) names.add(tree[at].name);
    for (const name of names) {
      const usage = usageOf(byName, name);
      usage.mpi += mpi;
      usage.wait += wait;
      usage.stay += stay;
      usage.compute += compute;
    }
  }
  return byName;
}

/**
 * All threads add to the sums, but the one that is longest in a region stands for the rank.
 * @param {Totals} totals @param {Tile[]} leaves @param {number} rank
 */
function rankUsage(totals, leaves, rank) {
  const { rankLocations, meta } = totals.trace,
    own = leaves.filter(({ node }) => node.firstRank <= rank && rank < node.endRank);
  /** @type {Map<string, Usage>} */
  const byName = new Map();
  for (let location = rankLocations[rank]; location < rankLocations[rank + 1]; location++) {
    if (meta.streams[location]) continue;
    for (const [name, { mpi, wait, stay, compute }] of threadUsage(totals, own, location)) {
      const usage = usageOf(byName, name);
      usage.mpi += mpi;
      usage.wait += wait;
      if (stay > usage.stay) Object.assign(usage, { stay, compute });
    }
  }
  return byName;
}

/**
 * The figures by a region's name, under the report's keys.
 * @param {Totals} totals @param {Tile[]} leaves
 * @returns {Map<string, Record<string, number | null>>}
 */
export function regionUsage(totals, leaves) {
  const { trace, filter } = totals;
  // As in the report, a missing rank counts in no mean.
  const ranks = [...filter.ranks.flags.keys()].filter(
    (rank) => filter.ranks.flags[rank] && trace.report.ranks[rank].mpi_seconds !== null,
  );
  /** @type {Map<string, Usage & {most: number, busiest: number}>} */
  const sums = new Map();
  for (const rank of ranks) {
    for (const [name, { mpi, wait, stay, compute }] of rankUsage(totals, leaves, rank)) {
      const sum = sums.get(name) ?? { mpi: 0, wait: 0, stay: 0, compute: 0, most: 0, busiest: 0 };
      sum.mpi += mpi;
      sum.wait += wait;
      sum.compute += compute;
      sum.stay = Math.max(sum.stay, stay);
      if (compute > sum.most) Object.assign(sum, { most: compute, busiest: rank });
      sums.set(name, sum);
    }
  }
  const loads = totals.loads(),
    isRecorded = ranks.every((rank) => !loads[rank].unrecorded && !loads[rank].totalled);
  return new Map(
    [...sums].map(([name, { mpi, wait, stay, compute, most, busiest }]) => {
      const mean = compute / ranks.length,
        isKnown = isRecorded && stay > 0;
      return [
        name,
        {
          mpi_seconds: trace.seconds(mpi),
          wait_seconds: trace.seconds(wait),
          parallel: isKnown ? mean / stay : null,
          load_balance: isKnown && most ? mean / most : null,
          communication: isKnown ? most / stay : null,
          most_rank: isKnown && most ? busiest : null,
        },
      ];
    }),
  );
}
