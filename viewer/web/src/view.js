/*
 * What the user is looking at. Every panel draws from it, the URL's fragment mirrors it, and Back
 * undoes any change to it.
 */

import { clamp } from './canvas.js';
import { ViewHistory } from './history.js';

/** @import {Span} from './types.js' */

const DEFAULTS = {
  from: 0,
  to: 0,
  top: 0,
  rows: 0, // no count of rows shows them all
  colour: 'group',
  arrows: true,
  collectives: true,
  path: false,
  regions: true,
  threads: false,
  flipped: '', // the ranks that are folded or unfolded against that
  hosts: false,
  order: 'rank',
  ranks: '',
  functions: '',
  comm: '',
  tag: '',
  size: '',
  location: -1,
  time: -1, // the selection: a row, and the moment of a call in it
  search: '',
  match: '', // the result of the search that was chosen
  tab: 'functions',
  measure: 'bytes',
  scale: 'linear',
  by: 'rank',
  wide: false, // the matrix fills the window
  matrix: '', // its zoom
  pair: '', // the pair of ranks that is chosen in it
  theme: '',
};

/** @typedef {typeof DEFAULTS} Settings */

const TIMES = ['from', 'to', 'time'];
/** So many rows can still be told apart on a small screen. */
const MOST_OPEN_ROWS = 48;
const NARROWEST_SECONDS = 1e-8;

export class View {
  /** @param {import('./trace.js').Trace} trace */
  constructor(trace) {
    this.trace = trace;
    const { sites, regions, listeners, constructs } = trace.meta,
      { from, to } = trace.root;
    const { isHybrid } = trace,
      named = new Set(constructs.map(({ name }) => name));
    this.defaults = {
      ...DEFAULTS,
      from,
      to,
      colour: regions.length && !sites.length && !isHybrid ? 'region' : 'group',
      threads:
        (isHybrid || listeners.includes(true)) && trace.rankRows.flat().length <= MOST_OPEN_ROWS,
      // The rows name constructs themselves.
      regions: !isHybrid || regions.some(({ name }) => !named.has(name) && !/^!\$omp /.test(name)),
    };
    this.now = this.defaults;
    this.onChange = () => {};
    this.history = new ViewHistory(this);
  }

  /** @param {Partial<Settings>} changes */
  set(changes) {
    const next = { ...this.now, ...changes },
      { root, length, meta } = this.trace;
    if ('from' in changes || 'to' in changes) {
      const narrowest = Math.min(length, Math.max(4, NARROWEST_SECONDS * meta.ticksPerSecond));
      const span = clamp(next.to - next.from, narrowest, length);
      next.from = clamp((next.from + next.to - span) / 2, root.from, root.to - span);
      next.to = next.from + span;
    }
    // Calls begin and end on ticks, so halves tell them apart, and come back from a URL exactly.
    next.time = Math.round(2 * next.time) / 2;
    this.now = next;
    this.onChange();
  }

  back() {
    this.history.back();
  }

  reset() {
    this.set({ from: this.defaults.from, to: this.defaults.to, top: 0, rows: 0 });
  }

  /** @param {number} factor above 1 zooms out @param {number} fixed a fraction of the width */
  zoom(factor, fixed = 0.5) {
    const { from, to } = this.now,
      pivot = from + fixed * (to - from);
    this.set({ from: pivot - (pivot - from) * factor, to: pivot + (to - pivot) * factor });
  }

  /** @param {number} widths */
  pan(widths) {
    const { from, to } = this.now,
      shift = widths * (to - from);
    this.set({ from: from + shift, to: to + shift });
  }

  get zoomed() {
    return this.now.to - this.now.from < this.trace.length;
  }

  /** The settings that differ from the defaults, as the URL has them. */
  get fragment() {
    const fragment = new URLSearchParams(),
      digits = Math.max(10, Math.ceil(Math.log10(this.trace.meta.ticksPerSecond)) + 1);
    for (const [name, value] of Object.entries(this.now)) {
      if (value === this.defaults[/** @type {keyof Settings} */ (name)]) continue;
      if (typeof value !== 'number') fragment.set(name, `${value}`);
      else if (TIMES.includes(name))
        fragment.set(name, `${+this.trace.seconds(value).toFixed(digits)}`);
      else fragment.set(name, `${+value.toFixed(2)}`);
    }
    return `${fragment}`;
  }

  /** @param {string} saved a fragment */
  restore(saved) {
    const fragment = new URLSearchParams(saved);
    const settings = Object.entries(this.defaults).map(([name, usual]) => {
      const text = fragment.get(name);
      if (text === null) return [name, usual];
      if (typeof usual !== 'number')
        return [name, typeof usual === 'string' ? text : text === 'true'];
      const value = Number(text) * (TIMES.includes(name) ? this.trace.meta.ticksPerSecond : 1);
      return [name, Number.isFinite(value) ? value : usual];
    });
    const restored = /** @type {Settings} */ (Object.fromEntries(settings));
    if (!(restored.location in this.trace.rankOf)) restored.location = -1;
    if (restored.to <= restored.from)
      Object.assign(restored, { from: this.defaults.from, to: this.defaults.to });
    this.set(restored);
  }
}

/** A span with room on both sides. @param {Span} span @param {number} share of its length */
export function padded({ from, to }, share) {
  return { from: from - share * (to - from), to: to + share * (to - from) };
}
