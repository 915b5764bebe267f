"""`init`: the files that a new project or a session needs next."""

from pathlib import Path

from msgspec import Struct

from gradetui.calibration.judge_status import RubricState
from gradetui.errors import InputError
from gradetui.gate.criteria import HUMAN
from gradetui.judging.judge_file import JUDGES_FOLDER
from gradetui.judging.source_files import rubric_in_file
from gradetui.model.files import write_atomically
from gradetui.model.project import SESSIONS, SESSIONS_GITIGNORE, relative
from gradetui.model.rubric_file import shipped_rubrics, write_rubric, yaml_text
from gradetui.start.example import EXAMPLE_RUBRIC, STARTER, as_json_lines, invent_outputs
from gradetui.store.connect import open_session
from gradetui.store.rubrics import require_rubrics

# `init`: working example files for a new project.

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


# `init SESSION`: the judge file or the criteria that a session of the user's own needs next.

_JUDGE_FILE = JUDGES_FOLDER / "claude.yaml"
_CRITERIA_HEAD = """\
# What a release must meet. Paths are relative to this file.
# `threshold` is the share of outputs that must pass. Set your own, and then run:
#   gradetui approve criteria.yaml --by NAME
"""


def init_session(name: str | Path) -> Started:
    """Criteria name a judge, so they are written once one is certified. Until then, a judge."""
    with open_session(name) as session:
        session.refuse_if_pack()
        states = [RubricState(session_rubric) for session_rubric in require_rubrics(session)]
        is_certified = any(judge.verification.valid for one in states for judge in one.judges)
        path = relative(session.project / (CRITERIA_FILE if is_certified else _JUDGE_FILE))
        if path.exists():
            return Started(kept=[path])
        started = Started()
        if is_certified:
            criteria = [_criterion(state, started) for state in states]
            content = (_CRITERIA_HEAD + yaml_text({"version": "v1", "criteria": criteria})).encode()
        else:
            content = (STARTER / _JUDGE_FILE).read_bytes()
        write_atomically(path, content)
        started.written.append(path)
        return started


def _criterion(state: RubricState, started: Started) -> dict[str, str]:
    """People decide a rubric that has no certified judge."""
    project = state.session.project
    judges = [one for one in state.judges if one.verification.valid and one.judge.kind != "check"]
    judge = HUMAN
    if judges:
        newest = max(judges, key=lambda one: one.stored_judge.key)
        file = newest.file if newest.judge.kind != "imported" else None
        judge = relative(file, project).as_posix() if file else newest.judge.name
    return {
        "id": state.session_rubric.rubric.id,
        "rubric": relative(_rubric_file(state, started), project).as_posix(),
        "judge": judge,
        "threshold": "95%",
    }


def _rubric_file(state: RubricState, started: Started) -> Path:
    """Written from the session's copy if it has no file, as a shipped rubric has not."""
    session, rubric = state.session, state.session_rubric.rubric
    if found := rubric_in_file(rubric.id, [session], [session.project]):
        return found[0]
    path = relative(session.project / "rubrics" / f"{rubric.id}.yaml")
    if path.exists():
        cause = f"it holds another rubric than '{rubric.id}'."
        raise InputError(cause, "Rename it, and run this again.", file=path)
    write_rubric(path, rubric)
    started.written.append(path)
    return path
