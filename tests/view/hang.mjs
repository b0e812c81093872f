/* Three ranks in a ring, each in a receive from the next, since 2, 3 and 4 s. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('a deadlock shows who waits for whom', async () => {
  await viewer.open();
  assert.ok(await viewer.page.isVisible('#incomplete'));
  assert.match(await viewer.text('#hang'), /deadlock.*MPI_Recv at ring\.c:12/is);
  assert.equal(await viewer.page.locator('#hang .cycle').count(), 3);
  const [red, , blue] = await viewer.colour(
    await viewer.spot(0.7, 0.1),
    await viewer.spot(0.9, 0.2),
  );
  assert.ok(red > 2 * blue, 'a blocked call has the colour of waiting');
  assert.equal((await viewer.table('functions'))[0].Waiting, 7 + 6 + 5);
  assert.match(await viewer.hover(await viewer.spot(0.8, 0.5, '#strip')), /Waiting 100/);
  const { x, y, width } = await viewer.page.locator('#balance').boundingBox();
  assert.match(await viewer.hover([x + width / 6, y + 20]), /MPI 7 s of which waiting 7 s/);
  await viewer.click('#hang g:has-text("1")');
  assert.match(await viewer.text('#selected'), /MPI_Recv.*rank 1.*Start\s+3\.0.*never returned/s);
});
