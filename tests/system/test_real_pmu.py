"""The agent beside `perf stat`, on a machine that has hardware counters."""

import re

import pytest

from harness.agent import total
from harness.paths import require_program
from harness.product import run


def perf_stat_user_instructions(*command):
    """Returns `perf stat`'s count for a command, or 0 if it cannot count."""
    report = run([require_program("perf"), "stat", "-x", ";", "-e", "instructions:u", *command],
                 status=None).stderr
    # A hybrid CPU has a line for each kind of core.
    return sum(map(int, re.findall(r"^(\d+);.*instructions", report, re.MULTILINE)))


@pytest.mark.real_pmu
def test_a_real_pmu_agrees_with_perf_stat(request, config, loads):
    if not perf_stat_user_instructions("--all-cpus", "true"):
        pytest.skip("this machine has no hardware counters, or we may not use them")
    config.write('counters { presets = { "system" }\n'
                 '  event user_instructions { spec = "perf::INSTRUCTIONS:u" } }\n'
                 "profile { frequency = 0 }")
    agent = request.getfixturevalue("start_agent")()
    counts = []
    windows = agent.windows_during(lambda: counts.append(perf_stat_user_instructions(
        "--all-cpus", loads.path("counted_loop"), 20_000_000_000)))
    assert counts[0] >= 0.99 * 20_000_000_000
    # Our windows are longer than perf's run, and take in whatever else the machine did.
    assert total(windows, "user_instructions") == pytest.approx(counts[0], rel=0.05)
