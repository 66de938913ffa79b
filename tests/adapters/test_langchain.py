import asyncio
from importlib.metadata import version

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hermes_mcp import SyncCompactor
from tests.adapters.frameworks import LangChain, read_file
from tests.adapters.jobs import FACT, RULE, ask, count_prefix_changes, list_faults, list_sessions, reads
from tests.adapters.provider import call

THREAD = {"configurable": {"thread_id": "7"}}
IMAGE = {"type": "image", "base64": "iVBOR" + "A" * 40_000, "mime_type": "image/png"}


def send(agent, messages):
    """Return what the model is handed for a history."""
    seen = []

    @wrap_model_call
    def intercept(request, handler):
        seen.extend(request.messages)
        return AIMessage("Done.")

    state = agent.agent(middleware=[agent.adapter, intercept]).invoke({"messages": messages}, THREAD)
    assert list(map(id, state["messages"][:-1])) == list(map(id, messages))
    return seen


def exchange(number, output=None, blocks=(), provider="openai", arguments=None, **fields):
    made = {"id": f"c{number}", "name": "read_file", "args": arguments or {"path": f"{number}.csv"}}
    usage = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
    return [
        AIMessage(
            list(blocks),
            tool_calls=[made],
            usage_metadata=usage,
            response_metadata={"model_provider": provider},
        ),
        ToolMessage(
            output or read_file(f"{number}.csv"),
            tool_call_id=f"c{number}",
            artifact={"row": "unseen"},
            **fields,
        ),
    ]


def history(**newest):
    return [
        HumanMessage(ask("a")),
        *(m for number in range(20) for m in exchange(number)),
        *exchange(20, **newest),
    ]


def test_kept_messages_are_the_callers_own_and_the_state_stays_whole(start):
    messages = [SystemMessage("Answer in French."), *history()]
    system, summary, request, *tail = send(start(LangChain), messages)
    assert (system is messages[0], request is messages[1]) == (True, True)
    assert isinstance(summary, HumanMessage)
    assert summary.text.startswith('<context_summary session="7"')
    assert list(map(id, tail)) == list(map(id, messages[-len(tail) :]))
    assert "No original matches" in SyncCompactor().recall(query="unseen")


def test_an_excerpt_keeps_every_other_field(start):
    messages = history(output=read_file("huge.csv"), status="error", name="read_file")
    excerpt = send(start(LangChain), messages)[-1]
    assert excerpt.text.startswith("[excerpt of read_file(20.csv): failed")
    assert excerpt.model_dump(exclude={"content"}) == messages[-1].model_dump(exclude={"content"})


@pytest.mark.parametrize(
    ("origin", "thought", "stays"),
    [
        ("anthropic", {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, False),
        ("anthropic", {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "c2ln"}}, False),
        (
            "anthropic",
            {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "c2ln"}},
            False,
        ),
        ("google_genai", {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, True),
        ("openai", {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}, True),
    ],
)
def test_only_claudes_thinking_goes_after_an_edit(origin, thought, stays, start):
    text = {"type": "text", "text": "One more.", "id": "msg_1"}
    messages = history(blocks=[thought, text], provider=origin)
    reply = send(start(LangChain), messages)[-2]
    assert reply.content == ([thought, text] if stays else [text])
    assert reply.model_dump(exclude={"content"}) == messages[-2].model_dump(exclude={"content"})


def test_shortened_arguments_reach_the_copy_in_the_content(start):
    copy = {"type": "function_call", "id": "fc_1", "call_id": "c20", "name": "read_file", "arguments": "{…}"}
    messages = history(blocks=[copy], arguments={"content": read_file("huge.csv")})
    reply = send(start(LangChain), messages)[-2]
    assert reply.tool_calls[0]["args"]["content"].startswith("[excerpt of")
    assert reply.content[0]["arguments"].startswith('{"content": "[excerpt of')
    assert reply.content[0]["id"] == "fc_1"


def test_media_count_as_images_and_the_oldest_become_stubs(start):
    audio = {"type": "audio", "base64": "UklG" * 20_000, "mime_type": "audio/wav"}
    assert len(send(start(LangChain), [HumanMessage([ask("a"), audio])])) == 1
    images = [IMAGE | {"id": f"shot{number}"} for number in range(6)]
    content = send(start(LangChain), history(output=["Seven files.", *images, audio]))[-1].content
    assert (content[0], content[-1]) == ("Seven files.", audio)
    assert content[1]["text"].startswith("[pruned image; recall ref:")


