"""What a kubelet and its runtime would make of the shipped manifest, from unshare and setpriv.

No seccomp filter, security module or resource limit is applied.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

from .paths import require_program
from .process import Daemon, children
from .product import run

NODE_NAME = "worker-7.example"
POD_ADDRESS = "192.0.2.10"  # on the loopback of the pod's own network namespace
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What containerd hides, of the things that an agent might want.
MASKED = ["/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/timer_list",
          "/proc/sched_debug", "/proc/interrupts"]
FETCH = """import http.client, sys
client = http.client.HTTPConnection(sys.argv[1], int(sys.argv[2]), timeout=10)
client.request("GET", sys.argv[3])
reply = client.getresponse()
print(reply.status, reply.read().decode())"""


def libraries_of(program):
    """With the one that perfgauge loads as it runs."""
    loaded = {"LD_PRELOAD": "libpfm.so.4"} if Path(program).name == "perfgauge" else {}
    listing = run(["ldd", program], env=loaded).stdout
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def install(root, program, path):
    """Copies a program into a root, with the libraries that it needs."""
    for source, target in [(program, path), *((name, name) for name in libraries_of(program))]:
        copy = root / str(target).lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            shutil.copy(source, copy)


def make_root(root):
    """An image that has only what `enter` runs in it."""
    for name in "umount", "setpriv":
        install(root, require_program(name), f"/usr/bin/{name}")
    for name in "old", "proc", "sys", "dev":
        (root / name).mkdir()
    (root / "dev/null").touch()
    return root


def sh(*words):
    return shlex.join(map(str, words))


def enter(root, mounts, command, is_read_only=True):
    """A script that makes `root` the root of its mount namespace, and executes the command."""
    return "\n".join([
        sh("mount", "--bind", root, root),
        sh("mount", "-t", "proc", "proc", root / "proc"),
        sh("mount", "--bind", "/dev/null", root / "dev/null"),
        *mounts,
        sh("mount", "-o", "remount,bind,ro", root) if is_read_only else "",
        sh("cd", root), "pivot_root . old", "umount -l /old", "cd /", sh("exec", *command)])


def start_in(cgroup, script, namespaces, environment):
    placed = f'echo 0 >{sh(cgroup / "cgroup.procs")}; exec unshare --cgroup sh -ec "$0"'
    # The limit is the kernel's old default, which many runtimes still pass on.
    return Daemon(["prlimit", "--memlock=65536", "unshare", "--mount", "--propagation=private",
                   *namespaces, "sh", "-ec", placed, script], env=environment)


class Manifest:
    """The installed files of conf/kubernetes. A test may change what they say."""

    def __init__(self, product):
        import yaml  # only the slow tests need it
        folder = product.prefix / "share/perfgauge/kubernetes"
        self.objects = {item["kind"]: item
                        for item in yaml.safe_load_all((folder / "perfgauge.yaml").read_text())}
        self.pod = self.objects["DaemonSet"]["spec"]["template"]["spec"]
        [self.container] = self.pod["containers"]
        self.security = self.container["securityContext"]
        self.files = self.objects["ConfigMap"]["data"]
        text = (folder / "Containerfile").read_text().replace("\\\n", " ")
        self.stages = re.split(r"^FROM .*$", text, flags=re.MULTILINE)[1:]

    def instruction(self, name):
        """What follows each such instruction in the last stage."""
        return re.findall(rf"^{name} (.*)$", self.stages[-1], re.MULTILINE)

    def packages(self, stage):
        return re.search(r"--no-install-recommends ([^&\n]*)", self.stages[stage])[1].split()

    def command(self):
        [entrypoint] = self.instruction("ENTRYPOINT")
        return self.container.get("command", json.loads(entrypoint)) + self.container["args"]

    def port(self, name):
        return {port["name"]: port["containerPort"] for port in self.container["ports"]}[name]

    def drop_volume(self, name):
        """Takes away a mount, and the line of the config that names it."""
        [mount] = [item for item in self.container["volumeMounts"] if item["name"] == name]
        self.container["volumeMounts"].remove(mount)
        self.files["perfgauge.conf"] = re.sub(rf'.*"{mount["mountPath"]}"\n', "",
                                              self.files["perfgauge.conf"])

    def setpriv(self):
        capabilities = self.security["capabilities"]
        assert capabilities["drop"] == ["ALL"] and not self.security["privileged"]
        kept = "".join(f",+{name.lower()}" for name in capabilities["add"])
        return ["setpriv", f"--bounding-set=-all{kept}", "--inh-caps=-all", "--clear-groups",
                f"--reuid={self.security['runAsUser']}", f"--regid={self.security['runAsGroup']}",
                *([] if self.security["allowPrivilegeEscalation"] else ["--no-new-privs"])]

    def environment(self):
        fields = {"spec.nodeName": NODE_NAME, "status.podIP": POD_ADDRESS}
        return {"PATH": PATH, "HOSTNAME": "perfgauge-x7k2p", "KUBERNETES_SERVICE_HOST": "unused",
                **{item["name"]: item.get("value") or
                   fields[item["valueFrom"]["fieldRef"]["fieldPath"]]
                   for item in self.container["env"]}}


class Kubelet:
    """A node's pods, below Cgroups of the test's own."""

    def __init__(self, folder, cgroups):
        self.folder = folder
        self.cgroups = cgroups
        for name in "pods", "tracing":
            (folder / name).mkdir()
        (folder / "passwd").write_text("root:x:0:0::/:/bin/sh\nann:x:4321:4321::/:/bin/sh\n")
        mount = cgroups.top.parent
        self.host_paths = {
            "/proc": Path("/proc"), "/sys": Path("/sys"),
            "/sys/fs/cgroup": mount if cgroups.version == 2 else mount.parent,
            "/sys/kernel/tracing": folder / "tracing", "/var/log/pods": folder / "pods",
            "/etc/passwd": folder / "passwd"}
        self.has_tracefs = True

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o755)
        return folder

    def admit(self, namespace, name):
        """Returns a new pod's UID, and the cgroup of its container."""
        uid = str(uuid.uuid4())
        (self.folder / "pods" / f"{namespace}_{name}_{uid}").mkdir()
        return uid, self.cgroups.make(
            "kubepods.slice/kubepods-burstable.slice/"
            f"kubepods-burstable-pod{uid.replace('-', '_')}.slice/"
            f"cri-containerd-{os.urandom(32).hex()}.scope")

    def start(self, root, cgroup, *command):
        """Starts a user's container, as uid 4321 and with every namespace of its own."""
        user = ["setpriv", "--reuid=4321", "--regid=4321", "--clear-groups", "--pdeathsig=KILL"]
        return start_in(cgroup, enter(root, [], [*user, *command], is_read_only=False),
                        ["--net", "--uts", "--ipc", "--pid", "--kill-child"], {"PATH": PATH})


