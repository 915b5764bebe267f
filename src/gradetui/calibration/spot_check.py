"""`spot-check`: a person grades a few judged outputs, to keep a certificate honest."""

from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.certificates import Certificates
from gradetui.calibration.next_step import gate_words
from gradetui.errors import Exit, InputError
from gradetui.labelling.grading import chosen_grading, open_for_grading
from gradetui.labelling.pack_commands import packed_lines, spot_check_options
from gradetui.labelling.packing import pack_spot_check
from gradetui.labelling.queue import RubricCards
from gradetui.labelling.sent_sheets import SpotCheckAsked
from gradetui.ledger.pooling import text_keys
from gradetui.ledger.record import Evidence
from gradetui.ledger.record_file import spot_check_path, write_spot_check
from gradetui.ledger.spot_checks import (
    SPOT_CHECK_FORMAT,
    SPOT_CHECK_SIZE,
    SpotCheck,
    SpotCheckTally,
    run_hash,
    tally,
)
from gradetui.model.consensus import final_labels
from gradetui.model.project import CALIBRATIONS
from gradetui.model.text import command_line, plural, share
from gradetui.model.verdicts import Verdict, same_model
from gradetui.store.cards import cards_in_order
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import pick_judge, timed_verdicts
from gradetui.ui.options import (
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    session_argument,
)
from gradetui.ui.output import CommandResult, require_terminal, reviewer_option
from gradetui.ui.terminal import Line, paragraph, styled

# `spot-check`: a person grades a few of a run's judged outputs, to keep a certificate honest.


class SpotCheckResult(Struct):
    path: Path
    check: SpotCheck
    tally: SpotCheckTally  # over every run so far


class SpotChecking:
    """Ask `to_grade` for content hashes until it gives none, and then `conclude`."""

    def __init__(
        self,
        session: Session,
        rubric: str | None = None,
        judge: str | None = None,
        size: int = SPOT_CHECK_SIZE,
    ) -> None:
        self._session, self._size, self._folder = session, size, session.project / CALIBRATIONS
        self.session_rubric = pick_rubric(session, rubric)
        stored_judge = pick_judge(self.session_rubric, judge)
        self._judge = stored_judge.judge
        certificates = Certificates(self._folder, [session])
        verification = certificates.check(self.session_rubric.rubric, self._judge)
        cards = cards_in_order(self.session_rubric)
        self._run = run_hash(card.content_hash for card in cards)
        history = certificates.history.of(self.session_rubric.rubric)
        self._checks = history.spot_checks_of(self._judge.fingerprint)
        self._done = next((check for check in self._checks if check.run == self._run), None)
        if verification.record is None or not (verification.valid or self._done):
            raise InputError(
                f"there is no certificate to spot-check. {' '.join(verification.reasons)}",
                "Certify the judge first with `gradetui calibrate`.",
            )
        self._bar = history.spot_check_bar(self._judge.fingerprint)
        verdicts = timed_verdicts(session, stored_judge)
        examples = self.session_rubric.rubric.example_hashes()
        own_names = (self._judge.model, verification.record.answered_by)
        judged = [
            card
            for card in cards
            if card.item in verdicts
            and card.content_hash not in examples
            and not any(same_model(card.model, name) for name in own_names)
        ]
        # Outputs that people have graded before say nothing new, so they come last.
        known = {row.item for row in verification.record.evidence}
        known.update(row.item for check in self._checks for row in check.evidence)
        judged.sort(key=lambda card: card.content_hash in known)
        self._verdicts: dict[str, Verdict] = {c.content_hash: verdicts[c.item][0] for c in judged}

    def to_grade(self) -> list[str]:
        """The whole selection while any of it lacks an answer. An unsure item adds another."""
        if self._done:
            return []
        asked, _, unanswered = self._selection()
        return asked if unanswered else []

    def conclude(self) -> SpotCheckResult:
        """Keep the result. A run has one for each judge, and it is never rewritten."""
        if self._done is None:
            self._done = self._result()
            write_spot_check(self._done, self._folder)
            self._checks.append(self._done)
        path = spot_check_path(self._done, self._folder)
        return SpotCheckResult(path, self._done, tally(self._checks, self._bar))

    def _selection(self) -> tuple[list[str], list[Evidence], int]:
        consensus = final_labels(current_answers(self.session_rubric, ["spot-check"]))
        evidence: list[Evidence] = []
        asked, unanswered = [], 0
        for content_hash, verdict in self._verdicts.items():
            if len(evidence) + unanswered == self._size:
                break
            asked.append(content_hash)
            if final := consensus.final.get(content_hash):
                evidence.append(Evidence(content_hash, final.label, verdict, final.blind))
            elif content_hash not in consensus.unsure and content_hash not in consensus.conflicts:
                unanswered += 1
        return asked, evidence, unanswered

    def _result(self) -> SpotCheck:
        asked, evidence, unanswered = self._selection()
        if unanswered or not evidence:
            raise InputError(
                "the spot check has no result: no judged output has a pass or fail from a person.",
                "Get verdicts with `gradetui judge`, and grade the items that it shows.",
                file=self._session.path,
            )
        answers = current_answers(self.session_rubric, ["spot-check"])
        keys = text_keys(self.session_rubric)
        return SpotCheck(
            format=SPOT_CHECK_FORMAT,
            rubric=self.session_rubric.rubric.id,
            rubric_sha256=self.session_rubric.rubric.sha256,
            judge=self._judge.name,
            fingerprint=self._judge.fingerprint,
            run=self._run,
            by=sorted({answer.reviewer for answer in answers}),
            created_at=datetime.now(UTC),
            unsure=len(asked) - len(evidence),
            evidence=[replace(row, text_key=keys.get(row.item)) for row in evidence],
            session=self._session.name,
        )


