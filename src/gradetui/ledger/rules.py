"""Rules 3 to 6: the line, the second look, the budget and trying again, on a judge's pairs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from fractions import Fraction
from functools import cache, partial
from typing import Literal, NamedTuple

from msgspec import Struct

from gradetui.model.exact_tests import at_least
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Policy
from gradetui.model.text import percent, plural, share
from gradetui.model.verdicts import Verdict

CLASS_SIZE = 10
FLAWLESS_CLASS_SIZE = 5
MISSES_IN_A_CLASS = Fraction(1, 5)
SETBACKS_LAST = timedelta(days=90)
RENEWAL_WINDOW = timedelta(days=14)
DEFAULT_POLICY = Policy()

Outcome = Literal["certified", "rejected", "insufficient"]
Need = Literal[
    "labels", "verdicts", "unsure", "class", "conflicts", "second look", "margin", "strict"
]
PairLabel = Literal["pass", "fail", "conflict"]
Cell = tuple[PairLabel, Verdict]
Cells = Mapping[Cell, int | Fraction]  # numbers of texts, to some of which rule 4 gives a weight


class Pair(NamedTuple):
    """People's label on a text, beside the judge's verdict."""

    step: int  # the one that first labelled the text
    first: PairLabel  # its label after that step
    final: PairLabel
    verdict: Verdict
    looked_again: bool = False

    @property
    def agreed(self) -> bool:
        """At first, before any second look."""
        return self.first == self.verdict

    @property
    def disagreed(self) -> bool:
        return self.first not in (self.verdict, "conflict")


Pairs = Counter[Pair]
LabelOf = Callable[[Pair], PairLabel]


class Budget(NamedTuple):
    misses: Fraction | int
    missed_fails: Fraction | int

    @property
    def overspent(self) -> bool:
        return any(left <= -limit for left, limit in zip(self, BUDGET_LIMITS, strict=True))


BUDGET_LIMITS = Budget(4, 2)  # the most that can be saved up, and how far it may be overspent


class Ruling(Struct):
    outcome: Outcome
    need: Need | None = None  # what an insufficient one lacks
    reasons: list[str] = []


# Rule 3: the line.


def decide(
    pairs: Pairs,
    policy: Policy = DEFAULT_POLICY,
    *,
    setbacks: int = 0,
    earning: bool = True,
    unsure: int = 0,
    unjudged: int = 0,
) -> Ruling:
    """The first row of the table that applies.

    `earning` is false for a judge whose last certificate was never lost. `unjudged` counts the
    labels in the named sessions that have no verdict.
    """
    plain = cells_of(pairs)
    if too_little := _too_little(pairs, policy, unsure, unjudged):
        return too_little
    if reasons := shortfalls(plain, policy) or _overspending(pairs, policy, _final_label):
        return Ruling("rejected", None, reasons)
    if reasons := list(_small_classes(plain)):
        return Ruling("insufficient", "class", reasons)
    if falls_short_cautiously(pairs, policy, earning=earning):
        return _in_doubt(pairs, policy, earning)
    if setbacks and earning:
        # Rule 6. A bar of 100% leaves no miss to be saved up.
        needed = 0 if policy.agreement == 1 else 3 if setbacks == 1 else 4
        left = spare(cautious_cells(pairs, policy), policy)
        if left.misses < needed or left.missed_fails < 1:
            reason = (
                f"After {plural(setbacks, 'rejection or revocation', 'rejections or revocations')} "
                f"on this rubric, a judge needs {needed} misses and 1 missed failure to spare. "
                "These labels do not show that yet."
            )
            return Ruling("insufficient", "margin", [reason])
    if policy.strict and not is_firm(*_agreement(plain), policy):
        reason = (
            "The rubric is `strict`, and these labels do not yet show at 95% confidence that "
            f"agreement reaches {percent(policy.agreement)}."
        )
        return Ruling("insufficient", "strict", [reason])
    return Ruling("certified")


def _too_little(pairs: Pairs, policy: Policy, unsure: int, unjudged: int) -> Ruling | None:
    labels = unjudged + sum(n for pair, n in pairs.items() if pair.final != "conflict")
    answered = unjudged + pairs.total() + unsure
    lacking: dict[Need, str] = {}
    if labels < policy.min_labels:
        lacking["labels"] = f"{plural(labels, 'counted label')} so far, {policy.min_labels} needed."
    if unjudged:
        lacking["verdicts"] = f"The judge has no verdict on {plural(unjudged, 'labelled item')}."
    if 10 * unsure > answered:
        lacking["unsure"] = (
            f"{unsure:,} of the {answered:,} items answered are unsure, which is over 10%: "
            f"resolve at least {unsure - answered // 10:,}."
        )
    return Ruling("insufficient", next(iter(lacking)), [*lacking.values()]) if lacking else None


def shortfalls(cells: Cells, policy: Policy = DEFAULT_POLICY) -> list[str]:
    """Why these counts reject a judge: its agreement, or its recall in either class."""
    if spare(cells, policy).misses < 0:
        agreement, needed = share(*_agreement(cells)), percent(policy.agreement)
        return [f"Its agreement with people is {agreement}, under the {needed} needed."]
    return [
        f"It catches {size - misses} of {size} failures: its recall on fail is under 80%."
        if label == "fail"
        else f"It passes {size - misses} of {size} sound outputs: its recall on pass is under 80%."
        for label, (size, misses) in _classes(cells).items()
        if misses > MISSES_IN_A_CLASS * max(size, CLASS_SIZE)
    ]


def _small_classes(cells: Cells) -> Iterator[str]:
    for label, (size, misses) in _classes(cells).items():
        if size < CLASS_SIZE and (size < FLAWLESS_CLASS_SIZE or misses):
            yield f"{plural(int(size), f'{label} label')} so far, {CLASS_SIZE} needed."


def is_firm(agree: int, n: int, policy: Policy) -> bool:
    """Whether the exact one-sided 95% lower bound on agreement reaches the bar."""
    return at_least(agree, n, policy.agreement) <= 0.05


def _final_label(pair: Pair) -> PairLabel:
    return pair.final


def cells_of(pairs: Pairs, label_of: LabelOf = _final_label) -> Counter[Cell]:
    cells: Counter[Cell] = Counter()
    for pair, n in pairs.items():
        cells[label_of(pair), pair.verdict] += n
    return cells


class _Class(NamedTuple):
    size: int | Fraction
    misses: int | Fraction


def _classes(cells: Cells) -> dict[PassFail, _Class]:
    """People's fails and passes. A conflict is in neither, and an unknown verdict is a miss."""

    def counted(label: PassFail) -> _Class:
        size = sum(n for (people, _), n in cells.items() if people == label)
        return _Class(size, size - cells.get((label, label), 0))

    return {"fail": counted("fail"), "pass": counted("pass")}


