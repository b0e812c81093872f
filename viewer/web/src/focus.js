/*
 * The keyboard in tables, tabs and the side bar. Each group of items is one stop of the Tab key,
 * and the arrows move within it. Groups are found by their markup whenever they are drawn, so the
 * code that draws them needs only click handlers.
 */

import { clamp } from './canvas.js';

const GROUPS = 'main table, [role=tablist], aside section',
  ITEMS = 'button:enabled, [role=button], main tbody tr',
  PANES = '[role=tabpanel]';

/**
 * @typedef {object} Mark what finds an item again after its group has been drawn anew
 * @property {string} name
 * @property {number} index
 */

/** Where each group was left, by its id if it has one. @type {Map<string | Element, Mark>} */
const marks = new Map();

/** @param {ParentNode} parent @param {string} selector */
function allIn(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/** A row's figures change with the range, but its words do not. @param {HTMLElement} item */
function nameOf(item) {
  if (!(item instanceof HTMLTableRowElement)) return item.textContent ?? '';
  const words = [...item.cells].filter((cell) => !cell.classList.contains('number'));
  return words.map((cell) => cell.title || cell.textContent).join('\n');
}

/** The item that Tab leads to. @param {Element} group @param {HTMLElement[]} items */
function stopOf(group, items) {
  const mark = marks.get(group.id || group);
  if (group.role === 'tablist')
    return items.find((tab) => tab.ariaSelected === 'true') ?? items.at(0);
  if (!mark) return items.find((item) => item.matches('tr')) ?? items.at(0);
  const indexes = [...items.keys()],
    namesakes = indexes.filter((index) => nameOf(items[index]) === mark.name);
  const [nearest] = (namesakes.length ? namesakes : indexes).sort(
    (a, b) => Math.abs(a - mark.index) - Math.abs(b - mark.index),
  );
  return items.at(nearest);
}

/** @param {Element} group */
function arrange(group) {
  const items = allIn(group, ITEMS),
    stop = stopOf(group, items);
  for (const item of items) item.tabIndex = item === stop ? 0 : -1;
  if (!group.matches('table')) return;
  group.role = group.querySelector('tr[aria-expanded]') ? 'treegrid' : 'grid';
  group.ariaLabel ??= group.querySelector('th')?.textContent ?? null;
  for (const row of allIn(group, 'tr.chosen')) row.ariaCurrent = 'true';
}

/** How many rows a page of a table has. @param {HTMLElement} row */
function rowsInPage(row) {
  let view = row;
  while (view.parentElement && getComputedStyle(view).overflowY === 'visible')
    view = view.parentElement;
  return Math.max(1, Math.floor(view.clientHeight / row.offsetHeight) - 2);
}

/**
 * The headings are the line above the first row.
 * @param {Element} table @param {HTMLElement} item @param {string} key
 * @returns {HTMLElement | undefined}
 */
function moveInTable(table, item, key) {
  const rows = allIn(table, 'tbody tr'),
    headings = allIn(table, 'th button:enabled');
  const row = rows.indexOf(item),
    heading = headings.indexOf(item);
  /** @param {number} pages */
  const turn = (pages) => rows[clamp(row + pages * rowsInPage(rows[0]), 0, rows.length - 1)];
  if (!rows.length) return undefined;
  if (key === 'PageDown') return turn(1);
  if (key === 'ArrowDown') return rows[row + 1];
  if (row < 0)
    return {
      ArrowLeft: headings[heading - 1],
      ArrowRight: headings[heading + 1],
      Home: headings[0],
      End: headings.at(-1),
    }[key];
  if (key === 'PageUp') return turn(-1);
  const sorted = headings.find((button) => button.closest('[aria-sort]'));
  return { ArrowUp: rows[row - 1] ?? sorted, Home: rows[0], End: rows.at(-1) }[key];
}

/**
 * Where a key leads. With nowhere to go it is the browser's, which scrolls.
 * @param {Element} group @param {HTMLElement} item @param {string} key
 * @returns {HTMLElement | undefined}
 */
function move(group, item, key) {
  if (group.matches('table')) return moveInTable(group, item, key);
  const items = allIn(group, ITEMS),
    index = items.indexOf(item);
  if (group.role !== 'tablist')
    return { ArrowUp: items[index - 1], ArrowDown: items[index + 1] }[key];
  return {
    ArrowLeft: items.at(index - 1),
    ArrowRight: items[(index + 1) % items.length],
    Home: items[0],
    End: items.at(-1),
  }[key];
}

/** Buttons hear of Enter and Space from the browser. @param {Element} item @param {string} key */
function clicks(item, key) {
  if (item instanceof HTMLButtonElement) return false;
  const folds = item.ariaExpanded === 'true' ? 'ArrowLeft' : item.ariaExpanded && 'ArrowRight';
  return (key === 'Enter' || key === ' ' || key === folds) && !!item.closest('.choosable, aside');
}

/** @param {HTMLElement} item @param {boolean} scrolls */
function focusOn(item, scrolls) {
  item.focus({ preventScroll: true });
  if (scrolls) item.scrollIntoView({ block: 'nearest', inline: 'nearest' });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const item = /** @type {HTMLElement} */ (event.target),
    group = item.matches(ITEMS) && item.closest(GROUPS);
  if (!group || event.ctrlKey || event.metaKey || event.altKey) return;
  const next = move(group, item, event.key);
  if (next) focusOn(next, true);
  if (next?.role === 'tab') next.click();
  else if (clicks(item, event.key)) item.dispatchEvent(new MouseEvent('click', { bubbles: true }));
  else if (!next) return;
  event.preventDefault();
}

/**
 * Whether a key is for what has the focus, and not for the timeline. The side bar has no use for
 * left and right, which go on panning after a click on a finding.
 * @param {KeyboardEvent} event
 */
export function isTaken({ target, key, defaultPrevented }) {
  if (defaultPrevented) return true;
  if (!(target instanceof Element)) return false;
  if (/^Arrow(Left|Right)$/.test(key)) return !!target.closest(PANES);
  return /^(Arrow.*|Page.*|Home|End)$/.test(key) && !!target.closest(`${PANES}, aside`);
}

/** The element with the focus, and what stands in for it if a redraw takes it away. */
class Holder {
  /** @param {HTMLElement} item */
  constructor(item) {
    this.item = item;
    this.group = item.matches(ITEMS) ? item.closest(GROUPS) : null;
    this.around = /** @type {HTMLElement | null} */ (item.parentElement?.closest('[tabindex]'));
    this.index = this.group ? allIn(this.group, ITEMS).indexOf(item) : -1;
    if (!this.group) return;
    marks.set(this.group.id || this.group, { name: nameOf(item), index: this.index });
    arrange(this.group);
  }

  restore() {
    if (this.item.isConnected || document.activeElement !== document.body) return;
    const group = this.group?.id ? document.getElementById(this.group.id) : this.group;
    const items = group ? allIn(group, ITEMS) : [],
      stop = group && stopOf(group, items);
    if (stop) focusOn(stop, items.indexOf(stop) !== this.index);
    else if (this.around) focusOn(this.around, false);
  }
}

/** Call it once the tabs are there. */
export function attachFocus() {
  /** @type {Holder | null} */
  let holder = null;
  const observer = new MutationObserver((records) => {
    for (const changed of new Set(records.map(({ target }) => /** @type {Element} */ (target)))) {
      const group = changed.closest(GROUPS),
        pane = /** @type {HTMLElement | null} */ (changed.closest(PANES));
      (group ? [group] : allIn(changed, GROUPS)).forEach(arrange);
      // A pane with nothing to stop at must still be scrolled.
      if (pane) pane.tabIndex = pane.querySelector('table, select') ? -1 : 0;
    }
    holder?.restore();
  });
  for (const part of allIn(document, 'main, aside'))
    observer.observe(part, { childList: true, subtree: true, attributeFilter: ['aria-selected'] });
  for (const pane of allIn(document, '#panes > *')) {
    const tab = pane.id.replace(/pane$/, 'tab');
    Object.assign(pane, { role: 'tabpanel', tabIndex: pane.querySelector('select') ? -1 : 0 });
    pane.setAttribute('aria-labelledby', tab);
    document.getElementById(tab)?.setAttribute('aria-controls', pane.id);
  }
  allIn(document, GROUPS).forEach(arrange);
  document.addEventListener('keydown', onKey);
  document.addEventListener('focusin', ({ target }) => {
    holder = new Holder(/** @type {HTMLElement} */ (target));
  });
  // Chromium also sends this for an element that is about to be removed.
  document.addEventListener('focusout', () =>
    queueMicrotask(() => {
      if (holder?.item.isConnected && holder.item !== document.activeElement) holder = null;
    }),
  );
}
