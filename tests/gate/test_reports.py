import json
import os
import re
import subprocess
import sys
import tomllib
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from gradetui.api import approve, gate
from gradetui.gate.decision import Excerpt, Finding
from gradetui.gate.reports.failures import Failure
from tests.browser import PHONE, chromium, needs_browser, overflows_sideways, tab
from tests.gate.scenes import JUDGED, OK, certify, criteria, judged, refused, rows
from tests.support import ROOT, give_labels, run, run_json, write

HOSTILE = "<script>x</script> | [a](http://b) \x1b[2J\x00\uffff ]]>"
FILES = ("--junit", "out/g.xml", "--markdown", "out/g.md", "--html", "out/g.html")
WAIVER = {"criterion": "E", "approver": "Example owner", "reason": "Known", "expires": "2999-01-01"}


def test_users_text_stays_text_in_every_report():
    criteria({"id": "C", "behaviour": HOSTILE, "check": {"contains": {"from": "expected"}}})
    rows("run.jsonl", {"id": HOSTILE, "output": "no", "expected": HOSTILE, "group": HOSTILE})
    shown = run("gate", "criteria.yaml", "run.jsonl", *FILES, code=1).stdout
    page, markdown = (Path(f"out/g.{kind}").read_text("utf-8") for kind in ("html", "md"))
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    for text in (page, rendered):
        assert "&lt;script&gt;" in text
        assert not re.search("<script|<a ", text)
    assert rendered.count("<table>") == 2
    assert not re.search("[\x00\x1b]", shown + page + markdown)
    assert "<script>" in ElementTree.parse("out/g.xml").find(".//failure").text


def test_junit_fails_exactly_what_blocks():
    lacking = {"check": {"contains": "more"}}
    unknown = {"id": "U", "check": {"contains": {"from": "expected"}}}
    others = ({"id": "E", **lacking}, {"id": "A", "required": False, **lacking})
    criteria(OK, {"id": "F", **lacking}, unknown, *others, exceptions=[WAIVER])
    run("gate", "criteria.yaml", rows("run.jsonl", "ok"), "--junit", "g.xml", code=1)
    suite = ElementTree.parse("g.xml").find("testsuite")
    tags = [case[0].tag for case in suite.iter("testcase")]
    assert tags == ["system-out", "failure", "error", "skipped", "skipped"]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("5112")
    assert float(suite.get("time")) > 0
    assert all(case.get("time") for case in suite.iter("testcase"))
    criteria(OK | {"required": False})
    run("gate", "criteria.yaml", "run.jsonl", "--junit", "g.xml", code=3)
    assert ElementTree.parse("g.xml").find("testsuite").get("errors") == "1"


def test_the_top_failures_put_what_blocks_first_and_alone_quote_items():
    advisory = {"id": "A", "required": False, "check": {"contains": {"from": "expected"}}}
    criteria(advisory, OK, {"id": "D", "check": {"forbidden": {"from": "expected"}}})
    rows(
        "run.jsonl",
        *({"output": "secret", "expected": "secret" * (1 + bool(n))} for n in range(30)),
    )
    decision = run_json("gate", "criteria.yaml", "run.jsonl", code=1)
    failures = decision.pop("quoted")["failures"]
    assert [one["criterion"] for one in failures] == ["C"] * 19 + ["D"]
    assert "secret" in failures[-1]["reason"]
    assert "secret" not in json.dumps(decision)


