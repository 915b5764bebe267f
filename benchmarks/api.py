"""The Python API, timed inside a program that has already imported it."""

from functools import partial

from benchmarks.data import RECORD, RECORDS
from benchmarks.tables import grid

_ROWS = "csv.DictReader(open('sheet.csv', newline='', encoding='utf-8'))"


def _jobs(project):
    job = partial(project.statement, setup="import csv, shutil; from gradetui import api")
    when_certified = partial(job, copy_of=project.certified, records=RECORDS)
    criteria, plain, judged = project.criteria, project.session("plain"), project.session("judged")
    return {
        "`import gradetui.api`": project.statement("import gradetui.api"),
        "`new`, rows in memory": job(f"api.new('work', {_ROWS}, rubric='status.yaml')"),
        "`run`, a trivial target": job(f"api.run('work', {project.cases!r}, 'system:answer')"),
        "`judge`, a trivial grader": job("api.judge('work', 'grader.yaml')", plain),
        "`status`, all labelled": when_certified("api.status('work')"),
        "`calibrate`": job("api.calibrate('work')", project.session("labelled")),
        "`load_record`": when_certified(f"api.load_record({RECORD!r})"),
        "`verify`": when_certified(f"assert api.verify({RECORD!r}).valid"),
        "`approve`": job(f"api.approve(shutil.copy({criteria!r}, 'out'), by='scripted')"),
        "`gate`, ten criteria": job(f"assert api.gate({criteria!r}, {judged!r}).open"),
        "`history`": job(f"api.history({criteria!r})"),
        "`schema`": job("api.schema('criteria')"),
    }


def report(bench):
    # Each call is a command's workflow, which the other parts time on long outputs.
    yield grid("The Python API", bench.at_each_size(_jobs, long=False))
