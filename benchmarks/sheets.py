"""Workbooks in and out, home-made sheets, rows from memory, and `--like`."""

from benchmarks.bench import by_size, command_for
from benchmarks.data import RUBRIC
from benchmarks.measure import Job, gradetui, python, run

_FROM_MEMORY = """
import csv
from gradetui.workflows.files.new_session import new_session
with open("sheet.csv", newline="", encoding="utf-8") as file:
    new_session("work", [csv.DictReader(file)], ["status.yaml"])
"""
_READ_WORKBOOK = """
from python_calamine import CalamineWorkbook
sheet = CalamineWorkbook.from_path("items.xlsx").get_sheet_by_index(0, load_merged_cells=False)
sum(1 for row in sheet.iter_rows())
"""


def _jobs(project):
    def job(words):
        return Job(gradetui(words), project.folder)

    plain, labelled = project.session("plain"), project.session("labelled")
    home_made = project.table("home-made.csv", user_query="input", generated_answer="output")
    run(job(f"export {plain} --what items --out items.xlsx"))
    return {
        "`export` items, xlsx": job(f"export {plain} --what items --out out/items.xlsx"),
        "`new`, xlsx": job(f"new work items.xlsx {RUBRIC}"),
        "calamine alone": Job(python(_READ_WORKBOOK), project.folder),
        "`new`, a home-made sheet and no rubric": job(f"new work {home_made}"),
        "`new`, rows from memory": Job(python(_FROM_MEMORY), project.folder),
        "`new --like`, all labelled": job(f"new work sheet.csv --like {labelled}"),
    }


def report(bench):
    yield by_size("Sheets", bench.at_each_size(_jobs))


if __name__ == "__main__":
    command_for(sheets=report)()
