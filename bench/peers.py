#!/usr/bin/python3
"""What perfgauge costs, with each figure beside its peer from the same run. Exits 1 on a miss.

  stacks    CPU for a window of whole, named stacks, against perf record and perf report
  memory    all our processes while they name libLLVM and a 2 GB program, against the same
  counters  counters alone, against perf stat and node_exporter's perf collector
  defaults  the default config under gmond, the kernel's cost of a sample, and a job's slowdown
  replay    a node of 256 CPUs, by bench_replay

It needs root, perf, clang and prometheus-node-exporter, and a machine that does nothing else.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import peers_binary
from rig import (MAX_PSS_MB, MAX_RING_MB_PER_CPU, STORING_SECONDS, Rig, cpu_seconds, family,
                 memory_bytes, report)

LEAST_FACTOR = 30
MAX_CUT_OFF_PCT = 1
MAX_UNNAMED_PCT = 2  # of a large program's samples; for python3, on top of perf's share
MAX_CPU_PCT = 0.1
MAX_SLOWDOWN_PCT = 0.1
DEFAULT_HZ = 19
DEFAULT_INTERVAL = 60
HIGH_HZ = 2000
PERF_COPY_KB = 8
EXPORTER = "127.0.0.1:9100"  # in the rig's own network
EVENTS = "page-faults,major-faults,context-switches,cpu-migrations"

Command = list[str | Path]
Figures = list[tuple[str, float, float]]


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def compare(peers: Sequence[str], rows: dict[str, Sequence[float]]) -> None:
    print(f"\n{'':40}", *(f"{name:>14}" for name in ["perfgauge", *peers]))
    for name, figures in rows.items():
        print(f"{name:40}", *(f"{figure:14.2f}" for figure in figures))


def run_perf(rig: Rig, *words: str) -> Usage:
    """Its output goes to the file `perf.out`, and its caches to the rig's folder."""
    with open(rig.folder / "perf.out", "wb") as output:
        perf = subprocess.Popen(["perf", *words], cwd=rig.folder, stdout=output,
                                env={"HOME": str(rig.folder), "PATH": os.environ["PATH"]})
    _, status, usage = os.wait4(perf.pid, 0)
    perf.returncode = os.waitstatus_to_exitcode(status)
    if perf.returncode:
        sys.exit(f"perf {words[0]} has failed.")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def record_and_report(rig: Rig, seconds: int) -> Usage:
    """Without inlined functions, which we do not give and which would cost perf far more."""
    both = (run_perf(rig, "record", "-q", "-a", "-e", "cpu-clock", "-F", "99", "--call-graph",
                     "dwarf", "sleep", str(seconds)),
            run_perf(rig, "report", "--stdio", "--no-inline"))
    return Usage(sum(one.cpu_seconds for one in both), max(one.peak_mb for one in both))


def perf_stacks(rig: Rig) -> Counter[tuple[str, ...]]:
    run_perf(rig, "script", "--no-inline", "-F", "ip,sym")
    samples = (rig.folder / "perf.out").read_text().strip().split("\n\n")
    return Counter(tuple(line.split()[-1] for line in reversed(sample.strip().splitlines()))
                   for sample in samples if sample.strip())


def our_stacks(rig: Rig) -> Counter[tuple[str, ...]]:
    """Those of the last window, each from its root."""
    folded = subprocess.check_output([rig.program, "export", "-c", rig.config], text=True)
    lines = (line.rpartition(" ") for line in folded.splitlines())
    return Counter({tuple(stack.split(";")): int(count) for stack, _, count in lines})


def share_pct(stacks: Counter[tuple[str, ...]], test: Callable[[tuple[str, ...]], bool]) -> float:
    return 100 * sum(count for stack, count in stacks.items() if test(stack)) / stacks.total()


def is_cut_off(stack: tuple[str, ...]) -> bool:
    return stack[0] not in ("_start", "clone3", "__clone3", "ret_from_fork_asm", "ret_from_fork")


def unnamed_pct(stacks: Counter[tuple[str, ...]]) -> float:
    """Of all frames. Debian's python3 has no names for its static functions."""
    frames = Counter[tuple[str, ...]]()
    for stack, count in stacks.items():
        for frame in stack:
            frames[frame, ] += count
    return share_pct(frames, lambda frame: frame[0].startswith("[unknown]"))


