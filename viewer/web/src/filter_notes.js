/* Says beside each filter's field what is wrong with it, or that it matches nothing. */

import { element } from './dom.js';
import { FILTERS } from './scope.js';

/** @import {Scene} from './scene.js' */

/** @param {string} name of a setting */
function fieldOf(name) {
  return /** @type {HTMLElement | null} */ (document.querySelector(`[data-setting=${name}]`));
}

/** @param {Scene} scene */
export function showFilterNotes({ filter: { errors, notes, readings } }) {
  for (const name of FILTERS) {
    const field = fieldOf(name),
      id = `${name}-note`;
    if (!field) continue;
    let note = document.getElementById(id);
    if (!note) {
      note = element('span', { id, className: 'filter-note', role: 'status' });
      field.parentElement?.after(note);
      field.setAttribute('aria-describedby', id);
    }
    const text = name in errors ? `${errors[name]} This filter is off.` : (notes[name] ?? '');
    // A screen reader would say it again at each redraw.
    if (note.textContent !== text) note.textContent = text;
    field.ariaInvalid = `${name in errors}`;
    field.title = readings[name] ?? '';
  }
}

/**
 * Tags and sizes that occur may still not occur together, or between the chosen ranks. Only the
 * figures of the whole run tell.
 * @param {Scene} scene @param {import('./totals.js').Totals} totals
 */
export function noteNoMessages(scene, totals) {
  const { tags, sizes, notes } = totals.filter,
    name = sizes.length ? 'size' : tags.length && 'tag';
  if (!name || notes.tag || notes.size || !totals.isWhole || totals.estimated) return;
  let count = 0;
  totals.eachPair((_, __, messages) => (count += messages));
  if (count) return;
  notes[name] = `No message${scene.trace.meta.detail ? ' in the detail' : ''} passes the filters.`;
  showFilterNotes(scene);
}
