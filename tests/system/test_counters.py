"""Counters through the real kernel, with software events standing in for hardware ones."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.agent import total
from harness.paths import require_program
from harness.sysfs import CPU_CLOCK, shim_environment
from harness.usage import StolenTime

HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("cpu*")) or any(
    Path("/sys/bus/event_source/devices").glob("*/cpus"))


def test_planted_work_is_counted_on_every_cpu_and_then_reads_idle(start_agent, config, loads):
    config.write('counters { event minor { spec = "perf::PERF_COUNT_SW_PAGE_FAULTS_MIN" }\n'
                 '  event in_kernel { spec = "page-faults:k" } }')
    agent = start_agent()
    cpus = sorted(os.sched_getaffinity(0))
    planted = {cpus[0]: 200_000, cpus[-1]: 400_000}

    def plant():
        for cpu, count in planted.items():
            loads.run("faults", count, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))

    windows = agent.windows_during(plant)
    for name in ("page_faults", "minor"):
        assert total(windows, name) == pytest.approx(sum(planted.values()), rel=0.02)
        assert {(window["metrics"][name]["state"], window["metrics"][name]["coverage"])
                for window in windows} == {("exact", 1.0)}
    assert total(windows, "in_kernel") < 2000
    assert total([agent.window()], "page_faults") < 5000


def test_formulas_give_a_value_or_say_why_not(start_agent, config, loads):
    config.write("""counters {
        event never { spec = "emulation-faults" }
        event absent { spec = "no_such_pmu/event=1/" }
        derived bytes_per_sec { formula = "page_faults * 4096 / seconds"  units = "bytes/sec" }
        derived megabytes { formula = "bytes_per_sec * seconds / 1e6" }
        derived by_zero { formula = "page_faults / never" }
        derived of_absent { formula = "page_faults + 0 * absent" } }""")
    windows = start_agent().windows_during(lambda: loads.run("faults", 250_000))
    assert total(windows, "megabytes") == pytest.approx(1024, rel=0.02)
    metrics = windows[0]["metrics"]
    assert metrics["bytes_per_sec"]["value"] == pytest.approx(
        metrics["page_faults"]["value"] * 4096 / windows[0]["seconds"], rel=1e-5)
    assert [(metrics[name]["value"], metrics[name]["state"])
            for name in ("never", "by_zero", "of_absent")] == [
        (0, "exact"), (None, "undefined"), (None, "unsupported")]


def test_a_counter_that_barely_moves_on_a_busy_node_is_not_believed(start_agent, config, loads):
    config.write('counters { presets = { "ipc" } }')
    loads.start("spin", 60)
    agent = start_agent(env=shim_environment(loads, {(0, 0): CPU_CLOCK, (0, 1): (1, 3)}))
    metrics = [agent.window() for _ in range(2)][-1]["metrics"]
    assert [metrics[name]["state"] for name in ("cycles", "instructions", "ipc")] == [
        "exact", "not_counting", "not_counting"]


@pytest.mark.slow
def test_an_excluded_cpu_gets_no_open_and_its_work_is_left_out(start_agent, config, workdir, loads):
    kept, excluded = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    if kept == excluded:
        pytest.skip("this needs two CPUs")
    (workdir / "sys/devices/system/cpu").mkdir(parents=True)
    (workdir / "sys/devices/system/cpu/isolated").write_text(f"{excluded}\n")
    config.write(f'sysfs = "{workdir}/sys"  exclude_cpus = isolated')
    trace = workdir / "trace"
    agent = start_agent(wrapper=[require_program("strace"), "-f", "--seccomp-bpf", "-o", trace,
                                 "-e", "trace=perf_event_open"])

    def plant():
        loads.run("faults", 300_000, preexec_fn=lambda: os.sched_setaffinity(0, {kept}))
        loads.run("faults", 100_000, preexec_fn=lambda: os.sched_setaffinity(0, {excluded}))

    assert total(agent.windows_during(plant), "page_faults") == pytest.approx(300_000, rel=0.02)
    opens = re.findall(r"^(\d+) +perf_event_open\(.*}, -1, (\d+),", trace.read_text(), re.MULTILINE)
    assert len({pid for pid, _ in opens}) == 2  # the agent and the profiler
    assert str(excluded) not in {cpu for _, cpu in opens}


def test_cpu_seconds_is_busy_time(start_agent, loads):
    agent = start_agent()
    before, stolen = os.times(), StolenTime()
    windows = agent.windows_during(lambda: loads.run("spin", 1.5))
    used = sum(os.times()[2:4]) - sum(before[2:4])
    assert used - 0.1 < total(windows, "cpu_seconds") < used + 0.4 + stolen.most_seconds()


@pytest.mark.slow
def test_windows_end_on_multiples_of_the_interval(start_agent, config):
    config.write(interval=2)
    agent = start_agent("--count", 2)
    first, second = agent.window(), agent.window()
    assert agent.process.wait(timeout=5) == 0
    assert second["start"] % 2 == 0
    assert second["start"] == round(first["start"] + first["seconds"])
    assert second["seconds"] == pytest.approx(2, abs=0.25)


@pytest.mark.slow
def test_a_stopped_agent_loses_no_count(start_agent, loads):
    agent = start_agent()

    def plant_while_stopped():
        agent.process.send_signal(signal.SIGSTOP)
        loads.run("faults", 300_000)
        loads.run("spin", 1.5)
        agent.process.send_signal(signal.SIGCONT)

    windows = agent.windows_during(plant_while_stopped)
    assert windows[0]["seconds"] > 1.5
    assert total(windows, "page_faults") == pytest.approx(300_000, rel=0.02)


@pytest.mark.busy_ok
def test_an_unsupported_event_loses_only_its_own_metric_and_is_told_once(start_agent, config):
    # A Pentium 4 event: libpfm4 knows it, so it is no mistake in a shared config.
    config.write('counters { event old { spec = "netburst::instr_retired" } }'
                 if os.uname().machine == "x86_64" else "")
    agent = start_agent()
    metrics = [agent.window() for _ in range(2)][-1]["metrics"]
    assert metrics["page_faults"]["state"] == "exact"
    if "old" in metrics:
        assert (metrics["old"]["value"], metrics["old"]["state"]) == (None, "unsupported")
        assert agent.log.count("without old") == 1
    assert agent.log.count("no hardware counters") == (0 if HAS_PMU else 1)
    assert (metrics["ipc"]["state"] == "unsupported") != HAS_PMU
    assert metrics["hot1_pct"]["value"] is not None


@pytest.mark.slow
@pytest.mark.busy_ok
@pytest.mark.parametrize("absent", ["cycles", "instructions", "branch_misses"])
def test_an_event_that_the_kernel_lacks_takes_no_other_along(start_agent, config, loads, absent):
    codes = {"cycles": (0, 0), "instructions": (0, 1), "branch_misses": (0, 5)}
    no_such_software_event = (1, 999)
    config.write('counters { presets = { "ipc", "branch" }\n'
                 '  derived missed { formula = "branch_misses / instructions" } }')
    stand_ins = {**dict.fromkeys(codes.values(), CPU_CLOCK), codes[absent]: no_such_software_event}
    metrics = start_agent(env=shim_environment(loads, stand_ins)).window()["metrics"]
    assert {name: metrics[name]["state"] for name in codes} == {
        **dict.fromkeys(codes, "exact"), absent: "unsupported"}
    assert (metrics["ipc"]["state"] == "exact") == (absent == "branch_misses")
    assert (metrics["missed"]["state"] == "exact") == (absent == "cycles")


@pytest.mark.busy_ok
def test_the_agent_writes_no_sample_file_and_no_sysctl(product, config, workdir, start_agent):
    trace = workdir / "trace"
    agent = start_agent("--count", 1, wrapper=[
        require_program("strace"), "-f", "-o", trace, "-e", "trace=open,openat,creat"])
    agent.window()
    assert agent.process.wait(timeout=10) == 0
    opens = trace.read_text().splitlines()
    written = {line.split('"')[1] for line in opens if "O_WRONLY" in line or "O_RDWR" in line}
    history = {path for path in written if path.startswith(f"{config.state_dir}/history.db")}
    baselines = {path for path in written if "/state/alerts.state" in path}
    assert written - history - baselines == {"/dev/null", f"{config.socket}.lock"}
    assert not [line for line in opens if "/msr" in line and "/dev/" in line]
