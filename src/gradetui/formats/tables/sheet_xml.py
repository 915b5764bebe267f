"""What calamine does not report of a worksheet, read from the workbook's XML."""

import re
from collections.abc import Iterator
from posixpath import join, normpath
from xml.etree.ElementTree import Element, ParseError, fromstring

from gradetui.errors import InputError
from gradetui.formats.limits import MB
from gradetui.formats.tables.archive import ZipFile, unzipping
from gradetui.formats.tables.source import damaged

MAX_SHEET_CELLS = 30_000_000  # calamine reserves memory for the empty cells between too
ZeroPadding = dict[int, dict[int, int]]  # digits to show, by row and then by column, from 0

# A formula with no stored result. One whose result is empty text has the type `str`.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_STYLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]* s="(\d+)"')


def inspect_sheet(archive: ZipFile, sheet: str, file: str) -> tuple[str | None, ZeroPadding]:
    """The first formula that was never calculated, and the cells with a format such as `000`.

    Refuses a sheet whose cells are spread too far to load.
    """
    uncalculated, last_row, last_column = None, 0, 0
    padding: ZeroPadding = {}
    with unzipping(file):
        digits = _padded_styles(archive, file)
        for block in _blocks(archive, _part_of(archive, sheet, file)):
            if not uncalculated and b"</f>" in block and (found := _UNCALCULATED.search(block)):
                uncalculated = found[1].decode()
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
