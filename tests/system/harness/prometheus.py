"""A real Prometheus and node_exporter on loopback, and reading a page without either."""

import json
import re
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from .network import free_port, is_bound
from .paths import require_program
from .process import Daemon
from .product import run

_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def fetch(address, path="/metrics"):
    """Returns the text at http://ADDRESS/PATH, past any proxy of the environment."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}{path}", timeout=10) as answer:
        return answer.read().decode()


def samples(page, name):
    """Returns [(labels, value)] for one metric of a page."""
    found = (_SAMPLE.fullmatch(line) for line in page.split("\n") if line.startswith(name))
    return [({key: re.sub(r"\\(.)", r"\1", text) for key, text in _LABEL.findall(match[2] or "")},
             float(match[3])) for match in found if match[1] == name]


def check_page(page):
    """Fails unless `promtool check metrics` has nothing to say."""
    run([require_program("promtool"), "check", "metrics"], input=page)


class Prometheus(Daemon):
    """Scrapes targets such as "127.0.0.1:20001" each second, as the job "perfgauge"."""

    def __init__(self, folder, targets, rule_files=(), job="perfgauge"):
        home = Path(tempfile.mkdtemp(prefix="prometheus-", dir=folder))
        self.address = f"127.0.0.1:{free_port()}"
        # JSON is YAML.
        (home / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": list(targets)}]}]}))
        super().__init__([require_program("prometheus"), f"--config.file={home}/prometheus.yml",
                          f"--storage.tsdb.path={home}/data", "--log.level=warn",
                          f"--web.listen-address={self.address}"])
        try:
            self.wait_until(self._is_ready, "Prometheus to be ready")
        except BaseException:
            self.close()
            raise

    def _is_ready(self):
        try:
            return fetch(self.address, "/-/ready")
        except OSError:
            return False

    def api(self, path, **parameters):
        """Returns the data of /api/v1/PATH."""
        try:
            text = fetch(self.address, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        except urllib.error.HTTPError as refusal:
            raise AssertionError(f"{parameters}: {refusal.read().decode()}") from None
        return json.loads(text)["data"]

    def query(self, expression, **parameters):
        """Returns [(labels, value)] of an instant vector; time=EPOCH asks about the past."""
        result = self.api("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def value(self, expression, **parameters):
        """Returns the value of a query's only series, or None if it has none."""
        result = self.query(expression, **parameters)
        assert len(result) <= 1, f"{expression} has several series: {result}"
        return result[0][1] if result else None

    def wait_for(self, expression):
        """Returns a query's result once it has one. The first scrape comes after about 5 s."""
        return self.wait_until(lambda: self.query(expression), f"a result of {expression}")


class NodeExporter(Daemon):
    """Serves the *.prom files of a folder, and nothing else, as the user nobody."""

    def __init__(self, folder):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        super().__init__([require_program("prometheus-node-exporter"),
                          "--collector.disable-defaults", "--collector.textfile",
                          f"--collector.textfile.directory={folder}",
                          f"--web.listen-address={self.address}"],
                         user=65534, group=65534, extra_groups=[])
        self.wait_until(lambda: is_bound("tcp", port), "node_exporter to listen")
