/* The selected call or activity: its card in the side bar, and moving the selection. */

import { activityAt, describeActivity, isActivity } from './activities.js';
import { byId, element, fill } from './dom.js';
import { formatCount, formatExactBytes } from './format.js';
import { callAt, describeCall, messageLine, otherEnd } from './inspect.js';
import { constructPathList, pathList } from './paths.js';
import { RankSet, intervalsIn } from './trace.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/** @import {Point, Span, TileNode} from './types.js' */

const MOST_LISTED = 12;

/** @param {Scene} scene @param {import('./inspect.js').Message | undefined} message */
export function jumpAlong(scene, message) {
  const end = message && otherEnd(message);
  if (end) scene.reveal(end.location, end.time);
}

/** @param {Scene} scene */
export function zoomToSelection({ selected, view }) {
  if (selected) view.jump(padded(selected, 0.25));
}

/** Looks the selected call up, and shows it. @param {Scene} scene */
export async function showSelection(scene) {
  const { trace, view } = scene,
    { location, time } = view.now;
  const point = { location, time };
  const call =
    location >= 0 && time >= 0
      ? ((await callAt(trace, point)) ?? (await activityAt(trace, point)))
      : null;
  if (view.now.location !== location || view.now.time !== time) return;
  scene.selected = call;
  view.set({});
  byId('selection').hidden = !call;
  if (!call) return;
  if (isActivity(call)) {
    const construct = call.table.what[call.index] || call.table.within[call.index];
    fill(byId('selected'), [
      ...describeActivity(trace, call),
      construct > 0 && constructPathList(trace, construct - 1),
    ]);
    return;
  }
  const more = call.messages.length - MOST_LISTED;
  fill(byId('selected'), [
    ...describeCall(trace, call),
    ...call.messages.slice(0, MOST_LISTED).map((message) =>
      element(
        'button',
        {
          className: 'link',
          title: 'Go to the other end (J)',
          disabled: !otherEnd(message),
          onclick: () => jumpAlong(scene, message),
        },
        `${message.outgoing ? '→' : '←'} ${messageLine(trace, message, formatExactBytes)}`,
      ),
    ),
    more > 0 && element('p', {}, `and ${formatCount(more)} more messages`),
    pathList(trace, call.table.what[call.index]),
  ]);
}

/**
 * @typedef {object} Query a search for the nearest interval after or before a point
 * @property {'mpi' | 'regions'} track
 * @property {(what: number) => boolean} matches
 * @property {(location: number) => boolean} on
 * @property {RankSet} ranks
 * @property {Point} start ties in time are broken by location
 * @property {1 | -1} direction
 */

/**
 * Walks the tree, and skips the tiles whose totals show that they hold no match.
 * @param {import('./trace.js').Trace} trace @param {Query} query
 */
async function findNearest(trace, { track, matches, on, ranks, start, direction }) {
  /** @type {(Point & Span)[]} */
  const best = [];
  // Totals are by line, so one path that matches speaks for all those of its line.
  const { sites } = trace.meta,
    lines = new Set(track === 'mpi' ? sites.filter((_, site) => matches(site)) : []);
  /** @param {number} what */
  const mayMatch = (what) => (track === 'mpi' ? lines.has(sites[what]) : matches(what));
  /** @param {Point} a @param {Point} b */
  const beyond = (a, b) => direction * (a.time - b.time || a.location - b.location) > 0;
  const remaining = () =>
    direction > 0
      ? { from: start.time, to: (best[0]?.time ?? Infinity) + 1 }
      : { from: best[0]?.time ?? -1, to: start.time + 1 };
  /** @param {TileNode} node */
  async function visit(node) {
    const tile =
      node.from < remaining().to && node.to > remaining().from && (await trace.load(node));
    if (!tile) return;
    if (!tile.leaf) {
      if (!tile.tables[`${track}Totals`].what.some(mayMatch)) return;
      const children = trace.childrenIn(node, remaining(), ranks);
      for (const child of children.sort((a, b) => direction * (a.from - b.from)))
        await visit(child);
      return;
    }
    const table = tile.tables[track],
      first = trace.rankLocations[node.firstRank];
    for (let location = first; location < trace.rankLocations[node.endRank]; location++) {
      const [low, high] = on(location) ? intervalsIn(table, location - first, remaining()) : [0, 0];
      for (let i = low; i < high; i++) {
        if (!table.calls[i] || !matches(table.what[i])) continue;
        const time = table.start[i],
          found = { location, time, from: time, to: time + (table.whole ?? table.length)[i] };
        if (beyond(found, start) && (!best[0] || beyond(best[0], found))) best[0] = found;
      }
    }
  }
  await visit(trace.root);
  return best.at(0);
}

/**
 * Selects the next or the previous call of the selected row.
 * @param {Scene} scene
 * @param {1 | -1} direction
 */
export async function stepSelection(scene, direction) {
  const { trace, filter } = scene,
    { now } = scene.view;
  const location = now.location < 0 ? scene.window.locations[0] : now.location;
  const flags = new Uint8Array(trace.ranks);
  flags[trace.rankOf[location]] = 1;
  const found = await findNearest(trace, {
    track: 'mpi',
    direction,
    ranks: new RankSet(flags),
    on: (other) => other === location,
    start: { location, time: scene.selected?.from ?? (now.time < 0 ? now.from - 1 : now.time) },
    matches: (site) => filter.functions[trace.meta.sites[site].function] === 1,
  });
  if (found) scene.reveal(found.location, found.time);
}

/**
 * Zooms to the next or the previous match on any rank, going round at the end of the run.
 * @param {Scene} scene @param {Pick<Query, 'track' | 'matches'>} target @param {1 | -1} direction
 */
export async function visitMatch(scene, target, direction) {
  const { trace } = scene,
    { location, time, from } = scene.view.now,
    { ranks } = scene.filter;
  /** @param {Point} start */
  const find = (start) =>
    findNearest(trace, {
      ...target,
      direction,
      ranks,
      start,
      on: (other) => ranks.flags[trace.rankOf[other]] === 1,
    });
  const found =
    (await find(time < 0 ? { location: -1, time: from } : { location, time: Math.round(time) })) ??
    (await find({ location: -1, time: direction > 0 ? 0 : trace.root.to }));
  if (found) scene.reveal(found.location, found.time, padded(found, 2));
}
