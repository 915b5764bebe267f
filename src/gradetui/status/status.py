"""`status`: how far a session has come. It holds no score that `calibrate` has not shown."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.next_step import next_step
from gradetui.calibration.rubric_state import JudgeState, Outcome, RubricState, rubric_states
from gradetui.errors import InputError
from gradetui.ledger.diagnosis import Agreement, Cause, Ceiling, Panel
from gradetui.ledger.reviewers import ReviewerAgreement, reviewer_agreement, work_by_reviewer
from gradetui.ledger.sessions import open_recorded
from gradetui.model.text import short_repr
from gradetui.model.verdicts import JudgeKind
from gradetui.store import tallies
from gradetui.store.cards import Coverage, coverage
from gradetui.store.items import last_item_key
from gradetui.store.session import Session
from gradetui.ui.output import NextStep


class ReviewerStatus(Struct):
    name: str
    labels: int
    with_people: Agreement  # how often a colleague gave the same answer, and out of what
    breaks_ties: bool
    concerns: list[str]


class JudgeStatus(Struct, kw_only=True):
    name: str
    kind: JudgeKind
    model: str | None
    verdicts: int
    labelled_without_verdict: int
    outcome: Outcome | None  # None until it has been decided on
    counts: bool  # whether the gate would count its verdicts today
    reasons: list[str]  # why its certificate has lapsed, or is about to
    cause: Cause | None  # of a rejection, where the evidence can tell
    misses_in_hand: int | None
    missed_fails_in_hand: int | None
    budget: str | None  # those two, in words
    labels_since_outcome: bool


class RubricStatus(Struct, kw_only=True):
    id: str
    question: str
    coverage: Coverage
    wanting_labels: int
    final_labels: int
    min_labels: int
    labels_lacking: int  # how many more to ask for
    opened: int
    conflicts: int
    unsure: int
    reviewers: list[ReviewerStatus]
    agreement: ReviewerAgreement
    ceiling: Ceiling | None
    split_ids: list[str]
    judges: list[JudgeStatus]


class Status(Struct, kw_only=True):
    session: str
    is_pack: bool
    items: int
    reviews: int
    rubrics: list[RubricStatus]
    is_in_ledger: bool  # False where the ledger could not be written
    next: str  # the command to run
    why: str
    step: NextStep

    __repr__ = short_repr


def status(name: str | Path) -> Status:
    """A session's progress, whether each of its judges counts, and the next command."""
    with open_recorded(name) as session:
        return session_status(session)


def session_status(session: Session, *, write: bool = True) -> Status:
    """Without `write`, the ledger is left as it is."""
    states = rubric_states([session], write=write)
    step = next_step(session, states)
    if step.step == "gate":
        step = _after_release(session) or step
    return Status(
        session=session.name,
        is_pack=session.is_pack,
        items=last_item_key(session),
        reviews=session.settings.reviews,
        rubrics=list(map(_rubric_status, states)),
        is_in_ledger=not any(state.ledger.unsaved for state in states),
        next=str(step),
        why=step.why if step.command else "",
        step=step,
    )


def _after_release(session: Session) -> NextStep | None:
    """If the last decision kept on these very outputs opened the gate."""
    from gradetui.gate.kept_decisions import DECISIONS_FOLDER, read_kept  # slow to import

    with suppress(InputError):  # `gate` reports a decision that cannot be read
        kept = read_kept(session.project / DECISIONS_FOLDER).values()
        own = [decision for decision in kept if decision.run.session == session.settings.uuid]
        if own and own[-1].open and own[-1].run.items == last_item_key(session):
            why = f"It passed the gate on {own[-1].created_at:%Y-%m-%d}. For the next release:"
            return NextStep("gate", why, ["new", "RELEASE", "FILE", "--like", session.name])
    return None


def _rubric_status(state: RubricState) -> RubricStatus:
    [session_rubric], counts, judge = state.copies, state.label_counts, state.judge()
    agreement, panel = reviewer_agreement(state.labels), state.panel(judge)
    split = [state.content_hashes[text] for text in agreement.split]
    judges = state.judges or ([judge] if judge else [])
    is_shared = any(len(label.votes) > 1 for label in set(state.labels.values()))
    ceiling = panel.ceiling() if is_shared else None
    return RubricStatus(
        id=state.rubric.id,
        question=state.rubric.question.strip(),
        coverage=coverage(session_rubric),
        wanting_labels=tallies.cards_wanting_labels(session_rubric),
        final_labels=counts["pass"] + counts["fail"],
        min_labels=state.rubric.calibration.min_labels,
        labels_lacking=0 if state.session.is_pack else state.target(judge).more,
        opened=len(state.opened),
        conflicts=counts["conflict"],
        unsure=counts["unsure"],
        reviewers=_reviewers(state),
        agreement=agreement,
        ceiling=ceiling and replace(ceiling, judge=None),
        split_ids=sorted(tallies.ids_of(session_rubric, split)),
        judges=list(map(_judge_status, judges)),
    )


def _reviewers(state: RubricState) -> list[ReviewerStatus]:
    scores = {score.name: score for score in Panel.of_labels(state.labels, {}).reviewers()}
    return [
        ReviewerStatus(
            state.evidence.reviewer_names.get(key, key),
            work.labels,
            scores[key].with_people if key in scores else Agreement(0, 0),
            key in scores and scores[key].breaks_ties,
            work.concerns,
        )
        for key, work in work_by_reviewer(tallies.reviewers_work(state.copies[0])).items()
    ]


def _judge_status(judge: JudgeState) -> JudgeStatus:
    outcome, current = judge.outcome, judge.standing
    counts = outcome == "certified"
    return JudgeStatus(
        name=judge.name,
        kind=judge.facts.kind,
        model=judge.facts.model,
        verdicts=tallies.verdict_count(judge.state.copies[0], judge.fingerprint),
        labelled_without_verdict=judge.assessment.unjudged,
        outcome=None if outcome == "undecided" else outcome,
        counts=counts,
        reasons=current.warnings if outcome in ("certified", "rejected") else judge.reasons,
        cause=judge.diagnosis.cause if judge.diagnosis else None,
        misses_in_hand=current.misses_in_hand if counts else None,
        missed_fails_in_hand=current.missed_fails_in_hand if counts else None,
        budget=judge.budget,
        labels_since_outcome=bool(judge.later_pairs),
    )
