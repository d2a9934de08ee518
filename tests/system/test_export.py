"""`export`, and `top` on files."""

import gzip
import os
import pty
import re
import resource
import signal
import socket
import subprocess
import time

import pytest

from harness.cgroups import Cgroups, remove
from harness.jobs import JobAgent, new_id
from harness.paths import SOURCE
from harness.pprof import Pprof, Sample
from harness.product import run
from harness.users import AS_NOBODY
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

PLANTED = """\
[label: setup];main;read;vfs_read_[k] 10
[label: solve];[cut off: copy ended];step;dot 20
[label: solve];main;step 30
main;step;step;[unknown] (libm.so.6) 40
"""


@pytest.fixture
def planted(workdir):
    (workdir / "planted").write_text(PLANTED)
    return workdir / "planted"


def counts(folded):
    """Reads folded stacks by the rule of flamegraph.pl and speedscope."""
    lines = [re.fullmatch(r"(.*) (\d+)", line) for line in folded.split("\n")[:-1]]
    return {tuple(line[1].split(";")): int(line[2]) for line in lines}


def rows(window, *keys):
    return [tuple(row[key] for key in keys) for row in window["hot"]]


def test_pprof_has_the_planted_stacks(product, planted, workdir):
    product.run("export", planted, "-o", workdir / "out.pb.gz")
    profile = Pprof(workdir / "out.pb.gz")
    assert profile.types == ["samples/count"] and profile.message.time_nanos == 0
    unknown = ["[unknown]"]
    assert sorted(profile.samples, key=lambda sample: sample.values) == [
        Sample(["main", "read", "vfs_read"], unknown * 2 + ["[kernel]"], [10], {"phase": "setup"}),
        Sample(["[cut off: copy ended]", "step", "dot"], [""] + unknown * 2, [20],
               {"phase": "solve"}),
        Sample(["main", "step"], unknown * 2, [30], {"phase": "solve"}),
        Sample(["main", "step", "step", "[unknown] (libm.so.6)"], unknown * 3 + ["libm.so.6"],
               [40], {})]


def test_top_merges_plain_gzipped_and_piped_files_without_a_config(product, planted, workdir):
    (workdir / "packed").write_bytes(gzip.compress(PLANTED.encode()))
    window = product.json("top", "-c", workdir / "none", planted, workdir / "packed", "-",
                          input=PLANTED)
    assert rows(window, "function", "percent", "total_percent", "samples") == [
        ("[unknown]", 40, 40, 120), ("step", 30, 90, 90), ("dot", 20, 20, 60),
        ("vfs_read", 10, 10, 30)]
    assert window["metrics"] == {} and [file["samples"] for file in window["files"]] == [100] * 3
    assert re.search(r"SHARE +TOTAL.*\n.*\n +30.0% +90.0% +30 .* step\n",
                     product.run("top", planted).stdout)


def test_phases_are_ranked_and_picked(product, planted):
    assert rows(product.json("top", "--by", "label", planted), "function", "percent") == [
        ("solve", 50), ("[no label]", 40), ("setup", 10)]
    assert rows(product.json("top", "--label", "solve", planted), "function", "percent") == [
        ("step", 60), ("dot", 40)]
    assert product.run("export", "--label", "setup", planted).stdout == PLANTED.splitlines(True)[0]
    refusal = product.run("export", "--label", "slove", planted, status=4).stderr
    assert '"slove"' in refusal and '"solve"' in refusal


def test_hostile_names_stay_text(product, workdir):
    names = [b"</script>", b'"%s%n\\', b"\x1b]0 title\x07", b"\xff\xc0", "é计".encode(), b"x" * 9000]
    shown = ["</script>", '"%s%n\\', "?]0 title?", "??", "é计", "x" * 4095]
    path = workdir / "a\x1b[2J"
    path.write_bytes(b"".join(b"main;%s 1\n" % name for name in names))
    assert counts(product.run("export", path).stdout) == {("main", name): 1 for name in shown}
    assert sorted(rows(product.json("top", path), "function")) == sorted(zip(shown))
    assert "\x1b" not in product.run("top", path).stdout
    product.run("export", "--format", "pprof", path, "-o", workdir / "out")
    assert [sample.functions[1] for sample in Pprof(workdir / "out").samples] == shown


@pytest.mark.parametrize("content, status, message", [
    (b"", 4, "no samples in"),
    (b"a 1\nb\nc 2\n", 1, "bad:2: it ends in \"b\""),
    ("a 1\n".encode("utf-16"), 1, "bad:1: this is binary data"),
    (gzip.compress(PLANTED.encode(), mtime=0)[:-20], 1, "bad: the gzip data is cut short"),
    (gzip.compress(PLANTED.encode(), mtime=0)[:-8] + bytes(8), 1, "bad: the gzip data is damaged"),
], ids=["empty", "no_count", "utf16", "cut", "damaged"])
def test_a_bad_file_is_named_and_the_output_is_kept(product, workdir, content, status, message):
    (workdir / "bad").write_bytes(content)
    (workdir / "out").write_text("older")
    assert message in product.run("export", workdir / "bad", "-o", workdir / "out",
                                  status=status).stderr
    assert (workdir / "out").read_text() == "older"
    assert message in product.run("top", workdir / "bad", status=status).stderr


