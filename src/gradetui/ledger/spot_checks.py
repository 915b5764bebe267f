"""Spot checks, and the test by which they revoke a certificate.

The test may be looked at after every check. It bets on the judge being worse than the bar, and
revokes when the stake has grown twentyfold. A judge that keeps to the bar makes that bet fair at
best, so by Ville's inequality it is revoked at most one time in twenty, however long it is watched.
Agreement and recall on fail each get such a test.
"""

from collections.abc import Iterable, Sequence
from math import exp, log
from typing import Final, Literal

from msgspec import Struct

from gradetui.ledger.old_rules import LEAST_RECALL
from gradetui.ledger.record import Evidence, Time, count_evidence
from gradetui.model.hashing import digest
from gradetui.model.text import percent, plural, share

SPOT_CHECK_FORMAT: Final = "gradetui.spot-check/1"
SPOT_CHECK_SIZE = 10
_REVOKING_GROWTH = 20
# How far under the bar each bet puts agreement, and its share of the stake.
_BETS = ((0.1, 0.6), (0.2, 0.25), (0.4, 0.15))


class SpotCheck(Struct, kw_only=True):
    """One person's blind look at some judged outputs of one run. It holds no item text."""

    format: Literal["gradetui.spot-check/1"]
    rubric: str
    rubric_sha256: str
    judge: str
    fingerprint: str
    run: str  # see run_hash
    by: list[str]
    created_at: Time
    unsure: int
    evidence: list[Evidence]
    session: str | None = None  # its name, which the first release did not write


class SpotCheckTally(Struct):
    """What a judge's spot checks add up to."""

    checks: int
    n: int
    agree: int
    revoked: str | None  # why
    revoked_at: Time | None = None


def run_hash(content_hashes: Iterable[str]) -> str:
    """Names a run by what it shows, so that a session and the file it came from are one run."""
    return digest(sorted(set(content_hashes)))


def revoking_check(checks: Sequence[tuple[int, int]], bar: float) -> int | None:
    """The number of the first (agree, n) by which agreement is shown to be under the bar."""
    stakes = [0.0] * len(_BETS)
    for number, (agree, n) in enumerate(checks, start=1):
        if bar == 1:
            if agree < n:
                return number
            continue
        # Part of the stake joins at each check, so a long good past cannot hide a later drift.
        joining = 1 / (number * (number + 1))
        for at, (under, part) in enumerate(_BETS):
            growth = _growth(agree, n - agree, bar - under, bar)
            stakes[at] = (stakes[at] + joining * part) * growth
        if sum(stakes) >= _REVOKING_GROWTH:
            return number
    return None


def _growth(agree: int, miss: int, worse: float, bar: float) -> float:
    exponent = agree * log(worse / bar) + miss * log((1 - worse) / (1 - bar))
    return exp(min(exponent, 100))  # far past revoking, and short of overflow


def tally(checks: Iterable[SpotCheck], bar: float) -> SpotCheckTally:
    """An output that was checked in an earlier run counts only then."""
    in_order = sorted(checks, key=lambda check: check.created_at)
    seen: set[str] = set()
    counts = []
    for check in in_order:
        rows = [row for row in check.evidence if (row.text_key or row.item) not in seen]
        seen.update(row.text_key or row.item for row in rows)
        counts.append(count_evidence(rows))
    agreement = [(one.agree, one.n) for one in counts]
    recall = [(one.tn, one.human_fail) for one in counts]
    agree, n = _total(agreement)
    found = SpotCheckTally(len(counts), n, agree, None)
    tests = [("agreement", agreement, bar), ("its recall on fail", recall, LEAST_RECALL)]
    failed = [(at, *test) for test in tests if (at := revoking_check(test[1], test[2]))]
    if failed:
        number, what, scores, line = min(failed)
        found.revoked_at = in_order[number - 1].created_at
        found.revoked = (
            f"It stopped counting on {found.revoked_at:%Y-%m-%d}: after "
            f"{plural(number, 'spot check')}, with {share(*_total(scores[:number]))} in all, "
            f"{what} was shown to have fallen under {percent(line)}."
        )
    return found


def _total(scores: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(agree for agree, _ in scores), sum(n for _, n in scores)
