"""Which rubric each row of labels or verdicts answers."""

from collections.abc import Sequence

from gradetui.errors import InputError, suggest
from gradetui.files.reading import ReadOptions
from gradetui.files.tables.answer_rows import AnswerRow, grouped
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session


def wording_hash(rubric: Rubric) -> str:
    """Names a wording in an export. The letter keeps a spreadsheet from reading a number."""
    return f"w{rubric.wording_key[:12]}"


def by_rubric(
    session: Session, rows: Sequence[AnswerRow], options: ReadOptions, file: str
) -> list[tuple[SessionRubric, Sequence[AnswerRow]]]:
    """Rows go to the rubric that they name. The option keeps only one rubric's rows."""
    chosen = options.answers_for
    named = grouped(rows, "rubric")
    rubrics = {
        session_rubric.rubric.id: session_rubric for session_rubric in active_rubrics(session)
    }
    if unnamed := named.pop("", None):
        if chosen is None and len(rubrics) > 1:
            remedy = (
                "Add a `rubric` column, or --answers-for (--rubric for `import`) with one of: "
                f"{', '.join(rubrics)}."
            )
            raise InputError("it does not say which rubric it answers.", remedy, file=file)
        named.setdefault(pick_rubric(session, chosen).rubric.id, []).extend(unnamed)
    if chosen is not None and pick_rubric(session, chosen).rubric.id in named:
        named = {chosen: named[chosen]}
    for id, group in named.items():
        if id not in rubrics or chosen not in (None, id):
            remedy = (
                f"{suggest(id, [chosen] if chosen else rubrics)} --map rubric= ignores the column."
            )
            cause = f"'{one_line(id)}' is not {'the chosen' if chosen else 'a known'} rubric."
            raise InputError(cause, remedy, file=file, place=group[0].place)
        _refuse_other_wording(rubrics[id].rubric, group, file)
    return [(rubrics[id], group) for id, group in named.items()]


def _refuse_other_wording(rubric: Rubric, rows: Sequence[AnswerRow], file: str) -> None:
    for wording, group in grouped(rows, "wording_hash").items():
        if wording not in ("", wording_hash(rubric)):
            raise InputError(
                f"this label answers another wording of '{rubric.id}'.",
                "Have its reviewer answer today's wording with `gradetui label --reconfirm`.",
                file=file,
                place=group[0].place,
            )
