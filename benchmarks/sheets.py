"""Workbooks in and out, Parquet, and sheets with columns of their own naming."""

import sys

from benchmarks.data import RUBRIC
from benchmarks.measure import Job, python, run
from benchmarks.tables import grid

_MOST_PACKED = 1000
# These run in processes of their own, to keep this one's memory small.
_ANSWER_EVERY_ITEM = """
from openpyxl import load_workbook
book = load_workbook("answered.xlsx")
for number, *_, answer, _ in book.active.iter_rows():
    if isinstance(number.value, int | float) and not answer.value:
        answer.value = "pass"
book.save("answered.xlsx")
"""
_WRITE_PARQUET = """
from pyarrow import csv, parquet
options = csv.ParseOptions(newlines_in_values=True)
parquet.write_table(csv.read_csv("sheet.csv", parse_options=options), "sheet.parquet")
"""


def _jobs(project):
    job, plain = project.job, project.session("plain")
    home_made = project.table("home-made.csv", user_query="input", generated_answer="output")
    run(Job(python(_WRITE_PARQUET), project.folder))
    pack = f"pack work --reviewer scripted --count {_MOST_PACKED}"
    packed = project.prepare(f"{pack} --out answered.xlsx", plain, keep_as="packed")
    run(Job([sys.executable, "-c", _ANSWER_EVERY_ITEM], project.folder))
    return {
        "`export` items, xlsx": job(f"export {plain} --what items --out items.xlsx --force"),
        "`new`, that workbook": job(f"new work items.xlsx {RUBRIC}"),
        "`new`, Parquet": job(f"new work sheet.parquet {RUBRIC}"),
        "`new`, a home-made sheet and no rubric": job(f"new work {home_made}"),
        f"`pack`, up to {_MOST_PACKED:,} in a workbook": job(f"{pack} --out out/pack.xlsx", plain),
        "`merge`, that workbook": job("merge work answered.xlsx", packed),
    }


def report(bench):
    yield grid("Sheets", bench.at_each_size(_jobs))
