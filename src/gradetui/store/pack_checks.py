"""Reading a pack's session file. It comes from outside, so every value is validated."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gradetui.errors import InputError, StoreError
from gradetui.model.labels import Label, LabelEvent, reviewer_key
from gradetui.model.rubric import Rubric
from gradetui.store.cards import shown_content
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import DAMAGED, PACK_GUARD, Session

MOST_CARDS = 10_000
MOST_EVENTS = 20 * MOST_CARDS

_Flag = Literal[0, 1]
_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Seconds = Annotated[float, Meta(ge=0, le=1e9)]
_Time = Annotated[float, Meta(ge=1, le=1e11)]


class _LabelRow(Struct, array_like=True):
    uuid: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
    card: int
    queue: Literal["sample"]
    reviewer: _Name
    label: Label | None
    note: Annotated[str, Meta(max_length=1_000_000)]
    source: Annotated[str, Meta(pattern=r"\A[a-z-]{1,20}\Z")]
    blind: _Flag
    at: _Time
    seconds: _Seconds | None


class PackedRubric(Struct):
    rubric: Rubric
    content_hashes: list[str] = []
    events: list[LabelEvent] = []


class Pack(Struct):
    parent: _Name
    reviewer: _Name
    seal: str | None
    rubrics: list[PackedRubric] = []


def guard_pack(session: Session) -> None:
    """Check an opened pack, and stop any write that would lose work or spoil it for `merge`."""
    with session.read():
        reviewer = reviewer_key(read_pack(session).reviewer)
        _rows(session, "label, at FROM answers", tuple[Label | None, _Time], MOST_CARDS)
    session.db.create_function("pack_reviewer", 0, lambda: reviewer)
    forbidden = [
        *(
            f"INSERT ON {table}"
            for table in ("items", "rubrics", "judges", "openings", "assignments")
        ),
        "UPDATE ON rubrics",
        "INSERT ON labels WHEN NEW.queue != 'sample' OR NEW.reviewer_key != pack_reviewer()",
    ]
    session.db.execute("PRAGMA temp_store = MEMORY")
    for number, write in enumerate(forbidden):
        session.db.execute(
            f"""CREATE TEMP TRIGGER guard_{number} BEFORE {write}
            BEGIN SELECT RAISE(ABORT, '{PACK_GUARD}'); END"""
        )


def read_pack(session: Session) -> Pack:
    if not session.is_pack:
        raise InputError(
            "this is a whole session, not a pack.",
            "Give a file that `gradetui pack` wrote. "
            "To count two sessions' labels together, name both to `gradetui calibrate`.",
            file=session.path,
        )
    if session.db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise StoreError(*DAMAGED, file=session.path)
    names = {"parent": "pack_of", "reviewer": "pack_reviewer", "seal": "pack_seal"}
    settings = {field: session.setting(name) for field, name in names.items()}
    pack: Pack = _checked(session, settings, Pack, "its settings")
    rubrics = {
        session_rubric.key: PackedRubric(session_rubric.rubric)
        for session_rubric in active_rubrics(session)
    }
    cards = _read_cards(session, rubrics)
    _read_events(session, pack.reviewer, cards)
    pack.rubrics = list(rubrics.values())
    return pack


def altered(session: Session, what: str) -> InputError:
    return InputError(
        f"this pack has been changed outside gradetui: {what}.",
        "Ask for the file as `gradetui label` left it, or make a new pack.",
        file=session.path,
    )


def _read_cards(
    session: Session, rubrics: dict[int, PackedRubric]
) -> dict[int, tuple[PackedRubric, str]]:
    cards = {}
    query = "key, rubric, content_hash, wanted, item IN (SELECT item FROM item_texts) FROM cards"
    rows = _rows(session, query, tuple[int, int, str, int, Literal[1]], MOST_CARDS)
    for key, rubric, content_hash, *_ in rows:
        if rubric not in rubrics:
            raise altered(session, "an item has no rubric")
        packed = rubrics[rubric]
        shown = shown_content(SessionRubric(session, rubric, packed.rubric), content_hash)
        if shown.content_hash() != content_hash:
            raise altered(session, "an item's text is not what was packed")
        packed.content_hashes.append(content_hash)
        cards[key] = packed, content_hash
    if not cards:
        raise altered(session, "it has no items")
    return cards


def _read_events(
    session: Session, reviewer: str, cards: dict[int, tuple[PackedRubric, str]]
) -> None:
    query = f"{', '.join(_LabelRow.__struct_fields__)} FROM labels"
    for row in _rows(session, query, _LabelRow, MOST_EVENTS):
        if reviewer_key(row.reviewer) != reviewer_key(reviewer):
            raise altered(session, "it has a label under another reviewer's name")
        if row.card not in cards:
            raise altered(session, "it has a label for an item that it lacks")
        packed, content_hash = cards[row.card]
        values = msgspec.structs.asdict(row) | {
            "content_hash": content_hash,
            "blind": bool(row.blind),
        }
        packed.events.append(msgspec.convert(values, LabelEvent))


def _rows(session: Session, query: str, kind: Any, most: int) -> list[Any]:
    table = query.rsplit(maxsplit=1)[-1]
    rows = session.db.execute(f"SELECT {query} LIMIT {most + 1}").fetchall()
    if len(rows) > most:
        raise altered(session, f"it has more than {most:,} {table}")
    checked: list[Any] = _checked(session, rows, list[kind], f"its {table}")
    return checked


def _checked(session: Session, value: object, kind: Any, where: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise altered(session, f"{where} hold a value that gradetui never writes") from error
