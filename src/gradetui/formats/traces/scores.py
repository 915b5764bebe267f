"""Scores in a trace as hidden columns: `human.NAME` for people's, else `scores.NAME`."""

from collections.abc import Iterator, Sequence

from gradetui.formats.tables.table import Row, Wanted
from gradetui.formats.tools.shapes import filled
from gradetui.formats.traces.span import TraceScore


def scored_rows(row: Row, scores: Sequence[TraceScore], wanted: Wanted) -> Iterator[Row]:
    """The row, and one more for each further person who gave the score that is mapped as the label.

    Of a judge's or a person's several scores of one name, the last counts.
    """
    if not scores:
        yield row
        return
    mapped = {field: name.casefold() for field, name in (wanted.usual | wanted.chosen).items()}
    labels: dict[str, tuple[str, TraceScore]] = {}
    for score in scores:
        column = f"{'human' if score.by_person else 'scores'}.{score.name}"
        row.values[column] = score.value
        if column.casefold() == mapped.get("label"):
            labels[score.reviewer] = column, score
        elif column.casefold() == mapped.get("verdict"):
            row.values |= filled(reason=score.comment)
        elif score.comment:
            row.values[f"{column}.comment"] = score.comment
    if not labels:
        yield row
    for number, (column, score) in enumerate(labels.values()):
        answer = {column: score.value} | filled(reviewer=score.reviewer, note=score.comment)
        yield Row(row.place, row.values | answer, original=row.original, same_item=number > 0)
