"""Measures the viewer: writing the page, its first paint, and redrawing it.

    cd tests && python3 -m bench.view BUILD [--ranks 1024] [--events 10000000]

BUILD needs `make stage tests/bench/synthetic_trace`, and viewer/web needs `npm ci`.
"""
import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from harness import browsers

EVENTS_PER_STEP = 22


def timed(*command):
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def in_browser(page):
    if browsers.lacking():
        print(f"not drawn: that needs {browsers.lacking()}")
        return
    with browsers.running() as connection:
        given = page.with_name("given.json")
        given.write_text(json.dumps({**connection, "page": page.as_uri()}))
        subprocess.run(["node", browsers.SOURCE / "tests/view/benchmark.mjs"], check=True,
                       env={**os.environ, "GIVEN": str(given)})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--events", type=int, default=10_000_000)
    options = parser.parse_args()
    steps = -(-options.events // (options.ranks * EVENTS_PER_STEP))
    with tempfile.TemporaryDirectory() as scratch:
        trace, page = Path(scratch, "halo"), Path(scratch, "page.html")
        timed(options.build / "tests/bench/synthetic_trace", trace, options.ranks, steps)
        written = timed(options.build / "stage/bin/mpitrace-view", trace, "-o", page)
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        beside = sum(tile.stat().st_size for tile in Path(scratch).glob("page.tiles/*"))
        events = steps * options.ranks * EVENTS_PER_STEP
        print(f"viewer, {events:,} events on {options.ranks:,} ranks")
        print(f"write        {written:.2f} s (target 10 s), in {memory / 1e6:.0f} MB of memory")
        print(f"page         {page.stat().st_size / 1e6:.1f} MB (limit 25 MB), "
              f"and {beside / 1e6:.1f} MB beside it", flush=True)
        in_browser(page)


if __name__ == "__main__":
    main()
