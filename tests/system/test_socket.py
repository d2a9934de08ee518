"""The control socket: who sees what, and that no client can hold the agent up."""

import contextlib
import json

from harness.control import ask, connect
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
