"""Memory and energy through real system calls, on mock trees whose events are page faults."""

import contextlib
import json
import os
import re
import time
from collections import Counter

import pytest

from harness import process
from harness.agent import Agent
from harness.config import Config
from harness.paths import require_program
from harness.product import Loads, run
from harness.sysfs import CPU_CLOCK, NEVER_COUNTS, PAGE_FAULTS, RAW_TYPE, Tree, shim_environment

QUIET = "profile { frequency = 0 }\n"
NO_JOBS = "jobs { enabled = false }"  # for tests that list every event that is opened
XEON = "GenuineIntel-6-6A-6"
# Faults on the CPUs that read socket 0 and socket 1.
PLANTED = {0: 200_000, 1: 400_000}
JOULES = 2 ** -32

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not set(PLANTED) <= os.sched_getaffinity(0),
                                reason="needs root, and CPUs 0 and 1")


def faults_but_for_writes(alias):
    return NEVER_COUNTS if "write" in alias else PAGE_FAULTS


def ice_lake(root, cpumask=None, stand_in=faults_but_for_writes, **shape):
    """Three channels on each socket, and their free-running twins."""
    tree = Tree(root, XEON, **shape)
    tree.cpumask = cpumask or tree.cpumask
    return tree.ice_lake_imc(3).rapl("cores", "pkg", "ram", "psys").back_with_software(stand_in)


def four_numa_nodes(root):
    """The second socket is read on a CPU that the shim folds onto CPU 1."""
    half = 2 * os.cpu_count()
    return ice_lake(root, f"0,{half + 1}", cpus=2 * half, sockets=2, numa_nodes=8)


def through_shim(tree, family, *configs):
    tree.stand_ins = {(kind, config): PAGE_FAULTS for name, kind in tree.types.items()
                      for config in configs if name.startswith(family)}
    return tree


# {name: (the tree, bytes read for each fault, bytes written, sockets)}
CASES = {
    "one socket": (ice_lake, 3 * 64, 0, 1),
    "two sockets, mask 0,1": (lambda root: ice_lake(root, "0,1", sockets=2), 3 * 64, 0, 2),
    "two sockets, mask 0-1": (
        lambda root: ice_lake(root, "0-1", lambda alias: PAGE_FAULTS, sockets=2),
        3 * 64, 3 * 64, 2),
    "four NUMA nodes a socket": (four_numa_nodes, 3 * 64, 0, 2),
    "hybrid client": (lambda root: Tree(root, "GenuineIntel-6-97-2").alder_lake_imc()
                      .back_with_software(lambda alias: PAGE_FAULTS), 2 * 64, 2 * 64, 1),
    "a PMU for each socket and channel": (lambda root: through_shim(
        Tree(root, "AuthenticAMD-19-11-1", sockets=2).amd_uncore(4).amd_umc(2),
        "amd_umc", 0x10a, 0x20a), 2 * 64, 2 * 64, 2),
    "Grace": (lambda root: Tree(root, "arm-41-D4F", sockets=2).grace_scf()
              .back_with_software(lambda alias: PAGE_FAULTS), 32, 1, 2),
}


