import click
import msgspec

from gradetui.cli.options import json_option, session_argument
from gradetui.cli.output import command_line, finish
from gradetui.reports.people import between_people
from gradetui.reports.terminal import Cell, Line, paragraph, styled, table
from gradetui.text import one_line, plural, share
from gradetui.workflows.status import JudgeStatus, RubricStatus, Status, status

_BAR_WIDTH = 24
_IDS_SHOWN = 8


@click.command("status")
@session_argument
@json_option
def command(session: str, as_json: bool) -> None:
    """Show a session's progress and the next command to run. Never shows a judge's score.

    \b
    Example:
      gradetui status week-1
    """
    result = status(session)
    step = _next_command(result)
    finish({**msgspec.structs.asdict(result), "next": step}, _lines(result), step, as_json)


def _lines(result: Status) -> list[Line]:
    items = result.rubrics[0].coverage
    facts = [plural(items.items, "item")]
    facts += [f"{items.no_output:,} with no output"] * bool(items.no_output)
    facts += [f"{result.reviews} labels wanted for each"] * (result.reviews > 1)
    lines: list[Line] = [[styled(result.session, "strong"), f"  {', '.join(facts)}"]]
    for rubric in result.rubrics:
        lines += ["", styled(rubric.id, "strong"), *paragraph(rubric.question)]
        lines += [
            *_progress(rubric, result.reviews),
            *_people(rubric),
            *table(map(_judge_row, rubric.judges)),
        ]
    return lines


def _progress(rubric: RubricStatus, reviews: int) -> list[Line]:
    total = rubric.coverage.cards
    done = total - rubric.wanting_labels
    filled = _BAR_WIDTH * done // max(total, 1)
    facts = [f"{plural(rubric.final_labels, 'final label')} ({rubric.min_labels} needed)"]
    for count, what in (
        (rubric.opened, "opened"),
        (rubric.conflicts, "in conflict"),
        (rubric.unsure, "unsure"),
    ):
        facts += [f"{count:,} {what}"] * bool(count)
    state = "labelled" if reviews == 1 else f"have all {reviews} labels"
    bar = [styled("█" * filled, "good"), styled("░" * (_BAR_WIDTH - filled), "dim")]
    return [["  ", *bar, f" {done:,} of {total:,} {state}"], f"  {', '.join(facts)}"]


def _people(rubric: RubricStatus) -> list[Line]:
    lines = table(
        [
            one_line(person.name, 30),
            plural(person.labels, "label"),
            *(styled(f"! {concern}", "unsure") for concern in person.concerns),
        ]
        for person in rubric.reviewers
    )
    if rubric.agreement.pairs:
        lines += ["", *paragraph(between_people(rubric.agreement), "  ")]
        pairs = rubric.agreement.pairs
        lines += table(([f"{p.first} and {p.second}", share(p.agree, p.n)] for p in pairs), "", 4)
    if ids := rubric.split_ids:
        more = f", and {len(ids) - _IDS_SHOWN:,} more in --json" if len(ids) > _IDS_SHOWN else ""
        shown = ", ".join(one_line(id, 40) for id in ids[:_IDS_SHOWN])
        lines += paragraph(f"Split on {plural(len(ids), 'item')}: {shown}{more}.", "  ")
    return ["", *lines, ""] if lines else [""] * bool(rubric.judges)


def _judge_row(judge: JudgeStatus) -> list[Cell]:
    state = judge.outcome or "not calibrated"
    if judge.labelled_without_verdict:
        state += f"; {plural(judge.labelled_without_verdict, 'labelled item')} still to judge"
    elif judge.labels_since_outcome:
        state += "; there are newer labels"
    return [f"judge {one_line(judge.name, 30)}", plural(judge.verdicts, "verdict"), state]


def _next_command(result: Status) -> str:
    step, name = result.next_step(), result.session
    rubric = ["--rubric", step.rubric.id] * (len(result.rubrics) > 1)
    judge = ["--judge", step.judge.name] if step.judge else []
    match step.step:
        case "send back":
            return f"send {name} back to whoever gave it to you"
        case "add items" if step.rubric.coverage.no_output:
            return "get the missing outputs, by the same `gradetui run` if that made the session"
        case "add items":
            return command_line("import", "items", name, "FILE")
        case "judge" if step.judge and step.judge.kind == "imported":
            model = ["--model", step.judge.model] if step.judge.model else []
            return command_line("import", "verdicts", name, "FILE", *rubric, *judge, *model)
        case "judge":
            file = f"judges/{step.judge.name if step.judge else 'JUDGE'}.yaml"
            return command_line("judge", name, "--judge", file, "--labelled")
        case "gate":
            return command_line("gate", "criteria.yaml", name)
    return command_line(step.step, name, *rubric, *judge * (len(step.rubric.judges) > 1))
