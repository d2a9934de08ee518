"""The shipped DaemonSet works under unshare and setpriv, and needs each thing that it asks for."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.cgroups import members
from harness.jobs import value
from harness.kubernetes import (NODE_NAME, AgentPod, Kubelet, Manifest, install, libraries_of,
                                make_root)
from harness.network import require_namespace
from harness.paths import SOURCE
from harness.product import run
from harness.usage import as_charged, usage_in
from harness.wait import wait_for

SAMPLING = 'profile { frequency = 199  stack_size = "1K" }'
HOT = "main;PLACEHOLDER_outer;PLACEHOLDER_inner"
slow = pytest.mark.slow
ON_V2 = pytest.mark.parametrize("cgroups", [2], ids=["v2"], indirect=True)


@pytest.fixture
def manifest(product):
    return Manifest(product)


@pytest.fixture
def kubelet(workdir, cgroups):
    return Kubelet(workdir, cgroups)


@pytest.fixture
def start_pod(product, manifest, kubelet, closing):
    return lambda settings=SAMPLING: closing(
        AgentPod(product, manifest, kubelet, settings)).wait_until_ready()


@pytest.fixture
def image(kubelet, loads):
    """A user's, whose programs are nowhere else at their paths."""
    root = make_root(kubelet.new_folder())
    for name in "accounted", "faults", "twin":
        install(root, loads.path(name), f"/app/{name}")
    return root


@pytest.fixture
def start_spinner(kubelet, image, closing):
    """start_spinner(kind) returns the UID of a pod that spins in HOT."""
    def start(kind="plain"):
        program = image / "app" / kind
        # A build id of its own, or another pod's file would name it.
        head, note, tail = (image / "app/twin").read_bytes().partition(b"\3\0\0\0GNU\0")
        program.write_bytes(head + note + kind.encode().ljust(20) + tail[20:])
        program.chmod(0o700 if kind == "private" else 0o755)
        shutil.chown(program, 4321)
        # What the loader is told to run is mapped as a library is.
        loader = [libraries_of(program)[-1]] if kind == "deleted" else []
        uid, cgroup = kubelet.admit("shop", kind)
        daemon = closing(kubelet.start(image, cgroup, *loader, f"/app/{kind}"))
        daemon.wait_until(lambda: any(f"/app/{kind}" in maps_of(pid) for pid in members(cgroup)),
                          "the program to run")
        if kind == "deleted":
            program.unlink()
        return uid

    return start


def maps_of(pid):
    try:
        return Path(f"/proc/{pid}/maps").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def samples(pod, uid, text=""):
    folded = pod.exec("perfgauge", "export", "--format=folded", "--job", uid, status=None).stdout
    return sum(int(line.split()[-1]) for line in folded.splitlines() if text in line)


def is_named(pod, uid):
    """Tells whether a spinner has its function, once it has had samples."""
    wait_for(lambda: samples(pod, uid) >= 20, "samples")
    return samples(pod, uid, HOT) > 0


def kernel_functions(pod):
    return {row["function"] for row in pod.ask("top", "--since=-1m", "--limit=1000")["hot"]
            if row["binary"] == "[kernel]"}


def large_rings(pod):
    maps = maps_of(pod.ask("status")["profiler"]["pid"])
    rings = re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) > 512 << 10 for start, end in rings)


def warnings(pod):
    """What `doctor` complains of, but for what this machine lacks with any privilege."""
    return {check["name"]: check["detail"] for check in pod.ask("doctor")["checks"]
            if check["verdict"] in ("warn", "fail") and check["name"] not in (
                "ipc", "cache", "memory", "energy", "debug files")}


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.fixture(autouse=True)
def as_the_docs_say_for_debian(request):
    if "manifest" in request.fixturenames and paranoia() > 2:
        request.getfixturevalue("manifest").security["capabilities"]["add"].append("SYS_ADMIN")


