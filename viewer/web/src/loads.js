/*
 * Where each rank's time goes in a span, and the efficiencies that follow from it, by the rules of
 * trace/analysis/balance.c. Each rank counts from its own MPI_Init to its own MPI_Finalize.
 * viewer/view/totals.c does for the summaries what this does for the leaves.
 */

import { threadStates } from './palette.js';
import { common, inactiveTicks, overlap, recordedTicks } from './spans.js';
import { intervalsIn } from './trace.js';

/** @import {Totals} from './totals.js' */
/** @import {Trace} from './trace.js' */
/** @import {Span, TeamLoad, Tile} from './types.js' */
/**
 * @typedef {object} ThreadLoad in ticks
 * @property {number} mpi
 * @property {number} wait a part of `mpi`
 * @property {number} unrecorded
 * @property {number} totalled
 * @property {number} totalledMpi a part of `totalled` and of `mpi`
 * @property {number} unjudgedMpi the part of `mpi` in which some rank was not recorded
 * @property {number} useful of a thread in a team: its work while all ranks were recorded
 */
/**
 * That of the thread which stands for a rank, but `useful` is of all its `threads`. `judged` is the
 * part of `compute` in which all ranks were recorded.
 * @typedef {ThreadLoad & {compute: number, judged: number, threads: number}} RankLoad
 */

/** As in trace/analysis/coverage.c, less recorded time than both of these is not judged. */
const SLIGHT_PART = 0.1,
  SHORTEST_SECONDS = 0.01;

/** @returns {ThreadLoad} */
function noLoad() {
  return { mpi: 0, wait: 0, unrecorded: 0, totalled: 0, totalledMpi: 0, unjudgedMpi: 0, useful: 0 };
}

/** @param {Trace} trace @param {number} rank @param {Span} span */
function rankPart({ meta }, rank, span) {
  const [from, to] = meta.rankRuns[rank];
  return common(span, { from, to });
}

/** The share of a summary's loads of a rank that lies in the span. @param {Totals} totals @param {Tile} tile @param {number} rank */
function shareInSpan({ trace, span }, { node }, rank) {
  const { from, to } = rankPart(trace, rank, node);
  return overlap(span, from, to) / (to - from || 1);
}

/** @param {ThreadLoad} load @param {Totals} totals @param {Tile} leaf @param {number} location */
function addLeaf(load, { trace, span: asked, ofRun }, { node, tables }, location) {
  const span = rankPart(trace, trace.rankOf[location], common(asked, node)),
    lane = trace.laneOf(node, location),
    { mpi: calls, totalled, lives } = tables;
  /** @param {number} from @param {number} to */
  const judged = (from, to) =>
    recordedTicks(ofRun.unrecorded, Math.max(from, span.from), Math.min(to, span.to));
  let inCalls = 0;
  for (let [i, end] = intervalsIn(calls, lane, span); i < end; i++) {
    const from = calls.start[i],
      to = from + calls.length[i],
      ticks = overlap(span, from, to),
      judgedTicks = judged(from, to);
    inCalls += judgedTicks;
    if (trace.isPause(calls.what[i])) {
      if (!trace.isTotalled(calls.what[i])) load.unrecorded += ticks;
      continue;
    }
    load.mpi += ticks;
    load.wait += overlap(span, from, from + calls.wait[i]);
    load.unjudgedMpi += ticks - judgedTicks;
  }
  for (let [i, end] = intervalsIn(totalled, lane, span); i < end; i++) {
    const from = totalled.start[i],
      to = from + totalled.length[i],
      ticks = overlap(span, from, to),
      share = totalled.mpi[i] / totalled.length[i];
    load[totalled.what[i] ? 'unrecorded' : 'totalled'] += ticks;
    load.mpi += share * ticks;
    load.totalledMpi += share * ticks;
    load.unjudgedMpi += share * (ticks - judged(from, to));
  }
  if (trace.meta.roles[location] === 'member')
    load.useful +=
      judged(lives.born[lane], lives.died[lane]) -
      inCalls -
      inactiveTicks(tables.activities, lane, span, judged);
}

/** @param {Totals} totals @returns {ThreadLoad[]} by location */
function threadLoads(totals) {
  const { trace, filter } = totals,
    loads = Array.from(trace.rankOf, noLoad);
  for (const tile of totals.tiles) {
    if (tile.leaf) {
      for (const location of totals.locationsOf(tile))
        addLeaf(loads[location], totals, tile, location);
      continue;
    }
    const { location, ...columns } = tile.tables.loads,
      names = /** @type {(keyof ThreadLoad)[]} */ (Object.keys(columns));
    location.forEach((at, i) => {
      if (!filter.ranks.flags[trace.rankOf[at]]) return;
      const share = shareInSpan(totals, tile, trace.rankOf[at]);
      for (const name of names) loads[at][name] += share * columns[name][i];
    });
  }
  return loads;
}

/**
 * Like the report's window, a span chooses for itself the thread that is longest in MPI.
 * @param {Trace} trace @param {ThreadLoad[]} loads @param {number} rank
 */
