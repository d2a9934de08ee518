#!/usr/bin/python3
"""What Java costs the agent: its CPU time for each sample, and its memory beside many JVMs.

CPU time is all that the agent and its profiler use in a window, over that window's samples. So it
includes what they would use with no samples at all, and the native load is there to show how much
is not Java's. It leaves out the kernel's taking of a sample, which the sampled thread pays for.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from typing import Any, Iterator

from rig import (MAX_PSS_MB, MAX_RING_MB_PER_CPU, STORING_SECONDS, Rig, cpu_seconds, family,
                 memory_bytes, report)

LOADS = Path(__file__).resolve().parents[1] / "tests/loads/java"
MAX_US_PER_SAMPLE = 15
PARTS = ("native", "service", "javac", "memory")
FOR_EVER = "3600"

Figures = list[tuple[str, float, float]]


def java(rig: Rig, jdk: Path, heap: str) -> list[str | Path]:
    """Compiles the loads, and returns the start of a command that runs one."""
    classes = rig.folder / "classes"
    subprocess.run([jdk / "bin/javac", "-d", classes, LOADS / "Service.java", LOADS / "Javac.java"],
                   check=True)
    return [jdk / "bin/java", f"-Xmx{heap}", "-XX:+PerfDisableSharedMem", "-cp", classes]


def service(rig: Rig, jdk: Path) -> list[str | Path]:
    return [*java(rig, jdk, "128m"), "com.example.service.Service", FOR_EVER]


def javac(rig: Rig, jdk: Path) -> list[str | Path]:
    """A command that compiles java.util and java.time from the JDK's own sources, over and over."""
    with zipfile.ZipFile(jdk / "lib/src.zip") as archive:
        names = [name for name in archive.namelist()
                 if re.fullmatch(r"java\.base/java/(util|time)/.*\.java", name)]
        archive.extractall(rig.folder, names)
    (rig.folder / "sources").write_text("\n".join(names))
    return [*java(rig, jdk, "512m"), "Javac", FOR_EVER, "-nowarn", "-proc:none", "--patch-module",
            "java.base=java.base", "-d", "out", "@sources"]


def start_load(rig: Rig, name: str, jdk: Path) -> "subprocess.Popen[bytes] | None":
    """Returns the JVM, if there is one."""
    if name == "native":
        rig.keep_cpus_busy()
        return None
    return rig.start((javac if name == "javac" else service)(rig, jdk), cwd=rig.folder,
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def measure_cpu(name: str, arguments: argparse.Namespace) -> Figures:
    """All the CPU time of the agent and its profiler in the first warm window, over its samples."""
    with Rig(arguments.build) as rig:
        rig.configure(f"interval = {arguments.seconds}\n"
                      f"profile {{ frequency = {arguments.frequency} }}")
        jvm = start_load(rig, name, arguments.jdk)
        warm_at = time.monotonic() + arguments.warm_up
        agent = rig.start([rig.program, "agent", "-c", rig.config, "--print", "--json"],
                          stdout=subprocess.PIPE)
        windows: Iterator[dict[str, Any]] = map(json.loads, agent.stdout or [])
        next(windows)
        pids = agent.pid, rig.status()["profiler"]["pid"]
        while time.monotonic() < warm_at:
            next(windows)
        time.sleep(STORING_SECONDS)
        before = [cpu_seconds(pid) for pid in pids]
        jvm_s = -cpu_seconds(jvm.pid) if jvm else 0
        metrics = next(windows)["metrics"]
        time.sleep(STORING_SECONDS)
        agent_s, profiler_s = (cpu_seconds(pid) - then for pid, then in zip(pids, before))
        if jvm and jvm.poll() is not None:
            sys.exit(f"The JVM of {name} has ended.")
        jvm_s += cpu_seconds(jvm.pid) if jvm else 0

    samples = metrics["profile_samples"]["value"]
    total_us = 1e6 * (agent_s + profiler_s) / samples
    print(f"{name}: {samples:.0f} samples, about "
          f"{100 * jvm_s * arguments.frequency / samples:.0f}% of them a JVM's, "
          f"{metrics['profile_cut_off_pct']['value']:.1f}% cut off; {total_us:.1f} us for each: "
          f"{1e6 * profiler_s / samples:.1f} in the profiler and "
          f"{1e6 * agent_s / samples:.1f} in the agent")
    return [(f"{name}, us of CPU a sample", total_us, MAX_US_PER_SAMPLE)] if jvm else []


def measure_memory(arguments: argparse.Namespace) -> Figures:
    """The most that all our processes hold, under gmond, in two windows."""
    with Rig(arguments.build) as rig:
        command: list[str | Path] = ["nice", *java(rig, arguments.jdk, "48m"),
                                     "com.example.service.Service", FOR_EVER, "500"]
        rig.configure(f"interval = {arguments.seconds}")
        for _ in range(arguments.jvms):
            rig.start(command, stdout=subprocess.DEVNULL)
        gmond = rig.start_gmond()
        processes = family(rig.wait_for_window(), gmond.pid)
        readings = []
        for _ in range(2 * arguments.seconds):
            time.sleep(1)
            readings.append({name: memory_bytes(pid, is_ring=False) / 1e6
                             for name, pid in processes.items()})
        rings = memory_bytes(processes["profiler"], is_ring=True) / 1e6 / (os.cpu_count() or 1)
        subprocess.run([rig.program, "top", "-c", rig.config, "--once", "--limit", "3"], check=True)

    most = max(readings, key=lambda reading: sum(reading.values()))
    print("At most, in MB of PSS:", ", ".join(f"{name} {mb:.1f}" for name, mb in most.items()))
    return [(f"Memory beside {arguments.jvms} JVMs, MB of PSS", sum(most.values()), MAX_PSS_MB),
            ("Ring, MB per CPU", rings, MAX_RING_MB_PER_CPU)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--jdk", type=Path,
                        default=next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"), None))
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--seconds", type=int, default=15, help="of a window")
    parser.add_argument("--warm-up", type=int, default=30, help="seconds before that window")
    parser.add_argument("--frequency", type=int, default=99, help="when CPU time is measured")
    parser.add_argument("--jvms", type=int, default=50, help="each takes about 80 MB")
    arguments = parser.parse_args()
    if arguments.jdk is None:
        parser.error("JDK 17 is not installed; run scripts/deps all, or give --jdk")

    figures = []
    for part in [arguments.only] if arguments.only else PARTS:
        figures += measure_memory(arguments) if part == "memory" else measure_cpu(part, arguments)
    print()
    return report(figures)


if __name__ == "__main__":
    sys.exit(main())
