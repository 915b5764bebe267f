"""Write a small project in today's formats: `python -m tests.released.freeze v2`.

Its items are invented, and its labels and verdicts are scripted.
"""

import sys
from contextlib import chdir
from pathlib import Path

from gradetui.items import Item
from gradetui.store.connect import open_session
from gradetui.store.items import add_items
from tests.calibration.scenes import scene
from tests.calibration.test_spot_checks import grade, passed_run
from tests.gate.scenes import JUDGED, criteria
from tests.support import give_labels, run, write

CHAT = [{"role": "user", "content": "Arrivé ? 中文"}]


def freeze():
    scene(tp=39, fn=1, tn=19, fp=1)
    odd = Item(id="007", case="c", input=CHAT, output="", group="edge", metadata={"a": [1]})
    with open_session("s") as session:
        add_items(session, [odd, Item(id="missing", case="m")])
    give_labels("s", {"007": "pass"})
    give_labels("s", {"007": None})
    give_labels("s", {"i0": "fail", "i1": "pass"}, reviewer="scripted too")
    give_labels("s", {"i0": "pass"}, queue="resolve")
    run("calibrate", "s")
    run("review", "s", "--open", "5")
    grade(passed_run(1), ["pass"] * 10)
    run("spot-check", "week-1")
    run("pack", "week-1", "--reviewer", "scripted", "--out", "pack.db")
    run("gate", criteria(JUDGED | {"spot_check": True}), "week-1", "--keep")
    for what in ("items", "labels", "verdicts"):
        write(f"{what}.jsonl", run("export", "s", "--what", what).stdout)


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    with chdir(folder):
        freeze()
