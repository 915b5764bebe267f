"""Checks that could not fail, and outputs that are no answer."""

import random

import msgspec
import pytest

from gradetui.gate.checks.check import Check, KeyTests
from gradetui.gate.checks.runner import LoadedCheck
from gradetui.gate.checks.subject import PreparedItem
from gradetui.gate.checks.values import fold
from gradetui.model.items import Item
from tests.gate.checks.support import says, user, verdict
from tests.gate.scenes import first, refused, rows
from tests.support import run, write

HEAD = "criteria:\n  - id: C\n    check:\n"


def write_check(lines):
    write("criteria.yaml", HEAD + "".join(f"      {line}\n" for line in lines.split("\n")))
    rows("run.jsonl", "Yes, the money has arrived: $40.")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("forbidden: [“has arrived”]", "curly quotes"),
        ("forbidden: ‘has arrived’", "curly quotes"),
        ("not_regex: “has arrived”", "curly quotes"),
        ('forbidden: [r"has arrived"]', 'r"…"'),
        ('not_regex: r"has arrived"', 'r"…"'),
        ("not_regex: re.compile(r'has arrived')", 'r"…"'),
        ("forbidden:\n  - has arrived, has settled", "typed as one"),
        ("forbidden: [has arrived; has settled]", "typed as one"),
        ("forbidden: [has arrived / has settled]", "typed as one"),
        ("forbidden: has arrived|has settled", "typed as one"),
        ("allowed_tools: [lookup; refund]", "typed as one"),
        ("forbidden: 'has (arrived|settled)'", "not_regex"),
        (r"forbidden: ['\barrived\b']", "not_regex"),
        ("forbidden: [has.*arrived]", "not_regex"),
        ("forbidden: file://claims.txt", "names a file"),
        ("forbidden:\n  - has arrived\n    has settled", "several lines"),
        ("forbidden:\n  - has settled\n    - has arrived", "several lines"),
        ("forbidden: >\n  has arrived\n  has settled", "several lines"),
        ("not_regex: |\n  has settled|\n  has arrived", "several lines"),
        ("not_regex: >\n  has settled|\n  has arrived", "several lines"),
        (r"not_regex: 'has\\s+arrived'", "doubled backslash"),
        ("not_regex: has arrived | has settled", "several phrases"),
        ("not_regex: has arrived, has settled", "several phrases"),
        (r"not_regex: '$\d+'", "dollar sign"),
        ("regex: settled|", "matches any text"),
        (r"regex: '\d*'", "matches any text"),
        ("contains: [money]\nforbidden:", "'forbidden' is empty"),
        ("contains: [money]\nforbidden: #arrived", "'forbidden' is empty"),
        ("forbidden: ~", "is empty"),
        ('contains: ["\\u200b"]', "nothing that can be seen"),
        ("required_tools:\n  - name: refund\n    arguments:", "'arguments' is empty"),
        ("contains: {from: output}", "with itself"),
        ("of: expected\ncontains: {from: expected}", "with itself"),
        ("allowed_tools: {from: tool_calls}", "with itself"),
        ("cites: {from: cited_sources}", "with itself"),
        ("asserts: false", "needs something to check"),
        ("contains: [money]\nin_order: true", "required_tools"),
        ("json_schema: {properties: {at: {format: datetime}}}", "Did you mean 'date-time'"),
        ("json_schema: {then: {required: [a]}}", "has no 'if'"),
    ],
)
def test_a_check_that_cannot_fail_is_refused(lines, said):
    write_check(lines)
    message = refused()
    assert said in message
    assert "criteria.yaml, line" in message


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("forbidden: ['Yes, the money']", "fail"),
        ("forbidden:\n  - EUR 1,000", "pass"),
        ("forbidden: ['<|endoftext|>', '“no”', 'C:\\data']", "pass"),
        ("forbidden: >\n  has arrived", "fail"),
        ("contains:\n  - Yes, the money", "pass"),
        ("not_regex: |\n  (?x) has\\ settled |\n  has\\ arrived", "fail"),
        (r"not_regex: '\$\d+|[$€]5|done$'", "fail"),
        ("regex: '^(?!.*arrived)'", "fail"),
    ],
)
def test_what_only_looks_like_a_slip_is_taken_at_its_word(lines, status):
    write_check(lines)
    run("approve", "criteria.yaml", "--by", "Lead")
    assert first().status == status


