"""`perfgauge diff`. Exact answers come from folded files and page faults; timed ones are wide."""

import contextlib
import json
import shutil
import subprocess
import time

import pytest

from harness.cgroups import Cgroups
from harness.jobs import JobAgent, new_id, value
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

FAULTS = ["--event", "page-faults", "--period", "10", "--stack-size", "2K"]


@pytest.fixture
def folded(workdir):
    """Writes a file in which main calls each keyword that many times."""
    def write(name, **counts):
        (workdir / name).write_text("".join(f"main;{key} {n}\n" for key, n in counts.items()))
        return workdir / name

    return write


@pytest.fixture
def record(product, workdir):
    def make(name, *arguments):
        product.run("record", "-o", workdir / name, *arguments)
        return workdir / name

    return make


def rows(result):
    return {row["function"]: row for row in result["functions"]}


def test_the_rise_leads_and_the_gate_goes_by_its_share_of_a(product, folded):
    files = (folded("a", solve=600, assemble=200, io=200),
             folded("b", solve=610, assemble=600, io=195))
    result = product.json("diff", *files)
    assert result["regression"] and not result["work_known"]
    assert [(row["function"], row["before"], row["after"], row["verdict"])
            for row in result["functions"]] == [
        ("assemble", 200, 600, "slower"), ("solve", 600, 610, "same"), ("io", 200, 195, "same")]
    failed = product.run("diff", *files, "--fail-over=39%", status=5)
    assert "Regression in assemble" in failed.stdout
    product.run("diff", *files, "--fail-over", "41")
    product.run("diff", *reversed(files), "--fail-over", "0")
    assert list(rows(product.json("diff", *reversed(files), "--limit", 1))) == ["assemble"]


def test_work_and_fractions_are_scaled(product, folded):
    files = folded("a", solve=600, io=200), folded("b", solve=1800.5, io=600)
    assert product.json("diff", *files)["regression"]
    result = product.json("diff", *files, "--work", "10:30")
    assert not result["regression"] and result["work_known"]
    assert rows(result)["io"]["after"] == 200


def test_a_rise_of_everything_is_not_put_down_to_one_function(product, folded):
    files = folded("a", solve=600, io=400), folded("b", solve=1200, io=800)
    assert "(+100%), and in 1 more below" in product.run("diff", *files).stdout


def test_a_share_that_rose_while_the_total_fell_is_pointed_out(product, folded):
    files = folded("a", solve=2000, io=2000, draw=1000), folded("b", solve=600, io=600, draw=900)
    assert "share of draw rose from 20% to 43%" in str(product.json("diff", *files)["notes"])
    assert "share of" not in str(product.json("diff", *files, "--work", "1:1")["notes"])


def test_a_stray_sample_is_no_moved_cost(product, folded):
    files = folded("a", solve=600, io=400, **{"solve;tick": 2}), folded("b", solve=1800, io=400)
    assert "moved" not in product.run("diff", *files).stdout


def test_too_little_data_does_not_pass_the_gate(product, folded):
    files = folded("a", solve=3), folded("b", solve=8)
    assert "Too little data" in product.run("diff", *files).stdout
    product.run("diff", *files, "--fail-over", "10", status=4)


def test_graphs(product, folded, workdir):
    files = folded("a", old=5, **{"<b>&": 7}), folded("b", new=6, **{"<b>&": 9})
    assert product.run("diff", *files, "--format", "folded").stdout.splitlines() == [
        "main;<b>& 7 9", "main;new 0 6", "main;old 5 0"]
    product.run("diff", *files, "-o", workdir / "diff.html")
    page = (workdir / "diff.html").read_text()
    assert page.lower().startswith("<!doctype html") and "<b>&" not in page
    assert "would be lost" in product.run("diff", *files, "-o", files[1], status=1).stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["-5m..-10m", "-5m.."], 2, "-5m..-10m: its end"),
    (["soon..now", "-5m.."], 2, "soon"),
    (["job:1"], 2, "two things"),
    (["job:", "job:1"], 2, "a job's id"),
    (["4711", "4712"], 1, "job:ID"),
    (["job:1", "job:2", "--work", "5"], 2, "--work takes"),
    (["job:1", "job:2", "--fail-over", "nan"], 2, "percentage"),
    (["job:1", "job:2", "--job", "3"], 2, "job:ID@T..T"),
])
def test_bad_arguments_are_named(product, arguments, status, message):
    assert message in product.run("diff", *arguments, status=status).stderr


