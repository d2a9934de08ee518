"""The CPU budget: over it the agent samples less often, keeps the shares, and recovers."""

import collections
import shutil
import subprocess
import time
from pathlib import Path

import pytest

FAULTS = 'profile { event = "page-faults"  period = 2  stack_size = 0 }\n'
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
    config.write("cpu_budget = auto")
    agent = start_agent()
    assert value(agent.window(), "agent_sampling_pct") == 100
    budget = product.json("status", "-c", config)["budget"]
    assert (budget["state"], budget["frequency"]) == ("kept", 19) and budget["cpu_pct"] > 2
    for bad in ("0.5", "0%", "nan%", "10001%", "much"):
        refusal = product.run("reload", "-c", config.write(f"cpu_budget = {bad}"), status=2)
        assert f"{config}:4: cpu_budget: must be auto, off" in refusal.stderr
    assert product.json("reload", "-c", config.write("cpu_budget = 7.5%"))["changed"] == ["budget"]
    assert "7.5% of a core; sampling at 100%" in product.run("status", "-c", config).stdout
    product.run("reload", "-c", config.write("cpu_budget = 1250%"))
    assert "1250% of a core" in product.run("status", "-c", config).stdout
    product.run("reload", "-c", config.write("cpu_budget = off"))
    assert product.json("status", "-c", config)["budget"]["state"] == "disabled"


@pytest.mark.slow
@pytest.mark.busy_ok
def test_a_budget_that_cannot_be_kept_is_a_trouble(product, config, start_agent):
    config.write(f"{FAULTS}cpu_budget = 0.01%")
    agent = start_agent()
    lowered = agent.window_where(lambda window: value(window, "agent_sampling_pct") < 100, 30)
    assert value(lowered, "agent_troubles") == 0
    agent.window_where(lambda window: value(window, "agent_troubles") == 1, 30)
    trouble, = product.json("status", "-c", config)["troubles"]["lasting"]
    assert "cpu_budget of 0.01%" in trouble
    checks = product.run("doctor", "-c", config, status=None).stdout.splitlines()
    assert ["warn", "trouble"] in [line.split()[:2] for line in checks]

    # Another period is another cost, so the governor starts over.
    product.run("reload", "-c", config.write(f"{FAULTS.replace('2', '5000')}cpu_budget = 0.01%"))
    status = product.json("status", "-c", config)
    assert (status["budget"]["state"], status["budget"]["period"]) == ("kept", 5000)
    assert not status["troubles"]["lasting"]


def shares_since(product, config, since):
    """Returns each binary's percent in history."""
    top = product.json("top", "-c", config, "--since", f"@{since}", "--by", "binary", "-n", 100)
    return percents(top["hot"], "binary")


def cpu_seconds(program):
    return int(Path(f"/proc/{program.pid}/schedstat").read_text().split()[0]) / 1e9


@pytest.fixture
def launch(loads, workdir):
    """launch(load, *arguments) starts a copy whose name no other test's program has."""
    started = []
    yield lambda load, *arguments: started.append(subprocess.Popen(
        [shutil.copy(loads.path(load), workdir / f"own_{load}"), *arguments])) or started[-1]
    for program in started:
        program.kill()
        program.wait()


@pytest.mark.slow
def test_a_slowed_clock_keeps_the_shares(product, config, start_agent, launch):
    fast = "profile { frequency = 10000  top = 50 }\n"
    config.write(f"{fast}cpu_budget = 0.01%")
    agent = start_agent()
    agent.window_where(lambda window: value(window, "profile_samples") is not None)
    since = int(time.time())
    split = launch("split")
    window = agent.window_where(lambda window: value(window, "agent_sampling_pct") < 100, 30)
    assert value(window, "agent_sampling_pct") == pytest.approx(4.99)
    assert window["metrics"]["profile_samples"]["coverage"] > 0.99

    rows = [row for _ in range(4) for row in agent.window()["hot"] if row["binary"] == "own_split"]
    assert 500 < sum(row["samples"] for row in rows) < 4 * 550
    shares = percents(rows, "function")
    for name, share in SHARES.items():
        assert 100 * shares[name] / shares.total() == pytest.approx(share, abs=6)

    # By their counts, the program that runs at the low rate alone would get far too little.
    split_seconds = cpu_seconds(split)
    split.kill()
    spin = launch("spin", "60")
    for _ in range(3):
        agent.window()
    spin_seconds = cpu_seconds(spin)
    spin.kill()
    agent.windows_until_now()
    shares = shares_since(product, config, since)
    assert shares["own_spin"] / shares["own_split"] == pytest.approx(spin_seconds / split_seconds,
                                                                     rel=0.15)

    product.run("reload", "-c", config.write(f"{fast}cpu_budget = off"))
    agent.window_where(lambda window: value(window, "agent_sampling_pct") == 100)


@pytest.mark.slow
def test_the_rate_falls_and_recovers_by_itself(product, config, start_agent, loads, workdir):
    seventy, thirty = (shutil.copy(loads.path("faults"), workdir / name)
                       for name in ("seventy", "thirty"))
    config.write(f"{FAULTS}cpu_budget = auto")
    agent = start_agent()
    agent.window_where(lambda window: value(window, "profile_samples") is not None)
    since = int(time.time())
    rounds = []

    def work(program):
        subprocess.run([program, "100000"], check=True)
        rounds.append(program)

    def work_until(condition):
        deadline = time.monotonic() + 40
        while not condition(status := product.json("status", "-c", config)):
            assert time.monotonic() < deadline, status
            work(seventy)
        return status

    first = product.json("status", "-c", config)["windows"]
    full_pct = work_until(lambda status: status["windows"] >= first + 3)["cpu_pct"]
    product.run("reload", "-c", config.write(f"{FAULTS}cpu_budget = {0.6 * full_pct:.3f}%"))
    budget = work_until(lambda status: status["budget"]["sampling_pct"] < 100)["budget"]
    assert budget["state"] == "lowered" and budget["period"] > 2

    while rounds.count(thirty) < rounds.count(seventy) * 3 / 7:
        work(thirty)
    agent.windows_until_now()
    shares = shares_since(product, config, since)
    assert shares["thirty"] / (shares["seventy"] + shares["thirty"]) == pytest.approx(
        rounds.count(thirty) / len(rounds), abs=0.02)

    paces = []
    agent.window_where(lambda window: paces.append(value(window, "agent_sampling_pct"))
                       or paces[-1] == 100, 70)
    lowest = paces.index(min(paces))
    assert paces[lowest:] == sorted(paces[lowest:])
    assert agent.log.count("so it samples less often") == 1
    assert agent.log.count("at the full rate again") == 1
