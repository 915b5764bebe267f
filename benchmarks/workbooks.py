"""`pack` and `merge` with a workbook, and `align` with a judge that gives scores."""

from pathlib import Path

from openpyxl import load_workbook

from benchmarks.bench import by_size, command_for
from benchmarks.data import write_table
from benchmarks.measure import Job, gradetui, python, run

_FILL = "import sys; from benchmarks.workbooks import fill; fill(sys.argv[1])"
_MOST_PACKED = 1000


def fill(path):
    """Answer every item. It runs in a process of its own, to keep this one's memory small."""
    book = load_workbook(path)
    for number, *_, answer, _ in book.active.iter_rows():
        if isinstance(number.value, int | float) and not answer.value:
            answer.value = "pass"
    book.save(path)


def _jobs(project):
    def job(words, copy_of, **options):
        return Job(gradetui(words), project.folder, copy_of, **options)

    def prepare(words, copy_of, keep_as):
        run(job(words, copy_of))
        (project.folder / "sessions/work.db").rename(project.folder / f"sessions/{keep_as}.db")

    plain, pack = project.session("plain"), f"pack work --reviewer scripted --count {_MOST_PACKED}"
    prepare(f"{pack} --out back.xlsx", plain, "packed")
    root = {"PYTHONPATH": str(Path(__file__).parents[1])}
    run(Job(python(_FILL, "back.xlsx"), project.folder, env=root))
    scores = ({"id": r["id"], "verdict": 2 if r["judge"] == "pass" else 1} for r in project.rows())
    write_table(project.folder / "scores.csv", scores)
    importing = "import verdicts work scores.csv --judge scored --model m --pass-if '>=1'"
    prepare(importing, project.session("labelled"), "scored")
    prepare("review work --open 100", "scored", "opened")
    return {
        f"`pack`, up to {_MOST_PACKED:,} in a workbook": job(f"{pack} --out out/pack.xlsx", plain),
        "`merge` that workbook": job("merge work back.xlsx", "packed"),
        "`align`, a cut-off": job("align work --judge scored", "opened"),
    }


def report(bench):
    yield by_size("Workbooks and `align`", bench.at_each_size(_jobs))


if __name__ == "__main__":
    command_for(workbooks=report)()
