/* The strip above the timeline: the share of ranks in each state over the whole run. */

import { GUTTER, canvasById, clamp, prepare, themed } from './canvas.js';
import { MARKER_HEIGHT, detailNear, drawDetailMarkers } from './detail.js';
import { attachTooltip, element } from './dom.js';
import { onDrag } from './gestures.js';
import { describeShares } from './inspect.js';
import { Mix } from './mix.js';

/** @import {Scene} from './scene.js' */

const PADDING = 4,
  MOST_TILES = 256;

/** Where the picture begins: below the markers of the detail, if any. @param {Scene} scene */
function topOf({ trace }) {
  return trace.meta.detail ? MARKER_HEIGHT + 1 : PADDING;
}

/**
 * The coarsest loaded tiles that tell the filter's ranks from their neighbours. Asks for the others.
 * @param {Scene} scene
 */
export function stripTiles({ trace, filter: { ranks } }) {
  const queue = [/** @type {import('./types.js').Tile} */ (trace.cached(trace.root))],
    tiles = [];
  let budget = MOST_TILES;
  for (let tile; (tile = queue.shift());) {
    const wanted = ranks.splitsLane(tile.node) ? trace.childrenIn(tile.node, tile.node, ranks) : [],
      children = (budget -= wanted.length) < 0 ? [] : wanted;
    const loaded = children.flatMap((child) => trace.cached(child) ?? (trace.load(child), []));
    if (children.length && loaded.length === children.length) queue.push(...loaded);
    else tiles.push(tile);
  }
  return { tiles, mixesRanks: tiles.some(({ node }) => ranks.splitsLane(node)) };
}

/**
 * The strip depends on few settings, so its picture is kept.
 * @param {Scene} scene
 * @param {number} height
 */
function pictureOf(scene, height) {
  const { trace, track } = scene,
    { colour, functions, ranks } = scene.view.now;
  const [across, down] = [scene.width, height].map((size) =>
    Math.max(1, Math.round(size * devicePixelRatio)),
  );
  const { tiles } = stripTiles(scene),
    { theme } = document.documentElement.dataset;
  const inputs = [across, down, colour, functions, ranks, theme, tiles.map(({ node }) => node.id)];
  return scene.memoize('strip', inputs, () => {
    const mix = new Mix(trace, scene.palettes[track], trace.root, across),
      { flags } = scene.filter.ranks;
    mix.addRows(
      tiles,
      track,
      Uint32Array.from(trace.rankLocations).filter((_, rank) => flags[rank]),
    );
    const image = new ImageData(across, down);
    mix.paint({ pixels: new Uint32Array(image.data.buffer), width: across }, 0, down);
    return { mix, image };
  });
}

/** @param {Scene} scene */
export function drawStrip(scene) {
  const { ctx, height } = prepare(canvasById('strip')),
    top = topOf(scene),
    inner = height - top - PADDING;
  ctx.putImageData(
    pictureOf(scene, inner).image,
    Math.round(GUTTER * devicePixelRatio),
    Math.round(top * devicePixelRatio),
  );
  drawDetailMarkers(ctx, scene, scene.trace.root, top - 1);
  ctx.textAlign = 'right';
  ctx.fillStyle = themed('muted');
  ctx.fillText(`Whole ${scene.trace.extent}`, GUTTER - 8, height / 2 - 12);
  ctx.fillText('share of ranks', GUTTER - 8, height / 2 + 1);
  if (!scene.view.zoomed) return;
  const [left, right] = [scene.view.now.from, scene.view.now.to].map(
    (time) => GUTTER + ((time - scene.trace.root.from) / scene.trace.length) * scene.width,
  );
  ctx.fillStyle = themed('surface');
  ctx.globalAlpha = 0.45;
  ctx.fillRect(GUTTER, top, left - GUTTER, inner);
  ctx.fillRect(right, top, GUTTER + scene.width - right, inner);
  ctx.globalAlpha = 1;
  ctx.strokeStyle = themed('text');
  ctx.lineWidth = 1.5;
  ctx.beginPath();
  ctx.roundRect(left - 1, top - 2, right - left + 2, inner + 4, 2);
  ctx.stroke();
}

/**
 * Dragging the frame moves it, dragging elsewhere draws a new one, and a click centres it. A
 * click on a marker zooms to its window of detail.
 * @param {Scene} scene
 */
export function attachStrip(scene) {
  const canvas = canvasById('strip'),
    { view, trace } = scene;
  /** @param {number} x */
  const timeAt = (x) => trace.root.from + clamp((x - GUTTER) / scene.width, 0, 1) * trace.length;
  /** @param {number} x @param {number} y */
  const windowAt = (x, y) =>
    (y <= topOf(scene) || !view.zoomed) && detailNear(scene, trace.root, timeAt(x));
  onDrag(canvas, (press) => {
    const { from, to } = view.now,
      grabbed = timeAt(press.x),
      half = (to - from) / 2;
    const inside = view.zoomed && grabbed >= from && grabbed <= to;
    return {
      move({ x }) {
        const time = timeAt(x);
        view.set(
          inside
            ? { from: from + time - grabbed, to: to + time - grabbed }
            : { from: Math.min(grabbed, time), to: Math.max(grabbed, time) },
        );
      },
      click: () =>
        view.set(windowAt(press.x, press.y) || { from: grabbed - half, to: grabbed + half }),
    };
  });
  attachTooltip(canvas, (x, y) => {
    if (x < GUTTER || x >= GUTTER + scene.width) return null;
    const { mix } = pictureOf(scene, canvas.clientHeight - topOf(scene) - PADDING),
      window = windowAt(x, y);
    return [
      element('b', {}, `Ranks at ${trace.moment(timeAt(x), trace.length)}`),
      describeShares(mix, Math.min(mix.width - 1, Math.floor((x - GUTTER) * devicePixelRatio))),
      !!window &&
        element('p', {}, `Click for ${trace.duration(window.to - window.from)} of detail`),
    ];
  });
}
