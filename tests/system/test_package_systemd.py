"""The package's unit and drop-in under a real systemd, on Debian's kernel. The tests share one
guest, and follow the package from its installation to its purge."""

import contextlib
import re

import pytest

from harness.debian import Guest, Root, build_package, next_release
from harness.product import Loads, run
from harness.wait import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.busy_ok]

CONFIG = "/etc/perfgauge/perfgauge.conf"
BASE = "interval = 2\n"
TEXTFILE = "/var/lib/prometheus/node-exporter/perfgauge.prom"
# Everything that reaches out of the sandbox.
DEMANDING = BASE + f"""
spool {{ dir = "/var/spool/perfgauge"  format = "folded" }}
prometheus {{ listen = "127.0.0.1:9779"  textfile = "{TEXTFILE}" }}
alerts {{
  rule trial {{ metric = "agent_up"  above = 0.5  duration = "2s" }}
  command = {{ "/bin/sh", "-c", "echo $$ $USER >/tmp/told; exec sleep 1000" }}
  command_timeout = "2s"
}}
"""


@pytest.fixture(scope="module")
def guest(module_workdir):
    """gmond runs under Debian's own unit. The package is in /root, and not installed yet."""
    root = Root(module_workdir / "root")
    package = build_package(module_workdir)
    root.copy_in(package, "/root/first.deb")
    root.copy_in(next_release(package), "/root/next.deb")
    needs = run(["dpkg-deb", "--field", package, "Depends"]).stdout
    root.install_gmond(8649, "systemd", *re.sub(r"\(.*?\)|,", "", needs).split())
    for load, path in ("spin", "/home/ann/solver"), ("spin", "/opt/brief"), ("jit", "/opt/jit"):
        root.copy_in(Loads().path(load), path)
    root.run("useradd ann; chown -R ann /home/ann; chmod 700 /home/ann; "
             "install -d -o nobody /var/lib/prometheus/node-exporter")
    with contextlib.closing(Guest(root)) as guest:
        guest.wait_for_boot()
        yield guest
        print(guest.run("journalctl -u perfgauge -u ganglia-monitor"))


def eventually(condition, what):
    return wait_for(condition, what, timeout=180, pause=0.5)


def holds(guest, condition):
    """Waits in the guest, by its clock, until a shell condition holds."""
    guest.run(f"for _ in {{1..60}}; do if {condition}; then exit; fi; sleep 0.5; done; "
              "perfgauge top; perfgauge status; journalctl -n 20; exit 1")


def has_named(guest, function):
    holds(guest, f"perfgauge top --since -1h --limit 1000 2>&1 | grep -q '{function}'")


def start_service(guest, config=BASE):
    guest.write(CONFIG, config)
    guest.run("systemctl restart perfgauge")
    return int(guest.unit("perfgauge", "MainPID"))


def test_installing_starts_nothing_and_restarts_no_gmond(guest):
    gmond_pid = guest.unit("ganglia-monitor", "MainPID")
    guest.run("dpkg --force-unsafe-io --install /root/first.deb")
    assert guest.unit("ganglia-monitor", "MainPID") == gmond_pid != "0"
    assert guest.unit("perfgauge", "ActiveState") == "inactive"
    assert guest.unit("perfgauge", "UnitFileState") == "disabled"
    guest.run("perfgauge status", status=3)


def test_systemd_accepts_the_unit_and_the_drop_in(guest):
    assert guest.run("systemd-analyze verify --man=no perfgauge.service "
                     "ganglia-monitor.service") == ""
    assert guest.unit("ganglia-monitor", "DropInPaths").endswith("/perfgauge.conf")
    guest.run("systemd-analyze security --offline=yes --threshold=50 perfgauge.service")


def test_a_restart_of_gmond_names_what_another_user_already_runs(guest):
    guest.write(CONFIG, BASE)
    guest.run("systemd-run --unit early --uid ann --nice 10 /home/ann/solver 1000; "
              "systemctl restart ganglia-monitor")
    eventually(lambda: "spin_loop [solver]" in guest.metrics().values(), "the hot function")
    guest.run("systemctl stop early")
    assert guest.run(f"cat /proc/{guest.unit('ganglia-monitor', 'MainPID')}/comm") == "gmond\n"


def test_the_service_takes_over_from_gmonds_agent_and_hands_back(guest):
    pid = start_service(guest)
    assert guest.json("perfgauge status")["pid"] == pid
    eventually(lambda: guest.json("perfgauge status")["gmond"]["state"] == "active", "gmond")
    folder = guest.run("stat -c %i /run/perfgauge/control.lock")
    guest.run("systemctl stop perfgauge")
    assert guest.unit("perfgauge", "Result") == "success"
    assert guest.run("stat -c %i /run/perfgauge/control.lock") == folder
    holds(guest, "perfgauge status >/dev/null 2>&1")
    assert guest.json("perfgauge status")["started_by"] == "gmond"
    guest.run("systemctl stop ganglia-monitor")


