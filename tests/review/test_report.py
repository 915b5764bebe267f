import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from gradetui.model.items import Item
from gradetui.model.rubric import Example, Rubric
from gradetui.ui.pages import markdown_block, markdown_text
from tests.calibration.scenes import scene
from tests.support import give_labels, give_verdicts, make_session, run, run_json, scripted_judge

MARKUP = "<img src=x.png><script>document.title='ran'</script> | ``` [a](b.png) \x1b[2J\u202e"
BROWSER = shutil.which("chromium")


@pytest.fixture
def session():
    items = [
        Item(
            id=f"i{n}",
            case=f"i{n}",
            input=f"Private {n}",
            output=f"{MARKUP} {n}",
            group=f"<b>{n % 2}",
            metadata={"customer": f"Private {n % 3}"},
        )
        for n in range(60)
    ]
    example = Example(output="Private example", label="pass")
    make_session("s", items, [Rubric(id="r", question=f"Fine? {MARKUP}", examples=[example])])
    labels = {item.id: "fail" if n < 20 else "pass" for n, item in enumerate(items)}
    give_labels("s", labels, reviewer="<i>scripted")
    give_verdicts("s", dict.fromkeys(labels, "pass"), scripted_judge("<u>judge"))
    run("calibrate", "s", code=1)
    run("review", "s", "--open", 60)


def report(name, *options):
    result = run("report", "s", "--out", name, "--json", *options)
    return Path(name).read_text("utf-8"), result.stdout


def test_the_page_has_every_part_and_text_stays_text(session):
    page, _ = report("r.html")
    for words in ("must not judge", "does not show", "Who labelled", "Attempts", "By group"):
        assert words in page
    assert page.count('class="card item') == 20
    assert not re.search("<(img|script|u|i)\\b|[\x1b\u202e]|https?:", page)
    rendered = MarkdownIt().enable("table").render(report("r.md")[0])
    assert not re.search("<(img|script|u|i|b|a)\\b", rendered)
    assert rendered.count("<h4>") == 20
    assert re.search(r"Failures it caught</td>\s*<td[^>]*>0/20", rendered)


@pytest.mark.parametrize("name", ["r.html", "r.md"])
def test_item_text_can_be_left_out(session, name):
    assert all("Private" in text for text in report(name))
    page, printed = report(name, "--no-text")
    assert "Private" not in page + printed
    assert json.loads(printed)["judges"][0]["disagreements"] == 20


@pytest.mark.parametrize("name", ["r.html", "r.md"])
def test_the_report_has_the_concerns_that_status_has(name):
    give_labels("s", dict.fromkeys(scene(tp=20, tn=5), "pass"), "Nodder")
    assert "gave one answer to all 25 items" in run("status", "s").stdout
    page, _ = report(name)
    assert "Nodder gave one answer to all 25 items" in page
    assert page.count("Concern:") == 1


def test_a_long_chat_is_quoted_from_its_end():
    chat = [{"role": "system", "content": "x" * 3000}, {"role": "user", "content": "And now?"}]
    make_session("s", [Item(id="a", case="a", input=chat, output="No.")])
    give_labels("s", {"a": "fail"})
    give_verdicts("s", {"a": "pass"})
    run("review", "s", "--open", 1)
    run("calibrate", "s", "--practice")
    assert "x\n\nUser:\n  And now?" in report("r.html")[0]


def test_both_budgets_are_drawn_down_to_the_line_that_revoked_the_judge():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    for week, missed in enumerate((1, 2, 3), start=1):
        scene(f"week-{week}", start=100 * week, tp=10 - missed, fp=missed)
        run("status", f"week-{week}")
    page, printed = report("r.html")
    misses, on_fails = json.loads(printed)["judges"][0]["budgets"]
    assert misses["balances"] == [4, 4, 3, 1]
    assert on_fails["balances"] == pytest.approx([2, 1.2, -0.4, -2.8])
    assert re.findall('class="budget (\\w+)"', page) == ["good", "bad"]
    assert "has been revoked" in page
    assert "Since it was certified it has agreed on 24/30 (80%)." in page
    assert "| 1.0 | -2.8 |" in report("r.md")[0].replace("\\", "")


def test_a_clone_is_told_that_a_report_needs_the_session():
    assert "sessions are not committed" in run("report", "s", code=2).stderr
    scene("week", tp=1)
    assert "Did you mean 'week'" in run("report", "wek", code=2).stderr


