/* Deadlocks of 14 and 50 ranks, in which each waits for the next. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, given } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

/** The labels of the dots nearest to the ends of each arrow, as they lie on the screen. */
function arrowsOf(selector) {
  return viewer.page.locator(`#hang ${selector}`).evaluateAll((paths) =>
    paths.map((path) =>
      [0, path.getTotalLength()]
        .map((along) => {
          const { x, y } = path.getPointAtLength(along),
            end = new DOMPoint(x, y).matrixTransform(path.getScreenCTM());
          const away = (dot) =>
            Math.hypot(dot.getScreenCTM().e - end.x, dot.getScreenCTM().f - end.y);
          const labels = [...document.querySelectorAll('#hang text')];
          return labels.sort((a, b) => away(a) - away(b))[0].textContent;
        })
        .join('>'),
    ),
  );
}

const closed = (labels) => labels.map((label, i) => `${label}>${labels[(i + 1) % labels.length]}`);

test('every rank of a short cycle is drawn', async () => {
  await viewer.open();
  assert.deepEqual(await arrowsOf('.cycle'), closed([...Array(14).keys()]));
});

test('ranks that wait for the cycle stand outside, and those of another cycle do not', async () => {
  assert.deepEqual(await arrowsOf('path:not(.cycle)'), ['14>0', '+2>1']);
  assert.match(await viewer.text('figcaption'), /waiting for it: ranks 14-16\..*2 other blocked/);
  await viewer.click('#hang .behind');
  assert.match(await viewer.text('#selected'), /MPI_Recv.*rank 14/s);
});

test('a long cycle is closed through the ranks that are left out', async () => {
  await viewer.open('', new URL(given.fifty, given.page));
  assert.deepEqual(await arrowsOf('.cycle'), closed([0, 1, 2, 3, 4, 5, '···', 45, 46, 47, 48, 49]));
  assert.deepEqual(await arrowsOf('path:not(.cycle)'), ['50>0', '51>···']);
  assert.match(await viewer.text('figcaption'), /has 50 ranks, 39 of them/);
});
