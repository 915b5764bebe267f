"""Reading an xlsx workbook a row at a time. The libraries hold a sheet, or all its text, whole."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from posixpath import join, normpath
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

from gradetui.errors import InputError, suggest
from gradetui.files.spool import Spool
from gradetui.files.tables.delimited import Cells, find_header, grid_table, header_fit, top_rows
from gradetui.files.tables.source import InputFile, ZipFile, empty_file, unzipping
from gradetui.files.tables.table import ReadHints, Table

PACK_CODE = re.compile(r"Pack code ([0-9A-F]{4}(?:-[0-9A-F]{4}){2})")
MAX_SHEET_CELLS = 30_000_000  # empty ones take time and memory too
_LAST_DAY = 2_950_000  # in the year 9976
_XML_FAULTS = (ParseError, LookupError, OverflowError)
_ESCAPE = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")  # never half a surrogate pair
_BUILT_IN_FORMATS = {str(id): "date" for id in (*range(14, 23), 45, 47)} | {"46": "[h]"}
_FORMAT_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\[\]]*\]|general')


class Workbook:
    """An xlsx file whose sheets can be read as text."""

    def __init__(self, source: InputFile, archive: ZipFile) -> None:
        self._file, self._archive = source.name, archive
        self._shared_texts: Spool[str] = Spool(str)
        self._formats: dict[str, str] = {}  # for numbers, by style
        with unzipping(self._file, *_XML_FAULTS):
            book = fromstring(archive.read("xl/workbook.xml"))
            self._namespace = book.tag.removesuffix("workbook")
            parts = {}  # of worksheets, as against charts
            for link in fromstring(archive.read("xl/_rels/workbook.xml.rels")):
                part = normpath(join("/xl", link.attrib["Target"])).lstrip("/")
                match link.attrib["Type"].rpartition("/")[2]:
                    case "worksheet":
                        parts[link.attrib["Id"]] = part
                    case "sharedStrings":
                        for entry in self._elements(part, "si"):
                            self._shared_texts.add(self._rich_text(entry))
                    case "styles":
                        self._formats = _number_formats(fromstring(archive.read(part)))
            self.sheets = {  # the part of the archive for each name
                sheet.attrib["name"]: parts[id]
                for sheet in book.iterfind(".//{*}sheet")
                for attribute, id in sheet.items()
                if attribute.endswith("}id") and id in parts
            }
        states = {sheet.get("name"): sheet.get("state") for sheet in book.iterfind(".//{*}sheet")}
        self.visible_sheets = [name for name in self.sheets if states[name] in (None, "visible")]
        is_1904 = any(s.get("date1904") in ("1", "true") for s in book.iterfind("{*}workbookPr"))
        self._day_zero = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)

    def rows(self, name: str, *, calculated: bool = False) -> Iterator[list[str]]:
        """A sheet's cells as its owner sees them, without rounding, from row 1.

        `calculated` refuses a formula with no stored result, which is otherwise read as empty.
        """
        given = width = 0
        with unzipping(self._file, *_XML_FAULTS):
            for row in self._elements(self.sheets[name], "row"):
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

    def _elements(self, part: str, name: str) -> Iterator[Element]:
        """Each is emptied once it has been used."""
        tag = self._namespace + name
        with self._archive.open(part) as stream:
            for _, element in iterparse(stream):
                if element.tag == tag:
                    yield element
                    element.clear()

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
        if kind == "inlineStr" and len(cell):
            return self._rich_text(cell[-1])
        if not (value := cell.findtext(self._namespace + "v")):
            return ""
        if kind == "s":
            return self._shared_texts[int(value)]
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        if kind != "n":  # a formula's text, an error such as #N/A, or an ISO date
            return _unescaped(value)
        return self._number(float(value), self._formats.get(cell.get("s", "0"), ""))

    def _rich_text(self, element: Element) -> str:
        """Its text, or that of its runs. A guide to pronunciation is not part of it."""
        text = _unescaped(element.findtext(self._namespace + "t", ""))
        for run in element.findall(self._namespace + "r"):
            text += _unescaped(run.findtext(self._namespace + "t", ""))
        return text

    def _number(self, number: float, format: str) -> str:
        if format and 0 <= number < _LAST_DAY and re.search("[dmyhs]", format):
            since = timedelta(milliseconds=round(number * 86_400_000))
            if "[" in format:  # a duration, as in [h]:mm
                return str(since)
            moment = self._day_zero + since
            return str(moment.time()) if number < 1 else str(moment).removesuffix(" 00:00:00")
        text = str(int(number) if number.is_integer() else number)
        return text if format.strip("0") else text.zfill(len(format))


def _number_formats(styles: Element) -> dict[str, str]:
    codes = _BUILT_IN_FORMATS | {
        entry.attrib["numFmtId"]: _FORMAT_DECORATION.sub(" ", entry.attrib["formatCode"].lower())
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): codes.get(style.get("numFmtId", ""), "") for number, style in used}


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "_x" in text else text


@lru_cache(2**14)
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters[:3]:  # no column has more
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
