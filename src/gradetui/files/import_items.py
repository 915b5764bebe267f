"""Adding files of items to a session, with the labels and verdicts that they hold."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files import save_verdicts
from gradetui.files.matching import same_text
from gradetui.files.reading import SHEET_FIELDS, ItemReader, ReadItem, ReadOptions
from gradetui.files.registry import Source, is_path
from gradetui.files.save_labels import SavedLabels, save_labels
from gradetui.files.save_verdicts import GradedItem, SavedVerdicts, written_at
from gradetui.files.tables.answer_rows import AnswerRow, parse_pass_if, yes_and_no
from gradetui.files.tables.column_names import names_a_fault
from gradetui.files.tables.columns import Columns, map_option, score_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.source import STANDARD_INPUT, errors_name
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.ledger.files import read_ledger
from gradetui.ledger.sessions import open_recorded
from gradetui.ledger.sharing import copy_labels
from gradetui.model.items import Item, as_text
from gradetui.model.project import CALIBRATIONS
from gradetui.model.text import one_line, short_repr, storable, visible
from gradetui.model.verdicts import same_model
from gradetui.store.items import add_items, item_by_key, item_keys, items_by_model, last_item_key
from gradetui.store.rubrics import active_rubrics, add_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import named_judges

# Only these are kept of a row, so that its text does not stay in memory.
_REMARKS = set(SHEET_FIELDS) - {"label", "verdict"}
_NO_REMARKS: dict[str, object] = {}  # one for all the rows that have none
_FACTS = ("model", "group", "criteria", "latency_ms")


class FileRead(Struct):
    file: str
    format: str
    mapping: dict[str, str]
    other_columns: list[str]
    has_expectations: bool
    has_grades: bool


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
    without_input: int = 0  # of those added
    left_out: int = 0  # by --where
    without_value: int = 0  # of those left out: rows that have no value for a --where field
    unmatched: int = 0
    carried_labels: int = 0  # that these outputs had in the ledger already
    labels: SavedLabels = field(default_factory=SavedLabels)
    verdicts: list[SavedVerdicts] = []
    self_judged: list[SelfJudged] = []

    __repr__ = short_repr


def file_read(columns: Columns) -> FileRead:
    table, mapping = columns.table, columns.mapping
    ordered = {name: mapping[name] for name in (*columns.fields, *mapping) if name in mapping}
    file, others = visible(table.file), list(columns.others)
    return FileRead(file, table.format, ordered, others, table.has_expectations, table.has_grades)


def remember_sources(session: Session, sources: Iterable[Source]) -> None:
    """Record the files' paths, as typed too, so that they are still known if the project moves."""
    known = session.setting("sources", [])
    files = [Path(path) for path in sources if is_path(path) and str(path) != STANDARD_INPUT]
    spellings = [str(spelling) for file in files for spelling in (file.resolve(), file)]
    if (paths := list(dict.fromkeys([*known, *map(storable, spellings)]))) != known:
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
        for name, stored in named_judges(rubric).items()
        if stored.judge.model
    }
    counts = items_by_model(session) if models else {}
    judges = []
    for name, model in models.items():
        if own := sum(count for tested, count in counts.items() if same_model(tested, model)):
            judges.append(SelfJudged(name, model, own, sum(counts.values())))
    return judges


def import_items(name: str | Path, sources: Sequence[Source], options: ReadOptions) -> Imported:
    with open_recorded(name) as session, session.write():
        return load_files(session, sources, with_usual_map(options, session))


def load_files(session: Session, sources: Sequence[Source], options: ReadOptions) -> Imported:
    """Add the files' items, labels and verdicts. Call it inside a transaction."""
    rubrics = [stored.rubric for stored in active_rubrics(session)]
    shows_input = not rubrics or any("input" in rubric.show for rubric in rubrics)
    need_input = shows_input and session.path is not None
    reader = ItemReader(options, (rubric.id for rubric in rubrics), need_input=need_input)
    result = Imported(session=session.name)
    loads: list[_FileLoad] = []
    for source in sources:
        with reader.open(source) as columns:
            is_empty = session.path and not (active_rubrics(session) or last_item_key(session))
            if is_empty and columns.table.has_expectations:
                from gradetui.model.rubric_file import read_rubric  # loads YAML

                add_rubric(session, read_rubric(EXPECTATION_RUBRIC))
            loads.append(load := _FileLoad(session, columns, options, result))
            first_key = last_item_key(session) + 1
            if added := add_items(session, load.new_items(reader.items(columns))):
                # How old the outputs from this key on are, to tell verdicts that are older still.
                noted = session.setting("outputs_written", [])
                session.set_settings(outputs_written=[*noted, [first_key, written_at(source)]])
            result.items += added
            result.verdicts += load.save_verdicts()
            result.files.append(file_read(columns))
    reader.require_some()
    if session.path:  # before the files' own labels, so that a copy of one adds nothing
        result.carried_labels = copy_labels(session, read_ledger(session.project / CALIBRATIONS))
    for load in loads:
        with errors_name(load.columns.table.file):
            load.save_labels()
    if len(loads) > 1:
        save_verdicts.add_gaps_between(session, [load.graded for load in loads], result.verdicts)
    result.left_out, result.without_value = reader.filter.left_out, reader.filter.undecided
    result.self_judged = self_judged(session)
    remember_sources(session, sources)
    if session.setting("mapping") is None:
        mapping = result.files[0].mapping.items()
        session.set_settings(
            mapping={name: column for name, column in mapping if name in ITEM_FIELDS},
            answer_mapping={name: column for name, column in mapping if name not in ITEM_FIELDS},
            unmapped=result.files[0].other_columns,
        )
    return result


