"""A session's judges and their verdicts."""

import time
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.store.bulk import write_rows
from gradetui.store.rubrics import HeldRubric
from gradetui.store.session import Session, to_json
from gradetui.verdicts import Judge, Reply, Verdict

_REPLY_COLUMNS = ", ".join(Reply.__struct_fields__)


class HeldJudge(Struct, frozen=True):
    key: int
    judge: Judge


def register_judge(session: Session, held: HeldRubric, judge: Judge) -> HeldJudge:
    """Add the judge if its fingerprint is new, and make its name mean that fingerprint."""
    with session.write():
        [(key,)] = session.db.execute(
            """INSERT INTO judges (rubric, fingerprint, definition) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET definition = excluded.definition RETURNING key""",
            [held.key, judge.fingerprint, to_json(judge)],
        ).fetchall()
        session.db.execute(
            "INSERT OR REPLACE INTO judge_names VALUES (?, ?, ?)", [held.key, judge.name, key]
        )
    return HeldJudge(key, judge)


def all_judges(session: Session, held: HeldRubric) -> dict[str, HeldJudge]:
    """Every revision of every judge, by fingerprint, oldest first."""
    rows = session.db.execute(
        "SELECT fingerprint, key, definition FROM judges WHERE rubric = ? ORDER BY key", [held.key]
    )
    return {
        fingerprint: HeldJudge(key, msgspec.json.decode(text, type=Judge))
        for fingerprint, key, text in rows
    }


def named_judges(session: Session, held: HeldRubric) -> dict[str, HeldJudge]:
    """What each name means today."""
    judges = {found.key: found.judge for found in all_judges(session, held).values()}
    rows = session.db.execute("SELECT name, judge FROM judge_names WHERE rubric = ?", [held.key])
    return {
        name: HeldJudge(key, msgspec.structs.replace(judges[key], name=name)) for name, key in rows
    }


def pick_judge(session: Session, held: HeldRubric, name: str | None) -> HeldJudge:
    """The judge of this name, or the only one there is."""
    judges = named_judges(session, held)
    if name in judges:
        return judges[name]
    if not judges:
        session.refuse_if_pack()
        raise InputError(
            f"it has no verdicts for rubric '{held.rubric.id}'.",
            "Get them with `gradetui judge` or `gradetui import verdicts`.",
            file=session.path,
        )
    if name is not None:
        raise InputError(f"it has no judge '{name}'.", suggest(name, judges), file=session.path)
    if len(judges) > 1:
        remedy = f"Add --judge with one of: {', '.join(judges)}."
        raise InputError(f"it has {len(judges)} judges.", remedy, file=session.path)
    return next(iter(judges.values()))


def oldest_fresh_time(held: HeldRubric) -> float:
    """Verdicts stored at or before this time are too old to certify on, and may be replaced."""
    return time.time() - held.rubric.calibration.valid_seconds


def save_replies(
    session: Session,
    held: HeldRubric,
    judge: HeldJudge,
    replies: Iterable[tuple[int, Reply]],
    repeat: int = 1,
) -> int:
    """Store replies by item key and count those stored. A verdict stands until it is too old."""
    now, stale = time.time(), oldest_fresh_time(held)
    replaced = ", ".join(f"{name} = excluded.{name}" for name in ("at", *Reply.__struct_fields__))
    with session.write():
        return write_rows(
            session,
            f"""INSERT OR FAIL INTO verdicts (judge, repeat, at, item, {_REPLY_COLUMNS})
            SELECT ?2, ?3, ?4, * FROM {{given}}
            WHERE true ON CONFLICT DO UPDATE SET {replaced} WHERE at <= ?1""",
            " ".join(("item", *Reply.__struct_fields__)),
            ((item, *msgspec.structs.astuple(reply)) for item, reply in replies),
            [stale, judge.key, repeat, now],
        )


