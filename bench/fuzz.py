#!/usr/bin/python3
"""Runs each libFuzzer target of tests/fuzz until it has had its CPU time without a finding.

Corpora, logs and totals stay in the build folder, so a later run goes on where this one stopped.
A finding stops its target. Once the input passes, the target's time is counted anew.
"""

import argparse
import concurrent.futures
import dataclasses
import fcntl
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
TARGETS = sorted(path.stem for path in (SOURCE / "tests/fuzz/targets").glob("*.c"))
TURN_SECONDS = 60
# The targets judge hangs by CPU time. libFuzzer's own limit is on the wall clock, so it is wide.
OPTIONS = ["-timeout=7200", "-report_slow_units=7200", "-max_len=16384", "-malloc_limit_mb=80",
           "-rss_limit_mb=1024", "-print_final_stats=1", "-print_funcs=0",
           "-entropic_scale_per_exec_time=1"]


@dataclasses.dataclass
class Totals:
    cpu_seconds: float = 0  # this and the runs are since the last finding
    runs: int = 0
    edges: int = 0
    findings: int = 0
    unmended: str = ""  # the input of a finding that has not passed since


class Target:
    def __init__(self, build: Path, name: str) -> None:
        self.name = name
        self.folder = build / "runs" / name
        # A copy, so that a build does not pull it from under a run.
        self.program = self.folder / "program"
        self.corpus = self.folder / "corpus"
        self.log = self.folder / "log"
        self.pid = 0

    def totals(self) -> Totals:
        path = self.folder / "totals.json"
        return Totals(**json.loads(path.read_text())) if path.exists() else Totals()

    def save(self, totals: Totals) -> None:
        (self.folder / "totals.new").write_text(json.dumps(dataclasses.asdict(totals)))
        (self.folder / "totals.new").replace(self.folder / "totals.json")

    def install(self, built: Path) -> None:
        self.corpus.mkdir(parents=True, exist_ok=True)
        shutil.copy(built, self.folder / "program.new")
        (self.folder / "program.new").replace(self.program)
        for found in (SOURCE / "tests/fuzz/found").glob(f"{self.name}-*"):
            shutil.copy(found, self.corpus)
        totals = self.totals()
        if totals.unmended and self.execute([totals.unmended], TURN_SECONDS)[0] == 0:
            self.save(dataclasses.replace(totals, unmended=""))

    def execute(self, arguments: list[str], cpu_seconds: int) -> tuple[int, float]:
        """Returns the exit status and the CPU time. At its limit the program is told to end."""
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, self.log.open("w") as log:
            environment = {**os.environ, "TMPDIR": scratch, "FUZZ_SEEDS": str(self.corpus),
                           "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=8",
                           "UBSAN_OPTIONS": "print_stacktrace=1"}
            process = subprocess.Popen(
                [self.program, *OPTIONS, f"-artifact_prefix={self.folder}/", *arguments],
                env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True)
            self.pid = process.pid
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 30))
            _, status, usage = os.wait4(process.pid, 0)
            self.pid = 0
            process.returncode = os.waitstatus_to_exitcode(status)
        return process.returncode, usage.ru_utime + usage.ru_stime

    def take_turn(self, cpu_seconds: int) -> None:
        status, used = self.execute([str(self.corpus)], cpu_seconds)
        log = self.log.read_text(errors="replace")
        totals = self.totals()
        if found := re.search(r"Test unit written to (\S+)", log):
            self.log.replace(f"{found[1]}.log")
            totals = Totals(0, 0, totals.edges, totals.findings + 1, found[1])
        elif status == 0 and (runs := re.search(r"number_of_executed_units: (\d+)", log)):
            totals.cpu_seconds += used
            totals.runs += int(runs[1])
            totals.edges = int(re.findall(r" cov: (\d+)", log)[-1])
        elif status != -signal.SIGUSR1:  # it was stopped before it had begun
            raise RuntimeError(f"{self.name} ended with status {status}: see {self.log}")
        self.save(totals)


def build(folder: Path, targets: list[Target]) -> None:
    if not (folder / "CMakeCache.txt").exists():
        subprocess.run(["cmake", "-S", SOURCE, "-B", folder, "-DCMAKE_C_COMPILER=clang",
                        "-DPERFGAUGE_LIBFUZZER=ON"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", folder, "--parallel", str(os.cpu_count()), "--target",
                    *(f"fuzz_{target.name}" for target in targets)], check=True)
    for target in targets:
        target.install(folder / "tests/fuzz" / f"fuzz_{target.name}")


def fuzz(targets: list[Target], goal_seconds: float, jobs: int) -> None:
    """Gives a turn to whichever target has had least, until each is done or has a finding."""
    lock = threading.Lock()
    busy: set[Target] = set()

    def stop(*_: object) -> None:
        nonlocal goal_seconds
        goal_seconds = 0
        for target in targets:
            if target.pid:
                os.kill(target.pid, signal.SIGUSR1)

    def take() -> Target | None:
        with lock:
            due = [target for target in targets
                   if target not in busy and target.program.exists()
                   and not target.totals().unmended and target.totals().cpu_seconds < goal_seconds]
            target = min(due, key=lambda each: each.totals().cpu_seconds, default=None)
            if target:
                busy.add(target)
            return target

    def work() -> None:
        while target := take():
            # Short at first, as most findings come early.
            target.take_turn(int(min(TURN_SECONDS, 5 + target.totals().cpu_seconds)))
            busy.remove(target)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
        for worker in [pool.submit(work) for _ in range(jobs)]:
            worker.result()


def show(targets: list[Target], goal_seconds: float) -> bool:
    print(f"{'TARGET':12}{'RUNS':>12}{'EDGES':>7}{'CPU MIN':>9}{'FINDINGS':>10}")
    is_met = True
    for target in targets:
        totals = target.totals()
        is_met &= totals.cpu_seconds >= goal_seconds
        print(f"{target.name:12}{totals.runs:12,}{totals.edges:7}{totals.cpu_seconds / 60:9.1f}"
              f"{totals.findings:10}  {totals.unmended}".rstrip())
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time for each")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--folder", type=Path, default=SOURCE / "build/fuzz")
    parser.add_argument("--only", choices=["build", "run", "show"],
                        help="one step; a run that is under way takes up a new build")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target {', '.join(unknown)}; there are {', '.join(TARGETS)}")
    folder = options.folder.resolve()
    targets = [Target(folder, name) for name in options.targets or TARGETS]
    if options.only in (None, "build"):
        build(folder, targets)
    if options.only in (None, "run"):
        with (folder / "runs/lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            fuzz(targets, options.minutes * 60, options.jobs)
    return 0 if options.only == "build" or show(targets, options.minutes * 60) else 1


if __name__ == "__main__":
    sys.exit(main())
