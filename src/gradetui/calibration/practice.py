"""`calibrate --practice`: score a judge on the opened labels alone. It decides nothing."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.calibrate import pick_common_judge, refuse_changed_files
from gradetui.calibration.next_step import open_step, rubric_step, verdicts_step
from gradetui.calibration.report import score_lines
from gradetui.calibration.rubric_state import JudgeState, RubricState
from gradetui.errors import Exit
from gradetui.ledger.record import Evidence, JudgeFacts, count_evidence
from gradetui.ledger.sessions import open_sessions
from gradetui.ledger.statistics import Counts, Metrics, measure
from gradetui.model.chat import assistant_text, plain_text
from gradetui.model.exact_tests import mcnemar
from gradetui.model.labels import PassFail
from gradetui.model.text import chance, one_line, plural
from gradetui.model.verdicts import Verdict
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import pick_rubric, rubric_copies
from gradetui.store.tallies import item_of
from gradetui.ui.output import CommandResult, NextStep
from gradetui.ui.terminal import Line, Tone, paragraph, styled, table

_MOST_LISTED = 20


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
        wanted = pick_rubric(opened[0], rubric)
        copies, picked = (
            rubric_copies(opened, wanted.rubric),
            pick_common_judge(opened, wanted, judge),
        )
        refuse_changed_files(copies, picked)
        state = RubricState(copies)
        practising = JudgeState(state, JudgeFacts.of(picked))
        rows = practising.on_opened()
        counts = count_evidence(rows.values()) if rows else None
        unjudged = state.opened.keys() - state.evidence.verdicts(picked.fingerprint).keys()
        return Practice(
            rubric=state.rubric.id,
            judge=picked.name,
            fingerprint=picked.fingerprint,
            agreement_needed=state.rubric.calibration.agreement,
            opened=len(state.opened),
            without_verdict=len(unjudged - state.evidence.examples.keys()),
            counts=counts,
            metrics=measure(counts) if counts else None,
            change=_change(practising, rows),
            next=_next_step(practising, bool(rows)),
        )


def _next_step(judge: JudgeState, is_scored: bool) -> NextStep:
    if is_scored or not (judge.state.opened or judge.state.sealed):
        return rubric_step(judge.state, judge, in_review=True)
    if judge.state.opened:
        return verdicts_step(judge.state, judge, "Get its verdicts on the opened labels first.")
    return open_step(judge, "No label has been opened, so there is nothing to practise on.")


def _change(judge: JudgeState, rows: dict[str, Evidence]) -> RevisionChange | None:
    """Since its own last revision, or else since the judge before it."""
    state, revisions = judge.state, judge.state.revisions
    place = [other.facts.fingerprint for other in revisions].index(judge.facts.fingerprint)
    others = [other for other in revisions if other.facts.fingerprint != judge.facts.fingerprint]
    own = [other for other in others if other.facts.name == judge.name]
    for earlier in reversed([*revisions[:place], *own]):
        before = earlier.on_opened()
        if shared := [text for text in rows if text in before]:
            flips = [
                _flip(state, text, before[text].judge, rows[text])
                for text in shared
                if before[text].judge != rows[text].judge
            ]
            mended = [flip for flip in flips if flip.now == flip.label]
            broke = [flip for flip in flips if flip.was == flip.label]
            p = mcnemar(len(mended), len(broke))
            return RevisionChange(earlier.name, len(shared), mended, broke, p)
    return None


def _flip(state: RubricState, text: str, was: Verdict, now: Evidence) -> Flip:
    keys = ((copy, item_of(copy, state.content_hashes[text])) for copy in state.copies)
    item = next(item_by_key(copy.session, key) for copy, key in keys if key)
    start = one_line(assistant_text(item.output) or plain_text(item.output))
    return Flip(item.id, now.human, was, now.judge, start)


def practice_result(
    sessions: Sequence[str], rubric: str | None, judge: str | None, as_json: bool
) -> CommandResult:
    result = practise(*sessions, rubric=rubric, judge=judge)
    code = Exit.DONE if result.counts else Exit.NOT_KNOWN
    return CommandResult(result, _lines(result), result.next, as_json, code)


def _lines(result: Practice) -> list[Line]:
    lines: list[Line] = [
        [styled("PRACTICE", "unsure"), "  ", styled(f"{result.judge} on {result.rubric}", "strong")]
    ]
    if result.counts and result.metrics:
        lines.append(f"On {plural(result.counts.n, 'opened label')}, so it decides nothing.")
        lines += ["", *score_lines(result.counts, result.metrics, result.agreement_needed)]
    if change := result.change:
        lines.append("")
        lines += paragraph(
            f"Since {change.since} it has mended {len(change.mended):,} and broken "
            f"{len(change.broke):,} of {plural(change.n, 'item')}; "
            f"exact McNemar {chance(change.p)}."
        )
        lines += _listed("broke", "bad", change.broke) + _listed("mended", "good", change.mended)
    if result.without_verdict:
        lines += ["", f"It has no verdict for {plural(result.without_verdict, 'opened label')}."]
    return lines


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
