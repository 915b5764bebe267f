"""Filling in a judge's missing verdicts."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.execution.threads import run_in_threads
from gradetui.formats.judge_file import LoadedJudge, read_judge
from gradetui.judges.llm.client import ModelClient
from gradetui.judges.llm.judge import Llm, ask_verdict
from gradetui.judges.llm.throttle import GaveUp
from gradetui.store.batches import open_requests
from gradetui.store.connect import open_session
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric, require_rubrics
from gradetui.store.session import Session
from gradetui.store.verdicts import tested_models
from gradetui.verdicts import same_model
from gradetui.workflows.judging.batches import collect, send
from gradetui.workflows.judging.first_replies import FirstReplies
from gradetui.workflows.judging.grader_calls import call_grader
from gradetui.workflows.judging.plan import Call, JudgeOptions, Plan, first_then_repeats
from gradetui.workflows.judging.recorder import RubricJudging, VerdictRecorder
from gradetui.workflows.judging.run_lock import run_lock
from gradetui.workflows.progress import Progress

DEFAULTS = JudgeOptions()
# A prompt of about this length can be cached, but only once a first call has written the cache.
_CACHEABLE_CHARACTERS = 4000


class Judging(Struct, kw_only=True):
    session: str
    judge: str
    model: str | None
    complete: bool
    stopped: str | None  # why the run ended early
    rubrics: list[RubricJudging]

    def __bool__(self) -> bool:
        return self.complete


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
        refuse_own_model(session, judge, rubrics)
        return fill_verdicts(session, judge, options, rubrics=rubrics, progress=progress)


def chosen_rubrics(session: Session, rubric_id: str | None) -> list[StoredRubric]:
    return [pick_rubric(session, rubric_id)] if rubric_id else require_rubrics(session)


def refuse_own_model(session: Session, judge: LoadedJudge, rubrics: list[StoredRubric]) -> None:
    """Refuse a judge that wrote every output itself, before anyone labels for it."""
    if not judge.model:
        return
    tested = {model for stored in rubrics for model in tested_models(session, stored)}
    if tested and all(same_model(judge.model, model) for model in tested):
        raise InputError(
            f"{judge.model} wrote every output in {session.name}, so it cannot be their judge.",
            "Name another `model:`, from another `provider:` if need be.",
            file=judge.path,
        )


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
    if options.batch and not (isinstance(engine, Llm) and engine.model.provider == "anthropic"):
        cause = "--batch is for a language model whose provider is anthropic."
        raise InputError(cause, "Leave it out.", file=judge.path)
    stored = active_rubrics(session) if rubrics is None else rubrics
    plans = [Plan(session, one, judge, options, items) for one in stored]
    with ExitStack() as locks:
        for plan in sorted(plans, key=lambda plan: plan.label):  # one order, so no deadlock
            locks.enter_context(run_lock(plan, progress))
        recorders = [VerdictRecorder(plan, progress) for plan in plans]
        stopped = None
        try:
            if isinstance(engine, Llm):
                _ask_model(engine, recorders, options)
            else:
                for recorder in recorders:
                    call_grader(engine, recorder)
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


def _ask_model(llm: Llm, recorders: list[VerdictRecorder], options: JudgeOptions) -> None:
    with ExitStack() as stack:
        client = None
        for recorder in recorders:
            plan = recorder.plan
            calls = plan.calls()
            waiting = open_requests(plan.session, plan.stored, plan.fingerprint)
            if not (calls or waiting):
                continue
            client = client or stack.enter_context(options.client(llm.model))
            if waiting or options.batch:
                calls = _use_batches(client, recorder)
            recorder.expected = recorder.counts["results"] + len(calls)
            if calls:
                _ask_now(client, recorder, calls)


def _use_batches(client: ModelClient, recorder: VerdictRecorder) -> list[Call]:
    """Collect, send if asked to, and return the calls that are to be made directly."""
    plan = recorder.plan
    collected = collect(client, recorder)
    taken = open_requests(plan.session, plan.stored, plan.fingerprint)
    if plan.options.batch:  # what a batch left undone is reported before it is sent again
        taken |= collected
    calls = plan.calls(skip=taken)
    if not plan.options.batch:
        return calls
    send(client, plan, calls)
    return []


def _ask_now(client: ModelClient, recorder: VerdictRecorder, calls: list[Call]) -> None:
    plan = recorder.plan
    if plan.prompt and len(plan.prompt.system) >= _CACHEABLE_CHARACTERS:
        client.throttle.send_next_alone()
    with FirstReplies(recorder) as first:
        ask = first.limited(partial(ask_verdict, client))
        for part in first_then_repeats(calls):
            callers = [partial(map, ask)] * client.throttle.most
            run_in_threads(callers, plan.requests(part), first.keep)
