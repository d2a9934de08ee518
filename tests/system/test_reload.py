"""A running agent takes another config, and loses no window, count or job over it."""

import json
import os
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness.agent import total
from harness.alerts import ALWAYS, Datadog, Inbox
from harness.cgroups import Cgroups, remove
from harness.jobs import JobAgent, new_id, value
from harness.manager import Manager
from harness.network import free_port
from harness.process import children
from harness.usage import as_charged, usage_in
from harness.users import AS_NOBODY
from harness.wait import wait_for

RULE = 'rule batch { cgroup = "/batch/([^/]+)" }'
JOBS = f"jobs {{ {RULE} }}\n"
MINOR = 'counters { event minor { spec = "minor-faults" } }\n'


@pytest.fixture
def agent(product, config, closing):
    return closing(JobAgent(product, config.write(JOBS)))


@pytest.fixture
def reload(product, config):
    """reload(text) writes the config, has it taken, and returns the parts that changed."""
    def apply(text, **options):
        return set(product.json("reload", "-c", config.write(text, **options))["changed"])

    return apply


def assert_contiguous(windows):
    """The first window of an agent starts within a second, so it is left out."""
    for before, after in zip(windows[1:], windows[2:]):
        assert before["start"] < after["start"]
        assert round(before["start"] + before["seconds"]) == after["start"]


def test_a_bad_config_is_refused_and_a_good_one_is_taken(product, config, agent, reload):
    assert product.run("reload", "-c", config).stdout.endswith("; nothing has changed.\n")

    config.write('counters {\n event l2 { spec = "nonsense" }\n derived x { formula = "1 +" } }')
    assert f"{config}:" in product.run("reload", "-c", config, status=2).stderr
    config.write(JOBS + "intervall = 5")
    assert f"{config}:5: " in product.run("reload", "-c", config, status=2).stderr
    shown = product.run("status", "-c", config).stdout
    assert "refused" in shown and "intervall" in shown
    assert "the old one stays" in agent.log

    assert reload(JOBS + MINOR) == {"metrics", "counters"}
    assert agent.window_where(lambda window: "minor" in window["metrics"])
    assert agent.ask("status")["reload"]["state"] == "applied"

    # By now the config that first named the socket has been freed.
    assert agent.stop() == 0 and not config.socket.exists()


