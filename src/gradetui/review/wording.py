"""What `review` and `report` say, in sentences and lines."""

from collections.abc import Sequence

from rich.text import Text

from gradetui.calibration.report import BADGES, ceiling_words, certified_words
from gradetui.calibration.rubric_state import Basis, Outcome
from gradetui.ledger.diagnosis import Agreement, Ceiling, ReviewerScore
from gradetui.ledger.statistics import Counts
from gradetui.model.text import chance, one_line, plural, share
from gradetui.review.comparison import JudgeComparison, Side
from gradetui.review.review import JudgeSummary, LabelCounts
from gradetui.review.slices import LEVEL, SMALL, BiasTest
from gradetui.ui.terminal import Line, paragraph, styled, table

STATES: dict[Outcome, Text] = {
    "certified": BADGES["certified"],
    "rejected": BADGES["rejected"],
    "revoked": styled("✗ REVOKED", "bad"),
    "insufficient": styled("? DOES NOT COUNT", "unsure"),
    "undecided": styled("? NOT CALIBRATED", "unsure"),
}
HEADLINES: dict[Outcome, str] = {
    "certified": "{} may judge this question for a release",
    "rejected": "{} must not judge this question for a release",
    "revoked": "The certificate of {} has been revoked",
    "insufficient": "The certificate of {} does not count",
    "undecided": "It is not yet known whether {} can be trusted",
}
MEANINGS = {
    "missed failure": "it passed an output that people failed",
    "false alarm": "it failed an output that people passed",
    "no answer": "its reply could not be read as pass or fail",
}
MOST_SLICES = 20  # of one field
SLICES_CAVEAT = (
    f"A small slice has under {SMALL} labels. Among many slices, some look bad by chance."
)
PLAIN_FIGURES = ("Agrees with people", "Failures it caught", "Passes it passed")  # for a report
BLAMES = {"judge": "judge is wrong", "label": "label is wrong", "rubric": "rubric is unclear"}


def judge_remarks(judge: JudgeSummary) -> str:
    """What follows its name."""
    model = f" · {judge.model}" if judge.model and judge.model != judge.name else ""
    return model if judge.current else f"{model} · an earlier revision"


def judge_summary_words(judge: JudgeSummary, bar: float) -> list[str]:
    said = [*judge.reasons, *filter(None, [judge.diagnosis])]
    if judge.outcome == "certified" and judge.score:
        said.append(certified_words(judge.score.counts, bar))
        said.append(f"The certificate expires on {judge.expires_at:%Y-%m-%d}.")
    if judge.budget:
        said.append(judge.budget)
    if judge.outcome == "undecided" and not judge.reasons:
        said.append("It has not been calibrated yet.")
    if judge.score and judge.score.basis == "practice":
        said.append(basis_words("practice", judge.score.counts.n))
    if judge.newer_labels:
        later = f"The figures leave out {plural(judge.newer_labels, 'later label')}."
        said.append(judge.since_certified or later)
    return said


def basis_words(basis: Basis, n: int, who: str = "it was") -> str:
    if basis == "practice":
        return f"These figures are practice, on {plural(n, 'opened label')}. They certify nothing."
    return f"These figures are from {plural(n, 'label')} that {who} decided on."


def commonest_miss(counts: Counts) -> str:
    misses = dict(zip(MEANINGS, (counts.fp, counts.fn, counts.unknown), strict=True))
    most, total = max(misses.values()), sum(misses.values())
    if not total:
        return "It agrees with every one."
    kinds = [kind for kind, count in misses.items() if count == most]
    if len(kinds) > 1:
        return f"It disagreed {total:,} times, as often by {' as by '.join(kinds)}."
    return f"Commonest disagreement, {most:,} of {total:,}: {kinds[0]} ({MEANINGS[kinds[0]]})."


