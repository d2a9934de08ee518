"""The agent's endpoint and textfile, against promtool, node_exporter and clients that misbehave."""

import contextlib
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness.cgroups import Cgroups, move
from harness.jobs import new_id
from harness.network import free_port
from harness.paths import SOURCE, require_program
from harness.product import run
from harness.prometheus import NodeExporter, check_page, fetch, samples
from harness.wait import wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

LEAN = "profile { frequency = 0 }\njobs { enabled = false }\n"
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n"


def value(page, name):
    """The only sample of a metric, or None."""
    found = samples(page, "perfgauge_" + name)
    assert len(found) <= 1, found
    return found[0][1] if found else None


def doctor_says(product, config):
    report = product.json("doctor", "-c", config, status=None)
    [check] = [check for check in report["checks"] if check["name"] == "prometheus"]
    return " ".join(map(str, check.values()))


@pytest.mark.busy_ok
def test_a_taken_port_costs_no_window_and_then_the_counters_match(
        product, config, start_agent, loads, workdir):
    port = free_port()
    address = f"127.0.0.1:{port}"
    textfile = workdir / "perfgauge.prom"
    config.write(f'{LEAN}prometheus {{ listen = "{address}"  textfile = "{textfile}" }}')
    with socket.create_server(("127.0.0.1", port)):
        agent = start_agent(umask=0o077)
        windows = [agent.window()]
        status = product.json("status", "-c", config)["prometheus"]
        assert status["state"] == "failed" and "Address already in use" in status["reason"]
        assert "cannot listen on " + address in doctor_says(product, config)
    loads.run("faults", 20000)
    agent.wait_until(lambda: f"listening on {address} now" in agent.log, "the port to be had")
    assert agent.log.count("cannot listen") == 1
    assert "publishing at " + address in doctor_says(product, config)

    page = fetch(address)
    end = value(page, "window_end_timestamp_seconds")
    while round(windows[-1]["start"] + windows[-1]["seconds"]) < end:
        windows.append(agent.window())
    faults = [window["metrics"]["page_faults"]["value"] for window in windows]
    assert value(page, "page_faults_total") == sum(faults)
    assert value(page, "page_faults_per_second") == pytest.approx(
        faults[-1] / windows[-1]["seconds"], rel=1e-3)
    assert textfile.stat().st_mode & 0o777 == 0o644
    assert agent.stop() == 0
    assert value(textfile.read_text(), "agent_up") == 0
    assert value(textfile.read_text(), "page_faults_total") is None


@pytest.mark.parametrize("setting, message", [
    ('listen = "node1:9779"', "names are not looked up"),
    ('textfile = "/var/lib/prometheus/node-exporter"', "ends in .prom"),
    ("top_jobs = 101", "100"),
])
@pytest.mark.busy_ok
def test_bad_settings_are_refused_with_their_place(product, config, setting, message):
    error = product.run("metrics", "-c", config.write(f"prometheus {{ {setting} }}"), status=2)
    assert message in error.stderr and f"{config}:4" in error.stderr


@pytest.mark.busy_ok
def test_every_shipped_metric_has_a_name_of_its_own(product, config):
    names = {metric["name"]: metric["prometheus"]
             for metric in product.json("metrics", "--all", "-c", config)}
    assert not [name for name in names.values() if name and "_site_" in name], (
        "add it to the table in prometheus/names.c")
    assert names["page_faults"] == "perfgauge_page_faults_total"
    assert names["job2_cores"] == "perfgauge_job_cpu_cores"
    assert names["hot1_frame"] is None


@pytest.mark.slow
@pytest.mark.busy_ok
def test_promtool_passes_the_rules_and_the_example():
    promtool = require_program("promtool")
    run([promtool, "check", "config", SOURCE / "conf/prometheus/prometheus.yml"])
    cases = Path(__file__).with_name("prometheus_rules_test.yml")
    run([promtool, "test", "rules", cases])
    rules = (SOURCE / "conf/prometheus/perfgauge.rules.yml").read_text()
    assert set(re.findall(r"alert: (\w+)", rules)) == set(
        re.findall(r"alertname: (\w+)", cases.read_text()))


@pytest.mark.slow
@pytest.mark.busy_ok
def test_every_address_means_both_families(config, start_agent):
    port = free_port()
    config.write(f'{LEAN}prometheus {{ listen = ":{port}" }}')
    start_agent().window()
    for host in ("127.0.0.1", "[::1]"):
        assert "arriving" in fetch(f"{host}:{port}", "/-/healthy")


