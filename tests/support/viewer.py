"""The real viewer and a real browser, for its tests, its benchmark and its screenshot."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def serving(project, *arguments):
    """Yield the address of `agtrace ui` in a project."""
    command = [sys.executable, "-m", "agtrace", "ui", "--port", "0", *arguments]
    with tempfile.NamedTemporaryFile() as log:  # a pipe that nobody reads would block the server
        server = subprocess.Popen(
            [*command, "--no-browser"], cwd=project.path, env=project.env, stdout=log, stderr=log
        )
        try:
            yield _address(server, Path(log.name))
        finally:
            server.kill()
            server.wait()


def _address(server, log):
    deadline = time.monotonic() + 120
    while not (found := re.search(r"The viewer is at (\S+)\n", log.read_text())):
        assert server.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)
    return found[1]


@contextmanager
def browsing(chromium):
    """Yield a Playwright browser that can reach nothing but this machine."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
