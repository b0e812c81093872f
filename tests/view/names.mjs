/* A program without lines has a long C++ name, and two libraries at the roots of its call tree. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('a caller keeps its own name, and empty columns are left out', async () => {
  await viewer.open('tab=sites');
  const cell = '#sites-table td[title^=LAMMPS_NS] .tail > div';
  assert.equal(await viewer.text(cell), 'CommBrick::reverse_comm');
  assert.ok(await viewer.page.locator(cell).evaluate((at) => at.scrollWidth <= at.clientWidth));
  const [row] = await viewer.table('sites');
  assert.deepEqual(Object.keys(row).slice(0, 3), ['Function', 'Caller', 'Calls']);
});

test("a library at a root is folded unless it leads to the user's code", async () => {
  await viewer.open('tab=tree');
  const names = (await viewer.table('tree')).map((row) => row.Function);
  assert.deepEqual(
    ['Py_BytesMain', 'Py_RunMain', 'kernel'].map((name) => names.includes(name)),
    [true, false, true],
  );
});
