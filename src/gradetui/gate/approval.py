"""Whether an approval covers the criteria as they are now."""

from collections.abc import Sequence
from datetime import date, timedelta

from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import Approval, Criteria, Criterion
from gradetui.gate.decision import CriteriaFacts
from gradetui.gate.kept_decisions import KeptDecision, Terms
from gradetui.model.hashing import digest

CHANGED_UNDER_VERSION = "The criteria have changed under their version, so they are unapproved."
_TIME_ZONES = timedelta(days=1)


def approval_hash(version: str, terms: Terms, cases: CaseMarks | None, no_baseline: bool) -> str:
    """What `approve` signs: the version, every bar, the pinned cases and `baseline: none`."""
    pinned = cases and [cases.original, cases.repeats, cases.repeats_stated, cases.files]
    return digest([version, terms, pinned, no_baseline])[:16]


class ApprovalCheck:
    """Says why a criterion is unapproved. `kept` is oldest first."""

    def __init__(
        self,
        criteria: Criteria,
        facts: CriteriaFacts,
        terms: Terms,
        cases: CaseMarks | None,
        kept: Sequence[KeptDecision],
        today: date,
    ) -> None:
        self._criteria, self._facts, self._kept, self._today = criteria, facts, kept, today
        # Naming a baseline after the first release only raises the bar, so the approval stands.
        self._hashes = {
            approval_hash(facts.version, terms, cases, no_baseline)
            for no_baseline in (True, criteria.is_first_release)
        }

    def problem(self, criterion: Criterion) -> str | None:
        if self._facts.changed:
            return CHANGED_UNDER_VERSION
        approval = self._criteria.approval_of(criterion)
        if approval is None:
            return "Nobody has approved it."
        version = approval.version or self._first_version(approval)
        if version not in (None, self._facts.version):
            return f"Its approval is for version {version}, and this is {self._facts.version}."
        if approval.date > self._today + _TIME_ZONES:
            return f"Its approval is dated {approval.date}, which is in the future."
        for signed in (approval, self._criteria.approved):
            if signed and signed.sha256 and signed.sha256 not in self._hashes:
                return f"The criteria have changed since {signed.by} approved them."
        if not approval.sha256 and (first := self._first_version(approval)) not in (None, version):
            return f"Its approval was given for version {first}, and this is {version}."
        return None

    def _first_version(self, approval: Approval) -> str | None:
        """The version under which a decision was first kept with this sign-off."""
        for decision in self._kept:
            given = [one.approved for one in decision.criteria if one.approved]
            if _sign_off(approval) in map(_sign_off, given):
                return decision.criteria_file.version
        return None


def _sign_off(approval: Approval) -> tuple[str, date, str | None]:
    return approval.by, approval.date, approval.reference
