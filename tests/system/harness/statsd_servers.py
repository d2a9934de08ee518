"""Two real statsd servers behind one interface.

Each has `address` for perfgauge.conf, `port`, and counters() and gauges(), which return
{name: value}: a counter's total since the server started, and a gauge's latest value.
"""

import itertools
import json
import socket

import pytest

from .network import free_port, is_bound
from .paths import STATSD, require_program
from .process import Daemon


class Collectd(Daemon):
    """collectd's statsd plugin, on UDP."""

    def __init__(self, folder):
        self.port = free_port()
        self.address = f"udp://127.0.0.1:{self.port}"
        self._data = folder / f"collectd-{self.port}"
        conf = self._data.with_suffix(".conf")
        conf.write_text(f"""
Hostname "test"
FQDNLookup false
BaseDir "{folder}"
Interval 0.2
LoadPlugin statsd
LoadPlugin csv
<Plugin statsd>
  Host "127.0.0.1"
  Port "{self.port}"
</Plugin>
<Plugin csv>
  DataDir "{self._data}"
</Plugin>
""")
        super().__init__([require_program("collectd"), "-f", "-C", conf])
        self.wait_until(lambda: is_bound("udp", self.port), "collectd to listen")

    def _latest(self, kind):
        values = {}
        for path in sorted(self._data.glob(f"test/statsd/{kind}-*")):
            name = path.name[len(kind) + 1:-len("-YYYY-MM-DD")]
            whole_rows = path.read_text().split("\n")[1:-1]
            if whole_rows:
                values[name] = float(whole_rows[-1].split(",")[1])
        return values

    def counters(self):
        return self._latest("derive")

    def gauges(self):
        return self._latest("gauge")


class ReferenceStatsd(Daemon):
    """The statsd of npm, on "udp" or "tcp", at "127.0.0.1" or (UDP only) "::1"."""

    def __init__(self, folder, protocol="udp", host="127.0.0.1", port=None):
        if not STATSD.exists():
            pytest.skip("the reference statsd is not installed; run scripts/test")
        self.port = port or free_port()
        self.address = f"{protocol}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self._admin_port = free_port()
        conf = folder / f"statsd-{self._admin_port}.js"
        conf.write_text(json.dumps({
            "servers": [{"server": f"./servers/{protocol}", "address": host, "port": self.port,
                         "address_ipv6": ":" in host}],
            "mgmt_address": "127.0.0.1", "mgmt_port": self._admin_port,
            # It never flushes during a test, so its counters are totals.
            "backends": ["./backends/console"], "flushInterval": 86_400_000,
            "automaticConfigReload": False, "dumpMessages": True}))
        super().__init__([require_program("node"), STATSD / "stats.js", conf])
        self.wait_until(lambda: is_bound(protocol, self.port) and is_bound("tcp", self._admin_port),
                        "statsd to listen")

    def _ask(self, command):
        with socket.create_connection(("127.0.0.1", self._admin_port), timeout=10) as connection:
            connection.sendall(f"{command}\n".encode())
            with connection.makefile() as stream:
                answer = "".join(itertools.takewhile(lambda line: line != "END\n", stream))
        # The answer is a JavaScript object literal, whose names cannot hold commas or colons.
        pairs = (item.split(":") for item in answer.strip().strip("{}").split(",") if item.strip())
        return {name.strip().strip("'"): float(value) for name, value in pairs}

    def counters(self):
        """Includes the server's own, such as statsd.bad_lines_seen."""
        return self._ask("counters")

    def gauges(self):
        return self._ask("gauges")
