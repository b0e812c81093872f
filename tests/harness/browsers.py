"""Finds and starts the browser that MPITRACE_TEST_BROWSER names: chromium, or firefox."""
import contextlib
import os
import shutil
import subprocess

from harness.product import SOURCE

NAME = os.environ.get("MPITRACE_TEST_BROWSER", "chromium")
# Chromium's shell is the same engine without the browser around it, and starts sooner.
COMMANDS = {"chromium": ["chromium-headless-shell", "chromium", "chromium-browser"],
            "firefox": ["firefox-esr", "firefox"]}


def command():
    return next(filter(None, map(shutil.which, COMMANDS[NAME])), None)


def lacking():
    """What this machine would need to drive the browser, or None."""
    if not (shutil.which("node") and command()):
        return f"Node.js and {NAME.capitalize()}"
    if not (SOURCE / "viewer/web/node_modules/playwright-core").exists():
        return "`npm ci` in viewer/web"
    return None


@contextlib.contextmanager
def running():
    """Yields what tests/view/browser.mjs needs to connect to it."""
    with subprocess.Popen(["node", SOURCE / "tests/view/browser_server.mjs", NAME, command()],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip()
        assert address, f"{NAME} did not start"
        yield {"browser": NAME, "address": address}
