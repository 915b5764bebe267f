"""A promptfoo test list or configuration, read as cases."""

import pytest

from gradetui.errors import InputError
from gradetui.files.reading import ReadOptions, read_items
from gradetui.gate.cases import pinned_hash
from gradetui.model.items import Item
from tests.files.helpers import column, new
from tests.support import SHARED, needs_shared, run_json, write

TESTS = """
- description: "AC-4 G-014: rejected"
  vars: {question: Why did it fail?, code: AM04}
  assert:
    - {type: icontains, value: "{{code}}"}
    - {type: llm-rubric, value: "Explains {{ code }}."}
"""


def cases(file, **options):
    return list(read_items(file, ReadOptions(**options), need_output=False))


def test_a_test_keeps_its_assertions_and_is_named_and_tagged_by_its_description():
    [case] = cases(write("tests.yaml", TESTS))
    assert (case.id, case.tags) == ("AC-4 G-014: rejected", ["AC-4", "G-014"])
    assert (case.input, case.context, case.expected) == (
        "Why did it fail?",
        "AM04",
        "Explains AM04.",
    )
    assert case.metadata["assert"][0] == {"type": "icontains", "value": "{{code}}"}


@pytest.mark.parametrize(
    ("description", "tags"),
    [("[AC-1, AC-2] late", ["AC-1", "AC-2"]), ("tone: curt", ["tone"]), ("Unlike AC-1", [])],
)
def test_only_leading_ids_are_tags(description, tags):
    assert Item(id="a", case="a", metadata={"description": description}).tags == tags


def test_released_hashes_of_cases_can_still_be_had():
    # The hash was taken with release 0.1.0.
    without_asserts = write("plain.yaml", TESTS.partition("  assert:")[0])
    assert pinned_hash(cases(without_asserts))[:12] == "a7147f5f6558"


def test_a_configuration_gives_its_tests_with_their_defaults():
    write("tests.yaml", TESTS)
    write(
        "more.csv", 'question,__expected1,__expected2\nLate?,"contains-any: a, b",grade: Is kind\n'
    )
    write("policy.txt", "No refunds.\n")
    config = """
prompts: ["{{question}}"]
assertionTemplates: {short: {type: regex, value: "^.{0,9}$"}}
defaultTest:
  vars: {context: file://policy.txt}
  assert: [{$ref: "#/assertionTemplates/short"}]
tests:
  - file://tests.yaml
  - file://more.csv
  - vars: {question: [One?, Two?]}
    options: {disableDefaultAsserts: true}
"""
    found = cases(write("promptfooconfig.yaml", config))
    assert [case.input for case in found] == ["Why did it fail?", "Late?", "One?", "Two?"]
    assert {case.context for case in found} == {"No refunds."}
    assert [[one["type"] for one in case.metadata.get("assert", [])] for case in found] == [
        ["regex", "icontains", "llm-rubric"],
        ["regex", "contains-any", "llm-rubric"],
        [],
        [],
    ]
    assert found[1].expected == "Is kind"


def test_a_scenarios_tests_and_defaults_take_assertion_templates():
    config = """
prompts: ["{{question}}"]
assertionTemplates: {short: {type: regex, value: a}, kind: {type: contains, value: b}}
defaultTest: {assert: [{$ref: "#/assertionTemplates/short"}]}
scenarios:
  - config: [{vars: {question: One}}]
    tests: [{assert: [{$ref: "#/assertionTemplates/kind"}]}]
"""
    [case] = cases(write("promptfooconfig.yaml", config))
    assert [one.get("type") for one in case.metadata["assert"]] == ["regex", "contains"]


@pytest.mark.parametrize("named", ["file://more/tests.yaml", "more/tests.yaml", "more/t*.yaml"])
def test_a_file_of_tests_finds_the_variables_beside_it(named):
    write("evals/more/tests.yaml", "- vars: file://vars.yaml")
    write("evals/more/vars.yaml", "question: Late?")
    [case] = cases(write("evals/promptfooconfig.yaml", f"prompts: [p]\ntests: {named}"))
    assert case.input == "Late?"


def test_tests_that_share_their_variables_are_cases_of_their_own():
    both = TESTS + TESTS.replace("icontains", "equals")
    assert len({case.case for case in cases(write("tests.yaml", both))}) == 2


def test_tests_that_code_makes_are_refused_by_name():
    with pytest.raises(InputError, match=r"make\.py:tests"):
        cases(write("promptfooconfig.yaml", "prompts: [p]\ntests: file://make.py:tests"))


@needs_shared
@pytest.mark.parametrize("pinned", ["tests.yaml", "promptfooconfig.yaml"])
def test_real_results_answer_the_tests_that_they_came_from(pinned):
    folder = SHARED / "formats" / "promptfoo"
    criteria = "criteria: [{id: A, check: {forbidden: [zzz]}}]"
    write("c.yaml", f"version: 1\ncases: {folder / pinned}\n{criteria}")
    new(
        folder / "results.json",
        "--rubric",
        "meets-expectation",
        "--model",
        "m",
        "--where",
        "model=*large",
    )
    [criterion] = run_json("gate", "c.yaml", "s", code=3)["criteria"]
    missing = column("items", "output").count(None)
    assert (criterion["passed"], criterion["unknown"]) == (8 - missing, missing)
