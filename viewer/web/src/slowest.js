/*
 * The slowest rank: the one that spends the longest outside MPI. As in the report, it is compared
 * only with the ranks that run the same code, and one that serves others is never the slowest.
 */

import { byId, element, fill } from './dom.js';
import { formatDuration, formatPercent, plural } from './format.js';

/** @import {Load} from './balance.js' */
/** @import {Scene} from './scene.js' */
/** @import {Trace} from './trace.js' */
/**
 * @typedef {object} Slowest
 * @property {number} rank
 * @property {string} title "Slowest in the whole run"
 * @property {string} lead over the next, in a few letters
 * @property {string} evidence a sentence
 */

/** A share of the lesser, or a time if that would be 100% or more. @param {number} most @param {number} less */
function excess(most, less) {
  return most < 2 * less ? formatPercent(most / less - 1) : formatDuration(most - less);
}

/**
 * @param {Trace} trace @param {{rank: number, judged: number}[]} loads in seconds, by rising rank
 * @param {string} where @param {string} mark "~" for estimates
 * @returns {Slowest | null}
 */
function slowestOf({ meta, report }, loads, where, mark) {
  const { peerGroups } = meta;
  const working = loads.filter(({ rank }) => peerGroups[rank] >= 0);
  working.sort((a, b) => b.judged - a.judged);
  if (loads.length < 2 || !working[0]?.judged) return null;
  const [{ rank, judged: compute }] = working,
    peers = working.slice(1).filter((load) => peerGroups[load.rank] === peerGroups[rank]);
  const tied = peers.filter((load) => load.judged === compute).length,
    mean = peers.reduce((sum, load) => sum + load.judged, 0) / peers.length;
  const lead = peers.length && !tied ? mark + excess(compute, peers[0].judged) : '';
  const comparisons = [
    tied && `as long as ${plural(tied, 'other')}`,
    lead && `${lead} more than rank\u00a0${peers[0].rank}`,
    peers.length > Math.max(1, tied) && `${mark}${excess(compute, mean)} above the others' mean`,
  ];
  const alike = report.groups.filter(
    (row) => peerGroups[Number(row.most_rank)] === peerGroups[rank],
  );
  const group = alike.length > 1 ? `${alike[0].name} and the groups like it` : alike[0].name;
  return {
    rank,
    title: `Slowest ${where}`,
    lead: tied ? `${tied + 1} ranks tie` : lead && `by ${lead}`,
    evidence:
      [`${mark}${formatDuration(compute)} outside MPI`, ...comparisons.filter(Boolean)].join(', ') +
      (alike.length < report.groups.length ? `. Compared within ${group}.` : '.'),
  };
}

/**
 * The slowest of the filter's ranks. Only time in which all ranks were recorded counts. A range
 * in which none computes gets that of the run.
 * @param {Scene} scene
 * @param {Load[] | null} range the loads, if the view is zoomed
 * @param {string} mark "~" if they are estimates
 */
export function findSlowest({ trace, filter }, range, mark) {
  const among = filter.ranks.all ? '' : 'of these ranks ',
    { judgedCompute } = trace.meta;
  const run = judgedCompute
    .map((ticks, rank) => ({ rank, judged: trace.seconds(ticks) }))
    .filter(({ rank }) => filter.ranks.flags[rank]);
  return (
    (range && slowestOf(trace, range, `${among}in the range`, mark)) ||
    slowestOf(trace, run, `${among}in the whole ${trace.extent}`, '')
  );
}

/** @param {Slowest} slowest */
export function slowestWords({ title, rank, evidence }) {
  return `${title}: rank ${rank}, with ${evidence}`;
}

/**
 * Finds it anew, and names it above the rows' labels and below the balance.
 * @param {Scene} scene @param {Load[] | null} range @param {string} mark as for findSlowest()
 */
export function showSlowest(scene, range, mark) {
  const slowest = findSlowest(scene, range, mark),
    [corner, caption] = ['slowest', 'balance-slowest'].map(byId);
  // The timeline has been drawn with the tag of the last one.
  if (slowest?.rank !== scene.slowest?.rank) scene.view.onChange();
  scene.slowest = slowest;
  corner.hidden = caption.hidden = !slowest;
  if (!slowest) return;
  const { rank, title, lead, evidence } = slowest;
  fill(corner, ['Slowest ', element('b', {}, `${rank}`), element('small', {}, lead)]);
  corner.title = slowestWords(slowest);
  fill(caption, [`${title}: `, element('b', {}, `rank ${rank}`), element('small', {}, evidence)]);
  corner.onclick = caption.onclick = () => scene.reveal(scene.trace.rankLocations[rank]);
}
