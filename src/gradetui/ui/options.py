"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Any

import click


class _FileToWrite(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).endswith(("/", os.sep)):  # a Path would drop it, and name a file
            self.fail(f"{value} is a folder. Add the name of a file.", param, ctx)
        return super().convert(value, param, ctx)


FILE = click.Path(path_type=Path)
OUT = _FileToWrite(path_type=Path)


def _session_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from gradetui.store.connect import session_files

    return [file.stem for file in session_files() if file.stem.startswith(start)]


def complete_run(ctx: click.Context, param: click.Parameter, start: str) -> list[Any]:
    """Sessions, or files where no session fits: a shell takes one kind or the other."""
    return _session_names(ctx, param, start) or FILE.shell_complete(ctx, param, start)


session_argument = click.argument("session", shell_complete=_session_names)
optional_session_argument = click.argument("session", required=False, shell_complete=_session_names)
sessions_argument = click.argument(
    "sessions", metavar="SESSION...", nargs=-1, required=True, shell_complete=_session_names
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
rubric_id_option = click.option(
    "--rubric", metavar="ID", help="Which rubric, where the session has several."
)
judge_name_option = click.option(
    "--judge", metavar="NAME", help="Which judge, where the session has several."
)
rubrics_option = click.option(
    "--rubric", "rubrics", metavar="RUBRIC", multiple=True, help="A file or a shipped rubric."
)
like_option = click.option("--like", metavar="SESSION", help="Reuse its rubrics and mapping.")
seed_option = click.option("--seed", metavar="N", type=int, help="Fix the random order.")
reviews_option = click.option(
    "--reviews", metavar="N", type=click.IntRange(1, 1000), help="Labels wanted per item (1)."
)
