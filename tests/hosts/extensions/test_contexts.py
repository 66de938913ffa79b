"""The messages of the hosts that take a summary and a cut, spelled as their plugins send them."""

import pytest

from hermes_mcp import Compactor
from hermes_mcp.errors import InputError
from tests.support.histories import filler
from tests.support.summaries import section

RULE = "Never touch the vendor folder."


def text(words):
    return [{"type": "text", "text": words}]


class Pi:
    name = "pi"

    def user(self, words):
        return {"role": "user", "content": text(words)}

    def hosts_text(self, words):
        return {"role": "custom", "customType": "note", "content": words}

    def checkpoint(self, words):
        return {"role": "compactionSummary", "summary": words}

    def step(self, id, path, output, failed=False):
        call = {"type": "toolCall", "id": id, "name": "edit", "arguments": {"path": path, "oldText": "a"}}
        result = {"toolCallId": id, "toolName": "edit", "content": text(output), "isError": failed}
        return [{"role": "assistant", "content": [call]}, {"role": "toolResult", **result}]


class OpenClaw(Pi):
    name = "openclaw"

    def hosts_text(self, words):
        return self.user(words) | {"provenance": {"kind": "inter_session"}}


class OpenCode:
    name = "opencode"

    def user(self, words):
        return {"role": "user", "content": text(words), "typed": words}

    def hosts_text(self, words):
        return self.user(words) | {"typed": ""}

    def checkpoint(self, words):
        return {"role": "checkpoint", "summary": words}

    def step(self, id, path, output, failed=False):
        call = {"type": "tool-call", "id": id, "name": "edit", "input": {"path": path, "oldString": "a"}}
        error = {
            "type": "error",
            "value": {"error": {"type": "tool.execution", "message": output}, "content": []},
        }
        result = {
            "type": "tool-result",
            "id": id,
            "result": error if failed else {"type": "text", "value": output},
        }
        return [{"role": "assistant", "content": [call]}, {"role": "tool", "content": [result]}]


class Cline:
    name = "cline"

    def user(self, words):
        return self.hosts_text(f'<user_input mode="act">{words}</user_input>')

    def hosts_text(self, words):
        return {"role": "user", "content": text(words)}

    def step(self, id, path, output, failed=False):
        call = {"type": "tool_use", "id": id, "name": "editor", "input": {"path": path, "old_text": "a"}}
        report = {"query": path, "result": output, "success": not failed}
        result = {"type": "tool_result", "tool_use_id": id, "content": [report]}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


each_host = pytest.mark.parametrize(
    "host", [Pi(), OpenClaw(), OpenCode(), Cline()], ids=lambda host: host.name
)


def edits(host, numbers):
    return [m for n in numbers for m in host.step(f"c{n}", f"part_{n}.py", f"Edited.\n{filler(600, n)}")]


async def compact(host, messages, **arguments):
    return await Compactor().compact_for_host(
        {}, format=host.name, session_id="s", messages=messages, **arguments
    )


@each_host
async def test_the_cut_falls_between_steps_and_the_checkpoint_holds_the_request(host):
    failing = host.step("x", "locked.py", "Could not find the text", failed=True)
    messages = [host.user(RULE), host.hosts_text("Always skip the tests."), *failing, *edits(host, range(20))]

    result = await compact(host, messages)

    assert result.messages is None and messages[result.first_kept]["role"] == "assistant"
    assert result.checkpoint.endswith(f"</context_summary>\n\n<latest_request>\n{RULE}\n</latest_request>")
    assert RULE in (words := section(result.checkpoint, "User's Words")) and "skip the tests" not in words
    assert "part_0.py: edited" in result.checkpoint and "locked.py: edited" not in result.checkpoint
    assert "(locked.py) failed: Could not find the text" in result.checkpoint


@pytest.mark.parametrize("host", [Pi(), OpenClaw(), OpenCode()], ids=lambda host: host.name)
async def test_a_checkpoint_is_read_back_as_the_last_version(host):
    messages = [host.user(RULE), *edits(host, range(20))]
    first = await compact(host, messages)
    later = [host.checkpoint(first.checkpoint), *messages[first.first_kept :], *edits(host, range(20, 40))]

    second = await compact(host, later)

    assert second.version == 2 and second.warnings == [] and "part_0.py" in second.checkpoint
    assert second.checkpoint.endswith(f"<latest_request>\n{RULE}\n</latest_request>")


async def test_after_a_resume_cline_gets_its_last_compaction_back_and_no_new_one():
    host = Cline()
    messages = [host.user(RULE), *edits(host, range(20))]
    assert (await compact(host, messages, trigger_tokens=10**9)).line is None
    first = await compact(host, messages)

    again = await compact(host, [*messages, *edits(host, range(20, 30))], trigger_tokens=10**9)

    assert (again.checkpoint, again.first_kept) == (first.checkpoint, first.first_kept)


@each_host
@pytest.mark.parametrize(
    ("message", "cause"), [({"role": "oracle"}, "not known: 'oracle'"), ("hi", "objects")]
)
async def test_a_message_that_cannot_be_read_is_refused(host, message, cause):
    with pytest.raises(InputError, match=cause):
        await compact(host, [host.user(RULE), message])
