/* The call paths behind the user's lines. */

import { element } from './dom.js';
import { formatLine } from './format.js';

/** @import {Meta, PathFrame} from './types.js' */

export class CallPaths {
  /** @param {Meta['paths']} paths */
  constructor({ frames, nodeFrames, nodeParents, siteNodes }) {
    this.frames = frames;
    this.nodeFrames = nodeFrames;
    this.parents = nodeParents.map((distance, node) => node - distance);
    let node = 0;
    this.siteNodes = siteNodes.map((step) => (node += step));
  }

  /** A site's frames, the outermost first. @param {number} site */
  of(site) {
    const path = [];
    for (let at = this.siteNodes[site]; at >= 0; at = this.parents[at])
      path.push(this.frames[this.nodeFrames[at]]);
    return path.reverse();
  }

  /** A test for the sites whose paths go through a frame. @param {PathFrame} frame */
  through(frame) {
    /** @type {boolean[]} */
    const passes = [];
    for (const [node, number] of this.nodeFrames.entries())
      passes.push(this.frames[number] === frame || passes[this.parents[node]] === true);
    return (/** @type {number} */ site) => passes[this.siteNodes[site]] === true;
  }
}

/**
 * A whole path, with the user's frames marked, and the line that stands for it most.
 * @param {PathFrame[]} path @param {import('./types.js').Place} place @param {string} called
 */
function listOf(path, { caller, file, line }, called) {
  const chosen = path
    .map(
      (frame) => frame.own && frame.caller === caller && frame.file === file && frame.line === line,
    )
    .lastIndexOf(true);
  const items = path.map((frame, depth) =>
    element(
      'li',
      {
        className: [frame.own && 'own', depth === chosen && 'chosen'].filter(Boolean).join(' '),
        title: `${frame.caller ?? ''}${frame.file ? `\n${frame.file}:${frame.line}` : ''}`,
      },
      element('span', {}, frame.caller ?? '?'),
      element('small', {}, [frame.library, formatLine(frame)].filter(Boolean).join(', ')),
    ),
  );
  return (
    path.length > 1 &&
    element(
      'ol',
      { className: 'path', ariaLabel: 'Call path' },
      ...items,
      element('li', {}, element('span', {}, called)),
    )
  );
}

/**
 * A call's path, and why it has no line.
 * @param {import('./trace.js').Trace} trace @param {number} site
 */
export function pathList(trace, site) {
  const { sites, missingLines } = trace.meta;
  return element(
    'div',
    {},
    listOf(trace.paths.of(site), sites[site], trace.functionAt(site)),
    !sites[site].file && missingLines && element('p', { className: 'hint' }, missingLines),
  );
}

/** @param {import('./trace.js').Trace} trace @param {number} index of a construct */
export function constructPathList({ paths, meta }, index) {
  const construct = meta.constructs[index];
  return listOf(paths.of(meta.sites.length + index), construct, construct.name);
}
