"""What the benchmarks share: an installed product in a private network, and ways to measure it."""

import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Sequence

CLONE_NEWNET = 0x40000000
MAX_PSS_MB = 16
MAX_RING_MB_PER_CPU = 1
STORING_SECONDS = 0.5  # history stores a window after it has been printed

GMOND_CONF = """
globals {{ daemonize = no  setuid = yes  user = nobody }}
cluster {{ name = "bench" }}
udp_send_channel {{ host = 127.0.0.1  port = 21649 }}
udp_recv_channel {{ bind = 127.0.0.1  port = 21649 }}
modules {{
  module {{ name = "perfgauge_module"  path = "{prefix}/lib/ganglia/modperfgauge.so"
           param config {{ value = "{config}" }} }}
}}
collection_group {{
  collect_every = 10  time_threshold = 60
  metric {{ name_match = "^perf_agent_"  value_threshold = 0 }}
}}
"""


class Rig(contextlib.ExitStack):
    """Installs a build in a scratch folder, and ends what it started when the block ends."""

    def __init__(self, build: Path) -> None:
        super().__init__()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # so that it cleans up
        if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
            sys.exit("The benchmarks need root, for a network namespace and node-wide counters.")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        self.build = build.resolve()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pg-bench-")))
        self.folder.chmod(0o755)
        subprocess.run(["cmake", "--install", self.build, "--prefix", self.folder], check=True,
                       stdout=subprocess.DEVNULL)
        self.program = self.folder / "bin/perfgauge"
        self.config = self.folder / "perfgauge.conf"
        self.configure("")

    def configure(self, text: str) -> None:
        self.config.write_text(f'socket = "{self.folder}/control"\n'
                               f'state_dir = "{self.folder}/state"\n{text}\n')

    def load(self, name: str) -> Path:
        return self.build / "tests/loads" / name

    def start(self, command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.terminate)
        return process

    def keep_cpus_busy(self) -> None:
        """Runs a C loop and the Python interpreter on alternate CPUs."""
        python: list[str | Path] = [sys.executable, Path(__file__).parent / "unwind/work.py"]
        for index in range(len(os.sched_getaffinity(0))):
            self.start([*(python if index % 2 else [self.load("spin")]), "86400"])

    def start_gmond(self, conf: str = GMOND_CONF, wrapper: Sequence[str] = (),
                    **options: Any) -> "subprocess.Popen[bytes]":
        path = self.folder / "gmond.conf"
        path.write_text(conf.format(prefix=self.folder, config=self.config))
        self.callback(self._stop_keeper)
        return self.start([*wrapper, "/usr/sbin/gmond", "-c", path], **options)

    def _stop_keeper(self) -> None:
        if status := self.status():
            os.kill(parent(status["pid"]), signal.SIGTERM)

    def ask(self, *words: str) -> dict[str, Any]:
        """The object that a verb prints with --json, or nothing if it has no answer."""
        answer = subprocess.run([self.program, *words, "--json", "-c", self.config],
                                capture_output=True, check=False).stdout
        return dict(json.loads(answer or "{}"))

    def status(self) -> dict[str, Any]:
        """What `perfgauge status` says, or nothing if no agent runs."""
        return self.ask("status")

    def wait_for_window(self) -> dict[str, Any]:
        for _ in range(140):
            if (status := self.status()).get("windows"):
                return status
            time.sleep(1)
        sys.exit("The agent delivered no window.")


def family(status: dict[str, Any], gmond_pid: int) -> dict[str, int]:
    """All our processes under a gmond, which has no other module and so is charged to us too."""
    return {"keeper": parent(status["pid"]), "agent": status["pid"],
            "profiler": status["profiler"]["pid"], "gmond": gmond_pid}


def parent(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def cpu_seconds(pid: int) -> float:
    """The CPU time of all threads of a process, to the nanosecond."""
    return time.clock_gettime((~pid << 3) | 2)


def memory_bytes(pid: int, is_ring: bool) -> int:
    """The size of a process's perf rings, or else the PSS of everything but them."""
    total = 0
    for mapping in re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text()):
        size = re.search(r"\nSize: +(\d+)" if is_ring else r"\nPss: +(\d+)", mapping)
        if size and ("[perf_event]" in mapping) == is_ring:
            total += 1024 * int(size[1])
    return total


def report(figures: Sequence[tuple[str, float, float]]) -> int:
    """Prints each figure beside its upper limit. Returns the exit status."""
    for name, figure, limit in figures:
        verdict = "met" if figure <= limit else "MISSED"
        share = f" ({figure / limit:.2f}x)" if limit else ""
        print(f"{name:44} {figure:9.3f}  at most {limit:<6g} {verdict}{share}")
    return int(any(figure > limit for _, figure, limit in figures))
