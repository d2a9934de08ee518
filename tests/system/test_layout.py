"""Includes point the way that the architecture says."""

import re

import pytest

from harness.paths import SOURCE

pytestmark = pytest.mark.busy_ok

FOUNDATION = {"base", "host", "model"}
NOT_PRODUCT = {"tests", "bench", "build", "scripts"}
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


def source_folders(root):
    return {path.name for path in root.iterdir()
            if path.name not in NOT_PRODUCT and any(path.glob("*.[ch]"))}


def may_include(folder, folders):
    others = {"base": set(), "host": {"base"}, "model": {"base"},
              "agent": folders - {"cli", "gmond_module"}, "cli": folders - {"gmond_module"}}
    return {folder} | others.get(folder, FOUNDATION)


def wrong_includes(root):
    folders = source_folders(root)
    for folder in sorted(folders):
        for path in sorted((root / folder).rglob("*.[ch]")):
            for bracket, header in INCLUDE.findall(path.read_text()):
                parts = header.split("/")
                if bracket == "<" and parts[0] not in folders:
                    continue
                if parts[0] not in may_include(folder, folders) or ".." in parts:
                    yield f"{path.relative_to(root)} includes {header}"


def test_includes_are_root_relative_and_point_downwards():
    assert source_folders(SOURCE) >= FOUNDATION
    assert list(wrong_includes(SOURCE)) == []


def test_a_verb_includes_only_its_own_headers_and_the_shared_ones():
    for path in (SOURCE / "cli").rglob("*.[ch]"):
        own = path.relative_to(SOURCE).parts[1]
        for _, header in INCLUDE.findall(path.read_text()):
            if header.startswith("cli/"):
                assert header.split("/")[1] in {own, "shared"}, f"{path} includes {header}"


@pytest.mark.parametrize("folder, include, allowed", [
    ("base", '"host/a.h"', False),
    ("base", '"base/a.h"', True),
    ("base", '"a.h"', False),
    ("base", "<sys/mman.h>", True),
    ("host", '"model/a.h"', False),
    ("statsd", '"model/a.h"', True),
    ("statsd", '"agent/a.h"', False),
    ("statsd", "<agent/a.h>", False),
    ("statsd", '"base/../agent/a.h"', False),
    ("agent", '"statsd/a.h"', True),
    ("agent", '"cli/a.h"', False),
    ("cli", '"agent/a.h"', True),
    ("cli", '"gmond_module/a.h"', False),
])
def test_the_rule_itself(tmp_path, folder, include, allowed):
    for name in FOUNDATION | {"statsd", "agent", "cli", "gmond_module"}:
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.h").touch()
    (tmp_path / folder / "b.c").write_text(f"#include {include}\n")
    assert (list(wrong_includes(tmp_path)) == []) == allowed
