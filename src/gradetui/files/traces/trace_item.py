"""From the spans of one trace to an item's fields: the request, the steps and the answer."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gradetui.files.tables.item_rows import as_output
from gradetui.files.traces.arguments import answer_of, passages_of, question_of
from gradetui.files.traces.span import TRACE_AS_SPAN, Span
from gradetui.model.chat.envelopes import model_in, read_passages, without_envelope
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import plain_text
from gradetui.model.chat.replies import final_answer, is_answer, split_chat, split_steps
from gradetui.model.chat.turns import ToolCall, ToolResult, Turn, as_question
from gradetui.model.chat.values import filled, parsed, spaced_json

_STEP_KINDS = ("tool", "retriever", "reranker", "embedding", "judge")
# How an app asks a model to file the chat, once the user has been answered.
_HOUSEKEEPING = re.compile(
    r"\b(title|tags|summar\w+)\b.{0,60}\b(chat|conversation|thread)\b"
    r"|\b(chat|conversation|thread)\b.{0,60}\btitle\b|(generate|create).?title",
    re.I | re.S,
)
_NO_ROOT = (
    "Its root span is not in the file, so it may never have ended. Export whole traces, or make "
    "each span an item by mapping the column of span ids, as in --map id=id."
)
_UNCLEAR = (
    "Its last calls of a model have nothing in common, so any could be the answer. Record the "
    "output on the root span."
)


class _Step(Struct, eq=False):
    """One tool call. A trace records most of them two or three times, and they are merged here."""

    call: ToolCall
    said: str = ""  # by the assistant, as it made the call
    result: ToolResult | None = None
    has_span: bool = False


def _add_tool_span(steps: list[_Step], span: Span) -> None:
    call = ToolCall(span.name.removeprefix("execute_tool "), _arguments(span.input))
    waiting = [step for step in steps if not step.has_span and step.call.name == call.name]
    if not (step := _matching(call, waiting, or_else=lambda step: not step.result)):
        steps.append(step := _Step(call))
    step.has_span = True
    if span.error or span.output is not None:
        step.result = ToolResult(call.name, _result(span.output) or span.error, bool(span.error))


def _add_turns(steps: list[_Step], turns: Iterable[Turn], *, are_new: bool = False) -> None:
    """A history repeats known calls. Those that a model has just returned `are_new`."""
    unmatched: dict[str, list[_Step]] = {}
    for earlier in () if are_new else steps:
        unmatched.setdefault(earlier.call.name, []).append(earlier)
    by_number: dict[int, _Step] = {}
    said = ""
    for turn in turns:
        said = "\n\n".join(filter(None, [said, turn.text]))
        for call in turn.calls:
            known = unmatched.get(call.name, [])
            # A tool's span may spell the arguments its own way.
            if step := _matching(call, known, or_else=lambda step: step.has_span):
                known.remove(step)
                step.call.arguments = step.call.arguments or call.arguments
            else:
                steps.append(step := _Step(ToolCall(call.name, call.arguments)))
            by_number[call.number] = step
            step.said, said = step.said or said, ""
        if turn.result and (step := by_number.get(turn.result.number)):
            # Google's ADK writes {} for a result that it does not record.
            is_recorded = step.result and step.result.text != "{}"
            step.result = step.result if is_recorded else turn.result


def _matching(call: ToolCall, steps: list[_Step], or_else: Callable[[_Step], bool]) -> _Step | None:
    """The first step with the call's arguments, or else the first that passes a looser test."""
    same = (step for step in steps if step.call.arguments == call.arguments)
    return next(chain(same, filter(or_else, steps)), None)


def _arguments(value: Any) -> Any:
    """Without the wrapping that a tracing decorator adds."""
    value = parsed(value)
    if type(value) is not dict:
        return value
    if "kwargs" in value and value.keys() <= {"args", "kwargs"}:
        args, kwargs = value.get("args"), value["kwargs"]
        return value if args and kwargs else kwargs or args
    if value.get("type") == "tool_call" or "input_str" in value:
        return parsed(value.get("args") or value.get("inputs") or value.get("input_str"))
    inner = parsed(value.get("input")) if len(value) == 1 else None
    return inner if type(inner) is dict else value


