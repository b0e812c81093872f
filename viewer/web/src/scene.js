/* What follows from the view's settings: the filter, the rows, the colours and the geometry. */

import { GUTTER, MARGIN, clamp } from './canvas.js';
import { byId } from './dom.js';
import { Filter } from './filter.js';
import { runsOf } from './format.js';
import { sortRanks } from './order.js';
import { mpiPalette, regionPalette } from './palette.js';
import { findSlowest } from './slowest.js';
import { Totals } from './totals.js';
import { RankSet } from './trace.js';

/** @import {Span, Tile} from './types.js' */

export const RULER = 26;
/** The least heights of a row, in pixels, for a stacked mix and for text. */
export const STACKED = 6;
export const LABELLED = 13;
const TALLEST_ROW = 56;
/** A summary serves while its bins and lanes are no larger than this many pixels. */
const COARSEST = 1.25;
const MOST_TILES = 64;
/** The least height of a row for a team's threads to be drawn apart. */
const THINNEST_THREAD = 0.5;

/** @param {{name: string, time: number}[]} rows */
function namesByTime(rows) {
  return rows.sort((a, b) => b.time - a.time).map(({ name }) => name);
}

export class Scene {
  /** @type {Map<string, {key: string, value: unknown}>} */
  #memoized = new Map();
  /** @type {{location: number, time: number, call: import('./inspect.js').Call | null}} */
  #selection = { location: -1, time: -1, call: null };

  /** @param {import('./trace.js').Trace} trace @param {import('./view.js').View} view */
  constructor(trace, view) {
    this.trace = trace;
    this.view = view;
    const root = /** @type {Tile} */ (trace.cached(trace.root));
    this.whole = new Totals(trace, trace.root, new Filter(trace, view.defaults), [root]);
    this.functionRanking = namesByTime(this.whole.functions());
    this.regionRanking = namesByTime(
      this.whole.regions().map(({ name, self }) => ({ name, time: self })),
    );
    this.width = 1;
    this.height = 1;
    /** @type {import('./notice.js').Notice | null} */
    this.notice = null;
    /** @type {Span | null} what the user has measured on the ruler */
    this.measured = null;
    this.slowest = findSlowest(this, null, '');
  }

