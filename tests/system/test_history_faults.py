"""History when things go wrong: windows go on being published, and storing resumes."""

import contextlib
import fcntl
import json
import os
import random
import signal
import sqlite3
import time

import pytest

from harness.agent import read_until, total
from harness.control import connect, question
from harness.disk import SmallDisk
from harness.faults import ProgramMount
from harness.process import children, command_line
from harness.product import run
from harness.wait import wait_for

NOBODY = 65534


def history(config):
    return question(config, "status")["history"]


def unstored(window):
    return window["metrics"]["agent_unstored_windows"]["value"]


def end_of(window):
    return round(window["start"] + window["seconds"])


def assert_history_has(config, windows):
    """Each of these windows, which follow one another, is there once."""
    span = question(config, "span", **{"from": windows[0]["start"], "to": end_of(windows[-1])})
    assert total([span["window"]], "page_faults") == total(windows, "page_faults")


def assert_storing_resumes(agent, config, windows):
    """The windows of the trouble, and those since, reach the disk."""
    windows = windows + read_until(agent, lambda window: unstored(window) == 0)
    status = history(config)
    assert (status["state"], status["dropped"]) == ("active", 0)
    assert_history_has(config, windows)
    assert agent.log.count("history: not storing") == agent.log.count("history: storing in") == 1


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_full_disk(config, closing, start_agent):
    disk = closing(SmallDisk(config.state_dir, "size=2m"))
    agent = start_agent(wrapper=disk.wrapper)
    windows = [agent.window()]
    disk.fill()
    windows += read_until(agent, unstored)
    status = history(config)
    assert status["state"] == "failed" and status["queued"] >= 1
    assert windows[-1]["metrics"]["agent_troubles"]["value"] >= 1
    assert "free some space" in status["reason"] and status["reason"] in agent.log
    assert_history_has(config, windows)
    (disk.path / "filler").unlink()
    assert_storing_resumes(agent, config, windows)


@pytest.mark.slow
@pytest.mark.parametrize("is_full", [True, False], ids=["full", "read-only"])
def test_old_history_is_read_from_a_disk_that_takes_nothing(config, closing, start_agent, is_full):
    disk = closing(SmallDisk(config.state_dir, "size=2m"))
    earlier = start_agent("--count", 2, wrapper=disk.wrapper)
    old = [earlier.window(), earlier.window()]
    assert earlier.process.wait(15) == 0
    wait_for(lambda: time.time() > end_of(old[-1]) + 1, "a second of its own")
    disk.fill() if is_full else disk.mount("remount,ro")

    agent = start_agent(wrapper=disk.wrapper)
    windows = read_until(agent, unstored)
    assert ("free some space" if is_full else "mount it for writing") in agent.log
    assert_history_has(config, old)
    assert_history_has(config, windows)
    disk.mount("remount,rw,size=4m")
    assert_storing_resumes(agent, config, old + windows)


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_read_only_disk(config, closing, start_agent):
    disk = closing(SmallDisk(config.state_dir, "ro,size=2m"))
    agent = start_agent(wrapper=disk.wrapper)
    windows = [agent.window()]
    assert "mount it for writing" in question(config, "span")["trouble"]
    assert "mount it for writing" in question(config, "job", job="none")["message"]
    assert_history_has(config, windows)
    disk.mount("remount,rw")
    assert_storing_resumes(agent, config, windows)


@pytest.mark.busy_ok
def test_a_damaged_file_is_set_aside(config, start_agent):
    junk = random.Random(1).randbytes(20000)
    config.state_dir.mkdir()
    (config.state_dir / "history.db").write_bytes(junk)
    agent = start_agent()
    windows = [agent.window()]
    assert_history_has(config, windows)
    aside, = config.state_dir.glob("history.db.damaged-*Z")
    assert aside.read_bytes() == junk and agent.log.count(str(aside)) == 1
    status = history(config)
    assert (status["state"], status["first"]) == ("active", windows[0]["start"])


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_newer_format_is_left_untouched(product, config, start_agent):
    product.run("agent", "-c", config, "--count", 1)
    path = config.state_dir / "history.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 9999")
    before = {file.name: file.read_bytes() for file in config.state_dir.iterdir()}

    agent = start_agent()
    windows = read_until(agent, lambda window: unstored(window) >= 2)
    assert "upgrade perfgauge" in history(config)["reason"]
    assert_history_has(config, windows)
    assert {file.name: file.read_bytes() for file in config.state_dir.iterdir()} == before
    path.rename(config.state_dir / "newer.db")
    assert_storing_resumes(agent, config, windows)


