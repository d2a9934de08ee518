"""The shipped reports through ganglia-web's graph.php, and the RRD files that a host costs.

Cluster "test" has real agents, on mock trees whose events count nanoseconds. Cluster "planted" gets
exact values from gmetric, for what no load can hold steady.
"""

import contextlib
import csv
import json
import os
import statistics
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.config import Config
from harness.ganglia import Gmetad, Gmond, module_block
from harness.ganglia_web import GangliaWeb
from harness.paths import SOURCE, require_program
from harness.product import Loads, run
from harness.sysfs import CPU_CLOCK, Tree, shim_environment
from harness.wait import wait_for

pytestmark = pytest.mark.slow

SHIPPED = SOURCE / "conf/ganglia"
GMETAD_SETTINGS = (SHIPPED / "gmetad.conf").read_text()
REPORTS = sorted(path.stem for path in (SHIPPED / "web/graph.d").glob("*_report.php"))
MOST_RRDS = 48
CHANNELS = 3
SOCKET_BYTES = CHANNELS * 64e9  # read in a second, and written too
SOCKET_WATTS = 1e9 * 2 ** -32

# Three times the cycles of the other host, at three times its IPC.
FAST_PRESETS = """
source "fast" {
    preset = ipc
    event tick { spec = "cpu-clock" }
    derived cycles       { formula = "3 * tick" }
    derived instructions { formula = "9 * tick" }
    derived ipc          { formula = "instructions / cycles" }
}
source "few misses" {
    preset = cache
    event tick { spec = "cpu-clock" }
    derived llc_misses { formula = "0.09 * tick" }
    derived llc_mpki   { formula = "1000 * llc_misses / (9 * tick)" }
}
"""
BUS = """
    event bus_mem { spec = "cpu-clock" }
    derived bus_bytes_per_sec { formula = "bus_mem * 64 / seconds"  units = "bytes/sec" }
"""
BARE = """
counters { presets = { "system" } }
profile { frequency = 0 }
jobs { slots = 0 }
alerts { enabled = false }
"""
AWKWARD_NAME = "a::b $(touch pwned) ';`touch pwned`' %s \\"
PLANTED = {
    "one": dict(job1_cores=1.5, job2_cores=0.25, jobs_other_cores=0.5, jobs_system_cores=0.125,
                jobs_unattributed_cores=0, hot1_pct=90, hot2_pct=6, regressions=2, agent_up=1,
                agent_cpu_pct=0.1, agent_rss_bytes=14e6, agent_coverage_pct=100, agent_lost_pct=0,
                page_faults=7000, instructions=4000, cycles=2000, llc_misses=20, llc_mpki=5,
                job1_id="4711", job2_id="(none)", hot1_frame=AWKWARD_NAME, hot2_frame="x" * 300),
    "two": dict(job1_cores=4, job2_cores=0, jobs_other_cores=0, jobs_system_cores=0.25,
                jobs_unattributed_cores=1, hot1_pct=70, hot2_pct=10, regressions=1, agent_up=0,
                agent_cpu_pct=0.3, agent_rss_bytes=16e6, agent_coverage_pct=0, agent_lost_pct=100,
                page_faults=1000, instructions=4000, cycles=2000),
}

SLOW, FAST, BARE_HOST = ({"c": "test", "h": name} for name in ("slow", "fast", "bare"))
ONE = {"c": "planted", "h": "one"}
CLUSTER, PLANTED_CLUSTER, GRID = {"c": "test"}, {"c": "planted"}, {}


def start_node(product, folder, settings="", sockets=1, block="", parameter="", **globals_):
    """A gmond with the module, on a machine where every default preset works."""
    config = Config(folder)
    tree = Tree(folder / "sys", "GenuineIntel-6-6A-6", cpus=max(sockets, 2), sockets=sockets)
    tree.intel_core().ice_lake_imc(CHANNELS).rapl("pkg", "ram")
    config.write(tree.back_with_software(lambda _: CPU_CLOCK).settings + settings)
    shim = shim_environment(Loads(), dict.fromkeys([(0, 0), (0, 1), (4, 0x412e)], CPU_CLOCK), True)
    wrapper = ["env", *(f"{key}={shim[key]}" for key in shim if key.startswith(("SHIM", "LD_")))]
    block += module_block(product.module, config).replace("param ", f"{parameter} param ")
    return Gmond(folder, block, wrapper=wrapper, **globals_)


