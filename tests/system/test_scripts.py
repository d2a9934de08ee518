"""The set-up scripts. scripts/deps works here on a tree of its own, with the real dpkg."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.network import require_namespace
from harness.paths import SOURCE, require_program
from harness.process import children, is_alive
from harness.product import run
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

DEPS = SOURCE / "scripts/deps"
INIT_SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: {name}
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
"""
# What debhelper's snippets do, with a file in place of a running daemon.
POSTINST = """#!/bin/sh -e
update-rc.d {name} defaults
ln -s /lib/systemd/system/{name}.service "$DPKG_ROOT/etc/systemd/system/multi-user.target.wants/"
policy=$DPKG_ROOT/usr/sbin/policy-rc.d
if [ ! -x "$policy" ] || "$policy" {name} start; then touch "$DPKG_ROOT/{name}.started"; fi
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Machine:
    """A Debian tree that lacks some packages, and an apt-get that installs stand-ins for them."""

    def __init__(self, folder, lacking):
        self.folder, self.root = folder, folder / "root"
        self.policy = self.root / "usr/sbin/policy-rc.d"
        self.apt_log = folder / "apt.log"
        self.env = {"PATH": f"{folder}/bin:/usr/bin:/bin:/usr/sbin:/sbin", "DPKG_ROOT": self.root}
        for name in ("usr/sbin", "var/lib/dpkg/info", "var/lib/dpkg/updates",
                     "etc/systemd/system/multi-user.target.wants"):
            (self.root / name).mkdir(parents=True)
        (self.root / "var/lib/dpkg/status").write_text("".join(
            f"{self._control(name)}Status: install ok installed\n\n"
            for name in run([DEPS, "--list", "demo"]).stdout.split() if name not in lacking))
        self.fake_apt("")

    @staticmethod
    def _control(name):
        return f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"

    def service_installer(self, name):
        """Returns a command that installs a package with one service."""
        tree = self.folder / name
        write_script(tree / "DEBIAN/postinst", POSTINST.format(name=name))
        write_script(tree / "DEBIAN/control", self._control(name))
        write_script(tree / "etc/init.d" / name, INIT_SCRIPT.format(name=name))
        write_script(tree / f"lib/systemd/system/{name}.service",
                     "[Install]\nWantedBy=multi-user.target\n")
        run(["dpkg-deb", "--build", tree])
        return (f"dpkg --root={self.root} --log=/dev/null --force-script-chrootless "
                f"--install {tree}.deb")

    def fake_apt(self, install):
        write_script(self.folder / "bin/apt-get", f'#!/bin/sh\necho "$*" >>{self.apt_log}\n'
                                                  f'case $* in *install*) {install} ;; esac\n')

    def state(self, service):
        found = {"started": f"{service}.started", "sysv": f"etc/rc[2-5].d/S??{service}",
                 "systemd": f"etc/systemd/system/*/{service}.servic[e]"}
        return {state for state, pattern in found.items() if any(self.root.glob(pattern))}


@pytest.fixture
def machine(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("scripts/deps installs only as root")
    require_program("dpkg")
    return Machine(tmp_path, lacking=["ganglia-monitor"])


def test_deps_does_nothing_when_nothing_is_missing(machine):
    result = run([DEPS, "build"], env=machine.env)
    assert result.stdout + result.stderr == ""
    assert not machine.apt_log.exists()


def test_deps_holds_back_new_services_and_leaves_old_ones(machine):
    run(machine.service_installer("operators").split(), env=machine.env)
    machine.fake_apt(machine.service_installer("ganglia-monitor"))
    run([DEPS, "demo"], env=machine.env)
    assert re.search(r"--no-install-recommends( -\S+)* ganglia-monitor$",
                     machine.apt_log.read_text())
    assert (machine.root / "etc/init.d/ganglia-monitor").exists()
    assert machine.state("ganglia-monitor") == set()
    assert machine.state("operators") == {"started", "sysv", "systemd"}
    assert list(machine.policy.parent.iterdir()) == []


@pytest.mark.parametrize("ending, status", [("exit 100", 100), ("kill -TERM $PPID", 130)])
def test_deps_cleans_up_after_a_broken_installation(machine, ending, status):
    own_policy = "#!/bin/sh\nexit 0\n"
    write_script(machine.policy, own_policy)
    machine.fake_apt(f"{machine.service_installer('ganglia-monitor')}; {ending}")
    run([DEPS, "demo"], status=status, env=machine.env)
    assert (machine.root / "etc/init.d/ganglia-monitor").exists()
    assert machine.state("ganglia-monitor") == set()
    assert machine.policy.read_text() == own_policy
    assert list(machine.policy.parent.iterdir()) == [machine.policy]


@pytest.mark.parametrize("script", ["deps", "demo", "guest", "lint", "test"])
def test_scripts_explain_themselves(script):
    assert run([SOURCE / "scripts" / script, "--help"]).stdout.startswith("Usage: scripts/")
    assert run([SOURCE / "scripts" / script, "--nonsense"], status=2).stderr


@pytest.fixture
def demo(product, loads):
    """The command that scripts/demo runs after its build."""
    require_namespace()
    return ["/usr/bin/python3", "-u", SOURCE / "scripts/demo_run.py", product.prefix,
            loads.path("demo_solver")]


def without(*capabilities):
    dropped = ",".join(f"-{name}" for name in capabilities)
    return [require_program("setpriv"), f"--bounding-set={dropped}", f"--inh-caps={dropped}"]


def descendants(pid):
    return [found for child in children(pid) for found in (child, *descendants(child))]


@pytest.mark.slow
@pytest.mark.busy_ok(False)
def test_demo_shows_the_workload(demo):
    output = run(demo).stdout
    assert "in a private network namespace" in output
    assert re.search(r"perf_agent_up +1\b", output)
    assert re.search(r"perf_hot\d_frame +solve_pressure", output)
    assert re.search(r"perf_page_faults +[1-9]", output)


def test_demo_falls_back_to_loopback_and_leaves_nothing_when_interrupted(demo):
    with subprocess.Popen(without("sys_admin") + demo, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert "on 127.0.0.1:" in child.stdout.readline()
            wait_for(lambda: len(descendants(child.pid)) >= 4, "gmond and the agent's processes")
            started = descendants(child.pid)
            folders = {word for pid in children(child.pid) for word in re.findall(
                r"/tmp/perfgauge-demo-\w+", Path(f"/proc/{pid}/cmdline").read_text())}
        finally:
            child.send_signal(signal.SIGINT)
        assert child.wait(timeout=20) == 130
    assert not any(map(is_alive, started))
    assert folders and not any(map(os.path.exists, folders))


def test_demo_says_how_to_allow_perf_events():
    require_namespace()
    # Where the sysctl allows everyone, only a filter refuses; strace stands in for either.
    refuse = [require_program("strace"), "-o", "/dev/null",
              "--inject=perf_event_open:error=EACCES"]
    result = run([*refuse, "/usr/bin/python3", SOURCE / "scripts/demo_run.py", "-", "-"], status=1)
    assert "kernel.perf_event_paranoid=0" in result.stderr
