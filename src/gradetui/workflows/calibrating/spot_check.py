"""`spot-check`: a person grades a few of a run's judged outputs, to keep a certificate honest."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.consensus import final_labels
from gradetui.calibration.record import Evidence
from gradetui.calibration.spot_checks import (
    SPOT_CHECK_FORMAT,
    SPOT_CHECK_SIZE,
    SpotCheck,
    SpotCheckTally,
    run_hash,
    tally,
)
from gradetui.errors import InputError
from gradetui.formats.spot_check_file import spot_check_path, write_spot_check
from gradetui.project import CALIBRATIONS
from gradetui.store.cards import cards_in_order
from gradetui.store.labelled_cards import text_keys
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import pick_judge, timed_verdicts
from gradetui.verdicts import Verdict, same_model
from gradetui.workflows.certificates import Certificates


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
        self.stored = pick_rubric(session, rubric)
        stored_judge = pick_judge(session, self.stored, judge)
        self._judge = stored_judge.judge
        certificates = Certificates(self._folder, [session])
        verification = certificates.check(self.stored.rubric, self._judge)
        cards = cards_in_order(session, self.stored)
        self._run = run_hash(card.content_hash for card in cards)
        history = certificates.history.of(self.stored.rubric)
        self._checks = history.spot_checks_of(self._judge.fingerprint)
        self._done = next((check for check in self._checks if check.run == self._run), None)
        if verification.record is None or not (verification.valid or self._done):
            raise InputError(
                f"there is no certificate to spot-check. {' '.join(verification.reasons)}",
                "Certify the judge first with `gradetui calibrate`.",
            )
        self._bar = history.spot_check_bar(self._judge.fingerprint)
        verdicts = timed_verdicts(session, stored_judge)
        examples = self.stored.rubric.example_hashes()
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
        consensus = final_labels(current_answers(self._session, self.stored, ["spot-check"]))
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
        answers = current_answers(self._session, self.stored, ["spot-check"])
        keys = text_keys(self._session, self.stored)
        return SpotCheck(
            format=SPOT_CHECK_FORMAT,
            rubric=self.stored.rubric.id,
            rubric_sha256=self.stored.rubric.sha256,
            judge=self._judge.name,
            fingerprint=self._judge.fingerprint,
            run=self._run,
            by=sorted({answer.reviewer for answer in answers}),
            created_at=datetime.now(UTC),
            unsure=len(asked) - len(evidence),
            evidence=[replace(row, text_key=keys.get(row.item)) for row in evidence],
            session=self._session.name,
        )
