"""Label Studio's exports, as one row for each annotation."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.files.tables.source import Spool
from gradetui.files.tables.table import Place, ReadHints, Row, Table, peek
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


def matches(row: dict[str, Any], hints: ReadHints) -> bool:
    return _is_task(row) or ("annotation_id" in row and "annotator" in row)


def read(table: Table, hints: ReadHints) -> Table:
    first, rows = peek(table.rows)
    if first and _is_task(first.values):
        return _read_tasks(table.file, rows)
    return _read_flat_annotations(table.file, rows)


def _is_task(row: dict[str, Any]) -> bool:
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def _read_tasks(file: str, rows: Iterable[Row]) -> Table:
    spool = Spool[tuple[Place, Any]](tuple[Place, Any])
    questions: dict[str, None] = {}
    for row in rows:
        for annotation in _counted(shaped(row.values, _Task, "Label Studio", file, row.place)):
            questions |= dict.fromkeys(_answers(annotation))
        spool.add((row.place, row.values))
    made = (row for place, task in spool for row in _task_rows(place, task, questions))
    return Table(file, _FORMAT, made, questions=[*questions])


def _counted(task: _Task) -> list[_Annotation]:
    """Each person's latest annotation, less those that were cancelled."""
    latest: dict[object, _Annotation] = {}
    for annotation in sorted(task.annotations, key=lambda annotation: annotation.updated_at or ""):
        if not annotation.was_cancelled:
            latest[_annotator(annotation.completed_by) or id(annotation)] = annotation
    return list(latest.values())


def _task_rows(place: Place, original: Any, questions: dict[str, None]) -> Iterator[Row]:
    task = msgspec.convert(original, _Task, strict=False)
    for number, annotation in enumerate(_counted(task) or [_Annotation()]):
        notes = [_joined(r.value.get("text")) for r in annotation.result if r.type == "textarea"]
        who = {"reviewer": _annotator(annotation.completed_by), "note": "\n".join(notes)}
        # A column of the data may share a question's name, and must not be read as an answer.
        values = task.data | questions | _answers(annotation) | who
        yield Row(place, values, original=original, same_item=number > 0)


def _read_flat_annotations(file: str, rows: Iterable[Row]) -> Table:
    """JSON_MIN and CSV do not mark the questions. Their `id` is the task's, and no item's."""

    def task_of(row: Row) -> object:
        return as_text(row.values.get("id")) or ("no id", row.place)

    rows = list(rows)
    # By task, and then by annotator, whose latest annotation counts.
    tasks: dict[object, dict[object, Row]] = {task_of(row): {} for row in rows}
    values_met: dict[str, set[str]] = {}
    for row in sorted(rows, key=lambda row: as_text(row.values.get("updated_at"))):
        values = {name: value for name, value in row.values.items() if name not in _BOOKKEEPING}
        values["reviewer"] = _annotator(values.pop("annotator", None))
        if pass_or_fail(as_text(row.values.get("was_cancelled"))) == "pass":
            continue
        who = values["reviewer"] or row.place
        tasks[task_of(row)][who] = Row(row.place, values, original=row.values)
        for name, value in values.items():
            if isinstance(value, str) and value.strip():
                values_met.setdefault(name, set()).add(pass_or_fail(value) or "other")
    values_met.pop("reviewer", None)
    questions = [name for name, met in values_met.items() if "other" not in met]
    made = [
        replace(row, same_item=number > 0)
        for task in tasks.values()
        for number, row in enumerate(task.values())
    ]
    return Table(file, _FORMAT, made, questions=questions)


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
