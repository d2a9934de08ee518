"""The manual, the man pages and the completion agree with the program and with each other."""

import os
import re
import shlex

import pytest

from harness.cgroups import Cgroups, move
from harness.jobs import JobAgent, new_id
from harness.paths import SOURCE, require_program
from harness.product import run
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

README = SOURCE / "README.md"
PAGES = [README, *sorted((SOURCE / "docs").glob("*.md"))]
SCHEMA = re.compile(r"cfg_opt_t (\w+)\[\] = \{(.*?)CFG_END", re.DOTALL)
SCHEMA_ENTRY = re.compile(r'(?:SETTING\w*|\w*SECTIONS?)\("(\w+)"(?:, (\w+)\))?')


def prose(page):
    return re.sub(r"(?m)^    .*$", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)$", prose(page))}


def links(page):
    """Yields (file, anchor) for each relative link."""
    for target in re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def test_every_link_resolves():
    broken = [f"{page.name}: {file.name}#{anchor}" for page in PAGES for file, anchor in links(page)
              if not file.exists() or anchor and anchor not in anchors(file)]
    assert broken == []


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) - {file for file, _ in links(README)} == set()
    shown = {file for page in PAGES for file, _ in links(page)}
    assert set((SOURCE / "docs").glob("*.png")) - shown == set()


def test_the_generated_pages_are_fresh(product):
    run([SOURCE / "scripts/manual", "--check", "--program", product.binary])


def test_troubleshooting_quotes_what_the_programs_say(product):
    said = product.binary.read_bytes() + product.module.read_bytes()
    text = (SOURCE / "docs/troubleshooting.md").read_text()
    rows = "".join(re.findall(r"(?m)^\| Message.*\n((?:\|.*\n)+)", text))
    quoted = re.findall(r"`(.*?)`", " ".join(re.findall(r"(?m)^\| (.*?) \|", rows)))
    assert len(quoted) > 20
    assert [words for words in quoted if words.encode() not in said] == []


def schema_keys(schemas, file, name):
    """Returns {key: the keys of its section, or None}. A schema in the same file comes first."""
    file = file if (file, name) in schemas else next(f for f, n in schemas if n == name)
    return {key: schema_keys(schemas, file, inner) if inner else None
            for key, inner in SCHEMA_ENTRY.findall(schemas[file, name])}


def all_keys(section):
    return {name for key, inner in section.items() for name in [key, *all_keys(inner or {})]}


def listed_keys(text):
    """The names in the first column of each table of keys."""
    rows = "".join(re.findall(r"(?m)^\| Key.*\n((?:\|.*\n)+)", text))
    return set(re.findall(r"[`{] ?([a-z_]+)\b", " ".join(re.findall(r"(?m)^\| (.*?) \|", rows))))


def test_the_configuration_page_lists_exactly_the_keys_of_the_schemas():
    files = [file for pattern in ("*/*.c", "*/*/*.c") for file in SOURCE.glob(pattern)
             if file.relative_to(SOURCE).parts[0] not in ("tests", "build")]
    schemas = {(file, name): body for file in files
               for name, body in SCHEMA.findall(file.read_text())}
    root = schema_keys(schemas, *next(key for key, body in schemas.items() if '"interval"' in body))
    keys = (SOURCE / "docs/configuration.md").read_text().split("\n## Keys\n")[1].split("\n## ")[0]
    top, *parts = re.split(r"(?m)^### `(\w+)`$", keys)
    assert listed_keys(top) == {key for key, inner in root.items() if inner is None}
    assert {name: listed_keys(text) for name, text in zip(parts[::2], parts[1::2])} == {
        key: all_keys(inner) for key, inner in root.items() if inner}


