/* Threads and a stream under their ranks. tests/harness/hybrid_run.py describes the run. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertNear, given } from './browser.mjs';
import { asSeen, coloursIn, tintOf } from './colours.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

const OPEN_ROWS = 8,
  PLAIN = 'arrows=false&collectives=false';

/** The spot at a second of the run, in one of so many rows. */
const at = (second, row, rows = OPEN_ROWS, down = 0.5) =>
  viewer.spot(second / 10, (row + down) / rows);

async function assertColour(spot, name) {
  assert.deepEqual([name, await viewer.colour(spot)], [name, await viewer.themed(name)]);
}

/** The efficiencies of the side bar, as [name, of the run, of the range]. */
function efficiencies() {
  return viewer.page
    .locator('#efficiency tr')
    .evaluateAll((rows) => rows.map(({ cells }) => [0, 2, 3].map((i) => cells[i]?.textContent)));
}

async function balanceOf(across) {
  await viewer.page.locator('#balance').scrollIntoViewIfNeeded();
  const { x, y, width } = await viewer.page.locator('#balance').boundingBox();
  return viewer.hover([x + across * width, y + 40]);
}

for (const theme of ['light', 'dark']) {
  test(`each state has a colour of its own in the ${theme} theme`, async () => {
    await viewer.open(`${PLAIN}&theme=${theme}`);
    const own = ['thread-waiting', 'idle', 'device-waiting', 'kernel', 'copy', 'file-io'];
    for (const [second, row, name] of [
      [1.5, 0, 'compute'],
      [7, 0, 'waiting'],
      [3.5, 1, 'thread-waiting'],
      [7, 1, 'idle'],
      [3, 2, 'thread-waiting'],
      [3.25, 3, 'compute'],
      [0.5, 4, 'surface'],
      [6, 5, 'device-waiting'],
      [2, 7, 'idle'],
      [6, 7, 'kernel'],
      [7.25, 7, 'copy'],
    ])
      await assertColour(await at(second, row, OPEN_ROWS, 0.15), name);
    const names = [...own, 'surface', 'compute', 'waiting', 'other', 'mpi-0', 'mpi-1', 'mpi-2'];
    const colours = await Promise.all(names.map(async (name) => asSeen(await viewer.themed(name))));
    for (const [i, name] of own.entries())
      for (let j = i + 1; j < names.length; j++)
        colours[i].forEach((seen, sight) => {
          const apart = Math.hypot(...seen.map((value, k) => value - colours[j][sight][k]));
          assert.ok(apart > 14, `${name} and ${names[j]} are ${apart} apart in sight ${sight}`);
        });
    assert.match(
      await viewer.text('#legend'),
      /Compute\sOpenMP waiting\sIdle\sWaiting for a device\sKernel\sCopy\sMPI waiting.*Totalled/s,
    );
  });
}

test('the pointer names constructs, kernels and rows', async () => {
  await viewer.open(PLAIN);
  for (const [second, row, words] of [
    [3, 0, /^Compute In !\$omp parallel @solve.c:31 Source solve.c:31 in solve Team 4 threads/],
    [3.5, 1, /^Waiting in OpenMP In !\$omp implicit barrier .* Duration 1 s/],
    [3, 2, /^Waiting for a lock .* Source solve.c:35 .* Parallel region .*:31 .* thread 2/],
    [3.25, 3, /^Compute Task !\$omp task @solve.c:40 /],
    [5, 1, /^Totalled .*solve.c:50 .* Compute 800 ms .* Waiting 800 ms .* Idle 400 ms/],
    [6, 5, /^Waiting for a device In cudaDeviceSynchronize Source app.c:13/],
    [6, 7, /^Kernel Name dgemm<<\/script><b> On rank 1, GPU 0, CUDA\[0:7\]/],
    [7.25, 7, /^Copy .* Size 4 KiB/],
    [-0.4, 4, /^rank 0, thread 4 \(a listener\)/],
  ])
    assert.match(await viewer.hover(await at(second, row)), words);
  await viewer.page.mouse.click(...(await at(3, 0)));
  await viewer.settle();
  assert.match(await viewer.text('#selected'), /main\sapp.c:9\ssolve\ssolve.c:31/);
});

