"""Replaying cases through the system under test."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from gradetui.errors import InputError
from gradetui.files.import_items import FileRead, remember_sources, with_usual_map
from gradetui.files.new_session import note_origins, resolve_rubrics
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.judging.grader_source import Grader
from gradetui.judging.threads import CallFailure, FailureCount, FailureCounter, Progress
from gradetui.judging.user_code import variables
from gradetui.ledger.sessions import catch_up, create_recorded, open_recorded
from gradetui.ledger.sharing import copy_labels
from gradetui.model.hashing import digest
from gradetui.model.items import Item
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric, rubric_path, shipped_rubrics
from gradetui.model.text import one_line
from gradetui.replay.cases import NEW_SESSION, RunItems, with_reply
from gradetui.replay.targets import Function, Result, Target
from gradetui.store.connect import session_path
from gradetui.store.items import items_by_key, keys_with_output, keys_without_output, save_outputs
from gradetui.store.rubrics import active_rubrics, add_rubric
from gradetui.store.session import Session, new_settings

RUN_CONCURRENCY = 4
RUN_TIMEOUT = 120.0
_SAME_AS_BEFORE = f"To resume it, give the same as before. {NEW_SESSION}"


class RunOptions(Struct, frozen=True, kw_only=True):
    target: str | Function | None = None
    command: str | None = None
    rubrics: Sequence[str | Path] = ()
    like: str | Path | None = None
    candidate: str | None = None
    model: str | None = None
    prompt: str | Path | None = None
    repeat: int = 1
    repeat_sample: int | None = None
    seed: int | None = None
    reviews: int | None = None
    concurrency: int | None = None
    timeout: float | None = None


class SystemUnderTest(Struct, frozen=True):
    """Each field is a setting of the session, in which two systems' outputs must never mix."""

    candidate: str | None = None
    model: str | None = None
    prompt_sha256: str | None = None


class Replay(SystemUnderTest, frozen=True, kw_only=True):
    """What a run did. It is true only if every item has its output."""

    session: str
    read: FileRead
    rubrics: list[str]
    cases: int
    items: int
    already: int
    outputs: int  # stored by this run
    missing: int
    failures: list[FailureCount]
    assertions: dict[str, int]  # promptfoo's, counted by type
    carried_labels: int

    def __bool__(self) -> bool:
        return self.items > 0 and not self.missing

    def __repr__(self) -> str:
        return f"<Replay {self.session}: {self.items - self.missing:,} of {self.items:,} outputs>"


def replay(
    name: str | Path,
    source: Source,
    options: RunOptions,
    reading: ReadOptions | None = None,
    progress: Progress = lambda *_: None,
) -> Replay:
    """Make the session if it is new, and get the outputs that it lacks."""
    if options.repeat_sample and options.repeat < 2:
        raise InputError("--repeat-sample has nothing to repeat.", "Add --repeat 3, for example.")
    reading = reading or ReadOptions()
    prompt = _prompt_hash(options.prompt)
    tested = SystemUnderTest(options.candidate or None, options.model or None, prompt)
    rubrics = resolve_rubrics(options.rubrics, options.like)
    target = Target(options.target, options.command)
    items = RunItems(tested.model, options.repeat, options.repeat_sample)
    if session_path(name).exists():
        with open_recorded(name) as session, session.write():
            _refuse_another_run(session, rubrics, tested)
            _claim_for_target(session, target)
            read = items.load(session, source, with_usual_map(reading, session))
            if items.has_new:
                target.check()
    else:
        target.check()
        reviews = options.reviews
        if options.like is not None:
            with open_recorded(options.like) as earlier:
                reading = with_usual_map(reading, earlier)
                reviews = reviews or earlier.settings.reviews
        with create_recorded(name, new_settings(options.seed, reviews or 1)) as session:
            read = items.load(session, source, reading)
            remember_sources(session, [source])
            if read.has_expectations:
                rubrics = _with_expectation(rubrics, options)
            for rubric in rubrics:
                add_rubric(session, rubric)
            note_origins(session, options.rubrics, options.like)
            mapping = {key: read.mapping[key] for key in read.mapping if key in ITEM_FIELDS}
            known = {key: value for key, value in asdict(tested).items() if value is not None}
            session.set_settings(replayed=True, mapping=mapping, **known)
    with open_recorded(name) as session:
        wanted = sorted(keys_without_output(session))
        if isinstance(options.target, str):
            _refuse_stale_outputs(session, target, is_whole=not wanted)
        failures = _get_outputs(session, wanted, target, options, progress)
        missing = len(keys_without_output(session))
        return Replay(
            **asdict(tested),
            session=session.name,
            read=read,
            rubrics=[session_rubric.rubric.id for session_rubric in active_rubrics(session)],
            cases=len(set(items.cases.values())),
            items=len(items.ids),
            already=len(items.ids) - len(wanted),
            outputs=len(wanted) - missing,
            missing=missing,
            failures=failures,
            assertions=dict(items.assertions),
            carried_labels=copy_labels(session, catch_up(session)),
        )


