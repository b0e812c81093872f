/* Filters, cards and the keyboard, on the trace that test_input.py plants. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import {
  formatBytes,
  formatCount,
  formatExactBytes,
  formatRanks,
} from '../../viewer/web/src/format.js';
import { readRanges } from '../../viewer/web/src/ranges.js';
import { Viewer, given } from './browser.mjs';

/* global modules */

const viewer = await Viewer.launch({ viewport: { width: 1280, height: 560 } }),
  { page } = viewer;
after(() => viewer.browser.close());

const KIB = 1024,
  MIB = KIB * KIB;

/** As if the run had 2,000 ranks, or else messages of every tag and size. */
function read(noun, text) {
  const fits = ({ low, high }) => noun !== 'rank' || (high === Infinity ? low : high) < 2000;
  return readRanges(text, { noun, fits }).flatMap(({ low, high }) => [low, high]);
}

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

test('a printed size stands for the sizes that print so', () => {
  const edges = [1, 10, 100, 1000, KIB].flatMap((value) =>
    [-6, -5, -1, 0, 1, 5, 6].flatMap((step) => [value * KIB + step, value * MIB + 100 * step]),
  );
  const sizes = Array.from({ length: 500 }, () => Math.floor(2 ** (44 * random())));
  for (const size of [0, 1152, ...edges, ...sizes]) {
    const text = formatBytes(size),
      [low, high, ...rest] = read('size', text);
    assert.ok(low <= size && size <= high && !rest.length, `${text} lacks ${size}`);
    // Only a tie may belong to both neighbours.
    for (const inside of high > low ? [low + 1, high - 1] : [])
      assert.equal(formatBytes(inside), text);
    for (const outside of [low - 1, high + 1]) assert.notEqual(formatBytes(outside), text);
    assert.deepEqual(read('size', formatExactBytes(size)), [size, size]);
    assert.deepEqual(read('size', `>${formatCount(size)}`), [size + 1, Infinity]);
  }
});

test("the report's sizes and the labels of both histograms", () => {
  for (const { label, size, bytes, min_bytes: least, max_bytes: most } of given.printed) {
    const [low, high] = read('size', size);
    assert.ok(low <= bytes && bytes <= high && high - low <= bytes / 90, size);
    for (const text of [label, `${formatBytes(least)} to under ${formatBytes(most + 1)}`])
      assert.deepEqual(read('size', text), [least, most]);
  }
});

test('printed ranks are read back, unless the list is cut short', () => {
  for (let trial = 0; trial < 100; trial++) {
    const first = Math.floor(1980 * random()),
      ranks = [...Array(20).keys()].filter((i) => !i || random() < 0.5).map((i) => first + i),
      text = formatRanks(ranks),
      isIn = (ends, rank) => ends.some((end, i) => i % 2 && ends[i - 1] <= rank && rank <= end);
    if (text.endsWith('…')) {
      assert.throws(() => read('rank', text), /cut short/);
    } else {
      const ends = read('rank', text);
      assert.deepEqual(
        [...Array(2000).keys()].filter((rank) => isIn(ends, rank)),
        ranks,
      );
    }
  }
});

