"""Wall-clock profiling that the agent keeps on for chosen jobs, on a service with known waits."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from harness.cgroups import Cgroups, move
from harness.jobs import NO_SUCH_DATA, JobAgent, new_id, value
from harness.process import Daemon
from harness.product import run
from harness.users import AS_NOBODY
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok
slow = pytest.mark.slow

SLURM = {2: "system.slice/slurmstepd.scope/job_{}/step_0/user/task_0",
         1: "slurm/uid_0/job_{}/step_0"}
POOL_THREADS = 49


def section(*patterns, more="frequency = 20"):
    listed = ", ".join(f'"{pattern}"' for pattern in patterns)
    return f"wall {{ jobs = {{ {listed} }} {more} }}\n"


class Site:
    """Jobs that run the pooled service, and an agent."""

    def __init__(self, product, loads, config, closing, cgroups):
        self.product, self.config, self.cgroups = product, config, cgroups
        self._loads, self._closing = loads, closing
        self.agent = None

    def folder(self, job_id):
        return self.cgroups.make(SLURM[self.cgroups.version].format(job_id))

    def pool(self, job_id, connections=1, wrapper=(), more=()):
        pool = self._closing(Daemon([*wrapper, self._loads.path("pool"), str(connections), *more]))
        pool.wait_until(lambda: "ready" in pool.log, "the pool to start")
        move(pool.pid, self.folder(job_id))
        return pool

    def start(self, text):
        self.agent = self._closing(JobAgent(self.product, self.config.write(text)))

    def run(self, *arguments, **options):
        return self.product.run(*arguments, "-c", self.config, **options)

    def status(self):
        return self.agent.ask("status")["wall"]

    def waits(self, job_id, *more, seconds=1.5):
        """`top` of a job's wall-clock profile, once that covers so many seconds."""
        def check():
            window = self.agent.ask("top", "--event", "wall", "--job", job_id, *more)
            return window and window["wall_seconds"] >= seconds and window
        return wait_for(check, f"{seconds} s of job {job_id}'s waits", timeout=20)


@pytest.fixture
def site(product, loads, config, closing):
    return Site(product, loads, config, closing, closing(Cgroups(2)))


def assert_pool_waits(window, function):
    first = window["hot"][0]
    assert (first["function"], first["state"]) == (function, "lock"), window["hot"]
    assert 4 < first["threads"] <= 8.5 and window["threads"]["idle"] > 25, window


def test_only_the_chosen_job_has_its_waits_kept(site, workdir):
    chosen, other = new_id(), new_id()
    site.pool(chosen)
    site.pool(other)
    (workdir / "spool").mkdir()
    site.start(section(chosen) + f'spool {{ dir = "{(workdir / "spool").resolve()}" }}')
    assert_pool_waits(site.waits(chosen), "pool_acquire")

    refusal = site.run("top", "--event", "wall", "--job", other, status=NO_SUCH_DATA).stderr
    assert "no wall-clock profile of this job" in refusal
    assert "pool_acquire" in site.run("export", "--event", "wall", "--state", "lock").stdout
    assert "[state" not in site.run("export", "--since", "-1m", status=None).stdout
    status = site.status()
    assert (status["state"], status["job_ids"], status["processes"]) == ("active", [chosen], 1)
    assert chosen in site.run("status").stdout

    files = wait_for(lambda: sorted((workdir / "spool").glob("*.wall.folded"))[:-1], "a wall file")
    assert "[state: " in files[-1].read_text()
    assert not [file for file in (workdir / "spool").glob("*[0-9].folded")
                if "[state" in file.read_text()]


@pytest.mark.parametrize("text, message", [
    ("wall { frequency = 5 }", "needs 1 to 64 patterns"),
    (section("owner=bob"), "is no pattern"),
    (section("1") + "profile { frequency = 0 }", "needs the profile"),
    (section("1") + "jobs { enabled = false }", "needs jobs"),
])
def test_a_bad_section_is_refused_with_its_place(product, config, text, message):
    stderr = product.run("metrics", "-c", config.write(text), status=2).stderr
    assert message in stderr and "perfgauge.conf:4" in stderr


