"""`report`: the evidence on a session's judges, as one page."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.calibration.report import Scale, ceiling_words, figure_rows, notes, span
from gradetui.calibration.rubric_state import JudgeState, Miss
from gradetui.errors import InputError
from gradetui.ledger.diagnosis import Ceiling, ReviewerScore
from gradetui.ledger.record import Attempt, Withdrawal
from gradetui.ledger.record_writer import attempts, record_of
from gradetui.ledger.reviewers import ReviewerAgreement, reviewer_agreement, work_by_reviewer
from gradetui.ledger.rules import BUDGET_LIMITS
from gradetui.ledger.standing import Standing
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import field_text
from gradetui.model.files import write_atomically
from gradetui.model.items import Content
from gradetui.model.rubric import Rubric
from gradetui.model.text import percent, plural
from gradetui.review import wording
from gradetui.review.answers import ExpertAnswer, noted_items
from gradetui.review.comparison import JudgeComparison, compare_judges
from gradetui.review.review import (
    JudgeSummary,
    LabelCounts,
    OpenedItem,
    Review,
    disagreements,
    summarise,
)
from gradetui.review.slices import BiasTest, Column
from gradetui.store.marks import Finding
from gradetui.store.tallies import reviewers_work
from gradetui.ui.pages import marked, refuse_other_file, render_page

TEMPLATES = {".html": "evidence.html", ".htm": "evidence.html", ".md": "evidence.md"}
LONGEST_QUOTE = 2_000
MOST_QUOTED = 100
LIMITS = [
    "It says nothing about other questions, or outputs unlike these. A change to the judge's "
    "model or prompt makes a new judge.",
    "Agreeing with people is not the same as being right. Where people were wrong, a correct "
    "verdict counts against the judge.",
    "It does not say that the outputs are good, only whether the judge can be trusted to tell.",
    "It guards against honest mistakes. It is not a signature, and no defence against fraud.",
]


class Disagreement(Struct):
    id: str
    kind: Miss
    finding: Finding
    item: OpenedItem | None  # None where text is left out


class Budget(Struct):
    """The balance after each step. It holds at most `limit`, and is revoked that far overspent."""

    title: str
    limit: int
    dates: list[datetime]
    balances: list[float]


class JudgeEvidence(Struct):
    summary: JudgeSummary = field(name="standing")  # its released name in --json
    notes: list[tuple[str, str]]
    budgets: list[Budget]
    sliced: int  # labels under the slices and the bias tests: those in this session
    slices: list[Column]
    bias: list[BiasTest]
    disagreements: int  # among opened labels
    quoted: list[Disagreement]

    def shows(self, bar: float) -> str:
        """What the interval allows one to say about the judge's true agreement."""
        name, score = self.summary.name, self.summary.score
        if not (score and score.basis == "decision" and score.metrics.interval):
            return f"Nothing yet about {name}: it has not been calibrated."
        low, high = score.metrics.interval
        side = "takes in figures on both sides of"
        if low >= bar or high < bar:
            side = "is all above" if low >= bar else "is all below"
        return (
            f"On outputs like these, {name} agrees with people {span((low, high))} of the time, "
            f"with 95% confidence. That range {side} {percent(bar)}."
        )


class Report(Struct, kw_only=True):
    session: str
    made_at: datetime
    has_text: bool
    rubric: Rubric
    examples: int
    labels: LabelCounts
    # These three are on the labels that the first judge was decided on, or else the session's.
    reviewers: ReviewerAgreement
    by_reviewer: list[ReviewerScore]
    ceiling: Ceiling | None
    concerns: list[str]  # about people's work in this session, as `status` has them
    not_blind: int
    withdrawals: list[Withdrawal]
    attempts: list[Attempt]
    judges: list[JudgeEvidence]
    comparisons: list[JudgeComparison]
    noted: int  # items with a note from an expert
    expert_notes: list[ExpertAnswer]  # which name no item, and no verdict

    def certificate_rule(self) -> str:
        policy = self.rubric.calibration
        return (
            f"To be certified, a judge must agree with people on {percent(policy.agreement)} of at "
            f"least {policy.min_labels} outputs, and get 80% of both their passes and their fails. "
            "After a rejection it needs three misses to spare, and after several, four."
        )

    def budget_rule(self) -> str:
        return (
            "The budget is like a bank balance: higher is better. Each label adds "
            f"{1 - self.rubric.calibration.agreement:.3g}, up to {BUDGET_LIMITS.misses}, and each "
            f"miss takes 1. At -{BUDGET_LIMITS.misses} the judge is revoked. A second budget "
            f"counts only people's fails: each adds 0.2, and the limits are "
            f"±{BUDGET_LIMITS.missed_fails}. Its misses in hand would take the balance to just "
            "short of revoking it."
        )

    def about_people(self) -> str:
        if not self.reviewers.labels:
            return "Nobody has labelled yet."
        said, first = [], self.judges[0].summary if self.judges else None
        if first and first.score and first.score.basis == "decision":
            said.append(wording.basis_words("decision", first.score.counts.n, f"{first.name} was"))
        if self.ceiling:
            said.append(ceiling_words(self.ceiling))
        if self.reviewers.alpha is not None:
            said.append(f"Krippendorff's alpha is {self.reviewers.alpha:.2f}.")
        blind = "Every label was given blind, with no sight of a verdict or of the tested model."
        if count := self.not_blind:
            blind = f"{plural(count, 'label')} came by import or resolution, and may not be blind."
        return " ".join([*said, blind])

    def about_session(self) -> str:
        return (
            f"Session {self.session} has {wording.label_count_words(self.labels)} Only the work "
            "done in it was checked for haste, and for giving one answer to everything."
        )

    def about_quoted(self, judge: JudgeEvidence) -> str:
        found, opened = judge.disagreements, self.labels.opened
        if not opened:
            return "No label has been opened, so no item is named."
        said = f"{plural(found, 'disagreement')} among the {plural(opened, 'opened label')}."
        said += " Missed failures come first." if found else ""
        said += f" The first {MOST_QUOTED} are listed." if found > MOST_QUOTED else ""
        return said if self.has_text else f"{said} The items' text has been left out."

    def about_notes(self) -> str:
        items, listed = plural(self.noted, "item"), plural(len(self.expert_notes), "note")
        return f"People wrote on {items}. This lists {listed}, those on fails first."


