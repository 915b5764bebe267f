"""The Python API. Nothing here prints, and whatever a user can mend is a `GradetuiError`.

from gradetui.api import gate

decision = gate("criteria.yaml", "week-2", baseline="week-1")
assert decision.open, decision.reason
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from gradetui.calibration.calibrate import Calibration, calibrate
from gradetui.calibration.verify import Verification, verify
from gradetui.errors import GradetuiError, InputError, StoreError
from gradetui.files.import_items import Imported
from gradetui.files.new_session import NewSession, new_session
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source
from gradetui.gate.approve import ApprovedCriteria, approve
from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.gate import gate
from gradetui.gate.history import History, history
from gradetui.gate.reports.files import ReportFiles
from gradetui.ledger.record import Record, read_record
from gradetui.model.arguments import checked
from gradetui.start.schemas import schema

if TYPE_CHECKING:
    from gradetui.judging.judge import Judging
    from gradetui.replay.replay import Replay
    from gradetui.status.status import Status

# These are loaded when first used, so that a script that only gates starts quickly.
_LOADED_LATE = {
    "Judging": "gradetui.judging.judge",
    "Replay": "gradetui.replay.replay",
    "Status": "gradetui.status.status",
}

__all__ = [
    "ApprovedCriteria",
    "Calibration",
    "CriterionResult",
    "Decision",
    "GradetuiError",
    "History",
    "Imported",
    "InputError",
    "Judging",
    "NewSession",
    "ReadOptions",
    "Record",
    "Replay",
    "ReportFiles",
    "Status",
    "StoreError",
    "Verification",
    "approve",
    "calibrate",
    "export",
    "gate",
    "history",
    "import_labels",
    "import_verdicts",
    "judge",
    "load_record",
    "new",
    "run",
    "schema",
    "status",
    "verify",
]


approve, calibrate, gate = checked(approve), checked(calibrate), checked(gate)
history, schema, verify = checked(history), checked(schema), checked(verify)


@checked
def load_record(path: str | Path) -> Record:
    """Read a record as it stands. Only `verify` says whether it can be trusted."""
    return read_record(Path(path))


@checked
def new(
    session: str | Path,
    *sources: Source,
    rubric: str | Path | Sequence[str | Path] = (),
    options: ReadOptions | None = None,
    like: str | Path | None = None,
    seed: int | None = None,
    reviews: int | None = None,
) -> NewSession:
    """Make a session. Each source is a file, a list of dicts or a DataFrame."""
    if not sources:
        raise InputError("a session needs outputs.", "Give a file, a list of dicts or a DataFrame.")
    rubrics = _as_list(rubric)
    return new_session(session, sources, rubrics, options, like=like, seed=seed, reviews=reviews)


@checked
def import_labels(
    session: str | Path,
    source: Source,
    *,
    reviewer: str | None = None,
    options: ReadOptions | None = None,
) -> Imported:
    """Add people's labels from a file or rows. Each row has an `id` and a `label`."""
    from gradetui.files.import_answers import import_answers

    return import_answers("label", session, source, _with(options, reviewer=reviewer))


@checked
def import_verdicts(
    session: str | Path,
    source: Source,
    *,
    judge: str | None = None,
    model: str | None = None,
    options: ReadOptions | None = None,
) -> Imported:
    """Add a judge's verdicts from a file or rows. Each row has an `id` and a `verdict`."""
    from gradetui.files.import_answers import import_answers

    return import_answers("verdict", session, source, _with(options, judge=judge, model=model))


@checked
def export(
    session: str | Path,
    what: Literal["items", "labels", "verdicts", "notes"],
    *,
    rubric: str | None = None,
    judge: str | None = None,
) -> list[dict[str, Any]]:
    """The rows that `gradetui export` writes, which `pandas.DataFrame` accepts."""
    from gradetui.files.export import exported_rows

    return exported_rows(session, what, rubric=rubric, judge=judge)


@checked
def run(
    session: str | Path,
    cases: Source,
    target: str | Callable[[dict[str, Any]], object] | None = None,
    *,
    command: str | None = None,
    rubric: str | Path | Sequence[str | Path] = (),
    options: ReadOptions | None = None,
    like: str | Path | None = None,
    candidate: str | None = None,
    model: str | None = None,
    prompt: str | Path | None = None,
    repeat: int = 1,
    repeat_sample: int | None = None,
    seed: int | None = None,
    reviews: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
) -> "Replay":
    """Replay cases through the system under test, and get the outputs that the session lacks.

    `target` is `"module:function"`, or any function.
    """
    from gradetui.replay.replay import RunOptions, replay

    chosen = RunOptions(
        target=target,
        command=command,
        rubrics=_as_list(rubric),
        like=like,
        candidate=candidate,
        model=model,
        prompt=prompt,
        repeat=repeat,
        repeat_sample=repeat_sample,
        seed=seed,
        reviews=reviews,
        concurrency=concurrency,
        timeout=timeout,
    )
    return replay(session, cases, chosen, options)


@checked
def judge(
    session: str | Path,
    judge: str | Path | Mapping[str, Any],
    *,
    rubric: str | None = None,
    labelled: bool = False,
    coming: int | None = None,
    limit: int | None = None,
    batch: bool = False,
    concurrency: int | None = None,
    timeout: float | None = None,
) -> "Judging":
    """Get the verdicts that the session lacks, from a judge file or a dict of its keys."""
    from gradetui.judging.judge import judge_session
    from gradetui.judging.plan import JudgeOptions

    options = JudgeOptions(
        labelled=labelled,
        coming=coming,
        limit=limit,
        batch=batch,
        concurrency=concurrency,
        timeout=timeout,
    )
    return judge_session(session, judge, options, rubric=rubric)


@checked
def status(session: str | Path) -> "Status":
    """A session's progress, whether each of its judges counts, and the next command."""
    from gradetui.status.status import status

    return status(session)


def _with(options: ReadOptions | None, **given: str | None) -> ReadOptions:
    return replace(
        options or ReadOptions(), **{name: value for name, value in given.items() if value}
    )


def _as_list(rubric: str | Path | Sequence[str | Path]) -> Sequence[str | Path]:
    return [rubric] if isinstance(rubric, str | Path) else rubric


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LOADED_LATE:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module(_LOADED_LATE[name]), name)
