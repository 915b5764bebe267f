"""Which card a reviewer gets next, across rubrics and sessions that others may be grading too."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Literal, NamedTuple

from gradetui.errors import StoreError
from gradetui.model.items import Shown
from gradetui.model.labels import NotedLabel, Queue, reviewer_key
from gradetui.store.cards import shown_content
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session

CLAIM_SECONDS = 300
ASSIGNMENT_SECONDS = 14 * 86_400  # for which a pack's items are kept from other people
_BRIEF_MILLISECONDS = 250

# Why a card is packed; `pack --json` prints these words. needed: no other pack will bring the
# label that it lacks. lent: it is in other people's packs. labelled: it lacks no label.
Need = Literal["needed", "lent", "labelled"]

# These stand in a query on `cards`. `abs` lets a time from a clock that runs ahead run out too.
_ANSWER = "SELECT 1 FROM answers WHERE answers.card = cards.key AND label NOT NULL"
_NOT_ANSWERED_BY_ME = f"NOT EXISTS ({_ANSWER} AND reviewer_key = :me)"
_CLAIMS = f"""SELECT count(*) FROM claims WHERE claims.rubric = :rubric AND queue = :queue
    AND card = cards.key AND reviewer_key != :me AND abs(:now - at) < {CLAIM_SECONDS}"""
_LABELS_OUT_IN_PACKS = f"""SELECT count(*) FROM assignments WHERE assignments.card = cards.key
    AND assignments.reviewer_key != :me AND abs(:now - assignments.at) < {ASSIGNMENT_SECONDS}
    AND NOT EXISTS ({_ANSWER} AND answers.reviewer_key = assignments.reviewer_key)"""
_HAS_NEED: dict[Need, str] = {
    "needed": f"wanted > 0 AND wanted > ({_LABELS_OUT_IN_PACKS})",
    "lent": "wanted > 0",
    "labelled": "true",
}
_CARD = "SELECT key FROM cards WHERE rubric = :rubric AND content_hash = :content_hash"
_MINE = "queue = :queue AND reviewer_key = :me"


class RubricCards:
    """The cards of one rubric in one session."""

    def __init__(self, session_rubric: SessionRubric) -> None:
        self.session_rubric = session_rubric
        self.session, self.rubric = session_rubric.session, session_rubric.rubric
        self.wording = self.rubric.wording_key

    def rows(self, query: str, **values: object) -> list[Any]:
        values |= {"rubric": self.session_rubric.key, "now": time.time()}
        return self.session.db.execute(query, values).fetchall()

    def where(
        self, condition: str = "true", *, indexed: bool = False, **values: object
    ) -> list["SessionCard"]:
        """`indexed` is for finding a few. Many are found sooner by reading the whole table."""
        query = f"""SELECT content_hash, item, coalesce(text_key, content_hash)
            FROM cards {"" if indexed else "NOT INDEXED"}
            WHERE rubric = :rubric AND item NOT NULL AND {condition}"""
        return [SessionCard(self, *row) for row in self.rows(query, **values)]

    def count(self) -> int:
        return int(self.rows("SELECT cards FROM rubrics WHERE key = :rubric")[0][0])

    def with_content(self, content_hash: str) -> list["SessionCard"]:
        return self.where("content_hash = :content_hash", indexed=True, content_hash=content_hash)

    def in_order(self) -> list["SessionCard"]:
        return self.where("true ORDER BY place")

    def to_pack(self, reviewer: str, need: Need) -> list["SessionCard"]:
        """Those with this need or more that the reviewer has not answered, in the seeded order."""
        condition = f"{_HAS_NEED[need]} AND {_NOT_ANSWERED_BY_ME} ORDER BY place"
        return self.where(condition, me=reviewer_key(reviewer))

    def assign(self, reviewer: str, content_hashes: Iterable[str]) -> None:
        """Record these cards as the reviewer's pack, in place of their earlier one."""
        me = reviewer_key(reviewer)
        self.rows(
            """DELETE FROM assignments WHERE reviewer_key = :me
            AND (SELECT rubric FROM cards WHERE key = card) = :rubric""",
            me=me,
        )
        for content_hash in content_hashes:
            insert = f"INSERT INTO assignments VALUES (({_CARD}), :me, :now)"
            self.rows(insert, me=me, content_hash=content_hash)

    def is_familiar_to(self, reviewer: str) -> bool:
        """Whether they have answered this question here, or practised on its examples."""
        query = """SELECT 1 FROM trainings WHERE rubric = :rubric AND reviewer_key = :me
            UNION ALL SELECT 1 FROM answers CROSS JOIN cards ON cards.key = card
            WHERE rubric = :rubric AND reviewer_key = :me AND label NOT NULL LIMIT 1"""
        return bool(self.rows(query, me=reviewer_key(reviewer)))

    def mark_practised(self, reviewer: str) -> None:
        insert = "INSERT OR IGNORE INTO trainings VALUES (:rubric, :me)"
        with self.session.write():
            self.rows(insert, me=reviewer_key(reviewer))

    def usually_has_context(self) -> bool:
        """Whether the rubric shows a context, and one of the session's first items has one."""
        query = "SELECT 1 FROM (SELECT context FROM item_texts LIMIT 50) WHERE context NOT NULL"
        return "context" in self.rubric.show and bool(self.rows(f"{query} LIMIT 1"))


