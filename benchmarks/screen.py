"""Every screen through a real pseudo-terminal, beside datatui and a bare Textual app.

A label's time includes its commit, and so depends on the disk: a commit alone is timed too.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.bench import LARGE, SMALL, by_size, command_for, growth_target
from benchmarks.data import MARK, RECORD, SHORT
from benchmarks.measure import Job, Screen, gradetui, timed_inside
from benchmarks.tables import Target, grid, milliseconds

HUGE_KEY_TARGET = 10  # times a bare app's
HUGE = 200_000
LABEL, BARE, REVIEW = "`label`", "bare Textual app", "`review`"
_ITEM = MARK.encode()
_GRADING = Screen(_ITEM, "pf")
_READING_KEYS = {"Page": " ", "Sentence": "]", "Source": "m", "Zoom": "z"}
_OPEN = "from gradetui.store.connect import open_session; session = open_session('work')"


def _label_and_bare(project):
    label = gradetui("label work --reviewer scripted")
    bare = [sys.executable, Path(__file__).with_name("bare_app.py")]
    return {
        LABEL: Job(label, project.folder, project.session("plain"), screen=_GRADING),
        BARE: Job(bare, project.folder, screen=Screen(_ITEM, "pf")),
    }


def _jobs(bench, project):
    def job(words, screen, copy_of=None, records=None):
        return Job(gradetui(words), project.folder, copy_of, records, screen)

    certified, records = project.certified, str(Path(RECORD).parent)
    jobs = {
        "`resolve`": job("resolve work --reviewer lead", Screen(_ITEM), project.disputed),
        "`spot-check`": job(
            "spot-check work --reviewer lead", Screen(_ITEM), project.session("judged"), records
        ),
        REVIEW: job(f"review {certified}", Screen(b"Overview")),
        "`explore`": job("explore work", Screen(_ITEM, ("\x1b[C",)), project.session("plain")),
        "home": job("", Screen(b"Quit")),
    } | _label_and_bare(project)
    return jobs | (peers.screen_jobs(bench.peers, project) if project.chars == SHORT else {})


def _targets(count, timings):
    if peer := timings.get(peers.DATATUI):
        label, start = timings[LABEL], 0.5 if count >= LARGE else 1
        yield Target("First item", count, label.seconds, peers.DATATUI, peer.seconds, start)
        yield Target("Key to next item", count, label.key, peers.DATATUI, peer.key, 1)


def _huge_targets(bench, outputs, line_breaks):
    """Each key changes the screen every time, so any byte shows that it was painted."""
    jobs = _label_and_bare(bench.project(SMALL, HUGE, line_breaks))
    for name, keys in _READING_KEYS.items():
        jobs[name] = replace(jobs[LABEL], screen=Screen(_ITEM, keys, painted=b"\x1b"))
    timings = bench.time(jobs)
    bare = timings.pop(BARE).key
    for name, timing in timings.items():
        yield Target(f"{name} key, {outputs}", SMALL, timing.key, BARE, bare, HUGE_KEY_TARGET)


def report(bench):
    found = bench.at_each_size(partial(_jobs, bench))
    yield by_size("Screens, until the first paint", found)
    keyed = {
        chars: {
            count: {name: timing for name, timing in timings.items() if timing.keys}
            for count, timings in sizes.items()
        }
        for chars, sizes in found.items()
    }
    yield by_size("From a key to the next item", keyed, cell=lambda t: milliseconds(t.key))
    for count, timings in found[SHORT].items():
        bench.targets += _targets(count, timings)
    bench.targets += growth_target(REVIEW, found[SHORT])
    if len(bench.lengths) > 1:
        for outputs, line_breaks in (("200 KB", True), ("200 KB in one line", False)):
            bench.targets += _huge_targets(bench, outputs, line_breaks)

    project = bench.project(bench.sizes[0], SHORT)
    commit = timed_inside(_OPEN, "session.set_settings(benchmark=1)")
    others = {
        "A commit alone": Job(commit, project.folder, "plain", times_itself=True),
        "`demo`, until it waits for a key": Job(
            gradetui("demo --folder out/demo"), project.folder, screen=Screen(b"Press any key")
        ),
    }
    yield grid("Beside the screens", {"Time": bench.time(others)})


if __name__ == "__main__":
    command_for(screens=report)()
