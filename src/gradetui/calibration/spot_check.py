"""`spot-check`: a person grades a few of a run's judged outputs, to keep a certificate honest."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import click
from msgspec import Struct

from gradetui.errors import Exit, InputError
from gradetui.labelling.commands import given_options, show_screen
from gradetui.labelling.grading import checked_name, chosen_grading, open_for_grading
from gradetui.labelling.packs.commands import packed_result
from gradetui.labelling.packs.sending import send
from gradetui.labelling.packs.writing import check_pack_name
from gradetui.labelling.queue import SessionCard
from gradetui.labelling.selection import (
    JudgedCards,
    judged_rubrics,
    rubric_sources,
    second_look_cards,
    shuffled,
)
from gradetui.ledger.labels import TextLabel
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.sessions import catch_up
from gradetui.ledger.standing import Standing, standing
from gradetui.model.text import command_line, plural
from gradetui.model.verdicts import Verdict, same_model
from gradetui.store.cards import cards_in_order
from gradetui.store.session import Session
from gradetui.store.verdicts import timed_verdicts
from gradetui.ui.options import (
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    sessions_argument,
)
from gradetui.ui.output import CommandResult, SessionNext, has_terminal, reviewer_option
from gradetui.ui.terminal import Line, paragraph, styled

SPOT_CHECK_SIZE = 10


class CheckedJudge(Struct):
    rubric: str
    judge: str
    checked: int  # outputs of this run
    agree: int
    by: list[str]
    counts_today: bool
    reasons: list[str]  # why it does not
    misses_in_hand: int | None
    missed_fails_in_hand: int | None


class SpotCheckResult(Struct):
    finished: bool
    judges: list[CheckedJudge]


class SpotCheck:
    """Of each certified judge in the first session. The others lend texts for second looks."""

    def __init__(
        self,
        sessions: Sequence[Session],
        rubric: str | None = None,
        judge: str | None = None,
        size: int = SPOT_CHECK_SIZE,
    ) -> None:
        self._sessions, self._run, self._size = sessions, sessions[0], size
        self._run.refuse_if_pack()
        self.sources = rubric_sources(sessions, rubric)
        self._ledger = catch_up(*sessions)
        judged = judged_rubrics([one for one in self.sources if one.session is self._run], judge)
        self._judged = [
            one for one in judged if self._standing(one).state not in ("undecided", "rejected")
        ]
        if not self._judged:
            reasons = " ".join(self._standing(judged[0]).reasons)
            remedy = "Certify the judge first with `gradetui calibrate`."
            raise InputError(f"there is no certificate to spot-check. {reasons}", remedy)

    def to_grade(self, reviewer: str | None) -> list[SessionCard]:
        """The outputs still to check, with the second looks that are due shuffled among them."""
        self._ledger = catch_up(*self._sessions)
        cards = second_look_cards(self.sources, self._judged, self._ledger, reviewer)
        for judged in self._judged:
            cards += self._unchecked(judged)
        by_key = {card.key: card for card in cards}
        return [by_key[key] for key in shuffled(by_key, self._run.settings.seed, "spot")]

    def result(self) -> SpotCheckResult:
        self._ledger = catch_up(*self._sessions)
        finished = not any(map(self._unchecked, self._judged))
        return SpotCheckResult(finished, [*map(self._outcome, self._judged)])

    def _standing(self, judged: JudgedCards) -> Standing:
        return standing(self._ledger.of(judged.source.rubric), JudgeFacts.of(judged.judge.judge))

    def _verdicts(self, judged: JudgedCards) -> dict[SessionCard, Verdict]:
        """On the outputs that could score the judge, in the seeded order."""
        source, decision = judged.source, self._standing(judged).decision
        verdicts = timed_verdicts(self._run, judged.judge)
        own_models = (judged.judge.judge.model, decision.scope.answered_by if decision else None)
        barred = source.rubric.example_hashes() | {
            card.content_hash
            for card in cards_in_order(source.session_rubric)
            if any(same_model(card.model, name) for name in own_models)
        }
        return {
            card: verdicts[card.item][0]
            for card in source.in_order()
            if card.item in verdicts and card.content_hash not in barred
        }

    def _checkers(self, label: TextLabel | None) -> set[str]:
        """Who has answered this text in a spot check of this run."""
        made = date.fromtimestamp(self._run.settings.created_at)
        return {
            vote.reviewer
            for vote in (label.votes if label else ())
            if vote.queue == "spot-check" and vote.label != "unsure" and vote.day >= made
            if vote.session.uuid in ("", self._run.settings.uuid)
        }

    def _unchecked(self, judged: JudgedCards) -> list[SessionCard]:
        """An unsure answer brings another. Texts that have a label already come last."""
        labels = self._ledger.of(judged.source.rubric).labels
        cards = self._verdicts(judged)
        checked = sum(bool(self._checkers(labels.get(card.text))) for card in cards)
        fresh = [card for card in cards if card.text not in labels or not labels[card.text].final]
        labelled = [
            card
            for card in cards
            if (label := labels.get(card.text)) and label.final in ("pass", "fail")
            if not any(vote.queue == "spot-check" for vote in label.votes)
        ]
        return [*fresh, *labelled][: max(0, self._size - checked)]

    def _outcome(self, judged: JudgedCards) -> CheckedJudge:
        labels, now = self._ledger.of(judged.source.rubric).labels, self._standing(judged)
        checked = [
            (labels[card.text], verdict)
            for card, verdict in self._verdicts(judged).items()
            if self._checkers(labels.get(card.text))
        ]
        return CheckedJudge(
            rubric=judged.source.rubric.id,
            judge=judged.judge.judge.name,
            checked=len(checked),
            agree=sum(label.final == verdict for label, verdict in checked),
            by=sorted({name for label, _ in checked for name in self._checkers(label)}),
            counts_today=now.counts_today,
            reasons=now.reasons,
            misses_in_hand=now.misses_in_hand,
            missed_fails_in_hand=now.missed_fails_in_hand,
        )


@click.command("spot-check")
@sessions_argument
@reviewer_option
@rubric_id_option
@judge_name_option
@click.option(
    "--count",
    type=click.IntRange(min=SPOT_CHECK_SIZE),
    default=SPOT_CHECK_SIZE,
    show_default=True,
    help="How many outputs of the run to grade.",
)
@click.option("--out", type=OUT, metavar="FILE", help="Send it out as a pack: .html, .xlsx or .db.")
@json_option
def spot_check_command(
    sessions: Sequence[str],
    reviewer: str | None,
    rubric: str | None,
    judge: str | None,
    count: int,
    out: Path | None,
    as_json: bool,
) -> CommandResult:
    """Grade a few random judged outputs of a run, blind.

    The first session is the run. Second looks that are due are mixed in, from it and from the
    other sessions named. Each answer counts at once toward the judge's budget. Exits 1 if the
    judge no longer counts, and 3 if you leave before the end.

    \b
    Example:
      gradetui spot-check week-7 week-6 --reviewer Ana
      gradetui spot-check week-7 --reviewer Ana --out ana.html
    """
    if out:
        if reviewer is None:
            raise InputError("a pack is for one person.", "Add --reviewer NAME.")
        check_pack_name(out)
    with open_for_grading(*sessions) as opened:
        check = SpotCheck(opened, rubric, judge, count)
        cards = check.to_grade(reviewer)
        if cards and out and reviewer:
            packed = send(cards, "spot-check", checked_name(reviewer), out)
            return packed_result(packed, sessions, as_json)
        if check.result().finished and not has_terminal():
            cards = []  # only second looks are due, and they can wait
        while cards:
            grading = chosen_grading(check.sources, "spot-check", check.to_grade, reviewer)
            summary = show_screen(grading, "Or add --out FILE.html, to send it as a page.")
            reviewer = summary.reviewer
            cards = check.to_grade(reviewer) if summary.added and not summary.left else []
        result = check.result()
    lines = [line for outcome in result.judges for line in _outcome_lines(outcome)]
    code = Exit.DONE if result.finished else Exit.NOT_KNOWN
    if not all(outcome.counts_today for outcome in result.judges):
        code = Exit.FAILED
    elif not result.finished:
        more = count if count > SPOT_CHECK_SIZE else None
        options = given_options(reviewer=reviewer, rubric=rubric, judge=judge, count=more)
        lines = ["The spot check is not finished. Your answers so far are saved, and count."]
        again = command_line("spot-check", *sessions, *options)
        return CommandResult(result, lines, again, as_json, code)
    return CommandResult(
        result, lines, SessionNext(sessions[0], sessions[1:], rubric, judge), as_json, code
    )


def _outcome_lines(outcome: CheckedJudge) -> list[Line]:
    badge = styled("✓ STILL COUNTS", "good")
    told = f"It agreed on {outcome.agree:,} of {plural(outcome.checked, 'output')} of this run."
    if not outcome.counts_today:
        badge = styled("✗ NO LONGER COUNTS", "bad")
        told = " ".join([told, *outcome.reasons])
    elif outcome.misses_in_hand is not None and outcome.missed_fails_in_hand is not None:
        told += (
            f" It has {plural(outcome.misses_in_hand, 'miss', 'misses')} in hand, or "
            f"{plural(outcome.missed_fails_in_hand, 'missed failure')}."
        )
    return [[badge, f"  {outcome.judge} on {outcome.rubric}"], *paragraph(told)]
