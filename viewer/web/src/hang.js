/* For a run that did not finish: who waits for whom. */

import { byId, element, fill } from './dom.js';
import { formatRanks } from './format.js';
import { padded } from './view.js';
import { waitGraph } from './wait_graph.js';

/** @import {Scene} from './scene.js' */
/** @import {Hang} from './types.js' */

const MOST_GROUPS = 20;

/** @param {Scene} scene @param {Hang} hang @param {number} rank */
function showLastCall(scene, { lastCalls }, rank) {
  const { root } = scene.trace,
    { location, since, blocked } = lastCalls[rank];
  scene.reveal(location, blocked ? since : since - 0.5, padded({ from: since, to: root.to }, 0.15));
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
    waitGraph(hang, (rank) => showLastCall(scene, hang, rank)),
    ...groups,
    hang.groups.length > MOST_GROUPS &&
      element('p', {}, `mpitrace-report lists all ${hang.groups.length} groups.`),
  ]);
}
