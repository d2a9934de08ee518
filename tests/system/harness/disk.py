"""A disk that is small enough to fill."""

import errno
import subprocess
from pathlib import Path

import pytest

from .network import require_namespace
from .product import run
from .wait import wait_for


class SmallDisk:
    """A tmpfs on a folder, in a mount namespace that lasts as long as this does."""

    def __init__(self, folder, options):
        require_namespace()
        folder.mkdir()
        self._folder = folder
        self._holder = subprocess.Popen(["unshare", "--mount", "--propagation", "private", "cat"],
                                        stdin=subprocess.PIPE)
        process = Path(f"/proc/{self._holder.pid}")
        wait_for(lambda: (process / "comm").read_text() == "cat\n", "the mount namespace")
        self.wrapper = ["nsenter", f"--mount={process}/ns/mnt"]
        self.path = Path(f"{process}/root{folder}")
        self.mount(options)

    def mount(self, options):
        run([*self.wrapper, "mount", "-t", "tmpfs", "-o", f"mode=755,{options}", "tmpfs",
             self._folder])

    def fill(self):
        with open(self.path / "filler", "ab", buffering=0) as filler:
            with pytest.raises(OSError) as failure:
                for _ in range(4096):
                    filler.write(bytes(4096))
        assert failure.value.errno == errno.ENOSPC

    def close(self):
        self._holder.communicate()
