"""Settling each field's column from a table's first rows, or asking about all of them at once."""

from collections.abc import Collection, Mapping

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
    ColumnQuestion,
    Columns,
    ColumnSample,
    OpenField,
    names_of,
)
from gradetui.files.tables.item_rows import ITEM_FIELDS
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
        open_to_guess = [field for field in fields if field not in chosen]
        choice.match_parts(open_to_guess)
        choice.find_missing(open_to_guess, needed)
    question = choice.question(table.file)
    # Rows of JSON may lack their output until after the sample.
    output = choice.open_fields.get("output")
    may_wait = output and output.is_missing and not (sample.has_every_column or choice.wrappers)
    if question and not may_wait:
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
        if name_parts(column)[-1] in ("model", "llm") and self.sample.holds_model_names(column):
            return False  # `response_model` says who wrote the response
        if not (self.sample.values[column] and self.sample.holds_marks(column)):
            return True
        # A column that is named as an answer may well hold `42` or `yes`, but never `pass`.
        said = {str(value).strip().casefold() for value in self.sample.values[column]}
        return "answer" in name_parts(column) and not said <= {"pass", "fail"}

    def wraps(self, column: str, field: str) -> bool:
        """Whether a nested column holds other things too, and so is not shown whole."""
        sample = self.sample
        paths = sample.paths(column) if self.unwraps and field in SHOWN_FIELDS else []
        is_guess = bool(paths) and _is_guess(column)
        hidden = [
            path
            for path in paths
            if names_a_secret(path.split(".")[-1]) or (is_guess and name_parts(path)[-1:] == ["id"])
        ]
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

    def find_missing(self, fields: list[str], needed: Collection[str]) -> None:
        """Look among the nested paths and the unnamed columns for the fields that lack a column."""
        if (
            "output" in fields
            and "output" in needed
            and not ("output" in self.candidates or self._input_has_answer())
        ):
            self._find_output()
        is_nested = self.wrappers or "." in "".join(self.candidates.get("output", []))
        for field in ("input", "context", "expected", "model") if self.unwraps else ():
            # Beside a plain output, only a lone input is looked for inside other columns.
            is_sought = is_nested or (
                field == "input" and not set(self._unnamed()) & set(self.free)
            )
            if is_sought and field in fields and field not in self.candidates:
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
            if field == "output" and not sample.holds_envelope(column)
            if not _is_guess(column) or any(map(sample.holds_text, sample.paths(column)))
        ]
        is_named = any(
            path.startswith(tuple(self.wrappers)) or not _is_vague(path) for path in named
        )
        columns = [*whole, *named, *([] if is_named else chats)]
        is_lone = len(columns) == 1 and not whole and sample.is_usual(columns[0])
        if is_lone and is_named:
            self._take("output", named)
        elif is_lone and chats:
            self._take("output" if "input" in self.candidates else "input", chats)
        else:
            if not is_named:
                columns += [path for path in self._unnamed() if not sample.holds_questions(path)]
            clear = columns[0] if is_lone and len(columns) == 1 else None
            self.open_fields["output"] = OpenField("output", columns, not is_named, clear)

    def _ask_for_input(self) -> None:
        output = self.open_fields.get("output")
        unnamed = [path for path in self._unnamed() if output or path in self.sample.columns]
        if output and len(output.columns) == 1:
            unnamed = [path for path in unnamed if path not in output.columns]
        named = self._named_paths("input")
        if len(named) == 1 and output:
            return  # it is taken once the output is settled
        if columns := named + unnamed:
            questions = [*filter(self.sample.holds_questions, columns)]
            clear = questions[0] if len(questions) == 1 else None
            self.open_fields["input"] = OpenField("input", columns, True, clear)

    def _free_paths(self) -> list[str]:
        """The columns and nested paths that no field has, shortest first, less their copies."""
        sample = self.sample
        distinct: dict[tuple[str | None, str], str] = {}
        taken = {column for columns in self.candidates.values() for column in columns}
        paths = [path for column in self.free for path in (column, *sample.paths(column))]
        for path in sorted(paths, key=lambda path: path.count(".")):
            if (
                path not in taken
                and path not in self.unmapped
                and not names_a_step(path.rpartition(".")[0])
            ):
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
            and not (names_a_remark(path) or names_a_fault(path) or names_filing(path_name(path)))
        ]

    def question(self, file: str) -> ColumnQuestion | None:
        several = {
            f: OpenField(f, columns) for f, columns in self.candidates.items() if columns[1:]
        }
        self.open_fields = several | self.open_fields
        fields = sorted(self.open_fields.values(), key=lambda field: field.name != "output")
        return ColumnQuestion(fields, file, self.sample) if fields and self.sample.columns else None


def _is_guess(column: str) -> bool:
    return name_key(column) not in names_of(ITEM_FIELDS)


def _is_vague(path: str) -> bool:
    """A plain `answer` deep in a row is as often the right answer as the model's."""
    return "answer" in name_parts(path_name(path)) and not names_a_model(path)
