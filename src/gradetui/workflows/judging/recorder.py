"""Storing a judge's replies as they arrive, and summing up the run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from gradetui.execution.threads import CallFailure
from gradetui.store.batches import open_batches
from gradetui.store.source_files import note_source_file, source_file
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    named_judges,
    register_judge,
    save_replies,
    share_verdicts,
)
from gradetui.verdicts import Reply
from gradetui.workflows.judging.plan import Call, Plan
from gradetui.workflows.progress import FailureCount, FailureCounter, Progress

Results = Sequence[tuple[Call, Reply | CallFailure]]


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
    batches: list[str]
    in_batches: int
    consistency: Consistency | None


class VerdictRecorder:
    """Stores the results of one plan's calls, and counts them."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self.plan, self.progress = plan, progress
        plan.find_expected_model()  # another run may have finished since the plan was made
        before = plan.verdicts()
        self.already = sum(key in before for key in plan.items)
        self.expected = 0
        self.counts: Counter[str] = Counter()
        self.models: set[str] = set()
        self.unusable, self.failures = FailureCounter(), FailureCounter()

    @cached_property
    def judge(self) -> StoredJudge:
        """Registered on first use, so that a run that cannot start changes nothing."""
        return register_judge(self.plan.session, self.plan.stored, self.plan.identity)

    def keep(self, results: Results) -> None:
        rows: dict[int, list[tuple[int, Reply]]] = {}
        for call, result in results:
            if isinstance(result, CallFailure):
                self.failures.add(result)
            else:
                self._count(result)
                rows.setdefault(call.repeat, []).extend(_for_each_item(call, result))
        for repeat, replies in rows.items():
            save_replies(self.plan.session, self.plan.stored, self.judge, replies, repeat)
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
        """Share out repeated content's verdicts, point the name at this judge, and sum up."""
        plan, session, stored = self.plan, self.plan.session, self.plan.stored
        plan.find_expected_model()
        if copies := plan.copies():
            share_verdicts(session, stored, self.judge, copies)
        known = all_judges(session, stored).get(plan.fingerprint)
        named = named_judges(session, stored).get(plan.identity.name)
        # A name must not go on meaning an older judge, even if this one has no verdict yet.
        if (known or named) and (not named or named.judge.fingerprint != plan.fingerprint):
            register_judge(session, stored, plan.identity)
        path = plan.judge.path.resolve()
        noted = source_file(session, "judge", plan.judge.name)
        if (known or named) and not (noted and noted.resolve() == path):
            note_source_file(session, "judge", plan.judge.name, path)
        verdicts = plan.verdicts()
        saved = [verdicts[key] for key in plan.items if key in verdicts]
        batches = open_batches(session, stored, plan.fingerprint)
        return RubricJudging(
            rubric=stored.rubric.id,
            fingerprint=plan.fingerprint,
            items=len(plan.items),
            already=self.already,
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
            batches=[batch.id or "unconfirmed" for batch in batches],
            in_batches=sum(len(batch.requests) for batch in batches),
            consistency=_consistency(plan) if plan.sample else None,
        )


def _for_each_item(call: Call, reply: Reply) -> Iterable[tuple[int, Reply]]:
    """The cost goes with the first item alone."""
    first, *others = call.items
    yield first, reply
    if others and call.repeat == 1:
        yield from ((key, reply.without_cost()) for key in others)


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
