"""What `top`, `diff`, `export` and `report` make of wall-clock profiles."""

import gzip
import os

import pytest

from harness.process import Daemon

pytestmark = pytest.mark.busy_ok
slow = pytest.mark.slow


@pytest.fixture
def record(product, workdir):
    if os.geteuid() != 0:
        pytest.skip("needs root, to read another process's threads")

    def record_service(service, name, duration="1.2s"):
        file = workdir / f"{name}.pgr"
        product.run("record", "--event", "wall", "--frequency", 99, "--duration", duration,
                    "--pid", service.pid, "-o", file)
        service.stop()
        return file
    return record_service


def check_pool(product, narrow, wide, function):
    window = product.json("top", narrow)
    first = window["hot"][0]
    assert (first["function"], first["state"]) == (function, "lock")
    assert 4 < first["threads"] <= 8.5 and first["percent"] > 50
    assert window["threads"]["idle"] > 30
    assert "idle threads folded" in product.run("top", narrow).stdout
    assert product.json("top", "--idle", narrow)["hot"][0]["state"] == "idle"
    assert not [row for row in product.json("top", "--state", "contended", wide)["hot"]
                if row["function"] == function and row["threads"] > 0.1]

    diff = product.json("diff", narrow, wide)
    verdicts = {(row["function"], row["state"]): row["verdict"] for row in diff["functions"]}
    assert verdicts[function, "lock"] == "gone" and diff["basis"] == "rate"
    assert f"the wait in {function} (lock) is gone" in product.run("diff", narrow, wide).stdout
    back = product.json("diff", wide, narrow)
    assert back["regression"] and back["functions"][0]["function"] == function


def test_a_native_pool_of_one_comes_first_and_is_gone_with_ten(product, loads, closing, record):
    def start(connections):
        pool = closing(Daemon([loads.path("pool"), str(connections)]))
        pool.wait_until(lambda: "ready" in pool.log, "the pool to start")
        return pool

    narrow, wide = record(start(1), "narrow"), record(start(10), "wide", "0.8s")
    check_pool(product, narrow, wide, "pool_acquire")
    assert product.json("top", narrow)["threads"]["guessed_in"] == "await_work"
    pprof = narrow.with_suffix(".pb.gz")
    product.run("export", narrow, "-o", pprof)
    assert b"\x04wall" in gzip.decompress(pprof.read_bytes())


@slow
def test_a_java_pool_of_one_comes_first_and_is_gone_with_ten(product, jdk, record):
    narrow = record(jdk.start("Pool", 1), "narrow", "2s")
    wide = record(jdk.start("Pool", 10), "wide", "1.5s")
    check_pool(product, narrow, wide, "shop.Pool.borrow")
    assert product.json("top", "--by", "class", narrow)["hot"][0]["function"] == "shop.Pool"


@slow
@pytest.mark.parametrize("kind, function, state", [
    ("queue", "borrow", "lock"), ("notify", "borrow", "lock"), ("monitor", "handle", "monitor")])
def test_contended_java_locks_are_shown_alone(product, jdk, record, kind, function, state):
    file = record(jdk.start("Pool", 1, kind), kind)
    hot = product.json("top", "--state", "contended", file)["hot"]
    assert (hot[0]["function"], hot[0]["state"]) == (f"shop.Pool.{function}", state), (
        product.run("export", file).stdout)
    assert hot[0]["percent"] > 80 and {row["state"] for row in hot} <= {"lock", "monitor"}
    sleeps = product.json("top", "--state", "sleep", file)["hot"]
    assert sleeps[0]["function"] == "shop.Pool.query"


@pytest.fixture
def folded(workdir):
    file = workdir / "wall.folded"
    file.write_text("serve;take;pthread_mutex_lock;[state: lock] 70\nserve;query;[state: io] 30\n"
                    "rest;[state: idle] 400\n")
    return file


def test_folded_waits_are_read_and_filtered(product, folded):
    assert [(row["function"], row["state"], row["percent"], row["threads"])
            for row in product.json("top", folded)["hot"]] == [
        ("take", "lock", 70, None), ("query", "io", 30, None)]
    by_state = product.json("top", "--by", "state", "--idle", folded)["hot"]
    assert [row["state"] for row in by_state] == ["idle", "lock", "io"]
    assert product.run("export", "--state", "io", folded).stdout == "serve;query;[state: io] 30\n"
    assert "such a state" in product.run("export", "--state", "sleep", folded, status=4).stderr
    assert product.json("report", "-o", "-", folded)["answers"][0]["function"] == "take"
    assert "contended" in product.run("top", "--state", "lok", folded, status=2).stderr


def test_waits_are_not_mixed_with_other_profiles(product, workdir, folded):
    plain, alloc = workdir / "cpu.folded", workdir / "alloc.folded"
    plain.write_text("main;solve 5\n")
    alloc.write_text("main;grow;[allocated: byte[]] 4096\n")
    assert product.json("top", alloc)["hot"][0]["bytes"] == 4096
    for other in plain, alloc:
        assert "do not add up" in product.run("top", folded, other, status=1).stderr
        assert other.name in product.run("diff", folded, other, status=1).stderr
    assert "wall-clock" in product.run("top", "--idle", plain, status=1).stderr
