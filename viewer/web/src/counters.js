/*
 * A track for each counter and resource, lined up with the timeline: the mean and the range of the
 * rows on the screen, and the selected row. Running totals are drawn as rates.
 */

import { GUTTER, MARGIN, clamp, fitText, prepare, themed } from './canvas.js';
import { attachTooltip, element, facts } from './dom.js';
import { formatAmount, formatBytes, formatCount } from './format.js';
import { bisect } from './trace.js';

/** @import {Scene} from './scene.js' */
/** @import {Column, Tile} from './types.js' */
/** @typedef {{sum: number, count: number, low: number, high: number, chosen: number}} Spread */

const TRACK = 64,
  TITLE = 18,
  MOST_STEPS = 2e6;
/** @type {Record<string, number>} */
const SECONDS_IN = { s: 1, seconds: 1, ms: 1e-3, us: 1e-6, usec: 1e-6, ns: 1e-9 };

/**
 * The lowest, mean and highest value of a series from one moment to another.
 * @param {Column} time @param {Column} value @param {number} from @param {number} to
 * @param {number} perSecond for a running total, else 0
 */
function valuesBetween(time, value, from, to, perSecond) {
  const ends = [from, to].map((moment) => clamp(moment, time[0], time[time.length - 1]));
  if (to < time[0] || from > time[time.length - 1] || (perSecond && ends[0] === ends[1]))
    return null;
  const [first, last] = ends.map((moment) => bisect(0, time.length - 1, (i) => time[i] >= moment));
  const [early, late] = [first, last].map((i, end) =>
    i === 0 || time[i] === time[i - 1]
      ? value[i]
      : value[i] + ((value[i - 1] - value[i]) * (time[i] - ends[end])) / (time[i] - time[i - 1]),
  );
  if (perSecond) return Array(3).fill(((late - early) / (ends[1] - ends[0])) * perSecond);
  const range = [Math.min(early, late), (early + late) / 2, Math.max(early, late)];
  for (let i = first; i < last; i++) {
    range[0] = Math.min(range[0], value[i]);
    range[2] = Math.max(range[2], value[i]);
  }
  return range;
}

/**
 * For each counter, its spread in each column of the screen.
 * @param {Scene} scene
 * @param {Tile[]} tiles
 */
function spreadsOf(scene, tiles) {
  const { trace } = scene,
    { from, to, location: chosen } = scene.view.now,
    { counters } = trace.meta;
  const shown = new Set(scene.window.locations);
  const columns = Math.floor(
    clamp(MOST_STEPS / 8 / shown.size / counters.length, 16, scene.width / 2),
  );
  const step = (to - from) / columns;
  /** @type {Spread[][]} */
  const spreads = counters.map(() =>
    Array.from({ length: columns }, () => ({
      sum: 0,
      count: 0,
      low: Infinity,
      high: -Infinity,
      chosen: NaN,
    })),
  );
  for (const {
    node,
    tables: { series, readings },
  } of tiles) {
    const [first, end] = [node.from, node.to].map((time) =>
      clamp(Math.ceil((time - from) / step - 0.5), 0, columns),
    );
    series.location.forEach((location, i) => {
      const [time, value] = [readings.time, readings.value].map((column) =>
        column.subarray(series.end[i - 1] ?? 0, series.end[i]),
      );
      const perSecond = counters[series.counter[i]].accumulated ? trace.meta.ticksPerSecond : 0;
      for (let column = first; column < end && shown.has(location); column++) {
        const values = valuesBetween(
          time,
          value,
          from + column * step,
          from + (column + 1) * step,
          perSecond,
        );
        if (!values) continue;
        const spread = spreads[series.counter[i]][column];
        spread.count++;
        spread.sum += values[1];
        spread.low = Math.min(spread.low, values[0]);
        spread.high = Math.max(spread.high, values[2]);
        if (location === chosen) spread.chosen = values[1];
      }
    });
  }
  return spreads;
}

