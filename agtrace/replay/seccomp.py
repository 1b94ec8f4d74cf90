"""Has Linux ask before a process reaches for an address, from whatever language it does so."""

import ctypes
import fcntl
import os
import platform
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

_NUMBERS = {"x86_64": (317, 42, 44, 46, 307), "aarch64": (277, 203, 206, 211, 269)}
_SECCOMP, _CONNECT, _SENDTO, _SENDMSG, _SENDMMSG = _NUMBERS.get(platform.machine(), (0,) * 5)
# From linux/{prctl,seccomp,filter}.h.
_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _TSYNC_ESRCH = 4, 8, 16
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _USER_NOTIF = 0x7FFF0000, 0x7FC00000
_NOTIF_RECV, _NOTIF_SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTICE, _RESPONSE = struct.Struct("QI4xi12x6Q"), struct.Struct("QqiI")
_MESSAGE = struct.Struct("QI")
_LONGEST_ADDRESS = 128
_FILTER = [  # a jump gives how many steps to skip if equal, and if not
    (_LOAD, 0, 0, 0),  # the number of the call
    (_IF_EQUAL, 6, 0, _CONNECT),
    (_IF_EQUAL, 5, 0, _SENDMSG),
    (_IF_EQUAL, 4, 0, _SENDMMSG),
    (_IF_EQUAL, 0, 2, _SENDTO),
    (_LOAD, 0, 0, 56),  # the length of its address, which is 0 for a plain `send`
    (_IF_EQUAL, 0, 1, 0),
    (_RETURN, 0, 0, _ALLOW),
    (_RETURN, 0, 0, _USER_NOTIF),
]


@dataclass(frozen=True)
class Attempt:
    """A thread's call to connect or send, which waits for an answer."""

    thread: int
    number: int
    arguments: list[int]

    @property
    def connects(self) -> bool:
        return self.number == _CONNECT

    @property
    def is_udp(self) -> bool:
        descriptor = f"/proc/{self.thread}/fd/{self.arguments[0]}"
        return os.getxattr(descriptor, "system.sockprotoname").startswith(b"UDP")

    def address(self) -> tuple[str, int] | str | None:
        """Return the host and port, or the file, that the call names."""
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:
            at, length = self.arguments[4:] if self.number == _SENDTO else self.arguments[1:3]
            if self.number in (_SENDMSG, _SENDMMSG):
                at, length = _MESSAGE.unpack(os.pread(memory.fileno(), _MESSAGE.size, at))
            raw = os.pread(memory.fileno(), min(length, _LONGEST_ADDRESS), at) if at else b""
        raw = raw.ljust(_LONGEST_ADDRESS, b"\0")
        family = int.from_bytes(raw[:2], "little")
        if family in (socket.AF_INET, socket.AF_INET6):
            host = raw[4:8] if family == socket.AF_INET else raw[8:24]
            return socket.inet_ntop(family, host), int.from_bytes(raw[2:4])
        return os.fsdecode(raw[2:].partition(b"\0")[0]) if family == socket.AF_UNIX else None


def listen() -> int | None:
    """Return a descriptor that gets the attempts of this thread, and of all that it starts.

    Return None where the system cannot do that.
    """
    if platform.system() != "Linux" or not _SECCOMP:
        return None
    steps = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _FILTER))
    program = struct.pack("HP", len(_FILTER), ctypes.addressof(steps))
    # The last flag does nothing here, but keeps out kernels that are too old to let a call go on.
    flags = _SPEC_ALLOW | _NEW_LISTENER | _TSYNC_ESRCH
    libc = ctypes.CDLL(None)
    libc.prctl(_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    listener: int = libc.syscall(*map(ctypes.c_long, (_SECCOMP, _SET_MODE_FILTER, flags)), program)
    return listener if listener >= 0 else None


def answer(listener: int, error_for: Callable[[Attempt], int]) -> None:
    """Fail the next attempt with the `errno` chosen for it, or let it go on if that is 0."""
    notice = bytearray(_NOTICE.size)
    with suppress(FileNotFoundError):  # the thread was interrupted or killed meanwhile
        fcntl.ioctl(listener, _NOTIF_RECV, notice)
        key, thread, number, *arguments = _NOTICE.unpack(notice)
        error = error_for(Attempt(thread, number, arguments))
        fcntl.ioctl(listener, _NOTIF_SEND, _RESPONSE.pack(key, 0, -error, not error and _CONTINUE))
