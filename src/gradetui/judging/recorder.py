"""Storing a judge's replies as they arrive, once the first ones show a sound set-up."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from threading import Semaphore
from typing import Self, TypeVar

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.llm.client import BAD_REQUEST
from gradetui.judging.llm.model import CUT_OFF, REFUSED
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import Call, CallKey, Plan
from gradetui.judging.threads import CallFailure, FailureCount, FailureCounter, Progress
from gradetui.model.text import one_line
from gradetui.model.verdicts import DatedReply, Reply
from gradetui.store.rubrics import note_source_file, source_file
from gradetui.store.verdicts import StoredJudge, named_judges, register_judge, save_replies

Results = Sequence[tuple[Call, Reply | CallFailure]]
TRIAL_CALLS = 20
_EVERY_THREAD = 1024
_REMEDIES = {
    REFUSED: "Reword the judge's prompt or the rubric, or use another model.",
    CUT_OFF: "Raise `max_tokens` or lower `effort`, under `settings:` in the judge file.",
    "the grader": "Mend the grader.",
}
_ANOTHER_MODEL = "Use a model or server that can reply in JSON. --dry-run shows the prompt."

T = TypeVar("T")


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
        plan.find_expected_model()  # another run may have finished since the plan was made
        before = plan.verdicts()
        self.already = sum(key in before for key in plan.items)
        self.cached = self.expected = 0
        self.counts: Counter[str] = Counter()
        self.models: set[str] = set()
        self.unusable, self.failures = FailureCounter(), FailureCounter()

    @cached_property
    def judge(self) -> StoredJudge:
        """Registered on first use, so that a run that cannot start changes nothing."""
        return register_judge(self.plan.session_rubric, self.plan.identity)

    def reuse(self) -> None:
        """Copy the cache's verdicts into the session, at their own dates, and the other way."""
        plan, copied = self.plan, False
        for page in plan.reusable():
            self._cache(page.for_cache)
            if page.for_session:
                self._save((call, _without_cost(dated)) for call, dated in page.for_session)
                copied = True
        if copied:
            plan.find_expected_model()
            verdicts = plan.verdicts()
            self.cached = sum(key in verdicts for key in plan.items) - self.already

    def _cache(self, replies: Iterable[tuple[Call, DatedReply]]) -> None:
        first = [(call, dated) for call, dated in replies if call.repeat == 1]
        keys = self.plan.cache_keys([call for call, _ in first])
        self.plan.cache.put({key: dated for key, (_, dated) in zip(keys, first, strict=True)})

    def _save(self, replies: Iterable[tuple[Call, DatedReply]]) -> None:
        """A call's cost goes with its first item alone, and a repeat serves no other."""
        by_repeat = defaultdict[int, dict[int, DatedReply]](dict)
        for call, dated in replies:
            by_repeat[call.repeat][call.items[0]] = dated
            for key in call.items[1:] if call.repeat == 1 else ():
                by_repeat[1][key] = _without_cost(dated)
        for repeat, rows in by_repeat.items():
            save_replies(
                self.plan.session_rubric,
                self.judge,
                ((key, dated.reply) for key, dated in rows.items()),
                repeat,
                judged_at={key: dated.at for key, dated in rows.items()},
                cutoff=self.plan.cutoff,
            )

    def keep(self, results: Results) -> None:
        now, replies = time.time(), []
        for call, result in results:
            if isinstance(result, CallFailure):
                self.failures.add(result)
            else:
                self._count(result)
                replies.append((call, DatedReply(result, now)))
        self._cache(replies)
        self._save(replies)
        self.counts["results"] += len(results)
        if self.progress:
            tokens = self.counts["input"] + self.counts["output"]
            total = max(self.expected, self.counts["results"])
            self.progress(self.counts["results"], total, f"{tokens:,} tokens" if tokens else "")

    def _count(self, reply: Reply) -> None:
        self.counts["calls"] += 1
        if reply.answered_by:
            self.models.add(reply.answered_by)
        self.counts["input"] += reply.input_tokens or 0
        self.counts["output"] += reply.output_tokens or 0
        if reply.verdict == "unknown":  # what follows the colon may give a verdict away
            self.unusable.add(CallFailure(reply.reason.partition(": ")[0]))

    def close(self) -> RubricJudging:
        """Point the judge's name at this fingerprint, and sum up."""
        plan, session, session_rubric = self.plan, self.plan.session, self.plan.session_rubric
        plan.find_expected_model()
        stored = plan.stored_judge()
        named = named_judges(session_rubric).get(plan.identity.name)
        # A name must not go on meaning an older judge, even if this one has no verdict yet.
        if (stored or named) and (not named or named.judge.fingerprint != plan.fingerprint):
            register_judge(session_rubric, plan.identity)
        path = plan.judge.path and plan.judge.path.resolve()
        noted = source_file(session, "judge", plan.judge.name)
        if path and (stored or named) and not (noted and noted.resolve() == path):
            note_source_file(session, "judge", plan.judge.name, path)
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
            calls=self.counts["calls"],
            calls_left=len(plan.calls()) if plan.sample or len(saved) < len(plan.items) else 0,
            input_tokens=self.counts["input"],
            output_tokens=self.counts["output"],
            answered_by=sorted(self.models),
            expected_model=plan.expected_model,
            other_models=dict(plan.other_models()) if len(saved) < len(plan.items) else {},
            unusable=self.unusable.commonest(),
            failures=self.failures.commonest(),
            consistency=_consistency(plan) if plan.sample else None,
            batches=[batch.id or "unconfirmed" for batch in plan.open_batches()],
            in_batches=len(plan.waiting_ids()),
        )


