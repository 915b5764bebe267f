"""Making a session from files, on disk or in memory."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from gradetui.rubric import Rubric
from gradetui.store.cards import Coverage, coverage, hashes_by_item
from gradetui.store.connect import create_session, memory_session, open_session, session_path
from gradetui.store.labels import add_events, label_events
from gradetui.store.openings import add_openings, openings
from gradetui.store.rubrics import active_rubrics, add_rubric, rubric_by_wording, with_stored_text
from gradetui.store.session import Session, new_settings
from gradetui.store.source_files import note_source_file, source_file
from gradetui.workflows.files.import_items import Imported, load_files, with_usual_map
from gradetui.workflows.files.reading import Progress, ReadOptions


class RubricCoverage(Struct):
    id: str
    coverage: Coverage


class NewSession(Imported, kw_only=True):
    path: str
    seed: int
    reviews: int
    rubrics: list[RubricCoverage]
    carried_labels: int


def new_session(
    name: str | Path,
    files: Sequence[str | Path],
    rubrics: Sequence[str | Path] = (),
    options: ReadOptions | None = None,
    *,
    like: str | Path | None = None,
    seed: int | None = None,
    reviews: int | None = None,
    progress: Progress | None = None,
) -> NewSession:
    """Make a session. `rubrics` are files or ids, and there may be none.

    `like` names an earlier session, whose rubrics, mapping, reviews and labels are reused.
    """
    options, resolved = options or ReadOptions(), resolve_rubrics(rubrics, like)
    if like is not None:
        with open_session(like) as earlier:
            options = replace(options, usual_map=earlier.setting("answer_mapping", {}))
            options = with_usual_map(options, earlier)
            reviews = reviews or earlier.settings.reviews
    settings = new_settings(seed, reviews or 1)
    with create_session(name, settings) as session:
        for rubric in resolved:
            add_rubric(session, rubric)
        note_rubric_files(session, rubrics, like)
        carried = 0

        def carry() -> None:  # first, so that a file's copy of a blind label adds nothing
            nonlocal carried
            carried = 0 if like is None else carry_labels(session, like)

        imported = load_files(session, files, options, progress, before_labels=carry)
        return NewSession(
            **asdict(imported),
            path=str(session.path),
            seed=settings.seed,
            reviews=settings.reviews,
            carried_labels=carried,
            rubrics=[
                RubricCoverage(stored.rubric.id, coverage(session, stored))
                for stored in active_rubrics(session)
            ],
        )


def resolve_rubrics(names: Sequence[str | Path], like: str | Path | None = None) -> list[Rubric]:
    """The rubrics of --like and of --rubric. One that is named replaces its earlier self."""
    named = []
    if names:
        from gradetui.formats.rubric_file import read_rubric  # loads YAML

        named = [read_rubric(name) for name in names]
    if like is None:
        return named
    replaced = {mark for rubric in named for mark in (rubric.id, rubric.wording_key)}
    with open_session(like) as earlier:
        kept = [stored.rubric for stored in active_rubrics(earlier)]
        named = [with_stored_text(earlier, rubric) for rubric in named]
    return [rubric for rubric in kept if not {rubric.id, rubric.wording_key} & replaced] + named


def note_rubric_files(
    session: Session, names: Sequence[str | Path], like: str | Path | None = None
) -> None:
    """Record which of the user's files each rubric came from, so that an edit is noticed."""
    files: dict[str, Path | None] = {}
    if like is not None:
        with open_session(like) as earlier:
            ids = [stored.rubric.id for stored in active_rubrics(session)]
            files = {id: source_file(earlier, "rubric", id) for id in ids}
    if names:
        from gradetui.formats.rubric_file import read_rubric, rubric_path, shipped_rubrics

        shipped = shipped_rubrics().values()
        for path in map(rubric_path, names):
            files[read_rubric(path).id] = None if path in shipped else path
    for id, file in files.items():
        if file is not None:
            note_source_file(session, "rubric", id, file)


def carry_labels(session: Session, like: str | Path) -> int:
    """Copy the whole history of each unchanged content, and count the labels that stand."""
    carried = 0
    with open_session(like) as earlier, earlier.read(), session.write():
        for stored in active_rubrics(session):
            if (before := rubric_by_wording(earlier, stored.rubric)) is None:
                continue
            content_hashes = set(hashes_by_item(session, stored).values())
            add_events(session, stored, label_events(earlier, before))
            opened = openings(earlier, before)
            add_openings(
                session, stored, {key: opened[key] for key in opened.keys() & content_hashes}
            )
            current = label_events(earlier, before, current=True)
            carried += sum(event.content_hash in content_hashes for event in current)
    return carried


def is_session(run: str | Path) -> bool:
    """Whether RUN means a session. A bare name does, unless only a file has that name."""
    path = Path(run)
    if path.suffix.lower() == ".db":
        return True
    if str(run) == "-" or path.name != str(run) or path.name.startswith("."):
        return False
    if path.is_file():
        return not path.suffix and session_path(run).is_file()
    return not path.suffix or session_path(run).is_file()


def open_run(
    run: str | Path,
    rubrics: Sequence[Rubric],
    options: ReadOptions,
    progress: Progress | None = None,
) -> Session:
    """A session as it is, or any other file in a session in memory. Use it in a `with` block.

    --where has been applied only to a file. For a session, ask `options.keeps(item)`.
    """
    if is_session(run):
        return open_session(run)
    session = memory_session()
    try:
        with session.write():
            for rubric in {rubric.wording_key: rubric for rubric in rubrics}.values():
                add_rubric(session, rubric)
            load_files(session, [run], options, progress)
    except BaseException as error:
        session.__exit__(type(error), error, None)
        raise
    return session