test('totalled time is hatched', async () => {
  const [left, top] = await at(4.1, 0, OPEN_ROWS, 0.8),
    [right] = await at(5.9, 0);
  const [red] = await viewer.colour([left, top], [right, top + 2]),
    [plain] = await viewer.themed('compute');
  assert.ok(red < plain - 2 && red > plain - 30, `${red} against ${plain}`);
});

test('a folded rank is the mean of its threads', async () => {
  await viewer.open(PLAIN);
  await viewer.page.mouse.click(...(await at(-0.1, 0)));
  assert.equal((await viewer.view()).flipped, '0');
  assert.match(await viewer.hover(await at(-0.4, 2, 4)), /^rank 1, thread 1/);
  await viewer.press('t');
  assert.match(await viewer.hover(await at(-0.4, 0, 2)), /^rank 0, the mean of 4 threads/);
  assert.match(await viewer.hover(await at(1.5, 0, 2)), /Idle 75.0% Compute 25.0%/);
  assert.match(await viewer.hover(await at(5, 0, 2)), /Compute 50.0% OpenMP waiting 35.0% Idle 15/);
  await assertColour(await at(1.5, 0, 2, 0.4), 'idle');
  await assertColour(await at(1.5, 0, 2, 0.85), 'compute');
  await assertColour(await at(7, 0, 2, 0.1), 'waiting');
  assert.match(await viewer.hover(await viewer.spot(0.85, 0.5, '#strip')), /Idle 62.5% Compute 37/);
});

test('the side bar gives the threads of the run and of a range', async () => {
  await viewer.open();
  const useful = given.threads.reduce((sum, { work }) => sum + work, 0);
  assert.equal((await efficiencies())[0][1], `${((100 * useful) / 48).toFixed(1)}%`);
  assert.deepEqual((await efficiencies()).at(-4), ['Devices', '25.0%', undefined]);
  assert.match(
    await balanceOf(0.25),
    /4 threads Compute 2.75 s OpenMP waiting 1.45 s Idle 1.8 s MPI 2 s of which waiting 1.5 s/,
  );
  await viewer.open('from=3&to=5');
  assert.deepEqual((await efficiencies())[0].slice(0, 3), ['Hybrid', '42.5%', '50.0%']);
  assert.match(await balanceOf(0.25), /Compute 1 s OpenMP waiting 850 ms Idle 150 ms MPI 0/);
});

test('a range leaves out MPI_Init and MPI_Finalize, as the report does', async () => {
  await viewer.open('from=0.5&to=9.5');
  const rows = (await efficiencies()).slice(0, 4);
  assert.deepEqual(rows[0], ['Hybrid', '42.5%', '42.5%']);
  for (const [name, run, range] of rows) assert.equal(range, run, name);
  assert.match(await balanceOf(0.25), /Compute 2.75 s OpenMP waiting 1.45 s Idle 1.8 s MPI 2 s/);
  await viewer.open('from=0.2&to=0.8');
  assert.ok((await efficiencies()).every(([, , range]) => range === '–'));
});

test('the tables have the figures of the run, and lead into the timeline', async () => {
  await viewer.open('tab=threads&threads=false');
  const rows = await viewer.table('threads');
  for (const { rank, thread, work, mpi, waiting, idle } of given.threads) {
    const row = rows.find((other) => other.Rank === rank && other.Thread === thread);
    [row.Compute, row.MPI, row['OpenMP waiting'], row.Idle].forEach((seconds, i) =>
      assertNear(seconds, [work, mpi, waiting, idle][i], 1e-6),
    );
  }
  await viewer.click('#parallel-tab');
  assert.deepEqual(
    (await viewer.table('parallel')).map((row) => [row.Calls, row.Threads, row.Time]),
    [
      [1, 2, 4],
      [1, 4, 2],
      [1000, 4, 1.6],
    ],
  );
  await viewer.click('#parallel-table tbody tr:nth-child(3)');
  const { from, to, flipped } = await viewer.view();
  assert.deepEqual([from, to, flipped], ['3.5', '6.5', '0']);
  await viewer.click('#devices-tab');
  assert.deepEqual(
    (await viewer.table('kernels')).map((row) => row.Time),
    [2, 0.5],
  );
  await viewer.click('#kernels-table tbody tr');
  assert.match(await viewer.text('#selected'), /Kernel.*dgemm/s);
});

