"""`doctor --selftest` passes what is right, fails what is planted wrong, and admits doubt."""

import json
import os

import pytest

from harness.guest import run_guest
from harness.wait import wait_for

PAGE_BYTES = os.sysconf("SC_PAGESIZE")
PRESETS = ("system", "ipc", "cache", "branch", "flops", "memory", "energy")


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.fixture
def selftest(product, config, workdir):
    """selftest({preset: its source}, ...) runs with those sources alone and returns the report."""
    def run(sources, settings="", counters="", **options):
        lacking = 'absent = "left out here"'
        write_tree(workdir, {"presets/own.conf": "\n".join(
            f'source "planted {name}" {{ preset = {name}\n{sources.get(name, lacking)} }}'
            for name in PRESETS)})
        config.write(f'{settings}\ncounters {{ preset_dir = "{workdir}/presets"\n{counters} }}')
        result = product.run("doctor", "--selftest", "-c", config, "--json", **options)
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["ok"] else 1)
        return report

    return run


def checks_of(report, name):
    return [check for check in report["checks"] if check["name"] == name]


def verdicts_of(report, name):
    return [check["verdict"] for check in checks_of(report, name)]


def faults_times(factor):
    return {"system": 'event faults { spec = "page-faults" }\n'
                      f'derived page_faults {{ formula = "faults * {factor}" }}'}


def test_the_kernels_counts_pass(product, config):
    # Only the software events are judged here, whatever else the machine has.
    config.write('counters { event minor { spec = "minor-faults" } }')
    judged = ["cpu_seconds", "page_faults", "context_switches"]
    judged += ["cpu_migrations"] * (len(os.sched_getaffinity(0)) > 1)

    def conclusive():
        result = product.run("doctor", "--selftest", "-c", config, status=None)
        rows = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()
                if len(line.split()) > 1}
        return all(rows[name] != "inconclusive" for name in judged) and (result, rows)

    result, rows = wait_for(conclusive, "a run in which the node was otherwise quiet", 60)
    assert {name: rows[name] for name in judged} == dict.fromkeys(judged, "ok"), result.stdout
    assert rows["minor"] == "shown"
    assert result.returncode == ("wrong" in rows.values())
    assert "page faults on CPU" in result.stderr


@pytest.mark.parametrize("factor", [2, 0.5])
def test_a_count_that_is_off_by_two_fails(selftest, factor):
    def conclusive():
        report = selftest(faults_times(factor), status=None)
        return verdicts_of(report, "page_faults") != ["inconclusive"] and report

    report = wait_for(conclusive, "a run in which the node was otherwise quiet", 60)
    (check,) = checks_of(report, "page_faults")
    assert (report["ok"], check["verdict"]) == (False, "wrong")
    assert check["ratio"] == pytest.approx(factor, rel=0.05)
    (lacking,) = checks_of(report, "flops")
    assert (lacking["verdict"], lacking["detail"]) == ("absent", "left out here")


@pytest.mark.slow
def test_a_busy_node_is_inconclusive(selftest, loads):
    loads.start("faults", 10**9)
    assert verdicts_of(selftest(faults_times(1)), "page_faults") == ["inconclusive"]


@pytest.mark.busy_ok
def test_a_name_from_a_preset_that_is_not_listed_is_no_error(selftest):
    report = selftest({}, counters='presets = { "system" }\nevent flops { spec = "busy-time" }')
    assert verdicts_of(report, "flops") == ["shown"]


def mock_memory(workdir, cpus):
    """A memory controller that counts page faults, with one socket for each of the CPUs."""
    cpu_list = ",".join(map(str, cpus))
    pmu = "bus/event_source/devices/planted_imc_0"
    files = {f"{pmu}/type": 1, f"{pmu}/cpumask": cpu_list, f"{pmu}/format/event": "config:0-7",
             "devices/system/cpu/online": cpu_list}
    for socket, cpu in enumerate(cpus):
        files[f"devices/system/cpu/cpu{cpu}/topology/physical_package_id"] = socket
        files[f"devices/system/cpu/cpu{cpu}/cache/index0/size"] = "1024K"
    write_tree(workdir / "sys", files)
    return f'sysfs = "{workdir}/sys"'


