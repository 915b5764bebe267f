"""Half of the kills are a SIGKILL inside a write. The others tear a write at a random byte."""

import random
import re
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal
from gradetui.model.items import Shown
from tests.durability.confined import confined
from tests.durability.jobs import JOBS, reset_to, state
from tests.durability.kills import (
    KILLS,
    LONG_FORM,
    end_its_workers,
    kill_in_a_write,
    start,
    writes_under_way,
)
from tests.labelling.scenes import answers, history, sql
from tests.support import GRADETUI, make_session, numbered_items, run

KILLS_EACH = -(-KILLS // (len(JOBS) + 1))


def short_delay(chance):
    """From 10 microseconds to 10 milliseconds, as disks differ that much."""
    return 10 ** chance.uniform(-5, -2)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def kill_once(words, number, size):
    """Say whether the process died with a write under way, or None if it finished first."""
    chance = random.Random(f"{words} {number}")
    if number % 2:
        process = start([*GRADETUI, *words])
        kill_in_a_write(process, short_delay(chance))
    else:
        process = start([*confined(file_limit=chance.randrange(size), fatal=True), *words])
        process.wait(60)
    end_its_workers(process)
    assert process.returncode <= 0
    return bool(writes_under_way()) if process.returncode else None


@pytest.mark.parametrize("job", JOBS)
def test_a_killed_command_leaves_each_file_whole_and_can_be_run_again(job, template, laid_out):
    before, labels, untouched = state(), history("s"), files()
    run(*JOBS[job])
    after = state()
    assert after != before
    size = max(len(now) for path, now in files().items() if now != untouched.get(path))
    outcomes = []
    for number in range(KILLS_EACH + 10):
        if number >= KILLS_EACH and any(outcomes):  # on a busy machine a kill may come too late
            break
        reset_to(template)
        outcomes.append(kill_once(JOBS[job], number, size))
        assert history("s")[: len(labels)] == labels
        found = state()
        if job == "judge":  # it keeps each verdict as it comes
            assert before["s"]["verdicts"] <= found["s"]["verdicts"] <= after["s"]["verdicts"]
        else:
            assert all(found[part] in (before[part], after[part]) for part in found)
        if job == "pack":
            Path("di.db").unlink(missing_ok=True)
        if found != after or job == "pack":
            run(*JOBS[job])
        ended = state()
        if job == "pack" and found["s"] == after["s"]:  # it has been sent twice, and says so
            ended["s"]["sent_packs"] -= 1
        assert ended == after
    print(f"\n{job}: {outcomes.count(True)} of {len(outcomes)} kills landed in a write")
    assert any(outcomes)


def shown_number(terminal, besides):
    """Wait for an item that is not among these."""
    for _ in range(3000):
        found = re.search(r"Answer (\d+)\.", terminal.text)
        if found and found[1] not in besides:
            return found[1]
        terminal.pause(0.01)
    raise TimeoutError(terminal.text)


def test_a_killed_screen_has_every_label_that_it_moved_on_from():
    make_session("s", numbered_items(4 * KILLS_EACH + 1))
    chance, acknowledged, in_writes = random.Random(0), {}, 0
    for _ in range(KILLS_EACH):
        with Terminal([*GRADETUI, "label", "s", "--reviewer", "Ana"]) as terminal:
            number = shown_number(terminal, acknowledged)
            for key, label in chance.sample([("p", "pass"), ("f", "fail")], chance.randint(1, 2)):
                terminal.pause(0.3)  # the screen ignores an answer that comes too soon to be one
                terminal.send(key)
                acknowledged[number] = label
                number = shown_number(terminal, acknowledged)
            terminal.pause(0.3)
            terminal.send("s")
            kill_in_a_write(terminal.process, short_delay(chance) / 10, give_up_after=0.3)
        in_writes += bool(writes_under_way())
        saved = answers("s")
        for n, label in acknowledged.items():
            shown = Shown(input=f"Question {n}?", output=f"Answer {n}.")
            assert saved.pop((shown.content_hash(), "ana")) == label
        assert set(saved.values()) <= {"unsure"}
        assert sql("s", "PRAGMA integrity_check") == [("ok",)]
    print(f"\nlabel: {in_writes} of {KILLS_EACH} kills landed in a write")
    assert in_writes or not LONG_FORM
