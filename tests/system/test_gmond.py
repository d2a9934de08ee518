"""The module in a real gmond, with a real gmetad behind it."""

import fcntl
import json
import os
import pwd
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness.ganglia import gmond_conf, module_block
from harness.network import free_port
from harness.paths import SOURCE, require_program
from harness.process import children, configured_from, is_alive
from harness.product import run
from harness.usage import kernel_faults
from harness.wait import wait_for

FAULTS = 250_000
HEALTH = {f"perf_agent_{name}" for name in (
    "up", "age_sec", "cpu_pct", "rss_bytes", "lost_pct", "coverage_pct", "dropped")}
FAST_PROFILE = "profile { frequency = 199 }"


def own_group(entry):
    return f"collection_group {{ collect_every = 1  time_threshold = 2  metric {{ {entry} }} }}\n"


def agent_pid(product, config):
    return product.json("status", "-c", config)["pid"]


def uid_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[0])


def wait_until_up(gmond):
    gmond.wait_value("perf_agent_up", lambda up: up == 1)
    gmond.wait_value("perf_page_faults")


def wait_for_frame(server, text):
    def frames():
        return [metric.value for name, metric in server.metrics().items()
                if name.endswith("_frame") and text in metric.value]

    return wait_for(frames, f"a hot frame with {text}")[0]


