/* Columns and tables for the rows of the report's JSON. */

import { element, fill } from './dom.js';
import { estimateMark, formatBytes, formatCount, formatDuration, formatPercent } from './format.js';
import { shortHosts } from './hosts.js';
import { emptyNote, sortableTable } from './tables.js';

/** @import {Child} from './dom.js' */
/** @import {ReportRow} from './types.js' */
/** @typedef {import('./tables.js').Heading<ReportRow>} Heading */

/** @param {(value: number) => string} format @returns {(title: string, key: string) => Heading} */
function figures(format) {
  return (title, key) => ({
    title,
    value: (row) => Number(row[key] ?? NaN),
    show: (row) => [
      (row[key] ?? null) === null ? '–' : estimateMark(row, key) + format(Number(row[key])),
    ],
  });
}

export const id = figures(String);
export const count = figures(formatCount);
export const time = figures(formatDuration);
export const share = figures(formatPercent);
export const bytes = figures(formatBytes);
export const rate = figures((perSecond) => `${formatBytes(perSecond)}/s`);

/** @param {string} title @param {string} key @returns {Heading} */
export function text(title, key) {
  return { title, value: (row) => `${row[key] ?? ''}` };
}

/** @param {import('./scene.js').Scene} scene @returns {Heading} */
export function node(scene) {
  const short = shortHosts(scene, 24),
    byHost = new Map(scene.trace.meta.hosts.map((host, index) => [host, short[index]]));
  return { ...text('Node', 'host'), show: ({ host }) => [byHost.get(`${host}`) ?? null] };
}

/** The column, if it is not zero in all rows. @param {ReportRow[]} rows @param {Heading} heading */
export function unlessZero(rows, heading) {
  return rows.some((row) => heading.value(row)) ? [heading] : [];
}

/**
 * Leaves out a table without rows, and a column that is unknown in all its rows.
 * @param {string} name @param {ReportRow[]} rows @param {Heading[]} headings
 * @param {Parameters<typeof sortableTable<ReportRow>>[3]} options
 */
export function reportTable(name, rows, headings, options) {
  const known = headings.filter(({ value }) =>
    rows.some((row) => value(row) !== '' && !Number.isNaN(value(row))),
  );
  return rows.length > 0 && sortableTable(name, [...rows], known, options);
}

/**
 * Says so if the page has only some rows of one of the report's sections.
 * @param {'steps' | 'files'} section @param {number} kept @param {number} all
 */
export function excerptWords(section, kept, all) {
  return kept < all
    ? `Of ${formatCount(all)} ${section}, the page has the ${formatCount(kept)} that take longest. ` +
        `mpitrace-report --section ${section} lists them all.`
    : '';
}

/**
 * Fills a pane with those of some parts that have a table. The later ones may lie out of sight, so
 * links lead to them.
 * @param {HTMLElement} pane @param {[title: string, ...parts: Child[]][]} sections
 */
export function fillSections(pane, sections) {
  const shown = sections
    .filter((parts) => parts.some((part) => part instanceof HTMLTableElement))
    .map(([title, ...parts]) => ({ title, section: element('section', {}, ...parts) }));
  const links = shown
    .slice(1)
    .map(({ title, section }) =>
      element(
        'button',
        { className: 'link', onclick: () => pane.scrollTo(0, section.offsetTop) },
        title,
      ),
    );
  fill(pane, [
    links.length > 0 && element('nav', { className: 'aside' }, 'Below:', ...links),
    ...shown.map(({ section }) => section),
    !shown.length && emptyNote(),
  ]);
}
