/* Back, jumps and the search, on the seven seconds of test_navigation.py. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, given } from './browser.mjs';

const viewer = await Viewer.launch({ viewport: { width: 1100, height: 620 } }),
  { page } = viewer;
after(() => viewer.browser.close());

let seed = Number(process.env.SEED ?? 20);
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const any = (choices) => choices[Math.floor(random() * choices.length)];
const canGoBack = async () => (await page.getAttribute('#back', 'aria-disabled')) === 'false';

/** All that a step has to bring back. */
async function seen() {
  await viewer.settle();
  return page.evaluate(() => ({
    fragment: location.hash,
    fields: [...document.querySelectorAll('[data-setting], #search')].map((field) =>
      field.type === 'checkbox' ? field.checked : field.value,
    ),
    card:
      !document.getElementById('selection').hidden && document.getElementById('selected').innerText,
    count: document.getElementById('match-count').textContent,
  }));
}

/** Moves through the browser's history. */
function go(steps) {
  return page.evaluate(
    (delta) =>
      new Promise((arrived) => {
        addEventListener('popstate', () => arrived(), { once: true });
        history.go(delta);
      }),
    steps,
  );
}

/** The notches are made at once, so they are one burst however slowly the page takes them. */
function wheel(...notches) {
  return page.locator('#timeline').evaluate(async (canvas, deltas) => {
    const { x, y } = canvas.getBoundingClientRect(),
      at = { clientX: x + 500, clientY: y + 60, bubbles: true };
    for (const event of deltas.map((deltaY) => new WheelEvent('wheel', { deltaY, ...at }))) {
      canvas.dispatchEvent(event);
      while (document.body.ariaBusy === 'true') await new Promise(requestAnimationFrame);
    }
  }, notches);
}

async function search(text, ...keys) {
  await page.fill('#search', text);
  for (const key of keys) await page.keyboard.press(key);
  await viewer.press('Enter');
}

/** What the list offers, and remarks, for each of some texts. They cost one redraw together. */
function listed(texts) {
  return page.evaluate(
    (all) =>
      all.map((value) => {
        const field = document.getElementById('search');
        field.focus();
        Object.assign(field, { value }).dispatchEvent(new Event('input'));
        const items = document.querySelectorAll('#results li > span, #results .remark');
        return [...items].map((item) => item.textContent);
      }),
    texts,
  );
}

const spot = () => viewer.spot(0.1 + 0.8 * random(), 0.05 + 0.9 * random());
const ACTIONS = {
  wheel: () => wheel(-100, -100),
  'held key': async () => {
    await page.keyboard.down('w');
    await viewer.settle();
    await page.keyboard.down('w');
    await page.keyboard.up('w');
  },
  key: () => page.keyboard.press(any(['a', 'd', 's', '.', 'c', '0'])),
  button: () => page.click(any(['#zoom-in', '#sites-tab', '[data-setting=hosts]'])),
  frame: async () => viewer.drag(await spot(), await spot()),
  strip: async () =>
    viewer.drag(await viewer.spot(0.2, 0.6, '#strip'), await viewer.spot(0.7, 0.6, '#strip')),
  click: async () => page.mouse.click(...(await spot())),
  'double click': async () => page.mouse.dblclick(...(await spot())),
  finding: () => page.click('#findings button'),
  typing: async () => {
    await page.fill('[data-setting=ranks]', any(['0', '2']));
    await viewer.settle();
    await page.keyboard.type('-2');
    await page.keyboard.press('Enter');
  },
  search: () => search(any(['recv', 'solve.c:200'])),
};

test('Back undoes one gesture at a time, also after a reload, and stays on the page', async () => {
  await page.goto(given.page);
  const steps = [{ name: 'opening', state: await seen() }];
  assert.ok(!(await canGoBack()));
  const names = Object.keys(ACTIONS).map((name) => [random(), name]);
  for (const [, name] of names.sort(([a], [b]) => a - b)) {
    await ACTIONS[name]();
    const state = await seen();
    if (state.fragment !== steps.at(-1).state.fragment) steps.push({ name, state });
  }
  assert.ok(steps.length > 8);
  const ways = [() => page.click('#back'), () => page.keyboard.press('Backspace'), () => go(-1)];
  for (let at = steps.length - 1; at > 0; at--) {
    if (at === 6) await page.reload().then(() => viewer.settle());
    assert.ok(await canGoBack());
    await ways[at % ways.length]();
    assert.deepEqual(await seen(), steps[at - 1].state, `undoing the ${steps[at].name}`);
  }
  assert.ok(!(await canGoBack()));
  await go(3);
  assert.deepEqual(await seen(), steps[3].state);
  await page.evaluate(() => {
    for (let i = 0; i < 9; i++) dispatchEvent(new KeyboardEvent('keydown', { key: 'Backspace' }));
  });
  assert.deepEqual(await seen(), steps[0].state);
  await wheel(-100, 300);
  assert.deepEqual(await seen(), steps[0].state);
  assert.ok(!(await canGoBack()), 'a burst that ends where it began is no step');
});

