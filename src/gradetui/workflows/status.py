"""`status`: how far a session has come. It never holds a judge's score."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.calibration.consensus import final_labels
from gradetui.calibration.reviewers import ReviewerAgreement, habits, reviewer_agreement
from gradetui.store import tallies
from gradetui.store.attempts import latest_outcomes
from gradetui.store.cards import Coverage, coverage
from gradetui.store.connect import open_session
from gradetui.store.labels import current_answers
from gradetui.store.openings import openings
from gradetui.store.rubrics import StoredRubric, require_rubrics
from gradetui.store.session import Session
from gradetui.store.verdicts import named_judges
from gradetui.verdicts import Judge, JudgeKind, same_model

Step = Literal["label", "resolve", "add items", "judge", "calibrate", "review", "gate", "send back"]


class ReviewerStatus(Struct):
    name: str
    labels: int
    concerns: list[str]


class JudgeStatus(Struct):
    name: str
    kind: JudgeKind
    model: str | None
    verdicts: int
    labelled_without_verdict: int
    outcome: str | None
    labels_since_outcome: bool


class RubricStatus(Struct, kw_only=True):
    id: str
    question: str
    coverage: Coverage
    wanting_labels: int
    final_labels: int
    min_labels: int
    opened: int
    conflicts: int
    unsure: int
    reviewers: list[ReviewerStatus]
    agreement: ReviewerAgreement
    split_ids: list[str]
    judges: list[JudgeStatus]


class NextStep(Struct):
    step: Step
    rubric: RubricStatus
    judge: JudgeStatus | None = None


class Status(Struct):
    session: str
    is_pack: bool
    reviews: int
    rubrics: list[RubricStatus]

    def next_step(self) -> NextStep:
        """The first rubric's step that is not the last one."""
        steps = [_next_step(rubric, self.is_pack) for rubric in self.rubrics]
        return next((s for s in steps if s.step not in ("gate", "send back")), steps[0])


def status(name: str | Path) -> Status:
    with open_session(name) as session, session.read():
        rubrics = [_rubric_status(session, stored) for stored in require_rubrics(session)]
        is_pack = session.is_pack
        return Status(session.name, is_pack, session.settings.reviews, rubrics)


def _rubric_status(session: Session, stored: StoredRubric) -> RubricStatus:
    answers = current_answers(session, stored, ("sample", "resolve"))
    consensus, agreement = final_labels(answers), reviewer_agreement(answers)
    last_label_at = max((answer.at for answer in answers), default=0)
    return RubricStatus(
        id=stored.rubric.id,
        question=stored.rubric.question.strip(),
        coverage=coverage(session, stored),
        wanting_labels=tallies.cards_wanting_labels(session, stored),
        final_labels=len(consensus.final),
        min_labels=stored.rubric.calibration.min_labels,
        opened=len(openings(session, stored)),
        conflicts=len(consensus.conflicts),
        unsure=len(consensus.unsure),
        reviewers=_reviewers(session, stored),
        agreement=agreement,
        split_ids=sorted(tallies.ids_of(session, stored, agreement.split)),
        judges=_judges(session, stored, set(consensus.final), last_label_at),
    )


def _reviewers(session: Session, stored: StoredRubric) -> list[ReviewerStatus]:
    names: dict[str, str] = {}
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    seconds = defaultdict(list)
    for key, name, label, taken in tallies.reviewers_work(session, stored):
        names.setdefault(key, name.strip())
        labels[key][label] += 1
        if taken is not None:
            seconds[key].append(taken)
    return [
        ReviewerStatus(name, labels[key].total(), habits(labels[key], seconds[key]))
        for key, name in sorted(names.items())
    ]


def _judges(
    session: Session, stored: StoredRubric, labelled: set[str], last_label_at: float
) -> list[JudgeStatus]:
    outcomes = latest_outcomes(session, stored)
    counted = labelled - stored.rubric.example_hashes()
    found = []
    for name, stored_judge in named_judges(session, stored).items():
        judge = stored_judge.judge
        owed = tallies.answered_without_verdict(session, stored, stored_judge).items()
        missing = sum(key in counted and not same_model(model, judge.model) for key, model in owed)
        decided, decided_at = outcomes.get(judge.fingerprint, (None, 0))
        outcome = _since(stored, judge, decided_at) if decided == "certified" else decided
        verdicts = tallies.verdict_count(session, stored_judge)
        newer = outcome is not None and last_label_at > decided_at
        found.append(JudgeStatus(name, judge.kind, judge.model, verdicts, missing, outcome, newer))
    return found


def _since(stored: StoredRubric, judge: Judge, certified_at: float) -> str:
    """What spot checks, or a later decision on other sessions, have made of a certificate."""
    # Loaded late: most of the time `status` has no certificate to ask about.
    from gradetui.formats.record_file import CALIBRATIONS_FOLDER, later_outcome
    from gradetui.formats.spot_check_file import revocation

    if revocation(stored.rubric, judge.fingerprint, CALIBRATIONS_FOLDER):
        return "revoked"
    identity = (stored.rubric.sha256, judge.fingerprint)
    return later_outcome(CALIBRATIONS_FOLDER, identity, certified_at) or "certified"


def _next_step(rubric: RubricStatus, is_pack: bool) -> NextStep:
    if is_pack:
        return NextStep("label" if rubric.wanting_labels else "send back", rubric)
    judges = [judge for judge in rubric.judges if judge.kind != "check"]
    standing = [j for j in judges if j.outcome == "certified" and not j.labelled_without_verdict]
    if standing and not standing[0].labels_since_outcome:
        return NextStep("gate", rubric, standing[0])
    too_few = rubric.final_labels - rubric.opened < rubric.min_labels
    if too_few and rubric.wanting_labels:
        return NextStep("label", rubric)
    if rubric.conflicts or (rubric.unsure and (too_few or 9 * rubric.unsure > rubric.final_labels)):
        return NextStep("resolve", rubric)
    if too_few and not standing:
        return NextStep("add items", rubric)
    for judge in judges:
        if judge.outcome == "revoked":
            continue
        if judge.labelled_without_verdict:
            return NextStep("judge", rubric, judge)
        if judge.outcome != "rejected" or judge.labels_since_outcome:
            return NextStep("calibrate", rubric, judge)
    return NextStep("review" if judges else "judge", rubric)
