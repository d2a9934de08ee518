"""Allocations that fail at random: nothing crashes, no number is false, and all comes back."""

import contextlib
import os
import re
import sqlite3
import time
from pathlib import Path

import pytest

from harness.faults import EVERY_PERFGAUGE, Shim, parent_of
from harness.jobs import value
from harness.network import free_port, read_port
from harness.process import end, is_alive
from harness.product import run
from harness.wait import wait_for
from test_faults import PlantedJob
from test_history_faults import question

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("PERFGAUGE_TEST_SEED", 1))
ODDS = [3000, 300, 30, 3]
QUESTIONS = ["status", "window", "jobs", "span", "findings", "alerts"]
CRASH = re.compile(r"killed by signal (?!9 )|[Aa]ssert|corrupt|free\(\):|set aside")


def try_question(config, request, **fields):
    with contextlib.suppress(OSError, ValueError):
        return question(config, request, **fields)
    return {}


class Site:
    """gmond, with every part of the agent at work."""

    def __init__(self, config, workdir):
        self.config, self.shim, self.port = config, Shim(workdir), free_port()
        self._spool = workdir / "spool"
        self._spool.mkdir()

    def configure(self, top=5, job_id=0):
        self.config.write(f"""
            cpu_budget = off
            profile {{ frequency = 99  top = {top} }}
            wall {{ jobs = {{ "id={job_id}" }} }}
            spool {{ dir = "{self._spool}"  format = pprof }}
            statsd {{ address = "udp://127.0.0.1:{self.port}"  dialect = dogstatsd }}
            prometheus {{ listen = "127.0.0.1:{self.port}" }}""")

    def await_health(self, gmond):
        """Returns the status, once all is well but for the statsd server that is not there."""
        def check():
            status = try_question(self.config, "status")
            states = [status.get(part, {}).get("state")
                      for part in ("profiler", "wall", "history", "jobs", "gmond", "prometheus")]
            return (states == ["active"] * 6 and gmond.value("perf_agent_up") == 1
                    and gmond.value("perf_agent_lost_pct") < 100
                    and gmond.value("perf_agent_unstored_windows") == 0 and status)

        return wait_for(check, "all to be well", timeout=90, pause=0.2)

    def ask_for(self, seconds, job):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            job.plant(10_000)
            for request in QUESTIONS:
                try_question(self.config, request)
            try_question(self.config, "job", job=job.id)
            with contextlib.suppress(OSError):
                read_port(self.port, b"GET /metrics HTTP/1.0\r\n\r\n")

    def run_agent(self, product):
        return run([*self.shim.wrapper, product.binary, "agent", "-c", self.config, "--count", 1],
                   status=None)

    def assert_no_harm(self, gmond):
        assert is_alive(gmond.pid) and not CRASH.findall(gmond.log) and self.shim.orders.failures
        path = self.config.state_dir / "history.db"
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.fixture
def site(config, workdir):
    site = Site(config, workdir)
    site.configure()
    return site


@pytest.fixture
def started(site, start_gmond, runner, closing):
    """(gmond, a job, the status)."""
    gmond = start_gmond(wrapper=site.shim.wrapper)
    gmond.wait_value("perf_page_faults")
    job = closing(PlantedJob(site.config, runner))
    site.configure(job_id=job.id)
    question(site.config, "reload")
    return gmond, job, site.await_health(gmond)


def tells_of_lack(log):
    return "out of memory" in log or "Cannot allocate memory" in log


def test_in_the_agent(site, started):
    gmond, job, status = started
    for top, one_in in enumerate(ODDS, 6):
        with site.shim.failing(status["pid"], one_in, SEED):
            site.ask_for(2, job)
        # Not on the thread that reads the config, where libconfuse would crash.
        with site.shim.failing(status["pid"], one_in, SEED, tid=status["pid"]):
            site.configure(top, job.id)
            try_question(site.config, "reload")
        site.configure(top + 10, job.id)
        wait_for(lambda: try_question(site.config, "reload").get("changed") is not None, "a reload")
        status = site.await_health(gmond)
    site.assert_no_harm(gmond)
    assert tells_of_lack(gmond.log)
    job.assert_no_false_count()


@pytest.mark.parametrize("part", ["profiler", "wall"])
def test_in_a_profiler(site, started, part):
    gmond, job, before = started
    status = before
    for one_in in ODDS:
        with site.shim.failing(status[part]["pid"], one_in, SEED):
            site.ask_for(2, job)
        status = site.await_health(gmond)
    site.assert_no_harm(gmond)
    assert status["pid"] == before["pid"] and status[part]["restarts"] > 0
    points = question(site.config, "series", name="agent_troubles", points=4000)["points"]
    assert max(point["value"] or 0 for point in points) > 1  # statsd is one
    assert all(point["seconds"] < 1.9 for point in points)
    assert value(question(site.config, "span")["window"], "page_faults") > 0
    job.assert_whole()


def test_in_the_modules_thread(site, started):
    gmond, job, status = started
    tid, = (int(comm.parent.name) for comm in Path(f"/proc/{gmond.pid}/task").glob("*/comm")
            if "perfgauge" in comm.read_text())
    for one_in in ODDS:
        with site.shim.failing(gmond.pid, one_in, SEED, tid):
            site.ask_for(2, job)
            if one_in == ODDS[-1]:
                gmond.wait_value("perf_agent_up", lambda up: up == 0)
        site.await_health(gmond)
    site.assert_no_harm(gmond)


def test_in_the_keeper(site, started):
    gmond, _, status = started
    keeper = parent_of(status["pid"])
    with site.shim.failing(keeper, 1, SEED):
        end([status["pid"]])
        gmond.wait_until(lambda: site.shim.orders.failures >= 2 and tells_of_lack(gmond.log),
                         "a try")
        gmond.wait_value("perf_agent_up", lambda up: up == 0)
    assert parent_of(site.await_health(gmond)["pid"]) == keeper
    site.assert_no_harm(gmond)


def test_while_the_agent_starts(product, site):
    """From when its config has been read, which takes as many allocations as `metrics` does."""
    orders = site.shim.orders
    with site.shim.failing(EVERY_PERFGAUGE, 2**31, seed=0):
        run([*site.shim.wrapper, product.binary, "metrics", "-c", site.config])
    for_the_config, statuses = orders.draws, set()
    for seed in range(SEED * 100, SEED * 100 + 20):
        orders.spared = for_the_config
        with site.shim.failing(EVERY_PERFGAUGE, 20 << seed % 5, seed):
            ended = site.run_agent(product)
        # libseccomp may crash a profiler as it starts, which is then replaced.
        assert ended.returncode >= 0 and "set aside" not in ended.stderr, (seed, ended.stderr)
        assert "may make any system call" not in ended.stderr
        assert ended.returncode == 0 or "error" in ended.stderr
        statuses.add(ended.returncode)
    assert statuses - {0} and site.run_agent(product).returncode == 0
