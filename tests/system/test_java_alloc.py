"""`perfgauge record --event alloc`, on a load whose shares of bytes are planted."""

import collections
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import cgroups as cgroup_tools
from harness.jobs import new_id
from harness.product import run
from harness.recording import User
from harness.users import AS_NOBODY

pytestmark = pytest.mark.busy_ok
slow = pytest.mark.slow

PLANTED = {("Alloc.points", "Alloc$Point"): 0.5, ("Alloc.rows", "long[]"): 0.3,
           ("Alloc.giants", "byte[]"): 0.2}
# Small buffers give many samples soon, and with this limit the probes need not pause for them.
SMALL_BUFFERS = ["-XX:TLABSize=128k", "-XX:-ResizeTLAB"]
NO_PAUSES = ["--frequency", 100000, "--stack-size", "2K"]


class Rig(User):
    sampling = ["--event", "alloc"]
    summary_form = []

    def __init__(self, product, jdk, folder):
        super().__init__([], product, folder)
        self.jdk = jdk

    def command(self, *arguments, options=SMALL_BUFFERS):
        """With the classes where any user can read them."""
        words = self.jdk.command("Alloc", *arguments, options=options)
        place = words.index("-cp") + 1
        words[place] = shutil.copytree(words[place], self.folder / "classes", dirs_exist_ok=True)
        return words

    def start_jvm(self, **options):
        jvm = self.start(*self.command(**options))
        assert jvm.stdout.readline() == "ready\n", jvm.stderr.read()
        return jvm

    def sample(self, *arguments, **options):
        return self.run("record", "-o", self.file, *self.sampling, *arguments, **options)

    def bytes_by_site(self, file=None):
        """By the leaf method and the class."""
        found = collections.Counter()
        for line in self.product.run("export", "--weights", file or self.file).stdout.splitlines():
            stack, count = line.rsplit(" ", 1)
            frames = [re.sub(r"_\[\w\]$|^\[allocated: (.*)\]$", r"\1", frame)
                      for frame in stack.split(";")]
            found[tuple(frames[-2:])] += int(count)
        return found

    def check(self, true_bytes, tolerance=0.06, file=None):
        found = self.bytes_by_site(file)
        assert found.total() == pytest.approx(true_bytes, rel=tolerance)
        assert {site: found[site] / found.total() for site in PLANTED} == pytest.approx(
            PLANTED, abs=tolerance), found.most_common(8)


@pytest.fixture
def rig(product, jdk, workdir, closing):
    return closing(Rig(product, jdk, workdir))


def allocate(jvm, rounds, threads=1, rest_ms=10):
    """Returns the bytes by the JVM's own count."""
    print(rounds, threads, rest_ms, file=jvm.stdin, flush=True)
    return int(jvm.stdout.readline().split()[1])


def finish(recorder):
    recorder.send_signal(signal.SIGINT)
    _, said = recorder.communicate(timeout=30)
    assert recorder.returncode == 0, said
    return said


@pytest.mark.parametrize("collector", ["G1", *(pytest.param(name, marks=slow)
                                               for name in ("Parallel", "Serial", "Z"))])
def test_a_user_gets_the_planted_bytes_of_new_threads(rig, collector):
    rig.prefix = AS_NOBODY
    jvm = rig.start_jvm(options=[*SMALL_BUFFERS, f"-XX:+Use{collector}GC"])
    recorder = rig.attach("--pid", jvm.pid, *NO_PAUSES)
    true_bytes = allocate(jvm, 15, threads=2)
    assert "Alloc.points" in finish(recorder)
    rig.check(true_bytes)
    by_class = rig.product.run("top", rig.file, "--by", "class").stdout
    assert re.search(r"BYTES.*\n.* MB +Alloc\$Point\n", by_class), by_class


@slow
def test_a_command_is_probed_once_it_loads_the_jvm(rig):
    result = rig.sample(*NO_PAUSES, "--", "sh", "-c", '"$@"; true', "sh", *rig.command(60, 1, 20))
    rig.check(int(result.stdout.split()[1]))


@slow
def test_a_job_leaves_out_other_jvms(rig, cgroups):
    jvm, stranger, job_id = rig.start_jvm(), rig.start_jvm(), new_id()
    cgroup_tools.move(jvm.pid, cgroups.make(f"slurm/uid_0/job_{job_id}"))
    recorder = rig.attach("--job", job_id, *NO_PAUSES)
    allocate(stranger, 10)
    true_bytes = allocate(jvm, 30)
    finish(recorder)
    rig.check(true_bytes)


