"""`new` on traces and chats, against parsing the file with `json` and inserting its rows."""

import json
from itertools import islice

from benchmarks.bench import command_for
from benchmarks.data import RUBRIC
from benchmarks.measure import Job, gradetui, python
from benchmarks.tables import Target, grid

TARGET, MOST_MEGABYTES = 3, 500
NEW, PLAIN = "`new`", "parsing and inserting"
TEXT = "The refund for order {} was paid on Tuesday, and should reach the café's account soon. "
_PLAIN_IMPORT = """
import json, sqlite3, sys
with open(sys.argv[1], encoding="utf-8") as file, sqlite3.connect("out/made.db") as db:
    if sys.argv[1].endswith(".jsonl"):
        rows = map(json.loads, file)
    else:
        rows = json.load(file)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    db.execute("CREATE TABLE spans (span TEXT)")
    db.executemany("INSERT INTO spans VALUES (?)", ([json.dumps(row)] for row in rows))
"""


def chat(number):
    function = {"name": "lookup_order", "arguments": json.dumps({"order": number})}
    call = {"id": f"c{number}", "type": "function", "function": function}
    return [
        {"role": "system", "content": TEXT.format("rules") * 6},
        {"role": "user", "content": f"Where is the refund for order {number}?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": TEXT.format(number) * 4},
        {"role": "assistant", "content": TEXT.format(number) * 6},
    ]


def steps(count):
    """(trace, span, kind, input, output) of agents that call a model, a tool and the model."""
    for number in range(count):
        turns, trace = chat(number), f"{number:032x}"
        yield trace, 0, "AGENT", turns[1]["content"], turns[4]["content"]
        yield trace, 1, "GENERATION", json.dumps(turns[:2]), json.dumps(turns[2:3])
        yield trace, 2, "TOOL", json.dumps({"order": number}), turns[3]["content"]
        yield trace, 3, "GENERATION", json.dumps(turns[:4]), json.dumps(turns[4:])


def observation(trace, span, kind, given, returned):
    return {
        "id": f"{trace}-{span}",
        "traceId": trace,
        "parentObservationId": f"{trace}-0" if span else None,
        "type": kind,
        "name": "lookup_order",
        "startTime": f"2026-01-01T00:00:0{span}Z",
        "endTime": "2026-01-01T00:00:09Z",
        "model": "model-a" if kind == "GENERATION" else None,
        "input": given,
        "output": returned,
    }


def otlp_span(trace, span, kind, given, returned):
    attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": returned}
    return {
        "traceId": trace,
        "spanId": f"{span:016x}",
        "parentSpanId": f"{0:016x}" if span else "",
        "name": "lookup_order",
        "startTimeUnixNano": f"176722560{span}000000000",
        "endTimeUnixNano": "1767225609000000000",
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def write_files(folder, count):
    """Written a row at a time, since a job's peak memory is at least this process's."""
    with (folder / "chats.jsonl").open("w") as file:
        file.writelines(json.dumps({"messages": chat(number)}) + "\n" for number in range(count))
    with (folder / "langfuse.jsonl").open("w") as file:
        file.writelines(
            json.dumps(observation(*step)) + "\n" for step in islice(steps(count), count)
        )
    with (folder / "otlp.json").open("w") as file:
        file.write('{"resourceSpans": [{"scopeSpans": [{"spans": [')
        for number, step in enumerate(islice(steps(count), count)):
            file.write(("," if number else "") + json.dumps(otlp_span(*step)))
        file.write("]}]}]}")
    return {
        "Agent chats": "chats.jsonl",
        "Langfuse spans": "langfuse.jsonl",
        "OTLP spans": "otlp.json",
    }


def report(bench):
    for count in sorted({min(bench.sizes), max(bench.sizes)}):
        folder, columns = bench.project(min(bench.sizes), 500).folder, {}
        for kind, name in write_files(folder, count).items():
            timings = columns[kind] = bench.time(
                {
                    NEW: Job(gradetui(f"new work {name} {RUBRIC}"), folder),
                    PLAIN: Job(python(_PLAIN_IMPORT, name), folder),
                }
            )
            new, work = timings[NEW], f"`new`, {kind}"
            if count == max(bench.sizes):
                bench.targets += [
                    Target(work, count, new.seconds, PLAIN, timings[PLAIN].seconds, TARGET),
                    Target(
                        f"{work}, memory",
                        count,
                        new.megabytes,
                        "the limit",
                        MOST_MEGABYTES,
                        1,
                        "MB",
                    ),
                ]
        yield grid(f"Importing {count:,} chats or spans", columns)


if __name__ == "__main__":
    command_for(traces=report)()
