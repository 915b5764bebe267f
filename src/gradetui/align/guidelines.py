"""Learning guidelines: a model writes them from one half of the labels, and the other tests each.

Both halves teach and test in each round. The writer also names the labels that it doubts, which
then test nothing, and the questions that only an expert can settle.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.scoring import (
    ChangeKind,
    Flips,
    Halves,
    OpenedCase,
    Replies,
    Revision,
    Trial,
    both_splits,
    flips_between,
    wrong_cases,
)
from gradetui.align.writer import (
    LONGEST_SENTENCE,
    MOST_CHANGES,
    MOST_QUESTIONS,
    Change,
    DroppedChange,
    WriterReply,
    cases_to_show,
    field_texts,
    writer_request,
)
from gradetui.judging.llm.judge import ExpertAnswer, Llm
from gradetui.judging.llm.model import LanguageModel, ModelRequest
from gradetui.model.items import Shown
from gradetui.model.paging import batched
from gradetui.model.rubric import Rubric
from gradetui.model.text import visible
from gradetui.model.verdicts import Reply

ROUNDS = 2
MOST_GUIDELINES = 10
_CASES_A_STEP = 10
_QUOTE_BYTES = 30  # of letters and digits: about six words, or ten Chinese characters
_IDENTIFIER = re.compile(r"[\w.+-]+@[\w.-]*\w|\b(?=[\w-]*\d)[\w-]{6,}")

Guidelines = tuple[str, ...]


def revise_guidelines(
    judge: Llm,
    writer: LanguageModel,
    answers: Sequence[ExpertAnswer],
    rubric: Rubric,
    cases: Sequence[OpenedCase],
    replies: Replies,
    calls: AlignCalls,
) -> Revision:
    """An expert's answers are kept whatever their trial shows, since people are the standard."""
    by_question = {answer.question: answer for answer in (*judge.expert_answers, *answers)}
    informed, trials = replace(judge, expert_answers=tuple(by_question.values())), []
    if informed != judge:
        before, replies = replies, calls.ask_judge(informed, cases)
        flips = flips_between(cases, before, replies)
        trials = [Trial.of("answers", " ".join(map(str, answers)), len(cases), flips, kept=True)]
    ask_writer = partial(calls.ask_writer, writer)
    result = GuidelineSearch(rubric, informed, cases, replies, ask_writer, calls.ask_judge).run()
    engine = result.engine or informed
    return replace(
        result, trials=trials + result.trials, engine=None if engine == judge else engine
    )


class QuoteFinder:
    """Finds an item's words in a sentence. Judge files are committed, and items are not."""

    def __init__(self, items: Iterable[Shown], public_text: str) -> None:
        """`public_text` is committed already, so repeating it quotes no item."""
        self._items = b" ".join(_letters(" ".join(field_texts(item).values())) for item in items)
        self._public = _letters(public_text)

    def quotes(self, sentence: str) -> bool:
        """Whether it repeats about six words of an item, or an email address or a long code."""
        letters = _letters(sentence)
        runs = [letters[at : at + _QUOTE_BYTES] for at in range(len(letters) - _QUOTE_BYTES + 1)]
        runs += map(_letters, _IDENTIFIER.findall(sentence))
        return any(run in self._items and run not in self._public for run in runs)


