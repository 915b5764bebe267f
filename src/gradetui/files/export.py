"""Writing out a session's items, labels, verdicts and notes as rows."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, Literal

from msgspec import Struct

from gradetui.errors import InputError, StoreError, suggest
from gradetui.files.matching import OUTPUT_HASH, output_hash
from gradetui.files.routing import wording_hash
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.writer import write_json_lines, write_table
from gradetui.ledger.sessions import open_recorded
from gradetui.model.limits import MB
from gradetui.store.items import all_items, item_ids, outputs_by_key
from gradetui.store.labels import current_labels_by_item
from gradetui.store.marks import observations
from gradetui.store.rubric_edits import earlier_wordings
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import StoredJudge, named_judges, pick_judge, verdicts_by_item

COLUMNS = {
    "items": list(ITEM_FIELDS),
    "notes": ["id", "fine", "note", "tags"],
    "labels": ["id", "reviewer", "label", "note", "rubric", "queue", OUTPUT_HASH],
    "verdicts": [
        *("id", "verdict", "reason", "score", "rubric"),
        *("judge", "judge_model", "judge_kind", "judge_parts", OUTPUT_HASH, "judged_at"),
    ],
}
_Rows = Iterator[dict[str, Any]]


def item_rows(session: Session) -> _Rows:
    for _, item in all_items(session):
        fields: dict[str, Any] = {
            "id": item.id,
            "case": item.case,
            "input": item.input,
            "output": item.output,
            "context": item.context,
            "expected": item.expected,
            "model": item.model,
            "group": item.group,
            "criteria": item.criteria or None,
            "latency_ms": item.latency_ms,
            "repeat": item.repeat,
            "output_missing": item.output is None or None,
        }
        columns, empty_fields = _metadata_columns(tuple(item.metadata))
        fields.update(zip(columns, item.metadata.values(), strict=True))
        yield {
            name: value
            for name, value in fields.items()
            if value is not None or name in empty_fields
        }


@cache
def _metadata_columns(names: tuple[str, ...]) -> tuple[list[str], set[str]]:
    """The column for each metadata name, and the fields to write even if they are empty.

    An empty field is written where a metadata column would otherwise be imported in its place.
    """
    own, usual = {name_key(field) for field in ITEM_FIELDS}, names_of(ITEM_FIELDS)
    columns = [f"metadata.{name}" if name_key(name) in own else name for name in names]
    may_confuse = any(name_key(name) in usual for name in names)
    return columns, set(ITEM_FIELDS) if may_confuse else {"output"}


def label_rows(session: Session, rubrics: Sequence[SessionRubric], with_wording: bool) -> _Rows:
    """`with_wording` says which question each label answered, so that `import` can check it."""
    for session_rubric in rubrics:
        rubric, labels = session_rubric.rubric, current_labels_by_item(session_rubric)
        wording = {"rubric_question": rubric.question.strip(), "wording_hash": wording_hash(rubric)}
        hashes = _output_hashes(session, (label[0] for label in labels))
        for key, id, reviewer, label, note, queue in labels:
            row = {
                "id": id,
                "reviewer": reviewer,
                "label": label,
                "note": note,
                "rubric": rubric.id,
                "queue": queue,
                OUTPUT_HASH: hashes[key],
            }
            yield row | wording if with_wording else row


def verdict_rows(session: Session, rubrics: Sequence[SessionRubric], name: str | None) -> _Rows:
    """The verdicts of the judge of this name, or of every judge."""
    for session_rubric, stored_judge in _judges(session, rubrics, name):
        judge = stored_judge.judge
        who: dict[str, Any] = {
            "rubric": session_rubric.rubric.id,
            "judge": judge.name,
            "judge_model": judge.model,
        }
        # The parts may hold a long prompt, so only a judge's first row has them.
        described = who | {"judge_kind": judge.kind, "judge_parts": judge.parts}
        verdicts = verdicts_by_item(session, stored_judge)
        for id, verdict, reason, score, at, model, output in verdicts:
            if verdict is None:
                yield {"id": id, "verdict": None, **described, "not_judged": True}
            else:
                yield {
                    "id": id,
                    "verdict": verdict,
                    "reason": reason,
                    "score": score,
                    **described,
                    OUTPUT_HASH: output_hash(output),
                    "judged_at": at,
                    **({"judge_answered_by": model} if model else {}),
                }
            described = who


def _output_hashes(session: Session, keys: Iterable[int]) -> dict[int, str]:
    return {key: output_hash(output) for key, output in outputs_by_key(session, keys)}


def _judges(
    session: Session, rubrics: Sequence[SessionRubric], name: str | None
) -> list[tuple[SessionRubric, StoredJudge]]:
    judges = [
        (session_rubric, stored_judge)
        for session_rubric in rubrics
        for stored_judge in named_judges(session_rubric).values()
        if name in (None, stored_judge.judge.name)
    ]
    if name is not None and not judges:
        pick_judge(rubrics[0] if rubrics else pick_rubric(session, None), name)  # raises
    return judges


def note_rows(session: Session) -> Iterator[dict[str, Any]]:
    """One row for each answered item, in the order of import. No tag holds a comma."""
    with session.read():
        ids, by_key = item_ids(session), observations(session)
    for key, observation in sorted(by_key.items()):
        yield {
            "id": ids[key],
            "fine": observation.is_fine,
            "note": observation.note,
            "tags": ", ".join(observation.tags),
        }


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
    with open_recorded(name) as session:
        rubrics = _chosen_rubrics(session, rubric)
        replaced = [old for current in rubrics for old in earlier_wordings(current)]
        if earlier:
            _require_earlier(session, what, replaced)
        rows = partial(_rows, session, what, replaced if earlier else rubrics, judge, earlier)
        if isinstance(out, Path):
            refuse_to_overwrite(session, out)
            if not force:
                _refuse_unless_own_export(session, out)
            done = Exported(session.name, what, write_table(out, COLUMNS[what], rows), str(out))
            _remember_export(session, out)
        else:
            done = Exported(session.name, what, write_json_lines(rows(), out), None)
        if what == "labels" and not earlier:
            done.earlier_labels = sum(len(current_labels_by_item(old)) for old in replaced)
        return done


def exported_rows(
    name: str | Path, what: What, *, rubric: str | None = None, judge: str | None = None
) -> list[dict[str, Any]]:
    """The rows that `export` would write."""
    if what not in COLUMNS:
        raise InputError(f"a session has no '{what}'.", suggest(str(what), COLUMNS))
    with open_recorded(name) as session:
        return list(_rows(session, what, _chosen_rubrics(session, rubric), judge))


def _chosen_rubrics(session: Session, id: str | None) -> list[SessionRubric]:
    return active_rubrics(session) if id is None else [pick_rubric(session, id)]


def _rows(
    session: Session,
    what: What,
    rubrics: list[SessionRubric],
    judge: str | None,
    earlier: bool = False,
) -> Iterator[dict[str, Any]]:
    if what == "labels":
        return label_rows(session, rubrics, earlier)
    if what == "verdicts":
        return verdict_rows(session, rubrics, judge)
    return item_rows(session) if what == "items" else note_rows(session)


def _require_earlier(session: Session, what: What, replaced: list[SessionRubric]) -> None:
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