@pytest.mark.slow
def test_a_hung_disk(config, start_agent, request):
    """Whoever opens a file that we have a lease on waits in the kernel until we let go."""
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGIO, previous))
    config.state_dir.mkdir()
    lock = config.state_dir / "history.db.lock"
    lock.touch()
    with open(lock) as lease:
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        stopped = start_agent()
        stopped.window()
        assert stopped.stop() == 0 and "not stored" in stopped.log
        agent = start_agent()
        windows = [agent.window()]
        answer = question(config, "jobs")
        assert answer["error"] == "failed" and "hangs" in answer["message"]
        windows += read_until(agent, lambda window: unstored(window) >= 4)
    windows += read_until(agent, lambda window: unstored(window) == 0)
    assert_history_has(config, windows)
    assert agent.log.count("does not answer") == agent.log.count("answers again") == 1


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_state_dir_that_hangs_stops_neither_the_start_nor_a_reload(config, workdir, closing,
                                                                     start_agent):
    """It could not be checked then, so it must be before it is used."""
    mount = closing(ProgramMount(config.state_dir, "unused", b""))
    mount.folder_mode = 0o777
    assert run([*mount.wrapper, "stat", "--format=%a", config.state_dir]).stdout == "777\n"
    mount.hangs_for = lambda tid: True
    theirs = workdir / "theirs"
    theirs.mkdir()
    os.chown(theirs, NOBODY, NOBODY)
    textfile = f'prometheus {{ textfile = "{theirs}/a.prom" }}\n'
    config.write(textfile)
    agent = start_agent(wrapper=mount.wrapper)
    try:
        agent.window()
        wait_for((theirs / "a.prom").exists, "the textfile, which needs CAP_DAC_OVERRIDE")
        wait_for(lambda: "hangs" in history(config)["reason"], "history to tell")
        config.write(textfile + "max_pause = 77s")
        assert question(config, "reload")["changed"] == ["access"]
        stuck = [pid for pid in children(agent.pid) if "agent" in command_line(pid)]
        assert len(stuck) == 2
        assert all(sorted(os.listdir(f"/proc/{pid}/fd")) == list("0123") for pid in stuck)
    finally:
        mount.hangs_for = lambda tid: False
    wait_for(lambda: "root cannot trust the state_dir" in history(config)["reason"], "the check")


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_child_that_hangs_in_closing_a_file_holds_no_socket_or_counter(config, workdir, closing,
                                                                         start_agent):
    """The file stands for an open history.db, of which a reload's child has to close its copy."""
    mount = closing(ProgramMount(workdir / "mount", "file", b""))
    agent = start_agent(wrapper=[*mount.wrapper, "sh", "-c", 'exec "$@" 3<"$0"', mount.path])
    agent.window()
    mount.hangs_for = lambda tid: True
    try:
        assert question(config, "reload")["changed"] == []
        stuck, = (pid for pid in children(agent.pid) if "agent" in command_line(pid))
        links = [os.readlink(f"/proc/{stuck}/fd/{fd}") for fd in os.listdir(f"/proc/{stuck}/fd")]
        assert not [link for link in links if link.startswith(("socket:", "anon_inode:"))]
    finally:
        mount.hangs_for = lambda tid: False


@pytest.mark.slow
def test_kill_9_loses_at_most_the_open_window(config, start_agent):
    chance = random.Random(9)
    lives = []
    for life in range(10):
        agent = start_agent()
        windows = [agent.window(), agent.window()]
        # Every other one is aimed at the moment when the window is being written.
        time.sleep(chance.uniform(0, 0.003) if life % 2 else chance.uniform(0, 0.9))
        is_written = life % 2 == 0 and history(config)["queued"] == 0
        agent.stop(signal.SIGKILL)
        assert "history:" not in agent.log
        lives.append(windows if is_written else windows[:1])
        wait_for(lambda: time.time() > end_of(windows[-1]) + 1, "a second of its own")
    start_agent().window()
    for windows in lives:
        assert_history_has(config, windows)
    assert not list(config.state_dir.glob("*damaged*"))


@pytest.mark.slow
@pytest.mark.busy_ok
def test_size_zero_keeps_nothing_on_disk(config, start_agent):
    config.write('history { max_size = "0" }')
    agent = start_agent()
    assert_history_has(config, [agent.window()])
    status = history(config)
    assert (status["state"], status["bytes"], status["path"]) == ("memory", 0, None)
    assert agent.stop() == 0
    assert not config.state_dir.exists()


