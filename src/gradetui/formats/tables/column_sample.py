"""What a table's first rows show of its columns."""

from itertools import chain, islice
from statistics import mean
from typing import Any

from gradetui.formats.tables.table import Place, Table
from gradetui.formats.tables.typed_values import is_nothing, parse_number
from gradetui.items import as_text
from gradetui.labels import pass_or_fail
from gradetui.text import one_line

_ROWS = 50
_GRADING_WORDS = {"unsure", "unknown", "good", "bad", "poor", "ok", "partial", "error"}


class ColumnSample:
    """Looks at the first rows, and leaves them in the table to be read."""

    def __init__(self, table: Table) -> None:
        rest = iter(table.rows)
        self.rows = list(islice(rest, _ROWS))
        table.rows = chain(self.rows, rest)
        self.has_every_column = table.header is not None or len(self.rows) < _ROWS
        self.places: dict[str, Place] = {}  # where each column first appears
        self.values: dict[str, list[Any]] = {}  # without the blank ones
        for row in [table.header, *self.rows] if table.header else self.rows:
            for column, value in row.values.items():
                self.places.setdefault(column, row.place)
                self._add(column, value)
        self.columns = list(self.places)
        for column in self.columns:
            for value in self.values[column]:
                for key, inner in value.items() if isinstance(value, dict) else ():
                    self._add(f"{column}.{key}", inner)

    def _add(self, column: str, value: Any) -> None:
        values = self.values.setdefault(column, [])
        if value is not None and not (isinstance(value, str) and is_nothing(value)):
            values.append(value)

    def example(self, column: str) -> str:
        return one_line(as_text(next(iter(self.values.get(column, [])), "")), 60)

    def length(self, column: str) -> float:
        return mean([len(as_text(value)) for value in self.values[column]] or [0])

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
        values = self.values[column]
        sentences = sum(_is_sentence(as_text(value)) for value in values)
        return self.holds_text(column) and 2 * sentences >= len(values)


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
