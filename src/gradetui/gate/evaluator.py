"""Rule 10: each output's outcome under one criterion, from its check, its label or its verdict."""

from collections.abc import Iterable, Iterator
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
from gradetui.gate.outcomes import PASSED, REASON_WIDTH, Outcome, RunRow, unknown, worse
from gradetui.gate.run import Run
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.sessions import catch_up
from gradetui.ledger.standing import Standing, is_own_output
from gradetui.ledger.statistics import Counts
from gradetui.model.labels import PassFail
from gradetui.model.project import CALIBRATIONS
from gradetui.model.rubric import matches
from gradetui.model.rubric_file import rubric_path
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
WANT_JUDGING = {NO_VERDICT, TOO_OLD, OTHER_MODEL}
_NOT_JUDGED = {*WANT_JUDGING, UNCERTIFIED, NOT_MEASURED, NO_METRIC, OWN_MODEL, UNNAMED_MODEL}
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
SPOT_CHECK_SIZE = 10
_Outcomes = dict[int, Outcome]  # by item key, for each output that can be assessed


class _Opinion(NamedTuple):
    """What a judge, or a heuristic check, said."""

    judge: JudgeUsed
    said: _Outcomes
    counted: _Outcomes  # the same, as far as its certificate covers it
    measured: Counts | None = None  # by that certificate
    warnings: tuple[str, ...] = ()


def _exact_evidence(loaded: LoadedCriterion, run: Run) -> CriterionEvidence:
    """As far as the criterion's check decides."""
    id, for_gap = loaded.id, cache(unknown)
    checked, unchecked = iter(run.checked[id]), _UNTRUSTED if loaded.check else PASSED

    def outcome(row: RunRow) -> Outcome:
        if id in row.doubted_by:
            return _NEARLY_COVERED
        return for_gap(row.gap) if row.gap else next(checked, unchecked)

    rows = [row for row in run.rows if id in row.criteria or id in row.doubted_by]
    unmatched = (f"{field}: {glob}" for field, glob in run.maker.unmatched[id])
    return CriterionEvidence(
        rows=rows,
        outcomes=list(map(outcome, rows)),
        instruments=loaded.instruments(),
        problems=[run.check_problems[id]] if id in run.check_problems else [],
        doubts=[f"No case matches `{entry}` in its applies_to." for entry in unmatched],
    )


