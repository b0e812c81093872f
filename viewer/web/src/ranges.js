/*
 * Reads lists of ranks, tags and sizes, as people type them and as the page and the report print
 * them: "Ranks 0-3, 8", ">10,000", "4 KiB to <8 KiB".
 */

import { byteDecimals } from './format.js';

/** @typedef {{low: number, high: number}} Range whole numbers, both included */
/** @typedef {Range & {text: string, note?: string}} Item `note` says which of two meanings it has */

/**
 * @typedef {object} Quantity
 * @property {'rank' | 'tag' | 'size'} noun
 * @property {(range: Range) => boolean} fits whether the trace makes a range plausible
 */

/** Its message is for the user. */
export class Unreadable extends Error {}

const EXAMPLES = { rank: '0-3, 8', tag: '7 or 10-19', size: '8, >1k or 4 KiB-1 MiB' };

const UNIT = String.raw`(?:[kmgtp]i?(?:b|bytes?)?|b|bytes?)`,
  AMOUNT = new RegExp(
    String.raw`^(0x[\da-f]+|(?:\d+(?:\.(\d+))?|\.(\d+))(?:e\+?\d+)?)(${UNIT})?$`,
    'i',
  ),
  SPACE_BEFORE_UNIT = new RegExp(String.raw`(?<=\d) (?=${UNIT}\b)`, 'gi');

/**
 * What brings other wordings to signs, in this order.
 * @type {[RegExp, string][]}
 */
