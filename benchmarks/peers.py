"""Other tools that do part of the job, each in an environment of its own.

`python -m benchmarks.peers [FOLDER]` installs them from PyPI.
"""

import subprocess
import sys
from pathlib import Path

import click

from benchmarks.data import MARK
from benchmarks.measure import Job, Screen, run

FOLDER = Path(".peers")
VERSIONS = {"datatui": "0.0.2", "judgekeeper": "0.1.3", "judgegate": "0.1.0"}
DATATUI, KEEPER_GATE = "datatui", "judgekeeper `gate`"
KEEPER_CHECK, JUDGEGATE = "judgekeeper `check`", "judgegate `verify`"

_ANNOTATE = """
import srsly, sys
from datatui import datatui
datatui(list(srsly.read_jsonl(sys.argv[1])), "benchmark", "out/cache")
"""
# Every row has its verdict, so nothing is ever sent to this address.
_JUDGEGATE_CONFIG = """
judge: {endpoint: "http://127.0.0.1:9/v1", model: judge-1, prompt: "{input} {output}"}
labels: {values: [fail, pass]}
"""
_KEEPER_WANTS_MORE_RUNS = 4


def _program(folder, peer, name=None):
    path = folder / peer / "bin" / (name or peer)
    return path if path.exists() else None


def describe(folder):
    found = [
        path.name.removesuffix(".dist-info").replace("-", " ")
        for peer in VERSIONS
        for path in folder.glob(f"{peer}/lib/*/site-packages/{peer}-*.dist-info")
    ]
    return f"Peers: {', '.join(found) or 'none installed'}."


def screen_jobs(folder, project):
    if not (python := _program(folder, "datatui", "python")):
        return {}
    command = [python, "-c", _ANNOTATE, project.table("datatui.jsonl", content="output")]
    return {DATATUI: Job(command, project.folder, screen=Screen(MARK.encode(), "fj"))}


def decision_jobs(folder, project):
    jobs, here = {}, project.folder
    if keeper := _program(folder, "judgekeeper"):
        sheet = project.table("sheet.csv")
        check = [keeper, "check", sheet, "--judge", "judge", "--human", "human", "--out"]
        run(Job([*check, "kept"], here))
        jobs[KEEPER_CHECK] = Job([*check, "out/report"], here)
        gate = [keeper, "gate", "kept/report.json", "--out", "out"]
        jobs[KEEPER_GATE] = Job(gate, here, exits=(0, _KEEPER_WANTS_MORE_RUNS))
    if judgegate := _program(folder, "judgegate"):
        (here / "judgegate.yaml").write_text(_JUDGEGATE_CONFIG)
        same = {name: name for name in ("id", "input", "output")}
        rows = project.table("judgegate.jsonl", **same, human_label="human", judge_label="judge")
        verify = [judgegate, "verify", rows, "--config", "judgegate.yaml", "--no-probes"]
        jobs[JUDGEGATE] = Job(verify, here)
    return jobs


@click.command()
@click.argument("folder", type=Path, default=FOLDER)
def install(folder):
    """Install each peer from PyPI into an environment of its own under FOLDER."""
    for peer, version in VERSIONS.items():
        subprocess.run([sys.executable, "-m", "venv", folder / peer], check=True)
        pip = [folder / peer / "bin/pip", "install", "--quiet", f"{peer}=={version}"]
        subprocess.run(pip, check=True)
    (folder / ".gitignore").write_text("*\n")
    click.echo(describe(folder))


if __name__ == "__main__":
    install()
