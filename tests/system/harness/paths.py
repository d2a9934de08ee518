"""Where the sources, the build under test and the fetched test tools are."""

import os
import shutil
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PERFGAUGE_BUILD", SOURCE / "build")).resolve()
# scripts/test puts these in place, whichever build is under test.
STATSD = SOURCE / "build/npm/node_modules/statsd"
GANGLIA_WEB = SOURCE / "build/ganglia-web"
GUEST = SOURCE / "build/guest"


def require_program(name):
    """Returns the absolute path of a program, or skips the test."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if path is None:
        pytest.skip(f"{name} is not installed; run scripts/deps")
    return path
