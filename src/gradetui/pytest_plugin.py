"""Makes a failed `assert gate(...)` print the gate's report. pytest loads it by its entry point."""

import sys
from collections.abc import Generator, Iterable
from typing import Any

import pytest


@pytest.hookimpl(hookwrapper=True)  # the older form, as this must load in any user's pytest
def pytest_runtest_makereport(
    item: "pytest.Item", call: "pytest.CallInfo[None]"
) -> Generator[None, Any, None]:
    outcome = yield
    error = call.excinfo
    # Every test run loads this plugin, and most of them never load the gate.
    if error and error.errisinstance(AssertionError) and "gradetui.gate.decision" in sys.modules:
        failure = outcome.get_result().longrepr
        if hasattr(failure, "addsection"):
            verbose = item.config.getoption("verbose", 0) > 0
            for text in _reports(error.traceback[-1].locals.values(), verbose):
                failure.addsection("gradetui gate", text)


def _reports(values: Iterable[object], verbose: bool) -> Iterable[str]:
    """A rewritten `assert` leaves each value that it tested among the frame's variables."""
    from gradetui.gate.decision import Decision
    from gradetui.gate.reports.terminal import decision_lines
    from gradetui.ui.terminal import as_rich

    closed = {id(value): value for value in values if isinstance(value, Decision) and not value}
    for decision in closed.values():
        yield "\n".join(as_rich(line).plain for line in decision_lines(decision, verbose=verbose))