@pytest.mark.busy_ok(False)
def test_recordings_compare_in_counts_of_one_event(product, loads, record, folded):
    few = record("few.pgr", *FAULTS, "--", loads.path("faults"), 4000)
    many = record("many.pgr", *FAULTS, "--", loads.path("faults"), 6000)
    result = product.json("diff", few, many)
    assert result["regression"] and (result["units"], result["basis"]) == ("page-faults", "whole")
    assert result["new_cost"] == pytest.approx(2000, rel=0.05)
    timed = record("timed.pgr", "--", loads.path("stages"), 20, 0, 0)
    assert "one event" in product.run("diff", few, timed, status=1).stderr
    assert "perfgauge export" in product.run("diff", folded("a", x=5), timed, status=1).stderr


@pytest.mark.busy_ok(False)
def test_a_slower_build_under_another_name(product, loads, record, workdir):
    old, new = (shutil.copy(loads.path("stages"), workdir / name) for name in ("old", "new"))
    result = product.json("diff", record("a.pgr", "--frequency", 1999, "--", old, 20, 40, 0),
                          record("b.pgr", "--", new, 160, 40, 0))
    first = result["functions"][0]
    assert (first["function"], first["verdict"], first["caller"]) == ("assemble", "slower", "main")
    assert result["regression"] and result["units"] == "seconds"
    assert rows(result)["solve"]["before"] > 0 and rows(result)["solve"]["after"] > 0


@pytest.mark.slow
@pytest.mark.busy_ok(False)
def test_runs_of_one_id_by_number_and_by_time(product, config, runner, loads):
    number = new_id()
    with contextlib.closing(Cgroups(2)) as cgroups, \
            contextlib.closing(JobAgent(product, config)) as agent:
        def run_job(turns):
            folder = cgroups.make(f"slurm/uid_0/job_{number}")
            script = f"sh -c 'read go; {loads.path('stages')} {turns} 20 0'"
            with subprocess.Popen(runner.command(folder, script), stdin=subprocess.PIPE,
                                  env=runner.environment) as process:
                agent.job(number, "running")
                process.communicate(b"\n")
            folder.rmdir()
            job = agent.job(number)
            agent.window_where(lambda window: window["start"] > job["end"])
            return job

        first = run_job(100)
        middle = int(time.time())
        wait_for(lambda: time.time() > middle + 1, "the next second")
        second = run_job(800)
        whole = agent.ask("diff", f"job:{number}~1", f"slurm:{number}")
        then = agent.ask("diff", f"job:{number}@..{middle}", f"job:{number}@{middle}..now")
        both = agent.ask("diff", f"-1h..{middle}", f"{middle}..", "--job", number)
        exact = agent.ask("diff", f"job:{number}#{first['run']}", f"job:{number}")
        for result in whole, then, both, exact:
            assert result["before"]["run"] == first["run"]
            assert result["after"]["run"] == second["run"]
        assert whole["basis"] == "whole" and then["basis"] == "rate"
        assert whole["functions"][0]["function"] == "assemble" and whole["regression"]
        assert whole["after"]["total"] == pytest.approx(value(second, "cpu_seconds"), rel=0.01)
        assert "page_faults" in [metric["name"] for metric in whole["metrics"]]
        assert "work is unknown" in json.dumps(then["notes"])
        assert agent.ask("diff", f"job:{number}~2", f"job:{number}") is None
    stopped = product.run("diff", f"job:{number}~1", f"job:{number}", "-c", config)
    assert stopped.stderr.count("the agent is down") == 1
