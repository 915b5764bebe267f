"""Which column holds which field."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.files.json_text import embedded_value
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.questions import Choice, Prompt, Question
from gradetui.files.tables.table import Place, Row, Table
from gradetui.model.chat import plain_text, read_chat, split_chat
from gradetui.model.items import as_text, lookup
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line, shell_word
from gradetui.model.typed_values import is_nothing, parse_number

Aliases = Mapping[str, tuple[str, ...]]  # each field's other names
_ROWS = 50
_MOST_PATHS = 300  # in one column
_LIST_ENTRIES = 4
_GRADING_WORDS = {"unsure", "unknown", "good", "bad", "poor", "ok", "partial", "error"}
_COLUMNS_OFFERED = 10
_QUESTIONS = {
    "output": "Which is the output to grade?",
    "input": "Which is the input that the model was given? (A right answer is `expected`.)",
    "expected": "Which is the expected answer?",
}


class OpenField(Struct):
    """A field that several columns could be, or that no column is named after."""

    name: str
    columns: list[str]
    is_missing: bool = False
    clear: str | None = None  # the one that is clearly right, if there is one


class ColumnSample:
    """Looks at the first rows, and leaves them in the table to be read."""

    def __init__(self, table: Table) -> None:
        self.table, rest = table, iter(table.rows)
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

    def is_usual(self, path: str) -> bool:
        """Whether most rows have it, and it is not just one entry of a longer list."""
        seconds = {f"{path[: match.start()]}.1" for match in re.finditer(r"\.0\b", path)}
        is_one_of_several = re.search(r"\.[1-9]\d*(\.|$)", path) or seconds & self.values.keys()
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
        return self.holds_text(column) and self.mostly(column, _is_sentence)

    def holds_questions(self, column: str) -> bool:
        return self.mostly(column, _is_question)

    def holds_answered_chat(self, column: str) -> bool:
        chats = (read_chat(embedded_value(value)) for value in self.values.get(column, []))
        return any(all(split_chat(turns)) for turns in chats if turns)

    def mostly(self, column: str, test: Callable[[str], object]) -> bool:
        values = self.values[column]
        return 2 * sum(bool(test(as_text(value))) for value in values) >= len(values)

    def question(self, fields: list[OpenField], place: Place | None = None) -> Question:
        """Only the user can say which columns these fields are."""
        if not fields[0].columns:
            names = ", ".join(one_line(name, 40) for name in self.columns[:20])
            cause = "it has no column for 'output': none looks like an answer."
            remedy = f"If one is, add --map output=COLUMN. Its columns are: {names}."
            if len(self.rows) == 1 and any(map(self.paths, self.columns)):
                remedy += " It was read as one row: if its rows lie deeper, save their list alone."
            return Question(cause, [], self.table.file, remedy, self.places[self.columns[0]])
        missing = " or ".join(f"'{field.name}'" for field in fields if field.is_missing)
        causes = [f"it has no column for {missing}."] if missing else []
        several = [field for field in fields if not field.is_missing]
        causes += [f"{len(f.columns)} columns could each be the {f.name}." for f in several]
        place = place or self.places.get(fields[0].columns[-1])
        return Question(" ".join(causes), [*map(self._prompt, fields)], self.table.file, "", place)

    def _prompt(self, field: OpenField) -> Prompt:
        choices = []
        for column in field.columns[:_COLUMNS_OFFERED]:
            text = one_line(plain_text(next(iter(self.values.get(column, [])), "")), 60)
            choices.append(
                Choice(text, {"map": {field.name: column}}, column == field.clear, column)
            )
        if field.name not in ("output", "label", "verdict"):
            none = Choice("(there is none)", {"map": {field.name: ""}})
            choices.insert(0 if field.is_missing and not field.clear else len(choices), none)
        return Prompt(_QUESTIONS.get(field.name, f"Which is the {field.name}?"), choices)


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each value inside a list or object, with its path. A chat stays whole."""
    if type(value) in (list, dict) and read_chat(value) is None:
        entries = value.items() if type(value) is dict else enumerate(value[:_LIST_ENTRIES])
        for key, inner in entries:
            yield f"{path}.{key}", inner
            yield from _flattened(f"{path}.{key}", inner)


def _is_mark(text: str) -> bool:
    is_word = pass_or_fail(text) or text.strip().casefold() in _GRADING_WORDS
    return len(text) <= 40 and bool(is_word or score_of(text) is not None)


