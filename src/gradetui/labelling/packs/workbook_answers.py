"""Reading a workbook that has come back, with its rows and columns in any order."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.tables.source import open_archive, open_source
from gradetui.files.tables.workbook import PACK_CODE, Workbook
from gradetui.labelling.packs.model import Manifest, Question, ReturnedAnswer, ReturnedPack
from gradetui.labelling.packs.workbook import (
    ANSWER,
    CONTINUES,
    KEY_SHEET,
    NOTE,
    NUMBER,
    SheetKey,
    WorkbookKey,
    text_hash,
)
from gradetui.model.labels import Label, Queue
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line
from gradetui.store.session import Session, from_json

_ITEM_NUMBER = re.compile(r"(\d{1,9})(?:\.\d+)?")
_LABELS: dict[str, Label] = {label: label for label in get_args(Label)}
_ROWS_NAMED = 10


class _Row(Struct):
    place: int  # as the spreadsheet numbers its rows
    number: int | None  # of its item
    answer: str
    note: str
    cells: dict[str, str]  # by the column's title


class _Sheet(Struct):
    path: Path
    name: str
    code: str
    rows: list[_Row]
    other_cells: list[str]  # of rows that are no item's, such as the question's

    def refusal(self, cause: str, remedy: str, rows: Sequence[_Row] = ()) -> InputError:
        places = [str(place) for place in sorted(row.place for row in rows)]
        more = f" and {len(places) - _ROWS_NAMED} more" if len(places) > _ROWS_NAMED else ""
        listed = f", row{'s' if len(rows) > 1 else ''} {', '.join(places[:_ROWS_NAMED])}{more}"
        place = f"sheet {self.name}{listed if rows else ''}"
        return InputError(cause, remedy, file=self.path, place=place)


def read_workbook(path: Path, sessions: Sequence[Session]) -> ReturnedPack:
    """The sessions are asked only about a workbook from release 0.2, which left its key there."""
    with open_source(path) as source:
        book = Workbook(source, open_archive(source))
        grids = {name: list(book.rows(name)) for name in book.sheets}
    key_cells = [cell for row in grids.pop(KEY_SHEET, []) for cell in row]
    sheets: dict[str, _Sheet] = {}
    for sheet in filter(None, (_read_sheet(path, name, grid) for name, grid in grids.items())):
        if (first := sheets.setdefault(sheet.code, sheet)) is not sheet:
            cause = f"sheets {first.name} and {sheet.name} are copies of one sheet."
            raise InputError(cause, "Delete the one that should not count.", file=path)
    if not sheets:
        raise InputError(
            "no sheet has the pack code that `gradetui pack` writes above the items.",
            "If that row was deleted, copy it back from the workbook that you sent. "
            "For labels in a sheet of your own, use `gradetui import labels`.",
            file=path,
        )
    key = WorkbookKey.from_cells(key_cells) or _key_from_sessions([*sheets], sessions)
    if key is None or not sheets.keys() <= key.sheets.keys():
        raise InputError(
            f"its hidden sheet '{KEY_SHEET}' is missing, changed or from another pack.",
            "Copy the answers into the workbook that you sent. If gradetui 0.2 made it, "
            "name the session that it was packed from: gradetui merge SESSION FILE",
            file=path,
        )
    answers = [
        answer for code, sheet in sheets.items() for answer in _answers(sheet, key.sheets[code])
    ]
    return ReturnedPack(key.manifest, key.manifest.reviewer, answers)


def _read_sheet(path: Path, name: str, grid: list[list[str]]) -> _Sheet | None:
    """None for a sheet that is not for grading, such as the examples."""
    titles = next((row for row in grid if {NUMBER, ANSWER, NOTE} <= set(row)), None)
    rows = []
    others: list[str] = []
    for place, texts in enumerate(grid, start=1):
        if texts == titles:
            continue
        row = _read_row(place, dict(zip(titles or (), texts, strict=False)))
        if row.number is None:
            others += filter(None, texts)
        if row.number is not None or row.answer:
            rows.append(row)
    code = next((match[1] for text in others if (match := PACK_CODE.search(text))), "")
    sheet = _Sheet(path, name, code, rows, others)
    if not code and any(row.answer for row in rows):  # its answers would be lost in silence
        cause = "it has answers, and the row with its pack code is gone."
        raise sheet.refusal(cause, "Copy that row back from the workbook that you sent.")
    if code and titles is None:
        cause = f"the column titles {NUMBER}, {ANSWER} and {NOTE} are not all there."
        raise sheet.refusal(cause, "Type them in again.")
    return sheet if code else None


def _read_row(place: int, cells: dict[str, str]) -> _Row:
    number, answer, note = (cells.pop(title, "").strip() for title in (NUMBER, ANSWER, NOTE))
    whole = _ITEM_NUMBER.fullmatch(number)
    answer = "" if answer == CONTINUES else answer
    return _Row(place, int(whole[1]) if whole else None, answer, note, cells)


def _answers(sheet: _Sheet, key: SheetKey) -> list[ReturnedAnswer]:
    """One for each item that has an answer or a note, once sure that its text is as it was sent."""
    if not set(key.guidance_hashes) <= {text_hash([text]) for text in sheet.other_cells}:
        remedy = "Copy those rows back from the workbook that you sent."
        raise sheet.refusal("the question or its guidance was changed.", remedy)
    answered = [row for row in sheet.rows if row.answer]
    if unread := [row for row in answered if row.answer.casefold() not in _LABELS]:
        cause = f"'{one_line(unread[0].answer, 40)}' is not an answer."
        raise sheet.refusal(cause, "Choose pass, fail or unsure, or leave it empty.", unread)
    by_item = defaultdict(list)
    for row in sheet.rows:
        by_item[row.number].append(row)
    numbers = {row.number for row in answered}
    if changed := {number for number in numbers if not _is_as_sent(number, by_item[number], key)}:
        raise sheet.refusal(
            "the item's text or number is not as it was packed, so its answer cannot count.",
            "Copy its rows back from the workbook that you sent, or clear its answer. "
            "Then merge again.",
            [row for row in answered if row.number in changed],
        )
    answers = []
    for number, question in enumerate(key.questions, start=1):
        rows = [row for row in by_item[number] if row.answer]
        if len({row.answer.casefold() for row in rows}) > 1:
            raise sheet.refusal(f"item {number} has different answers.", "Leave one of them.", rows)
        notes = dict.fromkeys(row.note.replace("\r\n", "\n") for row in by_item[number] if row.note)
        if rows or notes:
            label = _LABELS[rows[0].answer.casefold()] if rows else None
            answers.append(ReturnedAnswer(question, label, "\n".join(notes)))
    return answers


def _is_as_sent(number: int | None, rows: list[_Row], key: SheetKey) -> bool:
    if number is None or not 1 <= number <= len(key.row_hashes):
        return False
    now = Counter(text_hash(row.cells.get(title, "") for title in key.titles) for row in rows)
    sent = Counter(key.row_hashes[number - 1])
    return now.keys() == sent.keys() and now >= sent


class _SentItem(Struct):
    content_hash: str
    row_hashes: list[str]


class _SentSheet(Struct):
    """A row of `sent_sheets`, as release 0.2 wrote it."""

    reviewer: str
    at: float
    titles: list[str]
    guidance_hashes: list[str]
    items: list[_SentItem]
    spot_check: dict[str, object] | None = None


def _key_from_sessions(codes: list[str], sessions: Sequence[Session]) -> WorkbookKey | None:
    query = """SELECT key, rubrics.definition, sent_sheets.definition
        FROM sent_sheets JOIN rubrics ON key = rubric WHERE code = ?"""
    text_keys = "SELECT content_hash, text_key FROM cards WHERE rubric = ? AND text_key NOT NULL"
    rubrics: list[Rubric] = []
    questions: list[Question] = []
    sheets = {}
    for session in sessions:
        for code in codes:
            for rubric_key, rubric, definition in session.db.execute(query, [code]).fetchall():
                sent = from_json(definition, _SentSheet)
                keys = dict(session.db.execute(text_keys, [rubric_key]))
                numbers = [*range(len(questions), len(questions) + len(sent.items))]
                questions += [
                    Question(len(rubrics), item.content_hash, number, keys.get(item.content_hash))
                    for number, item in enumerate(sent.items, start=1)
                ]
                rubrics.append(from_json(rubric, Rubric))
                row_hashes = [item.row_hashes for item in sent.items]
                sheets[code] = SheetKey(sent.titles, sent.guidance_hashes, numbers, row_hashes)
    if not sheets:
        return None
    queue: Queue = "spot-check" if sent.spot_check else "sample"
    manifest = Manifest(code, sent.at, queue, sent.reviewer, rubrics, questions)
    return WorkbookKey(manifest, sheets)
