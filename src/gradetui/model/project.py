"""Finding the project: the folder that holds sessions/ and calibrations/."""

import os
from pathlib import Path

SESSIONS = "sessions"
CALIBRATIONS = "calibrations"
SESSIONS_GITIGNORE = b"# Sessions hold the text of your items.\n*\n"


def find_project(file: Path | None = None) -> Path:
    """The project that a file lies in, else the one around the working folder, else that folder.

    The path is relative to the working folder, so that messages and records stay short.
    """
    starts = [file.resolve().parent, Path.cwd()] if file else [Path.cwd()]
    projects = (project for start in starts for project in projects_around(start))
    return relative(next(projects, Path.cwd()))


def projects_around(folder: Path) -> list[Path]:
    """Each folder at or above this one that has sessions/ or calibrations/, nearest first.

    The search ends at the first with sessions/, or at the top of a git repository.
    """
    start, projects = folder.resolve(), []
    for candidate in (start, *start.parents):
        # Release 0.1 wrote sessions/calibrations/ when it was run from sessions/.
        has_ledger = candidate.name != SESSIONS and _has(candidate, CALIBRATIONS)
        if (has_sessions := _has_sessions(candidate)) or has_ledger:
            projects.append(candidate)
        if has_sessions or _has(candidate, ".git"):
            break
    return projects


def _has_sessions(folder: Path) -> bool:
    """An application may have a sessions/ of its own, with other files in it and no session."""
    try:
        names = [path.name for path in (folder / SESSIONS).iterdir()]
    except PermissionError:
        return _has(folder, SESSIONS)
    except OSError:
        return False
    visible = [name for name in names if not name.startswith(".")]
    is_ours = not visible or any(name.endswith(".db") for name in visible)
    return is_ours or _has(folder, CALIBRATIONS)


def _has(folder: Path, name: str) -> bool:
    return os.access(folder / name, os.F_OK)  # Path.exists raises for a folder that is closed to us


def sessions_folder() -> Path:
    return find_project() / SESSIONS


def calibrations_folder(file: Path | None = None) -> Path:
    return find_project(file) / CALIBRATIONS


def relative(path: Path, start: Path = Path()) -> Path:
    """The path as seen from a folder, which is the working folder unless given."""
    try:
        return Path(os.path.relpath(path, start))
    except ValueError:  # on another Windows drive
        return path
