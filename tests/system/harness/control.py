"""Talking to the agent's control socket, as any user."""

import contextlib
import json
import os
import socket


def connect(config, uid=0):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(10)
    os.seteuid(uid)
    try:
        connection.connect(str(config.socket))
    finally:
        os.seteuid(0)
    return connection


def ask(config, request, uid=0):
    with connect(config, uid) as connection:
        with contextlib.suppress(BrokenPipeError):
            connection.sendall(request)
        return json.loads(connection.makefile("rb").readline())


def question(config, request, uid=0, **fields):
    return ask(config, json.dumps({"request": request, **fields}).encode() + b"\n", uid)
