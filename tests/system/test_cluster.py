"""Eight nodes, a collector, gmetad and Prometheus, through faults.

Node N reports the constant 2^N as `mark`, so a sum of it says exactly which nodes it holds.
"""

import math

import pytest

from harness.cluster import Cluster
from harness.ganglia import module_block
from harness.paths import SOURCE, require_program
from harness.product import run
from harness.prometheus import Prometheus, check_page, fetch
from harness.wait import wait_for

pytestmark = pytest.mark.slow

SIZE = 8
INTERVAL = 2
PATIENCE = 60
RULES = SOURCE / "conf/prometheus/perfgauge.rules.yml"
COUNTERS = ("perf_page_faults", "perf_context_switches", "perf_cpu_seconds")
HEALTH = {f"perf_agent_{name}" for name in
          ("up", "age_sec", "cpu_pct", "rss_bytes", "lost_pct", "coverage_pct", "dropped")}


def mark(node):
    return 2 ** int(node.name.removeprefix("node"))


def endpoint(node):
    return f"{node.address}:9779"


class Watch:
    """Looks at gmetad several times in each of its polls, whatever the test is waiting for."""

    def __init__(self, gmetad, prometheus):
        self.gmetad = gmetad
        self.prometheus = prometheus

    def sums(self):
        sums = self.gmetad.sums()
        assert all(math.isfinite(total) for total, _ in sums.values()), sums
        total, hosts = sums.get("perf_mark", (0, 0))
        assert total == int(total) and int(total).bit_count() == hosts, (total, hosts)
        return sums

    def until(self, condition, what):
        return wait_for(lambda: condition(self.sums()), what, PATIENCE, pause=0.3)

    def until_sums_hold(self, nodes):
        """Planted values, health and real counters, in the XML and then in the summary RRDs."""
        total, count = sum(map(mark, nodes)), len(nodes)

        def are_right(sums):
            hosts = self.gmetad.hosts()
            return (sums.get("perf_mark") == (total, count)
                    and sums.get("perf_agent_up") == (count, count)
                    and all(self._adds_up(sums, hosts, nodes, name) for name in COUNTERS))

        def are_stored(_):
            return all(self.gmetad.summary_rows(name)[-1:] == [pytest.approx((expected, count))]
                       for name, expected in (("perf_mark", total), ("perf_agent_up", count)))

        self.until(are_right, f"the sums of {[node.name for node in nodes]}")
        self.until(are_stored, f"a sum of {total} in the RRDs")

    def until_prometheus_agrees(self, nodes, absent=()):
        def addresses(expression):
            return {labels["instance"] for labels, _ in self.prometheus.query(expression)}

        def agrees(sums):
            return (addresses("up == 1") == set(map(endpoint, nodes))
                    and addresses("up == 0") == set(map(endpoint, absent))
                    and addresses('ALERTS{alertname="PerfgaugeDown"}') == set(map(endpoint, absent))
                    and self.prometheus.value("sum(perfgauge_site_mark)") == sums["perf_mark"][0])

        def has_the_same_counts(_):
            hosts = self.gmetad.hosts()
            return all(hosts[node.name]["perf_page_faults"].value in self._window_faults(node)
                       for node in nodes)

        self.until(agrees, f"Prometheus to have just {[node.name for node in nodes]}")
        self.until(has_the_same_counts, "Ganglia's page faults among those of Prometheus")

    def _window_faults(self, node):
        query = f'perfgauge_page_faults_total{{instance="{endpoint(node)}"}}[15s]'
        totals = [float(value) for series in self.prometheus.api("query", query=query)["result"]
                  for _, value in series["values"]]
        return {later - earlier for earlier, later in zip(totals, totals[1:])} - {0}

    @staticmethod
    def _adds_up(sums, hosts, nodes, name):
        own = [hosts.get(node.name, {}).get(name) for node in nodes]
        return (all(metric and metric.value > 0 for metric in own) and sums.get(name)
                == pytest.approx((sum(metric.value for metric in own), len(nodes)), rel=1e-3))


def descriptions(collector):
    """All that the collector knows of the health metrics and of one measurement, but values."""
    return {host: {name: (metric.extra, metric.attributes["UNITS"], metric.attributes["TYPE"])
                   for name, metric in metrics.items() if name in HEALTH | {"perf_page_faults"}}
            for host, metrics in collector.hosts().items()}


def test_sums_are_right_through_death_cut_and_restart(workdir, product, closing, start_gmetad):
    cluster = Cluster(workdir, product.module, SIZE, closing)
    nodes = cluster.nodes
    collector = cluster.start_collector()
    prometheus = closing(Prometheus(workdir, map(endpoint, nodes), [RULES]))
    watch = Watch(start_gmetad(collector, step=INTERVAL), prometheus)
    for node in nodes:
        node.config.write(f'counters {{ derived mark {{ formula = "{mark(node)}" }} }}\n'
                          f'prometheus {{ listen = "{endpoint(node)}" }}', INTERVAL)
        cluster.start_node(node)
    watch.until_sums_hold(nodes)
    watch.until_prometheus_agrees(nodes)
    check_page(fetch(endpoint(nodes[0])))
    run([require_program("promtool"), "check", "rules", RULES])
    described = descriptions(collector)
    assert {host: set(metrics) for host, metrics in described.items()} == {
        node.name: HEALTH | {"perf_page_faults"} for node in nodes}
    assert set(described["node0"]["perf_page_faults"][0]) == {"GROUP", "TITLE"}

    dead, cut = nodes[2], nodes[5]
    rest = [node for node in nodes if node not in (dead, cut)]
    dead.kill()
    cut.cut_off()
    watch.until_sums_hold(rest)
    watch.until_prometheus_agrees(rest, absent=(dead, cut))

    collector.stop()
    watch.until(lambda _: "got no answer" in watch.gmetad.log, "gmetad to miss the collector")
    collector = cluster.start_collector()
    of_rest = {node.name: described[node.name] for node in rest}
    watch.until(lambda _: descriptions(collector) == of_rest, "the metadata at the new collector")
    watch.until_sums_hold(rest)

    cluster.start_node(dead)
    cut.reconnect()
    watch.until_sums_hold(nodes)
    watch.until(lambda _: descriptions(collector) == described, "the metadata of all nodes")
    watch.until_prometheus_agrees(nodes)
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}

    for name in ("perf_mark", "perf_agent_up", *COUNTERS):
        rows = watch.gmetad.summary_rows(name)
        assert len(rows) > 5 and all(math.isfinite(total) for total, _ in rows), (name, rows)


@pytest.mark.parametrize("value", ["0", "55s", "3601"])
def test_a_bad_spread_is_named_and_gmond_goes_on(product, config, start_gmond, value):
    gmond = start_gmond(module_block(product.module, config).replace(
        "param config", f'param spread {{ value = "{value}" }}  param config'))
    gmond.wait_value("perf_page_faults")
    assert f'param spread is ignored: "{value}" is not a whole number of seconds' in gmond.log
