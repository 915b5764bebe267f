"""Reading records, and the history and spot checks of releases 0.1 and 0.2, as first steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from math import exp, log
from pathlib import PurePath
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.json import decode, encode
from msgspec.structs import replace

from gradetui.ledger.entries import STEP_FORMAT, Decision, Entry, Labels, Scope, Step, Verdicts
from gradetui.ledger.labels import SessionRef, Time, session_name
from gradetui.ledger.record import Evidence, JudgeFacts, ParsedRecord, Record, count_evidence, edits
from gradetui.ledger.rules import spare
from gradetui.model.labels import Queue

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


def _add_evidence(
    entry: Entry, rows: Sequence[Evidence], queue: Queue, fingerprint: str, at: datetime
) -> None:
    entry.labels = [
        Labels(reviewer="", queue=queue, blind=blind, day=at.date(), texts={label: texts})
        for (blind, label), texts in _grouped(((r.blind, r.human), _text(r)) for r in rows).items()
    ]
    verdicts = _grouped((row.judge, _text(row)) for row in rows)
    entry.verdicts = [Verdicts(fingerprint=fingerprint, at=at, texts=verdicts)]
    entry.content_hashes = {row.text_key: row.item for row in rows if row.text_key}


def trusted_steps(parsed: ParsedRecord) -> list[Step]:
    """An edited certificate is ignored, while an edited rejection still counts."""
    is_ignored = parsed.record.outcome != "rejected" and edits(*parsed)
    return [] if is_ignored else list(record_steps(parsed.record))


def record_steps(record: Record) -> Iterator[Step]:
    """Its decision with its evidence, and the earlier rejections and revocations that it lists."""
    names = {file.uuid: session_name(PurePath(file.path)) for file in record.session_files}
    at, scope = record.created_at, Scope(record.rubric.applies_to, record.answered_by)
    sessions = [SessionRef(uuid, names.get(uuid, ""), at) for uuid in record.sessions]
    decision = Decision(
        outcome=record.outcome,
        reasons=record.reasons,
        rubric=record.rubric,
        judge=record.judge,
        policy=record.policy,
        scope=scope,
        counts=record.counts,
        sample=record.sample,
        sessions=sessions,
        by=record.by,
        at=at,
        texts=list(map(_text, record.evidence)),
    )
    empty = Entry(rubric=record.rubric.id, wording_key=record.rubric.wording_key)
    entry = replace(empty, applies_to=scope.applies_to, judges=[record.judge], decisions=[decision])
    entry.session = next(iter(sessions), None)
    oldest = min(record.oldest_verdict_at, record.expires_at - timedelta(record.policy.valid_days))
    _add_evidence(entry, record.evidence, "sample", record.judge.fingerprint, oldest)
    entry.verdicts[0].answered_by = record.answered_by
    yield _step(at, entry)
    for attempt in record.attempts:
        if attempt.outcome in ("rejected", "revoked"):
            listed = Decision(
                outcome=attempt.outcome,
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
        entry = step.entries[0]
        key = (step.at, entry.decisions[0].judge.fingerprint) if entry.decisions else encode(step)
        if key not in distinct or (entry.verdicts and not distinct[key].entries[0].verdicts):
            distinct[key] = step
    return list(distinct.values())


def spot_check_steps(checks: Iterable[SpotCheck], steps: Sequence[Step]) -> Iterator[Step]:
    """Their labels and verdicts, and the revocations that they had brought about.

    A spot check is of a certified judge, whose decision among `steps` gives the wording.
    """
    decisions = [past for step in steps for entry in step.entries for past in entry.decisions]
    by_judge = defaultdict(list)
    for check in sorted(checks, key=lambda check: check.created_at):
        by_judge[check.rubric, check.fingerprint].append(check)
    for (rubric_id, fingerprint), own_checks in by_judge.items():
        own = [past for past in decisions if past.judge.fingerprint == fingerprint and past.counts]
        by_wording = {decision.rubric.sha256: decision for decision in own}
        by_id = next((decision for decision in own if decision.rubric.id == rubric_id), None)
        revoking = _revoking_check(own_checks, max((d.policy.agreement for d in own), default=0.9))
        for number, check in enumerate(own_checks):
            if (certificate := by_wording.get(check.rubric_sha256, by_id)) is None:
                continue
            at, wording_key = check.created_at, certificate.rubric.wording_key
            entry = Entry(rubric=rubric_id, wording_key=wording_key, applies_to=None)
            entry.session = SessionRef("", check.session or "", at)
            if number == revoking:
                entry.decisions = [_revocation(certificate, own_checks[: number + 1])]
            _add_evidence(entry, check.evidence, "spot-check", fingerprint, at)
            yield _step(at, entry)


def _revocation(certificate: Decision, checks: Sequence[SpotCheck]) -> Decision:
    """Its own items are those of the last checks, back to where the judge began to fall."""
    at = checks[-1].created_at
    runs = [[row for check in checks[n:] for row in check.evidence] for n in range(len(checks))]
    worst = min(runs, key=lambda rows: min(spare(Counter((r.human, r.judge) for r in rows))))
    reasons = [f"It was revoked on {at:%Y-%m-%d}, by its spot checks."]
    texts = list(dict.fromkeys(map(_text, worst)))
    return replace(certificate, outcome="revoked", reasons=reasons, at=at, texts=texts)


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
    step = decode(encode(step), type=Step)  # a copy, since a file's steps are read once and shared
    for entry in step.entries:
        lists = [entry.opened, *(decision.texts or [] for decision in entry.decisions)]
        lists += [texts for batch in entry.labels for texts in batch.texts.values()]
        lists += [texts for batch in entry.verdicts for texts in batch.texts.values()]
        for texts in lists:
            texts[:] = [text_keys.get(text, text) for text in texts]
    return step
