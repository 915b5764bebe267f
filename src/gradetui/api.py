"""The Python API. Nothing here prints, and whatever a user can mend is a `GradetuiError`.

from gradetui.api import gate

decision = gate("criteria.yaml", "week-2", baseline="week-1")
assert decision.open, decision.reason
"""

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradetui.calibration.calibrate import Calibration, calibrate
from gradetui.calibration.certificates import Verification
from gradetui.calibration.verify import verify
from gradetui.errors import GradetuiError, InputError, StoreError
from gradetui.files.new_session import NewSession, new_session
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source
from gradetui.gate.approve import ApprovedCriteria, approve
from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.gate import gate
from gradetui.gate.history import History, history
from gradetui.gate.reports.files import ReportFiles
from gradetui.ledger.record import Record
from gradetui.ledger.record_file import read_record
from gradetui.model.project import relative
from gradetui.start.schemas import schema

if TYPE_CHECKING:
    from gradetui.judging.judge import Judging
    from gradetui.replay.replay import Replay
    from gradetui.status.status import Status

# These workflows are loaded when first used, so that a script that only gates starts quickly.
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
    "gate",
    "history",
    "judge",
    "load_record",
    "new",
    "run",
    "schema",
    "status",
    "verify",
]


def load_record(path: str | Path) -> Record:
    """Read a record as it stands. Only `verify` says whether it can be trusted."""
    return read_record(Path(path))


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
    _require_positive(reviews=reviews)
    rubrics = _as_list(rubric)
    return new_session(session, sources, rubrics, options, like=like, seed=seed, reviews=reviews)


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

    `target` is `"module:function"`, or a function that a worker process can import.
    """
    from gradetui.replay.replay import RunOptions, replay

    _require_positive(
        repeat=repeat,
        repeat_sample=repeat_sample,
        reviews=reviews,
        concurrency=concurrency,
        timeout=timeout,
    )
    chosen = RunOptions(
        target=_import_path(target) if callable(target) else target,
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


def judge(
    session: str | Path,
    judge: str | Path,
    *,
    rubric: str | None = None,
    labelled: bool = False,
    limit: int | None = None,
    batch: bool = False,
    concurrency: int | None = None,
    timeout: float | None = None,
) -> "Judging":
    """Get the verdicts that the session lacks, from the judge in this file."""
    from gradetui.judging.judge import judge_session
    from gradetui.judging.plan import JudgeOptions

    _require_positive(limit=limit, concurrency=concurrency, timeout=timeout)
    options = JudgeOptions(
        labelled=labelled, limit=limit, batch=batch, concurrency=concurrency, timeout=timeout
    )
    return judge_session(session, judge, options, rubric=rubric)


def status(session: str | Path) -> "Status":
    """A session's progress, whether each of its judges counts, and the next command."""
    from gradetui.status.status import status

    return status(session)


def _as_list(rubric: str | Path | Sequence[str | Path]) -> Sequence[str | Path]:
    return [rubric] if isinstance(rubric, str | Path) else rubric


def _require_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and number <= 0:
            raise InputError(f"{name} is {number}.", "Give a number over 0, or leave it out.")


def _import_path(function: Callable[..., object]) -> str:
    """The `--target` that names this function."""
    module, name = inspect.getmodule(function), getattr(function, "__name__", "")
    file = getattr(module, "__file__", None)
    if not (module and file) or module.__name__ == "__main__" or vars(module).get(name) != function:
        raise InputError(
            "the target runs in other processes, which cannot import this function.",
            "Define it at the top level of a module, other than the script that is running.",
        )
    if Path(file).with_name("__init__.py").is_file():
        return f"{module.__name__}:{name}"
    return f"{relative(Path(file)).as_posix()}:{name}"


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LOADED_LATE:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module(_LOADED_LATE[name]), name)
