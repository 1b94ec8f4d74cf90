"""A real S3 server on loopback: seaweedfs."""

import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

KEY, SECRET = "archivist", "a/secret+that-stays"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}
"""Keeps the S3 client from asking a cloud's metadata address for a region or a key."""


@dataclass(frozen=True)
class Bucket:
    endpoint: str
    name: str = "runs"

    def url(self, path, secret=SECRET):
        options = f"endpoint_override={self.endpoint}&scheme=http&region=us-east-1"
        return f"s3://{KEY}:{quote(secret, safe='')}@{self.name}/{path}?{options}"

    def filesystem(self):
        from pyarrow.fs import S3FileSystem

        os.environ.update(NO_METADATA)
        return S3FileSystem(
            access_key=KEY, secret_key=SECRET, region="us-east-1", scheme="http",
            endpoint_override=self.endpoint, allow_bucket_creation=True,
        )  # fmt: skip


@contextmanager
def s3_server(weed):
    """Yield an empty bucket."""
    with tempfile.TemporaryDirectory() as folder:
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": KEY, "credentials": credentials, "actions": ["Admin"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        services = ("master", "volume", "filer", "s3")
        ports = _free_ports(f"{name}.port{grpc}" for name in services for grpc in ("", ".grpc"))
        options = ports | {
            "dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false",
            "master.peers": "none", "master.volumeSizeLimitMB": 64, "volume.max": 16,
            "volume.minFreeSpace": "1MiB", "s3": "true", "s3.config": f"{folder}/s3.json",
            "s3.port.iceberg": 0, "s3.localSocket": f"{folder}/s3.sock",
            "filer.localSocket": f"{folder}/filer.sock",
        }  # fmt: skip
        command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        log = Path(folder, "log")
        with log.open("w") as output:
            server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            _wait_for(ports["s3.port"], server, log)
            bucket = Bucket(f"127.0.0.1:{ports['s3.port']}")
            bucket.filesystem().create_dir(bucket.name)
            yield bucket
        finally:
            server.kill()
            server.wait()
            for name in services:  # no option moves these
                Path(f"/tmp/seaweedfs-{name}-grpc-{ports[f'{name}.port.grpc']}.sock").unlink(True)


def _free_ports(names):
    with ExitStack() as held:
        listeners = {n: held.enter_context(socket.create_server(("127.0.0.1", 0))) for n in names}
        return {name: listener.getsockname()[1] for name, listener in listeners.items()}


def _wait_for(port, server, log):
    deadline = time.monotonic() + 120
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert server.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
