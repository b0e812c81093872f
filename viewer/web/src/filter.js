/* Turns what the user typed into the filter fields into tests. A field in error filters nothing. */

import { RankSet } from './trace.js';

/** @typedef {[number, number][]} Ranges both ends included */

const NUMBER = String.raw`(\d+(?:\.\d+)?)(?:([kmg])i?)?b?`;
const RANGE = new RegExp(`^(?:([<>]=?)${NUMBER}|${NUMBER}(?:(-|–|\\.\\.)(?:${NUMBER})?)?)$`, 'i');

/** @param {string} digits @param {string | undefined} unit */
function scaled(digits, unit) {
  return Number(digits) * 1024 ** (unit ? 'kmg'.indexOf(unit.toLowerCase()) + 1 : 0);
}

/**
 * Reads a list such as "0-3, 8", ">1k" or "4 KiB-1M".
 * @param {string} text
 * @returns {Ranges | null} null if it is no such list
 */
function parseRanges(text) {
  /** @type {Ranges} */
  const ranges = [];
  const tight = text.replace(/\s*(-|–|\.\.|[<>]=?)\s*/g, '$1').replace(/\s+(?=[kmgb])/gi, '');
  for (const word of tight.split(/[\s,;]+/).filter(Boolean)) {
    const match = RANGE.exec(word);
    if (!match) return null;
    const [, sign, bound, boundUnit, low, lowUnit, dash, high, highUnit] = match;
    if (sign) {
      const limit = scaled(bound, boundUnit),
        strict = sign.length === 1 ? 1 : 0;
      ranges.push(sign[0] === '>' ? [limit + strict, Infinity] : [0, limit - strict]);
    } else {
      const first = scaled(low, lowUnit),
        last = high ? scaled(high, highUnit) : Infinity;
      ranges.push(dash ? [Math.min(first, last), Math.max(first, last)] : [first, first]);
    }
  }
  return ranges;
}

/** @param {Ranges} ranges none lets everything pass @param {number} value */
function passes(ranges, value) {
  return !ranges.length || ranges.some(([low, high]) => low <= value && value <= high);
}

export class Filter {
  /** @param {import('./trace.js').Trace} trace @param {import('./view.js').Settings} settings */
  constructor(trace, settings) {
    /** @type {Record<string, string>} by field */
    this.errors = {};
    this.ranks = this.#chooseRanks(trace.ranks, settings.ranks);
    this.functions = this.#chooseFunctions(trace.meta.functions, settings.functions);
    this.everyFunction = this.functions.every(Boolean);
    /** Whether totals that join neighbouring ranks' messages will do. */
    this.joinsRanks = this.ranks.all && settings.by !== 'node';
    this.comm = settings.comm in trace.meta.comms ? Number(settings.comm) : -1;
    this.tags = this.#ranges('tag', settings.tag, 'Give tags such as 7 or 10-19.');
    this.sizes = this.#ranges('size', settings.size, 'Give sizes such as 8, >1k or 4k-1M.');
    /** Whether message() lets all pass. */
    this.everyMessage =
      this.everyFunction && this.comm < 0 && !this.tags.length && !this.sizes.length;
  }

  /** @param {string} field @param {string} text @param {string} advice */
  #ranges(field, text, advice) {
    const ranges = parseRanges(text);
    if (!ranges) this.errors[field] = advice;
    return ranges ?? [];
  }

  /** @param {number} count @param {string} text */
  #chooseRanks(count, text) {
    const ranges = this.#ranges('ranks', text, 'Give ranks such as 0-3, 8.');
    const flags = new Uint8Array(count).map((_, rank) => +passes(ranges, rank));
    if (!flags.includes(1)) this.errors.ranks = `The ranks are 0-${count - 1}.`;
    return new RankSet(this.errors.ranks ? flags.fill(1) : flags);
  }

  /**
   * A whole name, with or without MPI_, means that function; any other word is part of a name.
   * @param {{name: string}[]} functions @param {string} text
   */
  #chooseFunctions(functions, text) {
    const names = functions.map(({ name }) => name.toLowerCase());
    const flags = new Uint8Array(names.length);
    for (const word of text
      .toLowerCase()
      .split(/[\s,;]+/)
      .filter(Boolean)) {
      const whole = names.map((name) => name === word || name === `mpi_${word}`);
      const chosen = whole.includes(true) ? whole : names.map((name) => name.includes(word));
      if (!chosen.includes(true)) this.errors.functions = `No call of "${word}" is in this trace.`;
      chosen.forEach((flag, index) => {
        flags[index] |= +flag;
      });
    }
    return this.errors.functions || !flags.includes(1) ? flags.fill(1) : flags;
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
        this.functions[table.sender[i] - 1] === 1 ||
        this.functions[table.receiver[i] - 1] === 1)
    );
  }
}