const WORDINGS = [
  [/\p{Cf}|["“”`~≈]/gu, ''],
  [/\s+/g, ' '],
  [/^ ?['‘[]|['’\]] ?$|(?<!\.)[.:] ?$/g, ''],
  [/(?<=\d)['’_](?=\d{3}\b)/g, ''],
  [/[\d.,]+ [KMGTP]iB \(([\d,]+ B)\)/g, '$1'],
  [/\p{Pd}|−/gu, '-'],
  [/\b(?:between (.+?) and|from (.+?) to)\b/gi, '$1$2-'],
  [/≥|\bat least\b/gi, '>='],
  [/≤|\bat most\b|(?<![\dbkmg] )\bup to\b/gi, '<='],
  [/\b(?:over|above|(?:more|larger|greater) than)\b/gi, '>'],
  [/\b(?:under|below|(?:less|smaller) than)\b/gi, '<'],
  [/\b(?:(?:up )?to|through)\b|\.{2,}|…|(?<=[\dbkmg])\+(?!\d)|\b(?:and up|or more)\b/gi, '-'],
  [/\b(?:and|or)\b|[;&|]/gi, ', '],
  [/ *- */g, '-'],
  [/(?<=[<>]=?) +/g, ''],
  [SPACE_BEFORE_UNIT, ''],
];

/** @param {string} text @param {Quantity['noun']} noun */
function simplify(text, noun) {
  // Only full-width forms are normalised, since "10³" would become 103.
  text = text.replace(/[！-～]/g, (letter) => letter.normalize('NFKC'));
  if (/(\.{3}|…|\band\s[\d,]+\smore)[\s.:]*$/i.test(text))
    throw new Unreadable(`This list is cut short. Give all its ${noun}s.`);
  text = text.replace(
    new RegExp(String.raw`\b(${noun}s?(?![a-z])\s*[:=]?|message\sof\b)`, 'gi'),
    '',
  );
  return WORDINGS.reduce((rest, [wording, sign]) => rest.replace(wording, sign), text).trim();
}

/**
 * The bytes that print as a size. A tie counts for both its neighbours, since the page rounds it up
 * and the report to even.
 * @param {number} value @param {number} decimals as typed @param {number} unit in bytes
 * @returns {Range}
 */
function roundingTo(value, decimals, unit) {
  /** @param {number} side @param {number} digits */
  const edge = (side, digits) => {
    const scale = 10 ** Math.max(decimals, digits);
    return ((2 * Math.round(value * scale) + side) * unit) / (2 * scale);
  };
  // Just below 1, 10 and 100 the digits are finer.
  const low = value === 1 ? unit - unit / 2048 : edge(-1, byteDecimals(0.999 * value));
  return { low: Math.ceil(low), high: Math.floor(edge(1, byteDecimals(value))) };
}

/**
 * A number with its unit. `low` and `high` differ for a size that may be rounded.
 * @param {string} text @param {Quantity['noun']} noun
 */
function readAmount(text, noun) {
  const [, digits, fraction = '', bareFraction = '', unit = ''] = AMOUNT.exec(text) ?? [];
  const isSpelled = /b/i.test(unit);
  if (!digits || (isSpelled && noun !== 'size')) return null;
  const number = Number(digits),
    scale = 1024 ** ('kmgtp'.indexOf(unit[0]?.toLowerCase() ?? 'b') + 1),
    exact = number * scale;
  if (scale === 1 && /^[1-9]\d{0,2}\.\d{3}$/.test(digits))
    throw new Unreadable(`Write ${digits} without its point, if that marks thousands.`);
  if (!Number.isInteger(exact) && (scale === 1 || noun !== 'size'))
    throw new Unreadable(`"${text}" is not a whole number${noun === 'size' ? ' of bytes' : ''}.`);
  const isRounded = scale > 1 && number > 0 && (isSpelled || !Number.isInteger(exact));
  const range = isRounded
    ? roundingTo(number, (fraction + bareFraction).length, scale)
    : { low: exact, high: exact };
  // As a bound, a power of two means itself, as it does in the histogram.
  const bound = Number.isInteger(Math.log2(exact)) ? { low: exact, high: exact } : range;
  return { ...range, number, unit, exact, bound };
}

/** @param {string} text without spaces @param {Quantity['noun']} noun @returns {Item} */
function readItem(text, noun) {
  const [, sign, first, dash, under, last] =
    /^([<>]=?|=*)([^-<>]+)(?:(-)(<?)([^-<>]*))?$/.exec(text) ?? [];
  const end = last ? readAmount(last, noun) : null;
  let start = first ? readAmount(first, noun) : null,
    note;
  if (!start || (last ? !end : under) || (sign && dash))
    throw new Unreadable(`"${text}" is not a ${noun}. Give ${noun}s such as ${EXAMPLES[noun]}.`);
  if (sign === '>') return { text, low: Math.floor(start.exact) + 1, high: Infinity };
  if (sign === '<') return { text, low: 0, high: Math.ceil(start.exact) - 1 };
  if (sign === '<=') return { text, low: 0, high: start.bound.high };
  if (!dash && sign !== '>=') return { text, low: start.low, high: start.high };
  if (!end) return { text, low: start.bound.low, high: Infinity };
  if (noun === 'size' && !start.unit && /^[^b]/i.test(end.unit)) {
    // "4-8 KiB" shares its unit, but "8-64k" and "512-4 KiB" begin with bytes.
    const mayShare = start.number > 0 && start.number < end.number,
      shares = mayShare && /b/i.test(end.unit);
    if (mayShare) note = `The range begins at ${first} ${shares ? end.unit : 'B'}.`;
    if (shares) start = readAmount(first + end.unit, noun) ?? start;
  }
  if (under) return { text, note, low: start.bound.low, high: Math.ceil(end.exact) - 1 };
  const low = Math.min(start.bound.low, end.bound.low);
  return { text, note, low, high: Math.max(start.bound.high, end.bound.high) };
}

/** @param {string} text @param {Quantity['noun']} noun */
function readItems(text, noun) {
  const items = text
    .split(/[ ,]+/)
    .filter(Boolean)
    .map((word) => ({
      ...readItem(word, noun),
      text: word.replace(/(?<=\d)(?=[kmgtp]i?b)/gi, ' '),
    }));
  // ">1k <4k" would let everything pass as a list, so it means what lies between.
  const above = items.find(({ text }) => text.startsWith('>')),
    below = items.find(({ text }) => text.startsWith('<'));
  if (!above || !below || above.low > below.high) return items;
  const between = { text: `${above.text} ${below.text}`, low: above.low, high: below.high };
  return [between, ...items.filter((item) => item !== above && item !== below)];
}

/** Digits that commas or spaces may divide into thousands, with what comes before and after. */
const DIGIT_GROUPS = /(?<![\w.]|\d,)([1-9]\d{0,2}([, ])\d{3}(?:\2\d{3})*)(?!,?\d)/g;

/** @param {string} groups */
function joined(groups) {
  return groups.replace(/\D/g, '');
}

/**
 * Joins the thousands that can be no list: nobody lists "024", or anything after ">10", and the
 * page prints "16,488 B".
 * @param {string} text
 */
function joinPlainThousands(text) {
  return text.replace(DIGIT_GROUPS, (groups, _, __, at) =>
    /\D0/.test(groups) ||
    />=?$/.test(text.slice(0, at)) ||
    /^(\.\d+)?([kmgtp]i?)?b/i.test(text.slice(at + groups.length))
      ? joined(groups)
      : groups,
  );
}

/** @param {string} text @param {Quantity} quantity */
function fitsAsList(text, { noun, fits }) {
  try {
    return readItems(text, noun).every(fits);
  } catch (error) {
    if (error instanceof Unreadable) return null;
    throw error;
  }
}

/**
 * "64,128" is one number or two. The trace decides, if only one of the readings fits it. If none
 * does, ranks and tags are a list with absent members, but a size may well be in thousands.
 * @param {string} text @param {Quantity} quantity
 */
function settleThousands(text, quantity) {
  const [groups] = text.match(DIGIT_GROUPS) ?? [];
  if (!groups) return text;
  const asOne = text.replace(DIGIT_GROUPS, joined),
    [one, several] = [asOne, text].map((reading) => fitsAsList(reading, quantity));
  if (one === null || (several && !one)) return text;
  if (several === null || (one && !several)) return asOne;
  if (!one && quantity.noun !== 'size') return text;
  throw new Unreadable(
    `"${groups}" may be one ${quantity.noun} or several. ` +
      `Write ${joined(groups)} or ${groups.replace(/\D/g, ', ')}.`,
  );
}

/**
 * @param {string} typed @param {Quantity} quantity
 * @returns {Item[]} none if it asks for everything
 * @throws {Unreadable}
 */
export function readRanges(typed, quantity) {
  const { noun } = quantity,
    simple = simplify(typed, noun);
  if (/^(all|any|\*)$/i.test(simple)) return [];
  const text = settleThousands(joinPlainThousands(simple), quantity);
  const [mixed] = /(?<![\w.])[1-9]\d{0,2},0\d\d\b/.exec(text) ?? [],
    [pair, whole, rest] = /(?<![\w.]|\d,)(\d+),(\d{1,2}[kmgtp]\w*)/i.exec(text) ?? [];
  if (mixed)
    throw new Unreadable(`Write "${mixed}" without its comma, or put spaces between the ${noun}s.`);
  if (pair && noun === 'size')
    throw new Unreadable(
      `"${pair}" may be one size or two. Write ${whole}.${rest} or ${whole}, ${rest}.`,
    );
  return readItems(text, noun);
}
