"""`--by class`, `--mine` and the config's `mine`, on a pipeline whose stages' costs are known."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness.cgroups import Cgroups, move
from harness.jobs import new_id
from harness.wait import wait_for

FOLDED = """\
java/lang/Thread.run_[0];com/acme/Parse.run_[j];java/util/HashMap.get_[i] 50
java/lang/Thread.run_[0];com/acme/Parse.run_[j];com/acme/Score$1.run_[i];write;vfs_write_[k] 30
java/lang/Thread.run_[0];com/acme/Score.run_[j] 5
start_thread;G1Task::work 15
"""


def shares(window):
    return {row["function"]: row["percent"] for row in window["hot"]}


@pytest.mark.busy_ok
def test_async_profilers_files(product, workdir):
    path, other = workdir / "a.folded", workdir / "b.folded"
    path.write_text(FOLDED)
    other.write_text("start_thread;G1Task::work 100\n")
    assert shares(product.json("top", path, "--by", "class")) == {
        "java.util.HashMap": 50, "com.acme.Score": 35, "G1Task": 15}
    assert shares(product.json("top", path, "--by", "class", "--mine", "com.acme")) == {
        "com.acme.Parse": 50, "com.acme.Score": 35, "[not mine]": 15}
    exported = product.run("export", path, "--mine", "com/acme").stdout
    assert "com/acme/Parse.run_[j] 50\n" in exported and "[not mine] 15\n" in exported

    assert '"com.acme"?' in product.run("top", path, "--mine", "acme", status=4).stderr
    assert '"org.x"' in product.run("top", path, "--mine", "com.acme,org.x").stderr
    product.run("top", path, "--mine", "", status=2)
    compared = product.run("diff", other, path, "--mine", "com.acme").stdout
    assert "Parse.run" in compared and "HashMap" not in compared
    product.run("diff", other, path, "--mine", "org.x", status=4)


@pytest.mark.busy_ok
def test_a_native_pipeline_by_namespace_and_by_binary(product, loads, workdir):
    path = workdir / "run.pgr"
    product.run("record", "-F", 999, "-o", path, "--", loads.path("pipeline"), 0.6)
    assert shares(product.json("top", path, "--by", "class"))["library"] > 85
    stages = shares(product.json("top", path, "--by", "class", "--mine", "acme::"))
    for stage, percent in {"Parse": 20, "Score": 70, "Write": 10}.items():
        assert stages[f"acme::{stage}"] == pytest.approx(percent, abs=12)
    binaries = shares(product.json("top", path, "--by", "binary", "--mine", "pipeline"))
    assert binaries["pipeline"] > 95


@pytest.mark.slow
def test_the_config_and_every_source(product, config, loads, closing, start_agent, start_statsd):
    batch, statsd = closing(Cgroups(2)), start_statsd()

    def configure(text):
        config.write(f"""
profile {{ frequency = 199  top = 20  {text} }}
statsd {{ address = "{statsd.address}" }}
jobs {{ slots = 1  schedulers = {{}}  environment = false
        rule batch {{ cgroup = "/{batch.top.name}/([^/]+)" }} }}""")

    def published(name):
        def has_it(window):
            values = {key: reading["value"] for key, reading in window["metrics"].items()}
            return values["job1_frame"] == name and any(
                values[f"hot{slot}_frame"] == name for slot in range(1, 21))
        return agent.window_where(has_it)

    configure("")
    agent = start_agent()
    move(loads.start("pipeline", 60).pid, batch.make("7"))
    published("library::work(long) [pipeline]")

    configure('mine = { "acme::" }  by = class')
    assert "profile" in product.run("reload", "-c", config).stdout
    published("acme::Score [pipeline]")
    wait_for(lambda: any("Score" in name for name in statsd.gauges()), "the class in statsd")

    options = ("-c", config, "--by", "class", "--mine", "acme::")
    for command in [("top",), ("top", "--since", "-1m"), ("top", "--job", 7), ("job", 7)]:
        answer = product.json(*command, *options)
        assert answer["mine"] == ["acme::"]
        assert next(name for name in shares(answer) if name[0] != "[") == "acme::Score"
    assert product.json("job", 7, "-c", config)["hot"][0]["function"] == "library::work(long)"
    job, = product.json("top", "-c", config, "--by", "job", "--mine", "acme::")["jobs"]
    assert "acme::Score" in job["hot"][0]["function"]

    configure("by = package")
    assert "function or class" in product.run("reload", "-c", config, status=2).stderr


@pytest.mark.slow
def test_the_live_screen_charges_all_of_an_applications_containers(product, config, loads, closing,
                                                                   start_agent):
    cgroups, cluster = closing(Cgroups(2)), new_id()
    config.write("profile { frequency = 199 }")
    agent = start_agent()
    folders = [cgroups.make(f"hadoop-yarn/container_{cluster}_0001_01_{n:06}")
               for n in range(1, 21)]
    waiters = [subprocess.Popen(["sleep", "60"]) for _ in folders]
    for waiter, folder in zip(waiters, folders):
        move(waiter.pid, folder)
    move(loads.start("pipeline", 60).pid, folders[-1])
    agent.windows_until_now()

    ours, theirs = pty.openpty()
    top = subprocess.Popen([product.binary, "top", "-c", config, "--by", "job", "--mine", "acme::"],
                           stdin=theirs, stdout=theirs, env={"TERM": "xterm"})
    seen = bytearray()

    def has_the_stage():
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return re.search(rb"application_\S+ +[\d.]+% +[^\n]*acme::Score", seen)

    try:
        wait_for(has_the_stage, "the application's costliest stage")
    finally:
        for process in (top, *waiters):
            process.kill()
            process.wait()
        os.close(ours), os.close(theirs)


@pytest.mark.busy_ok
def test_diff_by_class(product, workdir):
    before, after = workdir / "a.folded", workdir / "b.folded"
    before.write_text(FOLDED)
    after.write_text(FOLDED + "java/lang/Thread.run_[0];com/acme/Score.rank_[j] 400\n")
    compared = product.json("diff", before, after, "--by", "class", "--mine", "com.acme")
    first = compared["functions"][0]
    assert (compared["by"], first["function"], first["before"], first["after"]) == (
        "class", "com.acme.Score", 35, 435)


@pytest.mark.busy_ok
def test_diff_of_imported_allocations_has_bytes_and_no_samples(product, workdir):
    before, after = workdir / "a.folded", workdir / "b.folded"
    lines = "com/acme/Io.read;byte[] {}\ncom/acme/Io.write;byte[] 100000000\n"
    before.write_text(lines.format(100_000_000))
    after.write_text(lines.format(900_000_000))
    diff = ["diff", "--folded-event", "alloc", before, after, "--by", "class"]
    assert "a.folded: 200,000,000 bytes" in product.run(*diff).stdout
    compared = product.json(*diff)
    assert compared["before"]["samples"] is None
    assert [(row["function"], row["after"]) for row in compared["functions"]] == [("byte[]", 1e9)]
    assert product.json(*diff, "--mine", "com.acme")["functions"][0]["function"] == "com.acme.Io"
