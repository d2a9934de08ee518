"""The faults of docs/faults.md: what each costs, and that it shows. History's are apart."""

import os
import signal
import socket
import sys
import time

import pytest

from harness import process
from harness.agent import total
from harness.cgroups import Cgroups
from harness.faults import ProgramMount, Shim, parent_of
from harness.jobs import new_id, value
from harness.network import free_port
from harness.paths import BUILD, SOURCE
from harness.product import run
from harness.wait import wait_for
from test_history_faults import assert_history_has, question, read_until
from test_jobs import end_jobs, slurm_folder
from test_socket import connect

pytestmark = pytest.mark.slow

YEAR = 365 * 86400
MANY_FRAMES = "cpu_budget = off  profile { frequency = 99  top = 50 }"


def troubles(window):
    return value(window, "agent_troubles")


def status(config):
    return question(config, "status")


def lasting(config):
    return status(config)["troubles"]["lasting"]


def is_named(window, function):
    return any(row["function"] == function for row in window["hot"])


def assert_no_window_is_missing(windows):
    assert all(value(window, "page_faults") >= 0 for window in windows)
    starts = [window["start"] for window in windows[1:]]
    assert starts == list(range(starts[0], starts[0] + len(starts)))


class PlantedJob:
    """A job whose page faults are known."""

    def __init__(self, config, runner):
        self.id, self._config, self._planted = new_id(), config, 0
        self._cgroups = Cgroups(2)
        self._shell = runner.shell(slurm_folder(self._cgroups, self.id))

    def plant(self, count):
        self._shell.do(f"faults {count}")
        self._planted += count

    def assert_whole(self):
        answer = question(self._config, "job", job=self.id)
        assert value(answer["job"], "page_faults") == pytest.approx(self._planted, rel=0.03)
        assert not answer["other_runs"]
        return answer["job"]

    def assert_no_false_count(self):
        """Each run's count may fall short, if it says so."""
        faults = question(self._config, "job", job=self.id)["job"]["metrics"]["page_faults"]
        assert faults["value"] < 1.03 * self._planted
        assert faults["state"] == "estimated" or faults["value"] > 0.97 * self._planted

    def end(self):
        self._shell.close()
        end_jobs(self._cgroups)
        wait_for(lambda: self.assert_whole()["state"] == "ended", "the job to end")

    def close(self):
        self._shell.close()
        self._cgroups.close()


@pytest.fixture
def start_job(config, runner, closing):
    return lambda: closing(PlantedJob(config, runner))


def test_a_few_kills_of_each_process():
    print(run([sys.executable, "-B", SOURCE / "bench/kills.py", "--build", BUILD, "--kills", 8],
              timeout=200).stdout)


def test_a_lost_keeper_shows_until_gmond_is_restarted(product, config, start_gmond):
    gmond = start_gmond()
    gmond.wait_value("perf_agent_troubles", lambda count: count == 0)
    orphan = status(config)["pid"]
    process.end([parent_of(orphan)])
    gmond.wait_value("perf_agent_troubles", lambda count: count == 1)
    assert gmond.value("perf_agent_up") == 1
    assert "the keeper has gone" in product.run("status", "-c", config).stdout
    gmond.stop()
    start_gmond().wait_value("perf_agent_troubles", lambda count: count == 0)
    assert status(config)["pid"] != orphan and not lasting(config)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_failed_profiler_shows(config, start_agent, fault):
    agent = start_agent()
    windows = read_until(agent, lambda window: value(window, "agent_lost_pct") < 100)
    os.kill(status(config)["profiler"]["pid"], fault)
    windows += read_until(agent, troubles)
    assert fault == signal.SIGKILL or value(windows[-1], "agent_lost_pct") == 100
    windows += read_until(agent, lambda window: not troubles(window))
    assert status(config)["profiler"]["restarts"] == 1 and value(windows[-1], "agent_lost_pct") == 0
    assert_no_window_is_missing(windows)
    assert_history_has(config, windows)


def test_questions_do_not_wait_for_a_stopped_profiler(config, start_agent, start_job):
    config.write(interval=6)
    agent = start_agent()
    agent.window()
    job = start_job()
    job.plant(40_000)
    before = status(config)
    os.kill(before["profiler"]["pid"], signal.SIGSTOP)
    wait_for(lambda: status(config)["next_window_sec"] > before["next_window_sec"], "the next")
    job.plant(20_000)
    job.assert_whole()
    assert status(config)["windows"] == before["windows"]
    assert value(agent.window(), "agent_lost_pct") == 100
    job.assert_whole()


