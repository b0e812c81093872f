/*
 * Saves the view as one PNG that can be read without the page: the strip, the timeline, its legend
 * and the charts below, or only the matrix's pane if that fills the window.
 */

import { GUTTER, MARGIN, canvasById, fitText, themed } from './canvas.js';
import { detailWords } from './detail.js';
import { byId, element } from './dom.js';
import { formatRanks } from './format.js';
import { commName } from './inspect.js';
import { drawLegend } from './legend.js';
import { orderBasis } from './order.js';
import { currentNotes } from './overview.js';
import { slowestWords } from './slowest.js';

/** @import {Scene} from './scene.js' */

const LINE = 16,
  PADDING = 10;

/** Those that are applied, as the user typed them. @param {Scene} scene */
function filterWords({ trace, view: { now }, filter }) {
  const typed = /** @type {const} */ (['ranks', 'functions', 'tag', 'size'])
    .filter((name) => filter.isOn[name])
    .map((name) => `${name} ${now[name].trim()}`);
  if (filter.isOn.comm) typed.push(`communicator ${commName(trace, filter.comm)}`);
  return typed.length ? `Filters: ${typed.join('; ')}` : 'No filters';
}

/** @param {Scene} scene */
function rangeWords({ trace, view }) {
  const { from, to } = view.now,
    ends = `${trace.moment(from, to - from)} to ${trace.moment(to, to - from)}`;
  if (view.zoomed) return `${ends} (${trace.duration(to - from)})`;
  return trace.meta.window ? `Whole window, ${ends}` : 'Whole run';
}

/** @param {Scene} scene */
function rowWords({ trace, view, window, rows }) {
  const { order, hosts } = view.now,
    basis = orderBasis(trace, order),
    { first, count, locations } = window;
  const shown = [...new Set(locations.map((location) => trace.rankOf[location]))];
  const part = basis
    ? `Rows ${first + 1}-${first + count} of ${rows.locations.length},`
    : `Only ${formatRanks(shown.sort((a, b) => a - b))},`;
  return [
    count < rows.locations.length ? part : 'Rows',
    basis ? `sorted by ${order} ${basis}` : 'sorted by rank',
    hosts && 'and grouped by node',
  ]
    .filter(Boolean)
    .join(' ');
}

/** What is estimated or missing. @param {Scene} scene */
function noteWords({ trace }) {
  return [
    !trace.report.run.complete && 'The trace is incomplete.',
    trace.meta.detail && `${detailWords(trace)}; the rest is totalled.`,
    ...currentNotes(),
  ]
    .filter(Boolean)
    .join(' ');
}

/**
 * Writes a text in as many lines as it needs.
 * @param {CanvasRenderingContext2D} ctx @param {string} text @param {string} colour its property
 * @param {{left: number, right: number, top: number}} area
 * @returns {number} its bottom
 */
function wrapText(ctx, text, colour, { left, right, top }) {
  const lines = [''];
  // A long list without spaces breaks at its commas.
  for (const word of text.split(/(?<=[ ,])/)) {
    const longer = lines[lines.length - 1] + word;
    if (ctx.measureText(longer).width > right - left) lines.push(word);
    else lines[lines.length - 1] = longer;
  }
  ctx.fillStyle = themed(colour);
  for (const line of lines.filter(Boolean)) {
    fitText(ctx, line.trim(), left, top + LINE / 2, right - left);
    top += LINE;
  }
  return top;
}

/** @param {CanvasRenderingContext2D} ctx @param {HTMLCanvasElement} source @param {number} x @param {number} y */
function copy(ctx, source, x, y) {
  // Whole pixels, since the browser would blur the picture otherwise.
  const [left, top] = [x, y].map((at) => Math.round(at * devicePixelRatio) / devicePixelRatio);
  ctx.drawImage(
    source,
    left,
    top,
    source.width / devicePixelRatio,
    source.height / devicePixelRatio,
  );
  return y + source.clientHeight;
}

/**
 * Copies the open tab's charts as they lie on the page, and the cells in sight of its tables.
 * @param {CanvasRenderingContext2D} ctx @param {HTMLCanvasElement[]} charts @param {number} top
 * @returns {number} their bottom
 */
