"""`new` on each kind of export, beside parsing it with the standard library and inserting it."""

from benchmarks.bench import LARGE, MOST_MEGABYTES
from benchmarks.data import RUBRIC, SHORT, Shape
from benchmarks.measure import Job, python
from benchmarks.samples import SAMPLES
from benchmarks.tables import grid

TARGET, MOST_MEGABYTES_FOR_SPANS = 1.6, 500
PLAIN_ROW_CHARS = 2000
_WITH_A_TARGET = ("Agent chats", "Langfuse", "OpenTelemetry")
_INSERT_ITEMS = """
import csv, json, sqlite3, sys
with open(sys.argv[1], newline="", encoding="utf-8") as file, sqlite3.connect("out/made.db") as db:
    rows = csv.DictReader(file) if sys.argv[1].endswith(".csv") else map(json.loads, file)
    db.execute("CREATE TABLE items (id TEXT PRIMARY KEY, input TEXT, output TEXT)")
    db.executemany("INSERT INTO items VALUES (:id, :input, :output)", rows)
"""
_INSERT_RECORDS = """
import json, sqlite3, sys
with open(sys.argv[1], encoding="utf-8") as file, sqlite3.connect("out/made.db") as db:
    if sys.argv[1].endswith(".jsonl"):
        rows = map(json.loads, file)
    else:
        rows = json.load(file)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    db.execute("CREATE TABLE records (record TEXT)")
    db.executemany("INSERT INTO records VALUES (?)", ([json.dumps(row)] for row in rows))
"""


def _time_reader(bench, project, kind, file, plain_import=None):
    work, plain, count = f"`new`, {kind}", f"plain Python, {kind}", project.shape.count
    jobs = {work: project.job(f"new work {file} {RUBRIC}")}
    if plain_import:
        jobs[plain] = Job(python(plain_import, file), project.folder)
    timings = bench.time(jobs)
    if count == LARGE:
        bench.compare({project.shape: timings}, project.shape, work, plain, TARGET)
    return timings


def _limit_memory(bench, shape, timings):
    """A reader that is over the limit on these outputs is over it on long ones too."""
    for of_spans, megabytes in ((True, MOST_MEGABYTES_FOR_SPANS), (False, MOST_MEGABYTES)):
        works = [f"`new`, {kind}" for kind, one in SAMPLES.items() if one.of_spans == of_spans]
        bench.limit_memory(shape, {work: timings[work] for work in works}, megabytes)


def report(bench):
    found = {}
    for count in bench.sizes:
        project, timings = bench.project(Shape(count, PLAIN_ROW_CHARS)), {}
        for kind, file in (("2 KB in CSV", "items.csv"), ("2 KB in JSON Lines", "items.jsonl")):
            project.table(file, id="id", input="input", output="output")
            timings |= _time_reader(bench, project, kind, file, _INSERT_ITEMS)
        project = bench.project(Shape(count, SHORT))
        for kind, sample in SAMPLES.items():
            file = sample.write(project.folder, project.rows(), count)
            plain_import = _INSERT_RECORDS if kind in _WITH_A_TARGET else None
            timings |= _time_reader(bench, project, kind, file, plain_import)
        found[project.shape] = timings
        if count == LARGE:
            _limit_memory(bench, project.shape, timings)
    yield grid("Readers, by rows or spans", found)