def _agreement(cells: Cells) -> tuple[int, int]:
    fails, passes = _classes(cells).values()
    size = fails.size + passes.size
    return int(size - fails.misses - passes.misses), int(size)


# Rule 4: a second look.


def falls_short_cautiously(pairs: Pairs, policy: Policy, *, earning: bool = True) -> bool:
    """Whether it is rejected once conflicts, and changes that do not count, go against it."""
    label_of = partial(_cautious_label, looks_count=not earning or is_even_handed(pairs, policy))
    cells = cautious_cells(pairs, policy) if earning else cells_of(pairs, label_of)
    return bool(shortfalls(cells, policy) or _overspending(pairs, policy, label_of))


def is_even_handed(pairs: Pairs, policy: Policy) -> bool:
    """Whether enough agreements were looked at again for changes in its favour to count."""
    looked, agreements = looked_again(pairs, agreed=True)
    return looked >= min(policy.min_labels, agreements)


def looked_again(pairs: Pairs, *, agreed: bool) -> tuple[int, int]:
    """How many of the agreements, or of the disagreements, had a second look, and out of what."""
    some = [pair for pair in pairs if (pair.agreed if agreed else pair.disagreed)]
    return sum(pairs[pair] for pair in some if pair.looked_again), sum(pairs[pair] for pair in some)


def cautious_cells(pairs: Pairs, policy: Policy = DEFAULT_POLICY) -> Cells:
    """The counts toward earning a certificate.

    Each agreement that was overturned stands for its share of those that were not looked at again.
    """
    looks_count = is_even_handed(pairs, policy)
    of_agreements, of_misses = looked_again(pairs, agreed=True), looked_again(pairs, agreed=False)
    unseen = Fraction(0)
    if looks_count and of_agreements[0] and of_misses[0]:
        unseen = max(unseen, Fraction(*of_misses) / Fraction(*of_agreements) - 1)
    cells: defaultdict[Cell, Fraction] = defaultdict(Fraction)
    for pair, n in pairs.items():
        label = _cautious_label(pair, looks_count)
        cells[label, pair.verdict] += n
        if pair.looked_again and pair.agreed and label != pair.verdict:
            cells[label, pair.verdict] += n * unseen
            cells[pair.first, pair.verdict] -= n * unseen
    return {cell: max(Fraction(0), n) for cell, n in cells.items()}


