"""The `demo` and `schema` commands."""

import io
from contextlib import chdir, nullcontext, redirect_stdout
from pathlib import Path

import click

from gradetui.errors import Exit
from gradetui.model.text import command_line, shell_word
from gradetui.start import example
from gradetui.start.example import EXAMPLE_RUBRIC, LEFT_TO_GRADE, OUTPUTS, SEED
from gradetui.start.schemas import SCHEMA_NAMES, schema
from gradetui.ui.options import FILE, json_option
from gradetui.ui.output import CommandResult, has_terminal, run_subcommand, say
from gradetui.ui.terminal import Line, paragraph, styled

_STEPS = 6


@click.command("demo")
@click.option("--folder", type=FILE, help="A new folder to work in.  [default: gradetui-demo]")
def demo_command(folder: Path | None) -> CommandResult:
    """Walk through the whole flow on a bundled example, offline, in two minutes.

    You grade a few outputs, see a judge rejected, revised and certified, and see the gate decide.
    It writes only to a new folder. Without a terminal it runs through by itself.

    \b
    Example:
      gradetui demo
    """
    folder = folder or example.unused_folder()
    example.write_demo_files(folder)
    with chdir(folder):
        _set_up()
        _grade()
        _check_judges()
        _gate()
    return CommandResult(None, _ending(folder), command_line("new", "pilot", "YOUR-FILE.csv"))


def _ending(folder: Path) -> list[Line]:
    """One screen, since the steps have scrolled away."""
    return [
        "",
        _heading("What you saw"),
        "  1. People graded outputs blind, against one pass/fail question.",
        "  2. A judge that missed their failures was rejected.",
        "  3. It learnt from some of the labels, and was certified on the others.",
        "  4. The gate counted that judge, and stopped a release that made false claims.",
        "",
        "To see where each judge went wrong:",
        f"  cd {shell_word(str(folder))} && {command_line('review', 'demo')}",
        "",
        _heading("On your own outputs"),
        "Start from a sheet of questions and answers, or an export of chats or traces.",
        "Every command ends by naming the next one.",
    ]


def _set_up() -> None:
    _step(
        1,
        "The outputs",
        "A bank's assistant answers questions about payments. It must not say that money has "
        "arrived while the status is ACSP (accepted, in process). A judge claims to check that. "
        f"The {OUTPUTS} outputs are invented, the {OUTPUTS - LEFT_TO_GRADE} labels filled in are "
        "model-labelled, and the judge is scripted.",
    )
    _run(f"new demo outputs.jsonl --rubric {EXAMPLE_RUBRIC} --seed {SEED}", quiet=True)
    _run("import labels demo labels.csv", quiet=True)


def _grade() -> None:
    if not has_terminal():
        _step(2, "Grading", "There is no terminal, so the grading screen is skipped.")
        return
    _step(
        2,
        "Your turn",
        f"Grade as many of the other {LEFT_TO_GRADE} as you like: p to pass, f to fail, q to stop. "
        "As an expert would, you see no model name and no judge's verdict.",
    )
    _pause("start grading")
    _run("label demo --reviewer newcomer")


def _check_judges() -> None:
    _step(3, "A lenient judge", "It fails blunt false claims, and lets implied ones through.")
    _run("judge demo --judge judges/lenient.yaml --labelled", quiet=True)
    _run("calibrate demo", Exit.FAILED)
    _sum_up("So the lenient judge is ✗ rejected: it lets too many false claims through.")
    _pause("have it learn from those labels")
    _step(
        4,
        "Learning from the labels",
        "This judge gives scores, so it gets a better cut-off. A language model would get "
        "guidelines, written from the experts' labels and notes.",
    )
    _run("align demo --judge judges/lenient.yaml --out judges/careful.yaml --yes")
    _pause("test the new judge")
    _step(
        5,
        "A fair test",
        "The labels that it learnt from cannot test it. Experts would now grade more outputs "
        "with `gradetui label`; here their labels are filled in.",
    )
    _run("import items demo more-outputs.jsonl", quiet=True)
    _run("import labels demo more-labels.csv", quiet=True)
    _run("judge demo --judge judges/careful.yaml --labelled", quiet=True)
    _run("calibrate demo --judge careful")
    _sum_up("So the careful judge is ✓ certified, and its verdicts may count in a release.")
    _pause("gate a release")


def _gate() -> None:
    _step(
        6,
        "The release gate",
        "A new version of the assistant wants to ship. Nobody labels its outputs: the careful "
        "judge's verdicts count, because it has a certificate. The criteria's owner approves "
        "them first.",
    )
    _run("approve criteria.yaml --by newcomer", quiet=True)
    _run(f"new candidate candidate.jsonl --rubric {EXAMPLE_RUBRIC}", quiet=True)
    _run("judge candidate --judge judges/careful.yaml", quiet=True)
    _run("gate criteria.yaml candidate", Exit.FAILED)
    _sum_up("So the gate is closed, and CI would stop this release: it makes false claims.")
    _pause("finish")


def _sum_up(sentence: str) -> None:
    """The outcome again, as its heading has scrolled out of a small window."""
    say("", styled(sentence, "strong"))


def _step(number: int, title: str, story: str) -> None:
    say("", _heading(f"{number} of {_STEPS} · {title}"), *paragraph(story))


def _heading(title: str) -> Line:
    return styled(f"── {title} ".ljust(78, "─"), "strong")


def _pause(action: str) -> None:
    if has_terminal():
        click.pause(f"\nPress any key to {action}.")


def _run(words: str, expected: Exit = Exit.DONE, *, quiet: bool = False) -> None:
    """Show a command and run it, as the newcomer could have."""
    if not quiet:
        say("")
    say(styled(f"$ gradetui {words}", "dim"))
    name, *arguments = words.split()
    with redirect_stdout(io.StringIO()) if quiet else nullcontext():
        code = run_subcommand(name, arguments).code
    if code != expected:
        raise RuntimeError(f"`{words}` exited {code}")


@click.command("schema")
@click.argument("name", metavar="NAME", type=click.Choice(SCHEMA_NAMES, case_sensitive=False))
@json_option
def schema_command(name: str, as_json: bool) -> CommandResult:
    """Print the JSON Schema of a record, decision, kept-decision, rubric, judge or criteria file.

    It is JSON with or without --json.

    \b
    Example:
      gradetui schema criteria > criteria.schema.json
    """
    keep = f"{command_line('schema', name)} > {name}.schema.json"
    return CommandResult(schema(name), [], keep, as_json=True)
