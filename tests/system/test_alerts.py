"""Regressions planted in real processes, followed to Ganglia, statsd, the log and the command.

The agent sees the whole machine, so each test looks only at findings about its own jobs.
"""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess

import pytest

from harness.alerts import ALWAYS, PATIENCE, Datadog, Inbox
from harness.cgroups import Cgroups, remove
from harness.control import question
from harness.disk import SmallDisk
from harness.jobs import JobAgent, new_id
from harness.product import run
from harness.users import AS_NOBODY
from harness.wait import wait_for

PROFILE = "profile { frequency = 199 }\n"
NOBODY = 65534


class Jobs:
    """Starts programs in cgroups of the test's own."""

    def __init__(self, runner):
        self._runner = runner
        self._cgroups = Cgroups(2)
        self._running = {}

    def start(self, place, script, uid=None):
        # On a crowded machine it would get too few samples, and learning would take minutes.
        command = ["nice", "-n", "-5",
                   *self._runner.command(self._cgroups.make(place), script, uid=uid)]
        self._running[place] = subprocess.Popen(command, cwd="/", env=self._runner.environment,
                                                stderr=subprocess.DEVNULL)

    def end(self, place):
        if place in self._running:
            remove(self._cgroups.top / place)
            self._running.pop(place).wait()

    def close(self):
        for place in list(self._running):
            self.end(place)
        self._cgroups.close()


class Shop:
    """A service in systemd's layout, whose program is always at one path."""

    def __init__(self, jobs, loads, folder):
        self._jobs, self._loads, self._program = jobs, loads, folder / "shop"
        self.unit = f"shop-{new_id()}.service"

    def deploy(self, build):
        self._jobs.end(f"system.slice/{self.unit}")
        self._program.unlink(missing_ok=True)
        shutil.copy(self._loads.path(build), self._program)
        self._jobs.start(f"system.slice/{self.unit}", str(self._program), uid=1)

    def wait_learnt(self, config):
        def is_learnt():
            watched = question(config, "alerts", watched=True)["watched"]
            return any(series["workload"] == self.unit and series["function"] == "render_page"
                       and series["state"] == "steady" for series in watched)

        wait_slowly(is_learnt, "a baseline of the service")


def wait_slowly(condition, what):
    """For a condition that takes many windows."""
    return wait_for(condition, what, PATIENCE, pause=0.5)


@pytest.fixture
def inbox(workdir):
    return Inbox(workdir)


@pytest.fixture
def jobs(runner, closing):
    return closing(Jobs(runner))


@pytest.fixture
def shop(jobs, loads, workdir):
    return Shop(jobs, loads, workdir)


@pytest.fixture
def start(product, config, closing):
    return lambda **options: closing(JobAgent(product, config, **options))


def test_a_slower_build_reaches_ganglia_with_its_job_and_function(
        product, config, workdir, closing, start_gmond, shop, inbox):
    datadog = closing(Datadog(workdir))
    config.write(f"{PROFILE}{datadog.setting}\nalerts {{ {inbox.setting} }}")
    shop.deploy("shop")
    gmond = start_gmond()
    gmond.wait_value("perf_regressions")
    shop.wait_learnt(config)
    assert inbox.findings(workload=shop.unit) == []

    shop.deploy("shop_slower")
    gmond.wait_value("perf_regression_text",
                     lambda text: shop.unit in text and "render_page" in text, PATIENCE)
    gmond.wait_value("perf_regressions", lambda count: count >= 1)

    finding = inbox.wait(workload=shop.unit, function="render_page")
    assert (finding["state"], finding["job"]["id"]) == ("open", shop.unit)
    assert finding["host"] == socket.gethostname()
    assert finding["build_before"] != finding["build_after"]
    logged = f"warning: regression {finding['id']} open: {finding['text']}"
    wait_for(lambda: logged in gmond.log, "the finding in the log")
    [event] = wait_for(lambda: datadog.lines(f"|k:perfgauge-{finding['id']}|"), "the event")
    assert f"job:{shop.unit}" in event and "function:render_page" in event
    wait_for(lambda: set(datadog.lines("regressions:")) > {"regressions:0|g"}, "the gauge to rise")
    assert "REGRESSION" in product.run("top", "-c", config).stdout

    window = json.dumps(product_as_nobody(product, "top", "-c", config, "--json"))
    for shown in window, json.dumps(question(config, "alerts", NOBODY)):
        assert str(finding["id"]) in shown
        assert shop.unit not in shown and "render_page" not in shown
    assert json.loads(window)["metrics"]["regressions"]["value"] >= 1
    assert question(config, "accept", NOBODY, id=finding["id"])["error"] == "denied"


