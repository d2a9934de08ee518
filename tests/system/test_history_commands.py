"""`jobs`, `job`, `history`, `top` on the past, and the Slurm epilog, as people use them."""

import contextlib
import csv
import fcntl
import json
import os
import pty
import secrets
import shutil
import signal
import sqlite3
import struct
import subprocess
import termios
import time

import pytest

from harness.agent import Agent
from harness.cgroups import Cgroups
from harness.config import Config
from harness.paths import require_program
from harness.product import run
from harness.usage import StolenTime
from harness.wait import wait_for

# Not nobody, whose other jobs on this machine would rightly be shown too.
OWNER = 10**6 + secrets.randbelow(10**6)
AS_OWNER = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
FAULTS = 20_000
HOSTILE_NAME = 'a,"b" \x1b[2J\n%s%n é'


class Node:
    """An agent that has seen two Slurm jobs end, and sees root's `running` job spin."""

    def __init__(self, product, folder, runner, stack):
        self.product, self.config = product, Config(folder)
        self._runner, self._stack = runner, stack
        self._cgroups = self._keep(Cgroups(2))
        self.agent = self._keep(Agent(product, self.config))
        self.agent.window()
        started = int(time.time())
        first_id = 10**8 + secrets.randbelow(10**8)
        self.ended, self.running = str(first_id), str(first_id + 1)
        self.array_task = f"{first_id - 1}_7"
        self.start_job(self.running, 0, "spin 600", SLURM_JOB_ID=self.running,
                       SLURM_ARRAY_JOB_ID=str(first_id - 1), SLURM_ARRAY_TASK_ID="7")
        self.earlier_run = self.run_job(self.ended, f"faults {FAULTS * 2}")["run"]
        self.run_job(self.ended, f"faults {FAULTS}")
        self.agent.window_where(lambda window: window["start"] > started)

    def _keep(self, thing):
        return self._stack.enter_context(contextlib.closing(thing))

    def start_job(self, number, uid, script, **variables):
        folder = self._cgroups.make(f"slurm/uid_{uid}/job_{number}")
        process = subprocess.Popen(self._runner.command(folder, script, uid=uid), cwd="/",
                                   stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                   env={**self._runner.environment, **variables})
        self._stack.callback(process.communicate)
        self._stack.callback(process.kill)
        return folder, process

    def run_job(self, number, load):
        """Runs a job of OWNER's, which lasts until the agent has its name."""
        folder, process = self.start_job(number, OWNER, f"sh -c '{load}; read line'",
                                         SLURM_JOB_ID=number, SLURM_JOB_NAME=HOSTILE_NAME)
        self.wait_for_job(number, lambda job: job["state"] == "running" and job["name"])
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.wait()
        folder.rmdir()
        return self.wait_for_job(number, lambda job: job["state"] == "ended")

    def wait_for_job(self, number, condition):
        def find():
            job = json.loads(self.run("job", number, "--json", status=None).stdout or "null")
            return job if job and condition(job) else None

        return self.agent.wait_until(find, f"job {number}")

    def run(self, *arguments, wrapper=(), **options):
        return run([*wrapper, self.product.binary, *arguments, "-c", self.config], **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def on_terminal(self, columns, *arguments, locale="C.UTF-8"):
        """Returns the lines that it prints on a terminal of that width."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        output = b""
        with subprocess.Popen([self.product.binary, *arguments, "-c", self.config], stdout=theirs,
                              env={"LC_ALL": locale}) as process:
            os.close(theirs)
            with contextlib.suppress(OSError):
                while chunk := os.read(ours, 65536):
                    output += chunk
        os.close(ours)
        assert process.returncode == 0
        return output.decode().splitlines()


@pytest.fixture(scope="module")
def node(product, module_workdir, runner):
    with contextlib.ExitStack() as stack:
        yield Node(product, module_workdir, runner, stack)


@contextlib.contextmanager
def stopped(agent):
    os.kill(agent.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(agent.pid, signal.SIGCONT)


@pytest.fixture
def down(node, config):
    """A config whose agent is down, and has left the history of `node`."""
    node.agent.windows_until_now()
    config.state_dir.mkdir()
    with contextlib.closing(sqlite3.connect(config.state_dir / "history.db")) as copy, \
            contextlib.closing(sqlite3.connect(f"file:{node.config.state_dir}/history.db?mode=ro",
                                               uri=True)) as original:
        original.backup(copy)
    (config.state_dir / "history.db").chmod(0o600)
    return config


def ids(jobs):
    return [job["id"] for job in jobs]


def value(window, name):
    return window["metrics"][name]["value"]


def test_jobs_lists_and_filters(node):
    listed = ids(node.json("jobs"))
    assert listed.index(node.array_task) < listed.index(node.ended)
    assert listed.count(node.ended) == 2
    for options, wanted, unwanted in [
        (["--running"], node.array_task, node.ended),
        (["--ended", "--since", "-10m"], node.ended, node.array_task),
        (["--user", str(OWNER), "--scheduler", "slurm"], node.ended, node.array_task),
    ]:
        listed = ids(node.json("jobs", *options))
        assert wanted in listed and unwanted not in listed
    assert node.json("jobs", "--scheduler", "none_such") == []
    assert " more; raise --limit" in node.run("jobs", "--limit", 1).stdout
    assert " more; raise --limit" in node.run("jobs", "--limit", 1, "--json").stderr


def test_job_reports_the_latest_run_and_points_to_the_other(node):
    job = node.json("job", node.ended)
    assert (job["scheduler"], job["user"], job["state"]) == ("slurm", str(OWNER), "ended")
    assert value(job, "page_faults") == pytest.approx(FAULTS, rel=0.05)
    report = node.run("job", node.ended).stdout
    assert f"{value(job, 'page_faults'):,}" in report and "cores on average" in report
    assert f"--run {node.earlier_run} " in report
    earlier = node.json("job", node.ended, "--run", node.earlier_run)
    assert value(earlier, "page_faults") == pytest.approx(2 * FAULTS, rel=0.05)
    assert node.run("job", "none-such", status=4).stdout == ""


def test_a_hostile_name_stays_text(node):
    shown = 'a,"b" ?[2J?%s%n é'
    assert node.json("job", node.ended)["name"] == shown
    for words in (["jobs"], ["job", node.ended], ["top", "--by", "job", "--since", "-1h"]):
        output = node.run(*words, wrapper=AS_OWNER).stdout
        assert shown in output and "\x1b" not in output
    assert "\x1b" not in node.run("job", HOSTILE_NAME, status=4).stderr


def test_top_shows_a_job_and_a_past_time(node):
    whole_life = node.json("top", "--job", node.ended)
    assert value(whole_life, "page_faults") == value(node.json("job", node.ended), "page_faults")
    assert "spin_loop" in node.run("top", "--job", node.running).stdout
    window = node.agent.windows_until_now()[-1]
    then = node.json("top", "--at", time.strftime("%H:%M:%S", time.localtime(window["start"])))
    assert then["start"] == window["start"]
    assert value(then, "page_faults") == value(window, "page_faults")
    two = node.json("top", "--at", window["start"] - 1, "--for", "2s")
    assert two["seconds"] == pytest.approx(2, abs=0.3)
    assert "job1_" not in node.run("top").stdout + node.run("top", "--since", "-1m").stdout
    node.run("top", "--at", "2020-01-01", status=4)


@pytest.mark.parametrize("source", [[], ["--since", "-1h"]], ids=["last", "past"])
def test_top_by_job_adds_up_to_the_node(node, source):
    span = node.json("top", "--by", "job", *source)
    assert node.array_task in ids(span["jobs"])
    assert (span["seconds"] > 1.5) == bool(source)
    parts = [*span["jobs"], span["other_jobs"], span["system"], span["unattributed"]]
    assert sum(value(part, "page_faults") or 0 for part in parts) == pytest.approx(
        value(span, "page_faults"), rel=0.01, abs=50)
    table = node.run("top", "--by", "job", *source).stdout
    assert all(f"\n{row} " in table for row in (node.array_task, "[system]", "whole node"))


def test_history_gives_the_same_as_csv_and_json(node):
    words = ["history", "page_faults", "--job", node.ended]
    series = node.json(*words)
    assert "type" not in series and series["metric"]["name"] == "page_faults"
    assert sum(point["value"] for point in series["points"]) == pytest.approx(FAULTS, rel=0.05)
    rows = list(csv.reader(node.run(*words, "--csv").stdout.splitlines()))
    assert rows[0][:2] == ["time", "value"]
    assert [(int(row[0]), float(row[1])) for row in rows[1:]] == [
        (point["start"], point["value"]) for point in series["points"]]
    assert node.json("history", "perf_page_faults")["metric"] == series["metric"]
    node.run("history", "page_fault", status=4)


@pytest.mark.parametrize("columns", [80, 200])
def test_all_fits_the_terminal(node, columns):
    for words in (["jobs"], ["job", node.ended], ["top", "--by", "job", "--since", "-1h"]):
        assert max(map(len, node.on_terminal(columns, *words))) <= columns
    chart = node.on_terminal(columns, "history", "cpu_seconds")
    assert max(map(len, chart)) in (columns - 1, columns) and "█" in "".join(chart)
    assert "".join(node.on_terminal(columns, "history", "cpu_seconds", locale="C")).isascii()


@pytest.mark.parametrize("words, status, message", [
    ("top --since soon", 2, '--since: "soon" is not a time'),
    ("top --at 2999-01-01", 4, "is in the future"),
    ("top --for 5m", 2, "--for needs --at"),
    ("top --at -5m --since -5m", 2, "not both"),
    ("top --run 5", 2, "--run needs --job"),
    ("top --by job --job 5", 2, "does not go with --job"),
    ("history ipc --since -1m --until -2m", 2, "is not after --since"),
    ("history ipc --csv --json", 2, "not both"),
    ("history", 2, "name a metric"),
    ("job", 2, "give a job's id"),
    ("jobs 5", 2, "`perfgauge job 5`"),
    ("jobs", 3, "no agent is running"),
])
def test_a_mistake_is_explained(product, config, words, status, message):
    result = product.run(*words.split(), "-c", config, status=status)
    assert result.stdout == "" and message in result.stderr


def test_a_user_sees_only_their_own_jobs(node):
    listed = node.json("jobs", wrapper=AS_OWNER)
    assert node.ended in ids(listed) and {job["uid"] for job in listed} == {OWNER}
    assert node.json("job", node.ended, wrapper=AS_OWNER) == node.json("job", node.ended)
    for words in (["job"], ["top", "--job"], ["history", "cpu_seconds", "--job"]):
        node.run(*words, node.running, wrapper=AS_OWNER, status=4)
    assert "spin_loop" not in node.run("top", "--since", "-1h", wrapper=AS_OWNER).stdout
    table = node.run("top", "--by", "job", "--since", "-1h", wrapper=AS_OWNER).stdout
    assert "[other jobs]" in table and node.array_task not in table


def test_root_reads_history_while_the_agent_is_down(node, product, down):
    result = product.run("job", node.ended, "-c", down, "--json")
    assert json.loads(result.stdout) == node.json("job", node.ended)
    assert "the agent is down" in result.stderr
    assert "may have ended since" in product.run("job", node.running, "-c", down).stdout
    assert "running?" in product.run("jobs", "-c", down).stdout
    assert "spin_loop" in product.run("top", "--since", "-1h", "-c", down).stdout
    assert "Mean " in product.run("history", "cpu_seconds", "-c", down).stdout
    product.run("job", "none-such", "-c", down, status=4)
    product.run("top", "-c", down, status=3)
    refused = run([*AS_OWNER, product.binary, "job", node.ended, "-c", down], status=3)
    assert "this user cannot read" in refused.stderr


def make_newer(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")


def test_a_newer_or_damaged_file_is_refused_and_left_alone(product, down):
    path = down.state_dir / "history.db"
    make_newer(path)
    assert "upgrade perfgauge" in product.run("jobs", "-c", down, status=1).stderr
    path.write_bytes(b"precious" * 1000)
    assert str(path) in product.run("jobs", "-c", down, status=1).stderr
    assert path.read_bytes() == b"precious" * 1000


def test_status_tells_of_jobs_and_history(node):
    text = node.run("status").stdout
    assert f"MiB in {node.config.state_dir}/history.db" in text
    assert "\nJobs       active" in text


@pytest.mark.slow
def test_doctor_tries_the_state_folder_and_file(product, down):
    def assert_finds(verdict, text, wrapper=()):
        report = run([*wrapper, product.binary, "doctor", "-c", down, "--json"], status=None).stdout
        check, = (check for check in json.loads(report)["checks"] if check["name"] == "history")
        assert check["verdict"] == verdict and text in check["detail"]

    path = down.state_dir / "history.db"
    assert_finds("ok", f"{path}, since")
    assert_finds("warn", "run as root, or set `state_dir`", wrapper=AS_OWNER)
    make_newer(path)
    assert_finds("fail", "upgrade perfgauge")
    path.write_bytes(b"precious" * 1000)
    assert_finds("warn", "sets such a file aside")
    shutil.rmtree(down.state_dir)
    down.write('history { max_size = "1T" }')
    if shutil.disk_usage(down.path).free < 2**40:
        assert_finds("warn", "lower history's `max_size`")
    down.state_dir.touch()
    assert_finds("fail", "is not a folder")


@pytest.mark.slow
def test_top_by_job_is_live_on_a_terminal(node, workdir):
    def tmux(*arguments, status=0):
        return run([require_program("tmux"), "-S", workdir / "tmux", "-f", "/dev/null", *arguments],
                   status=status).stdout

    def screen_with(text, unlike=None):
        return wait_for(lambda: text in (screen := tmux("capture-pane", "-p").partition("\n")[2])
                        and screen != unlike and screen, f"{text} on the screen")

    tmux("new-session", "-d", "-x", 80, "-y", 40,
         f"{node.product.binary} top --by job -c {node.config}")
    try:
        screen_with(node.array_task, unlike=screen_with(node.array_task))
        tmux("send-keys", "f")
        screen_with("spin_loop")
        tmux("send-keys", "j")
        screen_with("whole node")
    finally:
        tmux("kill-server", status=None)


def epilog(script, config, job_id, wrapper=(), **variables):
    """Runs it with the environment of a careless job. Returns what the job's output gets."""
    started, stolen = time.monotonic(), StolenTime()
    result = run([*wrapper, "/usr/bin/env", "-i", "PATH=/nowhere", "LD_PRELOAD=", "IFS=/",
                  f"PERFGAUGE_CONFIG={config}", f"SLURM_JOB_ID={job_id}",
                  *(f"{name}={text}" for name, text in variables.items()), script])
    assert result.stdout == "" and time.monotonic() - started < 1 + stolen.most_seconds()
    return result.stderr


@pytest.fixture
def script(product):
    return product.prefix / "share/perfgauge/slurm/task-epilog"


def test_the_epilog_reports_on_the_batch_step_alone(node, script, workdir):
    (workdir / "link").symlink_to(script)
    report = epilog(workdir / "link", node.config, node.running)
    assert report.startswith(f"perfgauge report for job {node.array_task} ")
    assert "spin_loop" in report and "running" not in report
    assert epilog(script, node.config, node.running, SLURM_STEP_ID=0) == ""
    assert "has not seen the job" in epilog(script, node.config, node.running, wrapper=AS_OWNER)


def test_the_epilog_ends_well_whatever_is_wrong(node, script, config, workdir):
    assert epilog(script, config, 5, wrapper=AS_OWNER) == (
        "perfgauge has no report for job 5: its agent is not running.\n")
    assert "config cannot be read" in epilog(script, workdir / "absent", 5)
    with stopped(node.agent):
        assert "did not answer in time" in epilog(script, node.config, node.running)
    if not shutil.which("perfgauge", path="/usr/local/bin:/usr/bin:/bin"):
        assert "program cannot be run" in epilog(shutil.copy(script, workdir), config, 5)
