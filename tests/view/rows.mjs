/* 1,024 ranks, of which rank 135 is the slowest. test_rows_page.py describes the run. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertNear, given } from './browser.mjs';
import { asSeen, coloursIn, tintOf } from './colours.mjs';
import { keepTexts } from './written.mjs';

const viewer = await Viewer.launch({ viewport: { width: 1100, height: 720 } }),
  { page } = viewer;
after(() => viewer.browser.close());

const PLAIN = 'arrows=false&collectives=false',
  RANKS = [...Array(1024).keys()];
const COLOURS = { null: 'compute', MPI_Send: 'mpi-0', MPI_Put: 'mpi-2' };
const LEGEND = [
  ...['compute', 'waiting', 'other', 'idle', 'thread-waiting', 'device-waiting'],
  ...['kernel', 'copy', 'file-io', 'totalled-mpi'],
  ...[0, 1, 2, 3, 4, 5, 6].map((index) => `mpi-${index}`),
];

await page.addInitScript(keepTexts);

const written = (id) => page.evaluate((canvas) => window.written[canvas], id);

async function rowLabels() {
  const labels = (await written('timeline')).filter(({ x }) => x > 10 && x < 104);
  return labels.map(({ text, y }) => ({ text: text.replace('Rank ', ''), y }));
}

const rowNames = async () => (await rowLabels()).map(({ text }) => text);
const words = async (selector) => (await viewer.text(selector)).replace(/\s+/g, ' ');

/** Gives the rows so many pixels, or what there is. */
async function setHeight(pixels) {
  await page.locator('#stage').evaluate((stage, rows) => {
    stage.style.flex = rows ? `0 0 ${rows + 26}px` : '';
    dispatchEvent(new Event('hashchange'));
  }, pixels);
  await viewer.settle();
}

/** The colours of each quarter of the ranks in turn, in the middle of each of the six seconds. */
async function coloursOfSteps() {
  const [[left, top], [right, bottom]] = [await viewer.spot(0, 0), await viewer.spot(1, 1)];
  const at = (second, quarter) => [
    left + (second / 10) * (right - left),
    top + (quarter / 4) * (bottom - top),
  ];
  const frames = [0, 1, 2, 3].flatMap((quarter) =>
    given.eighths.map((_, step) => [at(step + 1.1, quarter), at(step + 1.9, quarter + 1)]),
  );
  return coloursIn(viewer, frames);
}

/** The least of the distances with each kind of sight. */
function apart(a, b) {
  const others = asSeen(b);
  return Math.min(
    ...asSeen(a).map((seen, sight) => Math.hypot(...seen.map((at, i) => at - others[sight][i]))),
  );
}

for (const theme of ['light', 'dark']) {
  test(`thin rows show how much waiting there is, in the ${theme} theme`, async () => {
    await viewer.open(`${PLAIN}&theme=${theme}`);
    await setHeight(128); // eight ranks to a line of pixels
    const colours = await page.evaluate((names) => {
      const style = getComputedStyle(document.body),
        bytes = (name) => style.getPropertyValue(`--${name}`).match(/\w\w/g);
      return Object.fromEntries(
        names.map((name) => [name, bytes(name).map((hex) => parseInt(hex, 16))]),
      );
    }, LEGEND);
    const { compute, waiting } = colours,
      frames = await coloursOfSteps();
    for (const [quarter, busy] of given.quarters.entries())
      for (const [step, eighths] of given.eighths.entries()) {
        const where = `with ${eighths} eighths in quarter ${quarter}`,
          seen = frames[6 * quarter + step];
        const states = RANKS.slice(0, 8).map((i) =>
          i < eighths ? 'waiting' : COLOURS[busy[i % 2]],
        );
        // Waiting counts threefold, whatever else there is.
        const shareOf = (name) =>
          ((name === 'waiting' ? 3 : 1) * states.filter((state) => state === name).length) /
          (8 + 2 * eighths);
        let orange = 0;
        for (const { rgb, share } of seen) {
          const tint = tintOf(rgb, compute, waiting),
            own = states.find((name) => `${colours[name]}` === `${rgb}`);
          assert.ok(own || (tint > 0 && eighths && states.includes('compute')), `${rgb} ${where}`);
          if (Number.isNaN(tint)) assertNear(share, shareOf(own), 0.02, `${own} ${where}`);
          else orange += share * tint;
          if (!own) assert.ok(apart(rgb, compute) > 14, `waiting is faint ${where}`);
        }
        assertNear(orange, shareOf('waiting'), 0.02, `the orange ${where}`);
      }
    // No tint passes for another state. Yellow is pale pink to a tritanope, and comes nearest.
    for (let tint = 0; tint <= 1; tint += 0.02) {
      const rgb = compute.map((value, i) => value + tint * (waiting[i] - value));
      for (const name of LEGEND.slice(2))
        assert.ok(
          apart(rgb, colours[name]) > (name === 'idle' ? 7 : 10),
          `${name} is tint ${tint}`,
        );
    }
    const scale = await page
      .locator('#legend .scale i')
      .evaluateAll((steps) => steps.map((step) => [step.textContent, step.style.backgroundColor]));
    const [{ rgb }] = frames[2];
    const quarter = new Map(scale).get('25%').match(/\d+/g);
    quarter.forEach((value, i) => assertNear(+value, rgb[i], 1, "the legend's quarter"));
  });
}

test('a low stack does not blend waiting with the call beneath it', async () => {
  await setHeight(0);
  await viewer.open(`${PLAIN}&ranks=512-767`);
  const [blue, orange] = [await viewer.themed('mpi-0'), await viewer.themed('waiting')];
  const strip = [await viewer.spot(0.21, 0.1, '#strip'), await viewer.spot(0.29, 0.9, '#strip')];
  const [seen] = await coloursIn(viewer, [strip], '#strip');
  assert.deepEqual(seen.map(({ rgb }) => `${rgb}`).sort(), [`${blue}`, `${orange}`].sort());
});

