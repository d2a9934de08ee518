"""No frame of any stack has a false name, whatever happens to files, pids and perf maps."""

import collections
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from harness import process
from harness.cgroups import Cgroups, move
from harness.jobs import JobAgent, new_id
from harness.paths import require_program
from harness.product import run
from harness.wait import wait_for

NOBODY = 65534
BUILD_ID_NOTE = b"\4\0\0\0\x14\0\0\0\3\0\0\0GNU\0"
LOADER = "/lib/ld-linux-aarch64.so.1" if os.uname().machine == "aarch64" else (
    "/lib64/ld-linux-x86-64.so.2")
CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}"]
# Small copies, so that no record is lost even on a busy machine.
SETTINGS = """profile { frequency = 199  stack_size = "1K" }
              jobs { rule batch { cgroup = "/batch/([^/]+)" } }"""


def new_name():
    return "f" + secrets.token_hex(5)


class Twin:
    """A build of the load `twin` with names of its own."""

    def __init__(self, loads, has_build_id=True):
        self.name = new_name()
        self.build_id = secrets.token_hex(20) if has_build_id else ""
        self.stack = f"main;{self.name}_outer;{self.name}_inner"
        image = loads.path("twin").read_bytes().replace(b"PLACEHOLDER", self.name.encode())
        head, _, tail = image.partition(BUILD_ID_NOTE)
        note = BUILD_ID_NOTE if has_build_id else BUILD_ID_NOTE.replace(b"GNU", b"---")
        self.image = head + note + bytes.fromhex(self.build_id).ljust(20) + tail[20:]

    def write(self, path):
        """Writes over whatever is there, in place."""
        path.touch(0o755)
        with path.open("r+b") as file:
            file.write(self.image)
        return path

    def replace(self, path):
        self.write(path.with_suffix(".new")).rename(path)


class Node:
    """An agent, and programs that end with the test."""

    def __init__(self, product, config):
        self.agent = JobAgent(product, config.write(SETTINGS))
        self._export = lambda *source: product.run("export", "--format", "folded", "-c", config,
                                                   *source, status=None).stdout
        self._started = []
        self._cgroups = Cgroups(2)
        self.agent.window_where(lambda w: w["metrics"]["agent_lost_pct"]["value"] is not None)

    def start(self, *command, **popen):
        """Starts a program as a job. Its Popen has the job's id in `job`."""
        job = new_id()
        folder = self._cgroups.make(f"batch/{job}")
        program = subprocess.Popen(command, preexec_fn=lambda: move(os.getpid(), folder), **popen)
        program.job = job
        self._started.append(program)
        return program

    def stacks(self, program):
        """Returns the samples of each of a job's stacks so far."""
        lines = (line.rpartition(" ") for line in self._export("--job", program.job).splitlines())
        return collections.Counter({stack: int(count) for stack, _, count in lines})

    def samples(self, program, text):
        return sum(count for stack, count in self.stacks(program).items() if text in stack)

    def wait_for_samples(self, program, text, least=10):
        try:
            wait_for(lambda: self.samples(program, text) >= least, f"samples in {text}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}: {self.stacks(program).most_common(5)}") from None

    def has_lost_records(self):
        windows = self.agent.windows_until_now()
        return any(window["metrics"]["agent_lost_pct"]["value"] != 0 for window in windows)

    def close(self):
        for program in self._started:
            stop(program)
            Path(f"/tmp/perf-{program.pid}.map").unlink(missing_ok=True)
        self.agent.close()
        self._cgroups.close()


def stop(program):
    if program.poll() is None:
        process.end(process.children(program.pid) + [program.pid])
    program.wait()


def wait_until_mapped(program, path):
    def is_mapped():
        maps = (Path(f"/proc/{pid}/maps") for pid in [program.pid, *process.children(program.pid)])
        return any(re.search(f"r-xp.*{path}", file.read_text()) for file in maps)

    wait_for(is_mapped, f"{path} to be mapped")


@pytest.fixture
def node(product, config, closing):
    return closing(Node(product, config))


@pytest.mark.parametrize("has_build_id", [True, pytest.param(False, marks=pytest.mark.slow)],
                         ids=["by_build_id", "by_inode"])
def test_a_changed_binary_never_shows_the_new_build(node, loads, workdir, has_build_id):
    old, new, outside = (Twin(loads, has_build_id) for _ in range(3))
    (workdir / "inside").mkdir()
    (workdir / "seen").mkdir()
    outside.write(workdir / "seen/contained")
    old.write(workdir / "inside/contained")
    programs = {
        "replaced": node.start(old.write(workdir / "replaced")),
        "deleted": node.start(old.write(workdir / "deleted")),
        # The kernel lets no one write to a file that it has executed itself.
        "rewritten": node.start(LOADER, old.write(workdir / "rewritten")),
        "contained": node.start(*CONTAINER, "mount --bind inside seen && exec seen/contained",
                                cwd=workdir),
    }
    for name, program in programs.items():
        wait_until_mapped(program, name)
    new.replace(workdir / "replaced")
    (workdir / "deleted").unlink()
    new.write(workdir / "rewritten")
    new.replace(workdir / "inside/contained")

    for name, program in programs.items():
        # What was overwritten before it was read has no names at all.
        node.wait_for_samples(program, "" if name == "rewritten" else old.stack)
        stacks = " ".join(node.stacks(program))
        assert outside.name not in stacks
        # After lost records, all that /proc can tell is the bytes that the process sees now.
        assert new.name not in stacks or (name == "rewritten" and node.has_lost_records()), name


