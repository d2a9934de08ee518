"""`perfgauge record` and `stop`. Most record each page fault, so that the answers are exact."""

import json
import os
import pty
import secrets
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import cgroups as cgroup_tools
from harness.jobs import new_id
from harness.paths import require_program
from harness.process import children, is_alive, perf_descriptors
from harness.product import run
from harness.recording import User
from harness.users import AS_NOBODY, PARANOID
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

FAULTS = ["--event", "page-faults", "--period", "1", "--stack-size", "2K"]
slow = pytest.mark.slow


class Scripter(User):
    sampling = FAULTS

    @property
    def load(self):
        return self.folder / "scripted"


@pytest.fixture
def user_called(product, workdir, loads, closing):
    shutil.copy(loads.path("scripted"), workdir)
    return lambda name: closing(Scripter(AS_NOBODY if name == "nobody" else [], product, workdir))


@pytest.fixture
def root(user_called):
    return user_called("root")


@pytest.fixture
def nobody(user_called):
    return user_called("nobody")


# Root samples whole CPUs, so other programs' page faults can crowd its rings.
@pytest.fixture(params=[pytest.param("root", marks=[slow, pytest.mark.busy_ok(False)]), "nobody"])
def user(request, user_called):
    return user_called(request.param)


def await_waiting(process):
    assert process.stdout.readline() == "waiting\n", process.stderr.read()


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process, status=0):
    """Lets a load that waits go on. It must end well. Returns what was printed."""
    out, errors = process.communicate("\n", timeout=20)
    assert (process.returncode, "done" in out) == (status, True), errors
    return out + errors


def summary_of(recorder):
    out, errors = recorder.communicate(timeout=20)
    assert recorder.returncode == 0, errors
    return json.loads(out)


def new_name():
    return f"test-{secrets.token_hex(6)}"


def test_a_command_is_recorded_with_its_threads_and_children_and_no_stranger(user):
    stranger = user.start("sh", "-c", f"while {user.load} after=50; do :; done")
    summary = user.record(*FAULTS, "--", user.load, "before=40", "step=20", "child=10", "exit=7",
                          status=7)
    assert stranger.poll() is None
    found = user.samples()
    assert (found["before"], found["step"], found["after"]) == (41, 30, 0)
    assert summary["samples"] == sum(found.values())
    assert (summary["ended_by"], summary["lost_samples"]) == ("the command's exit", 0)
    assert summary["user_mode_only"] == (bool(user.prefix) and PARANOID == 2)


@slow
def test_the_summary_tells_a_user_what_was_seen_and_what_to_run(nobody):
    result = nobody.run("record", "--name", "a.b", "--", nobody.load, "spin=200", "exit=0")
    assert result.stdout == "done\n"
    assert "of cpu-clock at 499 Hz; 0.0% lost" in result.stderr
    assert ("User mode only" in result.stderr) == (PARANOID == 2)
    assert result.stderr.split("FUNCTION\n")[1].splitlines()[0].split()[-1] == "spin"
    _, _, *next_command = result.stderr.splitlines()[-1].split()
    assert next_command[1] == f"perfgauge-a.b-{os.uname().nodename}.pgr"
    nobody.run(*next_command)
    assert "spin" in (nobody.folder / "report.html").read_text()


@slow
def test_stacks_are_whole(user):
    user.record("--", user.load, "spin=200")
    lines = user.product.run("export", "--format", "folded", user.file).stdout.splitlines()
    spinning = [line for line in lines if "spin" in line]
    assert spinning and all(line.startswith("_start") and ";main" in line for line in spinning)


@slow
@pytest.mark.busy_ok(False)
def test_rings_shrink_to_what_a_user_may_lock(nobody):
    nobody.prefix = ["prlimit", "--memlock=65536", *nobody.prefix]
    summary = nobody.record("--until-entry", "step", "--", nobody.load, "spin=200", "step=1")
    assert (summary["entries"], summary["hot"][0]["function"]) == (1, "spin")


@slow
@pytest.mark.busy_ok(False)
def test_root_sees_processes_that_are_shorter_than_the_period(root):
    script = f"for i in $(seq 300); do {root.load} spin=1; done"
    root.record("--frequency", 99, "--", "sh", "-c", script)
    assert root.samples()["spin"] >= 10