def product_as_nobody(product, *arguments):
    return json.loads(run([*AS_NOBODY, product.binary, *arguments]).stdout)


def wait_saved(config, finding):
    def is_saved():
        saved_at = question(config, "status")["alerts"]["baselines"]["saved_at"]
        return (saved_at or 0) >= finding["detected_at"]

    wait_slowly(is_saved, "the finding to be saved")


@pytest.mark.slow
def test_a_finding_agrees_with_diff_survives_a_kill_and_closes_on_rollback(
        product, config, start, shop, inbox):
    config.write(f"{PROFILE}alerts {{ {inbox.setting} }}")
    shop.deploy("shop")
    agent = start()
    shop.wait_learnt(config)
    assert agent.stop() == 0

    agent = start()
    shop.deploy("shop_slower")
    finding = inbox.wait(workload=shop.unit, function="render_page")
    assert finding["before"] == pytest.approx(20, abs=8)
    assert finding["after"] == pytest.approx(60, abs=10)
    assert finding["build_before"] != finding["build_after"]
    program, *words = shlex.split(finding["command"])
    assert (program, words[0]) == ("perfgauge", "diff")
    diff = json.loads(product.run(*words, "-c", config, "--json", status=None).stdout)
    [row] = [row for row in diff["functions"] if row["function"] == "render_page"]
    before, after = (sum(row[side] for row in diff["functions"]) for side in ("before", "after"))
    assert row["after"] / after > 2 * row["before"] / before, diff
    # diff compares CPU seconds, and a crowded machine may have taken the rise away again.
    assert row["verdict"] == "slower" or after < 0.75 * before, diff

    wait_saved(config, finding)
    agent.stop(signal.SIGKILL)
    agent = start()
    for _ in range(3):
        assert finding["id"] in [found["id"] for found in agent.window()["findings"]]
    shop.deploy("shop")
    inbox.wait(id=finding["id"], state="recovered")
    assert [found["state"] for found in inbox.findings(workload=shop.unit)] == ["open", "recovered"]
    assert f"regression {finding['id']} recovered: " in agent.log
    assert f"regression {finding['id']} open" not in agent.log


def looping(command):
    return f"sh -c 'while :; do {command}; done'"


@pytest.mark.slow
def test_unrelated_batch_jobs_raise_nothing(config, loads, workdir, start, jobs, inbox):
    config.write(f"{PROFILE}alerts {{ {inbox.setting} }}")
    programs = {"mesh": "shop", "fold": "shop_slower", "rays": "twin"}
    for name, load in programs.items():
        shutil.copy(loads.path(load), workdir / name)
    agent = start()
    ids = []
    # The first lasts long enough to give the node a usual level. Two share their functions' names.
    for script, uid, windows in [(workdir / "mesh", 1, 25), (looping("faults 100000"), 1, 15),
                                 (workdir / "fold", 1, 15), (workdir / "rays", 2, 4),
                                 (workdir / "mesh", 1, 12)]:
        ids.append(new_id())
        place = f"slurm/uid_{uid}/job_{ids[-1]}"
        jobs.start(place, str(script), uid=uid)
        for _ in range(windows):
            agent.window()
        jobs.end(place)
    assert all(agent.job(job_id) for job_id in ids)
    assert question(config, "alerts")["series"] > 0
    assert [found for found in inbox.findings()
            if not found["workload"] or found["job"]["id"] in ids] == []


@pytest.mark.slow
def test_a_rule_for_the_node_names_the_job_and_its_part(config, start, jobs, inbox):
    config.write(f"""{PROFILE}alerts {{ {inbox.setting}
        rule faults {{ metric = "page_faults"  direction = "up"  min_effect = "300%" }} }}""")
    start()
    wait_slowly(lambda: any(series["rule"] == "faults" and series["state"] == "steady"
                            for series in question(config, "alerts", watched=True)["watched"]),
                "the node's usual level")
    job_id = new_id()
    jobs.start(f"slurm/uid_1/job_{job_id}", "faults 1000000000", uid=1)
    finding = inbox.wait(rule="faults")
    assert finding["job"]["id"] == job_id
    assert 70 <= finding["job_percent"] <= 100
    assert job_id in finding["text"] and f"{finding['job_percent']:.0f}%" in finding["text"]

    assert question(config, "accept", id=finding["id"]) == {"type": "accepted"}
    inbox.wait(id=finding["id"], state="accepted")
    assert question(config, "accept", id=finding["id"])["error"] == "no_data"


