"""Where a run's items come from: a session, or a file that is read once from start to end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.formats.criteria_file import LoadedCriteria
from gradetui.formats.memory import Source, is_path
from gradetui.items import Item, as_text
from gradetui.paging import in_pages, keyed_item_size
from gradetui.store.items import all_items, item_by_key
from gradetui.store.session import Session
from gradetui.text import one_line
from gradetui.workflows.files.new_session import is_session, open_run
from gradetui.workflows.files.reading import ItemReader, ReadOptions
from gradetui.workflows.gating.spool import ItemSpool

KeyedItem = tuple[int, Item]
_PAGE_ITEMS = 500
_VALUES_SUGGESTED = 21


class RunSource:
    """A file, streamed. With `keep_text`, its items can be looked up afterwards."""

    session: Session | None = None

    def __init__(self, run: Source, options: ReadOptions, keep_text: bool = False) -> None:
        self._run, self.options = run, options
        self.name = str(run) if is_path(run) else "the rows"
        self.file: object = self.name  # what an error names
        self.mapping: Mapping[str, str] = {}  # whole once the items have been read
        self.last_repeats: dict[tuple[str | None, str], int] = {}  # by model and case
        self._spool: ItemSpool[int] | None = ItemSpool() if keep_text else None

    def setting(self, name: str) -> Any:
        return self.session.setting(name) if self.session else None

    @property
    def saved(self) -> Session | None:
        """The session, unless it only holds a file for this gate."""
        return self.session if self.session and self.session.path else None

    def item(self, key: int) -> Item:
        assert self._spool is not None
        return self._spool[key]

    def items_again(self) -> Iterator[Item]:
        assert self._spool is not None
        return iter(self._spool.values())

    def pages(self) -> Iterator[list[KeyedItem]]:
        """What --where keeps or cannot decide on, in pages of bounded size."""
        for page in in_pages(self._items(), _PAGE_ITEMS, keyed_item_size):
            if self._spool is not None:
                self._spool.add(dict(page))
            yield page

    def _items(self) -> Iterator[KeyedItem]:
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

    def items_again(self) -> Iterator[Item]:
        return (item for _, item in self._items())

    def _items(self) -> Iterator[KeyedItem]:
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
    run: Source, options: ReadOptions, criteria: LoadedCriteria, keep_text: bool
) -> Iterator[RunSource]:
    rubrics = [one.rubric for one in criteria.criteria if one.rubric]
    checks = [one.check for one in criteria.written.criteria if one.check]
    # Users' code is told the file's column names, and those are all known only at its end.
    if (
        rubrics
        or is_session(run)
        or any(one.given("metric", "python", "asserts") for one in checks)
    ):
        with open_run(run, rubrics, options) as session:
            yield SessionSource(session, run, options)
    else:
        yield RunSource(run, options, keep_text)