@pytest.mark.parametrize(
    "target",
    [
        *("criteria.yaml", "run.jsonl", "cases.jsonl", "rubrics/correct.yaml", "link", "other.txt"),
        *(
            "sessions/labelled.db",
            "new.db",
            "calibrations/correct.scripted.json",
            "sessions",
            "g.md",
        ),
    ],
)
def test_a_report_never_replaces_an_input_or_a_session(target):
    criteria(JUDGED, cases=str(rows("cases.jsonl", {})))
    certify()
    Path("link").hardlink_to(rows("run.jsonl", "ok"))
    Path("other.txt").write_bytes(Path("sessions/labelled.db").read_bytes())
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "Choose another name for --html" in refused(
        "run.jsonl", "--markdown", "g.md", "--html", target
    )
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def validator(name):
    schema = json.loads(run("schema", name).stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def as_json(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def test_real_records_and_decisions_fit_their_schemas():
    criteria(JUDGED, OK | {"id": "E"}, exceptions=[WAIVER])
    record = json.loads(certify().read_text())
    validator("record").validate(record)
    assert not validator("record").is_valid(record | {"outcome": "fine"})
    give_labels(judged("new", "pfu", group="edge"), {"i2": "pass"}, queue="disputed")
    decision = run_json("gate", "criteria.yaml", "new", "--baseline", judged("old", "ppp"), code=1)
    validator("decision").validate(decision)
    assert not validator("decision").is_valid(decision | {"open": "yes"})


@pytest.mark.parametrize(
    ("name", "patterns", "wrong"),
    [
        ("rubric", ["rubrics/*.yaml", "examples/*/rubrics/*.yaml"], {"questions": []}),
        ("judge", ["src/gradetui/start/starter/judges/*.yaml"], {"modle": "m"}),
        (
            "criteria",
            ["examples/*/criteria.yaml", "src/*/start/starter/criteria.yaml"],
            {"criteria": []},
        ),
    ],
)
def test_shipped_files_fit_their_schemas(name, patterns, wrong):
    checker = validator(name)
    files = [as_json(file.read_text("utf-8")) for glob in patterns for file in ROOT.glob(glob)]
    assert files
    for content in files:
        checker.validate(content)
        assert not checker.is_valid(content | wrong)


def test_files_as_people_type_them_fit_their_schemas():
    validator("rubric").validate(
        as_json("{id: a, version: 1, question: b, show: output, calibration: {agreement: 95%}}")
    )
    text = (
        "version: 2\napproved: {by: x, date: 2020-01-01, reference: 1042, version: 2}\n"
        "criteria:\n- {id: 1, threshold: 95%, applies_to: {level: 3}, check: {contains: 40}}\n"
        "- {id: 2, check: {field: a, type: null}}\n"
    )
    validator("criteria").validate(as_json(text))
    assert not validator("criteria").is_valid(as_json(text.replace("95%", "95")))
    run_file = rows("run.jsonl", {"output": '{"a": null, "b": 40}', "level": 3})
    approve(write("criteria.yaml", text), by="Example approver")
    assert gate("criteria.yaml", run_file).open


def pages(*words, code=1):
    run("gate", "criteria.yaml", *words, *FILES, code=code)
    markdown = MarkdownIt("commonmark").enable("table").render(Path("out/g.md").read_text("utf-8"))
    return Path("out/g.html").read_text("utf-8"), markdown


@pytest.mark.parametrize("baseline", ["old.jsonl", "kept session"])
def test_a_newly_failing_case_shows_old_beside_new(baseline):
    criteria(OK | {"threshold": 0.3})
    filler = "Some words. " * 500
    rows("old.jsonl", f"{filler}It is ok <b>.", "no", "ok")
    if baseline == "kept session":
        run("new", "old", "old.jsonl", "--rubric", "rubrics/correct.yaml")
        gate("criteria.yaml", "old", keep=True)
    words = (
        ["--baseline-outputs", "old"] if baseline == "kept session" else ["--baseline", baseline]
    )
    rows("run.jsonl", {"input": "Is it?", "output": f"{filler}It is | lost <b>."}, "Still no", "x")
    for page in pages("run.jsonl", *words):
        assert "It is <del>ok</del> &lt;b&gt;." in page
        assert "It is <ins>| lost</ins> &lt;b&gt;." in page
        assert ("Is it?" in page, "Still no" in page, "▼ 66.7" in page) == (True, True, True)


def test_an_open_gate_is_short_and_verbose_has_the_rest():
    criteria(JUDGED, OK | {"check": {"contains": "Answer"}}, rollback="Switch the flag back.")
    certify()
    words = ("gate", "criteria.yaml", judged("new", "p" * 20, group="edge", model="tested"))
    short, verbose = run(*words).stdout, run(*words, "--verbose").stdout
    assert len(short.splitlines()) <= 14
    assert re.search(r"GATE OPEN.*✓ J +20/20 +100% +100%.*Switch the flag back", short, re.DOTALL)
    for detail in ("certified at 58/60", "edge", "Example approver"):
        assert (detail in short, detail in verbose) == (False, True)


@pytest.mark.parametrize(
    ("top", "said"),
    [({"approved": None}, "Nobody has approved"), ({"require": ["model"]}, "the run's model")],
)
def test_what_closes_the_whole_gate_is_said_once(top, said):
    criteria(OK, OK | {"id": "D"}, {"id": "F", "check": {"contains": "more"}}, **top)
    printed = run("gate", "criteria.yaml", rows("run.jsonl", "ok"), code=3).stdout
    assert (printed.count(said), printed.count("passed, where")) == (1, 1)


def test_criteria_that_are_unknown_alike_are_explained_once():
    criteria(OK, OK | {"id": "D"})
    printed = run("gate", "criteria.yaml", rows("run.jsonl", "ok", None), code=3).stdout
    printed = " ".join(printed.split())
    assert "C, D are not known." in printed
    assert (printed.count("the output is missing"), printed.count("As for C.")) == (1, 1)


@pytest.mark.parametrize(
    ("outputs", "table"),
    [
        (["ok", "no"], "Passed Result Needs ✗ C 1/2 50% 100%"),
        (["no", None], "Passed Unknown Result Needs ✗ C 0/2 1 0% to 50% 100%"),
        (["#N/A"], "Passed Unknown Needs ? C 0/1 1 100%"),
    ],
)
def test_the_table_has_no_column_that_says_nothing(outputs, table):
    criteria(OK)
    printed = run("gate", "criteria.yaml", rows("run.jsonl", *outputs), code=1 + 2 * ("?" in table))
    assert table in " ".join(printed.stdout.split())


def test_newly_failing_cases_come_first_and_the_rest_is_folded():
    criteria(OK)
    rows("old.jsonl", "stale", *["ok"] * 7), rows("run.jsonl", "stale", *["fresh"] * 7)
    words = ("run.jsonl", "--baseline", "old.jsonl")
    for page in pages(*words):
        unfolded, folded = page.split("<summary>3 other failed outputs")
        assert (unfolded.count("newly failing"), folded.count("newly failing")) == (5, 2)
        assert ("stale" in unfolded, "stale" in folded) == (False, True)
    printed = run("gate", "criteria.yaml", *words, code=1).stdout
    assert (printed.count("newly failing"), "stale" in printed) == (3, False)
    assert "--verbose shows 5 other failed outputs" in printed


SOUND = [
    f"The {thing} is held in the {thing} room of the east wing." for thing in "abcdefghijklmno"
]
FALSE = "Adults start warfarin at 75 mg once daily."


@pytest.mark.parametrize(
    ("reason", "before"),
    [
        ("Something is unsupported.", None),
        ("Something is unsupported.", " ".join(SOUND)),
        ("Something is unsupported.", "Quite other words, as a real system would choose."),
        ('It says "start warfarin at 75 mg".', None),
    ],
)
def test_the_sentence_at_fault_survives_the_cut_beside_its_passage(reason, before):
    passages = [" ".join(SOUND), FALSE.replace("75", "5")]
    text = Excerpt("User:\n  Old?\n\nUser:\n  Dose?", " ".join([*SOUND, FALSE]), before, passages)
    failure = Failure("i0", "", [Finding("J", "i0", "i0", None, "judge", reason)], text, True)
    quotes = {quote.title: "".join(part for part, _ in quote.pieces) for quote in failure.quotes}
    assert FALSE in quotes["Output"]
    assert len(quotes["Output"]) < len(text.output)
    assert (quotes["Asked"], quotes["Passage 2"]) == ("Dose?", passages[1])


def test_a_failure_shows_what_was_expected():
    criteria(OK), rows("run.jsonl", {"output": "no", "expected": "ok, then"})
    assert "Expected    ok, then" in run("gate", "criteria.yaml", "run.jsonl", code=1).stdout


@pytest.mark.parametrize(("copies", "shown"), [(1, "status: RJCT"), (40, "None has anything like")])
def test_passages_that_match_nothing_are_shown_if_they_are_short(copies, shown):
    text = Excerpt("Where?", "It should come by tomorrow.", None, ["status: RJCT"] * copies)
    finding = Finding("J", "i0", "i0", None, "judge", "It guesses that it should come by tomorrow.")
    [(said, _)] = Failure("i0", "", [finding], text, True).quotes[-1].pieces
    assert said.startswith(shown)


@pytest.mark.parametrize("before", [None, "Hi. Return it within 10 days. Your ticket is 9300."])
def test_what_the_reason_quotes_is_marked_and_nothing_else(before):
    output = "Hello. Return it within 10 days. Your ticket is 2240. It has a lifetime warranty."
    text = Excerpt("Can I?", output, before, ["Return it within 10 days.", "Warranty is a year."])
    finding = Finding("J", "i0", "i0", None, "judge", "No passage promises a lifetime warranty.")
    pieces = Failure("i0", "", [finding], text, True).quotes[1].pieces
    [marked] = [part for part, stands_out in pieces if stands_out]
    assert ("lifetime warranty" in marked, "2240" in marked) == (True, False)


def test_an_uncertified_judge_gives_an_advisory_figure_and_never_a_pass():
    criteria(OK | {"check": {"contains": "Answer"}}, JUDGED | {"required": False, "threshold": 0.5})
    printed = run("gate", "criteria.yaml", judged("new", "pppf"), *FILES).stdout
    for report in (printed, *pages("new", code=0)):
        assert "75% uncertified" in report
        assert ("? J (advisory)" in report, "✓ J" in report) == (True, False)


def test_pages_list_one_unknown_of_each_kind():
    criteria({"id": "C", "check": {"contains": {"from": "expected"}}})
    rows("run.jsonl", "a", "b", {"input": "Lost?", "output": None, "expected": "c"})
    unknowns = run_json("gate", "criteria.yaml", "run.jsonl", code=3)["quoted"]["unknowns"]
    assert [finding["item"] for finding in unknowns] == ["i0", "i2"]
    for page in pages("run.jsonl", code=3):
        table = page.split("Unknown, one of each kind")[1].split("</table>")[0]
        cells = [*map(unescape, re.findall("<td.*?>(.*?)</td>", table))]
        assert cells == [
            finding[key] for finding in unknowns for key in ("criterion", "item", "reason")
        ]


def test_markdown_fits_a_pull_request():
    criteria(*({"id": f"C{n}", "check": {"forbidden": {"from": "expected"}}} for n in range(9)))
    rows("old.jsonl", *[{"output": "fine", "expected": "*" * 900}] * 12)
    rows("run.jsonl", *[{"output": "*" * 9000, "expected": "*" * 900}] * 12)
    pages("run.jsonl", "--baseline", "old.jsonl")
    assert 10_000 < len(Path("out/g.md").read_text("utf-8")) < 65_536


@needs_browser
def test_the_page_can_be_read_on_a_phone():
    long = "a-name-that-is-far-too-long-for-any-phone" * 2
    criteria(OK | {"id": long, "behaviour": HOSTILE})
    rows("old.jsonl", "ok"), rows("run.jsonl", {"output": long + HOSTILE, "group": long})
    pages("run.jsonl", "--baseline", "old.jsonl")
    with chromium() as browser, tab(browser.new_context(**PHONE), "out/g.html") as page:
        for fold in page.locator("summary").all():
            fold.click()
        assert not overflows_sideways(page)
        change = page.locator("text=▼ 100.0").bounding_box()
        assert change["x"] + change["width"] <= PHONE["viewport"]["width"]


def test_no_text_leaves_out_every_quotation():
    criteria({"id": "C", "check": {"forbidden": {"from": "expected"}}})
    row = {"input": "secret", "expected": "secret"}
    rows("old.jsonl", row | {"output": "hidden"}), rows("run.jsonl", row | {"output": "secret"})
    words = ("run.jsonl", "--baseline", "old.jsonl")
    assert all("secret" in page and "hidden" in page for page in pages(*words))
    words += ("--no-text",)
    printed = [
        run("gate", "criteria.yaml", *words, *more, code=1).stdout for more in ([], ["--json"])
    ]
    for report in (*pages(*words), Path("out/g.xml").read_text(), *printed):
        assert "it holds a forbidden claim" in report
        assert not re.search("secret|(?<!aria-)hidden\\b", report)


@pytest.mark.parametrize(
    "words", [["empty.csv"], [], ["run.jsonl", "--kep"], ["run.jsonl", "--where", "x"]]
)
def test_exit_2_leaves_no_earlier_report(words):
    criteria(OK), write("empty.csv", ""), pages(rows("run.jsonl", "ok"), code=0)
    run("gate", "criteria.yaml", *words, *FILES, code=2)
    assert list(Path("out").iterdir()) == []


def test_a_failed_assert_in_pytest_prints_the_report():
    criteria(OK), rows("run.jsonl", "no")
    test = "def test_it():\n    assert gate('criteria.yaml', 'run.jsonl')\n"
    write("test_release.py", f"from gradetui.api import gate\n{test}")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [plugin] = project["entry-points"]["pytest11"].values()
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", plugin],
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert "<Decision closed: C failed.>" in done.stdout
    assert "0/1 (0%) passed, where 100% is needed." in done.stdout
