"""mpitrace-view's command line, and the files that it leaves."""
import base64
import gzip
import json
import os
import re
import zlib
from pathlib import Path

import pytest

from harness import product
from harness.synthetic import Trace


def view(*arguments, limit=None, **options):
    limited = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh"] if limit else []
    return product.run(*limited, product.tool("view"), *arguments, **options)


def test_the_page_is_named_after_the_trace(halo):
    anchor = halo(2, 3)
    assert "wrote trace.html" in view(anchor).stderr
    view("halo/")
    assert sorted(os.listdir()) == ["halo", "halo.html", "trace.html"]


def test_every_kind_of_output_gets_the_same_page(halo):
    anchor = halo(2, 3)
    Path("link.html").symlink_to("page.html")
    Path("page.html").write_text("older")
    view(anchor, "-o", "link.html")
    assert Path("link.html").is_symlink() and Path("page.html").read_text() != "older"
    view(anchor, "-o", "page.html")
    view(anchor, "-o", "page.html.gz")
    page = Path("page.html").read_bytes()
    assert page.startswith(b"<!DOCTYPE html>") and page.endswith(b"</html>\n")
    assert gzip.decompress(Path("page.html.gz").read_bytes()) == page
    assert view(anchor, "-o", "-").stdout.split("<data ")[0] == page.decode().split("<data ")[0]


def test_tiles_keep_the_page_small_and_go_when_it_is_rewritten(halo):
    anchor = halo(300, 200)
    assert "page.tiles" in view(anchor, "-o", "page.html", "--max-size", "0.7 MB").stderr
    assert Path("page.html").stat().st_size <= 700000
    tiles = {path.name: path.read_bytes() for path in Path("page.tiles").iterdir()}
    view(anchor, "-o", "one.html", "--max-size", "700k", "--threads", 1)
    assert tiles and tiles == {path.name: path.read_bytes() for path in Path("one.tiles").iterdir()}
    Path("page.tiles/notes.js").write_text("the user's")
    view(anchor, "-o", "page.html", "--to", "2ms")
    assert os.listdir("page.tiles") == ["notes.js"]


def test_a_failed_write_leaves_what_was_there(halo):
    anchor = halo(300, 200)
    Path("page.html").write_text("older")
    assert "File too large" in view(anchor, "-o", "page.html", limit="-f 100", status=1).stderr
    Path("page.tiles").write_text("in the way")
    assert "page.tiles" in view(anchor, "-o", "page.html", "--max-size", "700k", status=1).stderr
    assert sorted(os.listdir()) == ["halo", "page.html", "page.tiles"]
    assert Path("page.html").read_text() == "older"


def test_many_ranks_need_few_files(halo):
    view(halo(2048, 12), "-o", "page.html", limit="-n 32")
    assert Path("page.html").stat().st_size < 2000000


def test_a_trace_without_calls():
    trace = Trace(2)
    trace[0].enter(1, "open for ever")
    view(trace.write(), "-o", "page.html")
    assert Path("page.html").exists()


@pytest.mark.parametrize("arguments, status, message", [
    (["halo", "page.html"], 2, "-o"),
    (["halo", "--max-size", "big"], 2, "--max-size"),
    (["halo", "--from", "2", "--to", "1"], 2, "--to"),
    (["absent"], 1, "absent"),
    (["halo", "--max-size", "1k"], 1, "raise --max-size"),
    (["halo", "-o", "no/page.html"], 1, "No such file"),
    (["halo", "-o", "halo"], 1, "Is a directory"),
    (["halo", "-o", "halo/trace.otf2"], 1, "part of a trace"),
])
def test_refusals(halo, arguments, status, message):
    halo(2, 3)
    assert message in view(*arguments, status=status).stderr
    assert os.listdir() == ["halo"]


def test_runaway_recursion_is_cut_to_a_fixed_depth():
    trace = Trace(1)
    for time in range(400):
        trace[0].enter(1 + time, "deep")
    trace[0].enter(500, "deepest")
    view(trace.write(), "-o", "page.html")
    block = re.search(r'id="meta">([^<]*)', Path("page.html").read_text())[1]
    regions = json.loads(zlib.decompress(base64.b64decode(block)))["regions"]
    assert regions[:-1] == [{"name": "deep", "parent": parent} for parent in range(-1, 256)]
    assert regions[-1] == {"name": "deepest", "parent": 255}


def test_many_paths_add_little_to_a_page():
    """The same 2,048 calls from one line, along one path of a library or each along its own."""
    def page_size(name, path_of):
        trace = Trace(1)
        for number in range(2048):
            frames = [f"f{bit}@/usr/lib/libdeep.so+0x1" for bit in f"{path_of(number):011b}"]
            trace[0].call("MPI_Wtick", number, number + 0.5, site=" > ".join(["a.c:1", *frames]))
        product.run(product.tool("view"), trace.write(name), "-o", f"{name}.html")
        return Path(f"{name}.html").stat().st_size
    assert page_size("many", lambda number: number) - page_size("one", lambda _: 0) < 2048 * 50
