/* A trace with more events than the page may hold. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertFigures, assertNear, given } from './browser.mjs';

const WINDOW = 'from=0.0023456&to=0.0098765';
const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('the totals of the run and of any range are exact', async () => {
  await viewer.open();
  await assertFigures(viewer, given.report);
  await viewer.open(WINDOW);
  await assertFigures(viewer, given.window);
  assert.doesNotMatch(await viewer.text('#range'), /Estimated/);
  assert.ok(await viewer.page.isHidden('#missing'));
});

test('a filter tells apart the ranks that a summary joins', async () => {
  await viewer.open('ranks=1,298-301&functions=Allreduce');
  assert.deepEqual(
    (await viewer.table('functions')).map((row) => row.Calls),
    [5 * 100],
  );
});

test('a single call loads from the folder', async () => {
  await viewer.open('from=0.005&to=0.0052&ranks=451-452&arrows=false&functions=Waitall');
  await viewer.press('.');
  assert.match(await viewer.text('#selected'), /MPI_Waitall.*rank 451.*8 KiB from rank 450/s);
  await viewer.press('j');
  assert.match(await viewer.text('#selected'), /MPI_Isend.*to rank 451/s);
});

/** Blending is linear, so the mean colour of the rows gives the shares of their states. */
async function assertTrueMix(report, seconds) {
  const all = 600 * seconds,
    mpi = report.functions.reduce((sum, row) => sum + row.seconds, 0) / all;
  const allreduce = report.sites.find((row) => row.function === 'MPI_Allreduce');
  const waiting = report.sites.reduce((sum, row) => sum + row.wait_seconds, 0) / all;
  const collective = (allreduce.seconds - allreduce.wait_seconds) / all;
  const shares = {
    compute: 1 - mpi,
    waiting,
    'mpi-1': collective,
    'mpi-0': mpi - waiting - collective,
  };
  const expected = [0, 0, 0];
  for (const [name, share] of Object.entries(shares)) {
    (await viewer.themed(name)).forEach((value, channel) => {
      expected[channel] += share * value;
    });
  }
  const actual = await viewer.colour(await viewer.spot(0, 0), await viewer.spot(1, 1));
  actual.forEach((value, channel) => assertNear(value, expected[channel], 1, `channel ${channel}`));
}

test('pixels show the true mix, with the folder and without it', async () => {
  for (const url of [given.page, given.alone]) {
    await viewer.open(`${WINDOW}&arrows=false&collectives=false`, url);
    await assertTrueMix(given.window, 0.0098765 - 0.0023456);
  }
});

test('the page alone shows the overview, and says what is missing', async () => {
  await viewer.open('', given.alone);
  assert.match(await viewer.text('#missing'), /big run #1\.tiles is not beside this page/);
  await assertFigures(viewer, given.report);
  await viewer.open(WINDOW, given.alone);
  assert.match(await viewer.text('#range'), /Estimated/);
  assert.match(await viewer.hover(await viewer.spot(0.5, 0.5)), /of ranks? \d.*%/);
});
