"""Reading the cases that a criteria file pins."""

from pathlib import Path

from gradetui.errors import InputError, suggest
from gradetui.formats.criteria_file import LoadedCriteria
from gradetui.gate.cases import Pinned, is_holdout, pinned_hash
from gradetui.gate.criteria import CaseSet, id_key
from gradetui.hashing import digest
from gradetui.items import Item, as_text
from gradetui.judges.checks.asserts import assertion_files, assertions_of, file_contents
from gradetui.judges.grader_source import find_file
from gradetui.text import one_line
from gradetui.workflows.files.reading import ReadOptions, read_items
from gradetui.workflows.gating.spool import ItemSpool


def read_pinned(criteria: LoadedCriteria) -> Pinned | None:
    named = criteria.written.case_set
    if named is None:
        return None
    path = find_file(named.file, [criteria.path.parent])
    criteria.files.append(path)
    pinned = _read(path, named, criteria, literal=False)
    if pinned.sha256.startswith(named.sha256 or ""):
        return pinned
    # The first release read some files differently, and a hash that it gave still stands.
    earlier = _read(path, named, criteria, literal=True)
    remedy = "Restore the file. To change the cases, give them a new version and sha256."
    if earlier.sha256.startswith(named.sha256 or ""):
        if not _runs_assertions(criteria):
            return earlier
        remedy = f"That hash leaves out the tests' assertions. Pin sha256: {pinned.sha256[:12]}."
    cause = f"its cases have the hash {pinned.sha256[:12]}, not the one that {criteria.path} pins."
    raise InputError(cause, remedy, file=path)


def _read(path: Path, named: CaseSet, criteria: LoadedCriteria, literal: bool) -> Pinned:
    cases: ItemSpool[str] = ItemSpool()
    holdout: set[str] = set()
    columns: set[str] = set()
    files: set[str] = set()
    for case in read_items(path, ReadOptions(map=named.map, literal=literal), need_output=False):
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
        files.update(assertion_files(assertions_of(case)))
        refuse_unknown_tags(case, criteria, path)
    return Pinned(
        path=str(path),
        version=named.version or path.stem,
        sha256=pinned_hash(cases.values()),
        cases=cases,
        holdout=holdout,
        repeats=named.repeats,
        columns=columns,
        files=_files_hash(files, path, criteria),
    )


def _runs_assertions(criteria: LoadedCriteria) -> bool:
    return any(one.check and one.check.given("asserts") for one in criteria.written.criteria)


def _files_hash(files: set[str], cases: Path, criteria: LoadedCriteria) -> str | None:
    """A script or word list that an assertion names sets a bar, just as the assertion does."""
    if not (files and _runs_assertions(criteria)):
        return None
    folders = [cases.parent, criteria.path.parent]
    return digest([file_contents(value, folders) for value in sorted(files)])[:24]


def refuse_unknown_tags(case: Item, criteria: LoadedCriteria, file: object) -> None:
    for tag in case.criteria:
        if id_key(tag) not in criteria.id_keys:
            raise InputError(
                f"it names the criterion '{one_line(tag)}', which {criteria.path} lacks.",
                f"Correct the name, or add that criterion. {suggest(tag, criteria.terms)}",
                file=file,
                place=f"case {one_line(case.case)}",
            )
