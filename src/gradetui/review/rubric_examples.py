"""Turns an opened item into an example, in the session's rubric and in the user's file."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.rubric_update import update_open_rubric
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Example, Rubric
from gradetui.model.rubric_file import append_example, read_rubric, write_rubric, yaml_text
from gradetui.review.review import Review
from gradetui.store.rubrics import (
    SessionRubric,
    note_source_file,
    rubric_by_hash,
    source_file,
    with_stored_text,
)
from gradetui.store.session import Session


class AddedExample(Struct):
    path: Path
    created: bool = False
    in_step: bool = True  # whether the file and the session now hold the same rubric
    problem: str = ""  # why the file lacks the example
    to_paste: str = ""


def add_example(
    review: Review, text: str, label: PassFail, why: str, file: Path | None = None
) -> AddedExample:
    """Labels are unaffected. Without `file`, the rubric's file is looked for by its id."""
    session, held = review.session, review.session_rubric
    if text not in review.state.opened:
        raise InputError("that item's label is sealed.", "Open it first.", file=session.path)
    example = Example.of(review.state.item(text).shown(held.rubric.show), label, why)
    with session.write():  # another process may have added one meanwhile
        old = (rubric_by_hash(session, held.rubric.sha256) or held).rubric
        rubric = replace(old, examples=[*old.examples, example])
        update_open_rubric(session, rubric)
    review.session_rubric = SessionRubric(session, held.key, rubric)
    path = file or _rubric_file(session, rubric)
    try:
        if not path.exists():
            write_rubric(path, rubric)
            note_source_file(session, "rubric", rubric.id, path)
            return AddedExample(path, created=True)
        check_rubric_file(path, rubric)
        filed = with_stored_text(session, append_example(path, example))
        return AddedExample(path, in_step=filed == rubric)
    except (InputError, OSError) as error:
        cause = error.cause if isinstance(error, InputError) else f"{error.strerror}."
        return AddedExample(path, in_step=False, problem=cause, to_paste=yaml_text([example]))


def check_rubric_file(path: Path, rubric: Rubric) -> None:
    filed = read_rubric(path)
    if (filed.id, filed.wording_key) != (rubric.id, rubric.wording_key):
        raise InputError(
            f"it is not '{rubric.id}' as the session words it.",
            "Name that rubric's file, or bring this one in with `gradetui import rubric`.",
            file=path,
        )


def _rubric_file(session: Session, rubric: Rubric) -> Path:
    """The one that the session read, or else any nearby with its id, or else a new one."""
    if (noted := source_file(session, "rubric", rubric.id)) and noted.is_file():
        return noted
    for folder in (session.project / "rubrics", session.project, Path()):
        for path in sorted(folder.glob("*.y*ml")):
            with suppress(InputError, OSError):
                if read_rubric(path).id == rubric.id:
                    return path
    return session.project / "rubrics" / f"{rubric.id}.yaml"
