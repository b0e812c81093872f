/*
 * What the browser tests and the benchmark share: a browser, and a user's hands and eyes on the
 * page.
 */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { browserType } from './playwright.mjs';

/** What the Python side hands over. */
export const given = JSON.parse(readFileSync(process.env.GIVEN, 'utf8'));

const GUTTER = 104,
  MARGIN = 14,
  RULER = 26;
const TIMEOUT = 60000;

/** Runs in the page, as Playwright's own waiting polls at ever longer intervals. Gives any failure. */
function whenAtRest(timeout) {
  const { body } = document,
    splash = document.getElementById('splash');
  if (!splash) return `${location.href} is not a viewer`;
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeout, `the page is still busy after ${timeout} ms`),
      observer = new MutationObserver(check);
    function check() {
      if (body.ariaBusy !== 'false') return;
      clearTimeout(timer);
      observer.disconnect();
      resolve(body.classList.contains('opening') ? splash.textContent : '');
    }
    observer.observe(body, { attributeFilter: ['aria-busy'] });
    check();
  });
}

export class Viewer {
  static async launch(options = {}) {
    const viewer = new Viewer();
    viewer.browser = await browserType(given.browser).connect(given.address);
    viewer.page = await viewer.browser.newPage({
      viewport: { width: 1440, height: 900 },
      ...options,
    });
    viewer.page.setDefaultTimeout(TIMEOUT);
    viewer.faults = [];
    viewer.page.on('pageerror', (error) => viewer.faults.push(`${error}\n${error.stack}`));
    viewer.page.on(
      'request',
      (request) => /^(file|data):/.test(request.url()) || viewer.faults.push(request.url()),
    );
    return viewer;
  }

  /** Loading takes long, so a page that is already open only gets the new fragment. */
  async open(fragment = '', url = given.page) {
    await this.page.mouse.move(0, 0);
    await this.page.goto(`${url}#${fragment}`);
    await this.page.evaluate(() => {
      document.activeElement.blur();
      dispatchEvent(new Event('hashchange'));
    });
    await this.settle();
  }

  /** Waits until the page is at rest. Fails at once if it has thrown, or cannot show its trace. */
  async settle() {
    const { page } = this;
    assert.deepEqual(this.faults, []);
    let stop;
    const thrown = new Promise((resolve) => page.on('pageerror', (stop = () => resolve(''))));
    const failure = await Promise.race([thrown, page.evaluate(whenAtRest, TIMEOUT)]).finally(() =>
      page.off('pageerror', stop),
    );
    assert.deepEqual(this.faults, []);
    if (failure) assert.fail(failure);
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  async set(setting, value) {
    const field = this.page.locator(`[data-setting=${setting}]`);
    if (typeof value === 'boolean') await field.setChecked(value);
    else
      await ((await field.evaluate(({ tagName }) => tagName)) === 'SELECT'
        ? field.selectOption(value)
        : field.fill(value));
    await field.blur();
    await this.settle();
  }

  async click(selector) {
    await this.page.locator(selector).first().click();
    await this.settle();
  }

  /** The PNG that the save button gives. */
  async savedPicture() {
    const { page } = this;
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('#save')]);
    return buffer(await download.createReadStream());
  }

  text(selector) {
    return this.page.locator(selector).first().innerText();
  }

  /** The settings that the URL holds. */
  async view() {
    await this.settle();
    return Object.fromEntries(
      new URLSearchParams(await this.page.evaluate(() => location.hash.slice(1))),
    );
  }

  /** A table's rows, with the exact values that its cells give as titles. */
  table(name) {
    return this.page.evaluate((id) => {
      const titles = [...document.querySelectorAll(`${id} th`)].map((cell) => cell.textContent);
      return [...document.querySelectorAll(`${id} tbody tr`)].map((row) =>
        Object.fromEntries(
          [...row.cells].map((cell, i) => [
            titles[i],
            cell.className === 'number' ? Number(cell.title) : cell.title,
          ]),
        ),
      );
    }, `#${name}-table`);
  }

  /** A spot of the timeline, from fractions of the width and the height of its rows. */
  async spot(across, down, selector = '#timeline') {
    const { x, y, width, height } = await this.page.locator(selector).boundingBox();
    const top = selector === '#timeline' ? RULER : 0;
    return [x + GUTTER + across * (width - GUTTER - MARGIN), y + top + down * (height - top)];
  }

  async drag(from, to) {
    await this.page.mouse.move(...from);
    await this.page.mouse.down();
    await this.page.mouse.move(...to, { steps: 2 });
    await this.page.mouse.up();
    await this.settle();
  }

  async hover(spot) {
    await this.page.mouse.move(0, 0);
    await this.page.mouse.move(...spot);
    await this.page.waitForSelector('#tooltip:not([hidden])');
    return (await this.text('#tooltip')).replace(/\s+/g, ' ');
  }

  /** The mean colour of the timeline in a frame between two spots. */
  colour([left, top], [right, bottom] = [left + 1, top + 1]) {
    return this.page.locator('#timeline').evaluate(
      (canvas, [x, y, width, height]) => {
        const box = canvas.getBoundingClientRect(),
          sums = [0, 0, 0, 0];
        const { data } = canvas.getContext('2d').getImageData(x - box.x, y - box.y, width, height);
        data.forEach((value, i) => {
          sums[i % 4] += value;
        });
        return sums.slice(0, 3).map((sum) => (4 * sum) / data.length);
      },
      [left, top, right - left, bottom - top],
    );
  }

  async themed(name) {
    const hex = await this.page.evaluate(
      (property) => getComputedStyle(document.body).getPropertyValue(property).trim(),
      `--${name}`,
    );
    return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  }
}

export function assertNear(actual, expected, tolerance, what = 'value') {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${what} is ${actual}, not ${expected}`);
}

/** Requires the page's functions and messages to be those of a JSON report. */
export async function assertFigures(viewer, report) {
  await viewer.click('#functions-tab');
  const rows = await viewer.table('functions');
  assert.deepEqual(
    rows.map((row) => row.Function).sort(),
    report.functions.map(({ name }) => name).sort(),
  );
  for (const { name, calls, seconds, bytes } of report.functions) {
    const row = rows.find((other) => other.Function === name);
    assert.deepEqual([name, row.Calls, row.Bytes], [name, calls, bytes ?? 0]);
    assertNear(row.Time, seconds, 1e-9 + 1e-9 * seconds, name);
  }
  for (const [tab, key, column, total] of [
    ['hotspots', 'function', 'Function', ['Total', 'total_seconds']],
    ['regions', 'name', 'Region', ['Time', 'seconds']],
  ]) {
    const expected = report[tab].filter((row) => row[total[1]]);
    if (!expected.length) continue;
    await viewer.click(`#${tab}-tab`);
    const shown = await viewer.table(tab);
    for (const row of expected) {
      const same = shown.find((other) => other[column] === row[key]);
      assertNear(same.Self, row.self_seconds, 1e-6, row[key]);
      assertNear(same[total[0]], row[total[1]], 1e-6, row[key]);
    }
  }
  await viewer.click('#functions-tab');
  const messages = report.matrix.reduce((sum, cell) => sum + cell.messages, 0);
  if (!messages) return;
  await viewer.click('#messages-tab');
  assert.equal(parseInt((await viewer.text('#traffic')).replaceAll(',', '')), messages);
}
