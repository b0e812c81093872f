/* What the search can find, and which of it a text means. */

/** @import {Target} from './matches.js' */
/** @import {Trace} from './trace.js' */
/** @import {Line, PathFrame, Place} from './types.js' */

/**
 * @typedef {object} Result
 * @property {'function' | 'region' | 'file' | 'line' | 'caller' | 'rank' | 'host'} kind
 * @property {string} label no other of its kind has the same
 * @property {Target} [target] the calls or visits that it stands for,
 * @property {number[]} [ranks] or else the ranks
 * @property {string | null} [file]
 * @property {number | null} [line]
 * @property {boolean} [unlisted] only a table leads to it
 */

/**
 * @typedef {object} Found
 * @property {Result[]} results the best first
 * @property {string} note why there are none, or how they differ from what was asked for
 * @property {boolean} [areOffers] nothing matches, and these come closest
 */

/** What follows a file's name in the words of the report, compilers, Python, editors and forges. */
const LINE_NUMBER = /^["']?(?::|\(|,? line |#l| \+)(\d+)/;

/** A path in lower case, without "." and ".." where they can be resolved. @param {string} path */
function normalized(path) {
  path = path.toLowerCase().replaceAll('\\', '/');
  const detour = /(?<=^|[\s"'/])(?:\.\/|(?!\.\.\/)[^\s"'/]+\/\.\.\/)|(?<=\/)\//;
  while (detour.test(path)) path = path.replace(detour, '');
  return path;
}

/**
 * @template Item, Key
 * @param {Item[]} items @param {(item: Item) => Key} keyOf
 */
function grouped(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups];
}

/** Each file's name, with as many folders as tell it from the others. @param {string[]} files */
function distinctNames(files) {
  /** @param {string} file @param {number} count */
  const tail = (file, count) => file.split('/').slice(-count).join('/');
  return new Map(
    grouped(files, (file) => tail(file, 1)).flatMap(([, namesakes]) => {
      let count = 1;
      while (new Set(namesakes.map((file) => tail(file, count))).size < namesakes.length) count++;
      return namesakes.map((file) => [file, tail(file, count)]);
    }),
  );
}

/**
 * Where a text names a file: how many of its folders it gives, whether it gives other folders, and
 * what follows.
 * @param {string} text normalized @param {string} file
 */
function mentionOf(text, file) {
  const folders = normalized(file).split('/'),
    name = folders.pop() ?? '',
    at = text.lastIndexOf(name);
  let before = text.slice(0, at),
    shared = 0;
  const after = text.slice(at + name.length);
  if (!name || at < 0 || /[\w.+-]$/.test(before) || /^\.?[\w+/-]/.test(after)) return null;
  for (; folders.length; shared++, folders.pop()) {
    const folder = `${folders.at(-1)}/`,
      rest = before.slice(0, -folder.length);
    if (!before.endsWith(folder) || /[\w.+-]$/.test(rest)) break;
    before = rest;
  }
  const isElsewhere = folders.length > 0 && /\w\/$/.test(before);
  return { file, shared, isElsewhere, before: before.replace(/\S*$/, ''), after };
}

/** @param {Result} result @param {string[]} words in lower case */
function hasWords({ label, file }, words) {
  const text = label.toLowerCase();
  return words.every(
    (word) => text.includes(word) || (word.includes('/') && normalized(file ?? '').includes(word)),
  );
}

/** What the URL calls a result. @param {Pick<Result, 'kind' | 'label'>} result */
export function keyOf({ kind, label }) {
  return `${kind} ${label}`;
}

export class Results {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    const { lines, regions, hosts } = trace.meta;
    this.fileNames = distinctNames([
      ...new Set([...lines, ...trace.paths.frames].flatMap(({ file }) => file || [])),
    ]);
    const ranks = [...trace.rankHosts.keys()];
    /** @type {Result[]} */
    const all = [
      ...this.#functions(),
      ...[...new Set(regions.map(({ name }) => name))].map((name) => this.#region(name)),
      ...this.#files(),
      ...this.#wholeLines(),
      ...this.#lines(),
      ...this.#callers(),
      ...ranks.map((rank) => this.#ofRanks('rank', `Rank ${rank}`, [rank])),
      ...grouped(ranks, (rank) => trace.rankHosts[rank]).map(([host, own]) =>
        this.#ofRanks('host', hosts[host], own),
      ),
    ];
    this.byKey = new Map(all.map((result) => [keyOf(result), result]));
    this.listed = all.filter(({ unlisted }) => !unlisted);
  }

  /** @param {Result['kind']} kind @param {string} label @param {number[]} ranks @returns {Result} */
  #ofRanks(kind, label, ranks) {
    return { kind, label, ranks };
  }

  /** @param {(line: Line) => boolean} matches @returns {Target} */
  #callsFrom(matches) {
    const { sites } = this.trace.meta;
    return { track: 'mpi', matches: (site) => matches(sites[site]) };
  }

  /** @param {PathFrame[]} frames @returns {Target} */
  #callsThrough(frames) {
    /** @type {Target['matches'][] | undefined} */
    let tests;
    return {
      track: 'mpi',
      matches: (site) =>
        (tests ??= frames.map((frame) => this.trace.paths.through(frame))).some((passes) =>
          passes(site),
        ),
    };
  }

  /** Such as "halo.c:41 in exchange". @param {Place} place */
  #placeLabel({ file, line, caller }) {
    const source = file && `${this.fileNames.get(file)}${line ? `:${line}` : ''}`;
    return [source, caller].filter(Boolean).join(' in ');
  }

  /** @param {Line} line */
  lineLabel(line) {
    const { name } = this.trace.meta.functions[line.function],
      place = this.#placeLabel(line) || 'an unknown line';
    return line.via ? `${line.via} at ${place}, to ${name}` : `${name} at ${place}`;
  }

  /** @returns {Result[]} */
  #functions() {
    return this.trace.meta.functions.map(({ name }, index) => ({
      kind: 'function',
      label: name,
      target: this.#callsFrom((line) => line.function === index),
    }));
  }

  /** A parallel region has its place in its name. @param {string} name @returns {Result} */
  #region(name) {
    const { regions } = this.trace.meta,
      [, file, line] = /@(\S+):(\d+)$/.exec(name) ?? [];
    return {
      kind: 'region',
      label: name,
      file,
      line: Number(line),
      target: { track: 'regions', matches: (region) => regions[region].name === name },
    };
  }

  /** @returns {Result[]} */
  #files() {
    const files = new Set(this.trace.meta.lines.flatMap(({ file }) => file || []));
    return [...files].map((file) => ({
      kind: 'file',
      label: this.fileNames.get(file) ?? file,
      file,
      target: this.#callsFrom((line) => line.file === file),
    }));
  }

  /** The lines that call several functions, with all of them. @returns {Result[]} */
  #wholeLines() {
    const numbered = this.trace.meta.lines.filter(({ file, line }) => file && line);
    return grouped(numbered, (line) => this.#placeLabel(line))
      .filter(([, lines]) => new Set(lines.map((line) => this.lineLabel(line))).size > 1)
      .map(([label, lines]) => this.#ofLines(label, lines));
  }

  /** @param {string} label @param {Line[]} lines of one place @returns {Result} */
  #ofLines(label, lines) {
    const [{ file, line }] = lines,
      target = this.#callsFrom((other) => lines.includes(other));
    return { kind: 'line', label, file, line, target, unlisted: !this.#placeLabel(lines[0]) };
  }

  /** @returns {Result[]} */
  #lines() {
    return grouped(this.trace.meta.lines, (line) => this.lineLabel(line)).map(([label, lines]) =>
      this.#ofLines(label, lines),
    );
  }

  /** @returns {Result[]} */
  #callers() {
    const lines = new Set(this.trace.meta.lines.map((line) => this.#placeLabel(line)));
    return grouped(this.trace.paths.frames, (frame) => this.#placeLabel(frame))
      .filter(([label]) => label && !lines.has(label))
      .map(([label, frames]) => ({
        kind: 'caller',
        label,
        file: frames[0].file,
        line: frames[0].line,
        target: this.#callsThrough(frames),
      }));
  }

  /** @param {string} text @returns {Found} */
  find(text) {
    const query = text.trim().toLowerCase();
    if (!query) return { results: [], note: '' };
    const names = [query, `mpi_${query}`, `rank ${query}`],
      exact = this.listed.filter(({ label }) => names.includes(label.toLowerCase()));
    // The report may say "in" where a label says "at", leave out a name's middle, or end a sentence.
    const words = query
        .split(/[.,;]?\s+(?:(?:in|at)\s+)?|…|\.\.(?![/\\])|(?<=\w)[.,;]$/)
        .map((word) => (word.includes('/') ? normalized(word) : word)),
      inFile = this.#findInFile(normalized(query));
    if (inFile?.hasLine && !exact.length) return inFile;
    const similar = inFile?.hasLine ? [] : this.listed.filter((result) => hasWords(result, words));
    const results = [...new Set([...exact, ...(inFile?.results ?? []), ...similar])];
    if (!results.length) return { results, note: this.#whyNone(query) };
    return { results, note: exact.length ? '' : (inFile?.note ?? '') };
  }

  /**
   * A program is often built elsewhere than it is edited, so a path means the files that share the
   * most folders with its end.
   * @param {string} text normalized
   * @returns {(Found & {hasLine: boolean}) | null} null if the text names no file of the trace
   */
  #findInFile(text) {
    const files = new Set(this.listed.flatMap(({ file }) => file || []));
    const mentions = [...files].flatMap((file) => mentionOf(text, file) ?? []);
    /** @param {(typeof mentions)[0]} mention */
    const fit = ({ shared, isElsewhere, after }) =>
      (LINE_NUMBER.test(after) ? 1000 : 0) + 2 * shared - +isElsewhere;
    const [best] = mentions.sort((a, b) => fit(b) - fit(a));
    if (!best) return null;
    // A parallel region's name has its file without the folders.
    const meant = mentions
      .filter(({ after }) => after === best.after)
      .filter((mention) => fit(mention) === fit(best) || !mention.file.includes('/'))
      .map(({ file }) => file);
    const own = this.listed
        .filter(({ file }) => file && meant.includes(file))
        .sort((a, b) => +(b.kind === 'file') - +(a.kind === 'file')),
      line = Number(LINE_NUMBER.exec(best.after)?.[1]),
      hasLine = !Number.isNaN(line);
    const there = own.filter((result) => !hasLine || result.line === line);
    if (!there.length) {
      /** @param {Result} result */
      const distance = (result) => Math.abs((result.line ?? 0) - line);
      const results = own.filter((result) => result.line).sort((a, b) => distance(a) - distance(b));
      const note = `No MPI call of this ${this.trace.extent} comes from line ${line} of ${best.file}.`;
      return { results, note, hasLine, areOffers: true };
    }
    // The other words choose among these, unless they are just a compiler's message.
    const words = `${best.before} ${best.after.replace(LINE_NUMBER, '')}`.match(/\w+/g) ?? [],
      named = there.filter((result) => hasWords(result, words));
    return {
      results: named.length || !hasLine ? named : there,
      note: best.isElsewhere && !best.shared ? `The trace has that file as ${best.file}.` : '',
      hasLine,
    };
  }

  /** @param {string} query */
  #whyNone(query) {
    const { ranks, extent } = this.trace,
      [, file] = /([^\s"'/\\]+\.[a-z]\w*)(?:$|[\s"':(#,])/.exec(query) ?? [];
    if (/^(rank\s*)?\d+$/.test(query))
      return ranks > 1 ? `The ranks are 0-${ranks - 1}.` : 'There is only rank 0.';
    if (/^mpi_\w+$/.test(query)) return `No MPI function of that name is called in this ${extent}.`;
    if (file && !this.fileNames.size) return 'This trace has no source files and lines.';
    if (file && /[/\\:]/.test(query))
      return `No MPI call of this ${extent} comes from a file of that name.`;
    return 'No MPI function, source line, caller, region, rank or host has that in its name.';
  }
}
