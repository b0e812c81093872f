/* The selected call or activity: its card in the side bar, and moving the selection. */

import { activityAt, describeActivity, isActivity } from './activities.js';
import { byId, element, fill } from './dom.js';
import { formatExactBytes, plural } from './format.js';
import { callAt, describeCall, messageLine, otherEnd } from './inspect.js';
import { constructPathList, pathList } from './paths.js';
import { Matches } from './matches.js';
import { notify } from './notice.js';
import { RankSet } from './trace.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */

const MOST_LISTED = 12;

/** @param {Scene} scene @param {import('./inspect.js').Message | undefined} message */
export function jumpAlong(scene, message) {
  const end = message && otherEnd(message);
  if (!end)
    return notify(scene, { text: 'No call is selected whose message has a recorded other end.' });
  scene.reveal(end.location, end.time);
  return notify(scene, { ...scene.notice, message });
}

/** @param {Scene} scene */
export function zoomToSelection({ selected, view }) {
  if (selected) view.set(padded(selected, 0.25));
}

/** @param {Scene} scene @param {import('./inspect.js').Call} call @param {number} most links */
function showCall(scene, call, most) {
  const { trace } = scene,
    more = call.messages.length - most;
  fill(byId('selected'), [
    ...describeCall(trace, call),
    ...call.messages.slice(0, most).map((message, place) =>
      element(
        'button',
        {
          className: 'link',
          title: `Go to the other end${place ? '' : ' (J)'}`,
          disabled: !otherEnd(message),
          onclick: () => jumpAlong(scene, message),
        },
        `${message.outgoing ? '→' : '←'} ${messageLine(trace, message, formatExactBytes)}`,
      ),
    ),
    more > 0 &&
      element(
        'button',
        { className: 'link', onclick: () => showCall(scene, call, Infinity) },
        `Show ${plural(more, 'more message')}`,
      ),
    pathList(trace, call.table.what[call.index]),
  ]);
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
  showCall(scene, call, MOST_LISTED);
}

/**
 * Selects the next or the previous call of the selected row.
 * @param {Scene} scene
 * @param {1 | -1} direction
 */
export async function stepSelection(scene, direction) {
  const { trace, filter, view } = scene,
    { now, fragment } = view;
  const location = now.location < 0 ? scene.window.locations[0] : now.location;
  const flags = new Uint8Array(trace.ranks);
  flags[trace.rankOf[location]] = 1;
  /** @param {number} site */
  const matches = (site) => filter.functions[trace.meta.sites[site].function] === 1;
  const calls = new Matches(trace, { track: 'mpi', matches }, new RankSet(flags), location);
  const time = scene.selected?.from ?? (now.time < 0 ? now.from - 1 : now.time),
    found = await calls.nearest({ location, time }, direction);
  if (view.fragment !== fragment) return;
  const which = `${direction > 0 ? 'later' : 'earlier'} call`,
    passing = filter.everyFunction ? '' : ' that the Functions filter lets through';
  if (found) scene.reveal(found.location, found.time);
  else
    notify(scene, {
      text: `This page has no ${which} on ${trace.locationName(location)}${passing}.`,
    });
}
