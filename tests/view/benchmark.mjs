/* The browser's part of tests/bench/view.py. */
import { Viewer, given } from './browser.mjs';

const PANS = 9,
  ZOOMS = 12;
const viewer = await Viewer.launch(),
  { page } = viewer;
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

await page.goto(given.page);
await viewer.settle();
// The browser paints "Opening the trace" earlier; this is the frame that follows the timeline's drawing.
const painted = await page.evaluate(() => performance.getEntriesByName('first-paint')[0].startTime);
console.log(`first paint  ${(painted / 1000).toFixed(2)} s (target 1 s)`);

/** Reading a pixel back makes the browser finish the drawing that it has put off. */
function redraw(key) {
  return page.evaluate(
    (pressed) =>
      new Promise((resolve) => {
        dispatchEvent(new KeyboardEvent('keydown', { key: pressed }));
        requestAnimationFrame(() => {
          document.getElementById('timeline').getContext('2d').getImageData(0, 0, 1, 1);
          resolve(performance.now() - performance.getEntriesByName('redraw')[0].startTime);
        });
      }),
    key,
  );
}

for (const [rows, fragment] of [
  ['all rows', ''],
  ['32 rows', 'rows=32'],
]) {
  await viewer.open(fragment);
  const medians = [];
  for (let zoom = 0; zoom < ZOOMS; zoom++) {
    await viewer.press('a', 'd');
    const times = [];
    for (let pan = 0; pan < PANS; pan++) times.push(await redraw(pan % 2 ? 'd' : 'a'));
    medians.push(median(times));
    await viewer.press('d', 'w');
  }
  console.log(
    `redraw       ${Math.max(...medians).toFixed(1)} ms (target 33 ms) at the slowest zoom, with ${rows};`,
    `at each doubling: ${medians.map(Math.round).join(' ')}`,
  );
}
await viewer.browser.close();
