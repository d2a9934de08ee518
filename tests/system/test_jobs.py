"""Jobs in cgroup folders that the tests make, against getrusage."""

import os
import secrets
import shlex
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from harness.cgroups import move, remove
from harness.jobs import JobAgent, assert_used, new_id, value
from harness.process import perf_descriptors
from harness.product import run
from harness.usage import StolenTime, as_perf_counts, usage_in
from harness.wait import wait_for

NOBODY = 65534
WORK = "sh -c 'faults 20000; spin 0.15'"
RULE = 'jobs { rule batch { cgroup = "/batch/([^/]+)" } }'
SLURM = {2: "system.slice/slurmstepd.scope/job_{n}/step_0/user/task_0",
         1: "slurm/uid_65534/job_{n}/step_0"}

# (cgroup version, scheduler, the job's folder, its id)
LAYOUTS = [
    (2, "slurm", SLURM[2], "{n}"),
    (2, "slurm", "system.slice/node7_slurmstepd.scope/job_{n}/step_batch/user/task_0", "{n}"),
    (2, "slurm", "system.slice/slurmstepd.scope/{sluid}/step_0/user/task_0", "{sluid}"),
    (2, "htcondor", "system.slice/htcondor/condor_var_lib_condor_execute_slot1_{n}@node7",
     "slot1_{n}@node7"),
    (2, "htcondor", "system.slice/htcondor/_scratch_slot1_{n}@node7.slice/"
     "_scratch_slot1_{n}@node7.scope", "slot1_{n}@node7"),
    (2, "pbs", "pbs_jobs.service/jobid/{n}.server", "{n}.server"),
    (2, "lsf", "lsf/cluster1/job.{n}.4211.1700000000", "{n}"),
    (2, "yarn", "hadoop-yarn/container_e17_1410{n}_0001_01_000005",
     "container_e17_1410{n}_0001_01_000005"),
    (2, "kubernetes", "kubepods/burstable/pod{pod}/{cid}", "{pod}"),
    (2, "kubernetes", "kubepods.slice/kubepods-besteffort.slice/"
     "kubepods-besteffort-pod{pod_}.slice/cri-containerd-{cid}.scope", "{pod}"),
    (2, "docker", "system.slice/docker-{cid}.scope", "{cid:.12}"),
    (2, "podman", "machine.slice/libpod-{cid}.scope/container", "{cid:.12}"),
    (2, "systemd", "system.slice/solver{n}.service", "solver{n}.service"),
    (2, "batch", "batch/run-{n}/inner", "run-{n}"),
    (1, "slurm", SLURM[1], "{n}"),
    (1, "htcondor", "htcondor/condor_var_lib_condor_execute_slot1_{n}@node7", "slot1_{n}@node7"),
    (1, "pbs", "pbs_jobs.service/jobid/{n}[4].server", "{n}[4].server"),
    (1, "lsf", "lsf/cluster1/job.{n}.4211.1700000000", "{n}"),
    (1, "docker", "docker/{cid}", "{cid:.12}"),
    (1, "batch", "batch/run-{n}", "run-{n}"),
]


@pytest.fixture
def agent(product, config, closing):
    """It is not shared: an agent that has seen a job on v1 counts those on v2 in that way too."""
    return closing(JobAgent(product, config.write(RULE)))


def slurm_folder(cgroups, job_id):
    return cgroups.make(SLURM[cgroups.version].format(n=job_id))


def end_jobs(cgroups):
    for folder in cgroups.top.iterdir():
        if folder.is_dir():
            remove(folder)


@pytest.mark.parametrize("cgroups, scheduler, path, job_id", LAYOUTS, indirect=["cgroups"],
                         ids=[f"v{version}-{scheduler}" for version, scheduler, *_ in LAYOUTS])