@pytest.mark.slow
@pytest.mark.parametrize("has_build_id", [True, False], ids=["by_build_id", "by_inode"])
def test_a_pid_that_is_reused_or_executes_takes_no_names_along(node, loads, workdir, has_build_id):
    first, second, third = (Twin(loads, has_build_id) for _ in range(3))
    program = node.start(first.write(workdir / "solver"), second.write(workdir / "next"))
    node.wait_for_samples(program, second.stack, 100)
    stop(program)
    heir = node.start(loads.path("with_pid"), str(program.pid), third.write(workdir / "solver"))
    node.wait_for_samples(heir, third.stack)
    assert process.children(heir.pid) == [program.pid]
    assert node.samples(heir, first.name) == node.samples(heir, second.name) == 0
    assert node.samples(program, third.name) == 0
    assert node.samples(program, first.name) < 100  # 0.3 s at 199 Hz


@pytest.mark.slow
def test_a_perf_map_names_only_the_program_and_the_user_that_wrote_it(node, loads):
    jit, name = loads.path("jit"), new_name()
    owner = node.start(jit, name)
    executed = node.start(jit, name, jit, "-")
    robbed = node.start(jit, "-")
    planted = Path(f"/tmp/perf-{robbed.pid}.planted")
    planted.write_text(f"20000000 100 {name}\n")
    os.chown(planted, NOBODY, NOBODY)
    planted.rename(planted.with_suffix(".map"))
    node.wait_for_samples(owner, name)
    stop(owner)
    heir = node.start(loads.path("with_pid"), str(owner.pid), jit, "-")

    for program in heir, robbed, executed:
        node.wait_for_samples(program, "", 160)
    assert node.samples(heir, name) == node.samples(robbed, name) == 0
    assert node.samples(executed, name) < 100  # 0.3 s at 199 Hz
    os.chown(planted.with_suffix(".map"), 0, 0)
    node.wait_for_samples(robbed, name)


@pytest.mark.slow
@pytest.mark.parametrize("is_contained", [False, True], ids=["on_the_host", "in_a_container"])
def test_the_functions_of_node_are_named(node, is_contained):
    name = new_name()
    script = (f"function {name}(n) {{ let s = 0; while (n--) s += n % 7; return s }}"
              f"for (;;) {name}(1e6)")
    wrapper = [*CONTAINER, 'mount -t tmpfs none /tmp && exec "$@"', "sh"] if is_contained else []
    program = node.start(*wrapper, require_program("node"), "--perf-basic-prof",
                         "--no-logfile-per-isolate", "--logfile=/dev/null", "--no-turbo-inlining",
                         "-e", script, cwd="/")
    node.wait_for_samples(program, name)
    start_up = node.stacks(program)
    node.wait_for_samples(program, "", start_up.total() + 150)
    leaves = collections.Counter()
    for stack, count in (node.stacks(program) - start_up).items():
        leaves[name in stack.rpartition(";")[2]] += count
    assert leaves[True] > 0.7 * leaves.total()


@pytest.mark.slow
def test_a_file_system_can_be_unmounted_once_its_program_has_ended(node, loads, workdir):
    twin, folder = Twin(loads), workdir / "mounted"
    folder.mkdir()
    run(["mount", "-t", "tmpfs", "none", folder])
    try:
        program = node.start(twin.write(folder / "solver"))
        node.wait_for_samples(program, twin.stack)
        stop(program)
        # The file may be open for the moment that one reading takes.
        wait_for(lambda: run(["umount", folder], status=None).returncode == 0, "umount", timeout=2)
    finally:
        run(["umount", "--lazy", folder], status=None)


@pytest.mark.slow
@pytest.mark.parametrize("has_build_id", [True, False], ids=["by_build_id", "by_inode"])
def test_a_job_says_which_build_it_ran(node, product, config, loads, workdir, has_build_id):
    old, new, path = Twin(loads, has_build_id), Twin(loads), workdir / "solver"
    program = node.start(*AS_NOBODY, old.write(path))
    contained = node.start(
        *CONTAINER, 'mount -t tmpfs none /mnt && cp "$0" /mnt && exec /mnt/solver', path)
    for each in program, contained:
        node.wait_for_samples(each, old.stack)
        stop(each)

    def build(of=program, **options):
        return node.agent.ask("job", of.job, **options)["builds"][0]

    def report():
        return " ".join(product.run("job", program.job, "-c", config).stdout.split())

    assert build().items() >= {"path": str(path), "on_disk": "same"}.items()
    assert (build()["build_id"] or "") == old.build_id
    mark = f"build {old.build_id[:12]}" if has_build_id else "written"
    assert f"Program {path}, {mark}" in report()
    assert "on disk" not in report()
    assert build(contained)["on_disk"] == "unknown"
    new.replace(path)
    assert build().items() >= {"on_disk": "changed", "on_disk_build_id": new.build_id}.items()
    assert f"has changed since, and is now build {new.build_id[:12]}" in report()
    path.chmod(0o700)
    assert build(user=NOBODY)["on_disk"] == "unknown"
    path.unlink()
    assert build()["on_disk"] == "gone" and "the file is gone" in report()


@pytest.mark.slow
def test_a_users_perf_record_gets_the_records_that_it_asked_for(node, loads, workdir):
    perf, data = require_program("perf"), workdir / "perf.data"
    run([perf, "record", "--no-buildid-cache", "-e", "cpu-clock", "-o", data, loads.path("spin"),
         "0.1"])
    mappings = run([perf, "script", "--show-mmap-events", "-i", data]).stdout
    inode = loads.path("spin").stat().st_ino
    assert re.search(rf"MMAP2 .* \w+:\w+ {inode} \d+\]: r-xp .*/spin$", mappings, re.MULTILINE)
