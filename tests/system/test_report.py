"""`report`: the page's data without a browser, and the page itself in headless Chromium."""

import contextlib
import json
import re
import subprocess
from html.parser import HTMLParser

import pytest

from harness.browser import Browser
from harness.cgroups import Cgroups
from harness.config import Config
from harness.jobs import JobAgent, new_id, value
from harness.wait import wait_for

pytestmark = pytest.mark.busy_ok

HOSTILE = ["</script>", "<!--<script>", "<img src=x onerror=alert(1)>\"'&\\", "a\u2028b", "größe"]
SHOWN = [name.replace("\u2028", "???") for name in HOSTILE]  # as in every output
# 1,000 samples. `solve` is on 600 stacks, and twice on some of them.
FOLDED = """\
[label: solving];main;solve;multiply 300
[label: solving];main;solve;solve;multiply 100
[label: solving];main;solve 150
[label: solving];main;solve;page_fault_[k] 50
[label: </script>];main;assemble;multiply 200
[label: </script>];[cut off: too deep];assemble 80
main;run_[j] 50
main;[unknown] (</script>.so) 20
""" + "".join(f"main;{name} 10\n" for name in HOSTILE)
DATA = re.compile(r'(?<=<script id="data" type="application/json">).*?(?=</script>)')
ENTER, ESCAPE, BACKSPACE, RIGHT, DOWN = "\ue007", "\ue00c", "\ue003", "\ue014", "\ue015"


def data_of(page):
    return json.loads(DATA.search(page.read_text())[0])


def self_samples(data, run=None):
    profile, found = data["profile"], {}
    portions = profile["portions"]
    for owner, stack, samples in zip(portions["run"], portions["stack"], portions["samples"]):
        if run in (None, profile["runs"][owner]):
            name = profile["frames"]["function"][profile["stacks"]["frame"][stack]]
            found[name] = found.get(name, 0) + samples
    return found


def report_of(product, folder, folded):
    (folder / "in.folded").write_text(folded)
    product.run("report", folder / "in.folded", "-o", folder / "page.html")
    return folder / "page.html"


@pytest.fixture
def page(product, workdir):
    return report_of(product, workdir, FOLDED)


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.all = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.all.append((tag, dict(attributes)))


def test_the_page_needs_nothing_else(page):
    tags = Tags(page.read_text()).all
    assert {each[key] for _, each in tags for key in ("src", "href") if key in each} == {"data:,"}
    policy, = [each["content"] for _, each in tags if "http-equiv" in each]
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert "unsafe" not in policy


def test_the_data_has_the_planted_samples_and_no_markup(product, page):
    assert self_samples(data_of(page)) == {
        "multiply": 600, "solve": 150, "assemble": 80, "page_fault": 50, "run": 50,
        "[unknown]": 20, **{name: 10 for name in SHOWN}}
    text = DATA.search(page.read_text())[0]
    assert text.isascii() and "<" not in text
    printed = product.json("report", page.with_name("in.folded"), "-o", "-")
    assert printed["profile"] == data_of(page)["profile"]
    assert "findings" not in printed


def test_failures_name_their_cause_and_leave_an_older_page(product, config, page):
    folded, before = page.with_name("in.folded"), page.read_text()
    assert "-o report.html" in product.run("report", folded, status=2).stderr
    assert "/no/such" in product.run("report", folded, "-o", "/no/such/a.html", status=1).stderr
    assert "no agent" in product.run("report", "-c", config, "-o", page, status=3).stderr
    folded.write_text("main;solve many\n")
    assert "in.folded" in product.run("report", folded, "-o", page, status=1).stderr
    assert page.read_text() == before


@pytest.fixture(scope="module")
def chromium(module_workdir):
    with contextlib.closing(Browser(module_workdir)) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """It fails a test whose page logs anything, such as an error or a refused load."""
    yield chromium
    assert chromium.console() == []


def widths(browser, level):
    """The frames on one row of the flame graph, with their widths on the screen in percent."""
    return dict(browser.script("""
        const graph = document.getElementById("graph");
        return [...graph.children]
            .filter((box) => box.style.getPropertyValue("--level") == arguments[0])
            .map((box) => [box.textContent, Math.round(100 * box.offsetWidth / graph.offsetWidth)]);
    """, level))


def choose(browser, select, text):
    browser.find(f"{select} option", text).click()


def shares(browser):
    return {row["Function"]: (row["Self"], row["Total"]) for row in browser.rows("#functions")}


