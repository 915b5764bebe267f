"""Writing a judge's record from the ledger, and keeping it true as the judge's standing changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.ledger.entries import Decision
from gradetui.ledger.evidence import Ledger, RubricLedger
from gradetui.ledger.record import (
    BYTE_ORDER_MARK,
    RECORD_FORMAT,
    UNREADABLE,
    Attempt,
    Evidence,
    JudgeFacts,
    KnownFailures,
    Outcome,
    Record,
    RubricFacts,
    Sample,
    SessionFile,
    Time,
    Withdrawal,
    checksum_of,
    record_json,
)
from gradetui.ledger.reviewers import reviewer_agreement
from gradetui.ledger.standing import Scoring, Standing, scoring, standing
from gradetui.ledger.statistics import count, measure
from gradetui.model.files import atomic_path, write_atomically
from gradetui.model.labels import PassFail
from gradetui.model.project import SESSIONS
from gradetui.model.rubric import Rubric
from gradetui.model.text import plural
from gradetui.model.verdicts import Verdict

_OTHERS_ATTEMPTS_LISTED = 20
_OUTCOMES: dict[str, Outcome] = {
    "certified": "certified",
    "expired": "certified",  # its date says so
    "outdated": "certified",
    "rejected": "rejected",
    "revoked": "rejected",
    "undecided": "insufficient",
}


class RecordHead(Struct, kw_only=True):
    """Enough of a record to tell whose it is, and whether it is still true."""

    outcome: Outcome
    rubric: RubricFacts
    judge: JudgeFacts
    created_at: Time
    expires_at: Time
    revoked_at: Time | None = None
    withdrawals: list[Withdrawal] = []
    checksum: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        return self.rubric.wording_key, self.judge.fingerprint

    def shows(self, evidence: RubricLedger, current: Standing) -> bool:
        return (
            self.outcome == _OUTCOMES[current.state]
            and self.withdrawals == evidence.withdrawals
            and self.revoked_at == current.revoked_at
            and (current.decision is None or self.created_at == current.decision.at)
            and (self.outcome != "certified" or self.expires_at == current.expires_at)
        )


def record_heads(folder: Path) -> dict[Path, RecordHead]:
    """The records in a folder, whatever their names."""
    return {path: head for path in sorted(folder.glob("[!.]*.json")) if (head := _head(path))}


def _head(path: Path) -> RecordHead | None:
    if not path.is_file():
        return None
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(BYTE_ORDER_MARK), type=RecordHead)
    except UNREADABLE:  # as after a conflict in git; `calibrate` writes over it
        return None


def record_path(folder: Path, rubric_id: str, judge_name: str) -> Path:
    """Where `calibrate` writes a judge's record."""
    judge = re.sub(r"[^\w.-]+", "-", judge_name).strip("-")[:60]
    return folder / f"{rubric_id}.{judge}.json"


def find_record(folder: Path, rubric: Rubric, judge: JudgeFacts) -> tuple[Path, RecordHead] | None:
    """A judge's record, which is matched by wording and fingerprint and not by its name."""
    paths = [record_path(folder, rubric.id, judge.name), *sorted(folder.glob("[!.]*.json"))]
    for path in paths:
        if (head := _head(path)) and head.identity == (rubric.wording_key, judge.fingerprint):
            return path, head
    return None


def refresh_records(ledger: Ledger, wording_keys: Collection[str]) -> None:
    """Rewrite each record on these wordings that no longer shows where its judge stands."""
    heads = record_heads(ledger.folder) if wording_keys else {}
    for path, head in heads.items():
        if head.rubric.wording_key in wording_keys:
            evidence = ledger.of(head.rubric.as_rubric())
            if head.judge.fingerprint in evidence.decisions:
                current = standing(evidence, head.judge)
                if not head.shows(evidence, current) and (record := record_of(evidence, current)):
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
    if (head := also.get(path) or _head(path)) and head.identity != record.identity:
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
    outcome = _OUTCOMES[current.state]
    return build_record(evidence, decision, scored, outcome, current.expires_at, current.revoked_at)


