/* The timeline's legend, on the page and in a saved picture. */

import { fitText, hatch, textColourOn, themed } from './canvas.js';
import { byId, element, fill, swatch } from './dom.js';
import { formatRegion } from './format.js';

/** @import {Shade} from './palette.js' */

const SCALE_TITLE =
  'In thin rows, the tint gives the share of waiting. Other states are dots of their colour.';
const LINE = 18,
  SWATCH = 10,
  STEP = 32,
  GAP = 14,
  LONGEST_NAME = 320;

/** @param {Shade} shade */
function entryOf({ name, colour, hatched, scale }) {
  if (!scale) return element('span', { title: name }, swatch(colour, hatched), formatRegion(name));
  const steps = scale.map((step) => {
    const box = element('i', {}, step.name);
    Object.assign(box.style, { background: step.colour, color: textColourOn(step.colour) });
    return box;
  });
  return element('span', { className: 'scale', title: SCALE_TITLE }, ...steps, name);
}

/** @param {import('./scene.js').Scene} scene */
export function showLegend(scene) {
  const { legend } = scene;
  scene.memoize('legend', [legend], () => fill(byId('legend'), legend.map(entryOf)));
}

/**
 * Draws it in as many lines as it needs.
 * @param {CanvasRenderingContext2D} ctx @param {Shade[]} legend
 * @param {{left: number, right: number, top: number}} area
 * @returns {number} its bottom
 */
export function drawLegend(ctx, legend, { left, right, top }) {
  let x = left,
    y = top + LINE / 2;
  for (const { name, colour, hatched, scale = [] } of legend) {
    const key = scale.length * STEP || SWATCH,
      text = formatRegion(name),
      width = key + 5 + Math.min(LONGEST_NAME, ctx.measureText(text).width);
    if (x > left && x + width > right) [x, y] = [left, y + LINE];
    ctx.fillStyle = colour;
    ctx.fillRect(x, y - SWATCH / 2, SWATCH, SWATCH);
    if (hatched) hatch(ctx, themed('muted'), x, y - SWATCH / 2, SWATCH, SWATCH);
    ctx.strokeStyle = `${themed('other')}60`;
    if (!scale.length) ctx.strokeRect(x + 0.5, y - SWATCH / 2 + 0.5, SWATCH - 1, SWATCH - 1);
    ctx.textAlign = 'center';
    scale.forEach((step, i) => {
      ctx.fillStyle = step.colour;
      ctx.fillRect(x + i * STEP, y - 7, STEP, 14);
      ctx.fillStyle = textColourOn(step.colour);
      ctx.fillText(step.name, x + (i + 0.5) * STEP, y, STEP - 4);
    });
    ctx.textAlign = 'left';
    ctx.fillStyle = themed('text');
    fitText(ctx, text, x + key + 5, y, LONGEST_NAME);
    x += Math.ceil(width) + GAP;
  }
  return y + LINE / 2;
}
