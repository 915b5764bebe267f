"""Any function of a notebook or script can be the system under test."""

import asyncio
import threading
from functools import partial

import pytest

from gradetui.errors import InputError
from gradetui.replay.replay import RunOptions, replay
from gradetui.store.connect import open_session
from gradetui.store.items import all_items

CASES = [{"id": "a", "question": "x"}, {"id": "b", "question": "y"}]


def run(function, **options):
    return replay("s", CASES, RunOptions(target=function, **options))


def outputs():
    with open_session("s") as session:
        return [item.output for _, item in all_items(session)]


class Assistant:
    def __init__(self):
        self.lock = threading.Lock()  # as an API client has, and which cannot be pickled

    def __call__(self, case):
        with self.lock:
            return case["question"].upper()

    async def answer(self, case):
        await asyncio.sleep(0)
        return self(case)


@pytest.mark.parametrize(
    "function",
    [lambda case: case["input"].upper(), Assistant(), Assistant().answer, partial(Assistant())],
    ids=["lambda", "object", "async method", "partial"],
)
def test_it_is_called_in_this_process(function):
    assert repr(run(function)) == "<Replay s: 2 of 2 outputs>"
    assert outputs() == ["X", "Y"]


def test_it_runs_under_a_notebooks_event_loop():
    async def cell():
        return run(Assistant().answer)

    assert asyncio.run(cell())


def test_a_call_that_fails_or_hangs_costs_its_own_case_and_is_tried_again():
    mended = threading.Event()

    def answer(case):
        if not mended.is_set():
            return mended.wait() if case["id"] == "a" else 1 / 0
        return "fine"

    result = run(answer, timeout=0.5)
    mended.set()
    raised, late = (failure.cause for failure in result.failures)
    assert not result
    assert raised.startswith("raised ZeroDivisionError at test_functions.py line")
    assert late == "took over 0.5 s"
    assert run(answer).outputs == 2


def test_another_lambda_cannot_finish_the_run():
    assert run(lambda case: "first")
    assert run(lambda case: "first").already == 2
    with pytest.raises(InputError, match="another --target"):
        run(lambda case: "second")


def test_no_cases_is_an_error():
    with pytest.raises(InputError):
        replay("s", [], RunOptions(target=str))
