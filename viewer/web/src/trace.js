/* The trace: its definitions, and its tree of tiles, which load when needed and are cached. */

import { decodeTables, embeddedBlock, externalBlock, inflate } from './blocks.js';
import { byId } from './dom.js';
import { formatDuration, formatLine, formatMoment } from './format.js';
import { CallPaths } from './paths.js';

/** @import {Line, Meta, Report, Span, Tile, TileNode} from './types.js' */

const CACHE_BYTES = 600e6;

export class Trace {
  /** @param {Meta} meta @param {Report} report */
  constructor(meta, report) {
    this.meta = meta;
    meta.sites = meta.siteLines.map((line) => meta.lines[line]);
    this.paths = new CallPaths(meta.paths);
    this.report = report;
    this.root = meta.nodes[0];
    this.length = this.root.to - this.root.from;
    /** What the page holds, as in "the whole run". */
    this.extent = meta.window ? 'window' : 'run';
    this.ranks = meta.ranks.length;
    this.rankHosts = meta.ranks.map(([host]) => host);
    this.rankOf = Uint32Array.from(
      meta.ranks.flatMap(([, threads], rank) => Array(threads).fill(rank)),
    );
    /** Each rank's first location, which stands for it; then the number of locations. */
    this.rankLocations = [0];
    for (const [rank, [, threads]] of meta.ranks.entries())
      this.rankLocations.push(this.rankLocations[rank] + threads);
    /** By rank, whether OpenMP's numbers tell its threads apart. Nested teams repeat them. */
    this.hasOwnNumbers = meta.ranks.map((_, rank) => {
      const numbers = meta.openmpNumbers
        .slice(this.rankLocations[rank], this.rankLocations[rank + 1])
        .filter((number) => number >= 0);
      return new Set(numbers).size === numbers.length;
    });
    /** @param {number} location */
    const order = (location) => {
      const number = meta.openmpNumbers[location];
      if (this.isLeader(location)) return -1;
      if (number < 0) return this.rankOf.length;
      return this.hasOwnNumbers[this.rankOf[location]] ? number : this.threadOf(location);
    };
    /** The locations that can have a row, by rank: its team by number, and then others. */
    this.rankRows = meta.ranks.map(([, threads], rank) =>
      Array.from({ length: threads }, (_, place) => this.rankLocations[rank] + place)
        .filter((location) => this.isLeader(location) || meta.roles[location] !== 'metrics')
        .sort((a, b) => order(a) - order(b)),
    );
    this.hasSubrows = this.rankRows.some((rows) => rows.length > 1);
    this.hasTeams = meta.roles.includes('member');
    this.isHybrid = this.hasTeams || meta.roles.includes('stream');
    const { prefix, folder } = byId('tiles').dataset;
    /** How many tiles are in the page, and how the addresses of the others begin. */
    this.embedded = Number(byId('tiles').getAttribute('value'));
    this.tileFolder = folder ?? '';
    this.tileAddress = `./${folder}/${prefix}`;
    /** @type {Map<TileNode, Tile>} the least recently used first */
    this.cache = new Map();
    /** @type {Map<TileNode, Promise<Tile | null>>} */
    this.loading = new Map();
    /** @type {Set<TileNode>} */
    this.missing = new Set();
    this.onLoad = () => {};
  }

  static async open() {
    const [meta, report] = await Promise.all(
      ['meta', 'report'].map(async (id) =>
        JSON.parse(new TextDecoder().decode(await inflate(await embeddedBlock(id)))),
      ),
    );
    const trace = new Trace(meta, report);
    if (!(await trace.load(trace.root))) throw new Error('the file is damaged or cut short');
    return trace;
  }

  /** @param {TileNode} node */
  cached(node) {
    const tile = this.cache.get(node);
    if (tile && this.cache.delete(node)) this.cache.set(node, tile);
    return tile;
  }

  /** @param {TileNode} node @returns {Promise<Tile | null>} null if the tile cannot be had */
  async load(node) {
    const tile = this.cached(node);
    if (tile || this.missing.has(node)) return tile ?? null;
    if (!this.loading.has(node)) this.loading.set(node, this.#fetch(node));
    return this.loading.get(node) ?? null;
  }

  /** @param {TileNode} node */
  async #fetch(node) {
    try {
      const block = await (node.id < this.embedded
        ? embeddedBlock(`tile-${node.id}`)
        : externalBlock(`${this.tileAddress}${node.id}.js`));
      const tile = { node, leaf: !node.children, ...decodeTables(await inflate(block)) };
      this.cache.set(node, tile);
      this.#evict();
      return tile;
    } catch {
      this.missing.add(node);
      return null;
    } finally {
      this.loading.delete(node);
      this.onLoad();
    }
  }

