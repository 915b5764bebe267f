"""MLflow's tables, and other rows of `inputs` and `outputs`, such as LangSmith's experiments."""

from collections.abc import Iterator
from typing import Any

from gradetui.errors import InputError
from gradetui.files.tables.table import Row, Table, Wanted
from gradetui.files.tools.shapes import filled, shaped
from gradetui.files.traces.span import answer_of, decoded, question_of

_COLUMNS = {"input": "inputs", "output": "outputs", "expected": "targets"}


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    return _is_whole_table(row) or ({"inputs", "outputs"} <= row.keys() and "output" not in row)


def _is_whole_table(row: dict[str, Any]) -> bool:
    """pandas calls this orientation `split`."""
    lists = type(row.get("columns")) is list and type(row.get("data")) is list
    return lists and row.keys() <= {"columns", "data", "index"}


def read(table: Table, wanted: Wanted) -> Table:
    verdict = wanted.chosen.get("verdict", "")
    reason = verdict.removesuffix("/score") + "/justification"
    return Table(
        file=table.file,
        format="MLflow table",
        rows=map(_unwrapped, _rows(table)),
        preferred=_COLUMNS | {"reason": reason},
    )


def _rows(table: Table) -> Iterator[Row]:
    for row in table.rows:
        if not _is_whole_table(row.values):
            yield row
            continue
        names = [str(name) for name in row.values["columns"]]
        data = shaped(row.values["data"], list[list[Any]], "MLflow", table.file)
        for number, cells in enumerate(data, start=1):
            if len(cells) != len(names):
                cause = f"the table has {len(names)} columns, and this row has {len(cells)}."
                raise InputError(cause, "Log it again.", file=table.file, place=f"row {number}")
            yield Row(f"row {number}", dict(zip(names, cells, strict=True)))


def _unwrapped(row: Row) -> Row:
    """These columns may hold the arguments and result of a function."""
    values = dict(row.values)
    if "inputs" in values:
        values["inputs"] = question_of(values["inputs"])
    if "outputs" in values:
        values["outputs"], passages = answer_of(values["outputs"], row.values.get("inputs"))
        values = filled(context=passages) | values
    if reference := values.pop("reference_outputs", None):
        values.setdefault("targets", answer_of(decoded(reference), None).value)
    return Row(row.place, values, original=row.values)
