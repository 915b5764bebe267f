"""Filling in a judge's missing verdicts."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.judge_file import LoadedJudge, read_judge
from gradetui.judges.grader_source import Grader
from gradetui.judges.llm.throttle import GaveUp
from gradetui.judges.python_grader import GRADER_TIMEOUT, run_grader
from gradetui.store.batches import open_requests
from gradetui.store.connect import open_session
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric, require_rubrics
from gradetui.store.session import Session
from gradetui.workflows.judging.plan import Call, JudgeOptions, Plan
from gradetui.workflows.judging.recorder import Results, RubricJudging, VerdictRecorder
from gradetui.workflows.progress import Progress

if TYPE_CHECKING:
    from gradetui.judges.llm.claude import Claude

LLM_CONCURRENCY = 16
LLM_TIMEOUT = 300.0
DEFAULTS = JudgeOptions()
# A prompt of about this length can be cached, but only once a first call has written the cache.
_CACHEABLE_CHARACTERS = 4000
_REJECTIONS_TO_STOP = 20


class Judging(Struct, kw_only=True):
    session: str
    judge: str
    model: str | None
    complete: bool
    stopped: str | None  # why the run ended early
    rubrics: list[RubricJudging]


def judge_session(
    name: str | Path,
    judge_file: str | Path,
    options: JudgeOptions = DEFAULTS,
    *,
    rubric: str | None = None,
    progress: Progress | None = None,
) -> Judging:
    with open_session(name) as session:
        judge, rubrics = read_judge(judge_file), chosen_rubrics(session, rubric)
        return fill_verdicts(session, judge, options, rubrics=rubrics, progress=progress)


def chosen_rubrics(session: Session, rubric_id: str | None) -> list[StoredRubric]:
    return [pick_rubric(session, rubric_id)] if rubric_id else require_rubrics(session)


def fill_verdicts(
    session: Session,
    judge: LoadedJudge,
    options: JudgeOptions = DEFAULTS,
    *,
    rubrics: Sequence[StoredRubric] | None = None,
    items: Collection[int] | None = None,
    progress: Progress | None = None,
) -> Judging:
    """Get the verdicts that an open session lacks, for all or some rubrics and item keys.

    A call that a later run may get through is reported. What no run could get past, such as a
    refused key or a grader that does not load, is an InputError.
    """
    engine = judge.engine
    if options.batch and isinstance(engine, Grader):
        raise InputError("--batch is for a language model.", "Leave it out.", file=judge.path)
    stored = active_rubrics(session) if rubrics is None else rubrics
    recorders = [
        VerdictRecorder(Plan(session, one, judge, options, items), progress) for one in stored
    ]
    stopped = None
    try:
        if isinstance(engine, Grader):
            for recorder in recorders:
                _grade(engine, recorder)
        else:
            _ask_model(engine.model, recorders, options)
    except GaveUp as why:
        stopped = str(why)
    results = [recorder.close() for recorder in recorders]
    return Judging(
        session=session.name,
        judge=judge.name,
        model=judge.model,
        complete=not any(result.calls_left for result in results),
        stopped=stopped,
        rubrics=results,
    )


def _grade(grader: Grader, recorder: VerdictRecorder) -> None:
    plan = recorder.plan
    calls = plan.calls()
    recorder.expected = len(calls)
    for part in _first_then_repeats(calls):
        run_grader(
            grader,
            plan.whole_items(part),
            recorder.keep,
            mapping=plan.session.setting("mapping"),
            timeout=plan.options.timeout or GRADER_TIMEOUT,
            workers=plan.options.concurrency,
            fingerprinted=True,
        )


def _first_then_repeats(calls: list[Call]) -> list[list[Call]]:
    """So that the verdict that counts is the first that the judge gave."""
    return [[call for call in calls if (call.repeat == 1) is first] for first in (True, False)]


def _ask_model(model: str, recorders: list[VerdictRecorder], options: JudgeOptions) -> None:
    with ExitStack() as stack:
        claude = None
        for recorder in recorders:
            plan = recorder.plan
            calls = plan.calls()
            waiting = open_requests(plan.session, plan.stored, plan.fingerprint)
            if not (calls or waiting):
                continue
            claude = claude or stack.enter_context(_connect(model, options))
            if waiting or options.batch:
                calls = _use_batches(claude, recorder)
            recorder.expected = recorder.counts["results"] + len(calls)
            _ask_now(claude, recorder, calls)


def _connect(model: str, options: JudgeOptions) -> "Claude":
    from gradetui.judges.llm.claude import Claude

    return Claude(
        model,
        concurrency=options.concurrency or LLM_CONCURRENCY,
        timeout=options.timeout or LLM_TIMEOUT,
        retries=options.retries,
    )


def _use_batches(claude: "Claude", recorder: VerdictRecorder) -> list[Call]:
    """Collect, send if asked to, and return the calls that are to be made directly."""
    from gradetui.workflows.judging.batches import collect, send

    plan = recorder.plan
    collected = collect(claude, recorder)
    taken = open_requests(plan.session, plan.stored, plan.fingerprint)
    if plan.options.batch:  # what a batch left undone is reported before it is sent again
        taken |= collected
    calls = plan.calls(skip=taken)
    if not plan.options.batch:
        return calls
    send(claude, plan, calls)
    return []


def _ask_now(claude: "Claude", recorder: VerdictRecorder, calls: list[Call]) -> None:
    from gradetui.judges.llm.claude import BAD_REQUEST

    plan = recorder.plan
    if plan.shared_characters >= _CACHEABLE_CHARACTERS:
        claude.throttle.send_next_alone()

    def refuse_if_all_rejected(at_least: int) -> None:
        rejected = recorder.failures.found.get(BAD_REQUEST)
        all_rejected = rejected and rejected.calls == recorder.counts["results"] >= at_least
        if rejected and all_rejected and not plan.verdicts():
            remedy = "Check the judge file's model and settings, and the account's credit."
            raise InputError(f"the API rejected every request: {rejected.example}", remedy)

    def keep(results: Results) -> None:
        recorder.keep(results)
        refuse_if_all_rejected(_REJECTIONS_TO_STOP)

    for part in _first_then_repeats(calls):
        claude.ask(plan.requests(part), keep)
    refuse_if_all_rejected(1)
