"""`run`, and `gate` on a session and on files, beside searching a file in plain Python."""

from benchmarks.bench import LARGE_LONG
from benchmarks.data import RUBRIC, write_table
from benchmarks.measure import Job, python
from benchmarks.samples import agent_run
from benchmarks.tables import grid

PHRASE = "`gate`, one phrase in a file"
PLAIN = "plain Python, one phrase in a file"
_SEARCH = """
import json
with open("outputs.jsonl", encoding="utf-8") as lines:
    sum("has arrived" in json.loads(line)["output"].lower() for line in lines)
"""
_CHECKS = {
    "phrase": {"forbidden": ["has arrived"]},
    "agent": {"allowed_tools": ["lookup"], "required_tools": ["lookup"], "contains": ["ITEM"]},
    "asserts": {"asserts": True},
}
_ASSERTIONS = [{"type": "icontains", "value": "item"}, {"type": "python", "value": "bool(output)"}]
_APPROVE = "cp phrase.yaml out/ && exec gradetui approve out/phrase.yaml --by scripted"


def _jobs(project):
    job, folder = project.job, project.folder
    for name, check in _CHECKS.items():
        project.approved(f"{name}.yaml", [{"id": name, "check": check}])
    write_table(folder / "chats.jsonl", map(agent_run, project.rows()))
    write_table(folder / "golden.jsonl", (row | {"assert": _ASSERTIONS} for row in project.rows()))
    strict = {"id": "judged", "rubric": "../status.yaml", "judge": "scripted"}
    closing = project.criteria and project.approved("release/strict.yaml", [strict])
    outputs, earlier = (
        project.table(name, id="id", input="input", output="output")
        for name in ("outputs.jsonl", "earlier.jsonl")
    )
    return {
        "`run`, a trivial target": job(f"run work {project.cases} --target system:answer {RUBRIC}"),
        "`gate`, ten criteria": job(f"gate {project.criteria} {project.session('judged')}"),
        "`gate`, closed, with a pack": job(
            f"gate {closing} {project.session('judged')} --pack out/check.html", exits=(1,)
        ),
        PHRASE: job(f"gate phrase.yaml {outputs}"),
        PLAIN: Job(python(_SEARCH), folder),
        "`gate`, with a baseline and a page": job(
            f"gate phrase.yaml {outputs} --baseline {earlier} --html out/gate.html"
        ),
        "`gate`, an agent's calls": job("gate agent.yaml chats.jsonl"),
        "`gate`, two assertions": job("gate asserts.yaml golden.jsonl"),
        "`approve`": Job(["sh", "-c", _APPROVE], folder),
        "`history`": job(f"history {project.criteria}"),
    }


def report(bench):
    found = bench.at_each_size(_jobs)
    yield grid("Runs and the gate", found)
    bench.compare(found, LARGE_LONG, PHRASE, PLAIN, 3)
