#!/usr/bin/python3
"""What counting jobs costs: the agent after many have come and gone, and a switch between two."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from rig import Rig, cpu_seconds, memory_bytes, report

MAX_MEMORY_GROWTH = 1.05
MAX_CLOSE_GROWTH = 1.10
MAX_SLOWDOWN = {"inside one job": 1.05, "across two jobs": 1.3}  # on cgroup v2
THREADS_PER_JOB = 100
STEADY_JOBS = 2
JOBS_PER_SECOND = 200

Figure = tuple[str, float, float]


def find_mount(version: int) -> Path | None:
    """Where cgroup v2 is, or the v1 freezer, which perf cannot see."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if kind == "cgroup2" if version == 2 else "freezer" in options.split(","):
            return Path(folder)
    return None


class Jobs:
    """Folders in Slurm's layout, below a top folder that goes with the rig."""

    def __init__(self, rig: Rig, mount: Path, version: int) -> None:
        self.version = version
        top = Path(tempfile.mkdtemp(prefix="pg-bench-", dir=mount))
        top.chmod(0o755)
        rig.callback(self.remove, top)
        self._parent = top / ("slurmstepd.scope" if version == 2 else "slurm/uid_0")
        self._ids = itertools.count(1)

    def make(self) -> Path:
        """Returns the folder for a new job's processes. The job's own is two above it."""
        folder = self._parent / f"job_{next(self._ids)}/step_0/user"
        folder.mkdir(parents=True)
        return folder

    @staticmethod
    def remove(top: Path) -> None:
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)


class Agent:
    """An agent with the defaults but for its interval, until the block ends."""

    def __init__(self, rig: Rig, interval: int) -> None:
        rig.configure(f"interval = {interval}")
        self._rig = rig
        self._process = rig.start([rig.program, "agent", "-c", rig.config],
                                  stderr=subprocess.DEVNULL)
        while not (status := rig.status()).get("profiler", {}).get("pid"):
            if self._process.poll() is not None:
                sys.exit("The agent did not start; `perfgauge doctor` tells why.")
            time.sleep(0.05)
        self.pids = (status["pid"], status["profiler"]["pid"])

    def __enter__(self) -> "Agent":
        return self

    def __exit__(self, *_: Any) -> None:
        self._process.terminate()
        self._process.wait()

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.pids))

    def require_job(self, folder: Path) -> None:
        """An agent that had lost track of jobs would look cheap."""
        job_id = folder.parents[1].name.removeprefix("job_")
        if not self._rig.ask("job", job_id).get("metrics", {}).get("cpu_seconds", {}).get("value"):
            sys.exit(f"The agent has no CPU time for job {job_id}, so its cost means nothing.")

    def next_status(self) -> dict[str, Any]:
        """The status half-way through the next one-second window, so that asking delays nothing."""
        time.sleep(1.5 - time.time() % 1)
        return self._rig.status()


class Cost(NamedTuple):
    agent_mb: float
    profiler_mb: float
    close_ms: float


def churn(rig: Rig, jobs: Jobs, count: int) -> None:
    """Runs jobs of short threads, one after the other."""
    start = time.monotonic()
    for index in range(count):
        time.sleep(max(0, start + index / JOBS_PER_SECOND - time.monotonic()))
        folder = jobs.make()
        subprocess.run([rig.load("accounted"), "-b" if jobs.version == 2 else "-e", folder,
                        rig.load("short_threads"), str(THREADS_PER_JOB)],
                       check=True, stderr=subprocess.DEVNULL)
        jobs.remove(folder.parents[1])


def cost_under_steady_load(rig: Rig, agent: Agent, jobs: Jobs, windows: int) -> Cost:
    """The medians over windows in which the same few jobs spin."""
    folders = [jobs.make() for _ in range(STEADY_JOBS)]
    loads = [rig.start([rig.load("accounted"), "-e", folder, rig.load("spin"), str(windows + 4)],
                       stderr=subprocess.DEVNULL) for folder in folders]
    costs = []
    try:
        time.sleep(2)
        for _ in range(windows):
            close_ms = agent.next_status()["close_window_ms"]
            agent_mb, profiler_mb = (memory_bytes(pid, is_ring=False) / 1e6 for pid in agent.pids)
            costs.append(Cost(agent_mb, profiler_mb, close_ms))
        agent.require_job(folders[0])
    finally:
        for load, folder in zip(loads, folders):
            load.wait()
            jobs.remove(folder.parents[1])
    return Cost(*(statistics.median(column) for column in zip(*costs)))


