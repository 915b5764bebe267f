"""Running a Python grader, which follows promptfoo's `get_assert(output, context)`."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from gradetui.errors import InputError
from gradetui.execution.threads import CallFailure, Key
from gradetui.execution.user_code import function_in, import_roots, load_file
from gradetui.execution.variables import storable, variables
from gradetui.execution.workers import Load, call_in_workers
from gradetui.items import Item, as_text
from gradetui.judges.grader_source import Grader
from gradetui.text import one_line
from gradetui.verdicts import Reply

GRADER_TIMEOUT = 30.0


def run_grader(
    grader: Grader,
    items: Iterable[tuple[Key, Item]],
    keep: Callable[[list[tuple[Key, Reply]]], object],
    *,
    mapping: Mapping[str, str] | None = None,
    timeout: float = GRADER_TIMEOUT,
    workers: int | None = None,
    fingerprinted: bool = False,
) -> None:
    """Grade keyed items and pass keyed replies to `keep` as they arrive, in any order.

    `mapping` gives each field's original column. A grader that cannot be loaded is an InputError,
    and so is a `fingerprinted` one that loads local code which its fingerprint leaves out.
    """

    def keep_replies(results: list[tuple[Key, Reply | CallFailure]]) -> None:
        keep([(key, _as_reply(result)) for key, result in results])

    load = grader_loader(grader, mapping or {}, fingerprinted)
    call_in_workers(load, items, keep_replies, name=grader.path, timeout=timeout, workers=workers)


def grader_loader(grader: Grader, mapping: Mapping[str, str], fingerprinted: bool) -> Load:
    """What a worker calls to get a function from an item to the grader's reply."""
    known = set(grader.sources()) if fingerprinted else None
    return partial(_load, grader, dict(mapping), known)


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


def _as_reply(result: Reply | CallFailure) -> Reply:
    if isinstance(result, CallFailure):
        return Reply(verdict="unknown", reason=f"the grader {result}")
    return result


def _load(
    grader: Grader, mapping: dict[str, str], known: set[Path] | None
) -> Callable[[Item], Reply]:
    before = set(sys.modules)
    function = function_in(load_file(grader.path), grader.function)
    if known is not None:
        _refuse_unknown_modules(set(sys.modules) - before, known, import_roots(grader.path)[-1])

    def grade(item: Item) -> Reply:
        context = assert_context(item, mapping, grader.config)
        began = time.perf_counter()
        reply = read_result(function(item.output, context), grader.threshold)
        reply.seconds = time.perf_counter() - began
        return reply

    return grade


def _refuse_unknown_modules(loaded: set[str], known: set[Path], project: Path) -> None:
    installed = (Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[1])
    for name in sorted(loaded):
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if not isinstance(file, str) or "-packages" in file or not Path(file).is_file():
            continue
        path = Path(file).resolve()
        local = path.is_relative_to(project) and not any(map(path.is_relative_to, installed))
        if local and path.suffix == ".py" and path not in known:
            raise InputError(
                f"it loads {path.relative_to(project)} in a way that no fingerprint can follow.",
                "List that file, or its folder, under `files:` in the judge file.",
            )


def read_result(result: Any, threshold: float | None = None) -> Reply:
    """Only a real boolean decides, or a score where there is a threshold to hold it against."""
    passed, score, reason = result, result, None
    if not isinstance(result, bool):
        fields = result if isinstance(result, Mapping) else getattr(result, "__dict__", None)
        if fields:
            passed = fields.get("pass", fields.get("pass_"))
            score, reason = fields.get("score"), fields.get("reason")
    is_number = not isinstance(score, bool) and isinstance(score, Real) and math.isfinite(score)
    score = float(score) if is_number else None
    if type(passed).__name__ in ("bool", "bool_"):  # NumPy has its own
        verdict = bool(passed) and (threshold is None or score is None or score >= threshold)
    elif threshold is not None and score is not None and (passed is None or passed is result):
        verdict = score >= threshold
    else:
        gave = "a score, and there is no threshold" if is_number else "neither True nor False"
        why = f"the grader returned {gave}: {one_line(repr(result), 200)}"
        return Reply(verdict="unknown", reason=why, score=score)
    words = "" if reason is None else storable(str(reason))
    return Reply(verdict="pass" if verdict else "fail", reason=words, score=score)
