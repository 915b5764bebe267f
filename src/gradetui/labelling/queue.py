"""Which card a reviewer gets next, across rubrics and sessions that others may be grading too."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from gradetui.errors import StoreError
from gradetui.model.items import Shown
from gradetui.model.labels import NotedLabel, Queue, reviewer_key
from gradetui.store.cards import shown_content
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session

K = TypeVar("K")
T = TypeVar("T")
CLAIM_SECONDS = 300
ASSIGNMENT_SECONDS = 14 * 86_400  # for which a pack's items are kept from other people
_BRIEF_MILLISECONDS = 250

# These stand in a query on `cards`. `abs` lets a time from a clock that runs ahead run out too.
_ANSWER = "SELECT 1 FROM answers WHERE answers.card = cards.key AND label NOT NULL"
NOT_ANSWERED_BY_ME = f"NOT EXISTS ({_ANSWER} AND reviewer_key = :me)"
_CLAIMS = f"""SELECT count(*) FROM claims WHERE claims.rubric = :rubric AND queue = :queue
    AND card = cards.key AND reviewer_key != :me AND abs(:now - at) < {CLAIM_SECONDS}"""
LABELS_OUT_IN_PACKS = f"""SELECT count(*) FROM assignments WHERE assignments.card = cards.key
    AND assignments.reviewer_key != :me AND abs(:now - assignments.at) < {ASSIGNMENT_SECONDS}
    AND NOT EXISTS ({_ANSWER} AND answers.reviewer_key = assignments.reviewer_key)"""
_ANSWERED = "answers CROSS JOIN cards ON cards.key = card WHERE rubric = :rubric AND label NOT NULL"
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
        query = f"""SELECT key, content_hash, item, coalesce(text_key, content_hash) AS text
            FROM cards {"" if indexed else "NOT INDEXED"}
            WHERE rubric = :rubric AND item NOT NULL AND {condition}"""
        return [SessionCard(self, *row) for row in self.rows(query, **values)]

    def with_content(self, content_hash: str) -> list["SessionCard"]:
        return self.where("content_hash = :content_hash", indexed=True, content_hash=content_hash)

    def is_familiar_to(self, reviewer: str) -> bool:
        """Whether they have answered this question here, or practised on its examples."""
        query = f"""SELECT 1 FROM trainings WHERE rubric = :rubric AND reviewer_key = :me
            UNION ALL SELECT 1 FROM {_ANSWERED} AND reviewer_key = :me LIMIT 1"""
        return bool(self.rows(query, me=reviewer_key(reviewer)))

    def mark_practised(self, reviewer: str) -> None:
        insert = "INSERT OR IGNORE INTO trainings VALUES (:rubric, :me)"
        with self.session.write():
            self.rows(insert, me=reviewer_key(reviewer))

    def usually_has_context(self) -> bool:
        """Whether the rubric shows a context, and one of the session's first items has one."""
        query = "SELECT 1 FROM (SELECT context FROM item_texts LIMIT 50) WHERE context NOT NULL"
        return "context" in self.rubric.show and bool(self.rows(query))


