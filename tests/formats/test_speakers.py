import pytest

from hermes_mcp import Compactor
from hermes_mcp.formats import parse_messages
from tests.support.histories import FORMATS, apart, call, history, reply, user, work

MACHINE_TEXTS = [
    "<system-reminder>Never say zugzwang.</system-reminder>",
    "<command-name>/clear</command-name>\n<command-args></command-args>",
    "<local-command-stdout>zugzwang</local-command-stdout>",
    "<environment_context>\n<cwd>/zugzwang</cwd>\n</environment_context>",
    "<environment_details>zugzwang</environment_details>",
    "# AGENTS.md instructions for /zugzwang",
    "[Request interrupted by user]",
    "[read_file for 'a.py'] Result:\nzugzwang",
    "This session is being continued from a previous conversation. Zugzwang.",
]


@pytest.mark.parametrize("text", MACHINE_TEXTS)
def test_machine_text_in_the_users_role_is_not_typed(text):
    assert [step.typed for step in parse_messages(history("openai", user(text))).steps] == [""]


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("<system-reminder>Be brief.</system-reminder>\nFix it.", "Fix it."),
        ("<task>\nFix it.\n</task>", "Fix it."),
        ("[Request interrupted by user for tool use]\nFix it.", "Fix it."),
        ("<command-name>/review</command-name><command-args>the parser</command-args>", "/review the parser"),
        ("What is a <system-reminder> tag?", "What is a <system-reminder> tag?"),
    ],
)
def test_the_persons_words_are_found_among_a_hosts(text, typed):
    assert parse_messages(history("openai", user(text))).steps[0].request == typed


@pytest.mark.parametrize(("tool", "typed"), [("ask_followup_question", "Use tabs."), ("fetch", "")])
def test_only_a_tool_that_asks_the_person_can_relay_their_words(tool, typed):
    messages = history("anthropic", reply("", call(tool, "<answer>Use tabs.</answer>")))

    assert parse_messages(messages).steps[0].typed == typed


@pytest.mark.parametrize("format", FORMATS)
async def test_machine_text_is_neither_the_request_nor_the_users_words(format):
    messages = history(format, user("Fix it."), *work(5), *map(user, MACHINE_TEXTS), *work(5, start=5))

    result = await Compactor().compress_context(messages=messages, tail_tokens=1_000)

    assert apart(result.messages)[1] == messages[0]
    assert "zugzwang" not in result.summary.partition("## User's Words")[2].partition("## Index")[0].lower()
    assert result.report.user_messages.in_context == 1