def plant(gmond, address, host, values):
    for name, value in values.items():
        kind, text = ("string", value) if isinstance(value, str) else ("double", f"{value:.4f}")
        run([require_program("gmetric"), "-c", gmond.conf, "--spoof", f"{address}:{host}",
             "--name", f"perf_{name}", "--type", kind, "--value", text])


@pytest.fixture(scope="module")
def site(product, module_workdir):
    folder = module_workdir
    (folder / "presets").mkdir()
    (folder / "presets/fast.conf").write_text(FAST_PRESETS)
    nodes = {"slow": dict(sockets=2), "bare": dict(settings=BARE),
             "fast": dict(settings=f'counters {{ preset_dir = "{folder}/presets" {BUS} }}')}
    with contextlib.ExitStack() as stack:
        def closing(thing):
            return stack.enter_context(contextlib.closing(thing))

        collector = closing(Gmond(folder, ""))
        block = f"udp_send_channel {{ host = 127.0.0.1  port = {collector.port} }}"
        for number, (name, options) in enumerate(nodes.items(), 2):
            closing(start_node(product, folder / name, block=block, override_hostname=name,
                               override_ip=f"127.0.0.{number}", **options))
        planted = closing(Gmond(folder, 'cluster { name = "planted" }', host_tmax=600))
        for number, (name, values) in enumerate(PLANTED.items(), 2):
            plant(planted, f"127.0.1.{number}", name, values)
        wait_for(lambda: sum("perf_page_faults" in host for host in collector.hosts().values())
                 == len(nodes), "a window from each node")
        second = f'data_source "planted" 1 127.0.0.1:{planted.port}\n'
        gmetad = closing(Gmetad(folder, collector, settings=second + GMETAD_SETTINGS))
        web = closing(GangliaWeb(folder, product.prefix / "share/perfgauge/ganglia/web", gmetad))
        yield SimpleNamespace(web=web, gmetad=gmetad, planted=planted, collector=collector)


def assert_shows(web, report, where, expected, tolerance=1e-6):
    """Waits for the report's latest values. None stands for a series that has no value."""
    def latest():
        return {label: statistics.median_low(values[-3:]) if values else None
                for label, values in web.series(g=f"perf_{report}_report", **where).items()}

    expected = pytest.approx(expected, rel=tolerance)
    with contextlib.suppress(AssertionError):
        wait_for(lambda: latest() == expected, timeout=60, pause=0.5)
        return
    assert latest() == expected


@pytest.fixture(scope="module")
def web(site):
    """The GangliaWeb, once gmetad has made its files."""
    for folder in ("test/__SummaryInfo__", "planted/__SummaryInfo__", "__SummaryInfo__"):
        wait_for((site.gmetad.rrds / folder / "perf_agent_up.rrd").exists, f"RRDs in {folder}")
    return site.web


def assert_picture(web, **query):
    """Set PERFGAUGE_PICTURES to a folder to look at them."""
    picture = web.graph(**query)
    assert picture.startswith(b"\x89PNG") and picture.endswith(b"IEND\xaeB`\x82"), query
    assert min(struct.unpack(">II", picture[16:24])) > 65, query
    if folder := os.environ.get("PERFGAUGE_PICTURES"):
        (Path(folder) / ("-".join(map(str, query.values())) + ".png")).write_bytes(picture)


def command_of(web, report, **query):
    return web.graph(g=f"perf_{report}_report", debug=3, **query).decode()