def test_a_reload_tells_of_an_output_that_does_not_work(product, config, agent, reload, workdir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config.write(JOBS + f'prometheus {{ listen = "127.0.0.1:{taken.getsockname()[1]}" }}')
        assert "prometheus: cannot listen on" in product.run("reload", "-c", config).stderr

    reload(JOBS + f'prometheus {{ textfile = "{workdir}/missing/perfgauge.prom" }}')
    wait_for(lambda: "cannot write" in agent.log, "the complaint")
    reload(JOBS)
    assert "perfgauge.prom again" not in agent.log


@pytest.mark.slow
def test_a_job_that_works_through_reloads_keeps_its_run_and_every_fault(
        agent, reload, runner, cgroups, workdir):
    job_id = new_id()
    folder = cgroups.make(f"batch/{job_id}")
    script = f"sh -c 'while [ ! -e {workdir}/enough ]; do faults 5000; sleep 0.01; done'"
    work = subprocess.Popen(runner.command(folder, script), cwd="/", env=runner.environment,
                            stderr=subprocess.PIPE, text=True)
    agent.job(job_id, "running")
    short = {}
    for text in [JOBS + MINOR,
                 JOBS + 'counters { presets = { system }  event cs { spec = "cs:k" } }',
                 JOBS + MINOR + 'profile { event = "page-faults"  period = 1000 }',
                 JOBS + "profile { frequency = 0 }  alerts { enabled = false }",
                 f'jobs {{ slots = 1  {RULE}  rule other {{ cgroup = "/other/(.+)" }} }}',
                 JOBS + "history { max_size = 8M }  profile { frequency = 97 }"]:
        assert reload(text)
        name = new_id()
        short[name] = runner.run(cgroups.make(f"batch/{name}"), "faults 20000")
    (workdir / "enough").touch()
    usage = usage_in(work.communicate(timeout=20)[1])
    remove(folder)

    job = agent.job(job_id)
    assert len(agent.runs(job_id)) == 1 and job["gap_seconds"] == 0
    print(job["metrics"]["page_faults"], usage)
    # With no reload too, getrusage has about 0.04% more faults of this script than perf.
    assert value(job, "page_faults") == as_charged(usage.page_faults, rel=0.0006, least_slack=400)
    assert job["metrics"]["page_faults"]["state"] == "exact"
    for name, used in short.items():
        assert value(agent.job(name), "page_faults") == as_charged(used.page_faults, rel=0.01)
    windows = agent.windows_until_now()
    assert_contiguous(windows)
    assert total(windows, "page_faults") >= usage.page_faults
    assert all(value(window, "agent_dropped") < 1e6 for window in windows)


@pytest.mark.slow
def test_a_new_event_and_a_new_rule_reach_jobs_that_are_running(agent, reload, runner, closing):
    cgroups = closing(Cgroups(2))
    known, other = new_id(), new_id()
    shell = closing(runner.shell(cgroups.make(f"batch/{known}")))
    closing(runner.shell(cgroups.make(f"other/{other}")))
    assert agent.ask("job", other) is None

    reload(MINOR + f'jobs {{ {RULE}  rule other {{ cgroup = "/other/(.+)" }} }}')
    shell.do("faults 50000")
    assert value(agent.job(known, "running"), "minor") == pytest.approx(50000, rel=0.01)
    agent.job(other, "running")

    assert reload(MINOR + JOBS) == {"jobs"}
    agent.job(other, "ended")
    reload("jobs { enabled = false }")
    assert agent.ask("status")["jobs"]["state"] == "disabled"
    reload(JOBS)
    agent.job(known, "running")


@pytest.mark.slow
def test_a_long_window_is_cut_and_the_profile_follows(product, config, closing, reload, loads):
    agent = closing(JobAgent(product, config.write(interval=86400)))
    reload("profile { frequency = 0 }", interval=86400)
    agent.window()
    loads.run("faults", 50000)
    loads.start("spin", 30)
    assert {"interval", "profile"} <= reload("profile { frequency = 199 }")
    assert value(agent.window(), "page_faults") >= 50000
    agent.window_where(lambda window: (window["metrics"]["profile_samples"]["value"] or 0) > 50)

    profiler = children(agent.pid)
    assert reload("profile { frequency = 11 }") == {"profile"}
    agent.windows_until_now()
    window = agent.window()
    assert 0 < value(window, "profile_samples") <= 13 * os.cpu_count() * window["seconds"]
    assert children(agent.pid) == profiler
    reload("profile { frequency = 0 }")
    wait_for(lambda: not children(agent.pid), "the profiler to go")


@pytest.mark.slow
def test_sighup_with_a_missing_a_hung_and_a_relinked_file(product, config, workdir, closing):
    manager = closing(Manager(workdir / "notify"))
    link = workdir / "link.conf"
    link.symlink_to(config)
    agent = closing(JobAgent(product, link, env=manager.environment()))
    assert manager.message()["READY"] == "1"

    def hang_up():
        agent.process.send_signal(signal.SIGHUP)
        assert set(manager.message()) == {"RELOADING", "MONOTONIC_USEC"}
        return manager.message()["STATUS"]

    link.unlink()
    assert "No such file" in hang_up()
    os.mkfifo(link)
    assert "does not end" in hang_up()
    assert "does not end" in hang_up()
    with link.open("w"):
        link.unlink()
    tasks = Path(f"/proc/{agent.pid}/task")
    wait_for(lambda: subprocess.run(["grep", "-qsx", "reload", *tasks.glob("*/comm")]).returncode)

    other = workdir / "other.conf"
    link.symlink_to(other)
    other.write_text(config.path.read_text().replace("/state", "/moved"))
    assert f"{link}:3: state_dir: a change needs a restart" in hang_up()
    assert "refused the last reload" in product.run("doctor", "-c", link, status=None).stdout
    other.write_text(config.path.read_text().replace("interval = 1", "interval = 2"))
    assert hang_up() == "counting; a window every 2 s"
    assert "was written after" not in product.run("doctor", "-c", link, status=None).stdout
    assert_contiguous(agent.windows_until_now())


@pytest.mark.slow
def test_findings_carry_over_and_lapse_with_their_rule(agent, reload, workdir):
    inbox = Inbox(workdir)
    second = ALWAYS.replace("always", "second")

    def alerts(text):
        return f"alerts {{ workloads = false  {inbox.setting}  {text} }}\n"

    reload(alerts(ALWAYS + second))
    opened = {rule: inbox.wait(rule=rule, state="open")["id"] for rule in ("always", "second")}
    reload(alerts(ALWAYS) + MINOR)
    assert inbox.wait(rule="second", state="lapsed")["id"] == opened["second"]
    reload("alerts { enabled = false }")
    assert inbox.wait(rule="always", state="lapsed")["id"] == opened["always"]
    assert len(inbox.findings()) == 4
    past = agent.ask("alerts", "--since", "1h")["findings"]
    assert [found["state"] for found in past] == ["lapsed", "lapsed"]

    reload(alerts(ALWAYS))
    wait_for(lambda: len(inbox.findings(rule="always", state="open")) == 2, "a new finding")


@pytest.mark.slow
def test_the_commands_user_is_looked_up_anew_and_stalls_no_window(
        product, config, workdir, closing, reload):
    text = '''jobs { enabled = false }  trusted_users = { 0 }  pause_users = { 0 }
              alerts { command = { "/bin/%s" }  command_user = late }'''
    agent = closing(JobAgent(product, config.write(text % "true"), wrapper=["unshare", "--mount"]))

    def users_replace(path):
        subprocess.run(["nsenter", "-t", str(agent.pid), "--mount", "mount", "--bind", path,
                        "/etc/passwd"], check=True)

    assert "no user" in agent.ask("status")["alerts"]["command"]["reason"]
    (workdir / "passwd").write_text("late:x:4321:4321::/:/bin/sh\n")
    users_replace(workdir / "passwd")
    assert reload(text % "true") == {"alerts"}
    assert agent.ask("status")["alerts"]["command"]["state"] == "active"

    os.mkfifo(workdir / "hung")
    users_replace(workdir / "hung")
    config.write(text % "false")
    agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "does not end" in agent.log, "the config to be refused")
    assert_contiguous(agent.windows_until_now())


