"""Cgroups of a test's own, below one folder that no one else has. No other cgroup is touched."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path

import pytest

from .process import end
from .wait import wait_for


def find_mount(version):
    """Returns where cgroup v2 or the v1 freezer is mounted, or None.

    Every batch system uses the freezer on v1, and perf cannot see it.
    """
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if (kind == "cgroup2" if version == 2 else
                kind == "cgroup" and "freezer" in options.split(",")):
            return Path(folder)
    return None


def require_mount(version):
    """Like find_mount, but skips the test unless it can make folders there."""
    mount = find_mount(version)
    if mount is None or not os.access(mount, os.W_OK):
        pytest.skip(f"needs root, and a writable {'cgroup v2' if version == 2 else 'v1 freezer'}")
    return mount


def members(folder):
    """Returns the pids of the processes right in a folder."""
    return [int(pid) for pid in (Path(folder) / "cgroup.procs").read_text().split()]


def move(pid, folder):
    (folder / "cgroup.procs").write_text(str(pid))


def _try_to_remove(top):
    try:
        for folder, _, _ in os.walk(top, topdown=False):
            with contextlib.suppress(FileNotFoundError):
                end(members(folder))
                os.rmdir(folder)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.ENODEV):
            raise
    return not top.exists()


def remove(top):
    """Ends the processes at and below a folder of ours, and removes it."""
    wait_for(lambda: _try_to_remove(top), f"{top} to go")


class Cgroups:
    """A new folder, `top`, on the hierarchy of that version."""

    def __init__(self, version):
        self.version = version
        self.top = Path(tempfile.mkdtemp(prefix="pg-test-", dir=require_mount(version)))
        self.top.chmod(0o755)

    def make(self, path):
        """Makes a folder below `top`, and those on the way to it. Returns it."""
        (self.top / path).mkdir(parents=True, exist_ok=True)
        return self.top / path

    def close(self):
        remove(self.top)
