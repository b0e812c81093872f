/*
 * A page written with --from or --to holds a window of the run. The reader cuts every interval to
 * it, so one that touches an edge may have begun earlier, or ended later.
 */

import { byId, element } from './dom.js';

/** @import {Trace} from './trace.js' */
/** @import {Span} from './types.js' */

const CUT = 'cut by the window',
  IN_STRETCH = 'in totalled time';

/**
 * The times of a call, a visit or a message, in words that hold also if it is cut.
 * @param {Trace} trace @param {Span} span
 * @param {boolean[]} totalled whether a totalled stretch hides its start, and its end
 */
export function spanWords(trace, span, totalled = []) {
  const { window } = trace.meta,
    length = span.to - span.from;
  const start = span.from <= (window?.from ?? -1) ? CUT : totalled[0] && IN_STRETCH,
    end = span.to >= (window?.to ?? Infinity) ? CUT : totalled[1] && IN_STRETCH;
  return {
    isCut: !!(start || end),
    start: trace.moment(span.from, length) + (start ? ` or earlier, ${start}` : ''),
    end: trace.moment(span.to, length) + (end ? ` or later, ${end}` : ''),
    duration: (start || end ? 'at least ' : '') + trace.duration(length),
  };
}

/**
 * Names the window in the header, and in place of the run on the controls. This comes before any
 * text of the trace's is in the page.
 * @param {{trace: Trace}} scene
 */
export function showWindow({ trace }) {
  if (!trace.meta.window) return;
  const { root, length } = trace,
    words = `Window ${trace.moment(root.from, length)} to ${trace.moment(root.to - 1, length)}`,
    title = 'This page holds only a part of the run, chosen with --from and --to.';
  byId('subtitle').after(element('mark', { id: 'window', title }, words));
  /** @param {string | null} text */
  const rename = (text) => (text ?? '').replace(/(?<=whole )run/i, 'window');
  for (const name of ['title', 'aria-label'])
    for (const control of document.querySelectorAll(`[${name}*='whole run' i]`))
      control.setAttribute(name, rename(control.getAttribute(name)));
  for (const help of byId('keys').querySelectorAll('dd'))
    if (/whole run/i.test(help.textContent ?? '')) help.textContent = rename(help.textContent);
}
