"""Getting a Python grader's verdicts, with retries where it raises TryAgain."""

import time
from collections.abc import Callable
from itertools import takewhile

from gradetui.execution.threads import CallFailure, backoff_seconds
from gradetui.judges.grader_source import Grader
from gradetui.judges.llm.throttle import FAILURES_IN_A_ROW, GaveUp
from gradetui.judges.python_grader import run_grader
from gradetui.workflows.judging.first_replies import FirstReplies
from gradetui.workflows.judging.plan import Call, CallKey, Plan, first_then_repeats
from gradetui.workflows.judging.recorder import Results, VerdictRecorder

Keep = Callable[[Results], object]


def call_grader(grader: Grader, recorder: VerdictRecorder) -> None:
    calls = recorder.plan.calls()
    recorder.expected = len(calls)
    if not grader.model:
        return _call_with_retries(grader, recorder.plan, calls, recorder.keep)
    with FirstReplies(recorder) as first:
        return _call_with_retries(grader, recorder.plan, calls, first.keep)


def _call_with_retries(grader: Grader, plan: Plan, calls: list[Call], keep: Keep) -> None:
    """A round that gets any reply uses up no retry, so a rate limit only slows the run."""
    for part in first_then_repeats(calls):
        left, tries = part, 0
        while left:
            attempt = _GraderRound(keep)
            attempt.run(grader, plan, left)
            left = [call for call in left if call.key not in attempt.answered]
            if attempt.answered and plan.options.retries:
                tries = 0
            if left and tries == plan.options.retries:
                keep(attempt.failures)
                if len(attempt.failures) < len(left):
                    raise GaveUp("the grader keeps asking to try again")
                break
            if left:
                time.sleep(backoff_seconds(tries))
            tries += 1


class _GraderRound:
    """One pass over some calls. It ends early if the grader keeps asking to try again."""

    def __init__(self, keep: Keep) -> None:
        self.answered: set[CallKey] = set()
        self._failed: dict[CallKey, tuple[Call, CallFailure]] = {}
        self._keep = keep
        self._failures_in_a_row = 0
        self._stopping = False

    @property
    def failures(self) -> Results:
        return list(self._failed.values())

    def run(self, grader: Grader, plan: Plan, calls: list[Call]) -> None:
        run_grader(
            grader,
            takewhile(lambda _: not self._stopping, plan.whole_items(calls)),
            self._on_results,
            mapping=plan.session.setting("mapping"),
            timeout=plan.options.grader_timeout(grader),
            workers=plan.options.concurrency,
            rubric=plan.stored.rubric,
        )

    def _on_results(self, results: Results) -> None:
        replies = []
        for call, result in results:
            if isinstance(result, CallFailure):
                self._failed[call.key] = call, result
                self._failures_in_a_row += 1
                self._stopping |= self._failures_in_a_row >= FAILURES_IN_A_ROW
            else:
                self.answered.add(call.key)
                self._failures_in_a_row = 0
                replies.append((call, result))
        self._keep(replies)
