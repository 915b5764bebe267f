"""Criteria that would ask for less than they seem to."""

import pytest

from gradetui.gate.checks.check import Check
from gradetui.gate.criteria import Approval, CaseSet, Waiver
from tests.gate.in_memory import TODAY, criterion


def test_an_approval_needs_a_name():
    with pytest.raises(ValueError, match="'by' is empty"):
        Approval(by=" ", date=TODAY)


@pytest.mark.parametrize("key", ["approver", "reason"])
def test_an_exception_needs_an_approver_and_a_reason(key):
    given = {"approver": "Example owner", "reason": "Known", key: " "}
    with pytest.raises(ValueError, match=f"'{key}' is empty"):
        Waiver(criterion="C", expires=TODAY, **given)


@pytest.mark.parametrize("sha256", ["", "5140febfe78"])
def test_too_short_a_hash_pins_nothing(sha256):
    with pytest.raises(ValueError, match="first 12 digits"):
        CaseSet(file="cases.jsonl", sha256=sha256)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"id": " "}, "'id' is empty"),
        ({"rubric": "r"}, "'rubric' needs a judge"),
        ({"check": Check(latency_p95_ms=9), "rubric": "r", "judge": "j"}, "'judge' does not go"),
        ({"check": Check(latency_p95_ms=9), "threshold": 1}, "'threshold' does not go"),
    ],
)
def test_a_key_that_would_go_unused_is_refused(fields, said):
    with pytest.raises(ValueError, match=said):
        criterion(**fields)
