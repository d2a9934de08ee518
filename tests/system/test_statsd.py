"""The agent's windows in real statsd servers, on the wire, and when the other end is in trouble."""

import contextlib
import socket
import struct
import threading

import pytest

from harness.agent import total
from harness.config import Config
from harness.network import free_port, require_namespace
from harness.paths import require_program
from harness.wait import wait_for

PLANTED_FAULTS = 600_000
LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class Wire:
    """A listening socket that keeps what it gets. It reads only when asked for lines()."""

    def __init__(self, scheme, family, folder, port=None, kind=None):
        kind = kind or (socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM)
        self.socket = socket.socket(family, kind)
        if family == socket.AF_UNIX:
            path = str(folder / f"wire-{free_port()}")
            self.socket.bind(path)
            self.address = f"{scheme}://{path}"
        else:
            self.port, host = port or free_port(), LOOPBACK[family]
            self.socket.bind((host, self.port))
            self.address = f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self.socket.setblocking(False)
        self._is_stream = kind == socket.SOCK_STREAM
        if self._is_stream:
            self.socket.listen()
        self._sources = [] if self._is_stream else [self.socket]
        self._received = b""

    def lines(self):
        with contextlib.suppress(BlockingIOError):
            while self._is_stream:
                self._sources.append(self.socket.accept()[0])
        for source in self._sources:
            with contextlib.suppress(BlockingIOError):
                while data := source.recv(65536, socket.MSG_DONTWAIT):
                    assert self._is_stream or (len(data) <= 1432 and data.endswith(b"\n"))
                    self._received += data
        return self._received.decode("ascii").split("\n")[:-1]

    def values(self, head, tail):
        """The numbers in the lines HEAD:NUMBER|TAIL, oldest first."""
        return [float(line[len(head) + 1:-len(tail) - 1]) for line in self.lines()
                if line.startswith(f"{head}:") and line.endswith(f"|{tail}")]

    def close(self):
        for source in [self.socket, *self._sources]:
            source.close()


class NameServer:
    """A DNS server that gives every name one IPv4 address, or, while that is None, no answer."""

    def __init__(self):
        require_namespace()
        self.answer = None
        self.questions = 0
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 53))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            query, client = received
            self.questions += 1
            if address := self.answer:
                is_ipv4 = query.endswith(struct.pack("!HH", 1, 1))
                header = query[:2] + struct.pack("!5H", 0x8180, 1, is_ipv4, 0, 0)
                record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
                self._socket.sendto(header + query[12:] + record * is_ipv4, client)

    def close(self):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()


@pytest.fixture
def start_sender(workdir, start_agent):
    """start_sender(address, *arguments) returns an Agent that has a config of its own."""
    def start(address, *arguments, settings='prefix = "t"', frequency=0, **options):
        config = Config(workdir / f"agent-{free_port()}").write(
            f'counters {{ presets = {{ "system" }} }}\n'
            f"profile {{ frequency = {frequency} }}\n"
            f'statsd {{ address = "{address}" {settings} }}')
        return start_agent(*arguments, config=config, **options)

    return start


@pytest.fixture
def own_names(workdir):
    """A wrapper for a command: its own host name and hosts file, and DNS only on loopback."""
    files = {"hosts": "::1 localhost\n127.0.0.1 localhost\n",
             "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
             "resolv.conf": "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n"}
    steps = ["hostname node-1.rack.test",
             "{ [ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd; }"]
    for name, text in files.items():
        (workdir / name).write_text(text)
        steps.append(f"mount --bind {workdir / name} /etc/{name}")
    return [require_program("unshare"), "--mount", "--uts", "sh", "-c",
            " && ".join([*steps, 'exec "$@"']), "sh"]


def assert_windows_keep_coming(agent, count):
    agent.window()
    assert all(agent.window()["seconds"] < 1.9 for _ in range(count))


