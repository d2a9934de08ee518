#!/usr/bin/python3
"""How the time to close a window grows with the CPUs, on simulated nodes of 64 CPUs a socket.

The descriptors and reads are real. Software events stand in for the hardware, and all the simulated
CPUs are folded onto the real ones. Jobs are off, as each real switch would be read once for each
of the CPUs that are folded there.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from rig import Rig, report

CPUS_PER_SOCKET = 64
CHANNELS = 8
SIZES = (64, 128, 256, 512)
MAX_GROWTH = 1.5  # of the cost per CPU, from the smallest node to the largest


def write_tree(root: Path, cpus: int, per_socket: int = CPUS_PER_SOCKET) -> None:
    mask = ",".join(map(str, range(0, cpus, per_socket)))
    files = {"devices/system/cpu/online": f"0-{cpus - 1}", "bus/event_source/devices/cpu/type": "4"}
    for cpu in range(cpus):
        files[f"devices/system/cpu/cpu{cpu}/topology/physical_package_id"] = str(cpu // per_socket)
    pmus = {f"uncore_imc_{box}": ("cas_count_read", "cas_count_write") for box in range(CHANNELS)}
    for pmu, aliases in {**pmus, "power": ("energy-pkg", "energy-ram")}.items():
        folder = f"bus/event_source/devices/{pmu}"
        files.update({f"{folder}/type": "1", f"{folder}/cpumask": mask})
        files.update({f"{folder}/events/{alias}": "config=2" for alias in aliases})
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def measure(rig: Rig, cpus: int, windows: int) -> tuple[int, float, float]:
    """Returns the descriptors, the median milliseconds to close a window, and the RSS in MB."""
    tree = rig.folder / f"sys{cpus}"
    write_tree(tree, cpus)
    rig.configure(f'interval = 1  sysfs = "{tree}"  cpu_model = "GenuineIntel-6-8F-8"\n'
                  "profile { frequency = 0 }  jobs { enabled = false }")
    agent = rig.start([rig.program, "agent", "-c", rig.config], env={
        "LD_PRELOAD": str(rig.load("shim_pmu")), "SHIM_PMU_FOLD": "1",
        "SHIM_PMU_MAP": "0:0=1:2,0:1=1:2,4:0x412e=1:2"})
    status = rig.wait_for_window()
    times = []
    for _ in range(windows):
        time.sleep(1)
        status = rig.status()
        times.append(status["close_window_ms"])
    agent.terminate()
    agent.wait()
    return status["counters"]["descriptors"], statistics.median(times), status["rss_bytes"] / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--windows", type=int, default=9)
    arguments = parser.parse_args()
    print(f"{'CPUs':>5} {'descriptors':>12} {'close, ms':>10} {'us per CPU':>11} {'RSS, MB':>8}")
    per_cpu = []
    with Rig(arguments.build) as rig:
        for cpus in SIZES:
            descriptors, close_ms, rss = measure(rig, cpus, arguments.windows)
            per_cpu.append(1000 * close_ms / cpus)
            print(f"{cpus:5} {descriptors:12} {close_ms:10.2f} {per_cpu[-1]:11.1f} {rss:8.1f}")
    return report([(f"Cost per CPU at {SIZES[-1]} CPUs over that at {SIZES[0]}",
                    per_cpu[-1] / per_cpu[0], MAX_GROWTH)])


if __name__ == "__main__":
    sys.exit(main())