@pytest.fixture(scope="module")
def measured(product, tmp_path_factory):
    """{case: its windows}. One load serves all the agents."""
    with contextlib.ExitStack() as stack:
        agents = {}
        for name, (build, *_) in CASES.items():
            folder = tmp_path_factory.mktemp("u")
            stack.callback(process.end_configured_from, folder)
            tree = build(folder / "sys")
            config = Config(folder).write(tree.settings + QUIET)
            env = shim_environment(Loads(), getattr(tree, "stand_ins", {}), fold=True)
            agents[name] = stack.enter_context(contextlib.closing(Agent(product, config, env=env)))
        for agent in agents.values():
            agent.window()
        # The windows so far hold the faults of starting; after them the node is quiet.
        now = time.time()
        for agent in agents.values():
            windows_until(agent, now)
        for cpu, count in PLANTED.items():
            Loads().run("faults", count, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        now = time.time()
        return {name: windows_until(agent, now) for name, agent in agents.items()}


def windows_until(agent, moment):
    windows = [agent.window()]
    while round(windows[-1]["start"] + windows[-1]["seconds"]) <= moment:
        windows.append(agent.window())
    return windows


def amount(windows, name):
    """A rate's integral over the windows."""
    metrics = [window["metrics"][name] for window in windows]
    assert {metric["state"] for metric in metrics} == {"exact"}, f"{name}: {metrics}"
    return sum(metric["value"] * window["seconds"] for metric, window in zip(metrics, windows))


def assert_planted(windows, name, per_fault, sockets, has_sockets=True):
    expected = {name: per_fault * sum(PLANTED[socket] for socket in range(sockets))}
    if has_sockets:
        expected.update({f"{name}_socket{n}": per_fault * PLANTED[n] for n in range(sockets)})
    found = {key: amount(windows, key) for key in windows[0]["metrics"] if key.startswith(name)}
    assert found == pytest.approx(expected, rel=0.02, abs=0)


@pytest.mark.parametrize("case", CASES)
def test_planted_bytes_come_back(measured, case):
    _, read, written, sockets = CASES[case]
    assert_planted(measured[case], "mem_bytes_per_sec", read + written, sockets)
    assert_planted(measured[case], "mem_read_bytes_per_sec", read, sockets, has_sockets=False)
    assert_planted(measured[case], "mem_write_bytes_per_sec", written, sockets, has_sockets=False)


@pytest.mark.parametrize("case", list(CASES)[:4])
def test_planted_joules_come_back(measured, case):
    for name in ("package_watts", "dram_watts"):
        assert_planted(measured[case], name, JOULES, sockets=CASES[case][-1])


def traced_opens(start_agent, workdir, env):
    """Runs the agent for a window. Returns the open (type, config, cpu, attr)s, and the window."""
    trace = workdir / "trace"
    agent = start_agent("--count", 1, env=env, wrapper=[
        require_program("strace"), "-v", "-X", "raw", "-o", trace,
        "-e", "trace=perf_event_open,close,write"])
    window = agent.window()
    assert agent.process.wait(timeout=10) == 0
    held = {}
    for line in trace.read_text().split("\nwrite(1,")[0].splitlines():
        if match := re.match(r"perf_event_open\((\{type=(\w+),.*? config=(\w+).*\}), -1, (\d+),"
                             r".* = (\d+)$", line):
            held[match[5]] = (int(match[2], 0), int(match[3], 0), int(match[4]), match[1])
        elif match := re.match(r"close\((\d+)\)", line):
            held.pop(match[1], None)
    return list(held.values()), window


def test_uncore_events_open_once_on_each_cpu_of_the_mask_and_exclude_nothing(
        start_agent, config, workdir, loads):
    tree = Tree(workdir / "sys", XEON, cpus=64, sockets=2)
    tree.cpumask = "0,33"
    tree.ice_lake_imc(6).back_with_software(faults_but_for_writes)
    config.write(f"{tree.settings}{QUIET}{NO_JOBS} counters {{ presets = {{ memory }} }}")
    opens, _ = traced_opens(start_agent, workdir, shim_environment(loads, {}, fold=True))
    assert Counter(entry[:3] for entry in opens) == Counter(
        [(*code, cpu % os.cpu_count()) for code in (PAGE_FAULTS, NEVER_COUNTS)
         for cpu in (0, 33)] * 6)
    for *_, attr in opens:
        assert "exclude_user=0" in attr
        assert not re.search(r"(exclude_\w+|sample_period|pinned)=[1-9]", attr)


def test_a_hybrid_cpu_counts_on_each_core_type(start_agent, config, workdir, loads):
    tree = Tree(workdir / "sys", "GenuineIntel-6-97-2").hybrid_cores()
    atom = tree.types["cpu_atom"]
    config.write(f"{tree.settings}{QUIET}{NO_JOBS} counters {{ presets = {{ cache, flops }} }}")
    # Each code opens as a software event of its own, which tells them apart in the trace.
    stand_ins = {(RAW_TYPE, 0x412e): (1, 2), (0, RAW_TYPE << 32 | 1): (1, 0),
                 (atom, 0x412e): (1, 5), (0, atom << 32 | 1): (1, 1),
                 **{(kind, mask << 8 | 0xc7): (1, 3) for mask in (0x03, 0x04, 0x18, 0x20)
                    for kind in (RAW_TYPE, atom)}}
    opens, window = traced_opens(start_agent, workdir, shim_environment(loads, stand_ins))
    assert Counter((config, cpu) for _, config, cpu, _ in opens) == {
        (2, 0): 1, (0, 0): 1, (5, 1): 1, (1, 1): 1, (3, 0): 4}
    flops = window["metrics"]["flops"]
    assert (flops["state"], flops["coverage"]) == ("estimated", pytest.approx(0.5, abs=0.1))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs libpfm4's x86 tables")
def test_a_libpfm4_name_with_no_box_covers_all_boxes(product, config, workdir):
    tree = Tree(workdir / "sys", "GenuineIntel-6-55-4", sockets=2).intel_core().haswell_imc(6)
    # libpfm4 looks only in /sys, so the tree is put there in a mount namespace of our own.
    mounted = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /sys && exec "$@"', tree.root]
    for name in tree.types:
        (tree.root / "devices" / name).symlink_to(tree.devices / name)

    def parts(spec):
        encoding = json.loads(run(
            [*mounted, product.binary, "events", "-c", config, "--json", "--encode", spec],
            env={**os.environ, "LIBPFM_FORCE_PMU": "skx_unc_imc0"}).stdout)
        return [(part["pmu"], part["type"], part["config"]) for part in encoding["parts"]]

    boxes = [(f"uncore_imc_{box}", tree.types[f"uncore_imc_{box}"], 0x304) for box in range(6)]
    assert parts("UNC_M_CAS_COUNT:RD") == boxes
    assert parts("skx_unc_imc0::UNC_M_CAS_COUNT:RD") == [boxes[0]]


def test_the_default_presets_add_13_metrics_on_two_sockets(product, config, workdir):
    tree = Tree(workdir / "sys", XEON, sockets=2).intel_core().ice_lake_imc().rapl("pkg", "ram")
    config.write(tree.settings)
    default = product.json("metrics", "-c", config)
    config.write(tree.settings + "counters { presets = { system, ipc } }")
    assert len(default) - len(product.json("metrics", "-c", config)) == 13


SITE_PRESET = """
source "Acme DDR" {
    preset = memory  cpu = "^Acme-"
    absent = "Acme counts both ways at once"
    event beats { spec = "acme_ddr/beats/"  bytes = 16 }
    derived mem_bytes_per_sec { formula = "beats / seconds" }
}
metric link_bytes { preset = links  kind = count  units = "bytes"  per_socket = true }
source "Acme links" {
    preset = links
    event link_bytes { spec = "acme_ddr_0/beats/"  bytes = 8 }
}
"""


def test_a_sites_own_file_goes_before_the_shipped_ones(product, config, workdir):
    tree = ice_lake(workdir / "sys")
    tree.boxes("acme_ddr", 2, {"event": "config:0-7"}, {"beats": "event=1"})
    tree.back_with_software(lambda alias: CPU_CLOCK)
    tree.write(workdir / "presets/acme.conf", SITE_PRESET)

    def findings(model):
        tree.model = model
        config.write(f'{tree.settings}{QUIET} counters {{ preset_dir = "{workdir}/presets"\n'
                     "presets = { memory, links } }")
        return [check["detail"] for check in product.json("doctor", "-c", config, status=None)[
            "checks"] if check["name"] in ("memory", "links")]

    assert findings("Acme-1") == [
        "mem_bytes_per_sec, mem_bytes_per_sec_socket0: counted, from Acme DDR",
        "mem_read_bytes_per_sec, mem_write_bytes_per_sec: Acme counts both ways at once",
        "link_bytes, link_bytes_socket0: counted, from Acme links"]
    assert findings(XEON)[0].endswith("counted, from Intel memory controllers")


@pytest.mark.parametrize("text, message", [
    ('source "x" { preset = memory\n cpu = "(" }', r"acme.conf:2: .*[Uu]nmatched"),
    ('source "x" { cpu = "." }', r"acme.conf:1: .*preset"),
    ('source "x" { preset = memory\n event a { spec = "cylces" } }', r'acme.conf:2: .*"cycles"'),
    ('source "x" { preset = memory\n derived a { formula = "b" } }', r'acme.conf:2: .*name "b"'),
])
def test_a_mistake_in_a_sites_file_is_refused_with_its_place(product, config, workdir, text,
                                                             message):
    (workdir / "presets").mkdir()
    (workdir / "presets/acme.conf").write_text(text)
    config.write(f'counters {{ preset_dir = "{workdir}/presets" }}')
    assert re.search(message, product.run("metrics", "-c", config, status=2).stderr)
