"""The spool: one file for each window, which no trouble with its folder may hold up."""

import gzip
import os
import re
import signal
import socket
import subprocess
import time

import pytest

from harness.agent import read_until, total
from harness.control import question
from harness.disk import SmallDisk
from harness.network import require_namespace
from harness.wait import wait_for

HOST = socket.gethostname()


class DeafMount:
    """A FUSE mount whose server never answers, in a mount namespace of its own."""

    def __init__(self, folder):
        require_namespace()
        folder.mkdir()
        self._device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={self._device},rootmode=40000,user_id=0,group_id=0"
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "--propagation", "private", "sh", "-c",
             'mount -i -t fuse -o "$0" deaf "$1" && echo mounted && exec cat', options, folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[self._device])
        assert self._holder.stdout and self._holder.stdout.readline() == b"mounted\n"
        self.wrapper = ["nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt"]

    def close(self):
        self._holder.communicate()
        os.close(self._device)


@pytest.fixture
def folder(workdir, loads):
    loads.start("spin", 60)
    return workdir / "spool"


def configure(config, folder, settings=""):
    config.write(f'profile {{ frequency = 99 }} spool {{ dir = "{folder}" {settings} }}')


def spool(config):
    return question(config, "status")["spool"]


def name_of(start, serial, suffix="folded"):
    return f"{HOST}_{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(start))}_{serial:09}.{suffix}"


def test_files_are_only_created_written_closed_and_removed(config, folder, workdir, start_agent):
    folder.mkdir()
    expired, large = name_of(time.time() - 7200, 2), name_of(time.time() - 60, 1)
    foreign = f"other-{expired}"
    for name, size in ((expired, 1), (large, 2**24), (foreign, 2**25)):
        with open(folder / name, "wb") as file:
            file.truncate(size)
    configure(config, folder, 'max_age = "1h" max_size = "16M"')
    # With that variable set the agent does not exec itself, which would end the trace.
    trace = ["strace", "-EGLIBC_TUNABLES=", "-ff", "-y", "-s0", "--detach-on=execve",
             "-o", workdir / "trace"]
    agent = start_agent(wrapper=trace)
    window = agent.window_where(lambda window: window["metrics"]["profile_samples"]["value"])
    wait_for(lambda: spool(config)["written"], "the window's file")
    os.kill(question(config, "status")["pid"], signal.SIGTERM)
    assert agent.process.wait(15) == 0

    own = sorted(folder.glob(f"{HOST}_*"))
    assert (folder / foreign).exists() and not {expired, large} & {path.name for path in own}
    assert own[0].name == name_of(window["start"], 3)
    counts = [int(line.rpartition(" ")[2]) for line in own[0].read_text().splitlines()]
    assert sum(counts) == total([window], "profile_samples")

    lines = [line for path in workdir.glob("trace.*") for line in path.read_text().splitlines()
             if str(folder) in line]
    calls = [line for line in lines if own[0].name in line]
    assert [call.partition("(")[0] for call in calls] == ["openat", "write", "close"]
    assert "O_WRONLY|O_CREAT|O_EXCL|O_NOFOLLOW|O_CLOEXEC, 0600" in calls[0]
    assert sum(line.startswith("unlinkat") for line in lines) == 2
    assert sum(line.startswith("getdents") and line.endswith("= 0") for line in lines) == 1


@pytest.mark.parametrize("text, cause", [
    ("", "dir"),
    ('dir = "here"', "starts with /"),
    ('dir = "/x" format = "svg"', "folded or pprof"),
    ('dir = "/x" max_age = "0"', "1s or more"),
    ('dir = "/x" max_size = "lots"', "1K or more"),
])
@pytest.mark.busy_ok
def test_a_bad_section_names_its_cause(product, config, text, cause):
    config.write(f"spool {{ {text} }}")
    result = product.run("agent", "-c", config, "--count", 1, status=2)
    assert re.search(rf"perfgauge.conf:\d+: .*{cause}", result.stderr)


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_missing_folder_is_logged_once_and_used_when_it_comes(product, config, folder,
                                                                start_agent):
    configure(config, folder, 'format = "pprof"')
    agent = start_agent()
    windows = read_until(agent, lambda _: spool(config)["dropped"] >= 2)
    assert total(windows + agent.windows_until_now(), "agent_dropped") >= 2
    assert "failed: there is no folder" in product.run("status", "-c", config).stdout
    folder.mkdir()
    wait_for(lambda: spool(config)["state"] == "active", "the recovery")
    assert b"spin" in gzip.decompress(min(folder.glob("*.pb.gz")).read_bytes())
    assert agent.log.count("spool: there is no folder") == agent.log.count("spool: writing") == 1


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_full_disk_keeps_no_part_of_a_file(config, folder, closing, start_agent):
    disk = closing(SmallDisk(folder, "size=1m"))
    disk.fill()
    configure(config, folder)
    agent = start_agent(wrapper=disk.wrapper)
    agent.window_where(lambda _: spool(config)["dropped"] >= 2)
    assert agent.stop() == 0 and agent.log.count("is full") == 1
    assert [path.name for path in disk.path.iterdir()] == ["filler"]


@pytest.mark.slow
def test_a_hung_folder_holds_up_neither_windows_nor_the_exit(config, folder, closing, start_agent):
    mount = closing(DeafMount(folder))
    configure(config, folder)
    agent = start_agent(wrapper=mount.wrapper)
    windows = [agent.window() for _ in range(18)]
    windows += read_until(agent, lambda window: spool(config)["dropped"] > 0)
    assert [window["start"] - windows[1]["start"] for window in windows[1:]] == [
        *range(len(windows) - 1)]
    status = spool(config)
    assert (status["state"], status["queued"]) == ("failed", 20) and "hangs" in status["reason"]
    assert agent.stop() == 0
    assert agent.log.count("hangs or is too slow") == 1 and "windows not written" in agent.log
