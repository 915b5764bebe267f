"""People can overrule a certificate, with the labels that it does not rest on."""

from typing import Literal, NamedTuple

from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.old_rules import (
    LEAST_RECALL,
    PICKED_BY_VERDICT,
    is_firm,
    reaches_bar,
    rejection,
    rules_out_luck,
)
from gradetui.ledger.pool import PooledLabels
from gradetui.ledger.record import Evidence, Record, count_evidence
from gradetui.ledger.sample import reweighted
from gradetui.ledger.statistics import Counts
from gradetui.model.consensus import final_labels
from gradetui.model.exact_tests import at_least
from gradetui.model.text import plural


class Objection(NamedTuple):
    reason: str  # it gives no score, since the labels are sealed
    remedy: Literal["calibrate", "resolve", "label"]


def overruled(
    record: Record, pool: PooledLabels, history: JudgeHistory, *, is_new: bool = False
) -> Objection | None:
    """Why the pool's ordinary labels stop this certificate from counting, if they do.

    One that `is_new` must also rule out luck with them, or leaving a session out would help.
    """
    further = _unknown_rejections(record, pool, history)
    if not (pool.cards or further):
        return None
    consensus = final_labels(a for a in pool.answers if a.queue in ("sample", "resolve"))
    openings, decided_at = pool.openings(history.of_rubric), history.first_decided_at()
    evidence = {pool.key_of(row): row for row in record.evidence}
    rerolled = [key for key, row in further.items() if evidence.get(key, row).judge != row.judge]
    evidence |= {key: further[key] for key in rerolled}
    changed, conflicts = len(rerolled), 0
    for key, card in pool.cards.items():
        opening = openings.get(key)
        # Labels that were open before its first decision are practice.
        is_practice = opening and not (decided_at and opening.at > decided_at.timestamp())
        if is_practice or pool.barred(card, record.judge.model):
            continue
        final = (opening and opening.label) or consensus.final.get(key)
        if key in consensus.conflicts and not final:
            conflicts += 1
            evidence.pop(key, None)
        elif final and (row := evidence.get(key)):
            if row.human == row.judge != final.label:
                changed += 1
                evidence[key] = card.evidence(final, row.judge)
        elif (
            final
            and card.verdict
            and card.answered_by in (None, record.answered_by or card.answered_by)
        ):
            further[key] = card.evidence(final, card.verdict)
    alone = count_evidence(row for key, row in further.items() if key not in evidence)
    together = count_evidence(evidence.values()) + alone
    policy = record.policy
    if (alone.n or changed) and (rejection(together, policy) or _refutes(alone, policy.agreement)):
        labels = plural(alone.n + changed, "label")
        reason = f"People overrule it: it falls short on {labels} that its record does not rest on."
        return Objection(reason, "calibrate")
    if is_new and alone.n and not _is_settled(together, record):
        reason = f"With {plural(alone.n, 'label')} from other sessions, this result could be luck."
        return Objection(reason, "calibrate")
    survives_conflicts = reaches_bar(together.agree, together.n + conflicts, policy)
    if conflicts and (not survives_conflicts or rejection(together, policy)):
        reason = f"{plural(conflicts, 'unresolved conflict')} between reviewers could overturn it."
        return Objection(reason, "resolve")
    # Release 0.1 did not look for this, and a session may have gained verdicts since.
    if (at_full_mix := reweighted(pool, evidence)) and rejection(at_full_mix, policy):
        return Objection(PICKED_BY_VERDICT, "label")
    return None


def _unknown_rejections(
    record: Record, pool: PooledLabels, history: JudgeHistory
) -> dict[str, Evidence]:
    """Evidence that rejected this judge without the record's knowing, as on another branch."""
    known = {attempt.created_at for attempt in record.attempts}
    return {
        pool.key_of(row): row
        for rejected, rows in history.rejections()
        if rejected.outcome == "rejected" and rejected.created_at not in known
        for row in rows
    }


def _is_settled(counts: Counts, record: Record) -> bool:
    agree, n, policy = counts.agree, counts.n, record.policy
    is_lucky = not rules_out_luck(agree, n, record.sample.earlier_rejections, policy)
    return not is_lucky and (not policy.strict or is_firm(agree, n, policy))


def _refutes(counts: Counts, bar: float) -> bool:
    """Whether they show at 95% confidence that agreement, or recall on fail, is too low."""
    misses = at_least(counts.n - counts.agree, counts.n, 1 - bar)
    missed_failures = at_least(counts.human_fail - counts.tn, counts.human_fail, 1 - LEAST_RECALL)
    return min(misses, missed_failures) <= 0.05