def man(product, section, name):
    result = run([require_program("man"), "--warnings", "-l",
                  product.prefix / f"share/man/man{section}/{name}.{section}"],
                 env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"})
    assert result.stderr == ""
    assert not re.search(r"`|\]\(|\|---|<!--", result.stdout), "Markdown shows"
    return result.stdout


def test_the_man_page_has_every_option_under_its_verb(product):
    page = man(product, 1, "perfgauge")
    common = page.split("\nOPTIONS\n")[1].split("\nVERBS\n")[0]
    verbs = re.findall(r"(?m)^  (\w+) ", product.run("--help").stdout)
    assert "agent" in verbs
    for verb in verbs:
        text = common + re.search(rf"(?ms)^   {verb}$.*?^ {{0,3}}\S", page)[0]
        options = re.findall(r"\[(--[\w-]+)", product.run(verb, "--usage").stdout)
        assert options and [option for option in options if option not in text] == []


def test_the_configs_man_page_renders(product):
    assert re.search(r"\n +interval\s+Seconds in a window", man(product, 5, "perfgauge.conf"))


@pytest.fixture
def typed(product, workdir):
    """typed(line) presses Tab after it in an interactive bash, and returns what it became."""
    def tmux(*arguments, status=0):
        return run([require_program("tmux"), "-S", workdir / "tmux", "-f", "/dev/null", *arguments],
                   status=status).stdout

    answer = workdir / "answer"
    (workdir / "bashrc").write_text(f"""
        . /usr/share/bash-completion/bash_completion
        PATH={product.binary.parent}:$PATH XDG_DATA_DIRS={product.prefix}/share HISTFILE=
        tell() {{ printf '%s\\n' "$READLINE_LINE" >{answer}; READLINE_LINE=; }}
        bind -x '"\\C-t": tell'
        PS1='ready> '
    """)
    tmux("new-session", "-d", "-x", 200, "-c", workdir, "bash", "--rcfile", workdir / "bashrc")

    def press_tab(line):
        answer.write_text("")
        wait_for(lambda: tmux("capture-pane", "-p").rstrip().endswith("ready>"), "the prompt")
        tmux("send-keys", "-l", f"{line}\t\x14")
        return wait_for(answer.read_text, f"the completion of {line}", pause=0.01)[:-1]

    yield press_tab
    tmux("kill-server", status=None)


def test_completion_in_a_real_bash(typed, config, workdir):
    config.write('counters { event site_faults { spec = "page-faults" } }')
    (workdir / "run one.pgr").touch()
    (workdir / "runtime").mkdir()
    for line, added in [
        ("hist", "ory "),
        ("help doc", "tor "),
        ("top --onc", "e "),
        ("top --deb", "ug-dir="),
        ("top --debug-dir=ru", "ntime/"),
        ("top --by l", "abel "),
        ("diff --by l", ""),
        ("detect --direction=d", "own "),
        ("export -f p", "prof "),
        ("jobs --since y", "esterday "),
        ("alerts --nagios --cri", "tical="),
        ("report run\\ ", "one.pgr "),
        ("status ru", ""),
        ("status --config=perfg", "auge.conf "),
        (f"history -c {config} site_", "faults "),
        ("history -c /dev/null regr", "essions "),
        ("record -e major-f", "aults "),
        ("record -o x -- perfgauge sta", "tus "),
    ]:
        assert typed(f"perfgauge {line}") == f"perfgauge {line}{added}"


def test_a_jobs_id_is_completed_as_text(typed, product, config, closing, loads, workdir):
    number = new_id()
    job_id = f"{number}[2]$(touch planted)"
    agent = closing(JobAgent(product, config.write('jobs { rule b { cgroup = "/b/([^/]+)" } }')))
    move(loads.start("spin", 60).pid, closing(Cgroups(2)).make(f"b/{job_id}"))
    wait_for(lambda: agent.ask("job", job_id), "the job")
    for verb, prefix in ("job", ""), ("top", "--job="), ("diff", "job:"):
        line = typed(f"perfgauge {verb} -c {config} {prefix}{number}")
        assert shlex.split(line)[-1] == prefix + job_id
        assert "\\$\\(" in line
    assert not (workdir / "planted").exists()
