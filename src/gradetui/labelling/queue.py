"""Which card a reviewer gets next, on the screen or in a pack."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Literal

from gradetui.errors import StoreError
from gradetui.model.labels import Given, Queue, reviewer_key
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session

# Which cards go into a pack, and which are already out in one.

ASSIGNMENT_DAYS = 14

# Why a card is packed; `pack --json` prints these words. needed: no other pack will bring the
# label that it lacks. lent: it is in other people's packs. labelled: it lacks no label.
Need = Literal["needed", "lent", "labelled"]

_ANSWERED = """SELECT 1 FROM answers WHERE answers.card = cards.key AND queue = 'sample'
    AND label NOT NULL AND answers.reviewer_key"""
# How many labels other people's packs will bring for a row of `cards`. Takes :me and :now.
LABELS_OUT_IN_PACKS = f"""SELECT count(*) FROM assignments WHERE assignments.card = cards.key
    AND assignments.reviewer_key != :me
    AND abs(:now - assignments.at) < {ASSIGNMENT_DAYS * 86_400}
    AND NOT EXISTS ({_ANSWERED} = assignments.reviewer_key)"""
_HAS_NEED: dict[Need, str] = {
    "needed": f"wanted > 0 AND wanted > ({LABELS_OUT_IN_PACKS})",
    "lent": "wanted > 0",
    "labelled": "item NOT NULL",
}


def cards_to_assign(session_rubric: SessionRubric, reviewer: str, need: Need) -> list[str]:
    """Content that this reviewer has not answered, in the seeded order, with this need or more."""
    rows = session_rubric.db.execute(
        f"""SELECT content_hash FROM cards WHERE rubric = :rubric AND {_HAS_NEED[need]}
        AND NOT EXISTS ({_ANSWERED} = :me) ORDER BY place""",
        {"rubric": session_rubric.key, "me": reviewer_key(reviewer), "now": time.time()},
    )
    return [content_hash for (content_hash,) in rows]


def assign_cards(
    session_rubric: SessionRubric, reviewer: str, content_hashes: Iterable[str]
) -> None:
    """Record these cards as the reviewer's pack, in place of their earlier one."""
    me, now = reviewer_key(reviewer), time.time()
    with session_rubric.session.write():
        session_rubric.db.execute(
            """DELETE FROM assignments WHERE reviewer_key = ?
            AND (SELECT rubric FROM cards WHERE key = card) = ?""",
            [me, session_rubric.key],
        )
        session_rubric.db.executemany(
            """INSERT INTO assignments SELECT key, ?, ? FROM cards
            WHERE rubric = ? AND content_hash = ?""",
            [(me, now, session_rubric.key, content_hash) for content_hash in content_hashes],
        )


# Which card a reviewer gets next, when several share a session.

CLAIM_SECONDS = 300
_BRIEF_MILLISECONDS = 250

_MINE = "rubric = :rubric AND queue = :queue AND reviewer_key = :me"
_CURRENT = (
    "SELECT count(*) FROM answers WHERE card = cards.key AND queue = :queue AND label NOT NULL"
)
_CARD = "SELECT key FROM cards WHERE rubric = :rubric AND content_hash = :content_hash"
_MY_DRAFT = f"card = ({_CARD}) AND queue = :queue AND reviewer_key = :me"
_UNANSWERED = f"NOT ({_CURRENT} AND reviewer_key = :voter)"
# `abs`, so that a claim from a machine whose clock runs ahead runs out too.
_CLAIMED = f"""SELECT count(*) FROM claims WHERE claims.rubric = :rubric AND queue = :queue
    AND card = cards.key AND reviewer_key != :me AND abs(:now - at) < {CLAIM_SECONDS}"""


