"""Settling each field's column from a table's first rows, or asking about all of them at once."""

import re
from collections.abc import Collection
from statistics import mean

from gradetui.files.json_text import embedded_value
from gradetui.files.tables.column_names import (
    field_by_parts,
    field_of_path,
    name_key,
    name_parts,
    names_a_fault,
    names_a_model,
    names_a_remark,
    names_a_secret,
    names_a_step,
    names_filing,
    path_name,
)
from gradetui.files.tables.columns import Columns, OpenField
from gradetui.files.tables.item_rows import EXPORT_MARKS, ITEM_NAMES
from gradetui.model.chat.envelopes import read_passages, without_envelope, without_secrets
from gradetui.model.chat.replies import split_chat
from gradetui.model.items import SHOWN_FIELDS, as_text

_MODEL_NAME = re.compile(r"[A-Za-z][\w.]*([-/:][\w.]+)+|[A-Za-z]+ ?\d[\w.]*")
# Beside `llm_answer`, a plain `answer` is often the right one, and a `score` may be anyone's.
_VAGUE_NAMES = {
    "output": {"answer"},
    "label": {"grade", "rating", "score"},
    "verdict": {"grade", "result", "score"},
}


def settle_columns(
    columns: Columns, unmapped: Collection[str] = (), needed: Collection[str] = ()
) -> Columns:
    """Give each field its column: by whole names, else by their parts, else among nested paths.

    `unmapped` are columns that an earlier import left hidden, and that stay so. `needed` may hold
    `output` and `input`: one that is not found is asked about, if some column could be it.
    """
    table, sample = columns.table, columns.sample
    guesser = _Guesser(columns, unmapped, needed)
    if table.guess_names and not (table.has_grades or sample.columns.keys() >= EXPORT_MARKS):
        guesser.guess()
    open_fields = {
        field: OpenField(field, found)
        for field, found in guesser.found.items()
        if not sample.are_one(found)
    }
    asked = sorted((open_fields | guesser.asked).values(), key=lambda f: f.name != "output")
    if asked and sample.columns:
        columns.if_no_output = sample.question(asked)
        # Rows of JSON may lack their output until after the sample.
        can_wait = asked[0].name == "output" and all(field.is_missing for field in asked)
        if sample.has_every_column or guesser.wrappers or not can_wait:
            raise columns.if_no_output
    for field, found in guesser.found.items():
        if found:
            columns.take(field, found[0])
    return columns


