/*
 * The order of the ranks' rows. It goes by the report's figures for the whole run, and not by those
 * of the range, so that rows stay in place while the user zooms.
 */

/** @import {Trace} from './trace.js' */

/** @type {Map<string, 'compute_seconds' | 'wait_seconds'>} by the setting's value */
const KEYS = new Map([
  ['compute', 'compute_seconds'],
  ['waiting', 'wait_seconds'],
]);

/**
 * The most first, and last the ranks whose figure is not known. A host comes where its first rank
 * would.
 * @param {Trace} trace @param {number[]} ranks rising; sorted in place
 * @param {import('./view.js').Settings} settings
 */
export function sortRanks({ report, rankHosts }, ranks, { order, hosts }) {
  const key = KEYS.get(order);
  if (key) ranks.sort((a, b) => (report.ranks[b][key] ?? -1) - (report.ranks[a][key] ?? -1));
  if (!hosts) return ranks;
  /** @type {number[]} by host */
  const places = [];
  ranks.forEach((rank, row) => (places[rankHosts[rank]] ??= key ? row : rankHosts[rank]));
  return ranks.sort((a, b) => places[rankHosts[a]] - places[rankHosts[b]]);
}

/** What the order goes by; nothing for that of the ranks. @param {Trace} trace @param {string} order */
export function orderBasis({ report, meta, extent }, order) {
  const key = KEYS.get(order);
  if (!key) return '';
  if (report.ranks.every((row) => row[key] === null)) return 'which is not known';
  return `${key === 'wait_seconds' && meta.detail ? 'estimated for' : 'in'} the whole ${extent}`;
}