@slow
def test_a_pod_is_counted_whole_and_named(start_pod, kubelet, image, start_spinner, closing):
    pod = start_pod()
    assert pod.ask("status")["jobs"]["finding"] == "notices"
    spinner = start_spinner()
    wait_for(lambda: samples(pod, spinner, HOT) >= 20, "the hot function")
    job = pod.ask("job", spinner)
    assert (job["scheduler"], job["name"]) == ("kubernetes", "shop/plain")

    uid, cgroup = kubelet.admit("batch", "short-0")
    short = closing(kubelet.start(image, cgroup, "/app/accounted", "/app/faults", 200_000))
    assert short.process.wait(30) == 0
    job = wait_for(lambda: (job := pod.ask("job", uid)) and job["state"] == "ended" and job,
                   "the pod to end")
    assert job["name"] == "batch/short-0"
    assert value(job, "page_faults") == as_charged(usage_in(short.log).page_faults, rel=0.002)
    assert job["metrics"]["page_faults"]["state"] == "exact"

    assert pod.passes(pod.manifest.container["livenessProbe"])
    wait_for(lambda: f'job_id="{spinner}"' in pod.get("/metrics")[1], "the pod on the page")
    assert kernel_functions(pod) - {"[unknown]"}
    assert pod.daemon.stop() == 0


@slow
@ON_V2
def test_the_pod_is_confined_and_knows_its_node(start_pod, start_spinner):
    spinner = start_spinner()
    pod = start_pod()
    status = Path(f"/proc/{pod.pid}/status").read_text()
    assert "NoNewPrivs:\t1" in status
    assert bin(int(re.search(r"CapEff:\t(\w+)", status)[1], 16)).count("1") == len(
        pod.manifest.security["capabilities"]["add"])
    mounts = [line.split() for line in Path(f"/proc/{pod.pid}/mountinfo").read_text().splitlines()]
    assert {row[4] for row in mounts if row[5].startswith("rw") and
            not row[4].startswith(("/proc", "/dev"))} == {"/run/perfgauge", "/var/lib/perfgauge"}
    assert warnings(pod) == {}
    assert "CAP_IPC_LOCK" not in pod.daemon.log and large_rings(pod) == os.cpu_count()
    wait_for(lambda: pod.ask("job", spinner), "the pod")
    assert f"on {NODE_NAME}" in pod.exec("perfgauge", "job", spinner).stdout
    wait_for(lambda: pod.ask("job", spinner)["user"] == "ann", "its user's name on the node")

    pod.write_config("profile { top = 7 }")
    pod.exec("perfgauge", "reload")
    wait_for(lambda: "hot7_frame" in pod.ask("top")["metrics"], "the ConfigMap's change")


NAMED_BY = {"SYS_PTRACE": "plain", "DAC_READ_SEARCH": "private", "CHECKPOINT_RESTORE": "deleted"}


@slow
@ON_V2
def test_private_and_deleted_files_are_named(start_pod, start_spinner):
    spinners = [start_spinner(kind) for kind in NAMED_BY.values()]
    pod = start_pod()
    for uid in spinners:
        wait_for(lambda: samples(pod, uid, HOT), "the hot function")


def test_each_capability_has_its_test():
    text = (SOURCE / "conf/kubernetes/perfgauge.yaml").read_text()
    assert set(re.findall(r"^ +- ([A-Z_]+) ", text, re.MULTILINE)) == {
        *NAMED_BY, "PERFMON", "IPC_LOCK", "SYSLOG"}


def without(manifest, capability):
    """CAP_SYS_ADMIN would stand in for several."""
    if paranoia() != 2:
        pytest.skip("needs kernel.perf_event_paranoid = 2")
    manifest.security["capabilities"]["add"].remove(capability)


@slow
@ON_V2
@pytest.mark.parametrize("capability", NAMED_BY)
def test_names_go_with_their_capability(manifest, start_pod, start_spinner, capability):
    without(manifest, capability)
    spinner = start_spinner(NAMED_BY[capability])
    pod = start_pod()
    assert not is_named(pod, spinner)
    assert f"CAP_{capability}" in str(warnings(pod))


