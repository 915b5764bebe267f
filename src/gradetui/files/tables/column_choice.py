"""Settling each field's column from a table's first rows, or asking about all of them at once."""

from collections.abc import Collection, Mapping

from gradetui.files.tables.column_names import (
    field_by_parts,
    field_of_path,
    name_key,
    name_parts,
    names_a_model,
    names_a_remark,
    names_a_secret,
    names_filing,
    path_name,
)
from gradetui.files.tables.columns import Aliases, ColumnQuestion, Columns, ColumnSample, OpenField
from gradetui.files.tables.table import Table
from gradetui.model.items import SHOWN_FIELDS, as_text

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
    table.preferred = {
        field: column
        for field, column in table.preferred.items()
        if not choice.wraps(column, field)
    }
    choice.settle({**table.preferred, **preferred, **chosen, **table.fixed}, chosen)
    for field, aliases in fields.items():
        choice.match_names(field, aliases)
    if may_guess:
        choice.match_parts([field for field in fields if field not in chosen])
        choice.find_missing([field for field in needed if field not in chosen])
    question = choice.question(table.file)
    # Rows of JSON may lack their output until after the sample.
    may_wait = not sample.has_every_column and choice.unnamed == {*choice.open_fields}
    if question and not (may_wait and "output" in choice.unnamed and not choice.wrappers):
        raise question
    columns = Columns(table, fields, chosen, choice.guessed | dict(preferred), sample)
    columns.if_no_output = question
    return columns


