/* The mouse, the touchpad and the finger on the timeline. */

import { GUTTER, canvasById, clamp } from './canvas.js';
import { byId, showTooltip } from './dom.js';
import { describePixel, pointAt } from './inspect.js';
import { onMark, onSlowest } from './rows.js';
import { LABELLED, RULER } from './scene.js';
import { slowestWords } from './slowest.js';

/** @import {Scene} from './scene.js' */
/** @typedef {{x: number, y: number}} Position */
/** @typedef {{move: (at: Position) => void, drop?: (at: Position) => void, click?: () => void}} Drag */

const CLICK_PIXELS = 4,
  ZOOM_PER_WHEEL_PIXEL = 0.003;

/** @param {HTMLElement} target @param {(press: Position, event: PointerEvent) => Drag} begin */
export function onDrag(target, begin) {
  target.addEventListener('pointerdown', (down) => {
    if (down.button === 2) return;
    const press = { x: down.offsetX, y: down.offsetY },
      drag = begin(press, down);
    const listening = new AbortController(),
      { signal } = listening;
    let moved = false;
    target.setPointerCapture(down.pointerId);
    target.addEventListener(
      'pointermove',
      (event) => {
        moved ||= Math.hypot(event.offsetX - press.x, event.offsetY - press.y) > CLICK_PIXELS;
        if (moved) drag.move({ x: event.offsetX, y: event.offsetY });
        showTooltip(event, null);
      },
      { signal },
    );
    target.addEventListener(
      'pointerup',
      (event) => (moved ? drag.drop?.({ x: event.offsetX, y: event.offsetY }) : drag.click?.()),
      { signal },
    );
    target.addEventListener('lostpointercapture', () => listening.abort(), { signal });
  });
}

/** @param {Scene} scene @param {number} a @param {number} b two pixels, in any order */
function spanBetween(scene, a, b) {
  const [from, to] = [Math.min(a, b), Math.max(a, b)].map((x) =>
    scene.timeAt(clamp(x, GUTTER, GUTTER + scene.width)),
  );
  return { from, to };
}

/** @param {Scene} scene @param {Position} press @returns {Drag} */
function panning(scene, press, rowsPerPixel = -1 / scene.window.rowHeight) {
  let last = press;
  const sideways = press.x >= GUTTER && press.x <= GUTTER + scene.width;
  return {
    move(position) {
      if (sideways) scene.view.pan((last.x - position.x) / scene.width);
      scene.scrollRows((position.y - last.y) * rowsPerPixel);
      last = position;
    },
  };
}

/** @param {Scene} scene @param {Position} press @returns {Drag} */
function measuring(scene, press) {
  /** @param {import('./types.js').Span | null} span */
  const show = (span) => {
    scene.measured = span;
    scene.view.set({});
  };
  return { move: ({ x }) => show(spanBetween(scene, press.x, x)), click: () => show(null) };
}

/**
 * Zooms to a frame. It takes in rows only where they are too thin to read.
 * @param {Scene} scene
 * @param {Position} press
 * @returns {Drag}
 */
function framing(scene, press) {
  const frame = byId('frame');
  /** @param {Position} position */
  const boxTo = ({ x, y }) => {
    const rows = scene.window.rowHeight < LABELLED && Math.abs(y - press.y) > 24;
    const [top, bottom] = (rows ? [Math.min(y, press.y), Math.max(y, press.y)] : [0, Infinity]).map(
      (edge) => clamp(edge, RULER, RULER + scene.height),
    );
    return { span: spanBetween(scene, press.x, x), rows, top, bottom };
  };
  return {
    move(position) {
      const { span, top, bottom } = boxTo(position),
        left = scene.xOf(span.from);
      frame.hidden = false;
      frame.textContent = scene.trace.duration(span.to - span.from);
      frame.style.cssText = `left:${left}px;width:${scene.xOf(span.to) - left}px;top:${top}px;height:${bottom - top}px`;
    },
    drop(position) {
      const { span, rows, top, bottom } = boxTo(position),
        first = Math.floor(scene.rowAt(top));
      frame.hidden = true;
      scene.view.set({
        ...(Math.abs(position.x - press.x) > CLICK_PIXELS ? span : {}),
        ...(rows ? { top: first, rows: Math.ceil(scene.rowAt(bottom)) - first } : {}),
      });
    },
  };
}

/** Takes a turn of the wheel, as pixels and as a factor of zoom. @param {WheelEvent} event */
export function takeWheel(event) {
  event.preventDefault();
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
  const across = event.deltaX * pixels,
    down = event.deltaY * pixels;
  const factor = Math.exp(clamp(down * (event.ctrlKey ? 3 : 1), -300, 300) * ZOOM_PER_WHEEL_PIXEL);
  return { across, down, factor };
}

/** @param {Scene} scene @param {Position} position */
function onClick(scene, { x, y }) {
  if (onSlowest(scene, x, y)) byId('slowest').click();
  else if (onMark(scene, x, y)) scene.flip(scene.trace.rankOf[scene.locationAt(y)]);
  else scene.view.set(pointAt(scene, x, y) ?? { location: -1, time: -1 });
}

/** @param {Scene} scene @param {WheelEvent} event */
function onWheel(scene, event) {
  const { across, down, factor } = takeWheel(event),
    x = (event.offsetX - GUTTER) / scene.width;
  if (x > 1) scene.scrollRows(down / scene.window.rowHeight);
  else if (event.shiftKey || Math.abs(across) > Math.abs(down))
    scene.view.pan((across || down) / scene.width);
  else if (event.altKey || x < 0)
    scene.zoomRows(factor, clamp((event.offsetY - RULER) / scene.height, 0, 1));
  else scene.view.zoom(factor, x);
  showTooltip(event, null);
}

/** @param {Scene} scene */
export function attachGestures(scene) {
  const canvas = canvasById('timeline');
  let hover = 0;
  canvas.addEventListener('wheel', (event) => onWheel(scene, event), { passive: false });
  canvas.addEventListener('dblclick', ({ offsetX }) => {
    if (offsetX >= GUTTER) scene.view.zoom(0.25, Math.min((offsetX - GUTTER) / scene.width, 1));
  });
  onDrag(canvas, (press, event) => {
    if (press.y < RULER) return measuring(scene, press);
    if (press.x > GUTTER + scene.width)
      return panning(scene, press, scene.rows.locations.length / scene.height);
    const pans =
      press.x < GUTTER || event.shiftKey || event.button === 1 || event.pointerType === 'touch';
    return { ...(pans ? panning : framing)(scene, press), click: () => onClick(scene, press) };
  });
  canvas.onpointermove = async (event) => {
    const request = ++hover;
    canvas.style.cursor =
      event.offsetY < RULER ? 'col-resize' : event.offsetX < GUTTER ? 'default' : '';
    if (onMark(scene, event.offsetX, event.offsetY)) canvas.style.cursor = 'pointer';
    if (scene.slowest && onSlowest(scene, event.offsetX, event.offsetY)) {
      canvas.style.cursor = 'pointer';
      return showTooltip(event, [slowestWords(scene.slowest)]);
    }
    const content = event.buttons ? null : await describePixel(scene, event.offsetX, event.offsetY);
    if (request === hover) showTooltip(event, content);
  };
  canvas.onpointerleave = (event) => {
    hover++;
    showTooltip(event, null);
  };
}
