/*
 * A run that reached its budget: the detail windows, in which all ranks have their events. One may
 * be far narrower than a pixel, so each has a marker, and a button leads to the next.
 */

import { GUTTER, themed } from './canvas.js';
import { byId } from './dom.js';
import { formatPercent, plural } from './format.js';

/** @import {Scene} from './scene.js' */
/** @import {Span} from './types.js' */

export const MARKER_HEIGHT = 7;
const MARKER_WIDTH = 8;

/** Such as "2% of the run, in 33 windows". @param {import('./trace.js').Trace} trace */
export function detailWords({ meta, report, extent }) {
  const count = meta.detail?.windows.length;
  return count
    ? `Detail for ${formatPercent(report.run.detail_share)} of the ${extent}, in ${plural(count, 'window')}`
    : 'No detail on all ranks at once';
}

/** @param {Scene} scene */
export function showDetail({ trace }) {
  const { detail } = trace.meta;
  byId('detail').hidden = !detail;
  if (!detail) return;
  byId('detail-share').textContent =
    `${detailWords(trace)}. The rest is totalled: its sums are known, but not its single calls. ` +
    (detail.windows.length ? 'Figures with ~ are estimated from the detail.' : '');
}

/**
 * Draws a bar for each window, or a triangle for a narrow one.
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene
 * @param {Span} shown across the width @param {number} bottom
 */
export function drawDetailMarkers(ctx, scene, shown, bottom) {
  const scale = scene.width / (shown.to - shown.from);
  ctx.fillStyle = themed('accent');
  for (const { from, to } of scene.trace.meta.detail?.windows ?? []) {
    if (to < shown.from || from > shown.to) continue;
    const left = GUTTER + Math.max(0, from - shown.from) * scale,
      right = GUTTER + (Math.min(to, shown.to) - shown.from) * scale,
      middle = (left + right) / 2;
    ctx.beginPath();
    if (right - left >= MARKER_WIDTH) {
      ctx.rect(left, bottom - 3, right - left, 3);
    } else {
      ctx.moveTo(middle - MARKER_WIDTH / 2, bottom - MARKER_HEIGHT + 1);
      ctx.lineTo(middle + MARKER_WIDTH / 2, bottom - MARKER_HEIGHT + 1);
      ctx.lineTo(middle, bottom);
    }
    ctx.fill();
  }
}

/**
 * The window whose marker is at a moment, if any.
 * @param {Scene} scene @param {Span} shown across the width @param {number} time
 */
export function detailNear({ trace, width }, shown, time) {
  let reach = ((shown.to - shown.from) * MARKER_WIDTH) / 2 / width,
    nearest;
  for (const window of trace.meta.detail?.windows ?? []) {
    const distance = Math.max(window.from - time, time - window.to);
    if (distance <= reach) [nearest, reach] = [window, distance];
  }
  return nearest;
}

/** Zooms to the next or the previous window, going round. @param {Scene} scene @param {1 | -1} step */
export function stepDetail({ trace, view }, step) {
  const windows = trace.meta.detail?.windows ?? [],
    ordered = step > 0 ? windows : [...windows].reverse();
  // A bookmark rounds the range, so a window that is within a tick of it is the present one.
  const next = ordered.find(({ from, to }) =>
    step > 0 ? from > view.now.from + 1 : to < view.now.to - 1,
  );
  if (ordered.length) view.set(view.zoomed && next ? next : ordered[0]);
}

/** Says which window the view is in. @param {Scene} scene */
export function showDetailPlace({ trace, view }) {
  const windows = trace.meta.detail?.windows,
    label = document.getElementById('detail-place');
  if (!windows || !label) return;
  const index = windows.findIndex(
    ({ from, to }) => from - 1 <= view.now.from && view.now.to <= to + 1,
  );
  label.textContent = index < 0 ? 'Detail' : `Detail ${index + 1} of ${windows.length}`;
}
