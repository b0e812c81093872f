/* Every view and control, on the ten-second trace that test_browser.py plants. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertFigures, assertNear, given } from './browser.mjs';

const viewer = await Viewer.launch(),
  { page } = viewer;
after(() => viewer.browser.close());

/** The step from 2 s to 3 s, with nothing drawn over it. */
const STEP = 'from=2&to=3&arrows=false&collectives=false';
/** In the upper part of a rank's row, clear of its text. */
const at = (across, rank, rows = 4) => viewer.spot(across, (rank + 0.12) / rows);

async function assertRange(from, to) {
  const view = await viewer.view();
  assertNear(Number(view.from ?? 0), from, 0.02, 'from');
  assertNear(Number(view.to ?? 10), to, 0.02, 'to');
}

test("the figures are the report's, for the run and for a range", async () => {
  await viewer.open();
  await assertFigures(viewer, given.report);
  const shown = await page.locator('#efficiency .number').allInnerTexts();
  assert.deepEqual(
    shown,
    ['parallel', 'load_balance', 'communication', 'serialization', 'transfer'].map(
      (key) => `${(100 * given.report.efficiency[key]).toFixed(1)}%`,
    ),
  );
  await viewer.click('#sites-tab');
  const sites = await viewer.table('sites');
  for (const { line, wait_seconds: waiting } of given.report.sites.filter((site) => site.line)) {
    assertNear(sites.find((row) => row.Source === `app.c:${line}`).Waiting, waiting, 1e-9);
  }
  await viewer.open('from=2.5&to=4.62');
  await assertFigures(viewer, given.window);
});

test('the balance follows the range', async () => {
  await viewer.open(STEP);
  const { x, y } = await page.locator('#balance').boundingBox();
  assert.match(await viewer.hover([x + 10, y + 50]), /Rank 0 on a Compute 750 ms MPI 250 ms/);
});

test('a finding zooms to its worst instance', async () => {
  await viewer.open();
  assert.equal(
    (await page.locator('#findings .finding').first().innerText()).replace(/\s+/g, ' '),
    `${given.report.findings[0].text} Show the worst instance`,
  );
  await viewer.click('#findings button');
  const { from, to } = await viewer.view();
  assert.ok(to - from < 2);
  assert.match(await viewer.text('#selected'), /Waiting\s+400 ms/);
});

test('a name stays text', async () => {
  await viewer.open(`${STEP}&tab=regions`);
  assert.ok((await viewer.hover(await viewer.spot(0.1, 0.85 / 4))).startsWith(given.hostile));
  assertNear(
    (await viewer.table('regions')).find((row) => row.Region === given.hostile).Time,
    1.2,
    1e-9,
  );
  await page.fill('#search', 'img');
  assert.ok((await viewer.text('#results')).startsWith(given.hostile));
  assert.equal(await page.locator('img').count(), 0);
  assert.match(await page.title(), /mpitrace/);
});

test('compute, waiting and transfer have their own colours, in both themes', async () => {
  for (const theme of ['light', 'dark']) {
    await viewer.open(`${STEP}&theme=${theme}`);
    for (const [across, name] of [
      [0.1, 'compute'],
      [0.4, 'waiting'],
      [0.65, 'mpi-0'],
      [0.9, 'mpi-1'],
    ]) {
      assert.deepEqual(await viewer.colour(await at(across, 1)), await viewer.themed(name));
    }
  }
  await viewer.set('functions', 'Allreduce');
  assert.deepEqual(await viewer.colour(await at(0.4, 1)), await viewer.themed('filtered'));
  await viewer.set('colour', 'function');
  assert.match(await viewer.text('#legend'), /MPI_Allreduce/);
  await viewer.set('colour', 'region');
  assert.deepEqual(await viewer.colour(await at(0.1, 1)), await viewer.themed('region-0'));
});

test('each switch draws its marks', async () => {
  const places = { arrows: [0.62, 0.68], collectives: [0.48, 0.52], path: [0.1, 0.2] };
  for (const [name, [left, right]] of Object.entries(places)) {
    await viewer.open(
      name === 'collectives' ? STEP.replace('from=2&to=3', 'from=2.5&to=3.5') : STEP,
    );
    const frame = [await viewer.spot(left, 0), await viewer.spot(right, 0.5)];
    const [before] = await viewer.colour(...frame);
    await viewer.set(name, true);
    assert.ok((await viewer.colour(...frame))[0] < before - 0.2, name);
  }
});

test('tooltips give times, peer, size and source line', async () => {
  await viewer.open(STEP);
  assert.match(
    await viewer.hover(await at(0.4, 1)),
    /MPI_Recv On rank 1, b Source app\.c:22 in main Start 2\.200 s End 2\.700 s Duration 500 ms Waiting 400 ms.*4 KiB from rank 0, tag 7/,
  );
  assert.match(await viewer.hover(await at(0.3, 0)), /Compute On rank 0 Duration 600 ms/);
  assert.match(
    await viewer.hover(await viewer.spot(0.25, 0.5, '#strip')),
    /Waiting 75\.0% Compute 25\.0%/,
  );
  await viewer.set('arrows', true);
  assert.match(
    await viewer.hover(await viewer.spot(0.65, 0.25)),
    /Message of 4 KiB From rank 0, MPI_Send To rank 1/,
  );
});