def test_a_subagent_has_a_session_of_its_own(start, provider):
    agent = start(LangChain)

    @tool
    def delegate(task: str) -> str:
        """Have a subagent do a task."""
        return (
            create_agent(agent.model(), [read_file], middleware=[agent.adapter])
            .invoke({"messages": task})["messages"][-1]
            .text
        )

    agent.tools.append(delegate)
    search = call("recall", query="checksum")
    provider.scripts["a"] += [*reads("a", 15), call("delegate", task="Do job b."), search]
    provider.scripts["b"] += [*reads("b", 15), search]
    provider.pick_job = lambda request: "a" if RULE in request.text else "b"
    agent.agent(InMemorySaver()).invoke({"messages": ask("a")}, THREAD)

    assert "books/b" in provider.turns["b"][-1].newest
    assert not [turn for turn in provider.turns["b"] if "books/a" in turn.text]
    assert "books/b" not in provider.turns["a"][-1].newest
    assert [name.partition("/")[:2] for name in list_sessions()] == [("7", ""), ("7", "/")]
    SyncCompactor().compress_context(session_id="7/notes", notes="Somebody's own name.")
    SyncCompactor().delete_session("7")
    assert list_sessions() == ["7/notes"]


def test_an_interrupted_run_is_resumed_by_another_agent(start, provider):
    saver = InMemorySaver()

    def build():
        agent = start(LangChain)
        return agent.agent(saver, middleware=[HumanInTheLoopMiddleware({"write_file": True}), agent.adapter])

    provider.scripts["a"] += [
        *reads("a", 15),
        call("write_file", path="x", content="y"),
        call("recall", query="a0.csv"),
    ]
    assert build().invoke({"messages": ask("a")}, THREAD)["__interrupt__"]
    build().invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert FACT in provider.turns["a"][-1].newest
    assert (count_prefix_changes(provider.turns["a"]), list_faults(provider.turns["a"])) == (1, [])


def test_invoke_works_inside_a_running_loop_and_adds_nothing_to_the_state(start, provider):
    async def invoke():
        return start(LangChain).agent().invoke({"messages": ask("a")})

    provider.scripts["a"] += reads("a", 15)
    assert asyncio.run(invoke()).keys() == {"messages"}
    assert "<context_summary" in provider.turns["a"][-1].text


@pytest.mark.skipif(
    version("langchain") == "1.3.0", reason="it passes a reason on as a tool's error, unmarked"
)
def test_the_reason_for_a_rejection_is_the_users_word(start, provider):
    agent, reason = start(LangChain), "Keep it for seven years, legal says so."
    graph = agent.agent(
        InMemorySaver(), middleware=[HumanInTheLoopMiddleware({"write_file": True}), agent.adapter]
    )
    provider.scripts["a"] += [call("write_file", path="payroll.csv", content=""), *reads("a", 30)]
    graph.invoke({"messages": ask("a")}, THREAD)
    graph.invoke(Command(resume={"decisions": [{"type": "reject", "message": reason}]}), THREAD)
    assert reason in agent.compactions[-1].summary.partition("## User's Words")[2].partition("\n## ")[0]


@pytest.mark.parametrize("dialect", LangChain.dialects)
@pytest.mark.parametrize("streaming", [{}, {"streaming": True}])
async def test_the_summarizers_tokens_are_no_events(dialect, streaming, start, provider):
    agent = start(LangChain, dialect)
    provider.scripts["a"] += reads("a", 15)
    graph = create_agent(agent.model(**streaming), agent.tools, middleware=[agent.adapter])
    events = [
        event
        async for event in graph.astream_events({"messages": ask("a")}, {"recursion_limit": 99}, version="v2")
    ]
    assert "".join(e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream") == "Done."
    assert agent.compactions[0].method == "model"


@pytest.mark.parametrize("is_first", [True, False])
def test_an_edit_of_older_messages_on_every_turn_is_warned_of_unless_it_comes_after(
    is_first, start, provider, warnings
):
    @wrap_model_call
    def add_context(request, handler):
        note = HumanMessage(f"Context for turn {len(request.state['messages'])}.")
        return handler(request.override(messages=[note, *request.messages]))

    agent = start(LangChain)
    provider.scripts["a"] += reads("a", 17)
    agent.agent(middleware=[add_context, agent.adapter][:: 1 if is_first else -1]).invoke(
        {"messages": ask("a")}
    )
    assert (
        len(agent.compactions) > 1,
        any("Older messages have changed" in line for line in warnings()),
    ) == (is_first, is_first)


def test_a_tool_that_hides_ours_is_warned_of(start):
    @tool
    def recall(product: str) -> str:
        """Recall a faulty product."""

    with pytest.warns(UserWarning, match="`recall` hides"):
        start(LangChain, tools=[recall]).say(None, ask("a"), "sync")


@pytest.mark.parametrize("is_set", [False, True])
def test_a_limit_on_the_size_of_a_request_applies_only_if_it_was_set(is_set, start, warnings):
    screenshot = IMAGE | {"base64": "A" * 2**20}
    messages = [HumanMessage(ask("a")), *(m for n in range(130) for m in exchange(n, [screenshot]))]
    compactor = SyncCompactor(
        settings={"limits": {"max_request_mb": 128} if is_set else {}, "compaction": {"instant": True}}
    )
    assert (len(send(start(LangChain, compactor=compactor), messages)) == len(messages)) == is_set
    assert any("limits.max_request_mb" in line for line in warnings()) == is_set
