"""A session's current rows, in the fields that `import` reads."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, Literal

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.tables.columns import name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.writer import write_json_lines, write_table
from gradetui.store.cards import cards_in_order
from gradetui.store.connect import open_session
from gradetui.store.items import all_items, item_ids
from gradetui.store.labels import label_events
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import (
    StoredJudge,
    metric_gaps,
    named_judges,
    pick_judge,
    replies_by_item,
)
from gradetui.workflows.files.matching import OUTPUT_HASH, output_hash
from gradetui.workflows.files.note_rows import NOTE_COLUMNS, note_rows

What = Literal["items", "labels", "verdicts", "notes"]
_Rows = Iterator[dict[str, Any]]
_COLUMNS = {
    "items": list(ITEM_FIELDS),
    "labels": ["id", "reviewer", "label", "note", "rubric", "queue", OUTPUT_HASH],
    "verdicts": [
        *("id", "verdict", "reason", "score", "rubric"),
        *("judge", "judge_model", "judge_kind", "judge_parts", OUTPUT_HASH),
    ],
    "notes": NOTE_COLUMNS,
}
_SQLITE_MARK = b"SQLite format 3\0"


class Exported(Struct):
    session: str
    what: What
    rows: int
    file: str | None


def export(
    name: str | Path,
    what: What,
    out: Path | IO[bytes],
    *,
    rubric: str | None = None,
    judge: str | None = None,
) -> Exported:
    """To a file by its extension, or to a stream as JSON Lines. Takes every rubric and judge."""
    with open_session(name) as session:
        rubrics = active_rubrics(session) if rubric is None else [pick_rubric(session, rubric)]
        hash_of = cache(partial(output_hash, session))  # a sheet reads its rows twice
        makers: dict[What, Callable[[], _Rows]] = {
            "items": lambda: _item_rows(session),
            "labels": lambda: session.paged(_label_rows(session, rubrics, hash_of)),
            "verdicts": lambda: session.paged(
                _verdict_rows(session, _judges(session, rubrics, judge), hash_of)
            ),
            "notes": lambda: note_rows(session),
        }
        if not isinstance(out, Path):
            return Exported(session.name, what, write_json_lines(makers[what](), out), None)
        refuse_to_overwrite(session, out)
        return Exported(
            session.name, what, write_table(out, _COLUMNS[what], makers[what]), str(out)
        )


def refuse_to_overwrite(session: Session, target: Path) -> None:
    """Raise if the target is any session, or a file that this one was made from."""
    if not target.is_file():
        return
    with target.open("rb") as file:
        is_session = file.read(len(_SQLITE_MARK)) == _SQLITE_MARK
    sources = [Path(source) for source in session.setting("sources", [])]
    if is_session or any(source.exists() and source.samefile(target) for source in sources):
        cause = "this is a session." if is_session else "the session was made from this file."
        raise InputError(cause, "Choose another name for --out.", file=target)


def _item_rows(session: Session) -> _Rows:
    own = {name_key(name) for name in ITEM_FIELDS}
    usual = names_of(ITEM_FIELDS)
    for _, item in all_items(session):
        row = {name: getattr(item, name, None) for name in ITEM_FIELDS}
        row.update(criteria=item.criteria or None, output_missing=item.output is None or None)
        for name, value in item.metadata.items():
            row[f"metadata.{name}" if name_key(name) in own else name] = value
        # An empty field is written only where a metadata column would be taken for it.
        keep_all = any(name_key(name) in usual for name in item.metadata)
        yield {
            name: value
            for name, value in row.items()
            if value is not None or keep_all or name == "output"
        }


def _label_rows(
    session: Session, rubrics: Sequence[StoredRubric], hash_of: Callable[[int], str]
) -> _Rows:
    for stored in rubrics:
        with session.read():
            ids = item_ids(session)
            keys = {
                card.content_hash: card.item
                for card in cards_in_order(session, stored, answered=True)
            }
            events = [
                e for e in label_events(session, stored, current=True) if e.content_hash in keys
            ]
        for event in sorted(events, key=lambda event: keys[event.content_hash]):
            yield {
                "id": ids[keys[event.content_hash]],
                "reviewer": event.reviewer,
                "label": event.label,
                "note": event.note,
                "rubric": stored.rubric.id,
                "queue": event.queue,
                OUTPUT_HASH: hash_of(keys[event.content_hash]),
            }


def _judges(
    session: Session, rubrics: Sequence[StoredRubric], name: str | None
) -> list[tuple[StoredRubric, StoredJudge]]:
    found = [
        (stored, stored_judge)
        for stored in rubrics
        for stored_judge in named_judges(session, stored).values()
        if name in (None, stored_judge.judge.name)
    ]
    if name is not None and not found:
        pick_judge(session, rubrics[0], name)  # raises, and lists the names
    return found


def _verdict_rows(
    session: Session,
    judges: Sequence[tuple[StoredRubric, StoredJudge]],
    hash_of: Callable[[int], str],
) -> _Rows:
    for stored, stored_judge in judges:
        judge = stored_judge.judge
        with session.read():
            ids, replies = item_ids(session), replies_by_item(session, stored_judge)
            gaps = metric_gaps(session, stored_judge)
        who = {"rubric": stored.rubric.id, "judge": judge.name, "judge_model": judge.model}
        # The parts may hold a long prompt, so only a judge's first row has them.
        once = {"judge_kind": judge.kind, "judge_parts": judge.parts}
        for key in sorted(replies.keys() | gaps):
            if reply := replies.get(key):
                said = {"verdict": reply.verdict, "reason": reply.reason, "score": reply.score}
                yield {"id": ids[key], **said, **who, **once, OUTPUT_HASH: hash_of(key)}
            else:
                yield {"id": ids[key], "verdict": None, **who, **once, "not_judged": True}
            once = {}
