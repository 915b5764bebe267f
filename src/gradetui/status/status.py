"""`status`: how far a session has come. It never holds a judge's score."""

from collections import Counter, defaultdict
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.certificates import Certificates
from gradetui.calibration.judge_status import JudgeState, RubricState
from gradetui.calibration.next_step import known_failures_route, next_step
from gradetui.ledger.reviewers import ReviewerAgreement, habits, reviewer_agreement
from gradetui.ledger.summary import State
from gradetui.model.labels import PassFail
from gradetui.model.project import CALIBRATIONS
from gradetui.model.verdicts import JudgeKind
from gradetui.store import tallies
from gradetui.store.cards import Coverage, coverage
from gradetui.store.connect import open_session
from gradetui.store.items import last_item_key
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import Session


class ReviewerStatus(Struct):
    name: str
    labels: int
    concerns: list[str]


class JudgeStatus(Struct, kw_only=True):
    name: str
    kind: JudgeKind
    model: str | None
    verdicts: int
    labelled_without_verdict: int
    outcome: State | None  # None until it has been decided on
    counts: bool  # whether the gate would count its verdicts today
    reasons: list[str]  # why not, where that gives no score away
    labels_since_outcome: bool


class RubricStatus(Struct, kw_only=True):
    id: str
    question: str
    coverage: Coverage
    wanting_labels: int
    final_labels: int
    min_labels: int
    labels_lacking: int  # about how many more before a judge can be decided on
    lacking: str  # the same, in words
    rare_class: PassFail | None
    known_failures_route: list[str]  # commands, where failures are too rare to wait for
    opened: int
    conflicts: int
    unsure: int
    reviewers: list[ReviewerStatus]
    agreement: ReviewerAgreement
    split_ids: list[str]
    judges: list[JudgeStatus]


class Status(Struct, kw_only=True):
    session: str
    is_pack: bool
    items: int
    reviews: int
    rubrics: list[RubricStatus]
    next: str  # the command to run
    why: str


def status(name: str | Path) -> Status:
    """A session's progress, whether each of its judges counts, and the next command."""
    with open_session(name) as session:
        return session_status(session)


def session_status(session: Session) -> Status:
    certificates = Certificates(session.project / CALIBRATIONS, [session])
    states = [
        RubricState(session_rubric, certificates) for session_rubric in active_rubrics(session)
    ]
    step = next_step(session, states)
    return Status(
        session=session.name,
        is_pack=session.is_pack,
        items=last_item_key(session),
        reviews=session.settings.reviews,
        rubrics=list(map(_rubric_status, states)),
        next=str(step),
        why=step.why if step.command else "",
    )


def _rubric_status(state: RubricState) -> RubricStatus:
    session, session_rubric, labels = state.session, state.session_rubric, state.labels
    agreement = reviewer_agreement(labels.answers)
    undecided = [one.usable_labels for one in state.judges if not one.history.latest]
    sealed = max([labels.sealed, *undecided], key=lambda usable: usable.total)
    judges = list(map(_judge_status, state.judges))
    settled = session.is_pack or any(judge.counts for judge in judges)
    rare = None if settled else sealed.rare_class
    return RubricStatus(
        id=session_rubric.rubric.id,
        question=session_rubric.rubric.question.strip(),
        coverage=coverage(session_rubric),
        wanting_labels=labels.wanting_labels,
        final_labels=len(labels.consensus.final),
        min_labels=sealed.min_labels,
        labels_lacking=0 if settled else sealed.lacking(),
        lacking="" if settled else sealed.words(),
        rare_class=rare and rare[0],
        known_failures_route=known_failures_route(state) if rare and rare[0] == "fail" else [],
        opened=len(labels.opened),
        conflicts=len(labels.consensus.conflicts),
        unsure=len(labels.consensus.unsure),
        reviewers=_reviewers(session_rubric),
        agreement=agreement,
        split_ids=sorted(tallies.ids_of(session_rubric, agreement.split)),
        judges=judges,
    )


def _reviewers(session_rubric: SessionRubric) -> list[ReviewerStatus]:
    names: dict[str, str] = {}
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    seconds: defaultdict[str, list[float]] = defaultdict(list)
    for (key, name, label, taken), count in tallies.reviewers_work(session_rubric).items():
        names.setdefault(key, name.strip())
        labels[key][label] += count
        if taken is not None:
            seconds[key] += [taken] * count
    return [
        ReviewerStatus(name, labels[key].total(), habits(labels[key], seconds[key]))
        for key, name in sorted(names.items())
    ]


def _judge_status(state: JudgeState) -> JudgeStatus:
    judge, verification = state.judge, state.verification
    return JudgeStatus(
        name=judge.name,
        kind=judge.kind,
        model=judge.model,
        verdicts=tallies.verdict_count(state.rubric.session, state.stored_judge),
        labelled_without_verdict=state.labelled_without_verdict,
        outcome=None if verification.state == "undecided" else verification.state,
        counts=verification.valid,
        reasons=verification.reasons if verification.state == "insufficient" else [],
        labels_since_outcome=bool(state.newer_labels),
    )