def reviewer_rows(reviewers: Sequence[ReviewerScore]) -> list[list[str]]:
    """A heading and a row for each reviewer, with no column that would be empty."""

    def figure(reviewer: ReviewerScore, agreement: Agreement) -> str:
        return share(*agreement) if agreement.n and not reviewer.breaks_ties else ""

    columns = {
        "Reviewer": [one_line(reviewer.name, 30) for reviewer in reviewers],
        "Labels": [f"{reviewer.labels:,}" for reviewer in reviewers],
        "Agrees with others": [figure(reviewer, reviewer.with_people) for reviewer in reviewers],
        "With the judge": [figure(reviewer, reviewer.with_judge) for reviewer in reviewers],
        "": ["breaks ties" if reviewer.breaks_ties else "" for reviewer in reviewers],
    }
    filled = [[title, *cells] for title, cells in columns.items() if any(cells)]
    return [list(row) for row in zip(*filled, strict=True)]


def people_lines(reviewers: Sequence[ReviewerScore], ceiling: Ceiling | None) -> list[Line]:
    """Nothing for one reviewer, whose figures are the judge's own."""
    if len(reviewers) < 2:
        return []
    heading, *rows = reviewer_rows(reviewers)
    lines = table([[styled(title, "dim") for title in heading], *rows], "lr")
    return [*lines, "", *paragraph(ceiling_words(ceiling), "  ")] if ceiling else lines


def label_count_words(labels: LabelCounts) -> str:
    return f"{plural(labels.sealed, 'label')} sealed and {labels.opened:,} opened."


def bias_claim(test: BiasTest) -> str:
    """A claim only where the test supports one."""
    whom = {
        "everything": "overall",
        "long outputs": f"toward long outputs (over {test.value} characters)",
        "model": f"toward the outputs of {test.value}",
    }[test.toward]
    if not test.supported:
        return f"No bias shown {whom}."
    lean = "more lenient" if test.lean == "lenient" else "stricter"
    if test.rest is None:
        return f"It is {lean} than people overall."
    return f"Beside people, it is {lean} {whom} than toward the rest."


def bias_grounds(test: BiasTest) -> str:
    own, rest = test.counts, test.rest
    if rest is None:
        return (
            f"It passed {own.fp:,} that people failed, and failed {own.fn:,} that they passed; "
            f"{chance(test.p)}."
        )
    return (
        f"Where people said fail it passed {share(own.fp, own.human_fail)}, against "
        f"{share(rest.fp, rest.human_fail)} of the rest. Where they said pass it passed "
        f"{share(own.tp, own.human_pass)}, against {share(rest.tp, rest.human_pass)}; "
        f"{chance(test.p)}."
    )


def bias_method(tests: list[BiasTest]) -> str:
    if not tests:
        return "There are too few readable verdicts to test for bias."
    adjusted = ", with each p adjusted for their number" if len(tests) > 1 else ""
    return (
        f"{plural(len(tests), 'exact test')} on this session's labels{adjusted}. A bias that "
        "is not shown may still be there: few labels reveal only a large one."
    )


def comparison_claim(both: JudgeComparison) -> str:
    first, second = both.first, both.second
    alone = (
        f"{first.name} alone was right on {first.alone_right:,}, and {second.name} alone on "
        f"{second.alone_right:,}; exact McNemar {chance(both.p)}."
    )
    if both.p > LEVEL:
        return f"Neither is shown to be better. {alone}"
    better = first if first.alone_right > second.alone_right else second
    return f"{better.name} agrees with people more often. {alone}"


def comparison_basis(both: JudgeComparison) -> str:
    return basis_words(both.basis, both.first.counts.n, "both were")


def comparison_rows(both: JudgeComparison) -> list[tuple[str, str, str]]:
    """A title and a figure for each judge, where either has one."""

    def figures(side: Side) -> dict[str, str]:
        counts, tokens = side.counts, "not recorded"
        if side.input_tokens is not None and side.output_tokens is not None:
            tokens = f"{side.input_tokens:,.0f} in, {side.output_tokens:,.0f} out"
        return {
            "Agreement": share(counts.agree, counts.n),
            "Recall on fail": share(counts.tn, counts.human_fail),
            "Recall on pass": share(counts.tp, counts.human_pass),
            "No answer": f"{counts.unknown:,}",
            "Tokens a verdict": tokens,
            "Time a verdict": "not recorded" if side.seconds is None else f"{side.seconds:.3g} s",
        }

    second = figures(both.second)
    rows = [(title, figure, second[title]) for title, figure in figures(both.first).items()]
    return [row for row in rows if not {*row[1:]} <= {"0", "not recorded"}]
