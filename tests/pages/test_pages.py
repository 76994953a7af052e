"""What the pages show, live and in a report."""

import math
import re
import shlex
import subprocess

import krige
import pytest
from playwright.sync_api import expect

UNIT = {"type": "float", "low": 0, "high": 1}
PAGES = ["progress", "parameters", "cluster", "trials", "trial&id=1"]


def make(params=None, **more):
    spec = {"name": "s", "seed": 1, "objectives": {"y": "minimize"}, "params": params or {"a": UNIT, "b": UNIT}}
    return krige.Study(spec | more)


def evaluate(study, count, function):
    for trial in study.ask(count):
        study.tell(trial, function(*trial.params.values()))


def visit(page, link, name):
    page.goto("about:blank")
    page.goto(f"{link}{'&' if '#' in link else '#'}page={name}")
    expect(page.locator("main[aria-busy=false]")).to_be_attached()
    expect(page.locator("#trouble")).to_be_empty()
    assert not re.search("(?<!is )NaN|undefined|Infinity|null", page.locator("body").inner_text())


def report_of(lab, flags=""):
    return (lab.folder / lab.run(f"report s {flags}")).as_uri()


def tile(page, title):
    return page.locator(".tile", has=page.get_by_role("heading", name=title))


def listed(page):
    return page.locator("tbody th")


def test_results_appear_without_a_reload(lab, page):
    study = make(budget=10)
    visit(page, study.dashboard(), "progress")
    expect(tile(page, "Trials done")).to_contain_text("0 of 10")
    for count, value in [(1, 0.75), (2, 0.125)]:
        study.tell(study.ask()[0], value)
        expect(tile(page, "Trials done")).to_contain_text(f"{count} of 10")
        expect(tile(page, "Best y")).to_contain_text(f"{value}Trial {count}")
        page.wait_for_function(f"document.querySelector('.chart').data?.at(-1).y.at(-1) === {value}")


def test_the_buttons_pause_stop_and_queue_by_keyboard(lab, page):
    study = make({"a": UNIT, "k": {"type": "choice", "values": ["u", 2.0, None]}})
    study.ask()
    visit(page, study.dashboard(), "trials")
    page.get_by_role("button", name="Pause").press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    with pytest.raises(krige.KrigeError, match="paused"):
        study.ask()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Stop trial 1").press("Enter")
    page.get_by_role("button", name="Stop it").press("Enter")
    expect(page.get_by_role("cell", name="stopped", exact=True)).to_be_visible()
    expect(page.get_by_role("cell", name="stopped by hand")).to_be_visible()
    page.get_by_role("button", name="Queue a point").press("Enter")
    page.get_by_role("dialog").get_by_role("combobox").select_option("2.0")
    for text, answer in [("7", "outside its domain"), ("0,5", "has no number"), (".25", "Trial 2 is queued")]:
        page.get_by_role("dialog").get_by_role("textbox").fill(text)
        page.get_by_role("button", name="Queue it").press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
    assert repr(study.ask()[0].params) == "{'a': 0.25, 'k': 2.0}"


@pytest.mark.parametrize("is_live", [True, False])
def test_names_and_logs_that_hold_html_stay_text(lab, page, is_live):
    tag = "</script><img src=x onerror=alert(1)><a href='//x'>y</a>"
    choices = {"type": "choice", "values": ["<i>a</i>", "$(b) 'c'", tag]}
    study = make({tag: UNIT, "__proto__": UNIT, "<b>k</b>": choices}, objectives={"<u>y</u>": "minimize"}, budget=13)
    for trial in study.ask(12):
        trial.report(1, 2.0)
        study.tell(trial, {"<u>y</u>": trial.params[tag], tag + "2": 1})
    lab.start(f"work s -- sh -c {shlex.quote(f'echo {shlex.quote(tag)}; exit 3')}").wait()
    link = study.dashboard() if is_live else report_of(lab, "--logs")
    for name in [*PAGES, "trial&id=13"]:
        visit(page, link, name)
        page.evaluate("document.querySelectorAll('details').forEach((it) => (it.open = true))")
        expect(page.locator("main :is(img, b, u, script, svg a, tspan[style], i:not(:empty))")).to_have_count(0)
        assert tag[:20] in page.locator("main").inner_text()
    visit(page, link, "progress")
    words = subprocess.check_output(f"printf '%s\\n' {page.locator('code').first.inner_text()}", shell=True, text=True)
    assert words.splitlines() == [f"--{name}={value}" for name, value in study.best.params.items()]


