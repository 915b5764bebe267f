"""Reading a criteria file, with the rubrics, judges, graders and schemas that it names."""

import json
import os
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from yaml import MappingNode, Node

from gradetui.errors import InputError, suggest
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.gate.approval import terms_of
from gradetui.gate.cases import CaseMarks, Pinned
from gradetui.gate.cases_file import read_pinned
from gradetui.gate.checks.asserts import is_code_only
from gradetui.gate.checks.check import Check
from gradetui.gate.checks.json_schema import schema_field, validator
from gradetui.gate.checks.mistakes import refuse_check_slips
from gradetui.gate.checks.runner import LoadedCheck
from gradetui.gate.criteria import HUMAN, Criteria, CriteriaFile, Criterion, id_key
from gradetui.judging.grader_source import Grader, find_file, find_files, find_grader
from gradetui.judging.judge_file import JUDGES_FOLDER, LoadedJudge, read_judge
from gradetui.model.hashing import digest
from gradetui.model.items import Item
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric, rubric_path
from gradetui.model.yaml_files import (
    compose,
    entries,
    field_name,
    is_blank,
    line_of,
    nodes_under,
    plain,
    read_nodes,
    read_struct,
)

_YAML = (".yaml", ".yml")
CriteriaSource = str | Path | dict[str, Any]  # a file, or what one would hold


class LoadedCriterion(Struct):
    criterion: Criterion
    rubric: Rubric | None = None
    rubric_file: Path | None = None
    check: LoadedCheck | None = None
    judge_file: LoadedJudge | None = None
    judge_name: str | None = None  # a judge of this name in the run comes before the file
    files: list[Path] = []  # every file that was read for it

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
    def needs_session(self) -> bool:
        """Users' code does too: it is told a file's column names, known only at the file's end."""
        check = self.criterion.check
        return bool(self.rubric or (check and (check.metric or check.python or check.asserts)))

    @property
    def _judges_expectations(self) -> bool:
        return self.rubric is not None and self.rubric.id == EXPECTATION_RUBRIC

    @property
    def check_fingerprint(self) -> str | None:
        return self.check.identity("").fingerprint if self.check else None

    def instruments(self, judge_fingerprint: str | None) -> dict[str, str | None]:
        """What gives its results. Two runs compare only where these are equal."""
        wording = self.rubric.wording_key if self.rubric and self.criterion.judge else None
        return {"check": self.check_fingerprint, "rubric": wording, "judge": judge_fingerprint}

    def terms(self, criteria: Criteria, exact_wording: bool = False) -> dict[str, str]:
        file = self.judge_file
        judge = self.judge_name or (file.name if file else self.criterion.judge and HUMAN)
        parts = (self.criterion, self.rubric, self.check_fingerprint, judge)
        return terms_of(criteria, *parts, exact_wording=exact_wording)


class LoadedCriteria(CriteriaFile):
    criteria: list[LoadedCriterion]
    pinned: Pinned | None

    @cached_property
    def terms(self) -> dict[str, dict[str, str]]:
        return {loaded.criterion.id: loaded.terms(self.written) for loaded in self.criteria}

    @cached_property
    def exact_terms(self) -> dict[str, dict[str, str]]:
        return {loaded.criterion.id: loaded.terms(self.written, True) for loaded in self.criteria}

    @property
    def marks(self) -> CaseMarks | None:
        return self.pinned.marks if self.pinned else None

    @property
    def files(self) -> list[Path]:
        """Every file that was read."""
        cases = [Path(self.pinned.path)] if self.pinned else []
        return [self.path, *cases, *(file for loaded in self.criteria for file in loaded.files)]

    @property
    def sha256(self) -> str:
        """Of every bar. Judges and cases have hashes of their own."""
        cases = self.written.case_set
        return digest([self.exact_terms, cases and (cases.repeats or 1)])


