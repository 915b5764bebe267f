"""Putting one file's items into a session, and then the answers that came with them."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.formats.tables.answer_rows import AnswerRow, parse_pass_if, score_of
from gradetui.formats.tables.columns import Columns, map_option
from gradetui.formats.tables.table import Row
from gradetui.items import SHOWN_FIELDS, Item, as_text
from gradetui.store.items import add_items, item_by_key, item_keys, last_item_key
from gradetui.store.rubrics import active_rubrics
from gradetui.store.session import Session
from gradetui.text import one_line
from gradetui.workflows.files.reading import SHEET_FIELDS, ReadItem, ReadOptions
from gradetui.workflows.files.save_labels import SavedLabels, save_labels
from gradetui.workflows.files.save_metrics import save_metrics
from gradetui.workflows.files.save_verdicts import SavedVerdicts, save_verdicts

_FACTS = ("model", "group", "criteria", "latency_ms")


class FileLoad:
    """Streams the items into the store, and keeps their answers until the items are all there."""

    def __init__(self, session: Session, columns: Columns, options: ReadOptions) -> None:
        self.session, self.columns, self.options = session, columns, options
        self.file = columns.table.file
        self.known_items = 0
        self.graded: list[tuple[int, Row]] = []
        self._labels: list[AnswerRow] = []
        self._verdicts: list[AnswerRow] = []
        self._judges_scores: set[float] | None = None  # None if the file has no verdicts
        asked = [field for field in ("label", "verdict") if options.map.get(field)]
        if asked and session.path and not active_rubrics(session):
            remedy = (
                f"Add --rubric with the question that they answer, or leave --map {asked[0]}= out."
            )
            raise InputError(f"its {asked[0]}s need a rubric.", remedy, file=self.file)

    def add_items(self, reads: Iterable[ReadItem]) -> int:
        return add_items(self.session, self._new_items(reads))

    def save_verdicts(self) -> list[SavedVerdicts]:
        session, options, saved = self.session, self.options, []
        if self.graded:
            judged_at = self.columns.table.judged_at
            saved += save_metrics(session, self.graded, options, self.file, judged_at=judged_at)
        if self._verdicts and active_rubrics(session):
            self.columns.require("verdict")
            saved += save_verdicts(session, self._verdicts, options, self.columns)
        grades = (grade for _, row in self.graded for grade in row.grades or ())
        if self._verdicts or self.graded:
            self._judges_scores = _scores(self._verdicts) | {g.score for g in grades if g.score}
        self._verdicts.clear()  # to make room for the labels
        return saved

    def save_labels(self, saved: SavedLabels) -> None:
        if self._labels and active_rubrics(self.session):
            options = replace(self.options, pass_if=self._peoples_pass_if())
            save_labels(self.session, self._labels, options, self.columns, saved)

    def _peoples_pass_if(self) -> str | None:
        """Beside a judge's column, --pass-if is people's too only if they used its scale."""
        pass_if = parse_pass_if(self.options.pass_if)
        if pass_if is None or self._judges_scores is None:
            return self.options.pass_if
        words = {score_of(word) for word in self.options.words}
        peoples, judges = _scores(self._labels) - words, self._judges_scores
        if peoples <= {0, 1}:
            return None  # 1 and 0 are pass and fail
        splits = len({pass_if.decide(score) for score in peoples}) == 2
        top, judges_top = max(peoples), max(judges, default=1)
        if top == judges_top or (splits and max(top, judges_top) < 2 * min(top, judges_top) + 1):
            return self.options.pass_if
        label = map_option("label", self.columns.mapping["label"])
        raise InputError(
            f"people's scores go up to {top:g} and the judge's to {judges_top:g}, so one --pass-if "
            "cannot serve both.",
            f"Leave {label} out, then run `gradetui import labels` with it and people's --pass-if.",
            file=self.file,
        )

    def _new_items(self, reads: Iterable[ReadItem]) -> Iterator[Item]:
        known, key = item_keys(self.session), 0
        last = last_item_key(self.session)
        has_verdicts = "verdict" in self.columns.fields
        # Only these are kept of a row, so that its text does not stay in memory.
        remarks = [name for name in SHEET_FIELDS if name not in ("label", "verdict")]
        if self.columns.table.header:
            remarks = [n for n in remarks if n in self.columns.mapping or n in self.options.map]
        more: dict[str, object] = {}
        for read in reads:
            item, row, fields = read.item, read.row, read.fields
            if not row.same_item:
                if item.id in known:
                    key = known[item.id]
                    self._require_unchanged(item_by_key(self.session, key), read)
                else:
                    key = last = last + 1
                    yield item
            if row.grades is not None:
                self.graded.append((key, Row(row.place, {}, row.grades)))
            if remarks and (has_verdicts or "label" in fields):
                more = {name: fields[name] for name in remarks if name in fields}
            if "label" in fields:
                self._labels.append(AnswerRow(row.place, key, as_text(fields["label"]), more))
            if has_verdicts:
                self._verdicts.append(
                    AnswerRow(row.place, key, as_text(fields.get("verdict")), more)
                )

    def _require_unchanged(self, stored: Item, read: ReadItem) -> None:
        if changed := _changed_field(stored, read.item):
            raise InputError(
                f"the session already has '{one_line(read.item.id)}', with {changed}.",
                "Give new outputs new ids, or a session of their own with `gradetui new --like`.",
                file=self.file,
                place=read.row.place,
            )
        self.known_items += 1


def _scores(rows: Sequence[AnswerRow]) -> set[float]:
    scores = (score_of(value.strip()) for value in {row.value for row in rows})
    return {score for score in scores if score is not None}


def same_text(first: Item, second: Item) -> bool:
    ours, theirs = ([as_text(getattr(i, name)) for name in SHOWN_FIELDS] for i in (first, second))
    return ours == theirs and (first.output is None) == (second.output is None)


def _changed_field(stored: Item, read: Item) -> str | None:
    """Words for the first thing that a row says otherwise. A check may read any hidden field."""
    if not same_text(stored, read):
        return "other text"
    for name in _FACTS:
        if getattr(read, name) not in (None, [], getattr(stored, name)):
            return f"another {name}"
    for name in read.metadata.keys() & stored.metadata.keys():
        if _comparable(read.metadata[name]) != _comparable(stored.metadata[name]):
            return f"another '{one_line(name)}'"
    return None


def _comparable(value: object) -> object:
    """Equal for a value and for what a spreadsheet makes of it."""
    text = " ".join(as_text(value).casefold().split())
    number = score_of(text) if len(text) < 40 else None
    return text if number is None else f"{number:.9g}"
