/* Messages by size, in powers of two. A click on a bar filters by its sizes. */

import { clamp, prepare, themed } from './canvas.js';
import { attachTooltip, element, facts } from './dom.js';
import { formatBytes } from './format.js';
import { measureOf, trafficFacts } from './pairs.js';

const TOP = 34,
  BOTTOM = 36,
  FEWEST_BARS = 8,
  CLASSES = 58;

/**
 * Class 0 holds empty messages, and class n those of 2^(n-1) to 2^n - 1 bytes.
 * @param {number} index
 */
function smallest(index) {
  return index && 2 ** (index - 1);
}

/**
 * @param {import('./scene.js').Scene} scene
 * @param {import('./totals.js').Totals} totals
 * @param {HTMLCanvasElement} canvas
 */
export function drawHistogram(scene, totals, canvas) {
  const { ctx, width, height } = prepare(canvas),
    measure = measureOf(scene);
  const classes = Array.from({ length: CLASSES }, () => ({ messages: 0, bytes: 0, waiting: 0 }));
  totals.eachSize((bits, messages, bytes, waiting) => {
    const traffic = classes[bits];
    traffic.messages += messages;
    traffic.bytes += bytes;
    traffic.waiting += waiting;
  });
  const used = [...classes.keys()].filter((index) => classes[index].messages);
  const spare = Math.max(0, FEWEST_BARS - 1 - (Math.max(0, ...used) - (used[0] ?? 0)));
  const first = Math.max(0, (used[0] ?? 0) - (spare >> 1));
  const bars = classes.slice(first, Math.max(first + FEWEST_BARS, Math.max(0, ...used) + 1));
  const step = width / bars.length,
    floor = height - BOTTOM,
    every = Math.ceil(48 / step);
  const least = Math.min(...bars.map((traffic) => traffic[measure.name] || Infinity));
  /** @param {number} value */
  const scaled = (value) => (scene.view.now.scale === 'log' ? Math.log1p(value / least) : value);
  const most = Math.max(...bars.map((traffic) => scaled(traffic[measure.name]))) || 1;
  /** Keeps a text on the canvas. @param {string} text @param {number} x @param {number} y */
  const centre = (text, x, y) => {
    const half = Math.min(width, ctx.measureText(text).width) / 2;
    ctx.fillText(text, clamp(x, half, width - half), y, width);
  };
  ctx.textAlign = 'center';
  bars.forEach((traffic, bar) => {
    const value = traffic[measure.name],
      middle = (bar + 0.5) * step,
      thickness = Math.min(56, step - 4);
    const length = traffic.messages && Math.max(2, ((floor - TOP) * scaled(value)) / most);
    ctx.fillStyle = themed('mpi-0');
    ctx.fillRect(middle - thickness / 2, floor - length, thickness, length);
    ctx.fillStyle = themed('muted');
    if (bar % every === 0) centre(formatBytes(smallest(first + bar)), middle, floor + 11);
    ctx.fillStyle = themed('text');
    if (value && (step > 44 || scaled(value) === most))
      centre(measure.format(value), middle, floor - length - 8);
  });
  ctx.fillStyle = themed('muted');
  centre(
    used.length
      ? `${measure.name} by message size${width > 300 ? '; a bar spans a doubling' : ''}`
      : 'No messages in this range',
    width / 2,
    floor + 28,
  );
  ctx.fillStyle = themed('line-strong');
  ctx.fillRect(0, floor, width, 1);

  /** @param {number} x */
  const sizesAt = (x) => [0, 1].map((next) => smallest(first + Math.floor(x / step) + next) - next);
  attachTooltip(canvas, (x) => {
    const traffic = bars[Math.floor(x / step)],
      [low, high] = sizesAt(x);
    const title =
      high > low ? `${formatBytes(low)} to under ${formatBytes(high + 1)}` : formatBytes(low);
    return traffic?.messages
      ? [element('b', {}, title), facts(trafficFacts(totals, traffic))]
      : null;
  });
  canvas.onclick = ({ offsetX }) =>
    scene.view.set({ size: scene.view.now.size ? '' : sizesAt(offsetX).join('-') });
}
