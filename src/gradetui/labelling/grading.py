"""One visit to the grading screen: who grades, and which cards under which rubrics."""

import getpass
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError, StoreError
from gradetui.labelling.queue import ChosenDeck, RubricCards, SampleDeck, SessionCard
from gradetui.labelling.rounds import Round
from gradetui.labelling.selection import cards_to_check, rubric_sources, split_cards
from gradetui.ledger.files import read_ledger
from gradetui.ledger.sessions import catch_up, open_sessions
from gradetui.model.labels import NotedLabel, Queue, reviewer_key
from gradetui.model.project import CALIBRATIONS
from gradetui.model.rubric import Rubric
from gradetui.model.text import visible
from gradetui.store.rubric_edits import earlier_answers, earlier_wordings
from gradetui.store.session import Session

LOCK_WAIT_SECONDS = 4.0  # the screen stands still for this long before it says "locked"
LONGEST_NAME = 80


class GradingSummary(Struct):
    reviewer: str | None  # None if they left before giving a name
    labelled: int  # their current labels, from earlier visits too
    added: int  # how many more that is than when they began
    left: int
    is_pack: bool
    lacking: int | None = None  # before a judge can be checked; None if all that are left count


class Grading:
    """Give one to `screens.run_grading`, which asks for the reviewer if there is none."""

    def __init__(
        self,
        sources: Sequence[RubricCards],
        queue: Queue,
        start_round: Callable[[str], Round],
        reviewer: str | None,
        *,
        reconfirm: bool = False,
    ) -> None:
        self._sources, self._session, self._start_round = sources, sources[0].session, start_round
        self.queue, self.reconfirm = queue, reconfirm
        self.round: Round | None = None
        self._labelled_before = 0
        packed_for = self._session.setting("pack_reviewer")
        self.is_pack = packed_for is not None
        if packed_for and reviewer and reviewer_key(reviewer) != reviewer_key(packed_for):
            raise InputError(
                f"this pack was made for {packed_for}, not for {reviewer}.",
                "Leave out --reviewer, or ask for a pack of your own.",
                file=self._session.path,
            )
        if (name := packed_for or reviewer) is not None:
            self._start(name)

    def known_reviewers(self) -> list[str]:
        """Who has graded in this project. The name last given from this account is first."""
        query = """SELECT reviewer, max(at) FROM labels WHERE source != 'ledger'
            GROUP BY reviewer_key ORDER BY 2 DESC"""
        with self._session.read():
            names = [self._session.setting(_name_setting(), "")]
            names += [name for name, _ in self._session.db.execute(query)]
        entries = read_ledger(self._session.project / CALIBRATIONS).entries
        names += [batch.reviewer for _, entry in entries for batch in entry.labels]
        spellings: dict[str, str] = {}
        for name in filter(None, names):
            spellings.setdefault(reviewer_key(name), name)
        spellings.pop("imported", None)  # whom an import with no names stands for
        return [*spellings.values()]

    def introduce(self, name: str) -> None:
        reviewer = self._start(name).reviewer
        with suppress(StoreError):  # only a convenience: the first label will tell of the fault
            self._session.set_settings(**{_name_setting(): reviewer})

    def rubrics_to_practise(self) -> list[Rubric]:
        """Those with examples, if the reviewer is new to them."""
        round = self.round
        if round is None or not round.left or self.reconfirm or self.queue == "resolve":
            return []
        with round.deck.read():
            familiar = {
                source.wording
                for source in self._sources
                if not source.rubric.examples or source.is_familiar_to(round.reviewer)
            }
        return [rubric for rubric in round.rubrics if rubric.wording_key not in familiar]

    def end_practice(self, rubric: Rubric) -> None:
        assert self.round
        source = next(source for source in self._sources if source.wording == rubric.wording_key)
        with self.round.deck.briefly():
            source.mark_practised(self.round.reviewer)

    def close(self) -> GradingSummary:
        """Give the open card back to the pool."""
        round = self.round
        if round is None:
            return GradingSummary(None, labelled=0, added=0, left=0, is_pack=self.is_pack)
        round.release()
        round.update_target()
        return GradingSummary(
            reviewer=round.reviewer,
            labelled=len(round.given),
            added=len(round.given) - self._labelled_before,
            left=round.left + round.skipped,
            is_pack=self.is_pack,
            lacking=round.wanted if round.target else None,
        )

    def _start(self, name: str) -> Round:
        self.round = self._start_round(checked_name(name))
        self._labelled_before = len(self.round.given)
        return self.round