def _result(value: Any) -> str:
    inner = parsed(value)
    if type(inner) is dict and "output" in inner and inner.keys() <= {"output", "kwargs"}:
        value = inner = inner["output"]
    turns = read_chat(inner)
    if turns and len(turns) == 1:  # LangChain returns a tool's message, and MCP its text blocks
        return turns[0].result.text if turns[0].result else turns[0].text
    return spaced_json(value)


class _SpanTree:
    def __init__(self, spans: Sequence[Span]) -> None:
        self._children: dict[str, set[Span]] = {}
        for span in spans:
            if span.parent:
                self._children.setdefault(span.parent, set()).add(span)
        judging = self.below(span for span in spans if span.kind == "judge")
        self.own = [span for span in spans if span.kind != "judge" and span not in judging]
        self.calls = [span for span in self.own if span.kind == "llm"]
        self.inside_tools = self.below(span for span in spans if span.kind in _STEP_KINDS)

    def below(self, spans: Iterable[Span]) -> set[Span]:
        descendants: set[Span] = set()
        waiting = list(spans)
        while waiting:
            children = self._children.get(waiting.pop().id, set()) - descendants
            descendants |= children
            waiting += children
        return descendants

    def outermost(self, spans: list[Span]) -> list[Span]:
        """Those that are not inside another, as when a framework and its SDK trace one call."""
        inner = self.below(spans)
        return [span for span in spans if span not in inner]

    def own_calls(self) -> list[Span]:
        """The calls of a model that no tool made."""
        return [span for span in self.outermost(self.calls) if span not in self.inside_tools]


def trace_fields(spans: Sequence[Span], root: Span) -> dict[str, Any]:
    """The request, then the tool calls and the answer. `spans` are in the order they began."""
    tree = _SpanTree(spans)
    if root.output is None and (chores := _housekeeping(tree, root)):
        tree = _SpanTree([span for span in spans if span not in chores])
    with_text = [span for span in tree.own if (span.input, span.output) != (None, None)]
    spoken = [span for span in with_text if span.kind not in _STEP_KINDS]
    outermost = tree.outermost(spoken) or spoken
    ended = [span for span in outermost if span.output is not None or span.error]
    main = (ended or outermost or [root])[-1]
    # A root that was not told its input or output leaves them to the last call of a model.
    last = next((span for span in reversed(tree.calls) if span not in tree.inside_tools), main)
    inputs = (question_of(span.input) for span in (main, last, *tree.calls))
    given = next(filter(None, inputs), None)
    returned, passages = answer_of(main.output, main.input)
    answering = last if returned is None else main
    if answering is not main:
        returned = answer_of(last.output, last.input).value
    error = _missing_answer_reason(tree, root, answering) or main.error

    steps = _steps(tree, main, last)
    asked, answered = read_chat(given), read_chat(returned)
    if answered is not None:
        before, answered = split_chat(answered)
        asked = before if given is None or (asked and len(before) > len(asked)) else asked
    if asked and len(outermost) > 1:
        asked = _before_handover(asked, read_chat(question_of(outermost[0].input)))
    asked, history = split_steps(asked) if asked else (None, [])
    done = answered or []
    _add_turns(steps, done if done[: len(history)] == history else history + done)

    models = [span.model for span in (main, last, *tree.calls, root) if span.model]
    seconds = root.seconds if root.seconds is not None else main.seconds
    fields = {
        "id": root.trace,
        "input": as_question(asked) if asked else without_envelope(given),
        "output": None if error else _output(steps, answered, returned),
        "model": models[0] if models else model_in([given, last.output, parsed(returned)]),
        "latency_ms": None if seconds is None or error else round(seconds * 1000, 3),
    }
    if tree.calls and not steps and all(span.output is not None for span in tree.calls):
        fields["tool_calls"] = []  # model calls were traced, and asked for no tool
    unique = {spaced_json(passage): passage for passage in passages + _retrieved(tree)}
    return fields | filled(context=list(unique.values()), error=error)


def _missing_answer_reason(tree: _SpanTree, root: Span, answering: Span) -> str:
    """Empty unless the trace failed, never ended, or has no call that is clearly the answer."""
    for span in tree.own:
        if span.error and (span in (root, answering) or answering in tree.below([span])):
            return span.error
    if root.parent and not root.is_entry:
        return _NO_ROOT
    is_open = root.start and root.seconds is None and not root.id.startswith(TRACE_AS_SPAN)
    if is_open and root.output is None:
        return "It never ended."
    calls = tree.own_calls() if answering.kind == "llm" and answering is not root else []
    is_unclear = len(calls) > 1 and not _follows(calls[-1], [root, *calls[:-1]], tree)
    return _UNCLEAR if is_unclear else ""


