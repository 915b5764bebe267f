import pytest


@pytest.fixture
def screen(monkeypatch):
    """Stands in for the grading screen. `screen.answer` gives each label, or None to leave."""

    class Screen:
        answer = None

        def __init__(self):
            self.seen = []

        def run(self, grading):
            self.round = round = grading.round
            round.deal()
            while round.card and (label := self.answer(round.card.shown)):
                self.seen.append(round.card)
                round.answer(label, "a reason" if round.queue == "resolve" else "")
            return grading.close()

    stand_in = Screen()
    monkeypatch.setattr("gradetui.labelling.commands.require_terminal", lambda instead: None)
    monkeypatch.setattr("gradetui.labelling.screens.run_grading", stand_in.run)
    return stand_in