class _ColumnChoice:
    """The columns that could be each field."""

    def __init__(self, sample: ColumnSample, unmapped: Collection[str], *, unwraps: bool) -> None:
        self.sample = sample
        self.unmapped = unmapped
        self.unwraps = unwraps
        self.candidates: dict[str, list[str]] = {}
        self.settled: set[str] = set()
        self.guessed: dict[str, str] = {}
        self.open_fields: dict[str, OpenField] = {}
        self.unnamed: set[str] = set()  # open fields that no name speaks of
        self.wrappers: dict[str, str] = {}  # the field that each is named after

    @property
    def free(self) -> list[str]:
        taken = {column for columns in self.candidates.values() for column in columns}
        return [column for column in self.sample.columns if column not in taken]

    def settle(self, named: Mapping[str, str], chosen: Collection[str]) -> None:
        """Take the user's choices, and the preferred columns that are there."""
        for field, name in named.items():
            keys = {name_key(name), name_key(name.split(".")[0])}
            columns = [
                column for column in self.sample.columns if name and name_key(column) in keys
            ]
            if columns or field in chosen or "." in name:
                self.candidates[field] = [name] if "." in name else columns[:1]
                self.settled.add(field)

    def match_names(self, field: str, aliases: tuple[str, ...]) -> None:
        for names in () if field in self.settled else ([field], aliases):
            keys = [name_key(name) for name in names]
            columns = {name_key(c): c for key in keys for c in self.free if name_key(c) == key}
            if names is aliases and field == "output":
                columns = {key: c for key, c in columns.items() if not self.wraps(c, field)}
            if columns:
                self.candidates[field] = list(columns.values())
                return

    def match_parts(self, fields: list[str]) -> None:
        for field in fields:
            if field in self.settled or (field == "output" and self._input_has_answer()):
                continue
            fitting = [c for c in self.free if c not in self.unmapped and self._fits(c, field)]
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
        if field in ("label", "verdict"):
            return self.sample.length(column) < 40
        if not (self.sample.values[column] and self.sample.holds_marks(column)):
            return True
        # A column that is named as an answer may well hold `42` or `yes`, but never `pass`.
        said = {str(value).strip().casefold() for value in self.sample.values[column]}
        return "answer" in name_parts(column) and not said <= {"pass", "fail"}

    def wraps(self, column: str, field: str) -> bool:
        """Whether a nested column holds other things too, and so is not shown whole."""
        sample = self.sample
        paths = sample.paths(column) if self.unwraps and field in SHOWN_FIELDS else []
        hidden = [path for path in paths if names_a_secret(path.split(".")[-1])]
        texts = [path for path in paths if sample.holds_text(path) and path not in hidden]
        if field == "output":
            has_answer = not texts or any(field_of_path(path) == "output" for path in texts)
            # An answer of several texts stays whole, once its envelope is off.
            is_json_answer = len(texts) > 1 and sample.holds_envelope(column)
            wraps = has_answer and bool(hidden) and not is_json_answer
        else:
            others = {"output", "expected"} if field != "expected" else set()
            wraps = any(field_of_path(path.removeprefix(f"{column}.")) in others for path in texts)
        if wraps := wraps or (bool(paths) and sample.holds_secrets(column)):
            self.wrappers[column] = field
        return wraps

    def _input_has_answer(self) -> bool:
        return any(map(self.sample.holds_answered_chat, self.candidates.get("input", [])))

    def find_missing(self, needed: list[str]) -> None:
        """Look for the output and the input among the nested paths and the unnamed columns."""
        if "output" in needed and "output" not in self.candidates and not self._input_has_answer():
            self._find_output()
        if self.unwraps and (self.wrappers or "." in "".join(self.candidates.get("output", []))):
            for field in (
                f for f in ("input", "context", "expected", "model") if f not in self.candidates
            ):
                # The first of a list, such as a question's choices, is not the whole.
                paths = self._named_paths(field)
                if len(paths) == 1 and (field in ("input", "model") or ".0" not in paths[0]):
                    self._take(field, paths)
        if "input" in needed and "input" not in self.candidates:
            self._find_input()

    def _find_output(self) -> None:
        sample = self.sample
        chats = [path for path in self._free_paths() if sample.holds_answered_chat(path)]
        named = self._named_paths("output")
        # A wrapper that may be a JSON answer is the user's to choose.
        whole = [
            column
            for column, field in self.wrappers.items()
            if field == "output" and not sample.holds_envelope(column)
        ]
        is_clear = len(named) == 1 and (
            named[0].startswith(tuple(self.wrappers)) or not _is_vague(named[0])
        )
        if is_clear and not whole:
            self._take("output", named)
        elif len(chats) == 1 and not (named or whole):
            self._take("output" if "input" in self.candidates else "input", chats)
        else:
            is_named = not all(map(_is_vague, named))
            unnamed = (
                [] if is_named else [c for c in self._unnamed() if not sample.holds_questions(c)]
            )
            columns = [*whole, *named, *chats, *unnamed]
            clear = named[0] if len(columns) == len(named) == 1 else None
            self.open_fields["output"] = OpenField("output", columns, not is_named, clear)
            if not is_named:
                self.unnamed.add("output")

    def _find_input(self) -> None:
        named = self._named_paths("input")
        if len(named) == 1:
            self._take("input", named)
        elif named:
            self.open_fields["input"] = OpenField("input", named)
        elif unnamed := [
            c for c in self._unnamed() if c in self.sample.columns or self.open_fields
        ]:
            questions = [*filter(self.sample.holds_questions, unnamed)]
            output = self.open_fields.get("output")
            if questions or not output or len(output.columns) > 1:
                clear = questions[0] if len(questions) == 1 else None
                self.open_fields["input"] = OpenField("input", questions or unnamed, True, clear)
                self.unnamed.add("input")

    def _free_paths(self) -> list[str]:
        """The columns and nested paths that no field has, shortest first, less their copies."""
        sample, distinct = self.sample, {}
        taken = {column for columns in self.candidates.values() for column in columns}
        paths = [path for column in self.free for path in (column, *sample.paths(column))]
        for path in sorted(paths, key=lambda path: path.count(".")):
            if path not in taken and path not in self.unmapped:
                distinct.setdefault((field_of_path(path), as_text(sample.values[path])), path)
        return list(distinct.values())

    def _named_paths(self, field: str) -> list[str]:
        sample = self.sample
        gold = [sample.values.get(column) for column in self.candidates.get("expected", [])]
        paths = [
            path
            for path in self._free_paths()
            if path not in sample.columns and field_of_path(path) == field
            if sample.holds_text(path) or (field == "context" and sample.holds_passages(path))
            if not (_is_vague(path) and sample.values[path] in gold)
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
            if field_of_path(path) is None
            and self.sample.holds_prose(path)
            and not (names_a_remark(path) or names_filing(path_name(path)))
        ]

    def question(self, file: str) -> ColumnQuestion | None:
        several = {
            f: OpenField(f, columns) for f, columns in self.candidates.items() if columns[1:]
        }
        self.open_fields = several | self.open_fields
        fields = sorted(self.open_fields.values(), key=lambda field: field.name != "output")
        return ColumnQuestion(fields, file, self.sample) if fields and self.sample.columns else None


def _is_vague(path: str) -> bool:
    """A plain `answer` deep in a row is as often the right answer as the model's."""
    return "answer" in name_parts(path_name(path)) and not names_a_model(path)
