"""Storing a judge's replies as they arrive, once the first ones show a sound set-up."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from threading import Semaphore

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.llm.client import BAD_REQUEST
from gradetui.judging.llm.model import CUT_OFF, REFUSED, ModelRequest
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import Call, Plan
from gradetui.judging.threads import CallFailure, FailureCount, FailureCounter, Progress
from gradetui.model.text import one_line
from gradetui.model.verdicts import DatedReply, Reply
from gradetui.store.rubrics import note_source_file, source_file
from gradetui.store.verdicts import StoredJudge, named_judges, register_judge, save_replies

Results = Sequence[tuple[Call, Reply | CallFailure]]
TRIAL_CALLS = 20
_EVERY_THREAD = 1024  # more than --concurrency allows
_REMEDIES = {
    REFUSED: "Reword the judge's prompt or the rubric, or use another model.",
    CUT_OFF: "Raise `max_tokens` or lower `effort`, under `settings:` in the judge file.",
    "the grader": "Mend the grader.",
}
_ANOTHER_MODEL = "Use a model or server that can reply in JSON. --dry-run shows the prompt."


class Consistency(Struct, kw_only=True):
    repeats: int
    sample: int
    complete: int  # of the sample, those with every repeat in
    contradicted: int  # both pass and fail
    sometimes_unknown: int


class RubricJudging(Struct, kw_only=True):
    """Holds no verdict, nor a count of either kind, since its reader may label next."""

    rubric: str
    fingerprint: str
    items: int
    already: int
    cached: int  # of those judged now, the ones that took no call
    judged: int
    unknown: int
    missing: int
    own_model: int
    calls: int
    calls_left: int
    input_tokens: int
    output_tokens: int
    answered_by: list[str]
    expected_model: str | None
    other_models: dict[str, int]  # verdicts that do not count, by the model that gave them
    unusable: list[FailureCount]
    failures: list[FailureCount]
    consistency: Consistency | None
    batches: list[str]
    in_batches: int


class VerdictRecorder:
    """Stores the results of one plan's calls, and counts them."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self.plan, self.progress = plan, progress
        self.already = self._count_judged()  # another run may have finished since the plan was made
        self.cached = self.calls_planned = self.calls_ended = self.calls_answered = 0
        self.input_tokens = self.output_tokens = 0
        self.models: set[str | None] = set()
        self.unusable, self.failures = FailureCounter(), FailureCounter()

    def _count_judged(self) -> int:
        self.plan.find_expected_model()
        return len(self.plan.verdicts().keys() & self.plan.items)

    @cached_property
    def judge(self) -> StoredJudge:
        """Registered on first use, so that a run that cannot start changes nothing."""
        return register_judge(self.plan.session_rubric, self.plan.identity)

    def reuse(self) -> None:
        """Store the verdicts that take no call, at their own dates."""
        for page in self.plan.reusable():
            self._save(page)
        self.cached = self._count_judged() - self.already

    def _save(self, replies: list[tuple[Call, DatedReply]]) -> None:
        """A call's cost goes with its first item alone, and a repeat serves no other."""
        for repeat in {call.repeat for call, _ in replies}:
            rows, dates = [], {}
            for call, (reply, at) in replies:
                if call.repeat == repeat:
                    first, *alike = call.items if repeat == 1 else call.items[:1]
                    rows += [(first, reply), *((key, reply.without_cost()) for key in alike)]
                    dates.update(dict.fromkeys(call.items, at))
            rubric, cutoff = self.plan.session_rubric, self.plan.cutoff
            save_replies(rubric, self.judge, rows, repeat, judged_at=dates, cutoff=cutoff)

    def keep(self, results: Results) -> None:
        now, replies = time.time(), []
        for call, result in results:
            if isinstance(result, CallFailure):
                self.failures.add(result)
                continue
            replies.append((call, DatedReply(result, now)))
            self.models.add(result.answered_by)
            self.input_tokens += result.input_tokens or 0
            self.output_tokens += result.output_tokens or 0
            if result.verdict == "unknown":  # what follows the colon may give a verdict away
                self.unusable.add(CallFailure(result.reason.partition(": ")[0]))
        first = [(call, dated) for call, dated in replies if call.repeat == 1]
        keys = self.plan.cache_keys([call for call, _ in first])
        self.plan.cache.put({key: dated for key, (_, dated) in zip(keys, first, strict=True)})
        self._save(replies)
        self.calls_answered += len(replies)
        self.calls_ended += len(results)
        if self.progress:
            tokens = self.input_tokens + self.output_tokens
            remark = f"{tokens:,} tokens" if tokens else ""
            self.progress(self.calls_ended, max(self.calls_planned, self.calls_ended), remark)

    def close(self) -> RubricJudging:
        """Point the judge's name at this fingerprint, and sum up."""
        plan, session, session_rubric = self.plan, self.plan.session, self.plan.session_rubric
        plan.find_expected_model()
        name, named = plan.judge.name, named_judges(session_rubric).get(plan.judge.name)
        # A name must not go on meaning an older judge, even if this one has no verdict yet.
        if named or plan.stored_judge():
            if not named or named.judge.fingerprint != plan.fingerprint:
                register_judge(session_rubric, plan.identity)
            path, noted = plan.judge.path, source_file(session, "judge", name)
            if path and not (noted and noted.resolve() == path.resolve()):
                note_source_file(session, "judge", name, path.resolve())
        verdicts = plan.verdicts()
        saved = [verdicts[key] for key in plan.items if key in verdicts]
        return RubricJudging(
            rubric=session_rubric.rubric.id,
            fingerprint=plan.fingerprint,
            items=len(plan.items),
            already=self.already,
            cached=self.cached,
            judged=max(len(saved) - self.already, 0),
            unknown=saved.count("unknown"),
            missing=len(plan.items) - len(saved),
            own_model=plan.own_model,
            calls=self.calls_answered,
            calls_left=len(plan.calls()) if plan.sample or len(saved) < len(plan.items) else 0,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            answered_by=sorted(filter(None, self.models)),
            expected_model=plan.expected_model,
            other_models=dict(plan.other_models()) if len(saved) < len(plan.items) else {},
            unusable=self.unusable.commonest(),
            failures=self.failures.commonest(),
            consistency=_consistency(plan) if plan.sample else None,
            batches=[batch.id or "unconfirmed" for batch in plan.open_batches()],
            in_batches=len(plan.waiting_ids()),
        )


