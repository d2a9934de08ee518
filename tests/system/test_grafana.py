"""Every query of the Grafana dashboard, on a real Prometheus that scrapes two real agents.

Time stands in for the cores' events, at another rate on each node. Only the first has memory
controllers, which count page faults.
"""

import json
import math
import os
import re
import time

import pytest

from harness.cgroups import Cgroups, move
from harness.config import Config
from harness.jobs import new_id
from harness.network import free_port
from harness.paths import SOURCE
from harness.prometheus import Prometheus, check_page, fetch
from harness.sysfs import NEVER_COUNTS, PAGE_FAULTS, Tree

DASHBOARD = json.loads((SOURCE / "conf/grafana/perfgauge.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
RULES = SOURCE / "conf/prometheus/perfgauge.rules.yml"
BYTES_PER_FAULT = 3 * 64


def test_panels_have_a_place_of_their_own_and_follow_both_variables():
    cells = [(x, y) for at in (panel["gridPos"] for panel in DASHBOARD["panels"])
             for x in range(at["x"], at["x"] + at["w"]) for y in range(at["y"], at["y"] + at["h"])]
    assert len(cells) == len(set(cells)) and max(cells)[0] == 23
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])
    for panel in PANELS:
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            assert not re.search(r'perfgauge_\w+\b(?!\{instance=~"\$instance")', target["expr"])


def ask_all(prometheus, instance, moment):
    """{(panel's title, legend as Grafana would fill it in): value}. No query may be empty."""
    answers = {}
    for panel in PANELS:
        for target in panel["targets"]:
            query = target["expr"].replace("$instance", instance)
            assert prometheus.query(query, time=moment), f"{panel['title']}: {query} has no result"
            # On a busy machine the planted loads need not be among the top ten.
            result = prometheus.query(query.replace("topk(10,", "topk(1000,"), time=moment)
            for labels, number in result:
                assert math.isfinite(number) and number >= 0, f"{panel['title']}: {result}"
                legend = re.sub(r"\{\{(\w+)\}\}", lambda name: labels.get(name[1], ""),
                                target.get("legendFormat", ""))
                answers[panel["title"], legend] = number
    return answers


def start_node(start_agent, folder, cycles, ipc, mpki, is_first=False):
    tree = Tree(folder / "sys", "GenuineIntel-6-6A-6", cpus=os.cpu_count())
    if is_first:
        tree.cpumask = str(min(os.sched_getaffinity(0)))
        tree.ice_lake_imc(3).rapl("pkg", "ram").back_with_software(
            lambda alias: NEVER_COUNTS if "write" in alias else PAGE_FAULTS)
    (folder / "presets").mkdir()
    (folder / "presets/planted.conf").write_text(f"""
        source "planted cycles" {{
            preset = ipc  event tick {{ spec = "cpu-clock" }}
            derived cycles {{ formula = "{cycles} * tick" }}
            derived instructions {{ formula = "{cycles * ipc} * tick" }} }}
        source "planted misses" {{
            preset = cache  event tick {{ spec = "cpu-clock" }}
            derived llc_misses {{ formula = "{cycles * ipc * mpki / 1000} * tick" }} }}""")
    address = f"127.0.0.1:{free_port()}"
    rule = 'rule always { metric = "agent_up"  above = 0.5  duration = "1s" }' * is_first
    start_agent(config=Config(folder).write(f"""{tree.settings}profile {{ frequency = 499 }}
        counters {{ preset_dir = "{folder}/presets" }}  alerts {{ {rule} }}
        prometheus {{ listen = "{address}"  top_jobs = 100  top_frames = 100 }}"""))
    return address


