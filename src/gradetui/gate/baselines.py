"""Finding what each criterion is compared with: the kept releases, or a baseline that is named."""

from collections.abc import Mapping
from pathlib import Path

from gradetui.errors import InputError, suggest
from gradetui.files.new_session import is_session
from gradetui.files.reading import ReadOptions
from gradetui.gate.cases import output_hash
from gradetui.gate.criteria import LAST_RELEASE, NO_BASELINE, Criterion, id_key
from gradetui.gate.evaluator import gather_evidence
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.falls import Baseline, CaseResults, Release, case_hash, case_results, compare
from gradetui.gate.kept_decisions import NONE_YET, KeptDecisions, release_or_run
from gradetui.gate.run import Run
from gradetui.gate.source import open_source
from gradetui.model.items import Item
from gradetui.model.project import SESSIONS, find_project
from gradetui.store.connect import session_path


class Baselines:
    """What one gate compares with. `given` comes before the criteria's own `baseline:`.

    `outputs` is a run that only lends the baseline's text, for reports.
    """

    def __init__(
        self,
        kept: KeptDecisions,
        given: str | Path | None = None,
        options: ReadOptions | None = None,
        outputs: str | Path | None = None,
    ) -> None:
        self.kept, self._written = kept, kept.criteria.written
        self._named, self._options = _named(kept, given), options or ReadOptions()
        runs = (self._named, outputs)
        self.runs_named = [run for run in runs if run and not isinstance(run, Release)]
        if outputs and not _is_at_hand(outputs):
            raise InputError("there is no such run.", "Correct --baseline-outputs.", file=outputs)
        self.exist = bool(self._named or kept.releases)
        self.last: Release | None = None  # the one that reports name
        self.warnings = [*kept.warnings]
        self._run_id, self._is_own = "", False
        self._used: dict[str, CaseResults] = {}  # by criterion
        if given and self._named and (self._written.baseline or kept.releases):
            own = self._written.baseline if self._written.names_baseline else "the last release"
            self.warnings.append(f"--baseline took the place of {own}.")

    def read_for(self, run: Run) -> None:
        """Call this once the run has been read. A baseline that is a run is never judged."""
        self._run_id = run.facts.id
        if self._named is None:
            others = [p for p in self.kept.releases if self.kept.all[p].run.id != run.facts.id]
            self.last = self.kept.release(others[-1]) if others else None
        elif isinstance(self._named, Release):
            self.last = self._named
            # A file is known by its outputs, so an equal one is new only as another candidate.
            renamed = run.facts.candidate not in (None, self.last.run.candidate)
            is_new = renamed and not run.facts.session
            self._is_own = self.last.run.id == run.facts.id and not is_new
        else:
            with open_source(self._named, self._options, run.criteria) as source:
                earlier = Run(source, run.criteria, "--baseline-where", hash_cases=True)
                evidence = gather_evidence(earlier, is_baseline=True)
            self.last = Release(earlier.facts, case_results(earlier.rows, evidence))
            self._is_own = earlier.origin == run.origin
        decided = self.kept.all.values()
        if self.last and {d.open for d in decided if d.run.id == self.last.run.id} == {False}:
            self.warnings.append(f"The baseline, {self.last.run.title}, did not pass this gate.")

    def of(self, criterion: Criterion, evidence: CriterionEvidence) -> Baseline:
        if self._is_own:
            return Baseline(problem="the baseline is this same run")
        baseline = Baseline(last=self.last)
        if self._named is None and criterion.max_drop is not None:
            baseline = self._for_max_drop(criterion.id, evidence)
        if baseline.last:
            self._used[criterion.id] = baseline.last.results
        return baseline

    def old_outputs(self, cases: Mapping[str, str]) -> dict[str, Item]:
        """The baseline's output for each of these cases, as far as a run that was named has it.

        `cases` gives the criterion under which each one newly fails.
        """
        if not (cases and self.runs_named):
            return {}
        hashes = {id: results.by_case(results.outputs) for id, results in self._used.items()}
        outputs: dict[str, Item] = {}
        with open_source(self.runs_named[-1], self._options) as source:
            for _, item in source.items():
                if item.case in cases and item.case not in outputs:
                    kept_hash = hashes[cases[item.case]].get(case_hash(item.case))
                    if kept_hash in (None, output_hash(item)):  # 0.2 kept none
                        outputs[item.case] = item
        return outputs

    def _for_max_drop(self, criterion_id: str, evidence: CriterionEvidence) -> Baseline:
        approval = self._written.approved
        note = approval.first_release.get(criterion_id) if approval else None
        passed = self.kept.passed_since(note or NONE_YET, criterion_id)
        if passed is None:
            return Baseline(problem=f"its approval names a release ({note}) that decisions/ lacks")
        if not passed:
            is_first = note or self._written.no_baseline or not approval  # `approve` notes it
            return Baseline(problem=None if is_first else "no release is kept in decisions/")
        # A run that is gated again is compared as it was before, and so never with itself.
        others = [path for path in passed if not self._is_gated_again(path, criterion_id, evidence)]
        if not others:
            return Baseline()
        # Cases turn over, so the first release is the earliest that can still be compared.
        earlier = map(self.kept.release, others[:-1])
        first = next((r for r in earlier if compare(criterion_id, evidence, r).comparable), None)
        return Baseline(last=self.kept.release(others[-1]), first=first)

    def _is_gated_again(self, path: Path, criterion_id: str, evidence: CriterionEvidence) -> bool:
        """A file's id comes from its outputs, which a run with worse calls or times may share."""
        if self.kept.all[path].run.id != self._run_id:
            return False
        release = self.kept.release(path)
        is_comparable = compare(criterion_id, evidence, release).comparable
        return is_comparable and not release.is_better_on_any_case(criterion_id, evidence)


def _named(kept: KeptDecisions, given: str | Path | None) -> Release | str | Path | None:
    """The kept decision or the run that --baseline names, or else `baseline:`.

    None stands for the last release.
    """
    criteria = kept.criteria
    name = str(given or criteria.written.baseline or LAST_RELEASE)
    if given and _is_at_hand(given):
        return release_or_run(given)
    if id_key(name) == LAST_RELEASE or (not given and id_key(name) == NO_BASELINE):
        return None
    related = {path: kept.all[path].run for path in kept.related}
    if named := [path for path, run in related.items() if name in (run.candidate, run.name)]:
        return kept.release(max(reversed(named), key=lambda path: kept.all[path].open))
    if given:
        return release_or_run(given)
    for path in (criteria.folder / name, find_project(criteria.path) / SESSIONS / f"{name}.db"):
        if path.is_file():
            return release_or_run(path)
    known = dict.fromkeys(run.title for run in related.values())
    cause = f"its baseline '{name}' is not a kept decision, a session or a file."
    raise InputError(cause, suggest(name, [LAST_RELEASE, *known]), file=criteria.path)


def _is_at_hand(run: str | Path) -> bool:
    return (session_path(run) if is_session(run) else Path(run)).exists()
