import click

from gradetui.cli.options import json_option, session_argument
from gradetui.cli.output import finish, say
from gradetui.cli.screens import has_terminal
from gradetui.errors import InputError
from gradetui.text import command_line, plural
from gradetui.workflows.files.rubric_update import rewording_cost, update_rubric
from gradetui.workflows.next_step import next_command


@click.command("rubric")
@session_argument
@click.argument("file", metavar="RUBRIC")
@click.option("--yes", is_flag=True, help="Accept a new wording without being asked.")
@json_option
def command(session: str, file: str, yes: bool, as_json: bool) -> None:
    """Bring an edited or further rubric into a session.

    New examples, settings or white space keep every label. After a new question, pass, fail or
    show, the old labels stop counting, so the command asks first. They are kept, and
    `gradetui label --reconfirm` shows each reviewer their own, to keep with one key.

    \b
    Example:
      gradetui import rubric week-1 rubrics/no-false-arrival.yaml
    """
    from gradetui.formats.rubric_file import read_rubric  # loads YAML

    rubric = read_rubric(file)
    if not yes and has_terminal() and (cost := rewording_cost(session, rubric)):
        say(f"With the new wording of '{rubric.id}', {cost} will stop counting.", err=True)
        say("They are kept, and reviewers can reconfirm each label with one key.", err=True)
        if not (yes := click.confirm("Go ahead?", err=True)):
            raise InputError("the new wording was not accepted, and nothing has changed.")
    update = update_rubric(session, rubric, reword=yes, file=file)

    fields = ", ".join(update.before)
    headlines = {
        "unchanged": f"The session already holds '{rubric.id}' as it is.",
        "edited": f"Updated '{rubric.id}': {fields}.",
        "reworded": f"Reworded '{rubric.id}': {fields}.",
        "added": f"Added '{rubric.id}'.",
    }
    lines = [headlines[update.change]]
    if update.set_aside:
        lines.append(f"  Kept with the old wording, and no longer counted: {update.set_aside}.")
    if update.set_aside.labels:
        export = command_line("export", session, "--what", "labels", "--earlier")
        lines.append(f"  To write those labels out: {export}")
    if update.labels_uncovered:
        lines.append(
            f"  Kept, but now outside applies_to: {plural(update.labels_uncovered, 'label')}."
        )
    lines.append(
        f"  It covers {plural(update.to_grade, 'item')}, with {plural(update.labels, 'label')}."
    )
    step = next_command(session)
    goes_by_workbook = step.startswith(command_line("pack"))  # its expert has no terminal
    if update.earlier_labels > update.labels and not goes_by_workbook:
        step = command_line("label", session, "--rubric", rubric.id, "--reconfirm")
    finish(update, lines, step, as_json)
