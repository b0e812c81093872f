/* The labels of the timeline's rows, and the marks that fold a rank's threads and streams. */

import { GUTTER, fitText, roundStep, themed } from './canvas.js';
import { LABELLED, RULER } from './scene.js';

/** @import {Scene} from './scene.js' */

/** A click this near to the left of the rows folds or unfolds the rank. */
const MARK_WIDTH = 16;

/** @param {import('./trace.js').Trace} trace @param {number} location @param {boolean} brief */
function labelOf(trace, location, brief) {
  const rank = trace.rankOf[location],
    thread = trace.threadOf(location),
    stream = trace.meta.streams[location];
  if (trace.isLeader(location)) return brief ? `${rank}` : `Rank ${rank}`;
  if (trace.meta.listeners[location]) return brief ? 'listener' : `listener ${thread}`;
  if (stream) return brief ? stream.device : stream.name || stream.device;
  return brief ? `${rank}.${thread}` : `thread ${thread}`;
}

/** @param {Scene} scene @param {number} location */
function hasMark({ trace }, location) {
  return trace.isLeader(location) && trace.rankRows[trace.rankOf[location]].length > 1;
}

/** Returns whether the pixel is on a mark. @param {Scene} scene @param {number} x @param {number} y */
export function onMark(scene, x, y) {
  const location = scene.locationAt(y);
  return x < GUTTER && x >= GUTTER - MARK_WIDTH && location >= 0 && hasMark(scene, location);
}

/** @param {CanvasRenderingContext2D} ctx @param {number} y @param {boolean} open */
function drawMark(ctx, y, open) {
  const x = GUTTER - 10;
  ctx.beginPath();
  for (const [along, aside] of [
    [3, 0],
    [-2, -3.5],
    [-2, 3.5],
  ])
    ctx.lineTo(x + (open ? aside : along), y + (open ? along : aside));
  ctx.fill();
}

/**
 * Where rows are too thin for a label each, only some get one: the ranks' own, if several are seen.
 * @param {Scene} scene
 * @returns {(row: number) => boolean}
 */
function labelledRows(scene) {
  const { trace } = scene,
    { locations, first, rowHeight } = scene.window;
  if (rowHeight >= LABELLED) return () => true;
  if (scene.view.now.hosts) return () => false;
  const every = roundStep(22 / rowHeight),
    ranks = locations.filter((location) => trace.isLeader(location)).length;
  if (ranks === locations.length) return (row) => (first + row) % every === 0;
  const everyRank = Math.max(1, roundStep((LABELLED * ranks) / scene.height)),
    roomy = locations.length > 3 * every * ranks;
  return (row) => {
    const rank = trace.rankOf[locations[row]],
      place = locations[row] - trace.rankLocations[rank];
    if (!place) return rank % everyRank === 0;
    return roomy && place % every === 0 && trace.rankOf[locations[row] + (every >> 1)] === rank;
  };
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene */
export function drawRowLabels(ctx, scene) {
  const { trace } = scene,
    { hosts, location: selected } = scene.view.now;
  const { locations, rowHeight, yOf } = scene.window,
    { open } = scene.rows;
  const chosen = locations.includes(selected) ? yOf(selected) : -Infinity;
  const [muted, accent, text, line] = ['muted', 'accent', 'text', 'line-strong'].map(themed);
  const right = GUTTER - (trace.hasSubrows ? MARK_WIDTH + 2 : 8),
    isLabelled = labelledRows(scene);
  ctx.textAlign = 'right';
  locations.forEach((location, row) => {
    const y = yOf(location),
      heads = trace.isLeader(location) && open[trace.rankOf[location]] > 0;
    if (location !== selected && (!isLabelled(row) || Math.abs(y - chosen) < LABELLED - 1)) return;
    if (row && trace.isLeader(location) && !trace.isLeader(locations[row - 1])) {
      ctx.fillStyle = line;
      ctx.fillRect(10, Math.round(y - rowHeight / 2) - 0.5, GUTTER + scene.width - 10, 1);
    }
    ctx.fillStyle = location === selected ? accent : heads ? text : muted;
    const middle = Math.max(RULER + 3, Math.min(y, RULER + scene.height - 5));
    const label = labelOf(trace, location, hosts || (rowHeight < LABELLED && !heads));
    fitText(ctx, label, right, middle, right - 4);
    if (hasMark(scene, location)) drawMark(ctx, middle, heads);
  });
  ctx.textAlign = 'left';
  ctx.fillStyle = accent;
  if (chosen > 0)
    ctx.fillRect(
      GUTTER - 4,
      chosen - Math.max(2, rowHeight / 2 - 2),
      3,
      Math.max(4, rowHeight - 4),
    );
}
