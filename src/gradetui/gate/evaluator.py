"""Rule 10: each output's outcome under one criterion, from its check, its label or its verdict."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from gradetui.calibration.verify import Verification, check_judge
from gradetui.errors import suggest
from gradetui.gate.checks.whole_checks import NO_METRIC, from_reply
from gradetui.gate.criteria_file import LoadedCriterion
from gradetui.gate.decision import Certificate, JudgeUsed, Override, RubricUsed, SpotChecks
from gradetui.gate.estimate import true_rate
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import PASSED, REASON_WIDTH, Outcome, RowResult, unknown, worse
from gradetui.gate.run import Run
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.labels import TextLabel
from gradetui.ledger.sessions import catch_up
from gradetui.ledger.standing import Standing, is_own_output
from gradetui.ledger.statistics import Counts
from gradetui.model.labels import PassFail
from gradetui.model.project import CALIBRATIONS
from gradetui.model.rubric import Rubric, matches
from gradetui.model.text import command_line
from gradetui.model.verdicts import Judge, Reply, Verdict
from gradetui.store.rubrics import SessionRubric, active_rubrics, rubric_by_wording
from gradetui.store.verdicts import all_judges, metric_gaps, named_judges, verdict_cutoff

_uncounted = partial(Outcome, "unknown", by="judge")
UNCERTIFIED = _uncounted("the judge has no certificate that counts")
NO_VERDICT = _uncounted("the judge has given no verdict")
TOO_OLD = _uncounted("the judge's verdict is too old")
OWN_MODEL = _uncounted("the judge's own model wrote the output")
UNNAMED_MODEL = _uncounted("the run's model column is blank, so it may be the judge's own model")
OTHER_MODEL = _uncounted("another model answered than the certified one")
NOT_MEASURED = _uncounted("the judge's certificate does not cover such items")
_FOR_ITS_MODEL = {OWN_MODEL, UNNAMED_MODEL, OTHER_MODEL}
_NOT_JUDGED = {UNCERTIFIED, NO_VERDICT, TOO_OLD, NOT_MEASURED, NO_METRIC, *_FOR_ITS_MODEL}
_JUDGE_PASSED = Outcome("pass", by="judge")

NO_LABEL = Outcome("unknown", "nobody has labelled it", by="people")
BY_PEOPLE = {
    "pass": Outcome("pass", by="people"),
    "fail": Outcome("fail", "a person failed it", by="people"),
    "conflict": Outcome("unknown", "people are tied on it", by="people"),
    "unsure": Outcome("unknown", "people were unsure of it", by="people"),
}

BLANK = unknown("the output is blank")
_UNTRUSTED = unknown("the check cannot be used")
_NEARLY_COVERED = unknown("a field of its applies_to is blank, or spelt another way")
_SPOT_CHECK_SIZE = 10


class _Opinion(NamedTuple):
    """What a judge, or a heuristic check, said of each row."""

    judge: JudgeUsed
    said: list[Outcome]
    counted: list[Outcome]  # the same, as far as its certificate covers it
    measured: Counts | None = None  # by that certificate
    warnings: tuple[str, ...] = ()


class Evaluator:
    """A criterion that its exact check alone decides, on a run that has been read."""

    def __init__(self, loaded: LoadedCriterion, run: Run) -> None:
        self.loaded, self.criterion, self.run = loaded, loaded.criterion, run
        id = self.criterion.id
        self.rows = [row for row in run.rows if id in row.criteria or id in row.doubted_by]
        outcomes, for_gap = iter(run.checked[id]), cache(unknown)
        unchecked = _UNTRUSTED if loaded.check else PASSED
        self.gaps = [
            (for_gap(row.gap) if row.gap else None) if id in row.criteria else _NEARLY_COVERED
            for row in self.rows
        ]
        self.checked = [gap or next(outcomes, unchecked) for gap in self.gaps]

    def evidence(self) -> CriterionEvidence:
        problem = self.run.check_problems.get(self.criterion.id)
        unmatched = self.run.maker.unmatched(self.criterion.id)
        return CriterionEvidence(
            rows=self.rows,
            outcomes=self.checked,
            instruments=self.loaded.instruments(None),
            problems=[problem] if problem else [],
            doubts=[f"No case matches `{entry}` in its applies_to." for entry in unmatched],
        )


class RubricEvaluator(Evaluator):
    """A criterion with a rubric. A label takes the place of a verdict, never of an exact check."""

    def __init__(
        self, loaded: LoadedCriterion, rubric: Rubric, run: Run, ledger: Ledger, is_baseline: bool
    ) -> None:
        super().__init__(loaded, run)
        assert run.source.session is not None  # a run is read into one if there is a rubric
        self.rubric, self.session, self._is_baseline = rubric, run.source.session, is_baseline
        self._ledger, self._recorded = ledger, ledger.of(rubric)
        self._texts = run.texts[frozenset(rubric.show)]
        exact = [gap or PASSED for gap in self.gaps] if self.criterion.heuristic else self.checked
        # What neither a judge nor a person can change.
        self.fixed = [
            worse(outcome, BLANK) if row.key in run.blank else outcome
            for row, outcome in zip(self.rows, exact, strict=True)
        ]

    def session_rubric(self) -> SessionRubric | None:
        """The session's key for the rubric, with the criteria's own copy of it."""
        copy = rubric_by_wording(self.session, self.rubric)
        return SessionRubric(self.session, copy.key, self.rubric) if copy else None

    def _named_judges(self) -> dict[str, Judge]:
        copy = self.session_rubric()
        return {name: stored.judge for name, stored in named_judges(copy).items()} if copy else {}

    @cached_property
    def judge(self) -> Judge | None:
        file = self.loaded.judge_file
        from_file = file.identity(self.rubric) if file else None
        return self._named_judges().get(self.loaded.judge_name or "", from_file)

    @cached_property
    def heuristic(self) -> Judge | None:
        """The check as a judge, where it has to be certified like one."""
        check = self.loaded.check
        if not (check and check.check.heuristic):
            return None
        if check.check.metric:
            return self._named_judges().get(check.check.metric)
        return check.identity(self.criterion.id)

    def verify(self, judge: Judge) -> Verification:
        from_file = judge is self.heuristic or not self.loaded.judge_name
        sessions = [self.session] if self.session.path else []
        return check_judge(self._ledger, self.rubric, judge, sessions, from_file=from_file)

    @cached_property
    def labels(self) -> dict[int, TextLabel]:
        """What people have said of the run's outputs anywhere in the project, by item key."""
        labelled = self._recorded.labels
        texts = ((key, text) for key, text in self._texts.items() if text in labelled)
        return {key: labelled[text] for key, text in texts if labelled[text].final}

    @cached_property
    def _final_labels(self) -> dict[int, PassFail]:
        finals = ((key, label.final) for key, label in self.labels.items())
        return {key: final for key, final in finals if final == "pass" or final == "fail"}

    def _is_sealed(self, key: int) -> bool:
        """Whether its label may yet score a revised judge, so that its verdict stays hidden."""
        label = self.labels.get(key)
        return bool(label and not label.picked and self._texts[key] not in self._recorded.opened)

    def evidence(self) -> CriterionEvidence:
        exact, rubric, labels = super().evidence(), self.rubric, self._final_labels
        opinions = list(self._opinions())
        judges = [opinion.judge for opinion in opinions]
        certified = [judge.name for judge in judges if judge.certificate]
        counted = self._needing_all([opinion.counted for opinion in opinions])
        verdicts = self._given(counted) if certified else {}
        outcomes = self._with_fixed(self._with_labels(counted))
        uncertified: list[RowResult] = []
        if len(certified) < len(judges) and (
            self.criterion.heuristic or not self.criterion.required
        ):
            said = self._with_labels(self._needing_all([opinion.said for opinion in opinions]))
            uncertified += zip(self.rows, self._with_fixed(said), strict=True)
        problems = exact.problems + [problem for judge in judges for problem in judge.problems]
        if NO_VERDICT in outcomes or NO_LABEL in outcomes:
            problems += self._why_no_verdicts()
        unsettled = {
            row.key
            for row, fixed, outcome in zip(self.rows, self.fixed, outcomes, strict=True)
            if outcome.verdict != "pass" and fixed.verdict == "pass" and outcome not in _NOT_JUDGED
            if row.key is not None and row.key not in labels
        }
        is_due = self.criterion.spot_check and certified and not self._is_spot_checked
        return replace(
            exact,
            outcomes=outcomes,
            as_judged=self._with_fixed(counted) if labels else None,
            instruments=self.loaded.instruments(self.judge.fingerprint if self.judge else None),
            rubric=RubricUsed(rubric.id, rubric.version, rubric.sha256),
            judges=judges,
            measured=[opinion.measured for opinion in opinions if opinion.measured],
            verdicts=verdicts,
            labels=labels,
            unsettled=unsettled,
            overrides=list(self._overrides(verdicts)),
            uncertified=uncertified,
            problems=problems,
            spot_checks_due=certified if is_due else [],
            warnings=[warning for opinion in opinions for warning in opinion.warnings],
        )

    def _needing_all(self, opinions: list[list[Outcome]]) -> list[Outcome]:
        is_for_people = self.criterion.judge and not (
            self.loaded.judge_name or self.loaded.judge_file
        )
        outcomes = [NO_LABEL if is_for_people else _JUDGE_PASSED] * len(self.rows)
        for said in opinions:
            outcomes = list(map(worse, outcomes, said))
        return outcomes

    def _with_fixed(self, opinions: list[Outcome]) -> list[Outcome]:
        outcomes = zip(self.gaps, self.fixed, opinions, strict=True)
        return [gap or worse(fixed, opinion) for gap, fixed, opinion in outcomes]

    def _with_labels(self, opinions: list[Outcome]) -> list[Outcome]:
        """A judge that a person agrees with keeps its reason, unless that label is sealed."""
        outcomes = list(opinions)
        for at, row in enumerate(self.rows if self.labels else ()):
            label = self.labels.get(key := row.key or 0)
            if label and (label.final != opinions[at].verdict or self._is_sealed(key)):
                outcomes[at] = BY_PEOPLE[str(label.final)]
        return outcomes

    def _overrides(self, verdicts: dict[int, Verdict]) -> Iterator[Override]:
        for row in self.rows if self.labels else ():
            key = row.key or 0
            verdict, label = verdicts.get(key), self._final_labels.get(key)
            if verdict and label and verdict != label and not self._is_sealed(key):
                yield Override(row.id, verdict, label, disputed=self.labels[key].picked)

    def _given(self, outcomes: list[Outcome]) -> dict[int, Verdict]:
        """The verdicts among these, on the deciding outputs."""
        return {
            row.key: outcome.verdict
            for row, gap, outcome in zip(self.rows, self.gaps, outcomes, strict=True)
            if row.key and row.decides and not gap
            if outcome.by == "judge" and outcome not in _NOT_JUDGED
        }

    def _opinions(self) -> Iterator[_Opinion]:
        if (check := self.criterion.check) and check.heuristic:
            yield self._opinion(self.heuristic) if self.heuristic else self._absent(check.metric)
        if self.loaded.judge_name or self.loaded.judge_file:
            yield self._opinion(self.judge) if self.judge else self._absent(self.loaded.judge_name)

    def _absent(self, name: str | None) -> _Opinion:
        name, names = name or "", self._named_judges()
        problems = [f"The run has no verdicts from a judge called '{name}'."]
        problems += [suggest(name, names)] if names else []
        used = JudgeUsed(name=name, problems=problems, corrected_undefined="it has no verdicts")
        nothing = [NO_VERDICT] * len(self.rows)
        return _Opinion(used, nothing, nothing)

    def _opinion(self, judge: Judge) -> _Opinion:
        verification = self.verify(judge)
        standing = verification.standing
        assert standing is not None
        said, decision = self._said_by(judge, standing), standing.decision
        used = partial(
            JudgeUsed,
            name=judge.name,
            kind=judge.kind,
            model=judge.model,
            fingerprint=judge.fingerprint,
            spot_checks=self._spot_checks(standing),
        )
        if not (verification.valid and decision and decision.counts and standing.expires_at):
            problems = [f"'{judge.name}' has no certificate that counts.", *verification.reasons]
            remedy, why = self._remedy(standing), UNCERTIFIED.cause
            uncertified = used(problems=problems, remedy=remedy, corrected_undefined=why)
            return _Opinion(uncertified, said, [UNCERTIFIED] * len(said))
        counted, counts = said, decision.counts
        if (scope := decision.scope.applies_to) and scope != self.rubric.applies_to:
            items = self.run.source.items()
            outside = {key for key, item in items if not matches(self.run.with_case(item), scope)}
            pairs = zip(self.rows, said, strict=True)
            counted = [NOT_MEASURED if row.key in outside else outcome for row, outcome in pairs]
        path, checksum = str(verification.path), verification.checksum
        corrected = true_rate(self._given(counted), self._final_labels, counts)
        certified = used(
            certificate=Certificate(path, checksum, counts.agree, counts.n, standing.expires_at),
            corrected=corrected,
            corrected_undefined=None if corrected else "the judge has given no verdicts",
        )
        warnings = tuple(f"{why} See {self._remedy(standing)}" for why in verification.warnings)
        return _Opinion(certified, said, counted, counts, warnings)

    def own_model_risk(self, standing: Standing) -> Outcome | None:
        """Why none of a judge's verdicts on this run can count, if that is so."""
        tested, measured = self.run.facts.model, answering_model(standing)
        if is_own_output(standing.judge, tested, measured):
            return OWN_MODEL
        is_blank = not tested and "model" in self.run.source.mapping
        return UNNAMED_MODEL if is_blank and (standing.judge.model or measured) else None

    def _said_by(self, judge: Judge, standing: Standing) -> list[Outcome]:
        if judge is self.heuristic:
            return [outcome._replace(by="judge") for outcome in self.checked]
        copy = self.session_rubric()
        stored = all_judges(copy).get(judge.fingerprint) if copy else None
        risk = self.own_model_risk(standing)
        if risk or not (copy and stored):
            return [risk or NO_VERDICT] * len(self.rows)
        given = dict.fromkeys(metric_gaps(self.session, stored), NO_METRIC)
        is_tested_model = cache(partial(is_own_output, standing.judge, self.run.facts.model))
        cutoff = 0 if self._is_baseline else verdict_cutoff(copy)
        rows = self.session.db.execute(
            """SELECT item, at, answered_by, verdict, substr(reason, 1, ?)
            FROM verdicts WHERE judge = ? AND repeat = 1""",
            [REASON_WIDTH + 1, stored.key],
        )
        for key, at, answered_by, verdict, reason in rows:
            if at <= cutoff:
                given[key] = TOO_OLD
            elif not standing.accepts_model(answered_by):
                given[key] = OTHER_MODEL
            elif is_tested_model(answered_by):
                given[key] = OWN_MODEL
            elif verdict == "pass":
                given[key] = _JUDGE_PASSED
            else:
                outcome = from_reply(Reply(verdict=verdict, reason=reason), "the judge")
                given[key] = outcome._replace(by="judge")
        return [given.get(row.key or 0, NO_VERDICT) for row in self.rows]

    def _remedy(self, standing: Standing) -> str:
        """The command that says what the judge needs. It is for whoever has that session."""
        labelled_in = {label.session for label in self._recorded.labels.values()}
        sessions = (standing.decision and standing.decision.sessions) or labelled_in
        named = sorted((session.created_at, session.name) for session in sessions if session.name)
        fallback = self.session.name if self.session.path else "SESSION"
        return command_line("status", named[-1][1] if named else fallback)

    @cached_property
    def _is_spot_checked(self) -> bool:
        """Whether a whole spot check, and not a part of another run's, fell on these outputs."""
        texts, labelled = set(self._texts.values()), self._recorded.labels
        checks: dict[object, list[str]] = {}
        for text, label in labelled.items():
            if label.votes and label.votes[0].queue == "spot-check":
                checks.setdefault(label.session.uuid or label.step, []).append(text)
        done = checks.pop(self.run.facts.session, [])
        done += [text for asked in checks.values() if texts.issuperset(asked) for text in asked]
        covered = (row.key for row in self.rows if row.key in self._texts)
        return len(done) >= _SPOT_CHECK_SIZE or all(key in self.labels for key in covered)

    def _spot_checks(self, standing: Standing) -> SpotChecks | None:
        agreed: Counter[bool] = Counter()
        steps = set()
        for (label, _), (pair, count) in standing.scoring.groups.items():
            if label.votes and label.votes[0].queue == "spot-check":
                agreed[pair.final == pair.verdict] += count
                steps.add(label.step)
        return (
            SpotChecks(len(steps), agreed[True], agreed.total(), self._is_spot_checked)
            if steps
            else None
        )

    def _why_no_verdicts(self) -> Iterator[str]:
        """Nothing, if all that the run needs is to be judged or labelled."""
        copy, judge = rubric_by_wording(self.session, self.rubric), self.judge
        is_new = all(other.rubric.id != self.rubric.id for other in active_rubrics(self.session))
        if copy and copy.rubric.applies_to == self.rubric.applies_to:
            same_name = self._named_judges().get(judge.name) if judge else None
            if judge and same_name and judge.fingerprint not in all_judges(copy):
                yield f"The run's verdicts are from an earlier version of '{judge.name}'."
        elif copy or not (is_new and self.loaded.judge_file):  # or --run-judges would add it
            name = self.session.name if self.session.path else "SESSION"
            command = command_line("import", "rubric", name, str(self.loaded.rubric_file))
            yield f"The run lacks rubric '{self.rubric.id}' as it now stands: run `{command}`."


def answering_model(standing: Standing) -> str | None:
    """The model that gave the verdicts on which the judge was last decided."""
    return standing.decision.scope.answered_by if standing.decision else None


def gather_evidence(run: Run, is_baseline: bool = False) -> dict[str, CriterionEvidence]:
    """By criterion."""
    return {each.criterion.id: each.evidence() for each in evaluators(run, is_baseline)}


def evaluators(run: Run, is_baseline: bool = False) -> list[Evaluator]:
    """With the ledger beside the criteria, and whatever the run holds that it lacks.

    A baseline's verdicts count at any age.
    """

    @cache
    def ledger() -> Ledger:
        assert run.source.session is not None
        return catch_up(run.source.session, folder=run.criteria.folder / CALIBRATIONS, write=False)

    return [
        RubricEvaluator(loaded, loaded.rubric, run, ledger(), is_baseline)
        if loaded.rubric
        else Evaluator(loaded, run)
        for loaded in run.criteria.criteria
    ]