def replant(page, change):
    """Lets a test edit a page's data, for what no file can give."""
    data = data_of(page)
    change(data)
    text = json.dumps(data).replace("<", "\\u003c")
    page.write_text(DATA.sub(lambda _: text, page.read_text(), count=1))


@pytest.mark.slow
def test_names_stay_text(browser, page):
    browser.open(page)
    assert set(shares(browser)) >= set(SHOWN)
    assert "</script>.so" in browser.texts("#functions td")
    assert [(row["Phase"], row["Share"]) for row in browser.rows("#phases")] == [
        ("solving", "60.0%"), ("</script>", "28.0%"), ("[no label]", "12.0%")]
    browser.find("#functions button", "</script>").click()
    browser.hover(browser.find("#graph .hit"))
    assert browser.texts("#tooltip > *")[0] == "</script>"
    assert browser.texts("#tooltip > *")[2] == "1.0% · 10 samples"
    assert browser.texts("img") == []


@pytest.mark.slow
def test_the_policy_refuses_a_script_that_is_not_ours(browser, page):
    page.write_text(page.read_text().replace("</body>", "<script>document.title=1</script></body>"))
    browser.open(page)
    assert browser.driver.title == "in.folded · perfgauge"
    assert "Content Security Policy" in browser.console()[0]["message"]


@pytest.mark.slow
def test_grouping_zoom_and_inversion_give_the_planted_shares(browser, page):
    browser.open(page)
    assert browser.text("#figures").count("1,0008.0% cut off") == 1
    assert widths(browser, 1) == {"solving": 60, "</script>": 28, "[no label]": 12}
    choose(browser, "#grouping", "nothing")
    assert widths(browser, 1) == {"main": 92, "cut off: too deep": 8}
    assert browser.texts("#graph .kernel, #graph .jit") == ["run", "page_fault"]

    browser.find("#graph div", "solve").click()
    assert browser.texts("#crumbs button") == ["all", "main", "solve"]
    assert widths(browser, 3) == {"multiply": 50, "solve": 17, "page_fault": 8}
    browser.find("#crumbs button", "main").click()
    assert widths(browser, 2)["solve"] == 65

    browser.find("#invert").click()
    assert widths(browser, 1)["multiply"] == 60
    browser.find("#graph div", "multiply").click()
    assert widths(browser, 2) == {"solve": 67, "assemble": 33}

    browser.find("#phases button", "</script>").click()
    assert shares(browser)["assemble"] == ("28.6%", "100.0%")
    browser.find("#reset").click()
    assert widths(browser, 1) == {"main": 92, "cut off: too deep": 8}


@pytest.mark.slow
def test_the_keyboard_moves_zooms_and_resets(browser, page):
    browser.open(page)
    browser.find("#graph").send_keys(DOWN, RIGHT, DOWN, ENTER)
    assert browser.texts("#crumbs button") == ["all", "</script>", "main"]
    browser.find("#graph").send_keys(BACKSPACE)
    assert browser.texts("#crumbs button") == ["all", "</script>"]
    browser.find("#graph").send_keys(ESCAPE, "/", "mul")
    assert browser.texts("#crumbs button") == ["all"]
    assert browser.text("#matched") == "Matched 60.0% of all · 600 samples"


@pytest.mark.slow
def test_search_and_totals_count_a_stack_once(browser, page):
    browser.open(page)
    for query, result in [("SOLVE", "Matched 60.0% of all · 600 samples"), ("absent", "No match"),
                          ("/^(solve|multiply)$/", "Matched 80.0% of all · 800 samples"),
                          ("/(/", "That is no regular expression")]:
        browser.find("#search").clear()
        browser.find("#search").send_keys(query)
        assert browser.text("#matched") == result
    assert list(shares(browser).items())[:2] == [
        ("multiply", ("60.0%", "60.0%")), ("solve", ("15.0%", "60.0%"))]
    browser.find("#functions th button", "Total").click()
    assert list(shares(browser).items())[0] == ("main", ("0.0%", "92.0%"))
    browser.find("#functions th button", "Total").click()
    assert list(shares(browser))[-1] == "main"
    browser.find("#filter").send_keys("kernel")
    assert list(shares(browser)) == ["page_fault"]


def reading(number, state="exact"):
    return {"value": number, "state": state, "coverage": 0 if number is None else 1}


