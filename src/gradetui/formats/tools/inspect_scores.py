"""What the scorers of an Inspect log said of each sample."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gradetui.formats.tables.table import Grade
from gradetui.formats.tools.inspect_shapes import (
    InspectEval,
    InspectHeader,
    InspectSample,
    InspectScore,
    InspectScorer,
    model_calls,
)
from gradetui.formats.tools.shapes import filled
from gradetui.items import as_text, lookup
from gradetui.labels import pass_or_fail
from gradetui.text import one_line
from gradetui.verdicts import Verdict

_LETTERS: dict[str, Verdict] = {"C": "pass", "I": "fail", "P": "unknown", "N": "unknown"}
_NO_GRADE = "Grade not found in model output"


class Scorers:
    """A log's scorers. One whose value is a dict is a judge for each key."""

    def __init__(self, header: InspectHeader) -> None:
        self.run = header.eval
        self.by_name = _by_score_name(self.run.scorers or [])
        self._keys: dict[str, dict[str, None]] = {}  # of each scorer's dict
        self._owners = {name: name for name in self.by_name}  # the scorer behind each judge's name
        totals = lookup(header.results, "scores")
        for total in totals if isinstance(totals, list) else ():
            scorer, key = as_text(lookup(total, "scorer")), as_text(lookup(total, "name"))
            if scorer and key != scorer:
                self._keys.setdefault(scorer, {})[key] = None

    def grades(self, sample: InspectSample) -> Iterator[Grade]:
        scores = sample.scores or {}
        # A call to a model is all that shows a custom scorer to be a judge.
        called: dict[str, set[str]] = {}
        for name, call in model_calls(sample.events):
            called.setdefault(name, set()).add(as_text(call.model))
        # A scorer that an error kept from running leaves no score.
        for name in scores | self.by_name if sample.error or not scores else scores:
            score = _scorers_own(scores.get(name))
            scorer = self.by_name.get(name) or InspectScorer(name)
            grade = _unknown_grade(name, scorer, score, self.run, called.get(name, set()))
            value = score.value if score else None
            if isinstance(value, dict):
                self._keys.setdefault(name, {}).update(dict.fromkeys(value))
            elif value is not None or name not in self._keys:
                yield _decided(grade, score, value)
                continue
            for key in self._keys[name]:
                is_free = self._owners.setdefault(key, name) == name
                part = replace(
                    grade,
                    name=key if is_free else f"{name}/{key}",
                    parts=grade.parts | {"key": key},
                )
                yield _decided(part, score, value.get(key) if isinstance(value, dict) else None)


def _scorers_own(score: InspectScore | None) -> InspectScore | None:
    """The score before a person edited it. One that a person added is nobody's verdict."""
    if score is None or not score.history:
        return score
    return None if score.history[0].provenance else score.history[0]


def _by_score_name(scorers: list[InspectScorer]) -> dict[str, InspectScorer]:
    """Inspect numbers the scores of a scorer that is used again: `match`, `match1`."""
    named: dict[str, InspectScorer] = {}
    uses: dict[str, int] = {}
    for scorer in scorers:
        name = scorer.name.rpartition("/")[2]
        uses[name] = uses.get(name, -1) + 1
        named[f"{name}{uses[name] or ''}"] = scorer
    return named


def _unknown_grade(
    name: str, scorer: InspectScorer, score: InspectScore | None, run: InspectEval, called: set[str]
) -> Grade:
    options = dict(scorer.options or {})
    named = options.pop("model", None)
    is_model_graded = "model_graded" in scorer.name
    role_name = as_text(options.get("model_role", "grader"))
    role = (run.model_roles or {}).get(role_name) if is_model_graded and not named else None
    graded_by = lookup(score and score.metadata, "grading.-1.model")
    model = _model_name(named or role) or " + ".join(sorted(called)) or as_text(graded_by)
    return Grade(
        name=name,
        verdict="unknown",
        reason=(score.explanation or "") if score else "It was not scored.",
        is_code=not (model or is_model_graded),
        model=model or None,
        parts=filled(scorer=scorer.name, options=options, settings=lookup(named or role, "config")),
    )


def _model_name(model: Any) -> str:
    if isinstance(model, list):
        return " + ".join(map(_model_name, model))
    return as_text(model.get("model") if isinstance(model, dict) else model)


def _decided(grade: Grade, score: InspectScore | None, value: Any) -> Grade:
    if not score or score.reason == "grader_failed" or _NO_GRADE in grade.reason[:40]:
        return grade
    if type(value) in (int, float) and abs(value) < 1e300:
        return replace(grade, verdict=None, score=float(value))
    word = as_text(value)
    if verdict := _LETTERS.get(word) or pass_or_fail(word):
        return replace(grade, verdict=verdict)
    return replace(
        grade, reason=f"'{one_line(word, 40)}' is neither pass nor fail. {grade.reason}".strip()
    )
