/* The flame graph of the sampled call stacks, with the outermost frames on top. */

import { fitText, textColourOn, prepare, themed } from './canvas.js';
import { attachTooltip, element, facts } from './dom.js';
import { formatPercent } from './format.js';

/**
 * @typedef {{frame: number, depth: number, left: number, right: number}} Box in fractions of the
 *   width
 */

const ROW = 19,
  COLOURS = 7,
  ALL = -1,
  NARROWEST = 0.0005;

/** The frame that fills the width. */
let focus = ALL;

/**
 * A frame's parent comes before it.
 * @param {import('./types.js').Frame[]} frames
 * @param {number[]} selves
 */
function buildTree(frames, selves) {
  const totals = new Map([[ALL, 0], ...selves.entries()]);
  /** @type {Map<number, number[]>} */
  const children = new Map();
  for (let frame = frames.length - 1; frame >= 0; frame--) {
    const total = totals.get(frame),
      { parent } = frames[frame];
    if (!total) continue;
    totals.set(parent, (totals.get(parent) ?? 0) + total);
    if (!children.get(parent)?.push(frame)) children.set(parent, [frame]);
  }
  /** @param {number} frame */
  const total = (frame) => totals.get(frame) ?? 0;
  /** @param {number} frame */
  const callees = (frame) => (children.get(frame) ?? []).sort((a, b) => total(b) - total(a));
  return { total, callees };
}

/**
 * @param {import('./types.js').Frame[]} frames
 * @param {ReturnType<buildTree>} tree
 * @returns {Box[]}
 */
function layOut(frames, { total, callees }) {
  const path = [focus];
  while (path[0] !== ALL) path.unshift(frames[path[0]].parent);
  const boxes = path.map((frame, depth) => ({ frame, depth, left: 0, right: 1 }));
  for (let at = boxes.length - 1; at < boxes.length; at++) {
    let { left } = boxes[at];
    for (const frame of callees(boxes[at].frame)) {
      const right = left + total(frame) / total(focus);
      if (right - left >= NARROWEST) boxes.push({ frame, depth: boxes[at].depth + 1, left, right });
      left = right;
    }
  }
  return boxes;
}

/**
 * @param {import('./scene.js').Scene} scene
 * @param {number[]} selves ticks by frame
 * @param {HTMLCanvasElement} canvas
 */
export function drawFlame(scene, selves, canvas) {
  const { trace } = scene,
    { frames } = trace.meta,
    tree = buildTree(frames, selves);
  if (!tree.total(focus)) focus = ALL;
  const boxes = layOut(frames, tree);
  canvas.style.height = `${ROW * (boxes[boxes.length - 1].depth + 1)}px`;
  const { ctx, width } = prepare(canvas);
  const colours = Array.from({ length: COLOURS }, (_, index) => themed(`region-${index}`));
  /** @param {number} frame */
  const nameOf = (frame) =>
    frames[frame]?.name ?? `All samples, ${trace.duration(tree.total(ALL))}`;
  for (const { frame, depth, left, right } of boxes) {
    const name = nameOf(frame),
      room = (right - left) * width;
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997, 0);
    const colour = frame === ALL ? themed('compute') : colours[hash % COLOURS];
    ctx.fillStyle = colour;
    ctx.fillRect(left * width, depth * ROW, room > 2 ? room - 1 : room, ROW - 1);
    ctx.fillStyle = textColourOn(colour);
    if (room > 28) fitText(ctx, name, left * width + 5, (depth + 0.5) * ROW, room - 10);
  }
  /** @param {number} x @param {number} y */
  const frameAt = (x, y) =>
    boxes.find(
      ({ depth, left, right }) =>
        depth === Math.floor(y / ROW) && x >= left * width && x < right * width,
    )?.frame;
  attachTooltip(canvas, (x, y) => {
    const frame = frameAt(x, y);
    return frame === undefined || frame === ALL
      ? null
      : [
          element('b', {}, nameOf(frame)),
          facts([
            [
              'Total',
              `${trace.duration(tree.total(frame))} (${formatPercent(tree.total(frame) / tree.total(ALL))})`,
            ],
            ['Self', trace.duration(selves[frame])],
          ]),
        ];
  });
  canvas.onclick = ({ offsetX, offsetY }) => {
    focus = frameAt(offsetX, offsetY) ?? focus;
    drawFlame(scene, selves, canvas);
  };
}
