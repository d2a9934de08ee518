"""Jobs when things are not ideal: a restart, a storm of switches, no tracefs, shared counters."""

import signal
import time

import pytest

from harness.cgroups import remove
from harness.jobs import JobAgent, assert_used, new_id, value
from harness.paths import require_program
from harness.sysfs import PAGE_FAULTS, Tree
from harness.usage import StolenTime, as_perf_counts

V2_ONLY = pytest.mark.parametrize("cgroups", [2], indirect=True, ids=["v2"])
V1_IS_SLOW = pytest.mark.parametrize("cgroups", [2, pytest.param(1, marks=pytest.mark.slow)],
                                     indirect=True, ids=["v2", "v1"])


@pytest.fixture
def start_agent(product, config, closing):
    return lambda **options: closing(JobAgent(product, config, **options))


def new_job(cgroups):
    """Returns an id and its folder."""
    job_id = new_id()
    return job_id, cgroups.make(f"slurm/uid_0/job_{job_id}/step_0" if cgroups.version == 1 else
                                f"slurmstepd.scope/job_{job_id}/step_0/user/task_0")


def end_job(job_id, folder):
    remove(next(parent for parent in folder.parents if parent.name == f"job_{job_id}"))


@V1_IS_SLOW
def test_a_job_is_one_run_from_before_the_agent_and_through_a_kill(start_agent, runner, cgroups,
                                                                   closing):
    job_id, folder = new_job(cgroups)
    began = time.time()
    shell = closing(runner.shell(folder))
    shell.do("faults 30000")
    agent = start_agent()
    first = agent.job(job_id, "running")
    seen = time.time()
    shell.do("faults 100000")
    # A window is stored after it is printed, and so certainly before the next one is.
    stored = agent.windows_until_now()[-1]
    watched_seconds = round(stored["start"] + stored["seconds"]) - seen
    agent.window()
    agent.stop(signal.SIGKILL)

    killed = time.time()
    shell.do("faults 30000; sleep 1.5")
    down_seconds = time.time() - killed
    agent = start_agent()
    assert agent.job(job_id, "running")["run"] == first["run"]
    seen = time.time()
    shell.do("faults 100000")
    watched_seconds += time.time() - seen
    shell.close()
    end_job(job_id, folder)

    job = agent.job(job_id)
    assert [run["run"] for run in agent.runs(job_id)] == [first["run"]]
    assert job["start"] == pytest.approx(began, abs=1.1)
    assert value(job, "page_faults") == pytest.approx(200_000, rel=0.03)
    # The gap is rounded to a tenth. The window before the kill may or may not have been stored.
    assert down_seconds - 0.1 < job["gap_seconds"] < time.time() - began - watched_seconds + 0.1
    # The start is rounded down to a second, and the end up.
    assert -0.1 < job["end"] - job["start"] - job["seconds"] - job["gap_seconds"] < 2.1


@pytest.mark.slow
def test_a_job_that_ends_while_the_agent_is_down_is_not_left_running(start_agent, runner, cgroups):
    job_id, folder = new_job(cgroups)
    agent = start_agent()
    usage = runner.run(folder, "faults 100000")
    agent.windows_until_now()
    agent.window()
    agent.stop(signal.SIGKILL)
    end_job(job_id, folder)
    assert_used(start_agent().job(job_id), usage)


@V1_IS_SLOW
@pytest.mark.slow
def test_a_switch_storm_keeps_cpu_time_right_and_admits_estimates(start_agent, loads, cgroups):
    rounds = 150_000
    agent = start_agent()
    jobs = dict(new_job(cgroups) for _ in range(2))
    stolen = StolenTime()
    output = loads.run("ping_pong", rounds, *jobs.values(), 16_000).stdout
    stolen_seconds = stolen.most_seconds()
    _, *cpu_seconds = map(float, output.split())
    assert cpu_seconds[1] - cpu_seconds[0] > 3e-6 * rounds, "an even split must not pass"
    reports = [agent.job(job_id) for job_id in jobs]
    found = [value(job, "cpu_seconds") for job in reports]
    print(f"{found}, and by their own clocks {cpu_seconds}")
    assert sum(found) == as_perf_counts(sum(cpu_seconds), stolen_seconds)
    # The scheduler and perf end a turn at different points of a switch, so even `perf stat -G` is
    # about a microsecond a turn from a process's own clock.
    assert found == [as_perf_counts(own, stolen_seconds, slack_seconds=1.5e-6 * rounds)
                     for own in cpu_seconds]
    for job in reports:
        is_right = value(job, "context_switches") == pytest.approx(rounds, rel=0.03)
        assert is_right or job["metrics"]["context_switches"]["state"] == "estimated"


@V2_ONLY
def test_what_a_socket_counts_is_no_jobs(start_agent, config, workdir, runner, cgroups):
    tree = Tree(workdir / "sys", "GenuineIntel-6-6A-6").ice_lake_imc(1).rapl("pkg")
    config.write(tree.back_with_software(lambda alias: PAGE_FAULTS).settings)
    agent = start_agent()
    job_id, folder = new_job(cgroups)
    usage = runner.run(folder, "taskset -c 0 faults 100000")
    end_job(job_id, folder)
    job = agent.job(job_id)
    assert_used(job, usage)
    node = agent.ask("top", "--since", "-1m")
    for name in ("mem_bytes_per_sec", "mem_read_bytes_per_sec", "package_watts"):
        assert value(node, name) > 0
        assert (job["metrics"][name]["value"], job["metrics"][name]["state"]) == (None, "node_wide")


def without_sys_admin(mounts_tracefs):
    """A wrapper for an agent that cannot mount, in a mount namespace of its own."""
    script = f"""
        umount -a -l -t tracefs,debugfs
        {"mount -t tracefs tracefs /sys/kernel/tracing" if mounts_tracefs else ""}
        exec setpriv --bounding-set=-sys_admin --inh-caps=-sys_admin "$@"
    """
    return [require_program("unshare"), "--mount", "--propagation=private",
            "sh", "-ec", script, "sh"]


@V1_IS_SLOW
def test_without_tracefs_jobs_are_still_found(start_agent, runner, cgroups, closing):
    agent = start_agent(wrapper=without_sys_admin(mounts_tracefs=False))
    job_id, folder = new_job(cgroups)
    shell = closing(runner.shell(folder))
    agent.job(job_id, "running")
    shell.do("faults 100000")
    shell.close()
    end_job(job_id, folder)
    assert value(agent.job(job_id), "page_faults") == pytest.approx(100_000, rel=0.03)


@V1_IS_SLOW
def test_a_tracefs_that_is_mounted_serves_without_sys_admin(start_agent, runner, cgroups):
    agent = start_agent(wrapper=without_sys_admin(mounts_tracefs=True))
    job_id, folder = new_job(cgroups)
    usage = runner.run(folder, "faults 20000")
    end_job(job_id, folder)
    assert_used(agent.job(job_id), usage)
