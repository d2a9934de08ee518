"""One minute of the packets of a real gmond with the module, on a simulated two-socket node."""

import os
import signal
import socket
import struct
import time
from typing import NamedTuple

from rig import Rig
from scale import write_tree

INTERVAL = 60
HOST = "node00000"  # all names are as long, so that one can replace another inside a packet
PORT = 21650
METADATA, STRING_VALUE = 128, 133

NODE_CONF = """
globals {{ daemonize = no  setuid = yes  user = nobody  deaf = yes }}
cluster {{ name = "bench" }}
udp_send_channel {{ host = 127.0.0.1  port = 21650 }}
modules {{
  module {{ name = "core_metrics" }}
  module {{ name = "perfgauge_module"  path = "{prefix}/lib/ganglia/modperfgauge.so"
           param config {{ value = "{config}" }} }}
}}
collection_group {{ collect_once = yes  time_threshold = 20  metric {{ name = "heartbeat" }} }}
collection_group {{
  collect_every = 10  time_threshold = 60
  metric {{ name_match = "^perf_agent_"  value_threshold = 0 }}
}}
"""


class Packet(NamedTuple):
    """A datagram in XDR: kind, host, metric, a flag, and for a value its format and itself."""

    second: float  # of the minute
    data: bytes

    def _after_string(self, start: int) -> int:
        return start + 4 + (int.from_bytes(self.data[start:start + 4], "big") + 3) // 4 * 4

    def _string(self, start: int) -> str:
        return self.data[start + 4:self._after_string(start)].rstrip(b"\0").decode()

    @property
    def kind(self) -> int:
        return int.from_bytes(self.data[:4], "big")

    @property
    def metric(self) -> str:
        return self._string(self._after_string(4))

    @property
    def value_start(self) -> int:
        return self._after_string(self._after_string(self._after_string(4)) + 4)

    @property
    def text(self) -> str:
        """Of a STRING_VALUE. The module sends its numbers as these too."""
        return self._string(self.value_start)


def xdr_string(text: str) -> bytes:
    return struct.pack(">I", len(text)) + text.encode() + bytes(-len(text) % 4)


def capture(rig: Rig) -> list[Packet]:
    """Takes two to three minutes: the minute that it keeps follows a window of full length."""
    tree = rig.folder / "sys"
    write_tree(tree, cpus=2, per_socket=1)
    rig.configure(f'sysfs = "{tree}"  cpu_model = "GenuineIntel-6-8F-8"  '
                  'trusted_users = { "nobody" }')
    packets = []
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", PORT))
        start = (time.time() + 3) // INTERVAL * INTERVAL + 2 * INTERVAL
        named = ["unshare", "--uts", "sh", "-c", f'hostname {HOST} && exec "$@"', "sh"]
        gmond = rig.start_gmond(NODE_CONF, named, env={
            "PATH": os.environ["PATH"], "LD_PRELOAD": str(rig.load("shim_pmu")),
            "SHIM_PMU_FOLD": "1", "SHIM_PMU_MAP": "0:0=1:0,0:1=1:0,4:0x412e=1:0"})
        listener.settimeout(INTERVAL)
        while True:
            data = listener.recv(2048)
            if (second := time.time() - start) >= INTERVAL:
                break
            if second >= 0:
                packets.append(Packet(second, data))
    gmond.send_signal(signal.SIGTERM)
    return packets
