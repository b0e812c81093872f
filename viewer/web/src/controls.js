/*
 * The tool bar, the filters, the theme and the keys. A field named in data-setting mirrors that
 * setting.
 */

import { clamp } from './canvas.js';
import { showDetailPlace, stepDetail } from './detail.js';
import { byId, element, fill, inputById, setText } from './dom.js';
import { showFilterNotes } from './filter_notes.js';
import { attachFocus, isTaken } from './focus.js';
import { onDrag } from './gestures.js';
import { saveImage } from './image.js';
import { commName } from './inspect.js';
import { showLegend } from './legend.js';
import { orderBasis } from './order.js';
import { FILTERS } from './scope.js';
import { attachSearch, visitNext } from './search.js';
import { jumpAlong, stepSelection, zoomToSelection } from './selection.js';

/** @import {Scene} from './scene.js' */
/** @import {Settings} from './view.js' */

const DARK = matchMedia('(prefers-color-scheme: dark)');
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, '']));

function fields() {
  const found = /** @type {NodeListOf<HTMLInputElement>} */ (
    document.querySelectorAll('[data-setting]')
  );
  return [...found].map((field) => ({
    field,
    name: /** @type {keyof Settings} */ (field.dataset.setting),
  }));
}

/**
 * @param {Scene} scene
 * @returns {Record<string, () => unknown>} by the buttons' ids
 */
