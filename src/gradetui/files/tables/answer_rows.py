"""Labels and verdicts as people type them."""

import operator
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.tables.columns import Aliases
from gradetui.files.tables.table import Place
from gradetui.model.items import as_text
from gradetui.model.labels import PassFail, pass_or_fail
from gradetui.model.text import one_line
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


def score_of(text: str) -> float | None:
    try:
        return parse_number(text) if text else None
    except ValueError:
        return None


def meanings(
    rows: Sequence[AnswerRow],
    kind: Literal["label", "verdict"],
    file: str,
    pass_if: PassIf | None,
    words: Mapping[str, str],
) -> dict[str, Any]:
    """What each value in the rows means. A blank label means None."""
    neither = "unsure" if kind == "label" else "unknown"
    known: dict[str, str | None] = {"": None if kind == "label" else neither, neither: neither}
    for word, meaning in words.items():
        known[word.strip().casefold()] = pass_or_fail(meaning) or neither
    found: dict[str, str | None] = {}
    unreadable = set()
    for value in dict.fromkeys(row.value for row in rows):
        if (word := value.strip().casefold()) in known:
            found[value] = known[word]
        elif is_error_cell(value):
            found[value] = known[""]
        elif pass_if and (score := score_of(word)) is not None:
            found[value] = pass_if.decide(score)
        else:
            found[value] = pass_or_fail(re.sub(r"^([01])[.,]0+$", r"\1", word))
            if found[value] is None:
                unreadable.add(value)
    if unreadable:
        first = next(row for row in rows if row.value in unreadable)
        raise _unreadable(first, kind, neither, list(found), file)
    return found


def _unreadable(
    row: AnswerRow, kind: str, neither: str, values: list[str], file: str
) -> InputError:
    shown = [one_line(value, 24) for value in sorted(values) if value.strip()]
    listed = ", ".join(shown[:_VALUES_SHOWN]) + (", …" if len(shown) > _VALUES_SHOWN else "")
    if score_of(row.value) is not None:
        remedy = "Say which scores pass, as in --pass-if '>=2'."
    else:
        word = shlex.quote(f"{one_line(row.value, 40)}=MEANING")
        remedy = f"Write pass, fail or {neither}, or add --word {word} with one of those."
    cause = f"'{one_line(row.value, 40)}' is not a {kind}. The values found are: {listed}."
    return InputError(cause, remedy, file=file, place=row.place)
