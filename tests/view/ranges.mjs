/*
 * What the side bar and the tables show of a range and of some ranks. MPI_Init takes the first of
 * ten seconds, and MPI_Finalize the last. In between, rank 0 computes 6 s and rank 1 2 s, in the
 * regions "outer" and "inner", and they meet in a barrier.
 */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertNear, given } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

const parallel = () => viewer.text('#efficiency tr td:last-child');

test('MPI_Init and MPI_Finalize are no part of the run', async () => {
  await viewer.open();
  assert.match(await viewer.text('#subtitle'), /· 8 s ·/);
  const rows = await viewer.table('functions');
  assert.deepEqual(Object.fromEntries(rows.map((row) => [row.Function, row['Share of MPI']])), {
    MPI_Barrier: 1,
    MPI_Init: NaN,
    MPI_Finalize: NaN,
  });
  await viewer.open('from=0.5&to=9.5');
  assert.match(await parallel(), /^50/);
  await viewer.open('from=0.2&to=0.8');
  assert.equal(await parallel(), '–');
  assert.match(await viewer.text('#figure-notes'), /outside the run/);
});

test('a filter of ranks has efficiencies of its own', async () => {
  await viewer.open('ranks=1');
  assert.match(await viewer.text('#efficiency-columns'), /run · 1 rank/i);
  assert.match(await parallel(), /^25/);
});

test('the regions around a range have a call each', async () => {
  await viewer.open('from=1.5&to=2.5&tab=regions');
  assert.deepEqual(
    (await viewer.table('regions')).map((row) => row.Calls),
    [2, 2],
  );
});

/** The share of the strip's pixels that have the colour of computation. */
async function computeInStrip() {
  return viewer.page.locator('#strip').evaluate(
    (canvas, colour) => {
      const { width, height } = canvas,
        { data } = canvas.getContext('2d').getImageData(110, 4, width - 130, height - 8);
      let same = 0;
      for (let at = 0; at < data.length; at += 4)
        same += colour.every((value, channel) => data[at + channel] === value);
      return same / (data.length / 4);
    },
    await viewer.themed('compute'),
  );
}

test("a big trace's strip tells a rank from its neighbours, or says that it cannot", async () => {
  const shares = [];
  for (const rank of [0, 1]) {
    await viewer.open(`ranks=${rank}`, new URL(given.big, given.page));
    shares.push(await computeInStrip());
  }
  // Pixels in which two states meet count for neither, so only the difference is near the truth.
  const lead = given.computing[0] - given.computing[1];
  assertNear(shares[0] - shares[1], lead, lead / 2, 'what rank 0 computes beyond rank 1');
  assert.equal(await viewer.text('#figure-notes'), '');
  await viewer.open('ranks=1&from=0.001&to=0.002', new URL(given.cut, given.page));
  assert.match(await viewer.text('#figure-notes'), /missing.*estimated.*strip/s);
  assert.match(await parallel(), /^~/);
});
