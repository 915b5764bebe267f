"""The manual describes the product as it is."""

import re
import shlex

import click
import pytest
from click.testing import CliRunner

from gradetui.cli import main
from gradetui.model.rubric_file import shipped_rubrics
from scripts.command_reference import PAGE, contexts, page
from tests.support import ROOT, make_session

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])


def commands_in(text):
    """Every whole line that runs gradetui."""
    lines = re.findall(r"^\s*gradetui ([a-z].*)$", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(re.split(r" [|>] ", line)[0], comments=True) for line in lines]


def test_the_command_reference_is_current():
    assert PAGE.read_text("utf-8") == page(), "run `make docs`"


def test_every_command_has_an_example():
    assert [one.command_path for one in contexts() if "Example:" not in one.get_help()] == []


def test_every_command_line_in_the_manual_is_accepted():
    known = {tuple(one.command_path.split()[1:]): one.command for one in contexts()}
    code = [
        block
        for path in PAGES
        for block in re.findall(r"^```\w*\n(.*?)^```", path.read_text("utf-8"), re.S | re.M)
    ]
    lines = commands_in("".join(code))
    assert len(lines) > 80
    for words in lines:
        name = tuple(words[: 2 if words[0] == "import" else 1])
        try:
            known[name].make_context(name[-1], words[len(name) :])
        except click.UsageError as error:
            pytest.fail(f"{shlex.join(words)}: {error.format_message()}")


def test_every_link_leads_somewhere():
    for path in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", path.read_text("utf-8")):
            linked = path.parent / target if target else path
            assert linked.exists(), f"{path.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ]
                assert anchor in slugs, f"{path.name}: {target}#{anchor}"


def test_the_guide_lists_the_shipped_rubrics():
    listed = re.findall(r"^\| `([a-z][a-z-]+)` \|", (ROOT / "docs/guide.md").read_text(), re.M)
    assert sorted(listed) == sorted(shipped_rubrics())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("gradetui cal", "plain,calibrate"),
        ("gradetui status pi", "plain,pilot"),
        ("gradetui gate criteria.yaml pi", "plain,pilot"),
        ("gradetui gate criteria.yaml data/", "file,data/"),
    ],
)
def test_shell_completion(line, offered):
    make_session("pilot", [])
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    result = CliRunner().invoke(main, env={"_GRADETUI_COMPLETE": "bash_complete", **words})
    assert result.stdout == f"{offered}\n"
