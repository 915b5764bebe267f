"""Write docs/commands.md from each command's --help."""

from collections.abc import Iterator
from pathlib import Path

import click

from gradetui.cli import main

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
INTRODUCTION = """# Commands

`make docs` writes this page from `--help`.

SESSION is a name, which means `sessions/NAME.db`, or a path that ends in `.db`. With `--json`, a
command prints one JSON value alone on stdout. Progress and errors go to stderr.

| Exit | Meaning |
| --- | --- |
| 0 | Done, certified, valid or open |
| 1 | Rejected, not valid, revoked, or a required criterion failed |
| 2 | Bad usage or input, or a file that cannot be written. Nothing has changed. |
| 3 | Not known yet: too little evidence, calls still to make, or a required criterion is unknown |
| 70 | A fault in gradetui |
| 130, 141 | Interrupted; the reader of its output went away |

For completion of commands, options and session names, add one line to your shell's start-up file:

| Shell | Line |
| --- | --- |
| bash 4.4 or later | `eval "$(_GRADETUI_COMPLETE=bash_source gradetui)"` |
| zsh | `eval "$(_GRADETUI_COMPLETE=zsh_source gradetui)"` |
| fish | `_GRADETUI_COMPLETE=fish_source gradetui \\| source` |
"""


def contexts(command=main, name="gradetui", parent=None) -> Iterator[click.Context]:
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.get_command(context, child), child, context)


def page() -> str:
    sections = [
        f"\n## {one.command_path}\n\n```text\n{one.get_help()}\n```\n" for one in contexts()
    ]
    return INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