@slow
@ON_V2
def test_nothing_is_counted_without_perfmon(manifest, start_pod):
    without(manifest, "PERFMON")
    pod = start_pod()
    assert pod.ask("top")["metrics"]["page_faults"]["state"] == "denied"
    assert "CAP_PERFMON" in warnings(pod)["sampling"]


@slow
@ON_V2
def test_the_kernel_has_no_names_without_syslog(manifest, start_pod):
    without(manifest, "SYSLOG")
    pod = start_pod()
    assert wait_for(lambda: kernel_functions(pod), "samples in the kernel") == {"[unknown]"}
    assert "CAP_SYSLOG" in warnings(pod)["kernel names"]


@slow
@ON_V2
def test_the_rings_do_not_fit_without_ipc_lock(manifest, start_pod):
    without(manifest, "IPC_LOCK")
    pod = start_pod()
    # The agent and its profiler race for what the kernel allows each user.
    assert "CAP_IPC_LOCK" in pod.daemon.log or large_rings(pod) < os.cpu_count()
    assert "CAP_IPC_LOCK" in warnings(pod)["locked memory"]


@slow
@ON_V2
@pytest.mark.parametrize("volume, check, remedy", [
    ("cgroup", "jobs", "`cgroupfs`"), ("tracing", "jobs", "`tracefs`"),
    ("proc", "procfs", "`procfs`"), ("pod-logs", "pod names", "`pod_logs`")])
def test_doctor_asks_for_each_mount(manifest, start_pod, volume, check, remedy):
    if paranoia() > 2 and volume == "tracing":
        pytest.skip("with CAP_SYS_ADMIN the agent mounts its own")
    manifest.drop_volume(volume)
    found = warnings(start_pod())
    assert list(found) == [check] and remedy in found[check]


@slow
@ON_V2
def test_a_node_without_tracefs_is_scanned(kubelet, start_pod, start_spinner):
    kubelet.has_tracefs = False
    pod = start_pod()
    spinner = start_spinner()
    wait_for(lambda: samples(pod, spinner, HOT), "the hot function")
    assert "mount it on the node" in pod.ask("status")["jobs"]["reason"]


@slow
@ON_V2
def test_without_the_nodes_pids_a_pod_has_counts_but_no_functions(
        manifest, start_pod, start_spinner):
    manifest.pod["hostPID"] = False
    spinner = start_spinner()
    pod = start_pod()
    assert "hostPID" in warnings(pod)["jobs"] and "hostPID" in pod.daemon.log
    assert not is_named(pod, spinner)
    job = pod.ask("job", spinner)
    assert (job["state"], job["name"], job["uid"]) == ("running", "shop/plain", None)
    assert value(job, "cpu_seconds") > 0


@slow
def test_the_image_has_what_the_program_needs(product, manifest):
    def package_of(library):
        return run(["dpkg", "-S", f"*/{library.parent.name}/{library.name}"]).stdout.split(":")[0]

    assert {package_of(name) for name in libraries_of(product.binary)} == set(manifest.packages(1))
    wanted = run([SOURCE / "scripts/deps", "--list", "libraries"]).stdout.split()
    assert set(wanted) - set(manifest.packages(0)) == {
        "libganglia1-dev", "libapr1-dev", "libtirpc-dev"}
    assert manifest.instruction("EXPOSE") == [str(manifest.port("metrics"))]


@pytest.mark.parametrize("setting, cause", [
    ('procfs = "/tmp"', "is not a procfs"), ('procfs = "/proc/1"', "is not a procfs"),
    ('cgroupfs = "/usr"', "no cgroup hierarchy is mounted"), ('tracefs = "sys"', "absolute"),
    ('pod_logs = "/no/such"', "No such file")])
def test_a_wrong_mount_is_refused(product, config, setting, cause):
    error = product.run("agent", "-c", config.write(setting), status=2).stderr
    assert f":4: {setting.split()[0]}: " in error and cause in error


def test_a_proc_of_another_pid_namespace_is_refused(product, config):
    require_namespace()
    result = run(["unshare", "--pid", "--kill-child", product.binary, "agent", "-c", config],
                 status=2)
    assert "/proc is not of this pid namespace" in result.stderr
