/* Two ranks. Rank 0 is outside MPI for 4 s, of which it is blocked for 2.5 s and preempted for 0.5 s. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test("the side bar divides a rank's time outside MPI", async () => {
  await viewer.open();
  const { x, y, width } = await viewer.page.locator('#balance').boundingBox();
  assert.match(
    await viewer.hover([x + width / 4, y + 20]),
    /Compute 4 s of which blocked 2.5 s of which preempted 500 ms MPI/,
  );
  assert.match(await viewer.hover([x + (3 * width) / 4, y + 20]), /Compute 1 s MPI/);
  assert.match(await viewer.text('#findings'), /sleeping or doing I\/O/);
});

test('the side bar leads to a table of it, also when zoomed', async () => {
  await viewer.open('from=1&to=2');
  assert.match(await viewer.text('#off-cpu'), /rank 0.*blocked 2.5 s, preempted 500 ms/);
  await viewer.click('#off-cpu button');
  assert.deepEqual(
    (await viewer.table('ranks')).map((row) => [row.Blocked, row.Preempted]),
    [
      [2.5, 0.5],
      [0, 0],
    ],
  );
});
