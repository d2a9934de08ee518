"""JVMs that change, end or are no JVMs leave no false name, and none of them is ever touched."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import process
from harness.java import Stacks, diagnosis, is_hot, record
from harness.jobs import JobAgent
from harness.paths import require_program
from harness.product import run
from harness.wait import wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling the kernel needs root")

SETTINGS = "profile { frequency = 99 }"
BITS = 12
COPY = r"Generations\$Gen\d{5}\."
# What may call what. `spell` calls a copy's accept.
CALLS = {"main": {"spell", "template"}, "spell": {"zero", "one", "accept"}, "zero": {"spell"},
         "one": {"spell"}, "accept": {"middle"}, "middle": {"leaf"}, "leaf": set(),
         "template": set()}
CHURN = ["-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=3m", "-XX:+PrintCompilation",
         "-Xlog:class+unload"]

# A library that has the name of a JVM's, and the variables that lead to its tables.
TABLES = """
#include <stdint.h>
#define FIELDS(table) \\
    uint64_t gHotSpotVM##table##EntryTypeNameOffset, gHotSpotVM##table##EntryNameOffset, \\
        gHotSpotVM##table##EntryFieldNameOffset = 8, gHotSpotVM##table##EntryValueOffset = 8, \\
        gHotSpotVM##table##EntrySuperclassNameOffset = 8, \\
        gHotSpotVM##table##EntryTypeStringOffset = 16, \\
        gHotSpotVM##table##EntryIsStaticOffset = 24, \\
        gHotSpotVM##table##EntryOffsetOffset = 32, gHotSpotVM##table##EntrySizeOffset = 32, \\
        gHotSpotVM##table##EntryAddressOffset = 40, gHotSpotVM##table##EntryArrayStride = STRIDE; \\
    const void *gHotSpotVM##table##s = WHERE;
