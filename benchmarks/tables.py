"""Figures as Markdown that can go into the manual as it is."""

import os
import platform
import sqlite3
from importlib.metadata import version
from typing import NamedTuple


class Target(NamedTuple):
    """Met when `ours` is at most `limit` times `other`. Both are seconds, unless in `unit`."""

    work: str
    items: object  # how many, or their shape
    ours: float
    against: str
    other: float
    limit: float
    unit: str = ""

    @property
    def met(self):
        return self.ours <= self.limit * self.other


def milliseconds(seconds):
    return f"{seconds * 1e3:,.{1 if seconds < 0.02 else 0}f}"


def time_and_memory(timing):
    return f"{milliseconds(timing.seconds)} ({timing.megabytes:,.0f})"


def table(title, header, rows):
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def grid(title, columns, cell=time_and_memory):
    """A row for each job, from each column's timings by job."""
    names = dict.fromkeys(name for timings in columns.values() for name in timings)
    rows = [
        [name, *(cell(timings[name]) if name in timings else "" for timings in columns.values())]
        for name in names
    ]
    return table(title, ["Work", *map(str, columns)], rows)


def targets_table(targets):
    def figure(value, unit):
        return f"{value:,.0f} {unit}" if unit else f"{milliseconds(value)} ms"

    works = [target.work for target in targets]
    rows = [
        [
            target.work,
            str(target.items),
            figure(target.ours, target.unit),
            f"{target.against}: {figure(target.other, target.unit)}",
            f"{target.ours / target.other:.2f}",
            f"{target.limit:g}",
            "met" if target.met else "**missed**",
        ]
        for target in sorted(targets, key=lambda target: works.index(target.work))
    ]
    header = ["Work", "Items", "gradetui", "Against", "Ratio", "At most", "Result"]
    return table("Targets", header, rows)


def machine():
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {platform.system()} {platform.machine()} with {os.cpu_count()} cores and "
        f"{gigabytes:.0f} GB of memory: Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}, Textual {version('textual')}."
    )
