"""A file of cases as a session's items, and a target's replies as their outputs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from typing import Any, TypeGuard

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.import_items import FileRead, file_read
from gradetui.files.reading import ItemReader, ReadOptions
from gradetui.files.registry import Source
from gradetui.files.tables.item_rows import as_output
from gradetui.gate.checks.asserts import assertion_types
from gradetui.gate.checks.values import (
    CASE_CONTEXT,
    CITED_SOURCES,
    REPORTED,
    RUN_STEPS,
    as_json,
    case_metadata,
    run_steps,
)
from gradetui.judging.threads import CallFailure
from gradetui.model.chat.envelopes import without_envelope
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.replies import split_chat
from gradetui.model.chat.turns import Turn
from gradetui.model.hashing import digest, short_digest
from gradetui.model.items import Content, Item, as_content, as_text, item_id
from gradetui.model.limits import check_row
from gradetui.model.text import one_line
from gradetui.model.tool_calls import CALL_FIELDS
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


def _is_report(reply: Any) -> TypeGuard[dict[str, Any]]:
    """`{"output": 3, "unit": "kg"}` is an answer: nothing else in it speaks of a run."""
    if not isinstance(reply, dict):
        return False
    if "output" in reply and (len(reply) == 1 or len(reply.keys() & _PARTS) > 1):
        return read_chat(reply) is None or "messages" in reply  # an API response has both too
    return read_chat(reply.get("messages")) is not None


def with_reply(
    case: Item, reply: Content, latency_ms: float | None = None, is_printed: bool = False
) -> Item | CallFailure:
    """The item that a reply completes. A record of calls that came with the case is dropped.

    A command can only print text, so its JSON is read where it is a chat or a report.
    """
    if is_printed and (_is_report(document := as_json(reply)) or read_chat(document) is not None):
        reply = document
    try:
        check_row({"output": reply}, None, "")
    except InputError as error:
        return CallFailure("gave too large or deep an output", error.cause)
    item = replace(as_case(case), latency_ms=latency_ms)
    if run_steps(item):
        item.metadata[RUN_STEPS] = {}  # those columns are the case's
    if isinstance(reply, str):
        item.output = reply
        return item
    report: dict[str, Any] = reply if _is_report(reply) else {"output": reply}
    if reported := report.get("error"):
        return CallFailure("returned an error", as_text(reported)[:300])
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


class RunItems:
    """Names the items round by round, so that a run cut short has tried each case once first."""

    def __init__(self, model: str | None, times: int, sample: int | None) -> None:
        """Each case is run so many times, or only a sample of the cases is."""
        self._model, self._times, self._sample = model, times, sample
        self._outputs: Counter[tuple[str, str | None]] = Counter()
        self._has_question = self.has_new = False
        self.ids: set[str] = set()
        self.cases: dict[str, str] = {}  # by the id of each item of the first round
        self.assertions: Counter[str] = Counter()  # promptfoo's, by type

    def load(self, session: Session, source: Source, options: ReadOptions) -> FileRead:
        """Add the items that the session lacks. The others must be as they were.

        Call it inside a transaction. The cases are streamed, and read back for their repeats.
        """
        self._session, self._stored = session, item_keys(session)
        reader = ItemReader(options, need_output=False)
        with reader.open(source) as self._columns:
            rows = (read.item for read in reader.items(self._columns) if not read.row.same_item)
            add_items(session, self._first_round(_distinct(rows)))
            read = file_read(self._columns)
        reader.require_some()
        if not (self._has_question or read.mapping.keys() & {"id", "case"}):
            remedy = "Add --map input=COLUMN, so that cases can be told apart."
            raise InputError("no case has an input or an id.", remedy, file=read.file)
        if self._times > 1:
            add_items(session, self._later_rounds())
        if unlisted := self._stored.keys() - self.ids:
            cause = f"it has the item '{one_line(min(unlisted))}', which these cases do not give."
            remedy = f"To resume it, give the same cases, --where and --repeat. {NEW_SESSION}"
            raise InputError(cause, remedy, file=session.path)
        return read

    def _first_round(self, rows: Iterable[Item]) -> Iterator[Item]:
        for row in rows:
            self._has_question |= row.input is not None or row.context is not None
            if "assert" in row.metadata:
                self.assertions.update(assertion_types(row))
            is_new = self._place(row, turn=1)
            self.cases[row.id] = row.case
            self._refuse_too_many(len(self.cases) * (1 if self._sample else self._times))
            if is_new:
                yield row

    def _later_rounds(self) -> Iterator[Item]:
        names, keys = set(self.cases.values()), item_keys(self._session)
        # By hash, so that every run of these cases repeats the same ones.
        chosen = set(nsmallest(self._sample, names, short_digest)) if self._sample else names
        repeated = sorted(keys[id] for id, case in self.cases.items() if case in chosen)
        self._refuse_too_many(len(self.cases) + len(repeated) * (self._times - 1))
        for turn in range(2, self._times + 1):
            for _, first in items_by_key(self._session, repeated):
                if self._place(item := as_case(first), turn):
                    yield item

    def _place(self, item: Item, turn: int) -> bool:
        """Give the item its model, repeat number and id, and say whether the session lacks it."""
        item.model = self._model or item.model
        self._outputs[item.case, item.model] += 1
        item.repeat = self._outputs[item.case, item.model]
        if "id" in self._columns.mapping:
            item.id = item_id(item.id, None, turn)
        else:
            item.id = item_id(item.case, item.model, item.repeat)
        file = self._columns.table.file
        if item.id in self.ids:
            cause = f"a repeat would take the id '{one_line(item.id)}', which another case has."
            raise InputError(cause, "Give that case an id without #.", file=file)
        self.ids.add(item.id)
        if (key := self._stored.get(item.id)) is None:
            self.has_new = True
            return True
        if digest(as_case(item_by_key(self._session, key))) != digest(as_case(item)):
            cause = f"the case '{one_line(item.id)}' has changed since the run began."
            raise InputError(cause, NEW_SESSION, file=file)
        return False

    def _refuse_too_many(self, items: int) -> None:
        if items > MOST_ITEMS:
            cause = f"the run would have more items than the limit of {MOST_ITEMS:,}."
            raise InputError(cause, "Use fewer cases or repeats.", file=self._columns.table.file)
