"""Labels and verdicts as people type them."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.tables.column_names import names_a_fault
from gradetui.files.tables.columns import Aliases, Columns, score_of
from gradetui.files.tables.questions import Choice, Prompt, Question
from gradetui.files.tables.table import Place
from gradetui.model.items import as_text
from gradetui.model.labels import PassFail, pass_or_fail
from gradetui.model.text import one_line, shell_word
from gradetui.model.typed_values import is_error_cell, parse_number

LABEL_FIELDS: Aliases = {
    "label": ("human_label", "human", "grade", "rating", "score"),
    "reviewer": ("annotator", "rater", "labeller", "labeler"),
    "note": ("notes", "comment", "comments"),
    "rubric": (),
    "queue": (),
    "wording_hash": (),
}
# Beside the outputs themselves, a plain `timestamp` is more likely theirs.
JUDGING_TIMES = ("evaluated_at", "graded_at", "scored_at")
VERDICT_FIELDS: Aliases = {
    "verdict": ("judge_verdict", "grade", "result", "pass", "passed", "score"),
    "reason": ("reasoning", "explanation", "rationale"),
    "score": (),
    "rubric": (),
    "judge": (),
    "judge_model": (),
    "judge_answered_by": (),
    "judge_kind": (),
    "judge_parts": (),
    "not_judged": (),
    "judged_at": (*JUDGING_TIMES, "timestamp", "created_at", "date"),
}
_COMPARE = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_SPELLINGS = {"≥": ">=", "≤": "<=", "==": "="}
_VALUES_SHOWN = 12
_NO_VALUE = ("nan", "na", "n/a", "<na>", "null")
# Words that answer a question, and so mean pass only if the question is put that way round.
_YES_AND_NO = [("1", "0"), ("yes", "no"), ("y", "n"), ("true", "false")]
_YES_AND_NO += [("✓", "✗"), ("✔", "✘"), ("✅", "❌")]
_FIELDS_OF = operator.attrgetter("fields")


class AnswerRow(Struct, gc=False):
    """A label or verdict as written, for the item with this key."""

    place: Place
    item: int
    value: str
    fields: dict[str, Any]

    def text(self, field: str) -> str:
        return as_text(self.fields[field]) if field in self.fields else ""


def grouped(rows: Sequence[AnswerRow], field: str) -> dict[str, list[AnswerRow]]:
    """By a field's text, which is empty for rows that lack it."""
    if not any(field in fields for fields in filter(None, map(_FIELDS_OF, rows))):
        return {"": list(rows)} if rows else {}
    groups: dict[str, list[AnswerRow]] = {}
    for row in rows:
        groups.setdefault(row.text(field).strip(), []).append(row)
    return groups


class PassIf(Struct, frozen=True):
    sign: str
    bound: float

    def __str__(self) -> str:
        return f"{self.sign}{self.bound!r}".removesuffix(".0")

    def decide(self, score: float) -> PassFail:
        return "pass" if _COMPARE[self.sign](score, self.bound) else "fail"


def parse_pass_if(text: str | None) -> PassIf | None:
    if text is None:
        return None
    if match := re.fullmatch(r"\s*(>=|<=|==|[=<>≥≤])(.+)", text):
        with suppress(ValueError):
            return PassIf(_SPELLINGS.get(match[1], match[1]), parse_number(match[2]))
    remedy = "Write a comparison and a number in quotes, as in --pass-if '>=2' or --pass-if '<0.5'."
    raise InputError(f"--pass-if cannot use '{one_line(text)}'.", remedy)


class ValueRead(Struct):
    """What a value in a file became, and in how many rows."""

    value: str  # or a range of scores
    meaning: str
    rows: int


