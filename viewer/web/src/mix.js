/*
 * Adds up, for one band of the screen, how much of each pixel's time each class takes, and paints
 * that mix: stacked where the band is tall enough, else as a tint with dots. Nothing is sampled.
 */

import { WORK } from './activities.js';
import {
  ABSENT,
  BASE,
  WAITING,
  WAITING_WEIGHT,
  callState,
  opaque,
  threadStates,
} from './palette.js';
import { bisect, intervalsIn } from './trace.js';

/** @import {Span, Table, Tile, TrackName} from './types.js' */
/** @import {Palette} from './palette.js' */
/** @typedef {{pixels: Uint32Array, width: number}} Bitmap */

const FULL_SHARE = 255,
  HATCH_STEP = 7;

/**
 * A threshold from 0 to 1 for each dot. Those of any short line or small area are spread evenly, so
 * a class gets its share of the dots in every row. The step across is the golden ratio, and the one
 * down keeps similar thresholds from forming lines.
 * @param {number} x @param {number} y
 */
function threshold(x, y) {
  return ((0x8000 + 40503 * x + 18219 * y) & 0xffff) / 0x10000;
}

/** Each pixel's share of each class. */
export class Mix {
  /**
   * @param {import('./trace.js').Trace} trace @param {Palette} palette
   * @param {Span} span @param {number} width in pixels
   */
  constructor(trace, palette, span, width) {
    this.trace = trace;
    this.palette = palette;
    this.span = span;
    this.width = width;
    /** The classes, and a spare one that stays empty. */
    this.depth = palette.shades.length + 1;
    this.scale = width / (span.to - span.from);
    this.sums = new Float32Array((width + 1) * this.depth);
    /** By class, whether any pixel has some of it. */
    this.present = new Uint8Array(this.depth);
  }

  clear() {
    this.sums.fill(0);
    this.present.fill(0);
  }

  /** @param {number} from @param {number} to @param {number} shade @param {number} weight */
  add(from, to, shade, weight) {
    const left = Math.max(0, (from - this.span.from) * this.scale);
    const right = Math.min(this.width, (to - this.span.from) * this.scale);
    if (right <= left) return;
    const { sums, depth } = this,
      first = left | 0,
      last = right | 0;
    this.present[shade] = 1;
    if (first === last) {
      sums[first * depth + shade] += (right - left) * weight;
      return;
    }
    sums[first * depth + shade] += (first + 1 - left) * weight;
    for (let x = first + 1; x < last; x++) sums[x * depth + shade] += weight;
    sums[last * depth + shade] += (right - last) * weight;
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
        if (stacking[i] === WAITING && room < 1) {
          // Orange and blue would blend into grey, so one of them takes the other's part.
          const below = 1 - room,
            own = Math.min(left, room),
            wins = threshold(x, top) * (below + own) < own,
            growth = 1 + own / below;
          red = wins ? below * rgb[at] : red * growth;
          green = wins ? below * rgb[at + 1] : green * growth;
          blue = wins ? below * rgb[at + 2] : blue * growth;
          if (!wins) {
            room -= own;
            left -= own;
          }
        }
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
    if (this.palette.hatched.length) this.hatch({ pixels, width }, top, bottom);
  }

  /**
   * Draws diagonal lines where most of the time is totalled.
   * @param {Bitmap} bitmap @param {number} top @param {number} bottom
   */
  hatch({ pixels, width }, top, bottom) {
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

/**
 * Paints bands too thin for a stack. A blend of two colours can pass for a third, as orange and blue
 * do for grey. So only waiting is blended, with the base, and every other class is dots of its own
 * colour. Where MPI's waiting meets OpenMP's, each dot has the tint of one of them.
 */
export class ThinMix extends Mix {
  /** A dot's side in pixels. On a dense screen single ones would blend in the eye. */
  #dot = Math.max(1, Math.round(devicePixelRatio));
  #dotColumns = Int32Array.from({ length: this.width }, (_, x) => x / this.#dot);
  /** @type {Map<Span, {left: number, binsPerPixel: number, bin: Int32Array, part: Float64Array}>} */
  #edges = new Map();

  /** Fills a list up to four classes. @param {number[]} shades */
  #four(shades) {
    return [0, 1, 2, 3].map((i) => shades[i] ?? this.depth - 1);
  }

  /**
   * The running sums of a lane's classes over its bins. They are kept, and make the cost of a redraw
   * depend on the pixels alone. A pass over the pixels is the cost, so each serves four classes.
   * @param {Table} track @param {number} lane
   */
  #integrals(track, lane) {
    const { integrals, classOf } = this.palette,
      lanes = integrals.get(track) ?? [];
    if (lanes[lane]) return lanes[lane];
    const { offset, bin, bins, state, share } = track,
      covered = new Int32Array(this.depth);
    for (let i = offset[lane]; i < offset[lane + 1]; i++) covered[classOf[state[i]]] += bins[i];
    const shades = [...covered.keys()].filter((shade) => covered[shade] && shade !== BASE);
    shades.sort((a, b) => covered[b] - covered[a]);
    const found = Array.from({ length: Math.ceil(shades.length / 4) }, (_, i) => ({
      shades: this.#four(shades.slice(4 * i)),
      from: Infinity,
      to: 0,
      before: new Float32Array(4 * (this.trace.meta.bins + 2)),
    }));
    for (let i = offset[lane]; i < offset[lane + 1]; i++) {
      const place = shades.indexOf(classOf[state[i]]);
      if (place < 0) continue;
      const integral = found[place >> 2],
        end = bin[i] + bins[i];
      integral.from = Math.min(integral.from, bin[i]);
      integral.to = Math.max(integral.to, end);
      for (let at = bin[i] + 1; at <= end; at++) integral.before[4 * at + (place & 3)] += share[i];
    }
    for (const { before } of found)
      for (let at = 4; at < before.length; at++) before[at] += before[at - 4];
    integrals.set(track, lanes);
    return (lanes[lane] = found);
  }

