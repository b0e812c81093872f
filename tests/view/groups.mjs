/* Two programs of two ranks each. The second's ranks compute for 2 s and 4 s. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

test('the title names each program, and a tab gives its efficiencies', async () => {
  await viewer.open();
  assert.equal(await viewer.text('#title'), 'ocean + <b>air');
  await viewer.click('#groups-tab');
  assert.match(
    await viewer.text('#groups-pane'),
    /<b>air\tprogram\t\.\/<b>air\t2-3\t75\.0%\t75\.0%\t100\.0%\t3/,
  );
});
