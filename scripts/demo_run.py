"""The part of scripts/demo that follows the build: demo_run.py PREFIX WORKLOAD."""

import contextlib
import ctypes
import errno
import fcntl
import os
import platform
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

INTERVAL_SECONDS = 2
PATIENCE_SECONDS = 20
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
PR_SET_CHILD_SUBREAPER = 36
PERF_TYPE_SOFTWARE = 1
SYS_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
LIBC = ctypes.CDLL(None, use_errno=True)

PERF_REMEDY = """\
perf events are not allowed here ({cause}). To allow them:
  - run scripts/demo as root, or as a user who may use sudo;
  - or open them to all users until the next boot: sysctl kernel.perf_event_paranoid=0
  - in a container, start it with --cap-add PERFMON (SYS_ADMIN before Linux 5.8) and a
    seccomp profile that permits perf_event_open."""

PERFGAUGE_CONF = """\
interval = {interval}
socket = "{folder}/control"
state_dir = "{folder}/state"
profile {{ frequency = 199 }}
"""

GMOND_CONF = """\
globals {{ daemonize = no  setuid = {setuid}  user = ganglia  send_metadata_interval = 2 }}
cluster {{ name = "demo" }}
udp_send_channel {{ host = 127.0.0.1  port = {port} }}
udp_recv_channel {{ bind = 127.0.0.1  port = {port} }}
tcp_accept_channel {{ bind = 127.0.0.1  port = {port} }}
modules {{
  module {{ name = "core_metrics" }}
  module {{
    name = "perfgauge_module"
    path = "{folder}/lib/ganglia/modperfgauge.so"
    param config {{ value = "{folder}/perfgauge.conf" }}
  }}
}}
collection_group {{ collect_once = yes  time_threshold = 20  metric {{ name = "heartbeat" }} }}
collection_group {{
  collect_every = 1
  time_threshold = {interval}
  metric {{ name_match = "^perf_agent_"  value_threshold = 0 }}
}}
"""


class DemoError(Exception):
    """Ends the demo with a message."""


class Metric(NamedTuple):
    group: str
    value: str
    units: str
    title: str


def check_perf_events() -> None:
    """Opens a CPU-wide software event, as the agent will."""
    number = SYS_PERF_EVENT_OPEN.get(platform.machine())
    if number is None:
        return
    attr = struct.pack("II56x", PERF_TYPE_SOFTWARE, 64)
    arguments = (-1, min(os.sched_getaffinity(0)), -1, 0)
    descriptor = LIBC.syscall(ctypes.c_long(number), attr, *map(ctypes.c_long, arguments))
    if descriptor >= 0:
        os.close(descriptor)
    elif ctypes.get_errno() == errno.ENOSYS:
        raise DemoError("this kernel or sandbox has no perf events; they need CONFIG_PERF_EVENTS")
    else:
        raise DemoError(PERF_REMEDY.format(cause=os.strerror(ctypes.get_errno())))


def enter_network_namespace() -> bool:
    if LIBC.unshare(CLONE_NEWNET) != 0:
        return False
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    return True


def find_free_port() -> int:
    """Returns a loopback port that is free for both TCP and UDP."""
    for _ in range(100):
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            tcp.bind(("127.0.0.1", 0))
            with contextlib.suppress(OSError):
                udp.bind(tcp.getsockname())
                return int(tcp.getsockname()[1])
    raise DemoError("there is no free port on loopback")


def living_children() -> list[int]:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


@contextlib.contextmanager
def descendants_ended() -> Iterator[None]:
    """Ends every process started inside it, even those that went to a session of their own."""
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    try:
        yield
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        deadline = time.monotonic() + 5
        while children := living_children():
            for pid in children:
                os.kill(pid, signal.SIGTERM if time.monotonic() < deadline else signal.SIGKILL)
            time.sleep(0.1)


def parse_metric(element: ElementTree.Element) -> Metric:
    extra = {item.get("NAME"): item.get("VAL", "") for item in element.iter("EXTRA_ELEMENT")}
    return Metric(extra.get("GROUP", ""), element.get("VAL", ""), element.get("UNITS", "").strip(),
                  extra.get("TITLE", ""))


