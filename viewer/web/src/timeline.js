/* The timeline: a row for each rank or thread, with its label. */

import { IDLE, TOTALLED, WORK, activityLabel } from './activities.js';
import {
  GUTTER,
  MARGIN,
  canvasById,
  channels,
  clamp,
  fitText,
  textColourOn,
  prepare,
  hatch,
  themed,
} from './canvas.js';
import { drawDetailMarkers } from './detail.js';
import { formatLine, formatRegion } from './format.js';
import { shortHosts } from './hosts.js';
import { drawOverlays } from './overlays.js';
import { Mix, ThinMix, paintPixels } from './mix.js';
import { callState, opaque } from './palette.js';
import { drawRowLabels } from './rows.js';
import { drawMeasure, drawRuler } from './ruler.js';
import { LABELLED, RULER, STACKED } from './scene.js';
import { intervalsIn } from './trace.js';

/** @import {Scene} from './scene.js' */
/** @import {Tile} from './types.js' */

/** The tracks of a row, with their top and bottom in it. @param {Scene} scene */
function bandsOf(scene) {
  const { rowHeight } = scene.window,
    gap = Math.min(3, Math.max(0.5, rowHeight / 16));
  const split = gap + (1 - scene.regionShare) * (rowHeight - 2 * gap);
  const bands = [{ name: scene.track, top: gap, bottom: split }];
  if (scene.regionShare) bands.push({ name: 'regions', top: split + 1, bottom: rowHeight - gap });
  return bands;
}

/**
 * @param {Scene} scene
 * @param {Tile[]} tiles
 * @param {import('./mix.js').Bitmap} bitmap
 * @param {number} height
 */
function paintTallRows(scene, tiles, bitmap, height) {
  const { locations, rowHeight } = scene.window,
    { open } = scene.rows;
  for (const { name, top, bottom } of bandsOf(scene)) {
    const mix = new Mix(scene.trace, scene.palettes[name], scene.view.now, bitmap.width);
    for (let row = 0; row < locations.length; row++) {
      const [upper, lower] = [top, bottom].map((y) =>
        Math.min(height, Math.round((row * rowHeight + y) * devicePixelRatio)),
      );
      mix.clear();
      mix.addRows(tiles, name, locations.subarray(row, row + 1), open);
      mix.paint(bitmap, upper, lower);
    }
  }
}

/**
 * @param {Scene} scene
 * @param {Tile[]} tiles
 * @param {import('./mix.js').Bitmap} bitmap
 * @param {number} height
 */
function paintThinRows(scene, tiles, bitmap, height) {
  const { locations, count } = scene.window,
    { track, drawnOpen: open } = scene,
    bands = Math.min(count, height);
  const mix = new ThinMix(scene.trace, scene.palettes[track], scene.view.now, bitmap.width);
  for (let band = 0; band < bands; band++) {
    const [first, end] = [band, band + 1].map((edge) => Math.floor((edge * count) / bands));
    mix.clear();
    mix.addRows(tiles, track, locations.subarray(first, end), open);
    mix.paint(
      bitmap,
      Math.floor((band * height) / bands),
      Math.floor(((band + 1) * height) / bands),
    );
  }
}

/**
 * Draws a separator before each interval that is wide enough, and labels it.
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Tile} tile
 * @param {ReturnType<bandsOf>[number]} band
 */
