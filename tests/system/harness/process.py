"""Starting, finding and ending the processes of a test, always by pid."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from .network import require_namespace
from .wait import wait_for


def is_alive(pid):
    """Tells whether the process exists and is not a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def command_line(pid):
    """Returns the arguments of a process, or [] if it has gone."""
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
    except (FileNotFoundError, ProcessLookupError):
        return []


def children(pid):
    """Returns the pids of a process's children."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def perf_descriptors(pid):
    """Counts the perf events that a process has open."""
    count = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(link)
    return count


def configured_from(path):
    """Returns the pids of the processes started with `-c FILE`, FILE being path or below it."""
    def matches(arguments):
        return any(option == "-c" and (value + "/").startswith(f"{path}/")
                   for option, value in zip(arguments, arguments[1:]))

    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if matches(command_line(pid))]


def end(pids):
    """Kills processes and waits until they have gone."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, pids)), f"the processes {pids} to end")


def end_configured_from(path):
    """Kills whatever runs on a config file at or below path, and its children."""
    while pids := configured_from(path):
        end(pids + [child for pid in pids for child in children(pid)])


class Daemon:
    """A child process in the private network namespace whose messages are kept."""

    def __init__(self, command, stdout=None, **popen):
        require_namespace()
        self.command = [str(word) for word in command]
        self._log = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL,
                                        stdout=stdout or self._log, stderr=self._log, **popen)

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        """What it has written to standard error so far (and to standard output, unless piped)."""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), size, 0).decode(errors="replace")

    def wait_until(self, condition, what):
        """Like wait_for, but fails at once if the process fails."""
        def check():
            assert not self.process.poll(), f"{self.command[0]} failed:\n{self.log}"
            return condition()

        return wait_for(check, what)

    def stop(self, signal_number=signal.SIGTERM):
        """Signals the process, waits for it and returns its exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(timeout=15)

    def close(self):
        """Ends it for certain, and prints its messages for pytest to show after a failure."""
        if self.process.poll() is None:
            end([self.pid] + children(self.pid))
        self.process.wait()
        print(f"--- {' '.join(self.command)}\n{self.log[-4000:]}")
        self._log.close()
        if self.process.stdout:
            self.process.stdout.close()
