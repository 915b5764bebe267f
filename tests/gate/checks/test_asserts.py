"""`asserts: true`. Each pass and fail in CASES was compared with promptfoo 0.121's own result."""

import pytest
import yaml

from gradetui.api import gate, status
from tests.gate.checks.support import calls, outcomes, says
from tests.gate.scenes import counts, criteria, first, rows
from tests.support import run, write

TEXT = "Rejected: AM04 (insufficient funds), EUR 40.\n"
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
YES, NO = {"type": "contains", "value": "AM04"}, {"type": "contains", "value": "AC01"}
JAVASCRIPT = {"type": "javascript", "value": "true"}
RUBRIC = {"type": "llm-rubric", "value": "Explains the code."}
VARS = {"code": "AM04", "amount": 40}
FILES = {
    "code.txt": "AM04\n",
    "check.py": "def get_assert(output, context): return context['vars']['code'] in output\n"
    "def score(output, context): return {'pass': True, 'score': 0.4, 'reason': 'Thin'}\n",
}


def one(kind, value=None, **more):
    return {"type": kind, **({} if value is None else {"value": value}), **more}


CASES = [
    (one("contains", "AM0"), TEXT, "pass"),
    (one("contains", "am04"), TEXT, "fail"),
    (one("contains", 40), TEXT, "pass"),
    (one("contains", "{{ code }} ("), TEXT, "pass"),
    (one("contains", "file://code.txt"), TEXT, "pass"),
    (one("icontains", "am04"), TEXT, "pass"),
    (one("not-icontains", "am04"), TEXT, "fail"),
    (one("not-contains", "EUR {{amount}}"), TEXT, "fail"),
    (one("contains-any", ["AC01", "AM04"]), TEXT, "pass"),
    (one("contains-all", "AM04, AC01"), TEXT, "fail"),
    (one("icontains-all", 'am04, "funds), eur"'), TEXT, "pass"),
    (one("not-contains-all", ["AC01", "AM04"]), TEXT, "pass"),
    (one("not-icontains-any", ["ac01", "am04"]), TEXT, "fail"),
    (one("starts-with", "Rejected"), TEXT, "pass"),
    (one("equals", "Yes"), "Yes", "pass"),
    (one("equals", "Yes"), "Yes ", "fail"),
    (one("equals", 4), "4", "pass"),
    (one("equals", {"a": 1, "b": [2]}), '{"b": [2.0], "a": 1}', "pass"),
    (one("equals", {"a": 1}), '{"a": true}', "fail"),
    (one("not-equals", {"a": 1}), "prose", "pass"),
    (one("regex", r"(?<code>[A-Z]{2}\d\d)\s\("), TEXT, "pass"),
    (one("regex", r"40\.$"), TEXT, "fail"),
    (one("regex", r"^\d+$"), "٤٠", "fail"),
    (one("regex", r"^a[\s$]b.c"), "a\xa0b c", "pass"),
    (one("not-regex", "AM0[0-9]"), TEXT, "fail"),
    (one("is-json"), '{"n": 1}', "pass"),
    (one("is-json"), '```json\n{"n": 1}\n```', "fail"),
    (one("is-json", SCHEMA), '{"n": "1"}', "fail"),
    (one("is-json", "type: object\nrequired: [n]"), '{"n": 1}', "pass"),
    (one("not-is-json", SCHEMA), '{"n": "1"}', "pass"),
    (one("not-is-json"), "[1]", "fail"),
    (one("contains-json", SCHEMA), 'First {"m": 1}, then {"n": 1}.', "pass"),
    (one("contains-json"), TEXT, "fail"),
    (one("word-count", {"max": 5}), TEXT, "fail"),
    (one("word-count", 6), TEXT, "pass"),
    (one("latency", threshold=60_000), TEXT, "pass"),
    (one("not-latency", threshold=60_000), TEXT, "fail"),
    (one("python", "'{{code}}' in output"), TEXT, "pass"),
    (one("python", "json.loads(output)['n'] > 1"), '{"n": 1}', "fail"),
    (one("python", "if 'AM04' in output:\n  return 0.3\nreturn 0"), TEXT, "pass"),
    (one("python", "0.3", threshold=0.5), TEXT, "fail"),
    (one("python", "'False'"), TEXT, "fail"),
    (one("python", "context['config']['ok']", config={"ok": True}), TEXT, "pass"),
    (one("not-python", "len(output) > 5"), TEXT, "fail"),
    (one("python", "file://check.py"), TEXT, "pass"),
    (one("python", "file://check.py:score", threshold=0.5), TEXT, "fail"),
    ({"type": "assert-set", "assert": [YES, NO]}, TEXT, "fail"),
    ({"type": "assert-set", "threshold": 0.5, "assert": [YES, NO]}, TEXT, "pass"),
    ({"type": "assert-set", "threshold": 0.5, "assert": [YES, NO | {"weight": 2}]}, TEXT, "fail"),
]


