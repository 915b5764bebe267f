"""Noticing a project file that a grader reads and its fingerprint leaves out.

This guards against a slip, and is no sandbox. It sees what Python's audit events report.
"""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from gradetui.execution.user_code import import_roots

_INSTALLED = {"site-packages", "dist-packages", ".git"}


class UnlistedFiles:
    """Watches this process from when it is made. `first` is the first such file to be read."""

    def __init__(self, grader: Path, project: Path, listed: Collection[Path]) -> None:
        beside, above = import_roots(grader)
        self.first: Path | None = None
        self._data_roots = (project, beside)
        self._code_roots = (project, above)
        # The project may hold a virtual environment, or be the home folder, with ~/.aws in it.
        elsewhere = [sys.prefix, sys.base_prefix, *_hidden_in_home()]
        folders = [Path(os.__file__).parent, Path(__file__).parents[1], *map(Path, elsewhere)]
        self._not_the_projects = [
            folder for folder in map(Path.resolve, folders) if not beside.is_relative_to(folder)
        ]
        self._allowed = set(listed)
        sys.addaudithook(self._on_event)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            name, _, flags = arguments
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._allowed.update(_resolved(name))  # it wrote all of this file itself
            elif not flags & (os.O_WRONLY | os.O_APPEND):
                self._note(name)
        elif event == "sqlite3.connect":
            self._note(str(arguments[0]).removeprefix("file:").partition("?")[0])
        elif event == "subprocess.Popen":  # a script, or a file that a program is given
            for word in arguments[1]:
                self._note(word)

    def _note(self, name: object) -> None:
        for path in _resolved(name):
            if self.first is None and path not in self._allowed and self._is_projects(path):
                self.first = path

    def _is_projects(self, path: Path) -> bool:
        if path.name.startswith(".env") or _INSTALLED & set(path.parts):  # .env holds keys
            return False
        if any(map(path.is_relative_to, self._not_the_projects)):
            return False
        roots = self._code_roots if path.suffix == ".py" else self._data_roots
        return any(map(path.is_relative_to, roots)) and os.path.isfile(path)  # noqa: PTH113


def _hidden_in_home() -> list[str]:
    with suppress(RuntimeError, OSError):  # there may be no home folder
        return [str(path) for path in Path.home().glob(".*")]
    return []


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