function labelIntervals(ctx, scene, { node, tables }, { name, top, bottom }) {
  const { trace } = scene,
    { now } = scene.view,
    { locations, rowHeight } = scene.window;
  const { start, length, what, wait, unfinished } = tables[name],
    palette = scene.palettes[name];
  const narrowest = (6 * (now.to - now.from)) / scene.width,
    surface = themed('surface');
  locations.forEach((location, row) => {
    const lane = trace.laneOf(node, location),
      y = RULER + row * rowHeight;
    const [first, end] = lane < 0 ? [0, 0] : intervalsIn(tables[name], lane, now);
    for (let i = first; i < end; i++) {
      // An interval that crosses tiles is labelled by the one that holds its visible start.
      const from = Math.max(start[i], now.from);
      if (length[i] < narrowest || from < node.from || from >= node.to) continue;
      const x = scene.xOf(from),
        room = scene.xOf(Math.min(start[i] + length[i], now.to)) - x - 8;
      ctx.fillStyle = surface;
      if (from === start[i]) ctx.fillRect(Math.round(x) - 0.5, y + top, 0.5, bottom - top);
      if (name === 'mpi' && trace.isTotalled(what[i])) continue;
      if (room < 30 || bottom - top < LABELLED - 3) continue;
      const site = trace.meta.sites[what[i]];
      let label =
        name === 'mpi' ? trace.functionAt(what[i]) : formatRegion(trace.meta.regions[what[i]].name);
      if (name === 'mpi' && room > 220)
        label += `   ${site.via ? `in ${trace.callName(site)}` : formatLine(site)}${unfinished[i] ? '   never returned' : ''}`;
      const under = from + 4 * narrowest;
      ctx.fillStyle = textColourOn(
        palette.colourOf(
          name === 'mpi' ? callState(site.function, start[i] + wait[i] > under) : what[i] + 1,
        ),
      );
      fitText(
        ctx,
        room < 90 ? label.replace(/^MPI_/, '') : label,
        x + 4,
        y + (top + bottom) / 2 + 0.5,
        room,
      );
    }
  });
}

/**
 * Like labelIntervals(), for what lies between the calls. Totalled time is hatched. A folded rank
 * is the mean of its threads, so only its parallel regions are named.
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {Tile} tile
 * @param {ReturnType<bandsOf>[number]} band
 */
function labelActivities(ctx, scene, { node, tables: { activities } }, { top, bottom }) {
  const { trace } = scene,
    { now } = scene.view,
    { locations, rowHeight } = scene.window,
    { open } = scene.rows;
  const { start, length, kind, state, within, calls } = activities,
    { mpi } = scene.palettes;
  const narrowest = (6 * (now.to - now.from)) / scene.width,
    [surface, compute, hatching] = ['surface', 'compute', 'other'].map(themed);
  locations.forEach((location, row) => {
    const lane = trace.laneOf(node, location),
      y = RULER + row * rowHeight,
      rank = trace.rankOf[location];
    const folded = !open[rank] && trace.hasTeam(rank);
    const [first, end] = lane < 0 ? [0, 0] : intervalsIn(activities, lane, now);
    for (let i = first; i < end; i++) {
      const from = Math.max(start[i], now.from);
      if (length[i] < narrowest || from < node.from || from >= node.to) continue;
      const x = scene.xOf(from),
        width = scene.xOf(Math.min(start[i] + length[i], now.to)) - x;
      const totalled = kind[i] === TOTALLED || calls[i] > 0;
      if (calls[i] && (folded || activities.work[i] > 0.95 * length[i])) continue;
      if (folded && !totalled && !(kind[i] === WORK && within[i])) continue;
      if (totalled) hatch(ctx, hatching, x, y + top, width, bottom - top);
      ctx.fillStyle = surface;
      if (from === start[i] && kind[i] !== IDLE)
        ctx.fillRect(Math.round(x) - 0.5, y + top, 0.5, bottom - top);
      if (width < 38 || bottom - top < LABELLED - 3) continue;
      const label = activityLabel(trace, activities, i),
        middle = y + (top + bottom) / 2 + 0.5;
      ctx.fillStyle = textColourOn(kind[i] === WORK || totalled ? compute : mpi.colourOf(state[i]));
      // No one colour of text suits a stack of several.
      fitText(ctx, label, x + 4, middle, width - 8, folded || totalled ? compute : '');
    }
  });
}

/**
 * Stripes the calls that were blocked when the run ended.
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene
 */
