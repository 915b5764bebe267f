"""Reading a workbook that has come back, with its rows and columns in any order."""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, product
from pathlib import Path

from msgspec import Struct, json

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
    answer_words,
    text_hash,
)
from gradetui.labelling.queue import grouped
from gradetui.model.labels import Queue
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line
from gradetui.store.session import Session, from_json

_ITEM_NUMBER = re.compile(r"(\d{1,9})(?:\.\d+)?")
_ROWS_NAMED = 10


class _Row:
    def __init__(self, place: int, titles: list[str], texts: list[str]) -> None:
        self.place, self.texts = place, texts  # `place` is as the spreadsheet numbers its rows
        self.cells = dict(zip(titles, texts, strict=False))
        number, answer, note = (self.cells.get(name, "").strip() for name in (NUMBER, ANSWER, NOTE))
        whole = _ITEM_NUMBER.fullmatch(number)
        self.number = int(whole[1]) if whole else None  # of its item
        self.answer, self.note = "" if answer == CONTINUES else answer, note.replace("\r\n", "\n")


class _Sheet:
    """One that has no `code` is not for grading, such as the examples."""

    def __init__(self, path: Path, name: str, grid: list[list[str]]) -> None:
        self._path, self.name = path, name
        titles = next((row for row in grid if {NUMBER, ANSWER, NOTE} <= set(row)), [])
        rows = [_Row(at, titles, texts) for at, texts in enumerate(grid, 1) if texts != titles]
        self._answered = [row for row in rows if row.answer]
        self._by_item = grouped(rows, lambda row: row.number)
        self._other_cells = [text for row in self._by_item.get(None, []) for text in row.texts]
        self.code = next((code[1] for code in map(PACK_CODE.search, self._other_cells) if code), "")
        if self._answered and not self.code:  # its answers would be lost in silence
            cause = "it has answers, and the row with its pack code is gone."
            raise self._refusal(cause, "Copy that row back from the workbook that you sent.")
        if self.code and not titles:
            cause = f"the column titles {NUMBER}, {ANSWER} and {NOTE} are not all there."
            raise self._refusal(cause, "Type them in again.")

    def answers(self, key: SheetKey, manifest: Manifest) -> Iterator[ReturnedAnswer]:
        """One for each item, even if empty, once sure that the answered text is as it was sent."""
        if not set(key.guidance_hashes) <= {text_hash([text]) for text in self._other_cells}:
            remedy = "Copy those rows back from the workbook that you sent."
            raise self._refusal("the question or its guidance was changed.", remedy)
        rubric = manifest.rubrics[manifest.questions[key.questions[0]].rubric]
        known = {word.casefold(): label for word, label in answer_words(rubric).items()}
        if unread := [row for row in self._answered if row.answer.casefold() not in known]:
            words = dict.fromkeys(f"'{one_line(row.answer, 40)}'" for row in unread[:_ROWS_NAMED])
            cause = (
                f"{', '.join(words)} {'are not answers' if len(words) > 1 else 'is not an answer'}."
            )
            raise self._refusal(cause, "Choose pass, fail or unsure, or leave it empty.", unread)
        answered = grouped(self._answered, lambda row: row.number)
        if changed := [number for number in answered if not self._is_as_sent(number, key)]:
            raise self._refusal(
                "the item's text or number is not as it was packed, so its answer cannot count.",
                "Copy its rows back from the workbook that you sent, or clear its answer. "
                "Then merge again.",
                [row for number in changed for row in answered[number]],
            )
        for number, question in enumerate(key.questions, start=1):
            labels = {known[row.answer.casefold()] for row in answered.get(number, [])}
            if len(labels) > 1:
                cause = f"item {number} has different answers."
                raise self._refusal(cause, "Leave one of them.", answered[number])
            notes = dict.fromkeys(row.note for row in self._by_item.get(number, []) if row.note)
            if number in self._by_item:
                yield ReturnedAnswer(question, next(iter(labels), None), "\n".join(notes))

    def _is_as_sent(self, number: int | None, key: SheetKey) -> bool:
        if number is None or not 1 <= number <= len(key.row_hashes):
            return False
        rows, sent = self._by_item[number], Counter(key.row_hashes[number - 1])
        now = Counter(text_hash(row.cells.get(title, "") for title in key.titles) for row in rows)
        return now.keys() == sent.keys() and now >= sent

    def _refusal(self, cause: str, remedy: str, rows: Sequence[_Row] = ()) -> InputError:
        places = [str(place) for place in sorted(row.place for row in rows)]
        more = f" and {len(places) - _ROWS_NAMED} more" if len(places) > _ROWS_NAMED else ""
        listed = f", row{'s' if len(rows) > 1 else ''} {', '.join(places[:_ROWS_NAMED])}{more}"
        place = f"sheet {self.name}{listed if rows else ''}"
        return InputError(cause, remedy, file=self._path, place=place)


def read_workbook(path: Path, sessions: Sequence[Session]) -> ReturnedPack:
    """The sessions are asked only about a workbook from release 0.2, which left its key there."""
    with open_source(path) as source:
        book = Workbook(source, open_archive(source))
        grids = {name: list(book.rows(name)) for name in book.sheets}
    key_text = "".join(cell for row in grids.pop(KEY_SHEET, []) for cell in row)
    sheets: dict[str, _Sheet] = {}
    for sheet in (_Sheet(path, name, grid) for name, grid in grids.items()):
        if sheet.code and (first := sheets.setdefault(sheet.code, sheet)) is not sheet:
            cause = f"sheets {first.name} and {sheet.name} are copies of one sheet."
            raise InputError(cause, "Delete the one that should not count.", file=path)
    if not sheets:
        raise InputError(
            "no sheet has the pack code that `gradetui pack` writes above the items.",
            "If that row was deleted, copy it back from the workbook that you sent. "
            "For labels in a sheet of your own, use `gradetui import labels`.",
            file=path,
        )
    try:
        key: WorkbookKey | None = json.decode(base64.b64decode(key_text), type=WorkbookKey)
    except (ValueError, RecursionError):
        key = _key_from_sessions([*sheets], sessions)
    if key is None or not sheets.keys() <= key.sheets.keys():
        raise InputError(
            f"its hidden sheet '{KEY_SHEET}' is missing, changed or from another pack.",
            "Copy the answers into the workbook that you sent. If gradetui 0.2 made it, "
            "name the session that it was packed from: gradetui merge SESSION FILE",
            file=path,
        )
    by_sheet = (sheet.answers(key.sheets[code], key.manifest) for code, sheet in sheets.items())
    return ReturnedPack(key.manifest, key.manifest.reviewer, [*chain.from_iterable(by_sheet)])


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
    for session, code in product(sessions, codes):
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
