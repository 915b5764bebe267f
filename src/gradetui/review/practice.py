"""`calibrate --practice`: scoring a judge on the opened labels alone."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.next_step import NextStep, get_verdicts, open_step, refuse_changed_files
from gradetui.calibration.report import score_lines
from gradetui.errors import Exit
from gradetui.ledger.pooling import open_sessions, pick_sources
from gradetui.ledger.record import Evidence
from gradetui.ledger.statistics import Counts, Metrics
from gradetui.ledger.summary import score_of
from gradetui.model.chat import assistant_text, plain_text
from gradetui.model.exact_tests import mcnemar
from gradetui.model.labels import PassFail
from gradetui.model.text import one_line, plural
from gradetui.model.verdicts import Verdict
from gradetui.review.comparison import EvidencePair, flipped, paired
from gradetui.review.review import JudgeRevision, Review, step_for
from gradetui.review.wording import basis_words, chance
from gradetui.store.items import item_by_key
from gradetui.ui.output import CommandResult
from gradetui.ui.terminal import Line, Tone, paragraph, styled, table

# `calibrate --practice`: score a judge on the opened labels alone. It decides nothing.


class Flip(Struct):
    id: str
    label: PassFail
    was: Verdict
    now: Verdict
    output: str  # its start


class RevisionChange(Struct):
    """On the opened labels that both revisions have judged."""

    since: str
    n: int
    mended: list[Flip]
    broke: list[Flip]
    p: float  # exact McNemar


class Practice(Struct, kw_only=True):
    practice: bool = True
    rubric: str
    judge: str
    fingerprint: str
    agreement_needed: float
    opened: int
    without_verdict: int
    counts: Counts | None
    metrics: Metrics | None
    change: RevisionChange | None
    next: NextStep


def practise(
    *sessions: str | Path, rubric: str | None = None, judge: str | None = None
) -> Practice:
    with open_sessions(sessions) as opened:
        sources, picked = pick_sources(opened, rubric, judge)
        refuse_changed_files(sources, picked.judge)
        reviews = [Review(session_rubric) for session, session_rubric, _ in sources]
        fingerprint = picked.judge.fingerprint
        home, revision = next(
            (review, found)
            for review in reviews
            for found in review.revisions
            if (found.fingerprint, found.name) == (fingerprint, picked.judge.name)
        )
        rows = _on_opened(reviews, fingerprint)
        score = score_of(rows, "practice")
        askable = {
            content_hash
            for review in reviews
            for content_hash in review.opened.keys() - review.examples()
            if not review.wrote(revision, content_hash)
        }
        return Practice(
            rubric=home.session_rubric.rubric.id,
            judge=revision.name,
            fingerprint=fingerprint,
            agreement_needed=home.session_rubric.rubric.calibration.agreement,
            opened=len({content_hash for review in reviews for content_hash in review.opened}),
            without_verdict=len(askable) - len(rows),
            counts=score.counts if score else None,
            metrics=score.metrics if score else None,
            change=_change(reviews, _earlier_judges(home, revision), rows) if rows else None,
            next=_next_step(home, revision, bool(rows)),
        )


def _next_step(review: Review, judge: JudgeRevision, scored: bool) -> NextStep:
    if scored:
        return step_for(review, judge)
    if review.opened:
        why = "Get its verdicts on the opened labels first."
        return get_verdicts(review.session_rubric, judge.stored_judge.judge, why)
    why = "No label has been opened, so there is nothing to practise on."
    return open_step(review.session_rubric, why)


def _on_opened(reviews: Sequence[Review], fingerprint: str) -> list[Evidence]:
    rows: dict[str, Evidence] = {}
    for review in reviews:
        if judge := next((j for j in review.revisions if j.fingerprint == fingerprint), None):
            rows = {row.item: row for row in review.on_opened(judge)} | rows
    return list(rows.values())


def _earlier_judges(review: Review, judge: JudgeRevision) -> list[JudgeRevision]:
    """Its own revisions, then older judges of other names that have a score. The latest first."""
    others = [other for other in review.revisions[::-1] if other.fingerprint != judge.fingerprint]
    own = [other for other in others if other.stored_judge.judge.name == judge.name]
    return own + [
        o for o in others if o.stored_judge.key < judge.stored_judge.key and review.is_scored(o)
    ]


def _change(
    reviews: Sequence[Review], earlier_judges: list[JudgeRevision], rows: list[Evidence]
) -> RevisionChange | None:
    def flip(pair: EvidencePair) -> Flip:
        now, was = pair
        review = next(review for review in reviews if now.item in review.opened)
        item = item_by_key(review.session, review.cards[now.item].item)
        start = one_line(assistant_text(item.output) or plain_text(item.output))
        return Flip(item.id, now.human, was.judge, now.judge, start)

    for earlier in earlier_judges:
        if pairs := paired(rows, _on_opened(reviews, earlier.fingerprint)):
            mended, broke = ([*map(flip, side)] for side in flipped(pairs))
            return RevisionChange(
                earlier.name, len(pairs), mended, broke, mcnemar(len(mended), len(broke))
            )
    return None


# What `calibrate --practice` prints.

_MOST_LISTED = 20


def show_practice(
    sessions: tuple[str, ...], rubric: str | None, judge: str | None, as_json: bool
) -> CommandResult:
    result = practise(*sessions, rubric=rubric, judge=judge)
    code = Exit.DONE if result.counts else Exit.NOT_KNOWN
    return CommandResult(result, _lines(result), str(result.next), as_json, code)


def _lines(result: Practice) -> list[Line]:
    lines: list[Line] = [
        [styled("PRACTICE", "unsure"), "  ", styled(f"{result.judge} on {result.rubric}", "strong")]
    ]
    if result.counts and result.metrics:
        lines += paragraph(f"{basis_words('practice', result.counts.n)} No record is written.")
        lines += ["", *score_lines(result.counts, result.metrics, result.agreement_needed), ""]
    if result.change:
        lines += [*_change_lines(result.change), ""]
    if result.without_verdict:
        lines.append(f"It has no verdict for {plural(result.without_verdict, 'opened label')}.")
    return [*lines, *paragraph(result.next.why)]


def _change_lines(change: RevisionChange) -> list[Line]:
    lines = paragraph(
        f"Since {change.since} it has mended {len(change.mended):,} and broken "
        f"{len(change.broke):,} of {plural(change.n, 'item')}; exact McNemar {chance(change.p)}."
    )
    return lines + _listed("broke", "bad", change.broke) + _listed("mended", "good", change.mended)


def _listed(title: str, tone: Tone, flips: list[Flip]) -> list[Line]:
    lines = table(
        [
            styled(title.ljust(6), tone),
            one_line(flip.id, 24),
            f"people {flip.label}",
            styled(one_line(flip.output, 30), "dim"),
        ]
        for flip in flips[:_MOST_LISTED]
    )
    more = len(flips) - _MOST_LISTED
    return [*lines, f"  and {more:,} more in --json"] if more > 0 else lines
