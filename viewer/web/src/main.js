/*
 * Starts the page, and redraws it: the timeline at once, the figures when the view comes to rest.
 */

import { attachControls, showControls } from './controls.js';
import { showDetail } from './detail.js';
import { byId, setText } from './dom.js';
import { noteNoMessages } from './filter_notes.js';
import { attachGestures } from './gestures.js';
import { showHang } from './hang.js';
import { showNotice } from './notice.js';
import { drawOverview, showFindings } from './overview.js';
import { attachTabs, drawPanels } from './panels.js';
import { showOffCpu } from './ranks.js';
import { Scene } from './scene.js';
import { showSearch } from './search.js';
import { showSelection } from './selection.js';
import { attachStrip, drawStrip } from './strip.js';
import { drawTimeline } from './timeline.js';
import { gatherTotals } from './totals.js';
import { Trace } from './trace.js';
import { View } from './view.js';
import { showWindow } from './window.js';

const REST_MILLISECONDS = 80;

class Page {
  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.frame = 0;
    this.timer = 0;
    /** Redraws that are under way. The body is aria-busy until there are none. */
    this.pending = 0;
  }

  requestDraw() {
    document.body.ariaBusy = 'true';
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.#draw();
    });
  }

  #draw() {
    const { scene } = this,
      start = performance.now(),
      { location, time } = scene.view.now;
    showControls(scene);
    byId('back').ariaDisabled = `${!scene.view.history.canGoBack}`;
    scene.measure();
    const { tiles, missing, joined, grouped } = scene.visibleTiles(),
      hint = drawTimeline(scene, tiles);
    drawStrip(scene);
    const coarse = (joined || grouped) && `Zoom in for single ${grouped ? 'ranks' : 'threads'}`;
    setText('hint', missing ? 'Finer detail is missing' : coarse || hint);
    this.#showMissing();
    scene.memoize('selection', [location, time], () => {
      // The call's tile may take long to load, and the last call's card must not stand in for it.
      byId('selection').hidden = true;
      return this.#await(showSelection(scene));
    });
    showNotice(scene);
    this.#await(showSearch(scene));
    performance.clearMeasures('redraw');
    performance.measure('redraw', { start });
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = 0;
      scene.view.history.save();
      this.#await(this.#drawFigures());
    }, REST_MILLISECONDS);
  }

  #showMissing() {
    const { embedded, tileFolder, missing } = this.scene.trace,
      [node] = missing;
    const folder = new URLSearchParams(`name=${tileFolder}`).get('name') || 'of tiles';
    byId('missing').hidden = !node;
    byId('missing').textContent =
      node?.id < embedded
        ? 'This file is damaged or cut short, so some detail is missing. Copy it again.'
        : `The folder ${folder} is not beside this page, or is incomplete. It holds single calls and messages; ` +
          'without it, the timeline shows summaries and the figures of a zoomed range are estimates.';
  }

  async #drawFigures() {
    const { scene } = this,
      { view, trace } = scene,
      { now } = view;
    const totals = await scene.memoize('totals', [now.from, now.to, now.by, scene.filterKey], () =>
      gatherTotals(trace, now, scene.filter),
    );
    if (view.now !== now) return;
    drawOverview(scene, totals);
    drawPanels(scene, totals);
    noteNoMessages(scene, totals);
  }

  /** @param {Promise<void>} work */
  async #await(work) {
    this.pending++;
    await work;
    const { trace, view } = this.scene;
    document.body.ariaBusy = `${!!(--this.pending || this.frame || this.timer || trace.loading.size || view.history.underWay)}`;
  }

  async start() {
    const { scene } = this,
      { trace, view } = scene;
    for (const step of [
      showWindow,
      showFindings,
      showOffCpu,
      showHang,
      showDetail,
      attachTabs,
      attachControls,
      attachGestures,
      attachStrip,
    ])
      step(scene);
    this.#draw();
    requestAnimationFrame(() => setTimeout(() => performance.mark('first-paint')));
    view.onChange = trace.onLoad = () => this.requestDraw();
    const resized = new ResizeObserver(() => this.requestDraw());
    for (const id of ['stage', 'details']) resized.observe(byId(id));
    // Say at once if the page was copied without its tiles.
    const last = trace.meta.nodes[trace.meta.nodes.length - 1];
    if (last.id >= trace.embedded) await trace.load(last);
  }
}

Trace.open()
  .then((trace) => {
    document.body.classList.remove('opening');
    return new Page(new Scene(trace, new View(trace))).start();
  })
  .catch((error) => {
    document.body.classList.add('opening');
    byId('splash').textContent = `This trace cannot be shown: ${error.message}.`;
    document.body.ariaBusy = 'false';
  });
