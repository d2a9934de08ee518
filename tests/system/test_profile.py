"""Hot frames from real loads: their shares, their names, and a profiler that fails."""

import collections
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import process
from harness.paths import require_program
from harness.product import run
from harness.wait import wait_for
from test_history_faults import question

FAST = "profile { frequency = 1999  top = 50 }"
UNKNOWN = "[unknown]"
LANGUAGES = {"std::vector<int, std::allocator<int> >::operator<<(int)", "heat::diffuse",
             "solver::grid::relax"}
SHARES = {"share_seventy": 70, "share_twenty": 20, "share_ten": 10}


def samples_in(windows, binary):
    """Returns the samples of each function of one binary."""
    counts = collections.Counter()
    for window in windows:
        for row in window["hot"]:
            if row["binary"] == binary:
                counts[row["function"]] += row["samples"]
    return counts


def gather(agent, binary, samples):
    """Reads windows until they hold that many samples of a binary, and returns them."""
    windows = []
    agent.window_where(lambda window: windows.append(window)
                       or samples_in(windows, binary).total() >= samples)
    return windows


def profiler_of(agent):
    (pid,) = filter(process.is_alive, process.children(agent.pid))
    return pid


@pytest.fixture
def launch():
    """launch(*command) starts a program that is killed when the test ends."""
    started = []
    yield lambda *command: started.append(subprocess.Popen(command)) or started[-1]
    for program in started:
        program.kill()
        program.wait()


@pytest.fixture
def agent(config, start_agent):
    """An agent that samples fast, and has begun to."""
    config.write(FAST)
    agent = start_agent()
    agent.window_where(lambda window: window["metrics"]["agent_lost_pct"]["value"] is not None)
    return agent


def test_the_split_of_an_older_process_comes_back(config, start_agent, loads):
    loads.start("split")
    config.write(FAST)
    # With 4,000 samples, 3 points are four standard deviations.
    counts = samples_in(gather(start_agent(), "split", 4000), "split")
    measured = {name: 100 * counts[name] / counts.total() for name in SHARES}
    assert measured == pytest.approx(SHARES, abs=3)


@pytest.mark.slow
def test_short_processes_are_named(agent, loads):
    rates = []
    windows = agent.windows_during(lambda: rates.append(loads.run("churn", 500, 750).stdout))
    print("execs a second:", rates[0])
    own = samples_in(windows, "churn")
    # A sample whose mapping was missed has no binary, so all of those count against us.
    unnamed = own[UNKNOWN] + samples_in(windows, UNKNOWN).total()
    assert own["short_lived_work"] > 750  # of the 1,500 that 750 ms of work should give
    assert unnamed <= 0.05 * (own.total() + unnamed)


def test_names_of_every_kind_in_a_thread_that_outlives_its_leader(agent, loads):
    orphan = int(loads.run("languages", "orphan").stdout)
    try:
        windows = gather(agent, "languages", 1000)
    finally:
        os.kill(orphan, signal.SIGKILL)
    assert samples_in(windows, "languages").keys() >= LANGUAGES
    assert any("clock_getres" in name for name in samples_in(windows, "[vdso]"))
    assert any("chacha" in name for name in samples_in(windows, "[kernel]"))


@pytest.mark.slow
def test_sampling_on_page_faults_by_period(config, start_agent, loads):
    config.write('profile { event = "page-faults"  period = 100  stack_size = 0  top = 50 }')
    agent = start_agent()
    agent.window_where(lambda window: window["metrics"]["agent_lost_pct"]["value"] is not None)
    counts = samples_in(agent.windows_during(lambda: loads.run("faults", 100_000)), "faults")
    assert counts.total() == pytest.approx(1000, rel=0.02)
    assert UNKNOWN not in counts


