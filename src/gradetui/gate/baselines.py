"""Finding what a run is compared with: a kept decision, or an earlier run."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from gradetui.calibration.certificates import Certificates
from gradetui.errors import GradetuiError, InputError, suggest
from gradetui.files.new_session import is_session
from gradetui.files.reading import ReadOptions
from gradetui.gate.criteria import LAST_RELEASE, id_key
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import RunFacts
from gradetui.gate.evaluator import CriterionEvaluator
from gradetui.gate.falls import OWN_BASELINE, Baseline, CaseResults, case_results
from gradetui.gate.kept_decisions import KeptDecision, is_kept_file, read_decision
from gradetui.gate.run import Run, read_run
from gradetui.gate.source import RunSource, SessionSource, open_source
from gradetui.model.project import CALIBRATIONS, SESSIONS, find_project
from gradetui.store.connect import open_session, session_path

_NONE_GIVEN = (
    "there is no baseline. Write `baseline: last` in the criteria, or add --baseline. "
    "For a first release, write `baseline: none`"
)
_NONE_KEPT = "no earlier release is kept in decisions/. For a first one, write `baseline: none`"
_ONLY_ITSELF = (
    "the only kept release is this same run. If this file is a new run with the same outputs, "
    "name it with --candidate"
)
_NOT_FIRST = "`baseline: none` is for a first release, and {} has been kept. Write `baseline: last`"
_NO_RESULTS = "{} was kept without its cases' results, so give that run with --baseline"


class BaselineFinder:
    """Sessions that it opens stay open as long as the `stack`."""

    def __init__(
        self,
        criteria: LoadedCriteria,
        kept: Mapping[Path, KeptDecision],
        run: Run,
        stack: ExitStack,
        keep_text: bool,
    ) -> None:
        self._criteria, self._run, self._stack, self._keep_text = criteria, run, stack, keep_text
        # Newest first. Several criteria files may share one folder of decisions.
        self._kept = {
            path: one
            for path, one in reversed(list(kept.items()))
            if any(result.id in criteria.terms for result in one.criteria)
        }
        self.source: RunSource | None = None  # of the baseline's text, where that is at hand

    def find(self, given: str | Path | None, options: ReadOptions) -> Baseline:
        """`given` comes before the criteria's own `baseline:`."""
        written = self._criteria.written
        if given is not None:
            exists = session_path(given).is_file() if is_session(given) else Path(given).exists()
            return self._from_run_or_file(given, options) if exists else self._named(given, options)
        if written.baseline is None:
            return Baseline(problem=_NONE_GIVEN)
        if written.is_first_release:
            for earlier in self._releases().values():
                if earlier.criteria_file.version == written.version:
                    name = earlier.run.candidate or earlier.run.name
                    return Baseline(problem=_NOT_FIRST.format(name))
            return self._last_if_comparable()
        return self._named(written.baseline, options, self._criteria.path)

    def _releases(self) -> dict[Path, KeptDecision]:
        """The decisions that opened the gate for other runs than this."""
        kept = self._kept.items()
        return {path: one for path, one in kept if one.open and not self._is_own(one.run)}

    def _last_release(self) -> Path | None:
        """Another criteria file's, such as a nightly's, serves only if this file has none."""
        name = self._criteria.path.name
        ours = {p for p, one in self._kept.items() if _file_name(one) == name and one.open}
        return next((path for path in self._releases() if path in ours or not ours), None)

    def _last_if_comparable(self) -> Baseline:
        """A new version that still says `baseline: none` starts afresh only where it must."""
        has_max_drop = any(one.max_drop is not None for one in self._criteria.written.criteria)
        newest = self._last_release() if has_max_drop else None
        found = self._from_kept(newest) if newest else Baseline()
        return replace(found, is_optional=True) if found.results else Baseline()

    def _named(self, name: str | Path, options: ReadOptions, file: Path | None = None) -> Baseline:
        """`file` is the criteria file that gave the name, and that its paths are relative to."""
        if id_key(str(name)) == LAST_RELEASE:
            if newest := self._last_release():
                return self._from_kept(newest)
            is_only = any(one.open for one in self._kept.values())
            return Baseline(problem=_ONLY_ITSELF if is_only else _NONE_KEPT)
        named = [
            p for p, one in self._kept.items() if str(name) in (one.run.candidate, one.run.name)
        ]
        if named:
            return self._from_kept(min(named, key=lambda path: not self._kept[path].open))
        if file is None:
            return self._from_run_or_file(name, options)
        for path in (file.parent / name, find_project(file) / SESSIONS / f"{name}.db"):
            if path.is_file():
                return self._from_run_or_file(path, options)
        known = dict.fromkeys(one.run.candidate or one.run.name for one in self._kept.values())
        raise InputError(
            f"its baseline '{name}' is not a kept decision, a session or a file.",
            suggest(str(name), [LAST_RELEASE, "none", *known]),
            file=file,
        )

    def _from_kept(self, path: Path) -> Baseline:
        kept = read_decision(path)
        found = Baseline(facts=kept.run, kept=str(path))
        if self._is_own(kept.run):
            found.problem = OWN_BASELINE
        elif isinstance(kept.case_results, CaseResults):
            found.results = kept.case_results
            self._find_text(kept.run)
        else:
            found.problem = _NO_RESULTS.format(kept.run.name)
        return found

    def _find_text(self, run: RunFacts) -> None:
        """A kept decision holds no text, but its session may still be here to show old outputs."""
        if not (self._keep_text and run.session) or run.where:
            return
        with suppress(GradetuiError):
            session = self._stack.enter_context(open_session(run.name))
            if session.settings.uuid == run.session:
                self.source = SessionSource(session, run.name, ReadOptions())

    def _from_run_or_file(self, name: str | Path, options: ReadOptions) -> Baseline:
        if is_kept_file(Path(name)):
            return self._from_kept(Path(name))
        criteria, run = self._criteria, self._run
        source = self._stack.enter_context(open_source(name, options, criteria, self._keep_text))
        earlier = read_run(
            source, criteria, run.pinned, where_option="--baseline-where", mark_questions=True
        )
        if _origin(earlier) == _origin(run):
            return Baseline(facts=earlier.facts, problem=OWN_BASELINE)
        self.source, certificates = source, certificates_for(criteria, earlier)
        evidence = {
            one.criterion.id: CriterionEvaluator(one, earlier, certificates).evidence()
            for one in criteria.criteria
        }
        results = case_results(earlier.rows, evidence)
        present = {row.case for row in run.rows}
        dropped = [row for row in earlier.rows if row.case not in present]
        return Baseline(facts=earlier.facts, results=results, rows=dropped)

    def _is_own(self, kept: RunFacts) -> bool:
        """A file is known by its outputs, so an equal one is new only as another candidate."""
        run = self._run.facts
        renamed = run.session is None and run.candidate not in (None, kept.candidate)
        return kept.id == run.id and not renamed


def _file_name(kept: KeptDecision) -> str:
    return PureWindowsPath(kept.criteria_file.path).name  # which reads either kind of slash


def _origin(run: Run) -> tuple[object, ...]:
    """Equal for the same rows of one session or file, however it was named or filtered."""
    place = run.facts.session or Path(run.source.name).resolve()
    return place, run.outputs_sha256, [row.id for row in run.rows]


def certificates_for(criteria: LoadedCriteria, run: Run) -> Certificates:
    """The criteria's certificates, which the run's own labels can overrule."""
    session = run.source.session
    return Certificates(criteria.path.parent / CALIBRATIONS, [session] if session else [])
