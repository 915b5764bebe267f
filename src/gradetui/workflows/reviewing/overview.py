"""`review`: the state and score of every judge, and what to do next."""

from msgspec import Struct

from gradetui.calibration.summary import JudgeSummary, LabelCounts
from gradetui.workflows.next_step import rubric_step
from gradetui.workflows.reviewing.review import JudgeRevision, Review
from gradetui.workflows.steps import NextStep


class Overview(Struct):
    session: str
    rubric: str
    question: str
    agreement_needed: float
    labels: LabelCounts
    judges: list[JudgeSummary]
    next: NextStep


def overview_of(review: Review, chosen: JudgeRevision | None) -> Overview:
    """The next step is about the chosen judge."""
    rubric = review.stored.rubric
    return Overview(
        session=review.session.name,
        rubric=rubric.id,
        question=rubric.question.strip(),
        agreement_needed=rubric.calibration.agreement,
        labels=review.label_counts(),
        judges=[review.summary(judge) for judge in review.judges],
        next=step_for(review, chosen),
    )


def step_for(review: Review, judge: JudgeRevision | None) -> NextStep:
    if judge is None or not judge.current:
        return rubric_step(review.state)
    score = review.summary(judge).score
    practice = score.counts if score and score.basis == "practice" else None
    return rubric_step(review.state, review.judge_state(judge), practice)
