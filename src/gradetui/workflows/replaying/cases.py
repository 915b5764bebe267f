"""From a file of cases to a session whose items are waiting for their outputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from gradetui.errors import InputError
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.hashing import digest
from gradetui.items import Item, item_id
from gradetui.rubric import Rubric
from gradetui.store.connect import create_session
from gradetui.store.items import add_items, item_by_key, item_keys
from gradetui.store.rubrics import active_rubrics, add_rubric
from gradetui.store.session import Session, Settings
from gradetui.text import one_line
from gradetui.workflows.files.import_items import FileRead, file_read, remember_sources
from gradetui.workflows.files.reading import ItemReader, ReadOptions

MOST_ITEMS = 1_000_000
_NEW_SESSION = "A session holds one run. Give this one a new name, with --like to keep the rubrics."


class SystemUnderTest(Struct, frozen=True, kw_only=True):
    """What is under test. Each field is a setting of the session."""

    candidate: str | None = None
    model: str | None = None
    prompt_sha256: str | None = None


class Cases(Struct):
    read: FileRead
    items: list[Item]


def read_cases(path: str | Path, options: ReadOptions, model: str | None, repeat: int) -> Cases:
    reader = ItemReader(options, need_output=False)
    with reader.open(path) as columns:
        rows = _distinct(read.item for read in reader.items(columns) if not read.row.same_item)
        read = file_read(columns)
    reader.require_some()
    named = read.mapping.keys() & {"id", "case"}
    if not named and all(row.input is None and row.context is None for row in rows):
        remedy = "Add --map input=COLUMN, so that cases can be told apart."
        raise InputError("no case has an input or an id.", remedy, file=read.file)
    if len(rows) * repeat > MOST_ITEMS:
        cause = f"the run would have {len(rows) * repeat:,} items; the limit is {MOST_ITEMS:,}."
        raise InputError(cause, "Use fewer cases or repeats.", file=read.file)
    return Cases(read, _repeated(rows, model, repeat, read))


def _distinct(rows: Iterable[Item]) -> list[Item]:
    """Every row that is a case, and one row for each case in an earlier run's results."""
    cases: dict[object, Item] = {}
    for number, row in enumerate(rows):
        if row.output is None:
            cases[number] = replace(row, latency_ms=None)
        else:
            case = replace(row, output=None, latency_ms=None, model=None)
            cases.setdefault(digest([row.case, row.input, row.context, row.expected]), case)
    return list(cases.values())


def _repeated(rows: list[Item], model: str | None, repeat: int, read: FileRead) -> list[Item]:
    """Round by round, so that a run cut short has tried every case before it repeats one."""
    seen: Counter[tuple[str, str | None]] = Counter()
    items: dict[str, Item] = {}
    for turn in range(1, repeat + 1):
        for row in rows:
            tested = model or row.model
            seen[row.case, tested] += 1
            number = seen[row.case, tested]
            named = "id" in read.mapping
            id = item_id(row.id, None, turn) if named else item_id(row.case, tested, number)
            if id in items:
                cause = f"a repeat would take the id '{one_line(id)}', which another case has."
                raise InputError(cause, "Give that case an id without #.", file=read.file)
            items[id] = replace(row, id=id, model=tested, repeat=number)
    return list(items.values())


def start_run(
    name: str | Path,
    settings: Settings,
    rubrics: Sequence[Rubric],
    cases: Cases,
    tested: SystemUnderTest,
) -> None:
    mapping = {
        field: column for field, column in cases.read.mapping.items() if field in ITEM_FIELDS
    }
    with create_session(name, settings) as session:
        for rubric in rubrics:
            add_rubric(session, rubric)
        add_items(session, cases.items)
        known = {name: value for name, value in asdict(tested).items() if value is not None}
        session.set_settings(replayed=True, mapping=mapping, **known)
        remember_sources(session, [cases.read.file])


def refuse_another_run(
    session: Session, rubrics: Sequence[Rubric], tested: SystemUnderTest
) -> None:
    """Outputs of two systems must never be mixed in one session."""
    if not session.setting("replayed"):
        raise InputError("it was not made by `gradetui run`.", _NEW_SESSION, file=session.path)
    for name, given in asdict(tested).items():
        if (stored := session.setting(name)) != given:
            was, now = (
                f"'{one_line(value, 64)}'" if value else "none" for value in (stored, given)
            )
            cause = f"its --{name.removesuffix('_sha256')} was {was}, and is now {now}."
            remedy = f"To resume it, give the same as before. {_NEW_SESSION}"
            raise InputError(cause, remedy, file=session.path)
    wordings = {stored.rubric.wording_key for stored in active_rubrics(session)}
    for rubric in rubrics:
        if rubric.wording_key not in wordings:
            remedy = "Bring it in with `gradetui import rubric`, or leave --rubric and --like out."
            raise InputError(f"it lacks this wording of '{rubric.id}'.", remedy, file=session.path)


def note_target(session: Session, target: str, wanted: int) -> bool:
    """Whether earlier outputs came from another target, which may only finish what they began.

    Only a hash is kept, since a command may hold a secret.
    """
    stored = session.setting("target_sha256")
    changed = stored not in (None, digest(target)) and wanted < len(item_keys(session))
    if changed and not wanted:
        cause = "it has all its outputs, and they came from another --target or --command."
        raise InputError(cause, _NEW_SESSION, file=session.path)
    if wanted and not changed:
        session.set_settings(target_sha256=digest(target))
    return changed


def new_cases(session: Session, cases: Cases) -> list[Item]:
    """Those that the session lacks. The rest must be as they were."""
    with session.read():
        keys = item_keys(session)
        for item in cases.items:
            if item.id in keys:
                stored = replace(item_by_key(session, keys[item.id]), output=None, latency_ms=None)
                if digest(stored) != digest(item):
                    cause = f"the case '{one_line(item.id)}' has changed since the run began."
                    raise InputError(cause, _NEW_SESSION, file=cases.read.file)
    if unlisted := keys.keys() - {item.id for item in cases.items}:
        cause = f"it has the item '{one_line(min(unlisted))}', and these cases no longer give it."
        remedy = f"To resume it, give the same cases, --where and --repeat. {_NEW_SESSION}"
        raise InputError(cause, remedy, file=session.path)
    return [item for item in cases.items if item.id not in keys]
