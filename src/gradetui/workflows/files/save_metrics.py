"""Turning the metrics in another tool's results file into judges."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gradetui.errors import InputError, suggest
from gradetui.formats.tables.answer_rows import parse_pass_if
from gradetui.formats.tables.table import EXPECTATION_RUBRIC, Grade, Row
from gradetui.formats.tools.promptfoo_templates import names_file
from gradetui.hashing import digest
from gradetui.store.check_results import save_check_results
from gradetui.store.items import keys_without_output
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import add_metric_gaps, all_judges
from gradetui.verdicts import Judge, Reply, Verdict
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.files.save_verdicts import (
    NO_OUTPUT,
    SavedVerdicts,
    option_parts,
    save_judge,
)

_WORST_FIRST: list[Verdict] = ["fail", "unknown", "pass"]
_NO_THRESHOLD = "The metric has no threshold: say which scores pass with --pass-if."


class _MetricVerdicts:
    """All the grades of one name. Several on one item pass only together."""

    def __init__(self, name: str, of_expectation: bool) -> None:
        self.name = name
        self.of_expectation = of_expectation
        self.grades: list[tuple[int, Grade]] = []

    @property
    def is_code(self) -> bool:
        return all(grade.is_code for _, grade in self.grades)

    def judge(self, options: ReadOptions, file: str) -> Judge:
        grades = [grade for _, grade in self.grades]
        parts = _merged(grade.parts for grade in grades) | option_parts(self.name, options)
        if not any(self._is_scored(grade) for grade in grades):
            parts.pop("pass_if", None)
        if self.is_code:
            return Judge(name=self.name, kind="check", parts=parts)
        asked = [grade for grade in grades if not grade.is_code]
        models = {grade.model for grade in asked if grade.model}
        if not models or any(not grade.model and grade.verdict != "unknown" for grade in asked):
            if not options.model:
                raise InputError(
                    f"it does not name the model that judged '{self.name}'.",
                    "Add --model MODEL: a certificate holds only for that model.",
                    file=file,
                )
            models.add(options.model)
        if len(models) > 1:  # a panel may not have been called in full for every output
            models = {model for panel in models for model in panel.split(" + ")}
        given = [*models, *(value for grade in asked for value in grade.parts.values())]
        if (unread := sorted(set(filter(names_file, given)))) and not options.judge_version:
            # Nothing shows that the file is the same in another run, so this run stands alone.
            run = digest([(grade.verdict, grade.score, grade.reason) for grade in grades])[:12]
            parts["unrecorded"] = f"{', '.join(unread)} in run {run}; give --judge-version"
        return Judge(name=self.name, kind="imported", model=" + ".join(sorted(models)), parts=parts)

    def replies(self, options: ReadOptions, file: str, missing: set[int]) -> dict[int, Reply]:
        pass_if = parse_pass_if(options.pass_if)
        replies: dict[int, Reply] = {}
        for key, grade in self.grades:
            reason = grade.reason
            if pass_if and grade.score is not None and self._is_scored(grade):
                verdict: Verdict = pass_if.decide(grade.score)
            elif grade.verdict is None and grade.needs_pass_if:
                verdict, reason = "unknown", f"{_NO_THRESHOLD} {reason}".strip()
            else:
                verdict = grade.verdict or self._whole_mark(grade.score, file)
            reply = Reply(verdict=verdict, reason=reason, score=grade.score)
            both = [replies.get(key, reply), reply]
            worst = min(both, key=lambda reply: _WORST_FIRST.index(reply.verdict))
            replies[key] = NO_OUTPUT if key in missing else worst
        return replies

    @staticmethod
    def _is_scored(grade: Grade) -> bool:
        """Whether --pass-if decides it. Code that gave its own verdict keeps it."""
        decided_by_model = not grade.is_code and grade.verdict != "unknown"
        return grade.score is not None and (grade.verdict is None or decided_by_model)

    def _whole_mark(self, score: float | None, file: str) -> Verdict:
        if score is not None and not 0 <= score <= 1:
            remedy = "Say which scores pass, as in --pass-if '>=2', or pick a metric with --judge."
            raise InputError(f"'{self.name}' gives scores such as {score:g}.", remedy, file=file)
        return "pass" if score == 1 else "fail" if score == 0 else "unknown"

    def answers(self, stored: StoredRubric, has_expectation_rubric: bool) -> bool:
        """Whether it answers this rubric. A judge of expectations needs one that shows them."""
        if not self.of_expectation:
            return True
        if has_expectation_rubric:
            return stored.rubric.id == EXPECTATION_RUBRIC
        return "expected" in stored.rubric.show


def _merged(all_parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Each part's value, or a hash of its values where the tests differ."""
    values: dict[str, dict[str, Any]] = {}
    for parts in all_parts:
        for name, value in parts.items():
            if value not in (None, "", {}, []):
                values.setdefault(name, {})[digest(value)] = value
    return {
        name: next(iter(found.values())) if len(found) == 1 else digest(sorted(found))
        for name, found in values.items()
    }


