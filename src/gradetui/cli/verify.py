from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option
from gradetui.cli.output import finish
from gradetui.errors import Exit
from gradetui.reports.calibration import span, subject
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.text import share
from gradetui.workflows.calibrating.verify import verify
from gradetui.workflows.certificates import Verification
from gradetui.workflows.next_step import after_verification


@click.command("verify")
@click.argument("record", type=FILE)
@click.option("--rubric", metavar="R.yaml", help="The rubric that it must be for.")
@click.option("--judge", metavar="J.yaml", help="The judge that it must be for.")
@json_option
def command(record: Path, rubric: str | None, judge: str | None, as_json: bool) -> None:
    """Recompute a record: is it a certificate that counts today?

    It is held to the project's rubric and judge files, spot checks and later labels.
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
    step = str(after_verification(result, rubric, judge))
    code = Exit.DONE if result.valid else Exit.FAILED
    finish(summary, _lines(result), step, as_json, code)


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
