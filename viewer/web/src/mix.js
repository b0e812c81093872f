/*
 * Adds up, for one band of the screen, how much of each pixel's time each class takes, and paints
 * that mix: stacked where the band is tall enough, else as one blended colour. Nothing is sampled.
 */

import { WORK } from './activities.js';
import { ABSENT, BASE, callState, threadStates } from './palette.js';
import { bisect, intervalsIn } from './trace.js';

/** @import {Span, Table, Tile, TrackName} from './types.js' */
/** @import {Palette} from './palette.js' */
/** @typedef {{pixels: Uint32Array, width: number}} Bitmap */

const FULL_SHARE = 255,
  HATCH_STEP = 7;

/** @param {number} red @param {number} green @param {number} blue */
export function opaque(red, green, blue) {
  return 0xff000000 | ((blue + 0.5) << 16) | ((green + 0.5) << 8) | (red + 0.5);
}

/** Each pixel's share of each class. */
export class Mix {
  /**
   * @param {import('./trace.js').Trace} trace @param {Palette} palette
   * @param {Span} span @param {number} width in pixels
   */
  constructor(trace, palette, span, width, depth = palette.shades.length) {
    this.trace = trace;
    this.palette = palette;
    this.span = span;
    this.width = width;
    this.depth = depth;
    this.scale = width / (span.to - span.from);
    this.sums = new Float32Array((width + 1) * depth);
  }

  clear() {
    this.sums.fill(0);
  }

  /** @param {number} x @param {number} shade @param {number} amount */
  accumulate(x, shade, amount) {
    this.sums[x * this.depth + shade] += amount;
  }

  /** @param {number} from @param {number} to @param {number} shade @param {number} weight */
  add(from, to, shade, weight) {
    const left = Math.max(0, (from - this.span.from) * this.scale);
    const right = Math.min(this.width, (to - this.span.from) * this.scale);
    if (right <= left) return;
    const first = left | 0,
      last = right | 0;
    if (first === last) {
      this.accumulate(first, shade, (right - left) * weight);
      return;
    }
    this.accumulate(first, shade, (first + 1 - left) * weight);
    for (let x = first + 1; x < last; x++) this.accumulate(x, shade, weight);
    this.accumulate(last, shade, (right - last) * weight);
  }

  /**
   * Adds the mean of some rows. A rank that is not open shows the mean of its OpenMP threads, and
   * so does each of them in a summary that lacks their lanes.
   * @param {Tile[]} tiles @param {TrackName} name @param {Uint32Array} locations
   * @param {Uint8Array} [open] by rank
   */
  addRows(tiles, name, locations, open) {
    const { trace } = this,
      each = 1 / locations.length,
      teams = name === 'mpi' && trace.hasTeams;
    const lowest = trace.rankOf[locations.reduce((a, b) => Math.min(a, b))];
    const highest = trace.rankOf[locations.reduce((a, b) => Math.max(a, b))];
    for (const tile of tiles) {
      const { node } = tile;
      if (node.firstRank > highest || node.endRank <= lowest) continue;
      /** @param {number} location */
      const laneOf = (location) =>
        trace.laneOf(
          node,
          teams
            ? trace.drawnAs(location, node.threads && !!open?.[trace.rankOf[location]])
            : location,
        );
      for (let row = 0, end = 1; row < locations.length; row = end++) {
        const lane = laneOf(locations[row]),
          rank = trace.rankOf[locations[row]];
        if (lane < 0) {
          if (rank >= node.firstRank && rank < node.endRank)
            this.add(node.from, node.to, ABSENT, each);
          continue;
        }
        while (end < locations.length && laneOf(locations[end]) === lane) end++;
        const track = teams && node.threads && !open?.[rank] && trace.hasTeam(rank) ? 'team' : name;
        if (tile.leaf) this.#addLane(tile, track, lane, (end - row) * each);
        else this.addSummary(tile, tile.tables[track], lane, (end - row) * each);
      }
    }
  }

