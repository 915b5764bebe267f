"""What the parts of the benchmark share: their sizes, their projects and their targets."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.data import LONG, SHORT, Project, Shape
from benchmarks.measure import best_of
from benchmarks.tables import Target

SMALL, LARGE = 100, 100_000
LARGE_SHORT, LARGE_LONG = Shape(LARGE, SHORT), Shape(LARGE, LONG)
MOST_MEGABYTES = 300  # for any command on long outputs


@dataclass
class Bench:
    folder: Path
    sizes: list
    long: bool
    runs: int
    peers: Path
    targets: list = field(default_factory=list)
    _projects: dict = field(default_factory=dict)

    def project(self, shape):
        if shape not in self._projects:
            self._projects[shape] = Project(self.folder / str(len(self._projects)), shape)
        return self._projects[shape]

    def time(self, jobs):
        return best_of(jobs, self.runs)

    def at_each_size(self, jobs_for, *, long=True):
        """Timings by shape, then by job. `jobs_for` takes a project, and names its jobs."""
        shapes = [Shape(count, SHORT) for count in self.sizes]
        if long and self.long:
            shapes.append(Shape(self.sizes[-1], LONG))
        found = {shape: self.time(jobs_for(self.project(shape))) for shape in shapes}
        if LARGE_LONG in found:
            self.limit_memory(LARGE_LONG, found[LARGE_LONG], MOST_MEGABYTES)
        return found

    def compare(self, found, shape, work, against, limit):
        """Add the target that `work` takes at most `limit` times as long, if both were timed."""
        timings = found.get(shape, {})
        if work in timings and against in timings:
            ours, other = timings[work].seconds, timings[against].seconds
            self.targets.append(Target(work, shape, ours, against, other, limit))

    def limit_memory(self, shape, timings, megabytes):
        """Add a target for each job over the limit, and for the largest of the rest."""
        peaks = {work: timing.megabytes for work, timing in timings.items()}
        within = [work for work in peaks if peaks[work] <= megabytes]
        largest = max(within, key=peaks.get, default=None)
        self.targets += [
            Target(f"{work}, memory", shape, peak, "the limit", megabytes, 1, "MB")
            for work, peak in peaks.items()
            if peak > megabytes or work == largest
        ]
