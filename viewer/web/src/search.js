/* The search field: its list of results, going from match to match, and their count. */

import { byId, element, fill, inputById } from './dom.js';
import { formatCount, formatRanks } from './format.js';
import { callAt } from './inspect.js';
import { Matches } from './matches.js';
import { notify } from './notice.js';
import { Results, keyOf } from './results.js';
import { FILTER_NAMES } from './scope.js';
import { RankSet } from './trace.js';
import { padded } from './view.js';

/** @import {Target} from './matches.js' */
/** @import {Notice} from './notice.js' */
/** @import {Result} from './results.js' */
/** @import {Scene} from './scene.js' */

const MOST_LISTED = 50;
/** @type {('ranks' | 'functions')[][]} the filters that may hide every call: each, and then both */
const HIDING_FILTERS = [['ranks'], ['functions'], ['ranks', 'functions']];

/** @param {Scene} scene */
function resultsOf(scene) {
  return scene.memoize('results', [], () => new Results(scene.trace));
}

/** @param {Scene} scene */
function foundIn(scene) {
  const { search } = scene.view.now;
  return scene.memoize('found', [search], () => resultsOf(scene).find(search));
}

/** The result that N and P follow. @param {Scene} scene */
function chosenIn(scene) {
  const { match } = scene.view.now;
  return match ? resultsOf(scene).byKey.get(match) : undefined;
}

/** @param {Scene} scene @param {Target} target @param {string[]} ignored filters */
function matchesOf({ trace, filter }, { track, matches }, ignored = []) {
  const everyFunction = track !== 'mpi' || ignored.includes('functions');
  /** @param {number} what */
  const passes = (what) => everyFunction || filter.functions[trace.meta.sites[what].function] === 1;
  return new Matches(
    trace,
    { track, matches: (what) => matches(what) && passes(what) },
    ignored.includes('ranks') ? new RankSet(new Uint8Array(trace.ranks).fill(1)) : filter.ranks,
  );
}

/** Kept, since it remembers its counts. @param {Scene} scene @param {Target} target */
function chosenMatches(scene, target) {
  const { match, ranks, functions } = scene.view.now;
  return scene.memoize('matches', [match, ranks, functions], () => matchesOf(scene, target));
}

/** Where the selected call begins, or else the selection. @param {Scene} scene @param {Target} target */
async function selectedStart({ trace, view }, { track }) {
  const { location, time, from } = view.now;
  if (location < 0 || time < 0) return { location: -1, time: from };
  const call = track === 'mpi' ? await callAt(trace, { location, time }) : null;
  return { location, time: call?.from ?? time };
}

/**
 * @param {Scene} scene @param {Result} result @param {Target} target
 * @returns {Promise<Notice>}
 */
async function whyNoMatch(scene, { kind, label }, target) {
  const { trace, view } = scene,
    noun = target.track === 'mpi' ? 'call' : 'visit';
  const subject = `${kind === 'file' ? 'from' : kind === 'caller' ? 'through' : 'of'} ${label}`;
  /** @param {string[]} ignored */
  const hasAny = async (ignored) =>
    !!(await matchesOf(scene, target, ignored).nearest({ location: -1, time: 0 }, 1));
  for (const names of HIDING_FILTERS) {
    if (!names.every((name) => view.now[name]) || !(await hasAny(names))) continue;
    const [which, them] =
      names.length > 1
        ? ['Ranks and Functions filters leave', 'them']
        : [`${FILTER_NAMES[names[0]]} filter leaves`, 'it'];
    const run = () => {
      view.set(Object.fromEntries(names.map((name) => [name, ''])));
      return visitNext(scene, 1);
    };
    return {
      text: `The ${which} out every ${noun} ${subject}.`,
      remedy: { title: `Clear ${them} and go there`, run },
    };
  }
  if (trace.missing.size)
    return { text: `No ${noun} ${subject} can be shown, since the finer detail is missing.` };
  if (trace.meta.detail)
    return { text: `No single ${noun} ${subject} was kept. Totalled time has only sums.` };
  return {
    text: `This ${trace.extent} has no ${target.track === 'mpi' ? 'MPI ' : ''}${noun} ${subject}.`,
  };
}

