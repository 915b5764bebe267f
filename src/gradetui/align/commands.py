"""`gradetui align`"""

from collections.abc import Iterator
from typing import Any

import click

from gradetui.align.align import Alignment, AlignOptions, ListedLabel, align
from gradetui.align.writer_prompt import INSTRUCTIONS
from gradetui.errors import Exit
from gradetui.judging.call_options import concurrency_option, same_command, timeout_option
from gradetui.judging.llm.client import LLM_CONCURRENCY, LLM_TIMEOUT
from gradetui.model.text import one_line, plural, share
from gradetui.ui.options import OUT, json_option, rubric_id_option, session_argument
from gradetui.ui.output import CommandResult, has_terminal, say
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import Line, Tone, paragraph, styled, table

_MOST_LISTED = 5


@click.command("align")
@session_argument
@click.option(
    "--judge", metavar="JUDGE", required=True, help="Its YAML file, or an imported judge's name."
)
@click.option("--out", type=OUT, help="The new judge file.  [default: JUDGE-2.yaml]")
@rubric_id_option
@click.option(
    "--with",
    "writer",
    metavar="MODEL",
    help="Who writes the guidelines: a model's name, or a judge file.  [default: the judge's]",
)
@click.option("--yes", is_flag=True, help="Open the labels that rejected the judge, unasked.")
@click.option("--dry-run", is_flag=True, help="Show the labels and calls it takes. Send nothing.")
@click.option(
    "--max-calls",
    type=click.IntRange(min=1),
    metavar="N",
    help="Stop after N calls. Run it again to carry on.",
)
@concurrency_option(f"{LLM_CONCURRENCY}")
@timeout_option(f"{LLM_TIMEOUT:g}")
@json_option
def align_command(
    session: str, judge: str, yes: bool, as_json: bool, **chosen: Any
) -> CommandResult:
    """Have a judge learn from the opened labels, and write it to a new file.

    A language model gets short guidelines, and a judge that gives scores gets a new cut-off. Either
    is kept only if it helps on labels that it was not made from. Sealed labels are never read, so
    they can then test the new judge. Exits 1 if nothing helped, and 3 if it stopped early.

    \b
    Example:
      gradetui align week-1 --judge judges/claude.yaml --out judges/claude-2.yaml
    """

    def may_open(count: int) -> bool:
        if yes or not has_terminal():
            return yes
        say(f"It can learn from {plural(count, 'sealed label')} that rejected it.", err=True)
        say("Once opened, they can no longer test a new judge.", err=True)
        return click.confirm("Open them?", default=True, err=True)

    with progress_bar("Aligning") as advance:
        result = align(session, judge, AlignOptions(**chosen), may_open, advance)
    again = same_command(without="dry_run")
    if result.outcome == "dry run":
        return CommandResult(result, _preview_lines(result), again, as_json)
    if result.outcome == "stopped":
        lines: list[Line] = [
            styled(f"Stopped after {plural(result.calls, 'call')}: {result.stopped}.", "unsure"),
            "No judge file was written. The replies so far are saved.",
        ]
        return CommandResult(result, lines, again, as_json, Exit.NOT_KNOWN)
    if result.outcome == "revised":
        return CommandResult(result, _revised_lines(result), str(result.next), as_json)
    return CommandResult(result, _unchanged_lines(result), str(result.next), as_json, Exit.FAILED)


def _preview_lines(result: Alignment) -> Iterator[Line]:
    if result.writer:
        yield styled(f"── what {result.writer} is told, before the cases ──", "dim")
        yield from (INSTRUCTIONS, "")
    yield styled(f"{result.judge} on {result.rubric}", "strong")
    if result.opened_now:
        yield f"  It would offer to open the {plural(result.opened_now, 'label')} that rejected it."
    calls = plural(result.calls, "call")
    yield f"  It would learn from {plural(result.opened, 'label')}, in at most {calls}."
    if result.path:
        yield f"  If that helps, it would write {result.path}."
    yield styled("This was a dry run: nothing was opened, sent or saved.", "dim")


def _revised_lines(result: Alignment) -> Iterator[Line]:
    made = f"Wrote {result.path}" if result.path else "Found a better cut-off"
    yield [styled(made, "strong"), _spent(result)]
    yield ""
    if result.cutoff:
        yield f"  Scores {result.cutoff} now pass."
    for text in result.guidelines:
        yield from paragraph(text, "  - ")
    for text in result.dropped_guidelines:
        yield from paragraph(text, "  Dropped: ")
    yield ""
    for test in (test for test in result.tests if test.kept):
        yield (
            f"  On {plural(test.labels, 'label')} that it was not made from, a change mended "
            f"{test.mended} and broke {test.broke}."
        )
    if result.before and result.after:
        before, after = result.before, result.after
        yield (
            f"  On all the opened labels, agreement went from {share(before.agree, before.n)} "
            f"to {share(after.agree, after.n)}."
        )
    yield from _listed("mended", "good", result.mended)
    yield from _listed("broke", "bad", result.broke)
    yield from _doubtful_lines(result)
    yield ""
    yield from paragraph(
        f"It is not certified. That takes about {plural(result.labels_needed or 0, 'sealed label')}"
        f", and there are {result.sealed:,}."
    )


def _unchanged_lines(result: Alignment) -> Iterator[Line]:
    yield [styled("Nothing helped, so nothing was written", "unsure"), _spent(result)]
    if result.before and result.before.agree == result.before.n:
        yield f"  {result.judge} agrees with every opened label. Open more, to find its mistakes."
    elif result.tests:
        yield "  No change did better on the labels that it was not made from."
    else:
        yield f"  {result.writer} proposed no change."
    if result.discarded:
        yield f"  Guidelines thrown away for their size or for quoting an item: {result.discarded}."
    yield from _doubtful_lines(result)


def _spent(result: Alignment) -> str:
    calls = f", in {plural(result.calls, 'call')}" if result.calls else ""
    return f", from {plural(result.opened, 'opened label')}{calls}."


def _doubtful_lines(result: Alignment) -> Iterator[Line]:
    if result.doubtful:
        yield from ("", "  These labels look wrong. Ask the experts to look again:")
        yield from _listed("doubt", "unsure", result.doubtful)


def _listed(title: str, tone: Tone, labels: list[ListedLabel]) -> Iterator[Line]:
    yield from table(
        (
            [
                styled(title.ljust(6), tone),
                one_line(one.id, 20),
                f"people {one.label}",
                styled(one_line(one.output, 32), "dim"),
            ]
            for one in labels[:_MOST_LISTED]
        ),
        indent=4,
    )
    if len(labels) > _MOST_LISTED:
        yield f"    and {len(labels) - _MOST_LISTED:,} more in --json"
