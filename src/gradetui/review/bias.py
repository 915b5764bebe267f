"""Whether a judge favours some outputs more than people do.

Long outputs may simply be worse, so a group is compared with the rest among the outputs that
people failed, and again among those that they passed. One exact test covers both tables.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import median_low
from typing import Literal

from msgspec import Struct, structs

from gradetui.ledger.record import Evidence, count_evidence
from gradetui.ledger.statistics import Counts
from gradetui.model.exact_tests import hypergeometric, mcnemar
from gradetui.review.slices import Scored

LEVEL = 0.05
FEWEST_TESTED = 10
Lean = Literal["lenient", "strict"]


class BiasTest(Struct, kw_only=True):
    toward: Literal["everything", "long outputs", "model"]
    value: str = ""  # the model, or the length in characters that a long output is over
    counts: Counts
    rest: Counts | None = None
    lean: Lean
    p: float  # two-sided, and adjusted for the number of tests
    supported: bool = False


def bias_tests(scored: Sequence[Scored]) -> list[BiasTest]:
    """Overall, by length and by model, on readable verdicts. Holm's method allows for all three."""
    readable = [(row, traits) for row, traits in scored if row.judge != "unknown"]
    if len(readable) < FEWEST_TESTED:
        return []
    whole = count_evidence(row for row, _ in readable)
    lean: Lean = "lenient" if whole.fp > whole.fn else "strict"
    tests = [BiasTest(toward="everything", counts=whole, lean=lean, p=mcnemar(whole.fp, whole.fn))]
    middle = median_low(traits.length for _, traits in readable)
    long = [row for row, traits in readable if traits.length > middle]
    tests += _against_rest("long outputs", f"{middle:,}", long, whole)
    by_model: defaultdict[str | None, list[Evidence]] = defaultdict(list)
    for row, traits in readable:
        by_model[traits.model].append(row)
    models = [
        test
        for model in sorted(filter(None, by_model))
        for test in _against_rest("model", model, by_model[model], whole)
    ]
    if len(by_model) == len(models) == 2:  # one test, seen from either side
        models = [min(models, key=lambda test: test.lean != "lenient")]
    return _adjusted(tests + models)


def _against_rest(
    toward: Literal["long outputs", "model"], value: str, rows: list[Evidence], whole: Counts
) -> list[BiasTest]:
    if min(len(rows), whole.n - len(rows)) < FEWEST_TESTED:
        return []
    counts = count_evidence(rows)
    rest = Counts(
        *(a - b for a, b in zip(structs.astuple(whole), structs.astuple(counts), strict=True))
    )
    more = passes_at_least(counts, rest)
    fewer = passes_at_least(rest, counts)
    lean: Lean = "lenient" if more < fewer else "strict"
    p = min(1.0, 2 * more, 2 * fewer)
    return [BiasTest(toward=toward, value=value, counts=counts, rest=rest, lean=lean, p=p)]


def passes_at_least(group: Counts, rest: Counts) -> float:
    """The chance of so many passes in a group, if only people's label sways the judge.

    This is the exact form of the Cochran-Mantel-Haenszel test.
    """
    on_fails = hypergeometric(group.human_fail, rest.human_fail, group.fp + rest.fp)
    on_passes = hypergeometric(group.human_pass, rest.human_pass, group.tp + rest.tp)
    falling = sorted(on_passes, reverse=True)
    tails = dict(zip(falling, accumulate(on_passes[k] for k in falling), strict=True))
    seen = group.fp + group.tp
    return sum(chance * tails.get(max(seen - k, falling[-1]), 0) for k, chance in on_fails.items())


def _adjusted(tests: list[BiasTest]) -> list[BiasTest]:
    ranked, floor = sorted(tests, key=lambda test: test.p), 0.0
    for rank, test in enumerate(ranked):
        test.p = floor = max(floor, min(1.0, test.p * (len(tests) - rank)))
        test.supported = test.p <= LEVEL
    return ranked
