"""A record for a terminal or a release ticket. It fits in 80 columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from gradetui.ledger.diagnosis import Ceiling
from gradetui.ledger.record import Attempt, Outcome, Record
from gradetui.ledger.reviewers import MOST_REVIEWERS_PAIRED, ReviewerAgreement
from gradetui.ledger.rules import is_firm
from gradetui.ledger.standing import Revocation
from gradetui.ledger.statistics import Counts, Interval, Metrics
from gradetui.model.text import percent, plural, share
from gradetui.ui.terminal import Cell, Line, paragraph, styled, table


class Scale(NamedTuple):
    """Intervals on one scale that ends at 100%, with the agreement needed drawn through them."""

    start: float
    bar: float

    @classmethod
    def fitting(cls, intervals: Iterable[Interval | None], bar: float) -> "Scale":
        low = min((interval[0] for interval in intervals if interval), default=1)
        return cls(next(start for start in (0.8, 0.7, 0.6, 0.4, 0.0) if start <= low), bar)

    def along(self, value: float) -> float:
        """From 0 at the start to 1 at the end."""
        return (value - self.start) / (1 - self.start)

    def column(self, value: float, width: int) -> int:
        return int(self.along(value) * (width - 1) + 1e-9)

    def axis(self, width: int) -> Text:
        mark, line = f"{percent(self.bar)}╷", self.column(self.bar, width)
        text = percent(self.start).ljust(line + 1 - len(mark)) + mark
        room = width - len(text)
        return styled(text + "100%".rjust(room) if room > 4 else text, "dim")

    def draw(self, value: float, interval: Interval, width: int) -> list[Cell]:
        line, point = self.column(self.bar, width), self.column(value, width)
        if value != self.bar:  # keep the point on its true side of the bar
            point = max(point, line + 1) if value > self.bar else min(point, line - 1)
            point = min(point, width - 1)
        first = min(self.column(interval[0], width), point)
        last = max(self.column(interval[1], width), point)
        cells = ["·"] * width
        cells[first : last + 1] = "━" * (last + 1 - first)
        cells[first], cells[last] = "┣", "┫"
        cells[line] = "┿" if first < line < last else "│"
        cells[point] = "●"
        drawn = "".join(cells)
        return [
            styled(drawn[:first], "dim"),
            styled(drawn[first : last + 1], "good" if value >= self.bar else "bad"),
            styled(drawn[last + 1 :], "dim"),
        ]


def between_people(people: ReviewerAgreement) -> str:
    alpha = f"undefined, as {people.alpha_undefined}"
    if people.alpha is not None:
        alpha = f"{people.alpha:.2f}"
    text = (
        f"They agree with each other on {share(*people.pooled)}; Krippendorff's alpha is {alpha}."
    )
    by_class = [
        f"{percent(*counts)} on {what}"
        for what, counts in (
            ("passes", people.on_class("pass")),
            ("fails", people.on_class("fail")),
        )
        if counts[1]
    ]
    if by_class:
        text += f" They agree {' and '.join(by_class)}."
    return text


def ceiling_words(ceiling: Ceiling) -> str:
    text = (
        f"On the {plural(ceiling.items, 'item')} that several people labelled, they agree with "
        f"each other in {share(*ceiling.counted)} comparisons"
    )
    if ceiling.is_estimate:
        text += (
            ". Those are not typical items, so for all items the estimate is "
            f"{percent(ceiling.people)}"
        )
    judge = "" if ceiling.judge is None else f", and with the judge {percent(ceiling.judge)}"
    return f"{text}{judge}."


BADGES: dict[Outcome, Text] = {
    "certified": styled("✓ CERTIFIED", "good"),
    "rejected": styled("✗ REJECTED", "bad"),
    "insufficient": styled("? INSUFFICIENT", "unsure"),
}
_CHART_WIDTH = 61
_LEFT_OUT = {
    "no_output": "with no output",
    "not_covered": "outside the rubric's applies_to",
    "no_metric": "without this metric in the results file",
    "repeated": "repeating an earlier item",
    "example": "among the rubric's examples",
    "own_model": "written by the judge's own model",
    "opened": "opened before this judge was made",
    "chosen_by_verdict": "picked by verdict, and not at random",
    "before_revocation": "from sessions older than the one that revoked a judge",
}


def subject(record: Record) -> str:
    judge, rubric = record.judge, record.rubric
    model = f" ({judge.model})" if judge.model and judge.model != judge.name else ""
    return f"{judge.name}{model} on {rubric.id}, version {rubric.version}"


def why(record: Record) -> list[str]:
    """The reasons for any outcome, in sentences."""
    if record.outcome == "certified" and record.counts:
        return [
            f"It agreed with people on {share(record.counts.agree, record.counts.n)} labels, "
            f"where {percent(record.policy.agreement)} is needed, and holds up on both passes "
            "and fails."
        ]
    return record.reasons


def span(interval: Interval | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else "undefined"


def record_lines(
    record: Record, revoked: Sequence[Revocation], ceiling: Ceiling | None
) -> list[Line]:
    lines: list[Line] = [[BADGES[record.outcome], "  ", styled(subject(record), "strong")]]
    for sentence in why(record):
        lines += paragraph(sentence)
    if record.counts and record.metrics:
        lines += ["", *score_lines(record.counts, record.metrics, record.policy.agreement)]
    rows = notes(record, revoked, ceiling)
    titled = [line for title, text in rows for line in paragraph(text, f"  {title:<10}")]
    return [*lines, "", *titled] if titled else lines


def score_lines(counts: Counts, metrics: Metrics, bar: float) -> list[Line]:
    return [
        *interval_chart(metrics, bar),
        "",
        *matrix_lines(counts),
        "",
        *figure_lines(counts, metrics),
    ]


def interval_chart(metrics: Metrics, bar: float) -> list[Line]:
    """Agreement and its interval on a scale that ends at 100%, with the bar drawn through it."""
    if metrics.interval is None or metrics.agreement is None:
        return []
    scale = Scale.fitting([metrics.interval], bar)
    drawn = scale.draw(metrics.agreement, metrics.interval, _CHART_WIDTH)
    return [
        " " * (7 + scale.column(bar, _CHART_WIDTH)) + f"╷ {percent(bar)} needed",
        [styled(f"  {percent(scale.start):>4} ", "dim"), *drawn, styled(" 100%", "dim")],
    ]


def matrix_lines(counts: Counts) -> list[Line]:
    rows: list[list[Cell]] = [
        ["", *(styled(f"judge {verdict}", "dim") for verdict in ("pass", "fail", "unknown"))]
    ]
    for label, size, passed, failed in (
        ("pass", counts.human_pass, counts.tp, counts.fn),
        ("fail", counts.human_fail, counts.fp, counts.tn),
    ):
        cells = (passed, failed, size - passed - failed)
        rows.append([styled(f"people {label}", "dim"), *map(str, cells)])
    if counts.fp:
        rows[-1].append(styled(f"← {plural(counts.fp, 'failure')} let through", "dim"))
    return table(rows, "lrrr")


def figure_lines(counts: Counts, metrics: Metrics) -> list[Line]:
    rows: list[list[Cell]] = [
        [title, share(part, whole), styled(f"95% interval {span(interval)}", "dim")]
        for title, part, whole, interval in (
            ("Agreement", counts.agree, counts.n, metrics.interval),
            ("Recall on fail", counts.tn, counts.human_fail, metrics.fail_recall_interval),
            ("Recall on pass", counts.tp, counts.human_pass, metrics.pass_recall_interval),
        )
    ]
    for title, name, figure in (
        ("Precision on fail", "fail_precision", share(counts.tn, counts.tn + counts.fn)),
        ("Cohen's kappa", "kappa", f"{metrics.kappa or 0:.2f}"),
    ):
        reason = metrics.undefined.get(name)
        rows.append([title, "undefined", styled(reason, "dim")] if reason else [title, figure])
    return table(rows)


def notes(
    record: Record, revoked: Sequence[Revocation] = (), ceiling: Ceiling | None = None
) -> list[tuple[str, str]]:
    """Titled sentences on what the figures rest on. A title with nothing to say is left out."""
    sample, is_certified = record.sample, record.outcome == "certified"
    unsettled = {"unsure": sample.unsure, "in conflict": sample.conflicts}
    left_out = [f"{n:,} {_LEFT_OUT.get(reason, reason)}" for reason, n in sample.left_out.items()]
    left_out += [f"{n:,} {what}" for what, n in unsettled.items() if n]
    is_other_model = record.answered_by not in (None, record.judge.model)
    rows = [
        ("Recall", _known_failure_words(record)),
        ("People", _people_words(record.reviewers, ceiling)),
        ("Assumed", " ".join(record.assumptions) if record.counts else ""),
        ("Left out", f"{'; '.join(left_out)}." if left_out else ""),
        ("Changed", _changed_words(sample.relabelled)),
        *(
            ("Withdrawn", f"What {taken.reviewer} gave in {taken.session.name}: {taken.reason}")
            for taken in record.withdrawals
        ),
        ("Earlier", _attempt_words([*record.attempts, *revoked])),
        ("Thin", _thin_words(record) if is_certified else ""),
        ("Model", f"{record.answered_by} answered." if is_other_model else ""),
        ("Expires", f"{record.expires_at:%Y-%m-%d}" if is_certified else ""),
        ("Decided", _decided_words(record) if record.counts else ""),
    ]
    return [(title, text) for title, text in rows if text]


def _known_failure_words(record: Record) -> str:
    known, counts = record.sample.known_failures, record.counts
    if not (known and counts):
        return ""
    return (
        f"It catches {share(known.caught, known.fails)} of the failures in "
        f"{', '.join(known.sessions)}, where most outputs fail, and "
        f"{share(counts.tn - known.caught, counts.human_fail - known.fails)} of the others."
    )


def _people_words(people: ReviewerAgreement, ceiling: Ceiling | None) -> str:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{people.names.get(key, key)} ({n:,})" for key, n in counts.items())

    names = listed(people.labels)
    if len(people.labels) > MOST_REVIEWERS_PAIRED:
        names = f"{len(people.labels):,} reviewers"
    if people.resolved:
        names += f"{'; resolved' if names else 'Resolved'} by {listed(people.resolved)}"
    if ceiling:
        return f"{names}. {ceiling_words(ceiling)}"
    return f"{names}. {between_people(people) if people.pooled[1] else ''}" if names else ""


def _changed_words(changed: int) -> str:
    if not changed:
        return ""
    return (
        f"{plural(changed, 'label')} first disagreed with the judge, and people now agree with it."
    )


def _attempt_words(history: list[Attempt | Revocation]) -> str:
    history = sorted(history, key=lambda past: past.created_at)
    said = []
    for past in history[-3:]:
        score = f" at {past.agree}/{past.n}" if isinstance(past, Attempt) else ""
        said.append(f"{past.judge} {past.outcome}{score} on {past.created_at:%Y-%m-%d}")
    if older := Counter(past.outcome for past in history[:-3]):
        said.append("before those, " + ", ".join(f"{n:,} {what}" for what, n in older.items()))
    return "; ".join(said) + "." if said else ""


def _thin_words(record: Record) -> str:
    """For a certificate whose labels cannot yet tell its judge from one under the bar."""
    counts, policy = record.counts, record.policy
    if counts is None or policy.agreement == 1 or is_firm(counts.agree, counts.n, policy):
        return ""
    return (
        f"A judge a little under {percent(policy.agreement)} could have done as well on so few "
        "labels. Spot checks will show if this is one."
    )


def _decided_words(record: Record) -> str:
    by = f" by {record.by}" if record.by else ""
    hashes = f"rubric {record.rubric.sha256[:12]}, judge {record.judge.fingerprint[:12]}"
    return f"{record.created_at:%Y-%m-%d}{by}; {hashes}"
