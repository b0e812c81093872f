/* Two ranks from 1 s to 9 s, of which rank 0 is recorded only until 5 s. The trace lasts 10 s. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertFigures, given } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('time that was not recorded is not drawn as computation', async () => {
  await viewer.open();
  const [stopped, recorded] = [await viewer.spot(0.7, 0.25), await viewer.spot(0.7, 0.75)];
  assert.deepEqual(await viewer.colour(stopped), await viewer.themed('surface'));
  assert.deepEqual(await viewer.colour(recorded), await viewer.themed('compute'));
  assert.match(await viewer.hover(stopped), /not recorded/);
  assert.match(await viewer.text('#legend'), /Not recorded/);
  await assertFigures(viewer, given.report);
});

test('the side bar judges only what was recorded', async () => {
  await viewer.open();
  assert.match(await viewer.text('#findings'), /Only 4\.00 s of the run's 8\.00 s.*imbalance/s);
  assert.match(await viewer.text('#efficiency'), /Parallel\s+6[23]/);
  assert.match(await viewer.text('#balance-slowest'), /rank 1\s4 s outside MPI, 3 s more/);
  assert.ok(await viewer.page.isHidden('#hang'));
  assert.ok(await viewer.page.isVisible('#balance-unrecorded'));
  const { x, y, width } = await viewer.page.locator('#balance').boundingBox();
  assert.match(await viewer.hover([x + width / 4, y + 20]), /Compute 1 s.*Not recorded 4 s/);
});

test('the efficiencies of a range cover what was recorded', async () => {
  const parallel = () => viewer.text('#efficiency tr td:last-child');
  await viewer.open();
  await viewer.drag(await viewer.spot(0.6, 0.5), await viewer.spot(0.8, 0.5));
  assert.equal(await parallel(), '–');
  await viewer.open();
  await viewer.drag(await viewer.spot(0.25, 0.5), await viewer.spot(0.45, 0.5));
  assert.match(await parallel(), /^50/);
  await viewer.open('from=3&to=8');
  assert.match(await parallel(), /^50/);
  assert.match(await viewer.text('#figure-notes'), /the 2 s in which all ranks were recorded/);
});

test('a trace without MPI calls is not called healthy', async () => {
  await viewer.open('', new URL(given.without_mpi, given.page));
  assert.match(await viewer.text('#findings'), /holds no MPI calls/);
  await viewer.drag(await viewer.spot(0.25, 0.5), await viewer.spot(0.45, 0.5));
  assert.doesNotMatch(await viewer.text('#efficiency'), /%/);
});
