from dataclasses import replace

import pytest
from agents import ModelSettings, RunConfig, RunHooks, Runner, RunState, SQLiteSession, function_tool, handoff

from hermes_mcp.adapters.openai_agents import with_hermes_tools
from tests.adapters.frameworks import AgentsSdk, write_file
from tests.adapters.jobs import FACT, RULE, ask, count_prefix_changes, list_faults, list_sessions, reads
from tests.adapters.provider import call

SEARCH = call("recall", query="checksum of a0.csv")


async def test_a_given_filter_runs_first_and_kept_items_are_its_own(start, provider):
    filtered, sent = [], []

    async def add_a_note(data):
        filtered[:] = data.model_data.input
        return replace(data.model_data, instructions="Be brief.")

    class Watch(RunHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            sent[:] = input_items

    sdk, session = start(AgentsSdk), SQLiteSession("thread")
    agent = sdk.agent(model_settings=ModelSettings(store=False, tool_choice="auto"))
    provider.scripts["a"] += reads("a", 15)
    config = RunConfig(call_model_input_filter=add_a_note)
    await sdk.adapter.run(agent, ask("a"), session=session, max_turns=99, run_config=config, hooks=Watch())

    assert provider.turns["a"][-1].body["instructions"] == "Be brief."
    assert len(sent) < len(filtered) < len(await session.get_items())
    assert set(map(id, sent[1:])) < set(map(id, filtered))
    assert (len(agent.tools), config.call_model_input_filter) == (2, add_a_note)
    [asked] = provider.summary_requests
    assert (asked.body["store"], "tool_choice" in asked.body) == (False, False)


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff], ids=["agent", "handoff"])
async def test_an_agent_that_is_handed_to_can_recall(wrap, start, provider):
    sdk = start(AgentsSdk)
    first, second = sdk.agent("First"), sdk.agent("Second")
    first.handoffs, second.handoffs = [wrap(second)], [wrap(first)]
    provider.scripts["a"] += [
        *reads("a", 15),
        call("transfer_to_second"),
        SEARCH,
        call("transfer_to_first"),
        SEARCH,
    ]
    result = await sdk.adapter.run(first, ask("a"), max_turns=99, run_config={"group_id": "thread"})

    assert [FACT in provider.turns["a"][at].newest for at in (-3, -1)] == [True, True]
    assert with_hermes_tools(result.last_agent) is result.last_agent
    assert list_sessions() == ["thread"]


async def test_an_agent_that_is_a_tool_has_a_session_of_its_own(start, provider):
    sdk = start(AgentsSdk)
    helper = with_hermes_tools(sdk.agent("Helper")).as_tool("delegate", "Do a task.", max_turns=99)
    agent = sdk.agent()
    agent.tools.append(helper)
    provider.scripts["a"] += [*reads("a", 15), call("delegate", input="Do job b."), SEARCH]
    provider.scripts["b"] += [*reads("b", 15), call("recall", query="checksum")]
    provider.pick_job = lambda request: "a" if RULE in request.text else "b"
    await sdk.adapter.run(agent, ask("a"), session=SQLiteSession("thread"), max_turns=99)

    assert "<context_summary" in provider.turns["b"][-1].text
    assert "books/b" in provider.turns["b"][-1].newest
    assert not [turn for turn in provider.turns["b"] if "books/a" in turn.text]
    assert FACT in provider.turns["a"][-1].newest


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff], ids=["agent", "handoff"])
async def test_a_saved_run_state_is_resumed_by_another_runner(wrap, start, provider):
    def build():
        sdk = start(AgentsSdk)
        writer = sdk.agent("Writer")
        writer.tools[1] = function_tool(write_file, needs_approval=True)
        return sdk.adapter, sdk.agent(handoffs=[wrap(writer)])

    session = SQLiteSession("thread")
    provider.scripts["a"] += [
        *reads("a", 15),
        call("transfer_to_writer"),
        call("write_file", path="x", content="y"),
        SEARCH,
    ]
    runner, agent = build()
    saved = (await runner.run(agent, ask("a"), session=session, max_turns=99)).to_state().to_json()
    runner, agent = build()
    state = await RunState.from_json(with_hermes_tools(agent), saved)
    state.approve(state.get_interruptions()[0])
    await runner.run(agent, state, session=session)

    turns = provider.turns["a"]
    assert FACT in turns[-1].newest
    assert (count_prefix_changes(turns[-3:]), list_faults(turns), list_sessions()) == (0, [], ["thread"])


async def test_a_history_that_the_provider_holds_is_left_alone(start, provider, warnings):
    sdk = start(AgentsSdk)
    await sdk.adapter.run(sdk.agent(), ask("a"), previous_response_id="resp_0")
    assert "recall" not in provider.turns["a"][0].tools
    assert "`previous_response_id`" in warnings()[0]


async def test_the_tools_claim_nothing_under_another_runner(start, provider):
    provider.scripts["a"] += [SEARCH, call("compress_context")]
    await Runner.run(with_hermes_tools(start(AgentsSdk).agent()), ask("a"))
    assert ["not compacted" in turn.newest for turn in provider.turns["a"]] == [False, True, True]
