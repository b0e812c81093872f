/*
 * Drawn over the timeline's rows: messages, collectives, the critical path and the selection.
 */

import { GUTTER, clamp, themed } from './canvas.js';
import { RULER } from './scene.js';
import { intervalsIn } from './trace.js';

/** @import {Scene} from './scene.js' */
/** @import {Table, Tile} from './types.js' */
/** @typedef {{x0: number, y0: number, x1: number, y1: number}} Line */

/** More would hide the rows, and could not be told apart. */
const MOST_ARROWS = 2500,
  MOST_COLLECTIVE_CALLS = 12000,
  PIXELS_PER_MARK = 12,
  COLUMN_WIDTH = 48;
/** Far outside the screen, a canvas loses its precision. */
const FAR = 1e5;

/**
 * @param {Scene} scene @param {(location: number) => number} yOf
 * @param {Table} messages @param {number} i
 * @returns {Line}
 */
function lineOf(scene, yOf, { from, to, sent, flight }, i) {
  const x0 = scene.xOf(sent[i]),
    x1 = scene.xOf(sent[i] + flight[i] - 1);
  const y0 = yOf(from[i]),
    y1 = yOf(to[i]),
    slope = (y1 - y0) / (x1 - x0 || 1);
  const left = clamp(x0, -FAR, FAR),
    right = clamp(x1, -FAR, FAR);
  return { x0: left, y0: y0 + (left - x0) * slope, x1: right, y1: y1 + (right - x1) * slope };
}

/**
 * Leaves out the marks of those columns of the screen where they would run together.
 * @template Mark
 * @param {Mark[] | null} marks
 * @param {(mark: Mark) => number} xOf
 * @param {number} stacked how many marks fit above each other
 */
function uncrowded(marks, xOf, stacked) {
  /** @type {Record<number, number>} */
  const counts = {};
  /** @param {Mark} mark */
  const columnOf = (mark) => Math.floor(xOf(mark) / COLUMN_WIDTH);
  for (const mark of marks ?? []) counts[columnOf(mark)] = (counts[columnOf(mark)] ?? 0) + 1;
  const kept =
    marks?.filter((mark) => counts[columnOf(mark)] <= (stacked * COLUMN_WIDTH) / PIXELS_PER_MARK) ??
    [];
  return { kept, all: kept.length === marks?.length };
}

/**
 * The messages with an end on the screen, or null if there are too many to draw.
 * @param {Scene} scene @param {Tile[]} tiles
 * @returns {(Line & {table: Table, index: number})[] | null}
 */
function findArrows(scene, tiles) {
  if (!tiles.every(({ leaf }) => leaf)) return null;
  const { filter, trace } = scene,
    { from: early, to: late } = scene.view.now;
  const { first, count, yOf } = scene.window,
    arrows = [];
  // Threads that are not shown send from their rank's row.
  const { rowOf } = scene.rows,
    { rankLocations } = trace;
  /** @param {number} location */
  const shown = (location) =>
    rowOf[location] < 0 ? rankLocations[trace.rankOf[location]] : location;
  /** @param {number} location @param {number} time */
  const inSight = (location, time) =>
    time >= early &&
    time <= late &&
    rowOf[shown(location)] >= first &&
    rowOf[shown(location)] < first + count;
  for (const {
    node,
    tables: { messages: table },
  } of tiles) {
    const { from, to, sent, flight, own } = table;
    for (let i = 0; i < from.length; i++) {
      const received = sent[i] + flight[i] - 1;
      if (sent[i] > late || received < early || !flight[i]) continue;
      // Both ends' tiles hold a message. It is drawn from the sender's, if that end is in sight.
      const rank = trace.rankOf[to[i]];
      const arrivesHere =
        rank >= node.firstRank &&
        rank < node.endRank &&
        received >= node.from &&
        received < node.to;
      if (inSight(from[i], sent[i]) ? !own[i] : !(arrivesHere && inSight(to[i], received)))
        continue;
      if (rowOf[shown(from[i])] < 0 || rowOf[shown(to[i])] < 0 || !filter.message(table, i))
        continue;
      const line = lineOf(scene, (location) => yOf(shown(location)), table, i);
      if (arrows.push({ ...line, table, index: i }) > MOST_ARROWS) return null;
    }
  }
  return arrows;
}

