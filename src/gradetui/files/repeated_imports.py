"""Recognising a column of answers that the session has read before, under any file name."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path

from gradetui.errors import InputError
from gradetui.files.tables.answer_rows import AnswerRow
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import Columns, score_of
from gradetui.model.items import as_text
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line, shell_word
from gradetui.store import answer_columns as stored
from gradetui.store.answer_columns import AnswerColumn, AnswerKind
from gradetui.store.cards import hashes_by_item
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric

KEY_LENGTH = 12  # of a content hash
_BEYOND_CHANCE = 20  # equal answers in files that share only some of their rows
_origin = attrgetter("file", "column", "who")
_TOOLS_GRADES = {"success", "score", "scores", "gradingresult", "namedscores", "metricsdata"}


def read_column(
    field: str,
    who: str,
    rows: Iterable[AnswerRow],
    columns: Columns,
    hashes: Mapping[int, str],
    sheet: str | None,
) -> AnswerColumn:
    """The rows' labels, verdicts or scores, by the content that they are for."""
    spelled = cache(spelling)
    answers = {
        hashes[row.item][:KEY_LENGTH]: answer
        for row in sorted(rows, key=attrgetter("item"))
        if row.item in hashes
        if (answer := spelled(row.text(field) if field == "score" else row.value))
    }
    path = Path(columns.table.file)
    file = str(path.resolve()).encode(errors="replace").decode() if path.is_file() else ""
    return AnswerColumn(
        kind="label" if field == "label" else "verdict",
        file=f"{file}#{sheet.casefold()}" if file and sheet else file,
        column=columns.mapping.get(field, field),
        header=sorted(map(name_key, columns.sample.columns)),
        who=who,
        answers=answers,
    )


def spelling(value: str) -> str:
    """The same for `TRUE`, `true` and `1.0`, which a spreadsheet turns into one another."""
    number = score_of(value.strip())
    text = value.strip().casefold() if number is None else f"{number:.9g}"
    return {"pass": "1", "fail": "0", None: text}[pass_or_fail(text)]


def remember_columns(
    session_rubric: SessionRubric, new: Sequence[AnswerColumn], columns: Columns
) -> None:
    """Record these columns. Refuses one that was imported as the other kind of answer."""
    if session_rubric.session.path is None or not new:
        return
    kind = new[0].kind
    _refuse_shown(session_rubric, new[0], columns)
    opposite = stored.answer_columns(session_rubric, "verdict" if kind == "label" else "label")
    last_read = {_origin(past): past for past in stored.answer_columns(session_rubric, kind)}
    for column in new:
        for twin in opposite:
            if _is_same_column(twin, column):
                name, whose = one_line(column.column), f"{twin.kind}s of {one_line(twin.who)}"
                cause = f"its column '{name}' was already imported as the {whose}."
                raise _proves_nothing(cause, kind)
        if column.answers and last_read.get(_origin(column)) != column:
            stored.add_answer_column(session_rubric, column)


def _refuse_shown(session_rubric: SessionRubric, column: AnswerColumn, columns: Columns) -> None:
    """Refuse answers that are part of the items, where reviewers and judges read them."""
    session, answers = session_rubric.session, column.answers
    mapping = session.setting("mapping", columns.mapping)  # `new` has not stored it yet
    for field in {"expected", "context"}.intersection(session_rubric.rubric.show):
        is_that_column = answers and name_key(mapping.get(field, field)) == name_key(column.column)
        if is_that_column and all(
            answers[key] == spelling(as_text(getattr(item_by_key(session, item), field)))
            for item, content_hash in hashes_by_item(session_rubric).items()
            if (key := content_hash[:KEY_LENGTH]) in answers
        ):
            raise InputError(
                f"its column '{one_line(column.column)}' is also the items' {field}, so reviewers "
                "and judges see the answer.",
                f"Make the session again with --map {field}= to keep it hidden.",
            )


def _is_same_column(first: AnswerColumn, second: AnswerColumn) -> bool:
    if name_key(first.column) != name_key(second.column):
        return False
    shared = first.answers.keys() & second.answers.keys()
    if not shared or any(first.answers[key] != second.answers[key] for key in shared):
        return False
    same_rows = len(shared) == len(first.answers) == len(second.answers)
    same_file = bool(first.file) and first.file == second.file
    same_layout = first.header == second.header and len(shared) >= _BEYOND_CHANCE
    return same_rows or same_file or same_layout


def refuse_other_kind(kind: AnswerKind, columns: Columns) -> None:
    """Refuse a column that its own file marks as the other kind of answer."""
    name, header = columns.mapping.get(kind, ""), set(columns.sample.columns)
    if kind == "label":
        exported = name in ("verdict", "score") and {"judge", "judge_model"} <= header
        graded = columns.table.has_grades and name_key(name.split(".")[0]) in _TOOLS_GRADES
        is_other, whose = exported or graded, "a judge's verdicts"
    else:
        is_other, whose = name == "label" and {"queue", "reviewer"} <= header, "people's labels"
    if is_other:
        raise _proves_nothing(f"its column '{name}' holds {whose}.", kind)


def _proves_nothing(cause: str, kind: AnswerKind) -> InputError:
    giver = "people" if kind == "label" else "the judge"
    remedy = (
        f"Answers always agree with themselves, so that would prove nothing. Import the {kind}s "
        f"that {giver} gave, from a column of their own such as `{kind}`."
    )
    return InputError(cause, remedy)


def unchanged_answers(column: AnswerColumn, earlier: Sequence[AnswerColumn]) -> set[str] | None:
    """The keys of the answers that this sheet already had when it was last imported.

    None if no earlier import was of this sheet.
    """
    same_file = [imported for imported in earlier if column.file and imported.file == column.file]
    if same_file:
        return _agreeing(column, same_file[-1])
    if any(imported.answers == column.answers for imported in earlier):
        return set(column.answers)
    for imported in reversed(earlier):
        if 2 * len(same := _agreeing(column, imported)) > len(imported.answers):
            # Perhaps an edited copy, and perhaps a new sheet. In doubt, a fail is taken as meant.
            return {key for key in same if column.answers[key] != "0"}
    return None


def _agreeing(first: AnswerColumn, second: AnswerColumn) -> set[str]:
    return {key for key, answer in first.answers.items() if second.answers.get(key) == answer}


def same_sheet(column: AnswerColumn, other: AnswerColumn) -> set[str]:
    """The answers that are one sheet's, where one of its two imports named nobody.

    Raises if both named someone. Two files that merely agree may well be two people's.
    """
    if name_key(column.column) != name_key(other.column):
        return set()
    same, shared = _agreeing(column, other), column.answers.keys() & other.answers.keys()
    is_copy = column.answers == other.answers
    is_same_file = bool(column.file) and column.file == other.file
    if "column" in (column.named_by, other.named_by):
        return same if is_copy or (is_same_file and 10 * len(same) >= 9 * len(shared)) else set()
    same_notes = bool(column.notes) and column.notes == other.notes
    by_option = "option" in (column.named_by, other.named_by)
    if by_option and same and ((is_same_file and same == shared) or (is_copy and same_notes)):
        raise InputError(
            f"it was already imported as {one_line(other.who)}'s labels, and would count twice.",
            f"Give {one_line(column.who)}'s own file, or use --reviewer {shell_word(other.who)}.",
        )
    return set()