test('Back works while the browser refuses history calls', async () => {
  const before = await seen();
  await page.evaluate(() => {
    history.pushState = () => {
      throw new DOMException('Too many calls', 'SecurityError');
    };
  });
  await page.keyboard.press('c');
  await viewer.press('Backspace');
  assert.deepEqual(await seen(), before);
  await page.evaluate(() => delete history.pushState);
});

test('a jump keeps the filters, says what they leave out, and can be undone', async () => {
  await viewer.open('ranks=[0]&location=0&time=1.55&functions=Send');
  const before = await seen();
  await viewer.press('j');
  assert.match(await viewer.text('#selected'), /MPI_Recv.*rank 1/s);
  const { ranks, functions } = await viewer.view();
  assert.deepEqual([ranks, functions], ['0-1', 'Send']);
  assert.match(
    await viewer.text('#notice'),
    /left out rank 1.*Functions filter leaves out MPI_Recv/,
  );
  await viewer.click('#notice >> text=Undo');
  assert.deepEqual(await seen(), before);
  assert.equal(await viewer.text('#notice'), '');
  await viewer.open('location=0&time=1.55&tag=3');
  await viewer.press('j');
  assert.match(await viewer.text('#notice'), /leave out this message/);
});

test('a search says which filter leaves out its matches', async () => {
  await viewer.open('ranks=1&functions=Test,Recv');
  await search('test');
  assert.match(await viewer.text('#notice'), /The Ranks filter leaves out every call of MPI_Test/);
  assert.equal(await viewer.text('#match-count'), 'No match');
  await viewer.click('#notice >> text=Clear');
  assert.equal(await viewer.text('#match-count'), '1–7 of 35');
  await search('send');
  assert.match(await viewer.text('#notice'), /The Functions filter leaves out every call/);
});

test('a search counts what N and P visit, and is kept in the address', async () => {
  await viewer.open('ranks=1-3');
  const [[, second]] = await listed(['util.c:20']);
  await search('util.c:20', 'ArrowUp', 'ArrowDown', 'ArrowDown');
  assert.equal((await viewer.view()).match, `line ${second}`);
  await search('main.c:7');
  assert.equal(await viewer.text('#match-count'), '1 of 9');
  await page.reload();
  await viewer.settle();
  await viewer.press('p');
  assert.equal(await viewer.text('#match-count'), '9 of 9');
  assert.match(await viewer.text('#selected'), /MPI_Allreduce.*rank 3.*Start\s+5\.8/s);
  await search('beta');
  assert.equal(await viewer.text('#match-count'), '1 of 2');
});

test('a search takes a path as other tools print it', async () => {
  const send = 'MPI_Send at ocean/util.c:20 in push',
    recv = 'MPI_Recv at air/util.c:20 in pull',
    calls = ['MPI_Test', 'MPI_Wtick'].map((name) => `${name} at drive.py:8 in drive`);
  const cases = [
    ['/work/src/ocean/util.c:20', send],
    ['/home/me/src/air/util.c:20', recv],
    ['../src/air/./util.c:20:5: warning: unused variable', recv],
    ['src\\ocean\\util.c(20)', send],
    ['MPI_Recv at util.c:20.', recv],
    ['File "/work/my scripts/drive.py", line 8, in drive', 'drive.py:8 in drive', ...calls],
    ['./src/ocean/util.c', 'ocean/util.c', send],
    ['MPI_Test in drive', calls[0]],
    ['MPI_..est, in drive.', calls[0]],
    ['src/air', 'air/util.c', recv],
    [
      'other/drive.py:8',
      'The trace has that file as /work/my scripts/drive.py.',
      'drive.py:8 in drive',
      ...calls,
    ],
    [
      'solve.c:20',
      'No MPI call of this run comes from line 20 of /work/src/solve.c. The nearest are:',
      'MPI_Allreduce at solve.c:200 in solve',
    ],
    ['src/resolve.c:200', 'No MPI call of this run comes from a file of that name.'],
    ['MPI_Bcast', 'No MPI function of that name is called in this run.'],
    ['rank 4', 'The ranks are 0-3.'],
  ];
  const lists = await listed(cases.map(([text]) => text));
  assert.deepEqual(
    cases.map(([text], i) => [text, ...lists[i]]),
    cases,
  );
  await viewer.press('Enter');
  assert.equal(await viewer.text('#match-count'), 'No match');
  assert.ok(await page.isVisible('#results .remark'));
});