function leaderOf(trace, loads, rank) {
  const { rankLocations, meta } = trace;
  let leader = rankLocations[rank];
  for (let other = leader + 1; other < rankLocations[rank + 1]; other++)
    if (!meta.listeners[other] && loads[other].mpi > loads[leader].mpi) leader = other;
  return leader;
}

/** @param {Totals} totals @returns {RankLoad[]} by rank; only the filter's are right */
export function rankLoads(totals) {
  const { trace, span, ofRun } = totals,
    { meta, report, rankLocations } = trace,
    loads = threadLoads(totals);
  return report.ranks.map(({ compute_seconds: computed }, rank) => {
    if (computed === null) {
      const unrecorded = overlap(span, meta.run.from, meta.run.to);
      return { ...noLoad(), unrecorded, compute: 0, judged: 0, threads: 0 };
    }
    const load = loads[leaderOf(trace, loads, rank)],
      { from, to } = rankPart(trace, rank, span),
      first = rankLocations[rank];
    const compute = Math.max(0, to - from - load.mpi - load.unrecorded),
      judged = Math.max(0, recordedTicks(ofRun.unrecorded, from, to) - load.mpi + load.unjudgedMpi);
    if (!trace.hasTeam(rank)) return { ...load, compute, judged, threads: 1, useful: judged };
    const team = loads
      .slice(first, rankLocations[rank + 1])
      .filter((_, place) => meta.roles[first + place] === 'member');
    // The report then leaves out some time of this team alone, which the loads cannot.
    const lacksThread = team.some(({ unrecorded }) => unrecorded > load.unrecorded);
    return {
      ...load,
      compute,
      judged,
      threads: meta.teams[rank] + +(meta.openmpNumbers[first] < 0),
      useful: lacksThread ? NaN : team.reduce((sum, { useful }) => sum + useful, 0),
    };
  });
}

/** @param {Totals} totals @returns {TeamLoad[]} by rank */
export function teamLoads(totals) {
  const { trace } = totals,
    { idle, totalled } = threadStates(trace);
  const loads = trace.meta.ranks.map(() => ({ mpi: 0, wait: 0, paused: 0, waiting: 0, idle: 0 }));
  for (const tile of totals.tiles) {
    const { node, tables } = tile,
      { team } = tables;
    for (let rank = node.firstRank; rank < node.endRank; rank++) {
      const load = loads[rank];
      if (!tile.leaf) {
        for (const name of /** @type {(keyof TeamLoad)[]} */ (Object.keys(load)))
          load[name] +=
            shareInSpan(totals, tile, rank) * tables.teamLoads[name][rank - node.firstRank];
        continue;
      }
      const span = rankPart(trace, rank, common(totals.span, node)),
        lane = trace.laneOf(node, trace.rankLocations[rank]);
      for (let [i, end] = intervalsIn(team, lane, span); i < end; i++) {
        const state = team.state[i],
          part = overlap(span, team.start[i], team.start[i] + team.length[i]) / team.length[i],
          rest = part * (team.length[i] - team.work[i] - team.waiting[i]);
        load.waiting += part * team.waiting[i];
        if (state === totalled) continue;
        if (state === idle) load.idle += rest;
        else if (trace.meta.functions[(state - 1) >> 1].group === 'Pause') load.paused += rest;
        else load.mpi += rest;
        if (state !== idle && state % 2 === 0) load.wait += rest;
      }
    }
  }
  return loads;
}

/**
 * The ticks of a span that lie in the run, those in which all ranks were recorded, and whether
 * they are enough to judge it by.
 * @param {Totals} totals
 */
export function coverageOf({ trace, span, ofRun }) {
  const { from, to } = common(span, trace.meta.run),
    run = to - from,
    judged = recordedTicks(ofRun.unrecorded, from, to);
  const isSlight = judged < SLIGHT_PART * run && trace.seconds(judged) < SHORTEST_SECONDS;
  // The report withholds its figures if the job may have hung while it was not recorded.
  const hidesEnd = trace.report.efficiency.parallel === null && span.to >= trace.root.to - 1;
  return { run, judged, isEnough: judged > 0 && !isSlight && !hidesEnd };
}

/**
 * The efficiencies that need no replay, of the filter's ranks.
 * @param {Totals} totals
 * @returns {Record<string, number | null>}
 */
export function efficienciesOf(totals) {
  const { trace, filter } = totals,
    { judged: ticks, isEnough } = coverageOf(totals);
  // As in the report, a missing rank counts in no mean, and a trace without MPI has no efficiency.
  const loads = totals
    .loads()
    .filter((_, rank) => filter.ranks.flags[rank] && trace.report.ranks[rank].mpi_seconds !== null);
  if (!isEnough || !loads.length) return {};
  /** @param {keyof RankLoad} name */
  const sum = (name) => loads.reduce((total, load) => total + load[name], 0);
  const mean = sum('judged') / loads.length,
    most = loads.reduce((longest, { judged }) => Math.max(longest, judged), 0),
    hybrid = sum('useful') / sum('threads') / ticks;
  // The totals do not say when the other threads worked.
  const hasHybrid = trace.hasTeams && !totals.hasTotalled && !Number.isNaN(hybrid);
  return {
    parallel: mean / ticks,
    load_balance: most ? mean / most : null,
    communication: most / ticks,
    hybrid: hasHybrid ? hybrid : null,
  };
}
