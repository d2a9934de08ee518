"""The harness brings known answers back from the real peers, with no product involved."""

import resource
import socket
import time

import pytest

from harness.cgroups import members
from harness.ganglia_xml import parse_metrics
from harness.network import require_namespace
from harness.paths import require_program
from harness.process import is_alive
from harness.product import run
from harness.slurm import Slurm
from harness.usage import usage_in
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok


def test_only_loopback_is_reachable():
    require_namespace()
    routes = run([require_program("ip"), "route", "show", "table", "all"]).stdout.splitlines()
    assert routes and all(" dev lo " in route for route in routes)


@pytest.mark.slow
@pytest.mark.parametrize("daemonize", [False, True])
def test_a_value_travels_through_gmond_and_gmetad(start_gmond, start_gmetad, daemonize):
    gmond = start_gmond(block="", daemonize=daemonize)
    gmetad = start_gmetad(gmond)
    run(["gmetric", "-c", gmond.conf, "-n", "planted", "-v", 42, "-t", "double", "-g", "mine"])
    assert gmond.wait_value("planted") == gmetad.wait_value("planted") == 42
    assert gmond.metrics()["planted"].extra["GROUP"] == "mine"
    assert wait_for(lambda: gmetad.rrd_values("planted"))[-1] == 42
    pid = gmond.pid
    assert is_alive(pid)
    gmond.stop()
    assert not is_alive(pid)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["start_collectd", "start_statsd"])
def test_values_travel_through_statsd(request, start):
    server = request.getfixturevalue(start)()
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(b"a.b:2|c\na.b:3|c\nlevel:1.5|g", ("127.0.0.1", server.port))
    assert wait_for(lambda: server.gauges().get("level")) == 1.5
    wait_for(lambda: server.counters().get("a.b") == 5, "the counter's total")


@pytest.mark.parametrize("text", [b"a<b", b"a&b", "é".encode(), b"\x01"])
def test_xml_that_would_blank_a_cluster_is_refused(text):
    document = b'<HOST NAME="h"><METRIC NAME="m" TYPE="string" TN="0" VAL="%s"/></HOST>'
    assert parse_metrics(document % b"fine")["m"].value == "fine"
    with pytest.raises((AssertionError, SyntaxError)):
        parse_metrics(document % text)


def test_faults_makes_as_many_as_asked(loads):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    loads.run("faults", 50_001)
    assert 50_001 <= resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before < 50_500


def test_spin_lasts_as_long_as_asked(loads):
    start = time.monotonic()
    loads.run("spin", 0.1)
    assert time.monotonic() - start >= 0.1


def test_a_command_runs_in_its_folder_as_its_user_and_its_orphans_count(runner, cgroups):
    folder = cgroups.make("a/b")
    check = f"grep -q {cgroups.top.name}/a/b /proc/self/cgroup && test $(id -u) = 65534"
    usage = runner.run(folder, f"sh -c '{check} && (setsid faults 20000 &)'", uid=65534,
                       is_born_there=cgroups.version == 2)
    assert 20_000 < usage.page_faults < 21_000
    assert not members(folder)


@pytest.mark.slow
def test_slurm_runs_a_job_in_a_cgroup_that_is_removed_again(runner, workdir):
    with Slurm(workdir / "slurm", runner.environment) as slurm:
        job_id = slurm.submit("cat /proc/self/cgroup; srun accounted faults 20000", user="nobody")
        output = slurm.output(job_id)
    assert f":freezer:/slurm_{slurm.node}/uid_65534/job_{job_id}/step_batch\n" in output
    assert 20_000 < usage_in(output).page_faults < 21_000
    assert not slurm.cgroup.exists()