def plant_node(data):
    """Five minutes, of which the third was not recorded and the fourth paused, and one job."""
    def point(minute, number, state="exact"):
        return {"start": 60 * minute, "seconds": 60, "min": number, "max": number,
                **reading(number, state)}

    def used(seconds):
        return {"metrics": {"cpu_seconds": reading(seconds)}}

    faults = {"name": "page_faults", "kind": "count", "title": "Faults", "units": "faults"}
    points = [point(10, 600), point(11, 1200), point(13, None, "paused"), point(14, 3600)]
    job = {"id": HOSTILE[0], "name": HOSTILE[2], "user": HOSTILE[1], "run": 7, "seconds": 240}
    data["profile"]["runs"] = [1, 7]
    portions = data["profile"]["portions"]
    portions["run"] = [int(samples >= 200) for samples in portions["samples"]]
    data.update(
        files=[], host="node", zone={"name": "CET", "offset": 3600},
        window={"start": 600, "end": 900, "seconds": 240, "gap_seconds": 60,
                "builds": [{"path": HOSTILE[2], "build_id": "ab12", "on_disk": "changed"}],
                "metrics": {"page_faults": reading(5400, "estimated"),
                            "ipc": reading(None, "unsupported"), "agent_lost_pct": reading(12)}},
        trends=[{"metric": faults, "step": 60, "points": points},
                {"metric": {"name": "ipc", "title": "IPC"}}],
        breakdown={"jobs": [{**job, **used(90)}], "system": used(30), "other_jobs": used(0),
                   "unattributed": {"metrics": {"cpu_seconds": reading(None, "unavailable")}}})


@pytest.mark.slow
def test_charts_show_rates_and_gaps_and_jobs_pick_their_stacks(browser, page):
    replant(page, plant_node)
    browser.open(page)
    assert browser.text("#subtitle") == "1970-01-01 01:10:00 to 01:15:00 CET"
    assert "Nothing was measured for 60 s" in browser.text("#notices")
    assert "lost about 12% of its samples" in browser.text("#notices")
    assert browser.texts(".chart .level") == ["30 faults/sec · mean"]
    assert browser.text(".caveat") == "estimated · gaps: paused, not recorded"
    assert browser.find(".plot .line").get_attribute("d").count("M") == 2
    browser.hover(browser.find(".plot"))
    assert browser.text(".chart .level") == "– not recorded"
    assert browser.text("#trends-missing").startswith("No chart of IPC (unsupported")

    assert browser.rows("#builds") == [
        {"File": HOSTILE[2], "Build id": "ab12", "On disk now": "changed"}]
    assert [(row["Job"], row["CPU time"], row["Share"]) for row in browser.rows("#jobs")] == [
        ("</script>", "90 s", "75.0%"), ("[system]", "30 s", "25.0%"),
        ("[unattributed]", "unavailable", "")]
    assert widths(browser, 1) == {f"job {HOSTILE[0]} {HOSTILE[2]}": 50, "[system]": 50}
    browser.find("#jobs button", "</script>").click()
    assert shares(browser)["multiply"] == ("100.0%", "100.0%")
    assert shares(browser)["solve"] == ("0.0%", "60.0%")

    browser.open(page, width=360, scheme="dark")
    assert browser.script("return document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_without_samples_the_page_says_why(browser, page):
    def empty(data):
        plant_node(data)
        data["profile"]["portions"] = dict.fromkeys(data["profile"]["portions"], [])

    replant(page, empty)
    browser.open(page)
    assert browser.texts("#contents a") == ["Trends", "Jobs", "No samples", "Builds"]
    assert "perfgauge status" in browser.text("#empty-why")


@pytest.mark.slow
def test_a_full_profile_is_drawn_with_few_elements(browser, product, workdir):
    # Three full binary trees: just under what a profile keeps with their callers.
    lines = (";".join([root, *(f"f{depth}_{number >> depth & 1}" for depth in range(13))]) + " 1\n"
             for root in "abc" for number in range(2**13))
    page = report_of(product, workdir, "".join(lines))
    assert len(data_of(page)["profile"]["stacks"]["frame"]) > 49_000
    browser.open(page)
    assert widths(browser, 1) == {"a": 33, "b": 33, "c": 33}
    browser.find("#invert").click()
    assert widths(browser, 1) == {"f12_0": 50, "f12_1": 50}
    browser.find("#search").send_keys("f7_1")
    assert browser.text("#matched").startswith("Matched 50.0%")
    assert browser.script("return document.querySelectorAll('*').length") < 6000


@pytest.mark.slow
def test_a_real_job_in_a_span_and_alone(browser, product, workdir, closing, runner):
    config = Config(workdir).write("profile { frequency = 49 }")
    cgroups, agent, job_id = closing(Cgroups(2)), closing(JobAgent(product, config)), new_id()
    started = agent.window()["start"]
    folder = cgroups.make(f"slurm/uid_65534/job_{job_id}")
    runner.run(folder, "spin 2.5", uid=65534)
    folder.rmdir()
    job = agent.job(job_id)
    page = workdir / "page.html"

    product.run("report", "-c", config, "--since", started, "-o", page)
    listed, = [each for each in data_of(page)["breakdown"]["jobs"] if each["id"] == job_id]
    assert value(listed, "cpu_seconds") == pytest.approx(value(job, "cpu_seconds"), rel=0.01)
    assert self_samples(data_of(page), job["run"])["spin_loop"] == job["hot"][0]["samples"]
    browser.open(page)
    browser.find("#jobs button", job_id).click()
    assert list(shares(browser))[0] == "spin_loop"

    # More questions than an untrusted user may put at once.
    command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", product.binary,
               "report", "-c", config, "--job", job_id, "-o", "-"]
    for _ in range(25):
        page.write_bytes(subprocess.check_output(command, timeout=60))
        assert data_of(page)["trouble"] is None
    cpu, = [each for each in data_of(page)["trends"] if each["metric"]["name"] == "cpu_seconds"]
    assert sum(point["value"] for point in cpu["points"]) == pytest.approx(
        value(job, "cpu_seconds"), rel=0.01)
    browser.open(page)
    assert browser.text("h1").startswith(f"Job {job_id}")
    assert list(shares(browser))[0] == "spin_loop"

    agent.stop()
    log = product.run("report", "-c", config, "--since", started, "-o", page).stderr
    assert log.count("the agent is down") == 1


