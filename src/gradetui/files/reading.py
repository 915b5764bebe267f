"""Reading items from a user's files, with the options that reading commands share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files.registry import Source, open_table
from gradetui.files.tables.answer_rows import JUDGING_TIMES, LABEL_FIELDS, VERDICT_FIELDS
from gradetui.files.tables.column_choice import settle_columns
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import Aliases, Columns, check_map, map_option, names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS, ItemMaker
from gradetui.files.tables.source import empty_file
from gradetui.files.tables.table import EXPECTATION_RUBRIC, Place, ReadHints, Row, Table, place_text
from gradetui.model.chat.envelopes import MODEL_KEY
from gradetui.model.items import SHOWN_FIELDS, Item, as_text
from gradetui.model.rubric import matches
from gradetui.model.text import one_line

_LACKS = "_where_lacks"  # in the metadata of a row that was kept although it lacks this field
_VALUES_KEPT = 21
SHEET_FIELDS = ("label", "reviewer", "note", "verdict", "reason", "rubric", "judged_at")
READ_FIELDS = (*ITEM_FIELDS, *SHEET_FIELDS)
# A tool says for itself which is the output, the case and so on.
_USERS_OWN = ("input", "context", "expected", "group", "criteria")
_PROGRESS_STEP = 1000


class ReadOptions(Struct, kw_only=True, frozen=True):
    map: dict[str, str] = {}  # field: column or dotted path; empty leaves the field out
    where: dict[str, str] = {}  # field: value or glob
    encoding: str | None = None
    sheet: str | None = None
    judge: str | None = None
    model: str | None = None  # the judge's
    judge_version: str | None = None
    pass_if: str | None = None
    words: dict[str, str] = {}  # a project's own word: pass, fail or neither
    reviewer: str | None = None
    answers_for: str | None = None  # the rubric that a label or verdict column answers
    usual_map: dict[str, str] = {}  # an earlier session's mapping, used where its columns exist
    usual_unmapped: list[str] = []  # columns that an earlier session kept hidden
    skip_unmatched: bool = False  # answers for items that the session lacks
    same_outputs: bool = False  # the verdicts are on these outputs, though their file is older
    keep_undecided: bool = False  # keep rows that have no value for a --where field
    progress: Callable[[int], None] | None = None  # told how many rows have been read

    def keeps(self, item: Item) -> bool:
        """Whether the item meets every --where."""
        return not self._unmet(item)

    def where_lacks(self, item: Item) -> str | None:
        """The --where field that the item has no value for, so that it may or may not belong."""
        if _LACKS in item.metadata:
            return str(item.metadata[_LACKS]) or None
        unmet = self._unmet(item)
        is_ruled_out = any(as_text(item.field(name)).strip() for name in unmet)
        return unmet[0] if unmet and not is_ruled_out else None

    def _unmet(self, item: Item) -> list[str]:
        return [
            name
            for name, value in self.where.items()
            if as_text(item.field(name)) != value and not matches(item, {name: value})
        ]

    @contextmanager
    def open(
        self, source: Source, fields: Aliases, required: str, rubric_ids: list[str]
    ) -> Iterator[Table]:
        """Open a file that holds these fields, of which it must have the one `required`."""
        heads = {
            field: {name_key(column), name_key(column.split(".")[0])}
            for field, column in (self.usual_map | self.map).items()
        }
        hints = ReadHints(
            known=names_of(fields).union(*heads.values()),
            required=names_of(fields, required) | heads.get(required, set()),
            map=self.map,
            usual_map=self.usual_map,
            encoding=self.encoding,
            sheet=self.sheet,
            expectations=EXPECTATION_RUBRIC in rubric_ids,
            cases=required == "input",
        )
        with open_table(source, hints) as table:
            table.rows = _counted(table.rows, self.progress) if self.progress else table.rows
            yield table

    def label_column(self, table: Table, rubric_ids: Iterable[str]) -> dict[str, str]:
        """Where a tool has people's answers: its only question, or that named after the rubric."""
        if not table.questions or "label" in self.map:
            return {}
        ids = {name_key(id) for id in ([self.answers_for] if self.answers_for else rubric_ids)}
        named = [name for name in table.questions if name_key(name) in ids] or table.questions
        if len(named) > 1:
            remedy = f"Add {' or '.join(map_option('label', name) for name in named)}."
            raise InputError(f"it has {len(named)} questions.", remedy)
        return {"label": named[0]}


def _counted(rows: Iterable[Row], progress: Callable[[int], None]) -> Iterator[Row]:
    for number, row in enumerate(rows, start=1):
        if not number % _PROGRESS_STEP:
            progress(number)
        yield row