@pytest.mark.slow
def test_node_exporter_reads_awkward_names_and_sees_the_stop(
        product, config, start_agent, workdir, closing, loads):
    folder = workdir / "textfiles"
    config.write(f"""profile {{ frequency = 199 }}
        counters {{ event Faults {{ spec = "page-faults"  description = 'a "b" \\\\ c\td' }}
                   derived faults_total {{ formula = "2 * Faults" }}
                   derived faults_per_second {{ formula = "3 * Faults" }}
                   derived twice {{ formula = "Faults + Faults"  kind = count }} }}
        prometheus {{ textfile = "{folder}/perfgauge.prom"  top_jobs = 100  top_frames = 100 }}""")
    agent = start_agent()
    agent.wait_until(lambda: "textfile.directory" in agent.log, "a word on the missing folder")
    assert "cannot write" in doctor_says(product, config)
    folder.mkdir()
    exporter = closing(NodeExporter(folder))

    program = os.fsencode(workdir) + b'/a"} 1\n\\n\xff{b'
    Path(os.fsdecode(program)).write_bytes(loads.path("spin").read_bytes())
    os.chmod(program, 0o755)
    job_id = new_id() + '"} \\ é'
    move(loads.start("spin", 60, executable=program).pid,
         closing(Cgroups(2)).make(f"system.slice/{job_id}.service"))

    def names(page):
        return {text for family in ("hot_function_ratio", "job_cpu_cores")
                for labels, _ in samples(page, "perfgauge_" + family) for text in labels.values()}

    wanted = {'a"} 1?\\n?{b', f"{job_id}.service"}
    page = wait_for(lambda: wanted <= names(page := fetch(exporter.address)) and page, wanted)
    assert samples(page, "node_textfile_scrape_error") == [({}, 0)]
    assert value(page, "site_faults_total") > 0
    assert value(page, "site_twice_total") == 2 * value(page, "site_faults_total")
    assert value(page, "site_faults_per_second_value") == pytest.approx(
        1.5 * value(page, "site_faults_total_value"))
    check_page((folder / "perfgauge.prom").read_text())
    assert agent.stop() == 0
    assert value(fetch(exporter.address), "agent_up") == 0
    assert os.listdir(folder) == ["perfgauge.prom"]


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_killed_agent_leaves_the_time_of_its_last_window(config, start_agent, workdir):
    textfile = workdir / "perfgauge.prom"
    config.write(f'{LEAN}prometheus {{ textfile = "{textfile}" }}')
    agent = start_agent()
    first = agent.window()
    wait_for(lambda: value(textfile.read_text(), "agent_up"), "the first window's page")
    agent.stop(signal.SIGKILL)
    assert value(textfile.read_text(), "window_end_timestamp_seconds") > first["start"]


@pytest.mark.slow
def test_a_hung_disk_costs_no_window_and_no_scrape(product, config, start_agent, workdir):
    address = f"127.0.0.1:{free_port()}"
    textfile = workdir / "perfgauge.prom"
    config.write(f'{LEAN}alerts {{ enabled = false }}\n'
                 f'prometheus {{ listen = "{address}"  textfile = "{textfile}" }}')
    agent = start_agent(wrapper=[require_program("strace"), "-f", "-o", "/dev/null",
                                 "-e", "inject=/^rename:delay_enter=60s"])
    agent.window_where(lambda _: "hangs or is too slow" in agent.log)
    agent.window_where(lambda window: window["metrics"]["agent_dropped"]["value"] > 0)
    assert value(fetch(address), "agent_up") == 1
    assert product.json("status", "-c", config)["prometheus"]["state"] == "failed"
    assert not textfile.exists()


def connect(stack, port, first_bytes):
    client = stack.enter_context(socket.socket())
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    client.settimeout(20)
    client.connect(("127.0.0.1", port))
    client.sendall(first_bytes)
    return client


@pytest.mark.slow
def test_500_idle_and_slow_clients_cost_no_window_and_no_scrape(product, config, start_agent):
    port = free_port()
    config.write(f'{LEAN}prometheus {{ listen = "127.0.0.1:{port}" }}')
    agent = start_agent()
    windows = [agent.window()]
    descriptors = Path(f"/proc/{agent.pid}/fd")
    before = len(os.listdir(descriptors))

    def status():
        return product.json("status", "-c", config)["prometheus"]

    with contextlib.ExitStack() as stack:
        # Silent ones, ones that drip a request, and ones that never read the answer.
        kinds = [b"", REQUEST[:-2] + b"X: ", REQUEST]
        clients = [connect(stack, port, kinds[i % 3]) for i in range(500)]
        for _ in range(20):
            assert value(fetch(f"127.0.0.1:{port}"), "agent_up") == 1
            assert len(os.listdir(descriptors)) <= before + 32 + 2
            for client in clients[1::3]:
                with contextlib.suppress(OSError):
                    client.send(b"x")
            windows.append(agent.window())
            if status()["clients"] == 0:
                break
        assert (status()["clients"], status()["clients_cut_off"]) == (0, 500)
    starts = [window["start"] for window in windows[1:]]
    assert starts == list(range(starts[0], starts[0] + len(starts)))
