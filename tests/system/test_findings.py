"""`perfgauge alerts`: against a stand-in for the agent, and then with a real finding."""

import json
import re
import secrets
import shlex
import socket
import subprocess
import threading
import time

import pytest

from harness.cgroups import Cgroups
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
PERFDATA = re.compile(r"\w+=\d+(;[-@~:.\d]*){2};0")
STATES = ["OK", "WARNING", "CRITICAL", "UNKNOWN"]


def finding(**changes):
    now = int(time.time())
    return {"id": 41, "kind": "shift", "state": "open", "severity": "warning",
            "metric": "page_faults", "title": "Page faults", "units": "faults/sec",
            "before": 12000, "after": 410000, "usual_from": now - 900, "usual_to": now - 600,
            "time": now - 600, "detected_at": now, "function": "checkpoint", "job_percent": 88,
            "job": {"id": "4_1", "run": 9, "start": now - 5000}, **changes}


class StandIn:
    """Answers every request on the config's socket with .answer, or not at all if that is None."""

    def __init__(self, path):
        self.requests = []
        self.say()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def say(self, **changes):
        self.answer = {"type": "alerts", "state": "active", "findings": [], "workloads": 2,
                       "series": 12, "learning": 0, "age": 5, "interval": 60,
                       "names_hidden": False, **changes}

    def serve(self):
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            with client, client.makefile() as lines:
                self.requests.append(json.loads(lines.readline()))
                if self.answer:
                    client.sendall(json.dumps(self.answer).encode() + b"\n")
                lines.read()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


@pytest.fixture
def stand_in(config, closing):
    return closing(StandIn(config.socket))


@pytest.fixture
def alerts(product, config):
    return lambda *words, **options: product.run("alerts", "-c", config, *words, **options)


@pytest.fixture
def plugin(alerts):
    """plugin(status, *words) checks the form of the output, and returns it."""
    def run(status, *words, **options):
        result = alerts("--nagios", *words, status=status, **options)
        first, *rest = result.stdout.splitlines()
        assert result.stderr == "" and len(result.stdout.encode()) < 1024
        assert first.startswith(f"PERFGAUGE {STATES[status]} - ")
        assert result.stdout.count("|") == first.count("|") == (status != 3)
        assert all(line.isprintable() for line in [first, *rest])
        assert all(map(PERFDATA.fullmatch, first.partition("|")[2].split()))
        return result.stdout

    return run


def test_no_change_differs_from_no_data_and_from_no_alerts(stand_in, alerts, plugin):
    assert alerts().stdout == "no regressions in 12 series\n"
    assert "series=12;" in plugin(0)
    stand_in.say(series=0, learning=3)
    assert alerts().stdout == "too little data yet (3 learning)\n"
    assert "too little data" in plugin(0)
    stand_in.say(state="disabled", series=0)
    assert "disabled" in alerts().stdout and "disabled" in plugin(3)


def test_an_open_finding_has_its_evidence_and_command(stand_in, alerts):
    stand_in.say(findings=[finding()], watched=[
        {"workload": "web\x1b", "metric": "ipc", "state": "steady", "usual": 1.5, "windows": 70}])
    text = alerts("--watched", status=5).stdout
    assert stand_in.requests == [{"request": "alerts", "watched": True}]
    assert "usually 12k/s; job 4_1 causes 88%, mostly in checkpoint" in text
    assert "Finding 41" in text and "Next: perfgauge diff job:4_1@" in text
    assert re.search(r"web\? .* ipc +steady +1\.50? +- +70", text)
    assert json.loads(alerts("--json", status=5).stdout)["findings"][0]["id"] == 41


def test_the_plugin_goes_by_severity_and_ranges(stand_in, plugin):
    stand_in.say(findings=[finding(), finding(id=42)])
    assert "regressions=2;0;;0" in plugin(1)
    for status, *words in [(0, "-w", "2"), (1, "-w", "3:"), (0, "-w", "~:2"), (1, "-w", "@2:2"),
                           (0, "-w", "@3:"), (1, "--critical", "2"), (2, "--critical", "1")]:
        plugin(status, *words)
    stand_in.say(findings=[finding(severity="critical")])
    assert "critical=1;" in plugin(2, "-w", "5", "--critical", "5")


