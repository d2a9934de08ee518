"""Planted Java stacks come back whole and named, from JVMs that were given no flag for it."""

import collections
import json
import os
import re
import zipfile

import pytest

from harness.java import Stacks, diagnosis, is_hot, record
from harness.jobs import JobAgent
from harness.paths import require_program
from harness.product import run
from harness.wait import wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling the kernel needs root")

NOBODY = 65534
FRAME = r"[^;]+;"
STUBS = r"(\[jvm\]:[^;]+;)*"
# A thread that is whole begins in the C library's clone.
WHOLE = r"^libc\.so\.6:[^;]*clone[^;]*;"


def java(*methods):
    return "".join(rf"{STUBS}\[java\]:com\.example\.planted\.Planted{each};" for each in methods)


TO_MIDDLE = (rf"{WHOLE}((?!\[java\]){FRAME})*libjvm\.so:{FRAME}" + java(
    r"\.main", r"\.run", r"\.outer", r"\$\$Lambda\.applyAsLong", r"\.lambda\$static\$0",
    r"\$Inner\.middle"))
TO_LEAF = TO_MIDDLE + java(r"\.leaf") + rf"(\[kernel\]:{FRAME})*$"
ROLE = r"\[jvm\]:\[(GC|JIT compiler|VM)\];"
MAIN = r"Planted\."

JNI = """
#include <jni.h>
#include <sys/random.h>

__attribute__((noinline)) int planted_noise(void)
{
    char bytes[2048];
    return getrandom(bytes, sizeof bytes, 0) + bytes[0];
}

JNIEXPORT jlong Java_com_example_planted_Planted_descend(JNIEnv *env, jclass class, jlong value)
{
    static jmethodID leaf;
    if (!leaf)
        leaf = (*env)->GetStaticMethodID(env, class, "leaf", "(J)J");
    return (*env)->CallStaticLongMethod(env, class, leaf, value + planted_noise()) + 1;
}
"""


def assert_planted(stacks):
    # Inlined code is known only by its next safepoint, so a caller gets some of the leaf's time.
    stacks.assert_share(TO_LEAF, 0.3)
    stacks.having(r"Planted\.leaf;").assert_share(TO_MIDDLE, 0.95, samples=10)
    stacks.assert_share(rf"{WHOLE}.*Planted\.main;", 0.9)


def record_running(product, workdir, pid, seconds=0.4):
    return record(product, workdir, "--pid", pid, "--duration", f"{round(1000 * seconds)}ms")


@pytest.mark.parametrize("options", [
    pytest.param([], id="inlined"),
    pytest.param(["-Xint"], id="interpreted"),
    pytest.param(["-XX:-Inline"], id="compiled", marks=pytest.mark.slow),
    pytest.param(["-XX:TieredStopAtLevel=1"], id="c1", marks=pytest.mark.slow),
    pytest.param(["-XX:CompileCommand=exclude,*::middle", "-XX:CompileCommand=exclude,*::run"],
                 id="mixed", marks=pytest.mark.slow),
    pytest.param(["-Xshare:off", "-XX:-UseCompressedOops", "-XX:+PreserveFramePointer"],
                 id="unshared", marks=pytest.mark.slow),
])
def test_a_stack_is_the_same_however_its_methods_run(product, jdk, workdir, options):
    jvm = jdk.start("Planted", 60, options=options)
    assert_planted(record_running(product, workdir, jvm.pid).lacking(ROLE))


@pytest.mark.parametrize("options", [pytest.param([], id="compiled"),
                                     pytest.param(["-Xint"], id="interpreted",
                                                  marks=pytest.mark.slow)])