  /**
   * @template T
   * @param {string} name @param {unknown[]} inputs @param {() => T} compute
   * @returns {T}
   */
  memoize(name, inputs, compute) {
    const key = JSON.stringify(inputs);
    if (this.#memoized.get(name)?.key !== key) this.#memoized.set(name, { key, value: compute() });
    return /** @type {T} */ (this.#memoized.get(name)?.value);
  }

  /** The selected call. It takes a while to look up, and until then there is none. */
  get selected() {
    const { location, time, call } = this.#selection;
    return location === this.view.now.location && time === this.view.now.time ? call : null;
  }

  set selected(call) {
    const { location, time } = this.view.now;
    this.#selection = { location, time, call };
  }

  get filterKey() {
    const { ranks, functions, comm, tag, size } = this.view.now;
    return [ranks, functions, comm, tag, size];
  }

  get filter() {
    return this.memoize(
      'filter',
      [this.filterKey, this.view.now.by],
      () => new Filter(this.trace, this.view.now),
    );
  }

  get palettes() {
    const { colour, functions } = this.view.now;
    return this.memoize(
      'palettes',
      [colour, functions, document.documentElement.dataset.theme],
      () => ({
        mpi: mpiPalette(
          this.trace,
          this.filter,
          colour === 'function' ? this.functionRanking : null,
        ),
        regions: regionPalette(this.trace, this.regionRanking),
      }),
    );
  }

  /** The track that fills the rows. @returns {'mpi' | 'regions'} */
  get track() {
    return this.view.now.colour === 'region' ? 'regions' : 'mpi';
  }

  /** The part of a row's height that shows regions below its calls. */
  get regionShare() {
    const wanted = this.view.now.regions && this.trace.meta.regions.length && this.track === 'mpi';
    return wanted && this.window.rowHeight >= LABELLED ? 0.36 : 0;
  }

  get legend() {
    const { mpi, regions } = this.palettes;
    if (this.track === 'regions') return regions.legend();
    const legend = mpi.legend(this.window.rowHeight < STACKED);
    if (this.trace.meta.totalled)
      legend.push({
        name: this.trace.meta.detail ? 'Totalled constructs' : 'Totalled',
        colour: legend[0].colour,
        hatched: true,
      });
    return this.regionShare
      ? [
          ...legend,
          ...regions
            .legend()
            .slice(1)
            .filter(({ hatched }) => !hatched),
        ]
      : legend;
  }

  /** The ranks that are folded or unfolded against the switch. */
  get #flipped() {
    return new Set(this.view.now.flipped.split(',').filter(Boolean).map(Number));
  }

  /** Folds or unfolds a rank. @param {number} rank */
  flip(rank) {
    const flipped = this.#flipped;
    if (!flipped.delete(rank)) flipped.add(rank);
    this.view.set({ flipped: [...flipped].join(',') });
  }

  /** The location of each row, the row of each location or -1, and which ranks are unfolded. */
  get rows() {
    const { ranks, threads, flipped, hosts, order } = this.view.now,
      { rankRows } = this.trace;
    return this.memoize('rows', [ranks, threads, flipped, hosts, order], () => {
      const { flags } = this.filter.ranks,
        chosen = [...flags.keys()].filter((rank) => flags[rank]),
        sorted = sortRanks(this.trace, chosen, this.view.now);
      const others = this.#flipped;
      const open = flags.map(
        (_, rank) => +(rankRows[rank].length > 1 && threads !== others.has(rank)),
      );
      const locations = Uint32Array.from(
        sorted.flatMap((rank) => (open[rank] ? rankRows[rank] : rankRows[rank][0])),
      );
      const rowOf = new Int32Array(this.trace.rankOf.length).fill(-1);
      locations.forEach((location, row) => {
        rowOf[location] = row;
      });
      return { locations, rowOf, open, regular: sorted.every((rank, row) => rank === row) };
    });
  }

  /** Measures the timeline, which is no taller than its rows need. */
  measure() {
    const needed = RULER + TALLEST_ROW * this.rows.locations.length;
    byId('stage').style.maxHeight = `${Math.max(RULER + 2 * TALLEST_ROW, needed)}px`;
    const { clientWidth, clientHeight } = byId('timeline');
    this.width = Math.max(1, clientWidth - GUTTER - MARGIN);
    this.height = Math.max(1, clientHeight - RULER);
  }

  /** The rows on the screen, and the pixel at which each location's middle is. */
  get window() {
    const { locations, rowOf } = this.rows,
      { top, rows } = this.view.now;
    const count = clamp(Math.round(rows) || locations.length, 1, locations.length);
    const first = clamp(Math.round(top), 0, locations.length - count);
    const rowHeight = Math.min(TALLEST_ROW, this.height / count);
    /** @param {number} location */
    const yOf = (location) => RULER + (rowOf[location] - first + 0.5) * rowHeight;
    return { first, count, rowHeight, yOf, locations: locations.subarray(first, first + count) };
  }

  /** @param {number} time */
  xOf(time) {
    const { from, to } = this.view.now;
    return GUTTER + ((time - from) / (to - from)) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    const { from, to } = this.view.now;
    return from + ((x - GUTTER) / this.width) * (to - from);
  }

  /** Counted from the first row of all, with a fraction. @param {number} y */
  rowAt(y) {
    const { first, rowHeight } = this.window;
    return first + (y - RULER) / rowHeight;
  }

  /** By rank, whether its rows are drawn apart. */
  get drawnOpen() {
    const { open } = this.rows;
    if (this.window.rowHeight >= THINNEST_THREAD || this.track !== 'mpi') return open;
    return open.map((flag, rank) => +(flag && !this.trace.hasTeam(rank)));
  }

  /** The location in the row at a pixel, or -1. @param {number} y */
  locationAt(y) {
    const { locations, first } = this.window;
    return y < RULER ? -1 : (locations[Math.floor(this.rowAt(y)) - first] ?? -1);
  }

  /** The finest loaded tiles that the screen needs. Asks for those that would be better. */
  visibleTiles() {
    const { trace } = this,
      { now } = this.view,
      { locations, rowHeight } = this.window;
    const flags = new Uint8Array(trace.ranks);
    for (const location of locations) flags[trace.rankOf[location]] = 1;
    const ranks = new RankSet(flags),
      { regular, open } = this.rows;
    const [unfolded, opened] = [open, this.drawnOpen].map(
      (which) => new RankSet(flags.map((flag, rank) => flag & which[rank])),
    );
    const longest = (COARSEST * trace.meta.bins * (now.to - now.from)) / this.width;
    const queue = [/** @type {Tile} */ (trace.cached(trace.root))],
      tiles = [];
    let missing = false;
    for (let tile; (tile = queue.shift());) {
      const { node } = tile;
      const fine =
        node.to - node.from <= longest &&
        (node.threads || !opened.countIn(node.firstRank, node.endRank)) &&
        (node.group === 1 || (regular && node.group * rowHeight <= COARSEST));
      let children = fine ? [] : trace.childrenIn(node, now, ranks);
      if (tiles.length + queue.length + children.length > MOST_TILES) children = [];
      const loaded = children.flatMap((child) => trace.cached(child) ?? (trace.load(child), []));
      missing ||= children.some((child) => trace.missing.has(child));
      if (children.length && loaded.length === children.length) queue.push(...loaded);
      else tiles.push(tile);
    }
    const joined =
      opened.size < unfolded.size ||
      tiles.some(({ node }) => !node.threads && opened.countIn(node.firstRank, node.endRank));
    // A summary joins ranks with neighbouring numbers, which another order takes apart.
    const grouped = !regular && tiles.some(({ node }) => node.group > 1);
    return { tiles, missing, joined, grouped };
  }

  /**
   * @param {number} factor above 1 shows more rows
   * @param {number} fixed a fraction of the height
   */
  zoomRows(factor, fixed = 0.5) {
    const { first, count } = this.window,
      all = this.rows.locations.length;
    const wanted = factor > 1 ? Math.ceil(count * factor) : Math.floor(count * factor);
    const rows = clamp(wanted, Math.min(all, Math.floor(this.height / TALLEST_ROW) || 1), all);
    this.view.set(
      rows === all ? { top: 0, rows: 0 } : { top: first + fixed * (count - rows), rows },
    );
  }

  /** @param {number} rows */
  scrollRows(rows) {
    const last = this.rows.locations.length - this.window.count;
    this.view.set({ top: clamp(clamp(this.view.now.top, 0, last) + rows, 0, last) });
  }

  /** Begins a jump to a rank. If the filter leaves it out, it is added. @param {number} rank */
  #admit(rank) {
    this.notice = { isJump: true };
    this.view.set({ wide: false }); // or the matrix would hide it
    const { flags } = this.filter.ranks;
    if (flags[rank]) return;
    // Written anew, since not all that the field takes can be continued: "[0-3]".
    const ranks = [...flags.keys()].filter((other) => flags[other] || other === rank);
    this.view.set({ ranks: runsOf(ranks).join(', ') });
    this.notice.text = `The Ranks filter left out rank ${rank}. It was added, and the figures now include it.`;
  }

