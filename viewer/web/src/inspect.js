/* Finds what lies under the pointer or at a moment, and puts it into words. */

import { activityAt, describeActivity } from './activities.js';
import { GUTTER } from './canvas.js';
import { element, facts, swatch } from './dom.js';
import {
  formatBytes,
  formatCount,
  formatExactBytes,
  formatPercent,
  formatPlace,
  formatRanks,
  formatVia,
  plural,
} from './format.js';
import { messagesOf } from './messages.js';
import { visibleArrows } from './overlays.js';
import { Mix } from './mix.js';
import { ABSENT } from './palette.js';
import { intervalsIn } from './trace.js';
import { spanWords } from './window.js';

/** @import {Child} from './dom.js' */
/** @import {Scene} from './scene.js' */
/** @import {Trace} from './trace.js' */
/** @import {Point, Table, Tile} from './types.js' */
/** @typedef {{table: Table, index: number}} Row */
/** @typedef {Row & {outgoing: boolean}} Message */
/** @typedef {Row & {location: number, from: number, to: number, messages: Message[]}} Call */

const NEAR_PIXELS = 3,
  MOST_CALLS_IN_PIXEL = 2,
  MOST_LISTED = 4;

/**
 * The call of a location at a moment, with the messages that it starts or completes.
 * @param {Trace} trace @param {Point} point
 * @returns {Promise<Call | null>}
 */
export async function callAt(trace, { location, time }) {
  const tile = await trace.load(trace.leafAt(location, time));
  if (!tile) return null;
  const table = tile.tables.mpi;
  const [first, end] = intervalsIn(table, trace.laneOf(tile.node, location), {
    from: time - 0.25,
    to: time + 0.25,
  });
  if (first === end) return null;
  const index = end - 1,
    from = table.start[index],
    call = { table, index, location, from, to: from + table.length[index] };
  return { ...call, messages: await messagesOf(trace, tile, call) };
}

/**
 * A point inside the call at a message's other end, if it was recorded.
 * @param {Message} message
 */
export function otherEnd({ table: { from, to, sent, flight }, index: i, outgoing }) {
  if (!outgoing) return { location: from[i], time: sent[i] };
  return flight[i] ? { location: to[i], time: sent[i] + flight[i] - 1.5 } : null;
}

/** @param {Scene} scene @param {Tile[]} tiles @param {Point} point */
function tileAt({ trace }, tiles, { location, time }) {
  return tiles.find(
    ({ node }) =>
      time >= node.from &&
      time < node.to &&
      trace.laneOf(node, trace.drawnAs(location, node.threads)) >= 0,
  );
}

