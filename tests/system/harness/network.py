"""The private network namespace that keeps every daemon's traffic on this machine."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

_refusal = "the test process has not entered a network namespace"


def enter_namespace():
    """Moves this process, before it has threads, to a new namespace that has only loopback."""
    global _refusal
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        cause = os.strerror(ctypes.get_errno())
        _refusal = f"cannot make a network namespace ({cause}); run the tests as root"
        return
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _refusal = None


def require_namespace():
    """Skips the test unless it runs in the private namespace."""
    if _refusal:
        pytest.skip(_refusal)


# Below the ephemeral range, so that no client socket can take a port before its server does.
_ports = iter(range(20000, 32768))


def free_port():
    """Returns a TCP and UDP port number that no other test has been given."""
    require_namespace()
    return next(_ports)


def is_bound(protocol, port):
    """Tells, without sending anything, whether a "udp" or "tcp" server is on the port."""
    waiting = {"udp": "07", "tcp": "0A"}[protocol]
    tables = Path("/proc/self/net").glob(protocol + "*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return any(row[1].endswith(f":{port:04X}") and row[3] == waiting for row in rows)


def read_port(port, request=b""):
    """Returns all the bytes that a loopback TCP server sends before it closes."""
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.sendall(request)
        with connection.makefile("rb") as stream:
            return stream.read()
