"""Two jobs share the one CPU of the emulated Arm PMU, and each gets its known instructions.

One job only loops. The other also spends half of its time in the kernel, so sharing the node's
count out by CPU time gives the wrong answer. Both are steady: no scaling can know what a job did in
bursts while the PMU was elsewhere.
"""

import functools
import json

import pytest

from harness.guest import run_guest
from harness.jobs import value

SHIFT = 3  # on a slower CPU, the PMU stands still for a large part of each turn
INSTRUCTIONS = {"looping": 160_000_000, "mixed": 100_000_000}
RANDOM_BYTES = 2048  # the kernel takes about as long to make them as the loop between two calls
# Backed off, the agent counts for a short slice each second. So that it sees enough, the jobs are
# this many times as long. They fit one window: an end in the next could fall between two slices.
SLICED_TIMES = 5
SLICED_INTERVAL = 30


def config(events=1, settings="", interval=4):
    """The events e0, e1 ... all count user instructions."""
    lines = (f'event e{index} {{ spec = "INST_RETIRED:u" }}' for index in range(events))
    return (f"interval = {interval}  profile {{ frequency = 0 }}  {settings}\n"
            f'counters {{ presets = {{ "system", "ipc" }} {" ".join(lines)} }}')


# {name: (the config, another user of the PMU, the tolerance)}
CASES = {
    "free": (config(), "sleep 999", 0.002),
    "crowded": (config(events=12), "sleep 999", 0.05),
    "rival": (config(settings="share_pmu = false"), "rival cpu 6 999", 0.05),
    "yielding": (config(interval=SLICED_INTERVAL), "rival cpu 6 999", 0.1),
}
QUICK_CASES = ("free", "crowded", "rival")
VERSIONS = ("v2", "v1")

SCRIPT = f"""
looping() {{ counted_loop $((times * {INSTRUCTIONS["looping"]})); }}
mixed() {{ counted_loop $((times * {INSTRUCTIONS["mixed"]})) {RANDOM_BYTES}; }}
folder_v2() {{ echo /sys/fs/cgroup/slurmstepd.scope/job_$1; }}
folder_v1() {{ echo /freezer/slurm/uid_0/job_$1; }}
start_job() {{  # VERSION ID WORK
    mkdir -p $(folder_$1 $2)/step_0/user
    (echo 0 >$(folder_$1 $2)/step_0/user/cgroup.procs; $3) &
}}
end_job() {{  # VERSION ID FILE
    find $(folder_$1 $2) -depth -type d -exec rmdir {{}} +
    sleep 2
    perfgauge job $2 --json >$3
}}
id=100
run_case() {{  # VERSION NAME RIVAL
    cp /$2.conf /etc/perfgauge/perfgauge.conf
    perfgauge agent 2>$1-$2.log & agent=$!
    wait_for perfgauge status >/dev/null 2>&1
    $3 >/dev/null & rival=$!
    sleep 9
    times=1
    if [ $2 = yielding ]; then
        times={SLICED_TIMES}
        sleep $((2 * {SLICED_INTERVAL} - $(date +%s) % {SLICED_INTERVAL}))
    fi
    id=$((id + 2))
    start_job $1 $id looping; first=$!
    start_job $1 $((id + 1)) mixed
    wait $first $!
    end_job $1 $id $1-$2-looping
    end_job $1 $((id + 1)) $1-$2-mixed
    kill $rival $agent; wait $agent
}}

# As systemd would. Until some controller is on, this kernel shows perf no cgroup.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
run_cases v2
mkdir /freezer; mount -t cgroup -o freezer freezer /freezer
run_cases v1
"""


@functools.cache
def boot(*cases):
    calls = "".join(f"run_case $1 {case} '{CASES[case][1]}'\n" for case in cases)
    files = {f"/{case}.conf": CASES[case][0] for case in cases}
    return run_guest(f"run_cases() {{\n{calls}}}\n{SCRIPT}", files=files, shift=SHIFT, timeout=400)


def outputs_of(case):
    return boot(*QUICK_CASES) if case in QUICK_CASES else boot(case)


@pytest.mark.parametrize("work", INSTRUCTIONS)
@pytest.mark.parametrize("case", [*QUICK_CASES, pytest.param("yielding", marks=pytest.mark.slow)])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_job_gets_its_known_instructions(version, case, work):
    outputs = outputs_of(case)
    job = json.loads(outputs[f"{version}-{case}-{work}"])
    events = {name: metric for name, metric in job["metrics"].items() if name[1:].isdigit()}
    planted = INSTRUCTIONS[work] * (SLICED_TIMES if case == "yielding" else 1)
    errors = {name: value(job, name) / planted - 1 for name in events}
    print(outputs[f"{version}-{case}.log"].decode(), job["metrics"]["e0"], errors, sep="\n")
    assert max(map(abs, errors.values())) <= CASES[case][2]
    assert {metric["state"] == "exact" for metric in events.values()} == {case == "free"}
    assert case != "yielding" or events["e0"]["coverage"] < 0.05
    # Kernel instructions included, the emulator retires one every 2**SHIFT ns.
    assert value(job, "ipc") == pytest.approx(2**-SHIFT, rel=0.05)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_jobs_overlap_and_differ_in_their_share_of_user_time(version):
    outputs = outputs_of("free")
    jobs = {work: json.loads(outputs[f"{version}-free-{work}"]) for work in INSTRUCTIONS}
    shares = {work: INSTRUCTIONS[work] * 2**SHIFT / 1e9 / value(job, "cpu_seconds")
              for work, job in jobs.items()}
    assert shares["mixed"] < 0.7 * shares["looping"]
    assert all(value(job, "context_switches") > 50 for job in jobs.values())


RELOAD_INSTRUCTIONS = 1_000_000_000
RELOAD_SCRIPT = f"""
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
perfgauge agent --print --json >windows 2>log & agent=$!
wait_for perfgauge status >/dev/null 2>&1
folder=/sys/fs/cgroup/slurmstepd.scope/job_7
mkdir -p $folder
(echo 0 >$folder/cgroup.procs; counted_loop {RELOAD_INSTRUCTIONS}) & job=$!
sleep 1
cp /more.conf /etc/perfgauge/perfgauge.conf
perfgauge reload --json >reloaded
wait $job
sleep 9
perfgauge job 7 --json >job
kill $agent; wait $agent
"""


@pytest.mark.slow
def test_a_reload_that_reopens_the_hardware_counters_keeps_the_job():
    outputs = run_guest(RELOAD_SCRIPT, config=config(), files={"/more.conf": config(events=2)},
                        shift=SHIFT, timeout=400)
    print(outputs["log"].decode())
    assert "counters" in json.loads(outputs["reloaded"])["changed"]
    job = json.loads(outputs["job"])
    windows = [json.loads(line) for line in outputs["windows"].splitlines()]
    print(job["metrics"], [window["metrics"]["e0"] for window in windows], sep="\n")
    assert value(job, "e0") == pytest.approx(RELOAD_INSTRUCTIONS, rel=0.005)
    assert 0.1 < value(job, "e1") / RELOAD_INSTRUCTIONS < 0.9  # only from the reload on
    assert job["metrics"]["e1"]["state"] == "estimated" and job["gap_seconds"] == 0
    assert all(abs(first["start"] + first["seconds"] - second["start"]) < 1
               for first, second in zip(windows, windows[1:]))
