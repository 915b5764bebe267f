"""A file of cases as a session's items, and a target's replies as their outputs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.import_items import FileRead, file_read
from gradetui.files.reading import ItemReader, ReadOptions
from gradetui.files.registry import Source
from gradetui.files.tables.columns import Columns
from gradetui.files.tables.item_rows import as_output
from gradetui.gate.checks.asserts import assertion_types
from gradetui.gate.checks.values import (
    CASE_CONTEXT,
    CITED_SOURCES,
    REPORTED,
    RUN_STEPS,
    case_metadata,
    run_steps,
)
from gradetui.judging.threads import CallFailure
from gradetui.model.chat import CALL_FIELDS, Turn, read_chat, split_chat, without_envelope
from gradetui.model.hashing import digest, short_digest
from gradetui.model.items import Content, Item, as_content, as_text, item_id
from gradetui.model.text import one_line
from gradetui.store.items import add_items, item_by_key, item_keys, items_by_key
from gradetui.store.session import Session

MOST_ITEMS = 1_000_000
NEW_SESSION = "A session holds one run. Give this one a new name, with --like to keep the rubrics."
_RECORDS = (*CALL_FIELDS, CITED_SOURCES)
_PARTS = {"output", "messages", "context", "error", *_RECORDS}


def as_case(item: Item) -> Item:
    """The item as it was before it had an output."""
    context = item.metadata.get(CASE_CONTEXT, item.context)
    return replace(
        item, output=None, latency_ms=None, context=context, metadata=case_metadata(item)
    )


def has_parts(reply: Any) -> bool:
    """Whether a reply is a chat or `{output, context, tool_calls}`, and not just an answer."""
    return _is_report(reply) or read_chat(reply) is not None


def _is_report(reply: Any) -> bool:
    """`{"output": 3, "unit": "kg"}` is an answer: nothing else in it speaks of a run."""
    if not isinstance(reply, dict):
        return False
    if "output" in reply and (len(reply) == 1 or len(reply.keys() & _PARTS) > 1):
        return read_chat(reply) is None or "messages" in reply  # an API response has both too
    return read_chat(reply.get("messages")) is not None


def with_reply(case: Item, reply: Content) -> Item | CallFailure:
    """The item that a reply completes. A record of calls that came with the case is dropped."""
    item = as_case(case)
    if run_steps(item):
        item.metadata[RUN_STEPS] = {}  # those columns are the case's
    if isinstance(reply, str):
        item.output = reply
        return item
    report: dict[str, Any] = {"output": reply}
    if isinstance(reply, dict) and _is_report(reply):
        report = reply
    if error := report.get("error"):
        return CallFailure("returned an error", as_text(error)[:300])
    item.metadata |= {key: report[key] for key in _RECORDS if report.get(key) is not None}
    if rest := {key: value for key, value in report.items() if key not in _PARTS}:
        item.metadata[REPORTED] = rest
    if (context := report.get("context")) is not None:
        item.metadata[CASE_CONTEXT], item.context = item.context, as_content(context)
    output = report.get("output")
    if (turns := _turns(item, report)) is not None:
        item.output = as_output(turns) if any(not turn.is_empty for turn in turns) else ""
        if isinstance(item.output, str):
            item.metadata.setdefault("tool_calls", [])  # the chat shows that there were none
    elif output is None:
        return CallFailure("returned None as its output")
    else:
        item.output = as_content(without_envelope(output))
    return item


def _turns(item: Item, report: dict[str, Any]) -> list[Turn] | None:
    """What the assistant did, where the reply gives it as messages."""
    output = report.get("output")
    steps = read_chat(report.get("messages"))
    answer = None if isinstance(output, str) else read_chat(output)
    if steps is None:
        return None if answer is None else _new_turns(item, answer)
    turns = _new_turns(item, steps)
    if answer is None:
        answer = [Turn("assistant", as_text(output))] if output else []
    said = [turn.text for turn in turns]
    return turns + [turn for turn in answer if turn.calls or turn.text not in said]


def _new_turns(item: Item, turns: list[Turn]) -> list[Turn]:
    """Without the turns that repeat the case. A dialogue that the target led itself stays whole."""
    before, after = split_chat(turns)
    given = sum(turn.role == "assistant" for turn in read_chat(item.input) or [])
    return after if sum(turn.role == "assistant" for turn in before) <= given else turns


class Repeats(NamedTuple):
    times: int
    sample: int | None  # how many of the cases are repeated; all of them if None


class CasesRead(Struct, kw_only=True):
    read: FileRead
    cases: int
    items: int
    added: int
    assertions: dict[str, int]  # promptfoo's, counted by type


def load_cases(
    session: Session, source: Source, options: ReadOptions, model: str | None, repeats: Repeats
) -> CasesRead:
    """Add an item for each output that is still to be planned. The others must be as they were.

    Call it inside a transaction. The cases are streamed, and read back for their repeats.
    """
    reader = ItemReader(options, need_output=False)
    with reader.open(source) as columns:
        plan = _RunItems(session, columns, model)
        rows = (read.item for read in reader.items(columns) if not read.row.same_item)
        added = add_items(session, plan.first_round(_distinct(rows), repeats))
        read = file_read(columns)
    reader.require_some()
    if not (plan.has_question or read.mapping.keys() & {"id", "case"}):
        remedy = "Add --map input=COLUMN, so that cases can be told apart."
        raise InputError("no case has an input or an id.", remedy, file=read.file)
    added += add_items(session, plan.later_rounds(repeats))
    if unlisted := plan.stored.keys() - plan.ids:
        cause = f"it has the item '{one_line(min(unlisted))}', and these cases no longer give it."
        remedy = f"To resume it, give the same cases, --where and --repeat. {NEW_SESSION}"
        raise InputError(cause, remedy, file=session.path)
    return CasesRead(
        read=read,
        cases=len(set(plan.cases.values())),
        items=len(plan.ids),
        added=added,
        assertions=dict(plan.assertions),
    )


def _distinct(rows: Iterable[Item]) -> Iterator[Item]:
    """Every row that is a case, and one row for each case in an earlier run's results."""
    seen: set[str] = set()
    for row in rows:
        if row.output is None:
            row.latency_ms = None
            yield row
            continue
        case = replace(as_case(row), model=None)
        if (mark := digest([case.case, case.input, case.context, case.expected])) not in seen:
            seen.add(mark)
            yield case