@slow
def test_a_java_service_waits_for_its_pool(site, jdk):
    job_id = new_id()
    move(jdk.start("Pool", 1).pid, site.folder(job_id))
    site.start(section(f"scheduler=slurm id={job_id}"))
    assert_pool_waits(site.waits(job_id, seconds=3), "shop.Pool.borrow")
    assert site.waits(job_id, "--by", "class")["hot"][0]["function"] == "shop.Pool"
    assert site.waits(job_id, "--mine", "shop")["hot"][0]["function"] == "shop.Pool.borrow"


@slow
def test_the_verbs_read_it_as_they_do_a_recording(site, workdir):
    narrow, wide = new_id(), new_id()
    site.pool(narrow)
    site.pool(wide, connections=10)
    site.start(section(narrow, wide))
    assert site.waits(narrow, "--idle", seconds=3)["hot"][0]["state"] == "idle"
    assert_pool_waits(site.waits(narrow, "--since", "-2s", seconds=1), "pool_acquire")
    assert "pool_acquire" in site.run("top", "--event", "wall", "--state", "contended").stdout
    diff = site.agent.ask("diff", "--event", "wall", f"job:{narrow}", f"job:{wide}")
    verdicts = {(row["function"], row["state"]): row["verdict"] for row in diff["functions"]}
    assert verdicts["pool_acquire", "lock"] == "gone" and diff["basis"] == "rate"
    site.run("report", "--event", "wall", "--job", narrow, "-o", workdir / "waits.html")
    assert "pool_acquire" in (workdir / "waits.html").read_text()
    site.agent.stop()
    assert_pool_waits(site.product.json("top", "-c", site.config, "--event", "wall", "--job",
                                        narrow), "pool_acquire")


@slow
def test_a_user_reads_only_own_waits(site, workdir):
    own, others = new_id(), new_id()
    site.pool(own, connections=10, wrapper=AS_NOBODY)
    site.pool(others)
    workdir.chmod(0o755)
    site.start(section(own, others))
    site.waits(own)
    assert_pool_waits(site.waits(others), "pool_acquire")

    def as_nobody(*arguments, status=0):
        return run([*AS_NOBODY, site.product.binary, *arguments, "-c", site.config], status=status)

    assert "idle threads folded" in as_nobody("top", "--event", "wall", "--job", own).stdout
    as_nobody("top", "--event", "wall", "--job", others, status=NO_SUCH_DATA)
    node = as_nobody("top", "--event", "wall", "--since", "-1m", "--json").stdout
    assert 40 < sum(json.loads(node)["threads"][part] for part in ("shown", "idle")) < 55
    assert others not in as_nobody("status").stdout


@slow
def test_a_reload_turns_it_on_and_off(site):
    job_id = new_id()
    site.pool(job_id)
    site.start("")
    assert site.status()["state"] == "disabled"
    site.agent.windows_during(lambda: time.sleep(2))
    site.config.write(section(job_id))
    assert "changed: wall" in site.run("reload").stdout
    window = site.waits(job_id)
    assert window["seconds"] > window["wall_seconds"] + 2
    assert_pool_waits(window, "pool_acquire")
    assert "sampled for only" in site.run("top", "--event", "wall", "--job", job_id).stdout
    # The counters are of the job's whole life, and must not be scaled as its waits are.
    diff = site.agent.ask("diff", "--event", "wall", f"job:{job_id}", f"job:{job_id}@-1s..now")
    switches = next(row for row in diff["metrics"] if row["name"] == "context_switches")
    assert switches["after"] == pytest.approx(switches["before"], rel=0.35)

    profiler = site.status()["pid"]
    site.config.write("")
    site.run("reload")
    assert site.status()["state"] == "disabled" and not Path(f"/proc/{profiler}").exists()
    before = site.waits(job_id)["wall_seconds"]
    site.agent.windows_during(lambda: time.sleep(1))
    assert site.waits(job_id)["wall_seconds"] == before
    site.run("top", "--event", "wall", status=NO_SUCH_DATA)


@slow
def test_processes_come_and_go_and_so_does_the_profiler(product, loads, config, closing, cgroups):
    site = Site(product, loads, config, closing, cgroups)
    job_id = new_id()
    site.start(section(job_id))
    assert site.status()["state"] == "waiting"
    pools = [site.pool(job_id)]
    assert_pool_waits(site.waits(job_id), "pool_acquire")
    pools.append(site.pool(job_id))
    wait_for(lambda: site.status().get("looks", {}).get("threads") == 2 * POOL_THREADS, "both")
    for pool in pools:
        pool.stop()
    wait_for(lambda: site.status()["state"] == "waiting", "the profiler to end", timeout=20)
    assert site.waits(job_id)["hot"][0]["function"] == "pool_acquire"


