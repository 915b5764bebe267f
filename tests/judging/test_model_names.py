import pytest

from gradetui.model.verdicts import same_model


@pytest.mark.parametrize(
    "spelling",
    [
        "anthropic/claude-opus-5.5",
        "Claude Opus 5.5",
        "claude_opus_5_5",
        "claude.opus.5.5",
        "ClaudeOpus5.5",
        "claude–opus–5.5",
        "global.anthropic.claude-opus-5-5-v1",
        "us-gov.anthropic.claude-opus-5-5-20261101-v1:0",
        "claude_opus_5_5_2026_11_01",
        "publishers/anthropic/models/claude-opus-5-5@latest",
    ],
)
def test_a_model_is_the_same_however_it_is_spelled(spelling):
    assert same_model(spelling, "claude-opus-5-5") and same_model("claude-opus-5-5", spelling)
    assert not same_model(spelling, "claude-opus-5-6")


@pytest.mark.parametrize(
    ("first", "second"),
    [("gpt-4.1", "gpt-4.1-mini"), ("deepseek-v3", "deepseek"), ("pay-1-v1", "pay-1-v2")],
)
def test_a_version_or_a_size_makes_another_model(first, second):
    assert not same_model(first, second)
