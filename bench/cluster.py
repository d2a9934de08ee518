#!/usr/bin/python3
"""Whether one gmond takes every packet of 2,000 nodes, in constant memory, while gmetad polls it.

A minute of a real node is captured, then replayed for each node from its own loopback address, with
the module's offset for its name. Every job, user and frame is new in every window.
"""

import argparse
import gzip
import json
import random
import re
import shutil
import socket
import string
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from cluster_capture import HOST, INTERVAL, METADATA, STRING_VALUE, Packet, capture, xdr_string
from rig import Rig, cpu_seconds, memory_bytes, report

PORT = 21649
GMETAD_PORT = 21652
IP_PKTINFO = 8
IP_UDP_HEADERS = 28
MAX_MEMORY_GROWTH = 1.01
MAX_LABEL = 63

COLLECTOR_CONF = """
globals {{ daemonize = no  setuid = yes  user = nobody  mute = yes }}
cluster {{ name = "bench" }}
udp_recv_channel {{ bind = 127.0.0.1  port = {port}  buffer = {buffer} }}
tcp_accept_channel {{ bind = 127.0.0.1  port = {port}  gzip_output = {gzip} }}
"""

GMETAD_CONF = """
data_source "bench" {step} 127.0.0.1:{port}
xml_port 21651
interactive_port {own_port}
setuid_username "nobody"
rrd_rootdir "{rrds}"
write_rrds off
"""

Values = dict[str, str]


class Sending(NamedTuple):
    second: float
    data: bytes
    source: list[tuple[int, int, bytes]]


class Node(NamedTuple):
    name: str
    address: str
    offset: float  # of the module's packets
    phase: float  # of gmond's own timers, which run from its start

    @property
    def source(self) -> list[tuple[int, int, bytes]]:
        return [(socket.IPPROTO_IP, IP_PKTINFO, bytes(4) + socket.inet_aton(self.address) * 2)]


def make_nodes(rig: Rig, count: int, chance: random.Random) -> list[Node]:
    names = [f"node{number:05}" for number in range(count)]
    offsets = subprocess.check_output(
        [rig.build / "bench/cluster_offsets/bench_cluster_offsets", *names]).split()
    return [Node(name, f"127.1.{number // 250}.{number % 250 + 1}", float(offset),
                 chance.uniform(0, INTERVAL))
            for number, (name, offset) in enumerate(zip(names, offsets))]


class Replay:
    """The captured minute, told apart into the module's window and what gmond sends by itself."""

    def __init__(self, packets: list[Packet], nodes: list[Node], chance: random.Random) -> None:
        measured = {packet.metric for packet in packets if packet.kind == STRING_VALUE}
        if "perf_mem_bytes_per_sec_socket1" not in measured or "perf_ipc" not in measured:
            sys.exit(f"The simulated node lacks metrics, so it would look cheap: {measured}")
        self.window = [packet for packet in packets if packet.metric in measured]
        self.timed = [packet for packet in packets if packet.metric not in measured]
        if abs(self.window[0].second - nodes[0].offset) > 0.5:
            sys.exit(f"{HOST} sent after {self.window[0].second:.1f} s, but would be replayed "
                     f"after {nodes[0].offset:.1f} s.")
        self.nodes = nodes
        self.busy_seconds = (max(node.offset for node in nodes)
                             + self.window[-1].second - self.window[0].second)
        self._chance = chance
        self._values = {packet: (packet.metric, packet.text, packet.data[:packet.value_start])
                        for packet in self.window if packet.kind == STRING_VALUE}

    def _new_value(self, metric: str, old: str) -> str:
        if metric.endswith(("_frame", "_user", "_id", "_text")):
            length = self._chance.randint(8, MAX_LABEL if metric.endswith("_frame") else 12)
            return "".join(self._chance.choices(string.ascii_lowercase, k=length))
        return str(self._chance.randrange(10 ** max(len(old), 6)))

    def _window_of(self, node: Node, values: Values) -> list[Packet]:
        packets = []
        for packet in self.window:
            data = packet.data
            if packet in self._values:
                metric, old, head = self._values[packet]
                values[metric] = self._new_value(metric, old)
                data = head + xdr_string(values[metric])
            packets.append(Packet(node.offset + packet.second - self.window[0].second, data))
        return packets

    def plan(self) -> tuple[list[Sending], dict[str, Values]]:
        """A new minute, and the values that each node has after it."""
        sendings: list[Sending] = []
        expected: dict[str, Values] = {}
        for node in self.nodes:
            packets = self._window_of(node, expected.setdefault(node.name, {}))
            packets += [Packet((packet.second + node.phase) % INTERVAL, packet.data)
                        for packet in self.timed]
            source, old, new = node.source, HOST.encode(), node.name.encode()
            sendings += [Sending(when, data.replace(old, new), source) for when, data in packets]
        return sorted(sendings, key=lambda sending: sending.second), expected