def test_planted_faults_arrive_in_real_servers(start_collectd, start_statsd, start_sender, loads):
    servers = [start_collectd(), start_statsd(), start_statsd(protocol="tcp"),
               start_statsd(host="::1")]
    agents = [start_sender(server.address) for server in servers]
    for server in servers:
        wait_for(lambda: "t.page_faults" in server.counters(), "the first window")
    before = [server.counters()["t.page_faults"] for server in servers]
    loads.run("faults", PLANTED_FAULTS)
    for agent in agents:
        agent.windows_until_now()
        assert agent.stop() == 0

    for server, earlier in zip(servers, before):
        gauges = wait_for(lambda: (found := server.gauges()).get("t.agent_up") == 0 and found)
        wait_for(lambda: server.counters()["t.page_faults"] - earlier >= PLANTED_FAULTS * 0.98)
        counters = server.counters()
        assert counters["t.page_faults"] - earlier == pytest.approx(PLANTED_FAULTS, rel=0.02)
        assert "t.page_faults_per_sec" in gauges
        assert counters.get("statsd.bad_lines_seen", 0) == 0


def test_each_dialect_and_transport_on_the_wire(workdir, closing, start_sender, loads):
    plain = ("t.hot.spin.spin_loop", "g")
    tagged = "t.hot.pct;function=spin_loop;binary=spin"
    cases = [
        (Wire("udp", socket.AF_INET, workdir), "plain", plain),
        (Wire("tcp", socket.AF_INET6, workdir), "Graphite", (tagged, "g")),
        (Wire("unix", socket.AF_UNIX, workdir), "dogstatsd",
         ("t.hot.pct", "g|#function:spin_loop,binary:spin")),
        (Wire("unix", socket.AF_UNIX, workdir, kind=socket.SOCK_STREAM), "influx",
         ("t.hot.pct,function=spin_loop,binary=spin", "g")),
    ]
    loads.start("spin", 60)
    agents = [start_sender(closing(wire).address, frequency=99,
                           settings=f'prefix = "t" dialect = "{dialect}"')
              for wire, dialect, _ in cases]

    def share(window):
        for wire, *_ in cases:
            wire.lines()  # a datagram socket holds only ten packets
        return sum(row["percent"] for row in window["hot"] if row["function"] == "spin_loop")

    for agent, (wire, _, frame) in zip(agents, cases):
        window = agent.window_where(share)
        assert agent.stop() == 0
        faults = window["metrics"]["page_faults"]["value"]
        assert faults in wire.values("t.page_faults", "c")
        rate = pytest.approx(faults / window["seconds"], rel=0.01)
        assert rate in wire.values("t.page_faults_per_sec", "g")
        assert pytest.approx(share(window), abs=0.1) in wire.values(*frame)
        assert wire.values(*frame)[-1] == 0
        assert wire.values("t.hot1_pct", "g")
        assert not [line for line in wire.lines() if "_frame" in line]


@pytest.mark.slow
@pytest.mark.busy_ok
def test_datadogs_stream_socket_gets_each_line_after_its_length(workdir, closing, start_sender):
    wire = closing(Wire("unix", socket.AF_UNIX, workdir, kind=socket.SOCK_STREAM))
    agent = start_sender(wire.address, settings='prefix = "t" dialect = "dogstatsd"')
    agent.window()
    assert agent.stop() == 0
    lines = []
    with wire.socket.accept()[0] as connection, connection.makefile("rb") as stream:
        while length := stream.read(4):
            lines.append(stream.read(int.from_bytes(length, "little")))
    assert all(line.startswith(b"t.") and line.endswith(b"\n") for line in lines)
    assert lines[-1] == b"t.agent_up:0|g\n"


def test_one_window_reaches_either_address_of_a_name(workdir, closing, start_sender, own_names):
    wires = [closing(Wire(scheme, family, workdir))
             for scheme in ("udp", "tcp") for family in LOOPBACK]
    agents = [start_sender(f"{wire.address[:3]}://localhost:{wire.port}", "--count", 1,
                           settings="", wrapper=own_names) for wire in wires]
    for wire, agent in zip(wires, agents):
        faults = total([agent.window()], "page_faults")
        assert agent.process.wait(timeout=15) == 0
        assert wire.values("perf.node-1_rack_test.page_faults", "c") == [faults]
        assert "cannot send" not in agent.log


