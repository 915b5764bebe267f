"""`init`: working example files for a new project."""

from pathlib import Path

from msgspec import Struct

from gradetui.atomic import write_atomically
from gradetui.formats.rubric_file import shipped_rubrics
from gradetui.project import SESSIONS, SESSIONS_GITIGNORE
from gradetui.workflows.starting.example import (
    EXAMPLE_RUBRIC,
    STARTER,
    as_json_lines,
    invent_outputs,
)

CRITERIA_FILE = Path("criteria.yaml")
EXAMPLE_OUTPUTS = Path("example-outputs.jsonl")
RUBRIC_FILE = Path("rubrics", f"{EXAMPLE_RUBRIC}.yaml")
_COPIED = ("judges/claude.yaml", "judges/arrival.yaml", "graders/arrival.py", CRITERIA_FILE)


class Started(Struct):
    written: list[Path] = []
    kept: list[Path] = []  # already there, and left as they were


def init_project() -> Started:
    files = {
        RUBRIC_FILE: shipped_rubrics()[EXAMPLE_RUBRIC].read_bytes(),
        **{Path(name): (STARTER / name).read_bytes() for name in _COPIED},
        EXAMPLE_OUTPUTS: as_json_lines(invent_outputs(72, "assistant-1", first=100)),
        # This folder is what makes a project, even inside another one.
        Path(SESSIONS, ".gitignore"): SESSIONS_GITIGNORE,
    }
    started = Started()
    for path, content in files.items():
        if path.exists():
            started.kept.append(path)
        else:
            write_atomically(path, content)
            started.written.append(path)
    return started
