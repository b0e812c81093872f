/* Saves the strip, the timeline, its legend and the charts below as one PNG. */

import { GUTTER, canvasById, fitText, hatch, themed } from './canvas.js';
import { detailWords } from './detail.js';
import { byId, element } from './dom.js';
import { formatRegion } from './format.js';

const HEADING = 40,
  LEGEND = 34;

/** @param {import('./scene.js').Scene} scene */
export function saveImage(scene) {
  const plots = ['strip', 'timeline'].map(canvasById);
  const charts = [...byId('panes').querySelectorAll('canvas')].filter(
    ({ offsetParent }) => offsetParent,
  );
  const width = plots[0].clientWidth;
  const legendTop = plots.reduce((sum, { clientHeight }) => sum + clientHeight, HEADING);
  const height =
    legendTop + LEGEND + Math.max(0, ...charts.map(({ clientHeight }) => clientHeight + 10));
  const canvas = element('canvas', {
    width: width * devicePixelRatio,
    height: height * devicePixelRatio,
  });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  ctx.scale(devicePixelRatio, devicePixelRatio);
  ctx.fillStyle = themed('surface');
  ctx.fillRect(0, 0, width, height);
  ctx.textBaseline = 'middle';
  ctx.font = `13px ${themed('font')}`;
  ctx.fillStyle = themed('text');
  const range = [...byId('range').childNodes].map(({ textContent }) => textContent),
    title = `${scene.trace.meta.title} · ${range.pop()}`;
  // The marks are about the charts. A long title must not push them out, so they get a line.
  const notes = [
    ...(scene.trace.meta.detail ? [`${detailWords(scene.trace)}; the rest is totalled`] : []),
    ...(charts.length ? range.map((mark) => `Below: ${mark}`) : []),
  ];
  fitText(ctx, title, GUTTER, notes.length ? HEADING / 3 : HEADING / 2, width - GUTTER);
  ctx.font = `11px ${themed('font')}`;
  fitText(ctx, notes.join(' · '), GUTTER, (3 * HEADING) / 4, width - GUTTER);
  /** @param {HTMLCanvasElement} source @param {number} x @param {number} y */
  const copy = (source, x, y) =>
    ctx.drawImage(source, x, y, source.clientWidth, source.clientHeight);
  copy(plots[0], 0, HEADING);
  copy(plots[1], 0, HEADING + plots[0].clientHeight);
  for (const chart of charts) {
    copy(
      chart,
      chart.getBoundingClientRect().left - plots[0].getBoundingClientRect().left,
      legendTop + LEGEND,
    );
  }
  let x = GUTTER;
  for (const { name, colour, hatched } of scene.legend) {
    ctx.fillStyle = colour;
    ctx.fillRect(x, legendTop + LEGEND / 2 - 5, 10, 10);
    if (hatched) hatch(ctx, themed('other'), x, legendTop + LEGEND / 2 - 5, 10, 10);
    ctx.fillStyle = themed('text');
    fitText(ctx, formatRegion(name), x + 14, legendTop + LEGEND / 2, 140);
    x += Math.min(140, ctx.measureText(formatRegion(name)).width) + 28;
  }
  element('a', { href: canvas.toDataURL(), download: 'mpitrace-timeline.png' }).click();
}
