"""Gathering the evidence on one criterion from one run."""

import shlex
from functools import cached_property

from gradetui.errors import suggest
from gradetui.formats.criteria_file import LoadedCriterion
from gradetui.gate.decision import JudgeUsed, Override, RubricUsed, SpotChecks
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import PASSED, Outcome, RunRow, unknown, worse
from gradetui.judges.checks.runner import BLANK, LoadedCheck, from_reply
from gradetui.judges.checks.values import is_blank
from gradetui.store.cards import hashes_by_item
from gradetui.store.check_results import check_names, check_results
from gradetui.store.rubrics import StoredRubric, rubric_by_hash
from gradetui.store.verdicts import all_judges, metric_gaps, named_judges, replies_by_item
from gradetui.verdicts import Judge, same_model
from gradetui.workflows.certificates import Certificates
from gradetui.workflows.gating.judges import (
    BY_PEOPLE,
    NO_LABEL,
    NO_METRIC,
    NO_VERDICT,
    OWN_MODEL,
    UNCERTIFIED,
    JudgeCertificate,
    human_labels,
)
from gradetui.workflows.gating.run import Run

_UNTRUSTED = unknown("the check cannot be used")
_JUDGE_PASSED = Outcome("pass", by="judge")


class CriterionEvaluator:
    """Runs the check at once. Verdicts are read by `evidence`, so they can be fetched between."""

    def __init__(self, loaded: LoadedCriterion, run: Run, certificates: Certificates) -> None:
        self.loaded, self.criterion, self.rubric = loaded, loaded.criterion, loaded.rubric
        self.run, self.session, self.certificates = run, run.session, certificates
        self.rows = (
            run.rows if loaded.covers_all else [r for r in run.rows if loaded.covers(r.case)]
        )
        self.check_problem: str | None = None
        self.checked = self._check(loaded.check) if loaded.check else [PASSED] * len(self.rows)
        self.warnings: list[str] = []

    def stored(self) -> StoredRubric | None:
        """The session's place for the rubric, with the criteria's own copy of it."""
        found = self.rubric and rubric_by_hash(self.session, self.rubric.sha256)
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

    def standing(self, judge: Judge) -> JudgeCertificate:
        assert self.rubric is not None
        standing = JudgeCertificate(self.certificates, self.rubric, judge)
        self.warnings += standing.verification.warnings
        return standing

    def _check(self, check: LoadedCheck) -> list[Outcome]:
        present = [row for row in self.rows if not row.gap]
        if name := check.check.metric:
            found = self._metric(name, present)
        else:
            mapping = self.session.setting("mapping", {})
            found = check.run([row.item for row in present], mapping, self.run.searchable)
        if isinstance(found, str):
            self.check_problem = found
            return [_UNTRUSTED] * len(self.rows)
        outcomes = iter(found)
        return [_UNTRUSTED if row.gap else next(outcomes) for row in self.rows]

    def _metric(self, name: str, rows: list[RunRow]) -> list[Outcome] | str:
        """Only assertions that are code are ever stored as check results."""
        replies = check_results(self.session, name)
        if not replies:
            names = check_names(self.session)
            hint = f" {suggest(name, names)}" if names else ""
            return (
                f"The run has no code assertion '{name}'.{hint} "
                "A metric that a model gave goes under `judge:`, and needs a certificate."
            )
        given = {key: from_reply(reply, "the assertion") for key, reply in replies.items()}
        return [
            BLANK if is_blank(row.item.output) else given.get(row.key or 0, NO_METRIC)
            for row in rows
        ]

    def evidence(self) -> CriterionEvidence:
        """A label takes the place of a judge or a heuristic, and never of an exact check."""
        found = CriterionEvidence(rows=self.rows, outcomes=self.checked, causes=self.run.causes)
        found.problems += filter(None, [self.check_problem])
        if check := self.loaded.check:
            found.check_sha256 = check.identity("").fingerprint
        if rubric := self.rubric:
            found.rubric = RubricUsed(rubric.id, rubric.version, rubric.sha256)
            opinions = self._labelled(self._opinions(found), found)
            exact = self.loaded.check and not self.criterion.heuristic
            found.outcomes = list(map(worse, self.checked, opinions)) if exact else opinions
        found.outcomes = [
            unknown(row.gap) if row.gap else outcome
            for row, outcome in zip(self.rows, found.outcomes, strict=True)
        ]
        return found

    def _opinions(self, found: CriterionEvidence) -> list[Outcome]:
        parts = []
        if self.criterion.heuristic:
            check = self.criterion.check
            name = (check and check.metric) or self.criterion.id
            parts.append(self._if_certified(self.heuristic, name, self.checked, found))
        if self.criterion.judge:
            parts.append(self._judged(found))
        return parts[0] if len(parts) == 1 else list(map(worse, *parts))

    def _judged(self, found: CriterionEvidence) -> list[Outcome]:
        stored, judge = self.stored(), self.judge
        found.instruments["rubric"] = stored.rubric.sha256 if stored else None
        if stored is None and found.rubric:
            found.problems.append(
                f"The run lacks rubric '{found.rubric.id}' as it is now worded: "
                "add it with `gradetui import rubric`."
            )
        if not (self.loaded.judge_name or self.loaded.judge_file):
            return [NO_LABEL] * len(self.rows)
        outcomes = [NO_VERDICT] * len(self.rows)
        if judge and stored:
            stored_judge = all_judges(self.session, stored).get(judge.fingerprint)
            replies = replies_by_item(self.session, stored_judge) if stored_judge else {}
            gaps = metric_gaps(self.session, stored_judge) if stored_judge else set()
            for at, row in enumerate(self.rows):
                if row.key in replies:
                    reply = replies[row.key]
                    outcomes[at] = (
                        _JUDGE_PASSED
                        if reply.verdict == "pass"
                        else from_reply(reply, "the judge")._replace(by="judge")
                    )
                elif row.key in gaps:
                    outcomes[at] = NO_METRIC
            other = None if stored_judge else self._named(judge.name)
            found.instruments["judge"] = (other or judge).fingerprint
            if other:
                found.problems.append(
                    f"The run's verdicts are from another version of '{judge.name}' than its file."
                )
        if judge and same_model(judge.model, self.run.facts.model):
            outcomes = [OWN_MODEL] * len(self.rows)
        return self._if_certified(judge, self.loaded.judge_name or "", outcomes, found)

    def _if_certified(
        self, judge: Judge | None, name: str, outcomes: list[Outcome], found: CriterionEvidence
    ) -> list[Outcome]:
        if judge is None:
            stored = self.stored()
            names = list(named_judges(self.session, stored)) if stored else []
            lack = f"The run has no verdicts from a judge called '{name}'."
            problems = [lack, suggest(name, names)] if names else [lack]
            used = JudgeUsed(name=name, problems=problems, corrected_undefined="it has no verdicts")
        else:
            standing = self.standing(judge)
            used = standing.report(self.rows, outcomes)
            self._add_spot_checks(standing, used, found)
        found.judges.append(used)
        found.problems += used.problems
        return (
            outcomes if used.certificate else [UNCERTIFIED if judge else NO_VERDICT] * len(outcomes)
        )

    def _add_spot_checks(
        self, standing: JudgeCertificate, used: JudgeUsed, found: CriterionEvidence
    ) -> None:
        tally, stored = standing.verification.spot_checks, self.stored()
        if not (tally and stored):
            return
        done = False
        if tally.checks:
            content_hashes = hashes_by_item(self.session, stored).values()
            done = bool(
                self.certificates.spot_check_of(stored.rubric, standing.judge, content_hashes)
            )
            used.spot_checks = SpotChecks(
                checks=tally.checks, agree=tally.agree, n=tally.n, this_run=done
            )
        if self.criterion.spot_check and standing.certified and not done:
            session = self.session.name if self.session.path else "SESSION"
            words = ["spot-check", session, "--rubric", stored.rubric.id, "--judge", used.name]
            found.spot_checks_due[used.name] = shlex.join(["gradetui", *words])

    def _labelled(self, opinions: list[Outcome], found: CriterionEvidence) -> list[Outcome]:
        stored = self.stored()
        words = human_labels(self.session, stored) if stored else {}
        final = list(opinions)
        for at, row in enumerate(self.rows if words else ()):
            word, verdict = words.get(row.key or 0), opinions[at].verdict
            if word is None or word.label is None or row.gap:
                continue
            # Beside a sealed label, nothing may show whether the judge agreed.
            label, hidden = word.label, word.sealed and not word.disputed
            if hidden or label != verdict:
                final[at] = BY_PEOPLE[label]
            found.labelled += row.decides
            if row.decides and label != verdict and found.judges and not hidden:
                found.overrides.append(Override(row.item.id, verdict, label, word.disputed))
        return final
