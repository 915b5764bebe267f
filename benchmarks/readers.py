"""`new` on each kind of export."""

from benchmarks.bench import LARGE, MOST_MEGABYTES
from benchmarks.data import RUBRIC, SHORT, Shape
from benchmarks.samples import SAMPLES
from benchmarks.tables import grid


def report(bench):
    found = {}
    for count in bench.sizes:
        project = bench.project(Shape(count, SHORT))
        jobs = {}
        for kind, sample in SAMPLES.items():
            file = sample.write(project.folder, project.rows(), count)
            jobs[f"`new`, {kind}"] = project.job(f"new work {file} {RUBRIC}")
        found[project.shape] = bench.time(jobs)
        if count == LARGE:  # a reader that is over the limit here is over it on long outputs too
            bench.limit_memory(project.shape, found[project.shape], MOST_MEGABYTES)
    yield grid("Readers, by rows or spans", found)
