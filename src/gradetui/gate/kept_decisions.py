"""Kept decisions: the files in decisions/, and how today's criteria differ from the last one's.

Item ids, groups, reasons and warnings are never kept, as any of them may quote an item.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, Final, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import Criterion, bar_text
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import CriterionSummary, Decision, DecisionSummary, RunFacts
from gradetui.gate.falls import CaseResults, Release
from gradetui.gate.rules import unquoted_cause
from gradetui.model.files import atomic_path
from gradetui.model.hashing import digest
from gradetui.model.text import plural

KEPT_FORMAT: Final = "gradetui.kept-decision/1"
DECISIONS_FOLDER = Path("decisions")
# An approval notes a criterion's first release by its id, or else one of these.
NONE_YET = "next"
AFTER = "after "  # and the id of the last release that no longer counts
_ONLY_RAISE_A_BAR = ("max_drop", "every_slice", "spot_check", "regressions", "require")


class KeptCriterion(CriterionSummary, kw_only=True):
    own_approval: bool = False  # of 0.2, where a criterion could have one
    overridden: int
    terms: dict[str, str]


class KeptDecision(DecisionSummary, kw_only=True):
    """What `gradetui gate --keep` writes."""

    format: Literal["gradetui.kept-decision/1"]
    number: int = 0  # one over the highest that it saw. 0.1 and 0.2 wrote none.
    case_marks: CaseMarks | None
    criteria: list[KeptCriterion]
    case_results: CaseResults | UnsetType = UNSET  # large, so read only for a baseline
    checksum: str = ""

    @property
    def id(self) -> str:
        """As its file's name ends, and as an approval names it."""
        return self.checksum[:8]

    def criterion(self, criterion_id: str) -> KeptCriterion | None:
        return next((result for result in self.criteria if result.id == criterion_id), None)


class KeptDecisions:
    """Those beside one criteria file, oldest first. A release is one that opened the gate.

    Several files may share the folder, and a file may be renamed. So another file's decisions on
    the same criteria serve as its own until it has a release.
    """

    def __init__(self, criteria: LoadedCriteria) -> None:
        self.criteria, self._folder = criteria, criteria.folder / DECISIONS_FOLDER
        self.all = read_kept(self._folder)
        decisions = self.all.items()
        self.related = [p for p, kept in decisions if any(map(kept.criterion, criteria.terms))]
        name = criteria.path.name  # a Windows path reads either kind of slash
        own = {p for p, kept in decisions if PureWindowsPath(kept.criteria_file.path).name == name}
        if not any(self.all[path].open for path in own):
            own.update(self.related)
        self.own = [kept for path, kept in decisions if path in own]
        self.releases = [path for path, kept in decisions if path in own and kept.open]
        self.release = lru_cache(2)(read_release)  # the first and the last serve most criteria
        # From the last release too, as a closed run under the new criteria may have been kept.
        earlier = ([self.all[self.releases[-1]]] if self.releases else self.own[:1]) + self.own[-1:]
        self.lowered = [*dict.fromkeys(bar for was in earlier for bar in _lowered(was, criteria))]
        self.changed = [*dict.fromkeys(part for was in earlier for part in _changed(was, criteria))]
        lowered = f"Lower than in an earlier kept decision: {'; '.join(self.lowered)}."
        self.warnings = [lowered] if self.lowered else []

    def passed_since(self, note: str, criterion_id: str) -> list[Path] | None:
        """The releases in which a criterion passed, from where an approval's note says.

        None if the note names a decision that is not here.
        """
        named, ids = note.removeprefix(AFTER), [kept.id for kept in self.all.values()]
        if note != NONE_YET and named not in ids:
            return None
        start = 0 if note == NONE_YET else ids.index(named) + note.startswith(AFTER)
        releases = set(self.releases)
        return [
            path
            for path, kept in list(self.all.items())[start:]
            if path in releases or kept.id == note  # which may be from before the file was renamed
            if (result := kept.criterion(criterion_id)) and result.status == "pass"
        ]

    def holdout_runs(self, run: RunFacts, baseline: RunFacts | None) -> int:
        """How many runs the holdout has been used on, under any version of cases or criteria."""
        if not (holdout := set(self.criteria.marks.holdout if self.criteria.marks else ())):
            return 0
        kept = self.all.values()
        sharing = [d for d in kept if d.case_marks and holdout & set(d.case_marks.holdout)]
        baselines = {facts.id for facts in (baseline, *(d.baseline for d in sharing)) if facts}
        baselines -= {decision.run.id for decision in kept}  # those say so themselves
        return len({run.id, *baselines, *(decision.run.id for decision in sharing)})

    @contextmanager
    def keeping(self, decision: Decision, results: CaseResults) -> Iterator[Path]:
        """Its file appears if the block ends well. No two share a name, so branches merge."""
        kept = KeptDecision(
            **_part(decision, DecisionSummary, format=KEPT_FORMAT, created_at=datetime.now(UTC)),
            number=1 + max((earlier.number for earlier in self.all.values()), default=0),
            case_marks=self.criteria.marks,
            criteria=[self._kept_criterion(r, len(r.overrides)) for r in decision.criteria],
            case_results=results,
        )
        kept.run, kept.baseline = _unquoted(kept.run), kept.baseline and _unquoted(kept.baseline)
        written = msgspec.to_builtins(kept)
        written["checksum"] = checksum = digest(written)
        run = re.sub(r"[^\w.-]+", "-", Path(kept.run.name).name, flags=re.ASCII)[:60]
        path = self._folder / f"{kept.created_at:%Y-%m-%d-%H%M%S}.{run}.{checksum[:8]}.json"
        with atomic_path(path, overwrite=False) as temporary:
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode(written)) + b"\n")
            yield path

    def _kept_criterion(self, result: CriterionSummary, overridden: int) -> KeptCriterion:
        judges = [replace(judge, problems=[], remedy=None) for judge in result.judges]
        causes = Counter(map(unquoted_cause, Counter(result.failure_causes).elements()))
        summary = _part(result, CriterionSummary, judges=judges, failure_causes=dict(causes))
        return KeptCriterion(**summary, overridden=overridden, terms=self.criteria.terms[result.id])


