"""The checks that stand alone: a Python grader, promptfoo's assertions, a metric, and latency."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gradetui.gate.checks.asserts import Asserts
from gradetui.gate.checks.subject import PreparedItem
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.judging.grader_source import Grader
from gradetui.judging.python_grader import GRADER_TIMEOUT, grader_loader
from gradetui.judging.threads import CallFailure, Fatal
from gradetui.judging.workers import Load
from gradetui.model.text import milliseconds
from gradetui.model.verdicts import Reply

NO_METRIC = Outcome("unknown", "the results file has no such metric for the item", by="judge")
ItemTest = Callable[[PreparedItem], Outcome]


class InWorkers(NamedTuple):
    """A test that may never end, so it runs where it can be stopped. `load()` gives it."""

    load: Load
    name: object
    timeout: float


class CheckSetting(NamedTuple):
    """What a check may need beyond its own key."""

    of: str | None
    grader: Grader | None
    mapping: Mapping[str, str]  # each field's original column
    folders: list[Path]  # where an assertion's files are looked for
    metric: Mapping[str, Reply]  # what another tool's results file says, by item id


def python(_: str, setting: CheckSetting) -> InWorkers:
    assert setting.grader is not None
    load = partial(_grader_test, grader_loader(setting.grader, setting.mapping), setting.of)
    return InWorkers(load, setting.grader.path, GRADER_TIMEOUT)


def _grader_test(load: Load, of: str | None) -> Callable[[PreparedItem], Outcome | Fatal]:
    """A Python grader as a test. With `of`, it gets that field as the output."""
    grade = load()

    def test(prepared: PreparedItem) -> Outcome | Fatal:
        item = prepared.item
        result = grade(replace(item, output=item.field(of)) if of else item)
        if isinstance(result, CallFailure):
            return unknown(*result)
        return result if isinstance(result, Fatal) else from_reply(result, "the grader")

    return test


def asserts(_: bool, setting: CheckSetting) -> InWorkers:
    load = partial(Asserts, setting.of, dict(setting.mapping), setting.folders)
    return InWorkers(load, "the assertions", GRADER_TIMEOUT)


def metric(_: str, setting: CheckSetting) -> ItemTest:
    def test(prepared: PreparedItem) -> Outcome:
        reply = setting.metric.get(prepared.item.id)
        return from_reply(reply, "the assertion") if reply else NO_METRIC

    return test


def latency(limit: float, _: CheckSetting) -> ItemTest:
    def test(prepared: PreparedItem) -> Outcome:
        if (latency_ms := prepared.item.latency_ms) is None:
            return unknown("the item has no latency_ms")
        return failed("it was too slow", milliseconds(latency_ms)) if latency_ms > limit else PASSED

    return test


def from_reply(reply: Reply, who: str) -> Outcome:
    """A verdict as an outcome. `who` gave it, as in "the grader"."""
    if reply.verdict == "unknown":
        return unknown(f"{who} gave no usable verdict", reply.reason)
    if reply.verdict == "fail":
        return failed("" if reply.reason else f"{who} failed it", reply.reason)
    return PASSED