@pytest.mark.slow
def test_prometheus_that_is_turned_on_again_knows_the_interval(agent, reload):
    on = f'prometheus {{ listen = "127.0.0.1:{free_port()}" }}'
    reload(on)
    reload("")
    reload("", interval=3600)
    # Past the two intervals of 1 s, and 10 s, after which the old interval would call for a window.
    wait_for(lambda: agent.ask("status")["config_age_sec"] > 15, "time to pass", 30)
    reload(on, interval=3600)
    assert agent.ask("status")["prometheus"]["state"] == "active"


@pytest.mark.slow
def test_outputs_history_and_pauses_follow(product, config, agent, reload, workdir, closing, loads):
    (workdir / "spool").mkdir()
    datadog = closing(Datadog(workdir))
    port = free_port()
    outputs = (f'{datadog.setting}\nprometheus {{ listen = "127.0.0.1:{port}" }}\n'
               f'spool {{ dir = "{workdir}/spool" }}\n')
    loads.start("spin", 30)
    product.run("pause", "--for", "5m", "-c", config)
    assert reload(JOBS + outputs) == {"statsd", "prometheus", "spool"}
    wait_for(lambda: list(workdir.glob("spool/*")), "a file in the spool")

    def page():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            return answer.read().decode()

    assert "_minor" not in page()
    assert reload(JOBS + outputs + MINOR + "history { max_size = 0 }") == {
        "metrics", "counters", "history"}
    wait_for(lambda: datadog.lines("minor") and "_minor" in page(), "the new metric")
    status = agent.ask("status")
    assert status["prometheus"]["scrapes"] >= 2 and len(status["pauses"]) == 1
    assert status["history"]["state"] == "memory"

    reload(JOBS + MINOR + "history { max_size = 4M }")
    wait_for(lambda: agent.ask("status")["history"]["state"] == "active", "the file to be used")
    status = agent.ask("status")
    assert status["history"]["max_bytes"] == 4 << 20
    assert {status[part]["state"] for part in ("statsd", "prometheus", "spool")} == {"disabled"}
    assert agent.ask("history", "minor")


