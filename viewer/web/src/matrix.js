/*
 * The message matrix as a heat map: senders down, receivers across. Where there are more pairs
 * than room, a cell shows its heaviest: in a sum, many light pairs would outweigh a heavy one.
 */

import { channels, clamp, prepare, roundStep, themed } from './canvas.js';
import { element, facts } from './dom.js';
import { shortHosts } from './hosts.js';
import { measureOf, trafficFacts } from './pairs.js';
import { bisect } from './trace.js';

/** @import {Pair, Pairs} from './pairs.js' */
/** @import {Scene} from './scene.js' */
/** @typedef {{row: number, column: number, side: number}} Square of places on the axis */

const LEFT = 58,
  TOP = 34,
  SCALE_WIDTH = 96,
  HEAT_STOPS = 5,
  HOST_CHARACTERS = 12;
/** The least sides of a cell, in pixels: to be seen, to have a border, and to have a label. */
const VISIBLE = 3,
  BORDERED = 8,
  LABELLED = 34;
const FEWEST_CELLS = 2;

/** @param {number[][]} stops @param {number} level from 0 to 1 @returns {number[]} */
function heat(stops, level) {
  const place = clamp(level, 0, 1) * (stops.length - 1),
    low = Math.min(stops.length - 2, Math.floor(place));
  return stops[low].map((value, i) =>
    Math.round(value + (place - low) * (stops[low + 1][i] - value)),
  );
}

/** One drawing of the matrix, which knows what lies at each pixel. */
export class Matrix {
  /** @param {Scene} scene @param {Pairs} pairs @param {HTMLCanvasElement} canvas */
  constructor(scene, pairs, canvas) {
    this.scene = scene;
    this.pairs = pairs;
    this.measure = measureOf(scene);
    this.labels = pairs.keys.map((key) =>
      pairs.noun === 'node' ? shortHosts(scene, HOST_CHARACTERS)[key] : `${key}`,
    );
    const longest = this.labels.reduce((a, b) => (b.length < a.length ? a : b));
    this.labelWidth = Math.ceil(prepare(canvas).ctx.measureText(longest).width);
    this.left = Math.max(LEFT, this.labelWidth + 14);
    const height = Math.max(64, canvas.clientHeight - TOP - 4);
    canvas.style.width = `${this.left + height + SCALE_WIDTH}px`;
    this.surface = prepare(canvas);
    /** The side of the plot. */
    this.pixels = clamp(this.surface.width - this.left - SCALE_WIDTH, 1, height);
    this.square = this.#squareOf(scene.view.now.matrix);
    /** The places along a cell. */
    this.each = 2 ** Math.max(0, Math.ceil(Math.log2((VISIBLE * this.square.side) / this.pixels)));
    this.count = Math.ceil(this.square.side / this.each);
    /** @type {(Pair | undefined)[]} the heaviest of each cell, row by row */
    this.cells = Array(this.count ** 2);
    /** The scale is that of the whole matrix, so that a pair keeps its colour. */
    this.most = 0;
    this.least = Infinity;
    for (const pair of pairs.apartFor(this.measure.name)) this.#enter(pair);
    for (const pair of pairs.all) this.#enter(pair);
    this.logarithmic = scene.view.now.scale === 'log';
    this.least = this.logarithmic ? Math.min(this.least, this.most / 10) : 0;
  }

