/* Any trace: every tab draws, and the figures are the report's. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, assertFigures, given } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

given.pages.forEach((page, index) =>
  test(page, async () => {
    await viewer.open('path=true&threads=true', new URL(page, given.page));
    for (const tab of await viewer.page.getByRole('tab').all())
      await viewer.click(`#${await tab.getAttribute('id')}`);
    if (given.reports[index].functions?.length) await assertFigures(viewer, given.reports[index]);
  }),
);

if (given.waiting) {
  test('messages carry the waiting of both their ends', async () => {
    const { x, y, width } = await viewer.page.locator('#histogram').boundingBox();
    assert.ok(
      (await viewer.hover([x + 0.44 * width, y + 50])).endsWith(`Waiting ${given.waiting}`),
    );
  });
}
