"""A real redis-server on loopback, for use in a fixture: `with serving(tmp_path) as server`."""

import socket
import subprocess
from contextlib import contextmanager

from support.needs import need_module, need_program


class Server:
    def __init__(self, folder, *options):
        need_module("redis")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        where = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", folder, "--save", ""]
        self._process = subprocess.Popen(
            [need_program("redis-server"), *where, *options], stdout=subprocess.PIPE, text=True
        )
        assert any("Ready to accept" in line for line in self._process.stdout), "it did not start"

    def client(self, **options):
        import redis

        return redis.Redis("127.0.0.1", self.port, **options)

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()


@contextmanager
def serving(folder, *options):
    server = Server(folder, *options)
    try:
        yield server
    finally:
        server.stop()
