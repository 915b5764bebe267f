"""`review`: where every judge stands, and what to do next."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.calibration.policy import reaches_bar
from gradetui.calibration.summary import JudgeSummary, LabelCounts
from gradetui.store.rubrics import active_rubrics
from gradetui.store.tallies import cards_wanting_labels
from gradetui.text import plural
from gradetui.workflows.reviewing.review import JudgeRevision, Opened, Review, open_review

USUAL_BLOCK = 50
Step = Literal["judge", "calibrate", "open", "revise", "label", "add items", "report"]


class Advice(Struct):
    step: Step
    why: str
    command: list[str]  # the words after `gradetui`


class Overview(Struct):
    session: str
    rubric: str
    question: str
    agreement_needed: float
    labels: LabelCounts
    judges: list[JudgeSummary]
    next: Advice


def review_overview(
    name: str | Path, rubric: str | None = None, judge: str | None = None
) -> Overview:
    with open_review(name, rubric) as review:
        return overview_of(review, review.pick(judge))


def open_labels(name: str | Path, count: int, rubric: str | None = None) -> Opened:
    with open_review(name, rubric) as review:
        return review.open_labels(count)


def overview_of(review: Review, chosen: JudgeRevision | None) -> Overview:
    """The advice is about the chosen judge."""
    rubric, stock = review.stored.rubric, review.stock()
    standings = [review.standing(judge) for judge in review.judges]
    standing = next((one for one in standings if chosen and one.name == chosen.name), None)
    return Overview(
        *(review.session.name, rubric.id, rubric.question.strip(), rubric.calibration.agreement),
        *(stock, standings, advice(review, standing, stock)),
    )


def picking(review: Review) -> list[str]:
    """The words that pick this session and rubric in a command."""
    several = len(active_rubrics(review.session)) > 1
    return [review.session.name, *["--rubric", review.stored.rubric.id] * several]


def advice(review: Review, judge: JudgeSummary | None, stock: LabelCounts) -> Advice:
    session, stored = review.session, review.stored
    where = picking(review)
    if judge is None:
        why = "There are no verdicts yet. Run a judge, or import its verdicts."
        return Advice("judge", why, ["judge", session.name, "--judge", "judges/JUDGE.yaml"])
    who = [*where, "--judge", judge.name if judge.current else judge.name.rpartition("@")[0]]
    short, policy = stock.needed - stock.fresh, stored.rubric.calibration
    if not judge.current:
        return Advice("revise", "A later revision has taken this one's name.", ["review", *who])
    if judge.outcome == "certified" and not judge.newer_labels:
        return Advice("report", "It is certified. Share the evidence.", ["report", *who])
    if judge.outcome == "certified":
        return Advice("calibrate", "Decide again, with the newer labels.", ["calibrate", *who])
    if judge.outcome == "rejected" and not stock.opened:
        why = "Open some labels, to read where it went wrong."
        return Advice("open", why, ["review", *where, "--open", str(USUAL_BLOCK)])
    if judge.outcome == "rejected":
        why = "Read the disagreements, revise the judge and get its verdicts. Then practise."
        return Advice("revise", why, ["calibrate", *who, "--practice"])
    if judge.outcome == "revoked":
        why = "Revise it, and calibrate the revision on labels of today's outputs."
        return Advice("revise", why, ["judge", session.name, "--judge", "judges/REVISED.yaml"])
    if judge.outcome != "undecided":
        return Advice("judge", "Its certificate no longer holds.", ["status", session.name])
    if judge.score and not reaches_bar(judge.score.counts.agree, judge.score.counts.n, policy):
        why = "It falls short even in practice. Revise it again before you spend fresh labels."
        return Advice("revise", why, ["review", *who])
    if short > 0 and (judge.score or not stock.sealed):
        why = f"To be decided on, it needs {plural(short, 'more fresh label')}."
        if cards_wanting_labels(session, stored) >= short:
            return Advice("label", why, ["label", *where])
        command = ["import", "items", session.name, "FILE"]
        return Advice("add items", f"{why} Add items for people to label.", command)
    return Advice("calibrate", "Decide on it, with the sealed labels.", ["calibrate", *who])