@pytest.mark.slow
def test_a_thin_deep_stack_is_shown_on_request(browser, product, workdir):
    browser.open(report_of(product, workdir, f"main 990\nmain;{'step;' * 50}leaf 10\n"))
    assert len(browser.texts("#graph div")) == 3
    browser.find("#deeper").click()
    assert len(browser.texts("#graph div")) == 53


def planted_finding(**fields):
    return {"state": "open", "severity": "warning", "metric": "ipc", "text": HOSTILE[2],
            "command": None, "time": 840, "detected_at": 870, "closed_at": None, **fields}


def open_with_findings(browser, page, **findings):
    def plant(data):
        plant_node(data)
        data["findings"] = {"list": [], "more": 0, **findings}

    replant(page, plant)
    browser.open(page)


@pytest.mark.slow
def test_findings_are_listed_and_marked_on_the_charts(browser, page):
    closed = planted_finding(state="recovered", severity="critical", metric="page_faults",
                             text="faults rose", time=300, closed_at=780, command=HOSTILE[0])
    open_with_findings(browser, page, list=[closed, planted_finding()], more=3)
    assert browser.texts("#contents a")[0] == "Findings"
    assert browser.texts("#findings .badge") == ["open · warning", "recovered · critical"]
    assert browser.texts("#findings .evidence") == [HOSTILE[2], "faults rose"]
    assert browser.texts("#findings code") == [HOSTILE[0]]
    assert "3 earlier ones" in browser.text("#findings-about")
    assert browser.script("""
        return [...document.querySelectorAll(".mark")]
            .map(({className, style}) => [className, style.left, style.width]);
    """) == [["mark warning", "80%", "20%"], ["mark critical own", "0%", "60%"]]
    browser.hover(browser.find(".plot"))
    assert browser.texts("#tooltip .finding") == ["faults rose"]

    open_with_findings(browser, page, list=[closed] * 7)
    assert len(browser.texts("#findings li")) == 5
    browser.find("#findings-more").click()
    assert len(browser.texts("#findings li")) == 7


@pytest.mark.slow
def test_no_findings_are_none_only_where_the_alerts_watched(browser, page):
    browser.open(page)
    assert "Findings" not in browser.texts("#contents a")
    for findings, start in [({"watched_seconds": 240}, "None for this time. "),
                            ({"watched_seconds": 60}, "None for this time, but the alerts watched"),
                            ({"watched_seconds": 0}, "Not known"),
                            ({"trouble": "no"}, "Not known")]:
        open_with_findings(browser, page, **findings)
        assert browser.text("#findings-about").startswith(start)


@pytest.mark.slow
@pytest.mark.parametrize("setting, rules, is_watched", [
    ('rule always { metric = "agent_up"  above = 0.5  duration = "1s" }', ["always"], True),
    ("workloads = false", [], True), ("enabled = false", [], False)])
