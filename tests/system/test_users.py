"""What an ordinary user cannot get from an agent of root's, or do to it or to root's terminal.

Unit tests cover links and FIFOs at each reader, and test_privileges.py the agent's own folders.
"""

import contextlib
import gzip
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.cgroups import Cgroups, move
from harness.config import Config
from harness.jobs import NO_SUCH_DATA, JobAgent, new_id
from harness.product import Loads, run
from harness.wait import wait_for
from test_socket import ask, connect

pytestmark = pytest.mark.busy_ok
slow = pytest.mark.slow

OTHER = 10**6 + secrets.randbelow(10**6)
USER = OTHER + 1
# Both are as long as the PLACEHOLDER of the load `twin`.
SECRET = b"SECRETSAUCE"
CONTROLS = b"\x1b[\xc2\x9b\xe2\x80\xae\xff\x9b"
HOSTILE = CONTROLS + b"Fn"
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
QUESTION_GAP = 0.02  # keeps a user within their allowance
RECENT = ("--since", "-1h")


def as_user(uid):
    return {"user": uid, "group": uid, "extra_groups": [], "cwd": "/"}


def labelled(label):
    """A command that spins in a phase, and in a thread, of that name."""
    return [sys.executable, "-c", f"""import mmap, os
open("/proc/self/comm", "wb").write({label!r})
while True:
    fd = os.memfd_create(b"perfgauge:label:" + {label!r})
    os.ftruncate(fd, 1)
    mmap.mmap(fd, 1, mmap.MAP_PRIVATE, mmap.PROT_EXEC).close()
    os.close(fd)
    sum(range(10**5))"""]