function drawBlocked(ctx, scene) {
  const { trace } = scene,
    { locations, rowHeight, yOf } = scene.window,
    { open } = scene.rows;
  const gap = rowHeight >= STACKED ? bandsOf(scene)[0].top : 0,
    right = GUTTER + scene.width;
  ctx.save();
  ctx.beginPath();
  for (const location of locations) {
    const call = trace.meta.hang?.lastCalls[trace.rankOf[location]];
    const folded = !open[trace.rankOf[location]];
    if (!call?.blocked || !(folded || location === call.location)) continue;
    const left = clamp(scene.xOf(call.since), GUTTER, right);
    ctx.rect(left, yOf(location) - rowHeight / 2 + gap, right - left, rowHeight - 2 * gap);
  }
  ctx.clip();
  ctx.beginPath();
  for (let x = GUTTER; x < right + scene.height; x += 12) {
    ctx.moveTo(x, RULER);
    ctx.lineTo(x - scene.height, RULER + scene.height);
  }
  ctx.strokeStyle = '#ffffff40';
  ctx.lineWidth = 3;
  ctx.stroke();
  ctx.restore();
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene */
function drawHosts(ctx, scene) {
  const { trace } = scene,
    { locations, rowHeight } = scene.window,
    hosts = shortHosts(scene, 10);
  const names = Array.from(locations, (location) => hosts[trace.rankHosts[trace.rankOf[location]]]);
  ctx.fillStyle = themed('text');
  for (let row = 0, free = 0; row < names.length; row++) {
    const y = RULER + row * rowHeight;
    if (names[row] === names[row - 1] || y < free) continue;
    ctx.globalAlpha = 0.45;
    ctx.fillRect(10, Math.round(y) - 0.5, GUTTER + scene.width - 10, 1);
    ctx.globalAlpha = 1;
    if (y + 14 < RULER + scene.height) ctx.fillText(names[row], 10, y + 9, GUTTER - 48);
    free = y + 18;
  }
}

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene */
function drawScrollBar(ctx, scene) {
  const { first, count } = scene.window,
    all = scene.rows.locations.length;
  if (count === all) return;
  const length = Math.max(20, (scene.height * count) / all);
  ctx.fillStyle = themed('line-strong');
  ctx.beginPath();
  ctx.roundRect(
    GUTTER + scene.width + MARGIN / 2 - 3,
    RULER + ((scene.height - length) * first) / (all - count),
    6,
    length,
    3,
  );
  ctx.fill();
}

/** @param {Scene} scene @param {Tile[]} tiles @returns {string} a hint at what is left out */
export function drawTimeline(scene, tiles) {
  const { ctx } = prepare(canvasById('timeline')),
    { rowHeight } = scene.window;
  const area = { left: GUTTER, top: RULER, width: scene.width, height: scene.height };
  paintPixels(ctx, area, opaque(...channels(themed('surface'))), (bitmap, height) =>
    (rowHeight >= STACKED ? paintTallRows : paintThinRows)(scene, tiles, bitmap, height),
  );
  ctx.save();
  ctx.beginPath();
  ctx.rect(GUTTER, RULER, scene.width, scene.height);
  ctx.clip();
  if (scene.trace.meta.hang && scene.track === 'mpi') drawBlocked(ctx, scene);
  for (const tile of tiles.filter(({ leaf }) => leaf && rowHeight >= STACKED)) {
    for (const band of bandsOf(scene)) labelIntervals(ctx, scene, tile, band);
    if (tile.tables.activities && scene.track === 'mpi')
      labelActivities(ctx, scene, tile, bandsOf(scene)[0]);
  }
  const hint = drawOverlays(ctx, scene, tiles);
  ctx.restore();
  drawRuler(ctx, scene);
  drawDetailMarkers(ctx, scene, scene.view.now, RULER);
  drawRowLabels(ctx, scene);
  if (scene.view.now.hosts) drawHosts(ctx, scene);
  drawScrollBar(ctx, scene);
  if (scene.measured) drawMeasure(ctx, scene, scene.measured);
  return hint;
}
