/* The hot lines of the whole run, each with the compiler's verdict on its loop (--remarks). */

import { element } from './dom.js';
import { formatDuration, formatLine, formatPercent } from './format.js';
import { scopeNote } from './scope.js';

/**
 * @typedef {object} HotLine a row of the report's hot_lines
 * @property {string} function
 * @property {string} file
 * @property {number} line
 * @property {number} self_seconds
 * @property {number} share
 * @property {number | null} loop_line
 * @property {string | null} remark
 */

/** @param {HotLine} row */
function tableRow(row) {
  const remark = element(
    'td',
    { className: 'text' },
    row.remark ? `The loop at line ${row.loop_line} is ${row.remark}.` : 'No remark',
  );
  remark.style.whiteSpace = 'normal';
  return element(
    'tr',
    {},
    element('td', { className: 'text', title: `${row.function} in ${row.file}` }, formatLine(row)),
    element('td', { className: 'number' }, formatDuration(row.self_seconds)),
    element('td', { className: 'number' }, formatPercent(row.share)),
    remark,
  );
}

/** The table, or nothing if the page has no remarks. @param {import('./scene.js').Scene} scene */
export function hotLines(scene) {
  const rows = /** @type {{hot_lines?: HotLine[]}} */ (scene.trace.report).hot_lines;
  if (!rows?.length) return [];
  const head = [
    ['Hot line', 'text'],
    ['Self', 'number'],
    ['Share', 'number'],
    ['Vectorised?', 'text'],
  ].map(([title, className]) => element('th', { className }, title));
  return [
    scopeNote(scene, []),
    element(
      'table',
      { id: 'hot-lines-table' },
      element('thead', {}, element('tr', {}, ...head)),
      element('tbody', {}, ...[...rows].sort((a, b) => b.share - a.share).map(tableRow)),
    ),
  ];
}
