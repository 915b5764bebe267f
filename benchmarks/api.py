"""The Python API, timed inside a program that has already imported it."""

from benchmarks.bench import by_size, command_for
from benchmarks.data import RECORD
from benchmarks.measure import Job, timed_inside


def _jobs(project):
    def job(statement, copy_of=None, setup="from gradetui import api"):
        return Job(timed_inside(setup, statement), project.folder, copy_of, times_itself=True)

    criteria = project.criteria
    return {
        "`import gradetui.api`": job("import gradetui.api", setup="pass"),
        "`calibrate`": job("api.calibrate('work')", project.session("labelled")),
        "`load_record`": job(f"api.load_record({RECORD!r})"),
        "`verify`": job(f"assert api.verify({RECORD!r}).valid"),
        "`gate`, ten criteria": job(f"api.gate({criteria!r}, {project.session('judged')!r})"),
        "`history`": job(f"api.history({criteria!r})"),
        "`schema`": job("api.schema('criteria')"),
    }


def report(bench):
    yield by_size("The Python API", bench.at_each_size(_jobs))


if __name__ == "__main__":
    command_for(api=report)()
