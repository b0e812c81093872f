/* The tabs below the timeline. Each says what it follows of the zoom and the filters. */

import { canvasById } from './canvas.js';
import { drawCounters } from './counters.js';
import { byId, element, fill } from './dom.js';
import { drawFlame } from './flame.js';
import { hotLines } from './hot_lines.js';
import { drawDevices, drawFiles, drawGroups, drawParallelRegions, drawThreads } from './hybrid.js';
import { drawMessages } from './messages_tab.js';
import { drawRanks } from './ranks.js';
import { drawRegions } from './regions.js';
import { FILTERS, ignoredWords, scopeWords } from './scope.js';
import { functionsTable, hotSpotsTable, linesTable } from './tables.js';
import { drawCallTree, drawLibraries } from './top_down.js';
import { byName } from './totals.js';

/** @import {Scene} from './scene.js' */
/** @import {Totals} from './totals.js' */
/** @import {Meta, Report} from './types.js' */

/**
 * @typedef {object} Panel
 * @property {string} name
 * @property {string} title
 * @property {(meta: Meta, report: Report) => unknown} offered whether the trace has any of it
 * @property {import('./scope.js').Scope} follows
 * @property {(scene: Scene, totals: Totals) => string} [caveat] what its figures lack, if anything
 * @property {(scene: Scene, totals: Totals, pane: HTMLElement) => void} draw
 */

/** @type {Panel['draw']} */
function drawLines(scene, totals, pane) {
  const { missingLines, shortPaths } = scene.trace.meta,
    why = `${missingLines} ${shortPaths}`.trim();
  fill(pane, [why && element('p', { className: 'aside' }, why), linesTable(scene, totals)]);
}

/** @type {Panel['draw']} */
function drawHotSpots(scene, totals) {
  const costs = totals.frames();
  fill(byId('hottest'), [
    ...hotLines(scene),
    hotSpotsTable(scene, byName(scene.trace.meta.frames, costs)),
    scene.trace.meta.offCpu &&
      element('p', { className: 'aside' }, 'Samples miss time off the CPU. The Ranks tab has it.'),
  ]);
  drawFlame(
    scene,
    costs.map(({ time }) => time),
    canvasById('flame'),
  );
}

const ONLY_DETAIL = 'Only the detail, without totalled time',
  FROM_DETAIL = 'Estimated from the detail';

/** @param {Totals} totals @param {boolean} included whether the figures have the stretches */
function detailCaveat(totals, included) {
  const { detail } = totals.trace.meta;
  if (!included) return totals.hasTotalled ? ONLY_DETAIL : '';
  if (!detail?.cutsTotals) return '';
  return detail.windows.length ? FROM_DETAIL : ONLY_DETAIL;
}

/** @param {Totals} totals @param {boolean} included as above */
function edgeCaveat(totals, included) {
  return !included && totals.hasUnmatched ? 'Without messages whose other end is totalled' : '';
}

/** @param {Scene} _ @param {Totals} totals */
function callsCaveat(_, totals) {
  return detailCaveat(totals, totals.includes.calls) || edgeCaveat(totals, totals.includes.calls);
}

/** @param {Scene} scene @param {Totals} totals */
function messagesCaveat({ view }, totals) {
  const { matrix, sizes } = totals.includes;
  return (
    detailCaveat(totals, matrix && view.now.measure !== 'waiting') ||
    (matrix && !sizes ? 'Sizes: only the detail' : edgeCaveat(totals, matrix))
  );
}

/** Samples are totalled at other times than calls. @param {Scene} scene @param {Totals} totals */
function samplesCaveat({ trace }, { isWhole, ofRun }) {
  if (isWhole) return trace.meta.cutsSamples ? FROM_DETAIL : '';
  return ofRun.totalledSamples.what.length || trace.meta.cutsSamples
    ? 'Only the samples that were kept'
    : '';
}

