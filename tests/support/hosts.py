"""The machines of a fleet: each is a folder with its own store, and its own idea of the time."""

from pathlib import Path

from agtrace.store import Store
from support.project import Project
from support.s3 import NO_METADATA

FLEET = Path(__file__).with_name("fleet.py")


class Host(Project):
    def __init__(self, path, skew=0):
        super().__init__(path)
        path.mkdir(exist_ok=True)
        self.env |= NO_METADATA
        self.store = Store(path / ".agtrace")
        self._skew = skew

    def serve(self, *arguments, messages=""):
        """Play a role of the fleet's program, and return the messages that it sends on."""
        launcher = (
            "import runpy, time; real = time.time; "
            f"time.time = lambda: real() + {self._skew}; "
            f"runpy.run_path({str(FLEET)!r}, run_name='__main__')"
        )
        done = self.execute(self.python, "-c", launcher, *arguments, input=messages)
        assert not done.stderr
        return done.stdout
