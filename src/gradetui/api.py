"""The Python API. Nothing here prints, and whatever a user can mend is a `GradetuiError`.

from gradetui.api import gate

decision = gate("criteria.yaml", "week-2", baseline="week-1")
assert decision.open, decision.reason
"""

from pathlib import Path

from gradetui.calibration.record import Record
from gradetui.errors import GradetuiError, InputError, StoreError
from gradetui.formats.record_file import read_record
from gradetui.formats.schemas import schema
from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.trends import History
from gradetui.workflows.calibrating.calibrate import Calibration, calibrate
from gradetui.workflows.calibrating.verify import verify
from gradetui.workflows.certificates import Verification
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.gating.gate import gate
from gradetui.workflows.gating.kept_decisions import history
from gradetui.workflows.gating.reports import ReportFiles

__all__ = [
    "Calibration",
    "CriterionResult",
    "Decision",
    "GradetuiError",
    "History",
    "InputError",
    "ReadOptions",
    "Record",
    "ReportFiles",
    "StoreError",
    "Verification",
    "calibrate",
    "gate",
    "history",
    "load_record",
    "schema",
    "verify",
]


def load_record(path: str | Path) -> Record:
    """Read a record as it stands. Only `verify` says whether it can be trusted."""
    return read_record(Path(path))
