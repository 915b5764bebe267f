"""`report`: the evidence on a session's judges, as one page."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.calibration.report import Scale, ceiling_words, notes, span
from gradetui.calibration.rubric_state import JudgeState
from gradetui.errors import InputError
from gradetui.ledger.diagnosis import Ceiling, ReviewerScore
from gradetui.ledger.record import Attempt, Evidence, Withdrawal
from gradetui.ledger.record_writer import attempts, record_of
from gradetui.ledger.reviewers import ReviewerAgreement, reviewer_agreement, work_by_reviewer
from gradetui.ledger.rules import BUDGET_LIMITS
from gradetui.ledger.standing import Revocation, Standing, revocations
from gradetui.ledger.statistics import Interval
from gradetui.model.chat import field_text, read_chat
from gradetui.model.files import write_atomically
from gradetui.model.items import Content
from gradetui.model.rubric import Policy, Rubric
from gradetui.model.text import percent, plural, share
from gradetui.review import wording
from gradetui.review.answers import ExpertAnswer, noted_items
from gradetui.review.comparison import JudgeComparison
from gradetui.review.disagreements import OpenedItem, compare_judges, disagreements, opened_item
from gradetui.review.review import (
    JudgeSummary,
    LabelCounts,
    Miss,
    Review,
    Score,
    miss_of,
    open_review,
)
from gradetui.review.slices import SMALL, BiasTest, Column, bias_tests, slice_columns
from gradetui.review.wording import MOST_SLICES
from gradetui.store.marks import Finding, findings
from gradetui.store.tallies import reviewers_work
from gradetui.ui.pages import marked, refuse_other_file, render_page

TEMPLATES = {".html": "evidence.html", ".htm": "evidence.html", ".md": "evidence.md"}
LONGEST_QUOTE = 2_000
MOST_QUOTED = 100
_TOLD_ELSEWHERE = ("People", "Earlier", "Withdrawn")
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
    kind: Miss | None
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


class Report(Struct, kw_only=True):
    session: str
    made_at: datetime
    has_text: bool
    rubric: Rubric
    examples: int
    labels: LabelCounts
    reviewers: ReviewerAgreement
    reviewer_names: dict[str, str]
    by_reviewer: list[ReviewerScore]  # beside the first judge, as is the ceiling
    ceiling: Ceiling | None
    concerns: list[str]  # about people's work in this session, as `status` has them
    not_blind: int
    withdrawals: list[Withdrawal]
    attempts: list[Attempt]
    revocations: list[Revocation]
    judges: list[JudgeEvidence]
    comparisons: list[JudgeComparison]
    noted: int  # items with a note from an expert
    expert_notes: list[ExpertAnswer]  # which name no item, and no verdict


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
    state, rubric, first = review.state, review.rubric, review.pick(name)
    others = [] if name else [judge for judge in state.judges if judge is not first]
    marks, noted = findings(review.session_rubric), noted_items(review.session_rubric)
    # A judge's figures may rest on labels from other sessions.
    labels = state.labels | (first.decided_on.scored_labels() if first and first.decided_on else {})
    answers = [answer for label in labels.values() for answer in label.answers]
    panel = state.panel(first)
    return Report(
        session=review.session.name,
        made_at=datetime.now(UTC),
        has_text=text,
        rubric=rubric if text else replace(rubric, examples=[]),
        examples=len(rubric.examples),
        labels=review.label_counts(),
        reviewers=replace(reviewer_agreement(labels), split=[]),
        reviewer_names=state.evidence.reviewer_names,
        by_reviewer=panel.reviewers(),
        ceiling=panel.ceiling(),
        concerns=[
            f"{state.evidence.reviewer_names.get(key, key)} {concern}."
            for key, work in work_by_reviewer(reviewers_work(review.session_rubric)).items()
            for concern in work.concerns
        ],
        not_blind=sum(not answer.blind for answer in answers),
        withdrawals=state.evidence.withdrawals,
        noted=len(noted),
        expert_notes=[note for item in noted[:MOST_QUOTED] for note in item.answers if text],
        attempts=attempts(state.evidence),
        revocations=revocations(state.evidence),
        judges=[_evidence(review, judge, marks, text) for judge in [first, *others] if judge],
        comparisons=[
            both for other in others if first and (both := compare_judges(review, first, other))
        ],
    )


def _evidence(
    review: Review, judge: JudgeState, marks: dict[str, Finding], text: bool
) -> JudgeEvidence:
    def quote(row: Evidence) -> Disagreement:
        item, mark = opened_item(review, row.item, [judge]), marks.get(row.item, Finding())
        if text:
            return Disagreement(item.id, miss_of(row), mark, item)
        return Disagreement(item.id, miss_of(row), Finding(mark.blame), None)

    scored, rows = review.scored_items(judge)[1], disagreements(review, judge)
    record = record_of(review.state.evidence, judge.standing) if judge.decided_on else None
    return JudgeEvidence(
        review.summary(judge),
        [note for note in (notes(record) if record else []) if note[0] not in _TOLD_ELSEWHERE],
        _budgets(judge.standing),
        len(scored),
        [column for column in slice_columns(scored) if text or not column.is_metadata],
        bias_tests(scored),
        len(rows),
        [quote(row) for row in rows[:MOST_QUOTED]],
    )


def _budgets(standing: Standing) -> list[Budget]:
    """Both of rule 5's, for a judge that has had a certificate."""
    points, dates = standing.budgets, [point.at for point in standing.budgets]
    return [
        Budget(title, int(limit), dates, [float(held) for held in balances])
        for title, limit, balances in (
            ("All misses", BUDGET_LIMITS.misses, [point.misses for point in points]),
            (
                "Failures let through",
                BUDGET_LIMITS.missed_fails,
                [point.missed_fails for point in points],
            ),
        )
        if points
    ]