class SessionCard(NamedTuple):
    source: RubricCards
    row: int  # its key in the session's table of cards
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

    is_sample = False

    def __init__(self, sources: Sequence[RubricCards], queue: Queue, reviewer: str) -> None:
        self.sources, self.queue, self.reviewer = sources, queue, reviewer
        self.sessions = {source.session for source in sources}
        self.by_wording = grouped(sources, lambda source: source.wording)
        self.satisfied: set[str] = set()  # wordings with enough labels, which wait for the others
        self.skipped: set[str] = set()  # of chosen cards
        # These queues ask about texts that have answers already, which must not show or close it.
        since = time.time() if queue in ("second-look", "spot-check") else 0
        self._values = {"queue": queue, "me": reviewer_key(reviewer), "since": since}

    @abstractmethod
    def first_free(
        self, after: str = "", besides: str = "", even_if_claimed: bool = False
    ) -> SessionCard | None:
        """`after` is the card that was answered last. `besides` is one to leave out."""

    @abstractmethod
    def count_left(self) -> int:
        """Cards that this reviewer could still answer, claimed or not."""

    @contextmanager
    def read(self) -> Iterator[None]:
        with ExitStack() as stack:
            for session in self.sessions:
                stack.enter_context(session.read())
            yield

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """For upkeep that can wait: it is dropped if a file is locked or cannot be written."""
        with ExitStack() as stack, suppress(StoreError):
            for session in self.sessions:
                [(usual,)] = session.db.execute("PRAGMA busy_timeout")
                stack.callback(session.db.execute, f"PRAGMA busy_timeout = {usual}")
                session.db.execute(f"PRAGMA busy_timeout = {_BRIEF_MILLISECONDS}")
            yield

    def copies(self, key: str) -> list[SessionCard]:
        """The card in each session that has it."""
        wording, _, content_hash = key.partition(" ")
        sources = self.by_wording.get(wording, [])
        return [card for source in sources for card in source.with_content(content_hash)]

    def given(self) -> dict[str, NotedLabel]:
        """The reviewer's answers, oldest first, so that their order tells no session apart."""
        # A card has one resolution, which is kept under no name.
        query = """SELECT answers.at, event, content_hash, answers.label, note FROM answers
            CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
            WHERE answers.queue = :queue AND answers.reviewer_key IN (:me, '')
            AND answers.at >= :since AND answers.label NOT NULL AND labels.reviewer_key = :me
            AND rubric = :rubric AND item NOT NULL"""
        answers = sorted(
            (at, event, f"{source.wording} {content_hash}", NotedLabel(*given))
            for source in self.sources
            for at, event, content_hash, *given in source.rows(query, **self._values)
        )
        return {key: given for _, _, key, given in answers}

    def claim(self, key: str) -> None:
        """Hold this card in place of any other. With no key, hold none."""
        release = f"DELETE FROM claims WHERE rubric = :rubric AND {_MINE}"
        with write_all(self.sessions):
            for source in self.sources:
                source.rows(release, **self._values)
            for card in self.copies(key):
                self._rows(card, "INSERT INTO claims VALUES (:rubric, :queue, :me, :card, :now)")

    def draft(self, card: SessionCard) -> str:
        """The note that this reviewer wrote on a card without answering it."""
        query = f"SELECT note FROM note_drafts WHERE card = :card AND {_MINE}"
        return "".join(note for (note,) in self._rows(card, query))

    def set_draft(self, card: SessionCard, note: str) -> None:
        keep = "INSERT OR REPLACE INTO note_drafts VALUES (:card, :queue, :me, :note)"
        drop = f"DELETE FROM note_drafts WHERE card = :card AND {_MINE}"
        with card.source.session.write():
            self._rows(card, keep if note else drop, note=note)

    def _rows(self, card: SessionCard, query: str, **values: object) -> list[Any]:
        return card.source.rows(query, card=card.row, **self._values, **values)


