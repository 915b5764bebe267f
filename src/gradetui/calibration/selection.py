"""Labels that were not a random sample: picked by the judge's verdict, or known failures."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import ceil, floor

from gradetui.binomial import fisher_exact
from gradetui.calibration.pool import PooledLabels
from gradetui.calibration.record import Evidence, KnownFailures
from gradetui.calibration.statistics import Counts, count
from gradetui.labels import PassFail
from gradetui.verdicts import Verdict

PICKED_BELOW_P = 0.001
_Cells = Counter[tuple[PassFail, Verdict]]


def reweighted(pool: PooledLabels, evidence: Mapping[str, Evidence]) -> Counts | None:
    """If a session's labels were picked by verdict, the counts at its whole mix of verdicts."""
    if not any(session.unlabelled_fails or session.unlabelled_others for session in pool.sessions):
        return None
    total: _Cells = Counter()
    any_picked = False
    for index, cells in _cells_by_session(pool, evidence).items():
        session = pool.sessions[index]
        fails = Counter({cell: n for cell, n in cells.items() if cell[1] == "fail"})
        others = cells - fails
        unlabelled = session.unlabelled_fails, session.unlabelled_others
        if fisher_exact(fails.total(), others.total(), *unlabelled) < PICKED_BELOW_P:
            any_picked = True
            cells = _scaled(fails, unlabelled[0], "fail") + _scaled(others, unlabelled[1], "pass")
        total += cells
    return count(total) if any_picked else None


def _scaled(cells: _Cells, unlabelled: int, verdict: PassFail) -> _Cells:
    """One verdict's labels, grown to cover its unlabelled items and rounded against the judge."""
    if not cells:  # nobody has checked this verdict, so nothing shows that it is ever right
        return Counter({("pass" if verdict == "fail" else "fail", verdict): unlabelled})
    factor = 1 + unlabelled / cells.total()
    return Counter(
        {cell: (floor if cell[0] == cell[1] else ceil)(n * factor) for cell, n in cells.items()}
    )


def known_failures(pool: PooledLabels, evidence: Mapping[str, Evidence]) -> KnownFailures | None:
    """Pooled sessions in which people failed most outputs, beside one in which they did not."""
    if len(pool.sessions) < 2:
        return None
    counts = {index: count(cells) for index, cells in _cells_by_session(pool, evidence).items()}
    known = {index: one for index, one in counts.items() if one.human_fail > one.human_pass}
    if not 0 < len(known) < len(counts):
        return None
    return KnownFailures(
        [pool.sessions[index].name for index in sorted(known)],
        sum(one.human_fail for one in known.values()),
        sum(one.tn for one in known.values()),
    )


def _cells_by_session(pool: PooledLabels, evidence: Mapping[str, Evidence]) -> dict[int, _Cells]:
    cells: defaultdict[int, _Cells] = defaultdict(Counter)
    for key, row in evidence.items():
        if card := pool.cards.get(key):
            cells[card.session][row.human, row.judge] += 1
    return cells