def test_files_that_are_hard_to_reach(agent, loads, workdir, launch):
    objcopy = require_program("objcopy")
    split, other = loads.path("split"), loads.path("languages")
    run([objcopy, "--only-keep-debug", split, workdir / "linked.debug"])
    run([objcopy, "--strip-all", f"--add-gnu-debuglink={workdir}/linked.debug", split,
         workdir / "linked"])
    run([objcopy, "--strip-all", split, workdir / "stripped"])
    for name in "replaced", "contained":
        shutil.copy(split if name == "replaced" else other, workdir / name)

    for name in "linked", "stripped", "replaced":
        launch(workdir / name)
    (workdir / "replaced").unlink()
    shutil.copy(other, workdir / "replaced")
    launch("unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && exec "$1"', split,
           workdir / "contained")

    windows = gather(agent, "contained", 500)
    for name in "linked", "replaced", "contained":
        assert SHARES.keys() <= samples_in(windows, name).keys() <= {*SHARES, "main", "random@plt"}
    assert samples_in(windows, "stripped").keys() - {"random@plt"} == {UNKNOWN}


@pytest.mark.slow
def test_an_excluded_cpu_gets_no_event_and_what_starts_there_is_named(
        config, start_agent, loads, workdir, launch):
    watched, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("needs two CPUs")
    excluded = others[0]
    config.write(f'exclude_cpus = "{excluded}"\n{FAST}')
    trace = workdir / "trace"
    agent = start_agent(wrapper=[require_program("strace"), "--daemonize", "--follow-forks", "-o",
                                 trace, "--seccomp-bpf", "-e", "trace=perf_event_open"])
    agent.window_where(lambda window: window["metrics"]["agent_lost_pct"]["value"] is not None)

    program = launch("taskset", "-c", str(excluded), loads.path("split"))
    wait_for(lambda: Path(f"/proc/{program.pid}/comm").read_text() == "split\n", "the exec")
    assert not samples_in(agent.windows_until_now(), "split")
    os.sched_setaffinity(program.pid, {watched})
    assert samples_in(gather(agent, "split", 500), "split").keys() >= SHARES.keys()
    cpus = re.findall(r"}, -1, (\d+), ", trace.read_text())
    assert str(watched) in cpus and str(excluded) not in cpus


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
@pytest.mark.slow
def test_a_failed_profiler_is_replaced(agent, loads, fault):
    loads.start("split")
    first = profiler_of(agent)
    windows = agent.windows_during(lambda: os.kill(first, fault))
    windows += gather(agent, "split", 100)
    assert profiler_of(agent) != first and not process.is_alive(first)
    assert all(window["metrics"]["page_faults"]["value"] is not None for window in windows)
    starts = [window["start"] for window in windows]
    assert starts == list(range(starts[0], starts[0] + len(starts)))
    assert windows[0]["metrics"]["hot1_pct"].get("coverage", 0) < 1


def test_without_ptrace_new_processes_are_named_and_the_limit_is_stated(config, start_agent, loads):
    config.write(FAST)
    agent = start_agent(wrapper=["setpriv", "--bounding-set", "-sys_ptrace"])
    agent.wait_until(lambda: "CAP_SYS_PTRACE" in agent.log, "the warning")
    loads.start("split", user="nobody", executable=shutil.copy(loads.path("split"),
                                                               config.path.parent))
    assert samples_in(gather(agent, "split", 200), "split").keys() >= SHARES.keys()


@pytest.mark.slow
def test_a_full_ring_is_reported_and_names_come_back(config, start_agent, loads, launch):
    config.write(FAST, interval=4)
    agent = start_agent()
    agent.window()
    os.kill(profiler_of(agent), signal.SIGSTOP)
    run([sys.executable, "-c", "import mmap\nfor _ in range(40000): mmap.mmap(-1, 1, prot=5)"])
    launch(loads.path("split"))
    os.kill(profiler_of(agent), signal.SIGCONT)
    windows = [agent.window(), agent.window()]
    assert windows[0]["metrics"]["agent_lost_pct"]["value"] > 0
    assert all(window["metrics"]["page_faults"]["state"] == "exact" for window in windows)
    assert question(config, "status")["profiler"]["lost_samples"] > 0
    assert samples_in(windows[1:], "split").keys() >= SHARES.keys()
