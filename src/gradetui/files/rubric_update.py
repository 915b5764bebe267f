"""Brings an edited or further rubric into a session."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, to_builtins

from gradetui.errors import InputError
from gradetui.files.new_session import note_origins
from gradetui.ledger.sessions import open_recorded
from gradetui.model.rubric import Rubric
from gradetui.model.text import plural
from gradetui.store import rubric_edits
from gradetui.store.cards import coverage
from gradetui.store.rubric_edits import count_labels, earlier_wordings
from gradetui.store.rubrics import (
    SessionRubric,
    active_rubrics,
    forget_source_file,
    with_stored_text,
)
from gradetui.store.session import Session
from gradetui.store.tallies import verdict_count

Change = Literal["unchanged", "edited", "reworded", "added"]


class Cost(Struct):
    """The labels and verdicts that stop counting when a rubric is reworded. None is deleted."""

    labels: int = 0
    verdicts: int = 0

    def __bool__(self) -> bool:
        return bool(self.labels or self.verdicts)

    def __str__(self) -> str:
        counts = ((self.labels, "label"), (self.verdicts, "verdict"))
        return " and ".join(plural(*count) for count in counts if count[0])


class CostlyRewording(InputError):
    """A new wording that the user has yet to accept."""


class RubricUpdate(Struct):
    rubric: str
    change: Change
    before: dict[str, object]  # the old value of each field that changed
    set_aside: Cost
    labels: int  # that count under the rubric now
    labels_uncovered: int  # kept, but on items that `applies_to` has let go
    to_grade: int  # distinct items that the rubric asks about
    earlier_labels: int  # under earlier wordings, which reviewers can reconfirm


def update_rubric(
    name: str | Path, rubric: Rubric, *, reword: bool = False, file: str | Path | None = None
) -> RubricUpdate:
    """A new wording of a rubric with labels or verdicts is refused unless `reword` is true.

    `file` is where the rubric was read from, so that later edits to it are noticed.
    """
    with open_recorded(name) as session, session.write():
        update = update_open_rubric(session, rubric, reword=reword)
        if file is not None:
            forget_source_file(session, "rubric", rubric.id)  # a shipped rubric notes no file
            note_origins(session, [file], like=None)
        return update


def update_open_rubric(session: Session, rubric: Rubric, *, reword: bool = False) -> RubricUpdate:
    with session.write():
        rubric = with_stored_text(session, rubric)
        old = _replaced(session, rubric)
        kept = old if old and old.rubric.sha256 == rubric.sha256 else None
        cost = Cost(count_labels(old), verdict_count(old)) if old and not kept else Cost()
        if cost and not reword:
            raise CostlyRewording(
                f"with the new wording of '{rubric.id}', {cost} would stop counting. "
                "They are kept, and reviewers can reconfirm each label with one key.",
                "Add --yes to go ahead, or leave question, pass, fail and show as they were.",
                file=session.path,
            )
        labels_before = count_labels(kept) if kept else 0
        if old and not kept:
            rubric_edits.retire_rubric(old)
        if kept and kept.rubric.id != rubric.id:
            rubric_edits.rename_earlier_wordings(kept, rubric.id)
        same_items = kept is not None and kept.rubric.applies_to == rubric.applies_to
        session_rubric = rubric_edits.put_rubric(session, rubric, rebuild_cards=not same_items)
        covered = coverage(session_rubric)
        if not same_items and covered.not_covered and not covered.cards:
            cause = f"the applies_to of '{rubric.id}' matches none of its items."
            raise InputError(cause, "Check the field's name and its pattern.", file=session.path)
        labels = count_labels(session_rubric)
        earlier = sum(count_labels(wording) for wording in earlier_wordings(session_rubric))
    was, now = to_builtins(old.rubric if old else rubric), to_builtins(rubric)
    before = {name: value for name, value in was.items() if value != now[name]}
    edit: Change = "edited" if before else "unchanged"
    return RubricUpdate(
        rubric=rubric.id,
        change=edit if kept else "reworded" if old else "added",
        before=before,
        set_aside=cost,
        labels=labels,
        labels_uncovered=max(0, labels_before - labels),
        to_grade=covered.cards,
        earlier_labels=earlier,
    )


def _replaced(session: Session, rubric: Rubric) -> SessionRubric | None:
    """The rubric in use that has this one's id or wording."""
    in_use = active_rubrics(session)
    same_id = next((old for old in in_use if old.rubric.id == rubric.id), None)
    twin = next((old for old in in_use if old.rubric.sha256 == rubric.sha256), same_id)
    if same_id and twin and twin is not same_id:
        cause = f"'{rubric.id}' would have the same wording as its rubric '{twin.rubric.id}'."
        raise InputError(cause, "Give each rubric a question of its own.", file=session.path)
    return twin
