"""The grading screen against a bare Textual app, through a real pseudo-terminal.

    python benchmarks/screen.py [--runs 7] [--size 80x24] [--folder DIR]

Runs alternate, so that a busy machine slows both alike. A label's time includes its commit, and
so depends on the disk under the folder: a commit on its own is timed too. Exits 1 if a median
misses its target.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import click
from terminal import Terminal

from gradetui.items import Item
from gradetui.rubric import Rubric
from gradetui.store.items import add_items
from gradetui.store.rubrics import add_rubric
from gradetui.store.session import create_session, new_settings, open_session

START_TARGET, KEY_TARGET = 1.25, 2.0
KEYS_A_RUN = 8
SENTENCE = "The payment was accepted by the bank and is still in process. "
CASES = {
    "100 items": (100, SENTENCE * 3),
    "100,000 items": (100_000, SENTENCE * 3),
    "200 KB outputs": (100, (SENTENCE * 8 + "\n") * 403),
    "200 KB in one line": (100, SENTENCE * 3226),
}
BARE = [sys.executable, Path(__file__).with_name("bare_app.py")]


def make_session(path, count, output):
    with create_session(path, new_settings(seed=1)) as session:
        add_rubric(session, Rubric(id="status", question="Is the status reported correctly?"))
        add_items(
            session,
            (
                Item(
                    id=str(n),
                    case=str(n),
                    input=f"Has invoice {n} been paid?",
                    context={"tx_status": "ACSP", "entries": []},
                    output=f"ITEM {n}. {output}",
                )
                for n in range(count)
            ),
        )


def one_run(command, size, last_row, scratch):
    """Seconds to the first item, and from each key to the last row that it repaints."""
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{scratch}/compiled"}
    with Terminal(command, size, compiled) as terminal:
        start = terminal.wait_for_bytes(b"ITEM") - terminal.started
        keys = []
        for number in range(KEYS_A_RUN):
            terminal.pause(0.3)
            sent = terminal.send("pf"[number % 2])
            terminal.wait_for_bytes(b"ITEM")
            keys.append(terminal.wait_for_bytes(last_row) - sent)
    return start, keys


def commit_seconds(path):
    times = []
    with open_session(path) as session:
        for number in range(20):
            time.sleep(0.05)
            began = time.perf_counter()
            session.set_settings(benchmark=number)
            times.append(time.perf_counter() - began)
    return median(times)


def medians(runs):
    return median(start for start, _ in runs), median(key for _, keys in runs for key in keys)


@click.command(help=__doc__)
@click.option("--runs", type=click.IntRange(1, 99 // KEYS_A_RUN - 1), default=7)
@click.option("--size", default="80x24")
@click.option("--folder", type=click.Path(exists=True, file_okay=False))
def main(runs, size, folder):
    size = tuple(map(int, size.split("x")))
    missed = False
    print(
        f"{'':20}{'first item':>12}{'bare':>9}{'ratio':>7}{'next item':>13}{'bare':>9}{'ratio':>7}"
    )
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for number, (name, case) in enumerate(CASES.items()):
            path = Path(scratch, f"{number}.db")
            make_session(path, *case)
            label = [sys.executable, "-m", "gradetui", "label", path, "--reviewer", "scripted"]
            pairs = [
                (one_run(label, size, b"Quit", scratch), one_run(BARE, size, b"ITEM", scratch))
                for _ in range(1 + runs)
            ][1:]  # the first compiles the code, as installing does
            (start, key), (bare_start, bare_key) = map(medians, zip(*pairs, strict=True))
            missed |= start > START_TARGET * bare_start or key > KEY_TARGET * bare_key
            print(
                f"{name:20}{start * 1e3:9.0f} ms{bare_start * 1e3:6.0f} ms{start / bare_start:7.2f}"
                f"{key * 1e3:10.1f} ms{bare_key * 1e3:6.1f} ms{key / bare_key:7.2f}"
            )
        print(f"A commit on its own takes {commit_seconds(path) * 1e3:.1f} ms here.")
    print(f"Targets: {START_TARGET} and {KEY_TARGET}. {'Missed' if missed else 'Met'}.")
    sys.exit(missed)


if __name__ == "__main__":
    main()
