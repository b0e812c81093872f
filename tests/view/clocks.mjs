/* Two ranks that come together to 100 messages. The clock of rank 1 is 90 us ahead. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('the side bar says what the clocks leave open', async () => {
  await viewer.open();
  const findings = await viewer.text('#findings');
  assert.match(findings, /looks like late receivers in MPI_Send.*only known within 90\.0 us/s);
  assert.doesNotMatch(findings, /healthy|Late receivers/);
  assert.match(await viewer.text('#warnings'), /45\.0 us on average.*explain all of the 9\.00 ms/s);
  const { x, y, width } = await viewer.page.locator('#balance').boundingBox();
  assert.match(await viewer.hover([x + width / 4, y + 20]), /of which uncertain 9 ms/);
});
