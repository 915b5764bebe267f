"""Reading the cases that a criteria file pins, and the regression cases of later versions."""

import re
from pathlib import Path

from gradetui.errors import InputError, suggest
from gradetui.files.reading import ReadOptions, read_items
from gradetui.gate.cases import Pinned, failed_before, is_holdout, origin_of, pinned_hash
from gradetui.gate.checks.asserts import assertion_files, file_contents
from gradetui.gate.criteria import CriteriaFile, id_key
from gradetui.gate.spool import ItemSpool
from gradetui.judging.grader_source import find_file
from gradetui.model.hashing import digest
from gradetui.model.items import Item, as_text
from gradetui.model.text import one_line

_FIRST_VERSION = Path("cases/v1.jsonl")


def read_pinned(criteria: CriteriaFile) -> Pinned | None:
    named = criteria.written.case_set
    if named is None:
        return None
    path = find_file(named.file, [criteria.folder])
    cases: ItemSpool[str] = ItemSpool()
    holdout: set[str] = set()
    columns: set[str] = set()
    files: set[str] = set()
    for case in read_items(path, ReadOptions(map=named.map), need_output=False):
        if case.case not in cases:
            cases.add({case.case: case})
        elif pinned_hash([cases[case.case]]) != pinned_hash([case]):
            cause = f"the case '{one_line(case.case)}' is given twice, and differently."
            raise InputError(cause, "Give each case one row, with its own id.", file=path)
        if (held_out := is_holdout(case)) is None:
            split = one_line(as_text(case.field("split")))
            cause = f"the case '{one_line(case.case)}' has the split '{split}'."
            raise InputError(cause, "Write development or holdout, or leave it blank.", file=path)
        if held_out:
            holdout.add(case.case)
        columns.update(map(str.casefold, case.metadata))
        files.update(assertion_files(case))
        refuse_unknown_tags(case, criteria, path)
    if not (sha256 := pinned_hash(cases.values())).startswith(named.sha256 or ""):
        remedy = "Restore the file. To change the cases, give them a new version and sha256."
        cause = f"its cases have the hash {sha256[:12]}, not the one that {criteria.path} pins."
        raise InputError(cause, remedy, file=path)
    return Pinned(
        path=str(path),
        version=named.version or path.stem,
        sha256=sha256,
        cases=cases,
        holdout=holdout,
        repeats=named.repeats,
        columns=columns,
        files=_files_hash(files, path, criteria),
    )


def _files_hash(files: set[str], cases: Path, criteria: CriteriaFile) -> str | None:
    """A script or word list that an assertion names sets a bar, just as the assertion does."""
    if not (files and any(c.check and c.check.asserts for c in criteria.written.criteria)):
        return None
    folders = [cases.parent, criteria.folder]
    return digest([file_contents(value, folders) for value in sorted(files)])[:24]


def refuse_unknown_tags(case: Item, criteria: CriteriaFile, file: object) -> None:
    for tag in case.criteria:
        if id_key(tag) not in criteria.ids:
            raise InputError(
                f"it names the criterion '{one_line(tag)}', which {criteria.path} lacks.",
                f"Correct the name, or add that criterion. {suggest(tag, criteria.ids.values())}",
                file=file,
                place=f"case {one_line(case.case)}",
            )


def next_version(path: Path) -> Path:
    """`v9.csv` is followed by `v10.jsonl`, and `cases.yaml` by `cases-v2.jsonl`."""
    stem = Path(path.name.removesuffix(".gz")).stem
    if numbered := re.fullmatch(r"((?:.*[\W_])?v?)(\d{1,3})", stem, re.IGNORECASE):
        start, number = numbered.groups()
        return path.with_name(f"{start}{int(number) + 1:0{len(number)}}.jsonl")
    return path.with_name(f"{stem}-v2.jsonl")


def newest_cases(criteria: CriteriaFile) -> Path:
    """The newest version of the cases, where `review` adds to them. There may be none yet."""
    named = criteria.written.case_set
    path = criteria.folder / (named.file if named else _FIRST_VERSION)
    while (following := next_version(path)).is_file():
        path = following
    return path


def added_regressions(criteria: CriteriaFile, pinned: Pinned | None) -> list[Item]:
    """The cases that `review` has added and nobody has pinned yet. They are in force already."""
    path, named = newest_cases(criteria), criteria.written.case_set
    if not path.is_file() or (pinned and path.samefile(pinned.path)):
        return []
    cases = read_items(path, ReadOptions(map=named.map if named else {}), need_output=False)
    added = filter(origin_of, cases)
    if pinned:
        return [case for case in added if case.case not in pinned.cases]
    # The usual place may hold the cases of another criteria file.
    return [case for case in added if criteria.ids.keys() & map(id_key, failed_before(case) or ())]
