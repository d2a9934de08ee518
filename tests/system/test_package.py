"""The Debian package in a clean root, and a build from a clone. docs/install.md has the rules."""

import os
import re
import shutil
import signal
import time

import pytest

from harness import process
from harness.debian import APT, Root, build_package, next_release
from harness.ganglia import XmlServer
from harness.network import free_port, is_bound, require_namespace
from harness.paths import SOURCE, require_program
from harness.product import run
from harness.usage import kernel_faults
from harness.wait import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.busy_ok]

CONFIG = "/etc/perfgauge/perfgauge.conf"
SNIPPET = "/etc/ganglia/conf.d/perfgauge.conf"
INTERVAL = 2
FAULTS = 200_000

# Hides the headers from one command, in a mount namespace of its own.
WITHOUT_HEADERS = """
mount -t tmpfs tmpfs "$0" && mkdir "$0/upper" "$0/work" "$0/view"
mount -t overlay overlay -o "lowerdir=/usr/include,upperdir=$0/upper,workdir=$0/work" "$0/view"
(cd "$0/view" && rm -r ganglia*.h gm_*.h apr-1* tirpc)
mount --bind "$0/view" /usr/include
exec "$@"
"""


@pytest.fixture(scope="module")
def package(module_workdir):
    require_namespace()
    return build_package(module_workdir)


@pytest.fixture(scope="module")
def upgrade(package):
    return next_release(package)


@pytest.fixture
def root(workdir, package):
    """A clean root that has the package's file, and none of its libraries."""
    root = Root(workdir / "root")
    root.copy_in(package, "/tmp/perfgauge.deb")
    yield root
    while pids := root.processes():
        process.end(pids)


class RootsGmond(XmlServer):
    """The gmond of a root, started as its init script does."""

    def __init__(self, root):
        self.port, self.command = root.gmond_port, ["gmond"]
        root.run("/usr/sbin/gmond --pid-file /run/gmond.pid >/dev/null 2>&1")
        wait_for(lambda: is_bound("tcp", self.port), "gmond to listen")


