"""Writing out a session's items, labels, verdicts and notes as rows."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Any, Literal

from msgspec import Struct

from gradetui.errors import InputError, StoreError, suggest
from gradetui.files.matching import OUTPUT_HASH, chosen_rubrics, output_hash, wording_hash
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.item_rows import ITEM_FIELDS, ITEM_NAMES
from gradetui.files.tables.writer import write_json_lines, write_table
from gradetui.ledger.sessions import open_recorded
from gradetui.model.limits import MB
from gradetui.store.connect import open_session
from gradetui.store.items import all_items, item_keys, outputs_by_key
from gradetui.store.labels import current_labels_by_item
from gradetui.store.marks import observations
from gradetui.store.rubric_edits import earlier_wordings
from gradetui.store.rubrics import SessionRubric, pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import named_judges, pick_judge, verdicts_by_item

COLUMNS = {
    "items": list(ITEM_FIELDS),
    "notes": ["id", "fine", "note", "tags"],
    "labels": ["id", "reviewer", "label", "note", "rubric", "queue", OUTPUT_HASH],
    "verdicts": [
        *("id", "verdict", "reason", "score", "rubric"),
        *("judge", "judge_model", "judge_kind", "judge_parts", OUTPUT_HASH, "judged_at"),
    ],
}
What = Literal["items", "labels", "verdicts", "notes"]
_Rows = Iterator[dict[str, Any]]
_SQLITE_MARK = b"SQLite format 3\0"
_EXPORTS_REMEMBERED = 200
_OWN_NAMES = set(map(name_key, ITEM_FIELDS))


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
    if earlier and what != "labels":
        raise InputError("--earlier is for labels.", "Use it with --what labels.")
    with _open(name, what) as session:
        rubrics = chosen_rubrics(session, rubric)
        replaced = [old for current in rubrics for old in earlier_wordings(current)]
        if earlier and not replaced:
            raise InputError("the rubric has never been reworded.", "Leave --earlier out.")
        rows = _rows(session, what, replaced if earlier else rubrics, judge, earlier)
        unasked = replaced if what == "labels" and not earlier else []
        left_out = sum(len(current_labels_by_item(old)) for old in unasked)
        if not isinstance(out, Path):
            return Exported(session.name, what, write_json_lines(rows, out), None, left_out)
        _refuse_to_overwrite(session, out, force)
        count = write_table(out, COLUMNS[what], rows)
        checksum = _checksum(out)
        with suppress(StoreError), session.write():  # a read-only session can still be exported
            if checksum not in (known := session.setting("exports", [])):
                session.set_settings(exports=[*known, checksum][-_EXPORTS_REMEMBERED:])
        return Exported(session.name, what, count, str(out), left_out)


def exported_rows(
    name: str | Path, what: What, *, rubric: str | None = None, judge: str | None = None
) -> list[dict[str, Any]]:
    """The rows that `export` would write."""
    if what not in COLUMNS:
        raise InputError(f"a session has no '{what}'.", suggest(str(what), COLUMNS))
    with _open(name, what) as session:
        return list(_rows(session, what, chosen_rubrics(session, rubric), judge, earlier=False))


def _open(name: str | Path, what: What) -> AbstractContextManager[Session]:
    """Only labels can come from the ledger, which takes long to read in an old project."""
    return open_recorded(name) if what == "labels" else open_session(name)


def _rows(
    session: Session, what: What, rubrics: list[SessionRubric], judge: str | None, earlier: bool
) -> _Rows:
    if what == "labels":
        return (row for session_rubric in rubrics for row in _label_rows(session_rubric, earlier))
    if what == "verdicts":
        return _verdict_rows(session, rubrics, judge)
    return _item_rows(session) if what == "items" else _note_rows(session)


def _item_rows(session: Session) -> _Rows:
    for _, item in all_items(session):
        row = {name: getattr(item, name, None) for name in ITEM_FIELDS}
        row |= {"criteria": item.criteria or None, "output_missing": item.output is None or None}
        for name, value in item.metadata.items():
            row[f"metadata.{name}" if name_key(name) in _OWN_NAMES else name] = value
        # An empty field is written where a metadata column would be imported in its place.
        kept = {"output"} if ITEM_NAMES.isdisjoint(map(name_key, item.metadata)) else ITEM_FIELDS
        yield {name: value for name, value in row.items() if value is not None or name in kept}


def _label_rows(session_rubric: SessionRubric, with_wording: bool) -> _Rows:
    """`with_wording` says which question each label answered, so that `import` can check it."""
    rubric, labels = session_rubric.rubric, current_labels_by_item(session_rubric)
    wording = {"rubric_question": rubric.question.strip(), "wording_hash": wording_hash(rubric)}
    outputs = outputs_by_key(session_rubric.session, (key for key, *_ in labels))
    hashes = {key: output_hash(output) for key, output in outputs}
    for key, id, reviewer, label, note, queue in labels:
        row = {"id": id, "reviewer": reviewer, "label": label, "note": note, "rubric": rubric.id}
        yield row | {"queue": queue, OUTPUT_HASH: hashes[key]} | (wording if with_wording else {})


def _verdict_rows(session: Session, rubrics: Sequence[SessionRubric], name: str | None) -> _Rows:
    """The verdicts of the judge of this name, or of every judge."""
    judges = [
        (session_rubric.rubric.id, stored)
        for session_rubric in rubrics
        for stored in named_judges(session_rubric).values()
        if name in (None, stored.judge.name)
    ]
    if name is not None and not judges:
        pick_judge(rubrics[0] if rubrics else pick_rubric(session, None), name)  # raises
    for rubric_id, stored in judges:
        judge = stored.judge
        who: dict[str, Any] = {"rubric": rubric_id, "judge": judge.name, "judge_model": judge.model}
        # The parts may hold a long prompt, so only a judge's first row has them.
        described = who | {"judge_kind": judge.kind, "judge_parts": judge.parts}
        for id, verdict, reason, score, at, model, output in verdicts_by_item(session, stored):
            if verdict is None:
                yield {"id": id, "verdict": None, **described, "not_judged": True}
            else:
                row = {"id": id, "verdict": verdict, "reason": reason, "score": score, **described}
                row |= {OUTPUT_HASH: output_hash(output), "judged_at": at}
                yield row | {"judge_answered_by": model} if model else row
            described = who


def _note_rows(session: Session) -> _Rows:
    """One row for each answered item, in the order of import. No tag holds a comma."""
    with session.read():
        by_key = observations(session)
        ids = {key: id for id, key in item_keys(session).items()}
    for key, observation in sorted(by_key.items()):
        tags = ", ".join(observation.tags)
        yield {"id": ids[key], "fine": observation.is_fine, "note": observation.note, "tags": tags}


def _refuse_to_overwrite(session: Session, target: Path, force: bool) -> None:
    """Not even `force` replaces a session, or a file that this one was made from."""
    if not target.is_file():
        return
    with target.open("rb") as file:
        start = file.read(len(_SQLITE_MARK))
    sources = [Path(source) for source in session.setting("sources", [])]
    remedy = "Choose another name for --out"
    if start == _SQLITE_MARK:
        raise InputError("this is a session.", f"{remedy}.", file=target)
    if any(source.exists() and source.samefile(target) for source in sources):
        raise InputError("the session was made from this file.", f"{remedy}.", file=target)
    if start and not force and _checksum(target) not in session.setting("exports", []):
        cause = "it was edited, or is not this session's export, so it may hold someone's work."
        raise InputError(cause, f"{remedy}, or add --force to replace it.", file=target)


def _checksum(path: Path) -> str:
    """Enough to notice an edit. Sessions hold these, so it must not change."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(MB):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"