@slow
def test_a_storm_is_held_to_the_limit_and_keeps_its_bytes(rig):
    jvm = rig.start_jvm(options=["-XX:TLABSize=8k", "-XX:-ResizeTLAB"])
    recorder = rig.attach("--pid", jvm.pid, "--json")
    true_bytes = allocate(jvm, 800, rest_ms=0)
    recorder.send_signal(signal.SIGINT)
    printed, said = recorder.communicate(timeout=30)
    summary = json.loads(printed)
    assert "the shares lean to small objects" in said
    assert summary["samples"] < 1000 * (summary["seconds"] + 1.5) < true_bytes / 8192 / 4
    # The last pause is missed. Without the JVM's count, nine tenths or more would be.
    assert 0.7 < rig.bytes_by_site().total() / true_bytes < 1.05


@slow
def test_two_recordings_fit_and_a_killed_one_leaves_nothing(rig):
    jvm = rig.start_jvm()
    other_file = rig.folder / "other.pgr"
    killed, first = rig.attach("--pid", jvm.pid), rig.attach("--pid", jvm.pid, *NO_PAUSES)
    if os.uname().machine == "x86_64":
        assert "the CPU has none free" in rig.sample("--pid", jvm.pid, status=1).stderr
    print(5, 4, 20, file=jvm.stdin, flush=True)
    killed.kill()
    killed.wait()
    early_bytes = int(jvm.stdout.readline().split()[1])
    second = rig.attach("--pid", jvm.pid, "-o", other_file, *NO_PAUSES)
    true_bytes = allocate(jvm, 30)
    finish(second)
    rig.check(true_bytes, file=other_file)
    finish(first)
    rig.check(early_bytes + true_bytes)
    assert jvm.communicate(timeout=30) == ("", "") and jvm.returncode == 0


@slow
def test_a_jvm_that_dies_while_it_allocates_ends_the_recording(rig):
    jvm = rig.start_jvm()
    recorder = rig.attach("--pid", jvm.pid)
    allocate(jvm, 20)
    print(10000, 2, file=jvm.stdin, flush=True)
    jvm.kill()
    assert "the process's exit" in recorder.communicate(timeout=30)[1]
    assert rig.bytes_by_site()["Alloc.points", "Alloc$Point"] > 0


@slow
def test_a_stripped_jvm_is_refused_with_the_remedy(rig):
    library = rig.folder / "libjvm.so"
    run(["objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink",
         rig.jdk.home / "lib/server/libjvm.so", library])
    holder = rig.start("env", f"LD_PRELOAD={library}", "sh", "-c", "echo; read line")
    holder.stdout.readline()
    assert "install the JDK's debug symbols" in rig.sample("--pid", holder.pid, status=1).stderr


def test_what_is_no_jvm_is_refused(product, workdir, loads):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    record = ["record", "--event", "alloc", "-o", workdir / "out.pgr"]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as cat:
        result = product.run(*record, "--pid", cat.pid, status=4)
    assert f"process {cat.pid} is no HotSpot JVM" in result.stderr
    assert "ran no HotSpot JVM" in product.run(*record, "--", "true", status=4).stderr
    assert "has no period" in product.run(*record, "--period", 9, "--", "true", status=2).stderr
    assert not (workdir / "out.pgr").exists()


def test_async_profilers_output_is_read_as_bytes_by_class(product, workdir):
    file = workdir / "alloc.collapsed"
    file.write_text("App.main;java/util/ArrayList.grow;java.lang.Object[]_[i] 2000\n"
                    "App.main;java/util/ArrayList.grow;java.lang.Object[]_[k] 4000\n"
                    "App.main_[0];com/acme/Io.read_[j];byte[] 2000\n")
    assert product.run("export", "--folded-event", "alloc", file).stdout.splitlines() == [
        "App.main;com.acme.Io.read;[allocated: byte[]] 2000",
        "App.main;java.util.ArrayList.grow;[allocated: java.lang.Object[]] 6000"]
    file.write_text("App.main;java/util/ArrayList.grow 7\n")
    result = product.run("top", "--folded-event", "alloc", file, status=1)
    assert "alloc.collapsed:1: the last frame is no class" in result.stderr