def measure_growth(rig: Rig, jobs: Jobs, arguments: argparse.Namespace) -> list[Figure]:
    with Agent(rig, interval=1) as agent:
        churn(rig, jobs, arguments.warm_up)
        first = cost_under_steady_load(rig, agent, jobs, arguments.windows)
        churn(rig, jobs, arguments.jobs)
        last = cost_under_steady_load(rig, agent, jobs, arguments.windows)
    print(f"Cgroup v{jobs.version}, {STEADY_JOBS} jobs spinning, medians of {arguments.windows} "
          f"windows of 1 s\n{'':52} {'agent, MB':>10} {'profiler, MB':>13} {'close, ms':>10}")
    for when, count, cost in (("a warm-up of", arguments.warm_up, first),
                              ("a further", arguments.jobs, last)):
        label = f"After {when} {count:,} jobs, {count * THREADS_PER_JOB:,} threads"
        print(f"{label:52} {cost.agent_mb:10.2f} {cost.profiler_mb:13.2f} {cost.close_ms:10.3f}")
    return [("PSS, after over before", sum(last[:2]) / sum(first[:2]), MAX_MEMORY_GROWTH),
            ("Closing a window, after over before", last.close_ms / first.close_ms,
             MAX_CLOSE_GROWTH)]


def ping_pong_seconds(rig: Rig, folders: tuple[Path, Path], round_trips: int) -> float:
    cpu = str(max(os.sched_getaffinity(0)))
    command: list[str | Path] = ["taskset", "-c", cpu, rig.load("ping_pong"), str(round_trips)]
    return float(subprocess.check_output([*command, *folders]).split()[0])


def measure_switches(rig: Rig, jobs: Jobs, arguments: argparse.Namespace) -> dict[str, float]:
    """Returns how much each kind of ping-pong slows down. Each round has an agent of its own."""
    one, other = jobs.make(), jobs.make()
    slowdowns = {}
    for name, folders in zip(MAX_SLOWDOWN, ((one, one), (one, other))):
        bare, watched, agent_pct = [], [], []
        for _ in range(arguments.rounds):
            bare.append(ping_pong_seconds(rig, folders, arguments.round_trips))
            with Agent(rig, interval=60) as agent:
                time.sleep(0.5)  # for the profiler to finish starting
                before = agent.cpu_seconds()
                watched.append(ping_pong_seconds(rig, folders, arguments.round_trips))
                agent_pct.append(100 * (agent.cpu_seconds() - before) / watched[-1])
                agent.require_job(folders[1])
        bare_us, watched_us = (1e6 * statistics.median(times) / (2 * arguments.round_trips)
                               for times in (bare, watched))
        slowdowns[name] = watched_us / bare_us
        print(f"v{jobs.version}, {name:16} {bare_us:9.2f} {watched_us:12.2f} "
              f"{slowdowns[name]:8.3f}x {statistics.median(agent_pct):17.2f}", flush=True)
    for folder in (one, other):
        jobs.remove(folder.parents[1])
    return slowdowns


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--only", choices=("growth", "switches"), help="run one part")
    parser.add_argument("--jobs", type=int, default=10_000,
                        help=f"that come and go, with {THREADS_PER_JOB} threads each")
    parser.add_argument("--warm-up", type=int, default=200, help="such jobs before the start")
    parser.add_argument("--windows", type=int, default=61, help="measured before, and after")
    parser.add_argument("--rounds", type=int, default=9, help="with the agent, and without")
    parser.add_argument("--round-trips", type=int, default=300_000, help="in a ping-pong")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    figures: list[Figure] = []
    with Rig(arguments.build) as rig:
        hierarchies = [Jobs(rig, mount, version) for version in (2, 1)
                       if (mount := find_mount(version))]
        if not hierarchies:
            sys.exit("Neither cgroup v2 nor the v1 freezer is mounted.")
        if arguments.only != "switches":
            figures += measure_growth(rig, hierarchies[0], arguments)
        if arguments.only != "growth":
            print(f"\nA switch in a ping-pong on one CPU, medians of {arguments.rounds} rounds\n"
                  f"{'':20} {'bare, us':>9} {'watched, us':>12} {'slowdown':>9} "
                  f"{'agent, % of a CPU':>17}")
            for jobs in hierarchies:
                slowdowns = measure_switches(rig, jobs, arguments)
                if jobs.version == 2:
                    figures += [(f"Slowdown {name}, cgroup v2", slowdowns[name], limit)
                                for name, limit in MAX_SLOWDOWN.items()]
    print()
    return report(figures)


if __name__ == "__main__":
    sys.exit(main())
