"""Finding the project: the folder that holds sessions/ and calibrations/."""

import os
from pathlib import Path

SESSIONS = "sessions"
CALIBRATIONS = "calibrations"


def find_project(file: Path | None = None) -> Path:
    """The project that a file lies in, else the one around the working folder, else that folder.

    The path is relative to the working folder, so that messages and records stay short.
    """
    starts = [file.resolve().parent, Path.cwd()] if file else [Path.cwd()]
    found = next((project for start in starts for project in projects_around(start)), Path.cwd())
    return relative(found)


def projects_around(folder: Path) -> list[Path]:
    """Every project at or above a folder, nearest first. The search ends at a repository's top."""
    start, found = folder.resolve(), []
    for candidate in (start, *start.parents):
        if _is_project(candidate):
            found.append(candidate)
        if os.path.exists(candidate / ".git"):  # noqa: PTH110 (Path.exists raises without access)
            break
    return found


def _is_project(folder: Path) -> bool:
    # Releases before projects were found wrote sessions/calibrations/ when run from sessions/.
    if folder.name == SESSIONS and not os.path.isdir(folder / SESSIONS):  # noqa: PTH112
        return False
    return any(os.path.isdir(folder / name) for name in (SESSIONS, CALIBRATIONS))  # noqa: PTH112


def sessions_folder() -> Path:
    return find_project() / SESSIONS


def calibrations_folder(file: Path | None = None) -> Path:
    return find_project(file) / CALIBRATIONS


def relative(path: Path) -> Path:
    """The path from the working folder."""
    try:
        return Path(os.path.relpath(path))
    except ValueError:  # on another Windows drive
        return path
