"""Where a run's items come from: a session, or a file that is read once from start to end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files.new_session import is_session, open_run
from gradetui.files.reading import ItemReader, ReadOptions
from gradetui.files.registry import Source, is_path
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.spool import ItemSpool
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import Item, as_text
from gradetui.model.paging import in_pages, keyed_item_size
from gradetui.model.project import find_project
from gradetui.model.text import one_line
from gradetui.store.items import all_items, item_by_key
from gradetui.store.session import Session

KeyedItem = tuple[int, Item]
_VALUES_SUGGESTED = 21


class RunSource:
    """A file, streamed. Only the items that it is told to `remember` can be looked up later."""

    session: Session | None = None

    def __init__(self, run: Source, options: ReadOptions) -> None:
        self._run, self.options = run, options
        self.name = str(run) if is_path(run) else "the rows"
        self.file: object = self.name  # what an error names
        self.mapping: Mapping[str, str] = {}  # whole once the items have been read
        self.last_repeats: dict[tuple[str | None, str], int] = {}  # by model and case
        self._spool: ItemSpool[int] = ItemSpool()

    def setting(self, name: str) -> Any:
        return self.session.setting(name) if self.session else None

    @property
    def saved(self) -> Session | None:
        """The session, unless it only holds a file for this gate."""
        return self.session if self.session and self.session.path else None

    def remember(self, items: Mapping[int, Item]) -> None:
        self._spool.add(items)

    def item(self, key: int) -> Item:
        return self._spool[key]

    def pages(self, most: int) -> Iterator[list[KeyedItem]]:
        """What --where keeps or cannot decide on, in pages of bounded size."""
        return in_pages(self.items(), most, keyed_item_size)

    def items(self) -> Iterator[KeyedItem]:
        reader = ItemReader(replace(self.options, keep_undecided=True))
        with reader.open(self._run) as columns:
            self.mapping = columns.mapping
            items = (read.item for read in reader.items(columns) if not read.row.same_item)
            for key, item in enumerate(items, start=1):
                if item.repeat > 1:
                    self._note_repeat(item)
                yield key, item
        reader.require_some()

    def _note_repeat(self, item: Item) -> None:
        run = item.model, item.case
        self.last_repeats[run] = max(item.repeat, self.last_repeats.get(run, 1))


class SessionSource(RunSource):
    """A session, or a file whose verdicts and labels were loaded into a temporary one."""

    session: Session

    def __init__(self, session: Session, run: Source, options: ReadOptions) -> None:
        session.refuse_if_pack()
        session.use_small_cache()
        super().__init__(session.name if session.path else run, options)
        self.session, self.file = session, session.path or self.name
        self.mapping = session.setting("mapping", {})

    def item(self, key: int) -> Item:
        return item_by_key(self.session, key)

    def remember(self, items: Mapping[int, Item]) -> None:
        """The session has them all."""

    def items(self) -> Iterator[KeyedItem]:
        options = self.options
        filtered = bool(options.where and self.saved)  # a file was filtered as it was read
        values: dict[str, set[str]] = {name: set() for name in options.where}
        any_kept = not filtered
        for key, item in all_items(self.session):
            if item.repeat > 1:
                self._note_repeat(item)
            if not filtered or options.keeps(item):
                any_kept = True
                yield key, item
            elif options.where_lacks(item):
                yield key, item
            elif not any_kept:
                for name, seen in values.items():
                    if len(seen) < _VALUES_SUGGESTED:
                        seen.add(one_line(as_text(item.field(name)), 40))
        if not any_kept:
            raise self._nothing_kept(values)

    def _nothing_kept(self, values: dict[str, set[str]]) -> InputError:
        where = self.options.where
        hints = [
            suggest(where[name], sorted(seen - {""})) if any(seen) else f"No item has a '{name}'."
            for name, seen in values.items()
        ]
        wanted = " and ".join(f"{name}={value}" for name, value in where.items())
        return InputError(f"no item has {wanted}.", " ".join(hints), file=self.file)


@contextmanager
def open_source(
    run: Source, options: ReadOptions, criteria: LoadedCriteria | None = None
) -> Iterator[RunSource]:
    """Without `criteria`, only its items are wanted."""
    if is_session(run):
        with open_recorded(run) as session:
            yield SessionSource(session, run, options)
    elif criteria and any(loaded.needs_session for loaded in criteria.criteria):
        rubrics = [loaded.rubric for loaded in criteria.criteria if loaded.rubric]
        with open_run(run, rubrics, options) as session:
            session.project = find_project(criteria.path)  # for its verdict cache
            yield SessionSource(session, run, options)
    else:
        yield RunSource(run, options)
