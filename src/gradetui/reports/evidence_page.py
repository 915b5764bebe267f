"""The page that `report` writes."""

from gradetui.calibration.reviewers import ReviewerAgreement
from gradetui.calibration.slices import SMALL
from gradetui.calibration.statistics import Interval
from gradetui.calibration.summary import JudgeSummary, Score
from gradetui.chat import plain_text, read_chat
from gradetui.items import Content
from gradetui.reports import review_words
from gradetui.reports.calibration import span
from gradetui.reports.intervals import Scale
from gradetui.reports.pages import render_page
from gradetui.reports.people import between_people
from gradetui.reports.review import MOST_SLICES
from gradetui.rubric import Policy
from gradetui.text import percent, plural, share

TEMPLATES = {".html": "evidence.html", ".htm": "evidence.html", ".md": "evidence.md"}
LONGEST_QUOTE = 2_000
LIMITS = [
    "It says nothing about other questions, or outputs unlike these. A change to the judge's "
    "model or prompt makes a new judge.",
    "Agreeing with people is not the same as being right. Where people were wrong, a correct "
    "verdict counts against the judge.",
    "It does not say that the outputs are good, only whether the judge can be trusted to tell.",
    "It guards against honest mistakes. It is not a signature, and no defence against fraud.",
]


def evidence_page(report: object, suffix: str) -> str:
    return render_page(
        TEMPLATES[suffix],
        report=report,
        words=review_words,
        headline=_headline,
        shows=_shows,
        limits=LIMITS,
        certificate_takes=_certificate_takes,
        blindness=_blindness,
        recall_rows=_recall_rows,
        quoted_words=_quoted_words,
        noted_words=_noted_words,
        quote=_quote,
        span=span,
        between_people=between_people,
        scale_for=Scale.fitting,
        small=SMALL,
        most_slices=MOST_SLICES,
    )


def _headline(judge: JudgeSummary) -> str:
    return {
        "certified": f"{judge.name} may judge this question for a release",
        "rejected": f"{judge.name} must not judge this question for a release",
        "revoked": f"After spot checks, the certificate of {judge.name} no longer counts",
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
        "After a rejection it takes more, to rule out luck."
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
    text = plain_text(content, passages=field == "context") or "(empty)"
    cut = len(text) - LONGEST_QUOTE
    if cut <= 0:
        return text
    if read_chat(content):  # the last turn is the question, or the answer
        return f"({cut:,} earlier characters) …{text[cut:]}"
    return f"{text[:LONGEST_QUOTE]}… ({cut:,} more characters)"
