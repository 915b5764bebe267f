"""Reading records, and the history and spot checks of releases 0.1 and 0.2, as first steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from math import exp, log
from pathlib import PurePosixPath
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from gradetui.ledger.entries import STEP_FORMAT, Decision, Entry, Labels, Scope, Step, Verdicts
from gradetui.ledger.record import (
    Evidence,
    JudgeFacts,
    ParsedRecord,
    Record,
    SessionRef,
    Time,
    count_evidence,
    edits,
)
from gradetui.ledger.rules import spare
from gradetui.model.labels import Queue
from gradetui.model.project import SESSIONS

Word = TypeVar("Word")


class OpenedLabel(Struct):
    item: str  # the content hash
    at: float
    text_key: str | None = None


class OpenedLabels(Struct, kw_only=True):
    format: Literal["gradetui.opened/1"]
    rubric: str
    wording_key: str
    labels: list[OpenedLabel]


class SpotCheck(Struct, kw_only=True):
    format: Literal["gradetui.spot-check/1"]
    rubric: str
    rubric_sha256: str
    fingerprint: str
    created_at: Time
    evidence: list[Evidence]
    session: str | None = None  # its name, which 0.1 did not write


def _step(at: datetime, entry: Entry) -> Step:
    return Step(format=STEP_FORMAT, number=0, at=at, entries=[entry])


def _text(row: Evidence | OpenedLabel) -> str:
    return row.text_key or row.item


def _grouped(rows: Iterable[tuple[Word, str]]) -> dict[Word, list[str]]:
    texts = defaultdict(list)
    for word, text in rows:
        texts[word].append(text)
    return dict(texts)


def _with_evidence(
    entry: Entry, rows: Sequence[Evidence], queue: Queue, verdicts: Verdicts
) -> Entry:
    labels = [
        Labels(reviewer="", queue=queue, blind=blind, day=verdicts.at.date(), texts={label: texts})
        for (blind, label), texts in _grouped(((r.blind, r.human), _text(r)) for r in rows).items()
    ]
    return replace(
        entry,
        labels=labels,
        verdicts=[replace(verdicts, texts=_grouped((row.judge, _text(row)) for row in rows))],
        content_hashes={row.text_key: row.item for row in rows if row.text_key},
    )


def trusted_steps(parsed: ParsedRecord) -> list[Step]:
    """An edited certificate is ignored, while an edited rejection still counts."""
    is_ignored = parsed.record.outcome != "rejected" and edits(*parsed)
    return [] if is_ignored else list(record_steps(parsed.record))


def record_steps(record: Record) -> Iterator[Step]:
    """Its decision with its evidence, and the earlier rejections that it lists."""
    paths = {file.uuid: PurePosixPath(file.path) for file in record.session_files}
    names = {
        uuid: path.stem if path.parent.name == SESSIONS else str(path)
        for uuid, path in paths.items()
    }
    sessions = [
        SessionRef(uuid, names.get(uuid, ""), record.created_at) for uuid in record.sessions
    ]
    decision = Decision(
        outcome=record.outcome,
        reasons=record.reasons,
        rubric=record.rubric,
        judge=record.judge,
        policy=record.policy,
        scope=Scope(record.rubric.applies_to, record.answered_by),
        counts=record.counts,
        sample=record.sample,
        sessions=sessions,
        by=record.by,
        at=record.created_at,
        texts=list(map(_text, record.evidence)),
    )
    empty = Entry(rubric=record.rubric.id, wording_key=record.rubric.wording_key)
    entry = replace(
        empty,
        session=next(iter(sessions), None),
        applies_to=record.rubric.applies_to,
        judges=[record.judge],
        decisions=[decision],
    )
    valid_for = timedelta(days=record.policy.valid_days)
    verdicts = Verdicts(
        fingerprint=record.judge.fingerprint,
        at=min(record.oldest_verdict_at, record.expires_at - valid_for),
        answered_by=record.answered_by,
        texts={},
    )
    yield _step(record.created_at, _with_evidence(entry, record.evidence, "sample", verdicts))
    for attempt in record.attempts:
        if attempt.outcome == "rejected":
            listed = Decision(
                outcome="rejected",
                reasons=[f"It agreed with people on {attempt.agree}/{attempt.n} labels."],
                rubric=record.rubric,
                judge=JudgeFacts(attempt.judge, "imported", None, attempt.fingerprint, {}),
                policy=record.policy,
                at=attempt.created_at,
                texts=[],
            )
            yield _step(attempt.created_at, replace(empty, decisions=[listed]))


def opening_steps(rubric: str, wording_key: str, rows: Iterable[OpenedLabel]) -> Iterator[Step]:
    for at, texts in _grouped((row.at, _text(row)) for row in rows).items():
        entry = Entry(rubric=rubric, wording_key=wording_key, opened=texts)
        yield _step(datetime.fromtimestamp(at, UTC), entry)


def without_repeats(steps: Iterable[Step]) -> list[Step]:
    """Each step and each decision once, with its evidence where any copy has that."""
    distinct: dict[object, Step] = {}
    for step in steps:
        decisions = step.entries[0].decisions
        key = (step.at, decisions[0].judge.fingerprint) if decisions else encode(step)
        if key not in distinct or (step.entries[0].judges and not distinct[key].entries[0].judges):
            distinct[key] = step
    return list(distinct.values())


def spot_check_steps(checks: Iterable[SpotCheck], steps: Sequence[Step]) -> Iterator[Step]:
    """Their labels and verdicts, and the revocations that they had brought about.

    A spot check is of a certified judge, whose decision among `steps` gives the wording.
    """
    decisions = [
        decision for step in steps for entry in step.entries for decision in entry.decisions
    ]
    by_judge = defaultdict(list)
    for check in sorted(checks, key=lambda check: check.created_at):
        by_judge[check.rubric, check.fingerprint].append(check)
    for (rubric_id, fingerprint), own_checks in by_judge.items():
        own = [
            decision
            for decision in decisions
            if decision.judge.fingerprint == fingerprint and decision.counts
        ]
        by_wording = {decision.rubric.sha256: decision for decision in own}
        by_id = next((decision for decision in own if decision.rubric.id == rubric_id), None)
        revoking = _revoking_check(own_checks, max((d.policy.agreement for d in own), default=0.9))
        for number, check in enumerate(own_checks):
            if (certificate := by_wording.get(check.rubric_sha256, by_id)) is None:
                continue
            entry = Entry(
                rubric=rubric_id,
                wording_key=certificate.rubric.wording_key,
                session=SessionRef("", check.session or "", check.created_at),
                applies_to=None,
            )
            if number == revoking:
                entry.decisions = [_revocation(certificate, own_checks[: number + 1])]
            verdicts = Verdicts(fingerprint=fingerprint, at=check.created_at, texts={})
            yield _step(
                check.created_at, _with_evidence(entry, check.evidence, "spot-check", verdicts)
            )


def _revocation(certificate: Decision, checks: Sequence[SpotCheck]) -> Decision:
    """Its own items are those of the last checks, back to where the judge began to fall."""
    at = checks[-1].created_at
    runs = [[row for check in checks[n:] for row in check.evidence] for n in range(len(checks))]
    worst = min(runs, key=lambda rows: min(spare(Counter((r.human, r.judge) for r in rows))))
    return replace(
        certificate,
        outcome="revoked",
        reasons=[f"It was revoked on {at:%Y-%m-%d}, by its spot checks."],
        at=at,
        texts=list(dict.fromkeys(map(_text, worst))),
    )


def _revoking_check(checks: Sequence[SpotCheck], bar: float) -> int | None:
    """The index of the check at which those releases revoked a judge.

    They stored no revocation, so their test is run again: bets that agreement, or recall on fail,
    is under its bar, which revoke once the stake has grown twentyfold.
    """
    bets = {0.1: 0.6, 0.2: 0.25, 0.4: 0.15}  # how far under the bar, and the share of the stake
    seen: set[str] = set()
    stakes = [dict.fromkeys(bets, 0.0), dict.fromkeys(bets, 0.0)]
    for number, check in enumerate(checks, start=1):
        counts = count_evidence(row for row in check.evidence if _text(row) not in seen)
        seen.update(map(_text, check.evidence))
        scores = [(counts.agree, counts.n, bar), (counts.tn, counts.human_fail, 0.8)]
        for stake, (right, n, line) in zip(stakes, scores, strict=True):
            for under, part in bets.items() if line < 1 else ():
                worse = line - under
                growth = right * log(worse / line) + (n - right) * log((1 - worse) / (1 - line))
                stake[under] += part / (number * (number + 1))
                stake[under] *= exp(min(growth, 100))
            if sum(stake.values()) >= 20 or (line == 1 and right < n):
                return number - 1
    return None


def with_text_keys(step: Step, text_keys: Mapping[str, str]) -> Step:
    """Release 0.1 named a text by its content hash, whose key is known once its session joins."""

    def keyed(texts: list[str]) -> list[str]:
        return [text_keys.get(text, text) for text in texts]

    def all_keyed(texts: dict[Word, list[str]]) -> dict[Word, list[str]]:
        return {word: keyed(some) for word, some in texts.items()}

    entries = [
        replace(
            entry,
            labels=[replace(batch, texts=all_keyed(batch.texts)) for batch in entry.labels],
            verdicts=[replace(batch, texts=all_keyed(batch.texts)) for batch in entry.verdicts],
            opened=keyed(entry.opened),
            decisions=[
                replace(decision, texts=keyed(decision.texts or [])) for decision in entry.decisions
            ],
        )
        for entry in step.entries
    ]
    return replace(step, entries=entries)
