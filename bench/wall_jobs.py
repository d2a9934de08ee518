#!/usr/bin/python3
"""What the config's wall section costs at its defaults, for a pooled service."""

import os
import subprocess
import sys
import time
from pathlib import Path

from rig import Rig, cpu_seconds, memory_bytes

BUILD = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "build"
SECONDS = 15
JOB = str(10**9 + os.getpid())


def measure(rig: Rig, idle_threads: int) -> None:
    pool = rig.start([rig.load("pool"), "1", "120", str(idle_threads)], stdout=subprocess.PIPE,
                     env={"SLURM_JOB_ID": JOB})
    agent = rig.start([rig.program, "agent", "-c", rig.config], stderr=subprocess.DEVNULL)
    for _ in range(30):
        time.sleep(1)
        if (wall := rig.status().get("wall", {})).get("looks"):
            break
    else:
        sys.exit(f"The job was not taken up: {wall}")
    before = cpu_seconds(wall["pid"])
    time.sleep(SECONDS)
    print(f"8 workers and {idle_threads} idle threads: "
          f"{100 * (cpu_seconds(wall['pid']) - before) / SECONDS:.2f}% of a CPU, "
          f"{memory_bytes(wall['pid'], False) / 2**20:.1f} MB, "
          f"and {memory_bytes(wall['pid'], True) / 2**20:.1f} MB of rings")
    for process in agent, pool:
        process.terminate()
        process.wait()


def main() -> None:
    with Rig(BUILD) as rig:
        rig.configure(f'interval = 5\nwall {{ jobs = {{ "{JOB}" }} }}')
        for idle_threads in 40, 4000:
            measure(rig, idle_threads)


if __name__ == "__main__":
    main()