/** @type {Panel[]} */
const PANELS = [
  {
    name: 'functions',
    title: 'Functions',
    offered: (meta, report) => meta.sites.length || !report.regions.length,
    follows: ['zoom', 'ranks', 'functions'],
    caveat: callsCaveat,
    draw: (scene, totals, pane) => fill(pane, [functionsTable(scene, totals)]),
  },
  {
    name: 'sites',
    title: 'Lines',
    offered: (meta) => meta.sites.length,
    follows: ['zoom', 'ranks', 'functions'],
    caveat: callsCaveat,
    draw: drawLines,
  },
  {
    name: 'tree',
    title: 'Call tree',
    offered: (_, report) => report.call_tree.length,
    follows: [],
    draw: drawCallTree,
  },
  {
    name: 'libraries',
    title: 'Libraries',
    offered: (_, { libraries }) => libraries.some(({ own, name }) => !own && name !== 'mpi'),
    follows: [],
    draw: drawLibraries,
  },
  {
    name: 'messages',
    title: 'Messages',
    offered: (meta) => meta.messages,
    follows: ['zoom', ...FILTERS],
    caveat: messagesCaveat,
    draw: drawMessages,
  },
  {
    name: 'ranks',
    title: 'Ranks',
    offered: (meta) => meta.sites.length,
    follows: ['ranks'],
    draw: drawRanks,
  },
  {
    name: 'groups',
    title: 'Groups',
    offered: (_, { groups }) => groups.length > 1,
    follows: [],
    draw: drawGroups,
  },
  {
    name: 'threads',
    title: 'Threads',
    offered: (_, { threads }) => threads.length,
    follows: ['ranks'],
    draw: drawThreads,
  },
  {
    name: 'parallel',
    title: 'Parallel regions',
    offered: (_, report) => report.parallel_regions.length,
    follows: [],
    draw: drawParallelRegions,
  },
  {
    name: 'devices',
    title: 'Devices',
    offered: (_, { devices, device_waits: waits }) => devices.length || waits.length,
    follows: [],
    draw: drawDevices,
  },
  {
    name: 'files',
    title: 'File I/O',
    offered: (_, report) => report.file_lines.length || report.files.length,
    follows: [],
    draw: drawFiles,
  },
  {
    name: 'regions',
    title: 'Regions',
    offered: (_, report) => report.regions.length,
    follows: ['zoom', 'ranks'],
    caveat: (_, totals) => detailCaveat(totals, totals.includes.regions),
    draw: drawRegions,
  },
  {
    name: 'hotspots',
    title: 'Hot spots',
    offered: (meta) => meta.frames.length,
    follows: ['zoom', 'ranks'],
    caveat: samplesCaveat,
    draw: drawHotSpots,
  },
  {
    name: 'counters',
    title: 'Counters',
    offered: (meta) => meta.counters.length,
    follows: ['zoom', 'ranks'],
    draw: (scene) => drawCounters(scene, canvasById('counters')),
  },
];

/** @param {Scene} scene */
function offeredPanels({ trace }) {
  return PANELS.filter(({ offered }) => offered(trace.meta, trace.report));
}

/** @param {Scene} scene */
export function attachTabs(scene) {
  fill(
    byId('tabs'),
    offeredPanels(scene).map(({ name, title }) =>
      element(
        'button',
        { id: `${name}-tab`, role: 'tab', onclick: () => scene.view.set({ tab: name }) },
        title,
      ),
    ),
  );
}

/** @param {Scene} scene @param {Totals} totals */
export function drawPanels(scene, totals) {
  const panels = offeredPanels(scene);
  const active = panels.find(({ name }) => name === scene.view.now.tab) ?? panels[0];
  for (const panel of panels) {
    byId(`${panel.name}-tab`).ariaSelected = `${panel === active}`;
    byId(`${panel.name}-pane`).hidden = panel !== active;
  }
  const { follows } = active,
    marks = [
      follows.includes('zoom') && totals.estimated && 'Estimated from summaries',
      active.caveat?.(scene, totals),
      ignoredWords(scene, follows),
    ];
  fill(byId('range'), [
    ...marks.map((mark) => !!mark && element('mark', {}, mark)),
    scopeWords(scene, follows),
  ]);
  active.draw(scene, totals, byId(`${active.name}-pane`));
}
