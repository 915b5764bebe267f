"""A session's copies of its rubrics."""

from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.rubric import Rubric
from gradetui.store.session import Session, from_json, to_json


class HeldRubric(Struct, frozen=True):
    key: int
    rubric: Rubric


def _held(session: Session, where: str, *values: object) -> list[HeldRubric]:
    rows = session.db.execute(
        f"SELECT key, definition FROM rubrics WHERE {where} ORDER BY key", values
    )
    return [HeldRubric(key, from_json(text, Rubric)) for key, text in rows]


def active_rubrics(session: Session) -> list[HeldRubric]:
    return _held(session, "active")


def rubric_by_hash(session: Session, sha256: str) -> HeldRubric | None:
    """Finds a reworded rubric's old text too."""
    return next(iter(_held(session, "sha256 = ?", sha256)), None)


def pick_rubric(session: Session, rubric_id: str | None) -> HeldRubric:
    """The rubric with this id, or the only one there is."""
    rubrics = {held.rubric.id: held for held in active_rubrics(session)}
    if rubric_id is None and len(rubrics) == 1:
        return next(iter(rubrics.values()))
    if rubric_id in rubrics:
        return rubrics[rubric_id]
    if rubric_id is None:
        remedy = f"Add --rubric with one of: {', '.join(rubrics)}."
        raise InputError(f"it has {len(rubrics)} rubrics.", remedy, file=session.path)
    remedy = suggest(rubric_id, rubrics)
    raise InputError(f"it has no rubric '{rubric_id}'.", remedy, file=session.path)


def add_rubric(session: Session, rubric: Rubric) -> HeldRubric:
    """Add a rubric to a session that has no items yet."""
    for held in active_rubrics(session):
        if held.rubric.id == rubric.id or held.rubric.sha256 == rubric.sha256:
            raise InputError(
                f"rubrics '{held.rubric.id}' and '{rubric.id}' have the same id or wording.",
                "Give each rubric once, with its own id and question.",
            )
    with session.write():
        [(key,)] = session.db.execute(
            "INSERT INTO rubrics (sha256, definition) VALUES (?, ?) RETURNING key",
            [rubric.sha256, to_json(rubric)],
        ).fetchall()
    return HeldRubric(key, rubric)
