/* The report's call tree and its time by library. They do not follow the zoom or the filters. */

import { element, fill, meter } from './dom.js';
import { estimateMark, formatDuration, formatLine, formatName, formatPercent } from './format.js';
import { fillSections } from './report_tables.js';
import { nameHeading, sortableTable } from './tables.js';

/** @import {Scene} from './scene.js' */
/** @import {Inclusive, Report} from './types.js' */
/** @template Row @typedef {import('./tables.js').Heading<Row>} Heading */

const SOURCES = {
  paths:
    'Computation is placed by the paths of the MPI calls around it. Perhaps is further time ' +
    'in which the function may have returned. Trace with --sample to see the computation itself.',
  samples: 'Computation comes from the samples, which miss time off the CPU.',
  regions: 'Computation comes from the recorded functions and regions.',
};

/** @type {Heading<{library: string | null}>} */
const LIBRARY = { title: 'Library', value: ({ library }) => library ?? '' };

/** The branches that the user has turned the other way. @type {Set<number>} */
const toggled = new Set();

/** Puts a mark before a cell's figure. @param {import('./dom.js').Child[]} cell @param {string} mark */
function marked(cell, mark) {
  const figure = cell.at(-1);
  return figure ? [...cell.slice(0, -1), mark, figure] : cell;
}

/**
 * Leaves out a column that is unknown in all its rows.
 * @template {Inclusive} Row
 * @param {Row[]} rows
 * @returns {Heading<Row>[]}
 */
function inclusiveHeadings(rows) {
  /** @type {[string, keyof Inclusive, (figure: number) => import('./dom.js').Child[]][]} */
  const columns = [
    ['Time', 'seconds', (seconds) => [formatDuration(seconds)]],
    ['Share', 'share', (share) => [meter(share), element('span', {}, formatPercent(share))]],
    ['Self', 'self_seconds', (seconds) => [formatDuration(seconds)]],
    ['Perhaps', 'possible_seconds', (seconds) => [seconds > 0 && `+${formatDuration(seconds)}`]],
    ['MPI', 'mpi_seconds', (seconds) => [formatDuration(seconds)]],
    ['Waiting', 'wait_seconds', (seconds) => [formatDuration(seconds)]],
    ['Balance', 'load_balance', (balance) => [formatPercent(balance)]],
  ];
  return columns
    .filter(([, key]) => rows.some((row) => row[key] !== null))
    .map(([title, key, show]) => ({
      title,
      value: (row) => row[key] ?? NaN,
      show: (row) => (row[key] === null ? ['–'] : marked(show(row[key]), estimateMark(row, key))),
    }));
}

/** @param {Scene} scene @param {unknown} totals @param {HTMLElement} pane */
export function drawCallTree(scene, totals, pane) {
  const tree = scene.trace.report.call_tree,
    parents = new Set(tree.map(({ parent }) => parent));
  const aboveOwn = new Set();
  for (const { id, parent, library } of [...tree].reverse())
    if (!library || aboveOwn.has(id)) aboveOwn.add(parent);
  // A library starts folded, as the function that the user called. At a root it does so unless it
  // leads to the user's code.
  /** @param {Report['call_tree'][0]} node */
  const isOpen = ({ id, library, parent }) =>
    toggled.has(id) ===
    Boolean(library && (parent === null ? !aboveOwn.has(id) : !tree[parent].library));
  const shown = new Set();
  for (const { id, parent } of tree)
    if (parent === null || (shown.has(parent) && isOpen(tree[parent]))) shown.add(id);
  const rows = tree.filter(({ id }) => shown.has(id));
  const table = sortableTable(
    'tree',
    rows,
    [
      {
        title: 'Function',
        value: (node) => node.function,
        show(node) {
          const mark = element('i', {}, parents.has(node.id) && (isOpen(node) ? '▾' : '▸'));
          mark.style.marginLeft = `${0.8 * Math.min(node.depth, 30)}em`;
          return [mark, formatName(node.function)];
        },
      },
      ...(tree.some(({ library }) => library) ? [LIBRARY] : []),
      ...inclusiveHeadings(rows),
    ],
    {
      expanded: (node) => (parents.has(node.id) ? isOpen(node) : null),
      choose({ id }) {
        if (!toggled.delete(id)) toggled.add(id);
        drawCallTree(scene, totals, pane);
      },
    },
  );
  const note = `What takes under 0.1% of the time is left out. ${SOURCES[tree[0].basis]} ${scene.trace.meta.shortPaths}`;
  fill(pane, [table, element('p', { className: 'aside' }, note)]);
}

/** @param {Scene} scene @param {unknown} _ @param {HTMLElement} pane */
export function drawLibraries({ trace }, _, pane) {
  const { libraries, library_calls: calls } = trace.report;
  const byLibrary = sortableTable(
    'libraries',
    libraries,
    [
      { title: 'Library', value: ({ name }) => name },
      ...inclusiveHeadings(libraries),
      nameHeading('Mostly through', ({ entry }) => entry ?? ''),
    ],
    { order: 'Time' },
  );
  const byCall =
    calls.length > 0 &&
    sortableTable(
      'library-calls',
      calls,
      [
        nameHeading('Library call', (call) => call.function ?? ''),
        LIBRARY,
        nameHeading('Source', (call) => formatLine(call) || (call.caller ?? '')),
        ...inclusiveHeadings(calls),
      ],
      { order: 'Time' },
    );
  fillSections(pane, [
    ['Libraries', byLibrary],
    ['Library calls', byCall],
  ]);
}