def _is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def _is_sentence(text: str) -> bool:
    words = [word for word in text[:400].split() if any(map(str.isalpha, word))]
    has_no_spaces = sum(letter >= "\u0e00" for letter in text[:400]) > 5  # Thai, Chinese and so on
    return len(words) > 2 or has_no_spaces or (bool(words) and _is_question(text))


def score_of(text: str) -> float | None:
    try:
        return parse_number(text) if text else None
    except ValueError:
        return None


def named_columns(columns: Collection[str], *name_lists: Iterable[str]) -> list[str]:
    """The columns that have a name in the first list that any has, in the order of that list."""
    for names in name_lists:
        keys = [name_key(name) for name in names]
        if named := [column for column in columns if name_key(column) in keys]:
            return sorted(named, key=lambda column: keys.index(name_key(column)))
    return []


def names_of(fields: Aliases, *only: str) -> set[str]:
    return {name_key(name) for field in only or fields for name in (field, *fields[field])}


def map_option(field: str, column: str) -> str:
    return f"--map {shell_word(f'{field}={column}')}"


def check_map(chosen: Mapping[str, str], fields: Collection[str]) -> None:
    for field in chosen:
        if field not in fields:
            remedy = f"Write --map FIELD=COLUMN. {suggest(field, fields)}"
            raise InputError(f"--map names '{field}', which is not a field here.", remedy)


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
        sample: ColumnSample,
        fields: Aliases,
        chosen: Mapping[str, str],
        preferred: Mapping[str, str],
    ) -> None:
        self.sample, self.fields, self.chosen = sample, fields, chosen
        self.table = table = sample.table
        self.preferred = [*table.fixed.items(), *preferred.items(), *table.preferred.items()]
        for field, column in table.fixed.items():
            if chosen.get(field, column) != column:
                cause = f"its {field} is the {column}, by which each output was judged."
                raise InputError(cause, f"Leave --map {field}= out.", file=table.file)
        self.mapping: dict[str, str] = {}
        self.if_no_output: Question | None = None  # to ask, if no row turns out to have one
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
                raise self._missing(field)

    def require_in_header(self, *fields: str) -> None:
        """Fail before the rows are read, where a header already shows that `require` would."""
        if self._only_plan and not self._only_plan.nested:
            self.require(*fields)

    def _missing(self, field: str) -> InputError:
        if field == "output" and self.if_no_output:
            return self.if_no_output
        columns = list(dict.fromkeys([*self.mapping.values(), *self.others]))
        name = self.chosen.get(field)
        cause = f"it has no column '{name}'." if name else f"it has no column for '{field}'."
        remedy = f"Name one with --map {field}=COLUMN."
        if columns:
            remedy += f" {suggest(name or field, columns)}"
        place = self.table.header.place if self.table.header else None
        return InputError(cause, remedy, file=self.table.file, place=place)

    def _plan(self, row: Row) -> _Plan:
        plan = self._plans[tuple(row.values)] = _Plan(rest=list(row.values))
        settled = set(self.chosen)
        for field, name in self.chosen.items():
            if name and not self._take(plan, row, field, _columns_called(name, row)):
                plan.nested.append((field, name))
        for field, name in self.preferred:
            if field not in self.fields or field in settled or name in self.chosen.values():
                continue
            if self._take(plan, row, field, _columns_called(name, row)):
                settled.add(field)
            elif "." in name and (name.split(".")[0] in row.values or _follow(row, name)):
                plan.nested.append((field, name))
                settled.add(field)
        for field, aliases in self.fields.items():
            if field not in settled:
                self._take(plan, row, field, named_columns(plan.rest, [field], aliases))
        self.others.update(dict.fromkeys(plan.rest))
        return plan

    def _take(self, plan: _Plan, row: Row, field: str, candidates: list[str]) -> bool:
        if not candidates:
            return False
        earlier = self.mapping.setdefault(field, candidates[0])
        if name_key(earlier) != name_key(candidates[0]):
            candidates = list(dict.fromkeys([earlier, *candidates]))
        if len(candidates) > 1:
            raise self.sample.question([OpenField(field, candidates)], row.place)
        plan.direct.append((field, candidates[0]))
        plan.rest = [column for column in plan.rest if column != candidates[0]]
        return True


def _columns_called(name: str, row: Row) -> list[str]:
    return [name] if name in row.values else named_columns(row.values, [name])


def _follow(row: Row, path: str) -> Any:
    """A dotted path, which may lead into JSON that a cell holds as text."""
    for holder in (row.values, row.original):
        if (value := lookup(holder, path)) is not None:
            return value
    column, _, inner = path.partition(".")
    return lookup(embedded_value(lookup(row.values, column)), inner) if inner else None