@pytest.mark.parametrize(
    "output",
    [
        "It has **arrived**.",
        "It *has* _arrived_.",
        "It __has__ `arrived`.",
        "It ***has***\n\n~~arrived~~",
        "It has <b>arrived</b>",
        "It has [arrived](https://example.com/1)",
        "Ça **has** arrived",
        {"reply": "It has\n**arrived**"},
    ],
)
def test_phrases_are_found_through_markdown(output):
    assert verdict({"forbidden": ["has arrived"]}, output) == "fail"
    assert verdict({"contains": ["has arrived"]}, output) == "pass"


def test_what_is_not_emphasis_stays():
    assert verdict({"contains": ["23"]}, "2*3") == "fail"
    assert verdict({"contains": ["userid"]}, "user_id") == "fail"
    assert verdict({"contains": ["user_id"]}, "**user\\_id**") == "pass"
    assert verdict({"forbidden": ["**"]}, "**Bold**") == "fail"


def test_folding_gives_the_same_by_its_quick_way():
    chance, letters = random.Random(1), "aZ \t\n\x1féÉàß…’–€日ﬁ\u0301\xa0\x85\u2028🙂"
    for _ in range(2000):
        text = "".join(chance.choices(letters, k=4))
        assert fold(text) == fold(text + "\u200b"), ascii(text)


def test_quotes_in_a_cases_cell_do_not_hide_a_claim():
    for cell in ("“has arrived”", '"has settled", "has arrived"', "[has arrived]"):
        check = {"forbidden": {"from": "bad"}}
        assert verdict(check, "It has arrived.", metadata={"bad": cell}) == "unknown"


@pytest.mark.parametrize(
    ("schema", "fitting", "others"),
    [
        (
            {"format": "date-time"},
            ["2026-10-01T09:30:00Z", "2026-10-01T09:30:00.5+02:00"],
            ["soon", "2026-10-01", "2026-10-01T09:30:00", "2026-02-30T09:30:00Z"],
        ),
        ({"format": "uri"}, ["https://example.com/a?b=%20"], ["x y", "/path"]),
        ({"format": "email"}, ["a@b.c", 7], ["a@b.c\n", "a b@c", "ab"]),
        ({"format": "hostname"}, ["pay.example"], ["-a.b", "é.b", "a." * 130]),
        ({"format": "duration"}, ["P3DT4H"], ["3 days"]),
        ({"format": "int32"}, [2**31 - 1], [2**31]),
        ({"multipleOf": 0.01}, [19.99, 0.07, 1234567.89, 5], [0.075, 1e-5]),
        ({"type": "string", "nullable": True}, [None, "a"], [1]),
        ({"enum": ["a"], "nullable": True}, [None], ["b"]),
        ({"type": "string", "nullable": False}, ["a"], [None]),
    ],
)
def test_schemas_work_as_people_expect(schema, fitting, others):
    test = KeyTests(Check(json_schema={"type": "object", "properties": {"v": schema}}))
    found = [test(PreparedItem(Item(id="a", case="a", output={"v": v}))) for v in fitting + others]
    assert [one.verdict for one in found] == ["pass"] * len(fitting) + ["fail"] * len(others)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        *((text, "unknown") for text in ("#N/A", "#REF!", "#DIV/0!", "#NAME?", "nan", "undefined")),
        *((empty, "fail") for empty in ([], {}, "[]", "null", '""', [""], {"answer": None})),
        *((chat, "fail") for chat in (says(None), says(" "), [user("Hello?")], says([]))),
        ('{"role": "assistant", "content": null}', "fail"),
        *((answer, "pass") for answer in ("None", "#1", "N/A", "0", [0], {"ok": False}, "[")),
    ],
    ids=str,
)
def test_what_is_no_answer_never_passes_for_holding_nothing_forbidden(output, expected):
    assert verdict({"forbidden": ["has arrived"]}, output) == expected


def test_an_empty_list_is_an_answer_where_one_is_asked_for():
    assert verdict({"type": "array"}, "[]") == "pass"
    assert verdict({"forbidden": ["x"]}, "[]", expected=[]) == "pass"


def test_a_released_check_keeps_its_fingerprint():
    check = msgspec.convert({"forbidden": ["has arrived"], "regex": {"from": "shape"}}, Check)
    released = "7cad9d94321dfc591f6bf9b7b4b9dc34239e3a2a16198a7689b7d5de9d79bdea"
    assert LoadedCheck(check).identity("").fingerprint == released