def _with_expectation(rubrics: list[Rubric], options: RunOptions) -> list[Rubric]:
    """Add the rubric for expectations, unless others were chosen in its place.

    The shipped one is asked only of tests that have one. A project's own copy stays as it is.
    """
    if rubrics and EXPECTATION_RUBRIC not in options.rubrics:
        return rubrics
    expectation = read_rubric(EXPECTATION_RUBRIC)
    if rubric_path(EXPECTATION_RUBRIC) in shipped_rubrics().values():
        expectation = replace(expectation, applies_to={"expected": "*"})
    return [*(rubric for rubric in rubrics if rubric.id != EXPECTATION_RUBRIC), expectation]


def _prompt_hash(path: str | Path | None) -> str | None:
    """Taken with Unix line endings, so that checkouts on two systems agree."""
    if path is None:
        return None
    if not Path(path).is_file():
        raise InputError("there is no such file.", "Give --prompt the prompt's file.", file=path)
    return sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _refuse_another_run(
    session: Session, rubrics: Sequence[Rubric], tested: SystemUnderTest
) -> None:
    """Raise an InputError unless the session is a run of this system, with these rubrics."""
    if not session.setting("replayed"):
        raise InputError("it was not made by `gradetui run`.", NEW_SESSION, file=session.path)
    for name, given in asdict(tested).items():
        if (stored := session.setting(name)) != given:
            was, now = (f"'{one_line(text, 64)}'" if text else "none" for text in (stored, given))
            cause = f"its --{name.removesuffix('_sha256')} was {was}, and is now {now}."
            raise InputError(cause, _SAME_AS_BEFORE, file=session.path)
    wordings = {session_rubric.rubric.wording_key for session_rubric in active_rubrics(session)}
    for rubric in rubrics:
        if rubric.wording_key not in wordings:
            remedy = "Bring it in with `gradetui import rubric`, or leave --rubric and --like out."
            raise InputError(f"it lacks this wording of '{rubric.id}'.", remedy, file=session.path)


def _claim_for_target(session: Session, target: Target) -> None:
    """Note the target, or refuse it if the session has outputs of another.

    Only a hash is kept, since a command may hold a secret.
    """
    stored, mark = session.setting("target_sha256"), digest(target.name)
    if stored == mark:
        return
    if stored is not None and keys_with_output(session):
        cause = "its outputs came from another --target or --command."
        raise InputError(cause, _SAME_AS_BEFORE, file=session.path)
    session.set_settings(target_sha256=mark)


def _refuse_stale_outputs(session: Session, target: Target, *, is_whole: bool) -> None:
    """Mended code may fill the gaps. With none to fill, old outputs would pass for its own."""
    if (code := _code_hash(target)) is None:
        return
    if not is_whole:
        with session.write():
            session.set_settings(code_sha256=code)
    elif session.setting("code_sha256") not in (None, code):
        cause = f"{target.name} has been edited since it gave these outputs."
        raise InputError(cause, NEW_SESSION, file=session.path)


def _code_hash(target: Target) -> str | None:
    """Of a function's file and its local imports. None for code that is not in this folder."""
    where = target.name.replace("\\", "/").rpartition(":")[0].removesuffix(".py")
    path = Path(f"{where if '/' in where else where.replace('.', '/')}.py")
    try:
        return digest([*Grader(path=path).sources().values()])
    except InputError:
        return "not valid Python"
    except OSError:
        return None


def _get_outputs(
    session: Session, keys: list[int], target: Target, options: RunOptions, progress: Progress
) -> list[FailureCount]:
    mapping, failures, done = session.setting("mapping"), FailureCounter(), 0

    def keep(results: list[tuple[tuple[int, Item], Result]]) -> None:
        nonlocal done
        finished = []
        for (key, case), result in results:
            item = result if isinstance(result, CallFailure) else with_reply(case, *result)
            if isinstance(item, CallFailure):
                where = f"{item.detail} (item {case.id})" if item.detail else f"item {case.id}"
                failures.add(CallFailure(item.cause, where))
            else:
                finished.append((key, item))
        if finished:
            with session.write():  # another target may have been started on it meanwhile
                _claim_for_target(session, target)
                save_outputs(session, finished)
        done += len(results)
        failed = sum(failure.calls for failure in failures.by_cause.values())
        progress(done, len(keys), f"{failed:,} without output" if failed else "")

    workers, timeout = options.concurrency or RUN_CONCURRENCY, options.timeout or RUN_TIMEOUT
    jobs = (((key, case), variables(case, mapping)) for key, case in items_by_key(session, keys))
    target.call(jobs, keep, count=len(keys), workers=workers, timeout=timeout)
    return failures.commonest()
