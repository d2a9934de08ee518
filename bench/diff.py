#!/usr/bin/python3
"""How often `perfgauge diff` clears two equal runs, and how often it names a planted change."""

import argparse
import itertools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BASE = (150, 250, 100)
# The arguments of the load `stages`, and the functions that get dearer by them.
CASES: dict[str, tuple[tuple[int, ...], set[str]]] = {
    "equal": (BASE, set()),
    "renamed": ((0, 250, 100, 150), set()),
    "60% dearer": ((240, 250, 100), {"assemble"}),
    "tripled": ((450, 250, 100), {"assemble"}),
    "all doubled": ((300, 500, 200), {"assemble", "solve", "exchange"}),
}


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          capture_output=True).stdout


def is_right(result: dict[str, Any], dearer: set[str]) -> bool:
    if not dearer:
        return not result["regression"]
    first = result["functions"][0]
    return bool(first["regression"]) and first["function"] in dearer


def blames_others(result: dict[str, Any], dearer: set[str]) -> bool:
    return any(row["verdict"] != "same" and row["function"] not in dearer | {"assemble_v2"}
               and "moved" not in row for row in result["functions"])


def perf_leads_with(load: Path, folder: Path) -> str:
    files = [folder / "before.data", folder / "after.data"]
    for file, turns in zip(files, (BASE, CASES["tripled"][0])):
        output_of("perf", "record", "-N", "-e", "cpu-clock", "-F", 499, "-o", file, load, *turns)
    rows = [line for line in output_of("perf", "diff", *files).splitlines() if line[:1] == " "]
    return "\n".join(rows[:3])


def measure(program: Path, load: Path, folder: Path, tries: int) -> None:
    def recording(attempt: int, name: str, turns: tuple[int, ...]) -> Path:
        file = folder / f"{attempt}-{name}.pgr"
        if not file.exists():
            output_of(program, "record", "-o", file, "--", load, *turns)
        return file

    def diff(before: Path, after: Path) -> Any:
        return json.loads(output_of(program, "diff", "--json", before, after))

    results: dict[str, list[dict[str, Any]]] = {name: [] for name in CASES}
    for attempt in range(tries):
        base = recording(attempt, "base", BASE)
        for name, (turns, _) in CASES.items():
            results[name].append(diff(base, recording(attempt, name, turns)))
    equals = [recording(i, name, BASE) for i in range(tries) for name in ("base", "equal")]
    cleared = [not diff(*pair)["regression"] for pair in itertools.permutations(equals, 2)]
    print(f"Of all ordered pairs of equal runs, {sum(cleared)} of {len(cleared)} are cleared.\n")
    print(f"{'case':12} {'right':>7} {'others blamed':>14}  B's total over A's")
    for name, found in results.items():
        dearer = CASES[name][1]
        ratios = [result["after"]["total"] / result["before"]["total"] for result in found]
        print(f"{name:12} {sum(is_right(result, dearer) for result in found):4}/{tries:<2} "
              f"{sum(blames_others(result, dearer) for result in found):14}  "
              f"{min(ratios):.2f} to {max(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="a folder to keep and reuse recordings in")
    options = parser.parse_args()
    load = options.build / "tests/loads/stages"
    with tempfile.TemporaryDirectory(prefix="pg-bench-") as scratch:
        measure(options.build / "bin/perfgauge", load, options.keep or Path(scratch), options.tries)
        if shutil.which("perf"):
            print("\nWith assemble tripled, perf diff begins:")
            print(perf_leads_with(load, Path(scratch)))


if __name__ == "__main__":
    main()
