"""Any sequence of ordinary steps, from any folder: one answer, and no no that turns into a yes."""

import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from gradetui.cli import main

QUESTION = "Is the answer right?"
CRITERIA = "criteria: [{id: A, rubric: rubrics/r.yaml, judge: j, threshold: 0.5}]\n"
ANSWERS = ("--map", "label=human", "--map", "verdict=judge", "--judge", "j", "--model", "m")
PICK = st.integers(0, 9)


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.items, self.copies = self.root, 0, 0
        self.files = {}  # the file that each session was made from
        self.counts = False
        self.is_refused = False  # no decision can certify it until good labels come
        for name in ("rubrics", "sessions/old", "notes"):
            (self.root / name).mkdir(parents=True)
        self.rubric, self.criteria = self.root / "rubrics/r.yaml", self.root / "criteria.yaml"
        self.rubric.write_text(f"id: r\nquestion: {QUESTION}\n")
        self.criteria.write_text(CRITERIA)
        self.must("approve", self.criteria, "--by", "scripted")
        self.run_session = self.root / "sessions/run.db"
        unlabelled = self.write_rows(10, misses=0, labelled=False)
        self.must("new", self.run_session, unlabelled, "--rubric", self.rubric, *ANSWERS[2:])

    def teardown(self):
        shutil.rmtree(self.root)

    def run(self, *words):
        with chdir(self.folder):
            result = CliRunner().invoke(main, list(map(str, words)))
        assert result.exit_code in (0, 1, 2, 3), result.output
        return result

    def must(self, *words):
        result = self.run(*words)
        assert result.exit_code == 0, result.output
        return result

    def write_rows(self, count, misses, labelled=True):
        rows = []
        for n in range(self.items, self.items + count):
            human = "pass" if n % 4 else "fail"
            wrong = n - self.items < misses
            judge = {"pass": "fail", "fail": "pass"}[human] if wrong else human
            row = {"id": f"i{n}", "input": f"Q{n}", "output": f"Dear user,\nA{n}", "judge": judge}
            rows.append(json.dumps(row | ({"human": human} if labelled else {})))
        self.items += count
        path = self.root / f"rows-{self.items}.jsonl"
        path.write_text("\n".join(rows))
        return path

    def pick(self, number):
        return list(self.files)[number % len(self.files)]

    def another_path(self, folder="sessions"):
        self.copies += 1
        return self.root / folder / f"s{self.copies}.db"

    def new_session(self, rows):
        path = self.another_path()
        self.must("new", path, rows, "--rubric", self.rubric, *ANSWERS)
        self.files[path] = rows
        return path

    def answer(self):
        """Whether the judge counts, which every command must agree on."""
        [judge] = json.loads(self.must("status", self.run_session, "--json").stdout)["rubrics"][0][
            "judges"
        ]
        [reviewed] = json.loads(self.must("review", self.run_session, "--json").stdout)["judges"]
        verified = self.run("verify", self.root / "calibrations/r.j.json").exit_code == 0
        opens = self.run("gate", self.criteria, self.run_session).exit_code == 0
        assert judge["counts"] == (reviewed["outcome"] == "certified") == verified == opens
        return opens

    def never_a_new_yes(self):
        before, self.counts = self.counts, self.answer()
        assert self.counts <= before

    def nothing_changes(self):
        assert self.answer() == self.counts

    @initialize(misses=st.sampled_from([0, 4, 12]))
    def first_calibration(self, misses):
        self.run("calibrate", self.new_session(self.write_rows(60, misses)))
        self.counts = self.answer()
        self.is_refused = not self.counts
        assert self.counts == (misses < 12)

    @rule(number=PICK, misses=st.sampled_from([0, 20]))
    def import_more(self, number, misses):
        session = self.pick(number)
        self.must("import", "items", session, self.write_rows(40, misses), *ANSWERS)
        if misses:
            self.never_a_new_yes()
        else:
            self.counts, self.is_refused = self.answer(), False

    @rule(number=PICK, pooled=st.booleans())
    def calibrate(self, number, pooled):
        code = self.run("calibrate", *(self.files if pooled else [self.pick(number)])).exit_code
        self.counts = self.answer()
        assert not (self.is_refused and self.counts)
        assert self.counts if code == 0 else not (code == 1 and self.counts)
        self.is_refused |= pooled and code == 1

    @rule(number=PICK)
    def import_again(self, number):
        session = self.pick(number)
        self.must("import", "items", session, self.files[session], *ANSWERS)
        self.nothing_changes()

    @rule(number=PICK)
    def remake_with_windows_line_ends(self, number):
        rows = self.files[self.pick(number)]
        twin = rows.with_name(f"crlf-{rows.name}")
        twin.write_text(rows.read_text().replace(",\\n", ",\\r\\n"))
        self.new_session(twin)
        self.nothing_changes()

    @rule(number=PICK, keep=st.booleans())
    def copy_or_move(self, number, keep):
        session, target = self.pick(number), self.another_path("sessions/old")
        (shutil.copy if keep else shutil.move)(session, target)
        self.files[target] = self.files[session] if keep else self.files.pop(session)
        self.nothing_changes()

    @rule(number=PICK)
    def open_labels(self, number):
        self.must("review", self.pick(number), "--open", 30)
        self.never_a_new_yes()

    @rule()
    def respace_the_rubric(self):
        text = self.rubric.read_text().replace("Is ", "Is  ")
        self.rubric.write_bytes(f"# tidied\n{text}".replace("\n", "\r\n").encode())
        self.nothing_changes()

    @precondition(lambda self: "min_labels" not in self.rubric.read_text())
    @rule()
    def ask_for_more(self):
        self.rubric.write_text(self.rubric.read_text() + "calibration: {min_labels: 80}\n")
        self.must("approve", self.criteria, "--by", "scripted")
        self.never_a_new_yes()
        for session in [*self.files, self.run_session]:
            self.must("import", "rubric", session, self.rubric)
        self.never_a_new_yes()

    @rule(folder=st.sampled_from([".", "sessions", "notes", ".."]))
    def change_folder(self, folder):
        self.folder = self.root / folder
        self.nothing_changes()


TestProject = Project.TestCase
TestProject.settings = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)) // 10,
    stateful_step_count=12,
    phases=[Phase.generate],
)