@pytest.mark.slow
def test_a_server_that_is_down_and_comes_back(workdir, closing, start_sender):
    ports = {scheme: free_port() for scheme in ("udp", "tcp")}
    agents = [start_sender(f"{scheme}://127.0.0.1:{port}") for scheme, port in ports.items()]
    early = [[agent.window(), agent.window()] for agent in agents]
    for agent in agents:
        agent.wait_until(lambda: "Connection refused" in agent.log, "the complaint")
    wires = [closing(Wire(scheme, socket.AF_INET, workdir, port)) for scheme, port in ports.items()]

    for agent, wire, windows in zip(agents, wires, early):
        windows += agent.windows_until_now()
        assert agent.stop() == 0
        assert total(windows[-1:], "page_faults") in wire.values("t.page_faults", "c")
        assert agent.log.count("statsd: cannot send") == agent.log.count("statsd: sending to") == 1


@pytest.mark.slow
def test_silent_peers_never_hold_up_a_window(workdir, closing, start_sender, own_names):
    dns = closing(NameServer())
    deaf = closing(Wire("unix", socket.AF_UNIX, workdir))
    blackhole = closing(Wire("tcp", socket.AF_INET, workdir))
    # A full backlog makes the kernel drop further attempts without a word.
    blackhole.socket.listen(0)
    closing(socket.create_connection(("127.0.0.1", blackhole.port)))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
        filler.connect(deaf.socket.getsockname())
        with contextlib.suppress(BlockingIOError):
            while True:
                filler.send(b"filler:1|c\n", socket.MSG_DONTWAIT)

    agents = {
        "DNS has not answered": start_sender("stats.test", wrapper=own_names),
        "not reading": start_sender(deaf.address),
        "timed out": start_sender(blackhole.address),
    }
    for cause, agent in agents.items():
        assert_windows_keep_coming(agent, 2)
        agent.wait_until(lambda: cause in agent.log, f"the complaint '{cause}'")
    # One lookup asks for both families. No second one starts while it hangs.
    assert 1 <= dns.questions <= 2
    for agent in agents.values():
        agent.window_where(lambda window: window["metrics"]["agent_dropped"]["value"])
        agent.process.terminate()
    for agent in agents.values():
        assert agent.process.wait(timeout=15) == 0
        assert agent.log.count("statsd: cannot send") == 1


@pytest.mark.slow
def test_a_server_that_moves_is_followed(workdir, closing, start_sender, own_names):
    dns = closing(NameServer())
    dns.answer = "127.0.0.2"
    wire = closing(Wire("udp", socket.AF_INET, workdir))
    agent = start_sender(f"stats.test:{wire.port}", wrapper=own_names)
    agent.wait_until(lambda: "Connection refused" in agent.log, "the complaint")
    dns.answer = "127.0.0.1"
    agent.wait_until(lambda: wire.values("t.page_faults", "c"), "lines at the new address")


@pytest.mark.slow
def test_a_frame_that_cools_in_an_outage_is_zeroed_once(workdir, closing, start_sender, loads):
    frame = ("t.hot.spin.spin_loop", "g")
    wire = closing(Wire("udp", socket.AF_INET, workdir))
    spin = loads.start("spin", 60)
    agent = start_sender(wire.address, frequency=99)
    agent.wait_until(lambda: wire.values(*frame), "the hot frame")
    wire.close()
    spin.kill()
    agent.windows_until_now()
    # Long enough for the first zero to be given up.
    assert_windows_keep_coming(agent, 5)

    wire = closing(Wire("udp", socket.AF_INET, workdir, wire.port))
    agent.wait_until(lambda: wire.values(*frame), "the zero")
    assert_windows_keep_coming(agent, 2)
    assert agent.stop() == 0
    assert wire.values(*frame) == [0]


@pytest.mark.slow
def test_a_jvms_hottest_stack_arrives_as_a_trace_gauge(start_statsd, start_agent, config, jdk):
    server = start_statsd()
    jdk.start("Planted", 60)
    config.write(f"""profile {{ frequency = 99 }}
                     statsd {{ address = "{server.address}" prefix = "t" top_traces = 2 }}""")
    start_agent()

    def hottest():
        traces = {name: share for name, share in server.gauges().items()
                  if name.startswith("t.cpu.trace.com-") and share > 0}
        return len(traces) <= 2 and sum(traces.values()) > 60 and max(traces, key=traces.get)

    frames = wait_for(hottest, "a busy CPU's worth of traces").split(".")[3:]
    assert frames[-3:] == [f"com-example-planted-Planted-{name}"
                           for name in ("outer", "run", "main")]
