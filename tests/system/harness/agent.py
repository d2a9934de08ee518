"""`perfgauge agent --print --json`, and the windows that it prints."""

import json
import queue
import subprocess
import threading
import time

from .process import Daemon


def total(windows, name):
    """Adds up one metric over windows. A missing value fails the test."""
    metrics = [window["metrics"][name] for window in windows]
    assert all(metric["value"] is not None for metric in metrics), f"{name} is missing: {metrics}"
    return sum(metric["value"] for metric in metrics)


def read_until(agent, condition):
    """Returns the unread windows, up to the first that meets the condition."""
    windows = []
    agent.window_where(lambda window: windows.append(window) or condition(window))
    return windows


def _refuse_constant(name):
    raise AssertionError(f"the agent printed {name}, which is not JSON")


class Agent(Daemon):
    """A running agent. `wrapper` is a command that goes in front, such as setpriv or strace."""

    def __init__(self, product, config, *arguments, wrapper=(), **popen):
        command = [*wrapper, product.binary, "agent", "-c", config, "--print", "--json", *arguments]
        super().__init__(command, stdout=subprocess.PIPE, **popen)
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def window(self, timeout=15):
        """Returns the oldest window not yet read, waiting for one if need be."""
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            raise AssertionError(f"no window within {timeout} s:\n{self.log}") from None
        assert line is not None, f"the agent ended with {self.process.wait()}:\n{self.log}"
        return json.loads(line, parse_constant=_refuse_constant)

    def window_where(self, condition, timeout=20):
        """Reads windows until one meets condition(window), and returns it."""
        deadline = time.monotonic() + timeout
        while not condition(window := self.window()):
            assert time.monotonic() < deadline, f"no such window in {timeout} s; last: {window}"
        return window

    def windows_until_now(self):
        """Returns the unread windows, up to and including the one that is open now."""
        now = time.time()
        windows = [self.window()]
        # `start` is in whole seconds, and so are the ends of windows.
        while round(windows[-1]["start"] + windows[-1]["seconds"]) <= now:
            windows.append(self.window())
        return windows

    def windows_during(self, action):
        """Calls action() at the start of a fresh window; returns the windows that cover it."""
        self.windows_until_now()
        action()
        return self.windows_until_now()