def test_java_native_and_kernel_frames_are_one_stack(product, jdk, workdir, options):
    (workdir / "planted.c").write_text(JNI)
    run([require_program("gcc"), "-O2", "-fomit-frame-pointer", "-shared", "-fPIC",
         f"-I{jdk.home}/include", f"-I{jdk.home}/include/linux", "planted.c", "-o", "planted.so"],
        cwd=workdir)
    jvm = jdk.start("Planted", 60, workdir / "planted.so", options=options)
    stacks = record_running(product, workdir, jvm.pid, 0.6)
    native = TO_MIDDLE + java(r"\.descend") + r"planted\.so:Java_\w+_Planted_descend;"
    stacks.having("sys_getrandom").assert_share(
        rf"{native}planted\.so:planted_noise;libc\.so\.6:\w*getrandom;\[kernel\]:", 0.9,
        samples=5)
    stacks.having(r"Planted\.leaf;").assert_share(
        rf"{native}(libjvm\.so:{FRAME})+" + java(r"\.leaf"), 0.9, samples=5)


def test_the_agent_names_a_jvm_that_started_before_it(product, config, jdk, workdir, closing):
    jvm = jdk.start("Planted", 60, wrapper=["setpriv", f"--reuid={NOBODY}"], cwd="/")
    agent = closing(JobAgent(product, config.write("profile { frequency = 99 }")))
    agent.window_where(is_hot("com.example.planted.Planted.leaf"))

    def stored():
        stacks = Stacks.export(product, workdir, "-c", config, "--since", "-1m").having(MAIN)
        return stacks.total() >= 40 and stacks

    assert_planted(wait_for(stored, "the samples to be in history"))
    assert diagnosis(product, config, jvm.pid)["verdict"] == "ok"


@pytest.mark.slow
def test_a_jvm_in_a_container_is_named(product, config, jdk, workdir, closing):
    agent = closing(JobAgent(product, config.write("profile { frequency = 99 }")))
    inside = workdir / "opt"
    inside.mkdir()
    # The JDK's links may lead anywhere, so only its library is taken away from its old place.
    script = (f'mount --bind {jdk.home} {inside} && mount -t tmpfs none {jdk.home}/lib/server && '
              f'shift && exec {inside}/bin/java "$@"')
    jdk.start("Planted", 60, wrapper=["unshare", "--mount", "--pid", "--fork", "--kill-child",
                                      "--mount-proc", "sh", "-c", script, "sh"])
    assert not list(inside.iterdir())
    agent.window_where(is_hot("Planted.leaf"))
    agent.window()
    stacks = Stacks.export(product, workdir, "-c", config, "--since", "-1m")
    stacks.having(r"Planted\.leaf;").assert_share(TO_MIDDLE, 0.95)


@pytest.mark.slow
def test_a_user_records_their_own_jvm(product, jdk, workdir):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 2:
        pytest.skip("kernel.perf_event_paranoid lets only root record")
    os.chown(workdir, NOBODY, NOBODY)
    stacks = record(product, workdir, "--", *jdk.command("Planted", 0.8), user=NOBODY)
    stacks.having(r"Planted\.leaf;").assert_share(TO_MIDDLE, 0.95, samples=50)


@pytest.mark.parametrize("collector", ["G1", *(pytest.param(name, marks=pytest.mark.slow)
                                               for name in ("Parallel", "Serial", "Z"))])
def test_the_jvms_own_threads_are_labelled(product, jdk, workdir, collector):
    options = [f"-XX:+Use{collector}GC", "-Xmx64m", "-Xmn4m"]
    stacks = record(product, workdir, "--", *jdk.command("Service", 1, options=options))
    # The Serial collector has no threads of its own.
    role = "VM" if collector == "Serial" else "GC"
    stacks.having(rf"^\[jvm\]:\[{role}\];").assert_share(r"libjvm\.so:", 0.8, samples=3)
    stacks.having(r"^\[jvm\]:\[JIT compiler\];").assert_share(r"libjvm\.so:", 0.8)
    assert not stacks.having(r"^\[jvm\]:\[(GC|JIT compiler)\];.*com\.example")
    stacks.having(r"Service\.serve;").assert_share(
        r"libjvm\.so:.*\[java\]:java\.lang\.Thread\.run;.*ThreadPoolExecutor\.runWorker;", 0.95)


