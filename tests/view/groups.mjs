/* Two programs of two ranks each. The second's ranks compute for 2 s and 4 s. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('the slowest rank is compared within its program', async () => {
  await viewer.open();
  assert.match(
    await viewer.text('#balance-slowest'),
    /rank 3\s4 s outside MPI, 2 s more than rank\s2\. Compared within <b>air\.$/,
  );
});

test('the title names each program, and a tab gives its efficiencies', async () => {
  await viewer.open();
  assert.equal(await viewer.text('#title'), 'ocean + <b>air');
  await viewer.click('#groups-tab');
  assert.match(
    await viewer.text('#groups-pane'),
    /<b>air\tprogram\t\.\/<b>air\t2-3\t75\.0%\t75\.0%\t100\.0%\t3/,
  );
});