@pytest.mark.slow
@pytest.mark.parametrize("setting, wrapper, uid", [
    ("", [], NOBODY),
    ('command_user = "daemon"', [], 1),
    ("", [*AS_NOBODY, "--inh-caps=+perfmon,+sys_admin", "--ambient-caps=+perfmon,+sys_admin"],
     NOBODY),
])
@pytest.mark.busy_ok
def test_the_command_has_no_privileges_and_its_failure_is_shown(
        product, config, workdir, start, setting, wrapper, uid):
    script = workdir / "tell"
    script.write_text("#!/bin/sh\necho $(id -u) $(grep CapPrm /proc/self/status) >&2; exit 9\n")
    script.chmod(0o755)
    if wrapper:
        os.chown(workdir, NOBODY, NOBODY)
    config.write(f'alerts {{ command = "{script}"  {setting}  {ALWAYS} }}')
    agent = start(wrapper=wrapper)
    said = f"exited with status 9: {uid} CapPrm: {16 * '0'}"
    wait_for(lambda: said in agent.log, "the command to fail")
    assert said in " ".join(product.run("status", "-c", config).stdout.split())
    assert said in product.run("doctor", "-c", config, "--json", status=None).stdout


@pytest.mark.slow
@pytest.mark.busy_ok
def test_nothing_is_kept_on_disk_without_history(config, start, inbox):
    config.write(f'history {{ max_size = "0" }}\nalerts {{ {inbox.setting}  {ALWAYS} }}')
    agent = start()
    inbox.wait(rule="always")
    assert agent.stop() == 0
    assert not config.state_dir.exists()


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_full_disk_delays_no_finding_and_saving_resumes(config, closing, start, inbox):
    def baselines():
        return question(config, "status")["alerts"]["baselines"]

    disk = closing(SmallDisk(config.state_dir, "size=4m"))
    disk.fill()
    config.write(f"alerts {{ {inbox.setting}  {ALWAYS} }}")
    start(wrapper=disk.wrapper)
    inbox.wait(rule="always")
    wait_for(lambda: "No space left" in baselines()["reason"], "the save to fail")
    assert not list(disk.path.glob("alerts.state.new"))
    (disk.path / "filler").unlink()
    wait_slowly(lambda: baselines()["saved_at"], "a save")
    assert baselines()["state"] == "active"


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_damaged_file_is_set_aside(config, start):
    assert start().stop() == 0
    saved = config.state_dir / "alerts.state"
    saved.write_bytes(saved.read_bytes()[:-1])
    agent = start()
    wait_for(lambda: "alerts.state is damaged" in agent.log, "the log to say so")
    assert len(list(config.state_dir.glob("alerts.state.damaged-*"))) == 1


@pytest.mark.parametrize("setting, message", [
    ('command = "/usr/bin/logger -t perf"', "No shell splits it"),
    ('command = { "logger" }', "whole path"),
    ('command_timeout = "soon"', "from 100ms to 1h"),
    ('rule r { metric = "page_fault" }', 'did you mean "page_faults"'),
])
@pytest.mark.busy_ok
def test_bad_settings_are_refused_with_their_place(product, config, setting, message):
    error = product.run("doctor", "-c", config.write(f"alerts {{ {setting} }}"), status=2).stderr
    assert f"{config}:4: " in error and message in error


@pytest.mark.slow
@pytest.mark.parametrize("setting, verdict, detail", [
    ('command = "/usr/bin/true"', "ok", "can run as nobody"),
    ('command = "/no/such"', "fail", "No such file"),
    ('command = "/etc/passwd"', "fail", "Permission denied"),
    ('command = "/usr/bin/true"  command_user = "no-one"', "fail", 'no user "no-one"'),
])
@pytest.mark.busy_ok
def test_doctor_tries_the_command(product, config, setting, verdict, detail):
    report = product.json("doctor", "-c", config.write(f"alerts {{ {setting} }}"), status=None)
    [check] = [check for check in report["checks"] if check["name"] == "alert command"]
    assert check["verdict"] == verdict and detail in check["detail"]


@pytest.mark.busy_ok
def test_alerts_that_are_off_publish_nothing(product, config):
    def names():
        return {metric["name"] for metric in product.json("metrics", "-c", config)}

    with_alerts = names()
    config.write("alerts { enabled = false }")
    assert with_alerts - names() == {"regressions", "regression_text"}
