"""The hardware counter path: inside gmond, on QEMU's emulated Arm PMU."""

import json
import re

import pytest

from harness.ganglia_xml import parse_metrics
from harness.guest import run_guest

SHIFT = 7  # a minute of guest time is then 470 million instructions, a few seconds to emulate
LOOP_INSTRUCTIONS = 300_000_000
ENDLESS = 10**15

# The profile is off because naming its samples takes a varying number of user instructions.
USER_INSTRUCTIONS = """
counters { event user_instructions { spec = "INST_RETIRED:u" } }
profile { frequency = 0 }
"""

# The idle minute runs the same commands as the loop's, so that only the loop tells them apart.
# A window reaches gmond within 10 s of its end. The emulated cycle counter runs on while the
# CPU idles, so only a window that is busy throughout has the emulator's IPC.
THREE_WINDOWS = f"""
set_clock 5
start_gmond
sleep_until 122; counted_loop 2
gmond_xml >/dev/null
sleep_until 179
sleep_until 182; counted_loop {LOOP_INSTRUCTIONS}
gmond_xml >idle.xml
sleep_until 239  # fails if the loop has overrun its window
sleep_until 255; gmond_xml >loop.xml
sleep_until 297; counted_loop {ENDLESS} &
sleep_until 361; kill $!
sleep_until 375; gmond_xml >busy.xml
"""


@pytest.fixture(scope="module")
def windows():
    """gmond's values for an idle minute, one with the counted loop, and one busy throughout."""
    outputs = run_guest(THREE_WINDOWS, config=USER_INSTRUCTIONS, shift=SHIFT)
    return {name.removesuffix(".xml"): {key: metric.value
                                        for key, metric in parse_metrics(document).items()}
            for name, document in outputs.items()}


def test_a_counted_loop_reaches_gmond(windows):
    # The count is of the whole node, so gmond's and the agent's own instructions are in it.
    idle, loop = (windows[name]["perf_user_instructions"] for name in ("idle", "loop"))
    assert idle < 0.03 * LOOP_INSTRUCTIONS
    assert loop >= LOOP_INSTRUCTIONS
    assert loop - idle == pytest.approx(LOOP_INSTRUCTIONS, rel=0.001)


def test_ipc_is_the_emulators(windows):
    busy = windows["busy"]
    assert busy["perf_cycles"] == pytest.approx(60e9, rel=0.005)
    assert busy["perf_instructions"] / busy["perf_cycles"] == pytest.approx(2**-SHIFT, rel=0.001)
    assert busy["perf_ipc"] == pytest.approx(2**-SHIFT, abs=0.0005)  # to the third decimal


@pytest.mark.slow
def test_a_long_loop_is_within_a_thousandth_with_nothing_subtracted():
    outputs = run_guest("""
        set_clock 40; start_gmond
        sleep_until 122; counted_loop 7000000000
        sleep_until 195; gmond_xml >loop.xml
    """, config=USER_INSTRUCTIONS, shift=3)
    metrics = parse_metrics(outputs["loop.xml"])
    assert metrics["perf_user_instructions"].value == pytest.approx(7e9, rel=0.001)


@pytest.fixture(scope="module")
def sampled():
    """Samples of cycles, on a processor that signs return addresses."""
    return run_guest(f"""
        touch windows
        perfgauge agent --print --json --count 5 >windows & agent=$!
        counted_loop {ENDLESS} &
        until [ "$(wc -l <windows)" -ge 3 ]; do sleep 1; done
        kill $!
        for mode in signal vdso jit thread; do call_chain $mode 1000 & done
        wait $agent
        perfgauge export --format folded --since 1h >folded
    """, config='interval = 5\ncpu_budget = off\nprofile { event = "cycles" }', shift=4,
                     cpu="max,pauth-impdef=on")


@pytest.mark.slow
def test_cycle_overflows_name_the_hot_function(sampled):
    hottest = json.loads(sampled["windows"].splitlines()[2])["hot"][0]
    assert (hottest["function"], hottest["binary"]) == ("counted_loop", "counted_loop")


@pytest.mark.slow
@pytest.mark.parametrize("stack", [
    "_start;[^;]+;[^;]+;main;outer;middle;inner;interrupted;[^;]+;handler;in_handler;spin",
    r"_start;[^;]+;[^;]+;main;outer;middle;inner;[^;]*clock_gettime;[^;]+",
    r"_start;[^;]+;[^;]+;main;outer;middle;inner;enter_compiled;[^;]+;spin",
    "[^;]+;[^;]+;thread_main;outer;middle;inner;spin",
], ids=["signal", "vdso", "jit", "thread"])
def test_planted_chains_come_out_whole(sampled, stack):
    lines = [line.rsplit(" ", 1) for line in sampled["folded"].decode().splitlines()]
    print(*lines, sep="\n")
    assert sum(int(count) for frames, count in lines if re.fullmatch(stack, frames)) >= 10


@pytest.mark.slow
def test_the_profilers_filter_loads_and_lets_it_name():
    report = json.loads(run_guest("perfgauge doctor --json >report || true", shift=4)["report"])
    verdicts = {check["name"]: check["verdict"] for check in report["checks"]}
    assert {verdicts[name] for name in ("seccomp", "sampling", "user names")} == {"ok"}


@pytest.mark.slow
def test_a_failing_guest_script_fails_its_test():
    with pytest.raises(AssertionError, match="planted failure"):
        run_guest("echo planted failure; false; touch unreached")
