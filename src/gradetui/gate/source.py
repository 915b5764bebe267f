"""Where a run's items come from: a session, or a file that is read once from start to end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from gradetui.files.new_session import is_session, open_run
from gradetui.files.reading import ItemReader, ReadOptions, RowFilter
from gradetui.files.registry import Source, is_path
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.spool import ItemSpool
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import Item
from gradetui.model.project import find_project
from gradetui.store.items import all_items, item_by_key
from gradetui.store.session import Session

KeyedItem = tuple[int, Item]


class RunSource:
    """A session, or a streamed file, of which only the items to `remember` can be looked up.

    A file whose verdicts and labels are needed comes in a temporary session.
    """

    def __init__(self, run: Source, options: ReadOptions, session: Session | None = None) -> None:
        self._run, self.options, self.session = run, replace(options, keep_undecided=True), session
        self.saved = session if session and session.path else None
        self.name = self.saved.name if self.saved else str(run) if is_path(run) else "the rows"
        self.file = str(self.saved.path if self.saved else self.name)  # what an error names
        self.mapping: Mapping[str, str] = self.setting("mapping") or {}  # whole once it is read
        self.last_repeats: dict[tuple[str | None, str], int] = {}  # by model and case
        self._spool = ItemSpool()
        if session:
            session.refuse_if_pack()
            session.use_small_cache()

    def setting(self, name: str) -> Any:
        return self.session.setting(name) if self.session else None

    def remember(self, key: int, item: Item) -> None:
        if not (self.session or key in self._spool):
            self._spool[key] = item

    def item(self, key: int) -> Item:
        return item_by_key(self.session, key) if self.session else self._spool[key]

    def items(self) -> Iterator[KeyedItem]:
        """What --where keeps or cannot decide on."""
        where = RowFilter(self.options) if self.saved and self.options.where else None
        for key, item in all_items(self.session) if self.session else self._read_file():
            if item.repeat > 1:
                run = item.model, item.case
                self.last_repeats[run] = max(item.repeat, self.last_repeats.get(run, 1))
            if not where or where.keeps(item, {}):  # a file is filtered as it is read
                yield key, item
        if where:
            where.require_match(self.file)

    def _read_file(self) -> Iterator[KeyedItem]:
        reader = ItemReader(self.options)
        with reader.open(self._run) as columns:
            self.mapping = columns.mapping
            items = (read.item for read in reader.items(columns) if not read.row.same_item)
            yield from enumerate(items, start=1)
        reader.require_some()


@contextmanager
def open_source(
    run: Source, options: ReadOptions, criteria: LoadedCriteria | None = None
) -> Iterator[RunSource]:
    """Without `criteria`, only its items are wanted."""
    loaded = criteria.criteria if criteria else []
    rubrics = [each.rubric for each in loaded if each.rubric]
    # Users' code needs a session too: it is told a file's column names, known only at its end.
    checks = (each.check.check for each in loaded if each.check)
    if is_session(run):
        with open_recorded(run) as session:
            yield RunSource(run, options, session)
    elif criteria and (rubrics or any(c.metric or c.python or c.asserts for c in checks)):
        with open_run(run, rubrics, options) as session:
            session.project = find_project(criteria.path)  # for its verdict cache
            yield RunSource(run, options, session)
    else:
        yield RunSource(run, options)
