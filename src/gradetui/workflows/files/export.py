"""Writing a session's rows to a file or a stream, without replacing anyone's work."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from msgspec import Struct

from gradetui.errors import InputError, StoreError
from gradetui.formats.limits import MB
from gradetui.formats.tables.writer import write_json_lines, write_table
from gradetui.store.connect import open_session
from gradetui.store.earlier_answers import earlier_wordings
from gradetui.store.labels import current_labels_by_item
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session
from gradetui.workflows.files.export_rows import COLUMNS, item_rows, label_rows, verdict_rows
from gradetui.workflows.files.note_rows import NOTE_COLUMNS, note_rows

What = Literal["items", "labels", "verdicts", "notes"]
_SQLITE_MARK = b"SQLite format 3\0"
_EXPORTS_REMEMBERED = 200


class Exported(Struct):
    session: str
    what: What
    rows: int
    file: str | None
    earlier_labels: int = 0  # left out, as they answer a wording that has been replaced


def export(
    name: str | Path,
    what: What,
    out: Path | IO[bytes],
    *,
    rubric: str | None = None,
    judge: str | None = None,
    earlier: bool = False,
    force: bool = False,
) -> Exported:
    """Write to a file, in the format of its extension, or to a stream as JSON Lines.

    `earlier` takes the answers to replaced wordings. `force` replaces a file that is not this
    session's own untouched export.
    """
    with open_session(name) as session:
        rubrics = active_rubrics(session) if rubric is None else [pick_rubric(session, rubric)]
        replaced = [old for stored in rubrics for old in earlier_wordings(session, stored)]
        if earlier:
            _require_earlier(session, what, replaced)
        makers: dict[What, Callable[[], Iterator[dict[str, Any]]]] = {
            "items": partial(item_rows, session),
            "labels": partial(label_rows, session, replaced if earlier else rubrics, earlier),
            "verdicts": partial(verdict_rows, session, rubrics, judge),
            "notes": partial(note_rows, session),
        }
        if isinstance(out, Path):
            refuse_to_overwrite(session, out)
            if not force:
                _refuse_unless_own_export(session, out)
            columns = NOTE_COLUMNS if what == "notes" else COLUMNS[what]
            done = Exported(session.name, what, write_table(out, columns, makers[what]), str(out))
            _remember_export(session, out)
        else:
            done = Exported(session.name, what, write_json_lines(makers[what](), out), None)
        if what == "labels" and not earlier:
            done.earlier_labels = sum(len(current_labels_by_item(session, old)) for old in replaced)
        return done


def _require_earlier(session: Session, what: What, replaced: list[StoredRubric]) -> None:
    if what != "labels":
        raise InputError("--earlier is for labels.", "Use it with --what labels.")
    if not replaced:
        cause = "its rubric has never been reworded."
        raise InputError(cause, "Leave --earlier out.", file=session.path)


def refuse_to_overwrite(session: Session, target: Path) -> None:
    """Raise if the target is any session, or a file that this one was made from."""
    if not target.is_file():
        return
    with target.open("rb") as file:
        is_session = file.read(len(_SQLITE_MARK)) == _SQLITE_MARK
    sources = [Path(source) for source in session.setting("sources", [])]
    if is_session or any(source.exists() and source.samefile(target) for source in sources):
        cause = "this is a session." if is_session else "the session was made from this file."
        raise InputError(cause, "Choose another name for --out.", file=target)


def _refuse_unless_own_export(session: Session, target: Path) -> None:
    has_content = target.is_file() and target.stat().st_size > 0
    if has_content and _checksum(target) not in session.setting("exports", []):
        raise InputError(
            "it was edited, or is not this session's export, so it may hold someone's work.",
            "Choose another name for --out, or add --force to replace it.",
            file=target,
        )


def _remember_export(session: Session, target: Path) -> None:
    checksum = _checksum(target)
    with suppress(StoreError), session.write():  # a read-only session can still be exported
        known = session.setting("exports", [])
        if checksum not in known:
            session.set_settings(exports=[*known, checksum][-_EXPORTS_REMEMBERED:])


def _checksum(path: Path) -> str:
    """Enough to notice an edit, and several times quicker than a cryptographic hash."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(MB):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"
