"""Settling each field's column from a table's first rows, or asking about all of them at once."""

import re
from collections.abc import Collection, Mapping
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
from gradetui.files.tables.columns import (
    Aliases,
    Columns,
    ColumnSample,
    OpenField,
    named_columns,
    names_of,
)
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.table import Table
from gradetui.model.chat import read_passages, without_envelope
from gradetui.model.chat.envelopes import without_secrets
from gradetui.model.items import SHOWN_FIELDS, as_text

_MODEL_NAME = re.compile(r"[A-Za-z][\w.]*([-/:][\w.]+)+|[A-Za-z]+ ?\d[\w.]*")
_EXPORTED = {"id", "case", "repeat"}
# Beside `llm_answer`, a plain `answer` is often the right one, and a `score` may be anyone's.
_VAGUE_NAMES = {
    "output": {"answer"},
    "label": {"grade", "rating", "score"},
    "verdict": {"grade", "result", "score"},
}


def find_columns(
    table: Table,
    fields: Aliases,
    chosen: Mapping[str, str],
    preferred: Mapping[str, str],
    *,
    unmapped: Collection[str] = (),
    needed: Collection[str] = (),
) -> Columns:
    """The table's columns: by their whole names, else by their parts, else among nested paths.

    `unmapped` are columns that an earlier import left hidden, and that stay so. `needed` may hold
    `output` and `input`: one that is not found is asked about, if some column could be it.
    """
    sample = ColumnSample(table)
    may_guess = table.guess_names and not (table.has_grades or _EXPORTED.issubset(sample.columns))
    choice = _ColumnChoice(sample, unmapped, unwraps=may_guess and "output" in needed)
    table.preferred = {f: name for f, name in table.preferred.items() if not choice.wraps(name, f)}
    choice.match_names(fields, {**table.preferred, **preferred, **chosen, **table.fixed}, chosen)
    if may_guess:
        open_to_guess = [field for field in fields if field not in chosen]
        choice.match_parts(open_to_guess)
        choice.find_missing(open_to_guess, needed)
    several = {f: OpenField(f, columns) for f, columns in choice.candidates.items() if columns[1:]}
    asked = sorted((several | choice.open_fields).values(), key=lambda f: f.name != "output")
    question = sample.question(asked) if asked and sample.columns else None
    # Rows of JSON may lack their output until after the sample.
    lacks_output = asked and asked[0].name == "output" and asked[0].is_missing
    if question and (not lacks_output or sample.has_every_column or choice.wrappers):
        raise question
    columns = Columns(sample, fields, chosen, choice.guessed | dict(preferred))
    columns.if_no_output = question
    return columns


