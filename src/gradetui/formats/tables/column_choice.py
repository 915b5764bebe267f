"""Settling each field's column from a table's first rows, or asking about all of them at once."""

from collections.abc import Collection, Mapping

from gradetui.chat import read_chat, split_chat
from gradetui.formats.tables.column_names import (
    field_by_parts,
    name_parts,
    names_a_model,
    names_a_remark,
)
from gradetui.formats.tables.column_sample import ColumnSample
from gradetui.formats.tables.columns import Aliases, ColumnQuestion, Columns, OpenField, name_key
from gradetui.formats.tables.table import Table

_EXPORTED = {"id", "case", "repeat"}
_MARKS = ("label", "verdict")
# Beside `llm_answer`, a plain `answer` is often the right one, and a `score` may be anyone's.
_VAGUE_NAMES = {
    "output": {"answer"},
    "label": {"grade", "rating", "score"},
    "verdict": {"grade", "result", "score"},
}
_NEVER_THE_INPUT = {"id", "name", "date", "time", "url", "tag", "category", "model", "system"}


def find_columns(
    table: Table,
    fields: Aliases,
    chosen: Mapping[str, str],
    preferred: Mapping[str, str],
    *,
    unmapped: Collection[str] = (),
    needed: Collection[str] = (),
) -> Columns:
    """The table's columns, with the parts of their names settling what whole names do not.

    `unmapped` are columns that an earlier import left hidden, and that stay so. `needed` may hold
    `output` and `input`: one that is not found is asked about, if some column could be it.
    """
    choice = _Candidates(table, ColumnSample(table))
    choice.settle({**table.preferred, **preferred, **chosen, **table.fixed}, chosen)
    for field, aliases in fields.items():
        choice.match_names(field, aliases)
    may_guess = table.guess_names and not (table.literal or table.has_grades)
    if may_guess and not _EXPORTED.issubset(choice.sample.columns):
        choice.match_parts([field for field in fields if field not in chosen], unmapped)
        choice.offer_for_missing([field for field in needed if field not in chosen], unmapped)
    if open_fields := choice.open_fields():
        raise ColumnQuestion(open_fields, table.file, choice.sample)
    return Columns(table, fields, chosen, choice.guessed | dict(preferred), choice.sample)


class _Candidates:
    """The columns that could be each field."""

    def __init__(self, table: Table, sample: ColumnSample) -> None:
        self.table = table
        self.sample = sample
        self.candidates: dict[str, list[str]] = {}
        self.settled: set[str] = set()
        self.guessed: dict[str, str] = {}
        self.missing: set[str] = set()

    @property
    def free(self) -> list[str]:
        taken = {column for columns in self.candidates.values() for column in columns}
        return [column for column in self.sample.columns if column not in taken]

    def settle(self, named: Mapping[str, str], chosen: Collection[str]) -> None:
        """The user's choices, and preferred columns that are there."""
        for field, name in named.items():
            keys = {name_key(name), name_key(name.split(".")[0])}
            found = [column for column in self.sample.columns if name and name_key(column) in keys]
            if found or field in chosen or "." in name:
                self.candidates[field] = found[:1]
                self.settled.add(field)

    def match_names(self, field: str, aliases: tuple[str, ...]) -> None:
        for names in () if field in self.settled else ([field], aliases):
            keys = [name_key(name) for name in names]
            found = {name_key(c): c for key in keys for c in self.free if name_key(c) == key}
            if found:
                self.candidates[field] = list(found.values())
                return

    def match_parts(self, fields: list[str], unmapped: Collection[str]) -> None:
        for field in fields:
            if field in self.settled or (field == "output" and self._chat_has_output()):
                continue
            found = [c for c in self.free if c not in unmapped and self._fits(c, field)]
            named = self.candidates.get(field)
            if named and name_key(named[0]) in _VAGUE_NAMES.get(field, ()):
                named[:0] = filter(names_a_model, found) if field == "output" else found
            elif found and not named:
                # The wrong remark does no harm, so several of them are no reason to stop.
                self.candidates[field] = found[:1] if field in ("note", "reason") else found
                self.guessed[field] = found[0]

    def _fits(self, column: str, field: str) -> bool:
        if field_by_parts(column) != field:
            return False
        if field in _MARKS:
            return self.sample.length(column) < 40
        if not (self.sample.values[column] and self.sample.holds_marks(column)):
            return True
        # A column that is named as an answer may well hold `42` or `yes`, but never `pass`.
        said = {str(value).strip().casefold() for value in self.sample.values[column]}
        return "answer" in name_parts(column) and not said <= {"pass", "fail"}

    def _chat_has_output(self) -> bool:
        inputs = [v for c in self.candidates.get("input", []) for v in self.sample.values[c]]
        return any(split_chat(read_chat(value) or [])[1] for value in inputs)

    def offer_for_missing(self, needed: list[str], unmapped: Collection[str]) -> None:
        sample = self.sample
        lacks_output = "output" not in self.candidates and not self._chat_has_output()
        if "output" in needed and lacks_output:
            if not sample.has_every_column or not (texts := self._texts_for("output")):
                return  # the rows may yet show one, and if not, the error is a plain one
            self.candidates["output"] = texts
            self.missing.add("output")
        if "input" in needed and "input" not in self.candidates:
            outputs = self.candidates.get("output", [])
            taken = outputs[:1] if "output" in self.missing else outputs
            texts = [
                column
                for column in self._texts_for("input")
                if column not in [*taken, *unmapped]
                and sample.holds_prose(column)
                and _NEVER_THE_INPUT.isdisjoint(name_parts(column))
            ]
            if texts:
                self.candidates["input"] = texts
                self.missing.add("input")

    def _texts_for(self, field: str) -> list[str]:
        """Columns and nested fields of text that no name claims, the likeliest first."""
        sample = self.sample
        claimed = [c for f, cs in self.candidates.items() if f not in self.missing for c in cs]
        meanings = {
            column: field_by_parts(column if column in sample.places else column.split(".")[-1])
            for column in sample.values
            if column not in claimed
            and sample.holds_text(column)
            and not names_a_remark(column.split(".")[-1])
        }
        possible = [
            column
            for column, meaning in meanings.items()
            if meaning == field
            or (meaning is None and (field == "output" or column in sample.places))
        ]
        return sorted(
            possible,
            key=lambda column: (
                meanings[column] != field,
                not sample.holds_prose(column),
                sum(str(value).rstrip().endswith("?") for value in sample.values[column])
                * (1 if field == "output" else -1),
                -sample.length(column),
            ),
        )

    def open_fields(self) -> list[OpenField]:
        return [
            OpenField(field, columns, is_missing=field in self.missing)
            for field, columns in self.candidates.items()
            if len(columns) > 1 or field in self.missing
        ]