def count_at(gmond, moment, interval):
    """Returns the page faults of the window that is open at `moment`, once gmond has them."""
    # Two windows may hold the same count, so it is the time that tells them apart: a window is
    # sent within a sixth of the interval after its end, and stands until the next one ends.
    end = (moment // interval + 1) * interval
    wait_for(lambda: time.time() > end + interval / 3, "the window to end and be sent")
    return gmond.value("perf_page_faults")


def plant_faults(gmond, loads, interval):
    """Returns gmond's counts for the window with the load and for the next one.

    Returns None if, by the kernel's own count, something else on the node spoiled them.
    """
    wait_for(lambda: time.time() % interval > interval - 0.3, "the end of a window")
    before = kernel_faults()
    wait_for(lambda: 0.05 < time.time() % interval < interval - 0.3, "the next window")
    start = time.time()
    loads.run("faults", FAULTS)
    has_fitted = time.time() // interval == start // interval
    counts = count_at(gmond, start, interval), count_at(gmond, start + interval, interval)
    return counts if has_fitted and kernel_faults() - before < 1.018 * FAULTS else None


def serves(gmond):
    try:
        return gmond.xml()
    except ConnectionError:
        return None


def listing_conf(folder, block, port=None):
    conf = folder / "listing.conf"
    conf.write_text(gmond_conf(port or free_port(), block))
    return conf


def test_planted_faults_reach_an_rrd_and_then_the_node_reads_idle(
        config, start_gmond, start_gmetad, loads):
    # gmetad polls about once a second and averages, so a level must last a few polls to stand in
    # an RRD as it was sent.
    interval = 3
    config.write(interval=interval)
    gmond = start_gmond()
    gmetad = start_gmetad(gmond)
    gmond.wait_value("perf_agent_up", lambda up: up == 1)
    assert uid_of(gmond.pid) == pwd.getpwnam("ganglia").pw_uid

    loaded, after = wait_for(lambda: plant_faults(gmond, loads, interval),
                             "two windows in which the node was otherwise quiet", timeout=60)
    assert loaded == pytest.approx(FAULTS, rel=0.02)
    assert after < 0.02 * FAULTS
    wait_for(lambda: pytest.approx(FAULTS, rel=0.02) in gmetad.rrd_values("perf_page_faults"),
             "the planted faults in an RRD")


def test_awkward_names_and_words_leave_the_xml_whole(config, start_gmond, start_gmetad, loads):
    config.write(FAST_PROFILE + """
        counters { derived odd { formula = "page_faults / seconds"  units = "<é&\\"/s" } }""")
    gmond = start_gmond()
    gmetad = start_gmetad(gmond)
    loads.start("awkward_names", 60)
    assert wait_for_frame(gmetad, "operator shl").startswith("std::vector{int}::operator shl")
    assert wait_for_frame(gmetad, "grosse_").endswith(" [awkward_names]")

    gmetad.wait_value("perf_odd")
    metrics = {name: item for name, item in gmetad.metrics().items() if name.startswith("perf_")}
    assert metrics.keys() >= HEALTH
    for name, metric in metrics.items():
        assert metric.extra["GROUP"].startswith("perf ") and metric.extra["DESC"], name
        assert metric.extra["TITLE"] not in ("", name)
        assert metric.attributes["DMAX"] == ("0" if name in HEALTH else "4")
    assert metrics["perf_odd"].attributes["UNITS"] == "{e@`/s"
    assert metrics["perf_page_faults"].extra["GROUP"] == "perf system"
    assert metrics["perf_page_faults"].attributes["TYPE"] == "double"
    assert metrics["perf_page_faults"].attributes["SLOPE"] == "both"


@pytest.mark.slow
def test_a_killed_agent_shows_expires_and_comes_back(product, config, start_gmond, start_gmetad):
    # With these settings, an expiry would stop gmond's own metrics but for gmond_guard_override().
    gmond = start_gmond(override_hostname="node6", send_metadata_interval=0)
    gmetad = start_gmetad(gmond)
    gmetad.wait_value("perf_page_faults")
    agent = agent_pid(product, config)
    # The keeper is held back, or the agent would be there again before gmetad had looked.
    keeper, = (pid for pid in configured_from(config) if agent in children(pid))
    os.kill(keeper, signal.SIGSTOP)
    os.kill(agent, signal.SIGKILL)

    gmetad.wait_value("perf_agent_up", lambda up: up == 0)
    retracted = gmond.metrics().get("perf_page_faults")
    assert retracted is None or retracted.attributes["DMAX"] == "1"
    wait_for(lambda: {name for name in gmetad.metrics() if name.startswith("perf_")} == HEALTH,
             "the measurements to expire in gmetad")
    assert gmond.value("perf_agent_rss_bytes") == 0
    gmond.wait_value("perf_agent_age_sec", lambda age: age >= 2)

    os.kill(keeper, signal.SIGCONT)
    wait_until_up(gmetad)
    assert agent_pid(product, config) != agent
    assert gmond.log.count("the agent has gone") == 1
    assert "spoof" not in gmond.log


@pytest.mark.slow
def test_a_daemon_rejoins_its_agent_after_sighup_and_ends_it_after_sigterm(
        product, config, start_gmond, loads):
    config.write(FAST_PROFILE)
    gmond = start_gmond(daemonize=True, override_hostname="node7", override_ip="192.0.2.7")
    wait_until_up(gmond)
    assert list(gmond.hosts()) == ["node7"]
    first, agent = gmond.pid, agent_pid(product, config)
    assert first != gmond.process.pid and uid_of(agent) == 0

    config.socket.unlink()  # the agent must make it again in time
    os.kill(first, signal.SIGHUP)
    wait_for(lambda: not is_alive(first), "gmond to start again")
    wait_for(lambda: serves(gmond), "gmond to listen again")
    spin = loads.start("spin", 60)
    assert wait_for_frame(gmond, "spin_loop") == "spin_loop [spin]"
    spin.kill()
    wait_until_up(gmond)
    assert agent_pid(product, config) == agent
    assert list(gmond.hosts()) == ["node7"]

    ours = configured_from(config) + children(agent)
    gmond.stop()
    wait_for(lambda: not any(map(is_alive, ours)), "the keeper, agent and profiler to end")
    assert configured_from(config) == []


def sleeps_of(pid):
    text = Path(f"/proc/{pid}/status").read_text()
    return int(text.split("\nvoluntary_ctxt_switches:")[1].split()[0])


@pytest.mark.slow
def test_a_quiet_agent_rests_and_still_gives_gmond_its_grace(product, config, start_gmond):
    config.write("jobs { enabled = false }  profile { frequency = 0 }", interval=3600)
    gmond = start_gmond()
    gmond.wait_value("perf_agent_up", lambda up: up == 1)
    agent = agent_pid(product, config)
    time.sleep(3)
    before = sleeps_of(agent)
    time.sleep(10)
    assert sleeps_of(agent) - before <= 6
    assert product.json("status", "-c", config)["troubles"]["stalls"]["count"] == 0

    stopped = time.monotonic()
    gmond.stop()
    wait_for(lambda: not is_alive(agent), "the agent to end")
    assert time.monotonic() - stopped > 4


@pytest.mark.slow
def test_it_joins_a_running_agent_and_sites_may_use_their_own_groups(
        product, config, start_agent, start_gmond, loads):
    config.write(FAST_PROFILE)
    agent = start_agent()
    missing = {f"perf_{name}" for name, metric in agent.window()["metrics"].items()
               if metric["state"] == "unsupported"} - HEALTH
    # The last group has a long timer, which gmond would follow if ours broke its schedule.
    gmond = start_gmond(module_block(product.module, config) + own_group('name_match = "^perf_"')
                        + own_group('name = "perf_page_faults"')
                        + 'collection_group { collect_once = yes  metric { name = "location" } }',
                        override_hostname="node8")
    loads.start("spin", 60)
    assert wait_for_frame(gmond, "spin_loop") == "spin_loop [spin]"
    assert agent_pid(product, config) == agent.pid

    assert list(gmond.hosts()) == ["node8"]
    metrics = gmond.metrics()
    assert not missing & metrics.keys()
    assert metrics["perf_page_faults"].attributes["DMAX"] == "4"
    assert "perf_" not in gmond.log
    os.kill(agent.pid, signal.SIGSTOP)
    gmond.wait_value("perf_agent_up", lambda up: up == 0)
    os.kill(agent.pid, signal.SIGCONT)
    wait_until_up(gmond)


@pytest.mark.busy_ok
def test_a_mute_gmond_sends_nothing_but_has_an_agent(product, config, start_gmond):
    gmond = start_gmond(mute=True, setuid=False)
    starts = set()

    def has_two_windows():
        result = product.run("top", "-c", config, "--json", status=None)
        if result.returncode == 0:
            starts.add(json.loads(result.stdout)["start"])
        return len(starts) >= 2

    wait_for(has_two_windows, "two windows")
    assert gmond.hosts() == {}


@pytest.mark.parametrize("flag", ["-m", "-b"])
@pytest.mark.busy_ok
def test_listing_starts_nothing_and_sends_nothing(product, workdir, config, flag):
    port = free_port()
    block = module_block(product.module, config) + (
        'collection_group { collect_once = yes  metric { name = "perf_agent_up" } }')
    with socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as collector:
        collector.bind(("127.0.0.1", port))
        result = run([require_program("gmond"), flag, "-c", listing_conf(workdir, block, port)])
        with pytest.raises(BlockingIOError):
            collector.recv(1)
    assert configured_from(config) == [] and not config.socket.exists()
    assert result.stderr == ""
    if flag == "-m":
        listed = {line.split()[0] for line in result.stdout.splitlines() if "perfgauge" in line}
        assert listed == {f"perf_{item['name']}" for item in product.json("metrics", "-c", config)}


@pytest.mark.busy_ok
def test_the_shipped_block_loads(product, workdir, config):
    block = (SOURCE / "conf/ganglia/perfgauge.conf").read_text()
    block = block.replace("/usr/lib/ganglia/modperfgauge.so", str(product.module))
    block = block.replace("/etc/perfgauge/perfgauge.conf", str(config))
    result = run([require_program("gmond"), "-b", "-c", listing_conf(workdir, block)])
    assert result.stderr == "" and "bytes/sec" in result.stdout


@pytest.mark.busy_ok
def test_the_module_brings_little_into_gmond(product):
    symbols = run(["nm", "-D", "--defined-only", product.module]).stdout
    assert [line.split()[-1] for line in symbols.splitlines()] == ["perfgauge_module"]
    needed = [line.split("[")[1].split(".")[0]
              for line in run(["readelf", "-d", product.module]).stdout.splitlines()
              if "(NEEDED)" in line and "[lib" in line]
    assert set(needed) <= {"libc", "libm", "libconfuse", "libjansson"}


@pytest.mark.parametrize("setting, parameter, cause", [
    ("intervall = 5", "", "perfgauge.conf:4"),
    ('counters { event first { spec = "cylces" } }', "", 'unknown event "cylces"'),
    ("", 'param agent { value = "/nonexistent/perfgauge" }', "cannot start /nonexistent"),
])
@pytest.mark.busy_ok
def test_gmond_carries_on_without_an_agent(product, config, start_gmond, setting, parameter, cause):
    config.write(setting)
    block = module_block(product.module, config)
    gmond = start_gmond(block.replace("param config", f"{parameter}\nparam config"))
    wait_for(lambda: gmond.metrics().keys() == HEALTH, "the health metrics alone")
    assert gmond.value("perf_agent_up") == 0
    assert cause in gmond.log
    assert configured_from(config) == []


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_stalled_listing_starts_nothing(product, workdir, config):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    conf = listing_conf(workdir, module_block(product.module, config))
    with subprocess.Popen([require_program("gmond"), "-m", "-c", conf], stdout=writer) as gmond:
        os.close(writer)
        with open(reader, "rb") as pipe:
            with pytest.raises(subprocess.TimeoutExpired):
                gmond.wait(timeout=2)
            assert configured_from(config) == [] and not config.socket.exists()
            assert b"perf_page_faults" in pipe.read()


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_listener_of_another_user_is_refused(config, start_gmond):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(config.socket))
        os.chmod(config.socket, 0o666)
        # The kernel notes who called listen().
        os.seteuid(pwd.getpwnam("nobody").pw_uid)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        gmond = start_gmond()
        gmond.wait_until(lambda: "neither root nor gmond's user" in gmond.log, "the refusal")


@pytest.mark.slow
@pytest.mark.busy_ok
def test_it_takes_over_when_a_joined_agent_has_gone(product, config, start_agent, start_gmond):
    agent = start_agent()
    agent.window()
    gmond = start_gmond()
    wait_until_up(gmond)
    agent.stop()
    gmond.wait_value("perf_agent_up", lambda up: up == 0)
    wait_until_up(gmond)
    assert uid_of(agent_pid(product, config)) == 0


@pytest.mark.slow
@pytest.mark.busy_ok
def test_sigterm_ends_gmond_cleanly(product, config, start_gmond):
    # gmond's own listener thread races with its exit, so only a deaf one has a sure status.
    for _ in range(10):
        gmond = start_gmond(deaf=True)
        gmond.wait_until(lambda: len(os.listdir(f"/proc/{gmond.pid}/task")) == 2, "the worker")
        assert gmond.stop() == 0
