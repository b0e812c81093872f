/* Regions, samples and counters, too many for one leaf: the whole run is drawn from a summary. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertNear, given } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('a summary keeps the totals, the mix and a single peak', async () => {
  await viewer.open('tab=regions&colour=region');
  const rows = (await viewer.table('regions')).map((row) => [
    row.Region,
    row.Calls,
    row.Time,
    row.Self,
  ]);
  assert.deepEqual(rows, [
    ['outer', 1, 52, 26],
    ['inner', 52000, 26, 26],
  ]);
  assert.match(await viewer.hover(await viewer.spot(0.3, 0.2)), /inner (49|50)\.\d%/);
  await viewer.click('#hotspots-tab');
  assert.equal((await viewer.table('hotspots'))[0].Self, 104);
  await viewer.click('#counters-tab');
  assert.match(await viewer.hover(await viewer.spot(0.5002, 0.6, '#counters')), /Highest 900 B/);
});

test("a range gets its regions' MPI time from the leaves, or else the run's, so labelled", async () => {
  const mpi = async (table) =>
    (await viewer.table(table)).find((row) => row.Region === 'outer').MPI;
  await viewer.open('tab=regions&from=1&to=30.0007');
  assertNear(await mpi('regions'), 0.0001, 1e-9);
  await viewer.open('tab=regions&from=1&to=30.0007', given.summary);
  assert.equal(await mpi('regions'), undefined);
  assertNear(await mpi('whole-regions'), 0.0003, 1e-9);
  assert.match(await viewer.text('#regions-pane section .aside'), /Ignores the zoom\s+Whole run/);
});
