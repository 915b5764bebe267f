"""Adding files of items to a session, with whatever labels and verdicts they hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.formats.tables.answer_rows import AnswerRow
from gradetui.formats.tables.columns import Columns
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.source import STANDARD_INPUT
from gradetui.formats.tables.table import EXPECTATION_RUBRIC, Row
from gradetui.items import SHOWN_FIELDS, Item, as_text
from gradetui.store.connect import open_session
from gradetui.store.items import add_items, item_by_key, item_keys, last_item_key
from gradetui.store.rubrics import active_rubrics, add_rubric
from gradetui.store.session import Session
from gradetui.text import one_line, visible
from gradetui.workflows.files.reading import (
    SHEET_FIELDS,
    ItemReader,
    Progress,
    ReadItem,
    ReadOptions,
)
from gradetui.workflows.files.save_labels import SavedLabels, save_labels
from gradetui.workflows.files.save_metrics import add_gaps_between, save_metrics
from gradetui.workflows.files.save_verdicts import SavedVerdicts, save_verdicts


class FileRead(Struct, kw_only=True):
    file: str
    format: str
    mapping: dict[str, str]
    other_columns: list[str]
    has_expectations: bool = False


class Imported(Struct, kw_only=True):
    session: str
    files: list[FileRead] = []
    items: int = 0  # added
    known_items: int = 0
    left_out: int = 0  # by --where
    unmatched: int = 0
    labels: SavedLabels = field(default_factory=SavedLabels)
    verdicts: list[SavedVerdicts] = []


def file_read(columns: Columns) -> FileRead:
    table = columns.table
    return FileRead(
        file=visible(table.file),
        format=table.format,
        mapping={name: columns.mapping[name] for name in columns.fields if name in columns.mapping}
        | columns.mapping,
        other_columns=list(columns.others),
        has_expectations=table.has_expectations,
    )


def remember_sources(session: Session, paths: Iterable[str | Path]) -> None:
    """Kept as typed too, so that they are still known after the project's folder has moved."""
    known = session.setting("sources", [])
    files = [Path(path) for path in paths if str(path) != STANDARD_INPUT]
    spellings = [str(spelling) for file in files for spelling in (file.resolve(), file)]
    storable = [name for name in spellings if name.encode(errors="replace").decode() == name]
    if (sources := list(dict.fromkeys([*known, *storable]))) != known:
        session.set_settings(sources=sources)


def with_usual_map(options: ReadOptions, session: Session) -> ReadOptions:
    """Let the columns that a session was made from settle a choice between candidates."""
    return replace(options, usual_map=session.setting("mapping", {}) | options.usual_map)


def import_items(
    name: str | Path,
    paths: Sequence[str | Path],
    options: ReadOptions,
    progress: Progress | None = None,
) -> Imported:
    with open_session(name) as session, session.write():
        return load_files(session, paths, with_usual_map(options, session), progress)


def load_files(
    session: Session,
    paths: Sequence[str | Path],
    options: ReadOptions,
    progress: Progress | None = None,
    before_labels: Callable[[], object] = lambda: None,
) -> Imported:
    """Add the files' items, labels and verdicts. Call it inside a transaction."""
    rubric_ids = [stored.rubric.id for stored in active_rubrics(session)]
    reader = ItemReader(options, rubric_ids, progress=progress, is_stored=stored_literally(session))
    result = Imported(session=session.name)
    loads: list[_FileLoad] = []
    for path in paths:
        with reader.open(path) as columns:
            if session.path and columns.table.has_expectations and not last_item_key(session):
                _add_implied_rubric(session)
            loads.append(_FileLoad(session, columns, options, result))
            loads[-1].load(reader.items(columns))
            result.files.append(file_read(columns))
    reader.require_some()
    before_labels()
    for load in loads:
        load.save_labels()
    if len(loads) > 1:
        add_gaps_between(session, [load.graded for load in loads], result.verdicts)
    result.left_out = reader.left_out
    remember_sources(session, paths)
    if session.setting("mapping") is None:
        chosen = result.files[0].mapping.items()
        session.set_settings(
            mapping={name: column for name, column in chosen if name in ITEM_FIELDS},
            answer_mapping={name: column for name, column in chosen if name not in ITEM_FIELDS},
        )
    return result


