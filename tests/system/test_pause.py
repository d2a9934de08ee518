"""`perfgauge pause`, with a software event standing in for the CPU's counters."""

import json
import os
import signal
import subprocess

import pytest

from harness.process import children, end, perf_descriptors
from harness.product import run
from harness.sysfs import CPU_CLOCK, shim_environment
from harness.users import AS_NOBODY
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

CPUS = os.cpu_count()


@pytest.fixture
def shimmed(loads):
    return shim_environment(loads, {(0, 0): CPU_CLOCK, (0, 1): CPU_CLOCK})


@pytest.fixture
def start(config, start_agent, shimmed):
    """Starts an agent whose only counters are cycles and instructions."""
    def start(text="profile { frequency = 0 }", jobs="false"):
        config.write(f'counters {{ presets = ipc }}  jobs {{ enabled = {jobs} }}\n' + text)
        agent = start_agent(env=shimmed)
        assert agent.window()["metrics"]["cycles"]["state"] == "exact"
        return agent

    return start


def wait_for_state(agent, state):
    agent.window_where(lambda window: window["metrics"]["cycles"]["state"] == state)


@pytest.mark.slow
def test_a_timed_pause_is_confirmed_and_runs_out(product, config, start):
    agent = start()
    assert perf_descriptors(agent.pid) == 2 * CPUS
    assert "counters are free for 3 s" in product.run("pause", "-c", config, "--for", "3s").stdout
    assert perf_descriptors(agent.pid) == 0
    assert [pause["uid"] for pause in product.json("status", "-c", config)["pauses"]] == [0]
    wait_for_state(agent, "paused")
    wait_for_state(agent, "exact")

    assert product.json("pause", "-c", config, "--for", "1h")["paused"]
    assert product.json("pause", "-c", config, "--end") == {"paused": False, "ended": 1}
    assert perf_descriptors(agent.pid) == 2 * CPUS


def test_what_jobs_add_to_a_group_goes_and_comes_back_with_it(product, config, start):
    agent = start(jobs="true")
    before = perf_descriptors(agent.pid)
    product.run("pause", "-c", config, "--for", "1h")
    assert perf_descriptors(agent.pid) == before - (2 + 3) * CPUS
    product.run("pause", "-c", config, "--end")
    assert perf_descriptors(agent.pid) == before


def test_a_command_runs_with_all_counters_free_and_keeps_its_status(product, config, start):
    agent = start('profile { event = "cycles" }')
    profiler = product.json("status", "-c", config)["profiler"]["pid"]
    assert perf_descriptors(profiler) == CPUS
    script = f"ls -l /proc/{agent.pid}/fd /proc/{profiler}/fd | grep -c perf_event; exit 7"
    assert product.run("pause", "-c", config, "--", "sh", "-c", script, status=7).stdout == "0\n"
    wait_for(lambda: perf_descriptors(agent.pid) + perf_descriptors(profiler) == 3 * CPUS,
             "the counters to return")
    assert "cannot run" in product.run("pause", "-c", config, "--", "/absent", status=127).stderr


@pytest.mark.slow
def test_a_pause_outlives_the_agent_but_not_its_holder(product, config, start, start_agent,
                                                       shimmed):
    agent = start()
    with subprocess.Popen([product.binary, "pause", "-c", config, "--", "sleep", "60"]) as holder:
        try:
            wait_for_state(agent, "paused")
            agent.stop(signal.SIGKILL)
            agent = start_agent(env=shimmed)
            wait_for_state(agent, "paused")
        finally:
            end([holder.pid] + children(holder.pid))
    wait_for_state(agent, "exact")


def test_the_config_says_who_may_pause_and_for_how_long(product, config, start):
    def as_nobody(*arguments, status):
        return run([*AS_NOBODY, product.binary, "pause", "-c", config, *arguments], status=status)

    agent = start()
    refused = as_nobody("--", "echo", "ran", status=1)
    assert "pause_users" in refused.stderr and refused.stdout == ""
    agent.stop()
    start('pause_users = { "nobody" }  max_pause = "10m"')
    assert "at most 600 s" in as_nobody("--for", "11m", status=1).stderr
    as_nobody("--for", "5m", status=0)
    product.run("pause", "-c", config, "--for", "5m")
    assert json.loads(as_nobody("--end", "--json", status=0).stdout) == {"paused": True, "ended": 1}


def test_without_an_agent_a_command_still_runs(product, config):
    product.run("pause", "-c", config, "--for", "1s", status=3)
    assert product.run("pause", "-c", config, "--", "echo", "ran").stdout == "ran\n"
    assert "such as 90s" in product.run("pause", "--for", "soon", status=2).stderr
    assert "--for before a time" in product.run("pause", "10m", status=2).stderr
