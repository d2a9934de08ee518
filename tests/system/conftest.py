"""Fixtures and rules for all system tests. Whatever a fixture starts ends with the test."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

pytest.register_assert_rewrite("harness")

from harness import java, network, process  # noqa: E402
from harness.agent import Agent  # noqa: E402
from harness.cgroups import Cgroups  # noqa: E402
from harness.config import Config  # noqa: E402
from harness.ganglia import Gmetad, Gmond, module_block  # noqa: E402
from harness.product import Loads, Product  # noqa: E402
from harness.statsd_servers import Collectd, ReferenceStatsd  # noqa: E402
from harness.usage import Overcharged, Runner  # noqa: E402

TRIES_IF_OVERCHARGED = 3


def pytest_addoption(parser):
    parser.addoption("--phase", choices=["busy", "quiet"],
                     help="only the tests that are marked busy_ok, or only the others")
    parser.addoption("--part", default="1/1", metavar="K/N", help="only the Kth of every N files")


def pytest_configure():
    network.enter_namespace()
    os.umask(0o022)


def is_wanted(item, markexpr, only_phase):
    wants_slow = os.environ.get("PERFGAUGE_TEST_ALL") == "1" or "slow" in markexpr
    mark = item.get_closest_marker("busy_ok")
    phase = "busy" if mark and mark.args != (False,) else "quiet"
    return (wants_slow or not item.get_closest_marker("slow")) and only_phase in (None, phase)


def pytest_collection_modifyitems(config, items):
    # With no path on its command line, pytest reads this file too late to add the options.
    phase, share = config.getoption("phase", None), config.getoption("part", "1/1")
    wanted = [item for item in items if is_wanted(item, config.option.markexpr, phase)]
    part, parts = map(int, share.split("/"))
    files = sorted({item.path for item in wanted})[part - 1::parts]
    wanted = [item for item in wanted if item.path in files]
    config.hook.pytest_deselected(items=list(set(items) - set(wanted)))
    items[:] = wanted


def fail_skip_under_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"only real_pmu tests may skip under CI. {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    report.is_overcharged = bool(call.excinfo and call.excinfo.errisinstance(Overcharged))
    if not item.get_closest_marker("real_pmu"):
        fail_skip_under_ci(report)


def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(TRIES_IF_OVERCHARGED):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not any(report.is_overcharged for report in reports):
            break
        item.warn(pytest.PytestWarning("a job was charged more than it used"))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_skip_under_ci((yield).get_result())


@contextlib.contextmanager
def public_folder():
    # Unlike tmp_path, it is open to gmond's user and short enough for a socket's path.
    with tempfile.TemporaryDirectory(prefix="pg-", dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def product():
    """The installed Product: .binary, .module, .run("status", "-c", config), .json(...)."""
    with public_folder() as prefix:
        yield Product(prefix)


@pytest.fixture
def workdir():
    """An empty folder that any user can read. Whatever runs on a config in it is ended."""
    with public_folder() as folder:
        yield folder
        process.end_configured_from(folder)


@pytest.fixture(scope="module")
def module_workdir():
    """Like workdir, for what the tests of a file share."""
    with public_folder() as folder:
        yield folder
        process.end_configured_from(folder)


@pytest.fixture
def closing(workdir):
    """closing(thing) returns thing, and calls thing.close() when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def loads(closing):
    """The Loads: .run("faults", 1000), .start("spin", 30), .path("spin")."""
    return closing(Loads())


@pytest.fixture(scope="session")
def java_classes():
    with public_folder() as folder:
        yield java.Classes(folder)


@pytest.fixture(params=java.parameters())
def jdk(request, java_classes, closing):
    """Each Jdk in turn: .start("Pipeline", 30, options=["-Xint"]), .command(...), .version."""
    return closing(java.Jdk(*request.param, java_classes))


@pytest.fixture(scope="session")
def runner():
    """A Runner: .run(folder, "faults 1000", uid=65534) returns what that used in that cgroup."""
    with public_folder() as folder:
        yield Runner(folder)


@pytest.fixture(params=[2, 1], ids=["v2", "v1"])
def cgroups(request, closing):
    """Cgroups of the test's own, of each version in turn: .make("slurm/uid_0/job_1")."""
    return closing(Cgroups(request.param))


@pytest.fixture
def config(workdir):
    """A Config with one-second windows; config.write(text) adds settings."""
    return Config(workdir)


@pytest.fixture
def start_agent(product, config, closing):
    """start_agent(*arguments) returns an Agent that runs on `config`."""
    def start(*arguments, config=config, **options):
        return closing(Agent(product, config, *arguments, **options))

    return start


@pytest.fixture
def start_gmond(request, workdir, config, closing):
    """start_gmond(**globals) returns a Gmond whose module reads `config`.

    block="..." replaces the module's block in gmond.conf.
    """
    def start(block=None, **settings):
        if block is None:
            block = module_block(request.getfixturevalue("product").module, config)
        return closing(Gmond(workdir, block, **settings))

    return start


@pytest.fixture
def start_gmetad(workdir, closing):
    """start_gmetad(gmond) returns a Gmetad that polls it."""
    return lambda gmond, **options: closing(Gmetad(workdir, gmond, **options))


@pytest.fixture
def start_collectd(workdir, closing):
    """start_collectd() returns a Collectd that takes statsd lines."""
    return lambda: closing(Collectd(workdir))


@pytest.fixture
def start_statsd(workdir, closing):
    """start_statsd(protocol="udp", host="127.0.0.1") returns a ReferenceStatsd."""
    return lambda **options: closing(ReferenceStatsd(workdir, **options))