class AgentPod:
    """The DaemonSet's pod. `settings` are added to the ConfigMap's."""

    def __init__(self, product, manifest, kubelet, settings=""):
        self.manifest = manifest
        self._kubelet = kubelet
        self._root = self._make_image(product)
        self._config = kubelet.new_folder()
        self.write_config(settings)
        self.uid, cgroup = kubelet.admit("perfgauge", "perfgauge-x7k2p")
        self._namespaces = ["--uts"] + [
            flag for key, flag in [("hostNetwork", "--net"), ("hostIPC", "--ipc"),
                                   ("hostPID", "--pid")] if not manifest.pod.get(key)]
        assert "--net" in self._namespaces
        self._forks = ["--kill-child"] if "--pid" in self._namespaces else []
        script = enter(self._root, self._mounts(cgroup), manifest.setpriv() + manifest.command(),
                       manifest.security["readOnlyRootFilesystem"])
        self.daemon = start_in(cgroup, script, self._namespaces + self._forks,
                               manifest.environment())
        self.close = self.daemon.close

    def _make_image(self, product):
        root = make_root(self._kubelet.new_folder())
        for copy in self.manifest.instruction("COPY"):
            _, source, target = copy.split()
            if source.startswith("/staged/usr/local/"):
                shutil.copytree(product.prefix / source.removeprefix("/staged/usr/local/"),
                                root / target[1:])
        install(root, product.binary, self.manifest.command()[0])
        return root

    def write_config(self, settings):
        """As the kubelet does: each file is a link through ..data, which is swapped."""
        version = Path(tempfile.mkdtemp(prefix="..", dir=self._config))
        for name, text in self.manifest.files.items():
            (version / name).write_text(f"{text}interval = 1\n{settings}\n")
            if not (self._config / name).is_symlink():
                (self._config / name).symlink_to(f"..data/{name}")
        data = self._config / "..data"
        old = data.resolve() if data.exists() else None
        (self._config / "..new").symlink_to(version.name)
        (self._config / "..new").rename(data)
        if old:
            shutil.rmtree(old)

    def _source(self, volume):
        if "hostPath" in volume:
            return self._kubelet.host_paths[volume["hostPath"]["path"]]
        if "configMap" in volume:
            assert volume["configMap"]["name"] == (
                self.manifest.objects["ConfigMap"]["metadata"]["name"])
            return self._config
        assert "emptyDir" in volume
        return self._kubelet.new_folder()

    def _volume(self, mount):
        [volume] = [item for item in self.manifest.pod["volumes"] if item["name"] == mount["name"]]
        source, target = self._source(volume), self._root / mount["mountPath"][1:]
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir(exist_ok=True) if source.is_dir() else target.touch()
        yield sh("mount", "--rbind", source, target)
        if mount.get("readOnly"):
            below = ["--submounts"] if mount.get("recursiveReadOnly") else []
            yield (sh("findmnt", "-nro", "TARGET", *below, "--mountpoint", target) +
                   " | xargs -n1 mount -o remount,bind,ro")

    def _mounts(self, cgroup):
        root = self._root
        yield "hostname perfgauge-x7k2p"
        yield f"ip link set lo up; ip address add {POD_ADDRESS}/32 dev lo"
        if self._kubelet.has_tracefs:
            yield sh("mount", "-t", "tracefs", "tracefs", self._kubelet.folder / "tracing")
        yield sh("mount", "-t", "sysfs", "-o", "ro", "sysfs", root / "sys")
        yield sh("mount", "--bind", "-o", "ro", cgroup, root / "sys/fs/cgroup")
        yield sh("mount", "--bind", "-o", "ro", root / "proc/sys", root / "proc/sys")
        for path in filter(os.path.exists, MASKED):
            yield sh("mount", "--bind", "/dev/null", root / path[1:])
        for mount in self.manifest.container["volumeMounts"]:
            yield from self._volume(mount)

    @property
    def pid(self):
        """The agent's, once it runs."""
        pids = children(self.daemon.pid) if self._forks else [self.daemon.pid]
        return next((pid for pid in pids
                     if Path(f"/proc/{pid}/comm").read_text() == "perfgauge\n"), None)

    def exec(self, *command, **options):
        """kubectl exec. See product.run() for the options."""
        return run(["prlimit", "--memlock=65536", "nsenter", f"--target={self.pid}", "--mount",
                    "--cgroup", *self._namespaces, *self.manifest.setpriv(), *command],
                   env=self.manifest.environment(), stdin=subprocess.DEVNULL, **options)

    def ask(self, *arguments):
        """Runs a verb with --json in the pod. None if it printed nothing."""
        answer = self.exec("perfgauge", *arguments, "--json", status=None).stdout
        return json.loads(answer) if answer else None

    def get(self, path, port="metrics"):
        """Returns the status, 0 if nothing answers, and the body of a page at the pod's address."""
        reply = run(["nsenter", f"--target={self.pid}", "--net", "/usr/bin/python3", "-Sc", FETCH,
                     POD_ADDRESS, self.manifest.port(port), path], status=None).stdout
        status, _, body = reply.partition(" ")
        return int(status or 0), body

    def passes(self, probe):
        return self.get(probe["httpGet"]["path"], probe["httpGet"]["port"])[0] == 200

    def wait_until_ready(self):
        probe = self.manifest.container["readinessProbe"]
        self.daemon.wait_until(lambda: self.pid and self.passes(probe), "the pod to be ready")
        return self
