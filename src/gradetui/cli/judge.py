"""`gradetui judge`"""

from pathlib import Path
from typing import Any

import click

from gradetui.cli.calls import concurrency_option, same_command, timeout_option
from gradetui.cli.judge_lines import judging_lines, preview_lines
from gradetui.cli.options import FILE, json_option, session_argument
from gradetui.cli.output import finish
from gradetui.cli.progress import progress_bar
from gradetui.errors import Exit
from gradetui.judges.llm.client import LLM_CONCURRENCY, LLM_TIMEOUT
from gradetui.judges.python_grader import GRADER_TIMEOUT
from gradetui.workflows.judging.judge import DEFAULTS, judge_session
from gradetui.workflows.judging.plan import JudgeOptions
from gradetui.workflows.judging.preview import preview_judging
from gradetui.workflows.next_step import next_command

_COUNT = click.IntRange(min=1)


@click.command("judge")
@session_argument
@click.option("--judge", "judge_file", type=FILE, required=True, help="The judge's YAML file.")
@click.option("--rubric", metavar="ID", help="Only this rubric, not all of the session's.")
@click.option("--labelled", is_flag=True, help="Only the items that have labels.")
@click.option("--limit", type=_COUNT, metavar="N", help="Only the first N, in labelling order.")
@click.option("--dry-run", is_flag=True, help="Show the prompt, calls and tokens. Send nothing.")
@click.option("--batch", is_flag=True, help="Send Message Batches. Run again to collect.")
@click.option("--forget-batches", is_flag=True, help="Give up batches that the API cannot find.")
@click.option(
    "--answered-by",
    metavar="MODEL",
    help="Replace every verdict that another model gave, after the model behind a name changed.",
)
@click.option(
    "--repeat",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Judge a sample N times, and count contradictions. The first verdict counts.",
)
@click.option(
    "--sample",
    type=_COUNT,
    default=DEFAULTS.sample,
    metavar="N",
    help=f"How many items --repeat takes ({DEFAULTS.sample}).",
)
@concurrency_option(f"{LLM_CONCURRENCY}, fewer under a rate limit; a grader: up to 4")
@timeout_option(f"{LLM_TIMEOUT:g}; a grader: {GRADER_TIMEOUT:g}")
@click.option(
    "--retries",
    type=click.IntRange(0, 100),
    default=DEFAULTS.retries,
    metavar="N",
    help=f"Further tries of a call that gets no reply ({DEFAULTS.retries}).",
)
@json_option
def command(
    session: str, judge_file: Path, rubric: str | None, dry_run: bool, as_json: bool, **chosen: Any
) -> None:
    """Get the verdicts that SESSION lacks, from a language model or a Python grader.

    Each is saved as it arrives, so running again pays only for what is missing. No verdict is
    shown. Exits 3 if some are still missing.

    \b
    Example:
      gradetui judge week-1 --judge judges/claude.yaml --labelled
    """
    options = JudgeOptions(**chosen)
    again = same_command(without="dry_run")
    if dry_run:
        preview = preview_judging(session, judge_file, options, rubric=rubric)
        finish(preview, preview_lines(preview), again, as_json)
    with progress_bar("Judging") as advance:
        result = judge_session(session, judge_file, options, rubric=rubric, progress=advance)
    if not result.complete:
        finish(result, judging_lines(result), again, as_json, Exit.NOT_KNOWN)
    finish(result, judging_lines(result), next_command(session), as_json)