def timed_verdicts(
    session: Session, judge: HeldJudge, *, after: float = 0, repeat: int = 1
) -> dict[int, tuple[Verdict, float]]:
    """Each item key's verdict and when it was stored."""
    rows = session.db.execute(
        "SELECT item, verdict, at FROM verdicts WHERE judge = ? AND repeat = ? AND at > ?",
        [judge.key, repeat, after],
    )
    return {item: (verdict, at) for item, verdict, at in rows}


def answered_with_verdicts(
    session: Session, held: HeldRubric, judge: HeldJudge | None
) -> list[tuple[str, str | None, bool, Verdict | None, float]]:
    """For each card that was ever answered, in the seeded order: its content hash, tested model,
    whether it is no metric gap, and any fresh verdict with its time.
    """
    return session.db.execute(
        """SELECT content, model, verdict NOT NULL OR gaps.item IS NULL,
            iif(at > ?3, verdict, NULL), coalesce(at, 0)
        FROM cards CROSS JOIN items ON items.key = cards.item
        LEFT JOIN verdicts ON verdicts.judge = ?2 AND verdicts.repeat = 1
            AND verdicts.item = cards.item
        LEFT JOIN metric_gaps AS gaps ON gaps.judge = ?2 AND gaps.item = cards.item
        WHERE +rubric = ?1 AND cards.key IN (SELECT card FROM answers) ORDER BY place""",
        [held.key, judge and judge.key, oldest_fresh_time(held)],
    ).fetchall()


def replies_by_item(session: Session, judge: HeldJudge, repeat: int = 1) -> dict[int, Reply]:
    rows = session.db.execute(
        f"SELECT item, {_REPLY_COLUMNS} FROM verdicts WHERE judge = ? AND repeat = ?",
        [judge.key, repeat],
    )
    fields = Reply.__struct_fields__
    return {item: Reply(**dict(zip(fields, values, strict=True))) for item, *values in rows}


def add_metric_gaps(session: Session, judge: HeldJudge, items: Iterable[int]) -> None:
    with session.write():
        session.db.executemany(
            "INSERT OR IGNORE INTO metric_gaps VALUES (?, ?)", ((judge.key, key) for key in items)
        )


def metric_gaps(session: Session, judge: HeldJudge) -> set[int]:
    """Keys of the items that another tool's results file never put to this judge."""
    rows = session.db.execute("SELECT item FROM metric_gaps WHERE judge = ?", [judge.key])
    return {item for (item,) in rows}


def items_to_judge(
    session: Session, held: HeldRubric, *, labelled: bool = False
) -> list[tuple[int, str, str | None]]:
    """Key, content hash and model of each item that a rubric asks about, in the seeded order."""
    only = "AND card IN (SELECT card FROM answers WHERE label NOT NULL)" if labelled else ""
    return session.db.execute(
        f"""SELECT items.key, content, model FROM item_cards
        CROSS JOIN cards ON cards.key = card CROSS JOIN items ON items.key = item_cards.item
        WHERE item_cards.rubric = ? {only} ORDER BY place, items.key""",
        [held.key],
    ).fetchall()


def share_verdicts(
    session: Session, held: HeldRubric, judge: HeldJudge, pairs: Iterable[tuple[int, int]]
) -> None:
    """Give the second item of each pair the verdict of the first, at its age and at no cost."""
    stale = oldest_fresh_time(held)
    with session.write():
        session.db.executemany(
            """INSERT OR REPLACE INTO verdicts
                (judge, repeat, item, verdict, at, score, answered_by, reason, raw)
            SELECT judge, repeat, ?3, verdict, at, score, answered_by, reason, raw FROM verdicts
            WHERE judge = ?1 AND repeat = 1 AND item = ?2 AND NOT EXISTS (
                SELECT * FROM verdicts WHERE judge = ?1 AND repeat = 1 AND item = ?3 AND at > ?4
            )""",
            ((judge.key, source, target, stale) for source, target in pairs),
        )