class Node:
    """An agent with every kind of output, and users' jobs."""

    def __init__(self, product, folder, stack):
        self.product, self.folder, self._stack = product, folder, stack
        self._cgroups = self._keep(Cgroups(2))
        self.job, self.own_job = new_id(), new_id()
        self.application = f"application_{self.job}_0001"
        self.programs = []
        (folder / "spool").mkdir()
        self.config = Config(folder).write(f"""
            profile {{ frequency = 49  top = 50 }}
            wall {{ jobs = {{ {self.job}, {self.own_job} }}  frequency = 20 }}
            spool {{ dir = "{folder}/spool"  format = folded }}
            prometheus {{ textfile = "{folder}/page.prom" }}
            alerts {{ rule always {{ metric = "agent_up"  above = 0.5  duration = "1s" }} }}""")
        self.agent = self._keep(JobAgent(product, self.config))

    def _keep(self, thing):
        return self._stack.enter_context(contextlib.closing(thing))

    def twin(self, name):
        """A program that has that name, as have its functions."""
        path = self.folder / os.fsdecode(name)
        path.write_bytes(Loads().path("twin").read_bytes().replace(b"PLACEHOLDER", name))
        path.chmod(0o755)
        return path

    def start(self, uid, job, command, **variables):
        process = subprocess.Popen(["sh", "-c", 'read line; exec "$@"', "sh", *command],
                                   stdin=subprocess.PIPE, **as_user(uid),
                                   env={"PATH": "/usr/bin:/bin", **variables})
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self._stack.callback(Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
        if job:
            move(process.pid, self._cgroups.make(f"slurm/uid_{uid}/job_{job}"))
        process.stdin.close()
        self.programs.append(process)
        return process

    def wait_to_show(self, text, *words):
        wait_for(lambda: text.encode() in self.output(0, *words, status=None), f"{text} in {words}")

    def signal_all(self, number):
        for process in self.programs:
            process.send_signal(number)

    def output(self, uid, *words, status=0):
        """All the bytes that a verb prints."""
        command = [self.product.binary, words[0], "-c", self.config, *map(str, words[1:])]
        time.sleep(QUESTION_GAP if uid else 0)
        result = subprocess.run(command, capture_output=True, timeout=30, **as_user(uid))
        assert status in (None, result.returncode), (words, result.stderr)
        output = result.stdout + result.stderr
        assert b"too many" not in result.stderr
        return gzip.decompress(result.stdout) if output.startswith(b"\x1f\x8b") else output

    def answer(self, uid, **request):
        """All the bytes of the answer to a request; of a subscription, its first window."""
        time.sleep(QUESTION_GAP if uid else 0)
        with connect(self.config, uid) as connection, connection.makefile("rb") as stream:
            connection.sendall(json.dumps(request).encode() + b"\n")
            if request["request"] == "subscribe":
                return stream.readline() + stream.readline()
            return stream.read()


@pytest.fixture(scope="module")
def node(product, module_workdir):
    with contextlib.ExitStack() as stack:
        node = Node(product, module_workdir, stack)
        secret = node.twin(SECRET)
        node.start(OTHER, node.job, [secret], SLURM_JOB_ID=node.job, SLURM_JOB_NAME=SECRET)
        node.start(OTHER, None, [secret], CONTAINER_ID=f"container_{node.job}_0001_01_000001")
        name = {"SLURM_JOB_ID": node.own_job, "SLURM_JOB_NAME": CONTROLS + b"Job"}
        for command in ([node.twin(HOSTILE)], labelled(CONTROLS + b"Phase"),
                        [shutil.copy(Loads().path("jit"), node.folder), CONTROLS + b"Jit"],
                        ["dd", "if=/dev/urandom", "of=/dev/null", "bs=64k"]):
            node.start(USER, node.own_job, command, **name)
        for job in node.job, node.application:
            node.wait_to_show("SECRETSAUCE_inner", "top", "--job", job)
        node.wait_to_show("SECRETSAUCE_inner", "export", "--job", node.job, "--event", "wall")
        for text in "?Fn_inner", "?Jit", "?Phase", "vfs_read":
            node.wait_to_show(text, "export", "--job", node.own_job)
        node.wait_to_show("?Fn_inner", "export", "--job", node.own_job, "--event", "wall")
        node.agent.windows_until_now()
        node.signal_all(signal.SIGSTOP)
        yield node


def verbs_on(*source):
    """Every way to show the profile of a job, a time or a file."""
    return [*(("top", "--by", by, "-n", 1000, *source) for by in ("function", "class", "binary")),
            ("top", "--json", "-n", 1000, *source), ("export", *source),
            ("export", "-f", "pprof", *source), ("report", "-o", "-", *source)]


def verbs_on_job(job):
    return [("job", job), ("job", job, "--json"), ("history", "cpu_seconds", "--job", job),
            ("diff", job, job), ("diff", job, job, "--json"),
            *verbs_on("--job", job), *verbs_on("--job", job, "--event", "wall")]


def verbs_on_node():
    plain = [("status",), ("top", "--once"), ("top", "--by", "job", *RECENT), ("jobs",),
             ("jobs", "--containers"), ("alerts", "--watched"), ("alerts", *RECENT),
             *(("history", name) for name in ("hot1_frame", "job1_id", "job1_user", "job1_frame"))]
    return [*plain, *((*words, "--json") for words in plain),
            *verbs_on(*RECENT), *verbs_on(*RECENT, "--event", "wall")]


def requests_on(**subject):
    kinds = [{"by": by} for by in ("function", "binary", "job")] + [{"event": "wall"}]
    return [*({"request": name, **subject} for name in ("job", "findings")),
            {"request": "series", "name": "cpu_seconds", **subject},
            *({"request": "span", "profile": True, "limit": 1000, **kind, **subject}
              for kind in kinds)]


def requests_on_node(uid):
    return [*requests_on(), {"request": "status"}, {"request": "alerts", "watched": True},
            {"request": "window", "profile": True}, {"request": "jobs", "containers": True},
            {"request": "subscribe", "profile": True, "client": "gmond", "trust_uid": uid},
            {"request": "jobs", "user": str(OTHER)}, {"request": "jobs", "scheduler": "yarn"},
            *({"request": "series", "name": name} for name in ("hot1_frame", "job1_id"))]


def all_about_the_node(node, uid):
    return [*(node.output(uid, *words, status=None) for words in verbs_on_node()),
            *(node.answer(uid, **request) for request in requests_on_node(uid))]


@slow
def test_the_node_shows_nothing_of_anothers_job(node):
    private = [SECRET, node.job.encode(), str(OTHER).encode()]
    to_root, to_user = (b"".join(all_about_the_node(node, uid)) for uid in (0, USER))
    assert [text for text in private if text in to_root] == private
    assert [text for text in private if text in to_user] == []
    assert node.own_job.encode() in to_user and b"Fn_inner" in to_user


@slow
def test_anothers_job_is_like_one_that_never_ran(node):
    absent = new_id()
    for job in node.job, node.application:
        assert SECRET in node.output(OTHER, "top", "--job", job)
        like_it = job.replace(node.job, absent)
        for words, control in zip(verbs_on_job(job), verbs_on_job(like_it)):
            refusal = node.output(USER, *words, status=None).replace(job.encode(), like_it.encode())
            assert refusal == node.output(USER, *control, status=None), words
        node.output(USER, "job", job, status=NO_SUCH_DATA)
        run_number = node.agent.ask("job", job)["run"]
        for subject in ({"job": job}, {"job": job, "run": run_number}, {"run": run_number},
                        {"job": node.own_job, "run": run_number}):
            for request in requests_on(**subject):
                answer = node.answer(USER, **request)
                assert SECRET not in answer and str(OTHER).encode() not in answer, request


def kernel_addresses(data):
    """Those of the kernel's code that are in data as hex, as decimal or as eight bytes."""
    with open("/proc/kallsyms") as symbols:
        start = next(int(line.split()[0], 16) for line in symbols if " _stext" in line)
    numbers = [*(int(text, 16) for text in re.findall(rb"(?i)ffff[0-9a-f]{12}", data)),
               *(int(text) % 2**64 for text in re.findall(rb"-?\d{9,20}", data)
                 if text.startswith((b"-", b"1844"))),
               *(int.from_bytes(data[found.start() - 6:found.start() + 2], "little")
                 for found in re.finditer(rb"(?=\xff\xff)", data) if found.start() >= 6)]
    return [number for number in numbers if start <= number < start + 2**26]


@slow
def test_no_output_has_a_kernel_address(node):
    with open("/proc/kallsyms", "rb") as symbols:
        assert kernel_addresses(next(line for line in symbols if line.endswith(b" vfs_read\n")))
    node.signal_all(signal.SIGCONT)
    recording = node.folder / "kernel.pgr"
    node.output(0, "record", "--job", node.own_job, "--duration", "0.5s", "-o", recording)
    node.signal_all(signal.SIGSTOP)
    outputs = [*all_about_the_node(node, USER),
               *(node.output(USER, *words, status=None) for words in verbs_on_job(node.own_job)),
               *(node.answer(USER, **request) for request in requests_on(job=node.own_job)),
               *(node.output(USER, *words, status=None) for words in verbs_on(recording)),
               recording.read_bytes(), (node.folder / "page.prom").read_bytes()]
    assert b"vfs_read" in node.output(USER, "export", recording)
    assert [hex(address) for output in outputs for address in kernel_addresses(output)] == []


def assert_safe(output, what):
    assert not UNSAFE.search(output.decode()), what


@slow
def test_no_name_puts_a_control_character_on_roots_terminal(node):
    recordings = [node.folder / "cpu.pgr", node.folder / "wall.pgr"]
    node.signal_all(signal.SIGCONT)
    commands = [("record", "--job", node.own_job, "--duration", "0.5s", "-o", path, *more)
                for path, more in zip(recordings, [(), ("-e", "wall")])]
    shown = b"".join(node.output(0, *words) for words in commands)
    node.signal_all(signal.SIGSTOP)
    assert_safe(shown, "record")
    for words in (*verbs_on_node(), *verbs_on_job(node.own_job), ("doctor",),
                  *(words for path in recordings for words in verbs_on(path)),
                  ("top", "--by", "label", "--job", node.own_job),
                  ("diff", node.job, node.own_job), ("diff", recordings[0], node.job)):
        if "pprof" not in words:
            shown += (output := node.output(0, *words, status=None))
            assert_safe(output, words)
    for path in [node.folder / "page.prom", *node.folder.glob("spool/*.folded")]:
        with contextlib.suppress(FileNotFoundError):
            assert_safe(path.read_bytes(), path)
    assert_safe(node.agent.log.replace("\ufffd", "\x1b").encode(), "the log")
    assert all(b"?" + name in shown for name in (b"Fn_inner", b"Job", b"Jit", b"Phase"))


@slow
def test_nor_does_a_java_name(product, jdk, workdir):
    command = jdk.command("Planted", 1)
    place = command.index("-cp") + 1
    shutil.copytree(command[place], workdir / "classes")
    for path in workdir.glob("classes/**/*.class"):
        renamed = path.read_bytes().replace(b"\0\4leaf", b"\0\7\xc2\x9b\xe2\x80\xaeQz")
        path.write_bytes(renamed.replace(b"\0\5outer", b"\0\5\x1b(0Jx"))
    command[place] = workdir / "classes"
    product.run("record", "-o", workdir / "java.pgr", "--", *command)
    outputs = [product.run(*words, workdir / "java.pgr").stdout
               for words in (("top",), ("top", "--json"), ("export",))]
    assert not any(map(UNSAFE.search, outputs))
    assert "?Qz" in outputs[-1]


def test_nor_does_a_recorder_that_a_user_has_made_up(product):
    name = f"made-up-{new_id()}"
    outcome = json.dumps({"file": "a\x1b[2J\x9b\u202e\u200f.pgr", "\x9b": 1})
    script = f"""import fcntl, os, signal
open("/proc/self/comm", "w").write("perfgauge")
fd = os.memfd_create("perfgauge:recording:{name}")
fcntl.flock(fd, fcntl.LOCK_EX)
os.write(fd, {outcome!r}.encode())
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
print(flush=True)
signal.sigtimedwait([signal.SIGURG], 30)"""
    for options in (), ("--json",):
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE,
                              **as_user(USER)) as recorder:
            recorder.stdout.readline()
            result = product.run("stop", name, *options, status=None)
            recorder.kill()
        assert ".pgr" in result.stdout and not UNSAFE.search(result.stdout + result.stderr)


