"""`perfgauge detect` on files as tools and people write them, with a planted step."""

import os
import random
import subprocess
import time

import pytest

from harness.product import run

pytestmark = pytest.mark.busy_ok

START = 1766534400
STEP_AT = START + 60 * 120


def series(after=1.4, rows=240):
    """Minutes at 1.9 with 1% noise, and at `after` from STEP_AT on."""
    noise = random.Random(6)
    times = range(START, START + 60 * rows, 60)
    return [(at, (1.9 if at < STEP_AT else after) * noise.gauss(1, 0.01)) for at in times]


def plain(rows, title="ipc"):
    return f"time,{title}\n" + "".join(f"{at},{value:.4f}\n" for at, value in rows)


def assert_planted(shifts):
    [shift] = shifts
    assert list(shift) == ["time", "detected_at", "before", "after"]
    assert shift["time"] == STEP_AT < shift["detected_at"] <= STEP_AT + 15 * 60
    assert (shift["before"], shift["after"]) == pytest.approx((1.9, 1.4), rel=0.03)


def test_a_step_is_found_in_both_directions(product):
    assert_planted(product.json("detect", "-", input=plain(series())))
    [rise] = product.json("detect", "-", input=plain(series(after=2.5)))
    assert rise["after"] == pytest.approx(2.5, rel=0.03)


def test_the_table_has_local_times_and_no_control_characters(product):
    result = product.run("detect", "-", input=plain(series(), "ipc\033[2J"),
                         env={**os.environ, "TZ": "CET-1"})
    lines = result.stdout.splitlines()
    assert lines[0].split() == ["TIME", "DETECTED", "AT", "BEFORE", "AFTER", "CHANGE"]
    assert lines[1].startswith("2025-12-24 03:00:00") and lines[1].split()[-1].startswith("-2")
    assert "ipc?[2J: 1 lasting shift in 240 rows." in lines and not result.stderr


def test_no_shift_differs_from_too_little_data(product):
    steady = plain(series(after=1.9))
    assert product.json("detect", "-", input=steady) == []
    assert "no lasting shift in 240 rows" in product.run("detect", "-", input=steady).stdout
    for text in (plain(series(rows=8)), "time,ipc\n", ""):
        result = product.run("detect", "-", "--json", input=text, status=4)
        assert result.stdout == "[]\n" and "too little data" in result.stderr


def test_empty_values_are_gaps_and_not_zeros(product):
    lines = [f"{at},{'' if 80 <= index < 140 else value}"
             for index, (at, value) in enumerate(series(after=1.9))]
    result = product.run("detect", "-", input="\n".join(lines))
    assert "no lasting shift in 180 rows and 60 gaps" in result.stdout


@pytest.mark.parametrize("words, count", [
    ("--direction down", 1), ("--direction up", 0), ("--min-effect 20%", 1),
    ("--min-effect 40%", 0), ("--duration 30m", 1), ("--duration 150m", 0),
    ("--duration 150rows", 0), ("--below 1.5", 1), ("--below 1.5 --duration 3h", 0),
    ("--above 2.5", 0)])
def test_options_try_a_rule(product, words, count):
    assert len(product.json("detect", "-", *words.split(), input=plain(series()))) == count


def test_a_rule_comes_from_the_config(product, tmp_path):
    path = tmp_path / "perfgauge.conf"
    path.write_text('alerts { min_effect = "40%"\n rule slow { metric = ipc direction = down }\n'
                    'rule low { metric = ipc below = 1.5 duration = 5m } }')
    words, text = ["detect", "-", "-c", path, "--rule"], plain(series())
    assert product.json(*words, "slow", input=text) == []
    assert_planted(product.json(*words, "slow", "--min-effect", "10%", input=text))
    [low] = product.json(*words, "low", input=text)
    assert (low["time"], low["detected_at"], low["before"]) == (STEP_AT, STEP_AT + 240, 1.5)
    assert 'did you mean "slow"' in product.run(*words, "sloww", input=text, status=2).stderr


def test_an_option_with_two_meanings_is_refused(product):
    for words, fix in [("--min-effect 10", "10%"), ("--duration 10", "10rows"),
                       ("--above 1 --below 2", "a rule of its own")]:
        assert fix in product.run("detect", "-", *words.split(), input="", status=2).stderr


def test_it_reads_what_rrdtool_fetches(product, tmp_path):
    rrd = tmp_path / "ipc.rrd"
    run(["rrdtool", "create", rrd, "--start", START - 60, "--step", 60, "DS:num:GAUGE:90:U:U",
         "DS:sum:GAUGE:90:U:U", "RRA:AVERAGE:0.5:1:600"])
    run(["rrdtool", "update", rrd, *(f"{at}:1:{value}" for at, value in series())])
    fetched = run(["rrdtool", "fetch", rrd, "AVERAGE", "-s", START - 6000, "-e", START + 18000],
                  env={**os.environ, "LC_ALL": "C"}).stdout
    assert "nan" in fetched
    assert product.json("detect", "-", input=fetched) == []
    for text in (fetched, fetched.replace(".", ",")):
        assert_planted(product.json("detect", "-", "--column", "sum", input=text))
    assert "rrdtool fetch" in product.run("detect", rrd, status=1).stderr
    assert '"num", "sum"' in product.run("detect", "-", "--column", "x", input=fetched,
                                         status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_reads_what_a_spreadsheet_saves(product, tmp_path, encoding):
    rows = [time.strftime("%d.%m.%Y %H:%M;", time.gmtime(at)) + f"{value:.2f}".replace(".", ",")
            for at, value in reversed(series())]
    path = tmp_path / "größe.csv"
    path.write_bytes("\r\n".join(["Knoten 7;", ";", "Zeit;Größe", *rows, "Summe;396"])
                     .encode(encoding))
    assert_planted(product.json("detect", path, env={**os.environ, "TZ": "UTC"}))


def test_an_option_settles_what_the_file_leaves_open(product):
    text = "".join(time.strftime("01/02/2024 %H:%M", time.gmtime(at)) + f",{value}\n"
                   for at, value in series())
    refusal = product.run("detect", "-", "--json", input=text, status=1)
    assert "line 1" in refusal.stderr and "--date-order" in refusal.stderr and not refusal.stdout
    [day_first], [month_first] = (product.json("detect", "-", "--date-order", order, input=text)
                                  for order in ("dmy", "mdy"))
    assert day_first["time"] - month_first["time"] == 30 * 86400


def test_what_is_no_table_is_refused(product, tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04\x14\0\0\0")
    (tmp_path / "wide.csv").write_text("1," * 600_000)
    with open(tmp_path / "huge.csv", "wb") as huge:
        huge.truncate(300 << 20)
    for name, cause in [("book.xlsx", "save the sheet as CSV"), ("wide.csv", "longer than 1 MB"),
                        ("huge.csv", "larger than 256 MB"), ("/dev/zero", "not a text file"),
                        ("absent.csv", "No such file"), (".", "Is a directory")]:
        assert cause in product.run("detect", tmp_path / name, status=1).stderr


def test_a_named_pipe_is_read(product, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = subprocess.Popen(["sh", "-c", 'printf %s "$1" >"$0"', pipe, plain(series())])
    try:
        assert_planted(product.json("detect", pipe))
    finally:
        writer.kill()
        writer.wait()


@pytest.mark.slow
def test_a_named_pipe_with_no_writer_does_not_hang(product, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "nothing writes" in product.run("detect", tmp_path / "pipe", status=1).stderr
