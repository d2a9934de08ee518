"""The verbs, as a person or a script uses them."""

import json
import re
import signal
import subprocess

import pytest

from harness.network import require_namespace
from harness.paths import SOURCE, require_program
from harness.process import perf_descriptors
from harness.product import run
from harness.users import AS_NOBODY, perf_is_open_to_all
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

VERBS = ["agent", "top", "jobs", "job", "history", "export", "report", "record", "stop", "status",
         "doctor", "events", "metrics", "pause", "alerts", "diff", "detect", "reload"]


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help_and_refuses_nonsense(product, verb):
    assert re.search(rf"^  {verb} ", product.run("--help").stdout, re.MULTILINE)
    assert product.run(verb, "--help").stdout.startswith(f"Usage: perfgauge {verb} ")
    refused = product.run(verb, "--nonsense", status=2)
    assert refused.stdout == "" and "--nonsense" in refused.stderr


def test_a_mistyped_verb_gets_a_suggestion(product):
    assert 'did you mean "status"?' in product.run("stauts", status=2).stderr
    assert "Usage" in product.run(status=2).stderr


@pytest.mark.parametrize("text, message", [
    ("# note\nintervall = 5", ':5: unknown key "intervall"; did you mean "interval"?'),
    ("interval = 0", ":4: interval: must be whole seconds from 1 to 86400"),
    ("profile { top = many }", ':4: top must be a whole number from 0 to 50, not "many"'),
    ('counters {\n event a { spec = "page-fualts" } }',
     ':5: event a: unknown event "page-fualts"; did you mean "page-faults"?'),
    ('counters { presets = { "system",\n "ipx" } }',
     ':5: unknown preset "ipx"; did you mean "ipc"'),
    ('counters { event "a<b" { spec = "cs" } }', ':4: event a<b: "a<b" cannot name a metric'),
    ('counters { event IPC { spec = "cs" } }', 'the ipc group already has a metric "ipc"'),
    ('counters { derived d {\n formula = "page_faults * (2 +" } }',
     ':5: derived d: at position 19 of "page_faults * (2 +": expected a name, a number or ('),
    ('counters { derived d { formula = "1 / page_fault" } }',
     'at position 5 of "1 / page_fault": unknown name "page_fault"; did you mean "page_faults"?'),
    ("cpu_model = skylake", ":4: cpu_model: write it as `perfgauge doctor` shows it"),
    ('counters { presets = "mem" }', 'did you mean "memory"?'),
    ('exclude_cpus = "0-8191"', ":4: exclude_cpus: no online CPU is left"),
    ('exclude_cpus = "2-"', ':4: exclude_cpus: "2-" is not a CPU list'),
    ("counters { event a { } }", ":4: event a: needs spec"),
    ('profile { event = "cpu-clok" }', ':4: event: unknown event "cpu-clok"; did you mean'),
    ("profile { frequency = 9  period = 9 }", "a period or a frequency, not both"),
    ("profile { stack_size = 65K }", ":4: stack_size: must be 0, or a size from 1K to 64K"),
    ("profile { frequency = 999  stack_size = 16K }",
     "cannot carry 999 samples a second with 16K each; sample less often, or set it to 4K or less"),
    ('statsd { dialect = "klingon" }', ":4: dialect: "),
    ("state_dir = ~/perfgauge", ":4: state_dir: must be a folder's path"),
    (f'socket = "/{"x" * 120}"', ":4: socket: must be a path of 1 to 107 bytes"),
])
def test_a_config_error_names_the_file_line_and_cause(product, config, text, message):
    config.write(text)
    result = product.run("agent", "-c", config, "--count", 1, status=2)
    assert result.stdout == ""
    assert str(config.path) in result.stderr and message in result.stderr


def test_a_missing_or_huge_config_is_refused(product, config):
    assert "No such file" in product.run("metrics", "-c", f"{config}.absent", status=2).stderr
    assert "over the limit" in product.run("metrics", "-c", "/dev/zero", status=2).stderr


def test_the_default_config_need_not_exist_even_when_it_is_named(product):
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /etc && exec "$@"', "sh"]
    require_namespace()
    named = run([*hidden, product.binary, "metrics", "-c", "/etc/perfgauge/perfgauge.conf"]).stdout
    assert named == product.run("metrics", "-c", "/dev/null").stdout


def test_the_shipped_config_says_what_the_defaults_are(product):
    shipped = product.prefix / "share/perfgauge/perfgauge.conf"
    assert product.json("metrics", "-c", shipped) == product.json("metrics", "-c", "/dev/null")


def test_the_manual_lists_every_metric(product):
    manual = (SOURCE / "docs/metrics.md").read_text()
    for metric in product.json("metrics", "--all", "-c", "/dev/null"):
        name = re.sub(r"_socket\d+$", "", re.sub(r"^(hot|job)\d+", r"\1N", metric["name"]))
        assert f"| `{name}` | {metric['kind']} | {metric['units'] or '-'} |" in manual


def test_events_are_listed_and_encoded(product):
    names = [event["name"] for event in product.json("events", "FAULT")]
    assert {"page-faults", "perf::PERF_COUNT_SW_PAGE_FAULTS"} <= set(names)
    assert "cycles" not in names
    product.run("events", "no-such-thing", status=4)
    encoding = product.json("events", "--encode", "perf::CONTEXT-SWITCHES:k")
    assert (encoding["type"], encoding["config"], encoding["exclude_user"]) == (1, 3, True)
    assert "type=0 config=0x1 " in product.run("events", "--encode", "instructions").stdout


