/* In each step, a rank posts a receive from each other and a send to it, and waits for them all. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, given } from './browser.mjs';

/* global modules */

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

/** In the page: the peers of a rank's calls, in the steps on both sides of a border of leaves. */
async function peersAtBorder({ rank, count }) {
  const trace = await modules.trace.Trace.open(),
    border = trace.leafAt(rank, trace.root.from).to,
    calls = new Map();
  for (const side of [-1, 0]) {
    const { node, tables } = await trace.load(trace.leafAt(rank, border + side)),
      { offset, start, length } = tables.mpi,
      lane = trace.laneOf(node, rank),
      first = side ? offset[lane + 1] - count : offset[lane];
    for (let i = first; i < first + count; i++) {
      const time = Math.min(node.to - 1, Math.max(node.from, start[i] + length[i] / 2)),
        call = await modules.inspect.callAt(trace, { location: rank, time });
      calls.set(`${side} ${i}`, {
        name: trace.functionAt(call.table.what[call.index]),
        start: call.from,
        isFar: call.messages.some(({ table }) => table !== tables.messages),
        peers: call.messages.map(({ table, index, outgoing }) =>
          outgoing ? `to ${table.to[index]}` : `from ${table.from[index]}`,
        ),
      });
    }
  }
  return [...calls.values()];
}

test('a request keeps its message when it completes in another leaf', async () => {
  await viewer.open();
  const rank = 5,
    others = [...Array(given.ranks - 1).keys()].map((turn) => turn + 1),
    sources = others.map((turn) => `from ${(rank + given.ranks - turn) % given.ranks}`),
    targets = others.map((turn) => `to ${(rank + turn) % given.ranks}`),
    step = [...sources, ...targets];
  const calls = await viewer.page.evaluate(peersAtBorder, { rank, count: 2 * step.length });
  assert.ok(calls.some(({ isFar }) => isFar));
  const starts = [...new Set(calls.map(({ start }) => start))],
    wait = starts.indexOf(calls.find(({ name }) => name === 'MPI_Waitall').start);
  for (const { name, start, peers } of calls) {
    const place = (starts.indexOf(start) - wait + step.length) % (step.length + 1);
    if (name === 'MPI_Waitall') assert.deepEqual(peers.sort(), [...step].sort());
    else assert.deepEqual(peers, [step[place]]);
  }

  await viewer.open(`location=${rank}&time=${(starts[wait] + 50) / 1e9}`);
  await viewer.click('#selected button:last-of-type');
  assert.equal(await viewer.page.locator('#selected button').count(), step.length);
});
