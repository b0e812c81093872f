/* Any traces: for each range and filter that agreement.py has drawn, page and report agree. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Viewer, given } from './browser.mjs';

const viewer = await Viewer.launch();
after(() => viewer.browser.close());

/** Runs in the page: what its tables and its side bar are drawn from, under the report's keys. */
async function figuresOf(cases) {
  /* global modules */
  const { totals: sums, loads, filter, region_usage: usage } = modules,
    trace = await modules.trace.Trace.open(),
    seconds = (ticks) => trace.seconds(ticks),
    all = [];
  for (const { span, ranks } of cases) {
    const settings = { ranks, functions: '', comm: '', tag: '', size: '', by: 'node' },
      [from, to] = span?.map((ns) => (ns * trace.meta.ticksPerSecond) / 1e9) ?? [];
    const range = span ? { from, to } : trace.root,
      totals = await sums.gatherTotals(trace, range, new filter.Filter(trace, settings));
    const figures = {
      run: { '': { seconds: seconds(loads.coverageOf(totals).run) } },
      efficiency: { '': loads.efficienciesOf(totals) },
    };
    const add = (table, name, values) => {
      const row = ((figures[table] ??= {})[name] ??= {});
      for (const [key, value] of Object.entries(values)) row[key] = (row[key] ?? 0) + value;
    };
    const cost = ({ calls, time, wait, bytes }) => ({
      calls,
      seconds: seconds(time),
      wait_seconds: seconds(wait),
      bytes,
    });
    totals.loads().forEach(({ compute, mpi, wait, unrecorded }, rank) => {
      if (totals.filter.ranks.flags[rank])
        add('balance', rank, {
          compute_seconds: seconds(compute),
          mpi_seconds: seconds(mpi),
          wait_seconds: seconds(wait),
          unrecorded_seconds: seconds(unrecorded),
        });
    });
    for (const row of totals.functions())
      add('functions', row.name, { ...cost(row), ...(!isNaN(row.share) && { share: row.share }) });
    for (const { name, line, ...row } of totals.lines())
      add('lines', `${name} ${line.via ?? ''} ${line.file ?? ''}:${line.line ?? 0}`, cost(row));
    const regions = totals
      .regions()
      .filter((row) => trace.report.regions.some(({ name }) => name === row.name));
    if (regions.length && !usage.leavesOf(totals)) await Promise.all(trace.loading.values());
    const leaves = regions.length ? usage.leavesOf(totals) : null,
      inMpi = leaves && usage.regionUsage(totals, leaves);
    for (const { name, calls, total, self } of regions) {
      const more = ['mpi_seconds', 'wait_seconds', 'parallel', 'load_balance', 'communication'];
      add('regions', name, {
        calls,
        seconds: seconds(total),
        self_seconds: seconds(self),
        ...Object.fromEntries(more.map((key) => [key, (inMpi && inMpi.get(name)?.[key]) ?? NaN])),
      });
    }
    totals.eachPair((sender, receiver, messages, bytes) =>
      add('matrix', `${sender} to ${receiver}`, { messages, bytes }),
    );
    totals.eachSize((bits, messages, bytes) => add('sizes', bits, { messages, bytes }));
    all.push({ figures, isMarked: totals.estimated || totals.hasTotalled });
  }
  return all;
}

/** NaN is a figure that the page leaves out, with a note. */
function* differences(expected, actual) {
  for (const [table, rows] of Object.entries(expected)) {
    const shown = actual[table] ?? {};
    for (const name of new Set([...Object.keys(rows), ...Object.keys(shown)])) {
      if (!rows[name] || !shown[name]) {
        yield `${table} ${name}: only the ${rows[name] ? 'report' : 'page'} has it`;
        continue;
      }
      for (const [key, value] of Object.entries(rows[name])) {
        const own = shown[name][key] ?? null,
          tolerance = /seconds$/.test(key) ? 2e-8 : 1e-6;
        if (own === null || value === null ? own !== value : Math.abs(own - value) > tolerance)
          yield `${table} ${name} ${key}: the page has ${own}, the report ${value}`;
      }
    }
  }
}

for (const [page, cases] of Object.entries(given.cases))
  test(page, async () => {
    await viewer.open('', new URL(page, given.page));
    const asked = cases.map(({ span, ranks }) => ({ span, ranks })),
      shown = await viewer.page.evaluate(figuresOf, asked);
    const faults = cases.flatMap(({ span, ranks, figures }, i) =>
      shown[i].isMarked
        ? []
        : [...differences(figures, shown[i].figures)]
            .slice(0, 4)
            .map(
              (fault) =>
                `${span?.join(' to ') ?? 'all'} ns, ranks ${ranks.slice(0, 20) || 'all'}: ${fault}`,
            ),
    );
    const exact = shown.filter(({ isMarked }) => !isMarked).length;
    assert.ok(!faults.length, `${faults.length} differences:\n${faults.slice(0, 30).join('\n')}`);
    assert.equal(exact, cases.length, `only ${exact} of ${cases.length} cases are exact`);
  });
