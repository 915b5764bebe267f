"""Label Studio's exports, as one row for each annotation."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gradetui.files.spool import Spool
from gradetui.files.tables.table import ReadHints, Row, Table, peek
from gradetui.files.tools.shapes import shaped
from gradetui.model.chat.values import without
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

    def answers(self) -> dict[str, str]:
        choices = (r for r in self.result if r.type in ("choices", "rating", "number"))
        return {result.from_name: _joined(result.value.get(result.type)) for result in choices}

    def remarks(self) -> dict[str, str]:
        notes = [_joined(r.value.get("text")) for r in self.result if r.type == "textarea"]
        return {"reviewer": _annotator(self.completed_by), "note": "\n".join(notes)}


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Annotation]


def matches(row: dict[str, Any], hints: ReadHints) -> bool:
    return _is_task(row) or ("annotation_id" in row and "annotator" in row)


def _is_task(row: dict[str, Any]) -> bool:
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def read(table: Table, hints: ReadHints) -> Table:
    first, rows = peek(table.rows)
    reader = _read_tasks if first and _is_task(first.values) else _read_flat_annotations
    return reader(table.file, rows)


def _read_tasks(file: str, rows: Iterable[Row]) -> Table:
    spool = Spool(tuple[Row, list[_Annotation]])
    questions: dict[str, None] = {}
    for row in rows:
        task = shaped(row.values, _Task, "Label Studio", row.place)
        latest = {  # of each annotator
            _annotator(annotation.completed_by) or id(annotation): annotation
            for annotation in sorted(task.annotations, key=lambda each: each.updated_at or "")
            if not annotation.was_cancelled
        }
        questions |= {name: None for counted in latest.values() for name in counted.answers()}
        spool.add((row, [*latest.values()]))

    def annotation_rows() -> Iterator[Row]:
        for row, annotations in spool:
            for number, annotation in enumerate(annotations or [_Annotation()]):
                # A column of the data may share a question's name, and is no answer.
                values = row.values["data"] | questions | annotation.answers()
                values |= annotation.remarks()
                yield Row(row.place, values, original=row.values, same_item=number > 0)

    return Table(file, _FORMAT, annotation_rows(), questions=[*questions])


def _read_flat_annotations(file: str, rows: Iterable[Row]) -> Table:
    """JSON_MIN and CSV do not mark the questions. Their `id` is the task's, and no item's."""
    spool = Spool(Row)
    tasks: dict[object, list[tuple[str, int, object]]] = {}  # the time, index and annotator of each
    is_question: dict[str, bool] = {}
    for row in rows:
        task = tasks.setdefault(as_text(row.values.get("id")) or ("no id", row.place), [])
        if pass_or_fail(as_text(row.values.get("was_cancelled"))) == "pass":
            continue
        values = without(row.values, "annotator", *_BOOKKEEPING)
        for name, value in values.items():
            if isinstance(value, str) and value.strip() and name != "reviewer":
                is_question[name] = is_question.get(name, True) and bool(pass_or_fail(value))
        values["reviewer"] = _annotator(row.values.get("annotator"))
        index = spool.add(Row(row.place, values, original=row.values))
        task.append((as_text(row.values.get("updated_at")), index, values["reviewer"] or index))
    # Each annotator's latest annotation counts.
    latest = ({who: index for _, index, who in sorted(task)} for task in tasks.values())
    made = (
        replace(spool[index], same_item=number > 0)
        for task in latest
        for number, index in enumerate(task.values())
    )
    return Table(file, _FORMAT, made, questions=[*filter(is_question.get, is_question)])


def _joined(value: Any) -> str:
    return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _annotator(who: Any) -> str:
    """A number, an address, or an object with both."""
    return as_text(lookup(who, "email") or lookup(who, "id") or who)