class _RunItems:
    """Names the items round by round, so that a run cut short has tried each case once first."""

    def __init__(self, session: Session, columns: Columns, model: str | None) -> None:
        self.session, self.columns, self.model = session, columns, model
        self.stored = item_keys(session)
        self.ids: set[str] = set()
        self.cases: dict[str, str] = {}  # by the id of each item of the first round
        self.assertions: Counter[str] = Counter()
        self.has_question = False
        self._outputs: dict[tuple[str, str | None], int] = {}

    def first_round(self, rows: Iterable[Item], repeats: Repeats) -> Iterator[Item]:
        for row in rows:
            self.has_question |= row.input is not None or row.context is not None
            if "assert" in row.metadata:
                self.assertions.update(assertion_types(row))
            is_new = self._place(row, turn=1)
            self.cases[row.id] = row.case
            self._refuse_too_many(len(self.cases) * (1 if repeats.sample else repeats.times))
            if is_new:
                yield row

    def later_rounds(self, repeats: Repeats) -> Iterator[Item]:
        if repeats.times == 1:
            return
        # By hash, so that every run of these cases repeats the same ones.
        names = set(self.cases.values())
        chosen = set(nsmallest(repeats.sample, names, short_digest)) if repeats.sample else names
        keys = item_keys(self.session)
        repeated = sorted(keys[id] for id, case in self.cases.items() if case in chosen)
        self._refuse_too_many(len(self.cases) + len(repeated) * (repeats.times - 1))
        for turn in range(2, repeats.times + 1):
            for _, first in items_by_key(self.session, repeated):
                if self._place(item := as_case(first), turn):
                    yield item

    def _place(self, item: Item, turn: int) -> bool:
        """Give the item its model, repeat number and id, and say whether the session lacks it."""
        item.model = self.model or item.model
        tested = item.case, item.model
        item.repeat = self._outputs[tested] = self._outputs.get(tested, 0) + 1
        if "id" in self.columns.mapping:
            item.id = item_id(item.id, None, turn)
        else:
            item.id = item_id(item.case, item.model, item.repeat)
        file = self.columns.table.file
        if item.id in self.ids:
            cause = f"a repeat would take the id '{one_line(item.id)}', which another case has."
            raise InputError(cause, "Give that case an id without #.", file=file)
        self.ids.add(item.id)
        if (key := self.stored.get(item.id)) is None:
            return True
        if digest(as_case(item_by_key(self.session, key))) != digest(as_case(item)):
            cause = f"the case '{one_line(item.id)}' has changed since the run began."
            raise InputError(cause, NEW_SESSION, file=file)
        return False

    def _refuse_too_many(self, items: int) -> None:
        if items > MOST_ITEMS:
            cause = f"the run would have more items than the limit of {MOST_ITEMS:,}."
            raise InputError(cause, "Use fewer cases or repeats.", file=self.columns.table.file)
