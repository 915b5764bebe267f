"""CSV and TSV, and finding the header in any grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from gradetui.errors import InputError
from gradetui.files.tables.column_names import field_by_parts, name_key
from gradetui.files.tables.source import InputFile, empty_file
from gradetui.files.tables.table import Place, ReadHints, Row, Table
from gradetui.model.limits import MAX_ITEM_CHARS, too_large

Cells = tuple[Place, list[str]]
_HEADER_WITHIN = 50  # rows
_TOTAL = re.compile(r"((grand )?totals?|average):?( [-\d.,% ]*)?", re.IGNORECASE)
_LONGEST_NAME = 200
# Only gradetui's exports have these columns, and only their cells were guarded.
_EXPORT_MARKS = ({"repeat", "output_missing"}, {"rubric", "queue"}, {"judge_model", "judge_parts"})
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
# People who type a file leave these off the end of a line when they have nothing to say.
_MAY_BE_LEFT_OFF = {"", "note", "notes", "comment", "reason"}


class HeaderFit(NamedTuple):
    """Greater for a row that looks more like the header. The counts stop at 2."""

    has_required: bool
    known_names: int
    names: int


def header_fit(cells: Sequence[str], hints: ReadHints) -> HeaderFit:
    cells = [cell for cell in cells if '""' not in cell]  # a scrap of a quoted cell is no name
    names = {name_key(cell) for cell in cells if len(cell) <= _LONGEST_NAME} - {""}
    by_parts = {name_key(cell): field_by_parts(cell) for cell in cells if len(cell) <= 40}
    known = len(names & hints.known | {name for name, field in by_parts.items() if field})
    # One name that only its parts speak for may as well be a title.
    required = names.union(filter(None, by_parts.values()) if known > 1 else ()) & hints.required
    return HeaderFit(bool(required), min(known, 2), min(len(names), 2))


def find_header(top: Sequence[Cells], hints: ReadHints) -> Cells:
    fits = [header_fit(cells, hints) for _, cells in top]
    return top[0 if fits[0].has_required and fits[0].names > 1 else fits.index(max(fits))]


def top_rows(grid: Iterator[Cells]) -> list[Cells]:
    return list(islice((row for row in grid if not _is_blank(row[1])), _HEADER_WITHIN))


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def grid_table(file: str, format: str, grid: Iterator[Cells], hints: ReadHints) -> Table:
    if not (top := top_rows(grid)):
        raise empty_file()
    place, header = find_header(top, hints)
    names = [cell.strip() for cell in header if cell.strip()]
    if twice := [name for name, uses in Counter(names).items() if uses > 1]:
        remedy = "Give each column a name of its own."
        raise InputError(f"two columns are named '{twice[0]}'.", remedy, place=place)
    body = chain(top[top.index((place, header)) + 1 :], grid)
    rows = _rows(header, body, ragged=format == "xlsx")
    return Table(file, format, rows, header=Row(place, dict.fromkeys(names)))


def _rows(header: list[str], grid: Iterator[Cells], *, ragged: bool) -> Iterator[Row]:
    names, width = [cell.strip() for cell in header], len(header)
    last: Cells = (0, [])
    for place, cells in grid:
        if not (cells and cells[0].strip()) and _is_blank(cells):
            continue
        if len(cells) != width:
            lacks = {name.casefold() for name in names[len(cells) :]} - _MAY_BE_LEFT_OFF
            if not ragged and (lacks or not _is_blank(cells[width:])):
                cause = f"the header has {width} columns, and this row has {len(cells)}."
                remedy = "Give every column a cell, and put quotes around text with a separator."
                raise InputError(cause, remedy, place=place)
            cells = cells[:width] + [""] * (width - len(cells))
        if sum(map(len, cells)) > MAX_ITEM_CHARS:
            raise too_large(None, place)
        if cells != header or width == 1:  # files that were joined repeat their header
            yield Row(place, dict(zip(names, cells, strict=False)))
        last = place, cells
    if width > 1 and _TOTAL.fullmatch(" ".join(last[1]).strip()):
        cause = "the last row is a total, and would be read as one more row."
        raise InputError(cause, "Delete that row.", place=last[0])


def guard_formula(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def read_delimited(source: InputFile, start: str, hints: ReadHints) -> Table:
    """`start` is the first part of the text, in which the header shows the separator."""
    csv.field_size_limit(MAX_ITEM_CHARS)
    separators = "\t,;|" if source.suffix in (".tsv", ".tab") else ",;\t|"
    headers = {separator: _header(start, separator, hints) for separator in separators}
    separator = max(headers, key=lambda choice: header_fit(headers[choice], hints))
    header = headers[separator]
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    grid = _cells(source, separator, spaced)
    if any(marks <= set(header) for marks in _EXPORT_MARKS):
        grid = ((line, [*map(_unguard, cells)]) for line, cells in grid)
    table = grid_table(source.name, "TSV" if separator == "\t" else "CSV", grid, hints)
    table.semicolons = separator == ";"
    return table


def _header(start: str, separator: str, hints: ReadHints) -> list[str]:
    with suppress(csv.Error):
        if top := top_rows(enumerate(csv.reader(io.StringIO(start, ""), delimiter=separator))):
            return find_header(top, hints)[1]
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
                cause = "a cell in this row has a space or other text after its closing quote."
                remedy = 'Delete that, or if the quote belongs to the text, write it twice ("").'
            raise InputError(cause, remedy, place=line) from None