def test_each_layout_is_within_three_percent(agent, runner, cgroups, scheduler, path, job_id):
    pod = str(uuid.uuid4())
    names = {"n": new_id(), "sluid": f"sEKNK{new_id()}", "cid": secrets.token_hex(32), "pod": pod,
             "pod_": pod.replace("-", "_")}
    began = time.time()
    usage = runner.run(cgroups.make(path.format(**names)), WORK, uid=NOBODY)
    end_jobs(cgroups)
    ended = time.time()
    job = agent.job(job_id.format(**names))
    assert (job["id"], job["scheduler"]) == (job_id.format(**names), scheduler)
    assert (job["found_by"], job["gap_seconds"]) == ("cgroup", 0)
    assert (job["start"], job["end"]) == pytest.approx((began, ended), abs=1.1)
    assert_used(job, usage)


@pytest.mark.parametrize("cgroups, is_born_there", [(2, False), (2, True), (1, False)],
                         indirect=["cgroups"], ids=["v2-moved", "v2-born", "v1"])
def test_a_job_of_20_ms_whose_folder_goes_at_once(agent, runner, cgroups, is_born_there):
    job_id = new_id()
    folder = slurm_folder(cgroups, job_id)
    # A job on v1 that begins before the agent has changed over is only estimated.
    wait_for(lambda: cgroups.version == 2 or agent.ask("status")["jobs"]["counting"]
             == "at every switch", "the agent to change over")
    usage = runner.run(folder, "faults 10000", is_born_there=is_born_there)
    end_jobs(cgroups)
    assert_used(agent.job(job_id), usage)


def faults_so_far(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[7])


def test_a_process_that_is_moved_in_brings_nothing_with_it(agent, loads, cgroups):
    job_id, planted = new_id(), 300_000
    folder = slurm_folder(cgroups, job_id)
    process = loads.start("faults", planted)
    wait_for(lambda: faults_so_far(process.pid) > planted / 5, "the load to get going")
    before = faults_so_far(process.pid)
    move(process.pid, folder)
    after = faults_so_far(process.pid)
    process.wait()
    end_jobs(cgroups)
    assert 0.97 * (planted - after) < value(agent.job(job_id), "page_faults") < 1.03 * (
        planted - before)


def test_a_process_that_moves_itself_in_brings_nothing_with_it(agent, runner, cgroups):
    job_id = new_id()
    program = f"""
import mmap, os, time
while time.process_time() < 0.3:
    with mmap.mmap(-1, 2**20) as pages:
        pages.write(bytes(2**20))
with open("{slurm_folder(cgroups, job_id)}/cgroup.procs", "w") as procs:
    procs.write("0")
os.waitpid(os.posix_spawnp("accounted", {["accounted", *shlex.split(WORK)]}, os.environ), 0)
os._exit(0)
"""
    usage = usage_in(run([sys.executable, "-S", "-c", program], env=runner.environment).stderr)
    end_jobs(cgroups)
    assert_used(agent.job(job_id), usage)


def test_an_id_that_is_used_again_is_another_run(agent, runner, cgroups):
    job_id, usages = new_id(), []
    for faults in (30_000, 60_000):
        usages.append(runner.run(slurm_folder(cgroups, job_id), f"faults {faults}"))
        end_jobs(cgroups)
    latest = agent.job(job_id)
    first, second = agent.runs(job_id)
    assert first["run"] != second["run"] == latest["run"]
    assert first["end"] <= second["end"]
    assert_used(first, usages[0])
    assert_used(second, usages[1])


def test_a_rules_folder_that_another_user_fills_is_another_run(agent, runner, cgroups):
    job_id = new_id()
    folder = cgroups.make(f"batch/{job_id}")
    usages = [runner.run(folder, "spin 0.2", uid=uid) for uid in (1, 1, NOBODY)]
    used = {1: usages[0].cpu_seconds + usages[1].cpu_seconds, NOBODY: usages[2].cpu_seconds}
    stolen_seconds = sum(usage.stolen_seconds for usage in usages)
    agent.job(job_id)
    # The first run keeps the moments in which the newcomer was not yet known.
    assert {run["uid"]: value(run, "cpu_seconds") for run in agent.runs(job_id)} == {
        uid: as_perf_counts(seconds, stolen_seconds, slack_seconds=0.08)
        for uid, seconds in used.items()}