def build_record(
    evidence: RubricLedger,
    decision: Decision,
    scored: Scoring,
    outcome: Outcome,
    expires_at: Time | None = None,
    revoked_at: Time | None = None,
) -> Record:
    """An insufficient record has nothing in it that shows a score."""
    valid_for = timedelta(days=decision.policy.valid_days)
    expires_at = expires_at or min(scored.verdict_times(), default=decision.at) + valid_for
    sample = decision.sample or sample_of(scored)
    counts = None if outcome == "insufficient" else scored.counts
    assumptions = []
    if sample.imported:
        assumptions = [
            f"{plural(sample.imported, 'imported label was', 'imported labels were')} taken to "
            "be a random sample of the outputs."
        ]
    people = reviewer_agreement(scored.scored_labels())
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
        reviewers=replace(
            people,
            names={key: evidence.reviewer_names[key] for key in people.labels | people.resolved},
        ),
        attempts=_earlier_attempts(evidence, decision),
        sessions=sorted(session.uuid for session in decision.sessions),
        session_files=[
            SessionFile(
                ref.uuid, ref.name if ref.name.endswith(".db") else f"{SESSIONS}/{ref.name}.db"
            )
            for ref in decision.sessions
            if ref.name
        ],
        by=decision.by,
        oldest_verdict_at=expires_at - valid_for,
        created_at=decision.at,
        expires_at=expires_at,
        revoked_at=revoked_at,
        withdrawals=evidence.withdrawals,
        assumptions=assumptions,
        evidence=_evidence_rows(evidence, scored) if counts else [],
    )
    return replace(record, checksum=checksum_of(record))


def _evidence_rows(evidence: RubricLedger, scored: Scoring) -> list[Evidence]:
    rows = {
        group: (pair.final, pair.verdict, group[0].blind)
        for group, (pair, _) in scored.groups.items()
        if pair.final != "conflict"
    }
    groups = zip(scored.labels.values(), map(scored.verdicts.get, scored.labels), strict=True)
    listed = [
        Evidence(text, *row)
        for text, row in zip(scored.labels, map(rows.get, groups), strict=True)
        if row
    ]
    for row in listed if evidence.content_hashes else []:
        if content_hash := evidence.content_hashes.get(row.item):
            row.item, row.text_key = content_hash, row.item
    return listed


def sample_of(scored: Scoring) -> Sample:
    groups = [(label, pair, n) for (label, _), (pair, n) in scored.groups.items()]
    conflicts = sum(n for _, pair, n in groups if pair.final == "conflict")
    return Sample(
        labels=scored.tally.total() - conflicts,
        answered=scored.tally.total() + scored.unsure,
        unsure=scored.unsure,
        conflicts=conflicts,
        left_out=dict(sorted(scored.left_out.items())),
        relabelled=sum(n for _, pair, n in groups if pair.disagreed and pair.final == pair.verdict),
        known_failures=_known_failures(scored),
        imported=sum(
            n
            for label, pair, n in groups
            if pair.final != "conflict" and label.votes and not label.votes[0].blind
        ),
    )


def _known_failures(scored: Scoring) -> KnownFailures | None:
    """Sessions made up of failures, beside one that is not. A bad week's spot check is none."""
    cells: defaultdict[str, Counter[tuple[PassFail, Verdict]]] = defaultdict(Counter)
    for (label, _), (pair, n) in scored.groups.items():
        if pair.final != "conflict" and not any(v.queue == "spot-check" for v in label.votes):
            cells[label.session.name][pair.final, pair.verdict] += n
    counts = {name: count(some) for name, some in cells.items()}
    known = {
        name: some
        for name, some in counts.items()
        if name and some.human_fail > 2 * some.human_pass
    }
    if not 0 < len(known) < len(counts):
        return None
    fails, caught = sum(c.human_fail for c in known.values()), sum(c.tn for c in known.values())
    return KnownFailures(sorted(known), fails, caught)


def attempts(evidence: RubricLedger) -> list[Attempt]:
    """Every decision on the rubric, oldest first."""
    return [
        Attempt(
            past.judge.name, past.judge.fingerprint, past.outcome, counts.n, counts.agree, past.at
        )
        for _, entry in evidence.related_entries
        for past in entry.decisions
        if (counts := past.counts) and past.outcome != "revoked"
    ]


def _earlier_attempts(evidence: RubricLedger, decision: Decision) -> list[Attempt]:
    """The judge's own, and the latest of the others on the rubric."""
    earlier = [attempt for attempt in attempts(evidence) if attempt.created_at < decision.at]
    older, recent = earlier[:-_OTHERS_ATTEMPTS_LISTED], earlier[-_OTHERS_ATTEMPTS_LISTED:]
    return [own for own in older if own.fingerprint == decision.judge.fingerprint] + recent