@pytest.mark.slow
def test_subscribers_are_greeted_again_and_lose_their_trust(
        product, config, agent, reload, closing):
    denied = subprocess.run([*AS_NOBODY, product.binary, "reload", "-c", config], text=True,
                            capture_output=True)
    assert denied.returncode == 1 and "only root" in denied.stderr

    assert reload(JOBS + "trusted_users = { 65534 }") == {"access"}
    client = closing(socket.socket(socket.AF_UNIX))
    os.seteuid(65534)
    try:
        client.connect(str(config.socket))
    finally:
        os.seteuid(0)
    client.settimeout(15)
    client.sendall(b'{"request": "subscribe"}\n')
    messages = map(json.loads, closing(client.makefile()))
    hello = next(messages)
    assert not hello["names_hidden"]

    reload(JOBS + MINOR)
    for message in messages:
        if message["type"] == "hello":
            hello = message
            continue
        names = {metric["name"] for metric in hello["catalogue"]}
        assert set(message["window"]["metrics"]) == names
        if "minor" in names:
            break
    assert hello["names_hidden"]


@pytest.mark.slow
def test_gmond_follows_and_keeps_the_agent(product, config, start_gmond, reload):
    config.write('counters { event old { spec = "minor-faults" } }')
    gmond = start_gmond()
    gmond.wait_value("perf_old")
    pid = product.json("status", "-c", config)["pid"]
    reload(MINOR)
    gmond.wait_value("perf_minor")
    wait_for(lambda: "perf_old" not in gmond.metrics(), "the old metric to go")
    assert gmond.value("perf_agent_up") == 1

    gmond.stop(signal.SIGKILL)
    start_gmond().wait_value("perf_minor")
    assert product.json("status", "-c", config)["pid"] == pid


@pytest.mark.slow
def test_200_reloads_leave_descriptors_threads_and_memory_flat(agent, reload, workdir):
    (workdir / "spool").mkdir()

    def cycle(number):
        """Every 50th changes the windows too, and so takes a second."""
        return reload((MINOR if number // 50 % 2 else "") + (JOBS if number % 2 else f"""
            statsd {{ address = "{workdir}/nobody" }}
            spool {{ dir = "{workdir}/spool" }}
            prometheus {{ textfile = "{workdir}/perfgauge.prom" }}
            alerts {{ {ALWAYS}  command = {{ "/bin/true" }} }}
            history {{ max_size = 8M }}"""))

    def footprint():
        agent.windows_until_now()
        agent.window()
        status = Path(f"/proc/{agent.pid}/status").read_text()
        counts = [len(os.listdir(f"/proc/{agent.pid}/{what}")) for what in ("fd", "task")]
        return (*counts, int(status.split("RssAnon:")[1].split()[0]))

    assert all([cycle(number) for number in range(98, 102)])
    descriptors, threads, kilobytes = footprint()
    assert all([cycle(number) for number in range(102, 302)])
    after = footprint()
    print(descriptors, threads, kilobytes, after)
    assert after[0] <= descriptors + 2 and after[1] <= threads + 2 and after[2] <= kilobytes + 1024
