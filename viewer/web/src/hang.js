/* For a run that did not finish: who waits for whom. */

import { byId, element, fill } from './dom.js';
import { formatRanks } from './format.js';
import { padded } from './view.js';

/** @import {Scene} from './scene.js' */
/** @import {Hang} from './types.js' */

const MOST_GROUPS = 20,
  MOST_IN_RING = 12,
  RING = 50,
  DOT = 13;

/** @param {Scene} scene @param {Hang} hang @param {number} rank */
function showLastCall(scene, { lastCalls }, rank) {
  const { root } = scene.trace,
    { location, since, blocked } = lastCalls[rank];
  scene.reveal(location, blocked ? since : since - 0.5, padded({ from: since, to: root.to }, 0.15));
}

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

/**
 * The ranks of a deadlock on a ring, or else of the first waits.
 * @param {Scene} scene
 * @param {Hang} hang
 */
function waitGraph(scene, hang) {
  const waiting = hang.lastCalls.flatMap(({ waitsFor }, rank) =>
    waitsFor.length ? [...waitsFor, rank] : [],
  );
  const all = [...new Set([...hang.deadlock, ...waiting])],
    ranks = all.slice(0, MOST_IN_RING);
  const radius = RING + 4 * Math.max(0, ranks.length - 6),
    size = radius + DOT + 3;
  const positions = ranks.map((_, index) => {
    const angle = (2 * Math.PI * index) / ranks.length - Math.PI / (ranks.length === 2 ? 1 : 2);
    return { x: 1.5 * radius * Math.cos(angle), y: radius * Math.sin(angle) };
  });
  const arrows = ranks.flatMap((rank, from) =>
    hang.lastCalls[rank].waitsFor.flatMap((other) => {
      const a = positions[from],
        b = positions[ranks.indexOf(other)];
      if (!b || a === b) return [];
      const length = Math.hypot(b.x - a.x, b.y - a.y) - DOT - 2;
      const turn = (Math.atan2(b.y - a.y, b.x - a.x) * 180) / Math.PI;
      const cyclic =
        hang.deadlock[(hang.deadlock.indexOf(rank) + 1) % hang.deadlock.length] === other;
      const aside = hang.lastCalls[other].waitsFor.includes(rank) ? 4 : 0;
      return shape('path', {
        class: cyclic && hang.deadlock.includes(rank) ? 'cycle' : '',
        transform: `translate(${a.x} ${a.y}) rotate(${turn})`,
        d: `M${DOT} ${aside}H${length}m-6-3.5l6 3.5l-6 3.5`,
      });
    }),
  );
  const dots = ranks.map((rank, index) => {
    const dot = shape(
      'g',
      {
        transform: `translate(${positions[index].x} ${positions[index].y})`,
        class: hang.lastCalls[rank].blocked ? 'blocked' : '',
      },
      shape('circle', { r: DOT }),
      shape('text', rank > 999 ? { textLength: 2 * DOT - 4 } : {}, `${rank}`),
    );
    dot.addEventListener('click', () => showLastCall(scene, hang, rank));
    return dot;
  });
  const height = ranks.length <= 2 ? DOT + 4 : size,
    some = all.length > ranks.length ? ` (${ranks.length} of ${all.length} ranks)` : '';
  return (
    ranks.length > 1 &&
    element(
      'figure',
      {},
      shape(
        'svg',
        { viewBox: `-150 ${-height} 300 ${2 * height}`, role: 'img' },
        ...arrows,
        ...dots,
      ),
      element('figcaption', {}, `An arrow points at whom a rank waits for${some}.`),
    )
  );
}

/** @param {Scene} scene */
export function showHang(scene) {
  const { trace } = scene,
    { hang, sites } = trace.meta;
  byId('hang').hidden = !hang;
  if (!hang) return;
  if (!hang.uncertain)
    byId('incomplete').textContent = hang.running ? 'Still running' : 'Incomplete';
  const groups = hang.groups
    .slice(0, MOST_GROUPS)
    .map(({ ranks, state, site, waitsFor }) =>
      element(
        'button',
        { className: 'finding', onclick: () => showLastCall(scene, hang, ranks[0]) },
        element('b', {}, `R${formatRanks(ranks).slice(1)}: ${state}`),
        site >= 0 &&
          element(
            'span',
            {},
            `Last call: ${trace.callName(sites[site])}${sites[site].via ? ` (${trace.functionAt(site)})` : ''}`,
          ),
        waitsFor && element('span', {}, `Waits for ${waitsFor}`),
      ),
    );
  fill(byId('waits'), [
    ...[...hang.explanation, ...hang.paths].map((paragraph) => element('p', {}, paragraph)),
    waitGraph(scene, hang),
    ...groups,
    hang.groups.length > MOST_GROUPS &&
      element('p', {}, `mpitrace-report lists all ${hang.groups.length} groups.`),
  ]);
}