def test_statuses_are_those_of_a_shell(nobody):
    assert "cannot run" in nobody.run("record", "--", "./no-such", status=127).stderr
    nobody.run("record", "--", "/etc/passwd", status=126)
    assert list(nobody.folder.iterdir()) == [nobody.load]
    nobody.record("--", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)


@pytest.mark.parametrize("arguments, status, words", [
    ("-o /etc/x.pgr -- ./scripted exit=0", 1, "cannot write /etc/x.pgr: Permission denied"),
    ("--until-entry stepp:3 -- ./scripted exit=0", 1, 'did you mean "step"?'),
    ("--until-entry step -- echo ran", 1, 'no function "step"'),
    ("--until-entry memcpy -- ./scripted exit=0", 1, "picked at load time"),
    ("--until-entry step:0 -- ./scripted exit=0", 2, "whole number from 1"),
    ("--event busy-time -- ./scripted exit=0", 2, "not sampled"),
    ("--pid 1 -- ./scripted exit=0", 2, "in one way"),
    ("--pid 4194304", 4, "no process 4194304"),
    ("--job 7", 1, "takes root"),
])
def test_what_cannot_work_is_refused_before_anything_runs(nobody, arguments, status, words):
    result = nobody.run("record", *arguments.split(), status=status)
    assert words in " ".join(result.stderr.split())
    assert (result.stdout, list(nobody.folder.iterdir())) == ("", [nobody.load])


@slow
def test_a_process_of_another_user_is_refused(root, nobody):
    load = root.start(root.load, "wait")
    await_waiting(load)
    result = nobody.run("record", "--pid", load.pid, "--duration", "10ms", status=None)
    assert ("is another user's" in result.stderr, result.returncode) == (
        (True, 1) if PARANOID > 0 else (False, 0))


@slow
def test_earlier_recordings_are_kept(nobody):
    for count in (1, 2, 3):
        nobody.record(*FAULTS, "--", nobody.load, f"before={count}")
    for count, suffix in ((1, ".old"), (2, ".old2"), (3, "")):
        nobody.file = nobody.folder / f"out.pgr{suffix}"
        assert nobody.samples()["before"] == count


@pytest.mark.parametrize("way, cause", [
    ("SIGINT", "Ctrl-C"),
    pytest.param("SIGTERM", "SIGTERM", marks=slow),
    ("stop", "perfgauge stop"),
    ("api", "perfgauge_stop()"),
    pytest.param("duration", "duration", marks=slow),
])
def test_the_program_runs_on_after_each_ending(user, way, cause):
    name = new_name()
    recorder = user.start_recorder(
        "--name", name, *(["--duration", "1s"] if way == "duration" else []), "--", user.load,
        "before=40", *(["stop", "after=9"] if way == "api" else []), "wait", "after=9", "exit=5")
    await_waiting(recorder)
    if way == "stop":
        assert json.loads(user.run("stop", name, "--json").stdout)["file"] == str(user.file)
        assert user.file.exists()
    elif way.startswith("SIG"):
        os.killpg(recorder.pid, getattr(signal, way))
    wait_for(user.file.exists, "the file")
    assert cause in finish(recorder, status=5).split("Ended by")[1].splitlines()[0]
    found = user.samples()
    assert (found["before"], found["after"]) == (40, 0)


@slow
def test_only_a_recorded_process_can_end_a_recording(user):
    recorder = user.start_recorder("--", user.load, "wait", "after=9", "exit=0")
    await_waiting(recorder)
    run([user.load, "stop"])
    assert "the command's exit" in finish(recorder)
    assert user.samples()["after"] == 9


@slow
def test_names_are_each_users_own_and_never_stale(root, nobody):
    name = new_name()
    load = nobody.start(nobody.load, "wait", "exit=0")
    await_waiting(load)
    killed = nobody.attach("--name", name, "--pid", load.pid)
    assert "already" in nobody.run("record", "--name", name, "--", "true", status=1).stderr
    killed.kill()
    killed.wait()
    assert "no recording" in nobody.run("stop", name, status=4).stderr

    root.file = root.folder / "root.pgr"
    roots = root.attach("--name", name, "--pid", load.pid)
    nobody.run("stop", name, status=4)
    nobodys = nobody.attach("--name", name, "--pid", load.pid)
    assert str(root.file) in root.run("stop", name).stdout
    assert summary_of(roots)["name"] == name and nobodys.poll() is None
    assert str(nobody.file) in root.run("stop", name).stdout
    assert summary_of(nobodys)["ended_by"] == "perfgauge stop"
    finish(load)


