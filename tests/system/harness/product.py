"""The product as installed, and the load programs that plant known answers."""

import json
import os
import subprocess

from .paths import BUILD


def run(command, status=0, timeout=60, **options):
    """Runs a command and returns its CompletedProcess. Asserts the status unless that is None."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace",
                            timeout=timeout, **options)
    assert status in (None, result.returncode), (
        f"{words} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


class Product:
    """The build under test, installed below a prefix that any user can read."""

    def __init__(self, prefix):
        run(["cmake", "--install", BUILD, "--prefix", prefix], umask=0o022)
        owner = BUILD.stat()
        if os.geteuid() == 0:
            os.chown(BUILD / "install_manifest.txt", owner.st_uid, owner.st_gid)
        self.prefix = prefix
        self.binary = prefix / "bin/perfgauge"
        self.module = prefix / "lib/ganglia/modperfgauge.so"

    def run(self, *arguments, **options):
        """Runs `perfgauge ARGUMENTS`; see run() for the options."""
        return run([self.binary, *arguments], **options)

    def json(self, *arguments, **options):
        """Runs `perfgauge ARGUMENTS --json` and returns what it printed, parsed."""
        return json.loads(self.run(*arguments, "--json", **options).stdout)


class Loads:
    """The programs built from tests/loads, by name."""

    def __init__(self):
        self._started = []

    def path(self, name):
        path = BUILD / "tests/loads" / name
        assert path.exists(), f"{path} is missing; build the CMake target `loads`"
        return path

    def run(self, name, *arguments, **options):
        """Runs a load to its end; see run() for the options."""
        return run([self.path(name), *arguments], **options)

    def start(self, name, *arguments, **popen):
        """Starts a load and returns its Popen. It is killed when the test ends."""
        self._started.append(subprocess.Popen([self.path(name), *map(str, arguments)], **popen))
        return self._started[-1]

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