function commandsOf(scene) {
  const { view } = scene;
  /** Zooming keeps the selection where it is. @param {number} factor */
  const zoom = (factor) => {
    const { from, to, time } = view.now;
    view.zoom(factor, time >= from && time <= to ? (time - from) / (to - from) : 0.5);
  };
  /** @param {number} step */
  const moveRow = (step) => {
    const { locations, rowOf } = scene.rows,
      { location, time } = view.now;
    if (location < 0) scene.scrollRows(step * Math.ceil(scene.window.count / 8));
    else scene.reveal(locations[clamp(rowOf[location] + step, 0, locations.length - 1)], time);
  };
  return {
    'zoom-in': () => zoom(0.5),
    'zoom-out': () => zoom(2),
    reset: () => view.reset(),
    back: () => view.back(),
    left: () => view.pan(-0.2),
    right: () => view.pan(0.2),
    up: () => moveRow(-1),
    down: () => moveRow(1),
    'page-up': () => scene.scrollRows(-scene.window.count),
    'page-down': () => scene.scrollRows(scene.window.count),
    taller: () => scene.zoomRows(0.5),
    shorter: () => scene.zoomRows(2),
    fit: () => zoomToSelection(scene),
    'other-end': () => jumpAlong(scene, scene.selected?.messages[0]),
    'previous-call': () => stepSelection(scene, -1),
    'next-call': () => stepSelection(scene, 1),
    'previous-detail': () => stepDetail(scene, -1),
    'next-detail': () => stepDetail(scene, 1),
    'next-match': () => visitNext(scene, 1),
    'previous-match': () => visitNext(scene, -1),
    find: () => inputById('search').select(),
    deselect: () => {
      scene.measured = scene.notice = null;
      view.set({ location: -1, time: -1 });
    },
    fold: () => {
      const { location, threads } = view.now,
        rank = scene.trace.rankOf[location];
      if (location < 0) return view.set({ threads: !threads, flipped: '' });
      if (!scene.trace.isLeader(location))
        view.set({ location: scene.trace.rankLocations[rank], time: -1 });
      return scene.flip(rank);
    },
    'flip-path': () => view.set({ path: !view.now.path }),
    'flip-arrows': () => view.set({ arrows: !view.now.arrows }),
    clear: () => view.set(NO_FILTERS),
    theme: () =>
      view.set({ theme: document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark' }),
    save: () => saveImage(scene),
    help: () => /** @type {HTMLDialogElement} */ (byId('keys')).showModal(),
  };
}

/** @type {Record<string, string>} */
const KEYS = {
  w: 'zoom-in',
  '+': 'zoom-in',
  '=': 'zoom-in',
  s: 'zoom-out',
  '-': 'zoom-out',
  0: 'reset',
  Home: 'reset',
  Backspace: 'back',
  a: 'left',
  ArrowLeft: 'left',
  d: 'right',
  ArrowRight: 'right',
  ArrowUp: 'up',
  ArrowDown: 'down',
  PageUp: 'page-up',
  PageDown: 'page-down',
  ']': 'taller',
  '[': 'shorter',
  f: 'fit',
  j: 'other-end',
  ',': 'previous-call',
  '.': 'next-call',
  q: 'previous-detail',
  e: 'next-detail',
  '/': 'find',
  n: 'next-match',
  p: 'previous-match',
  t: 'fold',
  c: 'flip-path',
  m: 'flip-arrows',
  Escape: 'deselect',
  '?': 'help',
};

/** @param {Record<string, () => unknown>} commands @param {KeyboardEvent} event */
function onKey(commands, event) {
  const { target, key } = event,
    command = KEYS[key.length === 1 ? key.toLowerCase() : key];
  if (
    target instanceof HTMLElement &&
    target.matches('input:not([type=checkbox]), select, dialog, dialog *')
  ) {
    if (key === 'Escape' || (key === 'Enter' && target.matches('input'))) target.blur();
  } else if (command && !isTaken(event) && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    commands[command]();
  }
}

/**
 * Fills the lists, and takes away the controls for what the trace does not have.
 * @param {Scene} scene
 */
function fitToTrace({ trace }) {
  const { meta } = trace,
    has = {
      regions: meta.regions.length,
      threads: trace.hasSubrows,
      teams: trace.hasTeams,
      messages: meta.messages,
      detail: meta.detail?.windows.length,
    };
  for (const [feature, present] of Object.entries(has)) {
    if (!present)
      document.querySelectorAll(`[data-needs=${feature}]`).forEach((control) => control.remove());
  }
  meta.comms.forEach((_, comm) =>
    byId('comm').append(element('option', { value: `${comm}` }, commName(trace, comm))),
  );
  fill(
    byId('function-names'),
    meta.functions.map(({ name }) => element('option', { value: name })),
  );
  byId('version').textContent = `mpitrace ${meta.version}`;
}

/** @param {Scene} scene */
export function attachControls(scene) {
  const { view } = scene,
    commands = commandsOf(scene);
  attachSearch(scene);
  fitToTrace(scene);
  attachFocus();
  for (const [id, command] of Object.entries(commands))
    document.getElementById(id)?.addEventListener('click', command);
  for (const { field, name } of fields()) {
    field.oninput = () =>
      view.set({
        [name]: field.type === 'checkbox' ? field.checked : field.value,
        ...(name === 'threads' && { flipped: '' }),
        ...(name === 'order' && { top: 0 }),
      });
  }
  addEventListener('keydown', (event) => onKey(commands, event));
  DARK.addEventListener('change', () => view.set({}));
  onDrag(byId('divider'), (press) => ({
    move({ y }) {
      const height = clamp(byId('details').offsetHeight + press.y - y, 44, innerHeight - 300);
      byId('details').style.flexBasis = `${height}px`;
    },
  }));
}

/** @param {Scene} scene */
export function showControls(scene) {
  const { now } = scene.view,
    dark = now.theme ? now.theme === 'dark' : DARK.matches;
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  for (const { field, name } of fields()) {
    if (field.type === 'checkbox') field.checked = !!now[name];
    else if (field.value !== now[name]) field.value = `${now[name]}`;
  }
  showFilterNotes(scene);
  showDetailPlace(scene);
  const basis = orderBasis(scene.trace, now.order);
  setText('order-basis', basis);
  byId('order').title = basis && `Sorted by ${now.order} ${basis}`;
  byId('clear').hidden = !scene.filterKey.some(Boolean);
  scene.measure();
  showLegend(scene);
}
