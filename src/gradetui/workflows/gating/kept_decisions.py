"""`history`: the decisions that were kept."""

from pathlib import Path

from gradetui.errors import InputError
from gradetui.formats.kept_file import DECISIONS_FOLDER, read_kept
from gradetui.gate.trends import History, history_of


def history(criteria: str | Path = ".", *, last: int | None = None) -> History:
    """`criteria` is a criteria file, its folder, or the decisions folder itself."""
    path = Path(criteria)
    if not path.exists():
        remedy = "Give a criteria file, or nothing for the decisions in this folder."
        raise InputError("there is no such file or folder.", remedy, file=path)
    folder = (path if path.is_dir() else path.parent) / DECISIONS_FOLDER
    if path.resolve().name == DECISIONS_FOLDER.name and path.is_dir() and not folder.is_dir():
        folder = path
    return history_of(folder, read_kept(folder), last)