  #evict() {
    let bytes = 0;
    for (const tile of this.cache.values()) bytes += tile.bytes;
    for (const [node, tile] of this.cache) {
      if (bytes <= CACHE_BYTES) return;
      if (node !== this.root && this.cache.delete(node)) bytes -= tile.bytes;
    }
  }

  /** @param {TileNode} node */
  #childrenOf({ firstChild, children }) {
    return this.meta.nodes.slice(firstChild, firstChild + children);
  }

  /** @param {TileNode} node @param {Span} span @param {RankSet} ranks */
  childrenIn(node, span, ranks) {
    return this.#childrenOf(node).filter(
      (child) =>
        child.from < span.to &&
        child.to > span.from &&
        ranks.countIn(child.firstRank, child.endRank),
    );
  }

  /** The leaf that holds a moment of a location. @param {number} location @param {number} time */
  leafAt(location, time) {
    const rank = this.rankOf[location];
    let node = this.root;
    while (node.children) {
      const own = this.#childrenOf(node).filter(
        (child) => child.firstRank <= rank && rank < child.endRank,
      );
      node = own.find((child) => time < child.to) ?? own[own.length - 1];
    }
    return node;
  }

  /** A location's lane in a tile, or -1. @param {TileNode} node @param {number} location */
  laneOf(node, location) {
    const rank = this.rankOf[location],
      firsts = this.rankLocations;
    if (rank < node.firstRank || rank >= node.endRank) return -1;
    if (node.threads) return location - firsts[node.firstRank];
    return location === firsts[rank] ? Math.floor((rank - node.firstRank) / node.group) : -1;
  }

  /**
   * The threads of a team are drawn as their rank, unless they are shown apart.
   * @param {number} location @param {boolean} apart
   */
  drawnAs(location, apart) {
    const joined = !apart && this.meta.roles[location] === 'member';
    return joined ? this.rankLocations[this.rankOf[location]] : location;
  }

  /** Whether a location is the one that stands for its rank. @param {number} location */
  isLeader(location) {
    return location === this.rankLocations[this.rankOf[location]];
  }

  /** Whether a rank has OpenMP threads. @param {number} rank */
  hasTeam(rank) {
    return this.meta.roles[this.rankLocations[rank]] === 'member';
  }

  /** @param {number} location */
  threadOf(location) {
    const rank = this.rankOf[location],
      [, , leader] = this.meta.ranks[rank];
    const place = location - this.rankLocations[rank];
    return place === 0 ? leader : place === leader ? 0 : place;
  }

  /** @param {number} location */
  locationName(location) {
    const rank = `rank ${this.rankOf[location]}`,
      thread = this.threadOf(location),
      role = this.meta.roles[location],
      stream = this.meta.streams[location];
    if (stream) return [rank, stream.device, stream.name].filter(Boolean).join(', ');
    if (this.meta.listeners[location]) return `${rank}, thread ${thread} (a listener)`;
    const number = this.meta.openmpNumbers[location];
    if (number >= 0 && number !== thread) return `${rank}, thread ${thread} (OpenMP's ${number})`;
    return thread || role === 'member' ? `${rank}, thread ${thread}` : rank;
  }

  /** @param {number} rank */
  hostName(rank) {
    return this.meta.hosts[this.rankHosts[rank]];
  }

  /** @param {number} site */
  functionAt(site) {
    return this.meta.functions[this.meta.sites[site].function].name;
  }

  /** What the user called, and where: "VecNorm at pet.c:17". @param {Line} line */
  callName(line) {
    const where = formatLine(line)
      ? ` at ${formatLine(line)}`
      : line.caller && ` in ${line.caller}`;
    return `${line.via ?? this.meta.functions[line.function].name}${where ?? ''}`;
  }

  /** An interval without events is stored as a call. @param {number} site */
  isPause(site) {
    return (
      this.meta.functions[this.meta.sites[site].function].group === 'Pause' || this.isTotalled(site)
    );
  }

  /** Whether such an interval is a totalled stretch. @param {number} site */
  isTotalled(site) {
    return this.meta.functions[this.meta.sites[site].function].group === 'Totalled';
  }

  /** @param {number} ticks */
  seconds(ticks) {
    return ticks / this.meta.ticksPerSecond;
  }

  /** @param {number} ticks */
  duration(ticks) {
    return formatDuration(this.seconds(ticks));
  }

  /** @param {number} ticks @param {number} span of what the moment belongs to */
  moment(ticks, span) {
    return formatMoment(this.seconds(ticks), this.seconds(span) / 200);
  }
}

/** Some of the ranks, counted over any range in constant time. */
export class RankSet {
  /** @param {Uint8Array} flags one for each rank */
  constructor(flags) {
    this.flags = flags;
    this.below = new Uint32Array(flags.length + 1);
    flags.forEach((flag, rank) => {
      this.below[rank + 1] = this.below[rank] + flag;
    });
    this.size = this.below[flags.length];
    this.all = this.size === flags.length;
  }

  /** @param {number} first @param {number} end */
  countIn(first, end) {
    return this.below[Math.min(end, this.flags.length)] - this.below[first];
  }

  /** Whether a lane of a summary joins ranks of the set with others. @param {TileNode} node */
  splitsLane({ firstRank, endRank, group }) {
    for (let first = firstRank; group > 1 && first < endRank; first += group) {
      const end = Math.min(endRank, first + group),
        count = this.countIn(first, end);
      if (count && count < end - first) return true;
    }
    return false;
  }
}

/**
 * The first index from `low` to `high` that passes a test which, once passed, keeps passing.
 * @param {number} low @param {number} high @param {(index: number) => boolean} passes
 */
export function bisect(low, high, passes) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The intervals of a lane in a leaf's track that touch a span.
 * @param {import('./types.js').Table} track @param {number} lane @param {Span} span
 * @returns {[number, number]} the first, and one past the last
 */
export function intervalsIn({ offset, start, length }, lane, { from, to }) {
  const first = bisect(offset[lane], offset[lane + 1], (i) => start[i] + length[i] >= from);
  return [first, bisect(first, offset[lane + 1], (i) => start[i] > to)];
}