@pytest.mark.parametrize("factor, sockets", [pytest.param(1, 2, marks=pytest.mark.slow), (2, 1)])
@pytest.mark.slow
def test_memory_traffic_is_judged_for_each_socket(selftest, workdir, loads, factor, sockets):
    cpus = sorted(os.sched_getaffinity(0))[:sockets]
    # The copy faults on both its source and its target, and only the target is written.
    source = f"""
        event pages {{ spec = "planted_imc/event=2/"  bytes = {PAGE_BYTES} }}
        derived mem_bytes_per_sec {{ formula = "{factor} * pages / seconds" }}
        derived mem_read_bytes_per_sec {{ formula = "{factor} * pages / seconds" }}
        derived mem_write_bytes_per_sec {{ formula = "pages / 2 / seconds" }}"""
    report = selftest({"memory": source}, mock_memory(workdir, cpus), status=int(factor != 1),
                      env={**os.environ, "LD_PRELOAD": str(loads.path("shim_cold_memory"))})
    verdict = "ok" if factor == 1 else "wrong"
    for suffix, cpu in [("", cpus[0]), *((f"_socket{n}", cpu) for n, cpu in enumerate(cpus))]:
        read, copy = checks_of(report, f"mem_bytes_per_sec{suffix}")
        assert (read["verdict"], copy["verdict"], read["cpu"]) == (verdict, verdict, cpu)
        assert read["ratio"] == pytest.approx(factor, rel=0.05)
    assert verdicts_of(report, "mem_read_bytes_per_sec") == [verdict]
    assert verdicts_of(report, "mem_write_bytes_per_sec") == ["ok"]


@pytest.mark.slow
def test_power_must_be_plausible_and_rise(selftest):
    report = selftest({"energy": """
        event busy { spec = "busy-time" }
        derived package_watts { formula = "50 + 20 * busy / seconds" }
        derived dram_watts { formula = "100000 + busy" }"""}, status=1)
    assert verdicts_of(report, "package_watts") == ["ok"]
    assert verdicts_of(report, "dram_watts") == ["wrong"]


@pytest.mark.slow
def test_the_other_loads_run_and_fail_a_counter_of_something_else(selftest):
    busy = 'event busy { spec = "busy-time" }\n'
    report = selftest({"flops": busy + 'derived flops { formula = "busy" }',
                       "branch": busy + 'derived branch_misses { formula = "busy" }'}, status=1)
    checks = checks_of(report, "flops") + checks_of(report, "branch_misses")
    assert len(checks) >= 3
    assert all(check["verdict"] == "wrong" and check["expected"] > 1e5 for check in checks)


@pytest.mark.slow
@pytest.mark.busy_ok
def test_the_guests_instructions_agree_and_its_dead_events_are_flagged():
    outputs = run_guest("perfgauge doctor --selftest --json >report || echo $? >status", shift=3,
                        files={"/etc/perfgauge/presets/own.conf": """
        source "a cache event that the emulator lacks" { preset = cache
          event llc_misses { spec = "L1D_CACHE_REFILL" } }"""},
                        config='counters { event l1d { spec = "L1D_CACHE" } }')
    report = json.loads(outputs["report"])
    (instructions,) = checks_of(report, "instructions")
    assert instructions["verdict"] == "ok"
    assert instructions["ratio"] == pytest.approx(1, abs=0.02)
    # The emulated cycle counter runs on while the CPU idles.
    assert verdicts_of(report, "cycles") == ["inconclusive"]
    assert verdicts_of(report, "llc_misses") == ["wrong"]
    assert verdicts_of(report, "l1d") == ["silent"]
    assert outputs["status"] == b"1\n"
