/* Saves the strip, the timeline, its legend and the charts below as one PNG. */

import { GUTTER, canvasById, fitText, themed } from './canvas.js';
import { byId, element } from './dom.js';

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
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = themed('surface');
  pen.fillRect(0, 0, width, height);
  pen.textBaseline = 'middle';
  pen.font = `13px ${themed('font')}`;
  pen.fillStyle = themed('ink');
  fitText(
    pen,
    `${scene.trace.meta.title} · ${byId('range').lastChild?.textContent}`,
    GUTTER,
    HEADING / 2,
    width - GUTTER,
  );
  /** @param {HTMLCanvasElement} source @param {number} x @param {number} y */
  const copy = (source, x, y) =>
    pen.drawImage(source, x, y, source.clientWidth, source.clientHeight);
  copy(plots[0], 0, HEADING);
  copy(plots[1], 0, HEADING + plots[0].clientHeight);
  for (const chart of charts) {
    copy(
      chart,
      chart.getBoundingClientRect().left - plots[0].getBoundingClientRect().left,
      legendTop + LEGEND,
    );
  }
  pen.font = `11px ${themed('font')}`;
  let x = GUTTER;
  for (const { name, colour } of scene.legend) {
    pen.fillStyle = colour;
    pen.fillRect(x, legendTop + LEGEND / 2 - 5, 10, 10);
    pen.fillStyle = themed('ink');
    fitText(pen, name, x + 14, legendTop + LEGEND / 2, 140);
    x += Math.min(140, pen.measureText(name).width) + 28;
  }
  element('a', { href: canvas.toDataURL(), download: 'mpitrace-timeline.png' }).click();
}
