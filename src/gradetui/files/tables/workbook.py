"""Reading an xlsx workbook a row at a time. The libraries hold a sheet, or all its text, whole."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from posixpath import join, normpath, split
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

from gradetui.errors import InputError, suggest
from gradetui.files.spool import Spool
from gradetui.files.tables.delimited import Cells, find_header, grid_table, header_fit, top_rows
from gradetui.files.tables.source import InputFile, ZipFile, empty_file, unzipping
from gradetui.files.tables.table import ReadHints, Table

PACK_CODE = re.compile(r"Pack code ([0-9A-F]{4}(?:-[0-9A-F]{4}){2})")
MAX_SHEET_CELLS = 30_000_000  # empty ones take time and memory too
_USUAL_DAY_ZERO = datetime(1899, 12, 30)
_XML_FAULTS = (ParseError, LookupError, OverflowError)
# A character's code, or the two codes of a surrogate pair. Half a pair stays as it is written.
_ESCAPE = re.compile(
    r"_x((?i:d[89ab][0-9a-f]{2}))__x((?i:d[c-f][0-9a-f]{2}))_|_x((?i:(?!d[89a-f])[0-9a-f]{4}))_"
)
_BUILT_IN_FORMATS = {str(id): "date" for id in (*range(14, 23), 45, 47)} | {"46": "[h]"}
_FORMAT_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\[\]]*\]|general|;.*')


class _Link(NamedTuple):
    """From one part of the archive to another."""

    id: str
    kind: str
    part: str


class Workbook:
    """An xlsx file whose sheets can be read as text."""

    def __init__(self, source: InputFile, archive: ZipFile) -> None:
        self._file, self._archive = source.name, archive
        self._shared_texts: Spool[str] = Spool(str)
        self._formats: dict[str, str] = {}  # for numbers, by style
        with unzipping(self._file, *_XML_FAULTS):
            main = {link.kind: link.part for link in _links(archive, "")}["officeDocument"]
            book = fromstring(archive.read(main))
            self._namespace = book.tag.removesuffix("workbook")
            parts = {}  # of worksheets, as against charts
            for link in _links(archive, main):
                if link.kind == "worksheet":
                    parts[link.id] = link.part
                elif link.kind == "styles":
                    self._formats = _number_formats(fromstring(archive.read(link.part)))
                elif link.kind == "sharedStrings":
                    for entry in self._children(link.part, "sst"):
                        self._shared_texts.add(self._rich_text(entry))
            self.sheets = {  # the part of the archive for each name
                sheet.attrib["name"]: parts[id]
                for sheet in book.iterfind(".//{*}sheet")
                for attribute, id in sheet.items()
                if attribute.endswith("}id") and id in parts
            }
        states = {sheet.get("name"): sheet.get("state") for sheet in book.iterfind(".//{*}sheet")}
        self.visible_sheets = [name for name in self.sheets if states[name] in (None, "visible")]
        is_1904 = any(s.get("date1904") in ("1", "true") for s in book.iterfind("{*}workbookPr"))
        self._day_zero = datetime(1904, 1, 1) if is_1904 else _USUAL_DAY_ZERO

    def rows(self, name: str, *, calculated: bool = False) -> Iterator[list[str]]:
        """A sheet's cells as its owner sees them, without rounding, from row 1.

        `calculated` refuses a formula with no stored result, which is otherwise read as empty.
        """
        given = width = 0
        with unzipping(self._file, *_XML_FAULTS):
            for row in self._children(self.sheets[name], "sheetData"):
                if not (cells := self._cells(row, calculated)):
                    continue
                number, width = max(int(row.get("r", 0)), given + 1), max(width, len(cells))
                if number * width > MAX_SHEET_CELLS:
                    raise InputError(
                        f"its sheet '{name}' spans {number:,} rows and {width:,} columns, over the "
                        f"limit of {MAX_SHEET_CELLS:,} cells.",
                        "Delete any stray cell far from the table, or save the sheet as CSV.",
                    )
                yield from ([] for _ in range(given + 1, number))
                yield cells
                given = number

    def _children(self, part: str, name: str) -> Iterator[Element]:
        """The children of the element of this name, each dropped once it has been used."""
        tag, parent = self._namespace + name, Element(name)
        with self._archive.open(part) as stream:
            for _, element in iterparse(stream, ["start"]):
                if element.tag == tag:
                    parent = element
                while len(parent) > 1:  # the last may be unfinished
                    yield parent[0]
                    del parent[0]
        yield from parent

    def _cells(self, row: Element, calculated: bool) -> list[str]:
        cells: list[str] = []
        column = 0
        for cell in row:
            address = cell.get("r")
            column = _column_number(address.rstrip("0123456789")) if address else column + 1
            if text := self._text(cell):
                cells += [""] * (column - len(cells))
                cells[column - 1] = text
            # A formula whose result is empty text has the type `str`.
            elif calculated and cell.get("t") != "str" and cell.find("{*}f") is not None:
                cause = "this cell is a formula that has never been calculated."
                remedy = "Open and save the workbook in a spreadsheet, or store the cell as text."
                raise InputError(cause, remedy, place=f"cell {address}")
        return cells

    def _text(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        if (inline := cell.find(self._namespace + "is")) is not None:
            return self._rich_text(inline)
        if not (value := cell.findtext(self._namespace + "v")):
            return ""
        if kind == "s":
            return self._shared_texts[int(value)]
        if kind == "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        if kind == "d":
            return value.replace("T", " ").removesuffix(" 00:00:00")
        if kind != "n":  # a formula's text, or an error such as #N/A
            return _unescaped(value)
        return self._number(float(value), self._formats.get(cell.get("s", "0"), ""))

    def _rich_text(self, element: Element) -> str:
        """Its text, or that of its runs. A guide to pronunciation is not part of it."""
        text = _unescaped(element.findtext(self._namespace + "t", ""))
        for run in element.findall(self._namespace + "r"):
            text += _unescaped(run.findtext(self._namespace + "t", ""))
        return text

    def _number(self, number: float, format: str) -> str:
        if format and number >= 0 and re.search("[dmyhs]", format):
            with suppress(OverflowError):  # past the year 9999
                return self._time(number, format)
        text = str(int(number) if number.is_integer() else number)
        return text if format.strip("0") else text.zfill(len(format))

    def _time(self, days: float, format: str) -> str:
        since = timedelta(milliseconds=round(days * 86_400_000))
        if "[" in format:  # a duration, as in [h]:mm
            return str(since)
        if days < 60 and self._day_zero == _USUAL_DAY_ZERO:  # Excel has a 29 February 1900
            since += timedelta(days=1)
        moment = self._day_zero + since
        return str(moment.time()) if days < 1 else str(moment).removesuffix(" 00:00:00")


def _links(archive: ZipFile, part: str) -> Iterator[_Link]:
    """From a part, or from the archive itself if `part` is empty. Names match in any case."""
    names = {name.lower(): name for name in archive.namelist()}
    folder, name = split(part)
    for link in fromstring(archive.read(names[join(folder, "_rels", f"{name}.rels").lower()])):
        target = normpath(join("/", folder, link.attrib["Target"])).lstrip("/")
        kind = link.attrib["Type"].rpartition("/")[2]
        yield _Link(link.attrib["Id"], kind, names.get(target.lower(), target))


def _number_formats(styles: Element) -> dict[str, str]:
    codes = _BUILT_IN_FORMATS | {
        entry.attrib["numFmtId"]: _FORMAT_DECORATION.sub(" ", entry.attrib["formatCode"].lower())
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): codes.get(style.get("numFmtId", ""), "") for number, style in used}


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return bytes.fromhex("".join(escape.groups(""))).decode("utf-16-be")

    return _ESCAPE.sub(character, text) if "_x" in text else text


@lru_cache(2**14)
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError("not a column")
    number = 0
    for letter in letters:
        number = number * 26 + int(letter, 36) - 9
    return number


def read_workbook(source: InputFile, archive: ZipFile, hints: ReadHints) -> Table:
    book = Workbook(source, archive)
    names = book.visible_sheets
    if hints.sheet is not None:
        names = [name for name in book.sheets if name.casefold() == hints.sheet.casefold()]
        if not names:
            raise InputError(f"it has no sheet '{hints.sheet}'.", suggest(hints.sheet, book.sheets))
    tops = {name: top for name in names if (top := top_rows(enumerate(book.rows(name))))}
    if any(PACK_CODE.search(cell) for top in tops.values() for _, cells in top for cell in cells):
        remedy = "Take its labels with `gradetui merge SESSION FILE`, and use that session."
        raise InputError("this is a reviewer's workbook, which holds only some items.", remedy)
    rows = book.rows(_choose_sheet(tops, hints), calculated=True)
    grid = ((f"row {number}", cells) for number, cells in enumerate(rows, start=1))
    return grid_table(source.name, "xlsx", grid, hints)


def _choose_sheet(tops: dict[str, list[Cells]], hints: ReadHints) -> str:
    if not tops:
        raise empty_file()
    fits = {name: header_fit(find_header(top, hints)[1], hints) for name, top in tops.items()}
    if len(fitting := [name for name, fit in fits.items() if fit.has_required]) > 1:
        remedy = f"Add --sheet with one of: {', '.join(fitting)}."
        raise InputError(f"{len(fitting)} of its sheets could be the one.", remedy)
    return max(fits, key=lambda name: fits[name])
