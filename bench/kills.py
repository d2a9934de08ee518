#!/usr/bin/python3
"""Kills each of the five processes at random moments, and checks the store after every kill.

Most of the agent's kills are aimed at its writing: they follow a write to the journal at once.
"""

import argparse
import collections
import contextlib
import ctypes
import itertools
import os
import random
import select
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from node import STEADY_JOB, Node, is_alive, wait_for
from rig import report

IN_MODIFY = 2
WINDOWS_FROM = 2 << 48  # of the ids in the table of spans
AIMED = "agent, aimed"
ROUND = [AIMED, "profiler", "agent", "wall profiler", AIMED, "gmond", AIMED, "keeper"]


class Span(NamedTuple):
    id: int
    until: int
    start: int
    seconds: float
    windows: int
    sums: bytes
    shares: bytes
    stacks: bytes


@contextlib.contextmanager
def urgency() -> Iterator[None]:
    """So that we run as soon as the journal is written, where the kernel allows it."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def kill_while_writing(pid: int, journal: Path, writes: int) -> None:
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb", buffering=0) as events, urgency():
        libc.inotify_add_watch(events.fileno(), bytes(journal), IN_MODIFY)
        for _ in range(writes):
            if not select.select([events], [], [], 10)[0]:
                sys.exit("The agent does not write to its journal.")
            events.read(4096)
        os.kill(pid, signal.SIGKILL)


class Trial:
    def __init__(self, node: Node, seed: int) -> None:
        self.node = node
        self.chance = random.Random(seed)
        self.tally: collections.Counter[str] = collections.Counter()
        self.spans: list[Span] = []
        self.sent: set[int] = set()
        self.longest_sec: dict[str, float] = collections.defaultdict(float)

    def await_work(self) -> dict[str, int]:
        """Until all five are at work and gmond has sent a new window."""
        self.sent.update(self.node.marks_sent())
        self.sent.update(wait_for(self.node.marks_sent, "a window at gmond", 60))
        return wait_for(lambda: self.node.processes(self.node.question("status")), "all five")

    def kill(self, victim: str, pids: dict[str, int]) -> dict[str, int]:
        """Returns the processes once all is well again."""
        name = victim.partition(",")[0]
        time.sleep(self.chance.random())
        if victim == AIMED:
            self.check_store(is_at_rest=False)
            kill_while_writing(pids[name], self.node.state_dir / "history.db-wal",
                               self.chance.randint(1, 12))
        else:
            os.kill(pids[name], signal.SIGKILL)
        killed_at = time.monotonic()
        wait_for(lambda: not is_alive(pids[name]), f"the {name} to end", pause=0.005)
        self.tally[victim] += 1
        has_grown = self.check_store(is_at_rest=name == "agent")
        self.tally["cut short"] += victim == AIMED and not has_grown
        if name == "keeper":
            self.tally["unreported"] += not self.node.question("status")["troubles"]["lasting"]
            self.node.gmond.kill()
        if name in ("keeper", "gmond"):
            self.node.gmond.wait()
            self.node.run_gmond()
        after = self.await_work()
        self.longest_sec[victim] = max(self.longest_sec[victim], time.monotonic() - killed_at)
        if name not in ("agent", "keeper"):
            self.tally["took the agent along"] += after["agent"] != pids["agent"]
        return after

    def check_store(self, is_at_rest: bool) -> bool:
        """A dead agent's files are read as a copy, so that the next agent has to recover them."""
        with tempfile.TemporaryDirectory() as scratch:
            for file in self.node.state_dir.glob("history.db*") if is_at_rest else ():
                shutil.copy(file, scratch)
            path = Path(scratch if is_at_rest else self.node.state_dir) / "history.db"
            with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
                store.execute("BEGIN")
                is_whole = store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                clock, = store.execute("SELECT clock FROM state").fetchone()
                spans = [Span(*row) for row in store.execute(
                    f"SELECT {', '.join(Span._fields)} FROM spans LEFT JOIN details USING (id)"
                    " WHERE id >= ? ORDER BY id", [WINDOWS_FROM])]
        self.tally["damaged"] += not is_whole or clock != (spans[-1].until if spans else 0)
        self.tally["changed"] += len(set(self.spans) - set(spans))
        has_grown = len(spans) > len(self.spans)
        self.spans = spans
        return has_grown

    def job_mismatch(self) -> float:
        """A job's totals are kept apart from its share of each window, and must be their sum."""
        def ended() -> Any:
            answer = self.node.question("job", job=str(STEADY_JOB))
            return answer["job"]["state"] == "ended" and answer

        answer = wait_for(ended, "the job to end", pause=0.2)
        points = self.node.question("series", name="page_faults", job=str(STEADY_JOB),
                                    points=4000)["points"]
        total = answer["job"]["metrics"]["page_faults"]["value"]
        print(f"The job has {total:.0f} page faults in {1 + len(answer['other_runs'])} run.")
        self.tally["other runs"] = len(answer["other_runs"])
        return float(abs(total - sum(point["value"] or 0 for point in points)))

    def figures(self, job_mismatch: float) -> list[tuple[str, float, float]]:
        # Starts are rounded to whole seconds.
        twice = sum(after.start < before.start + before.seconds - 1.01 or
                    after.id - WINDOWS_FROM != before.until or after.sums == before.sums
                    for before, after in itertools.pairwise(self.spans))
        lost = self.sent - {round(span.seconds * 1e9) for span in self.spans}
        damaged = self.tally["damaged"] + len(list(self.node.state_dir.glob("*damaged*")))
        return [("checks that found the store damaged", damaged, 0),
                ("stored windows that went or changed", self.tally["changed"], 0),
                ("windows stored twice", twice, 0),
                ("windows that were sent but not stored", len(lost),
                 self.tally["agent"] + self.tally[AIMED]),
                ("job's faults beside the sum of its windows", job_mismatch, 0),
                ("further runs of the job", self.tally["other runs"], 0),
                ("kills of others that ended the agent", self.tally["took the agent along"], 0),
                ("lost keepers that status did not show", self.tally["unreported"], 0)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with Node(arguments.build) as node:
        job = node.job_folder(STEADY_JOB)
        load = node.start_in(job, node.load("churn"), 20, 10**6)
        node.run_gmond()
        trial = Trial(node, arguments.seed)
        pids = trial.await_work()
        for victim in itertools.islice(itertools.cycle(ROUND), arguments.kills):
            pids = trial.kill(victim, pids)
            print(".", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)
        node.remove_cgroup(job)
        load.wait()
        job_mismatch = trial.job_mismatch()
        wait_for(lambda: not node.question("status")["history"]["queued"], "the last window")
        trial.check_store(is_at_rest=False)
        figures = trial.figures(job_mismatch)
    for victim, seconds in trial.longest_sec.items():
        print(f"{victim:14} {trial.tally[victim]:4} kills; at work again within {seconds:.1f} s")
    print(f"{trial.tally['cut short']} of the aimed kills came inside a transaction;",
          f"{len(trial.spans)} windows are stored.\n")
    return report(figures)


if __name__ == "__main__":
    sys.exit(main())
