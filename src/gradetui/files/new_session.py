"""Making a session from files, on disk or in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeGuard

from msgspec import Struct
from msgspec.structs import asdict, replace

from gradetui.errors import InputError
from gradetui.files.import_items import Imported, load_files, with_usual_map
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source, is_path
from gradetui.ledger.sessions import create_recorded, open_recorded
from gradetui.model.items import SHOWN_FIELDS, Shown, as_text
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line
from gradetui.store.answer_columns import copy_label_columns
from gradetui.store.cards import Coverage, coverage, queue_indexed_last
from gradetui.store.connect import memory_session, open_session, session_path
from gradetui.store.items import all_items, item_by_key, keys_without_output
from gradetui.store.rubrics import (
    active_rubrics,
    add_rubric,
    note_source_file,
    source_file,
    with_stored_text,
)
from gradetui.store.session import Session, new_settings


class RubricCoverage(Struct):
    id: str
    coverage: Coverage


class NewSession(Imported, kw_only=True):
    path: str
    seed: int
    reviews: int
    rubrics: list[RubricCoverage]


def new_session(
    name: str | Path,
    sources: Sequence[Source],
    rubrics: Sequence[str | Path] = (),
    options: ReadOptions | None = None,
    *,
    like: str | Path | None = None,
    seed: int | None = None,
    reviews: int | None = None,
) -> NewSession:
    """Make a session from files or rows in memory. `rubrics` are files or ids, and may be none.

    `like` names an earlier session whose rubrics, mapping and reviews are reused.
    """
    options, resolved = options or ReadOptions(), resolve_rubrics(rubrics, like)
    if like is not None:
        with open_recorded(like) as earlier:
            options = replace(options, usual_map=earlier.setting("answer_mapping", {}))
            options, reviews = with_usual_map(options, earlier), reviews or earlier.settings.reviews
    with create_recorded(name, settings := new_settings(seed, reviews or 1)) as session:
        for rubric in resolved:
            add_rubric(session, rubric)
        note_origins(session, rubrics, like)
        with queue_indexed_last(session):
            imported = load_files(session, sources, options)
        covered = [RubricCoverage(r.rubric.id, coverage(r)) for r in active_rubrics(session)]
        _require_something_to_grade(session, imported, covered)
    path, seed, reviews = str(session.path), settings.seed, settings.reviews
    return NewSession(**asdict(imported), path=path, seed=seed, reviews=reviews, rubrics=covered)


def _require_something_to_grade(
    session: Session, imported: Imported, covered: Sequence[RubricCoverage]
) -> None:
    files = ", ".join(read.file for read in imported.files)
    if len(keys_without_output(session)) == imported.items:
        column = imported.files[0].mapping.get("output")
        where = f" in '{one_line(column)}'" if column else ""
        cause = f"no row has an output{where}, so there is nothing to grade."
        if error := one_line(as_text(item_by_key(session, 1).metadata.get("error")), 300):
            raise InputError(cause, f"The first has this error: {error}", file=files)
        remedy = "Name their column with --map output=COLUMN, or get them with `gradetui run`."
        raise InputError(cause, remedy, file=files)
    if covered and not any(rubric.coverage.cards for rubric in covered):
        rubric = active_rubrics(session)[0].rubric
        terms = (f"{name}: {as_text(globs)}" for name, globs in rubric.applies_to.items())
        cause = f"rubric '{rubric.id}' applies to {' and '.join(terms)}, and no output has that."
        remedy = "Correct its applies_to, or name the column with --map, as in --map group=COLUMN."
        raise InputError(cause, remedy, file=files)


def first_item_shown(name: str | Path) -> Shown:
    """The first item to grade, as a reviewer will see it under the first rubric that covers it."""
    with open_session(name) as session:
        rubrics = [session_rubric.rubric for session_rubric in active_rubrics(session)]
        for _, item in all_items(session):
            covering = [rubric.show for rubric in rubrics if rubric.covers(item)]
            if item.output is not None and (covering or not rubrics):
                return item.shown(covering[0] if covering else SHOWN_FIELDS)
    return Shown()


def resolve_rubrics(names: Sequence[str | Path], like: str | Path | None = None) -> list[Rubric]:
    """The rubrics of --like and of --rubric. One that is named replaces its earlier self."""
    from gradetui.model.rubric_file import read_rubric  # loads YAML

    named = [read_rubric(name) for name in names]
    if like is None:
        return named
    replaced = {mark for rubric in named for mark in (rubric.id, rubric.wording_key)}
    with open_recorded(like) as earlier:
        kept = [session_rubric.rubric for session_rubric in active_rubrics(earlier)]
        named = [with_stored_text(earlier, rubric) for rubric in named]
    return [rubric for rubric in kept if not {rubric.id, rubric.wording_key} & replaced] + named


def note_origins(session: Session, names: Sequence[str | Path], like: str | Path | None) -> None:
    """Record each rubric's file, so that an edit is noticed, and the sheets that `like` read."""
    from gradetui.model.rubric_file import read_rubric, rubric_path, shipped_rubrics

    files: dict[str, Path | None] = {}
    if like is not None:
        with open_recorded(like) as earlier:
            copy_label_columns(earlier, session)
            ids = [session_rubric.rubric.id for session_rubric in active_rubrics(session)]
            files = {id: source_file(earlier, "rubric", id) for id in ids}
    for path in map(rubric_path, names):
        files[read_rubric(path).id] = None if path in shipped_rubrics().values() else path
    for id, file in files.items():
        if file is not None:
            note_source_file(session, "rubric", id, file)


def is_session(run: Source) -> TypeGuard[str | Path]:
    """Whether RUN means a session. A bare name does, unless only a file has that name."""
    if not is_path(run) or str(run) == "-":
        return False
    path = Path(run)
    if path.suffix.lower() == ".db":
        return True
    if path.name != str(run) or path.name.startswith("."):
        return False
    if path.is_file():
        return not path.suffix and session_path(run).is_file()
    return not path.suffix or session_path(run).is_file()


@contextmanager
def open_run(run: Source, rubrics: Sequence[Rubric], options: ReadOptions) -> Iterator[Session]:
    """A file or rows as a session in memory, with the items that --where could not place."""
    with memory_session() as session:
        with session.write():
            for rubric in {rubric.wording_key: rubric for rubric in rubrics}.values():
                add_rubric(session, rubric)
            load_files(session, [run], replace(options, keep_undecided=True))
        yield session
