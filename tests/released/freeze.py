"""Write a small project in today's formats: `python -m tests.released.freeze v3`.

Its items are invented, and its labels and verdicts are scripted.
"""

import sys
from contextlib import chdir
from pathlib import Path

from gradetui.explore.exploration import Exploration
from gradetui.model.items import Item
from gradetui.store.connect import open_session
from gradetui.store.items import add_items
from tests.calibration.scenes import scene
from tests.gate.scenes import JUDGED, criteria
from tests.labelling.answering import answer_pack
from tests.support import (
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    scripted_judge,
    write,
)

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
    items = numbered_items(30, 100)
    give_verdicts(make_session("week-1", items), {item.id: "pass" for item in items})
    give_labels("week-1", {item.id: "pass" for item in items[:10]}, queue="spot-check")
    run("spot-check", "week-1")
    run("pack", "week-1", "--reviewer", "scripted", "--out", "pack.db")
    run("pack", "week-1", "--reviewer", "scripted too", "--out", "pack.xlsx", "--count", "3")
    run("pack", "week-1", "--reviewer", "scripted page", "--out", "page.html", "--count", "3")
    answer_pack("page.html", lambda shown: "unsure", "scripted page").rename("page-answers.json")
    Path("page.html").unlink()
    run("approve", criteria(JUDGED | {"spot_check": True}, approved=None), "--by", "scripted")
    run("gate", "criteria.yaml", "week-1", "--keep")
    give_verdicts("s", {f"i{n}": "pass" for n in range(60)}, scripted_judge("rival"))
    run("calibrate", "s", "--judge", "rival", "--practice")
    with open_session("s") as session:
        exploration = Exploration(session)
        exploration.write_note(1, "A scripted note")
        exploration.set_tags(1, "too short")
    for what in ("items", "labels", "verdicts", "notes"):
        write(f"{what}.jsonl", run("export", "s", "--what", what).stdout)


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    (folder / "sessions").mkdir(parents=True)  # so that it is a project of its own
    with chdir(folder):
        freeze()
    (folder / "sessions/.gitignore").unlink()  # these sessions are to be committed
