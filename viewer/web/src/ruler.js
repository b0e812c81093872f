/* The time axis above the timeline, and the span that the user measures on it. */

import { GUTTER, roundStep, themed } from './canvas.js';
import { formatMoment } from './format.js';
import { RULER } from './scene.js';

/** @import {Scene} from './scene.js' */

const TICK_SPACING = 96;

/** @param {CanvasRenderingContext2D} ctx @param {Scene} scene */
export function drawRuler(ctx, scene) {
  const { trace, view, width } = scene;
  const from = trace.seconds(view.now.from),
    to = trace.seconds(view.now.to);
  const step = roundStep(((to - from) * TICK_SPACING) / width);
  // Deep in a long run, labels count from a round moment, which is written first.
  const unit = 10 ** Math.ceil(Math.log10(to - from));
  const origin = to / step > 2000 ? Math.floor(from / unit) * unit : 0;
  const muted = themed('muted'),
    line = themed('line-strong');
  const base = origin ? `${formatMoment(origin, unit)} +` : '',
    free = origin ? GUTTER + ctx.measureText(base).width + 10 : 0;
  ctx.fillStyle = themed('text');
  ctx.textAlign = 'left';
  ctx.fillText(base, GUTTER + 4, 12);
  for (let tick = Math.ceil((5 * from) / step); (tick * step) / 5 <= to; tick++) {
    const seconds = (tick * step) / 5,
      x = Math.round(scene.xOf(seconds * trace.meta.ticksPerSecond)),
      major = tick % 5 === 0 && x >= free;
    ctx.fillStyle = line;
    ctx.fillRect(x, major ? 7 : RULER - 6, 1, major ? RULER - 9 : 4);
    const label = major && formatMoment(Math.abs(seconds - origin), step, to - origin);
    ctx.fillStyle = muted;
    if (label && x + ctx.measureText(label).width < GUTTER + width) ctx.fillText(label, x + 5, 12);
  }
}

/**
 * Shades a span, and says how long it is.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Scene} scene
 * @param {import('./types.js').Span} span
 */
export function drawMeasure(ctx, scene, span) {
  const left = Math.max(GUTTER, scene.xOf(span.from));
  const right = Math.min(GUTTER + scene.width, scene.xOf(span.to));
  if (right < left) return;
  const label = scene.trace.duration(span.to - span.from),
    room = ctx.measureText(label).width + 12;
  const middle = (left + right) / 2;
  ctx.fillStyle = themed('text');
  for (const x of [left, right]) ctx.fillRect(Math.round(x), 4, 1, RULER + scene.height);
  ctx.fillRect(left, 12, right - left, 1);
  ctx.beginPath();
  ctx.roundRect(middle - room / 2, 3, room, 18, 4);
  ctx.fill();
  ctx.fillStyle = themed('surface');
  ctx.fillText(label, middle - room / 2 + 6, 12.5);
}
