"""Learning guidelines: a model writes them from one half of the labels, and the other tests each.

Both halves teach and test in each round. The writer also names the labels that it doubts, which
then test nothing, and the questions that only an expert can settle.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from gradetui.align.scoring import (
    Cases,
    ChangeKind,
    Flips,
    Replies,
    Revision,
    Trial,
    both_splits,
    flips_between,
    wrong_cases,
)
from gradetui.align.writer import MOST_CHANGES, MOST_QUESTIONS, Change, Writer, tidied
from gradetui.judging.llm.judge import ExpertAnswer, Llm
from gradetui.model.paging import batched

ROUNDS = 2
MOST_GUIDELINES = 10
_CASES_A_STEP = 10


def most_calls(cases: int) -> int:
    """An upper bound: each half may need rewording, and each change all the cases judged."""
    return ROUNDS * 2 * (2 + MOST_CHANGES * cases)


class GuidelineSearch:
    def __init__(
        self, judge: Llm, replies: Replies, writer: Writer, ask: Callable[[Llm, Cases], Replies]
    ) -> None:
        self._judge, self._cases, self._writer, self._ask = judge, list(replies), writer, ask
        self._known = {judge: dict(replies)}
        self._trials: list[Trial] = []

    def run(self, answers: Sequence[ExpertAnswer] = ()) -> Revision:
        """An expert's answers are kept whatever their trial shows, as people are the standard."""
        original, writer = self._judge, self._writer
        by_question = {answer.question: answer for answer in (*original.expert_answers, *answers)}
        informed = replace(original, expert_answers=tuple(by_question.values()))
        if informed != original:
            flips = self._flips(informed, self._cases)
            trial = flips.as_trial("answers", " ".join(map(str, answers)))
            self._trials.append(replace(trial, kept=True))
        self._judge = informed
        self._search()
        after = self._replies(self._judge, self._trusted(self._cases))
        if not flips_between(self._known[informed], after).helps:  # together, they may do harm
            self._judge = informed
            for trial in self._trials:
                trial.kept = trial.change == "answers"
        widest = sorted(writer.questions.items(), key=lambda entry: -len(entry[1]))
        return Revision(
            replies=self._replies(self._judge, self._cases),
            trials=self._trials,
            doubted=writer.doubted,
            engine=None if self._judge == original else self._judge,
            questions=dict(widest[:MOST_QUESTIONS]),
            refused=len(writer.refused),
        )

    def _search(self) -> None:
        splits = both_splits(self._replies(self._judge, self._cases))
        for _ in range(ROUNDS):
            tried = len(self._trials)
            proposals = [  # both first, so that no trial counts a label that is doubted later
                self._writer.propose(self._judge, self._replies(self._judge, self._trusted(shown)))
                for shown, _ in splits
            ]
            for (shown, held_out), changes in zip(splits, proposals, strict=True):
                for change in changes:
                    self._try(change, self._trusted(shown), self._trusted(held_out))
            if len(self._trials) == tried:
                break

    def _try(self, change: Change, own: Cases, held_out: Cases) -> None:
        """Keep a change that helps on the held-out half.

        A rare rule may have no case there. It is kept if it does no harm, and helps in its own.
        """
        current = self._judge.guidelines
        proposal = replace(self._judge, guidelines=_changed(current, change))
        too_many = len(proposal.guidelines) > max(MOST_GUIDELINES, len(current))
        if proposal == self._judge or too_many or change in self._writer.dropped:
            return

        def mistakes_in(cases: Cases) -> Cases:
            return wrong_cases(self._replies(self._judge, cases))

        def mends(cases: Cases) -> bool:
            return bool(self._flips(proposal, mistakes_in(cases)).mended)

        def until_harmful(cases: Cases) -> Cases:
            """The mistakes, then the rest until harm shows, as more cases could only add harm."""
            tested = mistakes_in(cases)
            for step in batched([case for case in cases if case not in tested], _CASES_A_STEP):
                if not self._flips(proposal, tested).is_harmless:
                    break
                tested += step
            return tested

        is_promising = mends(held_out) or mends(own)  # or else it needs no further call
        tested = until_harmful(held_out) if is_promising else mistakes_in(held_out)
        flips = self._flips(proposal, tested)
        growth = len(proposal.guidelines) - len(current)
        kind: ChangeKind = "add" if growth > 0 else "remove" if growth < 0 else "reword"
        trial = flips.as_trial(kind, tidied(change.replaces if growth < 0 else change.guideline))
        if not trial.kept and flips.is_harmless and mends(own):
            at_home = self._flips(proposal, until_harmful(own))
            trial.kept, trial.own_mended = at_home.helps, len(at_home.mended) - len(at_home.broke)
            flips.broke += at_home.broke
        if trial.kept:
            self._judge = proposal
        else:
            self._writer.dropped[change] = flips
        self._trials.append(trial)

    def _trusted(self, cases: Cases) -> Cases:
        return [case for case in cases if case not in self._writer.doubted]

    def _flips(self, proposal: Llm, cases: Cases) -> Flips:
        return flips_between(self._replies(self._judge, cases), self._replies(proposal, cases))

    def _replies(self, judge: Llm, cases: Cases) -> Replies:
        known = self._known.setdefault(judge, {})
        if missing := [case for case in cases if case not in known]:
            known |= self._ask(judge, missing)
        return {case: known[case] for case in cases}


def _changed(guidelines: tuple[str, ...], change: Change) -> tuple[str, ...]:
    new, old = tidied(change.guideline), tidied(change.replaces)
    kept = [text for text in guidelines if tidied(text) != old or old == new]
    return (*kept, new) if new and new not in map(tidied, kept) else tuple(kept)
