/* The tab of messages: the matrix with its mouse and keys, the heaviest pairs, and the sizes. */

import { canvasById } from './canvas.js';
import { attachTooltip, byId, element, fill, showTooltip } from './dom.js';
import { Filter } from './filter.js';
import { formatBytes, plural } from './format.js';
import { onDrag, takeWheel } from './gestures.js';
import { drawHistogram } from './histogram.js';
import { shortHosts } from './hosts.js';
import { Matrix } from './matrix.js';
import { Pairs, measureOf } from './pairs.js';
import { sortableTable } from './tables.js';
import { gatherTotals } from './totals.js';

/** @import {Square} from './matrix.js' */
/** @import {Pair} from './pairs.js' */
/** @import {Scene} from './scene.js' */
/** @import {Totals} from './totals.js' */
/** @typedef {import('./tables.js').Heading<Pair>} Heading */

const LISTED = 20;
/** So many tiles of a dense matrix load in a few seconds. */
const MOST_TILES = 128;
const UNKNOWN =
  'The summaries drop tags or join neighbouring ranks, and the detail is missing or too large. ' +
  'Show all ranks and tags, by rank, or a shorter range.';

/** @type {Record<string, (matrix: Matrix) => Square>} by the buttons' ids */
const MOVES = {
  'matrix-in': (matrix) => matrix.zoomed(0.5),
  'matrix-out': (matrix) => matrix.zoomed(2),
  'matrix-reset': (matrix) => matrix.zoomed(Infinity),
  left: (matrix) => matrix.panned(0, -1 / 3),
  right: (matrix) => matrix.panned(0, 1 / 3),
  up: (matrix) => matrix.panned(-1 / 3, 0),
  down: (matrix) => matrix.panned(1 / 3, 0),
};

/** @type {Record<string, string>} */
const KEYS = {
  w: 'matrix-in',
  '+': 'matrix-in',
  '=': 'matrix-in',
  s: 'matrix-out',
  '-': 'matrix-out',
  0: 'matrix-reset',
  Home: 'matrix-reset',
  a: 'left',
  ArrowLeft: 'left',
  d: 'right',
  ArrowRight: 'right',
  ArrowUp: 'up',
  ArrowDown: 'down',
};

