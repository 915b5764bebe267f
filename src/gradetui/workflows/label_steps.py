"""How a session gets more labels: the way that it got the last ones, keeping earlier work."""

from gradetui.project import relative
from gradetui.store.assignments import cards_to_assign
from gradetui.store.earlier_answers import has_answers_to_reconfirm
from gradetui.store.rubrics import StoredRubric
from gradetui.store.sent_sheets import sent_sheets
from gradetui.store.session import Session
from gradetui.workflows.steps import NextStep, picking, revised_path


def label_step(session: Session, stored: StoredRubric, why: str) -> NextStep:
    where = picking(session, stored)
    if step := _workbook_step(session, stored, why):
        return step
    if has_answers_to_reconfirm(session, stored):
        why = "The rubric was reworded. Reviewers can keep each earlier answer with one key."
        return NextStep("label", why, ["label", *where, "--reconfirm"])
    return NextStep("label", why, ["label", *where])


def _workbook_step(session: Session, stored: StoredRubric, why: str) -> NextStep | None:
    """Merge a workbook that is out, or send the last expert another."""
    sent = sent_sheets(session, stored.rubric.id)
    latest = {sheet.reviewer: (key, sheet) for key, sheet in sent if sheet.queue == "sample"}
    packs = [(key, sheet, relative(session.project / sheet.file)) for key, sheet in latest.values()]
    for key, sheet, file in packs:
        if sheet.file and key == stored.key and sheet.is_out:
            why = f"{sheet.reviewer} has {file}. Merge it when it is back."
            return NextStep("label", why, ["merge", session.name, str(file)])
    for _, sheet, file in reversed(packs):
        is_back = any(item.merged for item in sheet.items)
        if sheet.file and is_back and cards_to_assign(session, stored, sheet.reviewer, "needed"):
            options = ["--reviewer", sheet.reviewer, "--out", str(revised_path(file))]
            return NextStep("label", why, ["pack", *picking(session, stored), *options])
    return None
