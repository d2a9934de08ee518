"""A simulated node of 512 CPUs in 8 sockets. The descriptors are real, folded onto our CPUs."""

import resource

import pytest

from harness.process import perf_descriptors
from harness.sysfs import CPU_CLOCK, Tree, shim_environment

CPUS = 512
SOCKETS = 8
CHANNELS = 8
# As in docs/counting.md: four software and three core events for each CPU, and for each socket two
# for each memory channel and two for energy.
DESCRIPTORS = 7 * CPUS + SOCKETS * (2 * CHANNELS + 2)


@pytest.fixture
def start(config, workdir, start_agent, loads):
    tree = Tree(workdir / "sys", "GenuineIntel-6-8F-8", cpus=CPUS, sockets=SOCKETS)
    tree.intel_core().sapphire_rapids_imc().rapl("pkg", "ram")
    tree.back_with_software(lambda _: CPU_CLOCK)
    config.write(tree.settings + "profile { frequency = 0 }")
    stand_ins = {(0, 0): CPU_CLOCK, (0, 1): CPU_CLOCK, (4, 0x412e): CPU_CLOCK}

    def start(soft, hard):
        return start_agent(
            env=shim_environment(loads, stand_ins, fold=True),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard)))

    return start


def test_the_soft_limit_is_raised_and_the_descriptors_are_as_documented(start):
    agent = start(1024, 4096)
    window = [agent.window() for _ in range(2)][-1]
    assert perf_descriptors(agent.pid) == DESCRIPTORS
    # Jobs would take twelve more for each CPU and three for its one core group.
    lacking = DESCRIPTORS + (12 + 3) * CPUS + 128 - 4096
    assert agent.log.count("going on without") == 1
    assert f"without jobs: the limit on file descriptors is {lacking} too low" in agent.log
    # Each stand-in counts nanoseconds.
    metrics = window["metrics"]
    assert metrics["cycles"]["value"] == pytest.approx(CPUS * window["seconds"] * 1e9, rel=0.05)
    assert metrics["mem_bytes_per_sec_socket7"]["value"] == pytest.approx(
        2 * CHANNELS * 64e9, rel=0.05)


def test_under_a_low_hard_limit_events_are_shed_and_the_rest_works(start, product, config):
    agent = start(1024, 1024)
    metrics = agent.window()["metrics"]
    assert [metrics[name]["state"] for name in
            ("cpu_seconds", "page_faults", "major_faults", "ipc", "mem_bytes_per_sec")] == [
        "exact", "exact", "shed", "shed", "exact"]
    assert agent.log.count(f"need {DESCRIPTORS} file descriptors and the limit is 1024") == 1
    assert product.json("status", "-c", config)["counters"]["descriptors"] < 1024
