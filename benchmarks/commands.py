"""The commands from a sheet to a certificate, beside the peers that do their job."""

from functools import partial

from benchmarks import peers
from benchmarks.bench import LARGE_SHORT, SMALL
from benchmarks.data import ANSWERS, RECORD, RECORDS, RUBRIC, SHORT, Shape
from benchmarks.measure import Job, gradetui
from benchmarks.tables import Target, grid

NEW_SHEET, CALIBRATE, VERIFY = "`new`, with labels and verdicts", "`calibrate`", "`verify`"


def _jobs(bench, project):
    job, sheet, certified = project.job, project.table("sheet.csv"), project.certified
    plain, labelled = project.session("plain"), project.session("labelled")
    verdicts = project.table("verdicts.csv", id="id", verdict="judge")
    return {
        "`new`": job(f"new work {sheet} {RUBRIC}"),
        NEW_SHEET: job(f"new work {sheet} {RUBRIC} {ANSWERS}"),
        "`new --like`, all labelled": job(f"new work {sheet} --like {labelled}"),
        "`import items`, all known": job(f"import items work {sheet}", plain),
        "`import labels`": job(f"import labels work {project.labels}", plain),
        "`import verdicts`": job(f"import verdicts work {verdicts} --judge j --model m", plain),
        "`import rubric`": job("import rubric work groundedness", plain),
        **{
            f"`export` {what}": job(f"export {labelled} --what {what} --out out/{what}.csv")
            for what in ("items", "labels", "verdicts")
        },
        "`status`, 140 labels": job(f"status {project.disputed}"),
        "`status`, all labelled": job("status work", certified, records=RECORDS),
        "`pack`": job("pack work --reviewer scripted --out out/pack.db", plain),
        "`merge`": job(f"merge work {project.pack}", plain),
        "`merge`, with no session": job(f"merge {project.pack}"),
        "`pack --second-look`": job(
            "pack work --second-look --count 100 --reviewer second --out out/look.html", labelled
        ),
        CALIBRATE: job("calibrate work", labelled),
        VERIFY: job(f"verify {RECORD}", certified, records=RECORDS),
        "`report`": job("report work --out out/report.html", certified, records=RECORDS),
        **peers.decision_jobs(bench.peers, project),
    }


def _sizeless_jobs(project):
    here = project.folder
    return {
        "`--help`": Job(gradetui("--help"), here),
        "`schema`": Job(gradetui("schema criteria"), here),
        "`init`": Job(["sh", "-c", "cd out && exec gradetui init"], here),
    }


def report(bench):
    found = bench.at_each_size(partial(_jobs, bench))
    yield grid("Commands", found)
    bench.compare(found, LARGE_SHORT, CALIBRATE, peers.JUDGEGATE, 0.5)
    if peers.KEEPER_CHECK in (timings := found.get(LARGE_SHORT, {})):
        both = timings[NEW_SHEET].seconds + timings[CALIBRATE].seconds
        work, keeper = "`new` from one sheet, and `calibrate`", timings[peers.KEEPER_CHECK].seconds
        bench.targets.append(Target(work, LARGE_SHORT, both, peers.KEEPER_CHECK, keeper, 0.5))
    bench.compare(found, LARGE_SHORT, VERIFY, peers.KEEPER_GATE, 0.5)

    sizeless = {"Any": bench.time(_sizeless_jobs(bench.project(Shape(SMALL, SHORT))))}
    yield grid("Commands that read no session", sizeless)