def meanings(
    rows: Sequence[AnswerRow],
    kind: Literal["label", "verdict"],
    columns: Columns,
    pass_if: PassIf | None,
    words: Mapping[str, str],
) -> dict[str, Any]:
    """What each value in the rows means. A blank label means None."""
    neither = "unsure" if kind == "label" else "unknown"
    blank = None if kind == "label" else neither
    known = dict.fromkeys(("", *_NO_VALUE), blank) | {neither: neither}
    known |= {_word(word): pass_or_fail(meaning) or neither for word, meaning in words.items()}
    column, file = columns.mapping.get(kind, kind), columns.table.file
    by_value: dict[str, str | None] = {}
    unreadable = set()
    for value in dict.fromkeys(row.value for row in rows):
        if (word := _word(value)) in known:
            by_value[value] = known[word]
        elif is_error_cell(value):
            by_value[value] = blank
        elif pass_if and (score := score_of(word)) is not None:
            by_value[value] = pass_if.decide(score)
        elif (pair := yes_and_no(word)) and names_a_fault(column):
            raise _which_way_round(column, *pair, file)
        else:
            by_value[value] = pass_or_fail(word)
            if by_value[value] is None:
                unreadable.add(value)
    if unreadable:
        first = next(row for row in rows if row.value in unreadable)
        raise _unreadable(first, kind, neither, list(by_value), file)
    return by_value


def _word(value: str) -> str:
    """`1.0` is `1`, and `1,000` is not."""
    word = value.strip().casefold().removesuffix("\ufe0f")  # which draws a tick as an emoji
    return re.sub(r"^(?!1,000$)([01])[.,]0+$", r"\1", word)


def yes_and_no(value: str) -> tuple[str, str] | None:
    """The pair of words, such as `true` and `false`, that the value is one of."""
    return next((pair for pair in _YES_AND_NO if _word(value) in pair), None)


def _which_way_round(column: str, yes: str, no: str, file: str) -> Question:
    choices = [
        Choice(f"{yes} means that the output {state}", {"words": {yes: first, no: second}}, True)
        for state, first, second in (
            ("has that fault", "fail", "pass"),
            ("is fine", "pass", "fail"),
        )
    ]
    cause = f"its column '{one_line(column)}' is named after a fault, so {yes} may mean fail."
    return Question(cause, [Prompt("Which way round is it?", choices)], file)


def values_read(counts: Mapping[tuple[str, str | None], int]) -> list[ValueRead]:
    """From the rows of each value and meaning. Many scores are given as ranges."""
    read: list[ValueRead] = []
    for meaning in ("pass", "fail", "unsure", "unknown", None):
        rows = {value: count for (value, meant), count in counts.items() if meant == meaning}
        scores = {value: score for value in rows if (score := score_of(value)) is not None}
        if len(scores) > _VALUES_SHOWN // 2:
            span = f"{min(scores.values()):g} to {max(scores.values()):g}"
            rows[span] = sum(map(rows.pop, scores))
        read += [ValueRead(value, meaning or "no label", rows[value]) for value in sorted(rows)]
    return read


def count_values(rows: Iterable[AnswerRow], by_value: Mapping[str, str | None]) -> list[ValueRead]:
    counts = Counter(row.value for row in rows)
    return values_read({(value, by_value[value]): count for value, count in counts.items()})


def _unreadable(
    row: AnswerRow, kind: str, neither: str, values: list[str], file: str
) -> InputError:
    shown = [one_line(value, 24) for value in sorted(values) if value.strip()]
    listed = ", ".join(shown[:_VALUES_SHOWN]) + (", …" if len(shown) > _VALUES_SHOWN else "")
    if score_of(row.value) is not None:
        remedy = "Say which scores pass, as in --pass-if '>=2'."
    else:
        word = shell_word(f"{one_line(row.value, 40)}=MEANING")
        remedy = f"Write pass, fail or {neither}, or add --word {word} with one of those."
    cause = f"'{one_line(row.value, 40)}' is not a {kind}. The values found are: {listed}."
    return InputError(cause, remedy, file=file, place=row.place)
