"""Reading an xlsx workbook."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain
from posixpath import join, normpath
from xml.etree.ElementTree import Element, ParseError, fromstring

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gradetui.errors import InputError, suggest
from gradetui.files.tables.delimited import (
    Cells,
    empty_file,
    find_header,
    grid_table,
    header_fit,
    top_rows,
)
from gradetui.files.tables.source import InputFile, ZipFile, damaged, unzipping
from gradetui.files.tables.table import ReadHints, Table
from gradetui.model.limits import MB

PACK_CODE = re.compile(r"Pack code ([0-9A-F]{4}(?:-[0-9A-F]{4}){2})")
MAX_SHEET_CELLS = 30_000_000  # calamine reserves memory for the empty cells between too
ZeroPadding = dict[int, dict[int, int]]  # digits to show, by row and then by column, from 0

# A formula with no stored result. One whose result is empty text has the type `str`.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_STYLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]* s="(\d+)"')


def _inspect_sheet(archive: ZipFile, sheet: str, file: str) -> tuple[str | None, ZeroPadding]:
    """The first formula that was never calculated, and the cells with a format such as `000`.

    Refuses a sheet whose cells are spread too far to load.
    """
    uncalculated, last_row, last_column = None, 0, 0
    padding: ZeroPadding = {}
    with unzipping(file):
        digits = _padded_styles(archive, file)
        for block in _blocks(archive, _part_of(archive, sheet, file)):
            if not uncalculated and b"</f>" in block and (formula := _UNCALCULATED.search(block)):
                uncalculated = formula[1].decode()
            if cells := _FILLED_CELL.findall(block):
                columns, rows = map(set, zip(*cells, strict=True))
                last_column = max(last_column, *map(_column_number, columns))
                last_row = max(last_row, *map(int, rows))
            for column, row, style in _STYLED_CELL.findall(block) if digits else ():
                if width := digits.get(int(style)):
                    padding.setdefault(int(row) - 1, {})[_column_number(column) - 1] = width
    if last_row * last_column > MAX_SHEET_CELLS:
        raise InputError(
            f"its sheet '{sheet}' spans {last_row:,} rows and {last_column:,} columns, over the "
            f"limit of {MAX_SHEET_CELLS:,} cells.",
            "Delete any stray cell far from the table, or save the sheet as CSV.",
            file=file,
        )
    return uncalculated, padding


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """The part in pieces that overlap, so that each tag is whole in one of them."""
    with archive.open(part) as stream:
        overlap = b""
        while block := stream.read(MB):
            yield overlap + block
            overlap = block[-(2**14) :]


def _xml(archive: ZipFile, part: str, file: str) -> Element:
    try:
        return fromstring(archive.read(part))
    except (LookupError, ParseError) as error:
        raise damaged(file) from error


def _part_of(archive: ZipFile, sheet: str, file: str) -> str:
    link_ids = [
        value
        for entry in _xml(archive, "xl/workbook.xml", file).iterfind(".//{*}sheet")
        for name, value in entry.items()
        if entry.get("name") == sheet and name.endswith("}id")
    ]
    for link in _xml(archive, "xl/_rels/workbook.xml.rels", file):
        part = normpath(join("/xl", link.get("Target", ""))).lstrip("/")
        if link.get("Id") in link_ids and part in archive.namelist():
            return part
    raise damaged(file)


def _padded_styles(archive: ZipFile, file: str) -> dict[int, int]:
    """The digits that each style shows, for those that pad a number with zeros."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _xml(archive, "xl/styles.xml", file)
    widths = {
        entry.get("numFmtId"): len(code)
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if re.fullmatch("00+", code := entry.get("formatCode", ""))
    }
    used = (entry.get("numFmtId") for entry in styles.iterfind("{*}cellXfs/{*}xf"))
    return {style: widths[id] for style, id in enumerate(used) if id in widths}


class Workbook:
    """An xlsx file whose sheets can be read as text."""

    def __init__(self, source: InputFile, archive: ZipFile) -> None:
        self.file = source.name
        self._archive = archive
        self._uncalculated: dict[str, str | None] = {}
        source.content.seek(0)
        with self._reading():
            self._book = CalamineWorkbook.from_filelike(source.content)
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets]
        self.visible_sheets = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]

    @property
    def saved_at(self) -> datetime | None:
        """When it was last saved, if it says."""
        with self._reading():
            return self._book.workbook_properties.modified

    def rows(self, name: str) -> Iterator[list[str]]:
        """A sheet's cells as its owner sees them, without rounding, from row 1."""
        self._uncalculated[name], padding = _inspect_sheet(self._archive, name, self.file)
        with self._reading():
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.start is None:
            return
        margin = [""] * sheet.start[1]  # calamine leaves out empty columns at the left
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for number, values in enumerate(rows):
            cells = margin + [value if type(value) is str else _text(value) for value in values]
            for column, digits in padding.get(number, {}).items():
                if column < len(cells) and type(values[column - len(margin)]) in (int, float):
                    cells[column] = cells[column].zfill(digits)
            yield cells

    def refuse_uncalculated(self, name: str) -> None:
        """For a sheet whose rows were asked for. Such a cell would be read as empty."""
        if cell := self._uncalculated[name]:
            raise InputError(
                "this cell is a formula that has never been calculated.",
                "Open and save the workbook in a spreadsheet, or store the cell as text.",
                file=self.file,
                place=f"cell {cell}",
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (CalamineError, OSError) as error:
            raise damaged(self.file) from error


def read_workbook(source: InputFile, archive: ZipFile, hints: ReadHints) -> Table:
    book = Workbook(source, archive)
    names = book.visible_sheets
    if hints.sheet is not None:
        names = [name for name in book.sheets if name.casefold() == hints.sheet.casefold()]
        if not names:
            remedy = suggest(hints.sheet, book.sheets)
            raise InputError(f"it has no sheet '{hints.sheet}'.", remedy, file=book.file)
    grids = {name: _with_places(book.rows(name)) for name in names}
    tops = {name: top for name, grid in grids.items() if (top := top_rows(grid))}
    name = _choose_sheet(tops, hints, book.file)
    book.refuse_uncalculated(name)
    if any(PACK_CODE.search(cell) for top in tops.values() for _, cells in top for cell in cells):
        raise InputError(
            "this is a reviewer's workbook, which holds only some items.",
            "Take its labels with `gradetui merge SESSION FILE`, and use that session.",
            file=book.file,
        )
    return grid_table(book.file, "xlsx", chain(tops[name], grids[name]), hints)


def _with_places(rows: Iterator[list[str]]) -> Iterator[Cells]:
    return ((f"row {number}", cells) for number, cells in enumerate(rows, start=1))


def _choose_sheet(tops: dict[str, list[Cells]], hints: ReadHints, file: str) -> str:
    if not tops:
        raise empty_file(file)
    fits = {name: header_fit(top[find_header(top, hints)][1], hints) for name, top in tops.items()}
    fitting = [name for name, fit in fits.items() if fit.has_required]
    if len(fitting) > 1:
        remedy = f"Add --sheet with one of: {', '.join(fitting)}."
        raise InputError(f"{len(fitting)} of its sheets could be the one.", remedy, file=file)
    return max(fits, key=lambda name: fits[name])


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
