"""Which column holds which field."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.files.json_text import embedded_value
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.questions import Choice, Question
from gradetui.files.tables.table import Place, Row, Table
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import plain_text
from gradetui.model.chat.turns import Turn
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
        rest = iter(table.rows)
        self.rows = list(islice(rest, _ROWS))
        table.rows = chain(self.rows, rest)
        self.has_every_column = table.header is not None or len(self.rows) < _ROWS
        self.columns: dict[str, Place] = {}  # with where each first appears
        self.values: dict[str, list[Any]] = {}  # by column or path, without the blank ones
        self._paths: dict[str, dict[str, None]] = {}
        for row in [table.header, *self.rows] if table.header else self.rows:
            for column, value in row.values.items():
                if column or not table.header:  # a sheet's margin is no column
                    self.columns.setdefault(column, row.place)
                    self._add(column, value)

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
                    if path not in self.columns and (path in paths or len(paths) < _MOST_PATHS):
                        paths[path] = None
                        self._add(path, inner)
        return list(self._paths[column])

    def is_usual(self, path: str) -> bool:
        """Whether most rows have it, and it is not just one entry of a longer list."""
        seconds = {f"{path[: match.start()]}.1" for match in re.finditer(r"\.0\b", path)}
        is_one_of_several = re.search(r"\.[1-9]\d*(\.|$)", path) or seconds & self.values.keys()
        return 2 * len(self.values[path]) >= len(self.rows) and not is_one_of_several

    def are_one(self, columns: list[str]) -> bool:
        """Whether they are spellings of one name, of which no row has two."""
        is_one_name = len(set(map(name_key, columns))) <= 1
        return is_one_name and all(len(row.values.keys() & columns) <= 1 for row in self.rows)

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

    def chats(self, column: str) -> list[list[Turn]]:
        return [*filter(None, map(read_chat, map(embedded_value, self.values.get(column, []))))]

    def mostly(self, column: str, test: Callable[[str], object]) -> bool:
        values = self.values[column]
        return 2 * sum(bool(test(as_text(value))) for value in values) >= len(values)

    def question(self, fields: list[OpenField], place: Place | None = None) -> InputError:
        """Only the user can say which columns these fields are."""
        if not fields[0].columns:
            names = ", ".join(one_line(name, 40) for name in islice(self.columns, 20))
            cause = "it has no column for 'output': none looks like an answer."
            remedy = f"If one is, add --map output=COLUMN. Its columns are: {names}."
            if len(self.rows) == 1 and any(map(self.paths, self.columns)):
                remedy += " It was read as one row: if its rows lie deeper, save their list alone."
            return InputError(cause, remedy, place=next(iter(self.columns.values())))
        missing = " or ".join(f"'{field.name}'" for field in fields if field.is_missing)
        causes = [f"it has no column for {missing}."] if missing else []
        several = [field for field in fields if not field.is_missing]
        causes += [f"{len(f.columns)} columns could each be the {f.name}." for f in several]
        prompts = {
            _QUESTIONS.get(field.name, f"Which is the {field.name}?"): self._choices(field)
            for field in fields
        }
        return Question(" ".join(causes), prompts, place or self.columns.get(fields[0].columns[-1]))

    def _choices(self, field: OpenField) -> list[Choice]:
        choices = []
        for column in field.columns[:_COLUMNS_OFFERED]:
            text = one_line(plain_text(next(iter(self.values.get(column, [])), "")), 60)
            words = ["--map", f"{field.name}={column}"]
            choices.append(Choice(words, text, column == field.clear, column))
        if field.name in ("output", "label", "verdict"):
            return choices
        none = Choice(["--map", f"{field.name}="], "(there is none)")
        return [none, *choices] if field.is_missing and not field.clear else [*choices, none]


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


def _named(columns: Collection[str], *names: str) -> list[str]:
    """The columns that have one of these names, in the order of the names."""
    return [column for name in names for column in columns if name_key(column) == name_key(name)]


def names_of(fields: Aliases, *only: str) -> set[str]:
    return {name_key(name) for field in only or fields for name in (field, *fields[field])}


def map_option(field: str, column: str) -> str:
    return f"--map {shell_word(f'{field}={column}')}"


def check_map(chosen: Mapping[str, str], fields: Collection[str]) -> None:
    for field in chosen:
        if field not in fields:
            remedy = f"Write --map FIELD=COLUMN. {suggest(field, fields)}"
            raise InputError(f"--map names '{field}', which is not a field here.", remedy)


class Columns:
    """Finds fields in rows. Rows of JSON may each have other keys, so it learns as it reads."""

    def __init__(
        self, table: Table, fields: Aliases, chosen: Mapping[str, str], preferred: Mapping[str, str]
    ) -> None:
        for field, column in table.fixed.items():
            if chosen.get(field, column) != column:
                cause = f"its {field} is the {column}, by which each output was judged."
                raise InputError(cause, f"Leave --map {field}= out.")
        self.table, self.sample = table, ColumnSample(table)
        self.fields, self.chosen, self.preferred = fields, chosen, preferred
        self._usual = [
            (field, name)
            for field, name in (*table.fixed.items(), *preferred.items(), *table.preferred.items())
            if field in fields and field not in chosen and name not in chosen.values()
        ]
        self.mapping: dict[str, str] = {}  # the column or path of each field that has been met
        self.others = dict.fromkeys(self.sample.columns)
        self.if_no_output: InputError | None = None  # to raise, if no row turns out to have one
        self._seen = dict(self.others)
        # For each list of keys that a row has had: the fields whose column it spells otherwise.
        self._respelled: dict[tuple[str, ...], dict[str, str]] = {}
        # Tried in any row that lacks the field, since the first rows may all lack the path.
        self._paths = {f: n for f, n in self._usual if "." in n and n == preferred.get(f)}
        self._paths |= {field: name for field, name in chosen.items() if name}

    def by_name(self, columns: Collection[str]) -> dict[str, list[str]]:
        """The columns or paths that could be each field, as far as whole names tell.

        A field takes the user's choice, else a preferred column that is there, else the column of
        its own name, else one of its usual names. A choice of nothing leaves the field out.
        """
        found = {f: self._called(name, columns) if name else [] for f, name in self.chosen.items()}
        for field, name in self._usual:
            if field not in found and (named := self._called(name, columns)):
                found[field] = named
        for field, aliases in self.fields.items():
            free = [column for column in columns if column not in chain(*found.values())]
            if field not in found and (named := _named(free, field) or _named(free, *aliases)):
                found[field] = named
        return found

    def _called(self, name: str, columns: Collection[str]) -> list[str]:
        """The columns of this name, or else the name itself if it is a path into the rows."""
        if name not in columns and (named := _named(columns, name)):
            return named
        if name in columns or name.split(".")[0] in columns:
            return [name]
        return [name] if "." in name and any(_follow(row, name) for row in self.sample.rows) else []

    def take(self, field: str, column: str) -> None:
        """Read a field from this column or path."""
        if column not in self._seen:
            self._paths[field] = column
        if column in self._seen or any(_follow(row, column) for row in self.sample.rows):
            self.mapping[field] = column
        self.others.pop(column, None)
        self._respelled.clear()

    def split(self, row: Row) -> tuple[dict[str, Any], dict[str, Any]]:
        """The row's fields, and its other columns."""
        values, mapping = row.values, self.mapping
        if not self.table.header:
            if (keys := tuple(values)) not in self._respelled:
                self._respelled[keys] = self._learn(row)
            mapping = mapping | self._respelled[keys]
        fields = {field: values[name] for field, name in mapping.items() if name in values}
        for field, path in self._paths.items():
            if field not in fields and (value := _follow(row, path)) is not None:
                fields[field] = value
                self.mapping.setdefault(field, path)
        others = self.others
        return fields, {name: values[name] for name in values if name in others} if others else {}

    def _learn(self, row: Row) -> dict[str, str]:
        """Take in new columns, and return those that spell a field's column in another way.

        A field may not go by one name here and by another there.
        """
        new = dict.fromkeys(column for column in row.values if column not in self._seen)
        self._seen |= new
        self.others |= new
        respelled = {}
        free = [column for column in row.values if column not in self.mapping.values()]
        for field, name in self.mapping.items():
            if name not in row.values and len(spellings := _named(free, name)) == 1:
                respelled[field] = spellings[0]
                self.others.pop(spellings[0], None)
        for field, columns in self.by_name(row.values).items():
            if columns == [respelled.get(field)]:
                continue
            taken = self.mapping.get(field)
            is_renamed = taken and taken not in row.values and field not in self._paths
            if new.keys() & columns or (columns and is_renamed):
                if len(rivals := [*dict.fromkeys([taken or columns[0], *columns])]) > 1:
                    raise self.sample.question([OpenField(field, rivals)], row.place)
                self.take(field, rivals[0])
        return respelled

    def require(self, *fields: str) -> None:
        """Once the rows are read: these fields, and all that the user chose, must have been met."""
        wanted = [*(field for field, column in self.chosen.items() if column), *fields]
        if not (field := next((field for field in wanted if field not in self.mapping), None)):
            return
        if field == "output" and self.if_no_output:
            raise self.if_no_output
        name, header = self.chosen.get(field), self.table.header
        cause = f"it has no column '{name}'." if name else f"it has no column for '{field}'."
        hint = f" {suggest(name or field, self._seen)}" if self._seen else ""
        remedy = f"Name one with --map {field}=COLUMN.{hint}"
        raise InputError(cause, remedy, place=header.place if header else None)


def _follow(row: Row, path: str) -> Any:
    """A dotted path, which may lead into JSON that a cell holds as text."""
    for holder in (row.values, row.original):
        if (value := lookup(holder, path)) is not None:
            return value
    column, _, inner = path.partition(".")
    return lookup(embedded_value(lookup(row.values, column)), inner) if inner else None
