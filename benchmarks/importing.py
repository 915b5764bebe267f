"""Time `gradetui new` against parsing the file with the standard library and inserting its rows.

    python benchmarks/importing.py [--rows 100000] [--runs 3]

Targets: 3x the plain import in under 300 MB, for items of 2 KB in CSV and JSON Lines.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PLAIN_IMPORT = """
import csv, json, sqlite3, sys
with open(sys.argv[1], newline="", encoding="utf-8") as file, sqlite3.connect("made.db") as db:
    rows = csv.DictReader(file) if sys.argv[1].endswith(".csv") else map(json.loads, file)
    db.execute("CREATE TABLE items (id TEXT PRIMARY KEY, input TEXT, output TEXT)")
    db.executemany("INSERT INTO items VALUES (:id, :input, :output)", rows)
"""
SHEET_OPTIONS = "--map label=human --map verdict=judge --judge scripted --model judge-1"
WORDS = "the payment was accepted and is in process, but has not yet reached its account"


def write_rows(path: Path, count: int, chars: int, *, with_answers: bool) -> None:
    chance = random.Random(1)
    text = " ".join(chance.choices(WORDS.split(), k=20_000))

    def row(number: int) -> dict[str, str]:
        start = chance.randrange(len(text) - chars)
        output = text[start : start + chars]
        answers = {name: chance.choice(["pass", "fail"]) for name in ("human", "judge")}
        item = {"id": f"item-{number}", "input": f"Has payment {number} arrived?", "output": output}
        return item | answers if with_answers else item

    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(row(0)))
            writer.writeheader()
            writer.writerows(map(row, range(count)))
        else:
            file.writelines(json.dumps(row(number)) + "\n" for number in range(count))


def measure(command: list[str], folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak megabytes."""
    (folder / "made.db").unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def compare(name: str, chars: int, rows: int, runs: int, options: list[str]) -> None:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_rows(folder / name, rows, chars, with_answers=bool(options))
        ours = ["-m", "gradetui", "new", "made.db", name, "--rubric", "groundedness", *options]
        pairs = [
            (measure(["-c", PLAIN_IMPORT, name], folder), measure(ours, folder))
            for _ in range(runs)
        ]
    plain, new = (
        [min(figures) for figures in zip(*side, strict=True)] for side in zip(*pairs, strict=True)
    )
    print(
        f"{name:12} plain {plain[0]:5.2f} s   new {new[0]:5.2f} s ({new[0] / plain[0]:.1f}x)   "
        f"processor {new[1]:5.2f} s ({new[1] / plain[1]:.1f}x)   peak {new[2]:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    compare("items.csv", 2000, given.rows, given.runs, [])
    compare("items.jsonl", 2000, given.rows, given.runs, [])
    compare("sheet.csv", 500, given.rows, given.runs, SHEET_OPTIONS.split())


if __name__ == "__main__":
    main()