class _Guesser:
    """Finds columns for the fields that whole names leave without one."""

    def __init__(
        self, columns: Columns, unmapped: Collection[str], needed: Collection[str]
    ) -> None:
        self.columns, self.sample = columns, columns.sample
        self.unmapped, self.needed = unmapped, needed
        self.found = columns.by_name(self.sample.columns)
        self.asked: dict[str, OpenField] = {}
        self.wrappers: dict[str, str] = {}  # the field that each is named after

    def guess(self) -> None:
        # What the user chose, for this file or an earlier one, is not second-guessed.
        usual = self.columns.preferred.items()
        as_before = [f for f, n in usual if name_key(n) in map(name_key, self.found.get(f, []))]
        fields = [f for f in self.columns.fields if f not in (*self.columns.chosen, *as_before)]
        for field in fields:
            self._pass_over_wrappers(field)
        input_chats = [chat for c in self.found.get("input", []) for chat in self.sample.chats(c)]
        if any(chat[-1].role != "user" for chat in input_chats) and not self.wrappers:
            fields = [field for field in fields if field != "output"]  # it is the chat's last turn
        for field in fields:
            self._match_parts(field)
        missing = [f for f in fields if f not in self.found and "output" in self.needed]
        if "output" in missing:
            self._find_output()
        for field in ("input", "context", "expected", "model"):
            if field in missing and field not in self.found:
                self._find_nested(field)
        if "input" in self.needed and "input" not in self.found:
            self._ask_for_input()

    def _free(self, paths: Collection[str] = ()) -> list[str]:
        """The columns, or else these paths, that no field has and that need not stay hidden."""
        taken = {*self.unmapped, *(column for found in self.found.values() for column in found)}
        return [column for column in paths or self.sample.columns if column not in taken]

    def _pass_over_wrappers(self, field: str) -> None:
        """Drop a column such as `response` that holds more than the field, to look inside it."""
        usual = self.columns.table.preferred.get(field)
        found = self.found.get(field, [])
        doubted = [c for c in found if c == usual or (field == "output" and name_key(c) != field)]
        if found and doubted == found and all(self._wraps(column, field) for column in found):
            del self.found[field]

    def _match_parts(self, field: str) -> None:
        fitting = [column for column in self._free() if self._fits(column, field)]
        rivals = [c for c in fitting if field != "output" or names_a_model(c)]
        if field not in self.found and fitting:
            # The wrong remark does no harm, so several of them are no reason to stop.
            self.found[field] = fitting[:1] if field in ("note", "reason") else fitting
        elif rivals and name_key(self.found[field][0]) in _VAGUE_NAMES.get(field, ()):
            clear = rivals[0] if len(rivals) == 1 else None
            self.asked[field] = OpenField(field, rivals + self.found[field], clear=clear)

    def _fits(self, column: str, field: str) -> bool:
        """Whether both the parts of its name and its values suit the field."""
        if field_by_parts(column) != field or self._wraps(column, field):
            return False
        if not (texts := [as_text(value) for value in self.sample.values[column]]):
            return True
        if field in ("label", "verdict"):
            return mean(map(len, texts)) < 40
        words = name_parts(column)
        if words[-1] in ("model", "llm") and self.sample.mostly(column, _MODEL_NAME.fullmatch):
            return False  # `response_model` says who wrote the response
        # A column that is named as an answer may well hold `42` or `yes`, but never `pass`.
        is_graded = {text.strip().casefold() for text in texts} <= {"pass", "fail"}
        return not self.sample.holds_marks(column) or ("answer" in words and not is_graded)

    def _wraps(self, column: str, field: str) -> bool:
        """Whether a nested column holds other things too, and so is not shown whole."""
        is_shown = "output" in self.needed and field in SHOWN_FIELDS
        if not (is_shown and (paths := self.sample.paths(column))):
            return False
        hidden = [path for path in paths if names_a_secret(path.split(".")[-1])]
        if name_key(column) not in ITEM_NAMES:
            hidden += [path for path in paths if name_parts(path)[-1:] == ["id"]]
        texts = [path for path in paths if self.sample.holds_text(path) and path not in hidden]
        if field == "output":
            has_answer = not texts or any(field_of_path(path) == "output" for path in texts)
            # An answer of several texts stays whole, once its envelope is off.
            is_json_answer = len(texts) > 1 and self._has_envelope(column)
            wraps = has_answer and bool(hidden) and not is_json_answer
        else:
            others = {"output", "expected"} if field != "expected" else set()
            wraps = any(field_of_path(path.removeprefix(f"{column}.")) in others for path in texts)
        values = map(embedded_value, self.sample.values[column])
        if wraps := wraps or any(without_secrets(value) != value for value in values):
            self.wrappers[column] = field
        return wraps

    def _has_envelope(self, column: str) -> bool:
        return any(without_envelope(value) is not value for value in self.sample.values[column])

    def _has_answer(self, column: str) -> bool:
        return any(all(split_chat(chat)) for chat in self.sample.chats(column))

    def _find_nested(self, field: str) -> None:
        """Beside a plain output, only a lone input is looked for inside other columns."""
        is_nested = self.wrappers or "." in "".join(self.found.get("output", []))
        if is_nested or (field == "input" and set(self._unnamed()).isdisjoint(self._free())):
            paths = self._named_paths(field)
            if len(paths) == 1 and self.sample.is_usual(paths[0]):
                self.found[field] = paths

    def _find_output(self) -> None:
        sample = self.sample
        chats = [path for path in self._free_paths() if self._has_answer(path)]
        named = self._named_paths("output")
        # A wrapper that may be a JSON answer is the user's to choose.
        whole = [
            column
            for column, field in self.wrappers.items()
            if field == "output" and not self._has_envelope(column)
            if name_key(column) in ITEM_NAMES or any(map(sample.holds_text, sample.paths(column)))
        ]
        is_named = any(p.startswith(tuple(self.wrappers)) or not _is_vague(p) for p in named)
        columns = [*whole, *named, *([] if is_named else chats)]
        is_lone = len(columns) == 1 and not whole and sample.is_usual(columns[0])
        if is_lone and (is_named or chats):
            self.found["output" if is_named or "input" in self.found else "input"] = columns
        elif is_named or whole or not any(map(self._has_answer, self.found.get("input", []))):
            if not is_named:
                columns += [path for path in self._unnamed() if not sample.holds_questions(path)]
            clear = columns[0] if is_lone and len(columns) == 1 else None
            self.asked["output"] = OpenField("output", columns, not is_named, clear)

    def _ask_for_input(self) -> None:
        output, named = self.asked.get("output"), self._named_paths("input")
        if len(named) == 1 and output:
            return  # it is taken once the output is settled
        unnamed = [path for path in self._unnamed() if output or path in self.sample.columns]
        if columns := named + [path for path in unnamed if not output or output.columns != [path]]:
            questions = [*filter(self.sample.holds_questions, columns)]
            clear = questions[0] if len(questions) == 1 else None
            self.asked["input"] = OpenField("input", columns, is_missing=True, clear=clear)

    def _free_paths(self) -> list[str]:
        """The columns and nested paths that no field has, shortest first, less their copies."""
        distinct: dict[tuple[str | None, str], str] = {}
        paths = [path for column in self._free() for path in (column, *self.sample.paths(column))]
        for path in sorted(self._free(paths), key=lambda path: path.count(".")):
            if not names_a_step(path.rpartition(".")[0]):
                distinct.setdefault((field_of_path(path), as_text(self.sample.values[path])), path)
        return list(distinct.values())

    def _named_paths(self, field: str) -> list[str]:
        sample, values = self.sample, self.sample.values
        gold = [values.get(column) for column in self.found.get("expected", [])]
        paths = [
            path
            for path in self._free_paths()
            if path not in sample.columns and field_of_path(path) == field
            if not (_is_vague(path) and values[path] in gold)
            if sample.holds_text(path)
            or (field == "context" and any(map(read_passages, values[path])))
        ]
        if field == "context":  # a list of passages, and not each of them
            paths = [path for path in paths if path.rpartition(".")[0] not in paths]
        own = [path for path in paths if name_key(path.split(".")[-1]) == field]
        return own or [path for path in paths if name_key(path_name(path)) == field] or paths

    def _unnamed(self) -> list[str]:
        """The sentences that no name explains."""
        return [
            path
            for path in self._free_paths()
            if field_of_path(path) is None and self.sample.holds_prose(path)
            if not (names_a_remark(path) or names_a_fault(path) or names_filing(path_name(path)))
        ]


def _is_vague(path: str) -> bool:
    """A plain `answer` deep in a row is as often the right answer as the model's."""
    return "answer" in name_parts(path_name(path)) and not names_a_model(path)
