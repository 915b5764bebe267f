"""Running a Python grader, which follows promptfoo's `get_assert(output, context)`."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from numbers import Real
from typing import Any

import msgspec

from gradetui.errors import InputError, TryAgain
from gradetui.execution.threads import CallFailure, Fatal, Key
from gradetui.execution.user_code import function_in, load_file
from gradetui.execution.variables import storable, variables
from gradetui.execution.workers import Load, call_in_workers
from gradetui.items import Item, as_text
from gradetui.judges.grader_source import Grader
from gradetui.judges.unlisted_files import UnlistedFiles
from gradetui.project import find_project, relative
from gradetui.rubric import Rubric
from gradetui.text import one_line
from gradetui.verdicts import Reply

GRADER_TIMEOUT = 30.0
ASKED_TO_RETRY = "the grader asked to try again"


def run_grader(
    grader: Grader,
    items: Iterable[tuple[Key, Item]],
    keep: Callable[[list[tuple[Key, Reply | CallFailure]]], object],
    *,
    mapping: Mapping[str, str] | None = None,
    timeout: float = GRADER_TIMEOUT,
    workers: int | None = None,
    rubric: Rubric | None = None,
) -> None:
    """Grade keyed items and pass keyed replies to `keep` as they arrive, in any order.

    `mapping` gives each field's original column. A CallFailure means that the grader raised
    TryAgain. A grader that cannot be loaded is an InputError, and so is one that reads a
    project file which its fingerprint leaves out.
    """

    def keep_replies(results: list[tuple[Key, Reply | CallFailure]]) -> None:
        keep([(key, _as_reply(result, grader)) for key, result in results])

    call_in_workers(
        grader_loader(grader, mapping or {}, rubric=rubric),
        items,
        keep_replies,
        name=grader.path,
        timeout=timeout,
        workers=workers,
        largest_chunk=1 if grader.model else 256,  # a paid call is made only when its turn comes
    )


def grader_loader(
    grader: Grader,
    mapping: Mapping[str, str],
    rubric: Rubric | None = None,
) -> Load:
    """What a worker calls to get a function from an item to the grader's reply."""
    project = find_project(grader.path).resolve()
    watch = partial(UnlistedFiles, grader.path, project, grader.listed_files())
    rubric_json = msgspec.json.encode(grader.rubric_context(rubric)) if rubric else None
    return partial(_load, grader, dict(mapping), watch, rubric_json)


def assert_context(
    item: Item, mapping: Mapping[str, str], config: dict[str, Any] | None
) -> dict[str, Any]:
    """The second argument of promptfoo's `get_assert(output, context)`."""
    names = variables(item, mapping)
    return {
        "vars": names,
        "prompt": as_text(item.input),
        "test": {"vars": names, "description": names.get("description"), "metadata": names},
        "config": deepcopy(config) if config else {},
        "provider": {"id": item.model, "label": item.model},
        "providerResponse": {"output": item.output, "latencyMs": item.latency_ms},
        "logProbs": None,
    }


def _as_reply(result: Reply | CallFailure, grader: Grader) -> Reply | CallFailure:
    if isinstance(result, CallFailure) and result.cause != ASKED_TO_RETRY:
        return Reply(verdict="unknown", reason=f"the grader {result}", answered_by=grader.model)
    return result


def _load(
    grader: Grader,
    mapping: dict[str, str],
    watch: Callable[[], UnlistedFiles],
    rubric_json: bytes | None,
) -> Callable[[Item], Reply | CallFailure | Fatal]:
    unlisted = watch()
    function = function_in(load_file(grader.path), grader.function)

    def refusal() -> Fatal | None:
        if not unlisted.first:
            return None
        name = relative(unlisted.first, unlisted.project).as_posix()
        return Fatal(
            f"it reads {name}, which could change without anyone noticing.",
            f"List it beside `python:`, as `files: [{name}]`. A folder may be listed too.",
        )

    def grade(item: Item) -> Reply | CallFailure:
        context = assert_context(item, mapping, grader.config)
        if rubric_json:
            context["rubric"] = msgspec.json.decode(rubric_json)  # a copy that it may change
        began = time.perf_counter()
        try:
            result = function(item.output, context)
        except TryAgain as error:
            return CallFailure(ASKED_TO_RETRY, one_line(str(error), 300))
        reply = read_result(result, grader.threshold)
        reply.seconds = time.perf_counter() - began
        reply.answered_by = grader.model
        return reply

    def checked(item: Item) -> Reply | CallFailure | Fatal:
        try:
            result = grade(item)
        except BaseException:
            if fatal := refusal():
                return fatal
            raise
        return refusal() or result

    if fatal := refusal():
        raise InputError(*fatal)
    return checked


def read_result(result: Any, threshold: float | None = None) -> Reply:
    """Only a real boolean decides, or a score where there is a threshold to hold it against."""
    passed, score, reason = result, result, None
    if not isinstance(result, bool):
        fields = result if isinstance(result, Mapping) else getattr(result, "__dict__", None)
        if fields:
            passed = fields.get("pass", fields.get("pass_"))
            score, reason = fields.get("score"), fields.get("reason")
    is_number = not isinstance(score, bool) and isinstance(score, Real) and math.isfinite(score)
    is_unreadable = not (is_number or score is None or score is passed)
    score = float(score) if is_number else None
    if type(passed).__name__ in ("bool", "bool_"):  # NumPy has its own
        if passed and threshold is not None and is_unreadable:
            why = f"the grader returned a score that is no number: {one_line(repr(result), 200)}"
            return Reply(verdict="unknown", reason=why)
        verdict = bool(passed) and (threshold is None or score is None or score >= threshold)
    elif threshold is not None and score is not None and (passed is None or passed is result):
        verdict = score >= threshold
    else:
        gave = "a score, and there is no threshold" if is_number else "neither True nor False"
        why = f"the grader returned {gave}: {one_line(repr(result), 200)}"
        return Reply(verdict="unknown", reason=why, score=score)
    words = "" if reason is None else storable(str(reason))
    return Reply(verdict="pass" if verdict else "fail", reason=words, score=score)
