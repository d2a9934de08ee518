"""Jobs of ordinary users under a real Slurm, against getrusage, with the default interval."""

import contextlib
import math
import os
import pwd
import re
import time

import pytest

from harness.config import Config
from harness.jobs import JobAgent, assert_used
from harness.slurm import Slurm
from harness.usage import usage_in

USERS = {"steps": "nobody", "short": "daemon"}
SCRIPTS = {
    "steps": """
        (setsid env -i $(command -v faults) 100000 &)
        srun -n2 accounted sh -c 'faults 50000; spin 0.5'
        srun -n1 accounted faults 100000
    """,
    "short": "for ((i = 0; i < 10000; i++)); do /bin/true; done",
}
ACCOUNTS = {"steps": 4, "short": 1}  # the batch script's, and one for each task


@pytest.fixture(scope="module")
def shared_config(module_workdir):
    return Config(module_workdir).write(interval=60)


@pytest.fixture(scope="module")
def agent(product, shared_config):
    with contextlib.closing(JobAgent(product, shared_config)) as started:
        yield started


@pytest.fixture(scope="module")
def slurm(agent, product, runner, shared_config, module_workdir):
    epilog = product.prefix / "share/perfgauge/slurm/task-epilog"
    environment = {**runner.environment, "PERFGAUGE_CONFIG": str(shared_config)}
    with Slurm(module_workdir / "slurm", environment, f"TaskEpilog={epilog}") as started:
        yield started


@pytest.fixture(scope="module")
def pair(slurm, agent, runner):
    """{name: (what the agent says of it after its end, its output)} for two concurrent jobs."""
    ids = {name: slurm.submit(script, "-n2", "-J", name, user=USERS[name],
                              shell=f"{runner.accounted} /bin/bash")
           for name, script in SCRIPTS.items()}
    outputs = {name: slurm.output(job_id) for name, job_id in ids.items()}
    return {name: (agent.job(job_id), outputs[name]) for name, job_id in ids.items()}


@pytest.mark.parametrize("name", SCRIPTS)
def test_usage_is_within_three_percent(pair, name):
    job, output = pair[name]
    assert_used(job, usage_in(output, ACCOUNTS[name]))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_job_has_its_user_and_name(pair, name):
    job, _ = pair[name]
    assert [job[field] for field in ("scheduler", "user", "uid", "name", "found_by")] == [
        "slurm", USERS[name], pwd.getpwnam(USERS[name]).pw_uid, name, "cgroup"]


def test_a_job_that_ends_at_once_is_exact_and_not_named_after_the_epilog(slurm, agent, pair):
    job_id = slurm.submit("true", "-J", "tiny", user="nobody")
    slurm.output(job_id)
    job = agent.job(job_id)
    # It lives for 2 ms, in which the agent may read its environment, only its command, or nothing.
    assert job["name"] in ("tiny", "slurm_script", None)
    assert job["metrics"]["page_faults"]["state"] == "exact"


def test_the_jobs_ran_at_the_same_time(pair):
    jobs = [job for job, _ in pair.values()]
    assert max(job["start"] for job in jobs) < min(job["end"] for job in jobs)
    assert all(job["end"] <= math.ceil(time.time()) for job in jobs)


def test_a_job_has_its_own_hot_frames(pair):
    functions = {name: [row["function"] for row in job["hot"]] for name, (job, _) in pair.items()}
    assert "spin_loop" in functions["steps"]
    assert functions["short"] and "spin_loop" not in functions["short"]


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_epilog_prints_one_report_at_the_end_of_the_output(pair, name):
    job, output = pair[name]
    before, report = re.split(r"^accounted .*\n(?!(?s:.*)^accounted)", output, flags=re.MULTILINE)
    assert job["id"] in report and USERS[name] in report and "page_faults" in report
    assert "page_faults" not in before


def test_users_see_only_their_own_jobs(pair, agent):
    own, other = pair["steps"][0]["id"], pair["short"][0]["id"]
    as_nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
    assert agent.ask("job", own, **as_nobody)["id"] == own
    assert agent.ask("job", other, **as_nobody) is None
    assert {job["user"] for job in agent.ask("jobs", **as_nobody)} == {"nobody"}


def test_array_tasks_go_by_the_ids_that_their_user_knows(slurm, agent):
    array = slurm.submit("echo $SLURM_JOB_ID; faults ${SLURM_ARRAY_TASK_ID}00000", "--array=1-2",
                         user="nobody")
    for task in (1, 2):
        raw_id = slurm.output(f"{array}_{task}").split()[0]
        job = agent.job(f"{array}_{task}")
        assert (job["id"], job["alias"]) == (f"{array}_{task}", raw_id)
        assert job["metrics"]["page_faults"]["value"] == pytest.approx(task * 100_000, rel=0.03)
        assert agent.job(raw_id)["run"] == job["run"]


@pytest.mark.slow
def test_slurmstepd_is_not_part_of_the_job(slurm, agent):
    """It lives in the job's folder, and works hard here to pass the task's output on."""
    script = """
        echo $SLURM_JOB_ID
        spin 0.5; faults 50000; yes $(printf %099d 0) | head -n 300000
        cut -d ' ' -f 14,15 /proc/$STEPD/stat
    """
    output = slurm.run("srun", "sh", "-c", 'STEPD=$PPID exec accounted sh -c "$0" 2>&1', script,
                       user="nobody")
    lines = [line for line in output.splitlines() if line.strip("0")]
    usage = usage_in(lines[2])
    stepd_seconds = sum(map(int, lines[1].split())) / os.sysconf("SC_CLK_TCK")
    assert stepd_seconds > 0.06 * usage.cpu_seconds
    assert_used(agent.job(lines[0]), usage)
