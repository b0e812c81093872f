/*
 * Who waits for whom, as a graph. A deadlock is a closed ring, and the ranks that wait for it stand
 * outside. Without one, the ring holds the first ranks that wait or are waited for.
 */

import { element } from './dom.js';
import { formatCount, formatRanks, plural } from './format.js';

/** @import {Hang} from './types.js' */
/** @typedef {{ranks: number[], kind: string, x: number, y: number}} Dot one rank, or several */

const MOST_IN_RING = 16,
  /** Of a longer cycle, so many ranks are drawn on each side of the rest. */
  BESIDE_REST = 5;
/** In the units of the drawing, which is at least twice HALF_WIDTH wide. */
const DOT = 13,
  SPACING = 45,
  HALF_WIDTH = 150;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  made.append(...children);
  return made;
}

/** The first at the top, or of two at the left. @param {number} index @param {number} count @param {number} beyond */
function onRing(index, count, beyond = 0) {
  const radius = count > 1 ? Math.max(SPACING, (SPACING * count) / (2 * Math.PI)) : 0,
    angle = (2 * Math.PI * index) / count - Math.PI / (count <= 2 ? 1 : 2);
  return { x: (radius + beyond) * Math.cos(angle), y: (radius + beyond) * Math.sin(angle) };
}

/** @param {Dot} from @param {Dot} to @param {string} kind @param {boolean} mutual */
function arrow(from, to, kind, mutual = false) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) - DOT - 2,
    turn = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  return shape('path', {
    class: kind,
    transform: `translate(${from.x} ${from.y}) rotate(${turn})`,
    d:
      from === to
        ? `M${DOT} -5c30-22 30 32 2 11m7-1l-7 1l3 6`
        : `M${DOT} ${mutual ? 4 : 0}H${length}m-6-3.5l6 3.5l-6 3.5`,
  });
}

/**
 * The ranks that wait for each part of a cycle, directly or through others: the nearest counts.
 * @param {Hang} hang @param {number[][]} parts
 */
function waitingFor({ lastCalls }, parts) {
  /** @type {number[][]} */
  const awaitedBy = lastCalls.map(() => []),
    behind = parts.map(() => /** @type {number[]} */ ([]));
  lastCalls.forEach(({ waitsFor }, rank) =>
    waitsFor.forEach((other) => awaitedBy[other].push(rank)),
  );
  const partOf = new Map(parts.flatMap((ranks, part) => ranks.map((rank) => [rank, part])));
  // The loop also visits the ranks that it adds.
  for (const [rank, part] of partOf)
    for (const other of awaitedBy[rank].filter((waiter) => !partOf.has(waiter))) {
      partOf.set(other, part);
      behind[part].push(other);
    }
  return behind.map((ranks) => ranks.sort((a, b) => a - b));
}

/** @param {Hang} hang */
function cycleGraph(hang) {
  const { deadlock, lastCalls } = hang,
    parts = deadlock.map((rank) => [rank]);
  const rest = deadlock.length > MOST_IN_RING ? deadlock.slice(BESIDE_REST + 1, -BESIDE_REST) : [];
  if (rest.length) parts.splice(BESIDE_REST + 1, rest.length, rest);
  const ring = parts.map((ranks, index) => ({
    ranks,
    kind: ranks === rest ? 'blocked rest' : 'blocked',
    ...onRing(index, parts.length),
  }));
  const outside = waitingFor(hang, parts).map((ranks, index) => ({
    ranks,
    kind: 'behind',
    ...onRing(index, parts.length, SPACING),
  }));
  const arrows = ring.flatMap((dot, index) => [
    arrow(dot, ring[(index + 1) % ring.length], 'cycle', ring.length === 2),
    ...(outside[index].ranks.length ? [arrow(outside[index], dot, '')] : []),
  ]);
  const behind = outside.flatMap(({ ranks }) => ranks).sort((a, b) => a - b),
    drawn = new Set([...deadlock, ...behind]);
  const others = lastCalls.filter(({ blocked }, rank) => blocked && !drawn.has(rank)).length;
  return {
    dots: [...ring, ...outside.filter(({ ranks }) => ranks.length)],
    arrows,
    notes: [
      `The cycle has ${plural(deadlock.length, 'rank')}${
        rest.length ? `, ${formatCount(rest.length)} of them behind the three dots` : ''
      }.`,
      behind.length && `Outside it, and waiting for it: ${formatRanks(behind)}.`,
      others && `Not drawn: ${plural(others, 'other blocked rank')}.`,
    ],
  };
}

/** @param {Hang} hang */
function openGraph({ lastCalls }) {
  const all = new Set(
    lastCalls.flatMap(({ waitsFor }, rank) => (waitsFor.length ? [...waitsFor, rank] : [])),
  );
  const ranks = [...all].slice(0, MOST_IN_RING);
  const dots = ranks.map((rank, index) => ({
    ranks: [rank],
    kind: lastCalls[rank].blocked ? 'blocked' : '',
    ...onRing(index, ranks.length),
  }));
  const arrows = ranks.flatMap((rank, from) =>
    lastCalls[rank].waitsFor
      .filter((other) => other !== rank && ranks.includes(other))
      .map((other) =>
        arrow(dots[from], dots[ranks.indexOf(other)], '', lastCalls[other].waitsFor.includes(rank)),
      ),
  );
  const some = all.size > ranks.length && `Drawn: ${ranks.length} of ${plural(all.size, 'rank')}.`;
  return { dots: dots.length > 1 ? dots : [], arrows, notes: [some] };
}

/** @param {Dot} dot @param {(rank: number) => void} choose */
function drawDot({ ranks, kind, x, y }, choose) {
  const several = kind === 'behind' ? `+${ranks.length}` : '···',
    label = ranks.length > 1 ? several : `${ranks[0]}`;
  const dot = shape(
    'g',
    { transform: `translate(${x} ${y})`, class: kind },
    shape('title', {}, formatRanks([...ranks].sort((a, b) => a - b))),
    shape('circle', { r: DOT }),
    shape(
      'text',
      label.length > 3 ? { textLength: 2 * DOT - 4, lengthAdjust: 'spacingAndGlyphs' } : {},
      label,
    ),
  );
  dot.addEventListener('click', () => choose(ranks[0]));
  return dot;
}

/** @param {Hang} hang @param {(rank: number) => void} choose */
export function waitGraph(hang, choose) {
  const { dots, arrows, notes } = (hang.deadlock.length ? cycleGraph : openGraph)(hang);
  if (!dots.length) return null;
  const margin = DOT + 4,
    half = Math.max(HALF_WIDTH, ...dots.map(({ x }) => Math.abs(x) + margin));
  const [top, bottom] = [Math.min, Math.max].map((pick) => pick(...dots.map(({ y }) => y)));
  return element(
    'figure',
    {},
    shape(
      'svg',
      { viewBox: `${-half} ${top - margin} ${2 * half} ${bottom - top + 2 * margin}`, role: 'img' },
      ...arrows,
      ...dots.map((dot) => drawDot(dot, choose)),
    ),
    element(
      'figcaption',
      {},
      ['An arrow points at whom a rank waits for.', ...notes].filter(Boolean).join(' '),
    ),
  );
}
