"""The socket on which systemd hears from a service."""

import os
import socket


class Manager:
    """`address` is a path, or "@name" for an abstract socket."""

    def __init__(self, address):
        self.address = str(address)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self.address.replace("@", "\0", 1))

    def environment(self, **more):
        return {**os.environ, "NOTIFY_SOCKET": self.address, **more}

    def message(self):
        """The next message's assignments, as a dictionary."""
        self.socket.settimeout(15)
        lines = self.socket.recv(4096).decode().split("\n")
        return dict(line.split("=", 1) for line in lines)

    def unread(self):
        """The messages that are waiting, as bytes."""
        self.socket.setblocking(False)
        messages = []
        try:
            while True:
                messages.append(self.socket.recv(4096))
        except BlockingIOError:
            return messages

    def close(self):
        self.socket.close()