def _unquoted(run: RunFacts) -> RunFacts:
    return replace(run, where=[f"{test.partition('=')[0]}=…" for test in run.where])


def _part(whole: Struct, part: type[Struct], **changed: object) -> dict[str, Any]:
    return {name: getattr(whole, name) for name in part.__struct_fields__} | changed


def read_kept(folder: Path) -> dict[Path, KeptDecision]:
    """Oldest first, without their cases' results. One that cannot be read may be the baseline.

    The order is by number and then by hash, so that a wrong clock cannot change it.
    """
    kept, order = {}, {}
    for path in folder.glob("[!.]*.json"):
        kept[path] = read = replace(_read_decision(path), case_results=UNSET)
        order[path] = read.number, read.checksum if read.number else str(read.created_at)
    return {path: kept[path] for path in sorted(kept, key=order.__getitem__)}


def release_or_run(name: str | Path) -> Release | str | Path:
    """A kept decision's file is read. Any other name is a run's."""
    if (path := Path(name)).suffix.lower() != ".json" or not path.is_file():
        return name
    with path.open("rb") as file:
        return read_release(path) if KEPT_FORMAT.encode() in file.read(100) else name


def _read_decision(path: Path) -> KeptDecision:
    remedy = "Restore it from version control. Only `gate --keep` should put JSON in this folder."
    try:
        written = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        kept = msgspec.convert(written, KeptDecision)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OSError) as error:
        cause = f"it cannot be read as a kept decision: {error}."
        raise InputError(cause, remedy, file=path) from None
    if kept.checksum != digest(written | {"checksum": ""}):
        raise InputError("it has been edited since it was kept.", remedy, file=path)
    return kept


def read_release(path: Path) -> Release:
    kept = _read_decision(path)
    return Release(kept.run, kept.case_results or CaseResults("", "", {}), str(path))


def _lowered(was: KeptDecision, criteria: LoadedCriteria) -> Iterator[str]:
    written = {criterion.id: criterion for criterion in criteria.written.criteria}
    for before in (result for result in was.criteria if result.required):
        if before.id in written:
            yield from _lowered_in(before, written[before.id], criteria.terms[before.id])
        else:
            yield f"{before.id} was dropped"
    then, marks = was.case_marks, criteria.marks
    if then and not marks:
        yield "the cases are no longer pinned"
    elif then and marks:
        if marks.repeats < then.repeats:
            yield f"repeats was {then.repeats}"
        if lost := len(set(then.regressions) - set(marks.regressions)):
            yield f"{plural(lost, 'regression case is', 'regression cases are')} gone"


def _lowered_in(before: KeptCriterion, now: Criterion, terms: dict[str, str]) -> Iterator[str]:
    if not now.required:
        yield f"{now.id} is now advisory"
    if now.bar < before.threshold:
        yield f"{now.id} needs {bar_text(now.bar)}, down from {bar_text(before.threshold)}"
    if now.max_drop is not None and before.max_drop is not None and now.max_drop > before.max_drop:
        yield f"{now.id} may fall {bar_text(now.max_drop)}, up from {bar_text(before.max_drop)}"
    limit, old_limit = now.latency_limit_ms, before.latency_limit_ms
    if limit and old_limit and limit > old_limit:
        yield f"{now.id} allows {limit:,g} ms, up from {old_limit:,g}"
    for name in _ONLY_RAISE_A_BAR:
        if name in before.terms and name not in terms:
            yield f"{now.id} no longer has {name}"


def _changed(was: KeptDecision, criteria: LoadedCriteria) -> Iterator[str]:
    """What may have moved a bar either way."""
    for before in (result for result in was.criteria if result.id in criteria.terms):
        terms, exact_terms = criteria.terms[before.id], criteria.exact_terms[before.id]
        for name in ("check", "rubric", "judge", "applies_to"):
            if before.terms.get(name) not in (terms.get(name), exact_terms.get(name)):
                yield f"{before.id} has another {name}"
    then, marks = was.case_marks, criteria.marks
    if then and marks and (then.original, then.files) != (marks.original, marks.files):
        yield "the pinned cases differ"
