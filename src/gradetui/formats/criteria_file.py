"""Criteria files, with the rubrics, judges, graders and schemas that they name."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from yaml import MappingNode, Node

from gradetui.errors import InputError, suggest
from gradetui.formats.check_slips import refuse_check_slips
from gradetui.formats.criteria_checks import grader_files, load_check
from gradetui.formats.judge_file import JUDGES_FOLDER, LoadedJudge, read_judge
from gradetui.formats.rubric_file import read_rubric, rubric_path
from gradetui.formats.tables.table import EXPECTATION_RUBRIC
from gradetui.formats.yaml_nodes import entries, is_blank, line_of, read_nodes
from gradetui.formats.yaml_structs import field_name, nodes_under, read_struct
from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import HUMAN, Criteria, Criterion, id_key
from gradetui.gate.decision import CriteriaFacts
from gradetui.gate.kept import KeptDecision, changes_under_version
from gradetui.gate.terms import terms_of
from gradetui.hashing import digest
from gradetui.items import Item
from gradetui.judges.checks.asserts import is_code_only
from gradetui.judges.checks.runner import LoadedCheck
from gradetui.judges.grader_source import Grader, find_file
from gradetui.rubric import Rubric

_YAML = (".yaml", ".yml")


class LoadedCriterion(Struct, kw_only=True):
    criterion: Criterion
    rubric: Rubric | None = None
    rubric_file: Path | None = None
    check: LoadedCheck | None = None
    judge_file: LoadedJudge | None = None
    judge_name: str | None = None  # a judge of this name in the run comes before the file

    def covers(self, case: Item) -> bool:
        if self._judges_expectations and is_code_only(case):
            return False
        parts = (self.criterion, self.rubric, self.check)
        return all(part.covers(case) for part in parts if part)

    @property
    def covers_all(self) -> bool:
        filtered = self.criterion.applies_to != "all" or (self.rubric and self.rubric.applies_to)
        runs_assertions = self.check and self.check.check.asserts
        return not (filtered or runs_assertions or self._judges_expectations)

    @property
    def _judges_expectations(self) -> bool:
        return self.rubric is not None and self.rubric.id == EXPECTATION_RUBRIC

    @property
    def check_fingerprint(self) -> str | None:
        return self.check.identity("").fingerprint if self.check else None

    def terms(self, criteria: Criteria, as_released: bool = False) -> dict[str, str]:
        file = self.judge_file
        judge = self.judge_name or (file.name if file else self.criterion.judge and HUMAN)
        parts = (self.criterion, self.rubric, self.check_fingerprint, judge)
        return terms_of(criteria, *parts, as_released=as_released)


class LoadedCriteria(Struct, dict=True):
    path: Path
    written: Criteria
    criteria: list[LoadedCriterion]
    files: list[Path]  # every file that was read

    @cached_property
    def terms(self) -> dict[str, dict[str, str]]:
        return {one.criterion.id: one.terms(self.written) for one in self.criteria}

    @cached_property
    def released_terms(self) -> dict[str, dict[str, str]]:
        return {one.criterion.id: one.terms(self.written, True) for one in self.criteria}

    def changes(self, kept: Sequence[KeptDecision], marks: CaseMarks | None) -> list[str]:
        """How they differ from the criteria that were kept under their version."""
        return changes_under_version(kept, self.written, [self.terms, self.released_terms], marks)

    @cached_property
    def id_keys(self) -> set[str]:
        return set(map(id_key, self.terms))

    def facts(self, changed: list[str]) -> CriteriaFacts:
        written = self.written
        return CriteriaFacts(
            path=str(self.path),
            version=written.version,
            sha256=self.sha256,
            approved=written.approved,
            baseline=written.baseline,
            changed=changed,
        )

    @property
    def sha256(self) -> str:
        """Of every bar. Judges and cases have hashes of their own."""
        cases = self.written.case_set
        return digest([self.released_terms, cases and (cases.repeats or 1)])


def read_criteria(name: str | Path) -> LoadedCriteria:
    path = Path(name)
    if not path.is_file():
        remedy = (
            "Give a criteria file first, then the run. "
            "`gradetui init SESSION` writes one, once the session's judge is certified."
        )
        raise InputError("there is no such file.", remedy, file=path)
    root = read_nodes(path)
    written = read_struct(path, Criteria, root)
    nodes = nodes_under(root, "criteria", path)
    lines = list(map(line_of, nodes))
    _refuse_bad_ids(written, lines, list(map(line_of, nodes_under(root, "exceptions", path))), path)
    refuse_check_slips(nodes, path)
    _refuse_slips(root, nodes, path)
    loaded = LoadedCriteria(path, written, [], [path])
    for criterion, line in zip(written.criteria, lines, strict=True):
        try:
            loaded.criteria.append(_load(criterion, path.parent, loaded.files))
        except InputError as error:
            where = ", ".join(str(part) for part in (error.file, error.place) if part)
            cause = f"in {criterion.id}, {where}: {error.cause}"
            raise InputError(cause, error.remedy, file=path, place=line) from None
    return loaded


def _refuse_slips(root: Node, criteria: list[Node], path: Path) -> None:
    """Each of these reads as valid, and asks for far less than was meant."""
    for key, (name, value) in entries(root, path).items() if isinstance(root, MappingNode) else ():
        if field_name(key) in ("cases", "baseline", "regressions", "require") and is_blank(value):
            remedy = "Give it a value, or remove the line."
            raise InputError(f"'{key}' is empty.", remedy, file=path, place=line_of(name))
    for value in (found for node in criteria for found in nodes_under(node, "threshold", path)):
        if re.fullmatch(r"0?[.,]\d+\s*%", value.value):
            cause = f"the threshold {value.value} is under one in a hundred."
            raise InputError(cause, "Write 0.95 or 95%.", file=path, place=line_of(value))


def _refuse_bad_ids(written: Criteria, lines: list[int], waivers: list[int], path: Path) -> None:
    seen: dict[str, int] = {}
    for criterion, line in zip(written.criteria, lines, strict=True):
        if (key := id_key(criterion.id)) in seen:
            cause = f"the id '{criterion.id}' is repeated; the first is on line {seen[key]}."
            raise InputError(cause, "Give each criterion its own id.", file=path, place=line)
        seen[key] = line
    for waiver, line in zip(written.exceptions, waivers, strict=True):
        if id_key(waiver.criterion) not in seen:
            cause = f"an exception names '{waiver.criterion}', which is not a criterion."
            remedy = suggest(waiver.criterion, [criterion.id for criterion in written.criteria])
            raise InputError(cause, remedy, file=path, place=line)


def _load(criterion: Criterion, folder: Path, files: list[Path]) -> LoadedCriterion:
    loaded = LoadedCriterion(criterion=criterion)
    if criterion.rubric:
        loaded.rubric_file = rubric_path(criterion.rubric, folder)
        files.append(loaded.rubric_file)
        loaded.rubric = read_rubric(criterion.rubric, folder)
    if criterion.check:
        loaded.check = load_check(criterion.check, folder, files)
    judge = (criterion.judge or HUMAN).strip()
    if judge.casefold() == HUMAN:
        return loaded
    if Path(judge).suffix.lower() in (*_YAML, ".py"):
        file: Path | None = find_file(judge, [folder])
    else:
        loaded.judge_name = judge
        usual = (folder / JUDGES_FOLDER / f"{judge}{suffix}" for suffix in _YAML)
        file = next(filter(Path.is_file, usual), None)
    if file:
        loaded.judge_file = read_judge(file)
        engine = loaded.judge_file.engine
        files += [file, *(grader_files(engine) if isinstance(engine, Grader) else ())]
    return loaded
