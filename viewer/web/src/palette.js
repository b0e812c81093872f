/*
 * Sorts the states of a track into the few classes that get a colour. The colours, in the style
 * sheet, come from the sets of Okabe and Ito and of Paul Tol, which colour-blind readers can tell
 * apart.
 */

import { channels, themed } from './canvas.js';

/** @import {Channels} from './canvas.js' */
/** @import {Trace} from './trace.js' */
/** @typedef {{name: string, colour: string, hatched?: boolean, scale?: Shade[]}} Shade */
/**
 * @typedef {object} Integral of four classes in a lane of a summary
 * @property {number[]} shades
 * @property {number} from their first bin
 * @property {number} to past their last
 * @property {Float32Array} before by bin and class, the sum of the shares before it
 */

/** The state of a thread that has not begun or has ended. See viewer/view/lanes.h. */
const ABSENT_STATE = 0;

/** Whatever a track leaves uncovered is of the class BASE. */
export const BASE = 0;
export const ABSENT = 1;
export const WAITING = 2;
const FILTERED = 3,
  OTHER = 4,
  FIRST_NAMED = 5,
  NAMED = 7;

/** In thin rows, MPI's waiting counts so many times as much as other time: a quarter tints by half. */
export const WAITING_WEIGHT = 3;
/** The shares of waiting whose tints the legend shows. */
const WAITING_SCALE = [0.1, 0.25, 0.5, 1];
const TINTS = 256;

const [MPI_COLOURS, REGION_COLOURS] = ['mpi', 'region'].map((set) =>
  Array.from({ length: NAMED }, (_, index) => `${set}-${index}`),
);
const GROUPS = ['Point-to-point', 'Collective', 'One-sided', 'I/O'];

/** A pixel of an ImageData. @param {number} red @param {number} green @param {number} blue */
export function opaque(red, green, blue) {
  return 0xff000000 | ((blue + 0.5) << 16) | ((green + 0.5) << 8) | (red + 0.5);
}

/** @param {number} index of a function @param {boolean} waiting */
export function callState(index, waiting) {
  return 1 + 2 * index + (waiting ? 1 : 0);
}

/** The states that follow those of the calls, each with the custom property of its colour. */
const ACTIVITY_STATES = [
  ['OpenMP waiting', 'thread-waiting'],
  ['Idle', 'idle'],
  ['Waiting for a device', 'device-waiting'],
  ['Kernel', 'kernel'],
  ['Copy', 'copy'],
  ['File I/O', 'file-io'],
  ['Totalled, in MPI', 'totalled-mpi'],
  ['Totalled, outside MPI', 'totalled'],
];

/** The states of a thread that waits in OpenMP, idles, or is totalled. @param {Trace} trace */
export function threadStates({ meta }) {
  const waiting = callState(meta.functions.length, false);
  return { waiting, idle: waiting + 1, totalledMpi: waiting + 6, totalled: waiting + 7 };
}

export class Palette {
  /**
   * @param {Shade[]} shades by class @param {Uint8Array} classOf by state
   * @param {number} activities how many of the last classes are theirs
   * @param {number} threadWaiting the class of OpenMP's waiting; by default one that stays empty
   */
  constructor(shades, classOf, activities = 0, threadWaiting = shades.length) {
    this.shades = shades;
    this.classOf = classOf;
    this.hasGaps = classOf.includes(ABSENT);
    classOf[ABSENT_STATE] = ABSENT;
    this.rgb = Float32Array.from(shades.flatMap(({ colour }) => channels(colour)));
    this.pure = Int32Array.from(shades, ({ colour }) => opaque(...channels(colour)));
    this.threadWaiting = threadWaiting;
    this.tints = this.#tintsOf(WAITING);
    this.threadTints = this.#tintsOf(shades[threadWaiting] ? threadWaiting : BASE);
    /** @type {WeakMap<object, Integral[][]>} summaries in these classes, by track and lane */
    this.integrals = new WeakMap();
    const used = new Set([BASE, ...classOf]),
      classes = [...shades.keys()];
    this.activities = classes.splice(shades.length - activities);
    this.hatched = [...shades.keys()].filter((index) => shades[index].hatched);
    this.named = classes.slice(FIRST_NAMED);
    /** The classes in use, from the bottom of a stack to its top. */
    this.stacking = classes
      .slice(OTHER)
      .reverse()
      .concat([FILTERED, WAITING, BASE, ...this.activities, ABSENT])
      .filter((index) => used.has(index));
  }