def write_report(review: Review, path: Path, judge: str | None, *, has_text: bool) -> Report:
    """Without text, neither the page nor the result holds anything that came from an item."""
    if (template := TEMPLATES.get(path.suffix.lower())) is None:
        raise InputError("a report is HTML or Markdown.", "End --out in .html or .md.", file=path)
    refuse_other_file(path, "--out")
    report = _report(review, judge, has_text)
    page = render_page(
        "gradetui.review",
        template,
        report=report,
        limits=LIMITS,
        words=wording,
        figure_rows=figure_rows,
        quote=_quote,
        scale_for=Scale.fitting,
        span=span,
    )
    write_atomically(path, marked(page, is_markdown=template.endswith(".md")))
    return report


def _report(review: Review, name: str | None, has_text: bool) -> Report:
    state, rubric, first = review.state, review.state.rubric, review.pick(name)
    others = [] if name else [judge for judge in state.judges if judge is not first]
    judges = [first, *others] if first else []
    by_reviewer, ceiling = review.people(first)
    labels = first.decided_on.scored_labels() if first and first.decided_on else state.labels
    names, noted = state.evidence.reviewer_names, noted_items(review.session_rubric)
    return Report(
        session=review.session.name,
        made_at=datetime.now(UTC),
        has_text=has_text,
        rubric=rubric if has_text else replace(rubric, examples=[]),
        examples=len(rubric.examples),
        labels=review.label_counts(),
        reviewers=replace(reviewer_agreement(labels), split=[], names=names),
        by_reviewer=by_reviewer,
        ceiling=ceiling,
        concerns=[
            f"{names.get(key, key)} {concern}."
            for key, work in work_by_reviewer(reviewers_work(review.session_rubric)).items()
            for concern in work.concerns
        ],
        not_blind=_count_not_blind(review, judges),
        withdrawals=state.evidence.withdrawals,
        noted=len(noted),
        expert_notes=[note for item in noted[:MOST_QUOTED] for note in item.answers if has_text],
        attempts=attempts(state.evidence),
        judges=[_evidence(review, judge, has_text) for judge in judges],
        comparisons=[both for other in others if first and (both := compare_judges(first, other))],
    )


def _count_not_blind(review: Review, judges: list[JudgeState]) -> int:
    """Here, and wherever else the judges were scored."""
    labels = dict(review.state.labels)
    for judge in judges:
        labels |= judge.standing.scoring.scored_labels() if judge.decided_on else {}
    return sum(not answer.blind for label in labels.values() for answer in label.answers)


def _evidence(review: Review, judge: JudgeState, has_text: bool) -> JudgeEvidence:
    def quote(text: str, kind: Miss) -> Disagreement:
        item, finding = review.opened_item(text, [judge]), review.finding(text)
        if has_text:
            return Disagreement(item.id, kind, finding, item)
        return Disagreement(item.id, kind, Finding(finding.blame), None)

    breakdown, missed = review.breakdown(judge), list(disagreements(judge).items())
    record = record_of(review.state.evidence, judge.standing) if judge.decided_on else None
    return JudgeEvidence(
        summarise(judge),
        notes(record) if record else [],
        _budgets(judge.standing),
        breakdown.labels,
        [column for column in breakdown.slices if has_text or not column.is_metadata],
        breakdown.bias,
        len(missed),
        [quote(text, kind) for text, kind in missed[:MOST_QUOTED]],
    )


def _budgets(standing: Standing) -> list[Budget]:
    """For a judge that has had a certificate."""
    if not (points := standing.budgets):
        return []
    dates, (most_misses, most_fails) = [point.at for point in points], map(int, BUDGET_LIMITS)
    return [
        Budget("Spare misses", most_misses, dates, [float(point.misses) for point in points]),
        Budget("Spare missed failures", most_fails, dates, [float(p.missed_fails) for p in points]),
    ]


def _quote(content: Content, field: str = "") -> str:
    text = field_text(field, content) or "(empty)"
    cut = len(text) - LONGEST_QUOTE
    if cut <= 0:
        return text
    if read_chat(content):  # the last turn is the question, or the answer
        return f"({cut:,} earlier characters) …{text[cut:]}"
    return f"{text[:LONGEST_QUOTE]}… ({cut:,} more characters)"
