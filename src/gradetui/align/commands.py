"""`gradetui align`"""

from collections.abc import Iterator
from typing import Any

import click

from gradetui.align.align import Alignment, AlignOptions, ListedLabel, align
from gradetui.align.writer import INSTRUCTIONS
from gradetui.errors import Exit
from gradetui.judging.call_options import concurrency_option, same_command, timeout_option
from gradetui.judging.llm.client import LLM_CONCURRENCY, LLM_TIMEOUT
from gradetui.model.text import command_line, one_line, plural, share
from gradetui.ui.options import FILE, OUT, json_option, rubric_id_option, session_argument
from gradetui.ui.output import CommandResult, SessionNext, has_terminal, say
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import Line, paragraph, styled, table

_MOST_LISTED = 5


@click.command("align")
@session_argument
@click.option(
    "--judge", metavar="JUDGE", required=True, help="Its YAML file, or an imported judge's name."
)
@click.option("--out", type=OUT, help="The new judge file.  [default: JUDGE-2.yaml]")
@click.option("--answers", type=FILE, help="Its file of questions, with an expert's answers.")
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

    A language model gets short guidelines, each tested on labels that it was not made from, and
    what the rubric leaves open becomes questions for an expert. A judge that gives scores gets a
    new cut-off. Sealed labels are never read, so they can then test the new judge. Exits 1 if
    nothing helped, and 3 if it stopped early.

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
        if result.opened_now:
            lines.append(f"It opened {plural(result.opened_now, 'label')}, for the next run.")
        return CommandResult(result, lines, again, as_json, Exit.NOT_KNOWN)
    code = Exit.DONE if result.outcome == "revised" else Exit.FAILED
    picked = [session, "--rubric", chosen["rubric"]] if chosen["rubric"] else [session]
    look_again = command_line("label", *picked, "--second-look", "--judge", result.judge)
    step = _next_step(result, picked, judge, look_again)
    return CommandResult(result, _result_lines(result, look_again), step, as_json, code)


def _next_step(
    result: Alignment, picked: list[str], judge: str, look_again: str
) -> str | SessionNext:
    """Nobody is sent for labels until the new judge has a fair chance on them."""
    if result.outcome == "revised" and not result.shortfalls:
        if result.path:
            return SessionNext(picked[0], rubric=result.rubric, judge=result.path.stem)
        model = ["--model", result.model] if result.model else []
        options = [*picked[1:], "--judge", result.judge, *model, "--pass-if", result.cutoff]
        return command_line("import", "verdicts", picked[0], "FILE", *options)
    if result.questions_file:
        best = result.path or judge
        return command_line("align", *picked, "--judge", best, "--answers", result.questions_file)
    return look_again if result.second_look else command_line("review", *picked)


def _preview_lines(result: Alignment) -> Iterator[Line]:
    if result.writer:
        yield styled(f"── what {result.writer} is told, before the cases ──", "dim")
        yield from (INSTRUCTIONS, "")
    yield styled(f"{result.judge} on {result.rubric}", "strong")
    if result.opened_now:
        yield f"  It would offer to open {plural(result.opened_now, 'label')} that rejected it."
    calls = plural(result.calls, "call")
    yield f"  It would learn from {plural(result.opened, 'label')}, in at most {calls}."
    if result.path:
        yield f"  If that helps, it would write {result.path}."
    yield styled("This was a dry run: nothing was opened, sent or saved.", "dim")


def _result_lines(result: Alignment, look_again: str) -> Iterator[Line]:
    calls = f", {plural(result.calls, 'call')}" if result.calls else ""
    spent = f" ({plural(result.opened, 'opened label')}{calls})."
    before, after = result.before, result.after
    assert before is not None
    if after:
        made = f"Wrote {result.path}" if result.path else "Found a better cut-off"
        yield [styled(made, "strong"), spent]
        was, now = share(before.agree, before.n), share(after.agree, after.n)
        yield f"  Agreement with them went from {was} to {now}."
    else:
        yield [styled("Nothing helped", "unsure"), spent, " No judge was written."]
        if before.agree == before.n:
            yield f"  {result.judge} agrees with all of them. Open more, to find its mistakes."
        elif not result.trials:
            yield "  There was no change to try."
        if before.agree < before.n and result.writer:
            yield "  Try another writer, --with MODEL, or give the judge `guidelines` by hand."
    if result.shortfalls:
        yield ""
        yield styled("It will probably fail, so ask for no more labels yet.", "unsure")
        yield from (f"  {reason}" for reason in result.shortfalls)
    yield from _trial_lines(result)
    if result.broke:
        yield from ("", "Now wrong:", *_label_lines(result.broke))
    if result.doubtful:
        yield from ("", "These labels look wrong:", *_label_lines(result.doubtful))
        if result.second_look:
            yield f"  A blind second look takes them in: {look_again}"
    if result.questions:
        yield from ("", "The rubric leaves these open:")
        for number, question in enumerate(result.questions, start=1):
            items = plural(len(question.items), "item")
            yield from paragraph(f"{question.question} ({items})", f"  {number}. ")
        yield f"  Send {result.questions_file} to an expert, and give it back as --answers."


def _trial_lines(result: Alignment) -> Iterator[Line]:
    if result.trials:
        yield ""
        yield "Each change, on labels it was not made from. A missed failure counts double."
    for trial in result.trials:
        wording = {"remove": "Remove: ", "reword": "Reword to: ", "answers": "The expert: "}
        outcome = styled("kept   ", "good") if trial.kept else styled("dropped", "dim")
        score = f"mended {trial.mended}, broke {trial.broke}"
        if trial.kept and trial.own_mended:
            score += f"; mended {trial.own_mended} of its own"
        yield ["  ", outcome, "  ", styled(score, "dim")]
        yield from paragraph(wording.get(trial.change, "") + trial.text, " " * 11)
    if result.refused:
        yield f"  Not tried, as too long or quoting an item: {plural(result.refused, 'sentence')}."


def _label_lines(labels: list[ListedLabel]) -> Iterator[Line]:
    yield from table(
        [one_line(label.id, 20), f"people {label.label}", styled(one_line(label.output, 44), "dim")]
        for label in labels[:_MOST_LISTED]
    )
    if len(labels) > _MOST_LISTED:
        yield f"  and {len(labels) - _MOST_LISTED:,} more in --json"