test('what people type', () => {
  const cases = {
    size: [
      [['>10,000', '> 10 000', "over 10'000 bytes", '>1e4', '＞１００００'], 10001, Infinity],
      [['4 KiB–8 KiB', '4\u00a0KiB — 8\u202fKiB', '4k..8K', '4-8 KiB', '8k-4k'], 4096, 8192],
      [['between 4k and 8k', 'from 4 kB to 8 kB', '>=4k <=8k', '4 KiB up to 8 KiB'], 4096, 8192],
      [['4k', '4,096', '4096B', 'Size: 4,096 bytes', '0x1000', '\ufeff"4096"'], 4096, 4096],
      [['≥1M', '1M+', '1 MiB-', '1m..', 'at least 1 MiB'], MIB, Infinity],
      [['1.5 MiB', '1.50 mib', '~1.5MB'], Math.ceil(1.495 * MIB), Math.floor(1.505 * MIB)],
      [['8-64k'], 8, 64 * KIB],
      [['<1k, >4k'], 0, 1023, 4097, Infinity],
      [['', ' ', 'any']],
    ],
    rank: [
      [['Rank 3', 'rank3', 'rank=3', '003', '3,'], 3, 3],
      [['ranks 0-3', 'Ranks 0–3:', '[0-3]', 'rank 0 to rank 3', '<4', '0 - 3.'], 0, 3],
      [['1,024'], 1024, 1024],
      [['0-1,023'], 0, 1023],
      [['100,200', '100 200', '100; 200', 'ranks 100 and 200'], 100, 100, 200, 200],
      [['0-127,256-383'], 0, 127, 256, 383],
      [['1,2,300'], 1, 1, 2, 2, 300, 300],
    ],
    tag: [[['tag 1,024', '1_024', '1k'], 1024, 1024]],
  };
  for (const [noun, rows] of Object.entries(cases))
    for (const [texts, ...ends] of rows)
      for (const text of texts) assert.deepEqual(read(noun, text), ends, text);
});

test('what the first release took keeps its meaning', () => {
  for (const [noun, text, ...ends] of [
    ['size', '4096-8191', 4096, 8191],
    ['size', '0-0', 0, 0],
    ['size', '1.5k,2m', 1536, 1536, 2 * MIB, 2 * MIB],
    ['size', '1kb-1 MiB', KIB, MIB],
    ['size', '<=1k 1g-', 0, KIB, KIB * MIB, Infinity],
    ['tag', '19..10;7', 10, 19, 7, 7],
  ])
    assert.deepEqual(read(noun, text), ends, text);
  // Of 128 ranks, neither 100200 nor 200 is one.
  const items = readRanges('100,200', {
    noun: 'rank',
    fits: ({ high }) => high < 128,
  });
  assert.deepEqual(
    items.map(({ low }) => low),
    [100, 200],
  );
});

test('what is ambiguous or wrong is refused, with its cause', () => {
  for (const [noun, text, cause] of [
    ['rank', '1,500', /Write 1500 or 1, 500/],
    ['tag', '100,200', /may be one tag or several/],
    ['rank', '1,024,2,048', /without its comma/],
    ['size', '1,5 MiB', /Write 1\.5MiB or 1, 5MiB/],
    ['size', '4.096', /without its point/],
    ['size', '1.5', /not a whole number of bytes/],
    ['rank', 'ranks 0, 2, 4 and 1,021 more', /cut short/],
    ['rank', 'rank 3, thread 1', /"thread" is not a rank/],
    ['rank', '4 KiB', /is not a rank/],
    ['tag', '-1', /is not a tag/],
    ['size', '10³', /is not a size/],
    ['size', '>4-8', /is not a size/],
  ])
    assert.throws(() => read(noun, text), cause, text);
});

/** Each note, by the setting whose field it describes. */
function notes() {
  return page.evaluate(() =>
    Object.fromEntries(
      [...document.querySelectorAll('[data-setting][aria-describedby]')]
        .map((field) => [
          field.dataset.setting,
          document.getElementById(field.getAttribute('aria-describedby')).innerText,
        ])
        .filter(([, note]) => note),
    ),
  );
}

/** In the page, without a redraw: the tags of the messages that pass, and all remarks. */
async function passing(settings) {
  const trace = await modules.trace.Trace.open(),
    none = { ranks: '', functions: '', comm: '', tag: '', size: '' },
    filter = new modules.filter.Filter(trace, { ...none, ...settings }),
    { messages } = trace.cached(trace.root).tables;
  return [
    ...messages.tag.filter((_, i) => filter.message(messages, i)).sort(),
    ...Object.values({ ...filter.errors, ...filter.notes }),
  ];
}