def test_other_endings_are_refused():
    scene(tp=1)
    assert ".html or .md" in run("report", "s", "--out", "sessions/s.db", code=2).stderr


@pytest.mark.parametrize("text", ["1. a", "- a", "# a", "*a* _b_ `c` <d> &amp; [e](f) \\", "==="])
def test_markdown_shows_text_as_written(text):
    [_, inline, _] = MarkdownIt().parse(markdown_text(text))
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]
    [fence] = MarkdownIt().parse(markdown_block(f"```\n{text}"))
    assert fence.content == f"```\n{text}\n"


@pytest.mark.skipif(not BROWSER, reason="chromium is not installed")
def test_a_browser_draws_the_page_and_runs_nothing(session, tmp_path):
    report("r.html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom enable-logging=stderr"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "r.html").as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert "<title>Judge check: r</title>" in done.stdout
    assert done.stdout.count("<svg") > 5
    assert not re.search("<(img|script)\\b", done.stdout)
    assert "CONSOLE" not in done.stderr  # where a blocked request or a broken chart is logged


def test_a_later_sessions_report_tells_of_every_label_behind_the_figures():
    labels = scene(tp=40, tn=20)
    Path("more.csv").write_text(f"id,label\ni0,{labels['i0']}\n")
    run("import", "labels", "s", "more.csv", "--reviewer", "Di")
    run("calibrate", "s")
    scene("week", start=100, tp=10)
    run("report", "week", "--out", "r.html")
    assert "1 label came by import" in Path("r.html").read_text("utf-8")


def test_the_page_names_who_broke_ties_and_says_which_misses_were_overturned():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    later = scene(tp=8, fp=2)
    run("status", "s")
    overturned = {item: "pass" for item, label in later.items() if label == "fail"}
    for who in ("Ben", "Cy"):
        give_labels("s", overturned, who, queue="second-look")
        run("status", "s")
    assert "10/10 (100%), 2 of them only after a second look." in report("r.html")[0]
    run("calibrate", "s")
    assert "| Cy | 2 |  | breaks ties |" in report("r.md")[0]


def test_people_read_several_expected_answers_as_a_list():
    Path("in.jsonl").write_text('{"id": "a", "output": "No.", "expected": ["Yes", "Aye"]}\n')
    assert "• Aye" in run("new", "s", "in.jsonl", "--rubric", "correct-against-reference").stdout
    give_labels("s", {"a": "fail"})
    give_verdicts("s", {"a": "pass"})
    run("review", "s", "--open", 1)
    assert "• Yes\n• Aye" in report("r.html")[0]


def test_peoples_figures_are_all_from_the_labels_that_the_judge_was_decided_on():
    give_labels("s", scene(tp=40, tn=20), "Ben")
    alpha = run_json("calibrate", "s")["reviewers"]["alpha"]
    give_labels("s", dict.fromkeys(scene(tp=5), "fail"), "Cy")
    page, printed = report("r.html")
    result = json.loads(printed)
    assert result["reviewers"]["alpha"] == alpha == 1
    assert result["reviewers"]["labels"] == {"ben": 60, "scripted": 60}
    assert [person["labels"] for person in result["by_reviewer"]] == [60, 60]
    assert "60 labels that scripted was decided on" in page


def test_labels_are_not_called_blind_if_any_judge_rests_on_imported_ones():
    other = scripted_judge("other")
    labels = scene("earlier", judge=other, start=100, tp=40, tn=20)
    Path("more.csv").write_text(f"id,label\ni100,{labels['i100']}\n")
    run("import", "labels", "earlier", "more.csv", "--reviewer", "Di")
    run("calibrate", "earlier")
    give_verdicts("s", scene(tp=40, tn=20), other)
    run("calibrate", "s", "--judge", "scripted")
    assert "1 label came by import" in report("r.html")[0]


def test_who_signed_an_earlier_decision_stays_on_the_record():
    scene(tp=40, tn=20)
    run("calibrate", "s", "--by", "Lee")
    scene("later", start=100, tp=10)
    assert [past["by"] for past in run_json("calibrate", "s", "later")["attempts"]] == ["Lee"]
    assert "| certified by Lee |" in report("r.md")[0]
