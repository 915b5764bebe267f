"""Gathering the labels, verdicts and check results on one criterion."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from gradetui.calibration.certificates import Certificates, Verification
from gradetui.calibration.next_step import after_verification
from gradetui.errors import GradetuiError, suggest
from gradetui.gate.checks.whole_checks import from_reply
from gradetui.gate.criteria import exactly
from gradetui.gate.criteria_file import LoadedCriterion
from gradetui.gate.decision import (
    Certificate,
    Corrected,
    CriterionEvidence,
    JudgeUsed,
    Override,
    RubricUsed,
    SpotChecks,
)
from gradetui.gate.estimate import Stratum, corrected_rate, labelled_rate
from gradetui.gate.outcomes import (
    PASSED,
    REASON_WIDTH,
    JudgeReview,
    Outcome,
    RunRow,
    unknown,
    worse,
)
from gradetui.gate.run import NO_METRIC, CheckedOutputs, Run
from gradetui.ledger.label_progress import LabelProgress
from gradetui.ledger.pooling import text_keys as answered_text_keys
from gradetui.ledger.project_history import OTHERS_LOCK_WAIT
from gradetui.ledger.record import Record
from gradetui.ledger.statistics import Counts
from gradetui.model.consensus import final_labels
from gradetui.model.labels import Answer, PassFail
from gradetui.model.rubric import Rubric
from gradetui.model.text import command_line
from gradetui.model.verdicts import Judge, Verdict, same_model
from gradetui.store.cards import hashes_by_item
from gradetui.store.carried import hashes_with_text_keys
from gradetui.store.connect import open_session
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import SessionRubric, active_rubrics, rubric_by_wording
from gradetui.store.session import Session
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    metric_gaps,
    named_judges,
    short_replies,
)

# What people have said of a run's outputs.

NO_LABEL = Outcome("unknown", "people have given no final label", by="people")
CONFLICT = Outcome("unknown", "people's labels are in an unresolved conflict", by="people")
UNSURE = Outcome("unknown", "people were unsure of it", by="people")
DISPUTE_TIED = Outcome("unknown", "people are tied on it, and one more must grade it", by="people")
FAILED_ELSEWHERE = Outcome("fail", "a person failed this output in another session", by="people")
TIED_ELSEWHERE = Outcome("unknown", "people are tied on it in another session", by="people")
BY_PEOPLE = {
    "pass": Outcome("pass", by="people"),
    "fail": Outcome("fail", "a person failed it", by="people"),
}


class HumanLabel(NamedTuple):
    label: PassFail | None  # None where people are tied or unsure
    outcome: Outcome
    disputed: bool
    sealed: bool


def human_labels(
    session_rubric: SessionRubric, certificates: Certificates
) -> dict[int, HumanLabel]:
    """By item key, from every queue. A tie, or an `unsure` that awaits `resolve`, is unknown."""
    answers = current_answers(session_rubric)
    if not answers:
        return {}
    # An `unsure` in a later queue must not take back the same person's earlier `fail`.
    decided = [answer for answer in answers if answer.label != "unsure"]
    consensus = final_labels(decided)
    disputed = {answer.content_hash for answer in decided if answer.queue == "disputed"}
    progress = LabelProgress(session_rubric, certificates.history.of(session_rubric.rubric))
    sampled = {answer.content_hash for answer in progress.answers}
    resolvable = progress.consensus.conflicts | progress.consensus.unsure
    found = {}
    for key, content_hash in hashes_by_item(session_rubric).items():
        if final := consensus.final.get(content_hash):
            outcome = BY_PEOPLE[final.label]
        elif content_hash in consensus.conflicts:
            outcome = CONFLICT if content_hash in resolvable else DISPUTE_TIED
        elif content_hash in sampled:
            outcome = UNSURE
        else:
            continue
        sealed = content_hash in sampled and content_hash not in progress.opened
        label = final.label if final else None
        found[key] = HumanLabel(label, outcome, content_hash in disputed, sealed)
    return found


def objections_elsewhere(
    session_rubric: SessionRubric, certificates: Certificates, records: Sequence[Record]
) -> dict[int, Outcome]:
    """By item key, the outputs that people failed or are tied on in the project's other sessions.

    Labels that the `records` rest on are left out: they measured the judge, and its misses there
    are in its certificate.
    """
    answers: list[Answer] = []
    for path in certificates.history.other_sessions([session_rubric.session]):
        # One that cannot be read stops the certificate from counting.
        with suppress(GradetuiError), open_session(path, OTHERS_LOCK_WAIT) as other:
            answers += _decided_by_text(other, session_rubric)
    measured = {one for r in records for row in r.evidence for one in (row.item, row.text_key)}
    consensus = final_labels(one for one in answers if one.content_hash not in measured)
    found = dict.fromkeys(consensus.conflicts, TIED_ELSEWHERE)
    found |= {key: FAILED_ELSEWHERE for key, one in consensus.final.items() if one.label == "fail"}
    ours = hashes_with_text_keys(session_rubric) if found else ()
    by_hash = {content_hash: found[key] for content_hash, key in ours if key in found}
    items = hashes_by_item(session_rubric) if by_hash else {}
    return {key: by_hash[one] for key, one in items.items() if one in by_hash}


def _decided_by_text(session: Session, like: SessionRubric) -> list[Answer]:
    """Its passes and fails under that wording, each with a text key in place of its hash."""
    session_rubric = rubric_by_wording(session, like.rubric)
    if session_rubric is None or session.is_pack:
        return []
    keys = answered_text_keys(session_rubric)
    answers = [one for one in current_answers(session_rubric) if one.label != "unsure"]
    for answer in answers:
        answer.content_hash = keys.get(answer.content_hash, answer.content_hash)
    return answers


# A judge's verdicts on a run, as far as its certificate lets the gate count them.

UNCERTIFIED = Outcome("unknown", "the judge has no certificate that counts", by="judge")
NO_VERDICT = Outcome("unknown", "the judge has given no verdict", by="judge")
OWN_MODEL = Outcome("unknown", "the judge's own model wrote the output", by="judge")
UNNAMED_MODEL = Outcome(
    "unknown", "the run's model column is blank, so it may be the judge's own model", by="judge"
)
OTHER_MODEL = Outcome("unknown", "another model answered than the certified one", by="judge")
NOT_MEASURED = Outcome("unknown", "the judge's certificate does not cover such items", by="judge")
# Where one of these stands, the judge has no verdict that counts.
NOT_JUDGED = {
    UNCERTIFIED,
    NO_VERDICT,
    OWN_MODEL,
    UNNAMED_MODEL,
    OTHER_MODEL,
    NOT_MEASURED,
    NO_METRIC,
}
_JUDGE_PASSED = Outcome("pass", by="judge")


def stored_verdicts(
    run: Run, rows: Sequence[RunRow], judge: StoredJudge, verification: Verification
) -> list[Outcome]:
    """An outcome for each row."""
    session = run.source.session
    assert session is not None
    given = dict.fromkeys(metric_gaps(session, judge), NO_METRIC)
    # A deployment's name may hide the model, which then shows only in who answered.
    is_tested_model = cache(partial(same_model, run.facts.model))
    measured = verification.record.answered_by if verification.record else None
    for key, reply in short_replies(session, judge, REASON_WIDTH + 1):
        if not verification.accepts_model(reply.answered_by):
            given[key] = OTHER_MODEL
        elif is_tested_model(reply.answered_by or measured):
            given[key] = OWN_MODEL
        elif reply.verdict == "pass":
            given[key] = _JUDGE_PASSED
        else:
            given[key] = from_reply(reply, "the judge")._replace(by="judge")
    return [given.get(row.key or 0, NO_VERDICT) for row in rows]


def own_model_risk(run: Run, judge: Judge) -> Outcome | None:
    """Why none of a judge's verdicts on this run can count, if that is so."""
    if same_model(judge.model, run.facts.model):
        return OWN_MODEL
    if judge.model and not run.facts.model and "model" in run.source.mapping:
        return UNNAMED_MODEL
    return None


