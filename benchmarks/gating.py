"""`gate` on a file of outputs, beside reading and searching that file in plain Python."""

from benchmarks.bench import LARGE, by_size, command_for
from benchmarks.measure import Job, gradetui, python
from benchmarks.tables import Target

ONE_CHECK, PLAIN = "`gate`, one phrase in a file", "searching the file in plain Python"
_CRITERIA = """\
approved: {by: Benchmark, date: 2020-01-01}
criteria:
  - {id: PHRASE, check: {forbidden: [no such claim]}}
"""
_SEARCH = """
import json
with open("outputs.jsonl", encoding="utf-8") as lines:
    sum("no such claim" in json.loads(line)["output"].lower() for line in lines)
"""
_APPROVE = 'cp phrase.yaml out/ && exec "$0" approve out/phrase.yaml --by Benchmark'


def _jobs(project):
    (project.folder / "phrase.yaml").write_text(_CRITERIA, "utf-8")
    run, old = (
        project.table(name, id="id", input="input", output="output")
        for name in ("outputs.jsonl", "earlier.jsonl")
    )
    commands = {
        ONE_CHECK: gradetui(f"gate phrase.yaml {run}"),
        "`gate`, with a baseline and a page": gradetui(
            f"gate phrase.yaml {run} --baseline {old} --html out/gate.html"
        ),
        PLAIN: python(_SEARCH),
        "`approve`": ["sh", "-c", _APPROVE, *gradetui()],
    }
    return {name: Job(command, project.folder) for name, command in commands.items()}


def report(bench):
    found = bench.at_each_size(_jobs)
    yield by_size("The gate on a file", found)
    if timings := found[max(found)].get(LARGE):
        ours, plain = (timings[name].seconds for name in (ONE_CHECK, PLAIN))
        bench.targets.append(Target(ONE_CHECK, LARGE, ours, PLAIN, plain, 3))


if __name__ == "__main__":
    command_for(gating=report)()
