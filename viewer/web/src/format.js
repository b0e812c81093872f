/* Numbers as people read them, the same in every locale. */

const COUNT = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1, 's'],
  [1e-3, 'ms'],
  [1e-6, 'µs'],
  [1e-9, 'ns'],
];

/** @param {number} value */
export function formatCount(value) {
  return COUNT.format(value);
}

/**
 * "~" before a figure that the report lists among its row's estimates.
 * @param {object} row @param {string} key
 */
export function estimateMark(row, key) {
  return /** @type {{estimated?: string[]}} */ (row).estimated?.includes(key) ? '~' : '';
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} seconds */
function timeUnit(seconds) {
  return TIME_UNITS.find(([size]) => seconds >= 0.9995 * size) ?? TIME_UNITS[3];
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const [size, unit] = timeUnit(seconds);
  return seconds === 0 ? '0' : `${DIGITS.format(seconds / size)} ${unit}`;
}

/**
 * A moment, with enough digits to tell it from one that is `step` later.
 * @param {number} seconds @param {number} step @param {number} largest chooses the unit
 */
export function formatMoment(seconds, step, largest = seconds) {
  const [size, unit] = timeUnit(Math.max(largest, step));
  const digits = Math.ceil(-Math.log10(Math.max(step, 1e-9) / size) - 1e-6);
  return `${(seconds / size).toFixed(Math.max(0, digits))} ${unit}`;
}

/** A size has three digits, or four from 1,000 on, as in the report. @param {number} value */
export function byteDecimals(value) {
  return value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  let power = 0;
  for (; bytes >= 1023.5 && power < BYTE_UNITS.length - 1; power++) bytes /= 1024;
  const value = power && bytes < 100 ? +bytes.toFixed(byteDecimals(bytes)) : formatCount(bytes);
  return `${value} ${BYTE_UNITS[power]}`;
}

/** Such as "16.1 KiB (16,488 B)". @param {number} bytes */
export function formatExactBytes(bytes) {
  return formatBytes(bytes) + (bytes < 1024 ? '' : ` (${formatCount(bytes)} B)`);
}

/** @param {number} value */
export function formatAmount(value) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, Math.abs(value))) / 3));
  return DIGITS.format(value / 1000 ** power) + ['', 'k', 'M', 'G', 'T'][power];
}

/** @param {number} fraction */
export function formatPercent(fraction) {
  return fraction > 0 && fraction < 0.0005 ? '<0.1%' : `${(100 * fraction).toFixed(1)}%`;
}

/** Such as "0-3" and "8". @param {number[]} ranks in rising order */
export function runsOf(ranks) {
  const runs = [];
  for (let first = 0, last = 0; first < ranks.length; first = ++last) {
    while (ranks[last + 1] === ranks[last] + 1) last++;
    runs.push(last > first ? `${ranks[first]}-${ranks[last]}` : `${ranks[first]}`);
  }
  return runs;
}

/** Such as "ranks 0-3, 8". @param {number[]} ranks in rising order */
export function formatRanks(ranks) {
  const runs = runsOf(ranks);
  const list = runs.length > 6 ? `${runs.slice(0, 6).join(', ')}…` : runs.join(', ');
  return `${ranks.length === 1 ? 'rank' : 'ranks'} ${list}`;
}

/** Such as "halo.c:41", or nothing. @param {{file?: string | null, line?: number | null}} place */
export function formatLine({ file, line }) {
  return file ? `${file.slice(file.lastIndexOf('/') + 1)}${line ? `:${line}` : ''}` : '';
}

/**
 * A region's name where there is little room. Parallel regions differ only in their places.
 * @param {string} name
 */
export function formatRegion(name) {
  return name.replace(/^!\$omp parallel @/, 'omp ');
}

/**
 * What a name loses in turn, while it is longer than the number.
 * @type {[RegExp, number][]}
 */
const SHORTENINGS = [
  [/(?<=[\w>])(?<!operator)\([^()]*\)/, 32], // parameters
  [/(?<=\w)(?<!operator)<[^<>]*>/, 32], // template arguments
  [/ \([^ ()]+\+0x[\da-f]+\)$/, 32], // an address
  [/^.*\.<locals>\./, 32], // Python's outer function
  [/^(\w+|\(anonymous namespace\))::(?=.*::)(?!\{)/, 20], // outer namespaces
  [/^\w+::(?!operator|\{)/, 40], // the class or Fortran module
];

/** A function's name for a table, shortened as in the text. @param {string} name */
export function formatName(name) {
  for (const [piece, longest] of SHORTENINGS)
    while (name.length > longest && piece.test(name)) name = name.replace(piece, '');
  return name.length > 40 ? `${name.slice(0, 19)}…${name.slice(-20)}` : name;
}

/** @param {import('./types.js').Place} place */
export function formatPlace(place) {
  return [formatLine(place), place.caller].filter(Boolean).join(' in ');
}

/** Such as "VecNorm (petsc)", or nothing. @param {import('./types.js').Line} line */
export function formatVia({ via, library }) {
  return via ? `${via}${library ? ` (${library})` : ''}` : '';
}