def evidence_page(report: object, suffix: str) -> str:
    return render_page(
        "gradetui.review",
        TEMPLATES[suffix],
        report=report,
        words=wording,
        headline=_headline,
        shows=_shows,
        ceiling_words=ceiling_words,
        limits=LIMITS,
        budget_rule=_budget_rule,
        certificate_takes=_certificate_takes,
        blindness=_blindness,
        recall_rows=_recall_rows,
        quoted_words=_quoted_words,
        noted_words=_noted_words,
        quote=_quote,
        span=span,
        scale_for=Scale.fitting,
        small=SMALL,
        most_slices=MOST_SLICES,
    )


def _headline(judge: JudgeSummary) -> str:
    return {
        "certified": f"{judge.name} may judge this question for a release",
        "rejected": f"{judge.name} must not judge this question for a release",
        "revoked": f"The certificate of {judge.name} has been revoked",
        "insufficient": f"The certificate of {judge.name} does not count",
        "undecided": f"It is not yet known whether {judge.name} can be trusted",
    }[judge.outcome]


def _shows(judge: JudgeSummary, bar: float) -> str:
    """What the interval allows one to say about the judge's true agreement."""
    score = judge.score
    if not (score and score.basis == "decision" and score.metrics.interval):
        return f"Nothing yet about {judge.name}: it has not been calibrated."
    low, high = score.metrics.interval
    side = "takes in figures on both sides of"
    if low >= bar or high < bar:
        side = "is all above" if low >= bar else "is all below"
    return (
        f"On outputs like these, {judge.name} agrees with people {span((low, high))} of the time, "
        f"with 95% confidence. That range {side} {percent(bar)}."
    )


def _certificate_takes(policy: Policy) -> str:
    return (
        f"To be certified, a judge must agree with people on {percent(policy.agreement)} of at "
        f"least {policy.min_labels} outputs, and get 80% of both their passes and their fails. "
        "After a rejection it needs three misses to spare."
    )


def _budget_rule(policy: Policy) -> str:
    return (
        f"Each label earns a judge {1 - policy.agreement:.3g} of a miss, and each of people's "
        f"fails 0.2 of a failure let through. It can save up {BUDGET_LIMITS.misses} and "
        f"{BUDGET_LIMITS.missed_fails} of them, and is revoked if it is ever that far overspent. "
        "Misses in hand count both what it has saved and what it may overspend."
    )


def _blindness(people: ReviewerAgreement, not_blind: int) -> str:
    if not people.labels:
        return "Nobody has labelled yet."
    if not not_blind:
        return "Every label was given blind, with no sight of a verdict or of the tested model."
    return f"{plural(not_blind, 'label')} came by import or resolution, and may not be blind."


def _recall_rows(score: Score) -> list[tuple[str, str, Interval | None]]:
    counts, metrics = score.counts, score.metrics
    return [
        ("Failures it caught", share(counts.tn, counts.human_fail), metrics.fail_recall_interval),
        ("Passes it passed", share(counts.tp, counts.human_pass), metrics.pass_recall_interval),
    ]


def _quoted_words(found: int, quoted: int, opened: int, has_text: bool) -> str:
    if not opened:
        return "No label has been opened, so no item is named."
    said = [f"{plural(found, 'disagreement')} among the {plural(opened, 'opened label')}."]
    if found:
        said.append("Missed failures come first.")
    if quoted < found:
        said.append(f"The first {quoted} are listed.")
    if not has_text:
        said.append("The items' text has been left out.")
    return " ".join(said)


def _noted_words(items: int, quoted: int) -> str:
    notes = plural(quoted, "note")
    return f"People wrote on {plural(items, 'item')}. This lists {notes}, those on fails first."


def _quote(content: Content, field: str = "") -> str:
    text = field_text(field, content) or "(empty)"
    cut = len(text) - LONGEST_QUOTE
    if cut <= 0:
        return text
    if read_chat(content):  # the last turn is the question, or the answer
        return f"({cut:,} earlier characters) …{text[cut:]}"
    return f"{text[:LONGEST_QUOTE]}… ({cut:,} more characters)"
