#!/usr/bin/python3
"""How well `perfgauge detect` finds lasting shifts, beside a plain median rule."""

import argparse
import bisect
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

MIN_RECALL = 0.95
MAX_FALSE_ALERTS = 1  # in 30 series-days
MIN_F1 = 0.92
WITHIN_ROWS = 15
LABEL_ROWS = 10
LASTING_ROWS = 30
DAY_ROWS = 1440
GRID = [(0.3, 0.1), (0.6, 0.0), (0.6, 0.3), (0.8, 0.1), (0.9, 0.3)]  # correlation, amplitude


class Series(NamedTuple):
    times: list[int]
    values: list[float]  # NaN is a gap


class Shift(NamedTuple):
    row: int
    detected_row: int


Rule = Callable[[Series], list[Shift]]


def program_rule(program: Path) -> Rule:
    def detect(series: Series) -> list[Shift]:
        with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
            file.write("time,value\n")
            for time, value in zip(*series):
                file.write(f"{time},{'' if math.isnan(value) else f'{value:.6f}'}\n")
            file.flush()
            done = subprocess.run([program, "detect", "--json", file.name], capture_output=True)
        if not done.stdout:
            sys.exit(done.stderr.decode())
        return [
            Shift(*(bisect.bisect_left(series.times, each[key]) for key in ("time", "detected_at")))
            for each in json.loads(done.stdout)
        ]

    return detect


def median_rule(series: Series) -> list[Shift]:
    """10 rows in a row 4% beyond the median of the last 30."""
    shifts = []
    usual: list[float] = []
    off: list[tuple[int, float]] = []
    for row, value in enumerate(series.values):
        if math.isnan(value):
            continue
        level = statistics.median(usual) if len(usual) >= 10 else value
        if abs(value - level) <= 0.04 * abs(level):
            usual, off = usual[-29:] + [value], []
            continue
        off = [each for each in off if (each[1] > level) == (value > level)] + [(row, value)]
        if len(off) == 10:
            shifts.append(Shift(off[0][0], row))
            usual, off = [each[1] for each in off], []
    return shifts


def generate(dice: random.Random, rows: int, correlation: float, amplitude: float) -> Series:
    series = Series([], [])
    time = 1_700_000_000 + dice.randrange(86400)
    noise, spike, spike_rows, gap_rows = dice.gauss(0, 0.02), 1.0, 0, 0
    while len(series.times) < rows:
        time, spike_rows, gap_rows = time + 60, spike_rows - 1, gap_rows - 1
        noise = correlation * noise + dice.gauss(0, 0.02 * math.sqrt(1 - correlation**2))
        if dice.random() < 0.004:
            spike = dice.uniform(1.15, 3) if dice.random() < 0.7 else dice.uniform(0.3, 0.85)
            spike_rows = dice.randint(1, 5)
        if dice.random() < 0.002:
            gap_rows = dice.randint(1, 30) if dice.random() < 0.95 else dice.randint(60, 400)
        if gap_rows <= 0:
            cycle = 1 + amplitude * math.sin(2 * math.pi * time / 86400)
            series.times.append(time)
            series.values.append(100 * cycle * (1 + noise) * (spike if spike_rows > 0 else 1))
    return series


def finds_step(rule: Rule, series: Series, row: int, factor: float) -> bool:
    end = row + WITHIN_ROWS
    values = series.values[:row] + [value * factor for value in series.values[row:end]]
    return any(shift.detected_row >= row for shift in rule(Series(series.times[:end], values)))


def score_generated(rule: Rule, steps: int, months: int) -> bool:
    recalls, alerts = [], []
    for seed, (correlation, amplitude) in enumerate(GRID):
        dice = random.Random(seed)
        found = 0
        for trial in range(steps):
            row = dice.randrange(120, 1500)
            series = generate(dice, row + WITHIN_ROWS, correlation, amplitude)
            found += finds_step(rule, series, row, 1.1 if trial % 2 else 0.9)
        quiet = (generate(dice, 10 * DAY_ROWS, correlation, amplitude) for _ in range(3 * months))
        recalls.append(found / steps)
        alerts.append(sum(len(rule(each)) for each in quiet) / months)
        print(f"  correlation {correlation}, cycle {amplitude:3.0%}: ", end="")
        print(f"{recalls[-1]:.1%} of steps found, {alerts[-1]:.1f} false alerts in 30 days")
    recall, false_alerts = statistics.mean(recalls), statistics.mean(alerts)
    print(f"  generated: {recall:.1%} of steps found, {false_alerts:.1f} false alerts in 30 days")
    return recall >= MIN_RECALL and false_alerts <= MAX_FALSE_ALERTS


