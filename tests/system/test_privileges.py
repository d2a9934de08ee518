"""Each process has only the capabilities that the config needs, and root trusts only its own."""

import os
import shutil
import signal
import urllib.request
from pathlib import Path

import pytest

from harness import process
from harness.jobs import JobAgent
from harness.product import run
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

NUMBERS = {"DAC_OVERRIDE": 1, "DAC_READ_SEARCH": 2, "KILL": 5, "SETGID": 6, "SETUID": 7,
           "SETPCAP": 8, "NET_BIND_SERVICE": 10, "IPC_LOCK": 14, "SYS_PTRACE": 19, "SYS_ADMIN": 21,
           "SYSLOG": 34, "PERFMON": 38, "CHECKPOINT_RESTORE": 40}
IS_PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
PERF = {"PERFMON", "SYS_ADMIN"} if IS_PARANOID else {"PERFMON"}
JOBS = {"IPC_LOCK", "SYS_PTRACE", "DAC_READ_SEARCH"}
NAMING = JOBS | {"SYSLOG", "CHECKPOINT_RESTORE"}
USERS = {"SETUID", "SETGID", "KILL"}
NO_JOBS = "jobs { enabled = false }\n"
NO_PROFILE = "profile { frequency = 0 }\n"
PROFILER_UID = 65529
STRANGER = 4321


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def assert_holds(pid, names):
    """Every thread has just these, and no exec can add to them."""
    wanted = f"{sum(1 << NUMBERS[name] for name in names):016x}"
    for task in os.listdir(f"/proc/{pid}/task"):
        try:
            status = status_of(f"{pid}/task/{task}")
        except (FileNotFoundError, ProcessLookupError):
            continue
        assert [status[key] for key in ("CapPrm", "CapEff", "CapBnd")] == [wanted] * 3


def profiler_status(agent):
    return wait_for(lambda: (part := agent.ask("status")["profiler"])["state"] == "active" and part,
                    "the profiler")


@pytest.fixture
def start(product, config, closing):
    return lambda text, **options: closing(JobAgent(product, config.write(text), **options))


@pytest.mark.parametrize("text, more", [
    ("", set()),
    ('alerts { command = "/bin/true" }', USERS),
], ids=["counters", "command"])
def test_an_agent_keeps_what_its_config_needs(start, text, more):
    assert_holds(start(NO_JOBS + NO_PROFILE + text).pid, PERF | more)


@pytest.mark.slow
def test_a_low_port_and_another_users_folder_get_their_capability(start, workdir):
    (workdir / "theirs").mkdir()
    os.chown(workdir / "theirs", STRANGER, STRANGER)
    agent = start(NO_JOBS + NO_PROFILE + f"""
        prometheus {{ listen = "127.0.0.1:977"  textfile = "{workdir}/theirs/a.prom" }}""")
    assert_holds(agent.pid, PERF | {"NET_BIND_SERVICE", "DAC_OVERRIDE"})
    wait_for((workdir / "theirs/a.prom").exists, "the textfile")
    with urllib.request.urlopen("http://127.0.0.1:977/metrics") as page:
        assert b"perfgauge_" in page.read()


@pytest.mark.slow
def test_jobs_keep_sys_admin_only_to_mount_tracefs(start):
    for mount, more in ("tracefs", set()), ("tmpfs", {"SYS_ADMIN"}):
        script = 'mount -t tmpfs none /sys/kernel; mkdir /sys/kernel/tracing; ' \
                 f'mount -t {mount} none /sys/kernel/tracing; exec "$@"'
        agent = start(NO_PROFILE, wrapper=["unshare", "--mount", "sh", "-ec", script, "sh"])
        assert_holds(agent.pid, PERF | JOBS | more)
        assert agent.ask("status")["jobs"]["finding"] == "notices"
        agent.stop()


def test_the_profiler_is_not_root_and_is_filtered(start):
    agent = start(NO_JOBS)
    profiler = profiler_status(agent)
    assert (profiler["seccomp"], profiler["uid"]) == ("on", PROFILER_UID)
    assert_holds(agent.pid, PERF | NAMING | USERS | {"SETPCAP"})
    assert_holds(profiler["pid"], PERF | NAMING)
    status = status_of(profiler["pid"])
    assert set(status["Uid"].split() + status["Gid"].split()) == {str(PROFILER_UID)}
    assert (status["Groups"], status["NoNewPrivs"], status["Seccomp"]) == ("", "1", "2")
    assert int(status["Seccomp_filters"]) > int(status_of(agent.pid)["Seccomp_filters"])
    # One that is stopped cannot see its channel close, so it is the kernel that ends it.
    os.kill(profiler["pid"], signal.SIGSTOP)
    agent.stop(signal.SIGKILL)
    wait_for(lambda: not process.is_alive(profiler["pid"]), "the profiler to end")


