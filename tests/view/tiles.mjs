/* A trace with more events than the page may hold. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertFigures, assertNear, given } from './browser.mjs';
import { coloursIn, tintOf } from './colours.mjs';
import { wordsOfPicture } from './written.mjs';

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

test('a search counts its matches across tiles', async () => {
  await viewer.open('ranks=1,298-301&search=Allreduce&location=299&time=0.00495');
  await viewer.press('n');
  // Steps of 100 µs begin at 1 ms, and each has one call on each rank.
  const step = Math.floor(((await viewer.view()).time - 1e-3) / 1e-4),
    [, place] = /^(\d+) of 500$/.exec(await viewer.text('#match-count'));
  assert.equal(Math.floor((place - 1) / 5), step);
});

test('a single call loads from the folder', async () => {
  await viewer.open('from=0.005&to=0.0052&ranks=451-452&arrows=false&functions=Waitall');
  await viewer.press('.');
  assert.match(await viewer.text('#selected'), /MPI_Waitall.*rank 451.*8,192 B\) from rank 450/s);
  await viewer.press('j');
  assert.match(await viewer.text('#selected'), /MPI_Isend.*to rank 451/s);
});

/** Waiting counts threefold in thin rows, which leaves the others a third of their dots or more. */
async function assertTrueMix(report, seconds) {
  const all = 600 * seconds,
    mpi = report.functions.reduce((sum, row) => sum + row.seconds, 0) / all;
  const allreduce = report.sites.find((row) => row.function === 'MPI_Allreduce');
  const waiting = report.sites.reduce((sum, row) => sum + row.wait_seconds, 0) / all;
  const collective = (allreduce.seconds - allreduce.wait_seconds) / all;
  const [seen] = await coloursIn(viewer, [[await viewer.spot(0, 0), await viewer.spot(1, 1)]]);
  const [compute, orange] = [await viewer.themed('compute'), await viewer.themed('waiting')];
  const tinted = seen.reduce((sum, { rgb, share }) => {
    const tint = tintOf(rgb, compute, orange) || 0;
    return sum + (share * tint) / (3 - 2 * tint);
  }, 0);
  assertNear(tinted, waiting, 0.02, 'waiting');
  for (const [name, share] of [
    ['mpi-1', collective],
    ['mpi-0', mpi - waiting - collective],
  ]) {
    const colour = `${await viewer.themed(name)}`,
      dots = seen.find(({ rgb }) => `${rgb}` === colour).share;
    assert.ok(dots > share / 3 && dots < share, `${name} has ${dots} of the dots for ${share}`);
  }
}

test('sorted rows take apart the ranks that a summary joins', async () => {
  await viewer.open('order=compute&arrows=false&collectives=false');
  const [compute, orange] = [await viewer.themed('compute'), await viewer.themed('waiting')];
  const frames = await coloursIn(viewer, [
    [await viewer.spot(0.1, 0), await viewer.spot(0.9, 0.24)],
    [await viewer.spot(0.1, 0.26), await viewer.spot(0.9, 1)],
  ]);
  const [slow, rest] = frames.map((seen) =>
    seen.reduce((sum, { rgb, share }) => sum + share * (tintOf(rgb, compute, orange) || 0), 0),
  );
  // Every fourth rank computes longer and hardly waits. The others wait a third of the time.
  assert.ok(slow < 0.06 && rest > 0.3, `the tints are ${slow} and ${rest}`);
  for (const [fragment, report] of [
    ['', given.report],
    [WINDOW, given.window],
  ]) {
    await viewer.open(fragment);
    assert.equal(await viewer.text('#slowest b'), `${report.groups[0].most_rank}`);
  }
});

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
  assert.match(await wordsOfPicture(viewer), /detail of this page is missing.*estimated from summ/);
});
