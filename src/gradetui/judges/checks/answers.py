"""Outputs that are no answer, and so must not pass a check by holding nothing forbidden."""

from gradetui.gate.outcomes import Outcome, failed
from gradetui.judges.checks.values import is_blank

BLANK = failed("the output is blank")


def no_answer(output: object) -> Outcome | None:
    """The outcome of every check on an output that is no answer. None for a real answer."""
    return BLANK if is_blank(output) else None