@pytest.mark.busy_ok
def test_status_shows_a_stopped_profiler_at_once(product, config, start_agent):
    config.write(interval=3600)
    agent = start_agent()
    agent.wait_until(lambda: config.socket.exists(), "the socket")
    wait_for(lambda: status(config)["profiler"]["state"] == "active", "the profiler")
    pid = status(config)["profiler"]["pid"]
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: lasting(config) == ["the profiler does not answer"], "a trouble", 5)
    assert "stalled: it is stopped by a signal" in product.run("status", "-c", config).stdout
    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: not lasting(config), "its end")
    assert (status(config)["profiler"]["state"], status(config)["profiler"]["pid"]) == (
        "active", pid)


def test_a_hung_file_system_costs_only_its_programs_names(config, workdir, closing, loads,
                                                          start_agent):
    config.write(MANY_FRAMES)
    program = loads.path("spin").read_bytes().replace(b"spin_loop", b"hung_loop")
    mount = closing(ProgramMount(workdir / "mount", "hung", program))
    agent = start_agent()
    mount.hangs_for = lambda tid: agent.pid in (tid, parent_of(tid))
    windows = read_until(agent, lambda window: value(window, "agent_lost_pct") < 100)
    hung = closing(process.Daemon([*mount.wrapper, mount.path, 120]))
    windows += read_until(agent, lambda window: troubles(window) and lasting(config))
    assert mount.held and lasting(config) == ["the profiler waits for a file system that hangs"]

    loads.start("split")
    windows += read_until(agent, lambda window: any(
        row["binary"] == "split" and row["function"] != "[unknown]" for row in window["hot"]))
    windows += read_until(agent, lambda window: any(
        row["binary"] == "hung" for row in window["hot"]))
    assert not any(is_named(window, "hung_loop") for window in windows)
    assert status(config)["profiler"]["restarts"] == 0 and hung.process.poll() is None

    # One that is killed now cannot end, and must not keep its successor from working.
    os.kill(status(config)["profiler"]["pid"], signal.SIGKILL)
    windows += read_until(agent, lambda _: status(config)["profiler"]["restarts"])
    windows += read_until(agent, lambda window: value(window, "agent_lost_pct") < 100)
    mount.hangs_for = lambda tid: False
    agent.window_where(lambda window: windows.append(window) or (
        is_named(window, "hung_loop") and not troubles(window)), timeout=40)
    assert_no_window_is_missing(windows)


@pytest.mark.parametrize("step", [3600, -2, 20 * YEAR, -20 * YEAR])
def test_a_clock_step_costs_no_count(product, config, workdir, start_agent, start_job, loads, step):
    config.write(MANY_FRAMES)
    loads.start("spin", 30)
    shim = Shim(workdir)
    agent = start_agent(wrapper=shim.wrapper)
    began = time.monotonic()
    windows = [agent.window(), agent.window()]
    job = start_job()
    job.plant(30_000)
    windows += agent.windows_until_now()
    shim.orders.clock_offset_sec = step
    job.plant(30_000)
    windows += read_until(agent, troubles)
    windows += [agent.window(), agent.window()]
    windows += read_until(agent, lambda window: is_named(window, "spin_loop"))
    assert troubles(windows[-1]) == 0
    assert abs(windows[-1]["start"] - step - time.time()) < 5
    assert all(0.4 < window["seconds"] < 1.6 for window in windows)
    steps = status(config)["troubles"]["clock_steps"]
    assert (steps["count"], steps["seconds"]) == (1, pytest.approx(step, abs=0.2))
    assert "the clock stepped by" in product.run("status", "-c", config).stdout

    job.end()
    ended = job.assert_whole()
    assert ended["gap_seconds"] == pytest.approx(max(step, 0), abs=0.5)
    assert ended["seconds"] < time.monotonic() - began
    span = question(config, "span", **{"from": 0, "to": 2**39})["window"]
    assert total([span], "page_faults") >= total(windows, "page_faults")
    lasted = time.monotonic() - began
    assert sum(each["seconds"] for each in windows) <= span["seconds"] < lasted + 1


