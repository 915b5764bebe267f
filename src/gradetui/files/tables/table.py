"""What every reader is asked for, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from gradetui.model.verdicts import Verdict

Place = int | str  # a line, or words such as `row 3`
KeyPaths = Sequence[tuple[str, ...]]
EXPECTATION_RUBRIC = "meets-expectation"
FILE = "file://"
ROOT_SPAN = "root_span_id"  # a trace's hidden column


def place_text(place: Place) -> str:
    return f"line {place}" if isinstance(place, int) else place


class ReadHints(Struct, kw_only=True):
    """What a reader should look for in a file. Column names are given as their `name_key`."""

    known: set[str]  # names that mark a row as the header
    required: set[str]  # names of the one column that the file must have
    map: dict[str, str] = {}  # the user's --map
    usual_map: dict[str, str] = {}  # an earlier session's
    encoding: str | None = None
    sheet: str | None = None
    expectations: bool = False  # whether the session has the rubric `meets-expectation`
    cases: bool = False  # whether the rows are wanted as cases to run or pin, without outputs

    @property
    def mapping(self) -> dict[str, str]:
        return self.usual_map | self.map


class Grade(Struct, kw_only=True, gc=False):
    """What one metric of another tool said of one output."""

    name: str
    verdict: Verdict | None  # None where the tool gave only a score
    reason: str = ""
    score: float | None = None
    is_code: bool = False
    model: str | None = None
    parts: dict[str, Any] = {}
    of_expectation: bool = False  # judged by the item's `expected`, which `parts` leaves out
    needs_pass_if: bool = False  # the tool does not say whether a high score is good


class Row(Struct, gc=False):
    place: Place
    values: dict[str, Any]
    grades: list[Grade] | None = None
    original: Any = None  # the tool's own row, which --map may reach into
    same_item: bool = False  # one more annotation of the row before


class Table(Struct):
    file: str
    format: str
    rows: Iterable[Row]
    header: Row | None = None  # a sheet's columns, known before any row is read
    preferred: dict[str, str] = {}  # columns for fields, used unless --map says otherwise
    fixed: dict[str, str] = {}  # columns that the grades depend on, whatever the options say
    semicolons: bool = False  # between its cells, as where decimals follow a comma
    has_grades: bool = False
    has_expectations: bool = False
    unwrapped: bool = False  # whether its reader has already split chats and removed envelopes
    guess_names: bool = True  # whether a column that no field claims may be guessed to be one
    judged_at: float | None = None  # when the tool's run was made, in seconds since 1970
    questions: list[str] | None = None  # the columns in which a tool has people's answers


class Format(Struct, frozen=True):
    """Another tool's rows, known by the first of them."""

    matches: Callable[[dict[str, Any], ReadHints], bool]
    read: Callable[[Table, ReadHints], Table]
    paths: KeyPaths = ()  # where a JSON document may keep them


def peek(rows: Iterable[Row]) -> tuple[Row | None, Iterable[Row]]:
    """The first row, and all the rows."""
    rest = iter(rows)
    first = next(rest, None)
    return first, rest if first is None else chain([first], rest)


def names_file(value: Any) -> bool:
    """Whether a tool's setting is the path of a file, whose content its results do not hold."""
    return isinstance(value, str) and value.startswith(FILE)