@pytest.mark.parametrize("is_live", [True, False])
def test_the_table_sorts_and_filters_and_brushing_leads_to_it(lab, page, is_live):
    study = make({"a": UNIT, "the kind": {"type": "choice", "values": ["p", "q r"]}}, search={"strategy": "random"})
    evaluate(study, 60, lambda a, kind: math.nan if a > 0.9 else (a - 0.3) ** 2 + 0.1 * (kind == "p"))
    trials = sorted(study.trials, key=lambda trial: trial.metrics.get("y", math.inf))
    link = study.dashboard() if is_live else report_of(lab)
    visit(page, link, "trials")
    page.get_by_role("button", name="y", exact=True).click()
    expect(listed(page)).to_have_text([str(trial.id) for trial in trials[:25]])
    page.get_by_role("button", name="Next").click()
    expect(listed(page)).to_have_text([str(trial.id) for trial in trials[25:50]])
    for text, holds in [
        ('a <= 0.4 "the kind"="q r"', lambda it: it.params["a"] <= 0.4 and it.params["the kind"] == "q r"),
        ("FAILED", lambda it: it.state == "failed"),
    ]:
        page.get_by_label("Filter").fill(text)
        expect(listed(page)).to_have_text([str(trial.id) for trial in trials if holds(trial)])
    page.get_by_label("Filter").fill("c<1")
    expect(page.get_by_text("There is no column “c”")).to_be_visible()

    visit(page, link, "parameters")
    track = page.locator(".track").first
    track.scroll_into_view_if_needed()
    box = track.bounding_box()
    page.mouse.move(box["x"] + 13, box["y"] + 0.7 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 13, box["y"] + box["height"] + 9, steps=3)
    page.mouse.up()
    low = [str(trial.id) for trial in reversed(study.trials) if trial.params["a"] <= 0.3]
    expect(page.get_by_text(f"{len(low)} of")).to_be_visible()
    page.get_by_role("link", name="List them").click()
    expect(listed(page)).to_have_text(low)


@pytest.mark.parametrize(
    "count, function, more",
    [
        (0, None, {}),
        (1, lambda a, b: 0.0, {}),
        (8, lambda a, b: 1.0, {}),
        (4, lambda a, b: math.nan, {}),
        (30, lambda a, b: -1e300 * a, {"objectives": {"y": "maximize"}}),
        (30, lambda a, b: a, {"search": {"repeats": True}, "constraints": ["y >= 2"]}),
        (30, lambda a, b: (a, 1 - a + b, b), {"objectives": {"y": "minimize", "z": "minimize", "w": "maximize"}}),
    ],
)
def test_every_page_is_sensible_with_few_or_odd_results(lab, page, count, function, more):
    study = make(**more)
    evaluate(study, count, function)
    for name in PAGES[: 5 if count else 4]:
        visit(page, study.dashboard(), name)


def test_wide_results_get_a_log_axis_and_an_outlier_does_not_squeeze_it(lab, page):
    study = make()
    study.add([({"a": i / 40, "b": i * 0.37 % 1}, 1e90 if i == 20 else 10 ** (-i / 10)) for i in range(41)])
    visit(page, study.dashboard(), "progress")
    axis = page.evaluate("document.querySelector('.chart').layout.yaxis")
    assert axis["type"] == "log" and -4.5 < axis["range"][0] < -4 and 0 < axis["range"][1] < 5
    expect(page.get_by_text("a at its upper end (1)")).to_be_visible()
    expect(tile(page, "More trials?")).to_contain_text("Only a little")


def test_the_cluster_page_counts_slots_lapses_and_causes(lab, page):
    study = make(budget=12, lease="300ms", search={"strategy": "random"})
    script = "sleep 0.2; case {trial_id} in 3|5) echo 'no {trial_id} bytes'; exit 1;; 7) exit 2;; esac; echo {a}"
    doomed = lab.start("work s -- sh -c 'touch began; sleep 60'")
    while not (lab.folder / "began").exists():
        page.wait_for_timeout(20)
    doomed.kill()
    lab.run(f"work s -j 3 -- sh -c {shlex.quote(script)}")
    visit(page, study.dashboard(), "cluster")
    for title, figure in [("Workers", "2"), ("Lapses", "1"), ("Failures", "3")]:
        expect(tile(page, title).locator(".figure")).to_have_text(figure)
    expect(page.locator("summary")).to_have_text(
        [re.compile(r"2 ×.*status: 1no \d bytes"), re.compile("1 ×.*status: 2")]
    )
    assert sorted(page.locator("table").last.locator("td:nth-child(2)").all_inner_texts()) == ["1", "3"]


def test_the_theme_follows_the_system_until_it_is_switched(lab, page):
    page.emulate_media(color_scheme="dark")
    visit(page, make().dashboard(), "progress")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_a_report_holds_no_secret_and_stays_small(lab, page):
    study = make({f"x{i}": UNIT for i in range(20)})
    study.add(({f"x{i}": (n * (i + 2) ** 0.5) % 1 for i in range(20)}, abs(n - 777)) for n in range(20_000))
    study.write_report("s.html")
    text = (lab.folder / "s.html").read_text()
    assert len(text) < 15e6 and lab.connection()["token"] not in text and study.dashboard()[-40:-8] not in text
    visit(page, (lab.folder / "s.html").as_uri(), "trials&sort=2&order=ascending")
    expect(listed(page).first).to_have_text("778")
    expect(page.get_by_text("of 20,000: the best and the latest")).to_be_visible()
