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

_LIBRARY_FOLDERS = ("site-packages", "dist-packages", "node_modules", ".egg-info", ".dist-info")
_KEY_FILES = (".env", ".netrc")


class UnlistedFiles:
    """Watches this process from when it is made. `first` is the first such file to be read."""

    def __init__(self, grader: Path, project: Path, listed: Collection[Path]) -> None:
        beside, above = import_roots(grader)
        self.project = project
        self.first: Path | None = None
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
            if self.first is None and path not in self._allowed and self._is_projects(path):
                self.first = path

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
