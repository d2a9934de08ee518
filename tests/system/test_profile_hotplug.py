"""A CPU that goes offline and returns, which can only be tried in a guest."""

import json

import pytest

from harness.guest import run_guest

pytestmark = pytest.mark.busy_ok

SCRIPT = """
perfgauge agent --print --json >windows &
agent=$!
has_windows() { [ "$(wc -l <windows)" -ge "$1" ]; }
wait_for has_windows 3
echo 0 >/sys/devices/system/cpu/cpu1/online
echo 1 >/sys/devices/system/cpu/cpu1/online
taskset 2 split &
wait_for has_windows $(($(wc -l <windows) + 4))
kill $agent $!
wait
"""


@pytest.mark.slow
def test_a_cpu_that_returns_is_sampled_again():
    outputs = run_guest(SCRIPT, config="interval = 2", smp=2, shift=None)
    windows = [json.loads(line) for line in outputs["windows"].splitlines()]
    assert min(window["metrics"]["hot1_pct"].get("coverage", 1) for window in windows[2:]) < 1
    assert windows[-1]["hot"][0]["function"] == "share_seventy"
    assert windows[-1]["metrics"]["hot1_pct"]["coverage"] == 1