def stored_literally(session: Session) -> Callable[[Item], bool] | None:
    """For a session that began in format 1: tells whether it has an item, with the same text."""
    if not session.setting("literal_items"):
        return None
    keys = item_keys(session)
    return lambda item: item.id in keys and same_text(item_by_key(session, keys[item.id]), item)


def _add_implied_rubric(session: Session) -> None:
    """For a file whose tests each have their own expectation, unless the user gave a rubric."""
    from gradetui.formats.rubric_file import read_rubric  # loads YAML

    if not active_rubrics(session):
        add_rubric(session, read_rubric(EXPECTATION_RUBRIC))


class _FileLoad:
    """Streams one file's items into the store, and keeps its answers until they are all there."""

    def __init__(
        self, session: Session, columns: Columns, options: ReadOptions, result: Imported
    ) -> None:
        self.session = session
        self.columns = columns
        self.file = columns.table.file
        self.options = options
        self.result = result
        asked = [field for field in ("label", "verdict") if options.map.get(field)]
        if asked and session.path and not active_rubrics(session):
            remedy = (
                f"Add --rubric with the question that they answer, or leave --map {asked[0]}= out."
            )
            raise InputError(f"its {asked[0]}s need a rubric.", remedy, file=self.file)
        self.labels: list[AnswerRow] = []
        self.verdicts: list[AnswerRow] = []
        self.graded: list[tuple[int, Row]] = []

    def load(self, reads: Iterable[ReadItem]) -> None:
        session, options, result = self.session, self.options, self.result
        result.items += add_items(session, self._new_items(reads))
        if self.graded:
            result.verdicts += save_metrics(session, self.graded, options, self.file)
        if self.verdicts and active_rubrics(session):
            self.columns.require("verdict")
            result.verdicts += save_verdicts(session, self.verdicts, options, self.file)

    def save_labels(self) -> None:
        if self.labels and active_rubrics(self.session):
            # With both columns, --pass-if is the judge's, and people's 1 and 0 stay pass and fail.
            judged = self.verdicts or self.graded
            options = replace(self.options, pass_if=None) if judged else self.options
            save_labels(self.session, self.labels, options, self.columns, self.result.labels)

    def _new_items(self, reads: Iterable[ReadItem]) -> Iterator[Item]:
        known, key = item_keys(self.session), 0
        last = last_item_key(self.session)
        has_verdicts = "verdict" in self.columns.fields
        # Only these are kept of a row, so that its text does not stay in memory.
        remarks = [name for name in SHEET_FIELDS if name not in ("label", "verdict")]
        if self.columns.table.header:
            remarks = [n for n in remarks if n in self.columns.mapping or n in self.options.map]
        for read in reads:
            item, row, fields = read.item, read.row, read.fields
            if not row.same_item:
                if item.id in known:
                    key = self._same_as_stored(known[item.id], read)
                else:
                    key = last = last + 1
                    yield item
            if row.grades is not None:
                self.graded.append((key, Row(row.place, {}, row.grades)))
            if has_verdicts or "label" in fields:
                more = {name: fields[name] for name in remarks if name in fields}
                if "label" in fields:
                    self.labels.append(AnswerRow(row.place, key, as_text(fields["label"]), more))
                if has_verdicts:
                    verdict = as_text(fields.get("verdict"))
                    self.verdicts.append(AnswerRow(row.place, key, verdict, more))

    def _same_as_stored(self, key: int, read: ReadItem) -> int:
        if not same_text(item_by_key(self.session, key), read.item):
            raise InputError(
                f"the session already has '{one_line(read.item.id)}', with other text.",
                "Give new outputs new ids, or a session of their own with `gradetui new --like`.",
                file=self.file,
                place=read.row.place,
            )
        self.result.known_items += 1
        return key


def same_text(first: Item, second: Item) -> bool:
    ours, theirs = ([as_text(getattr(i, name)) for name in SHOWN_FIELDS] for i in (first, second))
    return ours == theirs and (first.output is None) == (second.output is None)
