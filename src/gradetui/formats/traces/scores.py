"""Scores in a trace as hidden columns: `human.NAME` for people's, else `scores.NAME`."""

from collections.abc import Iterator, Sequence

from gradetui.errors import InputError
from gradetui.formats.tables.table import Row, Wanted
from gradetui.formats.tools.shapes import filled
from gradetui.formats.traces.span import TraceScore


def scored_rows(row: Row, scores: Sequence[TraceScore], wanted: Wanted, file: str) -> Iterator[Row]:
    """The row, and one more for each further person who gave the score that is mapped as the label.

    Of a judge's or a person's several scores of one name, the latest counts.
    """
    if not scores:
        yield row
        return
    mapped = {field: name.casefold() for field, name in (wanted.usual | wanted.chosen).items()}
    labels: dict[str, tuple[str, TraceScore]] = {}
    for score in sorted(scores, key=lambda score: score.at or 0):
        column = f"{'human' if score.by_person else 'scores'}.{score.name}"
        row.values[column] = score.value
        if column.casefold() == mapped.get("label"):
            if score.by_machine:
                remedy = "Map label to people's scores, which are named human.NAME."
                raise InputError(f"'{column}' holds a judge's scores.", remedy, file=file)
            labels[score.reviewer] = column, score
        elif column.casefold() == mapped.get("verdict"):
            if score.by_person:
                remedy = "Map verdict to a judge's scores, which are named scores.NAME."
                raise InputError(f"'{column}' holds people's scores.", remedy, file=file)
            row.values |= filled(reason=score.comment, judged_at=score.at and f"{score.at:.0f}")
        elif score.comment:
            row.values[f"{column}.comment"] = score.comment
    if not labels:
        yield row
    for number, (column, score) in enumerate(labels.values()):
        answer = {column: score.value} | filled(reviewer=score.reviewer, note=score.comment)
        yield Row(row.place, row.values | answer, original=row.original, same_item=number > 0)
