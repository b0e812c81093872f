/* programs/inlined.c on one rank, built with and without debug information. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, given } from './browser.mjs';

const viewer = await Viewer.launch({ viewport: { width: 1000, height: 600 } });
after(() => viewer.browser.close());

const LINE = `inlined.c:${given.line}`;

test('the line is one row and one search result, and N visits its four calls', async () => {
  await viewer.open('tab=sites');
  const rows = (await viewer.table('sites')).filter((row) => row.Function === 'MPI_Barrier');
  assert.deepEqual(
    rows.map((row) => [row.Source.endsWith(LINE), row.Calls]),
    [[true, 4]],
  );
  assert.equal(await viewer.page.locator('#sites-pane .aside').count(), 0);
  await viewer.page.fill('#search', LINE);
  assert.equal(await viewer.page.locator('#results [role=option]').count(), 1);
  const times = [];
  for (const key of ['Enter', 'n', 'n', 'n', 'n']) {
    await viewer.press(key);
    assert.match(await viewer.text('#selected'), /^MPI_Barrier/);
    times.push((await viewer.view()).time);
  }
  assert.equal(new Set(times).size, 4);
  assert.equal(times[4], times[0]);
});

test("without lines, the table and the card say why in the report's words", async () => {
  await viewer.open('tab=sites', given.bare);
  const why = await viewer.text('#sites-pane .aside');
  assert.match(why, /^inlined has no debug information.*-g/);
  assert.ok(given.report.includes(why));
  await viewer.click('#sites-table tr:has-text("MPI_Barrier")');
  assert.equal(await viewer.text('#selected .hint'), why);
});
