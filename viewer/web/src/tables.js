/* The tables of functions, the user's lines and hot spots. */

import { isActivity } from './activities.js';
import { element, fill, meter, swatch } from './dom.js';
import { formatBytes, formatCount, formatLine, formatName, formatPercent } from './format.js';
import { callState } from './palette.js';
import { visitLine } from './search.js';

/** @import {Child} from './dom.js' */
/** @import {Scene} from './scene.js' */
/** @import {Cost, Totals} from './totals.js' */

/**
 * @template Row
 * @typedef {object} Heading
 * @property {string} title
 * @property {(row: Row) => number | string} value what it sorts by
 * @property {(row: Row) => Child[]} [show]
 * @property {boolean} [rising] its numbers sort like texts, the first first
 */

const MOST_ROWS = 300;

/**
 * The column that each table is sorted by.
 * @type {Map<string, {title: string, reversed: boolean}>}
 */
const orders = new Map();

/** What the pointer shows of a cell. @param {number | string} value */
function exact(value) {
  return Number.isNaN(value) ? 'Not known' : `${value}`;
}

/** Stands for a table without rows. */
export function emptyNote() {
  return element('p', { className: 'empty' }, 'Nothing in this range, or with these filters.');
}

/**
 * @template Row
 * @param {string} name @param {Row[]} rows @param {Heading<Row>[]} headings
 * @param {{order?: string, chosen?: (row: Row) => boolean, choose?: (row: Row) => void,
 *   expanded?: (row: Row) => boolean | null}} options
 *   without an order, the rows keep theirs and are all shown
 */
export function sortableTable(name, rows, headings, { order, chosen, choose, expanded }) {
  const table = element('table', { id: `${name}-table`, className: choose ? 'choosable' : '' });
  if (!rows.length) return emptyNote();
  /** @param {Heading<Row>} heading */
  const align = ({ value }) => (typeof value(rows[0]) === 'number' ? 'number' : 'text');
  const most = order ? MOST_ROWS : Infinity;
  const draw = () => {
    const { title, reversed } = orders.get(name) ?? { title: order, reversed: false };
    const { value, rising } = headings.find((heading) => heading.title === title) ?? headings[0];
    if (order)
      rows.sort(
        (a, b) =>
          (reversed === !rising ? -1 : 1) *
          (typeof value(a) === 'number'
            ? (+value(b) || 0) - (+value(a) || 0)
            : `${value(a)}`.localeCompare(`${value(b)}`)),
      );
    const head = headings.map((heading) =>
      element(
        'th',
        {
          className: align(heading),
          ariaSort:
            heading.title !== title
              ? null
              : reversed === (align(heading) === 'text' || !!heading.rising)
                ? 'descending'
                : 'ascending',
        },
        element(
          'button',
          {
            disabled: !order,
            onclick() {
              orders.set(name, {
                title: heading.title,
                reversed: heading.title === title && !reversed,
              });
              draw();
            },
          },
          heading.title,
        ),
      ),
    );
    const body = rows.slice(0, most).map((row) =>
      element(
        'tr',
        {
          className: chosen?.(row) ? 'chosen' : '',
          ariaExpanded: expanded?.(row)?.toString() ?? null,
          onclick: () => choose?.(row),
        },
        ...headings.map((heading) =>
          element(
            'td',
            { className: align(heading), title: exact(heading.value(row)) },
            ...(heading.show?.(row) ?? [`${heading.value(row)}`]),
          ),
        ),
      ),
    );
    fill(table, [
      rows.length > most &&
        element('caption', {}, `The first ${MOST_ROWS} of ${formatCount(rows.length)} rows`),
      element('thead', {}, element('tr', {}, ...head)),
      element('tbody', {}, ...body),
    ]);
  };
  draw();
  return table;
}

/**
 * @template Row
 * @param {Scene} scene @param {string} title @param {(row: Row) => number} ticks
 * @returns {Heading<Row>}
 */
function timeHeading({ trace }, title, ticks) {
  return {
    title,
    value: (row) => trace.seconds(ticks(row)),
    show: (row) => [trace.duration(ticks(row))],
  };
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number} share NaN for a row that has none
 * @returns {Heading<Row>}
 */
function shareHeading(title, share) {
  return {
    title,
    value: share,
    show: (row) =>
      Number.isNaN(share(row))
        ? ['–']
        : [meter(share(row)), element('span', {}, formatPercent(share(row)))],
  };
}

