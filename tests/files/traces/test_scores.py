"""A trace's scores become labels only if people gave them, and verdicts at their real age."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.files.helpers import JUDGE, column, new, write_lines
from tests.files.test_answer_slips import ages_in_days
from tests.files.traces import exports
from tests.support import run


def score(value, source, days_ago=0):
    at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    return {"name": "right", "value": value, "source": source, "timestamp": at}


def traces(*scores):
    return write_lines("traces.jsonl", [exports.langfuse_trace("t1", list(scores))])


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [("label=scores.right", "a judge's scores"), ("verdict=human.right", "people's scores")],
)
def test_a_score_cannot_be_the_other_kind_of_answer(mapping, cause):
    file = traces(score(1, "EVAL"), score(1, "ANNOTATION"))
    assert cause in new(file, "--map", mapping, *JUDGE, code=2).stderr


def test_a_score_of_unstated_origin_may_be_a_label():
    new(traces(score(0, "API")), "--map", "label=scores.right")
    assert column("labels", "label") == ["fail"]


def test_the_latest_score_counts_wherever_it_is_listed():
    new(traces(score(0, "ANNOTATION", 1), score(1, "ANNOTATION", 2)), "--map", "label=human.right")
    assert column("labels", "label") == ["fail"]


def test_a_verdict_is_as_old_as_its_score():
    words = (traces(score(1, "EVAL", 200)), "--map", "verdict=scores.right", *JUDGE)
    new(*words)
    new(words[0], name="t")
    run("import", "verdicts", "t", *words)
    assert ages_in_days("s") == ages_in_days("t") == [200]


def langsmith(source):
    feedback = [{"key": "right", "score": 0, "feedback_source": {"type": source}}]
    return exports.ROWS["langsmith"][-1] | {"feedback": feedback}


def mlflow(source):
    assessment = {"name": "right", "feedback": {"value": False}, "source": {"source_type": source}}
    return exports.mlflow_trace("t") | {"info": {"trace_id": "t", "assessments": [assessment]}}


def phoenix(source):
    annotation = {"name": "right", "result": {"label": "incorrect"}, "annotator_kind": source}
    return exports.ROWS["phoenix"][-1] | {"annotations": [annotation]}


@pytest.mark.parametrize("row", [langsmith("app"), mlflow("HUMAN"), phoenix("HUMAN")])
def test_a_persons_score_is_a_label_and_no_verdict(row):
    file = write_lines("traces.jsonl", [row])
    assert "people's scores" in new(file, "--map=verdict=human.right", *JUDGE, code=2).stderr
    new(file, "--map=label=human.right")
    assert column("labels", "label") == ["fail"]


@pytest.mark.parametrize(
    "row",
    [langsmith("model"), mlflow("LLM_JUDGE"), mlflow("CODE"), phoenix("LLM"), phoenix("CODE")],
)
def test_a_models_score_is_a_verdict_and_no_label(row):
    file = write_lines("traces.jsonl", [row])
    assert "a judge's scores" in new(file, "--map=label=scores.right", code=2).stderr
    new(file, "--map=verdict=scores.right", *JUDGE)
    assert column("verdicts", "verdict") == ["fail"]


def test_a_verdict_never_has_the_reason_of_an_earlier_score():
    earlier = score(1, "EVAL", 2) | {"comment": "It is right."}
    new(traces(earlier, score(0, "EVAL", 1)), "--map", "verdict=scores.right", *JUDGE)
    assert (column("verdicts", "verdict"), column("verdicts", "reason")) == (["fail"], [""])