def test_a_job_without_a_cgroup_is_its_users_once_it_has_dropped_root(agent, runner):
    job_id = f"{new_id()}.head"
    runner.run(None, f"env PBS_JOBID={job_id} sh -c 'sleep 0.2; setpriv --reuid 1 spin 0.3'")
    assert agent.job(job_id)["uid"] == 1


def test_a_job_outlives_its_first_thread(agent):
    job_id = new_id()
    program = ("import ctypes, threading; threading.Thread(target=input).start();"
               "ctypes.CDLL(None).pthread_exit(0)")
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE,
                          env={"SLURM_JOB_ID": job_id}) as process:
        agent.job(job_id, "running")
        wait_for(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text(), "its exit")
        assert agent.ask("job", job_id)["state"] == "running"
        process.kill()
    agent.job(job_id)


@pytest.mark.parametrize("goes_at_once", [False, True], ids=["stays", "goes"])
def test_a_folder_that_a_user_made_does_not_pose(agent, runner, cgroups, goes_at_once):
    posing, real = new_id(), new_id()
    delegated = cgroups.make("delegated")
    os.chown(delegated, NOBODY, NOBODY)
    folder = delegated / SLURM[cgroups.version].format(n=posing)
    runner.run(None, f"mkdir -p {folder}", uid=NOBODY)
    runner.run(folder, "faults 10000", uid=NOBODY)
    if goes_at_once:
        remove(delegated)
    # Once a later job is known, the agent has seen all of the above.
    runner.run(slurm_folder(cgroups, real), "faults 10000", uid=NOBODY)
    agent.job(real)
    assert agent.ask("job", posing) is None
    assert not agent.runs(posing)


def test_without_a_cgroup_the_environment_and_the_process_tree_tell(agent, runner):
    job_id = new_id()
    script = "(setsid env -i $(command -v faults) 100000 &); spin 0.4"
    usage = runner.run(None, f"env SLURM_JOB_ID={job_id} SLURM_JOB_NAME=bare SLURM_JOB_USER=root "
                       f"sh -c '{script}'", uid=NOBODY)
    job = agent.job(job_id)
    assert [job[field] for field in ("scheduler", "found_by", "name", "user")] == [
        "slurm", "environment", "bare", "nobody"]
    assert_used(job, usage)


def test_jobs_system_and_unattributed_add_up_to_the_node(agent, runner, cgroups):
    job_id, since = new_id(), int(time.time())
    inside = runner.run(slurm_folder(cgroups, job_id), WORK)
    outside = runner.run(cgroups.make("no-job"), "faults 50000")
    end_jobs(cgroups)
    agent.job(job_id)
    span = agent.ask("top", "--by", "job", "--since", since)
    parts = [*span["jobs"], span["other_jobs"], span["system"], span["unattributed"]]
    for name in ("cpu_seconds", "page_faults", "context_switches", "cpu_migrations"):
        assert sum(value(part, name) for part in parts) == pytest.approx(
            value(span, name), rel=0.001, abs=0.001), name
    assert_used(next(job for job in span["jobs"] if job["id"] == job_id), inside)
    assert value(span["system"], "page_faults") >= 0.97 * outside.page_faults
    assert value(span["unattributed"], "page_faults") <= 0.03 * value(span, "page_faults")


def test_descriptors_return_to_their_number_after_many_jobs(agent, runner, cgroups):
    def descriptors():
        return len(os.listdir(f"/proc/{agent.pid}/fd"))

    def churn(count):
        ids = [new_id() for _ in range(count)]
        for job_id in ids:
            runner.run(slurm_folder(cgroups, job_id), "true", is_born_there=cgroups.version == 2)
        end_jobs(cgroups)
        for job_id in (ids[0], ids[-1]):
            agent.job(job_id)

    churn(1)
    baseline = descriptors()
    churn(40)
    wait_for(lambda: descriptors() <= baseline, f"the agent to be back at {baseline} descriptors")


