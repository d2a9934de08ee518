"""What commands really used, by getrusage: the truth that jobs are held against."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from .product import Loads, run


def kernel_faults():
    """The page faults of the whole node since it booted."""
    return int(Path("/proc/vmstat").read_text().split("\npgfault ")[1].split()[0])


class Usage(NamedTuple):
    """The first two fields are named after the metrics."""

    cpu_seconds: float
    page_faults: int
    stolen_seconds: float  # at most, from the whole machine while the command ran


def usage_in(output, parts=1):
    """Adds up the `parts` lines that the load `accounted` has printed. One run spans the others."""
    lines = re.findall(r"^accounted (\S+) (\d+) (\S+)$", output, re.MULTILINE)
    assert len(lines) == parts, f"not {parts} accounts in:\n{output}"
    cpu, faults, stolen = zip(*lines)
    return Usage(sum(map(float, cpu)), sum(map(int, faults)), max(map(float, stolen)))


class Overcharged(AssertionError):
    """A job has more than it used. Such a test is tried again; docs/testing.md says why."""


class Amount:
    """Equals what lies in a range. Comparing it with more than that raises Overcharged."""

    def __init__(self, least, most):
        self.least, self.most = least, most

    def __eq__(self, found):
        if found is None:
            return False
        if found > self.most:
            raise Overcharged(f"{found} is above {self}")
        return found >= self.least

    def __repr__(self):
        return f"{self.least:g} to {self.most:g}"


def as_charged(used, rel, least_slack=0):
    """Equals a job's count, within a share of what it used."""
    slack = max(rel * used, least_slack)
    return Amount(used - slack, used + slack)


def as_perf_counts(cpu_seconds, stolen_seconds, slack_seconds=None):
    """Equals what perf may rightly give for a CPU time, as it counts stolen time as used.

    The slack, on either side, is 3% unless it is given.
    """
    slack_seconds = 0.03 * cpu_seconds if slack_seconds is None else slack_seconds
    return Amount(cpu_seconds - slack_seconds, cpu_seconds + stolen_seconds + slack_seconds)


class StolenTime:
    """What a hypervisor takes from this machine from now on, for work outside `accounted`."""

    def __init__(self):
        self._ticks_before = self._ticks()

    @staticmethod
    def _ticks():
        return int(Path("/proc/stat").read_text().split()[8])

    def most_seconds(self):
        """The kernel rounds down to a tick, so up to one more may be hidden."""
        ticks = self._ticks()
        return (ticks - self._ticks_before + 1) / os.sysconf("SC_CLK_TCK") if ticks else 0


class Shell:
    """A shell that stays until it is closed, and runs what it is given."""

    def __init__(self, command, environment):
        self._process = subprocess.Popen(command, env=environment, cwd="/", text=True, bufsize=1,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.do("true")

    def do(self, line):
        self._process.stdin.write(f"{line}; echo $?\n")
        assert self._process.stdout.readline() == "0\n", f"{line} failed"

    def close(self):
        if self._process.returncode is None:
            self._process.communicate(timeout=20)


class Runner:
    """Runs commands in cgroups. It copies the loads to `folder`, so that any user has them."""

    def __init__(self, folder):
        for name in ("accounted", "faults", "spin"):
            shutil.copy(Loads().path(name), folder)
        self.accounted = folder / "accounted"
        # The tests may themselves be some scheduler's job.
        self.environment = {"PATH": f"{folder}:/usr/bin:/bin"}

    def command(self, folder, script, uid=None, is_born_there=False):
        """The words that run `script`, which is split as a shell would, in a cgroup or in None."""
        place = ["-b" if is_born_there else "-e", folder] if folder else []
        user = [] if uid is None else ["-u", uid]
        return [str(word) for word in (self.accounted, *place, *user, *shlex.split(script))]

    def run(self, folder, script, **options):
        """Runs command(folder, script, ...) and its orphans to their end. Returns their Usage."""
        return usage_in(run(self.command(folder, script, **options), cwd="/",
                            env=self.environment).stderr)

    def shell(self, folder, **options):
        """Returns a Shell in that cgroup."""
        return Shell(self.command(folder, "sh", **options), self.environment)
