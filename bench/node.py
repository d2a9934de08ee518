"""A node at one-second windows under a real gmond, for the soak and the kills."""

import contextlib
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, TypeVar

from rig import GMOND_CONF, Rig, parent

T = TypeVar("T")

PORT, TAP_PORT = 21649, 21650
SO_RCVBUFFORCE = 33
STRING_VALUE = 133  # of Ganglia's message types
STEADY_JOB = 10**9 + os.getpid()
# The length in nanoseconds tells one window from all others, wherever it goes.
SETTINGS = f"""
interval = 1
cpu_budget = off
counters {{ derived mark {{ formula = "seconds * 1000000000" }} }}
profile {{ frequency = 99 }}
wall {{ jobs = {{ "id={STEADY_JOB}" }} }}
"""
CHANNELS = f"""
tcp_accept_channel {{{{ bind = 127.0.0.1  port = {PORT} }}}}
udp_send_channel {{{{ host = 127.0.0.1  port = {TAP_PORT} }}}}
"""


def wait_for(condition: Callable[[], T], what: str, timeout: float = 30, pause: float = 0.05) -> T:
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"Timed out waiting for {what}.")
        time.sleep(pause)
    return result


def stat_fields(pid: int) -> list[str]:
    """Those after the name, or none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def is_alive(pid: int) -> bool:
    return stat_fields(pid)[:1] not in ([], ["Z"])


def xdr_text(packet: bytes, at: int) -> tuple[bytes, int]:
    size, = struct.unpack_from(">I", packet, at)
    return packet[at + 4:at + 4 + size], at + 4 + (size + 3) // 4 * 4


def cgroup_mount() -> Path:
    """Cgroup v2, or else the v1 freezer."""
    rows = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    found = [row for row in rows if row[2] == "cgroup2"] + [
        row for row in rows if row[2] == "cgroup" and "freezer" in row[3]]
    return Path(found[0][1])


class Node(Rig):
    """The loads are copies too, so a later build disturbs nothing."""

    def __init__(self, build: Path, settings: str = "") -> None:
        super().__init__(build)
        self.configure(SETTINGS + settings)
        self.state_dir = self.folder / "state"
        self.log = self.folder / "log"
        self.gmond: "subprocess.Popen[bytes]"
        self._tap = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 32 << 20)
        self._tap.bind(("127.0.0.1", TAP_PORT))
        self._tap.setblocking(False)
        self._cgroups = Path(tempfile.mkdtemp(prefix="pg-bench-", dir=cgroup_mount()))
        self.callback(self._remove_cgroups)
        self.callback(self._await_agent)
        self.push(self._show_log)

    def _remove_cgroups(self) -> None:
        for folder, _, _ in os.walk(self._cgroups, topdown=False):
            self.remove_cgroup(Path(folder))

    def _await_agent(self) -> None:
        wait_for(lambda: not self.question("status"), "the agent to end")

    @staticmethod
    def remove_cgroup(folder: Path) -> None:
        """Ends what runs there, too."""
        def attempt() -> bool:
            with contextlib.suppress(OSError):
                for pid in (folder / "cgroup.procs").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)
                folder.rmdir()
            return not folder.exists()

        wait_for(attempt, f"{folder} to go", pause=0.005)

    def load(self, name: str) -> Path:
        copy = self.folder / name
        return copy if copy.exists() else Path(shutil.copy(super().load(name), copy))

    def job_folder(self, number: int) -> Path:
        """A cgroup as Slurm would make it."""
        is_v2 = (self._cgroups / "cgroup.controllers").exists()
        parent = "system.slice/slurmstepd.scope" if is_v2 else "slurm/uid_0"
        folder = self._cgroups / parent / f"job_{number}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @staticmethod
    def start_in(folder: Path, *command: Any) -> "subprocess.Popen[bytes]":
        """The process ends with its cgroup at the latest."""
        return subprocess.Popen(["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder,
                                 *map(str, command)], stdout=subprocess.DEVNULL)

    def run_gmond(self) -> None:
        with open(self.log, "ab") as log:
            self.gmond = self.start_gmond(GMOND_CONF + CHANNELS, stdout=log, stderr=log)

    def question(self, request: str, **fields: Any) -> dict[str, Any]:
        """The agent's answer, or nothing if there is no agent."""
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError, ValueError):
            connection.settimeout(20)
            connection.connect(str(self.folder / "control"))
            connection.sendall(json.dumps({"request": request, **fields}).encode() + b"\n")
            return dict(json.loads(connection.makefile("rb").readline()))
        return {}

    def _is_keeper(self, pid: int) -> bool:
        """An agent that has lost its keeper is the child of a stranger."""
        with contextlib.suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            return "keeper" in words and str(self.config) in words
        return False

    def _stop_keeper(self) -> None:
        if status := self.question("status"):
            keeper = parent(status["pid"])
            os.kill(keeper if self._is_keeper(keeper) else status["pid"], signal.SIGTERM)

    def _show_log(self, failure: Any, *_: Any) -> None:
        if failure and self.log.exists():
            print(self.log.read_text()[-3000:], file=sys.stderr)

    def processes(self, status: dict[str, Any]) -> dict[str, int]:
        """The pid of each of the five, or nothing unless all are at work."""
        if any(status.get(part, {}).get("state") != "active"
               for part in ("profiler", "wall", "gmond")):
            return {}
        keeper = int((stat_fields(status["pid"]) + ["0", "0"])[1])
        if not self._is_keeper(keeper):
            return {}
        return {"agent": status["pid"], "profiler": status["profiler"]["pid"],
                "wall profiler": status["wall"]["pid"], "keeper": keeper, "gmond": self.gmond.pid}

    def marks_sent(self) -> list[int]:
        """Of the windows that gmond has sent since the last call."""
        marks = []
        with contextlib.suppress(BlockingIOError):
            while packet := self._tap.recv(2048):
                name, at = xdr_text(packet, xdr_text(packet, 4)[1])
                if struct.unpack_from(">I", packet) == (STRING_VALUE,) and name == b"perf_mark":
                    marks.append(round(float(xdr_text(packet, xdr_text(packet, at + 4)[1])[0])))
        return marks

    @staticmethod
    def xml() -> bytes:
        with socket.create_connection(("127.0.0.1", PORT), timeout=20) as connection:
            return connection.makefile("rb").read()