/** @param {Scene} scene @param {Tile[]} tiles */
export function visibleArrows(scene, tiles) {
  return uncrowded(findArrows(scene, tiles), ({ x0, x1 }) => (x0 + x1) / 2, scene.window.count);
}

/** @param {CanvasRenderingContext2D} ctx @param {Line[]} lines @param {number} head its length */
function drawArrows(ctx, lines, head) {
  for (const { x0, y0, x1, y1 } of lines) {
    const angle = Math.atan2(y1 - y0, x1 - x0);
    ctx.beginPath();
    ctx.moveTo(x0, y0);
    ctx.lineTo(x1, y1);
    ctx.stroke();
    if (!head) continue;
    ctx.beginPath();
    ctx.moveTo(x1, y1);
    for (const turn of [-0.4, 0.4]) {
      ctx.lineTo(x1 - head * Math.cos(angle + turn), y1 - head * Math.sin(angle + turn));
    }
    ctx.fill();
  }
}

/**
 * For each collective on the screen, where its calls end; null if there are too many to draw.
 * @param {Scene} scene @param {Tile[]} tiles
 */
function findCollectives(scene, tiles) {
  if (!tiles.every(({ leaf }) => leaf)) return null;
  const { trace, filter } = scene,
    { now } = scene.view,
    { locations, yOf } = scene.window;
  /** @type {Map<number, number[][]>} */
  const found = new Map();
  let calls = 0;
  for (const location of locations) {
    for (const {
      node,
      tables: { mpi },
    } of tiles) {
      const lane = trace.laneOf(node, location),
        { start, length, what, comm, instance } = mpi;
      const [first, end] = lane < 0 ? [0, 0] : intervalsIn(mpi, lane, now);
      for (let i = first; i < end; i++) {
        const time = start[i] + length[i];
        if (!instance[i] || time >= Math.min(node.to, now.to) || time < node.from) continue;
        if (filter.comm >= 0 && comm[i] - 1 !== filter.comm) continue;
        if (!filter.functions[trace.meta.sites[what[i]].function]) continue;
        const key = instance[i] * trace.meta.comms.length + comm[i],
          points = found.get(key) ?? [];
        points.push([scene.xOf(time), yOf(location)]);
        found.set(key, points);
        if (++calls > MOST_COLLECTIVE_CALLS) return null;
      }
    }
  }
  return [...found.values()];
}

/** @param {CanvasRenderingContext2D} ctx @param {number[][][]} collectives @param {boolean} dots */
function drawCollectives(ctx, collectives, dots) {
  ctx.setLineDash([2, 3]);
  for (const points of collectives) {
    ctx.beginPath();
    for (const [x, y] of points) ctx.lineTo(x, y);
    ctx.stroke();
    if (dots) for (const [x, y] of points) ctx.fillRect(x - 1.5, y - 1.5, 3, 3);
  }
  ctx.setLineDash([]);
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Tile} tile */
function drawCriticalPath(ctx, scene, { node, leaf, tables: { path } }) {
  const { trace } = scene,
    { now } = scene.view,
    { locations, rowHeight, yOf } = scene.window;
  const thickness = clamp(rowHeight / 6, 2, 4),
    step = (node.to - node.from) / trace.meta.bins;
  const { rowOf } = scene.rows,
    lift = rowHeight > 20 ? 0.25 * rowHeight : 0;
  /** @param {number} from @param {number} to @param {number} y */
  const bar = (from, to, y) => {
    const left = scene.xOf(Math.max(from, now.from)),
      right = scene.xOf(Math.min(to, now.to));
    if (right >= left) ctx.fillRect(left, y - thickness / 2, right - left, thickness);
  };
  locations.forEach((location, row) => {
    const lane = trace.laneOf(node, location),
      y = yOf(location) - lift;
    if (lane < 0 || (row && lane === trace.laneOf(node, locations[row - 1]))) return;
    const [first, end] = leaf
      ? intervalsIn(path, lane, now)
      : [path.offset[lane], path.offset[lane + 1]];
    for (let i = first; i < end; i++) {
      ctx.globalAlpha = leaf ? 1 : clamp((node.group * path.share[i]) / 255, 0.15, 1);
      if (!leaf) {
        bar(node.from + path.bin[i] * step, node.from + (path.bin[i] + path.bins[i]) * step, y);
        continue;
      }
      bar(path.start[i], path.start[i] + path.length[i], y);
      if (end - first < scene.width / PIXELS_PER_MARK && rowOf[path.what[i]] >= 0) {
        ctx.fillRect(scene.xOf(path.start[i]) - 0.75, y, 1.5, yOf(path.what[i]) - lift - y);
      }
    }
  });
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Scene} scene
 * @param {import('./inspect.js').Call} call
 */