def test_without_an_agent_and_before_its_first_window(product, config, start_agent):
    for verb in ("top", "status"):
        assert "no agent is running" in product.run(verb, "-c", config, status=3).stderr
    config.write(interval=86400)
    agent = start_agent()
    agent.wait_until(lambda: product.run("status", "-c", config, status=None).returncode == 0,
                     "the socket")
    assert "first window ends in" in product.run("top", "-c", config, status=4).stderr


@pytest.mark.busy_ok(False)
def test_top_and_status_show_the_running_agent(product, config, start_agent, loads):
    loads.start("spin", 60)
    agent = start_agent()
    agent.window_where(lambda window: window["hot"] and window["hot"][0]["percent"] > 80)
    top = product.json("top", "-c", config, "--limit", 1)
    assert [(row["function"], row["binary"]) for row in top["hot"]] == [("spin_loop", "spin")]
    assert top["metrics"]["hot1_frame"]["value"] == "spin_loop [spin]"
    assert list(top["metrics"]) == [row["name"] for row in product.json("metrics", "-c", config)]
    assert product.json("top", "-c", config, "--by", "binary")["hot"][0]["binary"] == "spin"
    assert re.search(r"% +\d+  spin +spin_loop\n", product.run("top", "-c", config).stdout)

    status = product.json("status", "-c", config)
    assert (status["pid"], status["profiler"]["state"]) == (agent.pid, "active")
    for_jobs = 12 * status["counters"]["cpus"]
    assert status["counters"]["descriptors"] + for_jobs == perf_descriptors(agent.pid)
    assert f"pid {agent.pid}" in product.run("status", "-c", config).stdout


@pytest.mark.slow
@pytest.mark.busy_ok(False)
def test_top_is_live_on_a_terminal(product, config, workdir, start_agent, loads):
    def tmux(*arguments, status=0):
        return run([require_program("tmux"), "-S", workdir / "tmux", "-f", "/dev/null", *arguments],
                   status=status).stdout

    def wait_on_screen(text):
        wait_for(lambda: text in tmux("capture-pane", "-p"), f"{text} on the screen")

    agent = start_agent()
    agent.window()
    tmux("new-session", "-d", "-x", 90, "-y", 30,
         f"{product.binary} top -c {config}; echo ended with $?; read x")
    try:
        wait_on_screen("page_faults")
        loads.start("spin", 60)
        wait_on_screen("spin_loop")
        tmux("send-keys", "b")
        wait_on_screen("BINARY\n")
        agent.stop()
        wait_on_screen("THE AGENT HAS STOPPED")
        start_agent()
        wait_on_screen("one every 1 s")
        tmux("send-keys", "q")
        wait_on_screen("ended with 0")
    finally:
        tmux("kill-server", status=None)


def checks(report):
    return {check["name"]: check for check in report["checks"]}


def test_doctor_passes_for_root_and_finds_a_dead_statsd(product, config, start_agent):
    report = product.json("doctor", "-c", config)
    assert report["ok"]
    assert {checks(report)[name]["verdict"] for name in ("system", "sampling")} == {"ok"}
    config.write('statsd { address = "tcp://127.0.0.1:9" }')
    report = product.json("doctor", "-c", config, status=1)
    assert checks(report)["statsd"]["verdict"] == "fail"


@pytest.mark.slow
def test_doctor_notices_an_agent_on_another_config(product, config, workdir, start_agent):
    start_agent().window()
    other = workdir / "other.conf"
    other.write_text(config.path.read_text())
    assert checks(product.json("doctor", "-c", config))["agent"]["verdict"] == "ok"
    assert checks(product.json("doctor", "-c", other))["agent"]["verdict"] == "warn"


def test_without_privilege_the_remedy_is_given(product, config, start_agent):
    result = run([*AS_NOBODY, product.binary, "doctor", "-c", config, "--json"], status=None)
    found = checks(json.loads(result.stdout))
    assert "set `socket`" in found["agent"]["detail"]
    metrics = start_agent(wrapper=AS_NOBODY).window()["metrics"]
    assert metrics["cpu_seconds"]["state"] == "exact"
    if perf_is_open_to_all():
        assert metrics["page_faults"]["state"] == "exact"
    else:
        assert result.returncode == 1 and "perf_event_paranoid" in found["sampling"]["detail"]
        assert metrics["page_faults"] == {"value": None, "state": "denied", "coverage": 0}


def test_a_second_agent_is_refused_and_a_killed_one_leaves_no_lock(product, config, start_agent):
    first = start_agent()
    first.window()
    assert "another agent is already running" in product.run("agent", "-c", config, status=1).stderr
    first.stop(signal.SIGKILL)
    second = start_agent()
    second.window()
    assert second.stop() == 0
    assert not config.socket.exists()


def test_a_file_in_the_sockets_place_is_left_alone(product, config, start_agent):
    config.socket.write_text("precious")
    assert checks(product.json("doctor", "-c", config, status=1))["agent"]["verdict"] == "fail"
    agent = start_agent("--count", 1)
    agent.window()
    assert "is not a socket" in agent.log and config.socket.read_text() == "precious"


def test_the_agent_ends_quietly_when_its_reader_does(product, config, start_agent):
    with subprocess.Popen([product.binary, "agent", "-c", config, "--print"],
                          stdout=subprocess.PIPE) as agent:
        assert b" to " in agent.stdout.readline()
        agent.stdout.close()
        assert agent.wait(timeout=10) == 0
