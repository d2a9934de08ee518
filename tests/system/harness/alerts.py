"""A rule that always fires, and two receivers of findings."""

import json
import socket
import threading

from .wait import wait_for

PATIENCE = 120
# Any node is over this limit, so a finding opens at once.
ALWAYS = 'rule always { metric = "agent_up"  above = 0.5  duration = "1s" }'


class Inbox:
    """A command that keeps what it is given, and the config's line for it."""

    def __init__(self, folder):
        self._path = folder / "inbox"
        self._path.touch()
        self._path.chmod(0o666)
        self.setting = f'command = {{ "/usr/bin/tee", "-a", "{self._path}" }}'

    def findings(self, **wanted):
        lines = self._path.read_text().split("\n")[:-1]
        return [found for found in map(json.loads, lines) if wanted.items() <= found.items()]

    def wait(self, **wanted):
        return wait_for(lambda: self.findings(**wanted), f"a finding with {wanted}", PATIENCE)[0]


class Datadog:
    """A unix datagram socket that takes DogStatsD lines."""

    def __init__(self, folder):
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(folder / "dsd"))
        self._lines = []
        self.setting = f'statsd {{ address = "{folder}/dsd"  dialect = "dogstatsd"  prefix = "" }}'
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        while packet := self._socket.recv(65536):
            self._lines += packet.decode().splitlines()

    def lines(self, part):
        return [line for line in self._lines if part in line]

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._socket.close()