class _ColumnChoice:
    """The columns that could be each field."""

    def __init__(self, sample: ColumnSample, unmapped: Collection[str], *, unwraps: bool) -> None:
        self.sample, self.unmapped, self.unwraps = sample, unmapped, unwraps
        self.candidates: dict[str, list[str]] = {}
        self.settled: set[str] = set()
        self.guessed: dict[str, str] = {}
        self.open_fields: dict[str, OpenField] = {}
        self.wrappers: dict[str, str] = {}  # the field that each is named after

    def _free(self, paths: Collection[str] = ()) -> list[str]:
        """The columns, or else these paths, that no field has."""
        taken = {column for columns in self.candidates.values() for column in columns}
        return [column for column in paths or self.sample.columns if column not in taken]

    def match_names(
        self, fields: Aliases, named: Mapping[str, str], chosen: Collection[str]
    ) -> None:
        """Take the user's choices, the preferred columns that are there, and the usual names."""
        for field, name in named.items():
            columns = named_columns(self.sample.columns, [name] if name else [])
            if columns or field in chosen or "." in name:
                self.candidates[field] = [name] if "." in name else columns[:1]
                self.settled.add(field)
        for field in (field for field in fields if field not in self.settled):
            by_key = {name_key(c): c for c in named_columns(self._free(), [field], fields[field])}
            if field == "output" and field not in by_key:
                by_key = {key: c for key, c in by_key.items() if not self.wraps(c, field)}
            if by_key:
                self.candidates[field] = list(by_key.values())

    def match_parts(self, fields: list[str]) -> None:
        for field in fields:
            if field in self.settled or (field == "output" and self._input_has_answer()):
                continue
            fitting = [c for c in self._free() if c not in self.unmapped and self._fits(c, field)]
            named = self.candidates.get(field, [])
            if named and name_key(named[0]) in _VAGUE_NAMES.get(field, ()):
                if rivals := [c for c in fitting if field != "output" or names_a_model(c)]:
                    clear = rivals[0] if len(rivals) == 1 else None
                    self.open_fields[field] = OpenField(field, rivals + named, clear=clear)
            elif fitting and not named:
                # The wrong remark does no harm, so several of them are no reason to stop.
                self._take(field, fitting[:1] if field in ("note", "reason") else fitting)

    def _take(self, field: str, columns: list[str]) -> None:
        self.candidates[field], self.guessed[field] = columns, columns[0]

    def _fits(self, column: str, field: str) -> bool:
        if field_by_parts(column) != field or self.wraps(column, field):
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

    def wraps(self, column: str, field: str) -> bool:
        """Whether a nested column holds other things too, and so is not shown whole."""
        if not (self.unwraps and field in SHOWN_FIELDS and (paths := self.sample.paths(column))):
            return False
        hidden = [path for path in paths if names_a_secret(path.split(".")[-1])]
        if _is_guess(column):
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

    def _input_has_answer(self) -> bool:
        return any(map(self.sample.holds_answered_chat, self.candidates.get("input", [])))

    def find_missing(self, fields: list[str], needed: Collection[str]) -> None:
        """Look among the nested paths and the unnamed columns for the fields that lack a column."""
        missing = [field for field in fields if field not in self.candidates]
        if "output" in missing and "output" in needed and not self._input_has_answer():
            self._find_output()
        is_nested = self.wrappers or "." in "".join(self.candidates.get("output", []))
        for field in ("input", "context", "expected", "model") if self.unwraps else ():
            # Beside a plain output, only a lone input is looked for inside other columns.
            is_lone_input = field == "input" and set(self._unnamed()).isdisjoint(self._free())
            if (is_nested or is_lone_input) and field in fields and field not in self.candidates:
                paths = self._named_paths(field)
                if len(paths) == 1 and self.sample.is_usual(paths[0]):
                    self._take(field, paths)
        if "input" in fields and "input" in needed and "input" not in self.candidates:
            self._ask_for_input()

    def _find_output(self) -> None:
        sample = self.sample
        chats = [path for path in self._free_paths() if sample.holds_answered_chat(path)]
        named = self._named_paths("output")
        # A wrapper that may be a JSON answer is the user's to choose.
        whole = [
            column
            for column, field in self.wrappers.items()
            if field == "output" and not self._has_envelope(column)
            if not _is_guess(column) or any(map(sample.holds_text, sample.paths(column)))
        ]
        is_named = any(p.startswith(tuple(self.wrappers)) or not _is_vague(p) for p in named)
        columns = [*whole, *named, *([] if is_named else chats)]
        is_lone = len(columns) == 1 and not whole and sample.is_usual(columns[0])
        if is_lone and (is_named or chats):
            self._take("output" if is_named or "input" in self.candidates else "input", columns)
            return
        if not is_named:
            columns += [path for path in self._unnamed() if not sample.holds_questions(path)]
        clear = columns[0] if is_lone and len(columns) == 1 else None
        self.open_fields["output"] = OpenField("output", columns, not is_named, clear)

    def _ask_for_input(self) -> None:
        output, named = self.open_fields.get("output"), self._named_paths("input")
        if len(named) == 1 and output:
            return  # it is taken once the output is settled
        unnamed = [path for path in self._unnamed() if output or path in self.sample.columns]
        if columns := named + [path for path in unnamed if not output or output.columns != [path]]:
            questions = [*filter(self.sample.holds_questions, columns)]
            clear = questions[0] if len(questions) == 1 else None
            self.open_fields["input"] = OpenField("input", columns, True, clear)

    def _free_paths(self) -> list[str]:
        """The columns and nested paths that no field has, shortest first, less their copies."""
        distinct: dict[tuple[str | None, str], str] = {}
        paths = [path for column in self._free() for path in (column, *self.sample.paths(column))]
        for path in sorted(self._free(paths), key=lambda path: path.count(".")):
            if path not in self.unmapped and not names_a_step(path.rpartition(".")[0]):
                distinct.setdefault((field_of_path(path), as_text(self.sample.values[path])), path)
        return list(distinct.values())

    def _named_paths(self, field: str) -> list[str]:
        sample, values = self.sample, self.sample.values
        gold = [values.get(column) for column in self.candidates.get("expected", [])]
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


def _is_guess(column: str) -> bool:
    return name_key(column) not in names_of(ITEM_FIELDS)


def _is_vague(path: str) -> bool:
    """A plain `answer` deep in a row is as often the right answer as the model's."""
    return "answer" in name_parts(path_name(path)) and not names_a_model(path)