def _letters(text: str) -> bytes:
    """Without case, spaces and punctuation, which a loose quotation changes."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold()).encode()


def quote_finder(rubric: Rubric, judge: Llm, cases: Iterable[OpenedCase]) -> QuoteFinder:
    public = [rubric.question, rubric.pass_when, rubric.fail_when, judge.prompt(rubric).system]
    return QuoteFinder((case.shown for case in cases), " ".join(public))


def most_calls(cases: int) -> int:
    """An upper bound: each half may need rewording, and each change all the cases judged."""
    return ROUNDS * 2 * (2 + MOST_CHANGES * cases)


class GuidelineSearch:
    def __init__(
        self,
        rubric: Rubric,
        judge: Llm,
        cases: Sequence[OpenedCase],
        replies: Replies,
        ask_writer: Callable[[ModelRequest], WriterReply],
        ask_judge: Callable[[Llm, Sequence[OpenedCase]], Replies],
    ) -> None:
        self._rubric, self._judge, self._cases = rubric, judge, cases
        self._ask_writer, self._ask_judge = ask_writer, ask_judge
        self._quotes = quote_finder(rubric, judge, cases)
        self._replies_under: dict[Guidelines, dict[str, Reply]] = {judge.guidelines: dict(replies)}
        self._trials: list[Trial] = []
        self._dropped: list[DroppedChange] = []
        self._questions: dict[str, list[str]] = {}
        self._seen: set[str] = set()
        self._doubted: set[str] = set()
        self._refused: set[str] = set()

    def run(self) -> Revision:
        original = self._judge.guidelines
        splits = both_splits(self._cases, self._replies(original, self._cases))
        for _ in range(ROUNDS):
            tried = len(self._trials)
            proposals = [self._propose(halves.shown) for halves in splits]  # all doubts come first
            for halves, changes in zip(splits, proposals, strict=True):
                for change in changes:
                    self._try(change, halves)
            if len(self._trials) == tried:
                break
        guidelines, trusted = self._judge.guidelines, self._trusted(self._cases)
        before, after = (self._replies(texts, self._cases) for texts in (original, guidelines))
        if not flips_between(trusted, before, after).helps:  # together, they may do harm
            guidelines, after = original, before
            self._trials = [replace(trial, kept=False) for trial in self._trials]
        widest = sorted(self._questions.items(), key=lambda entry: -len(entry[1]))
        return Revision(
            engine=None if guidelines == original else self._judge,
            replies=after,
            trials=self._trials,
            doubted=self._doubted,
            questions=dict(widest[:MOST_QUESTIONS]),
            refused=len(self._refused),
        )

    def _trusted(self, cases: Sequence[OpenedCase]) -> list[OpenedCase]:
        return [case for case in cases if case.content_hash not in self._doubted]

    def _propose(self, half: Sequence[OpenedCase]) -> list[Change]:
        """Ask the writer about this half. Its doubts and questions are noted."""
        half = self._trusted(half)
        replies = self._replies(self._judge.guidelines, half)
        mistakes = {case.content_hash for case in wrong_cases(half, replies)}
        if not mistakes:
            return []
        broken = {key for dropped in self._dropped for key in dropped.broke}
        shown = cases_to_show(half, replies, seen=self._seen, broken=broken)
        keys = {number: case.content_hash for number, case in enumerate(shown, start=1)}
        self._seen.update(keys.values())
        changes: list[Change] = []
        faults: dict[str, str] = {}
        for _ in ("write", "reword"):
            request = writer_request(
                self._rubric, self._judge, shown, replies,
                dropped=self._dropped, questions=list(self._questions), to_reword=faults,
            )  # fmt: skip
            reply = self._ask_writer(request)
            sentences = [change.guideline for change in reply.changes]
            sentences += [written.question for written in reply.questions]
            faults = {text: fault for text in sentences if (fault := self._fault_in(text))}
            changes += [change for change in reply.changes if change.guideline not in faults]
            self._doubted |= mistakes & {keys.get(number) for number in reply.doubtful_cases}
            for written in reply.questions:
                if written.question not in faults:
                    behind = [keys[number] for number in written.cases if number in keys]
                    self._note_question(_tidied(written.question), behind)
            if not faults:
                break
        self._refused.update(faults)
        return list(dict.fromkeys(changes))[:MOST_CHANGES]

    def _fault_in(self, sentence: str) -> str | None:
        if len(sentence) > LONGEST_SENTENCE:
            return "too long"
        if visible(_tidied(sentence)) != _tidied(sentence):
            return "holds a character that cannot be seen"
        return "repeats words or a code of a case" if self._quotes.quotes(sentence) else None

    def _note_question(self, question: str, behind: list[str]) -> None:
        answered = {_tidied(answer.question) for answer in self._judge.expert_answers}
        if question and behind and question not in answered:
            known = self._questions.get(question, [])
            self._questions[question] = list(dict.fromkeys([*known, *behind]))

    def _try(self, change: Change, halves: Halves) -> None:
        """Keep a change that helps on the held-out half.

        A rare rule may have no case there. It is kept if it does no harm, and helps in its own.
        """
        current = self._judge.guidelines
        proposal = _changed(current, change)
        too_many = len(proposal) > max(MOST_GUIDELINES, len(current))
        if proposal == current or too_many or any(old.change == change for old in self._dropped):
            return

        def flips_on(cases: Sequence[OpenedCase]) -> Flips:
            before, after = (self._replies(texts, cases) for texts in (current, proposal))
            return flips_between(cases, before, after)

        def mistakes_in(cases: Sequence[OpenedCase]) -> list[OpenedCase]:
            return wrong_cases(cases, self._replies(current, cases))

        def until_harmful(cases: Sequence[OpenedCase]) -> list[OpenedCase]:
            """The mistakes, then the rest until harm shows. From there it could only grow."""
            tested = mistakes_in(cases)
            for step in batched([case for case in cases if case not in tested], _CASES_A_STEP):
                if not flips_on(tested).is_harmless:
                    break
                tested += step
            return tested

        # A change that mends none of the mistakes needs no further call.
        own, held_out = self._trusted(halves.shown), self._trusted(halves.held_out)
        mends = flips_on(mistakes_in(held_out)).mended or flips_on(mistakes_in(own)).mended
        held_out = until_harmful(held_out) if mends else mistakes_in(held_out)
        flips = flips_on(held_out)
        growth = len(proposal) - len(current)
        kind: ChangeKind = "add" if growth > 0 else "remove" if growth < 0 else "reword"
        text = _tidied(change.replaces if growth < 0 else change.guideline)
        trial = Trial.of(kind, text, len(held_out), flips, kept=flips.helps)
        if not trial.kept and flips.is_harmless and flips_on(mistakes_in(own)).mended:
            at_home = flips_on(until_harmful(own))
            trial.kept, trial.own_mended = at_home.helps, len(at_home.mended) - len(at_home.broke)
            flips.broke += at_home.broke
        if trial.kept:
            self._judge = replace(self._judge, guidelines=proposal)
        else:
            self._dropped.append(DroppedChange(change, len(flips.mended), flips.broke))
        self._trials.append(trial)

    def _replies(self, guidelines: Guidelines, cases: Sequence[OpenedCase]) -> Replies:
        known = self._replies_under.setdefault(guidelines, {})
        if missing := [case for case in cases if case.content_hash not in known]:
            known |= self._ask_judge(replace(self._judge, guidelines=guidelines), missing)
        return known


def _changed(guidelines: Guidelines, change: Change) -> Guidelines:
    new, old = _tidied(change.guideline), _tidied(change.replaces)
    kept = [text for text in guidelines if _tidied(text) != old or old == new]
    return (*kept, new) if new and new not in map(_tidied, kept) else tuple(kept)


def _tidied(text: str) -> str:
    return " ".join(text.split())
