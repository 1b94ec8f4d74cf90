"""The product works as users get it: installed, with only its own dependencies, elsewhere."""

import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from support.needs import missing, need_program
from support.project import Project

CHECKOUT = Path(__file__).parent.parent

pytestmark = pytest.mark.slow


def test_a_wheel_and_a_git_url_give_a_working_command(tmp_path):
    need_program("git")
    if not (CHECKOUT / ".git").exists():
        missing("The git history")
    builder = Project(tmp_path)
    builder.execute(sys.executable, "-m", "venv", "venv")
    tools = tmp_path / "venv" / "bin"
    builder.execute(tools / "pip", "wheel", "--no-deps", CHECKOUT, timeout=600)
    [wheel] = tmp_path.glob("*.whl")
    for name, source in (("wheel", wheel), ("git", f"git+{CHECKOUT.as_uri()}")):
        builder.execute(tools / "pip", "uninstall", "--yes", "agtrace")
        builder.execute(tools / "pip", "install", "--no-compile", source, timeout=900)
        (tmp_path / name).mkdir()
        try_out(Project(tmp_path / name), tools / "agtrace")


def try_out(project, agtrace):
    project.execute(agtrace, "demo")
    assert "error[overwrite]" in project.execute(agtrace, "check", status=1).stdout
    listed = project.execute(agtrace, "ls").stdout.splitlines()[1:]
    assert len(listed) == 5
    for row in listed:
        assert "identical" in project.execute(agtrace, "replay", row.split()[0]).stdout
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    project.env["STREAMLIT_SERVER_SCRIPT_HEALTH_CHECK_ENABLED"] = "true"
    command = [agtrace, "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=project.path, env=project.env) as viewer:
        try:
            assert script_health(viewer, port) == b"ok"
        finally:
            viewer.terminate()


def script_health(viewer, port):
    """Return Streamlit's word on whether the page's script runs without an error."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while viewer.poll() is None:
        try:
            return opener.open(f"http://127.0.0.1:{port}/_stcore/script-health-check").read()
        except urllib.error.HTTPError:
            raise
        except OSError:
            time.sleep(0.2)
    return None
