"""One visit to the grading screen: who grades, and which cards."""

import getpass
from collections import ChainMap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError, StoreError, suggest
from gradetui.labelling.queue import CardQueue, ChosenCardQueue
from gradetui.labelling.rounds import Round
from gradetui.model.consensus import final_labels
from gradetui.model.hashing import place_in_order
from gradetui.model.labels import Queue, reviewer_key
from gradetui.model.text import visible
from gradetui.store.cards import hashes_by_item
from gradetui.store.connect import open_session
from gradetui.store.labels import current_answers
from gradetui.store.rubric_edits import earlier_answers, earlier_wordings
from gradetui.store.rubrics import SessionRubric, pick_rubric, require_rubrics, rubric_by_wording
from gradetui.store.session import Session
from gradetui.store.verdicts import StoredJudge, named_judges, pick_judge, timed_verdicts

# One visit to the grading screen: who grades, and which cards under which rubrics.

LOCK_WAIT_SECONDS = 4.0  # the screen stands still for this long before it says "locked"
LONGEST_NAME = 80

# A rubric with the content hashes to grade in that order, or None for all that want a label.
Work = tuple[SessionRubric, Sequence[str] | None]
Pooled = list[SessionRubric]  # one rubric, in each of the sessions being graded


class GradingSummary(Struct):
    reviewer: str | None  # None if they left before giving a name
    labelled: int  # their current labels, from earlier visits too
    added: int  # how many more that is than when they began
    left: int
    is_pack: bool
    lacking: int | None = None  # before a judge can be checked; None if all that are left count


class Grading:
    """Give one to `tui.grading.run_grading`, which asks for the reviewer if there is none."""

    def __init__(
        self,
        session: Session,
        work: Sequence[Work],
        queue: Queue = "sample",
        reviewer: str | None = None,
        *,
        others: Sequence[Session] = (),
        reconfirm: bool = False,
    ) -> None:
        """The cards of `others` are mixed in. `reconfirm` keeps to cards answered before."""
        self._session, self._work, self.queue = session, work, queue
        self.reconfirm = reconfirm
        self._pooled = [_pooled(session_rubric, others) for session_rubric, _ in work]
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
            self._start_rounds(name)

    @property
    def has_work(self) -> bool:
        """False where the cards were chosen, and none was."""
        return any(content_hashes is None or content_hashes for _, content_hashes in self._work)

    def likely_name(self) -> str:
        """The name last given from this account, else the account's own."""
        with self._session.read():
            return str(self._session.setting(f"reviewer_at:{_account()}", _account()))

    def introduce(self, name: str) -> None:
        self._start_rounds(name)
        with suppress(StoreError):  # only a convenience: the first label will tell of the fault
            self._session.set_settings(**{f"reviewer_at:{_account()}": self.rounds[0].reviewer})

    def unfinished(self, after: Round | None = None) -> Round | None:
        later = self.rounds[self.rounds.index(after) + 1 :] if after else self.rounds
        return next((round for round in later if round.left), None)

    def first_round(self) -> Round:
        return self.unfinished() or self.rounds[-1]

    def wants_training(self, round: Round) -> bool:
        is_whole = not self.reconfirm and all(hashes is None for _, hashes in self._work)
        return is_whole and round.is_new and bool(round.rubric.examples) and round.left > 0

    def close(self) -> GradingSummary:
        """Give open cards back to the pool."""
        for round in self.rounds:
            round.release()
            round.update_target()
        labelled = sum(len(round.given) for round in self.rounds)
        has_target = any(round.target for round in self.rounds)
        return GradingSummary(
            reviewer=self.rounds[0].reviewer if self.rounds else None,
            labelled=labelled,
            added=labelled - self._labelled_before,
            left=sum(round.left + round.skipped for round in self.rounds),
            is_pack=self.is_pack,
            lacking=sum(round.wanted for round in self.rounds) if has_target else None,
        )

    def _start_rounds(self, typed: str) -> None:
        name = " ".join(typed.split())
        if not 0 < len(name) <= LONGEST_NAME or visible(name) != name:
            raise InputError(
                f"a reviewer's name takes 1 to {LONGEST_NAME} characters that can be printed.",
                "Give the name that your team knows you by.",
            )
        self.rounds = [
            self._round(name, pooled, content_hashes)
            for pooled, (_, content_hashes) in zip(self._pooled, self._work, strict=True)
        ]
        self._labelled_before = sum(len(round.given) for round in self.rounds)

    def _round(self, name: str, pooled: Pooled, content_hashes: Sequence[str] | None) -> Round:
        if self.reconfirm:
            answers = [earlier_answers(copy, name) for copy in pooled]
            chosen = [
                ChosenCardQueue(copy, self.queue, name, list(found))
                for copy, found in zip(pooled, answers, strict=True)
            ]
            return Round(chosen, earlier=ChainMap(*answers))
        if content_hashes is not None:
            return Round([ChosenCardQueue(pooled[0], self.queue, name, content_hashes)])
        pools = [CardQueue(copy, self.queue, name) for copy in pooled]
        return Round(pools, has_target=not self.is_pack)


