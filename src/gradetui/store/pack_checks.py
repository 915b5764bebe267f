"""Reading a pack's session file. It comes from outside, so every value is validated."""

from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, ValidationError, convert

from gradetui.errors import InputError, StoreError
from gradetui.model.labels import Label, reviewer_key
from gradetui.model.rubric import Rubric
from gradetui.model.text_keys import text_key
from gradetui.store.cards import shown_content
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import DAMAGED, PACK_GUARD, Session

MOST_CARDS = 10_000
MOST_EVENTS = 20 * MOST_CARDS

T = TypeVar("T")
_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Time = Annotated[float, Meta(ge=1, le=1e11)]


class PackedLabel(Struct, array_like=True):
    uuid: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")]
    card: int
    queue: Literal["sample"]
    reviewer: _Name
    label: Label | None
    note: Annotated[str, Meta(max_length=1_000_000)]
    source: Annotated[str, Meta(pattern=r"\A[a-z-]{1,20}\Z")]
    blind: Literal[0, 1]
    at: _Time
    seconds: Annotated[float, Meta(ge=0, le=1e9)] | None


class PackedCard(Struct):
    key: int
    rubric: int  # its place in the pack's rubrics
    content_hash: str
    text_key: str | None


class PackContents(Struct):
    reviewer: _Name
    queue: Literal["sample", "disputed", "spot-check", "second-look"]  # that it was packed from
    rubrics: list[Rubric] = []
    cards: list[PackedCard] = []
    labels: list[PackedLabel] = []


def guard_pack(session: Session) -> None:
    """Check an opened pack, and stop any write that would lose work or spoil it for `merge`."""
    with session.read():
        reviewer = reviewer_key(read_pack(session).reviewer)
        _rows(session, "label, at FROM answers", tuple[Label | None, _Time], MOST_CARDS)
    session.db.create_function("pack_reviewer", 0, lambda: reviewer)
    closed = "items", "rubrics", "judges", "openings", "assignments"
    forbidden = [
        *(f"INSERT ON {table}" for table in closed),
        "UPDATE ON rubrics",
        "INSERT ON labels WHEN NEW.queue != 'sample' OR NEW.reviewer_key != pack_reviewer()",
    ]
    session.db.execute("PRAGMA temp_store = MEMORY")
    for number, write in enumerate(forbidden):
        refuse = f"BEGIN SELECT RAISE(ABORT, '{PACK_GUARD}'); END"
        session.db.execute(f"CREATE TEMP TRIGGER guard_{number} BEFORE {write} {refuse}")


def read_pack(session: Session) -> PackContents:
    if not session.is_pack:
        raise InputError(
            "this is a whole session, not a pack.",
            "Give a file that came back from an expert. A session's own labels join the ledger "
            "whenever a command is given it.",
            file=session.path,
        )
    if session.db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise StoreError(*DAMAGED, file=session.path)
    reviewer, queue = session.setting("pack_reviewer"), session.setting("pack_queue", "sample")
    pack = _checked(session, {"reviewer": reviewer, "queue": queue}, PackContents, "settings")
    rubrics = active_rubrics(session)
    pack.rubrics = [session_rubric.rubric for session_rubric in rubrics]
    hashes = _rows(session, "sha256 FROM rubrics", tuple[str], MOST_CARDS)
    if {(rubric.sha256,) for rubric in pack.rubrics} != set(hashes):
        raise _altered(session, "its question is not what was packed")
    pack.cards = _read_cards(session, rubrics)
    query = f"{', '.join(PackedLabel.__struct_fields__)} FROM labels"
    pack.labels = _rows(session, query, PackedLabel, MOST_EVENTS)
    if {reviewer_key(row.reviewer) for row in pack.labels} - {reviewer_key(pack.reviewer)}:
        raise _altered(session, "it has a label under another reviewer's name")
    if {row.card for row in pack.labels} - {card.key for card in pack.cards}:
        raise _altered(session, "it has a label for an item that it lacks")
    return pack


def _altered(session: Session, what: str) -> InputError:
    cause = f"this pack has been changed outside gradetui: {what}."
    remedy = "Ask for the file as `gradetui label` left it, or make a new pack."
    return InputError(cause, remedy, file=session.path)


def _read_cards(session: Session, rubrics: list[SessionRubric]) -> list[PackedCard]:
    places = {session_rubric.key: place for place, session_rubric in enumerate(rubrics)}
    cards = []
    query = "key, rubric, content_hash, wanted, item IN (SELECT item FROM item_texts) FROM cards"
    rows = _rows(session, query, tuple[int, int, str, int, Literal[1]], MOST_CARDS)
    for key, rubric, content_hash, *_ in rows:
        if rubric not in places:
            raise _altered(session, "an item has no rubric")
        shown = shown_content(rubrics[places[rubric]], content_hash)
        if shown.content_hash() != content_hash:
            raise _altered(session, "an item's text is not what was packed")
        cards.append(PackedCard(key, places[rubric], content_hash, text_key(shown)))
    if not cards:
        raise _altered(session, "it has no items")
    return cards


def _rows(session: Session, query: str, kind: Any, most: int) -> list[Any]:
    table = query.rsplit(maxsplit=1)[-1]
    rows = session.db.execute(f"SELECT {query} LIMIT {most + 1}").fetchall()
    if len(rows) > most:
        raise _altered(session, f"it has more than {most:,} {table}")
    return _checked(session, rows, list[kind], table)


def _checked(session: Session, value: object, kind: type[T], what: str) -> T:
    try:
        return convert(value, kind)
    except ValidationError as error:
        raise _altered(session, f"its {what} hold a value that gradetui never writes") from error
