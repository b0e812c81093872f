/*
 * The labels of the timeline's rows, the marks that fold a rank's threads and streams, and the tag of
 * the slowest rank.
 */

import {
  GUTTER,
  MARGIN,
  TAG_HEIGHT,
  clamp,
  drawTag,
  fitText,
  roundStep,
  themed,
} from './canvas.js';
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
  const number = trace.meta.openmpNumbers[location];
  if (number >= 0 && trace.hasOwnNumbers[rank])
    return brief ? `${rank}.${number}` : `OpenMP ${number}`;
  return brief ? `${rank}.${thread}` : `thread ${thread}`;
}

/** @param {Scene} scene @param {number} location */
function hasMark({ trace }, location) {
  return trace.isLeader(location) && trace.rankRows[trace.rankOf[location]].length > 1;
}

/** Whether a row is the first of an unfolded rank. @param {Scene} scene @param {number} location */
function isHead({ trace, rows }, location) {
  return trace.isLeader(location) && rows.open[trace.rankOf[location]] > 0;
}

/** Whether a pixel is on a mark. @param {Scene} scene @param {number} x @param {number} y */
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
 * Where rows are too thin for a label each, only some get one: first unfolded ranks, then the rest.
 * @param {Scene} scene
 * @returns {(row: number) => boolean}
 */
function labelledRows(scene) {
  const { trace } = scene,
    { locations, first, rowHeight } = scene.window;
  if (rowHeight >= LABELLED) return () => true;
  if (scene.view.now.hosts) return () => false;
  const every = roundStep(22 / rowHeight),
    rows = [...locations.keys()];
  if (locations.every((location) => trace.isLeader(location)))
    return (row) => (first + row) % every === 0;
  const heads = rows.filter((row) => isHead(scene, locations[row])),
    everyRank = Math.max(1, roundStep((22 * heads.length) / scene.height));
  const wanted = [
    ...heads.filter((row) => trace.rankOf[locations[row]] % everyRank === 0),
    ...rows.filter((row) => (first + row) % every === 0 && everyRank === 1),
  ];
  /** @type {number[]} */
  const kept = [];
  for (const row of wanted)
    if (kept.every((other) => Math.abs(other - row) * rowHeight >= LABELLED)) kept.push(row);
  return (row) => kept.includes(row);
}

/** A label at the edge is moved into sight. @param {Scene} scene @param {number} y of its row */
function labelMiddle({ height }, y) {
  return clamp(y, RULER + 5, RULER + height - 6);
}

/** The slowest rank's row, or -1 if it is out of sight. @param {Scene} scene */
function slowestInSight({ slowest, trace, window }) {
  const location = slowest ? trace.rankLocations[slowest.rank] : -1;
  return window.locations.includes(location) ? location : -1;
}

/**
 * Whether a pixel is on the slowest rank's label, where that spans other rows.
 * @param {Scene} scene @param {number} x @param {number} y
 */
export function onSlowest(scene, x, y) {
  const location = slowestInSight(scene),
    { rowHeight, yOf } = scene.window;
  if (x >= GUTTER || location < 0 || rowHeight >= LABELLED) return false;
  return Math.abs(y - labelMiddle(scene, yOf(location))) <= TAG_HEIGHT / 2;
}

/**
 * Points at a thin row from both sides.
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {number} y
 * @param {number} right where its label ends
 */
function pointAtRow(ctx, scene, y, right) {
  const far = GUTTER + scene.width;
  ctx.fillRect(right, Math.floor(y), GUTTER - right, 1);
  ctx.beginPath();
  ctx.moveTo(far, y);
  for (const side of [-4, 4]) ctx.lineTo(far + MARGIN / 2, y + side);
  ctx.fill();
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene */
export function drawRowLabels(ctx, scene) {
  const { trace } = scene,
    { hosts, location: selected } = scene.view.now;
  const { locations, rowHeight, yOf } = scene.window;
  const chosen = locations.includes(selected) ? yOf(selected) : -Infinity;
  const slowest = slowestInSight(scene),
    tagged = slowest < 0 ? -Infinity : labelMiddle(scene, yOf(slowest));
  const [muted, accent, text, line] = ['muted', 'accent', 'text', 'line-strong'].map(themed);
  const right = GUTTER - (trace.hasSubrows ? MARK_WIDTH + 2 : 8),
    isLabelled = labelledRows(scene);
  ctx.textAlign = 'right';
  locations.forEach((location, row) => {
    const y = yOf(location),
      middle = labelMiddle(scene, y),
      heads = isHead(scene, location);
    /** @param {number} other */
    const meets = (other) => rowHeight < LABELLED && Math.abs(middle - other) < LABELLED - 1;
    const isWanted = location === selected || (isLabelled(row) && !meets(chosen));
    if (location !== slowest && (!isWanted || meets(tagged))) return;
    if (row && trace.isLeader(location) && !trace.isLeader(locations[row - 1])) {
      ctx.fillStyle = line;
      const left = rowHeight < LABELLED ? GUTTER : 10;
      ctx.fillRect(left, Math.round(y - rowHeight / 2) - 0.5, GUTTER + scene.width - left, 1);
    }
    ctx.fillStyle = location === selected ? accent : heads ? text : muted;
    const label = labelOf(trace, location, hosts || (rowHeight < LABELLED && !heads));
    const isPointed = location === slowest && rowHeight < LABELLED;
    if (hasMark(scene, location) && !isPointed) drawMark(ctx, middle, heads);
    if (location !== slowest) return fitText(ctx, label, right, middle, right - 4);
    ctx.fillStyle = location === selected ? accent : text;
    if (isPointed) pointAtRow(ctx, scene, y, right);
    drawTag(ctx, label, right - ctx.measureText(label).width, middle);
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