def flight_recording(jdk, path):
    """JFR's samples by the class of their leaf, and how many of each were inlined."""
    printed = run([jdk.tool("jfr"), "-J-XX:TieredStopAtLevel=1", "print", "--json", "--events",
                   "jdk.ExecutionSample", "--stack-depth", 1, path]).stdout
    samples, inlined = collections.Counter(), collections.Counter()
    for event in json.loads(printed)["recording"]["events"]:
        leaf, = event["values"]["stackTrace"]["frames"]
        name = leaf["method"]["type"]["name"].replace("/", ".")
        if name.startswith("com.example."):
            samples[name] += 1
            inlined[name] += leaf["type"] == "Inlined"
    return samples, inlined


@pytest.mark.slow
@pytest.mark.parametrize("options", [
    pytest.param([], id="no_flag"),
    pytest.param(["-Dcounted=true", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"],
                 id="counted_loops")])
def test_an_inlined_stage_comes_first_as_in_jfr(product, jdk, workdir, options):
    costly, flight = "com.example.pipeline.Score", workdir / "flight.jfr"
    (workdir / "often.jfc").write_text(
        '<configuration version="2.0"><event name="jdk.ExecutionSample"><setting name="enabled">'
        'true</setting><setting name="period">5 ms</setting></event></configuration>')
    jvm = jdk.start("Pipeline", 2.5, options=[
        *options, f"-XX:StartFlightRecording=filename={flight},settings={workdir}/often.jfc"])
    record_running(product, workdir, jvm.pid, 2)
    assert jvm.process.wait(timeout=30) == 0
    samples, inlined = flight_recording(jdk, flight)
    assert inlined[costly] > 0.5 * samples[costly] > 25

    rows = product.json("top", workdir / "java.pgr", "--by", "class",
                        "--mine", "com.example")["hot"]
    ours = {row["function"]: row["percent"] for row in rows if row["binary"] == "[java]"}
    ours_pct = 100 * ours[costly] / sum(ours.values())
    jfr_pct = 100 * samples[costly] / samples.total()
    print(f"{costly} has {ours_pct:.1f}% here and {jfr_pct:.1f}% in JFR")
    assert rows[0]["function"] == costly
    assert ours_pct == pytest.approx(jfr_pct, abs=10)


@pytest.mark.slow
def test_the_stacks_of_javac_are_whole(product, jdk, workdir):
    if not (jdk.home / "lib/src.zip").exists():
        pytest.skip(f"{jdk.home} has no lib/src.zip; run scripts/deps all")
    with zipfile.ZipFile(jdk.home / "lib/src.zip") as archive:
        names = [name for name in archive.namelist()
                 if re.fullmatch(r"java\.base/java/(util|time)/.*\.java", name)]
        archive.extractall(workdir, names)
    (workdir / "sources").write_text("\n".join(names))
    stacks = record(product, workdir, "--", jdk.tool("javac"), "-J-Xmx512m", "-nowarn",
                    "-proc:none", "--patch-module", "java.base=java.base", "-d", "out", "@sources",
                    timeout=120).lacking(ROLE)
    reasons = collections.Counter()
    for stack, count in stacks.lacking(WHOLE).items():
        reasons[stack.partition(";")[0]] += count
    print(f"{len(names)} files; {stacks.total()} samples, of which not whole: {dict(reasons)}")
    stacks.assert_share(WHOLE, 0.95, samples=200)
    stacks.having(r"JavaCompiler\.").having(WHOLE).assert_share(
        r"javac\.Main\.main;\[java\]:com\.sun\.tools\.javac\.Main\.compile;", 0.995, samples=150)
    stacks.assert_share(r"^(?!.*\[(java|jvm|anon)\]:\[unknown)", 0.95)
