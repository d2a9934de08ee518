"""The JDKs that the tests run on, the programs of tests/loads/java, and their stacks."""

import collections
import os
import re
from pathlib import Path

import pytest

from .paths import SOURCE
from .pprof import Pprof
from .process import Daemon
from .product import run

LOADS = SOURCE / "tests/loads/java"
OLDEST, CURRENT = 17, 25
# scripts/test --all puts conda-forge's JDK here if none is installed.
FETCHED = SOURCE / "build/jdk/lib/jvm"
# A JVM that is killed would leave its counters in /tmp.
SMALL = ["-Xmx96m", "-XX:+PerfDisableSharedMem"]


def version_of(home):
    """The major version of the JDK in a folder, or None if that holds none."""
    if not (home / "bin/javac").exists() or not (home / "release").exists():
        return None
    found = re.search(r'^JAVA_VERSION="(\d+)', (home / "release").read_text(), re.MULTILINE)
    return found and int(found[1])


def homes():
    """(version, folder or None): those of PERFGAUGE_TEST_JDKS, else the oldest and the current."""
    if named := [Path(name) for name in os.environ.get("PERFGAUGE_TEST_JDKS", "").split(":")
                 if name]:
        for home in named:
            assert version_of(home), f"PERFGAUGE_TEST_JDKS names {home}, which holds no JDK"
        return [(version_of(home), home.resolve()) for home in named]
    found = {version_of(home): home.resolve()
             for home in [FETCHED, *sorted(Path("/usr/lib/jvm").glob("*"))]}
    return [(version, found.get(version)) for version in (OLDEST, CURRENT)]


def parameters():
    """The values of the `jdk` fixture. All but the first make a test slow."""
    return [pytest.param(each, id=f"jdk{each[0]}", marks=[pytest.mark.slow] if index else [])
            for index, each in enumerate(homes())]


class Classes:
    """The loads, each compiled when it is first wanted, for every JDK at once."""

    def __init__(self, folder):
        self.folder = folder

    def of(self, load, home):
        """Returns the class path and the main class of tests/loads/java/LOAD.java."""
        source, classes = LOADS / f"{load}.java", self.folder / load
        if not classes.exists():
            partial = self.folder / f"{load}.partial"
            run([home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
                 "-J-XX:-UsePerfData", "-proc:none", "-encoding", "UTF-8", "--release", OLDEST,
                 "-d", partial, source])
            partial.rename(classes)
        package = re.search(r"^package ([\w.]+);", source.read_text(), re.MULTILINE)
        return classes, f"{package[1]}.{load}" if package else load


class Jdk:
    """One JDK. What it starts ends with the test."""

    def __init__(self, version, home, classes):
        if home is None:
            pytest.skip(f"JDK {version} is not installed; run scripts/test --all with micromamba "
                        "on the PATH, or name the JDKs in PERFGAUGE_TEST_JDKS")
        self.version, self.home, self._classes = version, home, classes
        self._started = []

    def tool(self, name):
        return self.home / "bin" / name

    def command(self, load, *arguments, options=()):
        """The words that run a load. `options` are the JVM's."""
        classes, main = self._classes.of(load, self.home)
        return [str(word) for word in
                (self.tool("java"), *SMALL, *options, "-cp", classes, main, *arguments)]

    def start(self, load, *arguments, options=(), wrapper=(), ready="ready", **popen):
        """Returns a Daemon, once the load has printed `ready` (at once if that is None)."""
        jvm = Daemon([*wrapper, *self.command(load, *arguments, options=options)], **popen)
        self._started.append(jvm)
        if ready:
            jvm.wait_until(lambda: ready in jvm.log, f"{load} to print '{ready}'")
        return jvm

    def close(self):
        for jvm in self._started:
            jvm.close()


class Stacks(collections.Counter):
    """Samples by stack. A stack is a line of `BINARY:FUNCTION;`, from its root."""

    @classmethod
    def export(cls, product, folder, *source):
        """What `perfgauge export SOURCE` gives; nothing if there is no such data."""
        stacks, path = cls(), folder / "stacks.pb.gz"
        if product.run("export", *source, "--format", "pprof", "-o", path, status=None).returncode:
            return stacks
        for sample in Pprof(path).samples:
            frames = zip(sample.binaries, sample.functions)
            stacks["".join(f"{binary}:{name};" for binary, name in frames)] += sample.values[0]
        return stacks

    def having(self, pattern):
        return Stacks({stack: count for stack, count in self.items() if re.search(pattern, stack)})

    def lacking(self, pattern):
        return Stacks(self - self.having(pattern))

    def assert_share(self, pattern, least, samples=20):
        """There are that many samples, and at least that share of them match the pattern."""
        others = self.lacking(pattern)
        print(f"{self.total() - others.total()} of {self.total()} samples match {pattern[:60]}")
        if self.total() < samples:
            pytest.fail(f"only {self.total()} samples: {self}")
        if others.total() > (1 - least) * self.total():
            pytest.fail(f"{others.total()} of {self.total()} samples do not match: {others}")

    def __repr__(self):
        return "".join(f"\n{count:6} {stack[:200]} ... {stack[-300:]}"
                       if len(stack) >= 500 else f"\n{count:6} {stack}"
                       for stack, count in self.most_common(5))


def is_hot(method):
    """A condition for Agent.window_where()."""
    return lambda window: any(row["binary"] == "[java]" and row["function"].endswith(method)
                              for row in window["hot"])


def diagnosis(product, config, pid):
    """What `perfgauge doctor` says of a JVM."""
    checks = product.json("doctor", "-c", config, status=None)["checks"]
    check, = (each for each in checks
              if each["name"] == "java" and re.search(rf"\b{pid}\b", each["detail"]))
    return check


def record(product, folder, *subject, **options):
    """Runs `perfgauge record SUBJECT` into folder/java.pgr, and returns its Stacks."""
    product.run("record", "-o", folder / "java.pgr", *subject, cwd=folder, **options)
    return Stacks.export(product, folder, folder / "java.pgr")
