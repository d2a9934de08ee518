"""The control socket: who sees what, and that no client can hold the agent up."""

import contextlib
import json
import os
import shutil
import signal
import stat

import pytest

from harness.control import ask, connect, question
from harness.product import run
from harness.users import AS_NOBODY


def test_function_names_are_for_trusted_users_only(product, config, start_agent, loads):
    def top_as_nobody():
        return run([*AS_NOBODY, product.binary, "top", "-c", config, "--json"]).stdout

    loads.start("spin", 60)
    agent = start_agent()
    agent.window_where(lambda window: "spin_loop" in str(window["hot"]))
    shown = top_as_nobody()
    assert "spin" not in shown
    metrics = json.loads(shown)["metrics"]
    assert (metrics["hot1_frame"]["state"], metrics["page_faults"]["state"]) == ("denied", "exact")
    assert ask(config, b'{"request":"subscribe","trust_uid":65534}\n', 65534)["names_hidden"]
    assert "spin" not in top_as_nobody()
    assert ask(config, b'{"request":"yield"}\n', 65534)["error"] == "denied"

    agent.stop()
    config.write('trusted_users += { "@65534" }')
    start_agent().window_where(lambda window: "spin_loop" in str(window["hot"]))
    assert "spin_loop" in top_as_nobody()


def test_bad_and_idle_clients_cost_only_themselves(config, start_agent):
    agent = start_agent()
    agent.window()
    for request in (b"hello\n", b"[]\n", b'{"request":"dance"}\n', b"x" * 5000):
        assert ask(config, request)["error"] == "bad_request"
    with contextlib.ExitStack() as stack:
        for uid in range(5000, 5004):
            for _ in range(8):
                stack.enter_context(connect(config, uid))
            assert ask(config, b'{"request":"status"}\n', uid)["error"] == "busy"
        assert ask(config, b'{"request":"status"}\n', 5009)["error"] == "busy"
        assert ask(config, b'{"request":"status"}\n')["pid"] == agent.pid
        assert agent.windows_until_now()[-1]["seconds"] < 1.5
    agent.wait_until(lambda: "pid" in ask(config, b'{"request":"status"}\n', 5000), "a free place")


@pytest.fixture
def socket_folder(config, workdir):
    """The socket gets a folder to itself."""
    config.socket = workdir / "run" / "control"
    config.write("profile { frequency = 0 }  jobs { enabled = false }")
    return config.socket.parent


def await_socket(agent, count):
    agent.wait_until(lambda: agent.log.count("listening on it again") == count, "a new socket")


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_removed_socket_is_made_again(product, config, socket_folder, start_agent):
    agent = start_agent()
    agent.window()
    removals = [config.socket.unlink, (socket_folder / "control.lock").unlink,
                lambda: shutil.rmtree(socket_folder.rename(socket_folder.with_name("gone")))]
    with connect(config) as subscriber:
        subscriber.sendall(b'{"request": "subscribe", "client": "gmond"}\n')
        for count, remove in enumerate(removals, 1):
            remove()
            await_socket(agent, count)
            assert stat.S_IMODE(config.socket.stat().st_mode) == 0o666
            status = question(config, "status", 65534)
            assert (status["pid"], status["gmond"]["state"]) == (agent.pid, "active")
    assert "already running" in product.run("agent", "-c", config, "--count", 1, status=1).stderr
    agent.stop()
    assert not config.socket.exists()


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_socket_is_not_made_again_in_a_users_folder(config, socket_folder, start_agent):
    agent = start_agent()
    agent.window()
    os.chown(socket_folder, 5000, 5000)
    config.socket.unlink()
    agent.window_where(lambda window: window["metrics"]["agent_troubles"]["value"] == 1)
    assert "belongs to uid 5000" in agent.log and not config.socket.exists()
    os.chown(socket_folder, 0, 0)
    await_socket(agent, 1)
    assert not question(config, "status")["troubles"]["lasting"]


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_socket_that_another_agent_has_made_meanwhile_stays_its(config, socket_folder,
                                                                  start_agent):
    first = start_agent()
    first.window()
    os.kill(first.pid, signal.SIGSTOP)
    shutil.rmtree(socket_folder)
    second = start_agent()
    second.window()
    os.kill(first.pid, signal.SIGCONT)
    first.wait_until(lambda: "another agent is already running" in first.log, "a complaint")
    first.stop()
    assert question(config, "status")["pid"] == second.pid
