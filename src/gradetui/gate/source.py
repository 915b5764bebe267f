"""Where a run's items and the pinned cases come from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar
from weakref import finalize

import msgspec
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files.new_session import is_session, open_run
from gradetui.files.reading import ItemReader, ReadOptions, read_items
from gradetui.files.registry import Source, is_path
from gradetui.gate.cases import Pinned, is_holdout, pinned_hash
from gradetui.gate.checks.asserts import assertion_files, assertions_of, file_contents
from gradetui.gate.criteria import CaseSet, id_key
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.judging.grader_source import find_file
from gradetui.model.hashing import digest
from gradetui.model.items import Item, as_text
from gradetui.model.paging import in_pages, keyed_item_size
from gradetui.model.text import one_line
from gradetui.store.items import all_items, item_by_key
from gradetui.store.session import Session

# Items parked in a temporary file, so that their text need not stay in memory.

Key = TypeVar("Key")
_BYTES_IN_MEMORY = 8 * 2**20
_decode = msgspec.json.Decoder(Item).decode


class ItemSpool(Mapping[Key, Item]):
    """Each lookup reads the item again. The file goes when the spool does."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        finalize(self, self._file.close)
        self._offsets: dict[Key, int] = {}
        self._size = 0

    def add(self, items: Mapping[Key, Item]) -> None:
        lines = [msgspec.json.encode(item) + b"\n" for item in items.values()]
        self._file.seek(self._size)
        self._file.write(b"".join(lines))
        for key, line in zip(items, lines, strict=True):
            self._offsets[key] = self._size
            self._size += len(line)

    def __getitem__(self, key: Key) -> Item:
        self._file.seek(self._offsets[key])
        return _decode(self._file.readline())

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[Key]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)


# Where a run's items come from: a session, or a file that is read once from start to end.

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
    if rubrics or is_session(run) or any(one.metric or one.python or one.asserts for one in checks):
        with open_run(run, rubrics, options) as session:
            yield SessionSource(session, run, options)
    else:
        yield RunSource(run, options, keep_text)


# Reading the cases that a criteria file pins.


def read_pinned(criteria: LoadedCriteria) -> Pinned | None:
    named = criteria.written.case_set
    if named is None:
        return None
    path = find_file(named.file, [criteria.path.parent])
    criteria.files.append(path)
    pinned = _read(path, named, criteria)
    if pinned.sha256.startswith(named.sha256 or ""):
        return pinned
    remedy = "Restore the file. To change the cases, give them a new version and sha256."
    cause = f"its cases have the hash {pinned.sha256[:12]}, not the one that {criteria.path} pins."
    raise InputError(cause, remedy, file=path)


def _read(path: Path, named: CaseSet, criteria: LoadedCriteria) -> Pinned:
    cases: ItemSpool[str] = ItemSpool()
    holdout: set[str] = set()
    columns: set[str] = set()
    files: set[str] = set()
    for case in read_items(path, ReadOptions(map=named.map), need_output=False):
        if case.case not in cases:
            cases.add({case.case: case})
        elif pinned_hash([cases[case.case]]) != pinned_hash([case]):
            cause = f"the case '{one_line(case.case)}' is given twice, and differently."
            raise InputError(cause, "Give each case one row, with its own id.", file=path)
        if (held_out := is_holdout(case)) is None:
            split = one_line(as_text(case.field("split")))
            cause = f"the case '{one_line(case.case)}' has the split '{split}'."
            raise InputError(cause, "Write development or holdout, or leave it blank.", file=path)
        if held_out:
            holdout.add(case.case)
        columns.update(map(str.casefold, case.metadata))
        files.update(assertion_files(assertions_of(case)))
        refuse_unknown_tags(case, criteria, path)
    return Pinned(
        path=str(path),
        version=named.version or path.stem,
        sha256=pinned_hash(cases.values()),
        cases=cases,
        holdout=holdout,
        repeats=named.repeats,
        columns=columns,
        files=_files_hash(files, path, criteria),
    )


def _runs_assertions(criteria: LoadedCriteria) -> bool:
    return any(one.check and one.check.asserts for one in criteria.written.criteria)


def _files_hash(files: set[str], cases: Path, criteria: LoadedCriteria) -> str | None:
    """A script or word list that an assertion names sets a bar, just as the assertion does."""
    if not (files and _runs_assertions(criteria)):
        return None
    folders = [cases.parent, criteria.path.parent]
    return digest([file_contents(value, folders) for value in sorted(files)])[:24]


def refuse_unknown_tags(case: Item, criteria: LoadedCriteria, file: object) -> None:
    for tag in case.criteria:
        if id_key(tag) not in criteria.id_keys:
            raise InputError(
                f"it names the criterion '{one_line(tag)}', which {criteria.path} lacks.",
                f"Correct the name, or add that criterion. {suggest(tag, criteria.terms)}",
                file=file,
                place=f"case {one_line(case.case)}",
            )