def test_users_text_cannot_break_the_plugins_output(stand_in, plugin):
    nasty = "a|b=1\n\x1b[2J<é>" * 20
    stand_in.say(findings=[finding(function=nasty, workload=nasty, job={"id": nasty, "run": 9},
                                   names_hidden=True)] * 64)
    text = plugin(1)
    assert "64 regressions open" in text and re.search(r"and 6\d more", text)
    stand_in.say(findings=[finding(job={"id": "a|b", "run": 9})])
    assert "perfgauge diff" not in plugin(1)


def test_what_the_plugin_cannot_know_is_unknown(stand_in, plugin, alerts, config):
    for words in [["-w", "x|y"], ["-w", "3:1"], ["-w", ""], ["-w", "1;2"], ["--since", "1h"],
                  ["--json"], ["-t", "0"], ["extra"], ["--critical"]]:
        plugin(3, *words)
    assert "--critical 2" in plugin(3, "-c", "2")
    stand_in.say(age=600)
    assert "10 min ago" in plugin(3) and "out of date" in alerts().stderr
    stand_in.say(age=None)
    assert "no window" in plugin(3)
    stand_in.answer = None
    assert "does not answer" in plugin(3, "-t", "0.05")
    config.write("nonsense = 1")
    assert "nonsense" in plugin(3)


def test_without_an_agent(alerts, plugin):
    assert "no agent" in plugin(3)
    assert "--warning" in alerts("--nagios", "--help", status=3).stdout
    for words in [[], ["--since", "1h"], ["--accept", "1"]]:
        alerts(*words, status=3)
    for words in [["--accept", "x"], ["--watched", "--job", "1"], ["--limit", "3"]]:
        alerts(*words, status=2)


@pytest.fixture
def busy_job(runner, closing):
    """The id of a Slurm job of root's that spins."""
    number = str(10**8 + secrets.randbelow(10**8))
    folder = closing(Cgroups(2)).make(f"slurm/uid_0/job_{number}")
    with subprocess.Popen(runner.command(folder, "spin 600", uid=0), cwd="/",
                          env=runner.environment, stderr=subprocess.DEVNULL) as process:
        yield number
        process.kill()


def test_a_real_finding_from_its_opening_into_history(product, config, start_agent, busy_job,
                                                      alerts, plugin):
    config.write(f"""alerts {{ workloads = false
        rule busy {{ metric = "cpu_seconds"  job = "{busy_job}"  above = 0.01  duration = "1s"
                    severity = "critical" }} }}""")
    agent = start_agent()
    [found] = agent.window_where(lambda window: window["findings"])["findings"]
    text = alerts("--watched", status=5).stdout
    assert f"job {busy_job}" in text and re.search(r"busy +cpu_seconds +open", text)
    report = product.run("job", busy_job, "-c", config).stdout
    assert f"Finding {found['id']}" in report and re.search(r"Next: .* -c ", report)
    command = shlex.split(re.search(r"Next: (.*)", text)[1])
    assert busy_job in product.run(*command[1:]).stdout

    assert busy_job in plugin(2)
    hidden = plugin(2, **NOBODY)
    assert "limit 0.01" in hidden and "trusted_users" in hidden and busy_job not in hidden
    assert busy_job not in alerts("--since", "1h", "--json", status=5, **NOBODY).stdout
    alerts("--job", busy_job, status=4, **NOBODY)
    alerts("--accept", found["id"], status=1, **NOBODY)
    alerts("--accept", 1, status=4)

    alerts("--accept", found["id"])
    wait_for(lambda: "; accepted at" in alerts("--job", busy_job, status=None).stdout, "its close")
    assert "no regressions" in plugin(0)
    assert agent.stop() == 0
    result = alerts("--since", "1h", "--json")
    [stored] = json.loads(result.stdout)["findings"]
    assert (stored["id"], stored["state"]) == (found["id"], "accepted")
    assert stored["job"]["id"] == busy_job and "the agent is down" in result.stderr