def has_reader(fifo):
    try:
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


@slow
@pytest.mark.parametrize("kind", ["fifo", "link"])
def test_a_users_link_or_fifo_is_not_read_through(node, kind):
    folder = node.folder / kind
    folder.mkdir()
    private = folder / "private"
    private.write_text('20000000 100 ROOTS_OWN\nClusterId = 7\nProcId = 0\n'
                       'JobBatchName = "ROOTS_OWN"\n')
    private.chmod(0o600)
    program = shutil.copy(Loads().path("jit"), folder)
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={private}", program])
    private = private.rename(folder / "moved")
    job = new_id()
    traps = [folder / "private", folder / "ad"]

    def plant(path):
        os.mkfifo(path) if kind == "fifo" else path.symlink_to(private)
        os.chown(path, USER, USER, follow_symlinks=False)

    for path in traps:
        plant(path)
    process = node.start(USER, job, [program, "-"], _CONDOR_JOB_AD=str(folder / "ad"))
    unplaced = node.start(USER, None, [program, "-"], _CONDOR_JOB_AD=str(folder / "ad"))
    traps.append(Path(f"/tmp/perf-{process.pid}.map"))
    plant(traps[-1])
    node.wait_to_show("[unknown]", "top", "--job", job)
    for _ in range(2):
        node.agent.windows_until_now()
    for started in process, unplaced:
        started.kill()
    assert kind != "fifo" or not any(map(has_reader, traps))
    assert b"ROOTS_OWN" not in node.output(0, "export", *RECENT) + node.output(0, "jobs", "--json")
    profiler = node.agent.ask("status")["profiler"]
    assert (profiler["restarts"], profiler["tables"]["stuck_readers"]) == (0, 0)