def _housekeeping(tree: _SpanTree, root: Span) -> list[Span]:
    """The calls after the answer that only title, tag or sum up the chat."""
    if len(calls := tree.own_calls()) < 2:
        return []
    requests = {_request(root), _request(calls[0])}
    chores = []
    for call in reversed(calls[1:]):
        turns = read_chat(question_of(call.input)) or []
        orders = [call.name, _request(call), *(t.text for t in turns if t.role == "system")]
        if _request(call) in requests or not any(_HOUSEKEEPING.search(o[:300]) for o in orders):
            break
        chores.append(call)
    return chores


def _request(span: Span) -> str:
    """What the user, or the program, last said to it."""
    given = question_of(span.input)
    said = [turn.text for turn in read_chat(given) or () if turn.role == "user"]
    return said[-1] if said else spaced_json(given)


def _follows(call: Span, earlier: Sequence[Span], tree: _SpanTree) -> bool:
    """Whether a call carries on the work: it comes after a step, or repeats words from before."""
    between = tree.own[tree.own.index(earlier[-1]) : tree.own.index(call)]
    if call.input is None or any(span.kind in _STEP_KINDS for span in between):
        return True
    heard = " ".join(re.findall(r"\w+", plain_text(question_of(call.input))))
    for span in earlier:
        for text in (_request(span), final_answer(span.output) or spaced_json(span.output)):
            words = re.findall(r"\w+", text)[-200:]
            phrases = (" ".join(words[at : at + 3]) for at in range(max(1, len(words) - 2)))
            if words and any(phrase in heard for phrase in phrases):
                return True
    return False


def _retrieved(tree: _SpanTree) -> list[Any]:
    """The passages that reached the model: a reranker drops some of those before it."""
    finders = [span for span in tree.own if span.kind in ("retriever", "reranker") and span.output]
    inner = tree.below([span for span in finders if passages_of(span.output)])
    ranked: list[Any] = []
    unranked: list[Any] = []
    for span in (span for span in finders if span not in inner):
        passages = passages_of(span.output)
        if span.kind == "retriever":
            is_read = passages or read_passages(span.output)
            unranked += passages if is_read else [spaced_json(span.output)]
        elif passages:
            ranked, unranked = ranked + passages, []
    return ranked + unranked


def _before_handover(last: list[Turn], first: list[Turn] | None) -> list[Turn]:
    """One agent may brief another in further user turns, which are not what the user asked."""
    early, late = ([turn for turn in chat or () if turn.role != "system"] for chat in (first, last))
    added = late[len(early) :]
    is_briefing = late[: len(early)] == early and added and added[0].role == "user"
    return first if first and is_briefing else last


def _steps(tree: _SpanTree, main: Span, last: Span) -> list[_Step]:
    steps: list[_Step] = []
    tools = {span.id: span.name for span in tree.own if span.kind == "tool"}
    repeats = tree.below(span for span in tree.calls if span.output is not None)
    for span in tree.own:
        if span.kind == "tool" and tools.get(span.parent) != span.name:  # not traced twice over
            _add_tool_span(steps, span)
        elif span.kind == "llm" and span not in repeats:
            # Each call repeats the history so far, which would take quadratic time to read.
            if span is last or (steps and steps[-1].result is None):
                _add_turns(steps, split_steps(read_chat(question_of(span.input)) or []).answered)
            if span is not main:  # its reply is the trace's output, and is added last
                reply = read_chat(answer_of(span.output, None).value) or []
                _add_turns(steps, split_chat(reply).answered, are_new=True)
    return steps


def _output(steps: list[_Step], answered: list[Turn] | None, returned: Any) -> Any:
    if answered is None and not steps:
        return without_envelope(returned) if is_answer(returned) else None
    turns = []
    for number, step in enumerate(steps, start=1):
        turns.append(Turn("assistant", step.said, calls=[replace(step.call, number=number)]))
        if step.result:
            turns.append(Turn("tool", result=replace(step.result, number=number)))
    if answered is None:
        text = spaced_json(without_envelope(returned))
        answered = [Turn("assistant", text)] if text else []
    last_step = max((at for at, t in enumerate(answered) if t.calls or t.result), default=-1)
    return as_output(turns + answered[last_step + 1 :] if steps else answered)
