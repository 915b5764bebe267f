"""Which column holds which field."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from statistics import mean
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.files.json_text import embedded_value
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.questions import Choice, Prompt, Question
from gradetui.files.tables.table import Place, Row, Table
from gradetui.model.chat import plain_text, read_chat, read_passages, split_chat, without_envelope
from gradetui.model.chat.envelopes import without_secrets
from gradetui.model.items import as_text, lookup
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line, shell_word
from gradetui.model.typed_values import is_nothing, parse_number

_ROWS = 50
_MOST_PATHS = 300  # in one column
_LIST_ENTRIES = 4
_MODEL_NAME = re.compile(r"[A-Za-z][\w.]*([-/:][\w.]+)+|[A-Za-z]+ ?\d[\w.]*")
_GRADING_WORDS = {"unsure", "unknown", "good", "bad", "poor", "ok", "partial", "error"}


class ColumnSample:
    """Looks at the first rows, and leaves them in the table to be read."""

    def __init__(self, table: Table) -> None:
        rest = iter(table.rows)
        self.rows = list(islice(rest, _ROWS))
        table.rows = chain(self.rows, rest)
        self.has_every_column = table.header is not None or len(self.rows) < _ROWS
        self.places: dict[str, Place] = {}  # where each column first appears
        self.values: dict[str, list[Any]] = {}  # by column or path, without the blank ones
        self._paths: dict[str, dict[str, None]] = {}
        for row in [table.header, *self.rows] if table.header else self.rows:
            for column, value in row.values.items():
                self.places.setdefault(column, row.place)
                self._add(column, value)
        self.columns = list(self.places)

    def _add(self, path: str, value: Any) -> None:
        values = self.values.setdefault(path, [])
        if value is not None and not (isinstance(value, str) and is_nothing(value)):
            values.append(value)

    def paths(self, column: str) -> list[str]:
        """The dotted paths inside a column, whose values the sample holds from now on."""
        if column not in self._paths:
            paths = self._paths[column] = {}
            for value in self.values.get(column, []):
                for path, inner in islice(_flattened(column, embedded_value(value)), _MOST_PATHS):
                    if path not in self.places and (path in paths or len(paths) < _MOST_PATHS):
                        paths[path] = None
                        self._add(path, inner)
        return list(self._paths[column])

    def example(self, column: str) -> str:
        return one_line(plain_text(next(iter(self.values.get(column, [])), "")), 60)

    def length(self, column: str) -> float:
        return mean([len(as_text(value)) for value in self.values[column]] or [0])

    def is_usual(self, path: str) -> bool:
        """Whether most rows have it, and it is not just one entry of a longer list."""
        seconds = (f"{path[: match.start()]}.1" for match in re.finditer(r"\.0\b", path))
        is_one_of_several = re.search(r"\.[1-9]\d*(\.|$)", path) or any(
            s in self.values for s in seconds
        )
        return 2 * len(self.values[path]) >= len(self.rows) and not is_one_of_several

    def holds_marks(self, column: str) -> bool:
        """Whether it has only verdicts and scores, or nothing."""
        return all(_is_mark(as_text(value)) for value in self.values[column])

    def holds_text(self, column: str) -> bool:
        """Whether it has plain text that is more than verdicts and scores."""
        values = self.values[column]
        is_plain = all(type(value) is str and value[:2] not in ('{"', "[{") for value in values)
        return is_plain and not self.holds_marks(column)

    def holds_prose(self, column: str) -> bool:
        """Whether most of its values are sentences, and not ids, dates or the names of groups."""
        return self.holds_text(column) and self._mostly(column, _is_sentence)

    def holds_questions(self, column: str) -> bool:
        return self._mostly(column, lambda text: text.rstrip()[-1] in "?？")

    def holds_model_names(self, column: str) -> bool:
        return bool(self.values[column]) and self._mostly(
            column, lambda text: bool(_MODEL_NAME.fullmatch(text))
        )

    def holds_passages(self, column: str) -> bool:
        return any(map(read_passages, self.values[column]))

    def holds_answered_chat(self, column: str) -> bool:
        chats = (read_chat(embedded_value(value)) for value in self.values.get(column, []))
        return any(all(split_chat(turns)) for turns in chats if turns)

    def holds_secrets(self, column: str) -> bool:
        values = map(embedded_value, self.values[column])
        return any(without_secrets(value) != value for value in values)

    def holds_envelope(self, column: str) -> bool:
        return any(without_envelope(value) is not value for value in self.values[column])

    def _mostly(self, column: str, test: Callable[[str], bool]) -> bool:
        values = self.values[column]
        return 2 * sum(test(as_text(value)) for value in values) >= len(values)


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each value inside a list or object, with its path. A chat stays whole."""
    if type(value) in (list, dict) and read_chat(value) is None:
        for key, inner in (
            value.items() if type(value) is dict else enumerate(value[:_LIST_ENTRIES])
        ):
            yield f"{path}.{key}", inner
            yield from _flattened(f"{path}.{key}", inner)


