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
    folders: tuple[Path, ...]  # where an assertion's files are looked for
    metric: Mapping[str, Reply]  # what another tool's results file says, by item id


def python(_: str, setting: CheckSetting) -> InWorkers:
    assert setting.grader is not None
    load = partial(_grader_test, grader_loader(setting.grader, setting.mapping), setting.of)
    return InWorkers(load, setting.grader.path, GRADER_TIMEOUT)


def _grader_test(load: Load, of: str | None) -> ItemTest:
    """A Python grader as a test. With `of`, it gets that field as the output."""
    grade = load()

    def test(prepared: PreparedItem) -> Outcome:
        item = prepared.item
        result = grade(replace(item, output=item.field(of)) if of else item)
        return from_reply(result, "the grader") if isinstance(result, Reply) else unknown(*result)

    return test


def asserts(_: bool, setting: CheckSetting) -> InWorkers:
    return InWorkers(partial(_asserts_test, setting), "the assertions", GRADER_TIMEOUT)


def _asserts_test(setting: CheckSetting) -> ItemTest:
    def test(prepared: PreparedItem) -> Outcome:
        subject = prepared.subject(setting.of)
        assert subject is not None
        return Asserts(prepared.item, subject, setting.mapping, setting.folders).outcome()

    return test


def metric(_: str, setting: CheckSetting) -> ItemTest:
    outcomes = {id: from_reply(reply, "the assertion") for id, reply in setting.metric.items()}
    return lambda prepared: outcomes.get(prepared.item.id, NO_METRIC)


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