def _cautious_label(pair: Pair, looks_count: bool = True) -> PairLabel:
    if pair.final == "conflict":
        return "pass" if pair.verdict == "fail" else "fail"
    is_in_its_favour = pair.disagreed and pair.final == pair.verdict
    change_counts = pair.looked_again and looks_count
    return pair.first if is_in_its_favour and not change_counts else pair.final


def _in_doubt(pairs: Pairs, policy: Policy, earning: bool) -> Ruling:
    """Whether it is the conflicts or the changed labels that keep the judge from the line."""
    settled = Counter({pair: n for pair, n in pairs.items() if pair.final != "conflict"})
    conflicts = pairs.total() - settled.total()
    if conflicts and not falls_short_cautiously(settled, policy, earning=earning):
        reason = f"{plural(conflicts, 'conflict')} between reviewers could change the outcome."
        return Ruling("insufficient", "conflicts", [reason])
    reason = (
        "It reaches the line only on labels that were changed in its favour. Those count after a "
        "second look that covers its agreements too."
    )
    return Ruling("insufficient", "second look", [reason])


# Rule 5: the budget.


def spare(cells: Cells, policy: Policy = DEFAULT_POLICY) -> Budget:
    """The misses that the judge could still afford on these counts: in all, and among fails."""
    fails, passes = _classes(cells).values()
    allowed = _misses_per_label(policy.agreement) * (fails.size + passes.size)
    return Budget(
        allowed - fails.misses - passes.misses, MISSES_IN_A_CLASS * fails.size - fails.misses
    )


@cache
def _misses_per_label(agreement: float) -> Fraction:
    return 1 - Fraction(round(agreement * 1_000_000), 1_000_000)


def _budget_label(pair: Pair) -> PairLabel:
    return pair.first if pair.final == "conflict" else _cautious_label(pair)


def budgets(pairs: Pairs, policy: Policy, label_of: LabelOf = _budget_label) -> dict[int, Budget]:
    """Both budgets after each step, in order."""
    # In whole parts of a miss, since adding fractions is slow.
    allowed = _misses_per_label(policy.agreement)
    parts, fail_parts = allowed.denominator, MISSES_IN_A_CLASS.denominator
    gained: Counter[int] = Counter()
    gained_on_fails: Counter[int] = Counter()
    for pair, n in pairs.items():
        label = label_of(pair)
        is_miss = label != pair.verdict
        gained[pair.step] += n * (allowed.numerator - parts * is_miss) * (label != "conflict")
        gained_on_fails[pair.step] += n * (1 - fail_parts * is_miss) * (label == "fail")
    misses, missed_fails, after = 0, 0, {}
    for step in sorted(gained):
        misses = min(parts * int(BUDGET_LIMITS.misses), misses + gained[step])
        missed_fails = min(
            fail_parts * int(BUDGET_LIMITS.missed_fails), missed_fails + gained_on_fails[step]
        )
        after[step] = Budget(Fraction(misses, parts), Fraction(missed_fails, fail_parts))
    return after


def _overspending(pairs: Pairs, policy: Policy, label_of: LabelOf) -> list[str]:
    held = next(reversed(budgets(pairs, policy, label_of).values()), Budget(0, 0))
    return [f"On its latest labels, {overspent_words(held)}."] if held.overspent else []


def overspent_words(held: Budget) -> str:
    if held.missed_fails <= -BUDGET_LIMITS.missed_fails:
        return "it missed more of people's fails than its budget allows"
    return "it disagreed with people more often than its budget allows"


def revoking_step(after_each_step: Mapping[int, Budget], certified_at: int) -> int | None:
    """The step at which a judge lost the certificate that it was given at that step."""
    steps = list(after_each_step)
    watched = [step for step in steps if step > certified_at] or steps[-1:]
    return next((step for step in watched if after_each_step[step].overspent), None)


# Rule 7: renewing.


def renewal_window(policy: Policy) -> timedelta:
    """How long before it expires a certificate is due for renewal, and a verdict is asked again."""
    return min(RENEWAL_WINDOW, timedelta(days=policy.valid_days / 2))