def checked(*tests):
    for name, text in FILES.items():
        write(name, text)
    items = [
        {
            "output": output,
            "latency_ms": 900,
            "metadata": {"assert": assertions, "assert_options": {"vars": VARS, **options}},
        }
        for assertions, output, options in tests
    ]
    return outcomes({"asserts": True}, *items)


def test_assertions_mean_what_they_do_in_promptfoo():
    found = checked(*(([assertion], output, {}) for assertion, output, _ in CASES))
    assert [(*case[:2], got.verdict) for case, got in zip(CASES, found, strict=True)] == CASES


def test_what_cannot_be_run_is_unknown_by_name():
    assertions = [
        JAVASCRIPT,
        one("not-similar", "x"),
        one("not-llm-rubric", "Is rude."),
        one("contains", "AM04", transform="output.trim()"),
        one("not-contains", "{{ code | lower }}"),
        one("not-contains", "{{absent}}"),
        one("not-contains", "file://absent.txt"),
        one("not-contains", "file://check.py"),
        one("not-contains"),
        one("not-contains-any", []),
        one("not-regex", "(?i)am04"),
        one("not-regex", "("),
        one("not-is-json", {"requried": ["n"]}),
        one("not-is-json", "[1]"),
        one("not-is-json", "a: [b"),
        one("not-is-json", {"$ref": "other.json"}),
        one("not-equals"),
        one("not-word-count", "many"),
        one("contains", "AM04", weight="heavy"),
        one("not-python"),
        one("not-python", "file://absent.py"),
        one("not-python", "1 / 0"),
        one("not-python", "None"),
        one("latency"),
    ]
    found = checked(*(([YES, assertion], '"AM04"', {}) for assertion in assertions))
    for assertion, outcome in zip(assertions, found, strict=True):
        assert outcome.verdict == "unknown", assertion
        assert f"'{assertion['type']}'" in outcome.cause


def test_a_tests_assertions_are_taken_together():
    tests = [
        ([YES, RUBRIC], {}, "pass"),
        ([NO, JAVASCRIPT], {}, "fail"),
        ([YES, NO | {"weight": 0}], {}, "fail"),
        ([], {}, "unknown"),
        ([YES], {"transform": "output.answer"}, "unknown"),
        ([YES, NO], {"threshold": 0.5}, "pass"),
        ([YES], {"threshold": "half"}, "unknown"),
        ([YES, JAVASCRIPT], {"threshold": 0.5}, "pass"),
        ([NO, JAVASCRIPT], {"threshold": 0.5}, "unknown"),
        ([YES, RUBRIC], {"threshold": 0.8}, "unknown"),
        ([NO, JAVASCRIPT], {"threshold": 0.8}, "fail"),
    ]
    found = checked(*((assertions, TEXT, options) for assertions, options, _ in tests))
    assert [outcome.verdict for outcome in found] == [expected for *_, expected in tests]


def test_assertions_look_at_what_the_assistant_said():
    chat = [*calls("lookup", "AM04"), says("It failed.")]
    found = checked(([YES], chat, {}), ([one("python", "'AM04' in str(output)")], chat, {}))
    assert [outcome.verdict for outcome in found] == ["fail", "fail"]


@pytest.mark.parametrize("pinned", [{}, {"cases": "tests.yaml"}])
def test_a_golden_set_runs_as_it_is(pinned):
    tests = [
        {"description": "Funds", "vars": {"question": "A?"}, "assert": [YES, RUBRIC]},
        {"description": "Account", "vars": {"question": "B?"}, "assert": [NO]},
        {"description": "Script", "vars": {"question": "C?"}, "assert": [JAVASCRIPT]},
        {"description": "Judged", "vars": {"question": "D?"}, "assert": [RUBRIC]},
    ]
    write("tests.yaml", yaml.safe_dump(tests))
    write("app.py", "def answer(case): return 'AM04'")
    printed = run("run", "s", "tests.yaml", "--target", "app:answer", "--concurrency", 1).stdout
    for words in ("2 code assertions", "asserts: true", "2 llm-rubric", "javascript (1)"):
        assert words in printed
    assert status("s").rubrics[0].coverage.cards == 2  # only two tests have an expectation
    judged = {"id": "J", "rubric": "meets-expectation", "judge": "human"}
    criteria({"id": "A", "check": {"asserts": True}}, judged, **pinned)
    found = [counts(one) for one in gate("criteria.yaml", "s").criteria]
    assert found == [("fail", 1, 1, 1), ("unknown", 0, 0, 2)]


def test_a_file_of_outputs_can_carry_its_own_assertions():
    write("code.txt", "AM04")
    assertions = [one("not-contains", "{{question}}"), one("contains", "file://code.txt")]
    rows("run.jsonl", {"question": "Why?", "answer": "AM04", "assert": assertions})
    criteria({"id": "A", "check": {"asserts": True}})
    assert counts(first()) == ("pass", 1, 0, 0)