def test_output_is_whole_or_not_there(product, planted, workdir):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    out, link = workdir / "out", workdir / "link"
    out.write_text("older")
    out.chmod(0o640)
    link.symlink_to(out)
    refused = product.run("export", planted, "-o", link, status=1, preexec_fn=limit_files)
    assert f"cannot write {link}: File too large" in refused.stderr and out.read_text() == "older"
    product.run("export", planted, "-o", link)
    assert out.read_text() == PLANTED and out.stat().st_mode & 0o777 == 0o640
    assert link.is_symlink() and sorted(os.listdir(workdir)) == ["link", "out", "planted"]
    assert product.run("export", planted, "-o", "/dev/stdout").stdout == PLANTED
    assert "cannot write" in product.run("export", planted, "-o", out / "x", status=1).stderr


def test_no_input_or_recording_is_replaced_and_none_counts_twice(product, planted, workdir):
    recording = workdir / "kept.pgr"
    content = (SOURCE / "tests/unit/reports/format1.pgr").read_bytes()
    recording.write_bytes(content)
    for verb in ("export", "report"):
        assert "an input too" in product.run(verb, planted, "-o", planted, status=1).stderr
        assert "a recording" in product.run(verb, planted, "-o", recording, status=1).stderr
    assert (planted.read_text(), recording.read_bytes()) == (PLANTED, content)
    assert sum(counts(product.run("export", planted, planted).stdout).values()) == 100


def test_misuse_is_explained(product, planted):
    for arguments, message in [(["export", "--format", "svg"], "folded or pprof"),
                               (["export", "--job", 7], "does not go with files"),
                               (["export", "--json"], "no JSON form"),
                               (["export", "--format", "pprof", "--weights"], "for folded stacks"),
                               (["top", "--by", "job"], "does not go with files"),
                               (["top", "--debug-dir", planted], "Not a directory")]:
        assert message in product.run(*arguments, planted, status=2).stderr
    assert "give --job 4711" in product.run("top", 4711, status=1, cwd=planted.parent).stderr
    ours, terminal = pty.openpty()
    result = subprocess.run([product.binary, "export", "--format", "pprof", planted],
                            stdout=terminal, stderr=subprocess.PIPE, text=True)
    os.close(ours), os.close(terminal)
    assert result.returncode == 2 and "give -o FILE" in result.stderr


@pytest.mark.slow
def test_a_jobs_stacks_come_from_the_agent(product, config, closing, runner, workdir):
    def export(*arguments):
        product.run("export", "-c", config, "--format", "pprof", *arguments, "-o", workdir / "out")
        return Pprof(workdir / "out")

    def spinning(profile):
        return [sample.values for sample in profile.samples
                if "spin_loop" in sample.functions and sample.labels.get("job") == job]

    job, started = new_id(), int(time.time())
    folder = closing(Cgroups(2)).make(f"slurm/uid_0/job_{job}")
    config.write("profile { frequency = 100 }")
    agent = closing(JobAgent(product, config))
    with subprocess.Popen(runner.command(folder, "spin 600"), env=runner.environment) as load:
        try:
            agent.window_where(lambda window: "spin_loop" in str(window["hot"]))
            wait_for(lambda: spinning(export()), "the job in the last window")
        finally:
            load.kill()
    remove(folder)
    agent.job(job)
    agent.windows_until_now()
    hot = agent.ask("top", "--job", job, "--limit", 1000)["hot"]
    total = sum(row["samples"] for row in hot)
    assert sum(counts(product.run("export", "-c", config, "--job", job).stdout).values()) == total
    assert rows(agent.ask("top", "--job", job, "--by", "label"), "function", "samples") == [
        ("[no label]", total)]

    profile = export("--job", job)
    assert profile.types == ["samples/count", "cpu/nanoseconds"]
    assert profile.type_of(profile.message.period_type) == "cpu/nanoseconds"
    assert profile.message.period == pytest.approx(10**7, rel=0.01)
    assert started <= profile.message.time_nanos / 1e9 <= time.time()
    assert 0 < profile.message.duration_nanos / 1e9 <= time.time() - started
    assert profile.strings[profile.message.comment[0]] == f"host: {socket.gethostname()}"
    assert sum(sample.values[0] for sample in profile.samples) == total
    assert all(ns == pytest.approx(count * 10**7, rel=0.01) for count, ns in spinning(profile))
    assert sorted(spinning(export("--since", started))) == sorted(spinning(profile)) != []

    stranger = run([*AS_NOBODY, product.binary, "export", "-c", config], status=4)
    assert "trusted_users" in stranger.stderr and stranger.stdout == ""


@pytest.mark.slow
@pytest.mark.busy_ok(False)
def test_another_event_is_exported_by_its_counts(product, config, closing, loads, workdir):
    config.write('profile { event = "page-faults"  period = 100  stack_size = "0" }')
    agent = closing(JobAgent(product, config))
    agent.windows_during(lambda: loads.run("faults", 100_000))
    source = ["-c", config, "--since", "-1h"]
    product.run("export", *source, "-o", workdir / "out.pprof")
    profile = Pprof(workdir / "out.pprof")
    assert profile.types == ["samples/count", "page-faults/count"] and profile.message.period == 100
    faults = sum(sample.values[1] for sample in profile.samples if "faults" in sample.binaries)
    assert faults == pytest.approx(100_000, rel=0.02)
    weights = counts(product.run("export", *source, "--weights").stdout).values()
    assert sum(weights) >= faults and all(weight % 100 == 0 for weight in weights)
