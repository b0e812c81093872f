/* Canvases that are sharp on dense screens, drawn in CSS pixels with the theme's colours. */

import { byId } from './dom.js';

/** The widths left and right of every plot over time, so that they line up. */
export const GUTTER = 104;
export const MARGIN = 14;

/** @typedef {{ctx: CanvasRenderingContext2D, width: number, height: number}} Surface */
/** @typedef {[red: number, green: number, blue: number]} Channels */

/** @param {string} name of a custom property of the style sheet */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} id */
export function canvasById(id) {
  return /** @type {HTMLCanvasElement} */ (byId(id));
}

/**
 * Clears a canvas and gives it one pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 * @returns {Surface}
 */
export function prepare(canvas) {
  const width = canvas.clientWidth,
    height = canvas.clientHeight;
  const across = Math.round(width * devicePixelRatio),
    down = Math.round(height * devicePixelRatio);
  if (canvas.width !== across || canvas.height !== down) {
    canvas.width = across;
    canvas.height = down;
  }
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  ctx.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  ctx.fillStyle = themed('surface');
  ctx.fillRect(0, 0, width, height);
  ctx.font = `11px ${themed('font')}`;
  ctx.textBaseline = 'middle';
  ctx.textAlign = 'left';
  ctx.lineWidth = 1;
  return { ctx, width, height };
}

/**
 * Writes as much of a text as fits.
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} text @param {number} x @param {number} y @param {number} room
 * @param {string} halo a colour to set it off from what lies behind
 */
export function fitText(ctx, text, x, y, room, halo = '') {
  const width = ctx.measureText(text).width;
  const kept = Math.floor((text.length * room) / width) - 2;
  if (width > room && kept < 3) return;
  const shown = width <= room ? text : `${text.slice(0, kept)}…`;
  if (halo) {
    ctx.save();
    Object.assign(ctx, { strokeStyle: halo, lineWidth: 3, lineJoin: 'round' });
    ctx.strokeText(shown, x, y, room);
    ctx.restore();
  }
  ctx.fillText(shown, x, y, room);
}

export const TAG_HEIGHT = 13;

/**
 * Writes a label on a ground of the present colour.
 * @param {CanvasRenderingContext2D} ctx @param {string} text @param {number} left @param {number} y
 */
export function drawTag(ctx, text, left, y) {
  ctx.save();
  ctx.beginPath();
  ctx.roundRect(left - 3, y - TAG_HEIGHT / 2 - 0.5, ctx.measureText(text).width + 6, TAG_HEIGHT, 3);
  ctx.fill();
  ctx.fillStyle = themed('surface');
  ctx.textAlign = 'left';
  ctx.fillText(text, left, y);
  ctx.restore();
}

/**
 * Draws diagonal lines over a rectangle.
 * @param {CanvasRenderingContext2D} ctx @param {string} hex
 * @param {number} x @param {number} y @param {number} width @param {number} height
 */
export function hatch(ctx, hex, x, y, width, height) {
  const step = 7;
  ctx.save();
  ctx.beginPath();
  ctx.rect(x, y, width, height);
  ctx.clip();
  ctx.beginPath();
  for (let left = x - height - ((x + y) % step); left < x + width; left += step) {
    ctx.moveTo(left, y + height);
    ctx.lineTo(left + height, y);
  }
  ctx.strokeStyle = `${hex}a0`;
  ctx.stroke();
  ctx.restore();
}

/** The smallest of 1, 2, 5, 10, 20... that is at least `least`. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @param {string} hex such as #0072b2 */
export function channels(hex) {
  return /** @type {Channels} */ ([1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
}

/** A text colour that is legible on a background. @param {string} hex */
export function textColourOn(hex) {
  const [red, green, blue] = channels(hex);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? '#14181f' : '#ffffff';
}
