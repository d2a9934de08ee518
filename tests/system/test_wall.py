"""`perfgauge record --event wall`. The loads time themselves, so a busy machine does no harm."""

import json
import os
import shutil
import signal

import pytest

from harness import cgroups as cgroup_tools
from harness.jobs import new_id
from harness.recording import User
from harness.users import AS_NOBODY

pytestmark = pytest.mark.busy_ok

WALL = ["--event", "wall"]
slow = pytest.mark.slow


class Watcher(User):
    sampling = WALL

    def start_pool(self, idle_threads):
        pool = self.start(self.folder / "pool", 1, 60, idle_threads)
        assert pool.stdout.readline() == "ready\n"
        return pool

    def record_waiter(self, *arguments):
        """Returns the seconds by function that the load has timed, and the summary."""
        result = self.run("record", "-o", self.file, "--json", *WALL, "--frequency", 499, "--",
                          self.folder / "waiter", *arguments)
        lines = result.stdout.splitlines()
        return json.loads(lines[0]), json.loads(lines[-1])

    def stacks(self):
        result = self.product.run("export", "--format", "folded", "--weights", "--state", "all",
                                  self.file)
        rows = [line.rsplit(" ", 1) for line in result.stdout.splitlines()]
        return [(stack.split(";"), int(weight)) for stack, weight in rows]

    def threads_in(self, summary, *frames):
        """The mean number of threads whose stacks had all of these."""
        stacks = self.stacks()
        found = sum(weight for stack, weight in stacks if set(frames) <= set(stack))
        return sum(summary["threads"].values()) * found / sum(weight for _, weight in stacks)


@pytest.fixture
def watcher_called(product, workdir, loads, closing):
    for name in "pool", "waiter":
        shutil.copy(loads.path(name), workdir)
    return lambda name: closing(Watcher(AS_NOBODY if name == "nobody" else [], product, workdir))


@pytest.fixture
def root(watcher_called):
    return watcher_called("root")


@pytest.mark.parametrize("name, unit_us", [
    ("nobody", 4000), pytest.param("root", 4000, marks=slow),
    pytest.param("root", 100, marks=[slow, pytest.mark.busy_ok(False)])])
def test_planted_shares_come_back_and_no_call_is_interrupted(watcher_called, name, unit_us):
    user = watcher_called(name)
    spent, summary = user.record_waiter("shares", unit_us, 1.5)
    assert sum(summary["threads"].values()) == pytest.approx(3, rel=0.15)
    for function, seconds in spent.items():
        assert user.threads_in(summary, "main", "run_shares", function) == pytest.approx(
            seconds / summary["seconds"], abs=0.12), function
    states = {function: {stack[-1].removeprefix("[state: ").rstrip("]")
                         for stack, _ in user.stacks() if function in stack}
              for function in spent}
    assert "running" in states["compute"] and not states["compute"] & {"lock", "sleep"}
    assert "lock" in states["wait_for_mutex"] and "io" in states["read_pipe"]
    assert "sleep" in states["take_a_nap"]


@slow
@pytest.mark.busy_ok(False)
def test_threads_that_come_and_go_are_counted(root):
    spent, summary = root.record_waiter("churn", 10000, 1.5)
    assert root.threads_in(summary, "live_briefly") == pytest.approx(
        spent["live_briefly"] / summary["seconds"], rel=0.25)


@pytest.mark.parametrize("idle_threads, per_tick", [(40, 16), pytest.param(4000, 128, marks=slow)])
def test_threads_past_the_cap_take_turns_and_keep_their_weight(root, idle_threads, per_tick):
    pool = root.start_pool(idle_threads)
    summary = root.record(*WALL, "--pid", pool.pid, "--threads-per-tick", per_tick,
                          "--duration", "1s")
    assert (summary["most_threads"], summary["threads_per_tick"]) == (idle_threads + 9, per_tick)
    assert root.threads_in(summary, "await_work") == pytest.approx(idle_threads, rel=0.05)
    assert root.threads_in(summary, "serve_requests") == pytest.approx(8, rel=0.15)
    assert summary["threads"]["idle"] > 0.9 * idle_threads


@slow
def test_the_summary_says_where_threads_waited(root):
    text = root.run("record", *WALL, "--threads-per-tick", 40, "--", root.folder / "pool", 1,
                    1).stderr
    assert "pool_acquire" in text.split("FUNCTION")[1].splitlines()[1]
    assert "await_work" not in text and " idle" in text and "took turns" in text


@slow
def test_a_job_that_is_stopped(root, cgroups):
    job_id = new_id()
    pool = root.start_pool(2)
    root.start_pool(20)
    cgroup_tools.move(pool.pid, cgroups.make(f"slurm/uid_0/job_{job_id}"))
    pool.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, pool.pid, os.WSTOPPED)
    summary = root.record(*WALL, "--job", job_id, "--duration", "1s")
    assert summary["most_threads"] == 11
    assert summary["threads"]["stopped"] == pytest.approx(11, rel=0.1)


@slow
def test_memory_that_hangs_costs_only_that_process_its_stacks(root):
    shell = root.start("sh", "-c", "./waiter hang 60000000 0 & exec sleep 60 >&-")
    if shell.stdout.readline() != "ready\n":
        pytest.skip("needs userfaultfd")
    summary = root.record(*WALL, "--pid", shell.pid, "--duration", "2s")
    assert summary["hung_looks"] > 0
    assert sum(summary["threads"].values()) == pytest.approx(4, rel=0.1)
    assert any("clock_nanosleep" in stack for stack, _ in root.stacks())


@pytest.mark.parametrize("arguments, words", [
    ("--event wall --period 10", "no --period"),
    ("--event wall --frequency 1001", "at most 1000"),
    ("--event wall --threads-per-tick 0", "--threads-per-tick"),
    ("--threads-per-tick 5", "goes with --event wall"),
])
def test_options_that_make_no_sense_are_refused(product, arguments, words):
    assert words in product.run("record", *arguments.split(), "--", "true", status=2).stderr