/** Those that the filter lets through, or else all. @param {Scene} scene @param {number[]} ranks */
function ranksToVisit({ filter }, ranks) {
  const shown = ranks.filter((rank) => filter.ranks.flags[rank]);
  return shown.length ? shown : ranks;
}

/**
 * Goes to the chosen result's next or previous match, and round at the end.
 * @param {Scene} scene @param {1 | -1} direction
 */
export async function visitNext(scene, direction) {
  const { trace, view } = scene,
    result = chosenIn(scene);
  if (!result) {
    const { results, note, areOffers } = foundIn(scene);
    if (results.length && !areOffers) await choose(scene, results[0], direction);
    else notify(scene, { text: note || 'There is no search yet. The key / begins one.' });
    return;
  }
  const { target, ranks = [] } = result;
  if (!target) {
    const visited = ranksToVisit(scene, ranks),
      at = visited.indexOf(trace.rankOf[view.now.location]);
    const rank = visited.at((at < 0 && direction < 0 ? -1 : at + direction) % visited.length);
    scene.reveal(trace.rankLocations[rank ?? 0]);
    return;
  }
  const { fragment } = view;
  view.set({});
  const start = await selectedStart(scene, target),
    found = await chosenMatches(scene, target).following(start, direction);
  const notice = found ? {} : await whyNoMatch(scene, result, target);
  // Tiles may have taken so long to load that the user has gone elsewhere.
  if (view.fragment !== fragment) return;
  if (found) scene.reveal(found.location, found.time, padded(found, 2));
  else notify(scene, notice);
}

/** @param {Scene} scene @param {Result} result @param {1 | -1} direction */
async function choose(scene, result, direction = 1) {
  const { note, areOffers } = foundIn(scene);
  scene.view.set({ match: keyOf(result), ...(areOffers && { search: result.label }) });
  await visitNext(scene, direction);
  if (note && !areOffers && scene.notice?.isJump) notify(scene, { ...scene.notice, text: note });
}

/** As if it had been searched for. @param {Scene} scene @param {Result['kind']} kind @param {string} label */
function visit(scene, kind, label) {
  const match = keyOf({ kind, label });
  if (!resultsOf(scene).byKey.has(match))
    return notify(scene, { text: `No single visit of ${label} is in this page.` });
  scene.view.set({ search: label, match });
  return visitNext(scene, 1);
}

/** Goes to a line's next call; N and P go on. @param {Scene} scene @param {import('./types.js').Line} line */
export function visitLine(scene, line) {
  return visit(scene, 'line', resultsOf(scene).lineLabel(line));
}

/** Goes to a region's next visit; N and P go on. @param {Scene} scene @param {unknown} name */
export function visitRegion(scene, name) {
  return visit(scene, 'region', `${name}`);
}

/** Such as "3 of 120", or "3–40 of 120" for a run of polls. @param {Scene} scene */
async function countWords(scene) {
  const { trace, view } = scene,
    result = chosenIn(scene);
  if (!result) {
    const { results, areOffers } = foundIn(scene);
    return results.length && !areOffers ? '' : 'No match';
  }
  const { target, ranks = [] } = result;
  /** @param {number} all @param {number} before @param {number} through */
  const words = (all, before, through) => {
    if (through === before) return `${formatCount(all)} ${all === 1 ? 'match' : 'matches'}`;
    const last = through > before + 1 ? `–${formatCount(through)}` : '';
    return `${formatCount(before + 1)}${last} of ${formatCount(all)}`;
  };
  if (!target) {
    const visited = ranksToVisit(scene, ranks),
      at = visited.indexOf(trace.rankOf[view.now.location]);
    return words(visited.length, at, at < 0 ? at : at + 1);
  }
  const matches = chosenMatches(scene, target),
    start = await selectedStart(scene, target),
    all = await matches.count();
  if (!all.exact) return `At most ${formatCount(all.calls)}`;
  if (!all.calls) return 'No match';
  const kept = trace.meta.detail ? ' kept' : '';
  if (start.location < 0) return words(all.calls, 0, 0) + kept;
  const before = await matches.count(start),
    through = await matches.count({ ...start, location: start.location + 1 });
  return (
    words(all.calls, before.calls, before.exact && through.exact ? through.calls : before.calls) +
    kept
  );
}

