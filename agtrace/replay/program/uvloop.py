"""uvloop connects and starts programs in C. This raises the audit events that asyncio would."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from agtrace.adapters.patching import patch

Method = Callable[..., Any]


def _connect(host: Any = None, port: Any = None, **options: Any) -> None:
    sys.audit("socket.connect", None, (host, port) if host else None)


def _connect_to_file(path: Any = None, **options: Any) -> None:
    sys.audit("socket.connect", None, path)


def _connect_datagrams(local_addr: Any = None, remote_addr: Any = None, **options: Any) -> None:
    sys.audit("socket.connect", None, remote_addr)


def _start(*words: Any, **options: Any) -> None:
    sys.audit("subprocess.Popen", None, list(words), None, None)


_ANNOUNCERS: dict[str, Method] = {
    "create_connection": _connect,
    "create_unix_connection": _connect_to_file,
    "create_datagram_endpoint": _connect_datagrams,
    "subprocess_exec": _start,
    "subprocess_shell": _start,
}


def install(uvloop: Any) -> None:
    for name, announce in _ANNOUNCERS.items():
        patch(uvloop.Loop, name)(partial(_announced, announce))


def _announced(announce: Method, original: Method) -> Method:
    async def method(self: Any, protocol_factory: Any, *args: Any, **options: Any) -> Any:
        announce(*args, **options)
        return await original(self, protocol_factory, *args, **options)

    return method
