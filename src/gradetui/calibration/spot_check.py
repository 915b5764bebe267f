"""`spot-check`: a person grades a few of a run's judged outputs, to keep a certificate honest."""

from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from gradetui.calibration.report import budget_words
from gradetui.errors import Exit, InputError
from gradetui.labelling.commands import command_to_carry_on, show_screen
from gradetui.labelling.grading import Grading, checked_name, open_for_grading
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
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.session_steps import example_texts
from gradetui.ledger.sessions import catch_up
from gradetui.ledger.standing import Standing, is_own_output, standing
from gradetui.model.labels import reviewer_key
from gradetui.model.text import plural
from gradetui.store.session import Session, to_json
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
_VERDICT = "SELECT verdict FROM verdicts WHERE judge = :judge AND repeat = 1"
_TESTABLE = f"""EXISTS ({_VERDICT} AND verdicts.item = cards.item)
    AND text NOT IN (SELECT value FROM json_each(:examples)) AND NOT EXISTS (
        SELECT 1 FROM items WHERE key = item AND model IN (SELECT value FROM json_each(:own)))"""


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
    budget: str | None  # those two, in words


class SpotCheckResult(Struct):
    finished: bool
    judges: list[CheckedJudge]


class _RunSample:
    """The outputs of a run that could score one certified judge, in the seeded order."""

    def __init__(self, judged: JudgedCards, certificate: Standing, size: int) -> None:
        self.judged, self._judge, self._size = judged, certificate.judge, size
        source, decision = judged.source, certificate.decision
        self._run, self._rubric = source.session.settings, source.rubric
        answered_by = decision.scope.answered_by if decision else None
        models = source.rows("SELECT DISTINCT model FROM items WHERE model NOT NULL")
        own = [model for (model,) in models if is_own_output(self._judge, model, answered_by)]
        self._values: dict[str, Any] = {
            "judge": judged.judge.key,
            "examples": to_json(list(example_texts(self._rubric))),
            "own": to_json(own),
        }
        if not source.where(f"{_TESTABLE} LIMIT 1", **self._values):
            raise InputError(
                f"it has no verdict of '{self._judge.name}' that a spot check could test.",
                "Get verdicts with `gradetui judge`, on outputs that its own model did not write.",
                file=source.session.path,
            )

    def unchecked(self, ledger: Ledger, reviewer: str | None) -> list[SessionCard]:
        """An unsure answer brings another.

        Texts that have a label already come last, and only where this would be another look.
        """
        labels, me = ledger.of(self._rubric).labels, reviewer and reviewer_key(reviewer)
        wanted = max(0, self._size - len(self._checked(ledger)))
        labelled = [text for text, label in labels.items() if label.final is not None]
        if len(fresh := self._cards("NOT IN", labelled, wanted)) == wanted:
            return fresh
        again = (
            text
            for text in labelled
            if all(vote.queue != "spot-check" for vote in labels[text].votes)
            and (not me or labels[text].may_look_again(me, date.today()))
        )
        return fresh + self._cards("IN", again, wanted - len(fresh))

    def _cards(self, relation: str, texts: Iterable[str], most: int = -1) -> list[SessionCard]:
        """The first that are `IN` or `NOT IN` these texts."""
        among = f"text {relation} (SELECT value FROM json_each(:texts))"
        query = f"{among} AND {_TESTABLE} ORDER BY place LIMIT {most}"
        return self.judged.source.where(query, texts=to_json(list(texts)), **self._values)

    def _verdict(self, card: SessionCard) -> str:
        [(verdict,)] = card.source.rows(f"{_VERDICT} AND item = {card.item}", **self._values)
        return str(verdict)

    def outcome(self, ledger: Ledger) -> CheckedJudge:
        evidence, checked = ledger.of(self._rubric), self._checked(ledger)
        now = standing(evidence, self._judge)
        return CheckedJudge(
            rubric=self._rubric.id,
            judge=self._judge.name,
            checked=len(checked),
            agree=sum(evidence.labels[card.text].final == self._verdict(card) for card in checked),
            by=sorted({reviewer for reviewers in checked.values() for reviewer in reviewers}),
            counts_today=now.counts_today,
            reasons=now.reasons,
            misses_in_hand=now.misses_in_hand,
            missed_fails_in_hand=now.missed_fails_in_hand,
            budget=budget_words(now),
        )

    def _checked(self, ledger: Ledger) -> dict[SessionCard, list[str]]:
        """Who has passed or failed each output in a spot check of this run."""
        labels, made = ledger.of(self._rubric).labels, date.fromtimestamp(self._run.created_at)
        checked: dict[SessionCard, list[str]] = {}
        for card in self._cards("IN", labels):
            for vote in labels[card.text].votes:
                # An answer that was merged with no session belongs to none.
                is_of_run = vote.session.uuid in ("", self._run.uuid) and vote.day >= made
                if is_of_run and vote.queue == "spot-check" and vote.label != "unsure":
                    checked.setdefault(card, []).append(vote.reviewer)
        return checked