  /**
   * Selects a row or a call, and brings it on the screen large enough to read.
   * @param {number} location @param {number} time -1 for no call
   * @param {Span | null} span to zoom to; without one the view only moves if it must
   */
  reveal(location, time = -1, span = null) {
    const { view, trace } = this;
    const rank = trace.rankOf[location];
    if (!trace.isLeader(location) && !this.rows.open[rank]) this.flip(rank);
    this.#admit(rank);
    this.measure();
    const { first, count, rowHeight } = this.window,
      row = this.rows.rowOf[location];
    const rows = rowHeight < STACKED ? Math.floor(this.height / 16) : count;
    const inSight = rows === count && row >= first && row < first + count;
    const { from, to } = view.now,
      half = (to - from) / 2;
    const moved =
      time >= 0 && (time < from || time > to) ? { from: time - half, to: time + half } : {};
    view.set({
      location,
      time,
      ...(span ?? moved),
      ...(inSight ? {} : { top: row - rows / 2, rows }),
    });
  }

  /** Zooms to a span of a rank's threads. @param {number} rank @param {Span} span */
  revealThreads(rank, span) {
    const { view, trace } = this,
      own = trace.rankRows[rank];
    this.#admit(rank);
    if (own.length > 1 && !this.rows.open[rank]) this.flip(rank);
    this.measure();
    const { first, count, rowHeight } = this.window,
      top = this.rows.rowOf[own[0]];
    const inSight = rowHeight >= LABELLED && top >= first && top + own.length <= first + count;
    view.set({
      location: own[0],
      time: -1,
      ...span,
      ...(inSight ? {} : { top, rows: Math.max(own.length, Math.floor(this.height / 24)) }),
    });
  }
}
