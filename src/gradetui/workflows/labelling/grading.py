"""A sitting at the grading screen: who grades, and which cards under which rubrics."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError, StoreError
from gradetui.labels import Queue, reviewer_key
from gradetui.store.connect import open_session
from gradetui.store.queue import CardQueue, ChosenCardQueue
from gradetui.store.rubrics import StoredRubric, pick_rubric, require_rubrics
from gradetui.store.session import Session
from gradetui.text import visible
from gradetui.workflows.labelling.rounds import Round

LOCK_WAIT_SECONDS = 4.0  # the screen stands still for this long before it says "locked"
LONGEST_NAME = 80

# A rubric with the content hashes to grade in that order, or None for all that want a label.
Work = tuple[StoredRubric, Sequence[str] | None]


class GradingSummary(Struct):
    reviewer: str | None  # None if they left before giving a name
    labelled: int  # their labels that stand, from earlier sittings too
    added: int  # how many more that is than when they sat down
    left: int
    is_pack: bool


class Grading:
    """Give one to `tui.grading.run_grading`, which asks for the reviewer if there is none."""

    def __init__(
        self,
        session: Session,
        work: Sequence[Work],
        queue: Queue = "sample",
        reviewer: str | None = None,
    ) -> None:
        self._session, self._work, self.queue = session, work, queue
        self.rounds: list[Round] = []
        self._labelled_before = 0
        packed_for = session.setting("pack_reviewer")
        self.is_pack = packed_for is not None
        if packed_for and reviewer and reviewer_key(reviewer) != reviewer_key(packed_for):
            raise InputError(
                f"this pack was made for {packed_for}, not for {reviewer}.",
                "Leave out --reviewer, or ask for a pack of your own.",
                file=session.path,
            )
        if (name := packed_for or reviewer) is not None:
            self._seat(name)

    @property
    def has_work(self) -> bool:
        """False where the cards were chosen, and none was."""
        return any(content_hashes is None or content_hashes for _, content_hashes in self._work)

    def likely_name(self) -> str:
        """The name last given from this account, else the account's own."""
        with self._session.read():
            return str(self._session.setting(f"reviewer_at:{_account()}", _account()))

    def introduce(self, name: str) -> None:
        self._seat(name)
        with suppress(StoreError):  # only a convenience: the first label will tell of the fault
            self._session.set_settings(**{f"reviewer_at:{_account()}": self.rounds[0].reviewer})

    def unfinished(self, after: Round | None = None) -> Round | None:
        later = self.rounds[self.rounds.index(after) + 1 :] if after else self.rounds
        return next((round for round in later if round.left), None)

    def wants_training(self, round: Round) -> bool:
        whole = all(content_hashes is None for _, content_hashes in self._work)
        return whole and round.is_new and bool(round.rubric.examples) and round.left > 0

    def close(self) -> GradingSummary:
        """Give open cards back to the pool."""
        for round in self.rounds:
            round.release()
        labelled = sum(len(round.given) for round in self.rounds)
        return GradingSummary(
            reviewer=self.rounds[0].reviewer if self.rounds else None,
            labelled=labelled,
            added=labelled - self._labelled_before,
            left=sum(round.left + round.skipped for round in self.rounds),
            is_pack=self.is_pack,
        )

    def _seat(self, typed: str) -> None:
        name = " ".join(typed.split())
        if not 0 < len(name) <= LONGEST_NAME or visible(name) != name:
            raise InputError(
                f"a reviewer's name takes 1 to {LONGEST_NAME} characters that can be printed.",
                "Give the name that your team knows you by.",
            )
        self.rounds = [
            Round(
                CardQueue(self._session, stored, self.queue, name), counts_to_goal=not self.is_pack
            )
            if content_hashes is None
            else Round(ChosenCardQueue(self._session, stored, self.queue, name, content_hashes))
            for stored, content_hashes in self._work
        ]
        self._labelled_before = sum(len(round.given) for round in self.rounds)


def _account() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return ""


def open_for_grading(name: str | Path) -> Session:
    return open_session(name, LOCK_WAIT_SECONDS)


def rubrics_to_grade(session: Session, rubric_id: str | None) -> list[StoredRubric]:
    return require_rubrics(session) if rubric_id is None else [pick_rubric(session, rubric_id)]


def sample_grading(
    session: Session, reviewer: str | None = None, rubric_id: str | None = None
) -> Grading:
    """Every card that wants a label, in the seeded order, one rubric after another."""
    work = [(stored, None) for stored in rubrics_to_grade(session, rubric_id)]
    return Grading(session, work, "sample", reviewer)


def chosen_grading(
    session: Session,
    stored: StoredRubric,
    content_hashes: Sequence[str],
    queue: Queue,
    reviewer: str | None = None,
) -> Grading:
    """These content hashes, in this order, less those that the queue has enough labels for."""
    return Grading(session, [(stored, content_hashes)], queue, reviewer)
