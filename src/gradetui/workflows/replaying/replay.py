"""Replaying cases through the system under test."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from gradetui.errors import InputError
from gradetui.execution.targets import Output, command_target, function_target
from gradetui.execution.threads import CallFailure
from gradetui.execution.variables import variables
from gradetui.execution.workers import Load, call_in_workers, check_loads
from gradetui.formats.limits import MAX_ITEM_CHARS, check_row
from gradetui.items import Item
from gradetui.store.connect import open_session, session_path
from gradetui.store.items import add_items, item_by_key, keys_without_output
from gradetui.store.outputs import save_outputs
from gradetui.store.session import Session, new_settings
from gradetui.workflows.files.carrying import carry_labels, carry_verdicts
from gradetui.workflows.files.import_items import FileRead, with_usual_map
from gradetui.workflows.files.new_session import resolve_rubrics
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.progress import FailureCount, FailureCounter, Progress
from gradetui.workflows.replaying.cases import (
    SystemUnderTest,
    new_cases,
    note_target,
    read_cases,
    refuse_another_run,
    start_run,
)

RUN_CONCURRENCY = 4
RUN_TIMEOUT = 120.0


class RunOptions(Struct, frozen=True, kw_only=True):
    target: str | None = None
    command: str | None = None
    rubrics: Sequence[str | Path] = ()
    like: str | Path | None = None
    candidate: str | None = None
    model: str | None = None
    prompt: Path | None = None
    repeat: int = 1
    seed: int | None = None
    reviews: int | None = None
    concurrency: int | None = None
    timeout: float | None = None


class Replay(SystemUnderTest, frozen=True, kw_only=True):
    session: str
    read: FileRead
    cases: int
    items: int
    already: int
    mixed: bool  # the outputs that were already there came from another target
    outputs: int  # stored by this run
    missing: int
    failures: list[FailureCount]
    carried_labels: int


def replay(
    name: str | Path,
    cases_file: str | Path,
    options: RunOptions,
    reading: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Make the session if it is new, and get the outputs that it lacks."""
    load, reading = _target(options), reading or ReadOptions()
    tested = SystemUnderTest(
        candidate=options.candidate or None,
        model=options.model or None,
        prompt_sha256=_prompt_hash(options.prompt),
    )
    rubrics, reviews = resolve_rubrics(options.rubrics, options.like), options.reviews
    if options.like is not None:
        with open_session(options.like) as earlier:
            reading, reviews = with_usual_map(reading, earlier), reviews or earlier.settings.reviews
    if resuming := session_path(name).exists():
        with open_session(name) as session:
            refuse_another_run(session, rubrics, tested)
            reading = with_usual_map(reading, session)
    elif not rubrics:
        remedy = "Add --rubric with a rubric file or a shipped rubric, or --like with a session."
        raise InputError("a session needs a rubric.", remedy)
    cases = read_cases(cases_file, reading, tested.model, options.repeat)
    if not resuming:
        check_loads(load, options.target)
        start_run(name, new_settings(options.seed, reviews or 1), rubrics, cases, tested)
    with open_session(name) as session:
        if resuming and (added := new_cases(session, cases)):
            check_loads(load, options.target)
            add_items(session, added)
        wanted = sorted(keys_without_output(session))
        mixed = note_target(session, options.target or options.command or "", len(wanted))
        failures = _fill(session, wanted, load, options, progress)
        missing = len(keys_without_output(session))
        if options.like is not None:
            carry_verdicts(session, options.like)
        return Replay(
            **asdict(tested),
            session=session.name,
            read=cases.read,
            cases=len({item.case for item in cases.items}),
            items=len(cases.items),
            already=len(cases.items) - len(wanted),
            mixed=mixed,
            outputs=len(wanted) - missing,
            missing=missing,
            failures=failures,
            carried_labels=0 if options.like is None else carry_labels(session, options.like),
        )


def _target(options: RunOptions) -> Load:
    if options.target is not None and options.command is None:
        return function_target(options.target)
    if options.command is not None and options.target is None:
        return command_target(options.command, MAX_ITEM_CHARS)
    remedy = "Give --target module:function or --command 'program arguments', and not both."
    raise InputError("a run needs one system to test.", remedy)


def _prompt_hash(path: Path | None) -> str | None:
    """Line endings aside, so that checkouts on two systems agree."""
    if path is None:
        return None
    if not path.is_file():
        raise InputError("there is no such file.", "Give --prompt the prompt's file.", file=path)
    return sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _fill(
    session: Session, keys: list[int], load: Load, options: RunOptions, progress: Progress | None
) -> list[FailureCount]:
    mapping, failures, done = session.setting("mapping"), FailureCounter(), 0

    def keep(results: list[tuple[tuple[int, Item], Output | CallFailure]]) -> None:
        nonlocal done
        filled = []
        for (key, item), result in results:
            result = _within_limits(result)
            if isinstance(result, CallFailure):
                where = f"{result.detail} (item {item.id})" if result.detail else f"item {item.id}"
                failures.add(CallFailure(result.cause, where))
            else:
                filled.append(
                    (key, replace(item, output=result.content, latency_ms=result.latency_ms))
                )
        if filled:
            save_outputs(session, filled)
        done += len(results)
        if progress:
            failed = sum(failure.calls for failure in failures.found.values())
            progress(done, len(keys), f"{failed:,} without output" if failed else "")

    items = session.paged((key, item_by_key(session, key)) for key in keys)
    call_in_workers(
        load,
        (((key, item), variables(item, mapping)) for key, item in items),
        keep,
        name=options.target,
        timeout=options.timeout or RUN_TIMEOUT,
        workers=options.concurrency or RUN_CONCURRENCY,
        largest_chunk=1,  # a slow case must not hold up others behind it
    )
    return failures.commonest()


def _within_limits(result: Output | CallFailure) -> Output | CallFailure:
    if isinstance(result, Output):
        try:
            check_row({"output": result.content}, None, "")
        except InputError as error:
            return CallFailure("gave too large or deep an output", error.cause)
    return result