test('the wheel, dragging and the keys zoom and pan', async () => {
  await viewer.open();
  await viewer.drag(await at(0.2, 1), await at(0.6, 1));
  await assertRange(2, 6);
  await viewer.press('w', 'd');
  await assertRange(3.4, 5.4);
  await page.keyboard.down('Shift');
  await viewer.drag(await at(0.2, 1), await at(0.7, 1));
  await page.keyboard.up('Shift');
  await assertRange(2.4, 4.4);
  const before = await page.evaluate(() => location.hash);
  await page.mouse.wheel(0, -300);
  await page.waitForFunction((hash) => location.hash !== hash, before);
  await assertRange(3.8 - 1.4 * Math.exp(-0.9), 3.8 + 0.6 * Math.exp(-0.9));
  await viewer.drag(await viewer.spot(0.7, 0.5, '#strip'), await viewer.spot(0.9, 0.5, '#strip'));
  await viewer.press('0', 'Backspace');
  await assertRange(7, 9);
});

test('the ruler measures without zooming', async () => {
  await viewer.open(STEP);
  const frame = [await viewer.spot(0.19, 0), await viewer.spot(0.21, 1)],
    before = await viewer.colour(...frame);
  await viewer.drag(await viewer.spot(0.2, -0.05), await viewer.spot(0.5, -0.05));
  await assertRange(2, 3);
  assert.notDeepEqual(await viewer.colour(...frame), before);
  await viewer.press('Escape');
  assert.deepEqual(await viewer.colour(...frame), before);
});

test("the selection jumps to a message's other end, and the URL restores the view", async () => {
  await viewer.open(STEP);
  await page.mouse.click(...(await at(0.4, 1)));
  await viewer.settle();
  await viewer.press('j', 'f');
  await assertRange(2.5875, 2.6625);
  await page.reload();
  await viewer.settle();
  assert.match(await viewer.text('#selected'), /MPI_Send.*rank 0.*app\.c:20.*4,096 B\) to rank 1/s);
  await viewer.press('.');
  assert.match(await viewer.text('#selected'), /MPI_Allreduce.*Start\s+2\.8/s);
  await viewer.open('from=x&to=-1&location=99&time=1&tab=none&comm=99&colour=none&rows=-3');
  await assertRange(0, 10);
});

test('filters choose messages', async () => {
  const cases = [
    ['ranks', '0, 1', '32 KiB'],
    ['tag', '8 - 9', '64 B'],
    ['size', '> 1 KiB', '32 KiB'],
    ['size', '4-8', '64 B'],
    ['comm', { label: 'pair (2 ranks)' }, '64 B'],
  ];
  for (const [name, value, bytes] of cases) {
    await viewer.open('tab=messages');
    await viewer.set(name, value);
    assert.equal(await viewer.text('#traffic'), `8 messages, ${bytes}`);
  }
  await viewer.set('functions', 'allred');
  assert.equal(await viewer.text('#traffic'), '0 messages, 0 B');
  await viewer.set('ranks', '7');
  assert.match(await viewer.text('#ranks-note'), /The ranks are 0-3\./);
  await viewer.click('#clear');
  assert.match(await viewer.text('#traffic'), /^16 messages/);
});

test('the matrix and the histogram', async () => {
  await viewer.open('tab=messages&scale=log');
  const { x, y, width } = await page.locator('#matrix').boundingBox(),
    side = width - 58 - 96;
  assert.equal(
    await viewer.hover([x + 58 + 0.4 * side, y + 34 + 0.1 * side]),
    'From rank 0 to 1 Messages 8 Bytes 32 KiB (32,768 B) Waiting 3.2 s',
  );
  await viewer.set('by', 'node');
  assert.match(
    await viewer.hover([x + 58 + 0.7 * side, y + 34 + 0.1 * side]),
    /From node a to b Messages 16/,
  );
  const bars = await page.locator('#histogram').boundingBox();
  assert.match(
    await viewer.hover([bars.x + 5, bars.y + 50]),
    /8 B to under 16 B Messages 8 Bytes 64 B/,
  );
});

test('rows show threads, and group by host', async () => {
  await viewer.open('hosts=true');
  assert.equal(await viewer.hover(await viewer.spot(-0.02, 1.5 / 4)), 'rank 2 on a');
  await viewer.set('threads', true);
  assert.equal(await viewer.hover(await viewer.spot(-0.02, 4.5 / 5)), 'rank 3, thread 1 on b');
});

test('search goes from match to match', async () => {
  await viewer.open();
  await page.keyboard.press('/');
  await page.keyboard.type('app.c:20');
  await viewer.press('Enter');
  assert.match(await viewer.text('#selected'), /MPI_Send.*rank 2.*Start\s+1\.2/s);
  await viewer.press('n');
  assert.match(await viewer.text('#selected'), /MPI_Send.*rank 0.*Start\s+1\.6/s);
});

test('hot spots, the flame graph and counters follow the range', async () => {
  await viewer.open(`${STEP}&tab=hotspots`);
  const rows = (await viewer.table('hotspots')).map((row) => [
    row.Function,
    +row.Self.toFixed(6),
    +row.Total.toFixed(6),
  ]);
  assert.deepEqual(rows, [
    ['force', 0.8, 0.8],
    ['setup', 0.4, 0.4],
    ['main', 0, 1.2],
  ]);
  const { x, y } = await page.locator('#flame').boundingBox();
  assert.match(await viewer.hover([x + 20, y + 48]), /force Total 800 ms \(66\.7%\)/);
  await viewer.click('#counters-tab');
  assert.match(
    await viewer.hover(await viewer.spot(0.5, 0.25, '#counters')),
    /memory.*Highest 4 MiB Mean 2\.5 MiB Lowest 1 MiB/,
  );
  assert.match(
    await viewer.hover(await viewer.spot(0.5, 0.75, '#counters')),
    /faults.*Mean 500\/s/,
  );
});

test('the view is saved as an image', async () => {
  await viewer.open();
  const image = await viewer.savedPicture();
  assert.equal(image.toString('latin1', 1, 4), 'PNG');
  assert.equal(
    image.readUInt32BE(16),
    Math.round((await page.locator('#timeline').boundingBox()).width),
  );
});
