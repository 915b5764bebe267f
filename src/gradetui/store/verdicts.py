"""A session's judges and their verdicts."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from gradetui.errors import InputError, suggest
from gradetui.model.text import command_line
from gradetui.model.verdicts import DatedReply, Judge, Reply, Verdict
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import LISTED, Session, from_json, to_json, write_rows

_PAGE = 500
_REPLY_COLUMNS = ", ".join(Reply.__struct_fields__)


class StoredJudge(Struct, frozen=True):
    key: int
    judge: Judge


def register_judge(session_rubric: SessionRubric, judge: Judge) -> StoredJudge:
    """Add the judge if its fingerprint is new, and make its name mean that fingerprint."""
    add = """INSERT INTO judges (rubric, fingerprint, definition) VALUES (:rubric, :hash, :text)
        ON CONFLICT (rubric, fingerprint) DO UPDATE SET definition = :text"""
    name = "INSERT OR REPLACE INTO judge_names VALUES (:rubric, :name, :key)"
    with session_rubric.session.write():
        session_rubric.execute(add, hash=judge.fingerprint, text=to_json(judge))
        stored = all_judges(session_rubric)[judge.fingerprint]
        session_rubric.execute(name, name=judge.name, key=stored.key)
    return stored


def all_judges(session_rubric: SessionRubric) -> dict[str, StoredJudge]:
    """Every revision of every judge, by fingerprint, oldest first."""
    query = "SELECT fingerprint, key, definition FROM judges WHERE rubric = :rubric ORDER BY key"
    rows = session_rubric.execute(query)
    return {
        fingerprint: StoredJudge(key, from_json(text, Judge)) for fingerprint, key, text in rows
    }


def named_judges(session_rubric: SessionRubric) -> dict[str, StoredJudge]:
    """What each name means today."""
    judges = {stored.key: stored.judge for stored in all_judges(session_rubric).values()}
    rows = session_rubric.execute("SELECT name, judge FROM judge_names WHERE rubric = :rubric")
    return {name: StoredJudge(key, replace(judges[key], name=name)) for name, key in rows}


def pick_judge(session_rubric: SessionRubric, name: str | None) -> StoredJudge:
    """The judge of this name, or the only one there is."""
    judges, session = named_judges(session_rubric), session_rubric.session
    if name in judges:
        return judges[name]
    if not judges:
        session.refuse_if_pack()
        raise InputError(
            f"it has no verdicts for rubric '{session_rubric.rubric.id}'.",
            "Get them with `gradetui judge` or `gradetui import verdicts`. "
            f"For the whole command: {command_line('status', session.name)}",
            file=session.path,
        )
    if name is not None:
        raise InputError(f"it has no judge '{name}'.", suggest(name, judges), file=session.path)
    if len(judges) > 1:
        remedy = f"Add --judge with one of: {', '.join(judges)}."
        raise InputError(f"it has {len(judges)} judges.", remedy, file=session.path)
    return next(iter(judges.values()))


def verdict_cutoff(session_rubric: SessionRubric) -> float:
    """Verdicts stored at or before this time are too old to certify on, and may be replaced."""
    return time.time() - session_rubric.rubric.calibration.valid_seconds


def save_replies(
    session_rubric: SessionRubric,
    judge: StoredJudge,
    replies: Iterable[tuple[int, Reply]],
    repeat: int = 1,
    *,
    judged_at: Mapping[int, float] | None = None,
    cutoff: float | None = None,
) -> int:
    """Store replies by item key and count those stored.

    A verdict is replaced only if it is too old or from before `cutoff`, or if another model has
    answered since. `judged_at` dates the replies that were not made just now.
    """
    now, times, names = time.time(), judged_at or {}, ("at", *Reply.__struct_fields__)
    query = f"""INSERT OR FAIL INTO verdicts (judge, repeat, item, {", ".join(names)})
        SELECT ?2, ?3, * FROM {{given}} WHERE true ON CONFLICT (judge, repeat, item)
        DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in names)}
        WHERE (at <= ?1 OR answered_by != excluded.answered_by) AND at < excluded.at"""
    rows = ((key, times.get(key, now), *astuple(reply)) for key, reply in replies)
    own = [cutoff or verdict_cutoff(session_rubric), judge.key, repeat]
    with session_rubric.session.write():
        return write_rows(session_rubric.session, query, f"item {' '.join(names)}", rows, own)


def timed_verdicts(
    session: Session, judge: StoredJudge, *, after: float = 0
) -> dict[int, tuple[Verdict, float]]:
    """Each item key's verdict and when it was stored."""
    query = "SELECT item, verdict, at FROM verdicts WHERE judge = ? AND repeat = 1 AND at > ?"
    return {
        key: (verdict, at) for key, verdict, at in session.db.execute(query, [judge.key, after])
    }


def current_verdicts(
    session: Session, judge: StoredJudge, cutoff: float, repeat: int = 1
) -> list[tuple[int, Verdict, str | None]]:
    """Item key, verdict and answering model of each verdict given after the cutoff."""
    query = """SELECT item, verdict, answered_by FROM verdicts
        WHERE judge = ? AND repeat = ? AND at > ?"""
    return session.db.execute(query, [judge.key, repeat, cutoff]).fetchall()


