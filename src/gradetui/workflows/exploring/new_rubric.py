"""Turning a tag into a rubric: its file is written, and the session takes it."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.rubric_examples import write_rubric
from gradetui.labels import PassFail
from gradetui.rubric import Example, Rubric
from gradetui.store.rubrics import active_rubrics
from gradetui.store.source_files import note_source_file
from gradetui.workflows.exploring.exploration import Exploration
from gradetui.workflows.files.rubric_update import update_open_rubric

MOST_OFFERED = 20  # of each label


class ExampleChoice(Struct, frozen=True):
    key: int
    label: PassFail
    why: str


class RubricDraft(Struct, kw_only=True):
    id: str
    question: str
    pass_when: str = ""
    fail_when: str = ""
    examples: Sequence[ExampleChoice] = ()


class NewRubric(Struct):
    id: str
    path: Path


def draft_rubric(exploration: Exploration, tag: str) -> RubricDraft:
    """A first wording, with the items that could be its examples: the tagged, then the fine."""
    notes = exploration.observations
    fails = [ExampleChoice(key, "fail", notes[key].note) for key in exploration.tagged(tag)]
    passes = [ExampleChoice(key, "pass", "") for key in exploration.fine()]
    return RubricDraft(
        id="-".join(re.findall(r"\w+", tag.casefold())),
        question=f"Is the output free of this problem: {tag}?",
        examples=fails[:MOST_OFFERED] + passes[:MOST_OFFERED],
    )


def create_rubric(exploration: Exploration, draft: RubricDraft) -> NewRubric:
    """Either the file and the session both get the rubric, or neither does. Nothing is replaced."""
    session, rubric = exploration.session, _rubric(exploration, draft)
    path = session.project / "rubrics" / f"{rubric.id}.yaml"
    with session.write():
        for stored in active_rubrics(session):
            if stored.rubric.id == rubric.id:
                raise InputError(f"the session has a rubric '{rubric.id}'.", "Choose another name.")
            if stored.rubric.wording_key == rubric.wording_key:
                cause = f"the rubric '{stored.rubric.id}' asks this already."
                raise InputError(cause, "Ask another question.")
        if path.exists():
            raise InputError("it already exists.", "Choose another name.", file=path)
        update_open_rubric(session, rubric)
        write_rubric(path, rubric)
        note_source_file(session, "rubric", rubric.id, path)
    return NewRubric(rubric.id, path)


def _rubric(exploration: Exploration, draft: RubricDraft) -> Rubric:
    if not draft.question.strip():
        raise InputError("there is no question.", "Write one to which yes means pass.")
    examples = [
        Example.of(exploration.shown(choice.key), choice.label, choice.why)
        for choice in draft.examples
    ]
    try:
        return Rubric(
            id=draft.id.strip(),
            question=draft.question.strip(),
            pass_when=draft.pass_when.strip(),
            fail_when=draft.fail_when.strip(),
            examples=examples,
        )
    except ValueError as error:
        remedy = "Use up to 80 letters, digits, dots, dashes and underscores."
        raise InputError("that cannot be a rubric's name.", remedy) from error
