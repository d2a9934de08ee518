"""Debian's ganglia-web with our reports: a private copy, served by PHP itself."""

import json
import shutil
import urllib.parse
import urllib.request

import pytest

from .network import free_port, is_bound
from .paths import GANGLIA_WEB, require_program
from .process import Daemon


def mend_for_php_8(root):
    """PHP 8 passes an error handler four arguments. That is all that graph.php needs."""
    path = root / "lib/common_api.php"
    path.write_text(path.read_text().replace("$line, $context)", "$line, $context = null)"))


class GangliaWeb(Daemon):
    """Serves the RRDs of a Gmetad. `shipped` is the installed share/perfgauge/ganglia/web."""

    def __init__(self, folder, shipped, gmetad):
        if not GANGLIA_WEB.exists():
            pytest.skip("ganglia-web is not unpacked; run scripts/test --all")
        self.root, state = folder.resolve() / "web", folder / "web-state"
        shutil.copytree(GANGLIA_WEB / "usr/share/ganglia-webfrontend", self.root, symlinks=True)
        shutil.copytree(GANGLIA_WEB / "var/lib/ganglia-web", state)
        shutil.copytree(shipped / "graph.d", self.root / "graph.d", dirs_exist_ok=True)
        shutil.copytree(shipped / "conf", state / "conf", dirs_exist_ok=True)
        mend_for_php_8(self.root)
        defaults = self.root / "conf_default.php"
        defaults.write_text(defaults.read_text().replace("/var/lib/ganglia-web", str(state)))
        (self.root / "conf.php").write_text(
            f"<?php $conf['rrds'] = '{gmetad.rrds}';\n"
            f"$conf['ganglia_port'] = {gmetad.interactive_port};\n")
        self.port = free_port()
        super().__init__([require_program("php"), "-q", "-d", f"session.save_path={state}",
                          "-S", f"127.0.0.1:{self.port}", "-t", self.root], cwd=self.root)
        self.wait_until(lambda: is_bound("tcp", self.port), "PHP to listen")

    def graph(self, **query):
        """Returns the bytes that graph.php answers with."""
        url = f"http://127.0.0.1:{self.port}/graph.php?{urllib.parse.urlencode(query)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=20) as answer:
            return answer.read()

    def series(self, **query):
        """Returns {label: its known values in the last two minutes, oldest first}."""
        rows = json.loads(self.graph(json=1, r="job", jr=-120, **query))
        return {row["metric_name"]: [value for value, _ in row["datapoints"] if value != "NaN"]
                for row in rows}
