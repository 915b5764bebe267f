"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from gradetui.errors import InputError
from gradetui.formats.limits import MAX_ITEM_CHARS, too_large
from gradetui.formats.tables.grid import Cells, find_header, grid_table, header_fit, top_rows
from gradetui.formats.tables.source import InputFile
from gradetui.formats.tables.table import Table, Wanted

# Only gradetui's exports have these columns, and only their cells were guarded.
EXPORT_MARKS = ({"repeat", "output_missing"}, {"rubric", "queue"}, {"judge_model", "judge_parts"})
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


def guard_formula(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def read_delimited(source: InputFile, start: str, wanted: Wanted) -> Table:
    """`start` is the first part of the text, in which the header shows the separator."""
    csv.field_size_limit(MAX_ITEM_CHARS)
    separators = "\t,;|" if source.suffix in (".tsv", ".tab") else ",;\t|"
    headers = {separator: _header(start, separator, wanted) for separator in separators}
    separator = max(headers, key=lambda choice: header_fit(headers[choice], wanted))
    header = headers[separator]
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    grid = _cells(source, separator, spaced)
    if any(marks <= set(header) for marks in EXPORT_MARKS):
        grid = ((line, [*map(_unguard, cells)]) for line, cells in grid)
    table = grid_table(source.name, "TSV" if separator == "\t" else "CSV", grid, wanted)
    table.decimal_comma = separator == ";"
    return table


def _header(start: str, separator: str, wanted: Wanted) -> list[str]:
    with suppress(csv.Error):
        if top := top_rows(enumerate(csv.reader(io.StringIO(start, ""), delimiter=separator))):
            return top[find_header(top, wanted)][1]
    return []


def _cells(source: InputFile, separator: str, spaced: bool) -> Iterator[Cells]:
    line = 1
    with source.text() as text:
        # A line is cut where it passes the limit, so that an endless one cannot fill the memory.
        lines = iter(partial(text.readline, 3 * MAX_ITEM_CHARS), "")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_large(source.name, line) from None
            cause = "a cell in this row opens a quote and does not end with one."
            remedy = 'Put quotes around the whole cell, and write each quote inside it twice ("").'
            if "expected after" in str(error):
                cause = (
                    "a quoted cell in this row has a space or other text after its closing quote."
                )
                remedy = 'Delete that, or if the quote belongs to the text, write it twice ("").'
            raise InputError(cause, remedy, file=source.name, place=line) from None
