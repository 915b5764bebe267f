import click

from gradetui.cli.options import session_argument
from gradetui.cli.output import say, say_next, workbook_offer
from gradetui.cli.screens import require_terminal
from gradetui.reports.terminal import table
from gradetui.text import command_line, one_line, plural
from gradetui.workflows.exploring.exploration import open_exploration
from gradetui.workflows.next_step import next_command

_TAGS_SHOWN = 10


@click.command("explore")
@session_argument
def command(session: str) -> None:
    """Read outputs, tag what went wrong, and turn a tag into a rubric.

    Start here if you do not yet know what to ask. Each answer is saved as you give it, and no
    verdict is ever shown.

    \b
    Example:
      gradetui new pilot outputs.csv
      gradetui explore pilot
    """
    with open_exploration(session) as exploration:
        name = exploration.session.name
        require_terminal(f"`{command_line('export', name, '--what', 'notes')}` prints the notes.")
        from gradetui.tui.app import GradetuiApp, run_app
        from gradetui.tui.explore.screen import ExploreScreen

        screen = ExploreScreen(exploration)
        run_app(GradetuiApp(screen))
    tags, answered = exploration.tag_counts(), plural(len(exploration.observations), "output")
    say(f"You have answered {answered}, with {plural(len(tags), 'tag')}.")
    say(*table(([f"{n:,}", one_line(tag)] for tag, n in tags.most_common(_TAGS_SHOWN)), "r"))
    for made in screen.made:
        say(f"Wrote {made.path}, and added it to {name}.")
    step = next_command(name)
    say(*workbook_offer(name, step))
    say_next(step)
