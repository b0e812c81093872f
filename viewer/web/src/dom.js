/* Building the page. Text from a trace only ever enters it as text nodes, never as markup. */

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** For each redraw: even the same text would lay the page out anew. @param {string} id @param {string} text */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} colour */
export function swatch(colour, hatched = false) {
  const square = element('i', { className: hatched ? 'swatch hatched' : 'swatch' });
  square.style.backgroundColor = colour;
  return square;
}

/** @param {number} fraction @param {string} className */
export function meter(fraction, className = '') {
  const bar = element('i', { className });
  bar.style.width = `${100 * Math.min(1, fraction)}%`;
  return element('span', { className: 'meter' }, bar);
}

/** @param {[string, Child][]} pairs those without a value are left out */
export function facts(pairs) {
  return element(
    'dl',
    {},
    ...pairs.flatMap(([name, value]) =>
      value ? [element('dt', {}, name), element('dd', {}, value)] : [],
    ),
  );
}

/** @param {MouseEvent} event @param {Child[] | null} content null hides the tooltip */
export function showTooltip(event, content) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !content;
  if (!content) return;
  fill(tooltip, content);
  /** @param {number} at @param {number} size @param {number} room */
  const beside = (at, size, room) => Math.max(4, at + size + 20 > room ? at - size - 12 : at + 14);
  tooltip.style.left = `${beside(event.clientX, tooltip.offsetWidth, innerWidth)}px`;
  tooltip.style.top = `${beside(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
}

/** @param {HTMLElement} target @param {(x: number, y: number) => Child[] | null} describe */
export function attachTooltip(target, describe) {
  target.onpointermove = (event) => showTooltip(event, describe(event.offsetX, event.offsetY));
  target.onpointerleave = (event) => showTooltip(event, null);
}
