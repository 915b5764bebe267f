"""Which labels score a judge."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from math import ceil, floor
from typing import NamedTuple

from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.pool import AnsweredCard, PooledLabels
from gradetui.ledger.record import RECORD_FORMAT, Evidence, KnownFailures, Sample
from gradetui.ledger.statistics import Counts, count
from gradetui.model.consensus import FinalLabel, final_labels
from gradetui.model.exact_tests import fisher_exact
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict

# Labels that were not a random sample: picked by the judge's verdict, or known failures.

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


# Which labels count.

LEFT_OUT = {
    "no_output": "with no output",
    "not_covered": "outside the rubric's applies_to",
    "no_metric": "without this metric in the results file",
    "repeated": "repeating an earlier item",
    "example": "among the rubric's examples",
    "own_model": "written by the judge's own model",
    "opened": "opened for practice",
    "chosen_by_verdict": "labelled in a queue chosen by verdict",
}


class CountedLabels(NamedTuple):
    evidence: list[Evidence]
    sample: Sample
    oldest_verdict_at: datetime
    answered_by: str | None


def count_labels(pool: PooledLabels, history: JudgeHistory) -> CountedLabels:
    return _LabelCounter(pool, history).result()


class _LabelCounter:
    """Sorts each answered card into the evidence, or into the reason why it is not there."""

    def __init__(self, pool: PooledLabels, history: JudgeHistory) -> None:
        self.pool, self.history = pool, history
        self.consensus = final_labels(a for a in pool.answers if a.queue in ("sample", "resolve"))
        self.openings = pool.openings(history.of_rubric)
        usable = history.usable_when_opened() if self.openings else []
        self.usable_when_opened = set(map(pool.key_of, usable))
        self.decided_at = history.first_decided_at()
        self.spot_checked = {
            pool.key_of(row): FinalLabel(row.human, row.blind)
            for check in history.of_rubric.revoking_checks(history.now)
            for row in check.evidence
        }
        models = Counter([card.answered_by for card in pool.cards.values() if card.verdict])
        self.answered_by = next((model for model, _ in models.most_common() if model), None)
        self.evidence: dict[str, Evidence] = {}
        self.left_out = Counter(pool.never_asked)
        self.conflicts: set[str] = set()
        self.without_verdict: set[str] = set()
        self.other_model: set[str] = set()
        self.opened_since: list[tuple[PassFail, Verdict]] = []
        self.oldest = history.now.timestamp()

    def result(self) -> CountedLabels:
        pool, history = self.pool, self.history
        for card in pool.cards.values():
            self._place(card)
        relabelled = self._restore_changed_labels()
        self._carry_rejections()
        disputed = {answer.content_hash for answer in pool.answers if answer.queue == "disputed"}
        self.left_out["chosen_by_verdict"] = len(disputed)
        without_verdict = self.without_verdict - self.evidence.keys()
        sample = Sample(
            labels=len(self.evidence) + len(without_verdict),
            answered=self.consensus.answered,
            unsure=len(self.consensus.unsure),
            conflicts=len(self.conflicts),
            without_verdict=len(without_verdict),
            left_out={reason: n for reason, n in sorted(self.left_out.items()) if n},
            opened_since=count(self.opened_since) if self.opened_since else None,
            relabelled=relabelled,
            dropped=self._dropped(),
            earlier_rejections=history.earlier_rejections(history.now),
            other_model=len(self.other_model & without_verdict),
            spot_checked_missing=len(self.spot_checked.keys() - pool.cards.keys()),
            reweighted=reweighted(pool, self.evidence),
            known_failures=known_failures(pool, self.evidence),
        )
        oldest_at = datetime.fromtimestamp(self.oldest, UTC)
        return CountedLabels(list(self.evidence.values()), sample, oldest_at, self.answered_by)

    def _place(self, card: AnsweredCard) -> None:
        key = card.key
        opening = self.openings.get(key)
        final = (opening and opening.label) or self.consensus.final.get(key)
        final = self.spot_checked.get(key, final)
        if final is None and key not in self.consensus.conflicts:
            return
        if reason := self.pool.barred(card, self.history.judge.model):
            self.left_out[reason] += 1
        elif final is None:
            self.conflicts.add(key)
        elif opening and key not in self.usable_when_opened and key not in self.spot_checked:
            self.left_out["opened"] += 1
            if card.verdict and self.decided_at and opening.at > self.decided_at.timestamp():
                self.opened_since.append((final.label, card.verdict))
        elif card.verdict is None:
            self.without_verdict.add(key)
        elif card.answered_by not in (None, self.answered_by):
            self.without_verdict.add(key)
            self.other_model.add(key)
        else:
            self.evidence[key] = card.evidence(final, card.verdict)
            if card.verdict_at < self.oldest:
                self.oldest = card.verdict_at

    def _restore_changed_labels(self) -> int:
        """A label changed in the judge's favour since a decision keeps its new value if blind.

        Any judge's decision will do, or a comment in a grader would get round the rule.
        Returns how many were changed.
        """
        changed = 0
        for (key, label), before in self._decided_labels().items():
            row = self.evidence.get(key)
            if row and label != row.human == row.judge:
                changed += 1
                if not row.blind:
                    row.human, row.blind = label, before.blind
        return changed

    def _decided_labels(self) -> dict[tuple[str, PassFail], Evidence]:
        """Each value that an item's label has had in a decision, since its last blind one."""
        decided: dict[tuple[str, PassFail], Evidence] = {}
        for record in self.history.of_rubric.records:
            # Format 1 took a changed label at its new value, blind or not.
            if record.format == RECORD_FORMAT or not record.sample.relabelled:
                for row in record.evidence:
                    key = self.pool.key_of(row)
                    decided[key, row.human] = row
                    if row.blind:
                        decided.pop((key, "pass" if row.human == "fail" else "fail"), None)
        return decided

    def _carry_rejections(self) -> None:
        """Add the evidence that rejected this judge.

        A session may correct its own labels. It cannot drop them, nor can a new session redo them.
        """
        uuids = {session.file.uuid for session in self.pool.sessions}
        for record, rows in self.history.rejections():
            same_sessions = uuids.issuperset(record.sessions)
            for row in rows:
                key = self.pool.key_of(row)
                now = self.evidence.get(key)
                still_here = now.judge == row.judge if now else key in self.conflicts
                if same_sessions and still_here and not row.carried:
                    continue
                self.evidence[key] = Evidence(
                    row.item, row.human, row.judge, row.blind, carried=True, text_key=row.text_key
                )
                self.oldest = min(self.oldest, record.oldest_verdict_at.timestamp())

    def _dropped(self) -> int:
        """Where some labels that rejected a judge are here, how many of the rest are absent."""
        rejecting = {
            self.pool.key_of(row)
            for record in self.history.of_rubric.records
            if record.outcome == "rejected" and record.expires_at > self.history.now
            for row in record.evidence
        }
        if rejecting.isdisjoint(self.evidence):
            return 0
        return len(rejecting - self.evidence.keys() - self.pool.cards.keys())
