"""The CPU budget: over it the agent samples less often, keeps the shares, and recovers."""

import collections
import time
from pathlib import Path

import pytest

FAST = "profile { frequency = 10000  top = 50 }\n"
SHARES = {"share_seventy": 70, "share_twenty": 20, "share_ten": 10}


def value(window, name):
    return window["metrics"][name]["value"]


def percents(rows, field):
    sums = collections.Counter()
    for row in rows:
        sums[row[field]] += row["percent"]
    return sums


@pytest.mark.busy_ok
def test_the_key_is_checked_and_reloaded(product, config, start_agent):
    agent = start_agent()
    assert value(agent.window(), "agent_sampling_pct") == 100
    budget = product.json("status", "-c", config)["budget"]
    assert (budget["state"], budget["frequency"]) == ("kept", 19) and budget["cpu_pct"] > 2
    for bad in ("0.5", "0%", "nan%", "101%", "much"):
        refusal = product.run("reload", "-c", config.write(f"cpu_budget = {bad}"), status=2)
        assert f"{config}:4: cpu_budget: must be auto, off" in refusal.stderr
    assert product.json("reload", "-c", config.write("cpu_budget = 7.5%"))["changed"] == ["budget"]
    assert "7.5% of a core; sampling at 100%" in product.run("status", "-c", config).stdout
    product.run("reload", "-c", config.write("cpu_budget = off"))
    assert product.json("status", "-c", config)["budget"]["state"] == "disabled"


@pytest.mark.slow
def test_the_rate_falls_keeps_the_shares_and_recovers(product, config, start_agent, loads):
    config.write(FAST)
    agent = start_agent()
    agent.window_where(lambda window: value(window, "agent_lost_pct") == 0)
    since = int(time.time())
    split = loads.start("split")
    full_pct = min(value(window, "agent_cpu_pct") for window in [agent.window(), agent.window(),
                                                                 agent.window()][1:])
    product.run("reload", "-c", config.write(f"{FAST}cpu_budget = {0.7 * full_pct:.3f}%"))

    window = agent.window_where(lambda window: value(window, "agent_sampling_pct") < 100, 30)
    pace = value(window, "agent_sampling_pct") / 100
    assert pace < 0.7 and window["metrics"]["profile_samples"]["coverage"] > 0.99
    rows = [row for row in agent.window()["hot"] if row["binary"] == "split"]
    assert sum(row["samples"] for row in rows) == pytest.approx(10000 * pace, rel=0.2)
    shares = percents(rows, "function")
    for name, share in SHARES.items():
        assert 100 * shares[name] / shares.total() == pytest.approx(share, abs=4)
    assert product.json("status", "-c", config)["budget"]["state"] == "lowered"

    # One program ran nearly all at the full rate, and the other runs at the low one.
    split_seconds = int(Path(f"/proc/{split.pid}/schedstat").read_text().split()[0]) / 1e9
    split.kill()
    loads.run("spin", 3)
    agent.windows_until_now()
    shares = percents(product.json("top", "-c", config, "--since", f"@{since}", "--by", "binary")
                      ["hot"], "binary")
    assert shares["spin"] / shares["split"] == pytest.approx(3 / split_seconds, rel=0.1)

    paces = []
    agent.window_where(lambda window: paces.append(value(window, "agent_sampling_pct"))
                       or paces[-1] == 100, 70)
    assert paces == sorted(paces)
    assert agent.log.count("so it samples less often") == 1
    assert agent.log.count("at the full rate again") == 1
