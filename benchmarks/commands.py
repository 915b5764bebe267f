"""Every command that needs neither a terminal nor a judge, beside the peers that do its job."""

from functools import partial

from benchmarks import peers
from benchmarks.bench import LARGE, by_size, command_for, growth_target
from benchmarks.data import ANSWERS, RECORD, RUBRIC, SHORT
from benchmarks.measure import Job, gradetui, python
from benchmarks.tables import Target, grid

CLICK, IMPORTS = "`import click`", "importing what `calibrate` needs"
NEW_SHEET, GATE = "`new`, with labels and verdicts", "`gate`, ten criteria"
STATUSES = ("`status`, 140 labels", "`status`, all labelled")


def _jobs(bench, project):
    def job(words, copy_of=None):
        return Job(gradetui(words), project.folder, copy_of)

    sheet, criteria, certified = project.table("sheet.csv"), project.criteria, project.certified
    plain, judged, labelled = map(project.session, ("plain", "judged", "labelled"))
    labels = project.table("labels.csv", id="id", label="human")
    verdicts = project.table("verdicts.csv", id="id", verdict="judge")
    jobs = {
        "`new`": job(f"new work {sheet} {RUBRIC}"),
        NEW_SHEET: job(f"new work {sheet} {RUBRIC} {ANSWERS}"),
        "`import items`, all known": job(f"import items work {sheet}", plain),
        "`import labels`": job(f"import labels work {labels}", plain),
        "`import verdicts`": job(f"import verdicts work {verdicts} --judge j --model m", plain),
        "`import rubric`": job("import rubric work groundedness", plain),
        **{
            f"`export` {what}": job(f"export {labelled} --what {what} --out out/{what}.csv")
            for what in ("items", "labels", "verdicts")
        },
        STATUSES[0]: job(f"status {project.disputed}"),
        STATUSES[1]: job(f"status {certified}"),
        "`pack`": job("pack work --reviewer scripted --out out/pack.db", plain),
        "`merge`": job(f"merge work {project.pack}", plain),
        "`calibrate`": job("calibrate work", labelled),
        "`verify`": job(f"verify {RECORD}"),
        "`report`": job(f"report {certified} --out out/report.html"),
        GATE: job(f"gate {criteria} {judged}"),
        "`history`": job(f"history {criteria}"),
    }
    if project.chars != SHORT:
        return jobs
    cases = project.table("cases.csv", id="id", input="input")
    return jobs | {
        "`run`, a trivial target": job(f"run work {cases} --target system:answer {RUBRIC}"),
        CLICK: Job(python("import click"), project.folder),
        IMPORTS: Job(python("import gradetui.cli.calibrate, scipy.special"), project.folder),
        **peers.decision_jobs(bench.peers, project),
    }


def _targets(count, timings):
    took = {name: timing.seconds for name, timing in timings.items()}

    def target(work, against, limit, ours=None):
        return Target(work, count, ours or took[work], against, took[against], limit)

    if count < LARGE:
        yield target("`calibrate`", IMPORTS, 1.25)
    elif rivals := took.keys() & {peers.KEEPER_CHECK, peers.JUDGEGATE}:
        yield target("`calibrate`", min(rivals, key=took.get), 0.5)
    if peers.KEEPER_CHECK in took:
        if count >= LARGE:
            both = took[NEW_SHEET] + took["`calibrate`"]
            yield target("`new` and `calibrate`", peers.KEEPER_CHECK, 0.25, both)
        yield target("`verify`", peers.KEEPER_GATE, 0.5)
    for status in STATUSES:
        yield target(status, CLICK, 2)


def report(bench):
    found = bench.at_each_size(partial(_jobs, bench))
    yield by_size("Commands", found)
    for count, timings in found[SHORT].items():
        bench.targets += _targets(count, timings)
    bench.targets += growth_target(GATE, found[SHORT])

    here = bench.folder
    sizeless = bench.time(
        {
            CLICK: Job(python("import click"), here),
            "`--help`": Job(gradetui("--help"), here),
            "`schema`": Job(gradetui("schema criteria"), here),
            "`init`": Job(["sh", "-c", 'cd out && exec "$0" init', *gradetui()], here),
        }
    )
    yield grid("Commands that read no session", {"Time": sizeless})
    ours, bare = sizeless["`--help`"].seconds, sizeless[CLICK].seconds
    bench.targets.append(Target("`--help`", None, ours, CLICK, bare, 2))


if __name__ == "__main__":
    command_for(commands=report)()