/** @param {Scene} scene @param {Tile[]} tiles @param {number} x @param {number} y */
function arrowAt(scene, tiles, x, y) {
  const arrows = scene.view.now.arrows ? visibleArrows(scene, tiles).kept : [];
  return arrows.find(({ x0, y0, x1, y1 }) => {
    const length = Math.hypot(x1 - x0, y1 - y0);
    const along = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / length;
    const aside = Math.abs((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) / length;
    return aside < NEAR_PIXELS / 2 && along > 0 && along < length;
  });
}

/**
 * The row and the moment at a pixel. The moment moves into a call that is close by.
 * @param {Scene} scene @param {number} x @param {number} y
 * @returns {Point | null}
 */
export function pointAt(scene, x, y) {
  const location = scene.locationAt(y),
    { tiles } = scene.visibleTiles();
  if (location < 0 || x > GUTTER + scene.width) return null;
  if (x < GUTTER) return { location, time: -1 };
  const arrow = arrowAt(scene, tiles, x, y);
  if (arrow) return otherEnd({ ...arrow, outgoing: false });
  const point = { location, time: scene.timeAt(x) },
    tile = tileAt(scene, tiles, point);
  if (!tile?.leaf) return point;
  const { mpi } = tile.tables,
    lane = scene.trace.laneOf(tile.node, location);
  for (const reach of [0, NEAR_PIXELS]) {
    const [first, end] = intervalsIn(mpi, lane, {
      from: scene.timeAt(x - reach),
      to: scene.timeAt(x + reach),
    });
    if (first < end)
      return reach ? { location, time: mpi.start[first] + mpi.length[first] / 2 } : point;
  }
  return point;
}

/** @param {Trace} trace @param {number} comm */
export function commName(trace, comm) {
  const { name, size } = trace.meta.comms[comm];
  return `${name} (${plural(size, 'rank')})`;
}

/** @param {Trace} trace @param {Message} message @param {typeof formatBytes} formatSize */
export function messageLine(trace, { table, index: i, outgoing }, formatSize = formatBytes) {
  const peer = trace.locationName(outgoing ? table.to[i] : table.from[i]);
  const missed = trace.meta.window?.to ? 'not received in this window' : 'never received';
  return (
    `${formatSize(table.size[i])} ${outgoing ? 'to' : 'from'} ${peer}, tag ${table.tag[i]}` +
    (table.flight[i] ? '' : `, ${missed}`)
  );
}

/** @param {Trace} trace @param {Call} call @returns {Child[]} */
export function describeCall(trace, { table, index: i, location, from, to, messages }) {
  const { what, wait, calls, bytes, comm, root } = table,
    times = spanWords(trace, { from, to });
  if (trace.isTotalled(what[i]))
    return [
      element('b', {}, 'Totalled stretch'),
      facts([
        ['On', `${trace.locationName(location)}, ${trace.hostName(trace.rankOf[location])}`],
        ['Start', times.start],
        ['End', times.end],
        ['Duration', times.duration],
      ]),
      element('p', {}, 'Its calls were added up. The share of MPI is a mean over many of them.'),
    ];
  const [used, other] = comm[i]
    ? [comm[i] - 1]
    : new Set(messages.map((message) => message.table.comm[message.index]));
  const waiting = times.isCut
    ? `${trace.duration(wait[i])} in this window`
    : `${trace.duration(wait[i])} (${formatPercent(wait[i] / (to - from))})`;
  return [
    element('b', {}, trace.functionAt(what[i])),
    facts([
      ['On', `${trace.locationName(location)}, ${trace.hostName(trace.rankOf[location])}`],
      ['Source', formatPlace(trace.meta.sites[what[i]])],
      ['Via', formatVia(trace.meta.sites[what[i]])],
      ['Start', times.start],
      ['End', times.end + (table.unfinished[i] ? ', never returned' : '')],
      ['Duration', times.duration],
      ['Waiting', wait[i] > 0 && waiting],
      ['Partner', table.unmatched[i] > 0 && 'totalled, so waiting and bytes may be missing'],
      ['Polls', calls[i] > 1 && formatCount(calls[i])],
      ['Size', bytes[i] > 0 && !messages.length && formatExactBytes(bytes[i])],
      [
        'Communicator',
        other === undefined ? used in trace.meta.comms && commName(trace, used) : 'several',
      ],
      ['Root', root[i] > 0 && `rank ${root[i] - 1}`],
    ]),
  ];
}

/** @param {Trace} trace @param {Row} message @returns {Child[]} */
function describeMessage(trace, { table, index: i }) {
  const { functions } = trace.meta,
    times = spanWords(trace, { from: table.sent[i], to: table.sent[i] + table.flight[i] - 1 });
  /** @param {number} location @param {number} call */
  const end = (location, call) =>
    trace.locationName(location) + (call ? `, ${functions[call - 1].name}` : '');
  return [
    element('b', {}, `Message of ${formatBytes(table.size[i])}`),
    facts([
      ['From', end(table.from[i], table.sendPost[i])],
      ['To', end(table.to[i], table.receiveDone[i])],
      ['Sent', times.start],
      ['Received', times.isCut ? times.end : `${times.duration} later`],
      [
        'Waiting',
        table.wait[i] > 0 && trace.duration(table.wait[i]) + (times.isCut ? ' in this window' : ''),
      ],
      ['Tag', `${table.tag[i]}`],
      ['Communicator', table.comm[i] in trace.meta.comms && commName(trace, table.comm[i])],
    ]),
  ];
}

/** @param {Mix} mix @param {number} x */
export function describeShares(mix, x) {
  const shares = [...mix.shares(x).entries()]
    .filter(([, share]) => share > 1e-5)
    .sort((a, b) => b[1] - a[1]);
  return element(
    'dl',
    { className: 'shares' },
    ...shares.flatMap(([shade, share]) => {
      const { name, colour } = mix.palette.shades[shade];
      return [
        element('dt', {}, shade !== ABSENT && swatch(colour), name),
        element('dd', {}, formatPercent(share)),
      ];
    }),
  );
}

/** @param {Trace} trace @param {Tile} tile @param {Point} point @returns {Promise<Child[]>} */
async function describeRegion(trace, { node, tables: { regions } }, { location, time }) {
  const [i, end] = intervalsIn(regions, trace.laneOf(node, location), { from: time, to: time });
  if (i === end) return [element('b', {}, 'No region')];
  const path = [],
    from = regions.start[i] - regions.before[i],
    to = from + regions.whole[i];
  const beside = await Promise.all(
    [from - 0.5, to + 0.5].map(
      (edge) => trace.meta.detail && callAt(trace, { location, time: edge }),
    ),
  );
  const times = spanWords(
    trace,
    { from, to },
    beside.map((call) => !!call && trace.isTotalled(call.table.what[call.index])),
  );
  for (let at = regions.what[i]; at >= 0; at = trace.meta.regions[at].parent)
    path.unshift(trace.meta.regions[at].name);
  return [
    element('b', {}, path.pop() ?? ''),
    facts([
      ['On', trace.locationName(location)],
      ['Inside', path.slice(-6).join(' › ')],
      ['Start', times.start],
      ['End', times.isCut && times.end],
      ['Duration', times.duration],
    ]),
  ];
}

/** @param {Trace} trace @param {Tile} tile @param {Point} point @returns {Child[] | null} */
function describeCompute(trace, { node, tables: { mpi, lives } }, { location, time }) {
  const lane = trace.laneOf(node, location),
    [next] = intervalsIn(mpi, lane, { from: time, to: time });
  if (time < lives.born[lane] || time > lives.died[lane]) return null;
  const before = next > mpi.offset[lane],
    after = next < mpi.offset[lane + 1];
  /** @param {number} i */
  const call = (i) => {
    const line = trace.meta.sites[mpi.what[i]];
    return [line.via ?? trace.functionAt(mpi.what[i]), formatPlace(line)]
      .filter(Boolean)
      .join(', ');
  };
  return [
    element('b', {}, 'Compute'),
    facts([
      ['On', trace.locationName(location)],
      [
        'Duration',
        before &&
          after &&
          trace.duration(mpi.start[next] - mpi.start[next - 1] - mpi.length[next - 1]),
      ],
      ['After', before && call(next - 1)],
      ['Before', after && call(next)],
    ]),
  ];
}

/**
 * The mix of all that a pixel stands for.
 * @param {Scene} scene
 * @param {Tile} tile
 * @param {'mpi' | 'regions'} track
 * @param {Point} point
 * @param {import('./types.js').Span} pixel
 */
function describeMix(scene, tile, track, { location }, pixel) {
  const { trace } = scene,
    { firstRank, endRank, group } = tile.node;
  const mix = new Mix(trace, scene.palettes[track], pixel, 1),
    length = pixel.to - pixel.from;
  mix.addRows([tile], track, Uint32Array.of(location), scene.rows.open);
  const rank = trace.rankOf[location],
    first = rank - ((rank - firstRank) % group);
  const isTeam =
    track === 'mpi' && trace.hasTeam(rank) && !(tile.node.threads && scene.rows.open[rank]);
  const who =
    group === 1
      ? isTeam
        ? `the threads of rank ${rank}`
        : trace.locationName(location)
      : formatRanks(Array.from({ length: Math.min(group, endRank - first) }, (_, i) => first + i));
  return [
    element(
      'b',
      {},
      `${trace.duration(length)} of ${who}, at ${trace.moment(pixel.from, 200 * length)}`,
    ),
    describeShares(mix, 0),
  ];
}

/** @param {Scene} scene @param {number} location @returns {Child[]} */
function describeRow({ trace, rows }, location) {
  const rank = trace.rankOf[location],
    { listeners, streams, teams } = trace.meta;
  const name =
    teams[rank] > 1 && !rows.open[rank]
      ? `rank ${rank}, the mean of ${plural(teams[rank], 'thread')},`
      : trace.locationName(location);
  const note = listeners[location]
    ? 'It does little but wait in MPI, so other threads stand for its rank.'
    : streams[location]?.model;
  return [`${name} on ${trace.hostName(rank)}`, note ? element('p', {}, note) : null];
}

/** @param {Scene} scene @param {number} x @param {number} y @returns {Promise<Child[] | null>} */
export async function describePixel(scene, x, y) {
  const { trace } = scene,
    { tiles } = scene.visibleTiles(),
    point = pointAt(scene, x, y);
  if (!point) return null;
  if (point.time < 0) return describeRow(scene, point.location);
  const arrow = arrowAt(scene, tiles, x, y),
    tile = tileAt(scene, tiles, point);
  if (arrow || !tile) return arrow ? describeMessage(trace, arrow) : null;
  const track = scene.rowAt(y) % 1 > 1 - scene.regionShare ? 'regions' : scene.track;
  const pixel = { from: scene.timeAt(x), to: scene.timeAt(x + 1) };
  /** @param {Table | undefined} table */
  const isCrowded = (table) => {
    const [first, end] = table
      ? intervalsIn(table, trace.laneOf(tile.node, point.location), pixel)
      : [0, 0];
    return end - first > MOST_CALLS_IN_PIXEL;
  };
  if (
    !tile.leaf ||
    isCrowded(tile.tables[track]) ||
    (track === 'mpi' && isCrowded(tile.tables.activities))
  )
    return describeMix(scene, tile, track, point, pixel);
  const parts = intervalsIn(tile.tables.totalled, trace.laneOf(tile.node, point.location), pixel);
  if (parts[0] < parts[1] && (track === 'regions' || trace.meta.streams[point.location]))
    return describeMix(scene, tile, track, point, pixel);
  if (track === 'regions') return describeRegion(trace, tile, { ...point, time: pixel.from });
  const call = await callAt(trace, point);
  const rank = trace.rankOf[point.location];
  if (!call) {
    const activity = await activityAt(trace, point);
    const own = activity ? describeActivity(trace, activity) : describeCompute(trace, tile, point);
    if (!own || scene.rows.open[rank] || !trace.hasTeam(rank)) return own;
    return [...describeMix(scene, tile, track, point, pixel), element('hr'), ...own];
  }
  if (trace.isTotalled(call.table.what[call.index]))
    return [
      ...describeMix(scene, tile, track, point, pixel),
      element('hr'),
      ...describeCall(trace, call),
    ];
  const lines = call.messages.slice(0, MOST_LISTED).map((message) => messageLine(trace, message));
  if (call.messages.length > MOST_LISTED)
    lines.push(`and ${formatCount(call.messages.length - MOST_LISTED)} more`);
  return [...describeCall(trace, call), ...lines.map((line) => element('p', {}, line))];
}