@slow
def test_a_users_link_is_not_written_through(product, config, workdir, closing):
    theirs, roots = workdir / "theirs", workdir / "roots"
    for folder in theirs, theirs / "out", roots:
        folder.mkdir()
        os.chown(folder, USER * (folder != roots), 0)
    (roots / "precious").write_text("kept")
    (theirs / "out/page.prom").symlink_to(roots / "precious")
    os.mkfifo(theirs / "out/page.prom.new")
    agent = closing(JobAgent(product, config.write(f"""spool {{ dir = "{theirs}/out" }}
                                     prometheus {{ textfile = "{theirs}/out/page.prom" }}""")))
    wait_for(lambda: not (theirs / "out/page.prom").is_symlink(), "the page")

    (theirs / "out").rename(theirs / "old")
    (theirs / "out").symlink_to(roots)
    closing(Loads()).start("spin", 10)
    wait_for(lambda: all("symbolic link" in agent.ask("status")[part]["reason"]
                         for part in ("prometheus", "spool")), "both to refuse")
    assert os.listdir(roots) == ["precious"] and (roots / "precious").read_text() == "kept"


FLOOD = """import socket, sys, time
print(flush=True)
end = time.monotonic() + 10
while time.monotonic() < end:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as connection:
        connection.connect_ex(sys.argv[1])"""