test('the slowest rank is named at its row, and a click goes to it', async () => {
  await viewer.open(PLAIN);
  assert.equal(await words('#slowest'), 'Slowest 135 by 33.3%');
  const mean = (given.seconds.compute.reduce((sum, seconds) => sum + seconds) - 8) / 1023;
  assert.equal(
    await words('#balance-slowest'),
    'Slowest in the whole run: rank 135 8 s outside MPI, 33.3% more than rank 7, ' +
      `${(8 - mean).toFixed(2)} s above the others' mean.`,
  );
  const { x, y, height } = await page.locator('#timeline').boundingBox(),
    label = (await rowLabels()).find(({ text }) => text === '135');
  assertNear(label.y, 26 + (135.5 / 1024) * (height - 26), 1, "the label's place");
  for (const click of [
    () => page.mouse.click(x + 80, y + label.y + 4),
    () => page.click('#slowest'),
    () => page.click('#balance-slowest'),
  ]) {
    if ((await viewer.view()).location) await viewer.open(PLAIN);
    await click();
    assert.equal((await viewer.view()).location, '135');
    assert.ok((await rowNames()).join().includes('134,135,136'));
  }
});

test("the slowest rank is that of the range and the filter's ranks", async () => {
  await viewer.open('from=1.5&to=6.5');
  assert.equal(await words('#slowest'), 'Slowest 7 32 ranks tie');
  assert.ok((await rowNames()).includes('7'));
  await viewer.open('ranks=2-4');
  assert.match(await words('#balance-slowest'), /these ranks in the whole run: rank 4 4 s.* 33.3%/);
  await viewer.open('from=0.2&to=0.8');
  assert.match(await words('#balance-slowest'), /whole run: rank 135/);
});

test('rows are sorted by the whole run, at any zoom', async () => {
  for (const [order, seconds] of Object.entries(given.seconds)) {
    const sorted = RANKS.toSorted((a, b) => seconds[b] - seconds[a]).map(String);
    await viewer.open('top=500&rows=12');
    await viewer.set('order', order);
    assert.deepEqual(await rowNames(), sorted.slice(0, 12));
    assert.equal((await viewer.view()).order, order);
    assert.equal(await viewer.text('#order-basis'), 'in the whole run');
    // So deep that the ruler counts from a base, which must stay out of the labels' column.
    await viewer.open(`order=${order}&top=1012&rows=12&from=2.1&to=2.10001`);
    assert.deepEqual(await rowNames(), sorted.slice(1012));
  }
});

test('threads, hosts, arrows and the selection follow the order', async () => {
  const few = 'order=compute&ranks=6-9,134-135';
  await viewer.open(`${few}&hosts=true&threads=true`);
  assert.deepEqual(await rowNames(), ['135', '135.1', '6', '9', '7', '134', '8']);
  await viewer.open(`${few}&collectives=false`);
  assert.deepEqual(await rowNames(), ['135', '7', '6', '134', '9', '8']);
  assert.match(await viewer.hover(await viewer.spot(0.85, 0.5)), /From rank 135.* To rank 8,/);
  await page.mouse.click(...(await viewer.spot(0.75, 3.5 / 6)));
  await viewer.settle();
  assert.match(await viewer.text('#selected'), /MPI_Barrier.*rank 134/s);
  await viewer.press('ArrowDown');
  assert.equal((await viewer.view()).location, '9');
});

test('a saved picture says what it shows, and wraps its legend', async () => {
  await page.setViewportSize({ width: 840, height: 720 });
  await viewer.open('order=waiting&from=2&to=8&ranks=0-599&functions=Send,Barrier&tag=x&rows=300');
  const picture = await viewer.savedPicture(),
    texts = await written('');
  const all = texts.map(({ text }) => text).join(' ');
  assert.match(all, /2.00 s to 8.00 s \(6 s\) · Filters: ranks 0-599; functions Send, ?Barrier · /);
  assert.match(all, /Rows 1-300 of 600, sorted by waiting in the whole run Slowest.* rank 135/);
  const legend = texts.slice(texts.findIndex(({ text }) => text === 'Compute'));
  for (const name of ['25%', 'Waiting', 'Point-to-point', 'Collective', 'Filtered out'])
    assert.ok(
      legend.some(({ text }) => text === name),
      name,
    );
  const lineOf = (name) => legend.find(({ text }) => text === name).y;
  assert.ok(lineOf('Filtered out') > lineOf('Compute'));
  for (const { text, end, y } of texts)
    assert.ok(end <= picture.readUInt32BE(16) && y < picture.readUInt32BE(20), text);
});

test('the picture of the enlarged matrix has its pairs, and no timeline', async () => {
  await viewer.open('tab=messages&wide=true&ranks=0-199');
  const picture = await viewer.savedPicture();
  const all = (await written('')).map(({ text }) => text).join(' ');
  assert.match(all, /Whole run · Filters: ranks 0-199 Messages: 1 message.* 135 to 8/);
  assert.doesNotMatch(all, /Compute|Rows/);
  assert.equal(picture.readUInt32BE(16), 840);
  assert.ok(picture.readUInt32BE(20) < 720);
});

test('a manager is not the slowest rank, though it computes the most', async () => {
  await viewer.open('', new URL(given.farm, given.page));
  assert.equal(await words('#slowest'), 'Slowest 2 by 20.0%');
  assert.match(await words('#balance-slowest'), /1.8 s outside MPI.*Compared within .*workers/);
});
