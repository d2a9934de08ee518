#!/usr/bin/python3
"""Runs gmond at 1 s windows under churn, and judges that nothing grows and no window is missing.

The first third of the run is for caches and history to fill. A figure is flat if its level in the
last third is no more than a small allowance above that in the second. The level is the lower
quartile, which a leak moves and a burst does not. Needs root and a JDK.
"""

import argparse
import collections
import contextlib
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from node import STEADY_JOB, Node, wait_for
from rig import cpu_seconds, report

SOURCE = Path(__file__).resolve().parents[1]
CAP_KB = 2048
TICKS_PER_SEC = 10
JVM_LIFE_SEC = 60
FORKS_PER_SEC = 30
THREADS_PER_JOB = 40
READ_EVERY_SEC = 3
# What a level may rise by, by its unit: so much, and such a share of the level before.
ALLOWANCES = {"KB": (256, 0), "descriptors": (1, 0), "threads": (1, 0), "KB of files": (64, 0),
              "ms": (0.1, 0.5)}


class Churn:
    """Processes, threads, jobs and JIT code that come and go."""

    def __init__(self, node: Node, seconds: float) -> None:
        self.node = node
        self.made: collections.Counter[str] = collections.Counter()
        self._steady = node.job_folder(STEADY_JOB)
        self._jobs: collections.deque[tuple[Path, Any]] = collections.deque()
        self._jits: collections.deque[Any] = collections.deque()
        self._jvm: Any = None
        for name in ("jit", "short_threads"):
            node.load(name)
        subprocess.run(["javac", "-d", node.folder, SOURCE / "tests/loads/java/Generations.java"],
                       check=True)
        node.start_in(self._steady, node.load("churn"), FORKS_PER_SEC,
                      int(FORKS_PER_SEC * (seconds + 600)))
        node.callback(self._end_jits, 0)

    def tick(self, number: int) -> None:
        """The JVM runs for one tick of each second, and a program with a perf map for a moment."""
        phase = number % TICKS_PER_SEC
        if number % (JVM_LIFE_SEC * TICKS_PER_SEC) == 0:
            self._replace_jvm()
        if phase in (0, 1):
            self._jvm.send_signal(signal.SIGSTOP if phase else signal.SIGCONT)
        elif phase == 5:
            self._start_jit()
        elif phase % 2 == 0:
            self._start_job()

    def _replace_jvm(self) -> None:
        if self._jvm:
            self._jvm.kill()
            self._jvm.wait()
        self.made["JVMs"] += 1
        self._jvm = self.node.start_in(
            self._steady, "java", "-Xmx64m", "-XX:+UseSerialGC", "-XX:+PerfDisableSharedMem", "-cp",
            self.node.folder, "com.example.generations.Generations", 2 * JVM_LIFE_SEC)

    def _start_jit(self) -> None:
        self.made["perf maps"] += 1
        self._jits.append(self.node.start_in(self._steady, self.node.load("jit"),
                                             f"compiled_{self.made['perf maps']}"))
        time.sleep(0.04)
        self._jits[-1].send_signal(signal.SIGSTOP)
        self._end_jits(3)

    def _end_jits(self, keep: int) -> None:
        while len(self._jits) > keep:
            jit = self._jits.popleft()
            jit.kill()
            if jit.wait() != -signal.SIGKILL:
                print(f"A program with a perf map ended by itself, with {jit.returncode}.")
            Path(f"/tmp/perf-{jit.pid}.map").unlink(missing_ok=True)

    def _start_job(self) -> None:
        self.made["jobs"] += 1
        folder = self.node.job_folder(2 * 10**9 + self.made["jobs"])
        self._jobs.append((folder, self.node.start_in(folder, self.node.load("short_threads"),
                                                      THREADS_PER_JOB)))
        if len(self._jobs) > 6:
            folder, process = self._jobs.popleft()
            process.wait()
            self.node.remove_cgroup(folder)


