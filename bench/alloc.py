#!/usr/bin/python3
"""What `record --event alloc` costs a JVM, and how near its bytes come to the JVM's own count."""

import argparse
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
PLANTED = {"Alloc$Point": 50, "long[]": 30, "byte[]": 20}
CASES = {"G1": ["-XX:+UseG1GC"], "Parallel": ["-XX:+UseParallelGC"],
         "Serial": ["-XX:+UseSerialGC"], "ZGC": ["-XX:+UseZGC"],
         "8K-TLABs": ["-XX:+UseG1GC", "-XX:TLABSize=8k", "-XX:-ResizeTLAB"],
         "no-TLABs": ["-XX:+UseG1GC", "-XX:-UseTLAB"]}


def allocate(jvm: "subprocess.Popen[str]", rounds: int) -> tuple[int, int]:
    """Returns the bytes and the allocating thread's nanoseconds of CPU."""
    assert jvm.stdout
    print(rounds, file=jvm.stdin, flush=True)
    words = jvm.stdout.readline().split()
    return int(words[1]), int(words[3])


def recorded(jvm: "subprocess.Popen[str]", rounds: int, perfgauge: Path,
             file: Path) -> tuple[int, int]:
    with subprocess.Popen([perfgauge, "record", "-e", "alloc", "-p", str(jvm.pid), "-o", file],
                          stderr=subprocess.PIPE, text=True) as recorder:
        assert recorder.stderr and "recording;" in recorder.stderr.readline()
        result = allocate(jvm, rounds)
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()
    return result


def accuracy(perfgauge: Path, files: list[Path], true_bytes: int) -> str:
    text = subprocess.check_output([perfgauge, "export", "--weights", *files], text=True)
    lines = [line.rpartition(";")[2].rsplit(" ", 1) for line in text.splitlines()]
    total = sum(int(count) for _, count in lines)
    shares = [100 * sum(int(count) for leaf, count in lines if name in leaf) / total
              for name in PLANTED]
    return (f"bytes {100 * (total / true_bytes - 1):+.1f}%, shares "
            + " / ".join(f"{share:.1f}" for share in shares))


def measure(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    files = [folder / f"{name}-{number}.pgr" for number in range(arguments.pairs)]
    with subprocess.Popen([arguments.jdk / "bin/java", "-Xms512m", "-Xmx512m", "-XX:-UsePerfData",
                           *CASES[name], "-cp", folder, "Alloc"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as jvm:
        assert jvm.stdout and jvm.stdout.readline() == "ready\n"
        allocate(jvm, 50)
        rounds = max(int(50 * arguments.seconds * 1e9 / allocate(jvm, 50)[1]), 1)
        pairs = [(allocate(jvm, rounds), recorded(jvm, rounds, arguments.perfgauge, file))
                 for file in files]
    slowdowns = [100 * (probed[1] / alone[1] - 1) for alone, probed in pairs]
    print(f"{name:9} {statistics.median(alone[0] / alone[1] for alone, _ in pairs):4.1f} GB/s, "
          f"CPU {statistics.median(slowdowns):+.1f}% ({min(slowdowns):+.0f} to "
          f"{max(slowdowns):+.0f}), "
          + accuracy(arguments.perfgauge, files, sum(probed[0] for _, probed in pairs)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"of {', '.join(CASES)}")
    parser.add_argument("--perfgauge", type=Path, default=SOURCE / "build/bin/perfgauge")
    parser.add_argument("--jdk", type=Path, required=True, help="the JDK's folder")
    parser.add_argument("--pairs", type=int, default=5, help="of runs without and with probes")
    parser.add_argument("--seconds", type=float, default=1, help="of each run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([arguments.jdk / "bin/javac", "-d", folder,
                        SOURCE / "tests/loads/java/Alloc.java"], check=True)
        for name in arguments.cases:
            measure(name, arguments, Path(folder))


if __name__ == "__main__":
    main()