class RubricEvaluator:
    """A criterion with a rubric. A label takes the place of a verdict, never of an exact check."""

    def __init__(self, loaded: LoadedCriterion, run: Run, ledger: Ledger, any_age: bool) -> None:
        assert loaded.rubric and run.source.session  # a run is read into one if there is a rubric
        self.loaded, self.criterion, self.rubric = loaded, loaded.criterion, loaded.rubric
        self.run, self.session, self._any_age = run, run.source.session, any_age
        self._session_name = self.session.name if self.session.path else "SESSION"
        self._ledger, self._recorded = ledger, ledger.of(self.rubric)
        self._texts = run.texts[frozenset(self.rubric.show)]
        # What people have said of the run's outputs anywhere in the project, by item key.
        labels = ((key, self._recorded.labels.get(text)) for key, text in self._texts.items())
        self._labels = {key: label for key, label in labels if label and label.final}
        finals = ((key, label.final) for key, label in self._labels.items())
        self._finals: dict[int, PassFail] = {k: v for k, v in finals if v == "pass" or v == "fail"}

        self._exact = _exact_evidence(loaded, run)
        self.checked: _Outcomes = {
            row.key: outcome
            for row, outcome in self._exact.results()
            if row.key and not row.gap and loaded.id in row.criteria
        }
        # What neither a judge nor a person can change.
        self._fixed = self._all(PASSED) if self.criterion.heuristic else dict(self.checked)
        for key in run.blank.intersection(self._fixed):
            self._fixed[key] = worse(self._fixed[key], BLANK)

        copy, file, check = self.session_rubric(), loaded.judge_file, loaded.check
        self._named = {name: got.judge for name, got in named_judges(copy).items()} if copy else {}
        from_file = file.identity(self.rubric) if file else None
        self.judge = self._named.get(loaded.judge_name or "", from_file)
        self.heuristic: Judge | None = None  # the check, where it is certified like a judge
        if check and check.check.heuristic:
            metric = check.check.metric
            self.heuristic = self._named.get(metric) if metric else check.identity(loaded.id)

    def _all(self, outcome: Outcome) -> _Outcomes:
        return dict.fromkeys(self.checked, outcome)

    def session_rubric(self) -> SessionRubric | None:
        """The session's key for the rubric, with the criteria's own copy of it."""
        copy = rubric_by_wording(self.session, self.rubric)
        return SessionRubric(self.session, copy.key, self.rubric) if copy else None

    def verify(self, judge: Judge) -> tuple[Verification, Standing]:
        from_file = judge is self.heuristic or not self.loaded.judge_name
        sessions = [self.session] if self.session.path else []
        verification = check_judge(self._ledger, self.rubric, judge, sessions, from_file=from_file)
        assert verification.standing is not None
        return verification, verification.standing

    def _is_sealed(self, key: int) -> bool:
        """Whether its label may yet score a revised judge, so that its verdict stays hidden."""
        return not self._labels[key].picked and self._texts[key] not in self._recorded.opened

    def evidence(self) -> CriterionEvidence:
        rubric, labels, opinions = self.rubric, self._finals, list(self._opinions())
        judges = [opinion.judge for opinion in opinions]
        certified = [judge.name for judge in judges if judge.certificate]
        counted = self._needing_all(opinion.counted for opinion in opinions)
        verdicts, final = self._verdicts(counted) if certified else {}, self._with_labels(counted)
        outcomes = self._by_row(final)
        problems = self._exact.problems + [why for judge in judges for why in judge.problems]
        if NO_VERDICT in outcomes or NO_LABEL in outcomes:
            problems += self._why_no_verdicts()
        unsettled = {
            key
            for key, outcome in final.items()
            if outcome.verdict != "pass" and outcome not in _NOT_JUDGED
            if self._fixed[key].verdict == "pass" and key not in labels
        }
        is_due = self.criterion.spot_check and certified and not self._is_spot_checked
        evidence = replace(
            self._exact,
            outcomes=outcomes,
            as_judged=self._by_row(counted) if labels else None,
            instruments=self.loaded.instruments(self.judge.fingerprint if self.judge else None),
            rubric=RubricUsed(rubric.id, rubric.version, rubric.sha256),
            judges=judges,
            measured=[opinion.measured for opinion in opinions if opinion.measured],
            verdicts=verdicts,
            labels=labels,
            unsettled=unsettled,
            overrides=list(self._overrides(verdicts)),
            problems=problems,
            spot_checks_due=certified if is_due else [],
            warnings=[warning for opinion in opinions for warning in opinion.warnings],
        )
        is_advisory = not self.criterion.required
        if len(certified) < len(judges) and (self.criterion.heuristic or is_advisory):
            said = self._with_labels(self._needing_all(opinion.said for opinion in opinions))
            shown = replace(self._exact, outcomes=self._by_row(said))
            fails = ((row, got) for row, got in shown.results() if got.verdict == "fail")
            evidence.flagged = [(row, outcome) for row, outcome in fails if outcome.by == "judge"]
            if is_advisory and shown.counts.unknown < shown.counts.total:
                evidence.uncertified = shown.counts
        return evidence

    def _needing_all(self, opinions: Iterable[_Outcomes]) -> _Outcomes:
        is_for_people = self.criterion.judge and not (self.judge or self.loaded.judge_name)
        outcomes = self._all(NO_LABEL if is_for_people else _JUDGE_PASSED)
        for said in opinions:
            outcomes = {key: worse(outcome, said[key]) for key, outcome in outcomes.items()}
        return outcomes

    def _with_labels(self, said: _Outcomes) -> _Outcomes:
        """A judge that a person agrees with keeps its reason, unless that label is sealed."""
        return said | {
            key: BY_PEOPLE[str(label.final)]
            for key, label in self._labels.items()
            if key in said and (label.final != said[key].verdict or self._is_sealed(key))
        }

    def _by_row(self, said: _Outcomes) -> list[Outcome]:
        """A row that cannot be assessed keeps the unknown that says why."""
        return [
            worse(self._fixed[row.key], said[row.key]) if row.key in said else gap
            for row, gap in self._exact.results()
        ]

    def _verdicts(self, said: _Outcomes) -> dict[int, Verdict]:
        """Those on the deciding outputs."""
        keys = (row.key for row in self._exact.rows if row.decides and row.key in said)
        given = (key for key in keys if said[key].by == "judge" and said[key] not in _NOT_JUDGED)
        return {key: said[key].verdict for key in given}

    def _overrides(self, verdicts: dict[int, Verdict]) -> Iterator[Override]:
        for row in self._exact.rows:
            key = row.key or 0
            verdict, label = verdicts.get(key), self._finals.get(key)
            if verdict and label and verdict != label and not self._is_sealed(key):
                yield Override(row.id, verdict, label, disputed=self._labels[key].picked)

    def _opinions(self) -> Iterator[_Opinion]:
        if (check := self.criterion.check) and check.heuristic:
            yield self._opinion(self.heuristic) if self.heuristic else self._absent(check.metric)
        if self.judge or self.loaded.judge_name:
            yield self._opinion(self.judge) if self.judge else self._absent(self.loaded.judge_name)

    def _absent(self, name: str | None) -> _Opinion:
        used = JudgeUsed(name=name or "", corrected_undefined="it has no verdicts")
        used.problems = [f"The run has no verdicts from a judge called '{name}'."]
        used.problems += [suggest(used.name, self._named)] if self._named else []
        return _Opinion(used, self._all(NO_VERDICT), self._all(NO_VERDICT))

    def _opinion(self, judge: Judge) -> _Opinion:
        verification, standing = self.verify(judge)
        said, decision = self._said_by(judge, standing), standing.decision
        used = JudgeUsed(name=judge.name, kind=judge.kind, model=judge.model)
        used.fingerprint, used.spot_checks = judge.fingerprint, self._spot_checks(standing)
        if not (verification.valid and decision and decision.counts and standing.expires_at):
            used.problems = [f"'{judge.name}' has no certificate that counts."]
            used.problems += verification.reasons
            if not self._ledger.folder.is_dir():
                used.problems.append(f"There is no {CALIBRATIONS}/ beside the criteria file.")
            used.remedy, used.corrected_undefined = self._remedy(standing), UNCERTIFIED.cause
            return _Opinion(used, said, self._all(UNCERTIFIED))
        counted, counts = dict(said), decision.counts
        if (scope := decision.scope.applies_to) and scope != self.rubric.applies_to:
            for key, item in self.run.source.items():
                if key in said and not matches(self.run.with_case(item), scope):
                    counted[key] = NOT_MEASURED
        path, checksum = str(verification.path), verification.checksum
        used.certificate = Certificate(path, checksum, counts.agree, counts.n, standing.expires_at)
        used.corrected = true_rate(self._verdicts(counted), self._finals, counts)
        used.corrected_undefined = None if used.corrected else "the judge has given no verdicts"
        warnings = tuple(f"{why} See {self._remedy(standing)}" for why in verification.warnings)
        return _Opinion(used, said, counted, counts, warnings)

    def own_model_risk(self, standing: Standing) -> Outcome | None:
        """Why none of a judge's verdicts on this run can count, if that is so."""
        tested, measured = self.run.facts.model, answering_model(standing)
        if is_own_output(standing.judge, tested, measured):
            return OWN_MODEL
        is_blank = not tested and "model" in self.run.source.mapping
        return UNNAMED_MODEL if is_blank and (standing.judge.model or measured) else None

    def _said_by(self, judge: Judge, standing: Standing) -> _Outcomes:
        if judge is self.heuristic:
            return {key: outcome._replace(by="judge") for key, outcome in self.checked.items()}
        copy = self.session_rubric()
        stored = all_judges(copy).get(judge.fingerprint) if copy else None
        risk = self.own_model_risk(standing)
        if risk or not (copy and stored):
            return self._all(risk or NO_VERDICT)
        given = dict.fromkeys(metric_gaps(self.session, stored), NO_METRIC)
        is_tested_model = cache(partial(is_own_output, standing.judge, self.run.facts.model))
        cutoff = 0 if self._any_age else verdict_cutoff(copy)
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
        return {key: given.get(key, NO_VERDICT) for key in self.checked}

    def _remedy(self, standing: Standing) -> str:
        """The command that says what the judge needs. It is for whoever has that session."""
        entries = (entry for _, entry in self._recorded.related_entries)  # under any wording
        labelled_in = {entry.session for entry in entries if entry.session and entry.labels}
        sessions = (standing.decision and standing.decision.sessions) or labelled_in
        named = sorted((session.created_at, session.name) for session in sessions if session.name)
        return command_line("status", named[-1][1] if named else self._session_name)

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
        covered = (row.key for row in self._exact.rows if row.key in self._texts)
        return len(done) >= SPOT_CHECK_SIZE or all(key in self._labels for key in covered)

    def _spot_checks(self, standing: Standing) -> SpotChecks | None:
        agree, n, steps = 0, 0, set()
        for (label, _), (pair, count) in standing.scoring.groups.items():
            if label.votes and label.votes[0].queue == "spot-check":
                agree, n = agree + count * (pair.final == pair.verdict), n + count
                steps.add(label.step)
        return SpotChecks(len(steps), agree, n, self._is_spot_checked) if steps else None

    def _why_no_verdicts(self) -> Iterator[str]:
        """Nothing, if all that the run needs is to be judged or labelled."""
        copy, judge = rubric_by_wording(self.session, self.rubric), self.judge
        is_new = all(other.rubric.id != self.rubric.id for other in active_rubrics(self.session))
        if copy and copy.rubric.applies_to == self.rubric.applies_to:
            if judge and judge.name in self._named and judge.fingerprint not in all_judges(copy):
                yield f"The run's verdicts are from an earlier version of '{judge.name}'."
        elif copy or not (is_new and self.loaded.judge_file):  # or --run-judges would add it
            file = rubric_path(str(self.criterion.rubric), self.run.criteria.folder)
            command = command_line("import", "rubric", self._session_name, file)
            yield f"The run lacks rubric '{self.rubric.id}' as it now stands: run `{command}`."


def answering_model(standing: Standing) -> str | None:
    """The model that gave the verdicts on which the judge was last decided."""
    return standing.decision.scope.answered_by if standing.decision else None


def gather_evidence(run: Run, is_baseline: bool = False) -> dict[str, CriterionEvidence]:
    """By criterion. A baseline's verdicts count at any age."""
    judged = {each.loaded.id: each.evidence() for each in rubric_evaluators(run, is_baseline)}
    return {
        loaded.id: judged[loaded.id] if loaded.rubric else _exact_evidence(loaded, run)
        for loaded in run.criteria.criteria
    }


def rubric_evaluators(run: Run, is_baseline: bool = False) -> Iterator[RubricEvaluator]:
    """With the ledger beside the criteria, and whatever the run holds that it lacks."""
    judged = [loaded for loaded in run.criteria.criteria if loaded.rubric]
    if judged and (session := run.source.session):
        ledger = catch_up(session, folder=run.criteria.folder / CALIBRATIONS, write=False)
        yield from (RubricEvaluator(loaded, run, ledger, is_baseline) for loaded in judged)