function drawCharts(ctx, charts, top) {
  const pane = /** @type {HTMLElement} */ (charts[0].closest('#panes > div')),
    origin = pane.getBoundingClientRect();
  let bottom = top;
  for (const chart of charts) {
    // A chart that is scrolled is copied whole.
    const { x, y } = chart.getBoundingClientRect();
    bottom = Math.max(bottom, copy(ctx, chart, x - origin.x, top + Math.max(0, y - origin.y)));
  }
  for (const cell of pane.querySelectorAll('th, td')) {
    const box = cell.getBoundingClientRect(),
      frame = /** @type {Element} */ (cell.closest('#panes > div > div')).getBoundingClientRect();
    const { color, textAlign, paddingLeft, paddingRight } = getComputedStyle(cell);
    const left = box.left + parseFloat(paddingLeft),
      right = box.right - parseFloat(paddingRight);
    if (box.top < frame.top - 1 || box.bottom > frame.bottom + 1 || right > frame.right + 1)
      continue;
    ctx.fillStyle = color;
    ctx.textAlign = textAlign === 'right' ? 'right' : 'left';
    const x = (textAlign === 'right' ? right : left) - origin.x;
    fitText(
      ctx,
      cell.textContent ?? '',
      x,
      top + box.y + box.height / 2 - origin.y,
      right - left + 4,
    );
    bottom = Math.max(bottom, top + box.bottom - origin.y);
  }
  ctx.textAlign = 'left';
  return bottom;
}

/** What the open tab shows, and its caveats. */
function chartWords() {
  const tab = document.querySelector('[role=tab][aria-selected=true]'),
    marks = [...byId('range').querySelectorAll('mark')];
  const traffic = tab?.id === 'messages-tab' ? `: ${byId('traffic').textContent}` : '';
  return { title: `${tab?.textContent}${traffic}`, caveats: marks.map((mark) => mark.textContent) };
}

/**
 * @param {CanvasRenderingContext2D} ctx @param {Scene} scene @param {boolean} hasTimeline
 * @returns {number} the height that it took
 */
function drawPicture(ctx, scene, hasTimeline) {
  const charts = [...byId('panes').querySelectorAll('canvas')].filter(
    (chart) => chart.offsetParent,
  );
  const area = {
    left: hasTimeline ? GUTTER : MARGIN,
    right: byId('panes').clientWidth - MARGIN,
    top: PADDING,
  };
  /** @param {string} text */
  const write = (text, colour = 'text') => (area.top = wrapText(ctx, text, colour, area));
  ctx.textBaseline = 'middle';
  ctx.font = `600 13px ${themed('font')}`;
  ctx.fillStyle = themed('text');
  fitText(ctx, scene.trace.meta.title, area.left, area.top + LINE / 2, area.right - area.left);
  area.top += LINE + 2;
  ctx.font = `11px ${themed('font')}`;
  write(
    [rangeWords(scene), filterWords(scene), hasTimeline && rowWords(scene)]
      .filter(Boolean)
      .join(' · '),
  );
  if (hasTimeline && scene.slowest) write(slowestWords(scene.slowest));
  write(noteWords(scene), 'alert');
  if (hasTimeline) {
    area.top += PADDING / 2;
    for (const id of ['strip', 'timeline']) area.top = copy(ctx, canvasById(id), 0, area.top);
    area.top = drawLegend(ctx, scene.legend, { ...area, top: area.top + PADDING / 2 });
    write(
      (byId('hint').textContent ?? '').replace('Zoom in for', 'This zoom does not show'),
      'muted',
    );
  }
  if (!charts.length) return area.top + PADDING;
  const { title, caveats } = chartWords();
  area.top += hasTimeline ? PADDING : 0;
  write(title);
  write(caveats.join(' · '), 'alert');
  return drawCharts(ctx, charts, area.top) + PADDING;
}

/** @param {Scene} scene */
export function saveImage(scene) {
  const canvas = element('canvas'),
    ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const hasTimeline = getComputedStyle(byId('timeline')).visibility === 'visible';
  // Only drawing it tells how many lines it takes.
  canvas.height = Math.ceil(drawPicture(ctx, scene, hasTimeline) * devicePixelRatio);
  canvas.width = Math.round(byId('panes').clientWidth * devicePixelRatio);
  ctx.fillStyle = themed('surface');
  ctx.fillRect(0, 0, canvas.width, canvas.height);
  ctx.scale(devicePixelRatio, devicePixelRatio);
  drawPicture(ctx, scene, hasTimeline);
  const download = `mpitrace-${hasTimeline ? 'timeline' : 'matrix'}.png`;
  element('a', { href: canvas.toDataURL(), download }).click();
}
