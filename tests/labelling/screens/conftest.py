from contextlib import ExitStack

import pytest

from gradetui.labelling.grading import Grading
from gradetui.labelling.selection import rubric_sources
from gradetui.store.connect import open_session
from tests.labelling.screens.seat import Seat


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    monkeypatch.setattr("click.get_app_dir", lambda name: str(tmp_path / "settings"))


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda name="s": stack.enter_context(open_session(name, lock_wait=0.02))


@pytest.fixture
def sit(connect):
    """Open session `s` as a reviewer, on a connection of their own."""

    seats = []

    def sit(reviewer="Ana", workflow=Grading, size=(80, 24), rubric_id=None, others=()):
        sources = rubric_sources([connect(), *others], rubric_id)
        seats.append(Seat(workflow(sources, reviewer), size))
        return seats[-1]

    yield sit
    for seat in seats:
        seat.close()
