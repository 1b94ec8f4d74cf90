"""A folder with its own store, in which tests run real programs and the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

APPS = Path(__file__).parent.parent / "apps"
SWITCHES = json.loads((APPS / "env.json").read_text())


class Project:
    def __init__(self, path, python=sys.executable):
        self.path = path
        self.python = python
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AGTRACE_", "OPENAI_", "PYTEST_", "PYTHONHASHSEED"))
        }
        self.env = inherited | SWITCHES["all"] | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        self.env["XDG_DATA_HOME"] = str(path)

    def write(self, source, name="app.py"):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(source).lstrip("\n"), encoding="utf-8")
        return file

    def use_model(self, url):
        self.env |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1"}
        self.env["OPENAI_API_KEY"] = "mock-key"

    def execute(self, *command, status=0, input="", timeout=180):
        """Run a command here. `status=None` accepts any exit status."""
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.path,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def run(self, source, **options):
        """Run a program that traces itself, and insist that agtrace itself had no fault."""
        done = self.execute(self.python, self.write(source).name, **options)
        assert "agtrace:" not in done.stderr
        return done

    def record(self, file, **options):
        """Run a program under `agtrace run`."""
        done = self.agtrace("run", "--", self.python, file, **options)
        assert "agtrace:" not in done.stderr
        return done

    def agtrace(self, *arguments, **options):
        return self.execute(sys.executable, "-m", "agtrace", *arguments, **options)

    def json(self, command, *arguments, status=None):
        done = self.agtrace(command, "--json", *arguments, status=status)
        assert done.returncode in (0, 1), done.stderr
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def events(self, kind=None, run="last"):
        events = self.json("show", run)["events"]
        return [event for event in events if kind in (None, event["kind"])]

    def findings(self, *runs):
        return self.json("check", *runs)["findings"]

    def assert_replays(self, run="last"):
        """Replay a run, and return what the program printed."""
        done = self.agtrace("replay", run, "--json", status=None)
        assert done.returncode == 0, done.stdout + done.stderr
        assert json.loads(done.stdout)["identical"] is True
        return done.stderr
