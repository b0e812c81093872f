/* stepped_trace() of test_tables.py, whole and in windows. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertNear, given } from './browser.mjs';

const viewer = await Viewer.launch({ viewport: { width: 1280, height: 720 } });
after(() => viewer.browser.close());

const OF_MPI = {
  MPI: 'mpi_seconds',
  Waiting: 'wait_seconds',
  Parallel: 'parallel',
  Balance: 'load_balance',
  'Comm.': 'communication',
};

/** `columns` gives the report's key for each title. */
function assertRow(shown, expected, columns, what) {
  for (const [title, key] of Object.entries(columns))
    if (expected[key] === null) assert.ok(Number.isNaN(shown[title] ?? NaN), `${what} ${title}`);
    else assertNear(shown[title], expected[key], 1e-6, `${what} ${title}`);
}

async function assertRegions({ regions: all, run }) {
  // The report lists a throttled region also where it has no timed call.
  const regions = all.filter(({ calls }) => calls),
    rows = await viewer.table('regions');
  assert.deepEqual(rows.map((row) => row.Region).sort(), regions.map(({ name }) => name).sort());
  for (const region of regions)
    assertRow(
      rows.find((row) => row.Region === region.name),
      region,
      { Calls: 'calls', Time: 'seconds', Self: 'self_seconds', ...OF_MPI },
      `${region.name} from ${run.from} to ${run.to}:`,
    );
}

test("the regions and the steps are the report's", async () => {
  await viewer.open('tab=regions');
  await assertRegions(given.report);
  assert.match(await viewer.text('#regions-pane'), /later calls of tiny untimed\. /);
  const steps = await viewer.table('steps');
  assert.equal(steps.length, 6);
  for (const [i, step] of given.steps.entries())
    assertRow(steps[i], step, { Number: 'step', Lasts: 'longest_seconds', ...OF_MPI }, 'step');
  await viewer.click('#steps-table tbody tr:nth-child(3)');
  const { from, to } = await viewer.view();
  assert.deepEqual([from, to], ['2.9', '4.1']);
  assert.match(await viewer.text('#regions-pane'), /tiny untimed and, here, uncounted/);
  assert.deepEqual(
    (await viewer.table('steps')).map((step) => step.From),
    [2, 3, 4],
  );
});

test('so are the regions of any range', async () => {
  for (const report of given.ranges) {
    await viewer.open(`tab=regions&from=${report.run.from}&to=${report.run.to}`);
    await assertRegions(report);
  }
});

test('the regions follow the filter of ranks, and the steps say that they do not', async () => {
  await viewer.open('tab=regions&ranks=1-2');
  const step = (await viewer.table('regions')).find((row) => row.Region === 'step');
  // In a step, ranks 1 and 2 are in MPI for 0.5 and 0.3 s, and rank 1 waits for 0.2 s.
  assertRow(step, { mpi: 4.8, wait: 1.2 }, { MPI: 'mpi', Waiting: 'wait' }, 'step');
  assertNear(step.Balance, 0.6 / 0.7, 1e-9);
  assert.equal(await viewer.text('#regions-pane mark'), 'Ignores the Ranks filter');
});

test('a tab says what it ignores', async () => {
  const scope = async (fragment) => {
    await viewer.open(fragment);
    return (await viewer.text('#range')).replace(/\s+/g, ' ');
  };
  assert.equal(await scope('tab=tree'), 'Whole run, all ranks');
  assert.match(
    await scope('tab=tree&from=2&to=3&ranks=1'),
    /^Ignores the zoom and the Ranks filter ?Whole run, all ranks$/,
  );
  assert.match(
    await scope('tag=0&size=8'),
    /^Ignores the Tag and Size filters ?Whole run \(7\.4 s\)$/,
  );
  assert.match(
    await scope('tab=ranks&from=2&to=3&ranks=1'),
    /^Ignores the zoom ?Whole run, filtered$/,
  );
  const [row, ...others] = await viewer.table('ranks');
  assert.deepEqual([row.Rank, row.MPI, others], [1, given.report.ranks[1].mpi_seconds, []]);
});

test('long names leave room for the figures on a small screen', async () => {
  const places = [];
  for (const [tab, order] of [
    ['sites', 'rank'],
    ['regions', 'waiting'],
  ]) {
    await viewer.open(`tab=${tab}&order=${order}`);
    places.push(await viewer.page.locator('#reset').boundingBox());
    const pane = viewer.page.locator(`#${tab}-pane`);
    assert.equal(await pane.evaluate((box) => box.scrollWidth - box.clientWidth), 0, tab);
  }
  assert.deepEqual(places[1], places[0], 'sorting moves the buttons');
});

/** The words of a call's card. */
async function card(page, location, time) {
  await viewer.open(`location=${location}&time=${time}`, page);
  return (await viewer.text('#selected')).replace(/\s+/g, ' ');
}

/** All the words of the page, hidden ones too. */
function allWords() {
  return viewer.page.evaluate(() =>
    [...document.querySelectorAll('header *, aside *, main *, dialog *')]
      .flatMap((part) => [part.title, part.ariaLabel, part.textContent])
      .join(),
  );
}

test('a window is never called the whole run, and what it cuts says so', async () => {
  assert.match(
    await card(given.early, 0, 2.5),
    /Start 2\.30* s or earlier, cut by the window End 2\.90* s Duration at least 600 ms Waiting 300 ms in this window/,
  );
  assert.equal((await allWords()).match(/whole run.{0,40}/i)?.[0], undefined);
  assert.match(await viewer.text('#window'), /^Window 2\.30* s to 7\.30* s$/);
  assert.match(await viewer.text('#range'), /^Whole window/);
  assert.match(await card(given.early, 0, 3.5), /Start 3\.20* s End 3\.90* s Duration 700 ms/);
  assert.match(await card(given.early, 0, 7.15), /not received in this window/);
  assert.match(
    await card(given.late, 2, 7.6),
    /Start 7\.50* s End 7\.70* s or later, cut by the window Duration at least 200 ms/,
  );
  await viewer.open('colour=region&arrows=false&from=7.3&to=7.4', given.late);
  assert.match(
    await viewer.hover(await viewer.spot(0.5, 0.1)),
    /main.*Start 1\.50* s or earlier.*End 7\.70* s or later.*Duration at least 6\.2 s/,
  );
});

test('a window around the whole trace cuts nothing', async () => {
  assert.doesNotMatch(await card(given.wide, 0, 0.5), /cut by/);
  assert.match(await viewer.text('#range'), /^Whole run/);
});

test('a visit that runs into totalled time has no known end', async () => {
  await viewer.open('colour=region&from=2&to=4', given.totalled);
  assert.match(
    await viewer.hover(await viewer.spot(0.5, 0.1)),
    /Start 2\.0* s End 4\.0* s or later, in totalled time Duration at least 2 s/,
  );
});

test('a page that is cut short says so, and is busy no more', async () => {
  await assert.rejects(viewer.open('', given.short), /This trace cannot be shown/);
});
