/* Messages by size, in powers of two. A click on a bar, or Enter, filters by its sizes. */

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

/** @param {number} index of a class */
function sizeWords(index) {
  const [low, end] = [smallest(index), smallest(index + 1)];
  return end > low + 1 ? `${formatBytes(low)} to under ${formatBytes(end)}` : formatBytes(low);
}

/** The class that the keyboard was last at. */
let marked = 0;

/**
 * To the keyboard, the chart is a slider over its bars.
 * @param {HTMLElement} canvas @param {number[]} used the classes that have a bar
 * @param {{describe: (index: number) => string, choose: (index: number) => void, redraw: () => void}} chart
 * @returns {number} the class that it is at, or -1
 */
function attachKeys(canvas, used, { describe, choose, redraw }) {
  const place = Math.min(used.filter((index) => index < marked).length, used.length - 1),
    at = used[place] ?? -1;
  Object.assign(canvas, {
    role: 'slider',
    tabIndex: 0,
    ariaValueMax: `${Math.max(0, used.length - 1)}`,
    ariaValueNow: `${Math.max(0, place)}`,
    ariaValueText: at < 0 ? 'No messages' : describe(at),
    onfocus: redraw,
    onblur: redraw,
  });
  canvas.onkeydown = (event) => {
    const { key } = event,
      next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: Infinity }[key];
    if (event.altKey || event.metaKey || (next === undefined && key !== 'Enter' && key !== ' '))
      return;
    event.preventDefault();
    marked = used[clamp(next ?? place, 0, used.length - 1)] ?? marked;
    if (next === undefined) choose(at);
    else redraw();
  };
  return at;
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
      : `No messages in this range${scene.filterKey.some(Boolean) ? ', with these filters' : ''}`,
    width / 2,
    floor + 28,
  );
  ctx.fillStyle = themed('line-strong');
  ctx.fillRect(0, floor, width, 1);

  /** @param {number} x */
  const classAt = (x) => first + Math.floor(x / step);
  /** The chosen bar again, or none, clears the filter. @param {number} index */
  const choose = (index) => {
    const size = used.includes(index) ? `${smallest(index)}-${smallest(index + 1) - 1}` : '';
    scene.view.set({ size: size === scene.view.now.size ? '' : size });
  };
  attachTooltip(canvas, (x) =>
    used.includes(classAt(x))
      ? [element('b', {}, sizeWords(classAt(x))), facts(trafficFacts(totals, classes[classAt(x)]))]
      : null,
  );
  canvas.onclick = ({ offsetX }) => choose(classAt(offsetX));
  /** @param {number} index */
  const describe = (index) =>
    `${sizeWords(index)}: ${measure.format(classes[index][measure.name])}`;
  const redraw = () => drawHistogram(scene, totals, canvas),
    at = attachKeys(canvas, used, { describe, choose, redraw });
  if (at < 0 || !canvas.matches(':focus-visible')) return;
  ctx.fillStyle = themed('accent');
  ctx.fillRect((at - first) * step + 2, floor + 1, step - 4, 3);
  centre(describe(at), width / 2, 12);
}
