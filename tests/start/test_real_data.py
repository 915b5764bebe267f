"""Public data sets, from their files to a decision."""

import json

import pytest

from tests.support import SHARED, needs_shared, run, run_json

DATA = SHARED / "data"
pytestmark = needs_shared


def load(folder, labels, *options):
    items = DATA / folder.split("/")[0] / "items.jsonl"
    run("new", "s", items, "--rubric", DATA / folder / "rubric.yaml", *options)
    run("import", "labels", "s", DATA / folder / labels, "--skip-unmatched")


@pytest.mark.parametrize(
    ("folder", "model", "judge", "counts", "reason"),
    [
        ("nq301", None, "gpt-4", (1488, 678, 137, 89, 582), "agreement"),
        ("devai", "OpenHands", "agent-as-a-judge", (366, 140, 17, 19, 190), None),
        ("devai", "MetaGPT", "agent-as-a-judge", (366, 69, 12, 17, 268), None),
        ("devai", "GPT-Pilot", "agent-as-a-judge", (366, 142, 21, 28, 175), "agreement"),
        ("mtrag", None, "ragas-faithfulness", (475, 378, 23, 27, 47), "agreement"),
        ("mtrag/appropriateness", None, "rb-llm", (473, 446, 21, 4, 2), "catches 2 of 6"),
    ],
)
def test_published_figures(folder, model, judge, counts, reason):
    load(folder, "labels-final.csv", *["--where", f"model={model}"] * bool(model))
    verdicts = DATA / folder / f"verdicts-{judge}.csv"
    run("import", "verdicts", "s", verdicts, "--judge", judge, "--model", judge, "--skip-unmatched")
    record = run_json("calibrate", "s", code=1 if reason else 0)
    assert tuple(record["counts"][name] for name in ("n", "tp", "fn", "fp", "tn")) == counts
    assert [reason in given for given in record["reasons"]] == [True] * bool(reason)


@pytest.mark.parametrize("folder", ["nq301", "mtrag", "mtrag/appropriateness"])
def test_agreement_between_the_raters(folder):
    load(folder, "labels.csv")
    expected = json.loads((DATA / folder / "expected.json").read_text())["raters"]
    [rubric] = run_json("status", "s")["rubrics"]
    # The published figure counts the one repeated item twice.
    assert rubric["agreement"]["alpha"] == pytest.approx(
        expected["krippendorff_alpha_nominal"], abs=5e-4
    )
