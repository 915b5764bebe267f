"""Reading an xlsx workbook."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gradetui.errors import InputError, suggest
from gradetui.formats.tables.archive import ZipFile
from gradetui.formats.tables.grid import (
    Cells,
    empty_file,
    find_header,
    grid_table,
    header_fit,
    top_rows,
)
from gradetui.formats.tables.sheet_xml import inspect_sheet
from gradetui.formats.tables.source import InputFile, damaged
from gradetui.formats.tables.table import Table, Wanted

PACK_CODE = re.compile(r"Pack code ([0-9A-F]{4}(?:-[0-9A-F]{4}){2})")


class Workbook:
    """An xlsx file whose sheets can be read as text."""

    def __init__(self, source: InputFile, archive: ZipFile) -> None:
        self.file = source.name
        self._archive = archive
        self._uncalculated: dict[str, str | None] = {}
        source.content.seek(0)
        with self._reading():
            self._book = CalamineWorkbook.from_filelike(source.content)
        sheets = [one for one in self._book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets]
        self.visible_sheets = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]

    @property
    def saved_at(self) -> datetime | None:
        """When it was last saved, if it says."""
        with self._reading():
            return self._book.workbook_properties.modified

    def rows(self, name: str) -> Iterator[list[str]]:
        """A sheet's cells as its owner sees them, without rounding, from row 1."""
        self._uncalculated[name], padding = inspect_sheet(self._archive, name, self.file)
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


def read_workbook(source: InputFile, archive: ZipFile, wanted: Wanted) -> Table:
    book = Workbook(source, archive)
    names = book.visible_sheets
    if wanted.sheet is not None:
        names = [name for name in book.sheets if name.casefold() == wanted.sheet.casefold()]
        if not names:
            remedy = suggest(wanted.sheet, book.sheets)
            raise InputError(f"it has no sheet '{wanted.sheet}'.", remedy, file=book.file)
    grids = {name: _with_places(book.rows(name)) for name in names}
    tops = {name: top for name, grid in grids.items() if (top := top_rows(grid))}
    name = _choose_sheet(tops, wanted, book.file)
    book.refuse_uncalculated(name)
    if any(PACK_CODE.search(cell) for top in tops.values() for _, cells in top for cell in cells):
        raise InputError(
            "this is a reviewer's workbook, which holds only some items.",
            "Take its labels with `gradetui merge SESSION FILE`, and use that session.",
            file=book.file,
        )
    return grid_table(book.file, "xlsx", chain(tops[name], grids[name]), wanted)


def _with_places(rows: Iterator[list[str]]) -> Iterator[Cells]:
    return ((f"row {number}", cells) for number, cells in enumerate(rows, start=1))


def _choose_sheet(tops: dict[str, list[Cells]], wanted: Wanted, file: str) -> str:
    if not tops:
        raise empty_file(file)
    fits = {
        name: header_fit(top[find_header(top, wanted)][1], wanted) for name, top in tops.items()
    }
    fitting = [name for name, (has_required, *_) in fits.items() if has_required]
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
