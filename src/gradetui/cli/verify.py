from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option
from gradetui.cli.output import command_line, finish
from gradetui.errors import Exit
from gradetui.reports.calibration import span, subject
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.text import share
from gradetui.workflows.certificates import Verification, verify


@click.command("verify")
@click.argument("record", type=FILE)
@click.option("--rubric", metavar="R.yaml", help="The rubric that it must be for.")
@click.option("--judge", metavar="J.yaml", help="The judge that it must be for.")
@json_option
def command(record: Path, rubric: str | None, judge: str | None, as_json: bool) -> None:
    """Recompute a record offline: is it a certificate that holds today?

    Exits 0 if it is, and 1 if it is not.

    \b
    Example:
      gradetui verify calibrations/grounded.opus.json --judge judges/opus.yaml
    """
    result = verify(record, rubric=rubric, judge=judge)
    found = result.record
    summary = {
        "valid": result.valid,
        "reasons": result.reasons,
        "warnings": result.warnings,
        "path": str(record),
        "expires_at": found and found.expires_at,
    }
    code = Exit.DONE if result.valid else Exit.FAILED
    finish(summary, _lines(result), _next_step(result, rubric, judge), as_json, code)


def _next_step(result: Verification, rubric: str | None, judge: str | None) -> str:
    if result.valid:
        return command_line("gate", "criteria.yaml", "RUN")
    if result.spot_checks and result.spot_checks.revoked:
        return command_line("review", "SESSION")
    # A session holds its own copies, so edited files must be brought in first.
    steps = [("import", "rubric", "SESSION", rubric)] * bool(rubric)
    steps += [("judge", "SESSION", "--judge", judge)] * bool(judge)
    return " && ".join(command_line(*words) for words in [*steps, ("calibrate", "SESSION")])


def _lines(result: Verification) -> list[Line]:
    record = result.record
    badge = styled("✓ VALID", "good") if result.valid else styled("✗ NOT VALID", "bad")
    lines: list[Line] = [[badge, "  ", subject(record) if record else str(result.path)]]
    sentences = result.reasons + result.warnings
    if result.valid and record and record.counts and record.metrics:
        sentences[:0] = [
            f"Certified at {share(record.counts.agree, record.counts.n)}, 95% interval "
            f"{span(record.metrics.interval)}, until {record.expires_at:%Y-%m-%d}."
        ]
    return lines + [line for sentence in sentences for line in paragraph(sentence)]
