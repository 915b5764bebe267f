"""`gradetui approve`"""

from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option
from gradetui.cli.output import finish
from gradetui.errors import Exit
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.text import plural
from gradetui.workflows.gating.approve import approve
from gradetui.workflows.next_step import after_approval


@click.command("approve")
@click.argument("criteria", type=FILE)
@click.option("--by", required=True, metavar="NAME", help="Who approves them.")
@click.option("--reference", metavar="TEXT", help="A ticket or a change number.")
@click.option("--version", metavar="NAME", help="Give the criteria this new version.")
@json_option
def command(
    criteria: Path, by: str, reference: str | None, version: str | None, as_json: bool
) -> None:
    """Approve the CRITERIA as they are now. Any later change to a bar is unapproved.

    It writes one line into the file, and keeps the comments.

    \b
    Example:
      gradetui approve criteria.yaml --by "Operations lead" --reference CHG-1042
    """
    done = approve(criteria, by=by, reference=reference, version=version)
    what = f"{plural(len(done.criteria), 'criterion', 'criteria')} in {done.path}"
    lines: list[Line] = [
        [styled("✓ Approved", "good"), f"  {what}, version {done.approval.version}"]
    ]
    for id, problem in done.unapproved.items():
        lines += paragraph(f"{id} has an `approved` of its own, which comes first. {problem}", "! ")
    if done.unapproved:
        step = f"renew or remove `approved` under {', '.join(done.unapproved)}"
        finish(done, lines, step, as_json, Exit.NOT_KNOWN)
    finish(done, lines, after_approval(criteria), as_json)