def _consistency(plan: Plan) -> Consistency:
    rounds = [plan.verdicts(repeat) for repeat in range(1, plan.options.repeat + 1)]
    answers = [{verdicts.get(group.items[0]) for verdicts in rounds} for group in plan.sample]
    complete = [given for given in answers if None not in given]
    return Consistency(
        repeats=len(rounds),
        sample=len(answers),
        complete=len(complete),
        contradicted=sum({"pass", "fail"} <= given for given in complete),
        sometimes_unknown=sum("unknown" in given for given in complete),
    )


class FirstReplies(AbstractContextManager["FirstReplies"]):
    """Holds replies back until one has a verdict, so that a faulty set-up stores no unknowns.

    Use it in a `with` block: a run of fewer than TRIAL_CALLS is checked when the block ends.
    """

    def __init__(self, recorder: VerdictRecorder) -> None:
        self._recorder, self._plan = recorder, recorder.plan
        self._held: list[tuple[Call, Reply]] = []
        self._slots = Semaphore(TRIAL_CALLS)
        self._passed = self._over = False

    def __exit__(self, kind: object, *error: object) -> None:
        self._over = True
        self._slots.release(_EVERY_THREAD)
        if kind is None and not self._passed:
            self._check_rejections(at_least=1)
            self._save_or_refuse()

    def ask_within_limit(
        self, ask: Callable[[ModelRequest], Reply | CallFailure], request: ModelRequest
    ) -> Reply | CallFailure:
        """Make a call, so that until one gives a verdict at most TRIAL_CALLS are paid for."""
        self._slots.acquire()
        if self._over:
            raise GaveUp("the run is over")
        result = ask(request)
        if self._passed or isinstance(result, CallFailure):
            self._slots.release()
        elif self._counts(result):
            self._slots.release(_EVERY_THREAD)
        return result

    def keep(self, results: Results) -> None:
        if self._passed:
            return self._recorder.keep(results)
        self._recorder.keep([pair for pair in results if isinstance(pair[1], CallFailure)])
        self._held += [(call, result) for call, result in results if isinstance(result, Reply)]
        self._passed = any(self._counts(reply) for _, reply in self._held)
        if self._passed or len(self._held) >= TRIAL_CALLS:
            self._save_or_refuse()
            if not self._passed:
                others = ", ".join(self._plan.other_models())
                raise GaveUp(f"{others} keeps answering in place of {self._plan.expected_model}")
        return self._check_rejections(at_least=TRIAL_CALLS)

    def _counts(self, reply: Reply) -> bool:
        return reply.verdict != "unknown" and not self._plan.is_other_model(reply.answered_by)

    def _save_or_refuse(self) -> None:
        if fault := setup_fault(self._plan, [reply for _, reply in self._held]):
            raise fault
        self._recorder.keep(self._held)
        self._held = []

    def _check_rejections(self, at_least: int) -> None:
        rejected = self._recorder.failures.by_cause.get(BAD_REQUEST)
        if self._held or not rejected or rejected.calls < at_least:
            return
        if rejected.calls == self._recorder.calls_ended and not self._plan.verdicts():
            remedy = "Check the judge file's model and settings."
            raise InputError(f"the API rejected every request: {rejected.example}", remedy)


def setup_fault(plan: Plan, replies: list[Reply]) -> InputError | None:
    """The error to stop with, if none of these replies holds a verdict.

    A few such replies from a judge that is known to work are its own misses.
    """
    if not replies or any(reply.verdict != "unknown" for reply in replies):
        return None
    if len(replies) < TRIAL_CALLS and plan.has_worked():
        return None
    reasons = Counter(one_line(reply.reason, 300) for reply in replies).most_common(3)
    causes = "; ".join(why if count == 1 else f"{why}, {count:,} times" for why, count in reasons)
    remedies = (remedy for start, remedy in _REMEDIES.items() if causes.startswith(start))
    cause = f"no reply held a verdict, so nothing was stored: {causes}."
    return InputError(cause, next(remedies, _ANOTHER_MODEL), file=plan.judge.path)
