"""The guest's root file system: arm64 programs, the libraries that they need, and text files."""

import re
import shutil
import subprocess
from pathlib import Path

from .paths import GUEST, require_program
from .product import run

SYSROOT = GUEST / "sysroot"
LIBRARY_FOLDERS = ("lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib")


def _is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _needed_libraries(files):
    dynamic = run([require_program("readelf"), "--dynamic", *files], env={"LC_ALL": "C"}).stdout
    return set(re.findall(r"Shared library: \[(.+)\]", dynamic))


def _find_library(name):
    found = [path for folder in LIBRARY_FOLDERS if (path := SYSROOT / folder / name).exists()]
    assert found, f"the guest needs {name}, which is not in {SYSROOT}"
    return found[0]


def _add_libraries(root):
    files = [path for path in root.rglob("*") if path.is_file() and _is_elf(path)]
    while missing := [name for name in _needed_libraries(files) | {"libpfm.so.4"}
                      if not (root / "lib" / name).exists()]:
        files = [shutil.copy(_find_library(name), root / "lib" / name) for name in missing]


def _add(target, content):
    target.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, Path):
        target.write_text(content)
    elif content.is_dir():
        shutil.copytree(content, target, dirs_exist_ok=True)
    else:
        shutil.copy(content, target)


def write_initramfs(root, files):
    """Fills the new folder root and returns the path of its archive.

    `files` maps each path in the guest to its text, or to the Path of a file or folder to copy.
    """
    for folder in ("bin", "dev", "lib", "out", "proc", "run", "sys", "tmp", "var/lib"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "bin/sh").symlink_to("busybox")
    for name, content in files.items():
        _add(root / name.lstrip("/"), content)
    _add_libraries(root)

    archive = root.with_suffix(".cpio")
    names = b"\0".join(bytes(path.relative_to(root)) for path in sorted(root.rglob("*")))
    subprocess.run([require_program("cpio"), "--create", "--null", "--format=newc", "--owner=0:0",
                    "--quiet", "-O", archive], input=names, cwd=root, check=True)
    return archive