class RowFilter:
    """Applies --where to a file's items, and counts those that it leaves out."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.where = options, options.where
        self.matched = self.left_out = 0
        self.undecided = 0  # of those left out: with no value to compare
        self._values: dict[str, dict[str, None]] = {name: {} for name in self.where}

    def keeps(self, item: Item, mapping: Mapping[str, str]) -> bool:
        """`mapping` lets --where name a field by its column in the file."""
        own = {column: getattr(item, field, None) for field, column in mapping.items()}
        named = replace(item, metadata=own | item.metadata)
        if self.options.keeps(named):
            self.matched += 1
            if self.options.keep_undecided and not self.options.keeps(item):
                item.metadata[_LACKS] = ""  # it matched under the name of the file's column
            return True
        if lacking := self.options.where_lacks(named):
            if self.options.keep_undecided:
                item.metadata[_LACKS] = lacking
                return True
            self.undecided += 1
        self.left_out += 1
        for name, values in self._values.items():
            if len(values) < _VALUES_KEPT and (value := named.field(name)) is not None:
                values[one_line(as_text(value), 40)] = None
        return False

    def require_match(self, files: str) -> None:
        if self.where and not self.matched:
            wanted = " and ".join(f"{name}={value}" for name, value in self.where.items())
            hints = [
                f"For {name}: {suggest(self.where[name], values)}"
                if values
                else f"No row has a field '{name}'."
                for name, values in self._values.items()
            ]
            raise InputError(f"no row has {wanted}.", " ".join(hints), file=files)


class ReadItem(NamedTuple):
    item: Item
    row: Row
    fields: dict[str, Any]


class ItemReader:
    """Reads one run's items from one or more files, and refuses an id that comes twice."""

    def __init__(
        self,
        options: ReadOptions,
        rubric_ids: Iterable[str] = (),
        *,
        need_output: bool = True,
        need_input: bool = False,
    ) -> None:
        check_map(options.map, READ_FIELDS)
        self.options, self.rubric_ids = options, list(rubric_ids)
        self.need_output, self.need_input = need_output, need_input
        self.filter = RowFilter(options)
        self._files: list[str] = []
        self._firsts: dict[str, tuple[str, Place]] = {}  # the file and place of each id
        self._repeats: dict[tuple[str, str | None], int] = {}

    @contextmanager
    def open(self, source: Source) -> Iterator[Columns]:
        required = "output" if self.need_output else "input"
        with self.options.open(source, ITEM_FIELDS, required, self.rubric_ids) as table:
            yield self.columns(table)

    def columns(self, table: Table) -> Columns:
        options = self.options
        usual = options.usual_map.items()
        preferred = {
            field: column for field, column in usual if not table.has_grades or field in _USERS_OWN
        } | options.label_column(table, self.rubric_ids)
        named = preferred | options.map
        if named.get("label") and name_key(named["label"]) == name_key(named.get("verdict", "")):
            remedy = "Map label to the people's column, and verdict to the judge's."
            raise InputError("label and verdict are mapped to the same column.", remedy)
        for field in SHOWN_FIELDS:
            key = options.map.get(field, "").rpartition(".")[2]
            if MODEL_KEY.fullmatch(key) and name_key(key) not in ("model", "llm"):  # may be answers
                cause = f"'{options.map[field]}' is a model's name, which reviewers must not see."
                raise InputError(cause, f"Map {field} to a column of text.")
        # A sheet's answers are read only when asked for: `label` may mean anything there.
        fields: dict[str, tuple[str, ...]] = dict(ITEM_FIELDS)
        if named.get("label"):
            fields |= {"label": (), **{name: LABEL_FIELDS[name] for name in ("reviewer", "note")}}
        if options.map.get("verdict") or (options.judge and not table.has_grades):
            fields |= {"verdict": (), "reason": VERDICT_FIELDS["reason"]}
            fields["judged_at"] = JUDGING_TIMES
        needed = ["output"] if self.need_output else []
        needed += ["input"] if self.need_input else []
        columns = Columns(table, fields, options.map, preferred)
        return settle_columns(columns, options.usual_unmapped, needed)

    def items(self, columns: Columns) -> Iterator[ReadItem]:
        """Each row that --where keeps. Rows that annotate one item come with the same item."""
        file, filtered = columns.table.file, bool(self.options.where)
        if file in self._files:
            raise InputError("it is given twice.", "Give each file once.")
        self._files.append(file)
        maker = ItemMaker(columns, self._repeats, need_output=self.need_output)
        item, kept = None, True
        for row in columns.table.rows:
            fields, rest = columns.split(row)
            if item is None or not row.same_item:
                item = maker.make(fields, rest, row.place)
                if kept := not filtered or self.filter.keeps(item, columns.mapping):
                    if item.id in self._firsts:
                        raise self._repeated(item.id, columns, row)
                    self._firsts[item.id] = file, row.place
            if kept:
                yield ReadItem(item, row, fields)
        if item is None:
            raise empty_file("it has no rows.")
        columns.require(*(["output"] if self.need_output and not maker.has_chat_output else []))

    def require_some(self) -> None:
        """After the last file: --where must have kept something."""
        self.filter.require_match(", ".join(self._files))

    def _repeated(self, id: str, columns: Columns, row: Row) -> InputError:
        file, place = self._firsts[id]
        first = place_text(place) + ("" if file == columns.table.file else f" of {file}")
        remedy = "Give each output its own id."
        if "id" in columns.mapping and "case" not in columns.mapping:
            option = map_option("case", columns.mapping["id"])
            remedy += f" If the id names a test case, add {option}."
        elif "id" not in columns.mapping and "repeat" in columns.mapping:
            remedy = "It is made from case, model and repeat. Add --map repeat= to number the rows."
        cause = f"the id '{one_line(id)}' is repeated; the first is at {first}."
        return InputError(cause, remedy, place=row.place)


def read_items(source: Source, options: ReadOptions, *, need_output: bool = True) -> Iterator[Item]:
    """A file's items. Without `need_output` it may be a file of cases, or a promptfoo test list."""
    reader = ItemReader(options, need_output=need_output)
    with reader.open(source) as columns:
        yield from (read.item for read in reader.items(columns) if not read.row.same_item)
    reader.require_some()
