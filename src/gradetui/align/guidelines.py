"""Learning guidelines from one half of the labels, and testing them on the other."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from gradetui.align.scoring import OpenedCase, Replies, flips_between, halves, wrong_cases
from gradetui.align.writer_prompt import (
    LONGEST_GUIDELINE,
    MOST_GUIDELINES,
    WriterReply,
    cases_to_show,
    writer_request,
)
from gradetui.judging.llm.judge import Llm
from gradetui.judging.llm.model import ModelRequest
from gradetui.model.chat import plain_text
from gradetui.model.items import Shown
from gradetui.model.rubric import Rubric
from gradetui.model.text import visible
from gradetui.model.verdicts import Reply

# Telling whether a guideline quotes an item. Judge files are committed, and items are not.

_QUOTE_BYTES = 30  # of letters and digits: about six words, or ten Chinese characters
_SHORTEST_WHOLE_FIELD = 10
_COMMON_IN_ITEMS = 3  # a name or number in this many items is a term of the trade
# An address, a number or code of three characters or more, or a capitalised word inside a sentence.
_PARTICULAR = re.compile(r"[\w.+-]+@[\w.-]*\w|\b(?=[\w,.-]*\d)\w[\w,.-]+\w|(?<=[\w,] )[A-Z][a-z]+")


class QuoteFinder:
    def __init__(self, items: Iterable[Shown], public_text: str) -> None:
        """`public_text` is committed already, so repeating it quotes no item."""
        fields = [[plain_text(value) for _, value in shown.sections()] for shown in items]
        self._items = [_letters(" ".join(texts)) for texts in fields]
        letters = (_letters(text) for texts in fields for text in texts)
        self._short = {
            text for text in letters if _SHORTEST_WHOLE_FIELD <= len(text) < _QUOTE_BYTES
        }
        self._public = _letters(public_text)

    def quotes(self, guideline: str) -> bool:
        letters = _letters(guideline)
        starts = range(len(letters) - _QUOTE_BYTES + 1)
        runs = [letters[at : at + _QUOTE_BYTES] for at in starts]
        runs += [field for field in self._short if field in letters]
        if any(self._count_items_with(run) for run in runs):
            return True
        particulars = map(_letters, _PARTICULAR.findall(guideline))
        return any(0 < self._count_items_with(one) < _COMMON_IN_ITEMS for one in particulars)

    def _count_items_with(self, letters: bytes) -> int:
        return 0 if letters in self._public else sum(letters in item for item in self._items)


def _letters(text: str) -> bytes:
    """Without case, spaces and punctuation, which a loose quotation changes."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold()).encode()


# Learning guidelines: a model writes them from one half of the labels, and the other tests them.
#
# The halves swap places each round, so every label both teaches and tests.

ROUNDS = 4
Guidelines = tuple[str, ...]


class AskJudge(Protocol):
    def __call__(self, judge: Llm, cases: Sequence[OpenedCase]) -> Replies: ...


class HeldOutTest(Struct):
    """How one proposal did on the labels that it was not made from."""

    labels: int
    mended: int
    broke: int
    kept: bool


class Learnt(Struct):
    guidelines: Guidelines
    replies: Replies  # under those guidelines
    tests: list[HeldOutTest]
    doubted: set[str]  # content hashes of the labels that the writer took for slips
    discarded: int  # guidelines that quoted an item, or were over a limit


def most_calls(cases: int) -> int:
    """An upper bound: each round has a writer's call and at most two halves to judge."""
    return ROUNDS * (1 + cases)


class GuidelineSearch:
    def __init__(
        self,
        rubric: Rubric,
        judge: Llm,
        cases: Sequence[OpenedCase],
        replies: Replies,
        ask_writer: Callable[[ModelRequest], WriterReply],
        ask_judge: AskJudge,
    ) -> None:
        self._rubric, self._judge, self._cases = rubric, judge, cases
        self._ask_writer, self._ask_judge = ask_writer, ask_judge
        self._known: dict[Guidelines, dict[str, Reply]] = {judge.guidelines: dict(replies)}
        self._learnt = Learnt(judge.guidelines, replies, [], set(), 0)
        public = [rubric.question, rubric.pass_when, rubric.fail_when, judge.template]
        self._quotes = QuoteFinder((case.shown for case in cases), " ".join(public))

    def run(self) -> Learnt:
        learnt, split = self._learnt, halves(self._cases, self._learnt.replies)
        fruitless = 0
        for number in range(ROUNDS):
            shown, unshown = split if number % 2 == 0 else split[::-1]
            proposal = self._propose(shown, visit=number // 2)
            if proposal is not None and self._helps(proposal, unshown):
                learnt.guidelines, fruitless = proposal, 0
            elif (fruitless := fruitless + 1) == len(split):
                break
        learnt.replies = self._replies(learnt.guidelines, self._cases)
        return learnt

    def _propose(self, half: Sequence[OpenedCase], visit: int) -> Guidelines | None:
        """None where this half has nothing new to teach."""
        learnt = self._learnt
        replies = self._replies(learnt.guidelines, half)
        if not wrong_cases(half, replies):
            return None
        shown = cases_to_show(half, replies, skip=visit)
        written = self._ask_writer(writer_request(self._rubric, learnt.guidelines, shown, replies))
        learnt.doubted.update(
            case.content_hash
            for number, case in enumerate(shown, start=1)
            if number in written.doubtful_cases
        )
        proposal = self._within_limits(written.guidelines)
        return None if set(proposal) == set(learnt.guidelines) else proposal

    def _within_limits(self, written: Sequence[str]) -> Guidelines:
        """A guideline that the judge has already is the user's own, and is held to no rule."""
        own = {" ".join(text.split()): text for text in self._judge.guidelines}
        texts = [*filter(None, dict.fromkeys(" ".join(text.split()) for text in written))]
        allowed = [own.get(text, text) for text in texts if text in own or self._is_allowed(text)]
        kept = tuple(allowed[: max(MOST_GUIDELINES, len(own))])
        self._learnt.discarded += len(texts) - len(kept)
        return kept

    def _is_allowed(self, text: str) -> bool:
        is_plain = len(text) <= LONGEST_GUIDELINE and visible(text) == text
        return is_plain and not self._quotes.quotes(text)

    def _helps(self, proposal: Guidelines, half: Sequence[OpenedCase]) -> bool:
        before = self._replies(self._learnt.guidelines, half)
        # The mistakes go first: a proposal that mends none of them needs no further call.
        tried: Sequence[OpenedCase] = wrong_cases(half, before)
        if flips_between(tried, before, self._replies(proposal, tried)).mended:
            tried = half
        flips = flips_between(tried, before, self._replies(proposal, tried))
        test = HeldOutTest(len(tried), len(flips.mended), len(flips.broke), flips.helps)
        self._learnt.tests.append(test)
        return flips.helps

    def _replies(self, guidelines: Guidelines, cases: Sequence[OpenedCase]) -> Replies:
        known = self._known.setdefault(guidelines, {})
        if missing := [case for case in cases if case.content_hash not in known]:
            known |= self._ask_judge(replace(self._judge, guidelines=guidelines), missing)
        return known
