"""Makes a failed `assert gate(...)` print the gate's report. pytest loads it by its entry point."""

import sys
from collections.abc import Generator, Iterable
from typing import Any

import pytest


@pytest.hookimpl(hookwrapper=True)  # the older form, as this must load in any user's pytest
def pytest_runtest_makereport(call: "pytest.CallInfo[None]") -> Generator[None, Any, None]:
    outcome = yield
    error = call.excinfo
    # Every test run loads this plugin, and most of them never load the gate.
    if error and error.errisinstance(AssertionError) and "gradetui.gate.decision" in sys.modules:
        failure = outcome.get_result().longrepr
        if hasattr(failure, "addsection"):
            for text in _reports(error.traceback[-1].locals.values()):
                failure.addsection("gradetui gate", text)


def _reports(values: Iterable[object]) -> list[str]:
    """A rewritten `assert` leaves each value that it tested among the frame's variables."""
    from gradetui.gate.decision import Decision
    from gradetui.gate.reports.terminal import decision_lines
    from gradetui.ui.terminal import as_rich

    closed = {id(one): one for one in values if isinstance(one, Decision) and not one.open}
    return [
        "\n".join(as_rich(line).plain for line in decision_lines(one)) for one in closed.values()
    ]
