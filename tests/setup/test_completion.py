"""Completion, typed into an interactive bash."""
import re
from pathlib import Path

import pytest

from harness import product

pytestmark = pytest.mark.only_once

COMMANDS = sorted(path.name for path in (product.PREFIX / "bin").glob("*"))
INSERT_COMPLETIONS, START_OF_LINE = "\x1b*", "\x01"
LIBRARY = Path("/usr/share/bash-completion/bash_completion")
# Stands in for getopt_long(), and prints the table that it is given.
SPY = """#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
int getopt_long(int n, char *const *words, const char *letters, const struct option *all, int *i) {
    for (; all->name; all++)
        printf("--%s\\n", all->name);
    exit(0);
}"""


def complete(*lines, setup=None):
    """For each line, the words that replace its last one."""
    setup = setup or f". {product.PREFIX}/share/bash-completion/completions/{lines[0].split()[0]}"
    Path("typed").write_text(f"PATH={product.PREFIX}/bin:$PATH; {setup}\n" + "".join(
        f"{line}{INSERT_COMPLETIONS}{START_OF_LINE}echo \n" for line in lines))
    with open("typed") as keys:
        run = product.run("bash", "--norc", "-i", stdin=keys,
                          env={"HISTFILE": "", "INPUTRC": "/dev/null", "TERM": "dumb",
                               "STAGE": product.PREFIX})
    return [sorted(answer.split()[len((line + "x").split()) - 1:])
            for line, answer in zip(lines, run.stdout.splitlines(), strict=True)]


@pytest.mark.parametrize("command", COMMANDS)
def test_it_offers_the_options_that_the_command_takes(command):
    Path("spy.c").write_text(SPY)
    product.run("cc", "-shared", "-fPIC", "spy.c", "-o", "spy.so")
    taken = product.run(product.PREFIX / "bin" / command, "--x", env={"LD_PRELOAD": "./spy.so"})
    assert complete(f"{command} --") == [sorted(taken.stdout.split())]


def test_values_and_files():
    Path("run").mkdir()
    Path("run.pack").touch()
    both = ["run", "run.pack"]
    expected = {
        "mpitrace-report --format ": ["csv", "json", "text"],
        "mpitrace-report --format=j": ["--format=json"],
        "mpitrace-report --format=json ru": both,
        "mpitrace-report --section ranks,crit": ["ranks,critical_path", "ranks,critical_segments"],
        "mpitrace-report --compare --section ": ["all", "file_lines", "functions", "hotspots",
                                                 "lines", "regions", "runs", "sites"],
        "mpitrace-report --compare ru": both,
        "mpitrace-report --from ru": ["ru"],
        "mpitrace-export --format ": ["folded", "paraver", "perfetto", "scalasca", "vampir"],
        "mpitrace-view -o ru": both,
        "mpitrace-view -o 12:30.html --fr": ["--from"],
        "$STAGE/bin/mpitrace-merge --ke": ["--keep"],
        "/not/installed/mpitrace-merge ru": both,
        "mpitrace-merge --keep ru": both}
    if "mpitrace" in COMMANDS:
        expected |= {
            "mpitrace --merge ": ["finalize", "later"],
            "mpitrace --start ": ["pcontrol"],
            "mpitrace --dir ru": ["run"],
            "mpitrace --sample 50 --cl": ["--clock"],
            "mpitrace --sample --polls=all mpitrace-v": ["mpitrace-view"],
            "mpitrace --counters perf::CYCLES,perf::FAULTS --cl": ["--clock"],
            "mpitrace --callers 2 ./app --cl": ["--cl"],
            "mpitrace ./app ru": both}
    assert dict(zip(expected, complete(*expected))) == expected


def test_it_offers_every_section_of_the_report():
    listed = re.findall(r'struct section \w+ = \{\s*(?:\.name = )?"(\w+)"', "".join(
        path.read_text() for path in product.SOURCE.glob("viewer/sections/**/*.c")))
    offered, = complete("mpitrace-report --section ")
    assert len(listed) > 30 and {"all", *listed} == set(offered)


def test_bash_completion_loads_it_on_demand():
    if not LIBRARY.exists():
        pytest.skip("needs bash-completion")
    setup = f"XDG_DATA_DIRS={product.PREFIX}/share; . {LIBRARY}"
    assert complete("mpitrace-merge --ke", setup=setup) == [["--keep"]]
