"""What goes out in a pack and what comes back, whichever kind of file carries it."""

import os
import time
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from gradetui.errors import InputError
from gradetui.model.items import Shown
from gradetui.model.labels import Label, Queue
from gradetui.model.rubric import Example, Rubric
from gradetui.model.text_keys import text_key

PAGE, WORKBOOK, SESSION_FILE = ".html", ".xlsx", ".db"
ANSWERS_FORMAT = "gradetui.answers/1"  # of the file that a page saves
MOST_QUESTIONS = 10_000

_Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
_Index = Annotated[int, Meta(ge=0)]
_Time = Annotated[float, Meta(ge=1, le=1e11)]  # seconds since 1970


class Question(Struct, omit_defaults=True):
    """One thing to answer: one rubric's question about one text."""

    rubric: _Index  # into the manifest's rubrics
    content_hash: _Hash
    item: int = 0  # from 1; the questions on one item share it
    text_key: _Hash | None = None

    @property
    def text(self) -> str:
        """What the ledger knows this text by."""
        return self.text_key or self.content_hash


class Manifest(Struct):
    """All that `merge` needs to know of a pack. It holds no item's text."""

    id: str
    made_at: _Time
    queue: Queue
    reviewer: str | None  # None where the gate made it for nobody in particular
    rubrics: list[Rubric]  # without their examples
    questions: Annotated[list[Question], Meta(max_length=MOST_QUESTIONS)]  # in the order to ask

    def __post_init__(self) -> None:
        if self.queue == "resolve":
            raise ValueError("a pack cannot settle a conflict")
        if any(question.rubric >= len(self.rubrics) for question in self.questions):
            raise ValueError("a question has no rubric")


class Pack(Struct):
    manifest: Manifest
    rubrics: list[Rubric]  # the manifest's, with their examples
    shown: dict[str, Shown]  # by content hash


class ReturnedAnswer(Struct):
    question: _Index  # into the manifest's questions
    label: Label | None  # None was taken back, or is only a note
    note: Annotated[str, Meta(max_length=1_000_000)] = ""
    at: _Time | None = None  # a workbook does not say
    seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    uuid: str = ""  # of the event, where a session file recorded one
    blind: bool = True  # False for a label that was imported into a session file


class ReturnedPack(Struct):
    manifest: Manifest
    reviewer: str | None
    answers: Annotated[list[ReturnedAnswer], Meta(max_length=20 * MOST_QUESTIONS)]

    def __post_init__(self) -> None:
        if any(answer.question >= len(self.manifest.questions) for answer in self.answers):
            raise ValueError("an answer is to a question that the pack lacks")


class ItemToAsk(NamedTuple):
    rubric: Rubric
    shown: Shown
    item: object  # equal for the questions on one item


def build_pack(asked: Iterable[ItemToAsk], queue: Queue, reviewer: str | None) -> Pack:
    """A pack that asks in this order, except that an item's questions follow one another."""
    rubrics: dict[str, Rubric] = {}
    shown_by_hash: dict[str, Shown] = {}
    item_numbers: dict[object, int] = {}
    questions: list[Question] = []
    for rubric, shown, item in asked:
        if len(questions) == MOST_QUESTIONS:
            cause = f"a pack holds up to {MOST_QUESTIONS:,} items."
            raise InputError(cause, "Give a smaller --count.")
        wording = rubric.wording_key
        rubrics.setdefault(wording, rubric)
        content_hash = shown.content_hash()
        shown_by_hash[content_hash] = shown
        number = item_numbers.setdefault(item, len(item_numbers) + 1)
        questions.append(Question([*rubrics].index(wording), content_hash, number, text_key(shown)))
    questions.sort(key=lambda question: question.item)
    blinded = [_blinded(rubric) for rubric in rubrics.values()]
    wordings = [replace(rubric, examples=[]) for rubric in blinded]
    manifest = Manifest(os.urandom(8).hex(), time.time(), queue, reviewer, wordings, questions)
    return Pack(manifest, blinded, shown_by_hash)


def _blinded(rubric: Rubric) -> Rubric:
    """`applies_to` names hidden values, and an example may hold fields that are not shown."""
    examples = [
        Example(label=example.label, why=example.why, **asdict(example.shown(rubric.show)))
        for example in rubric.examples
    ]
    return replace(rubric, applies_to={}, examples=examples)
