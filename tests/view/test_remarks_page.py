"""--remarks on the page."""
from pathlib import Path

from harness import product, profiles
from harness.pages import write_page


def test_the_page_shows_the_remarks(browse):
    Path("a.c").write_text("void f(float *a)\n{\n    for (int i = 0; i < 64; i++)\n"
                           "        a[i] *= 3;\n}\n")
    product.run("gcc", "-O3", "-c", "a.c", "-fopt-info-vec=log")
    trace = profiles.Trace(1, end=5)
    trace.sample(trace[0], 1, 4, "f@a.c:4")
    trace.sample(trace[0], 4, 5, "f@a.c:5")
    browse("remarks.mjs", write_page(trace.write(), "--remarks", "log"))