class CardQueue:
    """One reviewer's view of the cards that want a label, in the seeded order."""

    def __init__(self, session_rubric: SessionRubric, queue: Queue, reviewer: str) -> None:
        self.session, self.session_rubric, self.queue, self.reviewer = (
            session_rubric.session,
            session_rubric,
            queue,
            reviewer,
        )
        me = reviewer_key(reviewer)
        voter = "" if queue == "resolve" else me
        self._names = {"rubric": session_rubric.key, "queue": queue, "me": me, "voter": voter}

    def _rows(self, query: str, **values: object) -> list[Any]:
        return self.session.db.execute(query, self._names | values).fetchall()

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """For upkeep that can wait: it is dropped if the file is locked or cannot be written."""
        [(usual,)] = self._rows("PRAGMA busy_timeout")
        self._rows(f"PRAGMA busy_timeout = {_BRIEF_MILLISECONDS}")
        try:
            with suppress(StoreError):
                yield
        finally:
            self._rows(f"PRAGMA busy_timeout = {usual}")

    def first_free(self, *, even_if_claimed: bool = False, besides: str = "") -> str | None:
        """The next card's content hash. Cards that are out in a pack come last."""
        for in_packs in (LABELS_OUT_IN_PACKS, 0):
            rows = self._rows(
                f"""SELECT content_hash FROM cards WHERE rubric = :rubric AND wanted > 0
                AND {_UNANSWERED} AND (:anyway OR wanted > ({_CLAIMED}) + ({in_packs}))
                AND content_hash != :besides ORDER BY place LIMIT 1""",
                besides=besides,
                now=time.time(),
                anyway=even_if_claimed,
            )
            if rows:
                return str(rows[0][0])
        return None

    def count_left(self) -> int:
        """Cards that this reviewer could still label, claimed or not."""
        [(left,)] = self._rows(
            """SELECT (SELECT count(*) FROM cards WHERE rubric = :rubric AND wanted > 0) - count(*)
            FROM answers CROSS JOIN cards ON cards.key = card
            WHERE queue = :queue AND reviewer_key = :voter AND label NOT NULL
            AND rubric = :rubric AND wanted > 0"""
        )
        return int(left)

    def given(self) -> dict[str, Given]:
        """This reviewer's current answers by content hash, oldest first."""
        return {content_hash: given for _, content_hash, given in self.timed_answers()}

    def timed_answers(self) -> list[tuple[float, str, Given]]:
        rows = self._rows(
            """SELECT answers.at, content_hash, answers.label, note FROM answers
            CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
            WHERE answers.queue = :queue AND answers.reviewer_key = :voter
            AND answers.label NOT NULL AND labels.reviewer_key = :me
            AND rubric = :rubric AND item NOT NULL ORDER BY answers.at, event"""
        )
        return [(at, content_hash, Given(label, note)) for at, content_hash, label, note in rows]

    def claim(self, content_hash: str | None) -> None:
        """Hold this card in place of any other, or none."""
        with self.session.write():
            if content_hash is None:
                self._rows(f"DELETE FROM claims WHERE {_MINE}")
            self._rows(
                """INSERT OR REPLACE INTO claims SELECT rubric, :queue, :me, key, :now FROM cards
                WHERE rubric = :rubric AND content_hash = :content_hash""",
                content_hash=content_hash,
                now=time.time(),
            )

    def usually_has_context(self) -> bool:
        """Whether the rubric shows a context, and one of the session's first items has one."""
        query = "SELECT 1 FROM (SELECT context FROM item_texts LIMIT 50) WHERE context NOT NULL"
        return "context" in self.session_rubric.rubric.show and bool(self._rows(f"{query} LIMIT 1"))

    def has_card(self, content_hash: str) -> bool:
        return bool(self._rows(f"{_CARD} AND item NOT NULL", content_hash=content_hash))

    def draft(self, content_hash: str) -> str:
        """The note that this reviewer wrote on a card without answering it."""
        query = f"SELECT note FROM note_drafts WHERE {_MY_DRAFT}"
        return "".join(note for (note,) in self._rows(query, content_hash=content_hash))

    def set_draft(self, content_hash: str, note: str) -> None:
        keep = f"INSERT OR REPLACE INTO note_drafts VALUES (({_CARD}), :queue, :me, :note)"
        drop = f"DELETE FROM note_drafts WHERE {_MY_DRAFT}"
        with self.session.write():
            self._rows(keep if note else drop, content_hash=content_hash, note=note)

    def is_trained(self) -> bool:
        return bool(
            self._rows("SELECT 1 FROM trainings WHERE rubric = :rubric AND reviewer_key = :me")
        )

    def mark_trained(self) -> None:
        with self.session.write():
            self._rows("INSERT OR IGNORE INTO trainings VALUES (:rubric, :me)")