@pytest.mark.parametrize("report, where, expected", [
    ("ipc", SLOW, {"IPC": 1}),
    ("ipc", FAST, {"IPC": 3}),
    ("ipc", CLUSTER, {"All hosts": (1 + 9) / (1 + 3), "Mean of hosts": 2}),
    ("cache", FAST, {"Last level": 10}),
    ("cache", CLUSTER, {"All hosts": 1000 * (1 + 0.09) / (1 + 9), "Mean of hosts": 505}),
    ("instructions", CLUSTER, {"Instructions": 20e9, "Cycles": 8e9}),
    ("memory", SLOW, {"Reads": 2 * SOCKET_BYTES, "Writes": 2 * SOCKET_BYTES,
                      "All DRAM": 4 * SOCKET_BYTES}),
    ("memory", CLUSTER, {"Reads": 3 * SOCKET_BYTES, "Writes": 3 * SOCKET_BYTES,
                         "All DRAM": 6 * SOCKET_BYTES, "Bus": 2 * 64e9}),
    ("sockets", CLUSTER, {"Socket 0": 4 * SOCKET_BYTES, "Socket 1": 2 * SOCKET_BYTES}),
    ("energy", CLUSTER, {"CPU packages": 3 * SOCKET_WATTS, "DRAM": 3 * SOCKET_WATTS}),
    ("ipc", BARE_HOST, {"No cycle and instruction counters": None}),
    ("memory", BARE_HOST, {"No memory or bus counters": None}),
    ("hot", BARE_HOST, {"No profile": None}),
])
def test_what_the_agents_count_comes_back(web, report, where, expected):
    assert_shows(web, report, where, expected, tolerance=0.03)


@pytest.mark.parametrize("report, where, expected", [
    ("jobs", ONE, {"Slot 1": 1.5, "Slot 2": 0.25, "Other jobs": 0.5, "In no job": 0.125,
                   "Unattributed": 0}),
    ("jobs", PLANTED_CLUSTER, {"Jobs in slots": 5.75, "Other jobs": 0.5, "In no job": 0.375,
                               "Unattributed": 1}),
    ("hot", ONE, {"Rank 1": 90, "Rank 2": 6}),
    ("hot", PLANTED_CLUSTER, {"Mean rank 1": 80, "Mean rank 2": 8}),
    ("regressions", PLANTED_CLUSTER, {"Open": 3}),
    ("kernel", PLANTED_CLUSTER, {"Page faults": 8000}),
    ("agent_cpu", PLANTED_CLUSTER, {"Mean of hosts": 0.2}),
    ("agent_memory", PLANTED_CLUSTER, {"Mean of hosts": 15e6}),
    ("agent_health", PLANTED_CLUSTER, {"Up": 50, "Coverage": 50, "Samples lost": 50}),
    # Only one of the two counts misses, so the ratio of the sums would be half the truth.
    ("cache", PLANTED_CLUSTER, {"All hosts": None, "Mean of hosts": 5}),
])
def test_planted_values_are_added_or_averaged(web, report, where, expected):
    assert_shows(web, report, where, expected)


def test_an_idle_slot_does_not_make_gmetad_round_the_sum(site):
    texts = [line.split(b'"')[3] for line in site.collector.xml().splitlines()
             if line.startswith(b'<METRIC NAME="perf_job4_cores"')]
    assert len(texts) == 2 and all(len(text.partition(b".")[2]) >= 4 for text in texts)


def test_csv_has_the_same_values(web):
    assert_shows(web, "hot", ONE, {"Rank 1": 90, "Rank 2": 6})
    text = web.graph(g="perf_hot_report", csv=1, r="job", jr=-120, **ONE).decode()
    assert {row["Rank 1"] for row in csv.DictReader(text.splitlines())} <= {"90", "NaN"}
    assert ",90,6\n" in text


def test_names_are_shown_only_for_the_present_and_stay_text(web):
    assert "1.50 cores  4711" in command_of(web, "jobs", **ONE)
    assert "(none)" not in command_of(web, "jobs", **ONE)
    assert "4711" not in command_of(web, "jobs", cs="1700000000", ce="1700003600", **ONE)
    assert "cores  4711" not in command_of(web, "jobs", **PLANTED_CLUSTER)
    assert r"a\:\:b $(touch pwned) " in command_of(web, "hot", z="xlarge", **ONE)
    assert_picture(web, g="perf_hot_report", z="xlarge", **ONE)
    assert not (web.root / "pwned").exists()


