"""A session's items, labels and verdicts as rows, in the fields that `import` reads."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from gradetui.formats.tables.columns import name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.store.items import all_items, outputs_by_key
from gradetui.store.labels import current_labels_by_item
from gradetui.store.rubrics import StoredRubric, pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdict_rows import verdicts_by_item
from gradetui.store.verdicts import StoredJudge, named_judges, pick_judge
from gradetui.workflows.files.matching import OUTPUT_HASH, output_hash
from gradetui.workflows.files.routing import wording_hash

COLUMNS = {
    "items": list(ITEM_FIELDS),
    "labels": ["id", "reviewer", "label", "note", "rubric", "queue", OUTPUT_HASH],
    "verdicts": [
        *("id", "verdict", "reason", "score", "rubric"),
        *("judge", "judge_model", "judge_kind", "judge_parts", OUTPUT_HASH, "judged_at"),
    ],
}
_Rows = Iterator[dict[str, Any]]


def item_rows(session: Session) -> _Rows:
    for _, item in all_items(session):
        fields: dict[str, Any] = {
            "id": item.id,
            "case": item.case,
            "input": item.input,
            "output": item.output,
            "context": item.context,
            "expected": item.expected,
            "model": item.model,
            "group": item.group,
            "criteria": item.criteria or None,
            "latency_ms": item.latency_ms,
            "repeat": item.repeat,
            "output_missing": item.output is None or None,
        }
        columns, empty_fields = _metadata_columns(tuple(item.metadata))
        fields.update(zip(columns, item.metadata.values(), strict=True))
        yield {
            name: value
            for name, value in fields.items()
            if value is not None or name in empty_fields
        }


@cache
def _metadata_columns(names: tuple[str, ...]) -> tuple[list[str], set[str]]:
    """The column for each metadata name, and the fields to write even if they are empty.

    An empty field is written where a metadata column would otherwise be imported in its place.
    """
    own, usual = {name_key(field) for field in ITEM_FIELDS}, names_of(ITEM_FIELDS)
    columns = [f"metadata.{name}" if name_key(name) in own else name for name in names]
    may_confuse = any(name_key(name) in usual for name in names)
    return columns, set(ITEM_FIELDS) if may_confuse else {"output"}


def label_rows(session: Session, rubrics: Sequence[StoredRubric], with_wording: bool) -> _Rows:
    """`with_wording` says which question each label answered, so that `import` can check it."""
    for stored in rubrics:
        rubric, labels = stored.rubric, current_labels_by_item(session, stored)
        wording = {"rubric_question": rubric.question.strip(), "wording_hash": wording_hash(rubric)}
        hashes = _output_hashes(session, (label[0] for label in labels))
        for key, id, reviewer, label, note, queue in labels:
            row = {
                "id": id,
                "reviewer": reviewer,
                "label": label,
                "note": note,
                "rubric": rubric.id,
                "queue": queue,
                OUTPUT_HASH: hashes[key],
            }
            yield row | wording if with_wording else row


def verdict_rows(session: Session, rubrics: Sequence[StoredRubric], name: str | None) -> _Rows:
    """The verdicts of the judge of this name, or of every judge."""
    for stored, stored_judge in _judges(session, rubrics, name):
        judge = stored_judge.judge
        who: dict[str, Any] = {
            "rubric": stored.rubric.id,
            "judge": judge.name,
            "judge_model": judge.model,
        }
        # The parts may hold a long prompt, so only a judge's first row has them.
        described = who | {"judge_kind": judge.kind, "judge_parts": judge.parts}
        verdicts = verdicts_by_item(session, stored_judge)
        for id, verdict, reason, score, at, model, output in verdicts:
            if verdict is None:
                yield {"id": id, "verdict": None, **described, "not_judged": True}
            else:
                yield {
                    "id": id,
                    "verdict": verdict,
                    "reason": reason,
                    "score": score,
                    **described,
                    OUTPUT_HASH: output_hash(output),
                    "judged_at": at,
                    **({"judge_answered_by": model} if model else {}),
                }
            described = who


def _output_hashes(session: Session, keys: Iterable[int]) -> dict[int, str]:
    return {key: output_hash(output) for key, output in outputs_by_key(session, keys)}


def _judges(
    session: Session, rubrics: Sequence[StoredRubric], name: str | None
) -> list[tuple[StoredRubric, StoredJudge]]:
    found = [
        (stored, stored_judge)
        for stored in rubrics
        for stored_judge in named_judges(session, stored).values()
        if name in (None, stored_judge.judge.name)
    ]
    if name is not None and not found:
        pick_judge(session, rubrics[0] if rubrics else pick_rubric(session, None), name)  # raises
    return found