class MessagesTab {
  /** @type {Totals | null} those of the view */
  #totals = null;
  /** @type {Pairs | null} */
  #pairs = null;
  /** @type {Matrix | null} */
  #matrix = null;
  /** Counts the changes of #pairs. */
  #version = 0;

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.canvas = canvasById('matrix');
    this.#attachPointer();
    for (const [id, move] of Object.entries(MOVES))
      document.getElementById(id)?.addEventListener('click', () => this.#move(move));
    byId('widen').onclick = () => scene.view.set({ wide: !scene.view.now.wide });
    // Before the timeline, which has the same keys.
    addEventListener('keydown', (event) => this.#onKey(event), { capture: true });
  }

  #attachPointer() {
    const { canvas } = this;
    attachTooltip(canvas, (x, y) => this.#matrix?.describe(x, y) ?? null);
    canvas.addEventListener(
      'wheel',
      (event) => {
        const { across, down, factor } = takeWheel(event);
        this.#move((matrix) =>
          event.shiftKey || Math.abs(across) > Math.abs(down)
            ? matrix.panned(0, (across || down) / matrix.pixels)
            : matrix.zoomed(factor, matrix.fractionsAt(event.offsetX, event.offsetY)),
        );
        showTooltip(event, this.#matrix?.describe(event.offsetX, event.offsetY) ?? null);
      },
      { passive: false },
    );
    onDrag(canvas, (press) => {
      const pressed = /** @type {Matrix} */ (this.#matrix),
        pair = pressed.cellAt(press.x, press.y)?.pair;
      return {
        move: ({ x, y }) =>
          this.#move(({ pixels }) =>
            pressed.panned((press.y - y) / pixels, (press.x - x) / pixels),
          ),
        click: () => pair && this.#choose(pair),
      };
    });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event,
      { view } = this.scene;
    if (event.ctrlKey || event.metaKey || event.altKey || byId('messages-pane').hidden) return;
    if (!(target instanceof Element) || target.closest('input, select, dialog')) return;
    const move = MOVES[KEYS[key.length === 1 ? key.toLowerCase() : key]];
    const movesFocus = key.length > 1 && target.closest('table, [role=tab], [role=slider]'),
      isOurs = target === this.canvas || (view.now.wide && !movesFocus);
    if (key === 'Escape' && view.now.wide) view.set({ wide: false });
    else if (move && isOurs) this.#move(move);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** Draws at once, and not only when the view comes to rest. @param {(matrix: Matrix) => Square} move */
  #move(move) {
    if (!this.#matrix) return;
    const matrix = this.#matrix.settingOf(move(this.#matrix));
    if (matrix === this.scene.view.now.matrix) return;
    this.scene.view.set({ matrix });
    this.#drawMatrix();
  }

  /** Goes to a pair, and selects its sender. @param {Pair} pair */
  #choose(pair) {
    const { scene } = this,
      { wide } = scene.view.now,
      matrix = /** @type {Matrix} */ (this.#matrix);
    scene.reveal(scene.trace.rankLocations[matrix.pairs.placeOf.indexOf(pair.row)]);
    scene.view.set({
      wide,
      pair: matrix.nameOf(pair),
      matrix: matrix.settingOf(matrix.around(pair)),
    });
  }

  /** @param {Totals} totals */
  draw(totals) {
    const { wide } = this.scene.view.now;
    byId('messages-pane').classList.toggle('wide', wide);
    byId('widen').textContent = wide ? 'Shrink (Esc)' : 'Enlarge';
    if (totals !== this.#totals) {
      this.#totals = totals;
      this.#use(totals);
      this.#refine(totals);
    }
    this.#drawPairs();
    drawHistogram(this.scene, totals, canvasById('histogram'));
  }

  /** @param {Totals} totals */
  #use(totals) {
    this.#pairs = new Pairs(totals, this.scene.view.now.by === 'node');
    this.#version++;
    let count = 0,
      volume = 0;
    totals.eachPair((_, __, messages, bytes) => {
      count += messages;
      volume += bytes;
    });
    fill(byId('traffic'), [
      `${plural(count, 'message')}, `,
      element('span', {}, formatBytes(volume)),
    ]);
  }

  /** Where tiles join ranks, those below them may have the single pairs. @param {Totals} totals */
  async #refine(totals) {
    const { trace, view } = this.scene;
    if (totals.block === 1 || view.now.by === 'node' || !totals.filter.ranks.all) return;
    if (totals.includes.matrix && totals.ofRun.runGrain.block[0] > 1) return;
    const filter = Object.assign(new Filter(trace, view.now), { block: 1 }),
      finer = await gatherTotals(trace, totals.span, filter, MOST_TILES);
    if (totals !== this.#totals || finer.block > 1) return;
    this.#use(finer);
    this.#drawPairs();
  }

  #drawMatrix() {
    const matrix = new Matrix(this.scene, /** @type {Pairs} */ (this.#pairs), this.canvas);
    matrix.draw();
    this.canvas.ariaLabel = `The message matrix. ${matrix.caption}`;
    return (this.#matrix = matrix);
  }

  #drawPairs() {
    const { scene } = this,
      { measure, pair, wide } = scene.view.now,
      matrix = this.#drawMatrix();
    scene.memoize('heaviest', [this.#version, measure, pair, wide], () =>
      fill(byId('pairs'), [
        matrix.pairs.known
          ? this.#heaviestTable(matrix)
          : element('p', { className: 'empty' }, UNKNOWN),
      ]),
    );
  }

  /** @param {string} measure @param {boolean} estimated @returns {Heading} */
  #measureHeading(measure, estimated) {
    const { name, format } = measureOf(this.scene, measure);
    return {
      title: name[0].toUpperCase() + name.slice(1),
      value: (pair) => (name === 'waiting' ? this.scene.trace.seconds(pair.waiting) : pair[name]),
      show: (pair) => [
        Number.isNaN(pair[name]) ? '–' : (estimated ? '~' : '') + format(pair[name]),
      ],
    };
  }

  /** @param {Matrix} matrix */
  #heaviestTable(matrix) {
    const { scene } = this,
      { pairs } = matrix,
      { wide } = scene.view.now,
      { name } = measureOf(scene);
    // Totals have no waiting, so the detail's would pass for that of all these messages.
    const others = ['bytes', 'messages', ...(pairs.totals.includes.matrix ? [] : ['waiting'])];
    const hosts = shortHosts(scene, wide ? 16 : 9),
      measures = new Set([name, ...(wide ? others : [])]);
    /** @param {string[]} [names] @returns {(pair: Pair) => string} */
    const ends =
      (names) =>
      ({ row, column, size }) =>
        `${pairs.label(row, size, names)} to ${pairs.label(column, size, names)}`;
    const rows = pairs.heaviest(name, LISTED);
    /** @type {Heading[]} */
    const headings = [
      {
        title: rows[0]?.size > 1 ? 'Heaviest blocks' : 'Heaviest pairs',
        value: ends(),
        show: (pair) => [ends(hosts)(pair)],
      },
      ...[...measures].map((measure) => this.#measureHeading(measure, pairs.totals.estimated)),
    ];
    return sortableTable('pairs', rows, headings, {
      chosen: (pair) => matrix.nameOf(pair) === scene.view.now.pair,
      choose: (pair) => this.#choose(pair),
    });
  }
}

/** @param {Scene} scene @param {Totals} totals */
export function drawMessages(scene, totals) {
  scene.memoize('messages', [], () => new MessagesTab(scene)).draw(totals);
}
