"""Calling a Python grader, which follows promptfoo's `get_assert(output, context)`."""

import math
import os
import sys
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib.util import source_from_cache
from numbers import Real
from pathlib import Path
from typing import Any

import msgspec

from gradetui.errors import InputError, TryAgain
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
    watch = partial(_UnlistedFiles, grader.path, project, grader.listed_files())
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


def _load(
    grader: Grader,
    mapping: dict[str, str],
    watch: Callable[[], "_UnlistedFiles"],
    rubric_json: bytes | None,
) -> Callable[[Item], Reply | CallFailure | Fatal]:
    unlisted = watch()
    function = function_in(load_file(grader.path), grader.function)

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
            if unlisted.refusal:
                return unlisted.refusal
            raise
        return unlisted.refusal or result

    if unlisted.refusal:
        raise InputError(*unlisted.refusal)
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


class _UnlistedFiles:
    """Notices a project file that a grader reads and its fingerprint leaves out.

    This guards against a slip, and is no sandbox. It sees what Python's audit events report.
    """

    def __init__(self, grader: Path, project: Path, listed: Collection[Path]) -> None:
        beside, above = import_roots(grader)
        self._project = project
        self.refusal: Fatal | None = None  # for the first such file
        self._data_roots = (project, beside)
        self._code_roots = (project, above)
        installed = (sys.prefix, sys.base_prefix, Path(__file__).parents[1])
        folders = (Path(folder).resolve() for folder in installed)
        self._installed = [folder for folder in folders if not beside.is_relative_to(folder)]
        self._allowed = set(listed)
        sys.addaudithook(self._on_event)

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
        for path in _resolved(name):
            if not self.refusal and path not in self._allowed and self._is_projects(path):
                file = relative(path, self._project).as_posix()
                self.refusal = Fatal(
                    f"it reads {file}, which could change without anyone noticing.",
                    f"List it beside `python:`, as `files: [{file}]`. A folder may be listed too.",
                )

    def _is_projects(self, path: Path) -> bool:
        if path.name.startswith(_KEY_FILES) or any(map(path.is_relative_to, self._installed)):
            return False
        roots = self._code_roots if path.suffix == ".py" else self._data_roots
        ways = (path.relative_to(root).parts[:-1] for root in roots if path.is_relative_to(root))
        in_project = any(not any(map(_is_a_tools_folder, folders)) for folders in ways)
        return in_project and os.path.isfile(path)  # noqa: PTH113 (Path.is_file may raise)


def _is_a_tools_folder(name: str) -> bool:
    """Libraries keep caches in hidden folders. Listing one would change the fingerprint daily."""
    return name.startswith(".") or name.endswith(_LIBRARY_FOLDERS)


def _resolved(name: object) -> list[Path]:
    """The file that a name means, if it is a path. A module's cache stands for its source."""
    if not isinstance(name, str | bytes | os.PathLike):
        return []
    with suppress(ValueError, OSError, RuntimeError):
        text = os.fsdecode(name)
        if "__pycache__" in text:
            text = source_from_cache(text)
        return [Path(text).resolve()]
    return []
