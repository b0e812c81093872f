/* Turns what the user typed into the filter fields into tests. A field in error filters nothing. */

import { formatCount, formatExactBytes } from './format.js';
import { Unreadable, readRanges } from './ranges.js';
import { RankSet } from './trace.js';

/** @import {Item, Quantity, Range} from './ranges.js' */
/** @import {Trace} from './trace.js' */
/** @import {Tile} from './types.js' */

const MOST_NAMED = 3;

/** @param {Range[]} ranges none lets everything pass @param {number} value */
function passes(ranges, value) {
  return !ranges.length || ranges.some(({ low, high }) => low <= value && value <= high);
}

/** @param {string[]} names */
function listed(names) {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** @param {Range} range */
function bytesIn({ low, high }) {
  if (high === Infinity) return `${formatCount(low)} B or more`;
  return `${formatCount(low)}${high > low ? ` to ${formatCount(high)}` : ''} B`;
}

/**
 * The tags or sizes of the messages that the page holds.
 * @param {Trace} trace @param {'tag' | 'size'} noun
 */
function census(trace, noun) {
  const { messages, grain } = /** @type {Tile} */ (trace.cached(trace.root)).tables,
    values = messages[noun];
  // A coarse summary has no tags, and rounds sizes down to powers of two.
  const isExact = !grain?.coarse[0];
  return {
    /** Whether there may be one in a range. @param {Range} range */
    has: ({ low, high }) =>
      isExact
        ? values.some((value) => low <= value && value <= high)
        : noun === 'tag' || values.some((value) => low < (2 * value || 1) && value <= high),
    /** @param {Range} range */
    nearest({ low, high }) {
      let best = isExact ? values.at(0) : undefined;
      /** @param {number} value */
      const distance = (value) => Math.max(low - value, value - high);
      for (const value of values)
        if (best !== undefined && distance(value) < distance(best)) best = value;
      return best;
    },
  };
}

/**
 * A whole name, with or without MPI_, means that function, and the name of a group all of its
 * functions. "*" stands for any letters. Any other word is part of a name.
 * @param {{name: string, group: string}[]} functions @param {string} word
 */
function functionsNamed(functions, word) {
  const wanted = word.toLowerCase().replace(/^pmpi_/, 'mpi_'),
    names = functions.map(({ name }) => name.toLowerCase());
  const letters = wanted.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*'),
    pattern = new RegExp(`^(mpi_)?${letters}$`);
  const whole = names.map((name) => pattern.test(name)),
    groups = functions.map(({ group }) => group.toLowerCase() === wanted.replace(/s$/, ''));
  const chosen = [whole, groups].find((flags) => flags.includes(true));
  return { isPart: !chosen, flags: chosen ?? names.map((name) => name.includes(wanted)) };
}

/**
 * The largest power of two whose blocks of ranks are all alike in each of the lists.
 * @param {ArrayLike<number>[]} lists by rank
 */
function wholeBlock(...lists) {
  let block = Infinity;
  for (const list of lists)
    for (let rank = 1; rank < list.length; rank++)
      if (list[rank] !== list[rank - 1]) block = Math.min(block, rank & -rank);
  return block;
}

export class Filter {
  /** @param {Trace} trace @param {import('./view.js').Settings} settings */
  constructor(trace, settings) {
    /** @type {Record<string, string>} by field: why it is not applied */
    this.errors = {};
    /** @type {Record<string, string>} by field: what matches nothing, or could be read otherwise */
    this.notes = {};
    /** @type {Record<string, string>} by field: all that it stands for, where that is not plain */
    this.readings = {};
    this.ranks = this.#chooseRanks(trace.ranks, settings.ranks);
    this.functions = this.#chooseFunctions(trace.meta.functions, settings.functions);
    this.everyFunction = this.functions.every(Boolean);
    const isByNode = settings.by === 'node';
    /** Totals may join this many neighbouring ranks without mixing up nodes or the filter's ranks. */
    this.wholeBlock = wholeBlock(this.ranks.flags, isByNode ? trace.rankHosts : []);
    /** And this many will do for the matrix. A filter of ranks asks for their single pairs. */
    this.block = isByNode || this.ranks.all ? this.wholeBlock : 1;
    this.comm =
      /^\d+$/.test(settings.comm) && trace.meta.comms[+settings.comm] ? +settings.comm : -1;
    if (settings.comm && this.comm < 0) this.errors.comm = 'This trace has no such communicator.';
    this.tags = this.#chooseMessages(trace, 'tag', settings.tag);
    this.sizes = this.#chooseMessages(trace, 'size', settings.size);
    /** Whether message() lets all pass. */
    this.everyMessage =
      this.everyFunction && this.comm < 0 && !this.tags.length && !this.sizes.length;
  }

  /** By field, whether it holds anything back. One in error does not, nor does "any". */
  get isOn() {
    return {
      ranks: !this.ranks.all,
      functions: !this.everyFunction,
      comm: this.comm >= 0,
      tag: this.tags.length > 0,
      size: this.sizes.length > 0,
    };
  }

  /** @param {string} field @param {string} note */
  #note(field, note) {
    this.notes[field] = field in this.notes ? `${this.notes[field]} ${note}` : note;
  }

  /** @param {string} field @param {string} text @param {Quantity} quantity @returns {Item[]} */
  #read(field, text, quantity) {
    try {
      const items = readRanges(text, quantity);
      for (const { note } of items) if (note) this.#note(field, note);
      return items;
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.errors[field] = error.message;
      return [];
    }
  }

  /** @param {number} count @param {string} text */
  #chooseRanks(count, text) {
    const items = this.#read('ranks', text, {
      noun: 'rank',
      fits: ({ low, high }) => (high === Infinity ? low : high) < count,
    });
    const flags = new Uint8Array(count).map((_, rank) => +passes(items, rank)),
      absent = items.filter(({ low, high }) => low >= count || high < low);
    if (absent.length)
      this[flags.includes(1) ? 'notes' : 'errors'].ranks =
        `There is no rank ${listed(absent.map((item) => item.text))}. ` +
        (count > 1 ? `The ranks are 0-${count - 1}.` : 'The only rank is 0.');
    return new RankSet(this.errors.ranks ? flags.fill(1) : flags);
  }

  /** @param {Trace} trace @param {'tag' | 'size'} noun @param {string} text */
  #chooseMessages(trace, noun, text) {
    const { has, nearest } = census(trace, noun),
      items = this.#read(noun, text, { noun, fits: has });
    const absent = items.filter((item) => !has(item));
    if (noun === 'size' && items.length) {
      this.readings.size = items.map(bytesIn).join('; ');
      if (/\d\s*[kmgtp]b/i.test(text)) this.#note(noun, 'A kB is taken as 1,024 B.');
    }
    if (!absent.length) return items;
    const near = nearest(absent[0]),
      format = noun === 'size' ? formatExactBytes : String;
    this.#note(
      noun,
      `No message${trace.meta.detail ? ' in the detail' : ''} has ${noun} ` +
        `${listed(absent.map((item) => item.text))}.` +
        (near === undefined ? '' : ` The nearest is ${format(near)}.`),
    );
    return items;
  }

  /** @param {{name: string, group: string}[]} functions @param {string} text */
  #chooseFunctions(functions, text) {
    const words = text
      .replace(/\p{Cf}/gu, '')
      .split(/[\s,;|"'‘’“”`]+|\([^()]*\)|[.:](?=\s|$)/)
      .filter((word, _, all) => word && !(all.length > 1 && /^(and|or|mpi)$/i.test(word)));
    const flags = new Uint8Array(functions.length),
      unknown = [];
    /** @param {ArrayLike<boolean | number>} chosen */
    const namesOf = (chosen) => functions.filter((_, i) => chosen[i]).map(({ name }) => name);
    for (const word of words) {
      const { isPart, flags: chosen } = functionsNamed(functions, word);
      if (!chosen.includes(true)) unknown.push(`"${word}"`);
      // The run may lack the MPI_Send that was meant, and have MPI_Sendrecv.
      else if (isPart && /^p?mpi_\w/i.test(word))
        this.#note('functions', `${word} is not called, so this is ${listed(namesOf(chosen))}.`);
      chosen.forEach((flag, index) => {
        flags[index] |= +flag;
      });
    }
    const problem = unknown.length && `No MPI call in this trace is named ${listed(unknown)}.`;
    if (!flags.includes(1)) {
      if (problem) this.errors.functions = problem;
      return flags.fill(1);
    }
    if (problem) this.#note('functions', problem);
    this.readings.functions = namesOf(flags).join(', ');
    return flags;
  }

  /**
   * Whether a row of messages passes, but for its ranks.
   * @param {import('./types.js').Table} table
   * @param {number} i
   */
  message(table, i) {
    return (
      (this.comm < 0 || table.comm[i] === this.comm) &&
      passes(this.tags, table.tag[i]) &&
      passes(this.sizes, table.size[i]) &&
      (this.everyFunction ||
        this.functions[table.sendPost[i] - 1] === 1 ||
        this.functions[table.sendDone[i] - 1] === 1 ||
        this.functions[table.receivePost[i] - 1] === 1 ||
        this.functions[table.receiveDone[i] - 1] === 1)
    );
  }
}