def send(sendings: list[Sending]) -> float:
    """Returns the most that a packet was late."""
    late = 0.0
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        start = time.monotonic()
        for second, data, source in sendings:
            if (wait := start + second - time.monotonic()) > 0:
                time.sleep(wait)
            late = max(late, -wait)
            sender.sendmsg([data], source, 0, ("127.0.0.1", PORT))
    return late


def read_port(port: int, request: bytes = b"") -> bytes:
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(request)
        with connection.makefile("rb") as stream:
            return stream.read()


class Collector:
    """A gmond that knows the nodes' names from an /etc/hosts of its own."""

    def __init__(self, rig: Rig, nodes: list[Node], buffer: int, is_gzip: bool) -> None:
        hosts, conf = rig.folder / "hosts", rig.folder / "collector.conf"
        hosts.write_text("".join(f"{node.address} {node.name}\n" for node in nodes))
        conf.write_text(COLLECTOR_CONF.format(port=PORT, buffer=buffer, gzip=str(is_gzip).lower()))
        self._is_gzip = is_gzip
        process = rig.start(["unshare", "--mount", "sh", "-c",
                             'mount --bind "$0" /etc/hosts && exec /usr/sbin/gmond -c "$1"',
                             hosts, conf])
        self.pid = process.pid
        time.sleep(1)
        if process.poll() is not None:
            sys.exit("The collector did not start. --buffer may not exceed net.core.rmem_max.")

    def _socket(self) -> list[str]:
        rows = map(str.split, Path("/proc/self/net/udp").read_text().splitlines())
        return next(row for row in rows if row[1].endswith(f":{PORT:04X}"))

    def queued_bytes(self) -> int:
        return int(self._socket()[4].partition(":")[2], 16)

    def drops(self) -> int:
        return int(self._socket()[-1])

    def xml(self) -> tuple[bytes, float]:
        """The document once all packets are in, and the seconds that gmond took to write it."""
        while self.queued_bytes():
            time.sleep(0.05)
        start = time.monotonic()
        document = read_port(PORT)
        seconds = time.monotonic() - start
        return gzip.decompress(document) if self._is_gzip else document, seconds


def start_gmetad(rig: Rig, step: int) -> int:
    """Returns its pid. It writes no RRDs, which would measure the disk."""
    rrds, conf = rig.folder / "rrds", rig.folder / "gmetad.conf"
    rrds.mkdir()
    shutil.chown(rrds, "nobody")
    conf.write_text(GMETAD_CONF.format(step=step, port=PORT, own_port=GMETAD_PORT, rrds=rrds))
    return rig.start(["/usr/sbin/gmetad", "-d", "1", "-c", conf], stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL).pid