static const char *const entries[12] = {"CodeBlob", "_size", "int"};
FIELDS(Struct) FIELDS(Type) FIELDS(IntConstant) FIELDS(LongConstant)
"""
FAKES = {
    "no_tables": "int JNI_CreateJavaVM(void) { return -1; }",
    "unmapped": f"#define STRIDE 48\n#define WHERE (void *)4096\n{TABLES}",
    "endless": f"#define STRIDE 0\n#define WHERE entries\n{TABLES}",
    "incomplete": f"#define STRIDE 48\n#define WHERE entries\n{TABLES}",
}
# Its tables lie in a page whose faults nobody answers.
HANGING = f"#define STRIDE 48\n#define WHERE 0\n{TABLES}" + """
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void trap(void)
{
    void *page = mmap(0, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = syscall(SYS_userfaultfd, 0);
    struct uffdio_register range = {{(uintptr_t)page, 1 << 16}, UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &range))
        _exit(1);
    gHotSpotVMStructs = page;
}
"""


def is_true(stack):
    """Whether the frames of Generations in a stack can have been there together."""
    frames = re.findall(r"\[java\]:com\.example\.generations\.Generations(?:\$Gen(\d{5}))?\."
                        r"([a-z]+)(\d*);", stack)
    numbers = {int(digits) for frame in frames for digits in (frame[0], frame[2]) if digits}
    methods = [frame[1] for frame in frames]
    bits = "".join(str(int(method == "one")) for method in methods if method in ("zero", "one"))
    # A stack that is cut off has only the highest bits.
    is_spelt = all(f"{number:0{BITS}b}".startswith(bits[::-1]) for number in numbers)
    is_whole = "main" in methods and "[unknown" not in stack.partition("Generations.main;")[2]
    return len(numbers) <= 1 and is_spelt and (not is_whole or (
        (len(bits) == BITS or not numbers)
        and all(callee in CALLS[caller] for caller, callee in zip(methods, methods[1:]))))


def test_a_name_from_another_time_would_show():
    def stack(number, copy):
        callers = "".join(f"spell;{('zero', 'one')[number >> bit & 1]};" for bit in range(BITS))
        return "".join(f"[java]:com.example.generations.Generations{name};" for name in [
            *(f".{name}" for name in f"main;{callers}spell".split(";")),
            f"$Gen{number:05}.accept", f"$Gen{copy:05}.middle{copy:05}"])

    assert is_true(stack(41, 41))
    assert not is_true(stack(41, 42))
    assert not is_true(stack(41, 41).replace("00041", "00040"))
    assert not is_true(stack(41, 41).replace("middle", "leaf"))


def assert_no_false_name(stacks, log, least, is_compiled=True):
    assert log.count("unloading class com.example.generations") >= 10
    assert len(re.findall(r"Gen\d{5}::.*made not entrant", log)) >= 10 or not is_compiled
    copies = stacks.having(COPY).having(r"Generations\.(zero|one);")
    print(f"{copies.total()} of {stacks.total()} samples name a copy and its callers")
    assert not Stacks({stack: count for stack, count in stacks.items() if not is_true(stack)})
    # A copy calls nothing but itself and the clock.
    assert not stacks.having(rf"{COPY}(middle|leaf)\d+;\[java\]:(?!com\.example|\[unknown)")
    assert copies.total() >= least


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["-Xint"]], ids=["compiled", "interpreted"])
def test_record_shows_no_name_of_another_generation(product, jdk, workdir, options):
    jvm = jdk.start("Generations", 60, options=[*CHURN, *options])
    stacks = record(product, workdir, "--pid", jvm.pid, "--duration", "3s")
    assert_no_false_name(stacks, jvm.log, 20, is_compiled="-Xint" not in options)


@pytest.mark.slow
def test_the_agent_shows_no_name_of_another_generation(product, config, jdk, workdir, closing):
    agent = closing(JobAgent(product, config.write(SETTINGS)))
    jvm = jdk.start("Generations", 4, options=CHURN)
    assert jvm.process.wait(timeout=30) == 0
    agent.windows_until_now()
    stacks = Stacks.export(product, workdir, "-c", config, "--since", "-1m")
    assert_no_false_name(stacks, jvm.log, 5)


@pytest.mark.slow
def test_jvms_that_are_killed_while_sampled_harm_nothing(product, config, jdk, workdir, closing):
    agent = closing(JobAgent(product, config.write(SETTINGS)))
    profiler = wait_for(lambda: agent.ask("status")["profiler"].get("pid"), "the profiler")
    # They die at each stage of their start, and some while their first samples are being read.
    for lines in (0, 1, 5, 20, 60, 100, 200, 300, 400, 500):
        jvm = jdk.start("Generations", 60, options=CHURN, ready=None)
        wait_for(lambda: jvm.log.count("\n") >= lines, "the JVM to work", pause=0.002)
        jvm.stop(signal.SIGKILL)
    jdk.start("Planted", 60)
    agent.window_where(is_hot("Planted.leaf"))
    assert agent.ask("status")["profiler"]["pid"] == profiler
    stacks = Stacks.export(product, workdir, "-c", config, "--since", "-1m")
    assert all(map(is_true, stacks))
    assert not stacks.having(r"Planted.*Generations|Generations.*Planted")


@pytest.mark.slow
def test_record_keeps_the_names_of_a_jvm_that_is_killed(product, jdk, workdir):
    command = ["timeout", "--foreground", "--signal=KILL", 1.5, *jdk.command("Planted", 60)]
    stacks = record(product, workdir, "--", *command, status=128 + signal.SIGKILL)
    stacks.having(r"Planted\.leaf;").assert_share(r"Planted\.main;", 0.95, samples=100)


@pytest.mark.slow
def test_a_jvm_is_only_ever_read(product, config, jdk, workdir, start_agent):
    jvm, trace = jdk.start("Planted", 60), workdir / "trace"
    strace = [require_program("strace"), "--follow-forks", "--seccomp-bpf", "--output-separately",
              "--output", trace, "--trace=ptrace,process_vm_readv,process_vm_writev,kill,tkill,"
              "tgkill,pidfd_send_signal,rt_sigqueueinfo,rt_tgsigqueueinfo,connect,%file"]
    config.write(SETTINGS)
    agent = start_agent(wrapper=strace)
    agent.window_where(is_hot("Planted.leaf"))
    run([*strace, product.binary, "doctor", "-c", config], status=None)
    run([*strace, product.binary, "record", "-o", workdir / "java.pgr", "--pid", jvm.pid,
         "--duration", "300ms"])
    process.end_configured_from(workdir)

    threads = {path.name: (path / "comm").read_text()
               for path in Path(f"/proc/{jvm.pid}/task").iterdir()}
    calls = [line for path in workdir.glob("trace.*") for line in path.read_text().splitlines()]
    theirs = [call for call in calls if re.search(rf"\b({'|'.join(threads)})\b", call)]
    assert any(re.match(r'process_vm_readv|openat.*/mem"', call) for call in theirs)
    assert not [call for call in theirs if re.search(r"^\w*(kill|sig)|O_WRONLY|O_RDWR", call)
                and not re.match(r"kill\(\d+, 0\)", call)]  # signal 0 only asks if it is there
    assert not [call for call in calls
                if re.search(r"^(ptrace|process_vm_writev)|\.attach_pid|\.java_pid", call)]
    assert "Attach Listener\n" not in threads.values()


@pytest.mark.slow
def test_memory_that_hangs_costs_one_profiler(product, config, loads, workdir, request, closing):
    (workdir / "fake.c").write_text(HANGING)
    run([require_program("gcc"), "-shared", "-fPIC", "fake.c", "-o", "libjvm.so"], cwd=workdir)
    fake = loads.start("jit", "Fake.method", env={"LD_PRELOAD": workdir / "libjvm.so"})
    perf_map = Path(f"/tmp/perf-{fake.pid}.map")
    request.addfinalizer(lambda: perf_map.unlink(missing_ok=True))
    wait_for(lambda: perf_map.exists() or fake.poll() is not None, "the perf map")
    if fake.poll() is not None:
        pytest.skip("needs userfaultfd")
    agent = closing(JobAgent(product, config.write(SETTINGS)))
    agent.window_where(lambda window: "Fake.method" in [row["function"] for row in window["hot"]])
    assert agent.ask("status")["profiler"]["restarts"] >= 1
    assert agent.log.count(f"the memory of process {fake.pid} hangs") == 1


@pytest.mark.parametrize("kind", [name if name == "no_tables" else
                                  pytest.param(name, marks=pytest.mark.slow) for name in FAKES])
def test_an_unknown_jvm_falls_back_on_its_perf_map(product, config, loads, workdir, request, kind):
    (workdir / "fake.c").write_text(FAKES[kind])
    run([require_program("gcc"), "-shared", "-fPIC", "fake.c", "-o", "libjvm.so"], cwd=workdir)
    fake = loads.start("jit", "Fake.method", env={"LD_PRELOAD": workdir / "libjvm.so"})
    perf_map = Path(f"/tmp/perf-{fake.pid}.map")
    request.addfinalizer(lambda: perf_map.unlink(missing_ok=True))
    wait_for(perf_map.exists, "the perf map")
    stacks = record(product, workdir, "--pid", fake.pid, "--duration", "200ms")
    stacks.assert_share(r"\[jit\]:Fake\.method;", 0.9, samples=10)

    check = diagnosis(product, config, fake.pid)
    print(check)
    assert check["verdict"] == "warn"
    assert "perf map" in check["detail"]
    assert re.search("table|gHotSpotVM|library", check["detail"])
