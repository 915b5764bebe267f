"""Calling a Python grader, which follows promptfoo's `get_assert(output, context)`."""

import math
import os
import sys
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from importlib.util import source_from_cache
from numbers import Real
from pathlib import Path
from typing import Any

import msgspec

from gradetui.errors import TryAgain
from gradetui.judging.grader_source import Grader
from gradetui.judging.threads import CallFailure, Fatal
from gradetui.judging.user_code import function_in, import_roots, load_file, variables
from gradetui.judging.workers import Load
from gradetui.model.items import Item, as_text
from gradetui.model.project import find_project, relative
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line, storable
from gradetui.model.verdicts import Reply

GRADER_TIMEOUT = 30.0
ASKED_TO_RETRY = "the grader asked to try again"
_LIBRARY_FOLDERS = ("site-packages", "dist-packages", "node_modules", ".egg-info", ".dist-info")
_KEY_FILES = (".env", ".netrc")


def grader_loader(grader: Grader, mapping: Mapping[str, str], rubric: Rubric | None = None) -> Load:
    """What a worker calls to get a function from an item to the grader's reply.

    `mapping` gives each field's original column.
    """
    project = find_project(grader.path).resolve()
    listed = {*grader.sources(), *(path.resolve() for path in grader.files.values())}
    rubric_json = msgspec.json.encode(grader.rubric_context(rubric)) if rubric else None
    return partial(_load, grader, dict(mapping), rubric_json, project, listed)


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


def _load(
    grader: Grader, mapping: dict[str, str], rubric: bytes | None, project: Path, listed: set[Path]
) -> Callable[[Item], Reply | CallFailure]:
    unlisted = _UnlistedFiles(grader.path, project, listed)
    function = function_in(load_file(grader.path), grader.function)

    def grade(item: Item) -> Reply | CallFailure:
        context = assert_context(item, mapping, grader.config)
        if rubric:
            context["rubric"] = msgspec.json.decode(rubric)  # a copy that it may change
        began = time.perf_counter()
        try:
            reply = read_result(function(item.output, context), grader.threshold)
        except TryAgain as error:
            return CallFailure(ASKED_TO_RETRY, one_line(str(error), 300))
        finally:
            unlisted.refuse_if_any()
        reply.seconds, reply.answered_by = time.perf_counter() - began, grader.model
        return reply

    return grade


def read_result(result: Any, threshold: float | None = None) -> Reply:
    """Only a real boolean decides, or a score where there is a threshold to hold it against."""
    passed, score, reason = result, result, None
    if fields := (result if isinstance(result, Mapping) else getattr(result, "__dict__", None)):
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


class _UnlistedFiles:
    """Notices a project file that a grader reads and its fingerprint leaves out.

    This guards against a slip, and is no sandbox. It sees what Python's audit events report.
    """

    def __init__(self, grader: Path, project: Path, listed: set[Path]) -> None:
        self._project, self._allowed = project, listed
        self._beside, self._above = import_roots(grader)
        installed = (sys.prefix, sys.base_prefix, Path(__file__).parents[1])
        folders = (Path(folder).resolve() for folder in installed)
        self._installed = [folder for folder in folders if not self._beside.is_relative_to(folder)]
        self._read: list[Path] = []
        sys.addaudithook(self._on_event)

    def refuse_if_any(self) -> None:
        if self._read:
            file = relative(self._read[0], self._project).as_posix()
            raise Fatal(
                f"it reads {file}, which could change without anyone noticing.",
                f"List it beside `python:`, as `files: [{file}]`. A folder may be listed too.",
            )

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            name, _, flags = arguments
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._allowed.update(_resolved(name))  # it wrote all of this file itself
            elif not flags & os.O_WRONLY:
                self._note(name)
        elif event == "sqlite3.connect":
            self._note(str(arguments[0]).removeprefix("file:").partition("?")[0])
        elif event == "subprocess.Popen":  # a script, or a file that a program is given
            for word in arguments[1]:
                self._note(word)

    def _note(self, name: object) -> None:
        self._read += filter(self._is_unlisted, _resolved(name))

    def _is_unlisted(self, path: Path) -> bool:
        is_installed = any(map(path.is_relative_to, self._installed))
        if path in self._allowed or is_installed or path.name.startswith(_KEY_FILES):
            return False
        roots = [self._project, (self._above if path.suffix == ".py" else self._beside)]
        ways = (path.relative_to(root).parts[:-1] for root in roots if path.is_relative_to(root))
        in_project = any(not any(map(_is_a_tools_folder, folders)) for folders in ways)
        return in_project and os.path.isfile(path)  # noqa: PTH113 (Path.is_file may raise)


def _is_a_tools_folder(name: str) -> bool:
    """Libraries keep caches in hidden folders. Listing one would change the fingerprint daily."""
    return name.startswith(".") or name.endswith(_LIBRARY_FOLDERS)


def _resolved(name: Any) -> list[Path]:
    """The file that a name means, if it is a path. A module's cache stands for its source."""
    try:
        text = os.fsdecode(name)
        return [Path(source_from_cache(text) if "__pycache__" in text else text).resolve()]
    except (TypeError, ValueError, OSError, RuntimeError):
        return []