def assert_does_the_main_job(gmond, loads):
    def planted_faults_came_back():
        wait_for(lambda: time.time() % INTERVAL > INTERVAL - 0.3, "a window to end")
        before, start = kernel_faults(), (time.time() // INTERVAL + 1) * INTERVAL
        wait_for(lambda: time.time() > start + 0.05, "the next window")
        loads.run("faults", FAULTS)
        wait_for(lambda: time.time() > start + INTERVAL * 4 / 3, "that window to be sent")
        # Tried again if the load did not fit the window. Other work can only add to the count.
        return 0.98 * FAULTS < (gmond.value("perf_page_faults") or 0) < kernel_faults() - before

    gmond.wait_value("perf_page_faults")
    wait_for(planted_faults_came_back, "the planted page faults", timeout=90)
    loads.start("spin", 60)
    wait_for(lambda: "spin_loop [spin]" in [item.value for item in gmond.metrics().values()],
             "the planted hot function", timeout=40)


def test_lintian_finds_nothing_to_warn_of(package):
    run([require_program("lintian"), "--fail-on", "error,warning", package], timeout=180)


def test_it_only_suggests_gmond_and_has_the_programs_version(package, product):
    def field(name):
        return run(["dpkg-deb", "--field", package, name]).stdout.strip()

    assert field("Suggests") == "ganglia-monitor" and not field("Recommends")
    assert "libpfm4" in field("Depends") and not re.search("ganglia|apr", field("Depends"))
    assert field("Version") in product.run("--version").stdout.split()
    changelog = (SOURCE / "packaging/debian/changelog").read_text()
    assert changelog.startswith(f"perfgauge ({field('Version')})")


@pytest.mark.busy_ok(False)
def test_from_a_clean_root_to_graphs_and_back(root, upgrade, loads, workdir):
    trace = workdir / "trace"
    run([require_program("strace"), "-f", "--seccomp-bpf", "-e", "trace=socket,execve", "-o", trace,
         *root.command(f"{APT} install /tmp/perfgauge.deb")], timeout=300)
    assert "perfgauge.postinst" in trace.read_text() and "AF_INET" not in trace.read_text()
    assert root.processes() == []
    assert root.run("find /etc/systemd /etc/rc?.d -name '*perfgauge*'") == ""
    assert root.run("dpkg --verify perfgauge; command -v gmond || true") == ""
    window = root.json("perfgauge agent --print --count 1 -c <(echo interval = 1)")
    assert window["metrics"]["cpu_seconds"]["state"] == "exact"

    edited = f"interval = {INTERVAL}\n"
    root.write(CONFIG, edited)
    root.install_gmond(free_port())
    assert_does_the_main_job(RootsGmond(root), loads)
    gmond_pid = int(root.run("cat /run/gmond.pid"))
    first = wait_for(lambda: root.run("perfgauge history page_faults --json", status=None)
                     .count('"value"'), "history")

    root.install(root.copy_in(upgrade, "/tmp/next.deb"))
    assert root.run(f"cat {CONFIG}") == edited
    assert root.run("perfgauge history page_faults --json").count('"value"') >= first
    assert process.is_alive(gmond_pid)
    os.kill(gmond_pid, signal.SIGTERM)
    wait_for(lambda: not root.processes(), "gmond and its agent to end")

    assert "perf_page_faults" in root.run("gmond -m")
    root.run("dpkg --remove perfgauge")
    assert not re.search("perf|Cannot", root.run("gmond -m"))
    assert root.run(f"cat {CONFIG}") == edited and os.listdir(root.path("/var/lib/perfgauge"))
    root.install("/tmp/next.deb")
    assert "perf_page_faults" in root.run("gmond -m")

    root.run("dpkg --purge perfgauge")
    assert root.run("find /etc /usr /var -name '*perfgauge*'") == ""
    assert "heartbeat" in root.run("gmond -m")


def test_the_sites_choice_of_snippet_stands(root, upgrade):
    root.write(SNIPPET, "# ours\n")
    root.install("/tmp/perfgauge.deb")
    root.run("dpkg --purge perfgauge")
    assert root.run(f"cat {SNIPPET}; rm {SNIPPET}") == "# ours\n"

    root.run(f"dpkg --install /tmp/perfgauge.deb; rm {SNIPPET}")
    root.run(f"dpkg --install {root.copy_in(upgrade, '/tmp/next.deb')}")
    assert root.run("ls /etc/ganglia/conf.d") == ""


def test_a_program_links_with_the_packages_library(package, workdir):
    run(["dpkg-deb", "--extract", package, workdir])
    folder, = workdir.glob("usr/lib/*/pkgconfig")
    flags = run(["pkg-config", f"--define-variable=prefix={workdir}/usr", "--cflags", "--libs",
                 folder / "perfgauge.pc"]).stdout.split()
    run(["cc", "-x", "c", "-", "-o", workdir / "user", *flags],
        input='int perfgauge_label(const char *);\nint main() { return perfgauge_label("a"); }')
    run([workdir / "user"])


def test_nagios_takes_the_definitions_and_nrpe_carries_a_finding(root):
    root.install_quietly("/tmp/perfgauge.deb", "nagios-nrpe-server", "nagios-nrpe-plugin")
    root.run("dpkg-deb -x /pool/nagios4-core_* /opt; dpkg-deb -x /pool/nagios4-common_* /opt")
    root.write("/tmp/node.cfg", "define host {\n use linux-server\n host_name node\n"
                                " address 127.0.0.1\n check_command null\n"
                                " hostgroups perfgauge\n}\n")
    objects = [f"/opt/etc/nagios4/objects/{name}.cfg"
               for name in ("templates", "commands", "contacts", "timeperiods")]
    objects += ["/tmp/node.cfg", "/usr/share/perfgauge/nagios/perfgauge.cfg"]
    root.write("/tmp/nagios.cfg", "check_result_path=/tmp\nlog_file=/tmp/nagios.log\n" +
               "".join(f"cfg_file={path}\n" for path in objects))
    assert "Checked 1 services" in root.run("/opt/usr/sbin/nagios4 -v /tmp/nagios.cfg")

    port = free_port()
    root.write("/tmp/nrpe.cfg", f"server_address=127.0.0.1\nserver_port={port}\n"
                                "nrpe_user=nagios\nnrpe_group=nagios\n"
                                "include=/usr/share/perfgauge/nagios/nrpe.cfg\n")
    root.run("nrpe -n -c /tmp/nrpe.cfg -d")
    wait_for(lambda: is_bound("tcp", port), "NRPE to listen")
    check = f"/usr/lib/nagios/plugins/check_nrpe -n -H 127.0.0.1 -p {port} -c check_perfgauge"
    assert root.run(check, status=3).startswith("PERFGAUGE UNKNOWN")

    root.write(CONFIG, 'interval = 1\nalerts { rule trial { metric = "agent_up"  above = 0.5 '
                       'duration = "1s" } }')
    root.run("perfgauge agent >/dev/null 2>&1 &")
    wait_for(lambda: "WARNING" in root.run(check, status=None), "the finding")
    root.run(check, status=1)
    root.run("/usr/lib/nagios/plugins/check_perfgauge -c 0", status=2)
    root.run(f"/usr/lib/nagios/plugins/check_perfgauge -w 1 -c5 --config {CONFIG}")


@pytest.mark.busy_ok(False)
def test_a_clone_builds_without_ganglia_and_with_it_works_from_any_prefix(
        workdir, config, start_gmond, loads):
    require_namespace()
    clone, build, prefix = workdir / "clone", workdir / "clone/build", workdir / "prefix"
    # Under sudo the repository is another user's.
    (workdir / "gitconfig").write_text("[safe]\ndirectory = *\n")
    run([require_program("git"), "clone", "--quiet", f"file://{SOURCE}", clone],
        env={**os.environ, "GIT_CONFIG_GLOBAL": str(workdir / "gitconfig")})
    configure = ["cmake", "-S", clone, "-B", build, "-DBUILD_TESTING=OFF"]
    make = ["cmake", "--build", build, "--parallel", os.cpu_count()]
    install = ["cmake", "--install", build, "--prefix", prefix]
    (workdir / "overlay").mkdir()
    hidden = ["unshare", "--mount", "sh", "-ec", WITHOUT_HEADERS, workdir / "overlay"]

    refusal = run(hidden + configure + ["-DPERFGAUGE_GMOND_MODULE=ON"], status=1).stderr
    assert "libganglia1-dev" in refusal
    notice = run(hidden + configure + ["-UPERFGAUGE_GMOND_MODULE"]).stderr
    assert "module is left out" in notice and "libganglia1-dev libapr1-dev" in notice
    run(hidden + make, timeout=900)
    run(install)
    assert not (prefix / "lib/ganglia").exists()
    run([prefix / "bin/perfgauge", "agent", "--count", 1, "-c", config])

    run(configure)
    run(make, timeout=900)
    run(install)
    shutil.rmtree(clone)
    snippet = (prefix / "share/perfgauge/ganglia/perfgauge.conf").read_text()
    config.write(interval=INTERVAL)
    gmond = start_gmond(snippet.replace("/usr/", f"{prefix}/").replace(CONFIG, str(config)))
    assert_does_the_main_job(gmond, loads)