def _metrics(
    rows: Sequence[tuple[int, Row]], chosen: str | None, file: str
) -> list[_MetricVerdicts]:
    metrics: dict[tuple[str, bool], _MetricVerdicts] = {}
    for key, row in rows:
        for grade in row.grades or ():
            identity = grade.name, grade.of_expectation
            if identity not in metrics:
                metrics[identity] = _MetricVerdicts(*identity)
            metrics[identity].grades.append((key, grade))
    names = dict.fromkeys(name for name, _ in metrics)
    if chosen is not None and chosen not in names:
        remedy = suggest(chosen, names) if names else "Leave --judge out."
        raise InputError(f"it has no metric '{chosen}'.", remedy, file=file)
    # Where one name is both, the judge of expectations comes first and takes it.
    return sorted(metrics.values(), key=lambda metric: not metric.of_expectation)


def save_metrics(
    session: Session,
    rows: Sequence[tuple[int, Row]],
    options: ReadOptions,
    file: str,
    judged_at: float | None = None,
) -> list[SavedVerdicts]:
    """Each metric becomes a judge under each rubric. `rows` come with their items' keys."""
    rubrics = active_rubrics(session)
    has_expectation_rubric = any(stored.rubric.id == EXPECTATION_RUBRIC for stored in rubrics)
    if options.answers_for:
        rubrics = [pick_rubric(session, options.answers_for)]
    missing, places = keys_without_output(session), {key: row.place for key, row in rows}
    saved: dict[tuple[int, str], SavedVerdicts] = {}
    for metric in _metrics(rows, options.judge, file):
        is_chosen = options.judge in (None, metric.name)
        is_check = metric.is_code and (is_chosen or all(g.verdict for _, g in metric.grades))
        if is_check:
            save_check_results(session, metric.name, metric.replies(options, file, missing).items())
        for stored in rubrics if is_chosen else ():
            if (
                metric.answers(stored, has_expectation_rubric)
                and (stored.key, metric.name) not in saved
            ):
                judge, replies = metric.judge(options, file), metric.replies(options, file, missing)
                gaps = places.keys() - replies.keys()
                saved[stored.key, metric.name] = save_judge(
                    session,
                    stored,
                    judge,
                    replies,
                    gaps=gaps,
                    places=places,
                    file=file,
                    judged_at=dict.fromkeys(replies, judged_at),
                )
    return list(saved.values())


def add_gaps_between(
    session: Session, files: Sequence[Sequence[tuple[int, Row]]], saved: Iterable[SavedVerdicts]
) -> None:
    """Of several results files, one may lack a metric that another has."""
    names = [{grade.name for _, row in rows for grade in row.grades or ()} for rows in files]
    for entry in saved:
        if any(entry.judge in own for own in names):
            judge = all_judges(session, pick_rubric(session, entry.rubric))[entry.fingerprint]
            lacking = [r for r, own in zip(files, names, strict=True) if entry.judge not in own]
            add_metric_gaps(session, judge, (key for rows in lacking for key, _ in rows))