/** Text that loses its start if it does not fit. @param {string} text */
export function tail(text, className = '') {
  return element(
    'div',
    { className: `tail ${className}` },
    element('div', {}, element('bdi', {}, text)),
  );
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => string} name of a function
 * @returns {Heading<Row>}
 */
export function nameHeading(title, name, className = '') {
  return {
    title,
    value: name,
    show: (row) => [tail(formatName(name(row)), className)],
  };
}

/** @type {Heading<{calls: number}>} */
const CALLS = {
  title: 'Calls',
  value: ({ calls }) => Math.round(calls),
  show: ({ calls }) => [formatCount(calls)],
};

/** @param {Scene} scene @param {Totals} totals @returns {Heading<Cost>} */
function waitingHeading({ trace }, { includes }) {
  const mark = includes.calls ? '~' : '',
    hasSample = !includes.calls || !!trace.meta.detail?.windows.length;
  /** @param {Cost} cost */
  const isKnown = ({ time, unsampled }) => hasSample && unsampled <= time / 2;
  return {
    title: 'Waiting',
    value: (cost) => (isKnown(cost) ? trace.seconds(cost.wait) : NaN),
    show: (cost) => [isKnown(cost) ? mark + trace.duration(cost.wait) : '–'],
  };
}

/** @param {Scene} scene @param {Totals} totals @returns {Heading<Cost & {share: number}>[]} */
function costHeadings(scene, totals) {
  return [
    CALLS,
    timeHeading(scene, 'Time', ({ time }) => time),
    shareHeading('Share of MPI', ({ share }) => share),
    waitingHeading(scene, totals),
    timeHeading(scene, 'Per call', ({ time, calls }) => time / Math.max(1, calls)),
    {
      title: 'Bytes',
      value: ({ bytes }) => Math.round(bytes),
      show: ({ bytes }) => [bytes ? formatBytes(bytes) : ''],
    },
  ];
}

/** @param {Scene} scene @param {number} index of a function */
function functionCell({ palettes, trace }, index) {
  return [swatch(palettes.mpi.colourOf(callState(index, false))), trace.meta.functions[index].name];
}

/** @param {Scene} scene */
function selectedSite({ selected }) {
  return selected && !isActivity(selected) ? selected.table.what[selected.index] : -1;
}

/** @param {Scene} scene @param {Totals} totals */
export function functionsTable(scene, totals) {
  const rows = totals.functions(),
    { view, trace } = scene;
  return sortableTable(
    'functions',
    rows,
    [
      {
        title: 'Function',
        value: ({ name }) => name,
        show: ({ index }) => functionCell(scene, index),
      },
      ...costHeadings(scene, totals),
    ],
    {
      order: 'Time',
      chosen: ({ name }) =>
        selectedSite(scene) >= 0 && trace.functionAt(selectedSite(scene)) === name,
      choose: ({ name }) => view.set({ functions: view.now.functions === name ? '' : name }),
    },
  );
}

/** @param {Scene} scene @param {Totals} totals */
export function linesTable(scene, totals) {
  const rows = totals.lines(),
    { sites } = scene.trace.meta;
  /** @type {Heading<(typeof rows)[0]>[]} */
  const places = [
    // Often only a few rows have one, and the others need the room.
    nameHeading('Via', ({ line }) => line.via ?? '', 'narrow'),
    {
      title: 'Source',
      value: ({ line }) => (line.file ? `${line.file}:${line.line}` : ''),
      show: ({ line }) => [formatLine(line)],
    },
    nameHeading('Caller', ({ line }) => line.caller ?? ''),
  ];
  return sortableTable(
    'sites',
    rows,
    [
      {
        title: 'Function',
        value: ({ name }) => name,
        show: ({ line }) => functionCell(scene, line.function),
      },
      ...places.filter(({ value }) => rows.some(value)),
      ...costHeadings(scene, totals),
    ],
    {
      order: 'Time',
      chosen: ({ line }) => line === sites[selectedSite(scene)],
      choose: ({ line }) => visitLine(scene, line),
    },
  );
}

/** @param {Scene} scene @param {{name: string, self: number, total: number}[]} rows */
export function hotSpotsTable(scene, rows) {
  const all = rows.reduce((sum, { self }) => sum + self, 0) || 1;
  return sortableTable(
    'hotspots',
    rows,
    [
      nameHeading('Function', ({ name }) => name),
      timeHeading(scene, 'Self', ({ self }) => self),
      shareHeading('Share', ({ self }) => self / all),
      timeHeading(scene, 'Total', ({ total }) => total),
    ],
    { order: 'Self' },
  );
}