def dated_replies(session: Session, judge: StoredJudge, items: list[int]) -> dict[int, DatedReply]:
    query = f"""SELECT item, at, {_REPLY_COLUMNS} FROM verdicts
        WHERE judge = :judge AND repeat = 1 AND item IN {LISTED}"""
    rows = session.db.execute(query, {"judge": judge.key, "listed": to_json(items)})
    return {item: DatedReply(_reply(values), at) for item, at, *values in rows}


def replies_by_item(session: Session, judge: StoredJudge, repeat: int = 1) -> dict[int, Reply]:
    query = f"SELECT item, {_REPLY_COLUMNS} FROM verdicts WHERE judge = ? AND repeat = ?"
    return {item: _reply(row) for item, *row in session.db.execute(query, [judge.key, repeat])}


def _reply(values: list[Any]) -> Reply:
    return Reply(**dict(zip(Reply.__struct_fields__, values, strict=True)))


def usual_answering_model(session_rubric: SessionRubric, judge: StoredJudge) -> str | None:
    """The model that gave most of the verdicts on labelled items, or else most of all."""
    query = """SELECT answered_by FROM verdicts
        WHERE judge = :judge AND repeat = 1 AND at > :cutoff AND answered_by NOT NULL
        GROUP BY answered_by ORDER BY sum(item IN (SELECT item FROM item_cards
            WHERE rubric = :rubric AND card IN (SELECT card FROM answers)
        )) DESC, count(*) DESC, answered_by LIMIT 1"""
    rows = session_rubric.execute(query, judge=judge.key, cutoff=verdict_cutoff(session_rubric))
    return next((model for (model,) in rows), None)


def add_metric_gaps(session: Session, judge: StoredJudge, items: Iterable[int]) -> None:
    rows = ((judge.key, key) for key in items)
    with session.write():
        session.db.executemany("INSERT OR IGNORE INTO metric_gaps VALUES (?, ?)", rows)


def metric_gaps(session: Session, judge: StoredJudge) -> set[int]:
    """Keys of the items that another tool's results file never put to this judge."""
    rows = session.db.execute("SELECT item FROM metric_gaps WHERE judge = ?", [judge.key])
    return {item for (item,) in rows}


def items_to_judge(session_rubric: SessionRubric) -> list[tuple[int, str, str | None]]:
    """Key, content hash and model of each item that a rubric asks about, in the seeded order."""
    query = """SELECT items.key, content_hash, model FROM item_cards
        CROSS JOIN cards ON cards.key = card CROSS JOIN items ON items.key = item_cards.item
        WHERE item_cards.rubric = :rubric ORDER BY place, items.key"""
    return session_rubric.execute(query).fetchall()


def tested_models(session_rubric: SessionRubric) -> set[str | None]:
    """The models that wrote the items that a rubric asks about."""
    query = "SELECT model FROM item_cards CROSS JOIN items ON key = item WHERE rubric = :rubric"
    return {model for (model,) in session_rubric.execute(query)}


def verdicts_by_item(
    session: Session, judge: StoredJudge
) -> Iterator[tuple[str, Verdict | None, str, float | None, str, str | None, Any]]:
    """Item id, verdict, reason, score, ISO time, answering model and output, in import order.

    The verdict is None for an item that another tool's results file never put to this judge.
    """
    query = f"""SELECT key, id, verdict, reason, score,
            strftime('%Y-%m-%dT%H:%M:%SZ', at, 'unixepoch'), answered_by, CAST(output AS BLOB)
        FROM items LEFT JOIN verdicts ON verdicts.judge = ?1 AND verdicts.repeat = 1
            AND verdicts.item = key
        CROSS JOIN item_texts ON item_texts.item = key
        WHERE key > ?2
            AND (verdict NOT NULL OR key IN (SELECT item FROM metric_gaps WHERE judge = ?1))
        ORDER BY key LIMIT {_PAGE}"""
    last = 0
    while page := session.db.execute(query, [judge.key, last]).fetchall():
        for _, id, verdict, reason, score, at, model, output in page:
            yield id, verdict, reason, score, at, model, from_json(output)
        last = page[-1][0]


def save_check_results(session: Session, name: str, replies: Iterable[tuple[int, Reply]]) -> None:
    """A code assertion from another tool's results file, which needs no rubric."""
    query = """INSERT INTO check_results VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT (name, item) DO UPDATE SET verdict = ?3, reason = ?4 WHERE verdict != ?3"""
    rows = ((name, item, reply.verdict, reply.reason) for item, reply in replies)
    with session.write():
        session.db.executemany(query, rows)


def check_names(session: Session) -> list[str]:
    return [name for (name,) in session.db.execute("SELECT DISTINCT name FROM check_results")]


def check_results(session: Session, name: str) -> dict[int, Reply]:
    """By item key. An item that the file did not put to this assertion is absent."""
    query = "SELECT item, verdict, reason FROM check_results WHERE name = ?"
    rows = session.db.execute(query, [name])
    return {item: Reply(verdict=verdict, reason=reason) for item, verdict, reason in rows}
