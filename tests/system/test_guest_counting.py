"""Multiplexing, starvation, rivals and hotplug under the real kernel, on the emulated Arm PMU.

It has six general counters and one for cycles.
"""

import json

import pytest

from harness.agent import total
from harness.ganglia_xml import parse_metrics
from harness.guest import run_guest

SHIFT = 5
BASE = "interval = 4\nprofile { frequency = 0 }\n"
LOOP_INSTRUCTIONS = 400_000_000  # 12.8 s

TWELVE_EVENTS = BASE + "interval = 20  counters { presets = {}\n" + "".join(
    f'event e{index} {{ spec = "INST_RETIRED:u" }}\n' for index in range(12)) + "}"
DEFAULT_AND_MUTE = BASE + 'counters { event mute { spec = "L1D_CACHE_REFILL" } }'

AGENT = """
start_agent() {  # NAME: prints windows to the file NAME, on the config /NAME.conf
    perfgauge agent -c "/$1.conf" --print --json >"$1" 2>"$1.log" &
    agent=$!
}
stop_agent() { kill $agent; wait $agent; }
"""


def windows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def column(windows, name, field="state"):
    return [window["metrics"][name][field] for window in windows]


def shares_of(output):
    return [float(line) for line in output.split()]


@pytest.fixture(scope="module")
def outputs():
    script = AGENT + f"""
        set_clock 0; start_agent twelve
        sleep_until 41; counted_loop {LOOP_INSTRUCTIONS}
        sleep_until 61; stop_agent

        set_clock 0; start_agent shared
        sleep_until 9; rival task 6 11 >task_rival
        sleep_until 33; rival cpu 6 11 >cpu_rival
        sleep_until 57; stop_agent

        set_clock 0; start_agent selfish
        sleep_until 5; rival task 6 2 >starved_rival
        perfgauge pause -- rival task 6 2 >paused_rival
        sleep_until 17; stop_agent

        cp /selfish.conf /etc/perfgauge/perfgauge.conf
        set_clock 0; start_gmond
        sleep_until 10; gmond_xml >before.xml
        rival pinned 6 13 >/dev/null &
        sleep_until 22; gmond_xml >starved.xml
        sleep_until 34; gmond_xml >after.xml
    """
    files = {"/twelve.conf": TWELVE_EVENTS, "/shared.conf": DEFAULT_AND_MUTE,
             "/selfish.conf": BASE + "share_pmu = false"}
    return run_guest(script, files=files, shift=SHIFT)


def test_twelve_events_on_six_counters_scale_within_one_percent(outputs):
    windows = windows_of(outputs["twelve"])
    for index in range(12):
        # The first two hold the agent's start, and its first write to history.
        assert total(windows[2:], f"e{index}") == pytest.approx(LOOP_INSTRUCTIONS, rel=0.01)
        assert set(column(windows, f"e{index}")) == {"scaled"}
        assert column(windows, f"e{index}", "coverage")[2] == pytest.approx(0.5, abs=0.06)
    assert b"backing off" not in outputs["twelve.log"]


@pytest.mark.parametrize("rival", ["task_rival", "cpu_rival"])
def test_a_rival_that_wants_all_counters_gets_them_within_two_windows(outputs, rival):
    assert min(shares_of(outputs[rival])[8:]) >= 0.9


def test_values_are_scaled_beside_a_rival_and_exact_after_it(outputs):
    windows = {window["start"] % 86400: window["metrics"]
               for window in windows_of(outputs["shared"])}
    assert [windows[start]["instructions"]["state"] for start in (4, 16, 28, 40, 52)] == [
        "exact", "scaled", "exact", "scaled", "exact"]
    busy = windows[12]
    assert busy["instructions"]["coverage"] < 0.1
    # The PMU stands still while the kernel rotates events, which on this slow CPU is 6% of a slice.
    assert busy["instructions"]["value"] == pytest.approx(4e9 / 2**SHIFT, rel=0.1)
    assert busy["ipc"]["value"] == pytest.approx(2**-SHIFT, rel=0.02)
    assert outputs["shared.log"].count(b"backing off") == 2


