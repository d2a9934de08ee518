"""What the agent tells systemd."""

import contextlib
import socket
from pathlib import Path

import pytest

from harness import process
from harness.manager import Manager
from harness.wait import wait_for


@pytest.fixture
def manager(workdir, closing):
    return closing(Manager(workdir / "notify"))


@pytest.mark.parametrize("is_abstract", [False, True], ids=["path", "abstract"])
def test_ready_watchdog_and_stopping(product, config, workdir, closing, start_agent, is_abstract):
    manager = closing(Manager(f"@{workdir}" if is_abstract else workdir / "notify"))
    agent = start_agent(env=manager.environment(WATCHDOG_USEC="2000000"))
    assert manager.message() == {"READY": "1", "STATUS": "counting; a window every 1 s"}
    assert product.json("status", "-c", config)["pid"] == agent.process.pid
    assert manager.message() == {"WATCHDOG": "1"}

    profiler, = wait_for(lambda: process.children(agent.process.pid))
    inherited = Path(f"/proc/{profiler}/environ").read_bytes()
    assert b"PATH=" in inherited and b"NOTIFY_" not in inherited and b"WATCHDOG_" not in inherited

    agent.process.terminate()
    assert agent.process.wait() == 0
    assert manager.unread()[-1].startswith(b"STOPPING=1\n")


@pytest.mark.slow
def test_the_watchdog_of_another_process_is_not_fed(manager, start_agent):
    agent = start_agent(env=manager.environment(WATCHDOG_USEC="2000000", WATCHDOG_PID="1"))
    agent.window()
    assert [message[:7] for message in manager.unread()] == [b"READY=1"]


@pytest.mark.slow
def test_a_manager_without_room_stalls_nothing_and_is_told_later(manager, start_agent):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        with contextlib.suppress(BlockingIOError):
            for _ in range(100_000):
                other.sendto(b"X=1", socket.MSG_DONTWAIT, manager.address)
        start_agent(env=manager.environment()).window()
        manager.unread()
    assert manager.message()["READY"] == "1"


@pytest.mark.slow
def test_an_agent_of_gmond_does_not_speak_for_it(manager, start_agent):
    start_agent("--for-gmond", "root", env=manager.environment(WATCHDOG_USEC="2000000")).window()
    assert manager.unread() == []
