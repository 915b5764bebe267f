"""The ledger in memory, and what it holds on one rubric."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from gradetui.ledger.entries import Decision, Entry, Labels, Scope, Step, Verdicts
from gradetui.ledger.labels import Answer, TextLabel, add_answer, draw, stands_in_for
from gradetui.ledger.record import JudgeFacts, SessionRef, Withdrawal
from gradetui.model.hashing import digest
from gradetui.model.labels import PassFail, reviewer_key
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Verdict

_VERSION_AT_END = re.compile(r"[-_.]v?\d+(\.\d+)*$|(?<=[a-z])v\d+$")
ANY_SCOPE = Scope()
T = TypeVar("T")


class Judged(Struct, frozen=True, eq=False):
    """A verdict. The texts that got the same one in one batch share it."""

    verdict: Verdict
    at: datetime
    answered_by: str | None
    written_by: str | None  # the model whose output it is on


class Decided(NamedTuple):
    step: int
    decision: Decision


class Ledger(Struct, dict=True, eq=False):
    """All the steps, in order. Elsewhere a step is its position in this list."""

    folder: Path  # calibrations/
    steps: Sequence[Step]
    only_in_records: Sequence[Step] = ()  # steps that rewriting a record would lose
    unsaved: bool = False  # its last step could not be written
    caught_up: set[Hashable] = set()  # states of sessions that have nothing to add to it
    _rubrics: dict[str, "RubricLedger"] = {}

    def of(self, rubric: Rubric) -> "RubricLedger":
        key = digest(rubric)
        if key not in self._rubrics:
            self._rubrics[key] = RubricLedger(self, rubric)
        return self._rubrics[key]

    def until(self, step: int) -> "Ledger":
        """The ledger as it was just after this step."""
        later = (entry for at, entry in self.entries if at > step)
        if any(each.labels or each.verdicts or each.withdrawals or each.drawn for each in later):
            return Ledger(self.folder, self.steps[: step + 1])
        return self

    def decisions(self) -> Iterator[Decision]:
        return (decision for _, entry in self.entries for decision in entry.decisions)

    @cached_property
    def entries(self) -> list[tuple[int, Entry]]:
        return [(at, entry) for at, step in enumerate(self.steps) for entry in step.entries]


def rubric_stem(rubric_id: str) -> str:
    """An id without the version at its end, such as `-v2` or `_3`."""
    return _VERSION_AT_END.sub("", rubric_id.casefold()) or rubric_id


class RubricLedger:
    """Labels and verdicts follow the wording. Openings and setbacks follow the id as well."""

    def __init__(self, ledger: Ledger, rubric: Rubric) -> None:
        self.ledger, self.rubric, self.wording_key = ledger, rubric, rubric.wording_key
        self.entries = [pair for pair in ledger.entries if pair[1].wording_key == self.wording_key]
        self._results: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work out once what this evidence alone decides, as one command asks many times."""
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result

    @cached_property
    def related_entries(self) -> list[tuple[int, Entry]]:
        """Those of the same rubric under any wording or version."""
        own = {self.rubric.id, *(entry.rubric for _, entry in self.entries)}
        stems = set(map(rubric_stem, own))
        ids = {entry.rubric for _, entry in self.ledger.entries}
        related = {rubric_id for rubric_id in ids if rubric_stem(rubric_id) in stems}
        return [(step, entry) for step, entry in self.ledger.entries if entry.rubric in related]

    def time_of(self, step: int) -> datetime:
        return self.ledger.steps[step].at

    @cached_property
    def opened(self) -> dict[str, int]:
        """The step at which each text was first opened."""
        return {text: step for step, entry in self.related_entries[::-1] for text in entry.opened}

    @cached_property
    def examples(self) -> dict[str, int]:
        """The step at which each text first was one of the rubric's examples."""
        return {text: step for step, entry in self.related_entries[::-1] for text in entry.examples}

    @cached_property
    def judges(self) -> dict[str, JudgeFacts]:
        return {judge.fingerprint: judge for _, entry in self.entries for judge in entry.judges}

    @cached_property
    def reviewer_names(self) -> dict[str, str]:
        """Each reviewer's name as it was first typed, by its key."""
        typed = [batch.reviewer for _, entry in self.entries for batch in entry.labels]
        return {reviewer_key(name): name for name in reversed(dict.fromkeys(typed)) if name}

    @cached_property
    def withdrawals(self) -> list[Withdrawal]:
        return [withdrawal for _, entry in self.entries for withdrawal in entry.withdrawals]

    @cached_property
    def content_hashes(self) -> dict[str, str]:
        return dict(pair for _, entry in self.entries for pair in entry.content_hashes.items())

    @cached_property
    def decisions(self) -> dict[str, list[Decided]]:
        """Each fingerprint's, oldest first."""
        decisions = defaultdict(list)
        for step, entry in self.entries:
            for decision in entry.decisions:
                decisions[decision.judge.fingerprint].append(Decided(step, self._scoped(decision)))
        return dict(decisions)

    def _scoped(self, decision: Decision) -> Decision:
        """A record of format 1 has no `applies_to`, so it takes that of its session."""
        if decision.scope.applies_to is not None:
            return decision
        named = {session.uuid for session in decision.sessions}
        own = (entry for _, entry in self.entries if entry.session and entry.session.uuid in named)
        known = (entry.applies_to for entry in own if entry.last_label)
        return replace(decision, scope=replace(decision.scope, applies_to=next(known, {})))

    def verdicts(
        self, fingerprint: str, scope: Scope = ANY_SCOPE, until: int | None = None
    ) -> dict[str, Judged]:
        """The judge's newest verdict on each text, within a scope and up to a step."""
        batches = [
            batch
            for step, entry in self.entries
            if (until is None or step <= until)
            and (not scope.applies_to or entry.applies_to in (None, scope.applies_to))
            for batch in entry.verdicts
            if batch.fingerprint == fingerprint
            and (not scope.answered_by or batch.answered_by in (None, scope.answered_by))
        ]
        return self.remember(("verdicts", *map(id, batches)), lambda: newest_verdicts(batches))

    def unjudged(self, fingerprint: str, scope: Scope) -> set[str]:
        """The answered texts on which the judge has no verdict within this scope."""
        return self.answered.difference(self.verdicts(fingerprint, scope))

    @cached_property
    def answered(self) -> set[str]:
        """Every text that anyone ever answered. It is quicker to find than their labels."""
        return texts_of(batch for _, entry in self.entries for batch in entry.labels)

    def answering_models(self, fingerprint: str) -> list[str]:
        """The models that have answered for a judge, with the latest last."""
        batches = (batch for _, entry in reversed(self.entries) for batch in entry.verdicts)
        models = (batch.answered_by for batch in batches if batch.fingerprint == fingerprint)
        return [model for model in reversed(dict.fromkeys(models)) if model]

    def final_labels(self) -> dict[str, PassFail]:
        finals = ((text, label.final) for text, label in self.labels.items())
        return {text: final for text, final in finals if final == "pass" or final == "fail"}

    @cached_property
    def labels(self) -> dict[str, TextLabel]:
        """Every answered text, in the order in which they came."""
        labels: dict[str, TextLabel] = {}
        for step, entry in self.entries:
            for answer, texts in self._answers(step, entry):
                if self._withdrawn_at(answer) < step:
                    self._add_answer(labels, answer, texts)
                    continue
                for text in labels.keys() & texts:
                    if stands_in_for(labels[text], answer):  # a record's summary of it goes too
                        del labels[text]
            _change(labels, entry.picked, partial(replace, picked=True))
            _change(labels, entry.drawn, partial(draw, step=step))
        return labels

    @cached_property
    def picked(self) -> set[str]:
        """The texts whose labels were picked by verdict, and whose turn has not come."""
        queues = {batch.queue for _, entry in self.entries for batch in entry.labels}
        if "disputed" not in queues and not any(entry.picked for _, entry in self.entries):
            return set()
        return {text for text, label in self.labels.items() if label.picked}

    def withdrawn_texts(self, until: int) -> set[str]:
        """Those with an answer that was given by this step, and was withdrawn after it."""
        return {
            text
            for step, entry in (self.entries if self.withdrawals else [])
            for answer, texts in self._answers(step, entry)
            if step <= until < self._withdrawn_at(answer)
            for text in texts
        }

    def _answers(self, step: int, entry: Entry) -> Iterator[tuple[Answer, list[str]]]:
        session = entry.session or SessionRef("", "", self.time_of(step))
        for batch in entry.labels:
            who, queue, blind = reviewer_key(batch.reviewer), batch.queue, batch.blind
            for word, texts in batch.texts.items():
                label = None if word == "undone" else word
                yield Answer(who, label, queue, blind, batch.day, step, session), texts

    @cached_property
    def _withdrawal_steps(self) -> dict[tuple[str, str], int]:
        return {
            (withdrawal.session.uuid, reviewer_key(withdrawal.reviewer)): step
            for step, entry in self.entries
            for withdrawal in entry.withdrawals
        }

    def _withdrawn_at(self, answer: Answer) -> int:
        """The last step that withdrew its reviewer's answers in its session, or else -1."""
        return self._withdrawal_steps.get((answer.session.uuid, answer.reviewer), -1)

    def _add_answer(self, labels: dict[str, TextLabel], answer: Answer, texts: list[str]) -> None:
        add = cache(partial(add_answer, answer=answer))  # texts with one history share one label
        earlier = {text: labels[text] for text in labels.keys() & texts}
        if answer.label:
            labels.update(zip(texts, repeat(add(None, scored=False, opened=False))))
        scoring = self._scoring_judges(answer.step) if earlier else []
        for text, label in earlier.items():
            scored = any(label.step <= until and text in judged for until, judged in scoring)
            opened = self.opened.get(text, answer.step) < answer.step
            labels[text] = add(label, scored=scored, opened=opened)

    def _scoring_judges(self, step: int) -> list[tuple[int, dict[str, Judged]]]:
        """The last step whose labels had scored each judge by now, with that judge's verdicts.

        A label scores a certified judge at once, and any other at its next decision.
        """
        scoring = []
        for fingerprint, decisions in self.decisions.items():
            if before := [decided for decided in decisions if decided.step < step]:
                until = step if before[-1].decision.outcome == "certified" else before[-1].step
                scoring.append((until, self.verdicts(fingerprint)))
        return scoring


def texts_of(batches: Iterable[Labels]) -> set[str]:
    return set[str]().union(*(texts for batch in batches for texts in batch.texts.values()))


def newest_verdicts(batches: Iterable[Verdicts]) -> dict[str, Judged]:
    newest: dict[str, Judged] = {}
    for batch in batches:
        for verdict, texts in batch.texts.items():
            judged = Judged(verdict, batch.at, batch.answered_by, batch.written_by)
            newest.update(zip(texts, repeat(judged)))
    return newest


def _change(
    labels: dict[str, TextLabel], texts: list[str], change: Callable[[TextLabel], TextLabel]
) -> None:
    present = labels.keys() & texts
    changed = {label: change(label) for label in {labels[text] for text in present}}
    labels.update({text: changed[labels[text]] for text in present})
