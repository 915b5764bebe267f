"""What the parts of the benchmark share: their options, their projects and their report."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import peers
from benchmarks.data import LONG, SHORT, Project
from benchmarks.measure import Job, best_of, python, run
from benchmarks.tables import Target, grid, machine, targets_table

SMALL, MEDIUM, LARGE = 100, 10_000, 100_000
_COMPILE = "import compileall, gradetui; compileall.compile_dir(gradetui.__path__[0], quiet=1)"


@dataclass
class Bench:
    folder: Path
    sizes: tuple
    lengths: tuple
    runs: int
    peers: Path
    targets: list = field(default_factory=list)
    _projects: dict = field(default_factory=dict)

    def project(self, *shape):
        if shape not in self._projects:
            self._projects[shape] = Project(self.folder / str(len(self._projects)), *shape)
        return self._projects[shape]

    def time(self, jobs):
        return best_of(jobs, self.runs)

    def at_each_size(self, jobs_for):
        """Timings by length of output, then by number of items, then by job."""
        found = {chars: {} for chars in self.lengths}
        for chars, timings in found.items():
            for count in self.sizes:
                click.echo(f"Timing {count:,} items of {chars:,} characters.", err=True)
                timings[count] = self.time(jobs_for(self.project(count, chars)))
        return found


def by_size(title, found, **options):
    """One table of what `at_each_size` found."""
    columns = {
        f"{count:,}{'' if chars == SHORT else ' long'}": timings
        for chars, sizes in found.items()
        for count, timings in sizes.items()
    }
    return grid(title, columns, **options)


def growth_target(work, by_count):
    """Ten times the items may take ten times as long."""
    if {MEDIUM, LARGE} <= by_count.keys():
        medium, large = (by_count[count][work].seconds for count in (MEDIUM, LARGE))
        yield Target(work, LARGE, large, f"{MEDIUM:,} items", medium, 10)


def command_for(**parts):
    """A part takes a Bench, adds to its targets, and yields tables."""

    @click.command(context_settings={"show_default": True})
    @click.option("--part", "chosen", multiple=True, type=click.Choice(list(parts)))
    @click.option(
        "--size", "sizes", multiple=True, type=click.IntRange(SMALL), default=[SMALL, MEDIUM, LARGE]
    )
    @click.option("--long/--no-long", default=True, help="Time long outputs as well.")
    @click.option("--runs", type=click.IntRange(1), default=5, help="The most runs of a job.")
    @click.option("--peers", "peers_folder", type=Path, default=peers.FOLDER, help="Their folder.")
    @click.option("--folder", type=click.Path(exists=True, file_okay=False), help="Work in here.")
    @click.option("--check", is_flag=True, help="Exit 1 if a target is missed.")
    def main(chosen, sizes, long, runs, peers_folder, folder, check):
        """Time gradetui, and print Markdown tables. --part and --size repeat."""
        with TemporaryDirectory(dir=folder) as scratch:
            lengths = (SHORT, LONG) if long else (SHORT,)
            bench = Bench(Path(scratch).resolve(), sizes, lengths, runs, peers_folder.resolve())
            run(Job(python(_COMPILE), bench.folder))  # as installing does
            click.echo(f"{machine()}\n{peers.describe(bench.peers)}\n")
            for name in chosen or parts:
                for table in parts[name](bench):
                    click.echo(table)
        if bench.targets:
            click.echo(targets_table(bench.targets), nl=False)
        sys.exit(check and not all(target.met for target in bench.targets))

    return main
