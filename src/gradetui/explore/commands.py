"""The `explore` command."""

import click

from gradetui.explore.exploration import open_exploration
from gradetui.model.text import command_line, one_line, plural
from gradetui.ui.options import session_argument
from gradetui.ui.output import CommandResult, SessionNext, require_terminal
from gradetui.ui.terminal import table

_TAGS_SHOWN = 10


@click.command("explore")
@session_argument
def explore_command(session: str) -> CommandResult:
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
        from gradetui.explore.screens.explore import ExploreScreen
        from gradetui.ui.app import GradetuiApp, run_app

        screen = ExploreScreen(exploration)
        run_app(GradetuiApp(screen))
    tags, answered = exploration.tag_counts(), plural(len(exploration.observations), "output")
    counts = table(([f"{n:,}", one_line(tag)] for tag, n in tags.most_common(_TAGS_SHOWN)), "r")
    made = [f"Wrote {path}, and added it to {name}." for path in screen.tags_tab.made]
    lines = [f"You have answered {answered}, with {plural(len(tags), 'tag')}.", *counts, *made]
    return CommandResult(None, lines, SessionNext(name))