def test_findings_come_from_history(product, workdir, closing, setting, rules, is_watched):
    config = Config(workdir).write(f"alerts {{ {setting} }}")
    agent = closing(JobAgent(product, config))

    def findings():
        data = agent.ask("report", "--since", "-1m", "-o", "-")
        return data and len(data["findings"]["list"]) == len(rules) and data["findings"]

    found = wait_for(findings, "a report with the findings", pause=0.3)
    assert [each["rule"] for each in found["list"]] == rules
    assert (found["watched_seconds"] > 0) == is_watched
    agent.stop()
    assert [each["id"] for each in findings()["list"]] == [each["id"] for each in found["list"]]


# A function with a hostile name is new, `search` gone, `pack` faster and `sum` inlined;
# `multiply` differs by noise alone, though its share falls.
BEFORE = {"solve;multiply": 2000, "load;search": 300, "save;pack": 1000, "read;sum": 500,
          "read": 100}
AFTER = {"solve;multiply": 2040, f"load;{HOSTILE[2]}": 2300, "save;pack": 200, "read": 600}


@pytest.fixture
def diff_page(product, workdir):
    for name, stacks in [("v1", BEFORE), ("v2", AFTER)]:
        lines = (f"main;{stack} {count}\n" for stack, count in stacks.items())
        (workdir / f"{name}.folded").write_text("".join(lines))
    product.run("diff", workdir / "v1.folded", workdir / "v2.folded", "-o", workdir / "diff.html")
    return workdir / "diff.html"


def test_a_comparison_has_both_sides_in_shared_frames(diff_page):
    data = data_of(diff_page)
    assert self_samples(data, 0) == {"multiply": 2000, "search": 300, "pack": 1000, "sum": 500,
                                     "read": 100}
    assert self_samples(data, 1) == {"multiply": 2040, HOSTILE[2]: 2300, "pack": 200, "read": 600}
    assert data["profile"]["frames"]["function"].count("multiply") == 1
    assert data["diff"]["regression"]
    assert "<" not in DATA.search(diff_page.read_text())[0]


def colours(browser):
    return dict(browser.script("""
        return [...document.querySelectorAll("#graph div")]
            .map((box) => [(box.querySelector(".name") ?? box).textContent, box.classList[0]]);
    """))


@pytest.mark.slow
def test_a_comparison_is_coloured_by_amounts_beyond_the_noise(browser, diff_page):
    browser.open(diff_page)
    assert browser.text("h1") == f"Regression in {HOSTILE[2]}"
    assert colours(browser) == {
        "all": "more3", "main": "more3", "load": "more3", HOSTILE[2]: "more3", "solve": "same",
        "multiply": "same", "read": "same", "save": "less2", "pack": "less2"}
    browser.hover(browser.find("#graph div", "multiply"))
    assert browser.texts("#tooltip .pair")[:3] == [
        "Before2k", "After2.04k", "Change+40 · +2% · within the noise"]
    rows = {row["Function"]: row for row in browser.rows("#functions")}
    assert (rows["pack"]["Change"], rows["pack"]["Verdict"]) == ("−800", "faster")
    assert rows["read"]["Where"] == "500 moved from sum"
    assert browser.texts("img") == []
    browser.open(diff_page, width=360, scheme="dark")
    assert browser.script("return document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_the_widths_of_before_show_what_is_gone(browser, diff_page):
    browser.open(diff_page)
    assert "search" in browser.text("#flame-notes")
    browser.find("#graph").send_keys(DOWN, DOWN, ENTER, "s")
    assert browser.texts("#crumbs button") == ["all", "main", "load"]
    assert widths(browser, 3) == {"search−300": 100}
    browser.find("#functions button", HOSTILE[2]).click()
    assert browser.texts("#sides [aria-pressed=true]") == ["After"]
    assert browser.text("#matched") == "Matched 0 → 2.3k"
    browser.find("#side-before").click()
    assert widths(browser, 2)["solve"] == 51
    browser.find("#invert").click()
    assert colours(browser)["sum"] == "less2"


@pytest.mark.slow
def test_a_side_that_did_more_work_is_scaled_and_stays_grey(browser, product, workdir):
    (workdir / "a.folded").write_text("main;solve 1000\nmain;load 500\n")
    (workdir / "b.folded").write_text("main;solve 3050\nmain;load 1450\n")
    product.run("diff", workdir / "a.folded", workdir / "b.folded", "--work", "1:3",
                "-o", workdir / "diff.html")
    browser.open(workdir / "diff.html")
    assert browser.text("h1") == "No regression"
    assert browser.text("#crumbs span") == "1.5k → 1.5k"
    assert set(colours(browser).values()) == {"same"}
