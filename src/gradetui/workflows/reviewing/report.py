"""`report`: the evidence on a session's judges, as one page."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.atomic import write_atomically
from gradetui.calibration.bias import BiasTest, bias_tests
from gradetui.calibration.comparison import JudgeComparison
from gradetui.calibration.record import Attempt, Evidence
from gradetui.calibration.reviewers import ReviewerAgreement, reviewer_agreement
from gradetui.calibration.slices import Column, slice_columns
from gradetui.calibration.summary import JudgeSummary, LabelCounts, Miss, miss_of
from gradetui.errors import InputError
from gradetui.formats.report_file import marked, refuse_other_file
from gradetui.reports.calibration import notes
from gradetui.reports.evidence_page import TEMPLATES, evidence_page
from gradetui.rubric import Rubric
from gradetui.store.findings import Finding, findings
from gradetui.store.tallies import reviewers_work
from gradetui.workflows.reviewing.disagreements import (
    OpenedItem,
    compare_judges,
    disagreements,
    opened_item,
)
from gradetui.workflows.reviewing.notes import ExpertNote, noted_items
from gradetui.workflows.reviewing.review import JudgeRevision, Review, open_review

MOST_QUOTED = 100


class Disagreement(Struct):
    id: str
    kind: Miss | None
    finding: Finding
    item: OpenedItem | None  # None where text is left out


class JudgeEvidence(Struct):
    summary: JudgeSummary = field(name="standing")  # its released name in --json
    notes: list[tuple[str, str]]
    sliced: int  # labels under the slices and the bias tests: those in this session
    slices: list[Column]
    bias: list[BiasTest]
    disagreements: int  # among opened labels
    quoted: list[Disagreement]


class Report(Struct, kw_only=True):
    session: str
    made_at: datetime
    has_text: bool
    rubric: Rubric
    examples: int
    labels: LabelCounts
    reviewers: ReviewerAgreement
    reviewer_names: dict[str, str]
    not_blind: int
    attempts: list[Attempt]
    judges: list[JudgeEvidence]
    comparisons: list[JudgeComparison]
    noted: int  # items with a note from an expert
    expert_notes: list[ExpertNote]  # which name no item, and no verdict


def write_report(
    name: str | Path,
    out: str | Path,
    *,
    rubric: str | None = None,
    judge: str | None = None,
    text: bool = True,
) -> Report:
    """Without `text`, neither the page nor the result holds anything that came from an item."""
    path = Path(out)
    if path.suffix.lower() not in TEMPLATES:
        raise InputError("a report is HTML or Markdown.", "End --out in .html or .md.", file=path)
    refuse_other_file(path, "--out")
    with open_review(name, rubric) as review:
        report = _report(review, judge, text)
    suffix = path.suffix.lower()
    write_atomically(path, marked(evidence_page(report, suffix), is_markdown=suffix == ".md"))
    return report


def _report(review: Review, name: str | None, text: bool) -> Report:
    session, stored, first = review.session, review.stored, review.pick(name)
    others = [] if name else [j for j in review.judges if j.current and j is not first]
    marks, noted = findings(session, stored), noted_items(review)
    return Report(
        session=session.name,
        made_at=review.history.now,
        has_text=text,
        rubric=stored.rubric if text else replace(stored.rubric, examples=[]),
        examples=len(stored.rubric.examples),
        labels=review.label_counts(),
        reviewers=replace(reviewer_agreement(review.answers), split=[]),
        reviewer_names={key: typed.strip() for key, typed, *_ in reviewers_work(session, stored)},
        not_blind=sum(not answer.blind for answer in review.answers),
        noted=len(noted),
        expert_notes=[one for item in noted[:MOST_QUOTED] for one in item.notes] if text else [],
        attempts=review.history.attempts,
        judges=[_evidence(review, judge, marks, text) for judge in [first, *others] if judge],
        comparisons=[
            both for other in others if first and (both := compare_judges(review, first, other))
        ],
    )


def _evidence(
    review: Review, judge: JudgeRevision, marks: dict[str, Finding], text: bool
) -> JudgeEvidence:
    def quote(row: Evidence) -> Disagreement:
        item, mark = opened_item(review, row.item, [judge]), marks.get(row.item, Finding())
        if text:
            return Disagreement(item.id, miss_of(row), mark, item)
        return Disagreement(item.id, miss_of(row), Finding(mark.blame), None)

    scored, rows = review.scored_items(judge)[1], disagreements(review, judge)
    told_elsewhere = ("People", "Earlier")
    titled = notes(judge.record) if judge.record and judge.decision else []
    return JudgeEvidence(
        review.summary(judge),
        [note for note in titled if note[0] not in told_elsewhere],
        len(scored),
        [column for column in slice_columns(scored) if text or not column.is_metadata],
        bias_tests(scored),
        len(rows),
        [quote(row) for row in rows[:MOST_QUOTED]],
    )