/** @param {import('./types.js').Meta['counters'][number]} counter @param {number} value */
function formatReading({ unit, accumulated }, value) {
  // Time per time is a share of one core.
  if (accumulated && Object.hasOwn(SECONDS_IN, unit))
    return `${formatCount(100 * value * SECONDS_IN[unit])}%`;
  const amount = /^(B|bytes?)$/i.test(unit)
    ? formatBytes(value)
    : `${formatAmount(value)} ${unit.replace(/^(#|1|count)$/, '')}`;
  return amount.trim() + (accumulated ? '/s' : '');
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {number} width
 * @param {number[]} heights NaN leaves a gap
 */
function strokeSteps(ctx, width, heights) {
  const step = width / heights.length;
  ctx.beginPath();
  heights.forEach((y, column) => {
    if (Number.isNaN(heights[column - 1] ?? NaN)) ctx.moveTo(GUTTER + column * step, y);
    ctx.lineTo(GUTTER + (column + 0.5) * step, y);
  });
  ctx.stroke();
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Scene} scene
 * @param {number} index
 * @param {Spread[]} spreads
 */
function drawTrack(ctx, { trace, width }, index, spreads) {
  const counter = trace.meta.counters[index],
    top = index * TRACK + TITLE,
    floor = (index + 1) * TRACK - 4;
  const high = Math.max(0, ...spreads.map((spread) => spread.high));
  const low = Math.min(0, ...spreads.map((spread) => spread.low)),
    step = width / spreads.length;
  /** @param {number} value */
  const yOf = (value) => floor - ((floor - top) * (value - low)) / (high - low || 1);
  ctx.fillStyle = themed('text');
  fitText(ctx, counter.name, GUTTER, top - 8, width);
  ctx.fillStyle = themed('muted');
  ctx.textAlign = 'right';
  ctx.fillText(formatReading(counter, high), GUTTER - 8, top + 3, GUTTER - 12);
  ctx.fillText(low ? formatReading(counter, low) : '0', GUTTER - 8, floor - 3, GUTTER - 12);
  ctx.textAlign = 'left';
  ctx.fillStyle = themed('page');
  ctx.fillRect(GUTTER, top, width, floor - top);
  ctx.fillStyle = ctx.strokeStyle = themed('mpi-0');
  ctx.globalAlpha = 0.22;
  ctx.beginPath();
  spreads.forEach((spread, column) => {
    if (spread.count)
      ctx.rect(GUTTER + column * step, yOf(spread.high), step, yOf(spread.low) - yOf(spread.high));
  });
  ctx.fill();
  ctx.globalAlpha = 1;
  ctx.lineWidth = 1.25;
  ctx.lineJoin = 'round';
  strokeSteps(
    ctx,
    width,
    spreads.map(({ sum, count }) => yOf(sum / count)),
  );
  ctx.strokeStyle = themed('text');
  strokeSteps(
    ctx,
    width,
    spreads.map(({ chosen }) => yOf(chosen)),
  );
}

/** @param {Scene} scene @param {HTMLCanvasElement} canvas */
export function drawCounters(scene, canvas) {
  const { trace } = scene,
    { counters } = trace.meta,
    spreads = spreadsOf(scene, scene.visibleTiles().tiles);
  canvas.style.height = `${TRACK * counters.length}px`;
  canvas.style.width = `${GUTTER + scene.width + MARGIN}px`;
  const { ctx } = prepare(canvas);
  spreads.forEach((columns, index) => drawTrack(ctx, scene, index, columns));
  const { location: chosen } = scene.view.now;
  ctx.fillStyle = themed('muted');
  ctx.textAlign = 'right';
  ctx.fillText(
    `Blue: the mean and range of the rows${chosen < 0 ? '' : `. Second line: ${trace.locationName(chosen)}`}`,
    GUTTER + scene.width,
    TITLE - 8,
  );
  attachTooltip(canvas, (x, y) => {
    const index = Math.floor(y / TRACK),
      counter = counters[index],
      { from, to, location } = scene.view.now;
    const spread =
      spreads[index]?.[Math.floor(((x - GUTTER) / scene.width) * spreads[index].length)];
    return spread?.count
      ? [
          element('b', {}, counter.name),
          facts([
            ['At', trace.moment(scene.timeAt(x), to - from)],
            ['Highest', formatReading(counter, spread.high)],
            ['Mean', formatReading(counter, spread.sum / spread.count)],
            ['Lowest', formatReading(counter, spread.low)],
            [
              location < 0 ? '' : trace.locationName(location),
              !Number.isNaN(spread.chosen) && formatReading(counter, spread.chosen),
            ],
          ]),
        ]
      : null;
  });
}
