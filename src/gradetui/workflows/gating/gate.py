"""`gate`: does a run meet the criteria?"""

from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from gradetui.atomic import atomic_path
from gradetui.errors import InputError
from gradetui.formats.criteria_file import LoadedCriteria, read_criteria
from gradetui.formats.kept_file import DECISIONS_FOLDER, kept_file, read_kept
from gradetui.formats.record_file import CALIBRATIONS_FOLDER
from gradetui.gate.approval import ApprovalCheck
from gradetui.gate.cases import Pinned
from gradetui.gate.conclusion import conclude
from gradetui.gate.decision import CriteriaFacts, Decision
from gradetui.gate.kept import changes_under_version, holdout_runs, to_keep
from gradetui.gate.rules import assess
from gradetui.rubric import Rubric
from gradetui.workflows.certificates import Certificates
from gradetui.workflows.files.new_session import is_session, open_run
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.gating.evaluator import CriterionEvaluator
from gradetui.workflows.gating.reports import ReportFiles, refuse_bad_targets, write_reports
from gradetui.workflows.gating.run import Run, cases_facts, read_pinned, read_run
from gradetui.workflows.progress import Progress


def gate(
    criteria: str | Path,
    run: str | Path,
    options: ReadOptions | None = None,
    *,
    baseline: str | Path | None = None,
    baseline_where: Mapping[str, str] | None = None,
    run_judges: bool = False,
    keep: bool = False,
    reports: ReportFiles | None = None,
    progress: Progress | None = None,
) -> Decision:
    """Decide on a run, which is a session or any file of outputs.

    Without `run_judges`, no session is changed and no model is called. The baseline is read with
    the run's options, except that `baseline_where` takes the place of their `where`.
    """
    options, reports = options or ReadOptions(), reports or ReportFiles()
    if baseline_where and baseline is None:
        raise InputError("--baseline-where has no baseline.", "Add --baseline RUN.")
    only_sessions = all(map(is_session, filter(None, [run, baseline])))
    if only_sessions and replace(options, where={}) != ReadOptions():
        remedy = "Leave them out. The criteria file names each judge."
        raise InputError(f"{run} is a session, so no reading option but --where applies.", remedy)
    loaded = read_criteria(criteria)
    pinned = read_pinned(loaded)
    certificates = Certificates(loaded.path.parent / CALIBRATIONS_FOLDER)
    folder, written = loaded.path.parent / DECISIONS_FOLDER, loaded.written
    filed = read_kept(folder)
    kept, marks = list(filed.values()), pinned.marks() if pinned else None
    facts = CriteriaFacts(
        path=str(loaded.path),
        version=written.version,
        sha256=loaded.sha256,
        approved=written.approved,
        changed=changes_under_version(kept, written, loaded.terms, marks),
    )
    with ExitStack() as stack:

        def read(name: str | Path, options: ReadOptions, where_option: str) -> Run:
            session = stack.enter_context(open_run(name, _rubrics(loaded), options))
            return read_run(session, name, options, loaded, pinned, where_option)

        current, earlier = read(run, options, "--where"), None
        if baseline is not None:
            where = dict(baseline_where or options.where)
            earlier = read(baseline, replace(options, where=where), "--baseline-where")
        runs = [one for one in (current, earlier) if one]
        inputs = [*loaded.files, *certificates.folder.glob("**/*.json"), *filed]
        refuse_bad_targets(reports, inputs, [one.session for one in runs])
        fetch = run_judges and not facts.changed
        approvals = ApprovalCheck(written, facts, marks, kept, datetime.now(UTC).date())
        decision = _decide(
            loaded, facts, approvals, pinned, certificates, current, earlier, fetch, progress
        )
    if earlier and earlier.facts.id == current.facts.id:
        decision.warnings.append("The baseline is this same run, so it can show no drop.")
    if marks and marks.holdout:
        decision.cases.holdout_runs = holdout_runs(kept, marks, [one.facts for one in runs])
    with ExitStack() as stack:  # so that a report that cannot be written keeps no decision
        if keep:
            record = to_keep(decision, written, loaded.terms, marks, datetime.now(UTC))
            path, content = kept_file(record, folder)
            stack.enter_context(atomic_path(path, overwrite=False)).write_bytes(content)
            decision.kept = str(path)
        write_reports(decision, reports)
    return decision


def _rubrics(loaded: LoadedCriteria) -> list[Rubric]:
    return [one.rubric for one in loaded.criteria if one.rubric]


def _decide(
    loaded: LoadedCriteria,
    facts: CriteriaFacts,
    approvals: ApprovalCheck,
    pinned: Pinned | None,
    certificates: Certificates,
    run: Run,
    baseline: Run | None,
    run_judges: bool,
    progress: Progress | None,
) -> Decision:
    written, now = loaded.written, datetime.now(UTC).replace(microsecond=0)
    evaluators = [CriterionEvaluator(one, run, certificates) for one in loaded.criteria]
    warnings: list[str] = []
    if run_judges:
        from gradetui.workflows.gating.fetching import fetch_verdicts

        warnings += fetch_verdicts(written, evaluators, now.date(), progress)
    assessed = []
    for evaluator in evaluators:
        evidence = evaluator.evidence()
        before = (
            CriterionEvaluator(evaluator.loaded, baseline, certificates).evidence()
            if baseline
            else None
        )
        result = assess(
            written,
            evaluator.criterion,
            evidence,
            now.date(),
            before,
            approvals.problem(evaluator.criterion),
        )
        assessed.append((result, evidence))
        warnings += evaluator.warnings
    return conclude(
        assessed,
        run=run.facts,
        baseline=baseline.facts if baseline else None,
        criteria=facts,
        cases=cases_facts(run, pinned),
        warnings=warnings,
        now=now,
    )