def _pooled(session_rubric: SessionRubric, others: Sequence[Session]) -> Pooled:
    """Each session with its own copy of the rubric."""
    pooled = [session_rubric]
    for other in others:
        session_rubric.session.refuse_if_pack()
        other.refuse_if_pack()
        if (copy := rubric_by_wording(other, session_rubric.rubric)) is None:
            raise InputError(
                f"it lacks rubric '{session_rubric.rubric.id}' "
                f"as {session_rubric.session.name} words it.",
                "Choose a rubric that both have with --rubric, or bring this one in with "
                "`gradetui import rubric`.",
                file=other.path,
            )
        pooled.append(copy)
    return pooled


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return ""


def open_for_grading(name: str | Path) -> Session:
    return open_session(name, LOCK_WAIT_SECONDS)


def rubrics_to_grade(session: Session, rubric_id: str | None) -> list[SessionRubric]:
    return require_rubrics(session) if rubric_id is None else [pick_rubric(session, rubric_id)]


def sample_grading(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    others: Sequence[Session] = (),
) -> Grading:
    """Every card that wants a label, in the seeded order, one rubric after another."""
    work = [(session_rubric, None) for session_rubric in rubrics_to_grade(session, rubric_id)]
    return Grading(session, work, "sample", reviewer, others=others)


def reconfirming(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    others: Sequence[Session] = (),
) -> Grading:
    """The cards that the reviewer answered before their rubric was reworded."""
    rubrics = rubrics_to_grade(session, rubric_id)
    work = [
        (session_rubric, None) for session_rubric in rubrics if earlier_wordings(session_rubric)
    ]
    if not work:
        raise InputError(
            "no rubric here has been reworded, so there is nothing to reconfirm.",
            "Leave out --reconfirm.",
            file=session.path,
        )
    return Grading(session, work, "sample", reviewer, others=others, reconfirm=True)


def chosen_grading(
    session_rubric: SessionRubric,
    content_hashes: Sequence[str],
    queue: Queue,
    reviewer: str | None = None,
) -> Grading:
    """These content hashes, in this order, less those that the queue has enough labels for."""
    return Grading(session_rubric.session, [(session_rubric, content_hashes)], queue, reviewer)


# The cards that people could not settle. No verdict has a say in which they are.


def split_hashes(session_rubric: SessionRubric) -> list[str]:
    """Conflicts and unsure cards in the seeded order, with those settled so far among them."""
    consensus = final_labels(current_answers(session_rubric, ["sample"]))
    seed = session_rubric.session.settings.seed
    return sorted(consensus.conflicts | consensus.unsure, key=lambda at: place_in_order(seed, at))


def resolving(
    session: Session, reviewer: str | None = None, rubric_id: str | None = None
) -> Grading:
    session.refuse_if_pack()
    work = [
        (session_rubric, split_hashes(session_rubric))
        for session_rubric in rubrics_to_grade(session, rubric_id)
    ]
    return Grading(session, work, "resolve", reviewer)


# The blind queue that gives people the last word on a judge's fails.


def disputed_hashes(session_rubric: SessionRubric, judge: StoredJudge) -> list[str]:
    """The judge's fails and unknowns, mixed with as many of its passes."""
    content_hashes = hashes_by_item(session_rubric)
    doubted: set[str] = set()
    passed: set[str] = set()
    for item, (verdict, _) in timed_verdicts(session_rubric.session, judge).items():
        if item in content_hashes:
            (passed if verdict == "pass" else doubted).add(content_hashes[item])

    def shuffled(hashes: Iterable[str], purpose: str) -> list[str]:
        return sorted(
            hashes,
            key=lambda at: place_in_order(session_rubric.session.settings.seed, purpose + at),
        )

    # Two unrelated orders: with one, the passes, being the first of theirs, would all come early.
    decoys = shuffled(passed - doubted, "pick")[: len(doubted)]
    return shuffled([*doubted, *decoys], "mix")


def disputed_grading(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    judge_name: str | None = None,
) -> Grading:
    """The disputed queue of each rubric that the judge has verdicts for."""
    rubrics = rubrics_to_grade(session, rubric_id)
    judges = [(session_rubric, named_judges(session_rubric)) for session_rubric in rubrics]
    judged = [
        session_rubric
        for session_rubric, names in judges
        if (judge_name in names if judge_name else names)
    ]
    known = {name for _, names in judges for name in names}
    if judge_name and known and not judged:
        remedy = suggest(judge_name, sorted(known))
        raise InputError(f"it has no judge '{judge_name}'.", remedy, file=session.path)
    work = [
        (session_rubric, disputed_hashes(session_rubric, pick_judge(session_rubric, judge_name)))
        for session_rubric in judged or rubrics
    ]
    return Grading(session, work, "disputed", reviewer)
