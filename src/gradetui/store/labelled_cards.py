"""The labelled cards of a session beside one judge's verdicts."""

from collections.abc import Collection
from itertools import starmap

from gradetui.calibration.pool import AnsweredCard
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session, to_json
from gradetui.store.verdicts import StoredJudge, verdict_cutoff


def answered_cards(
    session: Session,
    stored: StoredRubric,
    judge: StoredJudge | None,
    index: int = 0,
    also: Collection[str] = (),
) -> list[AnsweredCard]:
    """Each card that was ever answered or whose text key is in `also`, in the seeded order."""
    further = "OR coalesce(text_key, content_hash) IN (SELECT value FROM json_each(:also))"
    rows = session.db.execute(
        f"""SELECT coalesce(text_key, content_hash), content_hash, model,
            verdict NOT NULL OR gaps.item IS NULL, iif(at > :cutoff, verdict, NULL),
            coalesce(at, 0), answered_by, :index
        FROM cards CROSS JOIN items ON items.key = cards.item
        LEFT JOIN verdicts ON verdicts.judge = :judge AND verdicts.repeat = 1
            AND verdicts.item = cards.item
        LEFT JOIN metric_gaps AS gaps ON gaps.judge = :judge AND gaps.item = cards.item
        WHERE +rubric = :rubric
            AND (cards.key IN (SELECT card FROM answers) {further if also else ""})
        ORDER BY place""",
        {
            "rubric": stored.key,
            "judge": judge and judge.key,
            "cutoff": verdict_cutoff(stored),
            "index": index,
            "also": to_json(list(also)),
        },
    )
    return list(starmap(AnsweredCard, rows))


def unlabelled_verdicts(
    session: Session, stored: StoredRubric, judge: StoredJudge
) -> tuple[int, int]:
    """The judge's fails, and its other verdicts, on the cards that have no ordinary label."""
    fails, total = session.db.execute(
        """SELECT total(verdict = 'fail'), count(*) FROM cards
        CROSS JOIN verdicts ON judge = ? AND repeat = 1 AND verdicts.item = cards.item
        WHERE +rubric = ? AND wanted > 0 AND NOT EXISTS (
            SELECT 1 FROM answers
            WHERE card = cards.key AND label NOT NULL AND queue IN ('sample', 'resolve')
        )""",
        [judge.key, stored.key],
    ).fetchone()
    return int(fails), total - int(fails)


def text_keys(session: Session, stored: StoredRubric) -> dict[str, str]:
    """The text key of each answered card, by content hash, where the two differ."""
    rows = session.db.execute(
        """SELECT content_hash, text_key FROM answers CROSS JOIN cards ON key = card
        WHERE rubric = ? AND text_key NOT NULL""",
        [stored.key],
    )
    return dict(rows)


def last_label(session: Session) -> str | None:
    """The UUID of the label event that was stored last. It changes whenever a label does."""
    row = session.db.execute("SELECT uuid FROM labels ORDER BY key DESC LIMIT 1").fetchone()
    return row[0] if row else None
