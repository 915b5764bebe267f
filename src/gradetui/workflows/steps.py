"""The steps that a user can be sent to, each with its command. `next_step` chooses among them."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.calibration.record import JudgeFacts
from gradetui.project import relative
from gradetui.store.rubrics import StoredRubric, active_rubrics
from gradetui.store.session import Session
from gradetui.store.tallies import cards_by_model
from gradetui.store.verdicts import named_judges
from gradetui.text import command_line
from gradetui.verdicts import Judge
from gradetui.workflows.source_files import find_source

USUAL_BLOCK = 50  # of labels to open
Step = Literal[
    "explore", "label", "resolve", "add items", "update rubric", "judge", "calibrate",
    "open", "revise", "gate", "send back",
]  # fmt: skip


class NextStep(Struct):
    step: Step
    why: str
    command: list[str]  # the words after `gradetui`; none where no command does it

    def __str__(self) -> str:
        """The command to paste, or else what to do."""
        return command_line(*self.command) if self.command else self.why


def open_step(session: Session, stored: StoredRubric, why: str) -> NextStep:
    return NextStep("open", why, ["review", *picking(session, stored), "--open", str(USUAL_BLOCK)])


def get_verdicts(
    session: Session, stored: StoredRubric, judge: Judge | JudgeFacts | None, why: str
) -> NextStep:
    if judge and judge.kind == "imported":
        name, *rubric = picking(session, stored)
        model = ["--model", judge.model] if judge.model else []
        words = ["import", "verdicts", name, "FILE", *rubric, "--judge", judge.name, *model]
        return NextStep("judge", why, words)
    if judge:
        file = find_source("judge", judge.name, [session], [session.project])
    else:
        usual = relative(session.project / "judges" / "claude.yaml")  # the one that `init` writes
        files = project_judge_files(session) or [usual]
        file = usual if usual in files else files[0] if len(files) == 1 else None
    named = str(file or f"judges/{judge.name if judge else 'JUDGE'}.yaml")
    return NextStep(
        "judge", why, ["judge", *picking(session, stored), "--judge", named, "--labelled"]
    )


def another_judge_step(session: Session, judge: Judge) -> NextStep:
    why = (
        f"Judge '{judge.name}' is {judge.model}, which wrote these outputs. A model cannot be "
        "certified on its own outputs, and more labels cannot help: use another model as the judge."
    )
    return NextStep("revise", why, ["judge", session.name, "--judge", "judges/OTHER.yaml"])


def update_rubric_step(session: Session, path: Path, why: str) -> NextStep:
    return NextStep("update rubric", why, ["import", "rubric", session.name, str(path)])


def gate_step(session: Session) -> NextStep:
    if not (session.project / "criteria.yaml").exists():
        why = "Its certificate counts. Now write what a release must meet."
        return NextStep("gate", why, ["init", session.name])
    why = "Its certificate counts."
    if _one_model(session):
        why += " Several models wrote these outputs, and the gate takes one at a time."
    return NextStep("gate", why, gate_words(session))


def gate_words(session: Session, criteria: Path | None = None) -> list[str]:
    criteria = criteria or relative(session.project / "criteria.yaml")
    return ["gate", str(criteria), session.name, *_one_model(session)]


def _one_model(session: Session) -> list[str]:
    """The option that picks the first model, where the gate would refuse a mix."""
    models = {model for one in active_rubrics(session) for model in cards_by_model(session, one)}
    named = sorted(filter(None, models))
    return ["--where", f"model={named[0]}"] if len(named) > 1 else []


def project_judge_files(session: Session) -> list[Path]:
    return [relative(file) for file in sorted((session.project / "judges").glob("*.y*ml"))]


def revised_path(file: Path) -> Path:
    """The first free name of j-2.yaml, j-3.yaml and so on."""
    stem = re.sub(r"-[2-9]$", "", file.stem)
    paths = (file.with_stem(f"{stem}-{number}") for number in count(2))
    return next(path for path in paths if not path.exists())


def calibrate_words(
    session: Session, stored: StoredRubric, judge: Judge | None, pooled: Sequence[str]
) -> list[str]:
    name, *rubric = picking(session, stored)
    choice = ["--judge", judge.name] if judge and len(named_judges(session, stored)) > 1 else []
    return ["calibrate", *dict.fromkeys([name, *pooled]), *rubric, *choice]


def picking(session: Session, stored: StoredRubric) -> list[str]:
    """The words that pick this session and rubric in a command."""
    if len(active_rubrics(session)) > 1:
        return [session.name, "--rubric", stored.rubric.id]
    return [session.name]