class SessionCard(NamedTuple):
    source: RubricCards
    content_hash: str
    item: int  # the key of the first item with this content
    text: str

    @property
    def key(self) -> str:
        """The same for this question about this content in any session."""
        return f"{self.source.wording} {self.content_hash}"

    @property
    def item_identity(self) -> tuple[Session, int]:
        return self.source.session, self.item

    def shown(self) -> Shown:
        return shown_content(self.source.session_rubric, self.content_hash)


class Deck(ABC):
    """The cards that one reviewer is dealt in one visit. Each is known by its key."""

    def __init__(self, sources: Sequence[RubricCards], queue: Queue, reviewer: str) -> None:
        self.sources, self.queue, self.reviewer = sources, queue, reviewer
        self.sessions = [*dict.fromkeys(source.session for source in sources)]
        me = reviewer_key(reviewer)
        # A card has one resolution, which is kept under no name.
        voter = "" if queue == "resolve" else me
        # These queues ask about texts that have answers already, which must not show or close it.
        since = time.time() if queue in ("second-look", "spot-check") else 0
        self._values = {"queue": queue, "me": me, "voter": voter, "since": since}

    @abstractmethod
    def first_free(
        self, *, after: str | None, besides: str = "", even_if_claimed: bool = False
    ) -> SessionCard | None:
        """The card to deal, where `after` is the one that was answered last."""

    @abstractmethod
    def count_left(self) -> int:
        """Cards that this reviewer could still answer, claimed or not."""

    def write(self) -> AbstractContextManager[None]:
        return write_all(self.sessions)

    def read(self) -> AbstractContextManager[None]:
        return _all_of(session.read() for session in self.sessions)

    def briefly(self) -> AbstractContextManager[None]:
        """For upkeep that can wait: it is dropped if a file is locked or cannot be written."""
        return _all_of(map(_briefly, self.sessions))

    def copies(self, key: str) -> list[SessionCard]:
        """The card in each session that has it."""
        wording, content_hash = key.split()
        return [
            card
            for source in self.sources
            if source.wording == wording
            for card in source.with_content(content_hash)
        ]

    def given(self) -> dict[str, NotedLabel]:
        """The reviewer's answers, oldest first, so that their order tells no session apart."""
        query = """SELECT answers.at, event, content_hash, answers.label, note FROM answers
            CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
            WHERE answers.queue = :queue AND answers.reviewer_key = :voter AND answers.at >= :since
            AND answers.label NOT NULL AND labels.reviewer_key = :me
            AND rubric = :rubric AND item NOT NULL"""
        answers = sorted(
            (at, event, f"{source.wording} {content_hash}", NotedLabel(*given))
            for source in self.sources
            for at, event, content_hash, *given in source.rows(query, **self._values)
        )
        return {key: given for _, _, key, given in answers}

    def claim(self, key: str | None) -> None:
        """Hold this card in place of any other, or none."""
        hold = f"INSERT INTO claims VALUES (:rubric, :queue, :me, ({_CARD}), :now)"
        with self.write():
            for source in self.sources:
                source.rows(
                    f"DELETE FROM claims WHERE rubric = :rubric AND {_MINE}", **self._values
                )
            for card in self.copies(key) if key else ():
                self._card_rows(card, hold)

    def draft(self, card: SessionCard) -> str:
        """The note that this reviewer wrote on a card without answering it."""
        query = f"SELECT note FROM note_drafts WHERE card = ({_CARD}) AND {_MINE}"
        return "".join(note for (note,) in self._card_rows(card, query))

    def set_draft(self, card: SessionCard, note: str) -> None:
        keep = f"INSERT OR REPLACE INTO note_drafts VALUES (({_CARD}), :queue, :me, :note)"
        drop = f"DELETE FROM note_drafts WHERE card = ({_CARD}) AND {_MINE}"
        with self.write():
            self._card_rows(card, keep if note else drop, note=note)

    def _card_rows(self, card: SessionCard, query: str, **values: object) -> list[Any]:
        return card.source.rows(query, content_hash=card.content_hash, **self._values, **values)