test('a message passes by its size, or by any of its four calls', async () => {
  await viewer.open();
  for (const [settings, ...tags] of [
    [{ size: '30 KiB', ranks: 'Ranks 0–1', functions: 'Point-to-point' }, 2],
    [{ size: '64,128', functions: 'MPI_Isend() and PMPI_St*' }, 1, 3],
    [{ size: '8,192', tag: 'any' }, 4],
    [{ functions: 'MPI Ssend' }, 5],
    [{ functions: 'Test' }, 3],
    [{ functions: 'Irecv' }, 1, 2, 4],
    [{ functions: 'Wait' }, 3, 4],
  ])
    assert.deepEqual(await page.evaluate(passing, settings), tags, JSON.stringify(settings));
});

test('each filter is explained at its field', async () => {
  for (const [settings, messages, expected] of [
    [
      { ranks: '7', functions: 'Foo, <b>', comm: '9', tag: 'x', size: '9,999' },
      9,
      {
        ranks: /^There is no rank 7\. The ranks are 0-2\. This filter is off\.$/,
        functions: /named "Foo", "<b>"/,
        comm: /no such communicator/,
        tag: /"x" is not a tag/,
        size: /Write 9999 or 9, 999/,
      },
    ],
    [
      { ranks: '0-1, 9', functions: 'MPI_Send Foo', tag: '4, 77', size: '30k' },
      0,
      {
        ranks: /^There is no rank 9\. The ranks are 0-2\.$/,
        functions: /MPI_Send is not called, so this is MPI_Sendrecv\..*"Foo"/,
        tag: /No message has tag 77\. The nearest is 14\./,
        size: /No message has size 30k\. The nearest is 30 KiB \(30,700 B\)/,
      },
    ],
    [{ tag: '1', size: '>64' }, 0, { size: /No message passes the filters/ }],
  ]) {
    await viewer.open(new URLSearchParams({ tab: 'messages', ...settings }));
    const shown = await notes();
    assert.deepEqual(Object.keys(shown), Object.keys(expected), JSON.stringify(shown));
    for (const [name, note] of Object.entries(expected)) assert.match(shown[name], note);
    assert.equal(parseInt(await viewer.text('#traffic')), messages, JSON.stringify(settings));
  }
});

/** The selected call's name and links. */
function card() {
  return page.locator('#selected :is(b, button)').allTextContents();
}

/** In the page, without a redraw: a call's name, and the tags of the messages from and to it. */
async function linksAt({ location, seconds }) {
  const trace = await modules.trace.Trace.open(),
    time = seconds * trace.meta.ticksPerSecond,
    { table, index, messages } = await modules.inspect.callAt(trace, {
      location,
      time,
    });
  const links = messages.map((link) => `${link.outgoing ? '→' : '←'}${link.table.tag[link.index]}`);
  return [trace.functionAt(table.what[index]), ...links].join(' ');
}

test('each call of a request links to its message', async () => {
  await viewer.open('location=1&time=1.55');
  assert.deepEqual(await card(), ['MPI_Irecv', '← 30 KiB (30,700 B) from rank 0, tag 2']);
  await viewer.press('j');
  assert.deepEqual(await card(), ['MPI_Isend', '→ 30 KiB (30,700 B) to rank 1, tag 2']);
  for (const [location, seconds, expected] of [
    [0, 4.2, 'MPI_Waitall →1 →2'],
    [1, 3, 'MPI_Waitall ←2 ←1'],
    [1, 4.05, 'MPI_Start ←3'],
    [0, 5.05, 'MPI_Start →3'],
    [0, 5.55, 'MPI_Test →3'],
    [1, 6.55, 'MPI_Irecv ←4'], // another thread completes it
    [3, 2.05, 'MPI_Mprobe ←11'],
    [3, 2.35, 'MPI_Imrecv ←11'],
    [3, 3.35, 'MPI_Imrecv ←12'],
    [3, 5.55, 'MPI_Imrecv'],
    [3, 5.75, 'MPI_Imrecv'],
  ])
    assert.equal(await page.evaluate(linksAt, { location, seconds }), expected);
});

test('a card names a communicator only if all its messages have it', async () => {
  await viewer.open('location=3&time=6.05');
  assert.match(await viewer.text('#selected'), /MPI_Testall.*Communicator\s+several/s);
});

