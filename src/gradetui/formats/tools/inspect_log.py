"""Inspect's logs, as JSON and as .eval archives."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import msgspec

from gradetui.chat import Turn, as_messages, read_chat, split_chat
from gradetui.errors import InputError
from gradetui.formats.json_text import parse_json
from gradetui.formats.limits import MAX_JSON_BYTES, check_document_size, check_row
from gradetui.formats.tables.archive import ZipFile, unzipping
from gradetui.formats.tables.table import Row, Table, Wanted
from gradetui.formats.tools.inspect_scores import Scorers
from gradetui.formats.tools.inspect_shapes import (
    InspectEval,
    InspectHeader,
    InspectMessage,
    InspectOutput,
    InspectSample,
    model_calls,
)
from gradetui.formats.tools.shapes import epoch_seconds, filled, shaped
from gradetui.items import as_text, item_id, lookup

# A log that was cut short has only the second.
HEADERS = ("header.json", "_journal/start.json")
_ATTACHMENT = "attachment://"
_MOST_MISSING = 1_000_000


def is_log(document: Any) -> bool:
    return isinstance(lookup(document, "eval.task"), str) and "version" in document


def read_json_log(file: str, document: dict[str, Any], wanted: Wanted) -> Table:
    samples = shaped(document.get("samples") or [], list[Any], "Inspect", file)
    return _table(file, document, samples, wanted)


def read_archived_log(file: str, archive: ZipFile, wanted: Wanted) -> Table:
    def member(name: str) -> Any:
        check_document_size(archive.getinfo(name).file_size, MAX_JSON_BYTES, file)
        with unzipping(file):
            content = archive.read(name)
        return parse_json(content, f"{file}, {name}")

    names = dict.fromkeys(archive.namelist())  # a retried sample is stored again under its name
    header = member(next(name for name in HEADERS if name in names))
    samples = sorted(n for n in names if n.startswith("samples/") and n.endswith(".json"))
    return _table(file, header, map(member, samples), wanted)


def _table(file: str, header: Any, samples: Iterable[Any], wanted: Wanted) -> Table:
    shape = shaped(header, InspectHeader, "Inspect", file)
    run = shape.eval
    if shape.status != "success":
        samples = _with_unfinished(samples, run, file)
    check_row({"eval": header["eval"]}, file, "the header")
    return Table(
        file=file,
        format="Inspect log",
        rows=_rows(file, shape, samples, wanted),
        has_grades=True,
        judged_at=epoch_seconds(run.created),
    )


def _with_unfinished(samples: Iterable[Any], run: InspectEval, file: str) -> Iterator[Any]:
    """A run that was cut short gives each sample that it lacks with no output."""
    done = set()
    for sample in samples:
        yield sample
        done.add((sample["id"], sample.get("epoch", 1)))
    ids = (run.dataset and run.dataset.sample_ids) or []
    epochs = (run.config and run.config.epochs) or 1
    if not ids or len(ids) * epochs > _MOST_MISSING:
        cause = "its run did not finish, and the samples that it lacks cannot be listed."
        raise InputError(cause, "Finish it with `inspect eval-retry`.", file=file)
    for id, epoch in product(ids, range(1, epochs + 1)) if done else ():
        if (id, epoch) not in done:
            yield {"id": id, "epoch": epoch, "input": "", "error": {"message": "It was never run."}}


def _rows(
    file: str, header: InspectHeader, samples: Iterable[Any], wanted: Wanted
) -> Iterator[Row]:
    scorers = Scorers(header)
    number = 0
    for number, original in enumerate(samples, start=1):
        sample = shaped(original, InspectSample, "Inspect", file, f"sample {number}")
        check_row(original | {"events": None, "events_data": None}, file, f"sample {number}")
        values = _values(header.eval, sample)
        if not (wanted.literal or wanted.cases):
            values |= _chat_values(sample, values)
        yield Row(f"sample {sample.id}", values, [*scorers.grades(sample)], original)
    if not number:
        raise InputError("it holds no samples.", "Run it again with samples logged.", file=file)


def _chat_values(sample: InspectSample, values: dict[str, Any]) -> dict[str, Any]:
    """The chat that the model saw, where solvers changed the input, and the steps that it took."""
    asked, answered = split_chat(_turns(sample, sample.messages))
    given = (
        [Turn("user", sample.input)]
        if isinstance(sample.input, str)
        else _turns(sample, sample.input)
    )
    changed: dict[str, Any] = {"tool_calls": values.get("tool_calls", [])}
    seen = [turn for turn in asked if turn.role != "system"]
    if seen and seen != [turn for turn in given if turn.role != "system"]:
        # A system message that a solver added is in the context already.
        shown = [turn for turn in asked if turn.role != "system" or turn in given]
        changed |= {"input": as_messages(shown), "case_input": values["input"]}
    if (answer := values["output"]) is not None and any(turn.calls for turn in answered):
        last = answered[-1]
        if not (last.role == "assistant" and (last.calls or last.text == answer)):
            answered.append(Turn("assistant", answer))
        changed["output"] = as_messages(answered)
    return changed


def _turns(sample: InspectSample, messages: list[InspectMessage]) -> list[Turn]:
    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: resolved(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [resolved(inner) for inner in value]
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return sample.attachments.get(value.removeprefix(_ATTACHMENT), value)
        return value

    return read_chat(resolved(msgspec.to_builtins(messages))) or []


def _latency_ms(sample: InspectSample) -> float | None:
    """All the calls that the answer took. The output's own time covers only the last."""
    if sample.output is None or sample.output.time is None:
        return None
    times = (lookup(call.output, "time") for by, call in model_calls(sample.events) if not by)
    seconds = sum(time for time in times if isinstance(time, float))
    return round(max(seconds, sample.output.time) * 1000, 3)