@pytest.mark.slow
@pytest.mark.parametrize("cgroups", [2], indirect=True)
def test_a_job_of_many_short_processes_matches_its_cgroup(agent, runner, cgroups, loads):
    job_id = new_id()
    folder, stolen = slurm_folder(cgroups, job_id), StolenTime()
    runner.run(folder, f"{loads.path('churn')} 1000 1500", is_born_there=True)
    stat = dict(line.split() for line in (folder / "cpu.stat").read_text().splitlines())
    end_jobs(cgroups)
    assert value(agent.job(job_id), "cpu_seconds") == as_perf_counts(
        int(stat["usage_usec"]) / 1e6, stolen.most_seconds())


@pytest.mark.slow
@pytest.mark.parametrize("cgroups", [2], indirect=True)
def test_a_hundred_running_jobs_add_no_event(agent, cgroups):
    ids = [new_id() for _ in range(100)]
    agent.window()
    before = perf_descriptors(agent.pid)
    for job_id in ids:
        folder = slurm_folder(cgroups, job_id)
        sleeper = subprocess.Popen(["sleep", "60"], preexec_fn=lambda: move(os.getpid(), folder))
    agent.window_where(lambda window: (value(window, "jobs_running") or 0) >= len(ids))
    assert sleeper.poll() is None and perf_descriptors(agent.pid) == before


CHANGES_WHEN_MOVED = """
import mmap, os, sys, time
print(flush=True)
while sys.argv[1] not in open("/proc/self/cgroup").read():
    with mmap.mmap(-1, 2**16) as pages:
        pages.write(bytes(2**16))
end = time.process_time() + 0.2
while time.process_time() < end:
    pass
os._exit(0)
"""


@pytest.mark.parametrize("cgroups", [2], indirect=True, ids=["v2"])
def test_faults_before_a_move_are_not_spread_over_the_time_after_it(agent, cgroups):
    """A scheduler moves several processes in a row; this is the second of them."""
    job_id = new_id()
    folder = slurm_folder(cgroups, job_id)
    command = [sys.executable, "-S", "-c", CHANGES_WHEN_MOVED, f"job_{job_id}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as second:
        second.stdout.readline()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as first:
            move(first.pid, slurm_folder(cgroups, new_id()))
        before = faults_so_far(second.pid)
        wait_for(lambda: faults_so_far(second.pid) > before + 2000, "faults between the moves")
        move(second.pid, folder)
    metric = agent.job(job_id)["metrics"]["page_faults"]
    assert metric["value"] < 500 or metric["state"] == "estimated", metric


@pytest.mark.slow
def test_yarn_containers_group_under_their_application(product, config, agent, runner, cgroups):
    cluster = new_id()
    application = f"application_{cluster}_0001"
    containers = [f"container_{cluster}_0001_01_00000{number}" for number in (1, 2)]
    for container in containers:
        runner.run(cgroups.make(f"hadoop-yarn/{container}"), WORK, uid=NOBODY)
    end_jobs(cgroups)
    parts = [agent.job(container) for container in containers]
    whole = agent.job(application)
    assert value(whole, "page_faults") == sum(value(part, "page_faults") for part in parts) > 40000
    assert {each["id"] for each in whole["containers"]} == set(containers)
    assert [job["id"] for job in agent.ask("jobs", "--scheduler", "yarn")] == [application]
    assert len(agent.ask("jobs", "--scheduler", "yarn", "--containers")) == 2
    shares = agent.ask("top", "--by", "job", "--since", "-1m")["jobs"]
    assert [value(job, "page_faults") for job in shares if job["scheduler"] == "yarn"] == [
        value(whole, "page_faults")]
    series = agent.ask("history", "page_faults", "--job", application)
    assert sum(point["value"] for point in series["points"]) == value(whole, "page_faults")
    text = product.run("job", application, "-c", config).stdout
    assert all(container in text for container in containers)
    page = config.path.with_name("page.html")
    product.run("report", "--job", application, "-c", config, "-o", page)
    assert application in page.read_text()