def unmeasured_keys(run: Run, rubric: Rubric, verification: Verification) -> set[int]:
    """The items outside the `applies_to` that the certificate was earned under."""
    if verification.applies_to in ({}, rubric.applies_to):
        return set()
    items = (pair for page in run.source.pages() for pair in page)
    return {key for key, item in items if not verification.covers(run.with_case(item)[1])}


def judge_used(judge: Judge, verification: Verification) -> JudgeUsed:
    used = JudgeUsed(
        name=judge.name, kind=judge.kind, model=judge.model, fingerprint=judge.fingerprint
    )
    record = verification.record
    if verification.valid and record and record.counts:
        used.certificate = Certificate(
            path=str(verification.path),
            checksum=record.checksum,
            agree=record.counts.agree,
            n=record.counts.n,
            expires_at=record.expires_at,
        )
        return used
    used.problems = [f"'{judge.name}' has no certificate that counts.", *verification.reasons]
    used.corrected_undefined = UNCERTIFIED.cause
    if record or verification.discredited:
        used.remedy = str(after_verification(verification))
    return used


def review_of(
    rows: Sequence[RunRow],
    outcomes: Sequence[Outcome],
    labels: Mapping[int, PassFail],
    counts: Counts,
) -> JudgeReview:
    """`outcomes` are the judge's own, before any person's label."""
    verdicts: dict[int, Verdict] = {
        row.key: outcome.verdict
        for row, outcome in zip(rows, outcomes, strict=True)
        if row.key and row.decides and not row.gap and outcome not in NOT_JUDGED
    }
    return JudgeReview(verdicts, dict(labels), missed=counts.fp, caught=counts.tn)


def estimate(review: JudgeReview, counts: Counts) -> Corrected | None:
    """From the run's own labels where it has enough, and otherwise from the certificate."""

    def stratum(judge_passed: bool) -> Stratum:
        keys = [k for k, verdict in review.verdicts.items() if (verdict == "pass") == judge_passed]
        labels = [review.labels[key] for key in keys if key in review.labels]
        return Stratum(len(keys), len(labels), labels.count("pass"))

    passes = stratum(judge_passed=True)
    # As a test of passing, an unknown verdict is one more that is not a pass.
    recalls = (counts.tp, counts.human_pass), (counts.human_fail - counts.fp, counts.human_fail)
    return labelled_rate(passes, stratum(judge_passed=False)) or corrected_rate(
        (passes.size, len(review.verdicts)), *recalls
    )


