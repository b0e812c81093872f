/* Measures spans of time against each other, and against the intervals of a leaf's lane. */

import { bisect, intervalsIn } from './trace.js';

/** @import {Span, Table} from './types.js' */

/** The kinds of trace/model/activity.h in which a thread waits or idles, at least in part. */
const FIRST_INACTIVE = 1,
  LAST_INACTIVE = 4;

/** @param {Span} span @param {number} from @param {number} to */
export function overlap(span, from, to) {
  return Math.max(0, Math.min(to, span.to) - Math.max(from, span.from));
}

/** @param {Span} a @param {Span} b @returns {Span} perhaps empty */
export function common(a, b) {
  const from = Math.max(a.from, b.from);
  return { from, to: Math.max(from, Math.min(a.to, b.to)) };
}

/** @param {Table} gaps @param {number} time */
function unrecordedUntil({ start, length, before }, time) {
  const last = bisect(0, start.length, (i) => start[i] >= time) - 1;
  return last < 0 ? 0 : before[last] + Math.min(length[last], time - start[last]);
}

/**
 * The ticks between two times in which all ranks were recorded.
 * @param {Table} gaps the root's table "unrecorded" @param {number} from @param {number} to
 */
export function recordedTicks(gaps, from, to) {
  if (to <= from || !gaps.start.length) return Math.max(0, to - from);
  return to - from - (unrecordedUntil(gaps, to) - unrecordedUntil(gaps, from));
}

/**
 * The ticks in which a thread of a team waits for the others, or idles.
 * @param {Table} activities @param {number} lane @param {Span} span
 * @param {(from: number, to: number) => number} measure how much of an interval counts
 */
export function inactiveTicks(activities, lane, span, measure = overlap.bind(null, span)) {
  const { start, length, kind, work } = activities;
  let ticks = 0;
  for (let [i, end] = intervalsIn(activities, lane, span); i < end; i++)
    if (kind[i] >= FIRST_INACTIVE && kind[i] <= LAST_INACTIVE)
      ticks += measure(start[i], start[i] + length[i]) * (1 - work[i] / length[i]);
  return ticks;
}

/**
 * The ticks in which a thread was not recorded.
 * @param {import('./trace.js').Trace} trace @param {Table} calls @param {number} lane
 * @param {Span} span
 */
export function pausedTicks(trace, calls, lane, span) {
  const { start, length, what } = calls;
  let ticks = 0;
  for (let [i, end] = intervalsIn(calls, lane, span); i < end; i++)
    if (trace.isPause(what[i])) ticks += overlap(span, start[i], start[i] + length[i]);
  return ticks;
}
