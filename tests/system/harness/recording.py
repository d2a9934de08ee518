"""A user of `perfgauge record`."""

import collections
import json
import os
import subprocess

import pytest

from .process import children, end
from .product import run
from .users import PARANOID

PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


class User:
    """Runs the product and its loads as one user, in a folder that all may write."""

    sampling = []  # the options of the recorders that it starts
    summary_form = ["--json"]  # and of those that it attaches

    def __init__(self, prefix, product, folder):
        if os.geteuid() != 0 or PARANOID > 2:
            pytest.skip("needs root, and perf events for users")
        folder.chmod(0o777)
        self.prefix, self.product, self.folder = prefix, product, folder
        self.file = folder / "out.pgr"
        self.started = []

    def start(self, *command):
        self.started.append(subprocess.Popen([*self.prefix, *map(str, command)], cwd=self.folder,
                                             start_new_session=True, **PIPES))
        return self.started[-1]

    def start_recorder(self, *arguments):
        return self.start(self.product.binary, "record", "-o", self.file, *self.sampling,
                          *arguments)

    def attach(self, *arguments):
        recorder = self.start_recorder(*self.summary_form, *arguments)
        said = ""
        while "recording;" not in said:
            said += (line := recorder.stderr.readline())
            assert line, said
        return recorder

    def run(self, *arguments, **options):
        return run([*self.prefix, self.product.binary, *arguments], cwd=self.folder, **options)

    def record(self, *arguments, **options):
        """Returns the summary."""
        result = self.run("record", "-o", self.file, "--json", *arguments, **options)
        return json.loads(result.stdout.splitlines()[-1])

    def samples(self, *options):
        """Reads the file, and returns the samples by function."""
        found = collections.Counter()
        for row in self.product.json("top", self.file, "--limit", 1000, *options)["hot"]:
            found[row["function"]] += row["samples"]
        return found

    def close(self):
        for process in self.started:
            if process.poll() is None:
                end([process.pid] + children(process.pid))
            process.communicate()