@slow
def test_children_that_live_for_less_than_a_second_are_followed(site, closing):
    job_id = new_id()
    move(closing(Daemon(["sh", "-c", "while sleep 0.3; do :; done"])).pid, site.folder(job_id))
    site.start(section(job_id))
    window = site.waits(job_id, "--state", "all", seconds=3)
    assert window["threads"]["shown"] == pytest.approx(2, abs=0.4)


@slow
def test_a_busy_thread_is_in_both_profiles_with_its_own_weight(site, loads):
    job_id = new_id()
    move(loads.start("spin", 30).pid, site.folder(job_id))
    site.start(section(job_id, more="frequency = 100"))
    window = site.waits(job_id, "--state", "running,runnable", seconds=3)
    assert window["threads"]["shown"] == pytest.approx(1, abs=0.2)
    stacks = site.run("export", "--job", job_id).stdout.splitlines()
    samples = sum(int(line.rpartition(" ")[2]) for line in stacks)
    assert samples == pytest.approx(19 * value(window, "cpu_seconds"), rel=0.3, abs=12)


@slow
def test_threads_past_the_cap_take_turns_and_still_add_up(site):
    job_id = new_id()
    site.pool(job_id)
    site.start(section(job_id, more="frequency = 20 threads_per_tick = 10"))
    window = site.waits(job_id, seconds=4)
    looks = site.status()["looks"]
    assert looks["threads"] == POOL_THREADS and 0 < looks["taken"] <= 10 * looks["ticks"]
    assert sum(window["threads"][part] for part in ("shown", "idle")) == pytest.approx(
        POOL_THREADS, rel=0.15)
    assert_pool_waits(window, "pool_acquire")


@slow
def test_a_job_adds_up_though_a_round_takes_several_windows(site):
    small, large = new_id(), new_id()
    site.pool(small)
    site.pool(large, more=("60", "500"))
    site.start(section(small, large, more="frequency = 20 threads_per_tick = 10"))
    site.waits(large, seconds=12)
    window = site.waits(small)
    assert window["wall_seconds"] > 11
    # Up to a round of 3 s has yet to be charged.
    assert 0.65 < sum(window["threads"][part] for part in ("shown", "idle")) / POOL_THREADS < 1.15


@slow
def test_a_stuck_wall_profiler_costs_no_cpu_frames(site, loads):
    job_id = new_id()
    site.pool(job_id)
    loads.start("spin", 30)
    site.start(section(job_id))
    site.waits(job_id)
    stuck = site.status()["pid"]
    windows = site.agent.windows_during(lambda: (os.kill(stuck, signal.SIGSTOP), time.sleep(2)))
    assert all(window["hot"] and value(window, "agent_lost_pct") < 100 for window in windows)
    assert sum(value(window, "agent_dropped") for window in windows) > 0
    wait_for(lambda: site.status()["pid"] not in (None, stuck), "another profiler")
    assert site.agent.ask("status")["profiler"]["restarts"] == 0
    site.waits(job_id, seconds=site.waits(job_id)["wall_seconds"] + 1)


@slow
def test_memory_that_hangs_costs_only_that_process_its_stacks(site, loads, closing):
    job_id = new_id()
    site.pool(job_id)
    loads.start("spin", 30)
    waiter = closing(Daemon([loads.path("waiter"), "hang", "60000000", "0"]))
    wait_for(lambda: "ready" in waiter.log or waiter.process.poll() is not None, "the waiter")
    if "ready" not in waiter.log:
        pytest.skip("needs userfaultfd")
    site.start(section(job_id))
    site.waits(job_id)
    windows = site.agent.windows_during(
        lambda: (move(waiter.pid, site.folder(job_id)), time.sleep(3)))
    assert all(window["hot"] and value(window, "agent_lost_pct") == 0 for window in windows)
    assert sum(value(window, "agent_dropped") for window in windows) > 0
    wait_for(lambda: site.status().get("looks", {}).get("hung"), "a look that hung")
    assert site.waits(job_id, "--since", "-1s", seconds=0.5)["hot"][0]["function"] == "pool_acquire"
    assert site.agent.ask("status")["profiler"]["restarts"] == 0
