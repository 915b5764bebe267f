"""Ragas's annotated samples, and its data sets that hold a list for each column."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gradetui.errors import InputError
from gradetui.files.tables.table import Place, Row, Table, Wanted
from gradetui.files.traces.span import TraceScore, scored_rows
from gradetui.model.chat.values import object_at, objects_at
from gradetui.model.hashing import digest


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    return bool(object_at(row, "metric_input")) or is_annotation_file(row) or _is_by_column(row)


def is_annotation_file(document: dict[str, Any]) -> bool:
    firsts = [objects_at(document, metric)[:1] for metric in document]
    return bool(firsts) and all(first and "metric_input" in first[0] for first in firsts)


def _is_by_column(row: dict[str, Any]) -> bool:
    if not ({"question", "answer"} <= row.keys() or {"user_input", "response"} <= row.keys()):
        return False
    return all(type(v) is list for v in row.values()) and len(set(map(len, row.values()))) == 1


def read(table: Table, wanted: Wanted) -> Table:
    if wanted.chosen.get("output") == "metric_output":
        remedy = "Leave --map output= out: the output is `metric_input.response`."
        raise InputError("`metric_output` is the judge's score.", remedy, file=table.file)
    return Table(file=table.file, format="Ragas samples", rows=_rows(table, wanted))


def _rows(table: Table, wanted: Wanted) -> Iterator[Row]:
    for row in table.rows:
        if _is_by_column(row.values):
            for number, cells in enumerate(zip(*row.values.values(), strict=True), start=1):
                yield Row(f"row {number}", dict(zip(row.values, cells, strict=True)))
        elif is_annotation_file(row.values):
            yield from _annotated(row.values, wanted, table.file)
        else:
            yield from _annotated({"metric": [row.values]}, wanted, table.file, row.place)


def _annotated(
    metrics: dict[str, Any], wanted: Wanted, file: str, place: Place | None = None
) -> Iterator[Row]:
    """A sample that several metrics scored is one row."""
    samples: dict[str, tuple[Row, list[TraceScore]]] = {}
    for metric in metrics:
        seen = Counter[str]()
        for number, sample in enumerate(objects_at(metrics, metric), start=1):
            given = object_at(sample, "metric_input")
            seen[text := digest(given)] += 1
            row = Row(place or f"{metric} {number}", dict(given), original=sample)
            _, scores = samples.setdefault(f"{text} {seen[text]}", (row, []))
            scores += _scores(metric, sample)
    for row, scores in samples.values():
        yield from scored_rows(row, scores, wanted, file)


def _scores(metric: str, sample: dict[str, Any]) -> list[TraceScore]:
    """A person accepts or rejects the judge's score, and may give the right one as `target`."""
    score, accepted, own = map(sample.get, ("metric_output", "is_accepted", "target"))
    if own is None and accepted is not None and score in (0, 1):
        own = score if accepted else 1 - score
    human = [] if own is None else [TraceScore(metric, own, by_person=True)]
    return [TraceScore(metric, score, by_machine=True), *human]