@pytest.mark.slow
def test_the_cap_includes_the_journal(config, closing, start_agent):
    """The disk is no larger than the cap, so a byte too many at any moment would be a failure."""
    disk = closing(SmallDisk(config.state_dir, "size=1m"))
    derived = "".join(f'derived m{n} {{ formula = "page_faults / seconds / {n}.7" }}\n'
                      for n in range(400))
    config.write(f'history {{ max_size = "1M" }}\ncounters {{ {derived} }}')
    agent = start_agent(wrapper=disk.wrapper)
    agent.window_where(lambda window: history(config)["dropped"] >= 10, timeout=200)
    assert_history_has(config, agent.windows_until_now()[-1:])
    assert 1 << 19 < history(config)["bytes"] <= 1 << 20
    assert agent.stop() == 0 and "history:" not in agent.log


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_second_agent_takes_over_when_the_first_has_gone(config, workdir, start_agent):
    other = type(config)(workdir / "other")
    other.state_dir = config.state_dir
    other.write()
    first = start_agent()
    stored = [first.window()]
    second = start_agent(config=other)
    second.window_where(unstored)
    assert history(other)["state"] == "standby"
    assert second.log.count("another agent is writing") == 1
    stored += first.windows_until_now()
    assert first.stop() == 0
    second.window_where(lambda window: history(other)["state"] == "active")
    assert_history_has(other, stored)
    second.windows_until_now()
    assert_history_has(other, [second.window()])
    points = question(other, "series", name="page_faults", points=4000)["points"]
    assert all(point["seconds"] < 1.5 for point in points)


def test_users_cannot_crowd_out_root_or_storing(config, start_agent):
    agent = start_agent()
    windows = [agent.window()]
    past = {"to": windows[0]["start"] - 10}
    for uid in range(5000, 5024):
        with connect(config, uid) as leaving:
            leaving.sendall(b'{"request": "span"}\n')
    assert question(config, "span", NOBODY)["names_hidden"]
    assert question(config, "series", NOBODY, name=7)["error"] == "bad_request"
    errors = []
    while len(errors) < 2000 and "busy" not in errors:
        errors.append(question(config, "span", NOBODY, **past)["error"])
    assert errors[-1] == "busy" and set(errors[:-1]) == {"no_data"} and len(errors) > 50
    assert question(config, "span", NOBODY - 1)["type"] == "span"
    assert not question(config, "span")["names_hidden"]
    assert_history_has(config, windows + agent.windows_until_now())


@pytest.mark.slow
def test_job_slots_are_for_trusted_users_only(config, start_agent):
    def shown(metrics):
        return {name for name, metric in metrics.items()
                if name.startswith("job") and metric["state"] != "denied"}

    def last_window(uid):
        with connect(config, uid) as connection:
            connection.sendall(b'{"request": "window"}\n')
            _, last = map(json.loads, connection.makefile("rb"))
        return last["window"]

    start_agent().window()
    assert shown(last_window(0)["metrics"]) >= {"jobs_running", "job1_id", "job1_cores"}
    assert shown(last_window(NOBODY)["metrics"]) == {"jobs_running"}
    span = question(config, "span", NOBODY)["window"]
    assert {name for name in shown(span["metrics"]) if not name.startswith("jobs_")} == set()


def test_the_open_window_is_counted_once(config, start_agent, loads):
    """Questions come as windows close. Each sees all that went before it, and no time twice."""
    started = time.time()
    agent = start_agent()
    first = agent.window()
    before = question(config, "span")["window"]
    answered = time.time()
    assert before["seconds"] >= first["seconds"]
    loads.run("faults", 100_000)
    while (asked := time.time()) < end_of(first) + 1.3:
        span = question(config, "span")["window"]
        assert asked - answered - 0.1 <= span["seconds"] - before["seconds"]
        assert span["seconds"] <= time.time() - started
    span = question(config, "span")["window"]
    assert total([span], "page_faults") - total([before], "page_faults") >= 100_000


@pytest.mark.slow
@pytest.mark.busy_ok
def test_ganglia_sees_history_fail_and_recover(config, start_gmond):
    config.state_dir.write_text("a file where the folder should be")
    gmond = start_gmond()
    gmond.wait_value("perf_agent_unstored_windows", lambda count: count >= 2)
    assert gmond.value("perf_agent_up") == 1
    config.state_dir.unlink()
    gmond.wait_value("perf_agent_unstored_windows", lambda count: count == 0)