class Watch:
    """Reads the figures each second, and the windows before the small history lets them go."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.pids = wait_for(lambda: node.processes(node.question("status")), "all processes")
        self.series: dict[tuple[str, str], list[float]] = collections.defaultdict(list)
        self.stored: dict[tuple[int, int], dict[str, Any]] = {}
        self.sent: list[int] = []
        self.seen: collections.Counter[str] = collections.Counter()
        self.start = self._read_until = int(time.time()) + 2
        self._cpu_before = self._cpu_ms()

    def _cpu_ms(self) -> float:
        return 1000 * sum(map(cpu_seconds, self.pids.values()))

    def sample(self) -> None:
        status = self.node.question("status")
        if self.node.processes(status) != self.pids:
            sys.exit(f"A process has ended or failed: {status}")
        for name, pid in self.pids.items():
            text = Path(f"/proc/{pid}/status").read_text()
            field = dict(re.findall(r"(\w+):\s+(\d+)", text))
            self.series[name, "KB"].append(int(field["RssAnon"]) + int(field["VmSwap"]))
            self.series[name, "threads"].append(int(field["Threads"]))
            self.series[name, "descriptors"].append(len(os.listdir(f"/proc/{pid}/fd")))
        self.series["state_dir", "KB of files"].append(self._disk_kb())
        self.series["history", "KB of files"].append(status["history"]["bytes"] / 1024)
        self.series["closing a window", "ms"].append(status["close_window_ms"])
        before, self._cpu_before = self._cpu_before, self._cpu_ms()
        self.series["CPU of all, a window", "ms"].append(self._cpu_before - before)
        self.sent += self.node.marks_sent()
        self.seen["workloads"] = status["alerts"]["workloads"]

    def _disk_kb(self) -> float:
        total = 0
        for file in self.node.state_dir.iterdir():
            with contextlib.suppress(FileNotFoundError):
                total += file.stat().st_size
        return total / 1024

    def read_history(self) -> None:
        span = {"from": self._read_until, "to": int(time.time()) - 2}
        if span["to"] <= span["from"]:
            return
        self._read_until = span["to"]
        for point in self._points("mark", span):
            self.stored[point["start"], round(point["value"])] = point
        self.series["window's end to outputs", "ms"] += [
            1000 * point["value"] for point in self._points("agent_age_sec", span)]
        hot = self.node.question("span", **span, limit=1000).get("window", {}).get("hot", [])
        self.seen["Java frames"] += any(row["binary"] == "[java]" for row in hot)
        self.seen["perf map frames"] += any("compiled_" in row["function"] for row in hot)
        shown = re.search(rb'NAME="perf_mark" VAL="([\d.]+)"', self.node.xml())
        self.sent += self.node.marks_sent()
        self.seen["stale"] += not shown or round(float(shown[1])) not in self.sent[-3:]

    def _points(self, name: str, span: dict[str, int]) -> list[dict[str, Any]]:
        return list(self.node.question("series", name=name, points=4000, **span).get("points", []))

    def window_figures(self) -> list[tuple[str, float, float]]:
        starts = collections.Counter(start for start, _ in self.stored)
        due = range(self.start, self._read_until)
        sent = collections.Counter(self.sent)
        # Two windows in a long run may have the same length.
        stored = collections.Counter(mark for _, mark in self.stored)
        for (start, mark), point in self.stored.items():
            if starts[start] > 1 or mark not in sent:
                print("Not one window as gmond sent it:", point)
        return [("windows missing in history", sum(start not in starts for start in due), 0),
                ("windows twice in history", len(self.stored) - len(starts), 0),
                ("stored windows that gmond did not send", (stored - sent).total(), 0),
                ("looks at gmond's XML that were stale", self.seen["stale"], 0),
                ("kinds of JIT frames that were never named",
                 sum(not self.seen[kind] for kind in ("Java frames", "perf map frames")), 0),
                ("history at its largest, KB", max(self.series["history", "KB of files"]), CAP_KB)]

    def growth_figures(self) -> list[tuple[str, float, float]]:
        print(f"{'Level in each third':44} {'first':>9} {'second':>9} {'last':>9} {'peak':>9}")
        figures = []
        for (name, unit), values in self.series.items():
            third = len(values) // 3
            levels = [statistics.quantiles(values[i * third:(i + 1) * third])[0] for i in range(3)]
            print(f"{f'{name}, {unit}':44}", *(f"{x:9.6g}" for x in (
                round(each, 2) for each in (*levels, max(values)))))
            fixed, share = ALLOWANCES[unit]
            figures.append((f"rise: {name}, {unit}", levels[2] - levels[1],
                            round(fixed + share * levels[1], 2)))
        print()
        return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    seconds = int(60 * arguments.minutes)
    if seconds < 30:
        parser.error("--minutes is at least 0.5")
    with Node(arguments.build, f"history {{ max_size = {CAP_KB}K }}") as node:
        churn = Churn(node, seconds)
        node.run_gmond()
        watch = Watch(node)
        began = int(time.time()) + 1
        for tick in range(seconds * TICKS_PER_SEC):
            time.sleep(max(began + tick / TICKS_PER_SEC - time.time(), 0))
            churn.tick(tick)
            if tick % TICKS_PER_SEC == 7:
                watch.sample()
            if tick % (READ_EVERY_SEC * TICKS_PER_SEC) == 9:
                watch.read_history()
        print(f"{len(watch.stored)} windows; about {FORKS_PER_SEC * seconds} forks,",
              f"{THREADS_PER_JOB * churn.made['jobs']} threads,",
              ", ".join(f"{count} {kind}" for kind, count in churn.made.items()))
        print(f"Alerts watch {watch.seen['workloads']} workloads of this machine.")
        print(node.log.read_text())
    return report(watch.growth_figures() + watch.window_figures())


if __name__ == "__main__":
    sys.exit(main())