/** What has the focus, whether that can be seen, and how far its surroundings are scrolled. */
function focused() {
  return page.evaluate(() => {
    const item = document.activeElement,
      { x, y, height } = item.getBoundingClientRect();
    return {
      name: item.id || item.textContent,
      group: item.closest('[role=grid], [role=treegrid], [role=tablist], section')?.id,
      isSeen:
        item.contains(document.elementFromPoint(x + 8, y + height / 2)) &&
        getComputedStyle(item).outlineStyle !== 'none',
    };
  });
}

async function assertFocus(keys, name) {
  for (const key of keys) await page.keyboard.press(key);
  await viewer.settle();
  const now = await focused();
  assert.match(now.name, name);
  assert.ok(now.isSeen, `${now.name} cannot be seen`);
}

test('tabs and tables take the keys, and keep the focus', async () => {
  await viewer.open('from=9&to=13.05&location=1');
  await page.focus('#functions-tab');
  await assertFocus(['Shift+Tab', 'Tab'], /functions-tab/);
  await assertFocus(['ArrowRight'], /sites-tab/);
  const before = await viewer.view();
  assert.equal(before.tab, 'sites');
  await assertFocus(['Tab', 'End'], /app\.c:101/);
  await assertFocus(['PageUp'], /app\.c:1(0[3-9]|[12])/);
  await assertFocus(['Home', 'ArrowUp'], /^Time$/);
  await assertFocus(['ArrowLeft', 'ArrowRight', 'Enter'], /^Time$/);
  await assertFocus(['ArrowDown', 'ArrowDown', 'ArrowRight'], /app\.c:102/);
  assert.deepEqual(await viewer.view(), before);
  // The zoom leaves this row alone in the table.
  await assertFocus([' '], /app\.c:102/);
  assert.match(await viewer.text('#selected'), /MPI_Barrier.*app\.c:102/s);
  await assertFocus(['0'], /app\.c:102/);
  await assertFocus(['Shift+Tab', 'ArrowRight'], /tree-tab/);
  await assertFocus(['Tab', 'ArrowLeft'], /▸main/);
  await assertFocus(['ArrowRight', 'ArrowDown'], /solve/);
  assert.equal(await page.locator('#panes [role=treegrid] [tabindex="0"]').count(), 1);
});

test('a bar of the size histogram is chosen by keys, also beside the enlarged matrix', async () => {
  await viewer.open('tab=messages&wide=true&size=>1');
  await page.focus('#pairs-table [tabindex="0"]');
  await assertFocus(['Tab', 'End', 'ArrowLeft'], /histogram/);
  assert.match(await page.getAttribute('#histogram', 'aria-valuetext'), /^8 KiB to under 16 KiB/);
  await viewer.press('Enter');
  assert.deepEqual(await viewer.view(), { size: '8192-16383', tab: 'messages', wide: 'true' });
  assert.equal(parseInt(await viewer.text('#traffic')), 2);
});

test('the side bar scrolls, and its findings and links are chosen', async () => {
  await viewer.open('location=0&time=4.2');
  const before = await viewer.view();
  await page.focus('#help');
  await assertFocus(['Tab', 'ArrowDown', 'PageDown'], /overview/);
  await page.waitForFunction(() => document.getElementById('overview').scrollTop > 0);
  assert.deepEqual(await viewer.view(), before);
  await page.focus('#fit');
  await assertFocus(['ArrowDown', 'ArrowDown', 'ArrowDown'], /tag 2/);
  await assertFocus(['Enter'], /←/);
  await page.focus('#balance');
  await viewer.press('ArrowRight');
  assert.equal((await viewer.view()).location, '3');
  await page.focus('#overview');
  await viewer.press('Tab', 'Enter');
  assert.ok('from' in (await viewer.view()));
});

test('a receive that completes after the window still leads to its send', async () => {
  await viewer.open('location=1&time=4.05', new URL(given.window, given.page));
  assert.match((await card())[1], /128 B from rank 0, tag 3, not received in this window/);
});
