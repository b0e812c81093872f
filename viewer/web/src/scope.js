/* Says which time and which ranks a table is about, and what of the view it ignores. */

import { element } from './dom.js';

/** @import {Child} from './dom.js' */
/** @import {Scene} from './scene.js' */

/** As the tool bar names them. */
export const FILTER_NAMES = {
  ranks: 'Ranks',
  functions: 'Functions',
  comm: 'Communicator',
  tag: 'Tag',
  size: 'Size',
};

/** @typedef {keyof typeof FILTER_NAMES} FilterName */
/** @typedef {('zoom' | FilterName)[]} Scope what some figures follow */

export const FILTERS = /** @type {FilterName[]} */ (Object.keys(FILTER_NAMES));

const LIST = new Intl.ListFormat('en-GB');

/** Such as "Ignores the zoom and the Tag filter". @param {Scene} scene @param {Scope} follows */
export function ignoredWords({ view, filter }, follows) {
  const names = FILTERS.filter((name) => filter.isOn[name] && !follows.includes(name)).map(
    (name) => FILTER_NAMES[name],
  );
  const ignored = [
    view.zoomed && !follows.includes('zoom') && 'the zoom',
    names.length && `the ${LIST.format(names)} filter${names.length > 1 ? 's' : ''}`,
  ].filter(Boolean);
  return ignored.length ? `Ignores ${ignored.join(' and ')}` : '';
}

/** Such as "Whole run, all ranks". @param {Scene} scene @param {Scope} follows */
export function scopeWords({ trace, view, filter }, follows) {
  const { from, to } = view.now,
    isFiltered = FILTERS.some((name) => filter.isOn[name] && follows.includes(name));
  if (!follows.includes('zoom'))
    return `Whole ${trace.extent}, ${isFiltered ? 'filtered' : 'all ranks'}`;
  const range = view.zoomed
    ? `${trace.moment(from, to - from)} to ${trace.moment(to, to - from)}`
    : `Whole ${trace.extent}`;
  const length = view.zoomed ? to - from : trace.meta.run.to - trace.meta.run.from;
  return `${range} (${trace.duration(length)})${isFiltered ? ', filtered' : ''}`;
}

/**
 * Goes above a table that follows less than its tab does, once that makes a difference.
 * @param {Scene} scene @param {Scope} follows @param {string} words
 * @returns {Child}
 */
export function scopeNote(scene, follows, words = scopeWords(scene, follows)) {
  const ignored = ignoredWords(scene, follows);
  return ignored && element('p', { className: 'aside' }, element('mark', {}, ignored), ` ${words}`);
}