class SampleDeck(Deck):
    """Every card that wants a label, in the seeded order. An item's questions come together."""

    satisfied: Collection[str] = ()  # wordings with enough labels, which wait for the others

    def first_free(
        self, *, after: str | None, besides: str = "", even_if_claimed: bool = False
    ) -> SessionCard | None:
        def first(source: RubricCards, condition: str) -> list[SessionCard]:
            return source.where(
                f"""wanted > 0 AND {condition} AND {_NOT_ANSWERED_BY_ME}
                AND (:anyway OR wanted > ({_CLAIMS})) AND :wording || content_hash != :besides
                ORDER BY place LIMIT 1""",
                indexed=True,
                anyway=even_if_claimed,
                wording=f"{source.wording} ",
                besides=besides,
                **self._values,
            )

        wordings = [*dict.fromkeys(source.wording for source in self.sources)]
        lacking = [wording for wording in wordings if wording not in self.satisfied] or wordings
        for last in self.copies(after) if after and len(lacking) > 1 else ():
            same_item = f"""key = (SELECT card FROM item_cards
                WHERE item_cards.rubric = :rubric AND item_cards.item = {last.item})"""
            for source in self.sources:
                is_beside = source.session is last.source.session and source.wording in lacking
                if is_beside and (cards := first(source, same_item)):
                    return cards[0]
        in_no_pack = f"(:anyway OR wanted > ({_CLAIMS}) + ({_LABELS_OUT_IN_PACKS}))"
        for wording in dict.fromkeys([*lacking, *wordings]):
            for source in self._in_dealing_order(wording):
                if cards := first(source, in_no_pack) or first(source, "true"):
                    return cards[0]
        return None

    def count_left(self) -> int:
        return sum(map(self._count_left, self.sources))

    def _count_left(self, source: RubricCards) -> int:
        query = """SELECT (SELECT count(*) FROM cards WHERE rubric = :rubric AND wanted > 0)
            - count(DISTINCT card) FROM answers CROSS JOIN cards ON cards.key = card
            WHERE reviewer_key = :me AND label NOT NULL AND rubric = :rubric AND wanted > 0"""
        return int(source.rows(query, **self._values)[0][0])

    def _in_dealing_order(self, wording: str) -> list[RubricCards]:
        """A random session first, which is the same until the reviewer answers.

        A session's chance is capped by the labels that calibration still needs from it. So a few
        known failures are spread over the first labels, and are not lost among thousands of items.
        """
        sources = [source for source in self.sources if source.wording == wording]
        if len(sources) == 1:
            return sources
        query = f"""SELECT count(*) FROM answers CROSS JOIN cards ON cards.key = card
            WHERE rubric = :rubric AND {_MINE} AND label NOT NULL"""
        needed = sources[0].rubric.calibration.min_labels
        counts = [source.rows(query, **self._values)[0][0] for source in sources]
        weights = [
            min(self._count_left(source), max(needed - count, needed // 10))
            for source, count in zip(sources, counts, strict=True)
        ]
        if not any(weights):
            return sources
        chance = random.Random(f"{sources[0].session.settings.seed} {sum(counts)}")
        return [*chance.choices(sources, weights), *sources]


class ChosenDeck(Deck):
    """Only these cards, in this order, except that an item's questions come together."""

    def __init__(
        self,
        sources: Sequence[RubricCards],
        queue: Queue,
        reviewer: str,
        cards: Sequence[SessionCard],
    ) -> None:
        super().__init__(sources, queue, reviewer)
        by_item: dict[object, list[SessionCard]] = {}
        for card in cards:
            by_item.setdefault(card.item_identity, []).append(card)
        self._cards = {card.key: card for together in by_item.values() for card in together}

    def drop(self, key: str) -> None:
        self._cards.pop(key, None)

    def given(self) -> dict[str, NotedLabel]:
        return {key: given for key, given in super().given().items() if key in self._cards}

    def first_free(
        self, *, after: str | None, besides: str = "", even_if_claimed: bool = False
    ) -> SessionCard | None:
        query = f"SELECT 1 FROM cards WHERE key = ({_CARD}) AND max(wanted, 1) > ({_CLAIMS})"
        for card in self.unanswered():
            if card.key != besides and (even_if_claimed or self._card_rows(card, query)):
                return card
        return None

    def count_left(self) -> int:
        return len(self.unanswered())

    def unanswered(self) -> list[SessionCard]:
        if self.queue in ("sample", "disputed"):
            is_done = "wanted = 0 OR reviewer_key = :me"
        else:
            is_done = "queue = :queue AND at >= :since"
        query = f"""SELECT content_hash FROM answers CROSS JOIN cards ON cards.key = card
            WHERE label NOT NULL AND rubric = :rubric AND ({is_done})"""
        done = {
            f"{source.wording} {content_hash}"
            for source in self.sources
            for (content_hash,) in source.rows(query, **self._values)
        }
        return [card for key, card in self._cards.items() if key not in done]


def copies_by_wording(sources: Iterable[RubricCards]) -> dict[str, list[SessionRubric]]:
    """Each session's copy of each rubric."""
    copies: dict[str, list[SessionRubric]] = {}
    for source in sources:
        copies.setdefault(source.wording, []).append(source.session_rubric)
    return copies


def write_all(sessions: Iterable[Session]) -> AbstractContextManager[None]:
    """Everyone locks the files in one order, so that two people cannot wait for each other."""
    in_order = sorted(sessions, key=lambda session: session.settings.uuid)
    return _all_of(session.write() for session in in_order)


@contextmanager
def _briefly(session: Session) -> Iterator[None]:
    [(usual,)] = session.db.execute("PRAGMA busy_timeout")
    session.db.execute(f"PRAGMA busy_timeout = {_BRIEF_MILLISECONDS}")
    try:
        with suppress(StoreError):
            yield
    finally:
        session.db.execute(f"PRAGMA busy_timeout = {usual}")


@contextmanager
def _all_of(managers: Iterable[AbstractContextManager[object]]) -> Iterator[None]:
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        yield
