"""Faults to plant: a clock that steps, allocations that fail, and a file system that hangs."""

import contextlib
import ctypes
import errno
import mmap
import os
import re
import select
import shutil
import struct
import subprocess
import threading
from pathlib import Path

from .network import require_namespace
from .product import Loads

EVERY_PERFGAUGE = -1


class Orders(ctypes.Structure):
    """As in tests/loads/shim_faults.c."""

    _fields_ = [(name, ctypes.c_int64) for name in (
        "clock_offset_sec", "pid", "tid", "one_in", "draws", "failures", "spared")]


class Shim:
    """Programs that are started behind `wrapper`, and their children, follow `orders`."""

    def __init__(self, folder):
        path = folder / "orders"
        path.write_bytes(bytes(ctypes.sizeof(Orders)))
        path.chmod(0o666)
        with open(path, "r+b") as file:
            self.orders = Orders.from_buffer(mmap.mmap(file.fileno(), 0))
        library = shutil.copy(Loads().path("shim_faults"), folder)
        self.wrapper = ["env", f"LD_PRELOAD={library}", f"SHIM_FAULTS={path}"]

    @contextlib.contextmanager
    def failing(self, pid, one_in, seed, tid=0):
        """Fails one allocation in so many, at random, while the block lasts."""
        orders = self.orders
        orders.pid, orders.tid, orders.draws, orders.one_in = pid, tid, seed << 32, one_in
        try:
            yield
        finally:
            orders.one_in = 0


def parent_of(tid):
    with contextlib.suppress(OSError):
        return int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{tid}/status").read_text())[1])
    return 0


class ProgramMount:
    """A FUSE mount with one program at `path`, in a mount namespace that `wrapper` enters.

    It takes the requests of the processes for which `hangs_for(tid)` holds and keeps them, so that
    not even SIGKILL frees those. Others are served, since every agent on the machine sees it.
    """

    LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 18, 25, 26
    INTERRUPT, BATCH_FORGET, KEEP_CACHE = 36, 42, 2

    def __init__(self, folder, name, program):
        require_namespace()
        folder.mkdir()
        self.path = folder / name
        self.hangs_for = lambda tid: False
        self.held = []
        self.folder_mode = 0o755
        self._bytes = program
        self._device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"fd={self._device},rootmode=40000,user_id=0,group_id=0,allow_other"
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "--propagation", "private", "sh", "-c",
             'mount -i -t fuse -o "$0" one "$1" && echo mounted && exec cat', options, folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[self._device])
        assert self._holder.stdout and self._holder.stdout.readline() == b"mounted\n"
        self.wrapper = ["nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt"]
        self._is_open = True
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _attributes(self, node):
        size, mode = (0, 0o40000 | self.folder_mode) if node == 1 else (len(self._bytes), 0o100755)
        return struct.pack("<6Q10I", node, size, size // 512, *[0] * 6, mode, 1, 0, 0, 0, 4096, 0)

    def _result(self, code, node, body):
        """The bytes of the answer, or an errno."""
        if code == self.INIT:
            return struct.pack("<4I2HI", 7, 22, 1 << 17, 0, 0, 0, 4096)
        if code == self.LOOKUP and body.rstrip(b"\0") == os.fsencode(self.path.name):
            return struct.pack("<4Q2I", 2, 0, 0, 0, 0, 0) + self._attributes(2)
        if code == self.GETATTR:
            return bytes(16) + self._attributes(node)
        if code == self.OPEN:
            return struct.pack("<Q2I", 0, self.KEEP_CACHE, 0)
        if code == self.READ:
            offset, size = struct.unpack_from("<8xQI", body)
            return self._bytes[offset:offset + size]
        return {self.LOOKUP: errno.ENOENT, self.RELEASE: b"", self.FLUSH: b""}.get(code,
                                                                                   errno.ENOSYS)

    def _answer(self, request):
        code, number, node = struct.unpack_from("<4xIQQ", request)
        result = self._result(code, node, request[40:])
        error, body = (0, result) if isinstance(result, bytes) else (-result, b"")
        with contextlib.suppress(FileNotFoundError):
            os.write(self._device, struct.pack("<IiQ", 16 + len(body), error, number) + body)

    def _serve(self):
        while self._is_open:
            if select.select([self._device], [], [], 0.05)[0]:
                with contextlib.suppress(BlockingIOError):
                    request = os.read(self._device, 1 << 20)
                    code, tid = struct.unpack_from("<4xI24xI", request)
                    if code not in (self.FORGET, self.BATCH_FORGET, self.INTERRUPT):
                        self.held.append((tid, request))
            for entry in [each for each in self.held if not self.hangs_for(each[0])]:
                self.held.remove(entry)
                self._answer(entry[1])

    def close(self):
        self._is_open = False
        self._thread.join()
        os.close(self._device)
        self._holder.communicate()
