"""Checking a run's first replies, so that a faulty set-up is not held against the judge."""

from collections import Counter
from collections.abc import Callable, Iterable
from threading import Semaphore
from typing import Self, TypeVar

from gradetui.errors import InputError
from gradetui.execution.threads import CallFailure
from gradetui.judges.llm.faults import BAD_REQUEST
from gradetui.judges.llm.model import CUT_OFF, REFUSED
from gradetui.judges.llm.throttle import GaveUp
from gradetui.text import one_line
from gradetui.verdicts import Reply
from gradetui.workflows.judging.plan import Call, CallKey, Plan
from gradetui.workflows.judging.recorder import Results, VerdictRecorder

TRIAL_CALLS = 20
_EVERY_THREAD = 1024
_REMEDIES = {
    REFUSED: "Reword the judge's prompt or the rubric, or use another model.",
    CUT_OFF: "Raise `max_tokens` or lower `effort`, under `settings:` in the judge file.",
    "the grader": "Mend the grader.",
}
_ANOTHER_MODEL = "Use a model or server that can reply in JSON. --dry-run shows the prompt."

T = TypeVar("T")


class FirstReplies:
    """Passes replies on to the recorder only once one of them has held a verdict.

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
        rejected = self._recorder.failures.found.get(BAD_REQUEST)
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