  /** @param {Pair} pair */
  #enter(pair) {
    const { square, each, count, cells, pairs } = this,
      weight = pairs.weight(pair, this.measure.name);
    this.most = Math.max(this.most, weight);
    if (weight) this.least = Math.min(this.least, weight);
    const top = pair.row - square.row,
      left = pair.column - square.column;
    if (Math.max(top, left) >= square.side || Math.min(top, left) <= -pair.size) return;
    const bottom = Math.min(count, (top + pair.size) / each),
      right = Math.min(count, (left + pair.size) / each);
    for (let row = Math.max(0, Math.floor(top / each)); row < bottom; row++)
      for (let column = Math.max(0, Math.floor(left / each)); column < right; column++) {
        const other = cells[row * count + column];
        if (!other || weight > pairs.weight(other, this.measure.name))
          cells[row * count + column] = pair;
      }
  }

  /** @param {Square} square @returns {Square} the nearest that lies in the matrix */
  #inside({ row, column, side }) {
    const { length } = this.pairs.keys,
      kept = clamp(Math.round(side), Math.min(length, FEWEST_CELLS), length);
    const [top, left] = [row, column].map((place) => clamp(Math.round(place), 0, length - kept));
    return { row: top, column: left, side: kept };
  }

  /** @param {string} setting as settingOf() wrote it */
  #squareOf(setting) {
    const { keys, noun } = this.pairs,
      match = new RegExp(`^${noun}-(\\d+)-(\\d+)-(\\d+)$`).exec(setting);
    if (!match) return { row: 0, column: 0, side: keys.length };
    const [row, column] = [match[1], match[2]].map((key) =>
      bisect(0, keys.length, (place) => keys[place] >= +key),
    );
    return this.#inside({ row, column, side: +match[3] });
  }

  /** It names ranks and not places, which change with the filter. @param {Square} square */
  settingOf(square) {
    const { keys, noun } = this.pairs,
      { row, column, side } = this.#inside(square);
    return side === keys.length ? '' : [noun, keys[row], keys[column], side].join('-');
  }

  /** The same for the chosen pair. @param {Pair} pair */
  nameOf({ row, column }) {
    const { keys, noun } = this.pairs;
    return [noun, keys[row], keys[column]].join('-');
  }

  /** A pixel as fractions of the plot, down and across. @param {number} x @param {number} y */
  fractionsAt(x, y) {
    return [y - TOP, x - this.left].map((at) => at / this.pixels);
  }

  /**
   * @param {number} factor above 1 zooms out
   * @param {number[]} fixed fractions of the plot, at which the pair stays the same
   * @returns {Square}
   */
  zoomed(factor, fixed = [0.5, 0.5]) {
    const { square } = this,
      wanted = (factor > 1 ? Math.ceil : Math.floor)(square.side * factor),
      { side } = this.#inside({ ...square, side: wanted });
    const [down, across] = fixed
      .map((fraction) => clamp(fraction, 0, 0.9999))
      .map((fraction) => Math.floor(fraction * square.side) - Math.floor(fraction * side));
    return { row: square.row + down, column: square.column + across, side };
  }

  /** @param {number} down @param {number} across in sides of the plot @returns {Square} */
  panned(down, across) {
    const { row, column, side } = this.square;
    return { row: row + down * side, column: column + across * side, side };
  }

  /** A square in which a pair can be read; this one, if it will do. @param {Pair} pair @returns {Square} */
  around({ row, column, size }) {
    const { square } = this,
      side = Math.min(square.side, size * Math.max(5, Math.floor(this.pixels / LABELLED)));
    const inSight = [row - square.row, column - square.column].every((at) => at >= 0 && at < side);
    const before = (side - size) >> 1;
    return inSight && side === square.side
      ? square
      : { row: row - before, column: column - before, side };
  }

  /** The first places of the cell at a pixel, and its pair. @param {number} x @param {number} y */
  cellAt(x, y) {
    const { square, each, count } = this,
      fractions = this.fractionsAt(x, y);
    if (!this.pairs.known || fractions.some((fraction) => fraction < 0 || fraction >= 1))
      return null;
    const [down, across] = fractions.map((fraction) => Math.floor((fraction * square.side) / each));
    return {
      row: square.row + down * each,
      column: square.column + across * each,
      pair: this.cells[down * count + across],
    };
  }

  /** @param {number} x @param {number} y */
  describe(x, y) {
    const { pairs, each, square } = this,
      cell = this.cellAt(x, y);
    if (!cell) return null;
    const { pair } = cell,
      [senders, receivers] = /** @type {const} */ (['row', 'column']).map((axis) =>
        pairs.label(cell[axis], Math.min(each, square[axis] + square.side - cell[axis])),
      );
    const ends = `${pairs.noun}${each > 1 ? 's' : ''} ${senders} to ${receivers}`;
    if (!pair) return [element('b', {}, `From ${ends}`), 'No messages'];
    return [
      element('b', {}, `From ${pairs.name(pair.row, pair.column, pair.size)}`),
      pair.size > 1 && element('p', {}, 'All their pairs together'),
      each > pair.size && element('p', {}, `The heaviest from ${ends}`),
      facts(trafficFacts(pairs.totals, pair)),
    ];
  }

  /** What a cell stands for. */
  get caption() {
    const { each, pairs } = this;
    if (!pairs.known) return '';
    if (pairs.size > 1)
      return `A cell is the mean pair of ${pairs.size} by ${pairs.size} ranks${
        pairs.apartFor(this.measure.name).length ? ', or a heavy one' : ', and may hide a heavy one'
      }`;
    return each > 1
      ? `A cell is the heaviest of ${each} by ${each} pairs of ${pairs.noun}s`
      : `A cell is one pair of ${pairs.noun}s`;
  }

  draw() {
    const { ctx, width } = this.surface,
      stops = Array.from({ length: HEAT_STOPS }, (_, stop) => channels(themed(`heat-${stop}`)));
    ctx.fillStyle = themed('page');
    ctx.fillRect(this.left, TOP, this.pixels, this.pixels);
    ctx.save();
    ctx.beginPath();
    ctx.rect(this.left, TOP, this.pixels, this.pixels);
    ctx.clip();
    this.#drawCells(stops);
    this.#drawChoices();
    ctx.restore();
    this.#drawAxes();
    ctx.textAlign = 'left';
    ctx.fillText(this.caption, 0, 7, width);
    if (this.most) this.#drawScale(stops);
  }

  /** An image with a pixel for each cell is much faster than a rectangle for each. @param {number[][]} stops */
  #drawCells(stops) {
    const { count, most, least, left, pixels } = this,
      { ctx } = this.surface;
    const shades = Array.from({ length: 256 }, (_, shade) => [...heat(stops, shade / 255), 255]);
    const image = new ImageData(count, count);
    this.cells.forEach((pair, cell) => {
      const weight = pair ? this.pairs.weight(pair, this.measure.name) : 0;
      const level =
        weight &&
        (this.logarithmic ? Math.log(weight / least) / Math.log(most / least) : weight / most);
      image.data.set(shades[Math.round(255 * level)], 4 * cell);
    });
    const small = element('canvas', { width: count, height: count }),
      cell = (this.each * pixels) / this.square.side;
    small.getContext('2d')?.putImageData(image, 0, 0);
    ctx.imageSmoothingEnabled = false;
    ctx.drawImage(small, left, TOP, count * cell, count * cell);
    ctx.fillStyle = themed('surface');
    for (let line = 1; line < count && cell >= BORDERED; line++) {
      ctx.fillRect(left + Math.round(line * cell) - 1, TOP, 1, pixels);
      ctx.fillRect(left, TOP + Math.round(line * cell) - 1, pixels, 1);
    }
  }

  /** Outlines the selected rank's row, and the chosen pair. */
  #drawChoices() {
    const { scene, pairs, square, each, left, pixels } = this,
      { ctx } = this.surface;
    const cell = (each * pixels) / square.side;
    /** @param {number} place @param {number} first */
    const edge = (place, first) => Math.floor((place - first) / each) * cell;
    const selected = pairs.placeOf[scene.trace.rankOf[scene.view.now.location]];
    ctx.strokeStyle = themed('muted');
    if (selected >= 0)
      ctx.strokeRect(left - 1, TOP + edge(selected, square.row) - 0.5, pixels + 2, cell + 1);
    const [noun, ...ends] = scene.view.now.pair.split('-'),
      [row, column] = ends.map((key) => pairs.keys.indexOf(+key));
    if (noun !== pairs.noun || !(row >= 0 && column >= 0)) return;
    const size = pairs
      .apartFor(this.measure.name)
      .some((pair) => pair.row === row && pair.column === column)
      ? 1
      : pairs.size;
    // Around a small cell, which it would cover, and within a large one.
    const outset = cell < BORDERED ? 1 : -1,
      side = Math.ceil(size / each) * cell + 2 * outset;
    Object.assign(ctx, { strokeStyle: themed('waiting'), lineWidth: 2 });
    ctx.strokeRect(
      left + edge(column, square.column) - outset,
      TOP + edge(row, square.row) - outset,
      side,
      side,
    );
  }

  #drawAxes() {
    const { square, labels, left, pixels } = this,
      { ctx } = this.surface;
    const step = pixels / square.side,
      [down, across] = [14, this.labelWidth + 6].map((room) => Math.max(1, roundStep(room / step)));
    ctx.fillStyle = themed('muted');
    for (let place = 0; place < square.side; place++) {
      const middle = (place + 0.5) * step;
      if ((square.row + place) % down === 0) {
        ctx.textAlign = 'right';
        ctx.fillText(labels[square.row + place], left - 6, TOP + Math.max(4, middle), left - 6);
        ctx.fillRect(left - 3, Math.floor(TOP + middle), 3, 1);
      }
      if ((square.column + place) % across === 0) {
        ctx.textAlign = 'center';
        ctx.fillText(labels[square.column + place], left + middle, TOP - 9);
        ctx.fillRect(Math.floor(left + middle), TOP - 3, 1, 3);
      }
    }
    ctx.textAlign = 'left';
    ctx.fillText('from \\ to', 0, TOP - 9);
  }

  /** @param {number[][]} stops */
  #drawScale(stops) {
    const { most, least, pixels } = this,
      { ctx } = this.surface,
      x = this.left + pixels + 14;
    const ticks = [most, this.logarithmic ? Math.sqrt(most * least) : most / 2, least];
    ctx.fillText(this.measure.name, x + 16, TOP - 9);
    ticks.forEach((value, i) =>
      ctx.fillText(this.measure.format(value), x + 16, TOP + 6 + (i * (pixels - 12)) / 2),
    );
    for (let y = 0; y < pixels; y++) {
      ctx.fillStyle = `rgb(${heat(stops, 1 - y / pixels)})`;
      ctx.fillRect(x, TOP + y, 10, 1.5);
    }
  }
}