def test_the_nth_entry_is_counted_over_threads_that_keep_starting(user):
    recorder = user.start_recorder("--until-entry", "step:100", "--", user.load, "churn", "step=60",
                                   "child=60", "after=9", "wait", "step=60", "exit=0")
    await_waiting(recorder)
    wait_for(user.file.exists, "the file")
    assert perf_descriptors(recorder.pid) == 0
    assert "TracerPid:\t0\n" in Path(f"/proc/{children(recorder.pid)[0]}/status").read_text()
    assert "entry 100 of step\n" in finish(recorder)
    found = user.samples()
    assert (found["step"], found["after"]) == (99, 0)


@pytest.mark.parametrize("ending", [pytest.param("exit", marks=slow), "entry"])
def test_a_running_process_that_keeps_starting_threads(user, ending):
    load = user.start(user.load, "before=5", "churn", "wait", "step=60", "child=60", "after=9",
                      "wait", "exit=0")
    await_waiting(load)
    recorder = user.attach("--pid", load.pid,
                           *(["--until-entry", "step:100"] if ending == "entry" else []))
    go_on(load)
    await_waiting(load)
    if ending == "entry":
        assert summary_of(recorder)["entries"] == 100
    finish(load)
    if ending == "exit":
        assert summary_of(recorder)["ended_by"] == "the process's exit"
    found = user.samples()
    assert (found["step"], found["after"]) == ((99, 0) if ending == "entry" else (120, 9))


@slow
def test_a_function_behind_a_wrapper_is_found_late_and_said_to_be(user):
    recorder = user.start_recorder("--until-entry", "step:10", "--", "env", user.load, "wait",
                                   "spin=300", "step=20", "after=9", "exit=0")
    await_waiting(recorder)
    assert "entry 10 or a later one of step" in finish(recorder)
    found = user.samples()
    assert (found["step"], found["after"]) == (9, 0)


def test_phases(nobody):
    nobody.record(*FAULTS, "--", nobody.load, "label=", "before=1", "label=assemble", "before=30",
                  "label=solve", "before=70", "label=", "after=10")
    found = nobody.samples("--by", "label")
    assert (found["assemble"], found["solve"]) == (30, 70)


@slow
@pytest.mark.parametrize("ending", ["the end of the job", "entry 10 of step"])
@pytest.mark.busy_ok(False)
def test_a_job(root, cgroups, ending):
    job_id = new_id()
    load = root.start(root.load, "wait", "before=40", "step=20", "exit=0")
    stranger = root.start(root.load, "wait", "after=9", "step=20", "stop", "exit=0")
    await_waiting(load)
    cgroup_tools.move(load.pid, cgroups.make(f"slurm/uid_0/job_{job_id}"))
    recorder = root.attach("--job", job_id,
                           *(["--until-entry", "step:10"] if "entry" in ending else []))
    finish(stranger)
    finish(load)
    assert summary_of(recorder)["ended_by"] == ending
    found = root.samples()
    assert (found["before"], found["step"], found["after"]) == (
        40, 9 if "entry" in ending else 20, 0)


@slow
@pytest.mark.busy_ok(False)
def test_an_application_is_recorded_until_its_last_container_ends(root, cgroups):
    cluster = new_id()

    def container(application, number, *work):
        load = root.start(root.load, "wait", *work, "exit=0")
        await_waiting(load)
        cgroup_tools.move(load.pid, cgroups.make(
            f"hadoop-yarn/container_{cluster}_000{application}_01_00000{number}"))
        return load

    first, stranger = container(1, 1, "before=40"), container(2, 1, "step=20")
    recorder = root.attach("--job", f"application_{cluster}_0001")
    late = container(1, 2, "spin=500", "after=30")
    finish(first)
    finish(stranger)
    finish(late)
    assert summary_of(recorder)["ended_by"] == "the end of the job"
    found = root.samples()
    assert (found["before"], found["step"], found["after"]) == (40, 0, 30)