# Gathering the evidence on one criterion from one run.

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

    def session_rubric(self) -> SessionRubric | None:
        """The session's key for the rubric, with the criteria's own copy of it."""
        found = self.rubric and rubric_by_wording(self.session, self.rubric)
        return (
            SessionRubric(self.session, found.key, self.rubric) if found and self.rubric else None
        )

    def _named(self, name: str | None) -> Judge | None:
        session_rubric = self.session_rubric()
        found = named_judges(session_rubric).get(name or "") if session_rubric else None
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
        session_rubric = self.session_rubric()
        return human_labels(session_rubric, self.certificates) if session_rubric else {}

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
        session_rubric, judge = self.session_rubric(), self.judge
        if judge and self.rubric and self._awaits_judging():
            found.instruments |= {"rubric": self.rubric.wording_key, "judge": judge.fingerprint}
        else:
            found.instruments["rubric"] = (
                session_rubric.rubric.wording_key if session_rubric else None
            )
            found.problems += filter(None, [self._rubric_problem()])
        if not (self.loaded.judge_name or self.loaded.judge_file):
            return [NO_LABEL] * len(self.rows)
        if judge is None:
            return self._no_such_judge(self.loaded.judge_name, found)
        verification = self.verify(judge)
        outcomes = [NO_VERDICT] * len(self.rows)
        if session_rubric:
            stored_judge = all_judges(session_rubric).get(judge.fingerprint)
            other = None if stored_judge else self._named(judge.name)
            found.instruments["judge"] = (other or judge).fingerprint
            if stored_judge:
                outcomes = stored_verdicts(self.run, self.rows, stored_judge, verification)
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
        if not (self.rubric and self.loaded.judge_file) or self.session_rubric():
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
        session_rubric, name = self.session_rubric(), name or self.criterion.id
        names = list(named_judges(session_rubric)) if session_rubric else []
        lack = f"The run has no verdicts from a judge called '{name}'."
        problems = [lack, suggest(name, names)] if names else [lack]
        used = JudgeUsed(name=name, problems=problems, corrected_undefined="it has no verdicts")
        found.judges.append(used)
        found.problems += problems
        return [NO_VERDICT] * len(self.rows)

    def _if_certified(
        self,
        judge: Judge,
        verification: Verification,
        outcomes: list[Outcome],
        found: CriterionEvidence,
    ) -> list[Outcome]:
        used = judge_used(judge, verification)
        found.judges.append(used)
        found.problems += used.problems
        self._add_spot_checks(judge, verification, used, found)
        if verification.discredited:
            self._discredited.append(used)
        record = verification.record
        if not (used.certificate and record and (counts := record.counts) and self.rubric):
            return [UNCERTIFIED] * len(outcomes)
        self._counted.append(record)
        if outside := unmeasured_keys(self.run, self.rubric, verification):
            pairs = zip(self.rows, outcomes, strict=True)
            outcomes = [NOT_MEASURED if row.key in outside else got for row, got in pairs]
        labels = {key: one.label for key, one in self.labels.items() if one.label}
        review = review_of(self.rows, outcomes, labels, counts)
        found.unchecked_fails += review.unchecked_fails
        if labels:
            found.reviews.append(review)
        used.corrected = estimate(review, counts)
        if used.corrected is None:
            used.corrected_undefined = "the judge has given no verdicts"
        return outcomes

    def _add_spot_checks(
        self, judge: Judge, verification: Verification, used: JudgeUsed, found: CriterionEvidence
    ) -> None:
        tally, session_rubric = verification.spot_checks, self.session_rubric()
        if session_rubric is None:
            return
        done = False
        if tally and tally.checks:
            content_hashes = hashes_by_item(session_rubric).values()
            done = bool(
                self.certificates.spot_check_of(session_rubric.rubric, judge, content_hashes)
            )
            used.spot_checks = SpotChecks(
                checks=tally.checks, agree=tally.agree, n=tally.n, this_run=done
            )
        if self.criterion.spot_check and verification.valid and not done:
            words = ["spot-check", self._session_name, "--rubric", session_rubric.rubric.id]
            found.spot_checks_due[used.name] = command_line(*words, "--judge", used.name)

    def _with_objections(self, opinions: list[Outcome]) -> list[Outcome]:
        """A judge's verdict gives way to what people said against the same output elsewhere."""
        session_rubric = self.session_rubric()
        if session_rubric is None or all(opinion.verdict == "unknown" for opinion in opinions):
            return opinions
        objections = objections_elsewhere(session_rubric, self.certificates, self._counted)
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
            judged = found.judges and opinion not in NOT_JUDGED
            if judged and people.label != opinion.verdict and not hidden:
                override = Override(row.id, opinion.verdict, people.label, people.disputed)
                found.overrides.append(override)
        return final
