"""The names that scripts are written against. A release may add to them, and changes none."""

import re

import pytest

pytestmark = pytest.mark.busy_ok

SOURCE = "--since --at --for --job"
OPTIONS = {
    "agent": "--print --count", "doctor": "", "status": "", "events": "--encode", "metrics": "",
    "pause": "--for", "top": f"{SOURCE} --by --mine --limit", "jobs": "", "job": "",
    "history": "--since", "export": f"{SOURCE} --format -o", "report": f"{SOURCE} -o",
    "record": "-o --name --event --frequency --duration --until-entry --pid --job", "stop": "",
    "alerts": "--nagios", "diff": "--fail-over", "detect": "", "reload": "",
}

SECTIONS = """
sysfs = "/sys"
counters {
  presets = { "system", "ipc", "cache", "memory", "energy", "branch", "flops" }
  event bus_mem { spec = "BUS_TRAN_MEM" }
  derived bus_bytes_per_sec { formula = "bus_mem * 64 / seconds"  units = "bytes/sec" }
}
profile { event = "cpu-clock"  frequency = 19  top = 5 }
jobs    { slots = 4  rule batch { cgroup = "/batch/([^/]+)" } }
history { max_size = "256M" }
statsd  { address = "udp://127.0.0.1:8125"  dialect = "plain"  prefix = "perf.%h" }
prometheus { listen = "127.0.0.1:9779" }
"""

METRICS = {
    "count": "cpu_seconds page_faults major_faults context_switches cpu_migrations cycles "
             "instructions llc_misses branch_misses bus_mem",
    "gauge": "ipc llc_mpki flops mem_bytes_per_sec mem_read_bytes_per_sec mem_write_bytes_per_sec "
             "package_watts dram_watts bus_bytes_per_sec hot1_pct hot5_pct jobs_running job1_cores "
             "job4_cores regressions agent_up agent_age_sec agent_cpu_pct agent_rss_bytes "
             "agent_lost_pct agent_coverage_pct",
    "text": "hot1_frame hot5_frame job1_id job4_id regression_text",
}


@pytest.mark.parametrize("verb", OPTIONS)
def test_each_verb_keeps_its_options(product, verb):
    lines = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", product.run(verb, "--help").stdout, re.M)
    offered = {option for line in lines for option in line}
    assert {"-c", "--json", *OPTIONS[verb].split()} <= offered


def test_the_config_keeps_its_keys_and_the_metrics_their_names_and_kinds(product, config):
    catalogue = product.json("metrics", "-c", config.write(SECTIONS))
    promised = {(name, kind) for kind, names in METRICS.items() for name in names.split()}
    assert promised <= {(metric["name"], metric["kind"]) for metric in catalogue}


def test_diff_and_detect_keep_their_fields(product, workdir):
    before, after, series = workdir / "a.folded", workdir / "b.folded", workdir / "ipc.csv"
    before.write_text("main;solve 9000\nmain;assemble 2100\n")
    after.write_text("main;solve 9000\nmain;assemble 6300\n")
    diff = product.json("diff", before, after, "--fail-over", 10, status=5)
    first = diff["functions"][0]
    assert diff["regression"] is True
    assert (first["function"], first["verdict"]) == ("assemble", "slower")
    assert first["after"] == pytest.approx(3 * first["before"])

    series.write_text("".join(f"{1766631600 + 60 * i},{(1.9 if i < 300 else 1.4) + i % 7 / 1000}\n"
                              for i in range(400)))
    [shift] = product.json("detect", series)
    assert shift["time"] == 1766631600 + 60 * 300 < shift["detected_at"]
    assert (shift["before"], shift["after"]) == pytest.approx((1.9, 1.4), abs=0.01)