test('a finding about threads opens them at its instance', async () => {
  await viewer.open('threads=false', new URL(given.uneven, given.page));
  assert.match(await viewer.hover(await at(3, 0, 2)), /Compute 75.0% Other MPI 25.0%/);
  await viewer.click('button.finding:has-text("solve.c:31")');
  const { from, to, flipped } = await viewer.view();
  assert.deepEqual([from, to, flipped], ['1', '7', '1']);
});

test('a blocked call is marked on the thread that made it', async () => {
  await viewer.open('', new URL(given.blocked, given.page));
  await assertColour(await at(9, 0, 2), 'thread-waiting');
  const [red, , blue] = await viewer.colour(await at(9, 1, 2));
  assert.ok(red > 200 && blue < 120, `${red} and ${blue} are not orange`);
});

test('labels tell threads and parallel regions apart', async () => {
  await viewer.page.addInitScript(() => {
    const { prototype } = CanvasRenderingContext2D,
      { fillText } = prototype;
    window.written = new Set();
    prototype.fillText = function (text, ...place) {
      window.written.add(text);
      fillText.call(this, text, ...place);
    };
  });
  const labels = async () =>
    (await viewer.page.evaluate(() => [...window.written]))
      .filter((text) => /^(OpenMP|thread|omp) /.test(text))
      .sort();
  await viewer.open('', new URL(given.nested, given.page));
  assert.deepEqual(await labels(), ['omp solve.c:31', 'omp solve.c:33', 'thread 1', 'thread 2']);
  await viewer.open();
  assert.deepEqual(await labels(), ['OpenMP 1', 'OpenMP 2', 'OpenMP 3']);
});

/** Four ranks of 100 threads. tests/bench/synthetic_trace.c describes their 80 ms of steps. */
test('summaries of many threads keep their shares', async () => {
  const url = new URL(given.many, given.page);
  /** Without MPI's waiting, the mean colour of rows gives the shares of their states. */
  async function assertShares(top, bottom, shares) {
    const expected = [0, 0, 0];
    for (const [name, share] of Object.entries(shares))
      (await viewer.themed(name)).forEach((value, i) => (expected[i] += share * value));
    const actual = await viewer.colour(await viewer.spot(0.1, top), await viewer.spot(0.9, bottom));
    actual.forEach((value, i) => assertNear(value, expected[i], 3, `channel ${i}`));
  }
  await viewer.open(PLAIN, url);
  assert.match(await viewer.hover(await at(5, 0, 4)), /of the threads of rank 0/);
  await assertShares(3 / 224, 53 / 224, {
    compute: 0.305,
    'thread-waiting': 0.297,
    idle: 0.198,
    'mpi-1': 0.2,
  });
  assert.match(
    await balanceOf(0.1),
    /Compute 24.4 ms OpenMP waiting 23.8 ms Idle 15.8 ms MPI 16 ms/,
  );
  await viewer.open(`${PLAIN}&flipped=1&top=2&rows=99`, url);
  assert.match(await viewer.hover(await at(5, 9, 99)), /of rank 1, thread 10,/);
  await assertShares(0, 1, { compute: 0.3, 'thread-waiting': 0.3, idle: 0.4 });
  // OpenMP's waiting is a tint in thin rows: dots of its dark colour would make them grainy.
  const [compute, red] = [await viewer.themed('compute'), await viewer.themed('thread-waiting')],
    [seen] = await coloursIn(viewer, [[await viewer.spot(0.1, 0), await viewer.spot(0.9, 1)]]);
  const tinted = seen.filter(({ rgb }) => Math.abs(tintOf(rgb, compute, red) - 0.5) < 0.45);
  assert.ok(tinted.reduce((sum, { share }) => sum + share, 0) > 0.2);
  await viewer.open('from=0.011&to=0.071', url);
  assert.equal(await viewer.text('#hint'), 'Zoom in for all collectives');
  assert.match(
    await balanceOf(0.9),
    /Compute 18.3 ms OpenMP waiting 17.8 ms Idle 11.9 ms MPI 12 ms/,
  );
});
