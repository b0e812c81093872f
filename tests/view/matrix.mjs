/*
 * A ring of 1,024 ranks, and an all-to-all of 364 with its tiles and without them. In each, one pair
 * has five times the bytes of any other.
 */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { shortHosts } from '../../viewer/web/src/hosts.js';
import { Viewer, given } from './browser.mjs';

const viewer = await Viewer.launch(),
  { page } = viewer;
after(() => viewer.browser.close());

/** The middle of the cell with the scale's last colour, which must be the only one. */
async function darkest() {
  const [left, top, right, bottom] = await page.locator('#matrix').evaluate(
    (canvas, colour) => {
      const SCALE_WIDTH = 96,
        box = canvas.getBoundingClientRect();
      const { data, width } = canvas
        .getContext('2d')
        .getImageData(0, 0, canvas.width - SCALE_WIDTH, canvas.height);
      const xs = [],
        ys = [];
      for (let at = 0; at < data.length; at += 4)
        if (colour.every((value, channel) => data[at + channel] === value)) {
          xs.push(box.x + ((at / 4) % width));
          ys.push(box.y + Math.floor(at / 4 / width));
        }
      const [first, last] = [Math.min, Math.max].map((pick) =>
        [xs, ys].map((all) => all.reduce((a, b) => pick(a, b))),
      );
      if (xs.length !== (last[0] - first[0] + 1) * (last[1] - first[1] + 1))
        throw new Error('several cells are the darkest');
      return [...first, ...last];
    },
    await viewer.themed('heat-4'),
  );
  return [Math.round((left + right) / 2), Math.round((top + bottom) / 2)];
}

const caption = () => page.getAttribute('#matrix', 'aria-label');
const listed = async (count) => (await viewer.table('pairs')).slice(0, count).map(Object.values);
const HEAVY = 'From rank 300 to 700 Messages 1 Bytes 4.88 KiB (5,000 B) Waiting 500 ms';

test('the heavy pair is the darkest cell and the first in the list', async () => {
  await viewer.open('tab=messages');
  assert.match(await caption(), /heaviest of \d+ by \d+ pairs of ranks/);
  assert.match(
    await viewer.hover(await darkest()),
    /^From rank 300 to 700 The heaviest from ranks/,
  );
  assert.deepEqual(await listed(2), [
    ['300 to 700', 5000],
    ['0 to 1', 1000],
  ]);
});

test('the list leads to the pair by keyboard, and Back and a bookmark cover that', async () => {
  await page.focus('#pairs-table tbody tr');
  await viewer.press('Enter');
  assert.equal(await viewer.hover(await darkest()), HEAVY);
  const bookmark = new URLSearchParams(await viewer.view());
  assert.equal(bookmark.get('location'), '300');
  await viewer.click('#back');
  assert.deepEqual(await viewer.view(), { tab: 'messages' });
  await viewer.open(`${bookmark}`);
  assert.equal(await viewer.hover(await darkest()), HEAVY);
});

test('the matrix takes the window, and the wheel, a drag and keys move it', async () => {
  await viewer.open('tab=messages');
  await viewer.click('#widen');
  assert.ok(
    (await page.locator('#matrix').boundingBox()).height > 0.8 * page.viewportSize().height,
  );
  for (let turn = 0; turn < 4; turn++) {
    await page.mouse.move(...(await darkest()));
    const { matrix } = await viewer.view();
    await page.mouse.wheel(0, -300);
    await page.waitForFunction(
      (old) => new URLSearchParams(location.hash).get('matrix') !== old,
      matrix ?? null,
    );
    await viewer.settle();
  }
  assert.match(await caption(), /one pair of ranks/);
  assert.equal(await viewer.hover(await darkest()), HEAVY);

  await viewer.open('tab=messages&wide=true&matrix=rank-296-696-9');
  const [x, y] = await darkest(),
    cell = (await page.locator('#matrix').boundingBox()).height / 9.4;
  assert.equal(await viewer.hover([x + cell, y - cell]), 'From rank 299 to 701 No messages');
  await viewer.drag([x, y], [x + 2 * cell, y - cell]);
  assert.equal((await viewer.view()).matrix, 'rank-297-694-9');
  await viewer.press('ArrowRight', 'ArrowUp', '-');
  assert.equal((await viewer.view()).matrix, 'rank-289-692-18');
  await viewer.press('0', 'Escape');
  assert.deepEqual(await viewer.view(), { tab: 'messages' });
});