class SpotCheck:
    """Of each certified judge in the first session. The others lend texts for second looks."""

    def __init__(
        self,
        sessions: Sequence[Session],
        rubric: str | None = None,
        judge: str | None = None,
        size: int = SPOT_CHECK_SIZE,
    ) -> None:
        self._sessions, run = sessions, sessions[0]
        run.refuse_if_pack()
        self.sources, ledger = rubric_sources(sessions, rubric), catch_up(*sessions)
        self._samples, reasons = [], []
        for judged in judged_rubrics([each for each in self.sources if each.session is run], judge):
            now = standing(ledger.of(judged.source.rubric), JudgeFacts.of(judged.judge.judge))
            reasons += now.reasons
            if now.state not in ("undecided", "rejected"):  # labels may yet renew or restore it
                self._samples.append(_RunSample(judged, now, size))
        if not self._samples:
            raise InputError(
                " ".join(["there is no certificate to spot-check.", *reasons]),
                "Certify the judge first with `gradetui calibrate`.",
            )

    def to_grade(self, reviewer: str | None) -> list[SessionCard]:
        """The outputs still to check, with the second looks that are due shuffled among them."""
        ledger, judged = catch_up(*self._sessions), [sample.judged for sample in self._samples]
        cards = second_look_cards(self.sources, judged, ledger, reviewer)
        cards += [card for sample in self._samples for card in sample.unchecked(ledger, reviewer)]
        by_key = {card.key: card for card in cards}
        return [by_key[key] for key in shuffled(by_key, self._sessions[0].settings.seed, "spot")]

    def result(self, reviewer: str | None) -> SpotCheckResult:
        ledger = catch_up(*self._sessions)
        finished = not any(sample.unchecked(ledger, reviewer) for sample in self._samples)
        return SpotCheckResult(finished, [sample.outcome(ledger) for sample in self._samples])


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
        if not has_terminal() and check.result(reviewer).finished:
            cards = []  # only second looks are due, and they can wait
        while cards:
            grading = Grading(check.sources, reviewer, "spot-check", check.to_grade)
            sitting = show_screen(grading, "Or add --out FILE.html, to send it as a page.")
            reviewer = sitting.reviewer if sitting else None
            is_done = sitting and sitting.given and not sitting.left
            cards = check.to_grade(reviewer) if is_done else []
        result = check.result(reviewer)
    lines = [line for outcome in result.judges for line in _outcome_lines(outcome)]
    lines += [f"{out} was not written, as nothing is left to check. Raise --count."] if out else []
    step: str | SessionNext = SessionNext(sessions[0], sessions[1:], rubric, judge)
    code = Exit.DONE if result.finished else Exit.NOT_KNOWN
    if not all(outcome.counts_today for outcome in result.judges):
        code = Exit.FAILED
    elif not result.finished:
        lines = ["The spot check is not finished. Your answers so far are saved, and count."]
        step = command_to_carry_on(reviewer)
    return CommandResult(result, lines, step, as_json, code)


def _outcome_lines(outcome: CheckedJudge) -> list[Line]:
    told = f"It agreed on {outcome.agree:,} of {plural(outcome.checked, 'output')} of this run."
    if not outcome.checked:
        told = "No output of this run has a new pass or fail."
    badge, then = styled("✓ STILL COUNTS", "good"), outcome.budget or ""
    if not outcome.counts_today:
        badge, then = styled("✗ NO LONGER COUNTS", "bad"), " ".join(outcome.reasons)
    return [[badge, f"  {outcome.judge} on {outcome.rubric}"], *paragraph(f"{told} {then}")]