def checked_name(typed: str, file: Path | None = None) -> str:
    name = " ".join(typed.split())
    if not 0 < len(name) <= LONGEST_NAME or visible(name) != name:
        raise InputError(
            f"a reviewer's name takes 1 to {LONGEST_NAME} characters that can be printed.",
            "Give the name that your team knows you by.",
            file=file,
        )
    return name


def _name_setting() -> str:
    try:
        return f"reviewer_at:{getpass.getuser()}"
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return "reviewer_at:"


def open_for_grading(*names: str | Path) -> AbstractContextManager[list[Session]]:
    return open_sessions(names, LOCK_WAIT_SECONDS)


def sample_grading(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    others: Sequence[Session] = (),
) -> Grading:
    """Every card that wants a label, in the seeded order."""
    sources = rubric_sources([session, *others], rubric_id)

    def start_round(name: str) -> Round:
        return Round(SampleDeck(sources, "sample", name), has_target=not session.is_pack)

    return Grading(sources, "sample", start_round, reviewer)


def chosen_grading(
    sources: Sequence[RubricCards],
    queue: Queue,
    choose: Callable[[str], Sequence[SessionCard]],
    reviewer: str | None = None,
) -> Grading:
    """The cards that `choose` gives for the reviewer, once their name is known."""
    return Grading(
        sources, queue, lambda name: Round(ChosenDeck(sources, queue, name, choose(name))), reviewer
    )


def checking(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    others: Sequence[Session] = (),
    *,
    queue: Queue,
    judge_name: str | None = None,
) -> Grading | None:
    """A judge's disputed queue or second look. None if it has no card."""
    sources = rubric_sources([session, *others], rubric_id)
    choose = partial(cards_to_check, sources, queue, judge_name)
    return chosen_grading(sources, queue, choose, reviewer) if choose(None) else None


def reconfirming(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    others: Sequence[Session] = (),
) -> Grading:
    """The cards that the reviewer answered before their rubric was reworded."""
    sources = rubric_sources([session, *others], rubric_id)
    sources = [source for source in sources if earlier_wordings(source.session_rubric)]
    if not sources:
        raise InputError(
            "no rubric here has been reworded, so there is nothing to reconfirm.",
            "Leave out --reconfirm.",
            file=session.path,
        )

    def start_round(name: str) -> Round:
        cards, earlier = [], {}
        for source in sources:
            answers = earlier_answers(source.session_rubric, name)
            for card in source.in_order():
                if card.content_hash in answers:
                    cards.append(card)
                    earlier[card.key] = answers[card.content_hash]
        return Round(ChosenDeck(sources, "sample", name, cards), earlier=earlier)

    return Grading(sources, "sample", start_round, reviewer, reconfirm=True)


def resolving(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    others: Sequence[Session] = (),
) -> Grading | None:
    """None if people have been split or unsure on nothing. No verdict has a say in it."""
    session.refuse_if_pack()
    sources, ledger = rubric_sources([session, *others], rubric_id), catch_up(session, *others)
    cards = split_cards(sources, ledger)
    if not cards:
        return None
    answers = {}
    for card in cards:
        notes = _notes_on(card)
        votes = ledger.of(card.source.rubric).labels[card.text].votes
        # Sorted, so that neither names nor timing can be told.
        answers[card.key] = sorted(
            NotedLabel(vote.label, notes.get((vote.reviewer, vote.label), ""))
            for vote in votes
            if vote.label
        )

    def start_round(name: str) -> Round:
        return Round(ChosenDeck(sources, "resolve", name, cards), answers=answers)

    return Grading(sources, "resolve", start_round, reviewer)


def _notes_on(card: SessionCard) -> dict[tuple[str, str], str]:
    """The note of each reviewer and answer. The ledger has the answers, and holds no note."""
    rows = card.source.rows(
        """SELECT answers.reviewer_key, answers.label, note FROM cards
        JOIN answers ON answers.card = cards.key JOIN labels ON labels.key = event
        WHERE rubric = :rubric AND content_hash = :content_hash AND note != ''""",
        content_hash=card.content_hash,
    )
    return {(reviewer, label): note for reviewer, label, note in rows}