function drawSelection(ctx, scene, { location, from, to, messages }) {
  const { rowHeight, yOf } = scene.window,
    { rowOf } = scene.rows,
    height = Math.max(4, rowHeight - 2);
  const [left, right] = [from, to].map((time) =>
    clamp(scene.xOf(time), GUTTER - 9, GUTTER + scene.width + 9),
  );
  ctx.globalAlpha = 1;
  ctx.lineWidth = 2;
  if (rowOf[location] >= 0) {
    ctx.strokeRect(
      left - 1,
      Math.max(RULER - FAR, yOf(location) - height / 2),
      right - left + 2,
      height,
    );
  }
  const drawn = messages
    .filter(
      ({ table, index: i }) =>
        table.flight[i] && rowOf[table.from[i]] >= 0 && rowOf[table.to[i]] >= 0,
    )
    .slice(0, MOST_ARROWS);
  drawArrows(
    ctx,
    drawn.map(({ table, index }) => lineOf(scene, yOf, table, index)),
    10,
  );
}

/**
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Tile[]} tiles
 * @returns {string} a hint at what is left out
 */
export function drawOverlays(ctx, scene, tiles) {
  const { now } = scene.view,
    { rowHeight } = scene.window,
    hidden = [];
  ctx.strokeStyle = ctx.fillStyle = themed('text');
  if (now.collectives) {
    const found = findCollectives(scene, tiles),
      widest = Math.max(1, ...(found?.map(({ length }) => length) ?? []));
    const { kept, all } = uncrowded(
      found,
      ([[x]]) => x,
      Math.ceil(scene.window.count / widest) / 2,
    );
    ctx.globalAlpha = 0.5;
    drawCollectives(ctx, kept, rowHeight >= 10);
    if (!all) hidden.push('collectives');
  }
  if (now.arrows && scene.trace.meta.messages) {
    const { kept, all } = visibleArrows(scene, tiles);
    /** Those to rows out of sight cross many others, and are fainter. @param {Line} line */
    const leavesScreen = ({ y0, y1 }) =>
      Math.min(y0, y1) < RULER || Math.max(y0, y1) > RULER + scene.height;
    for (const faint of [true, false]) {
      ctx.globalAlpha = clamp(7 / Math.sqrt(kept.length), 0.22, 0.75) * (faint ? 0.4 : 1);
      drawArrows(
        ctx,
        kept.filter((line) => leavesScreen(line) === faint),
        rowHeight >= 10 ? 6 : 0,
      );
    }
    if (!all) hidden.unshift('messages');
  }
  if (now.path) for (const tile of tiles) drawCriticalPath(ctx, scene, tile);
  if (scene.selected) drawSelection(ctx, scene, scene.selected);
  return hidden.length ? `Zoom in for all ${hidden.join(' and ')}` : '';
}
