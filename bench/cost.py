#!/usr/bin/python3
"""What the agent costs with the defaults, under a real gmond, while every CPU is busy."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from rig import Rig, cpu_seconds, memory_bytes, parent, report

MAX_CPU_PCT = 0.1
MAX_PSS_MB = 16
MAX_RING_MB_PER_CPU = 1


def keep_cpus_busy(rig: Rig, seconds: int) -> None:
    """Runs a C loop and the Python interpreter on alternate CPUs."""
    python = f"import time\nend = time.time() + {seconds}\nwhile time.time() < end: sum(range(999))"
    for index in range(len(os.sched_getaffinity(0))):
        rig.start([sys.executable, "-c", python] if index % 2 else [rig.load("spin"), str(seconds)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--minutes", type=int, default=3, help="measured, after the first window")
    arguments = parser.parse_args()

    with Rig(arguments.build) as rig:
        keep_cpus_busy(rig, 60 * arguments.minutes + 200)
        gmond = rig.start_gmond()
        status = rig.wait_for_window()
        processes = {"keeper": parent(status["pid"]), "agent": status["pid"],
                     "profiler": status["profiler"]["pid"], "gmond": gmond.pid}
        first = {name: cpu_seconds(pid) for name, pid in processes.items()}
        started = time.monotonic()
        time.sleep(60 * arguments.minutes)
        elapsed = time.monotonic() - started
        pct = {name: 100 * (cpu_seconds(pid) - first[name]) / elapsed
               for name, pid in processes.items()}
        pss = {name: memory_bytes(pid, is_ring=False) / 1e6 for name, pid in processes.items()}
        rings = memory_bytes(processes["profiler"], is_ring=True) / 1e6 / (os.cpu_count() or 1)
        subprocess.run([rig.program, "top", "-c", rig.config, "--once", "--limit", "3"], check=True)

    print(f"\n{'':10} {'% of a core':>12} {'PSS, MB':>8} {'start-up, ms':>13}")
    for name in processes:
        print(f"{name:10} {pct[name]:12.4f} {pss[name]:8.1f} {1000 * first[name]:13.0f}")
    print("\nAll of gmond is charged to us; it has no other module here.")
    return report([("CPU, % of one core", sum(pct.values()), MAX_CPU_PCT),
                   ("Memory, MB of PSS", sum(pss.values()), MAX_PSS_MB),
                   ("Ring, MB per CPU", rings, MAX_RING_MB_PER_CPU)])


if __name__ == "__main__":
    sys.exit(main())
