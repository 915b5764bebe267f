"""Report files end in a comment, so that a later report replaces them and no other file."""

from pathlib import Path

from gradetui.errors import InputError

_MARK = "A gradetui report, which the next one may replace."
_TAIL_BYTES = 200


def marked(report: str, *, is_markdown: bool) -> bytes:
    comment = f"[//]: # ({_MARK})" if is_markdown else f"<!-- {_MARK} -->"
    return f"{report.rstrip()}\n\n{comment}\n".encode()


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return _MARK.encode() in file.read()


def refuse_other_file(path: Path, option: str) -> None:
    if path.is_file() and path.stat().st_size and not is_report(path):
        remedy = f"Choose another name for {option}, or delete the file."
        raise InputError("it exists, and is not an earlier report.", remedy, file=path)
