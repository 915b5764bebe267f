"""The jobs of other tools that do part of gradetui's work, for those that are installed."""

from benchmarks import model_server
from benchmarks.data import MARK, SHORT
from benchmarks.environments import program
from benchmarks.measure import Job, Screen, run

DATATUI, KEEPER_GATE = "datatui", "judgekeeper `gate`"
KEEPER_CHECK, JUDGEGATE = "judgekeeper `check`", "judgegate `verify`"

_ANNOTATE = """
import srsly, sys
from datatui import datatui
datatui(list(srsly.read_jsonl(sys.argv[1])), "benchmark", "out/cache")
"""
# It insists on an endpoint, and sends nothing there, as every row has its verdict.
_JUDGEGATE_CONFIG = """
judge: {endpoint: "URL/v1", model: judge-1, prompt: "{input} {output}"}
labels: {values: [fail, pass]}
"""
_KEEPER_WANTS_MORE_RUNS = 4


def screen_jobs(folder, project):
    python = program(folder, "datatui", "python")
    if not python or project.shape.chars != SHORT:
        return {}
    command = [python, "-c", _ANNOTATE, project.table("datatui.jsonl", content="output")]
    return {DATATUI: Job(command, project.folder, screen=Screen(MARK.encode(), "fj"))}


def decision_jobs(folder, project):
    jobs, here = {}, project.folder
    if project.shape.chars != SHORT:
        return jobs
    if keeper := program(folder, "judgekeeper"):
        sheet = project.table("sheet.csv")
        check = [keeper, "check", sheet, "--judge", "judge", "--human", "human", "--out"]
        run(Job([*check, "kept"], here))
        jobs[KEEPER_CHECK] = Job([*check, "out/report"], here)
        gate = [keeper, "gate", "kept/report.json", "--out", "out"]
        jobs[KEEPER_GATE] = Job(gate, here, exits=(0, _KEEPER_WANTS_MORE_RUNS))
    if judgegate := program(folder, "judgegate"):
        config = _JUDGEGATE_CONFIG.replace("URL", model_server.url(delay=0))
        same = {name: name for name in ("id", "input", "output")}
        rows = project.table("judgegate.jsonl", **same, human_label="human", judge_label="judge")
        verify = [judgegate, "verify", rows, "--config", project.file("judgegate.yaml", config)]
        jobs[JUDGEGATE] = Job([*verify, "--no-probes"], here)
    return jobs