def _is_mark(text: str) -> bool:
    if len(text) > 40:
        return False
    if pass_or_fail(text) or text.strip().casefold() in _GRADING_WORDS:
        return True
    try:
        parse_number(text)
    except ValueError:
        return False
    return True


def _is_sentence(text: str) -> bool:
    start = text[:400]
    words = [word for word in start.split() if any(map(str.isalpha, word))]
    has_no_spaces = sum(letter >= "\u0e00" for letter in start) > 5  # Thai, Chinese and the like
    return len(words) > 2 or has_no_spaces or (bool(words) and text.rstrip()[-1] in "?？")


Aliases = Mapping[str, tuple[str, ...]]  # each field's other names
_COLUMNS_OFFERED = 10
_QUESTIONS = {
    "output": "Which is the output to grade?",
    "input": "Which is the input that the model was given? (A right answer is `expected`.)",
    "expected": "Which is the expected answer?",
}


def names_of(fields: Aliases, *only: str) -> set[str]:
    return {name_key(name) for field in only or fields for name in (field, *fields[field])}


def map_option(field: str, column: str) -> str:
    return f"--map {shell_word(f'{field}={column}')}"


def check_map(chosen: Mapping[str, str], fields: Iterable[str]) -> None:
    known = list(fields)
    for field in chosen:
        if field not in known:
            remedy = f"Write --map FIELD=COLUMN. {suggest(field, known)}"
            raise InputError(f"--map names '{field}', which is not a field here.", remedy)


class OpenField(Struct):
    """A field that several columns could be, or that no column is named after."""

    name: str
    columns: list[str]
    is_missing: bool = False
    clear: str | None = None  # the one that is clearly right, if there is one

    @property
    def is_optional(self) -> bool:
        return self.name not in ("output", "label", "verdict")


class ColumnQuestion(Question):
    """Only the user can say which columns these fields are."""

    def __init__(
        self, fields: list[OpenField], file: str, sample: ColumnSample, place: Place | None = None
    ) -> None:
        if not fields[0].columns:
            names = ", ".join(one_line(name, 40) for name in sample.columns[:20])
            cause = "it has no column for 'output': none looks like an answer."
            remedy = f"If one is, add --map output=COLUMN. Its columns are: {names}."
            if len(sample.rows) == 1 and any(map(sample.paths, sample.columns)):
                remedy += " It was read as one row: if its rows lie deeper, save their list alone."
            super().__init__(cause, [], remedy, file=file, place=next(iter(sample.places.values())))
            return
        missing = " or ".join(f"'{field.name}'" for field in fields if field.is_missing)
        causes = [f"it has no column for {missing}."] if missing else []
        causes += [
            f"{len(field.columns)} columns could each be the {field.name}."
            for field in fields
            if not field.is_missing
        ]
        super().__init__(
            " ".join(causes),
            [_column_prompt(field, sample) for field in fields],
            file=file,
            place=place or sample.places.get(fields[0].columns[-1]),
        )


def _column_prompt(field: OpenField, sample: ColumnSample) -> Prompt:
    choices = [
        Choice(sample.example(column), {"map": {field.name: column}}, column == field.clear, column)
        for column in field.columns[:_COLUMNS_OFFERED]
    ]
    if field.is_optional:
        none = Choice("(there is none)", {"map": {field.name: ""}})
        choices.insert(0 if field.is_missing and not field.clear else len(choices), none)
    return Prompt(_QUESTIONS.get(field.name, f"Which is the {field.name}?"), choices)


class _Plan(Struct):
    """How to read the rows that have one particular list of columns."""

    direct: list[tuple[str, str]] = []
    nested: list[tuple[str, str]] = []
    rest: list[str] = []