test('it follows the range and the filters, and works by node', async () => {
  await viewer.open('tab=messages&from=0&to=2&ranks=299-301,700');
  assert.deepEqual(await listed(9), [
    ['299 to 300', 1000],
    ['300 to 301', 1000],
  ]);
  await viewer.open('tab=messages&tag=7&measure=waiting');
  assert.deepEqual(await listed(9), [['300 to 700', 0.5]]);
  await viewer.open('tab=messages&by=node');
  const [a, b] = ['a', 'b'].map((hall) => `${hall}-compute-node-01.example.org`);
  assert.deepEqual(await listed(1), [[`${a} to ${b}`, 256000]]);
  assert.equal(await viewer.text('#pairs-table td'), 'a-comput… to b-comput…');
  await viewer.click('#ranks-tab');
  assert.equal(await viewer.text('#ranks-table td.text'), 'a-compute-node-01');
});

test('where tiles join ranks, those below give every pair', async () => {
  await viewer.open(
    'tab=messages&measure=messages&matrix=rank-0-0-4',
    new URL(given.dense, given.page),
  );
  assert.match(await caption(), /one pair of ranks/);
  await viewer.open('tab=messages&functions=Isend', new URL(given.dense, given.page));
  assert.match(await viewer.hover(await darkest()), /^From rank 101 to 7 .*\(40,960 B\)/);
});

test('without them the run keeps its heavy pair, and no block is called a pair', async () => {
  const alone = new URL(given.alone, given.page);
  await viewer.open('tab=messages', alone);
  assert.match(await viewer.hover(await darkest()), /^From rank 101 to 7 .*\(40,960 B\)/);
  assert.deepEqual(await listed(1), [['101 to 7', 40960]]);
  await viewer.open('tab=messages&functions=Isend', alone);
  assert.match(await caption(), /2 by 2 ranks, and may hide/);
  assert.deepEqual(await listed(1), [['100–101 to 6–7', 8 * 8192]]);
  await viewer.open('tab=messages&ranks=6-7,100', alone);
  assert.match(await viewer.text('#pairs'), /join neighbouring ranks/);
  await viewer.open('tab=messages&tag=0', alone);
  assert.match(await viewer.text('#pairs'), /drop tags/);
  // No block lies on two nodes, which have 32 ranks each.
  await viewer.open('tab=messages&by=node', alone);
  assert.deepEqual(await listed(1), [['node3 to node0', (32 * 32 + 4) * 8192]]);
  assert.doesNotMatch(await viewer.text('#range'), /Estimated/);
});

test('short host names stay distinct', () => {
  const shorten = (hosts) =>
    shortHosts({ trace: { meta: { hosts } }, memoize: (_, __, make) => make() }, 10);
  for (const expected of [
    { 'n1.example.org': 'n1', 'n2.example.org': 'n2' },
    { 'a-compute-node': 'a-compute…', 'b-compute-node': 'b-compute…' },
    { 'compute-node-0108': '…node-0108', 'compute-node-0109': '…node-0109' },
    { 'cluster-rack17-compute': '…r-rack17…', 'cluster-rack27-compute': '…r-rack27…' },
    {
      'a-compute-node-1': 'a-co…ode-1',
      'b-compute-node-1': 'b-co…ode-1',
      'a-compute-node-2': 'a-co…ode-2',
    },
    { 'n1.north.example.org': 'n1.north.…', 'n1.south.example.org': 'n1.south.…' },
    { '10.20.30.41': '….20.30.41', '10.20.30.42': '….20.30.42' },
    { 'a-very-long-name': 'a-ve…-name' },
  ])
    assert.deepEqual(shorten(Object.keys(expected)), Object.values(expected));
  const tangled = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => `${n & 1}-compute-${n & 2}-compute-${n & 4}`);
  assert.equal(new Set(shorten(tangled)).size, 8);
});