def count_wrong(document: bytes, expected: dict[str, Values]) -> int:
    shown = {}
    for host in document.decode().split('<HOST NAME="')[1:]:
        shown[host[:host.index('"')]] = dict(re.findall(r'<METRIC NAME="(\w+)" VAL="([^"]*)', host))
    return sum(shown.get(name, {}).get(metric) != value
               for name, values in expected.items() for metric, value in values.items())


def nodes_in_sum(metric: str) -> int:
    summary = read_port(GMETAD_PORT, b"/bench?filter=summary\n").decode()
    found = re.search(rf'<METRICS NAME="{metric}" SUM="[^"]*" NUM="(\d+)"', summary)
    return int(found[1]) if found else 0


def load_capture(rig: Rig, path: Path | None) -> list[Packet]:
    if path and path.exists():
        rows = json.loads(path.read_text())
        return [Packet(second, bytes.fromhex(data)) for second, data in rows]
    packets = capture(rig)
    if path:
        path.write_text(json.dumps([(second, data.hex()) for second, data in packets]))
    return packets


def describe(replay: Replay) -> None:
    for name, packets in (("The window", replay.window), ("Health and heartbeat", replay.timed)):
        size = sum(len(packet.data) + IP_UDP_HEADERS for packet in packets)
        print(f"{name}: {len({packet.metric for packet in packets})} metrics, {len(packets)} "
              f"packets ({sum(packet.kind == METADATA for packet in packets)} of metadata), "
              f"{size} bytes a minute with IP and UDP headers")
    print(f"All nodes have sent a window {replay.busy_seconds:.1f} s after its end.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--windows", type=int, default=7)
    parser.add_argument("--buffer", type=int, default=4194304, help="of the channel; 0 sets none")
    parser.add_argument("--plain", action="store_true", help="without the collector's gzip_output")
    parser.add_argument("--poll", type=int, default=15, help="gmetad's step, in seconds")
    parser.add_argument("--capture", type=Path, help="keep the capture here, or use the one kept")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    chance = random.Random(1)
    with Rig(arguments.build) as rig:
        nodes = make_nodes(rig, arguments.nodes, chance)
        replay = Replay(load_capture(rig, arguments.capture), nodes, chance)
        describe(replay)
        collector = Collector(rig, nodes, arguments.buffer, not arguments.plain)
        gmetad = start_gmetad(rig, arguments.poll)
        print("window  packets  dropped  wrong  late, s  gmond: MB  CPU, s  XML: MB     s  "
              "gmetad: MB  CPU, s")
        wrong, memory = [], []
        for window in range(arguments.windows):
            sendings, expected = replay.plan()
            drops, gmond_cpu, gmetad_cpu = (collector.drops(), cpu_seconds(collector.pid),
                                            cpu_seconds(gmetad))
            late = send(sendings)
            gmond_cpu = cpu_seconds(collector.pid) - gmond_cpu
            gmetad_cpu = cpu_seconds(gmetad) - gmetad_cpu
            document, xml_seconds = collector.xml()
            wrong.append(count_wrong(document, expected))
            memory.append(memory_bytes(collector.pid, is_ring=False))
            print(f"{window + 1:6} {len(sendings):8} {collector.drops() - drops:8} {wrong[-1]:6} "
                  f"{late:8.2f} {memory[-1] / 1e6:10.1f} {gmond_cpu:7.1f} "
                  f"{len(document) / 1e6:8.1f} {xml_seconds:5.2f} "
                  f"{memory_bytes(gmetad, is_ring=False) / 1e6:11.1f} {gmetad_cpu:7.1f}",
                  flush=True)
        dropped, missing = collector.drops(), len(nodes) - nodes_in_sum("perf_cycles")
    return report([
        ("Packets dropped by the collector's socket", dropped, 0),
        ("Values missing or wrong in its XML", sum(wrong), 0),
        ("Nodes missing from gmetad's sum", missing, 0),
        ("gmond's largest memory over its first", max(memory) / memory[0], MAX_MEMORY_GROWTH)])


if __name__ == "__main__":
    sys.exit(main())
