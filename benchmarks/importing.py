"""`new` against parsing the file with the standard library and inserting its rows."""

from benchmarks.bench import command_for
from benchmarks.data import RUBRIC
from benchmarks.measure import Job, gradetui, python
from benchmarks.tables import Target, grid

CHARS, TARGET, MOST_MEGABYTES = 2000, 3, 300
NEW, PLAIN = "`new`", "parsing and inserting"
_PLAIN_IMPORT = """
import csv, json, sqlite3, sys
with open(sys.argv[1], newline="", encoding="utf-8") as file, sqlite3.connect("out/made.db") as db:
    rows = csv.DictReader(file) if sys.argv[1].endswith(".csv") else map(json.loads, file)
    db.execute("CREATE TABLE items (id TEXT PRIMARY KEY, input TEXT, output TEXT)")
    db.executemany("INSERT INTO items VALUES (:id, :input, :output)", rows)
"""


def report(bench):
    count = max(bench.sizes)
    project, columns = bench.project(count, CHARS), {}
    for kind, name in (("CSV", "items.csv"), ("JSON Lines", "items.jsonl")):
        project.table(name, id="id", input="input", output="output")
        timings = columns[kind] = bench.time(
            {
                NEW: Job(gradetui(f"new work {name} {RUBRIC}"), project.folder),
                PLAIN: Job(python(_PLAIN_IMPORT, name), project.folder),
            }
        )
        new, work = timings[NEW], f"`new`, 2 KB items in {kind}"
        bench.targets += [
            Target(work, count, new.seconds, PLAIN, timings[PLAIN].seconds, TARGET),
            Target(f"{work}, memory", count, new.megabytes, "the limit", MOST_MEGABYTES, 1, "MB"),
        ]
    yield grid(f"Importing {count:,} items of 2 KB", columns)


if __name__ == "__main__":
    command_for(importing=report)()
