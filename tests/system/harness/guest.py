"""Runs a shell script in an arm64 QEMU guest, whose PMU is emulated and whose kernel is real."""

import base64
import gzip
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from .ganglia import gmond_conf, module_block
from .initramfs import SYSROOT, write_initramfs
from .paths import GUEST, SOURCE, require_program

MODULE = "/opt/perfgauge/lib/ganglia/modperfgauge.so"
CONFIG = "/etc/perfgauge/perfgauge.conf"
GMOND_PORT = 8649  # as in tests/guest/helpers.sh


def guest_gmond_conf(block):
    """Returns a gmond.conf for the guest. Its timers are long, as a site's are."""
    return gmond_conf(GMOND_PORT, block, heartbeat=20, send_metadata_interval=0,
                      cleanup_threshold=300)


def _standard_files():
    return {
        "/init": SOURCE / "tests/guest/init",
        "/helpers.sh": SOURCE / "tests/guest/helpers.sh",
        "/bin/busybox": SYSROOT / "bin/busybox",
        "/lib/ld-linux-aarch64.so.1": SYSROOT / "lib/ld-linux-aarch64.so.1",
        # glibc loads it by name when a thread exits.
        "/lib/libgcc_s.so.1": SYSROOT / "lib/aarch64-linux-gnu/libgcc_s.so.1",
        "/usr/sbin/gmond": SYSROOT / "usr/sbin/gmond",
        "/opt/perfgauge": GUEST / "product",
        "/opt/loads": GUEST / "build/tests/loads",
        "/etc/passwd": "root:x:0:0::/:/bin/sh\nganglia:x:100:100::/:/bin/false\n"
                       "nobody:x:65534:65534::/:/bin/sh\n",
        "/etc/group": "root:x:0:\nganglia:x:100:\nnogroup:x:65534:\n",
        "/etc/hosts": "127.0.0.1 localhost guest\n",
        "/etc/gmond.conf": guest_gmond_conf(module_block(MODULE, CONFIG, 10, 60)),
    }


def _boot(initramfs, cpu, smp, shift, timeout):
    icount = [] if shift is None else ["-icount", f"shift={shift},sleep=off"]
    command = [require_program("qemu-system-aarch64"), "-M", "virt", "-accel", "tcg", *icount,
               "-cpu", cpu, "-smp", str(smp), "-m", "512", "-nic", "none", "-no-reboot",
               "-display", "none", "-monitor", "none", "-serial", "stdio",
               "-kernel", GUEST / "vmlinuz", "-initrd", initramfs,
               "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests"]
    try:
        console = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                 stderr=subprocess.STDOUT, timeout=timeout).stdout
    except subprocess.TimeoutExpired as expired:
        console = (expired.stdout or b"") + f"\n(QEMU was killed after {timeout} s)".encode()
    return console.decode(errors="replace").replace("\r", "")


def _parse_console(console):
    output = re.compile(r"@@output (.+?)\n(.*?)@@end\n", re.DOTALL)
    messages = output.sub("", console)
    print(f"--- the guest's console\n{messages}")
    assert "@@status 0\n" in messages, f"the guest's script failed:\n{messages}"
    return {name: gzip.decompress(base64.b64decode(text)) for name, text in output.findall(console)}


def run_guest(script, config="", files=None, cpu="neoverse-n1", smp=1, shift=1, timeout=180):
    """Boots a guest, runs script as root under `sh -eu`, and returns {name: bytes} of the files
    that the script left in its working folder. A script that fails fails the test.

    The script has busybox, perfgauge, gmond, the loads and tests/guest/helpers.sh.
    `config` is the text of perfgauge.conf, at its default path.
    `files` adds or replaces files: {path in the guest: text or Path}.
    An instruction takes 2**shift cycles of 1 ns; with shift=None there is no instruction counter.
    """
    if not (GUEST / "product").exists():
        pytest.skip("the guest is not built; run scripts/guest")
    files = {**_standard_files(), "/test.sh": script, CONFIG: config, **(files or {})}
    with tempfile.TemporaryDirectory(prefix="pg-guest-") as folder:
        initramfs = write_initramfs(Path(folder) / "root", files)
        return _parse_console(_boot(initramfs, cpu, smp, shift, timeout))