def test_a_full_queue_of_connections_does_not_turn_root_away(product, config, closing):
    agent = closing(JobAgent(product, config.write("profile { frequency = 0 }")))
    agent.process.send_signal(signal.SIGSTOP)
    for _ in range(200):
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as one:
            is_full = one.connect_ex(str(config.socket)) != 0
    assert is_full
    with subprocess.Popen([product.binary, "status", "-c", config],
                          stdout=subprocess.DEVNULL) as asking:
        state = Path(f"/proc/{asking.pid}/stat")
        wait_for(lambda: state.read_text().rpartition(")")[2].split()[0] in "SZ", "it to wait")
        agent.process.send_signal(signal.SIGCONT)
    assert asking.returncode == 0


@slow
def test_no_use_of_the_socket_holds_up_a_window_or_root(node):
    costly = json.dumps({"request": "span", "profile": True, "by": "job", "limit": 10**6}) + "\n"
    sent = [b"", b'{"request": "sta', b"[" * 4000 + b"\n", b"x" * 2**20, costly.encode(),
            b'{"request": "status", "profile_bytes": 1000000000}\n',
            b'{"request": "subscribe", "profile": true}\n']
    node.agent.windows_until_now()
    with contextlib.ExitStack() as stack:
        flood = stack.enter_context(subprocess.Popen(
            [sys.executable, "-c", FLOOD, node.config.socket], stdout=subprocess.PIPE,
            **as_user(USER + 9)))
        stack.callback(flood.kill)
        held = []
        for number, request in enumerate(sent * 4):
            held.append(stack.enter_context(connect(node.config, USER + 1 + number % 4)))
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, TimeoutError):
                held[-1].sendall(request)
        flood.stdout.readline()
        for _ in range(20):
            assert node.agent.ask("job", node.job)["id"] == node.job
        flood.kill()
        # An idle connection and half a line are shown the door.
        assert [connection.recv(1) for connection in held[:2]] == [b"", b""]
        windows = node.agent.windows_until_now()
    starts = [window["start"] for window in windows]
    assert starts == list(range(starts[0], starts[0] + len(starts)))
    wait_for(lambda: "pid" in ask(node.config, b'{"request":"status"}\n', USER + 1), "a place")