  /** @param {Tile} tile @param {string} name @param {number} lane @param {number} weight */
  #addLane(tile, name, lane, weight) {
    const { node, tables } = tile,
      { born, died } = tables.lives;
    if (name !== 'team') this.#addIntervals(tile, name, lane, weight);
    const shares = tables[name === 'mpi' ? 'activities' : name];
    if (shares?.state) this.#addShares(node, shares, lane, weight);
    if (name !== 'path') this.#addTotalled(tile, name, lane, weight);
    this.add(node.from, Math.min(born[lane], node.to), ABSENT, weight);
    this.add(Math.max(died[lane], node.from), node.to, ABSENT, weight);
  }

  /**
   * Adds intervals that are part compute, part OpenMP's waiting, and part a state of their own.
   * @param {Span} node @param {Table} table @param {number} lane @param {number} weight
   */
  #addShares(node, table, lane, weight) {
    const { start, length, work, waiting, state, kind } = table,
      { classOf } = this.palette;
    const waitClass = classOf[threadStates(this.trace).waiting];
    const [first, end] = intervalsIn(table, lane, this.span);
    for (let i = first; i < end; i++) {
      if (kind?.[i] === WORK) continue;
      const from = Math.max(start[i], node.from),
        to = Math.min(start[i] + length[i], node.to);
      if (waiting[i]) this.add(from, to, waitClass, (weight * waiting[i]) / length[i]);
      this.add(from, to, classOf[state[i]], weight * (1 - (work[i] + waiting[i]) / length[i]));
    }
  }

  /** @param {Tile} tile @param {string} name @param {number} lane @param {number} weight */
  #addTotalled({ node, tables }, name, lane, weight) {
    const { start, length, what: unrecorded, mpi } = tables.totalled,
      { classOf } = this.palette,
      { totalledMpi, totalled } = threadStates(this.trace);
    const rest = classOf[name === 'regions' ? 1 + this.trace.meta.regions.length : totalled];
    const [first, end] = intervalsIn(tables.totalled, lane, this.span);
    for (let i = first; i < end; i++) {
      const from = Math.max(start[i], node.from),
        to = Math.min(start[i] + length[i], node.to),
        share = name === 'regions' ? 0 : mpi[i] / length[i];
      if (share) this.add(from, to, classOf[totalledMpi], weight * share);
      this.add(from, to, unrecorded[i] ? ABSENT : rest, weight * (1 - share));
    }
  }

  /** @param {Tile} tile @param {string} name @param {number} lane @param {number} weight */
  #addIntervals({ node, tables }, name, lane, weight) {
    const { start, length, what, wait } = tables[name],
      { classOf } = this.palette;
    const { sites, detail } = this.trace.meta;
    const [first, end] = intervalsIn(tables[name], lane, this.span);
    for (let i = first; i < end; i++) {
      let from = Math.max(start[i], node.from),
        state = what[i] + 1;
      const to = Math.min(start[i] + length[i], node.to);
      if (name === 'mpi') {
        if (detail && this.trace.isTotalled(what[i])) continue;
        state = callState(sites[what[i]].function, false);
        const waitEnd = Math.min(start[i] + wait[i], to);
        if (waitEnd > from) {
          this.add(from, waitEnd, classOf[state + 1], weight);
          from = waitEnd;
        }
      }
      this.add(from, to, classOf[state], weight);
    }
  }

  /** @param {Tile} tile @param {Table} track @param {number} lane @param {number} weight */
  addSummary({ node }, { offset, bin, bins, state, share }, lane, weight) {
    const step = (node.to - node.from) / this.trace.meta.bins,
      { classOf } = this.palette;
    const lastBin = (this.span.to - node.from) / step;
    const end = bisect(offset[lane], offset[lane + 1], (i) => bin[i] > lastBin);
    for (let i = offset[lane]; i < end; i++) {
      const from = node.from + bin[i] * step;
      this.add(from, from + bins[i] * step, classOf[state[i]], (weight * share[i]) / FULL_SHARE);
    }
  }

  /** The share of every class in a pixel. @param {number} x */
  shares(x) {
    const shares = this.sums.subarray(x * this.depth, (x + 1) * this.depth);
    shares[BASE] = 0;
    shares[BASE] = Math.max(0, 1 - shares.reduce((sum, share) => sum + share));
    return shares;
  }

  /** @param {Bitmap} bitmap @param {number} top @param {number} bottom */
  paint({ pixels, width }, top, bottom) {
    const { sums, depth } = this,
      { stacking, rgb } = this.palette,
      height = bottom - top;
    for (let x = 0; x < width; x++) {
      let covered = 0;
      for (let shade = BASE + 1; shade < depth; shade++) covered += sums[x * depth + shade];
      sums[x * depth + BASE] = Math.max(0, 1 - covered);
      const tall = height / Math.max(1, covered) + 1e-3;
      let y = bottom - 1,
        room = 1,
        red = 0,
        green = 0,
        blue = 0;
      for (let i = 0; i < stacking.length; i++) {
        const at = 3 * stacking[i];
        let left = sums[x * depth + stacking[i]] * tall;
        if (left === 0) continue;
        // A pixel where classes meet gets their blend, so that the smallest share still shows.
        if (left >= room && y >= top) {
          pixels[y-- * width + x] = opaque(
            red + room * rgb[at],
            green + room * rgb[at + 1],
            blue + room * rgb[at + 2],
          );
          const pure = opaque(rgb[at], rgb[at + 1], rgb[at + 2]);
          for (left -= room; left >= 1 && y >= top; left--) pixels[y-- * width + x] = pure;
          room = 1;
          red = green = blue = 0;
        }
        room -= left;
        red += left * rgb[at];
        green += left * rgb[at + 1];
        blue += left * rgb[at + 2];
      }
    }
    if (this.palette.hatched.length) this.#hatch({ pixels, width }, top, bottom);
  }

  /**
   * Draws diagonal lines where most of the time is totalled.
   * @param {Bitmap} bitmap @param {number} top @param {number} bottom
   */
  #hatch({ pixels, width }, top, bottom) {
    const step = Math.round(HATCH_STEP * devicePixelRatio);
    for (let x = 0; x < width; x++) {
      let share = 0;
      for (const shade of this.palette.hatched) share += this.sums[x * this.depth + shade];
      if (share < 0.5) continue;
      for (let y = top + step - 1 - ((x + top) % step); y < bottom; y += step) {
        // An eighth of the way to black or, from a dark green channel, to white.
        const pixel = pixels[y * width + x];
        pixels[y * width + x] +=
          pixel & 0x8000 ? -((pixel >>> 3) & 0x1f1f1f) : (~pixel >>> 3) & 0x1f1f1f;
      }
    }
  }
}

