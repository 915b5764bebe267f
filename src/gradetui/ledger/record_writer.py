"""Writing a judge's record from the ledger, and keeping it true as the judge's standing changes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from gradetui.ledger.entries import Decision
from gradetui.ledger.evidence import Ledger, RubricLedger
from gradetui.ledger.record import (
    RECORD_FORMAT,
    Attempt,
    Evidence,
    KnownFailures,
    Outcome,
    Record,
    RecordHead,
    Sample,
    SessionFile,
    checksum_of,
    read_head,
    record_heads,
    record_json,
)
from gradetui.ledger.reviewers import reviewer_agreement
from gradetui.ledger.rules import Cell
from gradetui.ledger.standing import Scoring, Setback, Standing, all_setbacks, scoring, standing
from gradetui.ledger.statistics import count, measure
from gradetui.model.files import atomic_path, write_atomically
from gradetui.model.text import plural

_OTHERS_ATTEMPTS_LISTED = 20


def _outcome(current: Standing) -> Outcome:
    """An expired certificate is still `certified`, as its date says the rest."""
    if current.state == "undecided":
        return "insufficient"
    return "rejected" if current.state in ("rejected", "revoked") else "certified"


def _is_up_to_date(head: RecordHead, evidence: RubricLedger, current: Standing) -> bool:
    return (
        head.outcome == _outcome(current)
        and head.withdrawals == evidence.withdrawals
        and head.revoked_at == current.revoked_at
        and (current.decision is None or head.created_at == current.decision.at)
        and (head.outcome != "certified" or head.expires_at == current.expires_at)
    )


def refresh_records(ledger: Ledger, wording_keys: Collection[str]) -> None:
    """Rewrite each record on these wordings that no longer shows where its judge stands."""
    for path, head in record_heads(ledger.folder).items():
        if head.rubric.wording_key not in wording_keys:
            continue
        evidence = ledger.of(head.rubric.as_rubric())
        current = standing(evidence, head.judge)
        if not _is_up_to_date(head, evidence, current) and (record := record_of(evidence, current)):
            write_atomically(path, record_json(record))


@contextmanager
def writing_record(
    record: Record, path: Path, also: Mapping[Path, RecordHead] | None = None
) -> Iterator[Path | None]:
    """If the block succeeds, write a record here and over those in `also` of the same judge.

    Another revision's record at the path is moved to a longer name, which is yielded.
    """
    also, moved = also or {}, None
    copies = [other for other, head in also.items() if head.identity == record.identity]
    contents = dict.fromkeys([path, *copies], record_json(record))
    if (head := also.get(path) or read_head(path)) and head.identity != record.identity:
        hashes = f"{head.rubric.sha256[:6]}-{head.judge.fingerprint[:12]}"
        moved = path.with_name(f"{path.stem}.{hashes}.json")
        contents[moved] = path.read_bytes()  # the last draft is the first to take its place
    with ExitStack() as drafts:
        for target, content in contents.items():
            drafts.enter_context(atomic_path(target)).write_bytes(content)
        yield moved


def record_of(evidence: RubricLedger, current: Standing) -> Record | None:
    """The figures that the judge was decided or revoked on, and where it stands now.

    None for a judge that was never decided on.
    """
    if not (decisions := evidence.decisions.get(current.judge.fingerprint)):
        return None
    decision, scored = current.decision or decisions[-1].decision, current.scoring
    if current.state in ("revoked", "undecided"):
        decision = replace(decision, sample=None, reasons=current.reasons)
    else:
        then = evidence.ledger.until(current.step).of(evidence.rubric)
        scored = scoring(then, decision.judge, decision.scope)
    outcome = _outcome(current)
    return build_record(evidence, decision, scored, outcome, current.expires_at, current.revoked_at)


def build_record(
    evidence: RubricLedger,
    decision: Decision,
    scored: Scoring,
    outcome: Outcome,
    expires_at: datetime | None = None,
    revoked_at: datetime | None = None,
) -> Record:
    """An insufficient record has nothing in it that shows a score."""
    valid_for = timedelta(days=decision.policy.valid_days)
    expires_at = expires_at or min(scored.verdict_times(), default=decision.at) + valid_for
    sample = decision.sample or sample_of(scored)
    counts = None if outcome == "insufficient" else scored.counts
    imported = plural(sample.imported, "imported label was", "imported labels were")
    assumed = f"{imported} taken to be a random sample of the outputs."
    people = reviewer_agreement(scored.scored_labels())
    people.names = {key: evidence.reviewer_names[key] for key in people.labels | people.resolved}
    record = Record(
        format=RECORD_FORMAT,
        outcome=outcome,
        reasons=decision.reasons,
        rubric=decision.rubric,
        judge=decision.judge,
        answered_by=decision.scope.answered_by,
        counts=counts,
        metrics=measure(counts) if counts else None,
        sample=sample if counts else replace(sample, relabelled=0, known_failures=None),
        policy=decision.policy,
        reviewers=people,
        attempts=_earlier_attempts(evidence, decision),
        sessions=sorted(session.uuid for session in decision.sessions),
        session_files=[SessionFile(ref.uuid, ref.path) for ref in decision.sessions if ref.name],
        by=decision.by,
        oldest_verdict_at=expires_at - valid_for,
        created_at=decision.at,
        expires_at=expires_at,
        revoked_at=revoked_at,
        withdrawals=evidence.withdrawals,
        assumptions=[assumed] if sample.imported else [],
        evidence=_evidence_rows(evidence, scored) if counts else [],
    )
    return replace(record, checksum=checksum_of(record))


def _evidence_rows(evidence: RubricLedger, scored: Scoring) -> list[Evidence]:
    texts = scored.by_text(lambda label, pair: (pair.final, pair.verdict, label.blind))
    rows = [
        Evidence(text, label, verdict, blind)
        for text, (label, verdict, blind) in texts
        if label != "conflict"
    ]
    for row in rows if evidence.content_hashes else []:
        if content_hash := evidence.content_hashes.get(row.item):
            row.item, row.text_key = content_hash, row.item
    return rows


def sample_of(scored: Scoring) -> Sample:
    groups = ((label, pair, n) for (label, _), (pair, n) in scored.groups.items())
    counted = [(label, pair, n) for label, pair, n in groups if pair.final != "conflict"]
    labels = sum(n for *_, n in counted)
    return Sample(
        labels=labels,
        answered=scored.tally.total() + scored.unsure,
        unsure=scored.unsure,
        conflicts=scored.tally.total() - labels,
        left_out=dict(sorted(scored.left_out.items())),
        relabelled=sum(
            n for _, pair, n in counted if pair.disagreed and pair.final == pair.verdict
        ),
        known_failures=_known_failures(scored),
        imported=sum(n for label, _, n in counted if label.votes and not label.votes[0].blind),
    )


def _known_failures(scored: Scoring) -> KnownFailures | None:
    """Sessions made up of failures, beside one that is not. A bad week's spot check is none."""
    cells: defaultdict[str, Counter[Cell]] = defaultdict(Counter)
    for (label, _), (pair, n) in scored.groups.items():
        if pair.final != "conflict" and not any(v.queue == "spot-check" for v in label.votes):
            cells[label.session.name][pair.final, pair.verdict] += n
    counts = {name: count(some) for name, some in cells.items() if name}
    known = {name: some for name, some in counts.items() if some.human_fail > 2 * some.human_pass}
    if not 0 < len(known) < len(cells):
        return None
    fails, caught = sum(c.human_fail for c in known.values()), sum(c.tn for c in known.values())
    return KnownFailures(sorted(known), fails, caught)


def attempts(evidence: RubricLedger) -> list[Attempt]:
    """Every decision and revocation on the rubric, oldest first."""
    decisions = (past for _, entry in evidence.related_entries for past in entry.decisions)
    events: list[Decision | Setback] = [past for past in decisions if past.outcome != "revoked"]
    events += [setback for setback in all_setbacks(evidence) if setback.outcome == "revoked"]
    listed = []
    for past in sorted(events, key=lambda past: past.at):
        if counts := past.counts:
            judge, by = past.judge, past.by if isinstance(past, Decision) else None
            score = counts.n, counts.agree
            listed.append(Attempt(judge.name, judge.fingerprint, past.outcome, *score, past.at, by))
    return listed


def _earlier_attempts(evidence: RubricLedger, decision: Decision) -> list[Attempt]:
    """The judge's own, and the latest of the others on the rubric."""
    earlier = [attempt for attempt in attempts(evidence) if attempt.created_at < decision.at]
    older, recent = earlier[:-_OTHERS_ATTEMPTS_LISTED], earlier[-_OTHERS_ATTEMPTS_LISTED:]
    return [own for own in older if own.fingerprint == decision.judge.fingerprint] + recent