def test_without_sharing_a_rival_starves_until_it_asks_for_a_pause(outputs):
    assert max(shares_of(outputs["starved_rival"])) == 0
    assert min(shares_of(outputs["paused_rival"])) == 1
    assert column(windows_of(outputs["selfish"]), "instructions")[-1] == "exact"


def test_an_event_that_never_counts_is_flagged(outputs):
    windows = windows_of(outputs["shared"])
    assert set(column(windows, "mute")) == {"not_counting"}
    assert set(column(windows, "mute", "value")) == {None}


def test_starvation_is_a_gap_in_gmond_and_recovers(outputs):
    def shown(name):
        return {key for key, metric in parse_metrics(outputs[name]).items() if not metric.expired}

    starved = {"perf_instructions", "perf_ipc"}
    assert starved <= shown("before.xml")
    assert not starved & shown("starved.xml")
    assert {"perf_cycles", "perf_page_faults"} <= shown("starved.xml")
    assert starved <= shown("after.xml")


@pytest.mark.slow
def test_a_cpu_that_goes_offline_and_returns_leaves_no_spike():
    script = AGENT + """
        cpu1() { echo $1 >/sys/devices/system/cpu/cpu1/online; }
        set_clock 0; start_agent hotplug
        sleep_until 10; cpu1 0
        sleep_until 18; cpu1 1
        sleep_until 26; cpu1 0; cpu1 1
        sleep_until 33; taskset 2 faults 5000
        sleep_until 41; stop_agent
    """
    outputs = run_guest(script, files={"/hotplug.conf": BASE}, smp=2, shift=3)
    windows = windows_of(outputs["hotplug"])
    # The emulated cycle counter runs at 1 GHz on each online CPU, busy or not.
    cpus = [window["metrics"]["cycles"]["value"] / window["seconds"] / 1e9 for window in windows]
    assert all(0.99 < count < 2.02 for count in cpus), cpus
    by_start = {window["start"] % 86400: count for window, count in zip(windows, cpus)}
    assert [round(by_start[start], 1) for start in (4, 12, 20, 32, 36)] == [2, 1, 2, 2, 2]
    assert total(windows[-2:], "page_faults") == pytest.approx(5000, abs=600)
    assert column(windows, "cycles")[-1] == "exact"


@pytest.mark.slow
def test_the_nmi_watchdog_is_planned_for_and_is_no_rival():
    # This kernel's watchdog uses no counter, so a pinned one stands in, and a file says it is on.
    script = AGENT + """
        mkdir /knobs; echo 1 >/knobs/nmi_watchdog; mount --bind /knobs /proc/sys/kernel
        rival pinned 1 60 >/dev/null &
        set_clock 0; start_agent default; sleep_until 13; stop_agent
        set_clock 0; start_agent full; sleep_until 13; stop_agent
    """
    full = BASE + 'counters { presets = { "ipc" }\n' + "".join(
        f'event e{index} {{ spec = "INST_RETIRED" }}\n' for index in range(5)) + "}"
    outputs = run_guest(script, files={"/default.conf": BASE, "/full.conf": full}, shift=3)
    assert set(column(windows_of(outputs["default"]), "ipc")) == {"exact"}
    assert min(column(windows_of(outputs["full"]), "e4", "coverage")) > 0.5
    assert set(column(windows_of(outputs["full"]), "e4")) == {"scaled"}
    assert b"backing off" not in outputs["default.log"] + outputs["full.log"]


@pytest.mark.slow
def test_a_cpu_that_libpfm4_does_not_know_gets_cycles_and_what_sysfs_offers():
    script = AGENT + """
        perfgauge events --json >events
        set_clock 0; start_agent unknown
        sleep_until 9; counted_loop 100000000
        sleep_until 13; stop_agent
    """
    config = BASE + 'counters { event retired { spec = "inst_retired:u" } }'
    outputs = run_guest(script, files={"/unknown.conf": config}, cpu="max,pauth=off", shift=3)
    assert not [event for event in json.loads(outputs["events"]) if "arm_" in event["name"]]
    metrics = windows_of(outputs["unknown"])[2]["metrics"]
    assert 100_000_000 < metrics["retired"]["value"] < 102_000_000  # with the shell's and ours
    assert metrics["cycles"]["value"] == pytest.approx(4e9, rel=0.005)