def start_agent(rig: Rig) -> tuple[int, Iterator[dict[str, Any]]]:
    """Returns its pid and its windows."""
    agent = rig.start([rig.program, "agent", "-c", rig.config, "--print", "--json"],
                      stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return agent.pid, map(json.loads, agent.stdout or [])


def measure_stacks(rig: Rig, seconds: int) -> Figures:
    rig.keep_cpus_busy()
    with Rig(rig.build) as ours:
        ours.configure(f"interval = {seconds}\nprofile {{ frequency = 99 }}")
        agent_pid, windows = start_agent(ours)
        next(windows)
        pids = agent_pid, ours.status()["profiler"]["pid"]
        time.sleep(STORING_SECONDS)
        first = [cpu_seconds(pid) for pid in pids]
        next(windows)
        time.sleep(STORING_SECONDS)
        agent_s, profiler_s = (cpu_seconds(pid) - then for pid, then in zip(pids, first))
        stacks = our_stacks(ours)
        copy_kb = ours.status()["profiler"]["tables"]["copy_bytes"] / 1024
    perf_s = record_and_report(rig, seconds).cpu_seconds
    both = stacks, perf_stacks(rig)
    our_s = agent_s + profiler_s
    cut_off = [share_pct(each, is_cut_off) for each in both]
    unnamed = [unnamed_pct(each) for each in both]
    compare(["perf"], {
        f"CPU for {seconds} s at 99 Hz, ms": (1000 * our_s, 1000 * perf_s),
        "  of that in the agent": [1000 * agent_s],
        "  until the first window was stored": [1000 * sum(first)],
        "Samples": [each.total() for each in both],
        "CPU for a sample, us": [1e6 * s / each.total() for s, each in zip((our_s, perf_s), both)],
        "Copied of each stack, KB": (copy_kb, PERF_COPY_KB),
        "Stacks that are cut off, %": cut_off,
        "Frames without a name, %": unnamed})
    print(f"perf takes {perf_s / our_s:.1f} times as much.")
    return [("Stacks: CPU for a window, ms", 1000 * our_s, round(1000 * perf_s / LEAST_FACTOR, 1)),
            ("Stacks: cut off, %", cut_off[0], MAX_CUT_OFF_PCT),
            ("Stacks: frames without a name, %", unnamed[0],
             round(unnamed[1] + MAX_UNNAMED_PCT, 1))]


def status_mb(pid: int, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def peak_pss_mb(pid: int) -> float:
    """Its PSS now, and all that it has held beyond what it holds now."""
    return (memory_bytes(pid, is_ring=False) / 1e6
            + status_mb(pid, "VmHWM") - status_mb(pid, "VmRSS"))


def await_agent(rig: Rig) -> dict[str, Any]:
    for _ in range(100):
        time.sleep(0.2)
        if (status := rig.status()).get("profiler", {}).get("pid"):
            return status
    sys.exit("The agent did not start.")


def start_compiler(rig: Rig) -> None:
    """Gives clang more to optimise than it will get through."""
    body = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i] += a[j] * %d + i;"
    (rig.folder / "many.c").write_text("".join(
        f"void f{number}(float *a, int n) {{ {body % number} }}\n" for number in range(20000)))
    rig.start(["clang", "-O3", "-c", "many.c"], cwd=rig.folder)


def measure_memory(rig: Rig, seconds: int) -> Figures:
    rig.start([peers_binary.make(rig.folder)])
    start_compiler(rig)
    with Rig(rig.build) as ours:
        ours.configure(f"interval = {seconds // 4}\nprofile {{ frequency = 99 }}")
        gmond = ours.start_gmond(stderr=subprocess.DEVNULL)
        pids = family(await_agent(ours), gmond.pid)
        for pid in pids.values():
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
        time.sleep(seconds)
        peaks = {name: peak_pss_mb(pid) for name, pid in pids.items()}
        rings = sum(memory_bytes(pid, is_ring=True) for pid in pids.values()) / 1e6
        stacks = our_stacks(ours)
    huge = Counter({stack: count for stack, count in stacks.items()
                    if stack[-1].startswith(peers_binary.NAME) or stack[-1].endswith("(huge)")})
    if not huge or not any(stack[-1].startswith("llvm::") for stack in stacks):
        sys.exit("The profile lacks the large program, or names from libLLVM.")
    compare(["perf"], {
        "Peak memory, MB": (sum(peaks.values()), record_and_report(rig, seconds // 4).peak_mb),
        **{f"  {name}": [mb] for name, mb in peaks.items()}})
    return [("Memory: peak with large programs, MB", sum(peaks.values()), MAX_PSS_MB),
            ("Memory: rings, MB per CPU", rings / (os.cpu_count() or 1), MAX_RING_MB_PER_CPU),
            ("Memory: 2 GB program's samples unnamed, %",
             share_pct(huge, lambda stack: stack[-1].endswith("(huge)")), MAX_UNNAMED_PCT)]


def scrape() -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{EXPORTER}/metrics") as answer:
        if b"node_perf_page_faults_total" not in answer.read():
            sys.exit("node_exporter has no perf counters.")


def measure_counters(rig: Rig, seconds: int) -> Figures:
    """All three run side by side, and each gives its counts once a second."""
    rig.configure('interval = 1\ncounters { presets = { "system" } }\nprofile { frequency = 0 }\n'
                  "jobs { enabled = false }\nalerts { enabled = false }\nhistory { max_size = 0 }")
    commands: list[Command] = [
        [rig.program, "agent", "-c", rig.config, "--print"],
        ["perf", "stat", "-a", "-I", "1000", "-e", EVENTS],
        ["prometheus-node-exporter", f"--web.listen-address={EXPORTER}", "--collector.perf",
         "--collector.disable-defaults", "--web.disable-exporter-metrics"]]
    pids = [rig.start(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid
            for command in commands]
    time.sleep(2.5)
    scrape()
    first = [cpu_seconds(pid) for pid in pids]
    for _ in range(seconds // 2):
        time.sleep(1)
        scrape()
    cpu = [1e6 * (cpu_seconds(pid) - then) / (seconds // 2) for pid, then in zip(pids, first)]
    rss = [status_mb(pid, "VmRSS") for pid in pids]
    compare(["perf stat", "node_exporter"], {
        "Counters alone: CPU for a reading, us": cpu, "  to start, ms": [1000 * s for s in first],
        "RSS, MB": rss})
    return [("Counters: CPU for a reading, us", cpu[0], round(min(cpu[1:]))),
            ("Counters: RSS, MB", rss[0], round(min(rss[1:]), 1))]


def stolen_us_per_second(rig: Rig, sampler: Command) -> float:
    output = subprocess.check_output([*sampler, rig.load("stolen"), "0.4"], cwd=rig.folder,
                                     stderr=subprocess.DEVNULL)
    return 1e6 * float(output.split()[0])


def measure_interrupts(rig: Rig) -> float:
    """What the kernel takes from a task for a sample with the largest default copy, in us."""
    ours: Command = [rig.program, "record", "-F", str(HIGH_HZ), "-o", "stolen.pgr", "--stack-size"]
    samplers: dict[str, Command] = {
        "none": [], **{size: [*ours, size, "--"] for size in ("16K", "8K", "4K", "0")},
        "perf": ["perf", "record", "-qBN", "-e", "cpu-clock", "-F", str(HIGH_HZ), "--call-graph",
                 "dwarf", "--no-bpf-event", "-o", "stolen.data"]}
    rounds = [{name: stolen_us_per_second(rig, sampler) for name, sampler in samplers.items()}
              for _ in range(3)]
    cost = {name: statistics.median(each[name] - each["none"] for each in rounds) / HIGH_HZ
            for name in samplers}
    compare(["perf"], {"Kernel's us for a sample: 16K copied": [cost["16K"]],
                       "  8K": (cost["8K"], cost["perf"]), "  4K": [cost["4K"]],
                       "  no copy": [cost["0"]]})
    return cost["16K"]


def measure_defaults(rig: Rig, _: int) -> Figures:
    """Any stretch as long as the interval holds the end of one window."""
    sample_us = measure_interrupts(rig)
    rig.keep_cpus_busy()
    gmond = rig.start_gmond(stderr=subprocess.DEVNULL)
    pids = family(await_agent(rig), gmond.pid)
    time.sleep(10)
    first = {name: cpu_seconds(pid) for name, pid in pids.items()}
    time.sleep(DEFAULT_INTERVAL)
    pct = {name: 100 * (cpu_seconds(pid) - first[name]) / DEFAULT_INTERVAL
           for name, pid in pids.items()}
    pss = {name: memory_bytes(pid, is_ring=False) / 1e6 for name, pid in pids.items()}
    print(f"\n{'The defaults':14} {'% of a core':>12} {'PSS, MB':>8} {'first 10 s, ms':>15}")
    for name in pids:
        print(f"{name:14} {pct[name]:12.4f} {pss[name]:8.1f} {1000 * first[name]:15.0f}")
    # A job that fills the node pays for its samples, and gives up the time that we run.
    slowdown_pct = sample_us * DEFAULT_HZ / 1e4 + sum(pct.values()) / (os.cpu_count() or 1)
    return [("Defaults: CPU, % of one core", sum(pct.values()), MAX_CPU_PCT),
            ("Defaults: memory, MB of PSS", sum(pss.values()), MAX_PSS_MB),
            ("Defaults: slowdown of a job, %", slowdown_pct, MAX_SLOWDOWN_PCT)]


def measure_replay(rig: Rig, _: int) -> Figures:
    """It prints its own figures."""
    print(flush=True)
    replay = subprocess.run([rig.build / "bench/bench_replay"], check=False)
    return [("Replay: exit status", abs(replay.returncode), 0)]


PARTS: dict[str, Callable[[Rig, int], Figures]] = {
    "stacks": measure_stacks, "memory": measure_memory, "counters": measure_counters,
    "defaults": measure_defaults, "replay": measure_replay}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--seconds", type=int, default=20, help="of the window of stacks")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; there are {', '.join(PARTS)}")
    if arguments.seconds < 4:
        parser.error("--seconds must be at least 4")

    figures = []
    for part in arguments.parts or PARTS:
        with Rig(arguments.build) as rig:
            figures += PARTS[part](rig, arguments.seconds)
    print()
    return report(figures)


if __name__ == "__main__":
    sys.exit(main())
