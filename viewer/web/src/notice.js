/* Says what a jump did about the filters, or why it led nowhere, until the view changes again. */

import { isActivity } from './activities.js';
import { byId, element, fill } from './dom.js';

/** @import {Scene} from './scene.js' */

/**
 * @typedef {object} Notice
 * @property {string} [text]
 * @property {{title: string, run: () => unknown}} [remedy]
 * @property {boolean} [isJump] the view has moved, perhaps to what a filter leaves out
 * @property {import('./inspect.js').Message} [message] that the jump followed
 * @property {string} [fragment] of the view that it was first shown with
 */

/** @param {Scene} scene @param {Notice} notice */
export function notify(scene, notice) {
  scene.notice = notice;
  scene.view.set({});
}

/** What the filters hide of a jump's goal. @param {Scene} scene @param {Notice} notice */
function hiddenGoal({ trace, filter, selected }, { message }) {
  const site = selected && !isActivity(selected) ? selected.table.what[selected.index] : -1;
  if (site >= 0 && !trace.isPause(site) && !filter.functions[trace.meta.sites[site].function])
    return `The Functions filter leaves out ${trace.functionAt(site)}, so this call is grey and not in the tables.`;
  if (message && !filter.message(message.table, message.index))
    return 'The filters leave out this message, so it has no arrow and is not in the matrix.';
  return '';
}

/** @param {Scene} scene */
export function showNotice(scene) {
  const { view } = scene;
  if (scene.notice && (scene.notice.fragment ??= view.fragment) !== view.fragment)
    scene.notice = null;
  const notice = scene.notice ?? {},
    text = [notice.text, notice.isJump && hiddenGoal(scene, notice)].filter(Boolean).join(' ');
  const remedy = notice.isJump ? { title: 'Undo', run: () => view.back() } : notice.remedy;
  /** @param {string} title @param {() => unknown} onclick */
  const button = (title, onclick) => element('button', { className: 'link', onclick }, title);
  scene.memoize('notice', [text, notice.fragment], () =>
    fill(
      byId('notice'),
      text
        ? [
            element('span', {}, text),
            !!remedy && button(remedy.title, remedy.run),
            button('Close', () => notify(scene, {})),
          ]
        : [],
    ),
  );
}
