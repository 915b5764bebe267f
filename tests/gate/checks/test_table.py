"""A check cannot be half added."""

import pytest

from gradetui.gate.checks import check
from tests.gate.checks.support import outcomes

# For each key, a value that "Hi there" does not meet.
UNMET = {
    "field": "amount",
    "type": "number",
    "min": 1,
    "max": 1,
    "json_schema": {"type": "object"},
    "allowed_tools": ["other"],
    "required_tools": ["other"],
    "max_steps": 0,
    "contains": ["Goodbye"],
    "forbidden": ["there"],
    "cites": ["PROC-7"],
    "regex": "^Goodbye",
    "not_regex": "there",
    "max_length": 2,
    "asserts": True,
    "latency_p95_ms": 1,
    "metric": "absent",
}


def test_a_key_that_nothing_runs_cannot_be_declared():
    class Later(check.Check):
        min_length: int | None = None

    with pytest.raises(TypeError, match="nothing runs the check 'min_length'"):
        check.keys_of(Later)


@pytest.mark.parametrize(
    "key", [k for k, role in check.KEYS.items() if type(role) is not check.Option and k != "python"]
)
def test_every_key_can_stop_an_output(key):
    metadata = {"tool_calls": ["lookup"], "assert": [{"type": "equals", "value": "No"}]}
    item = {"output": "Hi there", "latency_ms": 2, "metadata": metadata}
    [outcome] = outcomes({key: UNMET[key]}, item)
    assert outcome.verdict == ("unknown" if key == "metric" else "fail")