@slow
def test_a_stripped_program_is_named_later_from_its_debug_file(nobody):
    debug = nobody.folder / "elsewhere"
    debug.mkdir()
    run(["objcopy", "--only-keep-debug", nobody.load, debug / "scripted.debug"])
    run(["strip", nobody.load])
    assert nobody.record(*FAULTS, "--", nobody.load, "before=40")["unnamed_samples"] >= 40
    nobody.load.unlink()
    assert nobody.samples()["before"] == 0
    assert nobody.samples("--debug-dir", debug)["before"] == 40


LIBRARY = """
namespace grid {
__attribute__((noinline)) void relax(int) { asm volatile(""); }
__attribute__((noinline)) void relax(double) { asm volatile("nop"); }
}
static struct early { early() { grid::relax(0); } } early;
"""
PROGRAMS = {
    "main.c": ("cc", ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"], """
        #include <perfgauge.h>
        int main(void) {
            errno = 77;
            return perfgauge_label("solve") || perfgauge_stop() || errno != 77;
        }"""),
    "main.cpp": ("c++", ["-Wall", "-Wextra", "-Werror", "-L.", "-lgrid", "-Wl,-rpath,$ORIGIN"], """
        #include <perfgauge.h>
        namespace grid { void relax(int); void relax(double); }
        int main() {
            for (int i = 0; i < 5; i++) { grid::relax(1); grid::relax(1.0); }
            return perfgauge_label(nullptr) || perfgauge_stop();
        }"""),
    "main.f90": ("gfortran", [], """
        module grid
        contains
          subroutine relax()
            real, allocatable :: field(:)
            allocate(field(100000))
            field = 1
          end subroutine
        end module
        program main
          use grid
          character(20) :: phase = "solve"
          call perfgauge_label(phase)
          call relax()
          call relax()
          call perfgauge_stop()
        end program\n"""),
}


@slow
@pytest.mark.parametrize("source, entries", [
    ("main.c", {"main": 1}),
    ("main.cpp", {"grid::relax": 11, "grid::relax(int)": 6, "_ZN4grid5relaxEd": 5}),
    ("main.f90", {"grid::relax": 2}),
])
def test_programs_built_against_the_installed_header(nobody, source, entries):
    compiler, flags, text = PROGRAMS[source]
    folder = nobody.folder
    (folder / source).write_text(text)
    if source == "main.cpp":
        run(["c++", "-shared", "-fPIC", "-xc++", "-", "-o", folder / "libgrid.so"], input=LIBRARY)
    found = run(["pkg-config", "--cflags", *(["--libs"] if source == "main.f90" else []),
                 nobody.product.prefix / "lib/pkgconfig/perfgauge.pc"]).stdout.split()
    run([require_program(compiler), source, "-o", "main", *flags, *found], cwd=folder)
    run([folder / "main"])
    for function, count in entries.items():
        summary = nobody.record(*FAULTS, "--until-entry", f"{function}:99", "--", "./main")
        assert "perfgauge_stop()" in summary["ended_by"]
        assert summary["entries"] == count
    if source == "main.f90":
        assert nobody.samples("--by", "label")["solve"] >= 90
        result = nobody.run("record", "--until-entry", "relax", "--", "./main", status=1)
        assert 'did you mean "grid::relax"?' in result.stderr


def read_until(terminal, words):
    seen = b""
    deadline = time.monotonic() + 20
    while words not in seen:
        assert select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0], seen
        seen += os.read(terminal, 1)
    return seen


@slow
@pytest.mark.busy_ok(False)
def test_on_a_terminal(root):
    """Ctrl-C ends the recording alone, and the command can still read what is typed."""
    gate = root.folder / "gate"
    os.mkfifo(gate)
    terminal, far_end = pty.openpty()
    recorder = subprocess.Popen(
        ["setsid", "--ctty", root.product.binary, "record", "-o", root.file, "--", "sh", "-c",
         f"read x <{gate}; exec {root.load} wait exit=3"],
        stdin=far_end, stdout=far_end, stderr=far_end)
    root.started.append(recorder)
    try:
        read_until(terminal, b"Recording: ")
        os.write(terminal, b"\x03")
        assert b"Ctrl-C (SIGINT)" in read_until(terminal, b"runs on")
        assert is_alive(children(recorder.pid)[0])
        gate.write_text("\n")
        read_until(terminal, b"wants the terminal")
        os.write(terminal, b"\n")
        assert recorder.wait(timeout=20) == 3
    finally:
        os.close(terminal)
        os.close(far_end)