/** Keeps only each pixel's colour, as its difference from the base's: quick for many thin rows. */
export class Blend extends Mix {
  /**
   * @param {import('./trace.js').Trace} trace @param {Palette} palette
   * @param {Span} span @param {number} width
   */
  constructor(trace, palette, span, width) {
    super(trace, palette, span, width, 3);
    this.tints = palette.rgb.map((value, at) => value - palette.rgb[3 * BASE + (at % 3)]);
  }

  /** @param {number} x @param {number} shade @param {number} amount */
  accumulate(x, shade, amount) {
    const { sums, tints } = this;
    sums[3 * x] += tints[3 * shade] * amount;
    sums[3 * x + 1] += tints[3 * shade + 1] * amount;
    sums[3 * x + 2] += tints[3 * shade + 2] * amount;
  }

  /**
   * The running sum of a lane's colours over its bins. It is kept, and makes the cost of a redraw
   * depend on the pixels alone.
   * @param {Table} track @param {number} lane
   */
  #integral(track, lane) {
    const { blended, classOf } = this.palette,
      { tints } = this,
      lanes = blended.get(track) ?? [];
    if (lanes[lane]) return lanes[lane];
    const { offset, bin, bins, state, share } = track;
    const integral = new Float32Array(3 * (this.trace.meta.bins + 2));
    for (let i = offset[lane]; i < offset[lane + 1]; i++) {
      const tint = 3 * classOf[state[i]],
        amount = share[i] / FULL_SHARE;
      for (let at = 3 * bin[i] + 3, end = at + 3 * bins[i]; at < end; at += 3) {
        integral[at] += tints[tint] * amount;
        integral[at + 1] += tints[tint + 1] * amount;
        integral[at + 2] += tints[tint + 2] * amount;
      }
    }
    for (let at = 3; at < integral.length; at++) integral[at] += integral[at - 3];
    blended.set(track, lanes);
    return (lanes[lane] = integral);
  }

  /** @param {Tile} tile @param {Table} track @param {number} lane @param {number} weight */
  addSummary({ node }, track, lane, weight) {
    const integral = this.#integral(track, lane),
      { sums } = this,
      { bins } = this.trace.meta;
    const left = (node.from - this.span.from) * this.scale;
    const right = (node.to - this.span.from) * this.scale;
    const binsPerPixel = bins / (right - left),
      gain = weight / binsPerPixel;
    const first = Math.max(0, Math.floor(left)),
      end = Math.min(this.width, Math.ceil(right));
    let red = 0,
      green = 0,
      blue = 0;
    for (let x = first; x <= end; x++) {
      const edge = Math.max(0, Math.min(bins, (x - left) * binsPerPixel));
      const at = 3 * (edge | 0),
        part = edge - (edge | 0);
      const nextRed = integral[at] + part * (integral[at + 3] - integral[at]);
      const nextGreen = integral[at + 1] + part * (integral[at + 4] - integral[at + 1]);
      const nextBlue = integral[at + 2] + part * (integral[at + 5] - integral[at + 2]);
      if (x > first) {
        sums[3 * x - 3] += (nextRed - red) * gain;
        sums[3 * x - 2] += (nextGreen - green) * gain;
        sums[3 * x - 1] += (nextBlue - blue) * gain;
      }
      red = nextRed;
      green = nextGreen;
      blue = nextBlue;
    }
  }

  /** @param {Bitmap} bitmap @param {number} top @param {number} bottom */
  paint({ pixels, width }, top, bottom) {
    const { sums } = this,
      [red, green, blue] = this.palette.rgb,
      line = top * width;
    /** @param {number} value */
    const byte = (value) => (value < 0 ? 0 : value > 255 ? 255 : value);
    for (let x = 0; x < width; x++) {
      pixels[line + x] = opaque(
        byte(red + sums[3 * x]),
        byte(green + sums[3 * x + 1]),
        byte(blue + sums[3 * x + 2]),
      );
    }
    for (let y = top + 1; y < bottom; y++) pixels.copyWithin(y * width, line, line + width);
  }
}

/** Kept between redraws: on a dense screen it is large. */
let image = new ImageData(1, 1);

/**
 * Paints an area of a canvas pixel by pixel.
 * @param {CanvasRenderingContext2D} ctx
 * @param {{left: number, top: number, width: number, height: number}} area in CSS pixels
 * @param {number} background
 * @param {(bitmap: Bitmap, height: number) => void} paint
 */
export function paintPixels(ctx, area, background, paint) {
  const [left, top, width, height] = [area.left, area.top, area.width, area.height].map((length) =>
    Math.round(length * devicePixelRatio),
  );
  if (width < 1 || height < 1) return;
  if (image.width !== width || image.height !== height) image = new ImageData(width, height);
  paint({ pixels: new Uint32Array(image.data.buffer).fill(background), width }, height);
  ctx.putImageData(image, left, top);
}
