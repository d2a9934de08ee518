"""A cluster on one machine: a network namespace for each node, joined by a bridge in the test's.

Its gmonds run on the configs of docs/cluster.md, with short timers.
"""

import os
import re
import textwrap

from .config import Config
from .ganglia import XmlServer, module_block
from .network import free_port, is_bound, require_namespace
from .paths import SOURCE, require_program
from .process import Daemon, end_configured_from
from .product import run

BRIDGE = "cluster0"
HEAD = "10.77.0.254"  # the test's own address on the bridge
HEARTBEAT = """
modules { module { name = "core_metrics" } }
collection_group { collect_once = yes  time_threshold = 1  metric { name = "heartbeat" } }
"""


def ip(words, wrapper=()):
    run([*wrapper, require_program("ip"), *words.split()])


def documented_conf(heading, port, more_globals):
    """Returns the gmond.conf under a heading of docs/cluster.md, fitted to this network."""
    section = (SOURCE / "docs/cluster.md").read_text().partition(f"## {heading}\n")[2]
    conf = textwrap.dedent(re.search(r"^( +)globals \{\n(\1.*\n)+", section, re.M)[0])
    conf = conf.replace("collector.example.org", HEAD).replace("8649", str(port))
    conf = conf.replace('"compute"', '"test"')
    return conf.replace("\n}", f"\n  daemonize = no  {more_globals}\n}}", 1)


class Node:
    """A host with its own network, name, perfgauge.conf and gmond. Write .config, then start()."""

    def __init__(self, folder, number):
        self.name = f"node{number}"
        self.address = f"10.77.0.{number + 1}"
        self.config = Config(folder / self.name)
        self._gmond = None
        self._holder = Daemon(["unshare", "--net", "--uts", "sleep", "infinity"])
        own = os.readlink("/proc/self/ns/net")
        self._holder.wait_until(lambda: os.readlink(f"/proc/{self._holder.pid}/ns/net") != own,
                                "a node's namespace")
        self._inside = ["nsenter", f"--target={self._holder.pid}", "--net", "--uts"]

    def wire(self):
        ip(f"link add {self.name} up master {BRIDGE} type veth "
           f"peer name eth0 netns {self._holder.pid}")
        ip(f"address add {self.address}/24 dev eth0", self._inside)
        ip("link set eth0 up", self._inside)

    def start(self, conf):
        path = self.config.path.with_name("gmond.conf")
        path.write_text(conf)
        self._gmond = Daemon([*self._inside, "sh", "-c", 'hostname "$0" && exec "$@"', self.name,
                              require_program("gmond"), "-c", path])

    def kill(self):
        """Ends gmond, the keeper and the agent without warning."""
        end_configured_from(self.config.path.parent)
        if self._gmond:
            self._gmond.close()
        self._gmond = None

    def cut_off(self):
        """Its packets vanish, and nothing tells it so."""
        ip(f"link set {self.name} nomaster")

    def reconnect(self):
        ip(f"link set {self.name} master {BRIDGE}")

    def close(self):
        self.kill()
        run([require_program("ip"), "link", "delete", self.name], status=None)
        self._holder.close()


class Collector(XmlServer):
    """The gmond that hears the nodes. It finds their names in an /etc/hosts of its own."""

    def __init__(self, folder, port, nodes):
        self.port = port
        hosts, conf = folder / "hosts", folder / "collector.conf"
        hosts.write_text("".join(f"{node.address} {node.name}\n" for node in nodes))
        conf.write_text(documented_conf("The collector", port, "host_tmax = 2"))
        super().__init__(["unshare", "--mount", "sh", "-c",
                          'mount --bind "$0" /etc/hosts && exec "$@"', hosts,
                          require_program("gmond"), "-c", conf])
        self.wait_until(lambda: is_bound("tcp", port), "the collector to listen")


class Cluster:
    """The bridge and its nodes. `closing` is the fixture, which takes it all down."""

    def __init__(self, folder, module, size, closing):
        require_namespace()
        self._folder, self._module, self._closing = folder, module, closing
        self._port = free_port()
        ip(f"link add {BRIDGE} up type bridge")
        closing(self)
        ip(f"address add {HEAD}/24 dev {BRIDGE}")
        self.nodes = [closing(Node(folder, number)) for number in range(size)]
        for node in self.nodes:
            node.wire()

    def start_collector(self):
        return self._closing(Collector(self._folder, self._port, self.nodes))

    def start_node(self, node):
        """With Debian's metadata interval, which a site is apt to leave as it is."""
        head = documented_conf("The nodes", self._port, "send_metadata_interval = 0")
        node.start(head + HEARTBEAT + module_block(self._module, node.config))

    def close(self):
        ip(f"link delete {BRIDGE}")
