"""Labels and verdicts as people type them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import eq, ge, gt, le, lt
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.tables.column_names import names_a_fault
from gradetui.files.tables.columns import Aliases, score_of
from gradetui.files.tables.questions import Choice, Question
from gradetui.files.tables.table import Place, place_text
from gradetui.model.items import as_text
from gradetui.model.labels import PassFail, pass_or_fail
from gradetui.model.text import one_line, shell_word
from gradetui.model.typed_values import is_error_cell, parse_number

LABEL_FIELDS: Aliases = {
    "label": ("human_label", "human", "grade", "rating", "score"),
    "reviewer": ("annotator", "rater", "labeller", "labeler"),
    "note": ("notes", "comment", "comments"),
    **dict.fromkeys(("rubric", "queue", "wording_hash"), ()),
}
# Beside the outputs themselves, a plain `timestamp` is more likely theirs.
JUDGING_TIMES = ("evaluated_at", "graded_at", "scored_at")
VERDICT_FIELDS: Aliases = {
    "verdict": ("judge_verdict", "grade", "result", "pass", "passed", "score"),
    "reason": ("reasoning", "explanation", "rationale"),
    **dict.fromkeys(("score", "rubric", "judge", "judge_model", "judge_answered_by"), ()),
    **dict.fromkeys(("judge_kind", "judge_parts", "not_judged"), ()),
    "judged_at": (*JUDGING_TIMES, "timestamp", "created_at", "date"),
}
_COMPARE = {">=": ge, "<=": le, ">": gt, "<": lt, "=": eq}
_SPELLINGS = {"≥": ">=", "≤": "<=", "==": "="}
VALUES_SHOWN = 12
_NO_VALUE = ("nan", "na", "n/a", "<na>", "null")
# Words that answer a question, and so mean pass only if the question is put that way round.
_YES_AND_NO = [("1", "0"), ("yes", "no"), ("y", "n"), ("true", "false")]
_YES_AND_NO += [("✓", "✗"), ("✔", "✘"), ("✅", "❌")]


class AnswerRow(Struct, gc=False):
    """A label or verdict as written, for the item with this key."""

    place: Place
    item: int
    value: str
    fields: dict[str, Any]

    @property
    def where(self) -> str:
        return place_text(self.place)

    def text(self, field: str) -> str:
        return as_text(self.fields[field]) if field in self.fields else ""


def grouped(rows: Sequence[AnswerRow], field: str) -> dict[str, list[AnswerRow]]:
    """By a field's text, which is empty for rows that lack it."""
    if not any(field in row.fields for row in rows):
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
    rows: Sequence[AnswerRow], kind: str, column: str, pass_if: str | None, words: Mapping[str, str]
) -> dict[str, Any]:
    """What each value in a column of labels or verdicts means. A blank label means None."""
    neither = "unsure" if kind == "label" else "unknown"
    blank = None if kind == "label" else neither
    known = dict.fromkeys(("", *_NO_VALUE), blank) | {neither: neither}
    known |= {_word(word): pass_or_fail(meaning) or neither for word, meaning in words.items()}
    test, by_value = parse_pass_if(pass_if), {}
    values = dict.fromkeys(row.value for row in rows)
    for value in values:
        if (word := _word(value)) in known or is_error_cell(value):
            by_value[value] = known.get(word, blank)
        elif test and (score := score_of(word)) is not None:
            by_value[value] = test.decide(score)
        elif (pair := yes_and_no(word)) and names_a_fault(column):
            raise _which_way_round(column, *pair)
        elif meaning := pass_or_fail(word):
            by_value[value] = meaning
    if len(by_value) == len(values):
        return by_value
    row = next(row for row in rows if row.value not in by_value)
    value, found = one_line(row.value, 40), listed(sorted(filter(str.strip, values)))
    option = f"--word {shell_word(f'{value}=MEANING')}"
    remedy = f"Write pass, fail or {neither}, or add {option} with one of those."
    if score_of(row.value) is not None:
        remedy = "Say which scores pass, as in --pass-if '>=2'."
    cause = f"'{value}' is not a {kind}. The values found are: {found}."
    raise InputError(cause, remedy, place=row.place)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(one_line(name, 40) for name in names[:VALUES_SHOWN])
    return shown + (", …" if len(names) > VALUES_SHOWN else "")


def _word(value: str) -> str:
    """`1.0` is `1`, and `1,000` is not."""
    word = value.strip().casefold().removesuffix("\ufe0f")  # which draws a tick as an emoji
    return re.sub(r"^(?!1,000$)([01])[.,]0+$", r"\1", word)


def yes_and_no(value: str) -> tuple[str, str] | None:
    """The pair of words, such as `true` and `false`, that the value is one of."""
    return next((pair for pair in _YES_AND_NO if _word(value) in pair), None)


def _which_way_round(column: str, yes: str, no: str) -> Question:
    has_fault = ["--word", f"{yes}=fail", "--word", f"{no}=pass"]
    is_fine = ["--word", f"{yes}=pass", "--word", f"{no}=fail"]
    choices = [
        Choice(has_fault, f"{yes} means that the output has that fault", is_clear=True),
        Choice(is_fine, f"{yes} means that the output is fine", is_clear=True),
    ]
    cause = f"its column '{one_line(column)}' is named after a fault, so {yes} may mean fail."
    return Question(cause, {"Which way round is it?": choices})


def values_read(pairs: Iterable[tuple[str, str | None]]) -> list[ValueRead]:
    """From each row's value and meaning. Many scores are given as ranges."""
    counts, read = Counter(pairs), []
    for meaning in ("pass", "fail", "unsure", "unknown", None):
        rows = {value: count for (value, meant), count in counts.items() if meant == meaning}
        scores = {value: score for value in rows if (score := score_of(value)) is not None}
        if len(scores) > VALUES_SHOWN // 2:
            span = f"{min(scores.values()):g} to {max(scores.values()):g}"
            rows[span] = sum(map(rows.pop, scores))
        read += [ValueRead(value, meaning or "no label", rows[value]) for value in sorted(rows)]
    return read
