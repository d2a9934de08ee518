"""A clean Debian 12 from scripts/clean-root: entered by chroot, or booted in QEMU."""

import base64
import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from .ganglia import gmond_conf
from .ganglia_xml import parse_metrics
from .network import require_namespace
from .paths import BUILD, SOURCE, require_program
from .process import Daemon
from .product import run

CLEAN_ROOT = SOURCE / "build/clean-root"
ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive", "LC_ALL=C"]
APT = "apt-get -qq -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io --yes"

# The mounts are private to each command, so that none is left when the folder is removed.
ENTER = """
mount -t proc proc "$0/proc"
mount --rbind -o ro /sys "$0/sys"
mount --bind -o ro "$1" "$0/pool"
shift
exec chroot "$0" env -i "$@"
"""

# Takes a script a line, and answers with a line of its output and its status.
GUEST_SHELL = """#!/bin/bash
exec <>/dev/ttyS1 >&0
stty raw -echo
echo ready
while read -r script; do
    env -i {} bash -ec "$(base64 -d <<<"$script")" </dev/null >/run/output 2>&1
    status=$?
    echo "$status $(base64 -w0 /run/output)"
done
""".format(" ".join(ENVIRONMENT))


class System:
    """What a Root and a Guest share. Each has run(script, status=0), which returns the output."""

    def json(self, script):
        return json.loads(self.run(f"{script} --json 2>/dev/null"))

    def write(self, path, text):
        self.run(f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} >{path}')

    def install(self, *packages):
        return self.run(f"{APT} --no-install-recommends install {' '.join(packages)}")

    def install_quietly(self, *packages):
        """Installs without starting the packages' services on their stock configs."""
        self.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")
        self.run("chmod +x /usr/sbin/policy-rc.d")
        self.install(*packages)
        self.run("rm /usr/sbin/policy-rc.d")

    def install_gmond(self, port, *others):
        """Installs gmond, and keeps of its config only the line that reads conf.d."""
        self.install_quietly("ganglia-monitor", *others)
        include = self.run("grep ^include /etc/ganglia/gmond.conf")
        self.write("/etc/ganglia/gmond.conf", gmond_conf(port, include, daemonize=True))
        self.gmond_port = port

    def metrics(self):
        """Returns {name: value} of gmond's XML, or {} while it does not listen."""
        xml = self.run(f"cat </dev/tcp/127.0.0.1/{self.gmond_port}", status=None)
        metrics = parse_metrics(xml.encode()) if xml.startswith("<?xml") else {}
        return {name: metric.value for name, metric in metrics.items() if not metric.expired}


class Root(System):
    """The minimal system, unpacked in `folder`. Its apt knows only the pool."""

    def __init__(self, folder):
        require_namespace()
        if not (CLEAN_ROOT / "packages").exists():
            pytest.skip("there is no clean root; run scripts/clean-root")
        self.folder = folder
        (folder / "pool").mkdir(parents=True)
        run(["tar", "--extract", "--numeric-owner", "-f", CLEAN_ROOT / "root.tar", "-C", folder])
        self.write("/etc/apt/sources.list", "deb [trusted=yes] file:/pool ./\n")
        self.write("/etc/hosts", "127.0.0.1 localhost\n")
        self.run("apt-get -qq update")

    def command(self, script):
        return ["unshare", "--mount", "sh", "-ec", ENTER, self.folder, CLEAN_ROOT / "pool",
                *ENVIRONMENT, "bash", "-ec", f"exec 2>&1; {script}"]

    def run(self, script, status=0):
        return run(self.command(script), status, timeout=300, stdin=subprocess.DEVNULL).stdout

    def path(self, inside):
        return self.folder / inside.lstrip("/")

    def copy_in(self, source, inside):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.path(inside))
        return inside

    def processes(self):
        """Returns the pids of all that runs in it."""
        found = []
        for link in Path("/proc").glob("[0-9]*/root"):
            with contextlib.suppress(OSError):
                if link.samefile(self.folder):
                    found.append(int(link.parent.name))
        return found


class Guest(System):
    """A Root with systemd, booted on Debian's kernel. It has no network device."""

    def __init__(self, root):
        if root.run("dpkg --print-architecture").strip() != "amd64":
            pytest.skip("the guest with systemd is amd64")
        root.write("/usr/local/sbin/shell", GUEST_SHELL)
        root.write("/etc/systemd/system/shell.service",
                   "[Unit]\nAfter=multi-user.target\n[Service]\n"
                   "ExecStart=bash /usr/local/sbin/shell\n[Install]\nWantedBy=multi-user.target\n")
        root.run("systemctl enable shell; systemctl mask getty.target timers.target ldconfig "
                 "systemd-logind systemd-random-seed e2scrub_reap; systemd-machine-id-setup")
        image = root.folder.with_suffix(".ext4")
        run([require_program("mkfs.ext4"), "-q", "-d", root.folder, image, "1G"])
        self.gmond_port = getattr(root, "gmond_port", None)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._qemu = Daemon(self._command(image, theirs.fileno()), pass_fds=[theirs.fileno()])
            ours.settimeout(300)
            self._line = ours.makefile("rwb")

    @staticmethod
    def _command(image, shell_fd):
        # NVMe and ext4 are built into Debian's cloud kernel, so it needs no initrd.
        return [require_program("qemu-system-x86_64"), "-accel", "tcg", "-m", "1024",
                "-icount", "shift=2",  # busy time is the guest's own, however slow the host is
                "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
                "-serial", "stdio", "-chardev", f"socket,id=shell,fd={shell_fd}",
                "-serial", "chardev:shell",
                "-drive", f"file={image},if=none,id=root,format=raw,cache=unsafe",
                "-device", "nvme,drive=root,serial=root", "-kernel", CLEAN_ROOT / "vmlinuz",
                "-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 "
                           "cryptomgr.notests mitigations=off no_timer_check "
                           "init=/lib/systemd/systemd systemd.unit=multi-user.target"]

    def wait_for_boot(self):
        assert self._line.readline().endswith(b"ready\n"), self._qemu.log

    def run(self, script, status=0):
        self._line.write(base64.b64encode(script.encode()) + b"\n")
        self._line.flush()
        ended, _, text = self._line.readline().partition(b" ")
        output = base64.b64decode(text).decode(errors="replace")
        assert status in (None, int(ended)), f"{script} ended with {int(ended)}:\n{output}"
        return output

    def unit(self, name, key):
        """Returns a property of a unit, such as ActiveState."""
        return self.run(f"systemctl show --value -p {key} {name}").strip()

    def close(self):
        self._qemu.close()
        self._line.close()


def build_package(folder):
    """Packs the build under test under a strict umask. Returns the file."""
    # For Makefiles, cpack would first run make: as root, and beside other tests.
    run([require_program("cpack"), "-G", "DEB", "-B", folder, "-D", "CPACK_CMAKE_GENERATOR=Ninja"],
        cwd=BUILD, umask=0o077, timeout=600)
    owner = BUILD.stat()
    os.chown(BUILD / "install_manifest.txt", owner.st_uid, owner.st_gid)
    package, = folder.glob("*.deb")
    return package


def next_release(package):
    """Returns a copy of the package that has a higher version."""
    tree = package.with_name("next")
    run(["dpkg-deb", "--raw-extract", package, tree])
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>.1", control.read_text()))
    run(["dpkg-deb", "-Znone", "--build", tree, tree.with_suffix(".deb")])
    return tree.with_suffix(".deb")