def test_unsummarized_metrics_are_said_to_be_missing(site, web, workdir, closing):
    gmetad = closing(Gmetad(workdir, site.planted, settings="unsummarized_metrics perf_job1_ "
                            'perf_job2_ perf_hot\nRRAs "RRA:AVERAGE:0.5:1:600"'))
    own = closing(GangliaWeb(workdir, SHIPPED / "web", gmetad))
    wait_for((gmetad.rrds / "planted/__SummaryInfo__/perf_agent_up.rrd").exists, "the sums")
    assert_shows(own, "jobs", PLANTED_CLUSTER,
                 {"Other jobs": 0.5, "In no job": 0.375, "Unattributed": 1})
    assert "unsummarized_metrics" in command_of(own, "jobs", **PLANTED_CLUSTER)
    assert_shows(own, "hot", PLANTED_CLUSTER, {"No sums": None})
    assert "unsummarized_metrics" not in command_of(web, "jobs", **PLANTED_CLUSTER)
    for report in ("perf_jobs_report", "perf_hot_report"):
        assert_picture(own, g=report, z="large", **PLANTED_CLUSTER)


@pytest.mark.parametrize("report", REPORTS)
def test_every_report_renders_everywhere(web, report):
    for where in (SLOW, BARE_HOST, CLUSTER, {"c": "test", "h": "no-such-host"}):
        assert_picture(web, g=report, z="medium", r="job", jr=-60, **where)
    assert_picture(web, g=report, z="small", r="year", **FAST)


def test_the_pages_and_the_view_name_reports_that_render(web):
    included = json.loads((SHIPPED / "web/conf/default.json").read_text())["included_reports"]
    assert {name for name in included if name.startswith("perf_")} <= set(REPORTS)
    view = json.loads((SHIPPED / "web/conf/view_perfgauge.json").read_text())
    assert sorted(item["graph"] for item in view["items"]) == REPORTS
    # An item with no cluster is the grid's, whose RRDs have a step of 15 s.
    assert_shows(web, "ipc", {"c": ""}, {"All hosts": 2.5, "Mean of hosts": 2}, tolerance=0.03)
    assert_shows(web, "energy", GRID, {"CPU packages": 3 * SOCKET_WATTS, "DRAM": 3 * SOCKET_WATTS},
                 tolerance=0.03)
    for item in view["items"]:
        assert_picture(web, g=item["graph"], z=view["default_size"], c="", r="job", jr=-120)


@pytest.mark.parametrize("sockets, parameter, by_socket", [
    (2, "", ["mem_bytes_per_sec", "package_watts", "dram_watts"]),
    (4, "", ["mem_bytes_per_sec"]),
    (7, "", ["mem_bytes_per_sec"]),
    (2, "param socket_metrics { value = 0 }", []),
])
def test_the_default_set_fits_the_cap(product, workdir, closing, sockets, parameter, by_socket):
    gmond = closing(start_node(product, workdir, sockets=sockets, parameter=parameter))
    gmetad = closing(Gmetad(workdir, gmond, settings=GMETAD_SETTINGS))
    catalogue = product.json("metrics", "-c", workdir / "perfgauge.conf")
    expected = {metric["name"] for metric in catalogue
                if metric["kind"] != "text" and "_socket" not in metric["name"]}
    expected |= {f"{name}_socket{n}" for name in by_socket for n in range(sockets)}
    assert len(expected) <= MOST_RRDS

    def files():
        return {path.stem.removeprefix("perf_"): path for path in gmetad.rrds.glob("test/*/*.rrd")
                if path.parent.name != "__SummaryInfo__"}

    # A share of the samples needs some.
    closing(Loads()).start("spin", 2)
    wait_for(lambda: files().keys() >= expected and len(gmetad.rrd_values("perf_dram_watts")) > 1,
             "an RRD for every metric")
    assert files().keys() == expected
    assert files()["dram_watts"].stat().st_size < 71_000