def _without_cost(dated: DatedReply) -> DatedReply:
    return DatedReply(dated.reply.without_cost(), dated.at)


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


class FirstReplies:
    """Holds replies back until one has a verdict, so that the judge is not blamed for its set-up.

    Use it in a `with` block, whose end checks a run that was too short to be stopped.
    """

    def __init__(self, recorder: VerdictRecorder) -> None:
        self._recorder = recorder
        self._plan = recorder.plan
        self._unsaved: dict[CallKey, tuple[Call, Reply]] = {}
        self._slots = Semaphore(TRIAL_CALLS)
        self._passed = self._over = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        self._over = True
        self._slots.release(_EVERY_THREAD)
        if kind is None and not self._passed:
            self._check_rejections(at_least=1)
            self._save_or_refuse()

    def limited(
        self, ask: Callable[[T], Reply | CallFailure]
    ) -> Callable[[T], Reply | CallFailure]:
        """Wrap a call so that, until one gives a verdict, at most TRIAL_CALLS are paid for."""

        def call(request: T) -> Reply | CallFailure:
            if not self._passed:
                self._slots.acquire()
            if self._over:
                raise GaveUp("the run is over")
            result = ask(request)
            if isinstance(result, CallFailure):
                self._slots.release()
            elif not self._passed and self._counts(result):
                self._slots.release(_EVERY_THREAD)
            return result

        return call

    def keep(self, results: Results) -> None:
        if self._passed:
            return self._recorder.keep(results)
        self._recorder.keep([pair for pair in results if isinstance(pair[1], CallFailure)])
        for call, result in results:
            if isinstance(result, Reply):
                self._unsaved[call.key] = call, result
        if any(self._counts(reply) for _, reply in self._unsaved.values()):
            self._passed = True
            self._save()
        elif len(self._unsaved) >= TRIAL_CALLS:
            self._save_or_refuse()
            others = ", ".join(self._plan.other_models())
            raise GaveUp(f"{others} keeps answering in place of {self._plan.expected_model}")
        return self._check_rejections(at_least=TRIAL_CALLS)

    def _counts(self, reply: Reply) -> bool:
        return reply.verdict != "unknown" and not self._plan.is_other_model(reply.answered_by)

    def _save(self) -> None:
        self._recorder.keep(list(self._unsaved.values()))
        self._unsaved.clear()

    def _save_or_refuse(self) -> None:
        if fault := setup_fault(self._plan, (reply for _, reply in self._unsaved.values())):
            raise fault
        self._save()

    def _check_rejections(self, at_least: int) -> None:
        rejected = self._recorder.failures.by_cause.get(BAD_REQUEST)
        if self._unsaved or not rejected or rejected.calls < at_least:
            return
        if rejected.calls == self._recorder.counts["results"] and not self._plan.verdicts():
            remedy = "Check the judge file's model and settings."
            raise InputError(f"the API rejected every request: {rejected.example}", remedy)


def setup_fault(plan: Plan, replies: Iterable[Reply]) -> InputError | None:
    """The error to stop with, if none of these replies holds a verdict.

    A few such replies from a judge that is known to work are its own misses.
    """
    reasons: Counter[str] = Counter()
    for reply in replies:
        if reply.verdict != "unknown":
            return None
        reasons[reply.reason] += 1
    total = reasons.total()
    if not total or (total < TRIAL_CALLS and plan.has_worked()):
        return None
    causes = "; ".join(
        f"{one_line(reason, 300)}{f', {count:,} times' if count > 1 else ''}"
        for reason, count in reasons.most_common(3)
    )
    commonest = reasons.most_common(1)[0][0]
    remedy = next((words for start, words in _REMEDIES.items() if commonest.startswith(start)), "")
    return InputError(
        f"no reply held a verdict, so nothing was stored: {causes}.",
        remedy or _ANOTHER_MODEL,
        file=plan.judge.path,
    )
