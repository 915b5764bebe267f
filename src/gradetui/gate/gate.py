"""`gate`: does a run meet the criteria?"""

from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.new_session import is_session
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source, is_path
from gradetui.gate.approval import ApprovalCheck
from gradetui.gate.baselines import BaselineFinder, certificates_for
from gradetui.gate.conclusion import conclude, unchecked_regressions, unmet_requirements
from gradetui.gate.criteria_file import LoadedCriteria, read_criteria
from gradetui.gate.decision import CriterionEvidence, Decision
from gradetui.gate.evaluator import CriterionEvaluator
from gradetui.gate.excerpts import excerpts
from gradetui.gate.falls import Baseline, case_results, left_out
from gradetui.gate.kept_decisions import (
    DECISIONS_FOLDER,
    KeptDecision,
    holdout_runs,
    kept_file,
    read_kept,
    to_keep,
    without_own_tags,
)
from gradetui.gate.reports.files import (
    ReportFiles,
    refuse_bad_targets,
    remove_earlier_reports,
    write_reports,
)
from gradetui.gate.rules import RunContext, assess
from gradetui.gate.run import Run, read_run
from gradetui.gate.source import open_source, read_pinned
from gradetui.judging.threads import Progress
from gradetui.model.files import atomic_path
from gradetui.model.project import CALIBRATIONS
from gradetui.model.verdicts import same_model


def gate(
    criteria: str | Path,
    run: Source,
    options: ReadOptions | None = None,
    *,
    baseline: str | Path | None = None,
    baseline_where: Mapping[str, str] | None = None,
    candidate: str | None = None,
    tested_model: str | None = None,
    run_judges: bool = False,
    keep: bool = False,
    reports: ReportFiles | None = None,
    text: bool = True,
    progress: Progress | None = None,
) -> Decision:
    """Decide on a run, which is a session, any file of outputs, or rows in memory.

    Without `run_judges`, no session is changed and no model is called. The baseline is read with
    the run's options, except that `baseline_where` takes the place of their `where`.
    Without `text`, neither the decision nor a report quotes an input or an output.
    """
    options, reports = options or ReadOptions(), reports or ReportFiles()
    remove_earlier_reports(reports)
    loaded = read_criteria(criteria)
    _refuse_unused_options(loaded, run, options, baseline, baseline_where)
    pinned = read_pinned(loaded)
    folder = loaded.path.parent / DECISIONS_FOLDER
    kept = read_kept(folder)
    shows_text = text and bool(reports.html or reports.markdown)
    with ExitStack() as stack:
        source = stack.enter_context(open_source(run, options, loaded, shows_text))
        records = (loaded.path.parent / CALIBRATIONS).glob("**/*.json")
        runs = [Path(name) for name in (run, baseline) if name is not None and is_path(name)]
        inputs = [*loaded.files, *records, *kept, *runs]
        refuse_bad_targets(reports, inputs)
        compares = bool(keep or baseline or loaded.written.baseline)
        current = read_run(source, loaded, pinned, mark_questions=compares)
        _name_run(current, candidate, tested_model)
        finder = BaselineFinder(loaded, kept, current, stack, shows_text)
        earlier = finder.find(
            baseline, replace(options, where=dict(baseline_where or options.where))
        )
        decision, evidence = _decide(
            loaded, current, earlier, list(kept.values()), run_judges, text, progress
        )
        if baseline is not None and loaded.written.baseline and not loaded.written.is_first_release:
            pin = loaded.written.baseline
            decision.warnings.append(f"--baseline took the place of the criteria's own, {pin}.")
        shown = excerpts(decision, current, finder.source) if shows_text else {}
    with ExitStack() as stack:  # so that a report that cannot be written keeps no decision
        if keep:
            marks, results = pinned.marks if pinned else None, case_results(current.rows, evidence)
            now = datetime.now(UTC)
            record = to_keep(decision, loaded.written, loaded.terms, marks, results, now)
            path, content = kept_file(record, folder)
            stack.enter_context(atomic_path(path, overwrite=False)).write_bytes(content)
            decision.kept = str(path)
        write_reports(decision, reports, shown)
    return decision


def _refuse_unused_options(
    criteria: LoadedCriteria,
    run: Source,
    options: ReadOptions,
    baseline: str | Path | None,
    baseline_where: Mapping[str, str] | None,
) -> None:
    baseline = baseline or criteria.written.baseline
    if baseline_where and baseline is None:
        raise InputError("--baseline-where has no baseline.", "Add --baseline RUN.")
    only_sessions = is_session(run) and (baseline is None or is_session(baseline))
    if only_sessions and replace(options, where={}) != ReadOptions():
        remedy = "Leave them out. The criteria file names each judge."
        raise InputError(f"{run} is a session, so no reading option but --where applies.", remedy)


def _name_run(run: Run, candidate: str | None, model: str | None) -> None:
    facts, model = run.facts, (model or "").strip()
    if model and facts.model and not same_model(model, facts.model):
        cause = f"its outputs are from {facts.model}, not {model}."
        raise InputError(cause, "Leave out --tested-model.", file=run.source.file)
    facts.model = facts.model or model or None
    facts.candidate = (candidate or "").strip() or facts.candidate


def _decide(
    loaded: LoadedCriteria,
    run: Run,
    baseline: Baseline,
    kept: list[KeptDecision],
    run_judges: bool,
    text: bool,
    progress: Progress | None,
) -> tuple[Decision, dict[str, CriterionEvidence]]:
    written, now = loaded.written, datetime.now(UTC).replace(microsecond=0)
    marks = run.pinned.marks if run.pinned else None
    facts = loaded.facts(loaded.changes(kept, marks))
    if run.pinned is None:  # pinned cases say for themselves which a run must have
        run.rows += left_out(baseline, run.rows, list(loaded.terms))
    context = RunContext(
        criteria=written,
        today=now.date(),
        baseline=baseline,
        causes=run.causes,
        has_repeats=run.has_repeats,
    )
    certificates = certificates_for(loaded, run)
    evaluators = [CriterionEvaluator(one, run, certificates) for one in loaded.criteria]
    warnings: list[str] = []
    if run_judges and not facts.changed:
        from gradetui.gate.fetching import fetch_verdicts  # loads the judges' code

        warnings += fetch_verdicts(evaluators, context, progress)
    approvals = ApprovalCheck(written, facts, loaded.terms, marks, kept, now.date())
    unmet = unmet_requirements(written, run.facts)
    unmet = unmet or unchecked_regressions(written, run.rows, run.unpinned_regressions)
    assessed = []
    for evaluator in evaluators:
        evidence, unapproved = evaluator.evidence(), approvals.problem(evaluator.criterion)
        result = assess(evaluator.criterion, evidence, context, unapproved or unmet)
        result.unapproved = unapproved is not None
        assessed.append((result, evidence))
        warnings += evaluator.warnings
    if marks and marks.holdout:
        runs = [one for one in (run.facts, baseline.facts) if one]
        run.cases.holdout_runs = holdout_runs(kept, marks, runs)
    decision = conclude(
        assessed,
        context,
        run=run.facts,
        rows=run.rows,
        unjudged=run.unjudged,
        criteria=facts,
        cases=run.cases,
        warnings=warnings,
        now=now,
        text=text,
    )
    if not text:
        decision.failure_causes = without_own_tags(decision.failure_causes)
        for result in decision.criteria:
            result.failure_causes = without_own_tags(result.failure_causes)
    return decision, {result.id: evidence for result, evidence in assessed}