def test_a_long_stop_of_the_whole_agent_costs_no_count(product, config, start_gmond, start_job):
    gmond = start_gmond()
    gmond.wait_value("perf_page_faults")
    job = start_job()
    job.plant(30_000)
    before = status(config)
    pids = [parent_of(before["pid"]), before["pid"], before["profiler"]["pid"]]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    job.plant(200_000)
    gmond.wait_value("perf_agent_up", lambda up: up == 0)
    gmond.wait_value("perf_agent_age_sec", lambda age: age >= 12)
    assert gmond.value("perf_page_faults") is None
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    gmond.wait_value("perf_agent_up", lambda up: up == 1)
    gmond.wait_value("perf_page_faults")

    after = status(config)
    assert (after["pid"], after["profiler"]["restarts"]) == (before["pid"], 0)
    assert after["troubles"]["stalls"]["count"] == 1 and after["troubles"]["stalls"]["seconds"] > 10
    assert "the agent stood still for" in product.run("status", "-c", config).stdout
    long = max(question(config, "series", name="agent_troubles", points=4000)["points"],
               key=lambda point: point["seconds"])
    assert long["seconds"] > 10 and long["value"] > 0.5
    job.assert_whole()


@pytest.mark.busy_ok
def test_the_keeper_replaces_an_agent_that_hangs_for_a_minute(config, start_gmond):
    began = time.monotonic()
    gmond = start_gmond()
    gmond.wait_value("perf_page_faults")
    hung = status(config)["pid"]
    keeper = parent_of(hung)
    os.kill(hung, signal.SIGSTOP)
    wait_for(lambda: time.sleep(1) or not process.is_alive(hung), "the watchdog", 90)
    # It would be 60 s if the keeper had not heard the agent's first sign of life.
    assert time.monotonic() - began >= 75
    gmond.wait_value("perf_agent_up", lambda up: up == 1)
    assert parent_of(status(config)["pid"]) == keeper and "no sign of life" in gmond.log


def test_a_dead_statsd_shows_and_does_not_hold_up_a_reload(config, start_agent, closing):
    server = closing(socket.create_server(("127.0.0.1", port := free_port()), backlog=0))
    closing(socket.create_connection(server.getsockname()))  # now it answers no other
    config.write(f'statsd {{ address = "tcp://127.0.0.1:{port}" }}')
    agent = start_agent()
    windows = read_until(agent, troubles)
    assert lasting(config) == ["sending to statsd has failed"]
    windows += read_until(agent, lambda window: value(window, "agent_dropped"))
    assert status(config)["statsd"]["lines_dropped"] > 0

    config.write()
    assert question(config, "reload")["changed"] == ["statsd"]
    assert not lasting(config)
    windows += read_until(agent, lambda window: not troubles(window))
    assert_no_window_is_missing(windows)


def test_a_stopped_gmond_costs_only_what_it_would_have_sent(config, start_gmond):
    gmond = start_gmond()
    gmond.wait_value("perf_page_faults")
    before = status(config)
    os.kill(gmond.pid, signal.SIGSTOP)
    wait_for(lambda: status(config)["windows"] >= before["windows"] + 8, "more windows")
    os.kill(gmond.pid, signal.SIGCONT)
    wait_for(lambda: (metric := gmond.metrics().get("perf_page_faults")) and metric.age <= 1,
             "a fresh value")
    assert status(config)["pid"] == before["pid"]
    points = question(config, "series", name="page_faults", points=4000)["points"]
    assert sum(point["seconds"] for point in points) > 8


def test_a_subscriber_that_never_reads_is_cut_off(config, start_agent):
    config.write("counters { %s }" % " ".join(
        f'derived {"m" * 60}{n} {{ formula = "page_faults / {n}.7" }}' for n in range(400)))
    agent = start_agent()
    windows = [agent.window()]
    with connect(config) as deaf:
        deaf.sendall(b'{"request": "subscribe", "client": "gmond"}\n')
        wait_for(lambda: status(config)["gmond"]["state"] == "active", "the subscription")
        windows += read_until(agent, lambda _: status(config)["gmond"]["state"] != "active")
    assert_no_window_is_missing(windows + [agent.window()])