class ChosenCardQueue(CardQueue):
    """Only the cards that the caller lists, in the caller's order."""

    def __init__(
        self,
        session_rubric: SessionRubric,
        queue: Queue,
        reviewer: str,
        content_hashes: Sequence[str],
    ) -> None:
        super().__init__(session_rubric, queue, reviewer)
        self._content_hashes = dict.fromkeys(content_hashes)
        self._reviews = 1 if queue == "resolve" else session_rubric.session.settings.reviews

    def drop(self, content_hash: str) -> None:
        self._content_hashes.pop(content_hash, None)

    def _closed(self) -> set[str]:
        rows = self._rows(
            """SELECT content_hash FROM answers CROSS JOIN cards ON cards.key = card
            WHERE queue = :queue AND label NOT NULL AND rubric = :rubric
            GROUP BY card HAVING count(*) >= :reviews OR max(reviewer_key = :voter)""",
            reviews=self._reviews,
        )
        return {content_hash for (content_hash,) in rows}

    def first_free(self, *, even_if_claimed: bool = False, besides: str = "") -> str | None:
        closed = self._closed() | {besides}
        query = f"""SELECT 1 FROM cards WHERE rubric = :rubric AND content_hash = :content_hash
            AND (:anyway OR :reviews > ({_CURRENT}) + ({_CLAIMED}))"""
        values = {"now": time.time(), "anyway": even_if_claimed, "reviews": self._reviews}
        for content_hash in self._content_hashes:
            if content_hash not in closed and self._rows(
                query, content_hash=content_hash, **values
            ):
                return content_hash
        return None

    def count_left(self) -> int:
        return len(self._content_hashes) - sum(
            content_hash in self._content_hashes for content_hash in self._closed()
        )

    def timed_answers(self) -> list[tuple[float, str, Given]]:
        return [entry for entry in super().timed_answers() if entry[1] in self._content_hashes]


def sample_answers(session_rubric: SessionRubric, content_hash: str) -> list[Given]:
    """What reviewers said of a card, sorted so that neither names nor timing can be told."""
    rows = session_rubric.db.execute(
        """SELECT answers.label, note FROM cards
        JOIN answers ON answers.card = cards.key JOIN labels ON labels.key = event
        WHERE rubric = ? AND content_hash = ? AND answers.queue = 'sample'
        AND answers.label NOT NULL ORDER BY 1, 2""",
        [session_rubric.key, content_hash],
    )
    return [Given(*row) for row in rows]


def cards_done(session: Session) -> tuple[int, int]:
    """How many cards have every label that they want, and how many there are."""
    done, cards = session.db.execute(
        """SELECT total(cards - (SELECT count(*) FROM cards WHERE rubric = rubrics.key
            AND wanted > 0)), total(cards) FROM rubrics WHERE active"""
    ).fetchone()
    return int(done), int(cards)


# One reviewer's queues in one or more sessions, dealt from as if they were one.


class MixedQueues:
    def __init__(self, pools: Sequence[CardQueue]) -> None:
        self.pools = pools
        # Everyone locks the files in one order, so that two reviewers cannot wait for each other.
        self._in_lock_order = sorted(pools, key=lambda pool: pool.session.settings.uuid)

    def write(self) -> AbstractContextManager[None]:
        return _all_of(pool.session.write() for pool in self._in_lock_order)

    def read(self) -> AbstractContextManager[None]:
        return _all_of(pool.session.read() for pool in self._in_lock_order)

    def briefly(self) -> AbstractContextManager[None]:
        """For upkeep, which is dropped if a file is locked or cannot be written."""
        return _all_of(pool.briefly() for pool in self.pools)

    def with_card(self, content_hash: str) -> list[CardQueue]:
        """The queues that have this card. The same text may be in several sessions."""
        if len(self.pools) == 1:
            return list(self.pools)
        return [pool for pool in self.pools if pool.has_card(content_hash)]

    def given(self) -> dict[str, Given]:
        """The reviewer's answers, oldest first, so that their order tells no session apart."""
        timed = [entry for pool in self.pools for entry in pool.timed_answers()]
        return {key: given for _, key, given in sorted(timed, key=lambda entry: entry[0])}

    def count_left(self) -> int:
        return sum(pool.count_left() for pool in self.pools)

    def claim(self, content_hash: str | None) -> None:
        holders = self.with_card(content_hash) if content_hash else []
        for pool in self.pools:
            pool.claim(content_hash if pool in holders else None)

    def first_free(self, *, even_if_claimed: bool = False, besides: str = "") -> str | None:
        for pool in self._in_dealing_order():
            if found := pool.first_free(even_if_claimed=even_if_claimed, besides=besides):
                return found
        return None

    def _in_dealing_order(self) -> Sequence[CardQueue]:
        """A random session first, which is the same until the reviewer answers.

        A session's chance is capped by the labels that calibration still needs from it. So a few
        known failures are spread over the first labels, and are not lost among thousands of items.
        """
        if len(self.pools) == 1:
            return self.pools
        needed = self.pools[0].session_rubric.rubric.calibration.min_labels
        counts = [len(pool.given()) for pool in self.pools]
        weights = [
            min(pool.count_left(), max(needed - count, needed // 10))
            for pool, count in zip(self.pools, counts, strict=True)
        ]
        if not any(weights):
            return self.pools
        chance = random.Random(f"{self.pools[0].session.settings.seed} {sum(counts)}")
        return [*chance.choices(self.pools, weights), *self.pools]


@contextmanager
def _all_of(managers: Iterable[AbstractContextManager[object]]) -> Iterator[None]:
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        yield
