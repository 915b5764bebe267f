"""The whole benchmark. docs/speed.md gives the method."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import (
    api,
    commands,
    environments,
    gating,
    judging,
    ledger,
    page,
    readers,
    screens,
    sheets,
)
from benchmarks.bench import LARGE, SMALL, Bench
from benchmarks.tables import machine, targets_table

# A part takes a Bench, adds to its targets, and yields tables.
PARTS = {
    "commands": commands.report,
    "ledger": ledger.report,
    "sheets": sheets.report,
    "page": page.report,
    "readers": readers.report,
    "gating": gating.report,
    "judging": judging.report,
    "screens": screens.report,
    "api": api.report,
}


@click.command(context_settings={"show_default": True})
@click.option("--part", "parts", multiple=True, type=click.Choice(list(PARTS)), help="Only this.")
@click.option("--size", "sizes", multiple=True, type=click.IntRange(SMALL), default=[SMALL, LARGE])
@click.option("--long/--no-long", default=True, help="Time the largest size on long outputs too.")
@click.option("--runs", type=click.IntRange(1), default=3, help="The most runs of a job.")
@click.option("--peers", type=Path, default=environments.FOLDER, help="The environments' folder.")
@click.option("--folder", type=click.Path(exists=True, file_okay=False), help="Work in here.")
@click.option("--check", is_flag=True, help="Exit 1 if a target is missed.")
def main(parts, sizes, long, runs, peers, folder, check):
    """Time gradetui, and print Markdown tables. --part and --size repeat."""
    peers = peers.resolve()
    environments.activate(peers)
    click.echo(f"{machine()}\n{environments.describe(peers)}\n")
    with TemporaryDirectory(dir=folder) as scratch:
        bench = Bench(Path(scratch).resolve(), sorted(set(sizes)), long, runs, peers)
        for name in parts or PARTS:
            began = time.perf_counter()
            for table in PARTS[name](bench):
                click.echo(table)
            click.echo(f"The part `{name}` took {time.perf_counter() - began:.0f} s.", err=True)
    if bench.targets:
        click.echo(targets_table(bench.targets), nl=False)
    sys.exit(check and not all(target.met for target in bench.targets))


if __name__ == "__main__":
    main()
