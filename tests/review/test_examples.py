from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradetui.errors import InputError
from gradetui.model.rubric import Example
from gradetui.model.rubric_file import append_example, read_rubric
from gradetui.review.rubric_examples import add_example
from tests.calibration.scenes import scene
from tests.review.driver import open_review
from tests.support import run, write

HEAD = "# Ours\nid: correct  # keep\nquestion: Is the answer correct?\n"
EXAMPLE = Example(input=[{"role": "user", "content": "no"}], output="1.10\n\n# x", label="fail")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "rest",
    [
        "",
        "pass: >-\n  It is.",
        "examples:\n",
        "examples: []  # none yet\nversion: 2\n",
        "examples:\n- {output: a, label: pass}\n\n# Tighter\ncalibration: {strict: true}\n",
        "Examples:\n    - label: no\n      output: |\n        a\n        # b\n# The end\n",
    ],
)
def test_an_example_is_appended_and_every_comment_stays(rest, newline):
    path = Path("r.yaml")
    path.write_bytes((HEAD + rest).replace("\n", newline).encode())
    before = read_rubric(path).examples
    append_example(path, EXAMPLE)
    assert read_rubric(path).examples == [*before, EXAMPLE]
    after = iter(path.read_bytes().decode().split(newline))
    assert all(line in after for line in (HEAD + rest).replace(" []", "").splitlines())


@given(st.text(), st.lists(st.text(), min_size=1, max_size=2))
def test_any_text_survives_the_file(output, context):
    path, example = write("r.yaml", HEAD), Example(output=output, context=context, label="pass")
    append_example(path, example)
    assert read_rubric(path).examples == [example]


def added(**options):
    scene(fp=3)
    run("review", "s", "--open", 3)
    with open_review("s") as review:
        result = add_example(review, next(iter(review.state.opened)), "fail", "Wrong.", **options)
    with open_review("s") as review:
        assert review.label_counts().opened == 3
        assert review.state.evidence.examples.keys() & review.state.opened.keys()
        return result, review.session_rubric.rubric


def test_the_users_file_is_found_by_its_id():
    path = write("rubrics/ours.yml", HEAD)
    result, rubric = added()
    assert (result.path, result.in_step, read_rubric(path)) == (path, True, rubric)


def test_a_file_is_made_where_there_is_none():
    result, rubric = added()
    assert result.created
    assert read_rubric("rubrics/correct.yaml") == rubric


@pytest.mark.parametrize(
    "text", [HEAD + "examples: [{output: a, label: pass}]\n", "id: correct\nquestion: Other?\n"]
)
def test_a_file_that_cannot_take_it_is_left_alone(text):
    path = write("elsewhere/r.yaml", text)
    result, _ = added(file=path)
    assert path.read_text("utf-8") == text
    assert result.problem
    assert "why: Wrong." in result.to_paste


def test_a_sealed_item_cannot_become_an_example():
    scene(fp=1)
    with open_review("s") as review, pytest.raises(InputError, match="sealed"):
        add_example(review, review.state.sealed[0], "fail", "")
