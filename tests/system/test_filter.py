"""`record` and the verbs on files parse under the seccomp filter; a command stays free of it."""

import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import cgroups as cgroup_tools
from harness.jobs import new_id
from harness.paths import require_program
from harness.process import children, is_alive
from harness.product import run
from harness.recording import User
from harness.users import AS_NOBODY
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

FOLDED = "main;planted 4000\n"
SERIES = "time,planted\n" + "".join(f"{60 * i},{5 + i % 2}\n" for i in range(400))


def confinement_in(status):
    return [int(number) for number in re.findall(r"(?:NoNewPrivs|Seccomp\w*):\s*(\d+)", status)]


def confinement_of(pid):
    return confinement_in(Path(f"/proc/{pid}/status").read_text())


def assert_filtered(pid):
    """The tests themselves may run under a container's filter."""
    for task in os.listdir(f"/proc/{pid}/task"):
        assert confinement_of(f"{pid}/task/{task}") == [1, 2, confinement_of("self")[2] + 2]


@pytest.fixture
def root(product, workdir, closing):
    (workdir / "a.folded").write_text(FOLDED)
    return closing(User([], product, workdir))


@pytest.fixture
def nobody(product, workdir, closing):
    return closing(User(AS_NOBODY, product, workdir))


def feed(path):
    """Opens a pipe for writing, once its reader has opened it."""
    def attempt():
        try:
            return os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w")
        except OSError:
            return None

    return wait_for(attempt, "the reader")


@pytest.mark.parametrize("words", [
    "top input", "export input -o out", "report input -o out", "diff input a.folded -o out",
    "detect input"])
def test_a_verb_is_filtered_before_it_opens_its_input(root, words):
    os.mkfifo(root.folder / "input")
    verb = root.start(root.product.binary, *words.split())
    with feed(root.folder / "input") as pipe:
        assert_filtered(verb.pid)
        pipe.write(SERIES if "detect" in words else FOLDED)
    out, errors = verb.communicate(timeout=20)
    assert verb.returncode == 0, errors
    assert "planted" in ((root.folder / "out").read_text() if "-o" in words else out)


@pytest.mark.parametrize("name", ["root", "nobody"])
def test_the_recorder_is_filtered_and_its_command_is_not(request, name):
    user = request.getfixturevalue(name)
    recorder = user.start_recorder(
        "--", "sh", "-c", "cat /proc/$$/status >status; echo begun; read x; exit 7")
    assert recorder.stdout.readline() == "begun\n"
    assert_filtered(recorder.pid)
    assert confinement_in((user.folder / "status").read_text()) == confinement_of("self")
    recorder.communicate("\n", timeout=20)
    assert recorder.returncode == 7 and user.file.exists()


@pytest.mark.slow
def test_the_recorder_still_suspends_and_wakes_its_command(root):
    recorder = root.start_recorder("--", "bash", "-c", """
        trap 'echo suspended' TSTP; trap 'exit 6' CONT; echo begun; while :; do read -t 1; done""")
    assert recorder.stdout.readline() == "begun\n"
    os.killpg(recorder.pid, signal.SIGTSTP)
    assert recorder.stdout.readline() == "suspended\n"
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
    os.killpg(recorder.pid, signal.SIGCONT)
    assert recorder.wait(timeout=20) == 6 and root.file.exists()


@pytest.mark.slow
def test_a_confined_verb_still_logs_to_syslog(root):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        (root.folder / "dev").mkdir()
        server.bind(str(root.folder / "dev/log"))
        root.prefix = ["unshare", "--mount", "--propagation", "private", "sh", "-ec",
                       'mount --bind dev /dev; PERFGAUGE_LOG=syslog exec "$@"', "sh"]
        root.run("top", "no-such", status=1)
        assert b"cannot read no-such" in server.recv(4096, socket.MSG_DONTWAIT)


def test_the_writer_ends_with_a_verb_that_is_killed(root):
    """Even while it waits for a pipe that nobody reads."""
    os.mkfifo(root.folder / "out")
    verb = root.start(root.product.binary, "export", "a.folded", "-o", "out")
    writer, = wait_for(lambda: children(verb.pid), "the writer")
    wait_for(lambda: Path(f"/proc/{writer}/comm").read_text() == "perfgauge-save\n", "its name")
    verb.kill()
    wait_for(lambda: not is_alive(writer), "the writer to end")


def test_a_writer_that_is_killed_is_an_error(root):
    os.mkfifo(root.folder / "input")
    verb = root.start(root.product.binary, "export", "input", "-o", "out")
    with feed(root.folder / "input") as pipe:
        os.kill(*children(verb.pid), signal.SIGKILL)
        pipe.write(FOLDED)
    assert "the process that writes out was killed" in verb.communicate(timeout=20)[1]
    assert verb.returncode == 1 and not (root.folder / "out").exists()


def test_a_reader_that_has_gone_ends_the_verb_quietly(root):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        result = subprocess.run([root.product.binary, "export", "a.folded", "-o", "/dev/stdout"],
                                cwd=root.folder, stdout=pipe, stderr=subprocess.PIPE, timeout=20)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.slow
def test_a_shell_that_has_itself_recorded_sees_nothing_of_ours(root):
    run(["sh", "-c", '"$0" record -e wall --pid $$ --duration 0.5s -o "$1"; true',
         root.product.binary, root.file])
    rows = root.product.json("top", root.file, "--idle", "--by", "binary")["hot"]
    stacks = root.run("export", "--idle", root.file).stdout
    assert rows and "wait" in stacks and "scribe" not in stacks and "recv" not in stacks


def traced(*options):
    return [require_program("strace"), "--follow-forks", "-qq", *options]


@pytest.mark.slow
def test_the_filter_refuses_nothing_that_the_verbs_try(root, loads, cgroups):
    """Each refusal would also be a line in the kernel's log."""
    shutil.copy(loads.path("scripted"), root.folder)
    (root.folder / "a.csv").write_text(SERIES)
    job_id = new_id()
    load = loads.start("spin", 60)
    cgroup_tools.move(load.pid, cgroups.make(f"slurm/uid_0/job_{job_id}"))
    trace = root.folder / "trace"
    root.prefix = traced("--failed-only", "-o", str(trace))
    for words in ("record -o a.pgr -- ./scripted spin=200",
                  f"record -o b.pgr -e wall --pid {load.pid} --duration 0.3s",
                  f"record -o c.pgr --job {job_id} --duration 1.5s",
                  f"record -o d.pgr --pid {load.pid} --until-entry spin_loop --duration 0.3s",
                  "top a.pgr --debug-dir .", "export b.pgr -o b.pb.gz", "report c.pgr -o c.html",
                  "diff a.pgr c.pgr -o d.html", "detect a.csv"):
        root.run(*words.split())
        assert "seccomp(" in trace.read_text()
        assert [line for line in trace.read_text().splitlines()
                if "ENOSYS" in line and "clone3" not in line] == []


@pytest.mark.slow
def test_all_works_where_there_is_no_seccomp(root, loads):
    root.prefix = traced("-o", "/dev/null", "-e", "trace=seccomp,prctl",
                         "-e", "inject=seccomp,prctl:error=EINVAL")
    script = f"cat /proc/$PPID/status >status; {loads.path('scripted')} spin=200; exit 3"
    root.record("--", "sh", "-c", script, status=3)
    assert confinement_in((root.folder / "status").read_text()) == confinement_of("self")
    root.run("export", root.file, "-o", "out")
    assert "spin" in (root.folder / "out").read_text()