@pytest.mark.slow
def test_status_and_doctor_say_when_there_is_no_filter(product, config, start):
    refusing = ["strace", "-f", "-qq", "-o", "/dev/null", "-e", "trace=seccomp,prctl",
                "-e", "inject=seccomp:error=EINVAL:when=2+"]
    for wrapper, verdict in ([], "ok"), (refusing, "warn"):
        shown = run([*wrapper, product.binary, "doctor", "-c", config], status=None).stdout
        assert [verdict, "seccomp"] in [line.split()[:2] for line in shown.splitlines()]
    agent = start(NO_JOBS, wrapper=refusing)
    assert profiler_status(agent)["seccomp"] == "off" and "any system call" in agent.log


@pytest.mark.slow
def test_the_keeper_has_only_what_some_config_needs(product, config, start_gmond):
    config.write(NO_JOBS + NO_PROFILE)
    start_gmond().wait_value("perf_page_faults")
    pid = product.json("status", "-c", config)["pid"]
    assert_holds(pid, PERF)
    assert_holds(status_of(pid)["PPid"], NUMBERS)
    config.write(NO_JOBS)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: "seccomp=on" in product.run("status", "-c", config, status=None).stdout,
             "an agent with a profiler")


def test_a_reload_that_needs_more_names_the_restart(product, config, start):
    agent = start(NO_JOBS + NO_PROFILE)
    refusal = product.run("reload", "-c", config.write(NO_JOBS), status=2).stderr
    assert "needs a restart" in refusal and "CAP_SYS_PTRACE" in refusal
    assert agent.ask("status")["profiler"]["state"] == "disabled"


@pytest.mark.slow
def test_a_users_folder_refuses_only_the_reload_that_names_it(product, config, start, workdir):
    def text(spool, textfile):
        return NO_JOBS + NO_PROFILE + f"""spool {{ dir = "{workdir.resolve() / spool}" }}
            prometheus {{ textfile = "{workdir.resolve() / textfile}/a.prom" }}\n"""

    start(text("late", "late"))
    for name in "late", "theirs":
        (workdir / name).mkdir(exist_ok=True)
        os.chown(workdir / name, STRANGER, STRANGER)
    product.run("reload", "-c", config.write(text("late", "late") + "max_pause = 5m"))
    for folders in ("theirs", "late"), ("late", "theirs"):
        refusal = product.run("reload", "-c", config.write(text(*folders)), status=2).stderr
        assert f"writing in {workdir.resolve()}/theirs takes CAP_DAC_OVERRIDE" in refusal


def test_root_refuses_what_a_user_can_write(product, config, workdir):
    def refusal(path=config, binary=product.binary):
        environment = {key: value for key, value in os.environ.items() if key != "SUDO_UID"}
        return run([binary, "agent", "-c", path], status=2, env=environment, timeout=10).stderr

    config.path.chmod(0o666)
    assert f"any user can write to {config}" in refusal()
    config.path.chmod(0o664)
    os.chown(config, 0, STRANGER)
    assert f"its group can write to {config}" in refusal()
    config.path.chmod(0o644)

    theirs = workdir / "theirs"
    theirs.mkdir()
    os.chown(theirs, STRANGER, 0)
    (theirs / "link").symlink_to(config)
    (workdir / "link").symlink_to("theirs/link")
    assert f"{theirs} belongs to uid {STRANGER}" in refusal(workdir / "link")

    config.state_dir.mkdir()
    config.state_dir.chmod(0o1777)
    assert f"state_dir {config.state_dir}: any user can write" in refusal()
    shared, config.state_dir = config.state_dir, config.state_dir / "new"
    assert f"any user could make {shared}/new" in refusal(config.write())
    config.state_dir, config.socket = workdir / "fine", theirs / "control"
    assert f"socket's folder {theirs}" in refusal(config.write())

    shutil.copytree(product.prefix / "share/perfgauge/presets", workdir / "share/perfgauge/presets")
    (workdir / "bin").mkdir()
    preset = next(workdir.glob("share/perfgauge/presets/*.conf"))
    preset.chmod(0o646)
    assert f"the preset {preset}" in refusal(binary=shutil.copy(product.binary, workdir / "bin"))
