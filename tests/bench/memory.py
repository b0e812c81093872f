"""Traces that are far larger than --memory. These need about 20 GB of disk, and 8 GB to compare."""
import hashlib
from pathlib import Path

from bench import measure
from harness import product

CAP = "512M"
REPORT = ["report", "--format", "json"]
CASES = {
    "report, halo, 64 ranks": (REPORT, 64, 142_046, "halo"),
    "report, halo, 1,024 ranks": (REPORT, 1024, 8878, "halo"),
    "report, ping-pong, 2 ranks": (REPORT, 2, 16_666_667, "pingpong"),
    "report, all-to-all, 4,096 ranks": (["report"], 4096, 1, "alltoall"),
    "view, halo, 64 ranks": (["view", "-o", "page.html"], 64, 71_023, "halo")}


def events_in(ranks, steps, pattern):
    return ranks * steps * {"halo": 22, "pingpong": 6, "alltoall": 8 * (ranks - 1)}[pattern]


def run(words, *options):
    """The command's usage, and a digest of what it printed and of its page."""
    usage = measure.timed(product.tool(words[0]), *words[1:], *options, "trace")
    page = Path("page.html").read_bytes() if words[0] == "view" else b""
    return usage, hashlib.sha256(usage.output.encode() + page).digest()


def memory():
    rows = []
    for label, (words, *shape) in CASES.items():
        product.run(product.BUILD / "tests/bench/synthetic_trace", "trace", *shape, timeout=900)
        (whole, expected), (capped, found) = run(words), run(words, "--memory", CAP)
        assert found == expected, f"{label}: the output differs"
        rows.append([label, f"{events_in(*shape) / 1e6:.0f} million",
                     *(f"{usage.seconds:.1f} s, {usage.peak_bytes / 1e6:,.0f} MB"
                       for usage in (whole, capped)), f"{capped.seconds / whole.seconds:.1f}"])
        measure.clear_scratch()
    measure.table("Traces larger than the memory",
                  ["", "events", "by default", f"--memory {CAP}", "ratio"], *rows)
