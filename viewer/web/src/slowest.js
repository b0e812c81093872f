/*
 * The slowest rank: the one that spends the longest outside MPI. As in the report, it is compared
 * only with the ranks that run the same code, and one that serves others is never the slowest.
 */

import { byId, element, fill } from './dom.js';
import { formatDuration, formatPercent, plural } from './format.js';

/** @import {Scene} from './scene.js' */
/** @import {Trace} from './trace.js' */
/**
 * @typedef {object} Slowest
 * @property {number} rank
 * @property {string} title "Slowest in the whole run"
 * @property {string} lead over the next, in a few letters
 * @property {string} evidence a sentence
 */

/** @param {number} most @param {number} less both in seconds */
function excess(most, less) {
  return most < 10 * less ? formatPercent(most / less - 1) : formatDuration(most - less);
}

/**
 * @param {Trace} trace @param {{rank: number, compute: number}[]} loads in seconds, by rising rank
 * @param {string} where @param {string} mark "~" for estimates
 * @returns {Slowest | null}
 */
function slowestOf({ meta, report }, loads, where, mark) {
  const { peerGroups } = meta;
  const working = loads.filter(({ rank }) => peerGroups[rank] >= 0);
  working.sort((a, b) => b.compute - a.compute);
  if (loads.length < 2 || !working[0]?.compute) return null;
  const [{ rank, compute }] = working,
    peers = working.slice(1).filter((load) => peerGroups[load.rank] === peerGroups[rank]);
  const tied = peers.filter((load) => load.compute === compute).length,
    mean = peers.reduce((sum, load) => sum + load.compute, 0) / peers.length;
  const lead = peers.length && !tied ? mark + excess(compute, peers[0].compute) : '';
  const comparisons = [
    tied && `as long as ${plural(tied, 'other')}`,
    lead && `${lead} more than rank ${peers[0].rank}`,
    peers.length > Math.max(1, tied) && `${mark}${excess(compute, mean)} above the others' mean`,
  ];
  const alike = report.groups.filter(
    (row) => peerGroups[Number(row.most_rank)] === peerGroups[rank],
  );
  const group = alike.length > 1 ? `${alike[0].name} and the groups like it` : alike[0].name;
  return {
    rank,
    title: `Slowest ${where}`,
    lead: tied ? `tied with ${tied}` : lead && `by ${lead}`,
    evidence:
      [`${mark}${formatDuration(compute)} outside MPI`, ...comparisons.filter(Boolean)].join(', ') +
      (alike.length < report.groups.length ? `. Compared within ${group}.` : '.'),
  };
}

/**
 * The slowest of the filter's ranks. A range in which none computes, or not all were recorded, has
 * none of its own, and gets that of the run.
 * @param {Scene} scene
 * @param {import('./balance.js').Load[] | null} range the loads, if the view is zoomed
 * @param {string} mark "~" if they are estimates
 */
export function findSlowest({ trace, filter }, range, mark) {
  const among = filter.ranks.all ? '' : 'of these ranks ',
    { judgedCompute, peerGroups } = trace.meta;
  const run = judgedCompute
    .map((ticks, rank) => ({ rank, compute: trace.seconds(ticks) }))
    .filter(({ rank }) => filter.ranks.flags[rank]);
  const isComparable = range?.every(({ rank, unrecorded }) => !unrecorded || peerGroups[rank] < 0);
  return (
    (range && isComparable && slowestOf(trace, range, `${among}in the range`, mark)) ||
    slowestOf(trace, run, `${among}in the whole ${trace.extent}`, '')
  );
}

/** @param {Slowest} slowest */
export function slowestWords({ title, rank, evidence }) {
  return `${title}: rank ${rank}. ${evidence}`;
}

/** Names it above the rows' labels and below the balance. @param {Scene} scene */
export function showSlowest(scene) {
  const { slowest, trace } = scene,
    [corner, caption] = ['slowest', 'balance-slowest'].map(byId);
  corner.hidden = caption.hidden = !slowest;
  if (!slowest) return;
  const { rank, title, lead, evidence } = slowest;
  fill(corner, ['Slowest ', element('b', {}, `${rank}`), element('small', {}, lead)]);
  corner.title = slowestWords(slowest);
  fill(caption, [`${title}: `, element('b', {}, `rank ${rank}`), element('small', {}, evidence)]);
  corner.onclick = caption.onclick = () => scene.reveal(trace.rankLocations[rank]);
}