class SampleDeck(Deck):
    """Every card that wants a label, in the seeded order. An item's questions come together."""

    is_sample = True

    def first_free(
        self, after: str = "", besides: str = "", even_if_claimed: bool = False
    ) -> SessionCard | None:
        for source, condition in self._places_to_look(after):
            query = f"""wanted > 0 AND {condition} AND {NOT_ANSWERED_BY_ME}
                AND (:anyway OR wanted > ({_CLAIMS}))
                AND '{source.wording} ' || content_hash != :besides ORDER BY place LIMIT 1"""
            values = self._values | {"anyway": even_if_claimed, "besides": besides}
            if cards := source.where(query, indexed=True, **values):
                return cards[0]
        return None

    def _places_to_look(self, after: str) -> Iterator[tuple[RubricCards, str]]:
        """Each a rubric's cards with a condition on them, the most wanted first."""
        wordings = list(self.by_wording)
        lacking = [wording for wording in wordings if wording not in self.satisfied] or wordings
        for last in self.copies(after) if len(lacking) > 1 else ():
            of_item = f"SELECT card FROM item_cards WHERE rubric = :rubric AND item = {last.item}"
            for source in self.sources:
                if source.session is last.source.session and source.wording in lacking:
                    yield source, f"key = ({of_item})"
        for wording in dict.fromkeys([*lacking, *wordings]):
            for source in self._in_dealing_order(self.by_wording[wording]):
                yield source, f"(:anyway OR wanted > ({_CLAIMS}) + ({LABELS_OUT_IN_PACKS}))"
                yield source, "true"

    def count_left(self) -> int:
        return sum(map(self._count_left, self.sources))

    def _count_left(self, source: RubricCards) -> int:
        query = f"""SELECT (SELECT count(*) FROM cards WHERE rubric = :rubric AND wanted > 0)
            - count(DISTINCT card) FROM {_ANSWERED} AND reviewer_key = :me AND wanted > 0"""
        return int(source.rows(query, **self._values)[0][0])

    def _in_dealing_order(self, sources: list[RubricCards]) -> list[RubricCards]:
        """A random session first, which is the same until the reviewer answers.

        A session's chance is capped by the labels that calibration still needs from it. So a few
        known failures are spread over the first labels, and are not lost among thousands of items.
        """
        if len(sources) == 1:
            return sources
        query = f"SELECT count(*) FROM {_ANSWERED} AND {_MINE}"
        needed = sources[0].rubric.calibration.min_labels
        counts = [source.rows(query, **self._values)[0][0] for source in sources]
        weights = [
            min(self._count_left(source), max(needed - count, needed // 10))
            for source, count in zip(sources, counts, strict=True)
        ]
        chance = random.Random(f"{sources[0].session.settings.seed} {sum(counts)}")
        return [*chance.choices(sources, weights), *sources] if any(weights) else sources


class ChosenDeck(Deck):
    """Only these cards, in this order, except that an item's questions come together."""

    def __init__(
        self, sources: Sequence[RubricCards], queue: Queue, name: str, cards: Iterable[SessionCard]
    ) -> None:
        super().__init__(sources, queue, name)
        by_item = grouped(cards, lambda card: card.item_identity)
        self._cards = {card.key: card for together in by_item.values() for card in together}

    def given(self) -> dict[str, NotedLabel]:
        return {key: given for key, given in super().given().items() if key in self._cards}

    def first_free(
        self, after: str = "", besides: str = "", even_if_claimed: bool = False
    ) -> SessionCard | None:
        is_free = f"SELECT 1 FROM cards WHERE key = :card AND max(wanted, 1) > ({_CLAIMS})"
        cards = (card for card in self.unanswered() if card.key != besides)
        return next((card for card in cards if even_if_claimed or self._rows(card, is_free)), None)

    def count_left(self) -> int:
        return len(self.unanswered())

    def unanswered(self) -> list[SessionCard]:
        is_done = "queue = :queue AND at >= :since"
        if self.queue in ("sample", "disputed"):
            is_done = "wanted = 0 OR reviewer_key = :me"
        query = f"SELECT content_hash FROM {_ANSWERED} AND ({is_done})"
        done = self.skipped | {
            f"{source.wording} {content_hash}"
            for source in self.sources
            for (content_hash,) in source.rows(query, **self._values)
        }
        return [card for key, card in self._cards.items() if key not in done]


def grouped(entries: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups


@contextmanager
def write_all(sessions: Iterable[Session]) -> Iterator[None]:
    """Everyone locks the files in one order, so that two people cannot wait for each other."""
    with ExitStack() as stack:
        for session in sorted(sessions, key=lambda session: session.settings.uuid):
            stack.enter_context(session.write())
        yield
