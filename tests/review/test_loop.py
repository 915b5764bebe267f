"""From a rejection to a certificate, as a lead would type it."""

import json
from pathlib import Path

from tests.support import SHARED, needs_shared, run, run_json, write


def truth(n):
    return "fail" if n % 3 == 0 else "pass"


def label(numbers):
    rows = "".join(f"i{n},scripted,{truth(n)}\n" for n in numbers)
    run("import", "labels", "s", write("labels.csv", "id,reviewer,label\n" + rows))


def judge(version, numbers, wrong):
    other = {"pass": "fail", "fail": "pass"}
    rows = "".join(f"i{n},{other[truth(n)] if n in wrong else truth(n)}\n" for n in numbers)
    file = write("verdicts.csv", "id,verdict\n" + rows)
    run("import", "verdicts", "s", file, "--judge", "j", "--model", "m", "--judge-version", version)


def test_rejected_opened_revised_labelled_afresh_and_certified():
    write("r.yaml", "id: correct\nquestion: Is it correct?\n")
    rows = (json.dumps({"id": f"i{n}", "input": f"Q{n}", "output": f"A{n}"}) for n in range(110))
    run("new", "s", write("items.jsonl", "\n".join(rows)), "--rubric", "r.yaml")
    label(range(60))
    judge(1, range(110), wrong=range(12))
    run("calibrate", "s", code=1)
    assert run_json("review", "s")["next"]["step"] == "second look"
    assert run_json("calibrate", "s", "--practice", code=3)["counts"] is None

    assert run_json("review", "s", "--open", 60)["labels"]["opened"] == 60
    judge(2, range(110), wrong=[0, 20, 70, 71])
    records = {path: path.read_bytes() for path in Path("calibrations").glob("*.json")}
    practice = run_json("calibrate", "s", "--practice")
    assert (practice["counts"]["agree"], practice["counts"]["n"]) == (58, 60)
    assert {flip["id"] for flip in practice["change"]["mended"]} == {f"i{n}" for n in range(1, 12)}
    assert [flip["id"] for flip in practice["change"]["broke"]] == ["i20"]
    assert "mended 11 and broken 1" in run("calibrate", "s", "--practice").stdout
    assert {path: path.read_bytes() for path in Path("calibrations").glob("*.json")} == records
    assert practice["next"]["command"] == ["label", "s"]
    run("calibrate", "s", code=3)

    label(range(60, 110))
    assert run_json("review", "s")["next"]["step"] == "calibrate"
    record = run_json("calibrate", "s")
    assert (record["counts"]["agree"], record["counts"]["n"]) == (48, 50)
    assert [attempt["outcome"] for attempt in record["attempts"]] == ["rejected"]
    assert [one["outcome"] for one in run_json("review", "s")["judges"]] == [
        "certified",
        "rejected",
    ]
    run("report", "s", "--out", "report.md")
    page = Path("report.md").read_text("utf-8")
    assert "j may judge this question" in page
    assert "| 48/60 (80%) | rejected |" in page


@needs_shared
def test_on_nq301_the_commonest_disagreement_and_the_comparison():
    data = SHARED / "data" / "nq301"
    run("new", "nq", data / "items.jsonl", "--rubric", data / "rubric.yaml", "--seed", 1)
    run("import", "labels", "nq", data / "labels-final.csv")
    for name in ("gpt-4", "text-davinci-003"):
        file = data / f"verdicts-{name}.csv"
        run("import", "verdicts", "nq", file, "--judge", name, "--model", name)
        run("calibrate", "nq", "--judge", name, code=1)
    assert "Commonest disagreement, 137 of 228: false alarm" in run("review", "nq").stdout
    [both] = run_json("report", "nq")["comparisons"]
    sides = {side["name"]: side["counts"]["agree"] for side in (both["first"], both["second"])}
    assert sides == {"gpt-4": 1260, "text-davinci-003": 1246}
    assert both["p"] > 0.05
