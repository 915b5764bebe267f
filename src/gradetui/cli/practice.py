"""What `calibrate --practice` prints."""

from gradetui.cli.output import finish
from gradetui.errors import Exit
from gradetui.reports.calibration import score_lines
from gradetui.reports.review_words import basis_words, chance
from gradetui.reports.terminal import Line, Tone, paragraph, styled, table
from gradetui.text import one_line, plural
from gradetui.workflows.reviewing.practice import Flip, Practice, RevisionChange, practise

_MOST_LISTED = 20


def show_practice(
    sessions: tuple[str, ...], rubric: str | None, judge: str | None, as_json: bool
) -> None:
    result = practise(*sessions, rubric=rubric, judge=judge)
    code = Exit.DONE if result.counts else Exit.NOT_KNOWN
    finish(result, _lines(result), str(result.next), as_json, code)


def _lines(result: Practice) -> list[Line]:
    lines: list[Line] = [
        [styled("PRACTICE", "unsure"), "  ", styled(f"{result.judge} on {result.rubric}", "strong")]
    ]
    if result.counts and result.metrics:
        lines += paragraph(f"{basis_words('practice', result.counts.n)} No record is written.")
        lines += ["", *score_lines(result.counts, result.metrics, result.agreement_needed), ""]
    if result.change:
        lines += [*_change_lines(result.change), ""]
    if result.without_verdict:
        lines.append(f"It has no verdict for {plural(result.without_verdict, 'opened label')}.")
    return [*lines, *paragraph(result.next.why)]


def _change_lines(change: RevisionChange) -> list[Line]:
    lines = paragraph(
        f"Since {change.since} it has mended {len(change.mended):,} and broken "
        f"{len(change.broke):,} of {plural(change.n, 'item')}; exact McNemar {chance(change.p)}."
    )
    return lines + _listed("broke", "bad", change.broke) + _listed("mended", "good", change.mended)


def _listed(title: str, tone: Tone, flips: list[Flip]) -> list[Line]:
    lines = table(
        [
            styled(title.ljust(6), tone),
            one_line(flip.id, 24),
            f"people {flip.label}",
            styled(one_line(flip.output, 30), "dim"),
        ]
        for flip in flips[:_MOST_LISTED]
    )
    more = len(flips) - _MOST_LISTED
    return [*lines, f"  and {more:,} more in --json"] if more > 0 else lines
