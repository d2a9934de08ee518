"""OProfile's syntax from the config to the numbers. Page faults stand in for a Core 2's bus."""

import json
import os

import pytest

from harness.agent import total
from harness.guest import run_guest

TRANSACTIONS = 200_000
BUS = """
counters { presets = { "system" }
  event bus_mem { spec = "BUS_TRAN_MEM:10000" }
  derived bus_bytes { formula = "bus_mem * 64" } }
"""


@pytest.fixture
def core2(loads):
    """The environment, and the config's line, in which this node is a Core 2."""
    env = {**os.environ, "LD_PRELOAD": str(loads.path("shim_pmu")), "SHIM_PMU_MAP": "4:0x406f=1:2"}
    if os.uname().machine == "x86_64":
        return {**env, "LIBPFM_FORCE_PMU": "core"}, ""
    return env, 'cpu_model = "GenuineIntel-6-F-6"\n'


def samples_in(windows, function):
    return sum(frame["samples"] for window in windows for frame in window["hot"]
               if frame["function"] == function)


@pytest.mark.slow
def test_bus_traffic_is_counted_and_blamed_on_its_cause(start_agent, config, loads, core2):
    env, model = core2
    config.write(model + BUS + 'profile { event = "bus_tran_mem:10000" }')
    windows = start_agent(env=env).windows_during(lambda: loads.run("bus_traffic", TRANSACTIONS))
    assert total(windows, "bus_mem") == pytest.approx(TRANSACTIONS, rel=0.02)
    assert total(windows, "bus_bytes") == 64 * total(windows, "bus_mem")
    busiest = max(windows, key=lambda window: window["metrics"]["bus_mem"]["value"])
    assert busiest["hot"][0]["function"] == "stream_memory"
    assert samples_in(windows, "stream_memory") == pytest.approx(TRANSACTIONS / 10000, abs=2)
    assert samples_in(windows, "burn_cpu") == 0


def test_the_configs_period_goes_before_the_count(start_agent, config, loads, core2):
    env, model = core2
    config.write(model + 'profile { event = "BUS_TRAN_MEM:10000"  period = 1000 }')
    windows = start_agent(env=env).windows_during(lambda: loads.run("bus_traffic", 30_000))
    assert samples_in(windows, "stream_memory") == pytest.approx(30, abs=3)


@pytest.mark.busy_ok
def test_another_cpu_runs_without_the_event_and_points_to_the_preset(start_agent, config, product):
    config.write('cpu_model = "arm-41-D0C"' + BUS)
    agent = start_agent()
    metrics = agent.window()["metrics"]
    assert [metrics[name]["state"] for name in ("bus_mem", "bus_bytes", "page_faults")] == [
        "unsupported", "unsupported", "exact"]
    assert "`memory` preset" in agent.log
    product.run("events", "-c", config, "--encode", "BUS_TRAN_MEM:10000", status=4)
    assert "the count must be" in product.run(
        "events", "-c", config, "--encode", "BUS_TRAN_MEM:0", status=2).stderr


@pytest.mark.slow
@pytest.mark.busy_ok
def test_arm_names_count_and_sample_in_the_guest():
    outputs = run_guest(f"counted_loop {10**15} &\n"
                        "perfgauge agent --print --json --count 3 >windows", shift=4, config="""
        interval = 5
        counters { presets = { "system" }
          event user { spec = "inst_retired:100000:0:0:1" }
          event kernel { spec = "INST_RETIRED:100000:0:1:0" }
          event clock { spec = "CPU_CYCLES:100000" }
          event bus { spec = "BUS_TRAN_MEM:10000" } }
        profile { event = "CPU_CYCLES:20000000" }""")
    window = json.loads(outputs["windows"].splitlines()[-1])
    user, kernel, clock = (total([window], name) for name in ("user", "kernel", "clock"))
    assert clock == pytest.approx(window["seconds"] * 1e9, rel=0.01)
    assert user + kernel == pytest.approx(clock / 2**4, rel=0.01)
    assert 0 < kernel < user / 2
    assert window["metrics"]["bus"]["state"] == "unsupported"
    assert window["hot"][0]["function"] == "counted_loop"
    assert window["hot"][0]["samples"] == pytest.approx(clock / 20_000_000, rel=0.1)
