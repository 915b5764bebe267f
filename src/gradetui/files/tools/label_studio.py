"""Label Studio's exports, as one row for each annotation."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gradetui.files.tables.table import Row, Table, Wanted, peek
from gradetui.files.tools.shapes import shaped
from gradetui.model.items import as_text, lookup
from gradetui.model.labels import pass_or_fail

_FORMAT = "Label Studio export"
_BOOKKEEPING = ("id", "annotation_id", "created_at", "updated_at", "lead_time", "was_cancelled")


class _AnnotationResult(Struct):
    from_name: str = ""
    type: str = ""
    value: dict[str, Any] = {}


class _Annotation(Struct):
    completed_by: Any = None
    result: list[_AnnotationResult] = []
    was_cancelled: bool = False
    updated_at: str | None = None


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Annotation]


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    return _is_task(row) or ("annotation_id" in row and "annotator" in row)


def read(table: Table, wanted: Wanted) -> Table:
    first, rows = peek(table.rows)
    if first and _is_task(first.values):
        return _read_tasks(table.file, rows)
    return _read_flat_annotations(table.file, rows)


def _is_task(row: dict[str, Any]) -> bool:
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def _read_tasks(file: str, rows: Iterable[Row]) -> Table:
    made = []
    questions: dict[str, None] = {}
    for row in rows:
        task = shaped(row.values, _Task, "Label Studio", file, row.place)
        # Of one person's annotations of a task, the latest counts.
        in_order = sorted(task.annotations, key=lambda annotation: annotation.updated_at or "")
        kept = [
            *{
                _annotator(a.completed_by) or id(a): a for a in in_order if not a.was_cancelled
            }.values()
        ]
        for number, annotation in enumerate(kept or [_Annotation()]):
            answers = _answers(annotation)
            questions |= dict.fromkeys(answers)
            notes = [
                _joined(r.value.get("text")) for r in annotation.result if r.type == "textarea"
            ]
            who = {"reviewer": _annotator(annotation.completed_by), "note": "\n".join(notes)}
            # A column of the data may share a question's name, and must not be read as an answer.
            values = task.data | answers | who
            made.append(
                (Row(row.place, values, original=row.values, same_item=number > 0), answers)
            )
    for row, answers in made:
        row.values.update(dict.fromkeys(questions.keys() - answers.keys()))
    return Table(file=file, format=_FORMAT, rows=[row for row, _ in made], questions=[*questions])


def _read_flat_annotations(file: str, rows: Iterable[Row]) -> Table:
    """JSON_MIN and CSV do not mark the questions. Their `id` is the task's, and no item's."""
    rows = list(rows)
    tasks: dict[str, dict[object, Row]] = {
        as_text(row.values.get("id")): {} for row in rows
    }  # by annotator, whose latest counts
    values_met: dict[str, set[str]] = {}
    for row in sorted(rows, key=lambda row: as_text(row.values.get("updated_at"))):
        values = {name: value for name, value in row.values.items() if name not in _BOOKKEEPING}
        values["reviewer"] = _annotator(values.pop("annotator", None))
        if pass_or_fail(as_text(row.values.get("was_cancelled"))) == "pass":
            continue
        task = tasks[as_text(row.values.get("id"))]
        task[values["reviewer"] or row.place] = Row(row.place, values, original=row.values)
        for name, value in values.items():
            if isinstance(value, str) and value.strip():
                values_met.setdefault(name, set()).add(pass_or_fail(value) or "other")
    questions = [
        name for name, met in values_met.items() if name != "reviewer" and "other" not in met
    ]
    made = [
        replace(row, same_item=number > 0)
        for task in tasks.values()
        for number, row in enumerate(task.values())
    ]
    return Table(file=file, format=_FORMAT, rows=made, questions=questions)


def _answers(annotation: _Annotation) -> dict[str, str]:
    return {
        result.from_name: _joined(result.value.get(result.type))
        for result in annotation.result
        if result.type in ("choices", "rating", "number")
    }


def _joined(value: Any) -> str:
    return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _annotator(who: Any) -> str:
    """A number, an address, or an object with both."""
    return as_text(lookup(who, "email") or lookup(who, "id") or who)