class _FileLoad:
    """Streams the items into the store, and keeps their answers until the items are all there."""

    def __init__(
        self, session: Session, columns: Columns, options: ReadOptions, result: Imported
    ) -> None:
        self.session, self.columns, self.options, self.result = session, columns, options, result
        self.graded: list[GradedItem] = []
        self._labels: list[AnswerRow] = []
        self._verdicts: list[AnswerRow] = []
        asked = [field for field in ("label", "verdict") if options.map.get(field)]
        if asked and session.path and not active_rubrics(session):
            cause, option = f"its {asked[0]}s need a rubric.", map_option(asked[0], "")
            remedy = f"Add --rubric with the question that they answer, or leave {option} out."
            raise InputError(cause, remedy)

    def save_verdicts(self) -> list[SavedVerdicts]:
        session, options, saved = self.session, self.options, []
        if self.graded:
            saved += save_verdicts.save_metrics(session, self.graded, options, self.columns.table)
        if self._verdicts and active_rubrics(session):
            self.columns.require("verdict")
            saved += save_verdicts.save_verdicts(session, self._verdicts, options, self.columns)
        if self._labels and (self._verdicts or self.graded) and active_rubrics(session):
            self._refuse_opposite_columns()
            self.options = replace(options, pass_if=self._peoples_pass_if())
        self._verdicts.clear()  # to make room for the labels
        return saved

    def save_labels(self) -> None:
        if self._labels and active_rubrics(self.session):
            save_labels(self.session, self._labels, self.options, self.columns, self.result.labels)

    def _refuse_opposite_columns(self) -> None:
        """--word serves both columns, and a 1 under `hallucination` is not a 1 under `correct`."""
        label, verdict = (self.columns.mapping.get(field, "") for field in ("label", "verdict"))
        pairs = {yes_and_no(word) for word in self.options.words} - {None}
        if pairs and names_a_fault(label) != names_a_fault(verdict):
            values = [{row.value for row in rows} for rows in (self._labels, self._verdicts)]
            if all(pairs.intersection(map(yes_and_no, column)) for column in values):
                cause = f"only one of '{label}' and '{verdict}' is named after a fault"
                raise self._import_apart(f"{cause}, so one --word may not serve both.", "--word")

    def _peoples_pass_if(self) -> str | None:
        """Beside a judge's column, --pass-if is people's too only if they used its scale."""
        pass_if = parse_pass_if(self.options.pass_if)
        peoples = _scores(self._labels) - {score_of(word) for word in self.options.words}
        if pass_if is None or peoples <= {0, 1}:
            return None  # 1 and 0 are pass and fail
        graded = {grade.score for item in self.graded for grade in item.grades if grade.score}
        top, judges_top = max(peoples), max(_scores(self._verdicts) | graded, default=1)
        splits = len({pass_if.decide(score) for score in peoples}) == 2
        if top == judges_top or (splits and max(top, judges_top) < 2 * min(top, judges_top) + 1):
            return self.options.pass_if
        cause = f"people's scores go up to {top:g} and the judge's to {judges_top:g}"
        raise self._import_apart(f"{cause}, so one --pass-if cannot serve both.", "--pass-if")

    def _import_apart(self, cause: str, option: str) -> InputError:
        label = map_option("label", self.columns.mapping["label"])
        remedy = f"Leave {label} out, then run `gradetui import labels` with it and people's"
        return InputError(cause, f"{remedy} {option}.")

    def new_items(self, reads: Iterable[ReadItem]) -> Iterator[Item]:
        known, last, key = item_keys(self.session), last_item_key(self.session), 0
        has_verdicts = "verdict" in self.columns.fields
        for item, row, fields in reads:
            if not row.same_item:
                if item.id in known:
                    key = known[item.id]
                    _require_unchanged(item_by_key(self.session, key), item, row.place)
                    self.result.known_items += 1
                else:
                    key = last = last + 1
                    self.result.without_input += not item.input and item.output is not None
                    yield item
            if row.grades is not None:
                self.graded.append(GradedItem(key, row.place, row.grades))
            remarks = {name: fields[name] for name in _REMARKS.intersection(fields)} or _NO_REMARKS
            if "label" in fields:
                self._labels.append(AnswerRow(row.place, key, as_text(fields["label"]), remarks))
            if has_verdicts:
                verdict = as_text(fields.get("verdict"))
                self._verdicts.append(AnswerRow(row.place, key, verdict, remarks))


def _scores(rows: Sequence[AnswerRow]) -> set[float]:
    scores = (score_of(value.strip()) for value in {row.value for row in rows})
    return {score for score in scores if score is not None}


def _require_unchanged(stored: Item, read: Item, place: int | str) -> None:
    """Hidden fields count too, since a check may read any of them."""
    changes = [] if same_text(stored, read) else ["other text"]
    for name in _FACTS:
        if getattr(read, name) not in (None, [], getattr(stored, name)):
            changes.append(f"another {name}")
    for name in read.metadata.keys() & stored.metadata.keys():
        if _comparable(read.metadata[name]) != _comparable(stored.metadata[name]):
            changes.append(f"another '{one_line(name)}'")
    if changes:
        cause = f"the session already has '{one_line(read.id)}', with {changes[0]}."
        remedy = "Give new outputs new ids, or a session of their own with `gradetui new --like`."
        raise InputError(cause, remedy, place=place)


def _comparable(value: object) -> object:
    """Equal for a value and for what a spreadsheet makes of it."""
    text = " ".join(as_text(value).casefold().split())
    number = score_of(text) if len(text) < 40 else None
    return text if number is None else f"{number:.9g}"
