"""One visit to the grading screen: who grades, and which cards under which rubrics."""

import getpass
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from gradetui.errors import InputError, StoreError
from gradetui.labelling.queue import ChosenDeck, RubricCards, SampleDeck, SessionCard
from gradetui.labelling.rounds import Round
from gradetui.labelling.selection import split_cards
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.files import read_ledger
from gradetui.ledger.sessions import catch_up, open_sessions
from gradetui.model.labels import NotedLabel, Queue, reviewer_key
from gradetui.model.project import CALIBRATIONS
from gradetui.model.text import visible
from gradetui.store.rubric_edits import earlier_answers, earlier_wordings
from gradetui.store.session import Session

LOCK_WAIT_SECONDS = 4.0  # the screen stands still for this long before it says "locked"
LONGEST_NAME = 80


class Grading:
    """Give one to `screens.run_grading`, which asks for the reviewer if there is none.

    `choose` gives the cards once the name is known. Without it, all that want a label are asked.
    """

    def __init__(
        self,
        sources: Sequence[RubricCards],
        reviewer: str | None = None,
        queue: Queue = "sample",
        choose: Callable[[str], Sequence[SessionCard]] | None = None,
    ) -> None:
        self._sources, self._session = sources, sources[0].session
        self.queue, self._choose = queue, choose
        self.round: Round | None = None
        packed_for = self._session.setting("pack_reviewer")
        if packed_for and reviewer and reviewer_key(reviewer) != reviewer_key(packed_for):
            cause = f"this pack was made for {packed_for}, not for {reviewer}."
            remedy = "Leave out --reviewer, or ask for a pack of your own."
            raise InputError(cause, remedy, file=self._session.path)
        if (name := packed_for or reviewer) is not None:
            self.round = self._start_round(checked_name(name))

    def _start_round(self, name: str) -> Round:
        if self._choose:
            return Round(ChosenDeck(self._sources, self.queue, name, self._choose(name)))
        return Round(SampleDeck(self._sources, self.queue, name))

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
        self.round = self._start_round(checked_name(name))
        with suppress(StoreError):  # only a convenience: the first label will tell of the fault
            self._session.set_settings(**{_name_setting(): self.round.reviewer})

    def close(self) -> Round | None:
        """None if they left before giving a name."""
        if self.round:
            self.round.close()
        return self.round


class Reconfirming(Grading):
    """The cards that the reviewer answered before their rubric was reworded."""

    def __init__(self, sources: Sequence[RubricCards], reviewer: str | None = None) -> None:
        reworded = [source for source in sources if earlier_wordings(source.session_rubric)]
        if not reworded:
            cause = "no rubric here has been reworded, so there is nothing to reconfirm."
            raise InputError(cause, "Leave out --reconfirm.", file=sources[0].session.path)
        super().__init__(reworded, reviewer)

    def _start_round(self, name: str) -> Round:
        answers = {
            card: answer
            for source in self._sources
            for content_hash, answer in earlier_answers(source.session_rubric, name).items()
            for card in source.with_content(content_hash)
        }
        earlier = {card.key: answer for card, answer in answers.items()}
        return Round(ChosenDeck(self._sources, "sample", name, answers), earlier=earlier)


class Resolving(Grading):
    """The cards on which people have been split or unsure. No verdict has a say in it."""

    def __init__(self, sources: Sequence[RubricCards], reviewer: str | None = None) -> None:
        sources[0].session.refuse_if_pack()
        ledger = catch_up(*dict.fromkeys(source.session for source in sources))
        self.cards = split_cards(sources, ledger)
        self._answers = {card.key: _answers_on(card, ledger) for card in self.cards}
        super().__init__(sources, reviewer, "resolve")

    def _start_round(self, name: str) -> Round:
        return Round(ChosenDeck(self._sources, "resolve", name, self.cards), answers=self._answers)


def _answers_on(card: SessionCard, ledger: Ledger) -> list[NotedLabel]:
    """Sorted, so that neither names nor timing can be told. Only the session holds the notes."""
    query = """SELECT answers.reviewer_key, answers.label, note
        FROM answers JOIN labels ON labels.key = event WHERE answers.card = :card AND note != ''"""
    notes = {(who, label): note for who, label, note in card.source.rows(query, card=card.row)}
    return sorted(
        NotedLabel(vote.label, notes.get((vote.reviewer, vote.label), ""))
        for vote in ledger.of(card.source.rubric).labels[card.text].votes
        if vote.label
    )


def checked_name(typed: str, file: Path | None = None) -> str:
    name = " ".join(typed.split())
    if name == "NAME":  # pasted from a Next line
        raise InputError("NAME stands for the reviewer.", "Put their name in its place.", file=file)
    if not 0 < len(name) <= LONGEST_NAME or visible(name) != name:
        cause = f"a reviewer's name takes 1 to {LONGEST_NAME} characters that can be printed."
        raise InputError(cause, "Give the name that your team knows you by.", file=file)
    return name


def _name_setting() -> str:
    try:
        return f"reviewer_at:{getpass.getuser()}"
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return "reviewer_at:"


def open_for_grading(*names: str | Path) -> AbstractContextManager[list[Session]]:
    return open_sessions(names, LOCK_WAIT_SECONDS)