def _values(run: InspectEval, sample: InspectSample) -> dict[str, Any]:
    def turn(message: InspectMessage) -> dict[str, Any]:
        text = _text(message)
        if text.startswith(_ATTACHMENT):
            text = sample.attachments.get(text.removeprefix(_ATTACHMENT), text)
        calls = [
            f"{as_text(call.get('function'))}({as_text(call.get('arguments'))})"
            for call in message.tool_calls or ()
        ]
        return {"role": message.role, "content": "\n".join(filter(None, [text, *calls]))}

    output, case = sample.output or InspectOutput(), f"{run.task}/{sample.id}"
    reply = turn(output.choices[0].message)["content"] if output.choices else None
    asked = sample.input if isinstance(sample.input, str) else [*map(turn, sample.input)]
    # What the model was told or looked up, beyond the sample's own input.
    told = [turn(m) for m in sample.messages if m.role in ("system", "tool")]
    context = [t["content"] for t in told if isinstance(asked, str) or t not in asked]
    metadata = {name: value for name, value in (sample.metadata or {}).items() if name != "repeat"}
    given = [] if isinstance(sample.input, str) else sample.input
    tools = [
        as_text(call.get("function"))
        for message in [*sample.messages, *(choice.message for choice in output.choices[:1])]
        if message not in given
        for call in message.tool_calls or ()
    ]
    return (
        filled(context=context[0] if len(context) == 1 else context, choices=sample.choices)
        | metadata
        | filled(expected=sample.target, error=lookup(sample.error, "message"))
        | filled(tool_calls=list(dict.fromkeys(tools)))
        | {
            "id": item_id(case, run.model, sample.epoch),
            "case": case,
            "repeat": sample.epoch,
            "input": asked,
            "output": None if output.error else output.completion or reply,
            "model": run.model,
            "latency_ms": _latency_ms(sample),
        }
    )


def _text(message: InspectMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    parts = [part for part in message.content if part.get("type") != "reasoning"]
    return "\n".join(as_text(part.get("text", f"[{part.get('type')}]")) for part in parts)