class Gmond:
    """A gmond with the module, which talks only to itself."""

    def __init__(self, folder: Path) -> None:
        self.port = find_free_port()
        self.log = folder / "gmond.log"
        settings = {"folder": folder, "port": self.port, "interval": INTERVAL_SECONDS,
                    "setuid": "yes" if os.geteuid() == 0 else "no"}
        (folder / "perfgauge.conf").write_text(PERFGAUGE_CONF.format(**settings))
        (folder / "gmond.conf").write_text(GMOND_CONF.format(**settings))
        program = shutil.which("gmond") or "/usr/sbin/gmond"
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([program, "-c", str(folder / "gmond.conf")],
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def read_metrics(self) -> dict[str, Metric]:
        try:
            connection = socket.create_connection(("127.0.0.1", self.port), timeout=5)
        except ConnectionRefusedError:
            return {}
        with connection, connection.makefile("rb") as stream:
            root = ElementTree.fromstring(stream.read())
        return {item.attrib["NAME"]: parse_metric(item) for item in root.iter("METRIC")
                if item.attrib["NAME"].startswith("perf_")}

    def wait_for_measurements(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "perf_page_faults" not in self.read_metrics():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise DemoError("no measurements reached gmond; try `perfgauge doctor`. gmond's "
                                f"log:\n{self.log.read_text(errors='replace')}")
            time.sleep(0.2)

    def read_next_whole_window(self) -> dict[str, Metric]:
        """Windows end on multiples of the interval, and reach gmond within a sixth of one."""
        time.sleep(2.5 * INTERVAL_SECONDS - time.time() % INTERVAL_SECONDS)
        return self.read_metrics()


def print_metrics(metrics: dict[str, Metric]) -> None:
    name_width = max(map(len, metrics))
    amounts = {name: f"{metric.value} {metric.units}" for name, metric in metrics.items()}
    amount_width = min(max(map(len, amounts.values())), 36)
    for group in sorted({metric.group for metric in metrics.values()}):
        print(f"\n  {group}")
        for name in sorted(name for name in metrics if metrics[name].group == group):
            title = "" if metrics[name].title == name else metrics[name].title
            print(f"    {name:<{name_width}}  {amounts[name]:<{amount_width}}  {title}".rstrip())


def print_summary(label: str, metrics: dict[str, Metric]) -> None:
    names = [name for name in ("perf_cpu_seconds", "perf_page_faults") if name in metrics]
    values = " ".join(f"{name} = {metrics[name].value:<9}" for name in names)
    print(f"  {label:<9} {values}".rstrip())


def demonstrate(folder: Path, workload: Path) -> None:
    private = enter_network_namespace()
    gmond = Gmond(folder)
    place = ("in a private network namespace" if private else
             f"on 127.0.0.1:{gmond.port}, because a network namespace is not allowed here")
    print(f"Started gmond with the module, {place}.")
    print(f"Windows are {INTERVAL_SECONDS} s long for the demo; the default is 60 s.")
    gmond.wait_for_measurements()

    print(f"\nRunning {workload.name}, which spends 60% of its time in solve_pressure,"
          "\n30% in assemble_matrix and 10% in exchange_halo. This is what gmond serves:")
    solver = subprocess.Popen([str(workload), str(PATIENCE_SECONDS)])
    busy = gmond.read_next_whole_window()
    solver.terminate()
    print_metrics(busy)
    if "perf_cycles" not in busy:
        print("\nThere are no cycles or instructions: this machine offers no hardware counters,"
              "\nas is common in virtual machines. `perfgauge doctor` says more.")

    print("\nEach count is the change over one window, so it falls when the workload stops:")
    print_summary("running", busy)
    print_summary("stopped", gmond.read_next_whole_window())


def main(prefix: str, workload: str) -> int:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    os.umask(0o022)
    try:
        check_perf_events()
        # gmond's user may not be able to reach the checkout, and a socket's path must be short.
        with tempfile.TemporaryDirectory(prefix="perfgauge-demo-", dir="/tmp") as folder:
            shutil.copytree(prefix, folder, dirs_exist_ok=True)
            subprocess.run(["chmod", "-R", "u=rwX,go=rX", folder], check=True)
            with descendants_ended():
                demonstrate(Path(folder), Path(workload).resolve())
    except (DemoError, OSError, ElementTree.ParseError) as error:
        print(f"scripts/demo: {error}", file=sys.stderr)
        return 1
    print("\nEverything is stopped and removed. README.md shows how to add this to your own gmond.")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
