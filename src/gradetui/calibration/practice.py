"""`calibrate --practice`: score a judge on the opened labels alone. It decides nothing."""

from collections.abc import Sequence

from msgspec import Struct

from gradetui.calibration.calibrate import checked_judge
from gradetui.calibration.next_step import open_step, rubric_step, verdicts_step
from gradetui.calibration.report import score_lines
from gradetui.calibration.rubric_state import JudgeState, RubricState, Scores, right_alone
from gradetui.errors import Exit
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.sessions import open_sessions
from gradetui.ledger.statistics import Counts, Metrics, count, measure
from gradetui.model.chat.plain import plain_text
from gradetui.model.chat.replies import assistant_text
from gradetui.model.exact_tests import mcnemar
from gradetui.model.labels import PassFail
from gradetui.model.text import chance, one_line, plural
from gradetui.model.verdicts import Verdict
from gradetui.store.rubrics import pick_rubric, rubric_copies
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
    sessions: Sequence[str], rubric: str | None, name: str | None, as_json: bool
) -> CommandResult:
    with open_sessions(sessions) as opened:
        wanted = pick_rubric(opened[0], rubric)
        facts = JudgeFacts.of(checked_judge(opened, wanted, name))
        state = RubricState(rubric_copies(opened, wanted.rubric))
        judge = JudgeState(state, facts)
        scores = judge.on_opened()
        counts = count(scores.values()) if scores else None
        unjudged = state.opened.keys() - state.evidence.verdicts(facts.fingerprint).keys()
        result = Practice(
            rubric=state.rubric.id,
            judge=facts.name,
            fingerprint=facts.fingerprint,
            agreement_needed=state.rubric.calibration.agreement,
            opened=len(state.opened),
            without_verdict=len(unjudged - state.evidence.examples.keys()),
            counts=counts,
            metrics=measure(counts) if counts else None,
            change=_change(judge, scores),
            next=_next_step(judge, bool(scores)),
        )
    code = Exit.DONE if counts else Exit.NOT_KNOWN
    return CommandResult(result, _lines(result), result.next, as_json, code)


def _next_step(judge: JudgeState, is_scored: bool) -> NextStep:
    if is_scored or not (judge.state.opened or judge.state.sealed):
        return rubric_step(judge.state, judge, in_review=True)
    if judge.state.opened:
        return verdicts_step(judge, "Get its verdicts on the opened labels first.")
    return open_step(judge, "No label has been opened, so there is nothing to practise on.")


def _change(judge: JudgeState, now: Scores) -> RevisionChange | None:
    """Since its own last revision, or else since the judge before it."""
    state, revisions = judge.state, judge.state.revisions
    place = [other.fingerprint for other in revisions].index(judge.fingerprint)
    others = [other for other in revisions if other.fingerprint != judge.fingerprint]
    own = [other for other in others if other.facts.name == judge.name]
    for earlier in reversed([*revisions[:place], *own]):
        before = earlier.on_opened()
        if shared := len(now.keys() & before.keys()):
            mended = [_flip(state, text, before, now) for text in right_alone(now, before)]
            broke = [_flip(state, text, before, now) for text in right_alone(before, now)]
            p = mcnemar(len(mended), len(broke))
            return RevisionChange(earlier.name, shared, mended, broke, p)
    return None


def _flip(state: RubricState, text: str, before: Scores, now: Scores) -> Flip:
    item = state.item(text)
    start = one_line(assistant_text(item.output) or plain_text(item.output))
    return Flip(item.id, now[text].label, before[text].verdict, now[text].verdict, start)


def _lines(result: Practice) -> list[Line]:
    subject = styled(f"{result.judge} on {result.rubric}", "strong")
    lines: list[Line] = [[styled("PRACTICE", "unsure"), "  ", subject]]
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
    kind = styled(title.ljust(6), tone)
    lines = table(
        [kind, one_line(flip.id, 24), f"people {flip.label}", one_line(flip.output, 30)]
        for flip in flips[:_MOST_LISTED]
    )
    more = len(flips) - _MOST_LISTED
    return [*lines, f"  and {more:,} more in --json"] if more > 0 else lines
