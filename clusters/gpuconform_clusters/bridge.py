"""Holds a network namespace, and carries chosen loopback ports into and out of it. It imports nothing of the kit.

A namespace belongs to a thread, and a socket stays in the one where it was made. So one thread moves in and makes the
sockets of that side. The first line printed is that thread's id. Then each line of input gets one line in answer, which
is empty unless something went wrong. The end of the input ends it.
"""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1
_LOOPBACK = "127.0.0.1"
Side = Callable[[], socket.socket]


def _move_in() -> int:
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    return threading.get_native_id()


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _copy(source: socket.socket, sink: socket.socket) -> None:
    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _relay(caller: socket.socket, far: Side, port: int) -> None:
    with caller, far() as callee, contextlib.suppress(OSError):
        callee.connect((_LOOPBACK, port))
        replies = _start(_copy, callee, caller)
        _copy(caller, callee)
        replies.join()


def _carry(near: Side, near_port: int, far: Side, far_port: int) -> None:
    listener = near()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((_LOOPBACK, near_port))
    listener.listen(socket.SOMAXCONN)

    def accept() -> None:
        while True:
            _start(_relay, listener.accept()[0], far, far_port)

    _start(accept)


def main() -> None:
    resident = ThreadPoolExecutor(1)

    def inside() -> socket.socket:
        return resident.submit(socket.socket).result()

    try:
        print(resident.submit(_move_in).result(), flush=True)
    except OSError as error:
        sys.exit(error.strerror)
    for verb, *words in map(str.split, sys.stdin):
        outer, inner = int(words[0]), int(words[-1])
        try:
            if verb == "out":
                _carry(inside, inner, socket.socket, outer)
            elif verb == "in":
                _carry(socket.socket, outer, inside, inner)
            else:
                with inside() as knock:
                    knock.connect((_LOOPBACK, inner))
        except OSError as error:
            print(error.strerror, flush=True)
        else:
            print(flush=True)


if __name__ == "__main__":
    main()