/** @param {boolean} open */
function showList(open) {
  byId('results').hidden = !open;
  byId('search').ariaExpanded = `${open}`;
}

/** @param {Scene} scene */
export async function showSearch(scene) {
  const { view } = scene,
    field = inputById('search');
  const inputs = () => {
    const { search, match, ranks, functions, location, time } = view.now;
    return [search, match, ranks, functions, location, time];
  };
  if (field.value !== view.now.search) {
    field.value = view.now.search;
    showList(false);
  }
  const asked = inputs(),
    words = view.now.search.trim()
      ? await scene.memoize('count', asked, () => countWords(scene))
      : '';
  if (inputs().some((input, i) => input !== asked[i])) return;
  if (byId('match-count').textContent !== words) byId('match-count').textContent = words;
  byId('matches').hidden = !words;
}

/** @param {Scene} scene @param {Result} result @param {number} index @param {() => void} onclick */
function option({ filter }, { kind, label, file, ranks }, index, onclick) {
  const isHidden = ranks?.every((rank) => !filter.ranks.flags[rank]);
  const about = [kind, kind === 'host' && ranks && formatRanks(ranks), isHidden && 'filtered out'];
  return element(
    'li',
    { id: `result-${index}`, role: 'option', title: `${label}\n${file ?? ''}`.trim(), onclick },
    element('span', {}, label),
    element('small', {}, about.filter(Boolean).join(', ')),
  );
}

/** @param {Scene} scene */
export function attachSearch(scene) {
  const field = inputById('search'),
    list = byId('results');
  let active = -1;
  const listed = () => foundIn(scene).results.slice(0, MOST_LISTED);
  /** @param {Result} result */
  const pick = (result) => {
    field.blur();
    choose(scene, result);
  };
  /** @param {number} index */
  const activate = (index) => {
    active = index;
    list.querySelectorAll('[role=option]').forEach((item, i) => {
      item.ariaSelected = `${i === index}`;
      if (i === index) item.scrollIntoView({ block: 'nearest' });
    });
    field.setAttribute('aria-activedescendant', index < 0 ? '' : `result-${index}`);
  };
  const open = () => {
    if (!field.value.trim()) return showList(false);
    const { results, note, areOffers } = foundIn(scene),
      more = results.length - MOST_LISTED;
    /** @param {string} text */
    const remark = (text) => element('li', { role: 'status', className: 'remark' }, text);
    fill(list, [
      !!note && remark(areOffers && results.length ? `${note} The nearest are:` : note),
      ...listed().map((result, index) => option(scene, result, index, () => pick(result))),
      more > 0 && remark(`and ${formatCount(more)} more`),
    ]);
    showList(true);
    list.scrollTop = 0;
    const chosen = listed().findIndex((result) => result === chosenIn(scene));
    return activate(areOffers || !results.length ? -1 : Math.max(0, chosen));
  };
  field.oninput = () => {
    scene.view.set({ search: field.value, match: '' });
    open();
  };
  field.onfocus = open;
  field.onblur = () => showList(false);
  list.onmousedown = (event) => event.preventDefault(); // the field keeps the focus
  field.onkeydown = (event) => {
    const { key } = event;
    if (!['Enter', 'ArrowDown', 'ArrowUp'].includes(key) || event.isComposing) return;
    if (!field.value.trim()) return;
    event.preventDefault();
    event.stopPropagation();
    if (list.hidden) open();
    const { length } = listed();
    if (key === 'Enter' && active >= 0) pick(listed()[active]);
    else if (key === 'ArrowDown' && length) activate((active + 1) % length);
    else if (key === 'ArrowUp' && length) activate((active > 0 ? active : length) - 1);
  };
}