def good_moment(prometheus):
    """Now, once its scrapes are stored; or None if a node lacks the planted function."""
    moment = time.time()
    prometheus.wait_for(f"min(timestamp(up)) > {moment}")
    hot = prometheus.query('perfgauge_hot_function_ratio{function="share_seventy"}', time=moment)
    return moment if len(hot) == 2 else None


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_every_query_gives_the_planted_answer(start_agent, workdir, loads, closing):
    nodes = [start_node(start_agent, workdir / "a", cycles=1, ipc=2, mpki=5, is_first=True),
             start_node(start_agent, workdir / "b", cycles=3, ipc=0.5, mpki=20)]
    prometheus = closing(Prometheus(workdir, nodes, [RULES]))
    cgroups = closing(Cgroups(2))
    solver, faulter = new_id(), new_id()
    move(loads.start("split", user=65534).pid, cgroups.make(f"slurm/uid_65534/job_{solver}"))
    first_cpu = {min(os.sched_getaffinity(0))}
    move(loads.start("faults", 10**10, preexec_fn=lambda: os.sched_setaffinity(0, first_cpu)).pid,
         cgroups.make(f"slurm/uid_0/job_{faulter}"))
    prometheus.wait_for(f'count(count_over_time(perfgauge_job_cpu_cores{{job_id="{faulter}"}}[1m])'
                        " > 3) == 2")
    [(alert, _)] = prometheus.wait_for('ALERTS{alertname="PerfgaugeRegression", rule="always"}')
    assert (alert["instance"], alert["alertstate"]) == (nodes[0], "firing")
    check_page(fetch(nodes[0]))

    moment = prometheus.wait_until(lambda: good_moment(prometheus), "both nodes to see the load")
    both = ask_all(prometheus, ".+", moment)
    one = ask_all(prometheus, nodes[0], moment)
    print(both, one, sep="\n")

    def raw(expression):
        return prometheus.value(expression, time=moment)

    assert (both["Nodes reporting", ""], one["Nodes reporting", ""]) == (2, 1)
    assert both["Open regressions", ""] >= 1
    assert both["Regressions", ""] / 1000 == pytest.approx(moment, abs=600)
    assert both["Jobs running", ""] >= 4

    faults = one["Page faults", "all"]
    traffic = both["Memory traffic", "all"]
    assert 0.2 * faults < traffic / BYTES_PER_FAULT < 1.05 * faults
    assert both["Memory traffic", "reads"] == pytest.approx(traffic)
    assert both["Memory traffic", "writes"] == 0
    assert both["Busiest sockets", f"{nodes[0]} socket 0"] == pytest.approx(traffic)
    assert both["Power", ""] == pytest.approx(traffic / BYTES_PER_FAULT * 2**-32, rel=0.05)

    # The means of the nodes' ratios would be 1.25 and 12.5.
    ipc = "Instructions per cycle", "IPC"
    mpki = "Cache misses per 1,000 instructions", "MPKI"
    assert (one[ipc], one[mpki]) == pytest.approx((2, 5), rel=0.02)
    assert (both[ipc], both[mpki]) == pytest.approx((3.5 / 4, 40 / 3.5), rel=0.04)
    job_ipc = "Instructions per cycle of the largest jobs", f"{solver} nobody"
    assert one[job_ipc] == pytest.approx(2)
    assert 0.5 < both[job_ipc] < 1.25

    assert both["Largest jobs", f"{solver} nobody"] == pytest.approx(
        raw(f'sum(perfgauge_job_cpu_cores{{job_id="{solver}"}})'))
    assert 0.01 < one["Largest jobs", f"{solver} nobody"] < 1.1
    by_user = sum(cores for (title, _), cores in both.items() if title == "CPU by user")
    assert by_user == pytest.approx(both["Busy cores", ""], rel=0.05)

    hottest = "Hottest functions", "share_seventy [split]"
    shares = [raw(f'perfgauge_hot_function_ratio{{function="share_seventy", instance="{node}"}}')
              for node in nodes]
    assert one[hottest] == pytest.approx(shares[0])
    assert min(shares) - 1e-9 <= both[hottest] <= max(shares) + 1e-9
    assert 0 < both["Agent CPU", "mean"] <= both["Agent CPU", "highest"] < 1
    assert 1e6 < both["Agent memory", "mean"] <= both["Agent memory", "highest"] < 1e9

    [variable] = [item for item in DASHBOARD["templating"]["list"] if item["type"] == "query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert prometheus.api(f"label/{label}/values", **{"match[]": metric}) == sorted(nodes)

    # The rules' own tests make their series up, so they would not notice a wrong name.
    known = set(prometheus.api("label/__name__/values"))
    assert set(re.findall(r"perfgauge_\w+", RULES.read_text())) <= known