@click.command("spot-check")
@session_argument
@reviewer_option
@rubric_id_option
@judge_name_option
@click.option(
    "--count",
    type=click.IntRange(min=SPOT_CHECK_SIZE),
    default=SPOT_CHECK_SIZE,
    show_default=True,
    help="How many outputs to grade.",
)
@click.option(
    "--out", type=OUT, metavar="FILE.xlsx", help="Send it out in a workbook, for `merge`."
)
@json_option
def spot_check_command(
    session: str,
    reviewer: str | None,
    rubric: str | None,
    judge: str | None,
    count: int,
    out: Path | None,
    as_json: bool,
) -> CommandResult:
    """Grade a few random judged outputs of this run, blind.

    Results go under calibrations/spot-checks/ and add up across runs. The certificate stops
    counting once they show that agreement has fallen under the bar. Exits 1 if it has, and 3 if
    you leave before the end.

    \b
    Example:
      gradetui spot-check week-7 --reviewer Ana
      gradetui spot-check week-7 --reviewer Ana --out ana.xlsx
    """
    with open_for_grading(session) as opened:
        checking = SpotChecking(opened, rubric, judge, count)
        while content_hashes := checking.to_grade():
            if out:
                if reviewer is None:
                    raise InputError("a workbook is for one person.", "Add --reviewer NAME.")
                asked = SpotCheckAsked(judge, count)
                packed = pack_spot_check(
                    checking.session_rubric, content_hashes, asked, reviewer, out
                )
                step = f"when it is back, {command_line('merge', session, out)}"
                return CommandResult(packed, packed_lines(packed), step, as_json)
            source = RubricCards(checking.session_rubric)
            done = {
                one.content_hash for one in current_answers(source.session_rubric, ["spot-check"])
            }
            asked_now = set(content_hashes) - done
            cards = [card for card in source.in_order() if card.content_hash in asked_now]
            grading = chosen_grading([source], "spot-check", lambda _, cards=cards: cards, reviewer)  # type: ignore[misc]
            require_terminal("Or add --out FILE.xlsx, to send it out in a workbook.")
            from gradetui.labelling.screens import run_grading

            summary = run_grading(grading)
            reviewer = summary.reviewer
            if checking.to_grade() == content_hashes or summary.left:
                words = spot_check_options(rubric, judge, count)
                if reviewer:
                    words = ["--reviewer", reviewer, *words]
                lines = ["The spot check is not finished. Your answers so far are saved."]
                again = command_line("spot-check", session, *words)
                return CommandResult({"finished": False}, lines, again, as_json, Exit.NOT_KNOWN)
        result = checking.conclude()
        revoked = result.tally.revoked
        step = command_line("label", session) if revoked else command_line(*gate_words(opened))
    return CommandResult(
        result, _spot_check_lines(result), step, as_json, Exit.FAILED if revoked else Exit.DONE
    )


def _spot_check_lines(result: SpotCheckResult) -> list[Line]:
    check, so_far = result.check, result.tally
    badge = (
        styled("✗ NO LONGER COUNTS", "bad") if so_far.revoked else styled("✓ STILL COUNTS", "good")
    )
    agree = sum(row.human == row.judge for row in check.evidence)
    return [
        [badge, f"  The certificate of {check.judge} on {check.rubric}"],
        *paragraph(so_far.revoked or "Nothing shows that its agreement has fallen."),
        "",
        f"  This run  {share(agree, len(check.evidence))}",
        f"  In all    {share(so_far.agree, so_far.n)} in {plural(so_far.checks, 'spot check')}",
        f"  Result    {result.path}",
    ]