class Columns:
    """Finds fields in rows. Rows of JSON may each have other keys, so it learns as it reads.

    A field takes the user's choice, else a preferred column that is there, else the column of its
    own name, else one of its usual names. A choice of nothing leaves the field out.
    """

    def __init__(
        self,
        table: Table,
        fields: Aliases,
        chosen: Mapping[str, str],
        preferred: Mapping[str, str],
        sample: ColumnSample,
    ) -> None:
        self.table = table
        self.sample = sample
        self.fields = fields
        self.chosen = chosen
        self.preferred = [*table.fixed.items(), *preferred.items(), *table.preferred.items()]
        for field, column in table.fixed.items():
            if chosen.get(field, column) != column:
                cause = f"its {field} is the {column}, by which each output was judged."
                raise InputError(cause, f"Leave --map {field}= out.", file=table.file)
        self.mapping: dict[str, str] = {}
        self.if_no_output: ColumnQuestion | None = None  # to ask, if no row turns out to have one
        self.others: dict[str, None] = {}  # in the order met
        self._plans: dict[tuple[str, ...], _Plan] = {}
        self._only_plan = self._plan(table.header) if table.header else None

    def split(self, row: Row) -> tuple[dict[str, Any], dict[str, Any]]:
        """The row's fields, and its other columns."""
        values = row.values
        plan = self._only_plan or self._plans.get(tuple(values)) or self._plan(row)
        fields = {field: values[column] for field, column in plan.direct}
        for field, path in plan.nested:
            if (value := _follow(row, path)) is not None:
                fields[field] = value
                self.mapping.setdefault(field, path)
        return fields, {column: values[column] for column in plan.rest} if plan.rest else {}

    def require(self, *fields: str) -> None:
        """Once the rows are read: these fields, and all that the user chose, must have been met."""
        for field in (*(field for field, column in self.chosen.items() if column), *fields):
            if field not in self.mapping:
                raise self.missing(field)

    def require_in_header(self, *fields: str) -> None:
        """Fail before the rows are read, where a header already shows that `require` would."""
        if self._only_plan and not self._only_plan.nested:
            self.require(*fields)

    def missing(self, field: str) -> InputError:
        if field == "output" and self.if_no_output:
            return self.if_no_output
        columns = list(dict.fromkeys([*self.mapping.values(), *self.others]))
        wanted = self.chosen.get(field)
        cause = f"it has no column '{wanted}'." if wanted else f"it has no column for '{field}'."
        remedy = f"Name one with --map {field}=COLUMN."
        if columns:
            remedy += f" {suggest(wanted or field, columns)}"
        place = self.table.header.place if self.table.header else None
        return InputError(cause, remedy, file=self.table.file, place=place)

    def _plan(self, row: Row) -> _Plan:
        plan = self._plans[tuple(row.values)] = _Plan()
        by_key: dict[str, list[str]] = {}
        for column in row.values:
            by_key.setdefault(name_key(column), []).append(column)

        def named(name: str) -> list[str]:
            return [name] if name in row.values else by_key.get(name_key(name), [])

        settled = set(self.chosen)
        for field, name in self.chosen.items():
            if name and not self._take(plan, row, field, named(name)):
                plan.nested.append((field, name))
        for field, name in self.preferred:
            if field not in self.fields or field in settled or name in self.chosen.values():
                continue
            if self._take(plan, row, field, named(name)):
                settled.add(field)
            elif "." in name and (name.split(".")[0] in row.values or _follow(row, name)):
                plan.nested.append((field, name))
                settled.add(field)
        for field, aliases in self.fields.items():
            taken = {column for _, column in plan.direct}
            for names in () if field in settled else ([field], aliases):
                columns = [column for name in names for column in by_key.get(name_key(name), [])]
                if self._take(plan, row, field, [name for name in columns if name not in taken]):
                    break
        taken = {column for _, column in plan.direct}
        plan.rest = [column for column in row.values if column not in taken]
        self.others.update(dict.fromkeys(plan.rest))
        return plan

    def _take(self, plan: _Plan, row: Row, field: str, candidates: list[str]) -> bool:
        if not candidates:
            return False
        earlier = self.mapping.setdefault(field, candidates[0])
        if name_key(earlier) != name_key(candidates[0]):
            candidates = list(dict.fromkeys([earlier, *candidates]))
        if len(candidates) > 1:
            open_field = OpenField(field, candidates)
            raise ColumnQuestion([open_field], self.table.file, self.sample, row.place)
        plan.direct.append((field, candidates[0]))
        return True


def _follow(row: Row, path: str) -> Any:
    """A dotted path, which may lead into JSON that a cell holds as text."""
    for holder in (row.values, row.original):
        if (value := lookup(holder, path)) is not None:
            return value
    column, _, inner = path.partition(".")
    return lookup(embedded_value(lookup(row.values, column)), inner) if inner else None
