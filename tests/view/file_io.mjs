/* The run of harness/file_io.py's mixed(), from 0 s to 11.5 s. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('the timeline shows single calls and totals, with their files and lines', async () => {
  await viewer.open();
  const single = await viewer.spot(2.9 / 11.5, 0.4);
  assert.deepEqual(await viewer.colour(single), await viewer.themed('file-io'));
  assert.match(
    await viewer.hover(single),
    /File I\/O Call write Source .*a\.c:5.* File \/run\/out\.dat/,
  );
  assert.match(
    await viewer.hover(await viewer.spot(4.5 / 11.5, 0.25)),
    /Includes fprintf .* File \/run\/log\.txt Calls about 333 .* File I\/O 500 ms \(50.0%\)/,
  );
});

test('a table has its lines', async () => {
  await viewer.open();
  await viewer.click('#files-tab');
  const [first] = await viewer.table('file-lines');
  assert.deepEqual([first.Via, first.Time, first.Read], ['H5Dread', 2, 70000]);
});
