"""Gathering the evidence on one criterion from one run."""

from functools import cached_property

from msgspec.structs import replace

from gradetui.calibration.record import Record
from gradetui.errors import suggest
from gradetui.formats.criteria_file import LoadedCriterion
from gradetui.gate.criteria import exactly
from gradetui.gate.decision import JudgeUsed, Override, RubricUsed, SpotChecks
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import PASSED, Outcome, unknown, worse
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import StoredRubric, active_rubrics, rubric_by_wording
from gradetui.store.session import Session
from gradetui.store.verdicts import all_judges, named_judges
from gradetui.text import command_line
from gradetui.verdicts import Judge
from gradetui.workflows.certificates import Certificates, Verification
from gradetui.workflows.gating import judges
from gradetui.workflows.gating.checking import CheckedOutputs
from gradetui.workflows.gating.judges import own_model_risk
from gradetui.workflows.gating.labels import (
    NO_LABEL,
    HumanLabel,
    human_labels,
    objections_elsewhere,
)
from gradetui.workflows.gating.run import Run

_UNTRUSTED = unknown("the check cannot be used")
_NEARLY_COVERED = "a field of its applies_to is blank, or spelt another way"


class CriterionEvaluator:
    """The checks have been run. Verdicts are read by `evidence`, so they can be fetched first."""

    def __init__(self, loaded: LoadedCriterion, run: Run, certificates: Certificates) -> None:
        self.loaded, self.criterion, self.rubric = loaded, loaded.criterion, loaded.rubric
        self.run, self.certificates = run, certificates
        self.warnings: list[str] = []
        self._discredited: list[JudgeUsed] = []
        self._counted: list[Record] = []
        id = self.criterion.id
        self.rows = [row for row in run.rows if id in row.criteria or id in row.doubted_by]
        self.gaps = [row.gap if id in row.criteria else _NEARLY_COVERED for row in self.rows]
        found = run.checked.get(id, CheckedOutputs())
        self._check_problem = found.problem
        if loaded.check and not found.problem:
            outcomes = iter(found.outcomes)
            self.checked = [_UNTRUSTED if gap else next(outcomes) for gap in self.gaps]
        else:
            self.checked = [_UNTRUSTED if loaded.check else PASSED] * len(self.rows)

    @property
    def session(self) -> Session:
        """A run is always read into one when a criterion has a rubric."""
        assert self.run.source.session is not None
        return self.run.source.session

    def stored(self) -> StoredRubric | None:
        """The session's key for the rubric, with the criteria's own copy of it."""
        found = self.rubric and rubric_by_wording(self.session, self.rubric)
        return StoredRubric(found.key, self.rubric) if found and self.rubric else None

    def _named(self, name: str | None) -> Judge | None:
        stored = self.stored()
        found = named_judges(self.session, stored).get(name or "") if stored else None
        return found.judge if found else None

    @cached_property
    def judge(self) -> Judge | None:
        file = self.loaded.judge_file
        from_file = file.identity(self.rubric) if file and self.rubric else None
        return self._named(self.loaded.judge_name) or from_file

    @cached_property
    def heuristic(self) -> Judge | None:
        """The check as a judge, where it has to be certified like one."""
        check = self.loaded.check
        if not (check and check.check.heuristic):
            return None
        if check.check.metric:
            return self._named(check.check.metric)
        return check.identity(self.criterion.id)

    @cached_property
    def labels(self) -> dict[int, HumanLabel]:
        stored = self.stored()
        return human_labels(self.session, stored, self.certificates) if stored else {}

    def verify(self, judge: Judge) -> Verification:
        """Whether the judge counts. This is the gate's only call to the certificates."""
        assert self.rubric is not None
        from_file = judge is self.heuristic or not self.loaded.judge_name
        verification = self.certificates.check(self.rubric, judge, from_file=from_file)
        self.warnings += verification.warnings
        return verification

    def evidence(self) -> CriterionEvidence:
        """A label takes the place of a judge or a heuristic, and never of an exact check."""
        found = CriterionEvidence(rows=self.rows, outcomes=self.checked)
        found.check_sha256 = found.instruments["check"] = self.loaded.check_fingerprint
        if self._check_problem:
            found.problems.append(self._check_problem)
        for entry in self.run.scope.unmatched(self.criterion.id):
            found.doubts.append(f"No case matches `{entry}` in its applies_to.")
        self._discredited, self._counted = [], []
        if rubric := self.rubric:
            found.rubric = RubricUsed(rubric.id, rubric.version, rubric.sha256)
            opinions = self._with_labels(self._with_objections(self._opinions(found)), found)
            exact = self.loaded.check and not self.criterion.heuristic
            found.outcomes = list(map(worse, self.checked, opinions)) if exact else opinions
        if any(self.gaps):
            missing = {gap: unknown(gap) for gap in set(self.gaps) if gap}
            pairs = zip(self.gaps, found.outcomes, strict=True)
            found.outcomes = [missing[gap] if gap else outcome for gap, outcome in pairs]
        if found.counts.against(exactly(self.criterion.bar)) == "pass":
            found.doubts += [
                f"{' '.join(used.problems)} To go by people alone, write `judge: human`."
                for used in self._discredited
            ]
        return found

    def _opinions(self, found: CriterionEvidence) -> list[Outcome]:
        parts = []
        if self.criterion.heuristic:
            parts.append(self._of_heuristic(found))
        if self.criterion.judge:
            parts.append(self._of_judge(found))
        return parts[0] if len(parts) == 1 else list(map(worse, *parts))

    def _of_heuristic(self, found: CriterionEvidence) -> list[Outcome]:
        if (judge := self.heuristic) is None:
            check = self.criterion.check
            return self._no_such_judge(check.metric if check else None, found)
        outcomes = self._if_certified(judge, self.verify(judge), self.checked, found)
        if not found.judges[-1].certificate:
            sealed = {key for key, label in self.labels.items() if label.sealed}
            results = zip(self.rows, self.checked, strict=True)
            found.flagged = [
                (row, got)
                for row, got in results
                if got.verdict == "fail" and row.key not in sealed
            ]
        return outcomes

    def _of_judge(self, found: CriterionEvidence) -> list[Outcome]:
        stored, judge = self.stored(), self.judge
        if judge and self.rubric and self._awaits_judging():
            found.instruments |= {"rubric": self.rubric.wording_key, "judge": judge.fingerprint}
        else:
            found.instruments["rubric"] = stored.rubric.wording_key if stored else None
            found.problems += filter(None, [self._rubric_problem()])
        if not (self.loaded.judge_name or self.loaded.judge_file):
            return [NO_LABEL] * len(self.rows)
        if judge is None:
            return self._no_such_judge(self.loaded.judge_name, found)
        verification = self.verify(judge)
        outcomes = [judges.NO_VERDICT] * len(self.rows)
        if stored:
            stored_judge = all_judges(self.session, stored).get(judge.fingerprint)
            other = None if stored_judge else self._named(judge.name)
            found.instruments["judge"] = (other or judge).fingerprint
            if stored_judge:
                outcomes = judges.stored_verdicts(self.run, self.rows, stored_judge, verification)
            elif other:
                found.problems.append(
                    f"The run's verdicts are from another version of '{judge.name}' than its file."
                )
        # A deployment's name may hide its model, which then shows only in who answered.
        record = verification.record
        answering = replace(judge, model=record.answered_by) if record else judge
        if risk := own_model_risk(self.run, judge) or own_model_risk(self.run, answering):
            outcomes = [risk] * len(self.rows)
        return self._if_certified(judge, verification, outcomes, found)

    def _awaits_judging(self) -> bool:
        """Whether the run has no version of the rubric yet, so that --run-judges would add it."""
        if not (self.rubric and self.loaded.judge_file) or self.stored():
            return False
        return all(one.rubric.id != self.rubric.id for one in active_rubrics(self.session))

    def _rubric_problem(self) -> str | None:
        assert self.rubric is not None
        copy = rubric_by_wording(self.session, self.rubric)
        if copy and copy.rubric.applies_to == self.rubric.applies_to:
            return None
        command = ["import", "rubric", self._session_name, str(self.loaded.rubric_file)]
        return (
            f"The run lacks rubric '{self.rubric.id}' as its file now has it: "
            f"run `{command_line(*command)}`."
        )

    @property
    def _session_name(self) -> str:
        return self.session.name if self.session.path else "SESSION"

    def _no_such_judge(self, name: str | None, found: CriterionEvidence) -> list[Outcome]:
        stored, name = self.stored(), name or self.criterion.id
        names = list(named_judges(self.session, stored)) if stored else []
        lack = f"The run has no verdicts from a judge called '{name}'."
        problems = [lack, suggest(name, names)] if names else [lack]
        used = JudgeUsed(name=name, problems=problems, corrected_undefined="it has no verdicts")
        found.judges.append(used)
        found.problems += problems
        return [judges.NO_VERDICT] * len(self.rows)

    def _if_certified(
        self,
        judge: Judge,
        verification: Verification,
        outcomes: list[Outcome],
        found: CriterionEvidence,
    ) -> list[Outcome]:
        used = judges.judge_used(judge, verification)
        found.judges.append(used)
        found.problems += used.problems
        self._add_spot_checks(judge, verification, used, found)
        if verification.discredited:
            self._discredited.append(used)
        record = verification.record
        if not (used.certificate and record and (counts := record.counts) and self.rubric):
            return [judges.UNCERTIFIED] * len(outcomes)
        self._counted.append(record)
        if outside := judges.unmeasured_keys(self.run, self.rubric, verification):
            pairs = zip(self.rows, outcomes, strict=True)
            outcomes = [judges.NOT_MEASURED if row.key in outside else got for row, got in pairs]
        labels = {key: one.label for key, one in self.labels.items() if one.label}
        review = judges.review_of(self.rows, outcomes, labels, counts)
        found.unchecked_fails += review.unchecked_fails
        if labels:
            found.reviews.append(review)
        used.corrected = judges.estimate(review, counts)
        if used.corrected is None:
            used.corrected_undefined = "the judge has given no verdicts"
        return outcomes

    def _add_spot_checks(
        self, judge: Judge, verification: Verification, used: JudgeUsed, found: CriterionEvidence
    ) -> None:
        tally, stored = verification.spot_checks, self.stored()
        if stored is None:
            return
        done = False
        if tally and tally.checks:
            content_hashes = hashes_by_item(self.session, stored).values()
            done = bool(self.certificates.spot_check_of(stored.rubric, judge, content_hashes))
            used.spot_checks = SpotChecks(
                checks=tally.checks, agree=tally.agree, n=tally.n, this_run=done
            )
        if self.criterion.spot_check and verification.valid and not done:
            words = ["spot-check", self._session_name, "--rubric", stored.rubric.id]
            found.spot_checks_due[used.name] = command_line(*words, "--judge", used.name)

    def _with_objections(self, opinions: list[Outcome]) -> list[Outcome]:
        """A judge's verdict gives way to what people said against the same output elsewhere."""
        stored = self.stored()
        if stored is None or all(opinion.verdict == "unknown" for opinion in opinions):
            return opinions
        objections = objections_elsewhere(self.session, stored, self.certificates, self._counted)
        return [
            opinion
            if opinion.verdict == "unknown" or row.key in self.labels
            else objections.get(row.key or 0, opinion)
            for row, opinion in zip(self.rows, opinions, strict=True)
        ]

    def _with_labels(self, opinions: list[Outcome], found: CriterionEvidence) -> list[Outcome]:
        final = list(opinions)
        for at, row in enumerate(self.rows if self.labels else ()):
            people, opinion = self.labels.get(row.key or 0), opinions[at]
            if people is None or self.gaps[at]:
                continue
            # Beside a sealed label, nothing may show whether the judge agreed.
            hidden = people.sealed and not people.disputed
            if hidden or people.label != opinion.verdict:
                final[at] = people.outcome
            if people.label is None or not row.decides:
                continue
            found.labelled += 1
            judged = found.judges and opinion not in judges.NOT_JUDGED
            if judged and people.label != opinion.verdict and not hidden:
                override = Override(row.id, opinion.verdict, people.label, people.disputed)
                found.overrides.append(override)
        return final