  /** @param {number} shade @param {number} strength from 0 to 1 */
  #tint(shade, strength) {
    const [base, waiting] = [BASE, shade].map((index) => this.rgb.subarray(3 * index));
    return /** @type {Channels} */ (
      [0, 1, 2].map((i) => base[i] + strength * (waiting[i] - base[i]))
    );
  }

  /** The pixels from the base's colour to that of a class. @param {number} shade */
  #tintsOf(shade) {
    return Int32Array.from({ length: TINTS }, (_, i) =>
      opaque(...this.#tint(shade, i / (TINTS - 1))),
    );
  }

  /** A class's tints in thin rows, named by their shares. @param {number} shade @returns {Shade[]} */
  #scaleOf(shade) {
    return WAITING_SCALE.map((share) => {
      const weight = (shade === WAITING ? WAITING_WEIGHT : 1) * share,
        bytes = this.#tint(shade, weight / (weight + 1 - share)).map(Math.round);
      return {
        name: `${100 * share}%`,
        colour: `#${bytes.map((byte) => byte.toString(16).padStart(2, '0')).join('')}`,
      };
    });
  }

  /** @param {number} state */
  colourOf(state) {
    return this.shades[this.classOf[state]].colour;
  }

  /** @param {boolean} thin whether the rows are too thin for stacks */
  legend(thin = false) {
    const { activities, named, hasGaps } = this;
    return [BASE, ...activities, WAITING, ...named, OTHER, FILTERED, ...(hasGaps ? [ABSENT] : [])]
      .filter((index) => this.stacking.includes(index))
      .map((index) =>
        thin && (index === WAITING || index === this.threadWaiting)
          ? { ...this.shades[index], scale: this.#scaleOf(index) }
          : this.shades[index],
      );
  }
}

/** @param {Shade} base @param {string} other @param {string[]} names @param {string[]} colours */
function shadesFor(base, other, names, colours) {
  return [
    base,
    { name: 'Not recorded', colour: themed('surface') },
    { name: 'Waiting', colour: themed('waiting') },
    { name: 'Filtered out', colour: themed('filtered') },
    { name: other, colour: themed('other') },
    ...names.map((name, index) => ({ name, colour: themed(colours[index]) })),
  ];
}

/** @param {string[]} names @param {string} name */
function namedClass(names, name) {
  return names.includes(name) ? FIRST_NAMED + names.indexOf(name) : OTHER;
}

/**
 * @param {Trace} trace
 * @param {import('./filter.js').Filter} filter
 * @param {string[] | null} ranking the functions' names by time; null colours by group
 */
export function mpiPalette(trace, filter, ranking) {
  const { functions, detail } = trace.meta;
  const chosen = new Set(functions.filter((_, i) => filter.functions[i]).map(({ name }) => name));
  const names = ranking?.filter((name) => chosen.has(name)).slice(0, NAMED) ?? GROUPS;
  const { waiting, totalledMpi, totalled } = threadStates(trace),
    classOf = new Uint8Array(waiting + ACTIVITY_STATES.length);
  functions.forEach(({ name, group }, index) => {
    if (group === 'Totalled') return;
    const shown = filter.functions[index] || group === 'Pause';
    const shade = group === 'Pause' ? ABSENT : namedClass(names, ranking ? name : group);
    classOf[callState(index, false)] = shown ? shade : FILTERED;
    classOf[callState(index, true)] = shown ? WAITING : FILTERED;
  });
  const base = { name: 'Compute', colour: themed('compute') };
  const shades = shadesFor(base, 'Other MPI', names, MPI_COLOURS);
  const { hasTeams, isHybrid } = trace,
    ofConstructs = ['device wait', 'kernel', 'copy', 'file'].map((wanted) =>
      trace.meta.constructs.some(({ kind }) => kind === wanted),
    );
  const occurs = [hasTeams, isHybrid, ...ofConstructs, !!detail, !!detail];
  ACTIVITY_STATES.forEach(([name, property], index) => {
    if (occurs[index])
      classOf[waiting + index] =
        shades.push({ name, colour: themed(property), hatched: waiting + index >= totalledMpi }) -
        1;
  });
  functions.forEach(({ group }, index) => {
    if (group === 'Totalled') classOf[callState(index, false)] = classOf[totalled];
  });
  if (detail && trace.report.ranks.some((rank) => rank.unrecorded_seconds))
    classOf[ABSENT_STATE] = ABSENT;
  if (occurs.includes(true)) shades[WAITING].name = 'MPI waiting';
  return new Palette(
    shades,
    classOf,
    occurs.filter(Boolean).length,
    hasTeams ? classOf[waiting] : undefined,
  );
}

/** @param {Trace} trace @param {string[]} ranking the regions' names by time */
export function regionPalette(trace, ranking) {
  // The yellow one would pass for idleness.
  const colours = REGION_COLOURS.filter((name) => name !== 'region-2' || !trace.isHybrid),
    names = ranking.slice(0, colours.length);
  const classOf = Uint8Array.from([
    0,
    ...trace.meta.regions.map(({ name }) => namedClass(names, name)),
    0,
  ]);
  const base = { name: 'No region', colour: themed('no-region') };
  const shades = shadesFor(base, 'Other regions', names, colours);
  if (!trace.meta.detail) return new Palette(shades, classOf);
  const totalled = { name: 'Totalled', colour: themed('totalled'), hatched: true };
  classOf[classOf.length - 1] = shades.push(totalled) - 1;
  return new Palette(shades, classOf, 1);
}
