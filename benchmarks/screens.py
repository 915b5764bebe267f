"""Every screen through a real pseudo-terminal, beside datatui and a bare Textual app.

A label's time includes its commit, and so depends on the disk: a commit alone is timed too.
"""

from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks import peers
from benchmarks.bench import LARGE, SMALL
from benchmarks.data import MARK, RECORDS, RUBRIC, SHORT, Shape, write_table
from benchmarks.measure import Job, Screen
from benchmarks.tables import Target, grid, milliseconds

HUGE = 200_000  # characters
LABEL, BARE, REVIEW = "`label`", "bare Textual app", "`review`"
_ITEM = MARK.encode()
_GRADING = Screen(_ITEM, "fs")  # on a long output, p would scroll first
_READING_KEYS = {"Page": " ", "Sentence": "]", "Source": "m", "Zoom": "z"}
_HUGE_OUTPUTS = {
    "200 KB of Markdown": (
        *("\n\n## Status\n\n", "\n-", "**settled**", "`ACSP`"),
        "\n\n| Bank | Sum |\n| --- | --- |\n| Ours | 12 |\n\n",
    ),
    "200 KB in one line": (),
}
_REWORDED = "id: status\nquestion: Is the payment's status reported correctly, and in full?\n"
_RIGHT_ARROW = "\x1b[C"
_OPEN = "from gradetui.store.connect import open_session; session = open_session('work')"


def _label(project, screen=_GRADING):
    return project.job("label work --reviewer scripted", project.session("plain"), screen=screen)


def _bare(project):
    return Job(["python", Path(__file__).with_name("bare_app.py")], project.folder, screen=_GRADING)


def _review(project):
    return project.job(
        "review work", project.certified, records=RECORDS, screen=Screen(b"Overview")
    )


def _jobs(bench, project):
    job, item = project.job, Screen(_ITEM)
    others = ({**row, "input": "Is it late?"} for row in islice(project.rows(), SMALL))
    write_table(project.folder / "known.csv", others)
    known = project.prepare(f"new work known.csv {RUBRIC}", keep_as="known")
    later = ({**row, "input": "Is it there?"} for row in project.rows())
    write_table(project.folder / "release.csv", later)
    judged = "--map verdict=judge --judge scripted --model judge-1"
    release = project.prepare(f"new work release.csv {RUBRIC} {judged}", keep_as="release")
    rewording = f"import rubric work {project.file('reworded.yaml', _REWORDED)} --yes"
    reworded = project.prepare(rewording, project.disputed, keep_as="reworded")
    return {
        "home": job("", project.certified, records=RECORDS, screen=Screen(b"Quit")),
        "`explore`": job(
            "explore work", project.session("plain"), screen=Screen(_ITEM, (_RIGHT_ARROW,))
        ),
        REVIEW: _review(project),
        "`resolve`": job("resolve work --reviewer lead", project.disputed, screen=item),
        "`spot-check`": job(
            "spot-check work --reviewer lead",
            release,
            records=RECORDS,
            screen=item,
        ),
        LABEL: _label(project),
        "`label`, two sessions": job(
            f"label work {known} --reviewer scripted", project.session("plain"), screen=_GRADING
        ),
        "`label --reconfirm`": job(
            "label work --reviewer first --reconfirm", reworded, screen=item
        ),
        BARE: _bare(project),
        **peers.screen_jobs(bench.peers, project),
    }


def _datatui_targets(shape, timings):
    if shape.count == LARGE and (peer := timings.get(peers.DATATUI)):
        label = timings[LABEL]
        yield Target("First item", shape, label.seconds, peers.DATATUI, peer.seconds, 0.6)
        yield Target("Key to next item", shape, label.key, peers.DATATUI, peer.key, 1)


def _huge_timings(bench, markup):
    """Each reading key changes the screen every time, so any byte shows that it was painted."""
    project = bench.project(Shape(SMALL, HUGE, markup))
    jobs = {BARE: _bare(project), "Label": _label(project)}
    for name, keys in _READING_KEYS.items():
        jobs[name] = _label(project, Screen(_ITEM, keys, painted=b"\x1b"))
    return bench.time(jobs)


def report(bench):
    found = bench.at_each_size(partial(_jobs, bench))
    yield grid("Screens, until the first paint", found)
    keyed = {
        shape: {name: timing for name, timing in timings.items() if timing.keys}
        for shape, timings in found.items()
    }
    yield grid("From a key to the next item", keyed, cell=lambda timing: milliseconds(timing.key))
    for shape, timings in found.items():
        bench.targets += _datatui_targets(shape, timings)
    if bench.long:
        huge = {outputs: _huge_timings(bench, markup) for outputs, markup in _HUGE_OUTPUTS.items()}
        yield grid("Keys on huge outputs", huge, cell=lambda timing: milliseconds(timing.key))

    project = bench.project(Shape(SMALL, SHORT))
    others = {
        "A commit alone": project.statement(
            "session.set_settings(benchmark=1)", project.session("plain"), setup=_OPEN
        ),
        "`demo`, until it waits for a key": project.job(
            "demo --folder out/demo", screen=Screen(b"Press any key")
        ),
    }
    yield grid("Beside the screens", {"Time": bench.time(others)})
