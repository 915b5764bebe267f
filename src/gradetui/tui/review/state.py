"""What the review screen's tabs share, and what the command reports once it closes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gradetui.workflows.reviewing.review import JudgeRevision, Review
from gradetui.workflows.reviewing.rubric_examples import AddedExample
from gradetui.workflows.reviewing.triage import Triage


@dataclass
class ReviewState:
    session_name: str
    review: Review | None  # None where no rubric was chosen, so that only failures are shown
    judge: JudgeRevision | None = None
    rubric_file: Path | None = None
    load_triage: Callable[[], Triage] | None = None  # None where there is no criteria file
    triage: Triage | None = None  # loaded when the failures are first shown
    rival: JudgeRevision | None = None  # the judge on the other side of the Compare tab
    added: list[AddedExample] = field(default_factory=list)

    def why_no_score(self, judge: JudgeRevision | None) -> str:
        """Empty if the judge has a score."""
        if judge is None or self.review is None:
            return "There are no verdicts yet.\nGet some with `gradetui judge`, or import them."
        if self.review.is_scored(judge):
            return ""
        practice = "press p" if self.review.opened else "open some labels with o and press p"
        return (
            f"{judge.name} has not been calibrated, so it has no score.\n"
            f"Run `gradetui calibrate`, or {practice} to practise on them."
        )