def epoch(text: str) -> int:
    slashed = "%d/%m/%Y %H:%M"
    when = datetime.strptime(text, slashed) if "/" in text else datetime.fromisoformat(text)
    return int(when.replace(tzinfo=timezone.utc).timestamp())


def read_rows(path: Path, separator: str) -> tuple[Series, list[list[str]]]:
    rows = [line.split(separator) for line in path.read_text().splitlines()[1:] if line]
    return Series([epoch(row[0]) for row in rows], [float(row[1]) for row in rows]), rows


def lasting_labels(values: Sequence[float], labels: Sequence[int]) -> list[int]:
    lasting = []
    for last, row, following in zip([0, *labels], labels, [*labels[1:], len(values)]):
        first, end = row - LASTING_ROWS, row + LASTING_ROWS
        if last <= first and end <= following:
            before, after = statistics.median(values[first:row]), statistics.median(values[row:end])
            if min(before, after) > 0 and abs(after - before) >= 0.05 * before:
                lasting.append(row)
    return lasting


def count_near(rows: Sequence[int], others: Sequence[int]) -> int:
    return sum(any(abs(row - other) <= LABEL_ROWS for other in others) for row in rows)


def score_rtt(rule: Rule, paths: Sequence[Path], name: str, keeps_lost: bool = False) -> bool:
    right = findings = found = wanted = 0
    for path in paths:
        series, rows = read_rows(path, ";")
        labels = [index for index, row in enumerate(rows) if row[2] == "1"]
        lasting = lasting_labels(series.values, labels)
        values = [value if value > 0 or keeps_lost else math.nan for value in series.values]
        shifts = [shift.row for shift in rule(Series(series.times, values))]
        right, findings = right + count_near(shifts, labels), findings + len(shifts)
        found, wanted = found + count_near(lasting, shifts), wanted + len(lasting)
    precision, recall = right / max(findings, 1), found / max(wanted, 1)
    f1 = statistics.harmonic_mean([precision, recall])
    print(f"  rtt, {name}: precision {precision:.3f}, recall {recall:.3f} of {wanted}, F1 {f1:.3f}")
    return f1 >= MIN_F1


def score_nab(rule: Rule, folder: Path) -> None:
    factors = (1.1, 1.5, 2.0)
    found = dict.fromkeys(factors, 0)
    false_alerts, trials, days = 0, 0, 0.0
    for name, windows in json.loads((folder / "windows.json").read_text()).items():
        series, _ = read_rows(folder / name, ",")
        spans = [(epoch(start), epoch(end)) for start, end in windows]
        labelled = [any(start <= time <= end for start, end in spans) for time in series.times]
        false_alerts += sum(not labelled[shift.row] for shift in rule(series))
        days += labelled.count(False) * 300 / 86400
        for row in range(300, len(labelled) - WITHIN_ROWS, 250):
            if not any(labelled[row + each] for each in range(-LASTING_ROWS, WITHIN_ROWS)):
                trials += 1
                for factor in factors:
                    found[factor] += finds_step(rule, series, row, factor)
    recalls = ", ".join(f"x{factor}: {count / trials:.0%}" for factor, count in found.items())
    print(f"  nab: {false_alerts} false alerts in {days:.0f} days; of {trials} steps {recalls}")


def score(rule: Rule, options: argparse.Namespace) -> bool:
    met = [score_generated(rule, options.steps, options.months)]
    if options.data:
        paths = sorted((options.data / "rtt").glob("*.csv"))
        met.append(score_rtt(rule, paths, "all"))
        met.append(score_rtt(rule, paths, "lost probes left in", keeps_lost=True))
        score_rtt(rule, paths[::2], "files 1, 3, 5 ...")
        score_rtt(rule, paths[1::2], "files 2, 4, 6 ...")
        score_nab(rule, options.data / "nab")
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder with rtt/ and nab/")
    built = Path(__file__).resolve().parents[1] / "build/bin/perfgauge"
    parser.add_argument("--program", type=Path, default=built)
    parser.add_argument("--steps", type=int, default=200, help="for each kind of generated series")
    parser.add_argument("--months", type=int, default=3, help="likewise, without a step")
    options = parser.parse_args()
    if not options.program.is_file():
        parser.error(f"{options.program} is missing: build it, or give --program")
    if options.data and not (options.data / "nab" / "windows.json").is_file():
        parser.error(f"{options.data} has no nab/windows.json: see docs/detector.md")
    if min(options.steps, options.months) < 1:
        parser.error("--steps and --months must be 1 or more")
    print("perfgauge detect")
    is_met = score(program_rule(options.program), options)
    print("median rule")
    score(median_rule, options)
    print(f"recall {MIN_RECALL}, {MAX_FALSE_ALERTS} false alert, F1 {MIN_F1}:", end=" ")
    print("met" if is_met else "MISSED")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
