"""The store against a model: a file is a set of events, and each person's latest one stands."""

import shutil
import tempfile
import time
from pathlib import Path

import time_machine
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.rubric_update import update_rubric
from gradetui.labelling.grading import Grading, Resolving
from gradetui.labelling.packs.merging import merge
from gradetui.labelling.packs.sending import pack
from gradetui.labelling.selection import rubric_sources
from gradetui.store.connect import open_session
from tests.durability.kills import KILLS
from tests.labelling.scenes import answers, contents, history, sql
from tests.support import RUBRIC, make_session, numbered_items

REVIEWS = 2
RESOLVER = ""
names = st.sampled_from(["Ana", " ana", "Ben", "Cy"])
labels = st.sampled_from(["pass", "fail", "unsure"])
picks = st.integers(0, 5)
with_packs = precondition(lambda self: self.packs)


def standing(events):
    latest = {(content, who): label for _, content, who, label in sorted(events)}
    return {key: label for key, label in latest.items() if label}


class Team(RuleBasedStateMachine):
    """Every step opens its file and closes it again."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
        (self.folder / "sessions").mkdir()  # a project of its own, as labels are shared in one
        self.session = make_session(self.folder / "s.db", numbered_items(4), reviews=REVIEWS)
        self.order = contents(self.session)
        self.events = {self.session: set()}
        self.packs = {}
        self.travel = time_machine.travel(time.time(), tick=False)
        self.clock = self.travel.start()

    def teardown(self):
        self.travel.stop()
        shutil.rmtree(self.folder)

    def votes(self, content):
        found = standing(self.events[self.session]).items()
        return {who: label for (card, who), label in found if card == content}

    def wanted(self, content):
        votes = self.votes(content)
        return 0 if RESOLVER in votes else max(0, REVIEWS - len(votes))

    def is_split(self, content):
        given = list(self.votes(content).values())
        is_open = given and RESOLVER not in self.votes(content)
        return is_open and given.count("pass") == given.count("fail")

    def act(self, file, sitting, who, label):
        """Answer the next card, or with no label undo. Returns the content, if there was any."""
        self.clock.shift(1)
        with open_session(file) as session:
            grading = sitting(rubric_sources([session]))
            round = grading.round
            round.deal()
            card = round.card if label else round.undo() and round.card
            if card and label:
                round.answer(label, "why")
            grading.close()
        if card:
            self.events[file].add((time.time(), card.content_hash, who, label))
        return card.content_hash if card else None

    def new_pack(self, reviewer, events):
        file = self.folder / f"{len(self.packs)}.db"
        self.packs[file], self.events[file] = reviewer, set(events)
        return file

    def pick(self, number):
        return list(self.packs)[number % len(self.packs)]

    @initialize(first=labels, second=labels)
    def two_people_have_begun(self, first, second):
        self.label("Ana", first)
        self.label("Ben", second)

    @rule(name=names, label=labels)
    def label(self, name, label):
        who = name.strip().lower()
        needed = [card for card in self.order if self.wanted(card) and who not in self.votes(card)]
        given = self.act(self.session, lambda cards: Grading(cards, name), who, label)
        assert given in (needed[: None if self.packs else 1] or [None])

    @rule(name=names)
    def undo(self, name):
        who = name.strip().lower()
        own = [card for card in self.order if who in self.votes(card)]
        undone = self.act(self.session, lambda cards: Grading(cards, name), who, None)
        assert undone in (own or [None])

    @rule(name=names, label=st.sampled_from(["pass", "fail", None]))
    def resolve(self, name, label):
        split = next(filter(self.is_split, self.order), None)
        given = self.act(self.session, lambda cards: Resolving(cards, name), RESOLVER, label)
        assert label is None or given == split

    @rule(name=names, count=st.integers(1, 4))
    def pack(self, name, count):
        who = name.strip().lower()
        if unanswered := [card for card in self.order if who not in self.votes(card)]:
            packed = contents(pack(self.session, name, self.new_pack(who, []), count=count).path)
            assert packed == [card for card in unanswered if card in packed][:count] != []

    @with_packs
    @rule(number=picks, given=st.lists(st.none() | labels, min_size=1, max_size=3))
    def grade_a_pack(self, number, given):
        file = self.pick(number)
        for label in given:
            self.act(file, Grading, self.packs[file], label)
        assert answers(file) == standing(self.events[file])

    @with_packs
    @rule(number=picks)
    def copy_a_pack(self, number):
        file = self.pick(number)
        shutil.copy(file, self.new_pack(self.packs[file], self.events[file]))

    @with_packs
    @rule(numbers=st.lists(picks, min_size=1, max_size=3))
    def merge(self, numbers):
        files, before = list(map(self.pick, numbers)), len(self.events[self.session])
        try:
            merged = merge(self.session, *files).packs
        except InputError:  # copies of a pack that differ: say that each is its reviewer's own
            merged = [
                merge(self.session, file, reviewer=self.packs[file]).packs[0] for file in files
            ]
        self.events[self.session].update(*(self.events[file] for file in files))
        added = len(self.events[self.session]) - before
        assert sum(one.new_events for one in merged) == added

    @rule()
    def reword_and_go_back(self):
        update_rubric(self.session, replace(RUBRIC, question="Is it kind?"), reword=True)
        update_rubric(self.session, RUBRIC)

    @invariant()
    def the_file_is_the_model(self):
        events = self.events[self.session]
        assert answers(self.session) == standing(events)
        assert len(history(self.session)) == len(events)
        wanted = dict(sql(self.session, "SELECT content_hash, wanted FROM cards WHERE rubric = 1"))
        assert wanted == {card: self.wanted(card) for card in self.order}


TestTeam = Team.TestCase
TestTeam.settings = settings(max_examples=max(10, KILLS // 2), stateful_step_count=25)
