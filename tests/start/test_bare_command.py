"""`gradetui` with no command."""

from gradetui.cli import COMMANDS
from tests.support import make_session, numbered_items, run


def test_without_a_terminal_it_lists_every_command():
    shown = run().stdout
    assert all(f"  {name} " in shown for section in COMMANDS.values() for name in section)
    assert "Next:" not in shown


def test_in_a_terminal_with_no_session_it_says_how_to_start(monkeypatch):
    monkeypatch.setattr("gradetui.cli.has_terminal", lambda: True)
    shown = run().stdout
    assert "There are no sessions in this folder yet." in shown
    assert shown.endswith("Next: gradetui demo\n")


def test_it_runs_the_command_chosen_at_home_and_comes_back(monkeypatch):
    make_session("s", numbered_items(3))
    choices = iter([["status", "s"], None])
    monkeypatch.setattr("gradetui.cli.has_terminal", lambda: True)
    monkeypatch.setattr("gradetui.status.home_screen.run_app", lambda app: next(choices))
    assert "3 items" in run().stdout
    assert next(choices, "both were asked for") == "both were asked for"
