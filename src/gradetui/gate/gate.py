"""`gate`: does a run meet the criteria?"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.new_session import is_session
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source, is_path
from gradetui.gate import findings
from gradetui.gate.approval import why_unapproved
from gradetui.gate.baselines import Baselines
from gradetui.gate.criteria import Criteria
from gradetui.gate.criteria_file import CriteriaSource, read_criteria
from gradetui.gate.decision import DECISION_FORMAT, CriteriaFacts, Decision
from gradetui.gate.evaluator import gather_evidence
from gradetui.gate.falls import case_results
from gradetui.gate.kept_decisions import KeptDecisions, lowered_note, without_own_tags
from gradetui.gate.reports.files import (
    ReportFiles,
    refuse_bad_targets,
    remove_earlier_reports,
    write_reports,
)
from gradetui.gate.rules import RunContext, assess, by_cause, gate_ruling
from gradetui.gate.run import Run
from gradetui.gate.source import open_source
from gradetui.judging.threads import Progress
from gradetui.model.project import CALIBRATIONS
from gradetui.model.text import plural
from gradetui.model.verdicts import same_model

_WHERE_TO_NAME = {
    "candidate": "name it with --candidate",
    "model": "name it with --tested-model",
    "prompt": "give `run` its --prompt",
    "cases": "pin them with `cases:`",
}


def gate(
    criteria: CriteriaSource,
    run: Source,
    options: ReadOptions | None = None,
    *,
    baseline: str | Path | None = None,
    baseline_where: Mapping[str, str] | None = None,
    baseline_outputs: str | Path | None = None,
    candidate: str | None = None,
    tested_model: str | None = None,
    run_judges: bool = False,
    keep: bool = False,
    reports: ReportFiles | None = None,
    pack: str | Path | None = None,
    text: bool = True,
    progress: Progress | None = None,
) -> Decision:
    """Decide on a run, which is a session, any file of outputs, or rows in memory.

    Without `run_judges`, no session is changed and no model is called. The baseline is read with
    the run's options, except that `baseline_where` takes the place of their `where`.
    Without `text`, nothing quotes an input or an output, and no pack is written.
    """
    began, options, reports = time.monotonic(), options or ReadOptions(), reports or ReportFiles()
    remove_earlier_reports(reports)
    loaded = read_criteria(criteria)
    kept = KeptDecisions(loaded)
    baseline_options = replace(options, where=dict(baseline_where or options.where))
    baselines = Baselines(kept, baseline, baseline_options, baseline_outputs)
    _refuse_unused_options(run, options, baselines, baseline_where)
    records = (loaded.folder / CALIBRATIONS).glob("**/*.json")
    runs = [Path(name) for name in (run, *baselines.runs_named) if is_path(name)]
    refuse_bad_targets(reports, chain(loaded.files, records, kept.all, runs))
    if pack:
        findings.check_pack_name(Path(pack), reports.targets().values())
    with open_source(run, options, loaded) as source:
        current = Run(source, loaded, hash_cases=keep or baselines.exist)
        _name_run(current, candidate, tested_model)
        baselines.read_for(current)
        warnings = [*baselines.warnings]
        if run_judges:
            from gradetui.gate.run_judges import fetch_verdicts  # loads the judges' code

            warnings += fetch_verdicts(current, progress)
        assessed = _assess(current, baselines)
        decision = _decide(current, assessed, baselines, kept, warnings, text)
        if pack and text:
            decision.pack = findings.write_disputed_pack(Path(pack), assessed, current)
    with ExitStack() as stack:  # so that a report that cannot be written keeps no decision
        if keep:
            results = case_results(current.rows, {result.id: own for result, own in assessed})
            decision.kept = str(stack.enter_context(kept.keeping(decision, results)))
        decision.seconds = round(time.monotonic() - began, 3)
        write_reports(decision, reports)
    return decision


def _refuse_unused_options(
    run: Source, options: ReadOptions, baselines: Baselines, baseline_where: object
) -> None:
    if baseline_where and not baselines.runs_named:
        raise InputError("--baseline-where has no run to filter.", "Add --baseline RUN.")
    only_sessions = all(map(is_session, (run, *baselines.runs_named)))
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


def _assess(run: Run, baselines: Baselines) -> findings.Assessed:
    written, evidence = run.criteria.written, gather_evidence(run).values()
    unapproved = why_unapproved(written, run.criteria.terms, run.criteria.marks)
    veto = unapproved or " ".join(_unmet_requirements(written, run)) or None
    context = RunContext(written, datetime.now(UTC).date(), not unapproved, run.causes)
    return [
        (assess(criterion, own, baselines.of(criterion, own), context, veto), own)
        for criterion, own in zip(written.criteria, evidence, strict=True)
    ]


def _decide(
    run: Run,
    assessed: findings.Assessed,
    baselines: Baselines,
    kept: KeptDecisions,
    warnings: list[str],
    text: bool,
) -> Decision:
    results, facts = [result for result, _ in assessed], _criteria_facts(kept)
    last = baselines.last
    baseline = last.run if last else None
    warnings = warnings + [warning for _, evidence in assessed for warning in evidence.warnings]
    warnings += lowered_note(facts.lowered)
    warnings += findings.warnings_on_cases(results, run.criteria.written, run.cases)
    failed = {row.key or 0 for _, evidence in assessed for row, _ in evidence.with_verdict("fail")}
    status, reason = gate_ruling(results)
    decision = Decision(
        format=DECISION_FORMAT,
        open=status == "pass",
        status=status,
        reason=reason,
        statement="",
        created_at=datetime.now(UTC).replace(microsecond=0),
        run=run.facts,
        baseline=baseline,
        baseline_kept=last.kept if last else None,
        criteria_file=facts,
        cases=replace(run.cases, holdout_runs=kept.holdout_runs(run.facts, baseline)),
        criteria=results,
        warnings=list(dict.fromkeys(warnings)),
        quoted=findings.quote(assessed, run, baselines, text),
        failure_causes=by_cause(sorted(failed), run.causes),
        regressions=sorted({case for result in results for case in result.regressions}),
        uncovered=sum(not row.criteria and row.key is not None for row in run.rows),
        case_ids=findings.case_ids(results, run.rows),
    )
    decision.statement = findings.statement(decision, run.unjudged)
    if not text:
        decision.failure_causes = without_own_tags(decision.failure_causes)
        for result in results:
            result.failure_causes = without_own_tags(result.failure_causes)
    return decision


def _criteria_facts(kept: KeptDecisions) -> CriteriaFacts:
    criteria, written = kept.criteria, kept.criteria.written
    return CriteriaFacts(
        path=str(criteria.path),
        version=written.version,
        sha256=criteria.sha256,
        approved=written.approved,
        baseline=written.baseline,
        lowered=kept.lowered_bars(),
        changed=kept.other_changes(),
        monitoring=written.monitoring,
        rollback=written.rollback,
    )


def _unmet_requirements(criteria: Criteria, run: Run) -> Iterator[str]:
    """What the criteria ask of the run as a whole, and it lacks."""
    has = {
        "candidate": run.facts.candidate,
        "model": run.facts.model,
        "prompt": run.facts.prompt_sha256,
        "cases": criteria.cases,
    }
    for name in dict.fromkeys(criteria.require):
        if not has[name]:
            yield f"The criteria require the run's {name}: {_WHERE_TO_NAME[name]}."
    rows = run.rows if criteria.regressions_must_pass else ()
    uncovered = {row.case for row in rows if row.failed_before is not None and not row.criteria}
    if uncovered:
        cases = plural(len(uncovered), "regression case")
        yield f"No criterion covers {cases}, and each must pass: correct the tags or `applies_to`."
