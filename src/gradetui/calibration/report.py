"""A record for a terminal or a release ticket. It fits in 80 columns."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rich.text import Text

from gradetui.ledger.diagnosis import FEWEST_ITEMS, Ceiling
from gradetui.ledger.record import Attempt, KnownFailures, Outcome, Record
from gradetui.ledger.reviewers import MOST_REVIEWERS_PAIRED, ReviewerAgreement
from gradetui.ledger.rules import is_firm
from gradetui.ledger.standing import Standing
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


def budget_words(standing: Standing) -> str | None:
    misses, on_fails = standing.misses_in_hand, standing.missed_fails_in_hand
    if misses is None or on_fails is None:
        return None
    if not misses:
        return "It has no miss in hand: the next may revoke it."
    limit = f"at most {on_fails}" if on_fails else "none"
    on_failures = f", {limit} of them on people's fails" if on_fails < misses else ""
    return f"It has {plural(misses, 'miss', 'misses')} in hand{on_failures}."


def ceiling_words(ceiling: Ceiling) -> str:
    which = " and that score the judge" if ceiling.is_of_scored else ""
    text = (
        f"On the {plural(ceiling.items, 'item')} that several people labelled{which}, they agree "
        f"with each other in {share(*ceiling.counted)} comparisons"
    )
    if ceiling.items < FEWEST_ITEMS:
        return f"{text}, which are too few to go by."
    if ceiling.is_estimate:
        people = percent(ceiling.people)
        text += f". Those are not typical items, so for all items the estimate is {people}"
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


def certified_words(counts: Counts, bar: float) -> str:
    return (
        f"It agreed with people on {share(counts.agree, counts.n)} labels, "
        f"where {percent(bar)} is needed, and holds up on both passes and fails."
    )


def span(interval: Interval | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else "undefined"


def score_lines(counts: Counts, metrics: Metrics, bar: float) -> list[Line]:
    """Agreement drawn against the bar, then the counts, then the figures."""
    assert metrics.interval  # there are labels
    scale = Scale.fitting([metrics.interval], bar)
    drawn = scale.draw(counts.agree / counts.n, metrics.interval, _CHART_WIDTH)
    chart: list[Line] = [
        " " * (7 + scale.column(bar, _CHART_WIDTH)) + f"╷ {percent(bar)} needed",
        [styled(f"  {percent(scale.start):>4} ", "dim"), *drawn, styled(" 100%", "dim")],
    ]
    return [*chart, "", *matrix_lines(counts), "", *figure_lines(counts, metrics)]


def matrix_lines(counts: Counts, *, remark: bool = True) -> list[Line]:
    verdicts = ("pass", "fail", "unknown") if counts.unknown else ("pass", "fail")
    rows: list[list[Cell]] = [["", *(styled(f"judge {verdict}", "dim") for verdict in verdicts)]]
    for label, size, passed, failed in (
        ("pass", counts.human_pass, counts.tp, counts.fn),
        ("fail", counts.human_fail, counts.fp, counts.tn),
    ):
        cells = (passed, failed, size - passed - failed)[: len(verdicts)]
        rows.append([styled(f"people {label}", "dim"), *map(str, cells)])
    if remark and counts.fp:
        rows[-1].append(styled(f"← {plural(counts.fp, 'failure')} let through", "dim"))
    return table(rows, "lrrr")


def figure_rows(counts: Counts, metrics: Metrics) -> list[tuple[str, str, Interval | None]]:
    """The title, share and interval of each figure that can reject a judge."""
    return [
        ("Agreement", share(counts.agree, counts.n), metrics.interval),
        ("Recall on fail", share(counts.tn, counts.human_fail), metrics.fail_recall_interval),
        ("Recall on pass", share(counts.tp, counts.human_pass), metrics.pass_recall_interval),
    ]


def figure_lines(counts: Counts, metrics: Metrics) -> list[Line]:
    rows: list[list[Cell]] = [
        [title, figure, styled(f"95% interval {span(interval)}", "dim")]
        for title, figure, interval in figure_rows(counts, metrics)
    ]
    for title, name, figure in (
        ("Precision on fail", "fail_precision", share(counts.tn, counts.tn + counts.fn)),
        ("Cohen's kappa", "kappa", f"{metrics.kappa or 0:.2f}"),
    ):
        reason = metrics.undefined.get(name)
        rows.append([title, "undefined", styled(reason, "dim")] if reason else [title, figure])
    return table(rows)


def record_lines(record: Record, ceiling: Ceiling | None) -> list[Line]:
    counts, bar = record.counts, record.policy.agreement
    lines: list[Line] = [[BADGES[record.outcome], "  ", styled(subject(record), "strong")]]
    is_certified = record.outcome == "certified"
    for sentence in [certified_words(counts, bar)] if counts and is_certified else record.reasons:
        lines += paragraph(sentence)
    if counts and record.metrics:
        lines += ["", *score_lines(counts, record.metrics, bar)]
    rows = [
        ("People", _people_words(record.reviewers, ceiling)),
        *(
            ("Withdrawn", f"What {taken.reviewer} gave in {taken.session.name}: {taken.reason}")
            for taken in record.withdrawals
        ),
        ("Earlier", _attempt_words(record.attempts)),
        *notes(record),
    ]
    titled = [line for title, text in rows for line in paragraph(text, f"  {title:<10}")]
    return [*lines, "", *titled] if titled else lines


def notes(record: Record) -> list[tuple[str, str]]:
    """Titled sentences on what the figures rest on. A title with nothing to say is left out."""
    sample, counts, bar = record.sample, record.counts, record.policy.agreement
    unsettled = {"unsure": sample.unsure, "in conflict": sample.conflicts}
    left_out = [f"{n:,} {_LEFT_OUT.get(reason, reason)}" for reason, n in sample.left_out.items()]
    left_out += [f"{n:,} {what}" for what, n in unsettled.items() if n]
    rows = [("Left out", f"{'; '.join(left_out)}.")] if left_out else []
    if record.answered_by not in (None, record.judge.model):
        rows.append(("Model", f"{record.answered_by} answered."))
    if counts is None:  # the rest would show a score, or a decision
        return rows
    if known := sample.known_failures:
        rows.append(("Recall", _known_failure_words(known, counts)))
    rows += [("Assumed", assumption) for assumption in record.assumptions]
    if sample.relabelled:
        changed = "first disagreed with the judge, and people now agree with it."
        rows.append(("Changed", f"{plural(sample.relabelled, 'label')} {changed}"))
    if record.outcome == "certified":
        if bar < 1 and not is_firm(counts.agree, counts.n, record.policy):
            luck = f"On so few labels, a judge a little under {percent(bar)} could do as well."
            rows.append(("Caution", f"{luck} Spot checks will show if this is one."))
        rows.append(("Expires", f"{record.expires_at:%Y-%m-%d}"))
    by = f" by {record.by}" if record.by else ""
    hashes = f"rubric {record.rubric.sha256[:12]}, judge {record.judge.fingerprint[:12]}"
    return [*rows, ("Decided", f"{record.created_at:%Y-%m-%d}{by}; {hashes}")]


def _known_failure_words(known: KnownFailures, counts: Counts) -> str:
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
    if not people.pooled[1]:
        return names
    alpha = f"undefined, as {people.alpha_undefined}"
    if people.alpha is not None:
        alpha = f"{people.alpha:.2f}"
    classes = {"passes": people.on_class("pass"), "fails": people.on_class("fail")}
    by_class = [f"{percent(agree, n)} on {name}" for name, (agree, n) in classes.items() if n]
    pooled = f"They agree with each other on {share(*people.pooled)}"
    return f"{names}. {pooled}: {' and '.join(by_class)}. Krippendorff's alpha is {alpha}."


def _attempt_words(history: list[Attempt]) -> str:
    said = []
    for past in history[-3:]:
        score = "" if past.outcome == "revoked" else f" at {past.agree}/{past.n}"
        by = f" by {past.by}" if past.by else ""
        said.append(f"{past.judge} {past.outcome}{score} on {past.created_at:%Y-%m-%d}{by}")
    if older := Counter(past.outcome for past in history[:-3]):
        said.append("before those, " + ", ".join(f"{n:,} {what}" for what, n in older.items()))
    return "; ".join(said) + "." if said else ""
