"""--from and --to mean the same to every command that takes them."""
import pytest

from harness import product

COMMANDS = [["report"], ["view", "-o", "out"],
            *[["export", "--format", form, "-o", "out"] for form in ("folded", "vampir")]]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
@pytest.mark.parametrize("window, status, message", [
    ("--from 0 --to 150us", 0, ""),
    ("--to 0.1ms --from 50000ns", 0, ""),
    ("--to 0", 2, "--to must be later than 0;"),
    ("--to 1s --from 1000ms", 2, "--to must be later than --from;"),
    ("--from -1", 2, "--from takes seconds"),
    ("--to", 2, "--to needs a value"),
    ("--from 1min", 1, "the window lies outside the trace"),
])
def test_a_window_is_accepted_or_refused_alike(halo, command, window, status, message):
    name, *options = command
    result = product.run(product.tool(name), *options, halo(2, 3), *window.split(), status=status)
    assert message in result.stderr
