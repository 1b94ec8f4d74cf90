"""The mock model, on loopback."""

import subprocess
import sys
from contextlib import contextmanager

from support.project import APPS


@contextmanager
def mock_model(script=APPS / "mock_llm.py"):
    """Yield the address of a running mock. It is stopped afterwards, so a replay cannot use it."""
    with subprocess.Popen([sys.executable, script, "0"], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()
