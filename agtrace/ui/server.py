"""Serves the viewer to this machine only."""

import gc
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from agtrace.audit.configuration import load_settings
from agtrace.errors import AgtraceError
from agtrace.store import Runs
from agtrace.ui import source

SCRIPT = Path(__file__).with_name("script") / "agtrace_viewer.py"
_HOST = "127.0.0.1"
_USUAL_PORT = 8501

# As flags, these outrank any Streamlit settings in the user's folder or environment.
_OPTIONS = {
    "server.address": _HOST,
    "server.allowedHosts": [_HOST, "localhost"],
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.showEmailPrompt": False,
    "browser.gatherUsageStats": False,
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # it would walk every run that is held, twice a second
    "theme.baseFontSize": 15,
    "theme.font": "sans-serif",
    "theme.headingFont": "sans-serif",
    "theme.codeFont": "monospace",
    "theme.light.primaryColor": "#2563eb",
    "theme.dark.primaryColor": "#60a5fa",
}


def serve(store: Runs, run: str | None, port: int | None, ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `ready` gets the page's address once it answers."""
    # What would spoil every page is refused here, not in the browser.
    load_settings()
    store.runs()
    query = f"?{urlencode({'run': store.find(run).id})}" if run else ""
    port = _free_port(port)
    source.choose(store)

    from streamlit import net_util
    from streamlit.web import bootstrap

    # Streamlit compares a foreign Origin with this machine's public address, which it asks a web
    # service for. No setting turns that off.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    # Audits run beside the server, which otherwise waits 5 ms for them after each system call.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(50_000)  # else collecting takes as long as reading a long run

    def announce() -> None:
        while not _answers(port):
            time.sleep(0.05)
        ready(f"http://{_HOST}:{port}/{query}")

    options = _OPTIONS | {"server.port": port}
    bootstrap.load_config_options(options)
    threading.Thread(target=announce, daemon=True).start()
    bootstrap.run(str(SCRIPT), False, [], options)


def open_browser(url: str) -> None:
    """Open a page, unless all that could show it is a text browser in this terminal."""
    if sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(url)


def _free_port(wanted: int | None) -> int:
    if wanted is None:
        with suppress(AgtraceError):
            return _free_port(_USUAL_PORT)
    try:
        with socket.create_server((_HOST, wanted or 0)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise AgtraceError(
            f"Cannot serve on port {wanted}: {os.strerror(error.errno or 0)}. "
            "Give another with --port, or leave that out to get a free one."
        ) from None


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
