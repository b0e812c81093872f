"""The linter of the source's structure finds each kind of fault, in a small tree."""
from pathlib import Path

import pytest

from harness import product

pytestmark = pytest.mark.only_once
TOOL = Path(__file__).parent.parent / "tools/check-structure"
SOUND = {
    "docs/architecture.md": "| `trace/low` | behind `low.h` | |\n"
                            "| `trace/mid` | | `trace/low` |\n"
                            "| `viewer/one` | | `trace/mid` |\n"
                            "| `viewer/two` | | `trace/mid` |\n",
    "trace/low/low.h": "struct rank {\ntypedef int job(void);\n",
    "trace/mid/mid.c": '#include "trace/mid/part/part.h"\nint part(void)\n{',
    "trace/mid/mid.am": "SOURCES = trace/mid/mid.c trace/mid/part/part.c\n",
    "viewer/one/one.h": '#include "trace/low/low.h"\nstruct options {\n',
    "viewer/two/two.h": "struct options {\n",
}


def check(files, status):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return product.run(TOOL, status=status).stderr


def test_a_sound_tree_passes():
    assert check(SOUND, 0) == ""


@pytest.mark.parametrize("name, text, complaint", [
    ("trace/low/a.c", '#include "trace/mid/mid.h"', "trace/low may not include trace/mid/mid.h"),
    ("viewer/one/a.c", '#include "viewer/two/two.h"', "viewer/one may not include"),
    ("trace/mid/a.c", '#include "trace/low/inner.h"', "is behind trace/low/low.h"),
    ("trace/mid/part/a.c", '#include "trace/mid/mid.h"', "a circle of includes"),
    ("trace/new/a.c", "", "its folder is not in the table"),
    ("viewer/two/a.c", "enum rank {", "viewer/two/a.c has another type named rank"),
    ("viewer/two/a.c", "typedef ARRAY(int) job;", "viewer/two/a.c has another type named job"),
    ("viewer/two/a.c", "int part(void)\n{", "viewer/two/a.c has another function named part"),
    ("trace/low/low.am", "SOURCES = trace/mid/mid.c", "trace/mid/mid.c is another folder's"),
    ("docs/architecture.md", "| `trace/low` | | `trace/mid` |", "which is not above it"),
])
def test_a_fault_is_named(name, text, complaint):
    assert complaint in check({**SOUND, name: text}, 1)
