"""Exact checks beside plain Python, and `run` on long outputs."""

import json

from benchmarks.bench import LARGE, by_size, command_for
from benchmarks.data import RUBRIC, write_table
from benchmarks.measure import Job, gradetui, python
from benchmarks.tables import Target

PHRASE, PLAIN = "`gate`, one phrase", "reading and searching in plain Python"
_SEARCH = """import json
print(sum("has arrived" in json.loads(line)["output"].lower() for line in open("run.jsonl", "rb")))
"""
_CHECKS = {
    "phrase": {"forbidden": ["has arrived"]},
    "agent": {"allowed_tools": ["lookup"], "required_tools": ["lookup"], "contains": ["ITEM"]},
    "asserts": {"asserts": True},
}
_CALL = {"id": "1", "function": {"name": "lookup", "arguments": '{"payment": 1}'}}
_STEPS = [
    {"role": "assistant", "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "ACSP"},
]
_ASSERTIONS = [{"type": "icontains", "value": "item"}, {"type": "python", "value": "bool(output)"}]


def _jobs(project):
    folder, approved = project.folder, {"by": "scripted", "date": "2026-01-01"}
    for name, check in _CHECKS.items():
        criteria = {"approved": approved, "criteria": [{"id": name, "check": check}]}
        (folder / f"{name}.yaml").write_text(json.dumps(criteria))
    (folder / "wordy.py").write_text(
        f"def answer(case):\n    return case['id'] + ' word' * {project.chars // 5}\n"
    )
    chats = (
        {"id": row["id"], "output": [*_STEPS, {"role": "assistant", "content": row["output"]}]}
        for row in project.rows()
    )
    write_table(folder / "chats.jsonl", chats)
    write_table(folder / "golden.jsonl", (row | {"assert": _ASSERTIONS} for row in project.rows()))
    outputs = project.table("run.jsonl", id="id", input="input", output="output")
    cases = project.table("cases.csv", id="id", input="input")

    def job(words):
        return Job(gradetui(words), folder)

    return {
        PLAIN: Job(python(_SEARCH), folder),
        PHRASE: job(f"gate phrase.yaml {outputs}"),
        "`gate`, an agent's calls": job("gate agent.yaml chats.jsonl"),
        "`gate`, two assertions": job("gate asserts.yaml golden.jsonl"),
        "`run`, with a rubric": job(f"run work {cases} --target wordy:answer {RUBRIC}"),
        "`run`, with none": job(f"run work {cases} --target wordy:answer"),
    }


def report(bench):
    found = bench.at_each_size(_jobs)
    if timings := found[max(found)].get(LARGE):
        ours, plain = timings[PHRASE].seconds, timings[PLAIN].seconds
        bench.targets.append(Target(PHRASE, LARGE, ours, PLAIN, plain, 3))
    yield by_size("Exact checks and `run`", found)


if __name__ == "__main__":
    command_for(checks=report)()
