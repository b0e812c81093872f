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
  await viewer.click('#hang g:has-text("1")');
  assert.match(await viewer.text('#selected'), /MPI_Recv.*rank 1.*Start\s+3\.0.*never returned/s);
});