def test_the_sandbox_lets_the_agent_name_and_count(guest):
    assert guest.run("cat /proc/sys/kernel/perf_event_paranoid") == "3\n"
    # Without it, the agent mounts its own.
    guest.run("umount /sys/kernel/tracing /sys/kernel/debug; rm -rf /var/lib/perfgauge")
    pid = start_service(guest, DEMANDING)
    holds(guest, "perfgauge top >/dev/null 2>&1")
    guest.run("install -o ann -m 700 /opt/brief /tmp/brief; systemd-run --unit work --uid ann "
              "bash -c '/tmp/brief 0.4; /home/ann/solver 0.4; exec timeout 3 /opt/jit made_here'")
    for name in "brief *spin_loop", "solver *spin_loop", "made_here", r"\[kernel\] *[a-z]":
        has_named(guest, name)
    job = guest.json("perfgauge job work.service")
    assert job["user"] == "ann" and job["metrics"]["cpu_seconds"]["value"] > 0.5
    status = guest.json("perfgauge status")
    assert status["jobs"]["finding"] == "notices"
    assert (status["profiler"]["seccomp"], status["profiler"]["uid"]) == ("on", 65529)
    guest.run(f"nsenter --mount --target {pid} head -1 /proc/timer_list")
    assert "Read-only" in guest.run(f"nsenter --mount --target {pid} touch /etc/a", status=1)


def test_the_sandbox_lets_every_output_out(guest):
    holds(guest, "grep -rq spin_loop /var/spool/perfgauge")
    holds(guest, f"grep -q ^perfgauge_ {TEXTFILE}")
    page = guest.run(r"exec 3<>/dev/tcp/127.0.0.1/9779; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3;"
                     "cat <&3")
    assert "\nperfgauge_" in page
    holds(guest, "test -s /tmp/told")
    command_pid, user = guest.run("cat /tmp/told").split()
    assert user == "nobody"
    holds(guest, f"! test -e /proc/{command_pid}")
    assert guest.json("perfgauge status")["alerts"]["baselines"]["saved_at"]


def test_a_reload_keeps_the_agent_and_refuses_a_bad_config(guest):
    pid = int(guest.unit("perfgauge", "MainPID"))
    guest.write(CONFIG, BASE + 'statsd { address = "udp://localhost:8125" }')
    guest.run("systemctl reload perfgauge")
    guest.write(CONFIG, "intervall = 2")
    guest.run("systemctl reload perfgauge", status=1)
    guest.write(CONFIG, BASE)
    status = guest.json("perfgauge status")
    assert status["pid"] == pid and status["statsd"]["state"] != "disabled"
    assert guest.unit("perfgauge", "ActiveState") == "active"


def test_the_watchdog_replaces_only_an_agent_that_hangs(guest):
    guest.write("/run/systemd/system/perfgauge.service.d/a.conf", "[Service]\nWatchdogSec=4\n")
    guest.run("systemctl daemon-reload")
    pid = start_service(guest)
    eventually(lambda: guest.json("perfgauge status")["uptime_sec"] > 6, "more than a period")
    assert guest.unit("perfgauge", "NRestarts") == "0"
    guest.run(f"kill -STOP {pid}")
    holds(guest, "journalctl -u perfgauge | grep -q 'Watchdog timeout'")
    eventually(lambda: guest.unit("perfgauge", "SubState") == "running" and
               guest.unit("perfgauge", "NRestarts") == "1", "the restart")
    assert guest.json("perfgauge status")["pid"] != pid
    guest.run("rm -r /run/systemd/system/perfgauge.service.d")


def test_an_upgrade_restarts_the_service_and_a_purge_leaves_nothing(guest):
    pid = guest.json("perfgauge status")["pid"]
    guest.run("systemctl enable perfgauge; dpkg --force-unsafe-io --install /root/next.deb")
    status = guest.json("perfgauge status")
    assert status["pid"] != pid and status["interval"] == 2
    assert guest.json("perfgauge job work.service")["user"] == "ann"

    guest.run("rm -r /var/spool/perfgauge/*; dpkg --purge perfgauge")
    guest.run(f"test ! -e /proc/{status['pid']}")
    assert guest.run("find /etc /var/lib/perf* -name '*perfgauge*' 2>/dev/null || true") == ""
    guest.run("systemctl start ganglia-monitor")
    holds(guest, "grep -q '<HOST ' </dev/tcp/127.0.0.1/8649")
    assert guest.unit("ganglia-monitor", "Type") == "forking" and guest.metrics() == {}
