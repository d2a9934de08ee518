"""Jobs in the slots of a real gmond, and by tag in a real statsd."""

import pytest

from harness.agent import total
from harness.cgroups import Cgroups, move, remove
from harness.usage import StolenTime, as_perf_counts
from harness.wait import wait_for

SLOTS = (1, 2, 3)


@pytest.fixture
def batch(closing):
    """Cgroups in which each folder is a job."""
    return closing(Cgroups(2))


@pytest.fixture
def configure(config, batch):
    """configure(text) writes a config in which the test's own jobs are the only ones."""
    def write(text=""):
        config.write(f"""
counters {{ presets = {{ "system" }} }}
jobs {{
  slots = {len(SLOTS)}  slot_metrics = {{ "cpu_seconds" }}  schedulers = {{}}  environment = false
  rule batch {{ cgroup = "/{batch.top.name}/([^/]+)" }}
}}
{text}""")

    return write


@pytest.fixture
def start_job(batch, loads):
    """start_job(id, load, *arguments) returns the job's folder."""
    def start(job, *load):
        folder = batch.make(job)
        move(loads.start(*load).pid, folder)
        return folder

    return start


def value(window, name):
    return window["metrics"][name]["value"]


def slot_of(gmond, job):
    return wait_for(lambda: [slot for slot in SLOTS if gmond.value(f"perf_job{slot}_id") == job],
                    f"job {job} in a slot")[0]


def our_names(gmond):
    return {name for name in gmond.metrics() if name.startswith("perf_")}


@pytest.mark.slow
def test_known_cores_come_back_and_all_add_up(configure, batch, runner, start_agent, start_statsd):
    plain = start_statsd()
    configure(f'statsd {{ address = "{plain.address}" prefix = "t" }}')
    agent = start_agent()
    used = []
    windows = agent.windows_during(lambda: used.append(runner.run(batch.make("7"), "spin 1.5")))
    cpu_seconds = as_perf_counts(used[0].cpu_seconds, used[0].stolen_seconds)
    assert sum(value(window, "job1_cores") * window["seconds"] for window in windows) == cpu_seconds
    assert "7" in {value(window, "job1_id") for window in windows}
    parts = [*(f"job{slot}" for slot in SLOTS), "jobs_other", "jobs_system", "jobs_unattributed"]
    for window in windows:
        assert sum(value(window, f"{part}_cores") for part in parts) == pytest.approx(
            total([window], "cpu_seconds") / window["seconds"], abs=1e-4)
    wait_for(lambda: plain.counters().get("t.job1_cpu_seconds") == cpu_seconds, "the slot's time")
    assert not [name for name in plain.gauges() if name.startswith("t.job.")]


@pytest.mark.slow
def test_statsd_gets_jobs_by_tag_up_to_the_cap(configure, batch, runner, start_agent, start_statsd):
    server = start_statsd()
    configure(f'statsd {{ address = "{server.address}" prefix = "t" dialect = "graphite" '
              "max_job_names = 2 }")
    agent = start_agent()
    agent.window()

    def by_job(series, name):
        return {key.split(";")[1][len("job="):]: number for key, number in series.items()
                if key.startswith(f"t.job.{name};")}

    used, stolen = 0, StolenTime()
    for job in range(5):
        used += runner.run(batch.make(str(job)), "spin 0.3").cpu_seconds
        remove(batch.top / str(job))
    cpu_seconds = as_perf_counts(used, stolen.most_seconds())
    wait_for(lambda: sum(by_job(server.counters(), "cpu_seconds").values()) == cpu_seconds,
             "the jobs' time")
    wait_for(lambda: not any(by_job(server.gauges(), "cores").values()), "the jobs to be zeroed")
    assert len(by_job(server.gauges(), "cores").keys() - {"other"}) == 2
    assert agent.log.count("max_job_names") == 1
    assert server.counters()["statsd.bad_lines_seen"] == 0


def test_a_job_keeps_its_slot_and_its_function_and_ganglia_its_names(
        configure, batch, runner, start_job, start_gmond):
    configure("profile { frequency = 199 }")
    gmond = start_gmond()
    gmond.wait_value("perf_job3_frame", lambda frame: frame == "(none)")
    gmond.wait_value("perf_job3_cpu_seconds")
    gmond.wait_value("perf_profile_samples")
    names = our_names(gmond)

    first = start_job("first", "spin", 60)
    assert slot_of(gmond, "first") == 1
    start_job("second", "split")
    assert slot_of(gmond, "second") == 2
    gmond.wait_value("perf_job2_frame", lambda frame: frame == "share_seventy [split]")
    gmond.wait_value("perf_job1_frame", lambda frame: frame == "spin_loop [spin]")
    gmond.wait_value("perf_jobs_running", lambda count: count == 2)

    remove(first)
    gmond.wait_value("perf_job1_id", lambda job: job == "(none)")
    for job in range(40):
        runner.run(batch.make(f"<{job}&>"), "spin 0.01")
        remove(batch.top / f"<{job}&>")
    start_job("<last&>", "spin", 60)
    assert slot_of(gmond, "{last@}") != 2
    assert gmond.value("perf_job2_id") == "second"
    assert 0.05 < gmond.value("perf_job2_cores") < 1.05
    assert our_names(gmond) == names
