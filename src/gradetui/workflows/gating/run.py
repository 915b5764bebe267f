"""Reading a run for the gate, and the cases that it is held to."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, field

from gradetui.errors import InputError, suggest
from gradetui.formats.criteria_file import LoadedCriteria
from gradetui.gate.cases import Pinned, is_holdout, pinned_hash, rows_of, unpinned_hash
from gradetui.gate.criteria import id_key
from gradetui.gate.decision import CasesFacts, RunFacts
from gradetui.gate.outcomes import RunRow
from gradetui.gate.rules import p95_of
from gradetui.hashing import digest
from gradetui.items import Item, as_text
from gradetui.judges.checks.values import Searchable
from gradetui.judges.grader_source import find_file
from gradetui.store.items import all_items
from gradetui.store.session import Session
from gradetui.store.triage import marks
from gradetui.text import one_line
from gradetui.workflows.files.reading import ReadOptions, read_items


class Run(Struct):
    session: Session
    facts: RunFacts
    items: dict[int, Item]  # by key: what --where kept, pinned or not
    rows: list[RunRow]
    causes: dict[int, str]
    searchable: Searchable = field(default_factory=Searchable)


def read_pinned(criteria: LoadedCriteria) -> Pinned | None:
    named = criteria.written.case_set
    if named is None:
        return None
    path = find_file(named.file, [criteria.path.parent])
    criteria.files.append(path)
    cases: dict[str, Item] = {}
    for case in read_items(path, ReadOptions(map=named.map), need_output=False):
        first = cases.setdefault(case.case, case)
        if first is not case and pinned_hash([first]) != pinned_hash([case]):
            cause = f"the case '{one_line(case.case)}' is given twice, and differently."
            raise InputError(cause, "Give each case one row, with its own id.", file=path)
        if is_holdout(case) is None:
            split = one_line(as_text(case.field("split")))
            cause = f"the case '{one_line(case.case)}' has the split '{split}'."
            raise InputError(cause, "Write development or holdout, or leave it blank.", file=path)
    _refuse_unknown_tags(cases.values(), criteria, path)
    sha256 = pinned_hash(cases.values())
    if not sha256.startswith(named.sha256 or ""):
        raise InputError(
            f"its cases have the hash {sha256[:12]}, not the one that {criteria.path} pins.",
            "Restore the file. To change the cases, give them a new version and sha256.",
            file=path,
        )
    return Pinned(
        path=str(path),
        version=named.version or path.stem,
        sha256=sha256,
        cases=cases,
        holdout={name for name, case in cases.items() if is_holdout(case)},
        repeats=named.repeats or 1,
    )


def read_run(
    session: Session,
    name: str | Path,
    options: ReadOptions,
    criteria: LoadedCriteria,
    pinned: Pinned | None,
    where_option: str | None = "--where",
) -> Run:
    """With no `where_option` to choose by, a run may hold the outputs of several models."""
    if "repeat" in map(str.casefold, options.where):
        remedy = "Leave it out: the gate counts every repeat."
        raise InputError(f"{where_option} cannot choose among repeats.", remedy)
    everything = keyed = list(all_items(session))
    file, where = session.path or name, [f"{key}={value}" for key, value in options.where.items()]
    if session.path and where:
        keyed = [pair for pair in keyed if options.keeps(pair[1])]
        if not keyed:
            key, wanted = next(iter(options.where.items()))
            values = {one_line(as_text(item.field(key)), 40) for _, item in everything} - {""}
            hint = suggest(wanted, sorted(values)) if values else f"No item has a field '{key}'."
            cause = f"no item has {' and '.join(where)}."
            raise InputError(cause, f"Correct {where_option}. {hint}", file=file)
    items = [item for _, item in keyed]
    models = sorted({item.model for item in items if item.model})
    if len(models) > 1 and where_option:
        remedy = f"Add {where_option} model=NAME. {suggest('', models)}"
        raise InputError(f"it holds outputs of {len(models):,} models.", remedy, file=file)
    if pinned is None:
        _refuse_unknown_tags(items, criteria, file)
    rows = rows_of(keyed, pinned, _last_repeats(session, everything, models))
    source = session.settings.uuid if session.path else [[i.id, i.output] for i in items]
    facts = RunFacts(
        id=digest([source, sorted(where)])[:16],
        latency_p95_ms=p95_of(rows),
        name=session.name if session.path else str(name),
        session=session.settings.uuid if session.path else None,
        candidate=session.setting("candidate"),
        model=models[0] if models else session.setting("model"),
        prompt_sha256=session.setting("prompt_sha256"),
        where=where,
        items=len(items),
    )
    causes = {key: mark.cause for key, mark in marks(session).items() if mark.cause}
    return Run(session, facts, dict(keyed), rows, causes)


def _last_repeats(
    session: Session, everything: list[tuple[int, Item]], models: list[str]
) -> dict[str, int]:
    """Only where the run itself numbered them: an import numbers rows before --where drops any."""
    last: dict[str, int] = {}
    if session.setting("replayed") or "repeat" in session.setting("mapping", {}):
        for _, item in everything:
            if item.repeat > last.get(item.case, 1) and item.model in (None, *models):
                last[item.case] = item.repeat
    return last


def cases_facts(run: Run, pinned: Pinned | None) -> CasesFacts:
    answered = {item.case for item in run.items.values()}
    if pinned is None:
        return CasesFacts(sha256=unpinned_hash(run.items.values()), count=len(answered))
    return CasesFacts(
        path=pinned.path,
        version=pinned.version,
        sha256=pinned.sha256,
        count=len(pinned.cases),
        holdout=len(pinned.holdout),
        missing=len(pinned.cases.keys() - answered),
        extra=len(answered - pinned.cases.keys()),
    )


def _refuse_unknown_tags(cases: Iterable[Item], criteria: LoadedCriteria, file: object) -> None:
    ids = [one.id for one in criteria.written.criteria]
    known = set(map(id_key, ids))
    for case in cases:
        for tag in case.criteria:
            if id_key(tag) not in known:
                raise InputError(
                    f"it names the criterion '{one_line(tag)}', which {criteria.path} lacks.",
                    f"Correct the name, or add that criterion. {suggest(tag, ids)}",
                    file=file,
                    place=f"case {one_line(case.case)}",
                )
