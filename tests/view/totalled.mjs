/*
 * Three ranks past their budget, with narrow windows of detail. In the second half of the steps,
 * which is the last 74% of the run, rank 1 is slow and the others are in MPI for two thirds.
 */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertFigures, assertNear, given } from './browser.mjs';
import { wordsOfPicture } from './written.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('a totalled stretch shows its share of MPI, and no computation', async () => {
  await viewer.open();
  /** @returns the share of a row's height that has a colour, hatched or not */
  const share = async (across, row) => {
    const [mpi, rest] = [await viewer.themed('totalled-mpi'), await viewer.themed('totalled')];
    const [red] = await viewer.colour(
      await viewer.spot(across, (row + 0.07) / 3),
      await viewer.spot(across + 0.05, (row + 0.93) / 3),
    );
    return (rest[0] - red) / (rest[0] - mpi[0]);
  };
  assertNear(await share(0.08, 0), 0.07, 0.1);
  assertNear(await share(0.62, 0), 0.68, 0.1);
  assertNear(await share(0.62, 1), 0.02, 0.1);
  const words = await viewer.hover(await viewer.spot(0.65, 0.15));
  assert.match(words, /Totalled, in MPI.*Totalled stretch/);
  assert.doesNotMatch(words + (await viewer.text('#legend')), /Not recorded/);
});

test('the figures of the whole run include the totals, and estimates are marked', async () => {
  await viewer.open();
  await assertFigures(viewer, given.full);
  assert.doesNotMatch(await viewer.text('#range'), /detail/);
  assert.match(await viewer.text('#efficiency'), /Load balance\s+\d.*Serialization\s+~/s);
  assert.match(await viewer.text('#detail'), /in 6 windows/);
  await viewer.click('#functions-tab');
  assert.match(await viewer.text('#functions-table'), /~/);
  for (const row of await viewer.table('functions')) {
    const { wait_seconds: expected } = given.report.functions.find(
      ({ name }) => name === row.Function,
    );
    assertNear(row.Waiting, expected, 1e-6, row.Function);
  }
  await viewer.open('tab=messages&ranks=0-1');
  assert.match(await viewer.text('#traffic'), /^1,000 messages/);
  await viewer.open('tab=messages&size=1000');
  assert.match(await viewer.text('#range'), /Only the detail/);
});

test('a key, a button or a marker leads to a window of detail', async () => {
  await viewer.open();
  await viewer.press('e', 'e', 'e');
  assert.equal(await viewer.text('#detail-place'), 'Detail 3 of 6');
  const { from, to } = await viewer.view();
  assert.ok(to - from < given.report.run.seconds / 200);
  assert.doesNotMatch(await viewer.text('#range'), /Only the detail/);
  assert.doesNotMatch(await viewer.text('#efficiency tr td:last-child'), /~/);
  await viewer.click('#previous-detail');
  assert.equal(await viewer.text('#detail-place'), 'Detail 2 of 6');
  const [x, y] = await viewer.spot(from / given.report.run.seconds, 0.05, '#strip');
  await viewer.page.mouse.click(x + 2, y);
  await viewer.settle();
  assert.equal(await viewer.text('#detail-place'), 'Detail 3 of 6');
});

test('a range over stretches has its balance, and says what its tables lack', async () => {
  await viewer.open('from=0.08&to=0.18&order=waiting');
  assert.match(
    await wordsOfPicture(viewer),
    /waiting estimated for the whole run.*rank 1, with ~.*the rest is totalled.*are estimates/,
  );
  assert.match(await viewer.text('#range'), /Only the detail/);
  const parallel = await viewer.text('#efficiency tr td:last-child');
  assert.match(parallel, /^~/);
  assertNear(parseFloat(parallel.slice(1)), 100 * given.window.efficiency.parallel, 0.5);
});

test('the page of a window has the estimates of its report', async () => {
  await viewer.open('', new URL(given.part, given.page));
  assert.match(await viewer.text('#range'), /Estimated from the detail/);
  await assertFigures(viewer, given.estimates);
});
