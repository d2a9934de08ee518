"""Real gmond and gmetad, each on a config of its own."""

import math
import os
import shutil
import signal
import tempfile
from pathlib import Path

from .ganglia_xml import parse_hosts, parse_metrics, parse_sums
from .network import free_port, is_bound, read_port
from .paths import require_program
from .process import Daemon, configured_from, end_configured_from, is_alive
from .product import run
from .wait import wait_for


def module_block(module, config, collect_every=1, time_threshold=2):
    """Returns what a site adds to gmond.conf, by default with short timers."""
    return f"""
modules {{
  module {{
    name = "perfgauge_module"
    path = "{module}"
    param config {{ value = "{config}" }}
  }}
}}
collection_group {{
  collect_every = {collect_every}
  time_threshold = {time_threshold}
  metric {{ name_match = "^perf_agent_"  value_threshold = 0 }}
}}
"""


def gmond_conf(port, block, heartbeat=2, **settings):
    """Returns a gmond.conf that talks only to itself. `settings` go in its globals section."""
    settings = {"daemonize": False, "setuid": True, "user": "ganglia",
                "send_metadata_interval": 2, "cleanup_threshold": 1, **settings}
    lines = "\n".join(f'  {key} = "{str(value).lower() if isinstance(value, bool) else value}"'
                      for key, value in settings.items())
    return f"""
globals {{
{lines}
}}
cluster {{ name = "test" }}
udp_send_channel {{ host = 127.0.0.1  port = {port} }}
udp_recv_channel {{ bind = 127.0.0.1  port = {port} }}
tcp_accept_channel {{ bind = 127.0.0.1  port = {port} }}
modules {{ module {{ name = "core_metrics" }} }}
collection_group {{
  collect_once = yes
  time_threshold = {heartbeat}
  metric {{ name = "heartbeat" }}
}}
{block}
"""


class XmlServer(Daemon):
    """What gmond and gmetad share: XML on `port`."""

    def xml(self):
        """Returns the document as bytes."""
        return read_port(self.port)

    def hosts(self):
        """Returns {host name: {metric name: Metric}}."""
        return parse_hosts(self.xml())

    def metrics(self):
        """Returns {name: Metric}, and fails if the node shows as more than one host."""
        return parse_metrics(self.xml())

    def value(self, name):
        """Returns a metric's value, or None if it is absent or has expired."""
        metric = self.metrics().get(name)
        return None if metric is None or metric.expired else metric.value

    def wait_value(self, name, condition=lambda value: True, timeout=20):
        """Waits until a metric is there and meets condition(value); returns the value."""
        def check():
            value = self.value(name)
            return value is not None and condition(value) and [value]

        return wait_for(check, f"{name} in {self.command[0]}'s XML", timeout)[0]


class Gmond(XmlServer):
    """gmond with `block` added to its config, which is at `conf`.

    `settings` are gmond's globals: daemonize=True, mute=True, setuid=False,
    override_hostname="node7", deaf=True (it then serves no XML), and so on.
    """

    def __init__(self, folder, block, port=None, wrapper=(), **settings):
        self.port = port or free_port()
        self.conf = folder / f"gmond-{self.port}.conf"
        self.conf.write_text(gmond_conf(self.port, block, **settings))
        super().__init__([*wrapper, require_program("gmond"), "-c", self.conf])
        if not settings.get("deaf"):
            self.wait_until(lambda: is_bound("tcp", self.port), "gmond to listen")

    @property
    def pid(self):
        """The pid of gmond as it runs now: daemonizing changes it, also after SIGHUP."""
        if self.process.poll() is None:
            return self.process.pid
        return wait_for(lambda: configured_from(self.conf), "a daemonized gmond", 5)[0]

    def stop(self, signal_number=signal.SIGTERM):
        """Ends gmond alone, so that a test can watch what its agent does next."""
        pid = self.pid
        os.kill(pid, signal_number)
        wait_for(lambda: not is_alive(pid), "gmond to end")
        return self.process.wait()

    def close(self):
        super().close()
        end_configured_from(self.conf)


class Gmetad(XmlServer):
    """gmetad, polling one gmond every `step` seconds into RRDs of that step.

    `settings` are further lines of gmetad.conf.
    """

    def __init__(self, folder, gmond, step=1, settings='RRAs "RRA:AVERAGE:0.5:1:600"'):
        self.port = free_port()
        self.interactive_port = free_port()
        self.rrds = Path(tempfile.mkdtemp(prefix="rrds-", dir=folder))
        shutil.chown(self.rrds, "ganglia")
        conf = folder / f"gmetad-{self.port}.conf"
        conf.write_text(f'data_source "test" {step} 127.0.0.1:{gmond.port}\n'
                        f"xml_port {self.port}\n"
                        f"interactive_port {self.interactive_port}\n"
                        f'rrd_rootdir "{self.rrds}"\n'
                        'setuid_username "ganglia"\n'
                        f"{settings}\n")
        super().__init__([require_program("gmetad"), "-d", "1", "-c", conf])
        self.wait_until(lambda: is_bound("tcp", self.port), "gmetad to listen")

    def sums(self):
        """Returns the cluster's {metric name: (sum, number of hosts in it)}."""
        return parse_sums(read_port(self.interactive_port, b"/test?filter=summary\n"))

    def summary_rows(self, name):
        """Returns the (sum, number of hosts) of a summary RRD, over the time that it has hosts."""
        rows = self._fetch(self.rrds / f"test/__SummaryInfo__/{name}.rrd")
        known = [index for index, (_, hosts) in enumerate(rows) if not math.isnan(hosts)]
        return rows[known[0]:known[-1] + 1] if known else []

    def rrd_values(self, name):
        """Returns the known values in a metric's RRD, oldest first; [] if it has none yet."""
        files = [path for path in self.rrds.glob(f"test/*/{name}.rrd")
                 if path.parent.name != "__SummaryInfo__"]
        return [value for path in files[:1] for value, in self._fetch(path)
                if not math.isnan(value)]

    @staticmethod
    def _fetch(path):
        # A fetch fails while gmetad is still creating the file.
        rows = run([require_program("rrdtool"), "fetch", path, "AVERAGE", "--start", "-300"],
                   status=None, env={"LC_ALL": "C"}).stdout
        return [tuple(map(float, row.split()[1:])) for row in rows.splitlines() if ":" in row]
