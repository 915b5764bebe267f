"""Reading a criteria file, with the rubrics, judges, graders and schemas that it names."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from yaml import MappingNode, Node

from gradetui.errors import InputError, suggest
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.gate.cases import CaseMarks
from gradetui.gate.checks.asserts import is_code_only
from gradetui.gate.checks.check import Check
from gradetui.gate.checks.json_schema import schema_field, validator
from gradetui.gate.checks.mistakes import refuse_check_slips
from gradetui.gate.checks.runner import LoadedCheck
from gradetui.gate.criteria import HUMAN, Criteria, Criterion, id_key
from gradetui.gate.decision import CriteriaFacts
from gradetui.gate.kept_decisions import KeptDecision, changes_under_version, terms_of
from gradetui.judging.grader_source import Grader, find_file, find_files, find_grader
from gradetui.judging.judge_file import JUDGES_FOLDER, LoadedJudge, read_judge
from gradetui.model.hashing import digest
from gradetui.model.items import Item
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric, rubric_path
from gradetui.model.yaml_files import (
    entries,
    field_name,
    is_blank,
    line_of,
    nodes_under,
    plain,
    read_nodes,
    read_struct,
)

# The `check:` entries of a criteria file, with the graders and schemas that they name.

_YAML = (".yaml", ".yml")


def load_check(check: Check, folder: Path, files: list[Path]) -> LoadedCheck:
    """Find its grader or read its schema, and add the files that they come from to `files`."""
    if check.python:
        grader = msgspec.structs.replace(
            find_grader(check.python, [folder]),
            config=check.config or {},
            files=find_files(check.files or [], [folder]),
        )
        files += grader_files(grader)
        return LoadedCheck(check, grader)
    schema: Any = check.json_schema
    if schema is None or schema_field(schema):
        return LoadedCheck(check, folder=folder)
    source: object = "json_schema"
    if isinstance(schema, str):
        files.append(source := find_file(schema, [folder]))
        schema = _read_schema(source)
    try:
        validator(schema)
    except ValueError as error:
        cause = f"this is not a JSON Schema: {error}."
        raise InputError(cause, "Correct the schema.", file=source) from None
    return LoadedCheck(msgspec.structs.replace(check, json_schema=schema))


def _read_schema(file: Path) -> Any:
    if file.suffix.lower() in _YAML:
        return plain(read_nodes(file), file)
    try:
        return msgspec.json.decode(file.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"this is not JSON: {error}.", "Correct the schema.", file=file) from None


def grader_files(grader: Grader) -> list[Path]:
    return [*grader.sources(), *grader.files.values()]


# Criteria files, with the rubrics, judges, graders and schemas that they name.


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
