#!/usr/bin/python3
"""What `record --event wall` costs: for each sample, and of one CPU in all."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "build"
SECONDS = (1, 5)  # their difference leaves out starting, and reading symbols


def record(pid: int, seconds: int) -> tuple[float, int]:
    """Returns the recorder's CPU seconds, and its samples."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(
            [str(BUILD / "bin/perfgauge"), "record", "--event", "wall", "--json", "--pid", str(pid),
             "--duration", f"{seconds}s", "-o", f"{folder}/wall.pgr"],
            check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return cpu, json.loads(result.stdout)["samples"]


def main() -> None:
    for idle_threads in 0, 40, 4000:
        command = [str(BUILD / "tests/loads/pool"), "1", "60", str(idle_threads)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as pool:
            assert pool.stdout
            pool.stdout.readline()
            try:
                short, long = (record(pool.pid, seconds) for seconds in SECONDS)
            finally:
                pool.kill()
        cpu = long[0] - short[0]
        print(f"8 workers and {idle_threads} idle threads: "
              f"{100 * cpu / (SECONDS[1] - SECONDS[0]):.1f}% of a CPU, "
              f"{1e6 * cpu / (long[1] - short[1]):.1f} us a sample")


if __name__ == "__main__":
    main()