  /** Where each pixel begins among a tile's bins. All its lanes share that. @param {Span} node */
  #edgesIn(node) {
    let edges = this.#edges.get(node);
    if (edges) return edges;
    const { bins } = this.trace.meta,
      left = (node.from - this.span.from) * this.scale,
      binsPerPixel = bins / ((node.to - node.from) * this.scale);
    const [bin, part] = [new Int32Array(this.width + 1), new Float64Array(this.width + 1)];
    for (let x = 0; x <= this.width; x++) {
      const edge = Math.max(0, Math.min(bins, (x - left) * binsPerPixel));
      bin[x] = edge;
      part[x] = edge - bin[x];
    }
    this.#edges.set(node, (edges = { left, binsPerPixel, bin, part }));
    return edges;
  }

  /** @param {Tile} tile @param {Table} track @param {number} lane @param {number} weight */
  addSummary({ node }, track, lane, weight) {
    const { sums, depth } = this,
      { left, binsPerPixel, bin, part } = this.#edgesIn(node),
      gain = weight / binsPerPixel / FULL_SHARE;
    for (const { shades, from, to, before } of this.#integrals(track, lane)) {
      const first = Math.max(0, Math.floor(left + from / binsPerPixel)) | 0,
        end = Math.min(this.width, Math.ceil(left + to / binsPerPixel)) | 0;
      const [a, b, c, d] = shades;
      for (const shade of first < end ? shades : []) this.present[shade] = 1;
      let lastA = 0,
        lastB = 0,
        lastC = 0,
        lastD = 0;
      for (let x = first; x <= end; x++) {
        const edge = 4 * bin[x],
          within = part[x],
          at = (x - 1) * depth;
        const nextA = before[edge] + within * (before[edge + 4] - before[edge]),
          nextB = before[edge + 1] + within * (before[edge + 5] - before[edge + 1]),
          nextC = before[edge + 2] + within * (before[edge + 6] - before[edge + 2]),
          nextD = before[edge + 3] + within * (before[edge + 7] - before[edge + 3]);
        if (x > first) {
          sums[at + a] += (nextA - lastA) * gain;
          sums[at + b] += (nextB - lastB) * gain;
          sums[at + c] += (nextC - lastC) * gain;
          sums[at + d] += (nextD - lastD) * gain;
        }
        lastA = nextA;
        lastB = nextB;
        lastC = nextC;
        lastD = nextD;
      }
    }
  }

  /**
   * @param {Uint32Array} line of pixels @param {number[]} dotted the classes
   * @param {number} down the dots above it
   */
  #paintLine(line, dotted, down) {
    const { sums, depth } = this,
      { pure, tints, threadTints, threadWaiting } = this.palette,
      columns = this.#dotColumns,
      steps = tints.length - 1,
      count = dotted.length,
      [a, b, c, d] = this.#four(dotted);
    for (let x = 0, at = 0; x < line.length; x++, at += depth) {
      let others = sums[at + a] + sums[at + b] + sums[at + c] + sums[at + d];
      for (let i = 4; i < count; i++) others += sums[at + dotted[i]];
      const waiting = sums[at + WAITING],
        inThreads = sums[at + threadWaiting],
        base = 1 - waiting - inThreads - others,
        tint = WAITING_WEIGHT * waiting + inThreads,
        tinted = base > 0 ? base + tint : tint;
      let left = threshold(columns[x], down) * (others + tinted);
      if (left >= others) {
        const scale = (left - others) * tint < inThreads * tinted ? threadTints : tints;
        // Rounded up, so that the least waiting still shows.
        line[x] = scale[((steps * tint) / tinted + 0.9) | 0];
        continue;
      }
      let i = 0;
      while (i < count - 1 && (left -= sums[at + dotted[i]]) >= 0) i++;
      line[x] = pure[dotted[i]];
    }
  }

  /** @param {Bitmap} bitmap @param {number} top @param {number} bottom */
  paint({ pixels, width }, top, bottom) {
    const { present } = this,
      { stacking, hatched, threadWaiting } = this.palette;
    const dotted = stacking.filter(
      (shade) => present[shade] && shade !== BASE && shade !== WAITING && shade !== threadWaiting,
    );
    for (let y = top, line = top * width; y < bottom; y++, line += width) {
      if (y > top && y % this.#dot) pixels.copyWithin(line, line - width, line);
      else this.#paintLine(pixels.subarray(line, line + width), dotted, (y / this.#dot) | 0);
    }
    if (hatched.some((shade) => present[shade])) this.hatch({ pixels, width }, top, bottom);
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
