"""Adding files of items to a session, with whatever labels and verdicts they hold."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.formats.memory import Source, is_path
from gradetui.formats.tables.columns import Columns
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.source import STANDARD_INPUT
from gradetui.formats.tables.table import EXPECTATION_RUBRIC
from gradetui.items import Item
from gradetui.store.connect import open_session
from gradetui.store.items import item_by_key, item_keys, items_by_model, last_item_key
from gradetui.store.rubrics import active_rubrics, add_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import named_judges
from gradetui.text import visible
from gradetui.verdicts import same_model
from gradetui.workflows.files.carrying import place_waiting_labels
from gradetui.workflows.files.file_load import FileLoad, same_text
from gradetui.workflows.files.reading import ItemReader, Progress, ReadOptions
from gradetui.workflows.files.save_labels import SavedLabels
from gradetui.workflows.files.save_metrics import add_gaps_between
from gradetui.workflows.files.save_verdicts import SavedVerdicts


class FileRead(Struct, kw_only=True):
    file: str
    format: str
    mapping: dict[str, str]
    other_columns: list[str]
    has_expectations: bool = False
    has_grades: bool = False


class SelfJudged(Struct, frozen=True):
    """A judge whose model wrote some of the session's outputs, which it cannot be certified on."""

    judge: str
    model: str
    items: int
    all_items: int


class Imported(Struct, kw_only=True):
    session: str
    files: list[FileRead] = []
    items: int = 0  # added
    known_items: int = 0
    left_out: int = 0  # by --where
    without_value: int = 0  # of those left out: rows that have no value for a --where field
    unmatched: int = 0
    carried_labels: int = 0  # from an earlier session, through --like
    labels: SavedLabels = field(default_factory=SavedLabels)
    verdicts: list[SavedVerdicts] = []
    self_judged: list[SelfJudged] = []


def file_read(columns: Columns) -> FileRead:
    table = columns.table
    return FileRead(
        file=visible(table.file),
        format=table.format,
        mapping={name: columns.mapping[name] for name in columns.fields if name in columns.mapping}
        | columns.mapping,
        other_columns=list(columns.others),
        has_expectations=table.has_expectations,
        has_grades=table.has_grades,
    )


def remember_sources(session: Session, sources: Iterable[Source]) -> None:
    """Record the files' paths, as typed too, so that they are still known if the project moves."""
    known = session.setting("sources", [])
    files = [Path(one) for one in sources if is_path(one) and str(one) != STANDARD_INPUT]
    spellings = [str(spelling) for file in files for spelling in (file.resolve(), file)]
    storable = [name for name in spellings if name.encode(errors="replace").decode() == name]
    if (paths := list(dict.fromkeys([*known, *storable]))) != known:
        session.set_settings(sources=paths)


def with_usual_map(options: ReadOptions, session: Session) -> ReadOptions:
    """Options that map a file's columns as the session's first file was mapped."""
    unmapped = session.setting("unmapped")
    if unmapped is None:
        unmapped = list(item_by_key(session, 1).metadata) if last_item_key(session) else []
    usual_map = session.setting("mapping", {}) | options.usual_map
    return replace(options, usual_map=usual_map, usual_unmapped=unmapped)


def self_judged(session: Session) -> list[SelfJudged]:
    models = {
        name: stored.judge.model
        for rubric in active_rubrics(session)
        for name, stored in named_judges(session, rubric).items()
        if stored.judge.model
    }
    counts = items_by_model(session) if models else {}
    found = []
    for name, model in models.items():
        if own := sum(count for tested, count in counts.items() if same_model(tested, model)):
            found.append(SelfJudged(name, model, own, sum(counts.values())))
    return found


def import_items(
    name: str | Path,
    sources: Sequence[Source],
    options: ReadOptions,
    progress: Progress | None = None,
) -> Imported:
    with open_session(name) as session, session.write():
        result = load_files(
            session,
            sources,
            with_usual_map(options, session),
            progress,
            carry_labels=lambda: place_waiting_labels(session),
            is_stored=stored_literally(session),
        )
        result.self_judged = self_judged(session)
        return result


def load_files(
    session: Session,
    sources: Sequence[Source],
    options: ReadOptions,
    progress: Progress | None = None,
    *,
    carry_labels: Callable[[], int] = lambda: 0,
    is_stored: Callable[[Item], bool] | None = None,
) -> Imported:
    """Add the files' items, labels and verdicts. Call it inside a transaction.

    `carry_labels` runs before the files' labels are saved, so that a copy of one adds nothing.
    """
    rubrics = [stored.rubric for stored in active_rubrics(session)]
    shows_input = not rubrics or any("input" in rubric.show for rubric in rubrics)
    reader = ItemReader(
        options,
        [rubric.id for rubric in rubrics],
        need_input=shows_input and session.path is not None,
        progress=progress,
        is_stored=is_stored,
    )
    result = Imported(session=session.name)
    loads: list[FileLoad] = []
    for source in sources:
        with reader.open(source) as columns:
            if session.path and columns.table.has_expectations and not last_item_key(session):
                _add_implied_rubric(session)
            loads.append(load := FileLoad(session, columns, options))
            result.items += load.add_items(reader.items(columns))
            result.known_items += load.known_items
            result.verdicts += load.save_verdicts()
            result.files.append(file_read(columns))
    reader.require_some()
    result.carried_labels = carry_labels()
    for load in loads:
        load.save_labels(result.labels)
    if len(loads) > 1:
        add_gaps_between(session, [load.graded for load in loads], result.verdicts)
    result.left_out, result.without_value = reader.filter.left_out, reader.filter.undecided
    remember_sources(session, sources)
    if session.setting("mapping") is None:
        _remember_mapping(session, result.files[0], loads[0].columns.table.literal)
    return result


def _remember_mapping(session: Session, read: FileRead, literal: bool) -> None:
    chosen = read.mapping.items()
    session.set_settings(
        mapping={name: column for name, column in chosen if name in ITEM_FIELDS},
        answer_mapping={name: column for name, column in chosen if name not in ITEM_FIELDS},
        unmapped=read.other_columns,
        literal_items=literal,
    )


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