def read_criteria(source: CriteriaSource) -> LoadedCriteria:
    """A dict stands for a file in the working folder."""
    if not isinstance(source, dict):
        if not Path(source).is_file():
            remedy = (
                "Give a criteria file first, then the run. "
                "`gradetui init SESSION` writes one, once the session's judge is certified."
            )
            raise InputError("there is no such file.", remedy, file=source)
        return _read(read_nodes(Path(source)), Path(source))
    path = Path("criteria")
    try:
        # As JSON, every text is in quotes, so none is taken for a slip of typing.
        as_plain = partial(msgspec.to_builtins, enc_hook=os.fspath)
        text = json.dumps(source, default=as_plain, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        remedy = "Give only text, numbers, paths, lists and dicts, as its file would hold."
        raise InputError("it holds a value that no file could.", remedy, file=path) from None
    try:
        return _read(compose(text, path), path)
    except InputError as error:
        place = None if error.file == path else error.place  # a dict has no lines to point at
        raise InputError(error.cause, error.remedy, file=error.file, place=place) from None


def _read(root: Node, path: Path) -> LoadedCriteria:
    written = read_struct(path, Criteria, root)
    nodes = nodes_under(root, "criteria", path)
    lines = list(map(line_of, nodes))
    _refuse_bad_ids(written, lines, list(map(line_of, nodes_under(root, "exceptions", path))), path)
    refuse_check_slips(nodes, path)
    _refuse_slips(root, nodes, path)
    criteria = []
    for criterion, line in zip(written.criteria, lines, strict=True):
        try:
            criteria.append(_load(criterion, path.parent))
        except InputError as error:
            where = ", ".join(str(part) for part in (error.file, error.place) if part)
            cause = f"in {criterion.id}, {where}: {error.cause}"
            raise InputError(cause, error.remedy, file=path, place=line) from None
    return LoadedCriteria(path, written, criteria, read_pinned(CriteriaFile(path, written)))


def _refuse_slips(root: Node, criteria: list[Node], path: Path) -> None:
    """Each of these reads as valid, and asks for far less than was meant."""
    for key, (name, value) in entries(root, path).items() if isinstance(root, MappingNode) else ():
        if field_name(key) in ("cases", "baseline", "regressions", "require") and is_blank(value):
            remedy = "Give it a value, or remove the line."
            raise InputError(f"'{key}' is empty.", remedy, file=path, place=line_of(name))
    for value in (given for node in criteria for given in nodes_under(node, "threshold", path)):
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


def _load(criterion: Criterion, folder: Path) -> LoadedCriterion:
    rubric_file = rubric_path(criterion.rubric, folder) if criterion.rubric else None
    rubric = read_rubric(criterion.rubric, folder) if criterion.rubric else None
    files = [rubric_file] if rubric_file else []
    check = _load_check(criterion.check, folder, files) if criterion.check else None
    judge, judge_name, path = (criterion.judge or HUMAN).strip(), None, None
    if Path(judge).suffix.lower() in (*_YAML, ".py"):
        path = find_file(judge, [folder])
    elif judge.casefold() != HUMAN:
        usual = (folder / JUDGES_FOLDER / f"{judge}{suffix}" for suffix in _YAML)
        judge_name, path = judge, next(filter(Path.is_file, usual), None)
    judge_file = read_judge(path) if path else None
    if path and judge_file:
        engine = judge_file.engine
        files += [path, *(_grader_files(engine) if isinstance(engine, Grader) else ())]
    return LoadedCriterion(criterion, rubric, rubric_file, check, judge_file, judge_name, files)


def _load_check(check: Check, folder: Path, files: list[Path]) -> LoadedCheck:
    """Find its grader or read its schema, and add the files that they come from to `files`."""
    if check.python:
        grader = msgspec.structs.replace(
            find_grader(check.python, [folder]),
            config=check.config or {},
            files=find_files(check.files or [], [folder]),
        )
        files += _grader_files(grader)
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


def _grader_files(grader: Grader) -> list[Path]:
    return [*grader.sources(), *grader.files.values()]
