"""`init`: the files that a new project or a session needs next."""

from pathlib import Path

import click
from msgspec import Struct

from gradetui.calibration.rubric_state import JudgeState, RubricState, rubric_states
from gradetui.errors import InputError
from gradetui.gate.criteria import HUMAN
from gradetui.judging.judge_file import JUDGES_FOLDER
from gradetui.judging.source_files import rubric_in_file
from gradetui.ledger.sessions import open_recorded
from gradetui.model.files import write_atomically
from gradetui.model.project import SESSIONS, SESSIONS_GITIGNORE, relative
from gradetui.model.rubric_file import shipped_rubrics, write_rubric, yaml_text
from gradetui.model.text import command_line
from gradetui.start.example import EXAMPLE_RUBRIC, STARTER, as_json_lines, invent_outputs
from gradetui.store.rubrics import require_rubrics
from gradetui.ui.options import json_option
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.terminal import paragraph, styled, table

CRITERIA_FILE = Path("criteria.yaml")
EXAMPLE_OUTPUTS = Path("example-outputs.jsonl")
RUBRIC_FILE = Path("rubrics", f"{EXAMPLE_RUBRIC}.yaml")
_JUDGE_FILE = JUDGES_FOLDER / "claude.yaml"
_COPIED = {
    _JUDGE_FILE: "a judge that asks Claude, with ANTHROPIC_API_KEY",
    Path("judges/arrival.yaml"): "a judge that runs offline",
    Path("graders/arrival.py"): "that judge's code",
    CRITERIA_FILE: "the bars that a release must clear",
}
_CRITERIA_HEAD = """\
# What a release must meet. Paths are relative to this file.
# `threshold` is the share of outputs that must pass. Set your own, and then run:
#   gradetui approve criteria.yaml --by NAME
"""
_NO_JUDGE = (
    "No judge is certified yet, and criteria need one. Edit the file to use another model. "
    "If you have a judge's verdicts already:"
)


class Started(Struct):
    written: list[Path] = []
    kept: list[Path] = []  # already there, and left as they were
    purposes: dict[str, str] = {}  # what each written file is for
    graded_by: dict[str, str | None] = {}  # each rubric's judge in new criteria; None for people

    def add(self, path: Path, content: bytes, purpose: str) -> None:
        if path.exists():
            self.kept.append(path)
        else:
            write_atomically(path, content)
            self.written.append(path)
            self.purposes[str(path)] = purpose


def init_project() -> Started:
    """Working example files for a new project."""
    started = Started()
    rubric = shipped_rubrics()[EXAMPLE_RUBRIC].read_bytes()
    started.add(RUBRIC_FILE, rubric, "the question that experts and judges answer")
    for path, purpose in _COPIED.items():
        started.add(path, (STARTER / path).read_bytes(), purpose)
    outputs = as_json_lines(invent_outputs(72, "assistant-1", first=100))
    started.add(EXAMPLE_OUTPUTS, outputs, "invented outputs to try it on")
    # This folder is what makes a project, even inside another one.
    started.add(Path(SESSIONS, ".gitignore"), SESSIONS_GITIGNORE, "keeps items' text out of git")
    return started


def init_session(name: str | Path) -> Started:
    """Criteria name a judge, so they are written once one is certified. Until then, a judge."""
    with open_recorded(name) as session:
        session.refuse_if_pack()
        require_rubrics(session)
        states, started = rubric_states([session]), Started()
        judges = [_certified_judge(state) for state in states]
        if not any(judges):
            content = (STARTER / _JUDGE_FILE).read_bytes()
            started.add(relative(session.project / _JUDGE_FILE), content, _COPIED[_JUDGE_FILE])
        elif (path := relative(session.project / CRITERIA_FILE)).exists():
            started.kept.append(path)
        else:
            criteria = [_criterion(*pair, started) for pair in zip(states, judges, strict=True)]
            text = _CRITERIA_HEAD + yaml_text({"version": "v1", "criteria": criteria})
            started.add(path, text.encode(), _COPIED[CRITERIA_FILE])
        return started


def _certified_judge(state: RubricState) -> JudgeState | None:
    judges = [*reversed(state.judges), state.judge()]
    return next((judge for judge in judges if judge and judge.outcome == "certified"), None)


def _criterion(state: RubricState, judge: JudgeState | None, started: Started) -> dict[str, str]:
    """People decide a rubric that has no certified judge."""
    project, named = state.session.project, HUMAN
    started.graded_by[state.rubric.id] = judge.name if judge else None
    if judge:
        named = relative(judge.file, project).as_posix() if judge.file else judge.name
    return {
        "id": state.rubric.id,
        "rubric": relative(_rubric_file(state, started), project).as_posix(),
        "judge": named,
        "threshold": "95%",
    }


def _rubric_file(state: RubricState, started: Started) -> Path:
    """Written from the session's copy if it has no file, as a shipped rubric has not."""
    session, rubric = state.session, state.rubric
    if in_file := rubric_in_file(rubric.id, [session], [session.project]):
        return in_file[0]
    path = relative(session.project / "rubrics" / f"{rubric.id}.yaml")
    if path.exists():
        cause = f"it holds another rubric than '{rubric.id}'."
        raise InputError(cause, "Rename it, and run this again.", file=path)
    write_rubric(path, rubric)
    started.written.append(path)
    started.purposes[str(path)] = "the session's question, for the criteria to name"
    return path


@click.command("init")
@click.argument("session", required=False)
@json_option
def init_command(session: str | None, as_json: bool) -> CommandResult:
    """Write the files to start from. A file that is already there is left as it is.

    With SESSION: a judge file, or, once a judge is certified, criteria that name it.
    With none: an example project, with a rubric, two judges, criteria and outputs.

    \b
    Example:
      gradetui init week-1
      gradetui init
    """
    started = init_project() if session is None else init_session(session)
    lines = table(
        [verb, str(path), styled(started.purposes.get(str(path), ""), "dim")]
        for verb, paths in (("wrote", started.written), ("kept", started.kept))
        for path in paths
    )
    if session is None:
        step = command_line("new", "example", EXAMPLE_OUTPUTS, "--rubric", RUBRIC_FILE)
        return CommandResult(started, lines, step, as_json)
    if started.graded_by:
        grades = (
            f"Judge '{judge}' grades {rubric}, as it is certified."
            if judge
            else f"People grade {rubric}, as it has no certified judge."
            for rubric, judge in started.graded_by.items()
        )
        lines += ["", *grades, "95% of outputs must pass: edit the file for another share."]
        step = command_line("approve", started.written[-1], "--by", "NAME")
        return CommandResult(started, lines, step, as_json)
    if started.written:
        words = ["import", "verdicts", session, "FILE", "--judge", "NAME", "--model", "MODEL"]
        lines += ["", *paragraph(_NO_JUDGE), f"  {command_line(*words)}"]
    return CommandResult(started, lines, SessionNext(session), as_json)
