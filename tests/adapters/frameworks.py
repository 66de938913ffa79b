"""Each real framework behind one face, set up as its users would, with a real client of the provider.

A thread's history is kept in a file in `folder`, so a second instance on that folder is a restart.
"""

import asyncio

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from hermes_mcp.adapters.langchain import HermesMiddleware
from hermes_mcp.adapters.openai_agents import HermesRunner
from hermes_mcp.adapters.pydantic_ai import HermesCompaction

agents.set_tracing_disabled(True)  # or the SDK would send traces to OpenAI

SYSTEM = "You are a careful auditor of ledgers."


def read_file(path: str) -> str:
    """Read a file."""
    lines = 4_000 if "huge" in path else 40
    checksum = sum(map(ord, path)) * 7_919
    return "\n".join(
        [f"{path} has the checksum ck{checksum}", *(f"row {n} of {path} balances" for n in range(lines))]
    )


def write_file(path: str, content: str) -> str:
    """Write a file."""
    return f"Wrote {path}."


class Framework:
    def __init__(self, provider, dialect, folder, *, system=SYSTEM, tools=(read_file, write_file), **options):
        self.url, self.dialect, self.folder = provider.url, dialect, folder
        self.system, self.tools, self.compactions = system, list(tools), []
        self.adapter = self.adapter_class(**{"on_compaction": self.compactions.append, **options})

    def say(self, thread, text, mode="async"):
        """Run one turn, and return all the text that the user gets."""
        if mode == "sync":
            return self.run_sync(thread, text)
        return asyncio.run(self.stream(thread, text) if mode == "stream" else self.run(thread, text))


class LangChain(Framework):
    adapter_class, dialects = HermesMiddleware, ("openai", "anthropic", "responses")

    def model(self, name="scripted", **more):
        if self.dialect == "anthropic":
            return ChatAnthropic(model="claude-sonnet-5", base_url=self.url, api_key="dummy", **more)
        return ChatOpenAI(
            model=name,
            base_url=f"{self.url}/v1",
            api_key="dummy",
            use_responses_api=self.dialect == "responses",
            **more,
        )

    def agent(self, saver=None, **more):
        more = {"middleware": [self.adapter], "system_prompt": self.system, "checkpointer": saver, **more}
        return create_agent(self.model(), self.tools, **more)

    def _start(self, saver, thread, text):
        config = {"configurable": {"thread_id": thread}} if thread else {}
        return self.agent(saver if thread else None), {"messages": [("user", text)]}, config

    def run_sync(self, thread, text):
        with SqliteSaver.from_conn_string(str(self.folder / "checkpoints.db")) as saver:
            agent, *arguments = self._start(saver, thread, text)
            return agent.invoke(*arguments)["messages"][-1].text

    async def run(self, thread, text):
        async with AsyncSqliteSaver.from_conn_string(str(self.folder / f"{thread}.db")) as saver:
            agent, *arguments = self._start(saver, thread, text)
            return (await agent.ainvoke(*arguments))["messages"][-1].text

    async def stream(self, thread, text):
        async with AsyncSqliteSaver.from_conn_string(str(self.folder / f"{thread}.db")) as saver:
            agent, *arguments = self._start(saver, thread, text)
            chunks = [chunk async for chunk, _ in agent.astream(*arguments, stream_mode="messages")]
        return "".join(chunk.text for chunk in chunks if isinstance(chunk, AIMessage))


class AgentsSdk(Framework):
    adapter_class, dialects = HermesRunner, ("responses", "openai")

    def model(self, name="scripted"):
        kind = (
            agents.OpenAIResponsesModel if self.dialect == "responses" else agents.OpenAIChatCompletionsModel
        )
        return kind(name, openai.AsyncOpenAI(base_url=f"{self.url}/v1", api_key="dummy"))

    def agent(self, name="Auditor", **more):
        tools = list(map(agents.function_tool, self.tools))
        return agents.Agent(
            **{"name": name, "instructions": self.system, "model": self.model(), "tools": tools, **more}
        )

    def _start(self, run, thread, text):
        session = agents.SQLiteSession(thread, self.folder / "sessions.db") if thread else None
        return run(self.agent(), text, session=session, max_turns=200)

    def run_sync(self, thread, text):
        return self._start(self.adapter.run_sync, thread, text).final_output

    async def run(self, thread, text):
        return (await self._start(self.adapter.run, thread, text)).final_output

    async def stream(self, thread, text):
        events = [
            event async for event in self._start(self.adapter.run_streamed, thread, text).stream_events()
        ]
        raw = [event.data for event in events if event.type == "raw_response_event"]
        return "".join(event.delta for event in raw if event.type == "response.output_text.delta")


class PydanticAi(Framework):
    adapter_class, dialects = HermesCompaction, ("anthropic", "responses", "openai")

    def model(self, name="scripted"):
        if self.dialect == "anthropic":
            return AnthropicModel(
                "claude-sonnet-5", provider=AnthropicProvider(base_url=self.url, api_key="dummy")
            )
        kind = OpenAIResponsesModel if self.dialect == "responses" else OpenAIChatModel
        return kind(name, provider=OpenAIProvider(base_url=f"{self.url}/v1", api_key="dummy"))

    def agent(self, **more):
        more = {"instructions": self.system, "tools": self.tools, "capabilities": [self.adapter], **more}
        return pydantic_ai.Agent(self.model(), **more)

    def _load(self, thread):
        unlimited, path = pydantic_ai.UsageLimits(request_limit=None), self.folder / f"{thread}.json"
        if thread and path.exists():  # the history names its conversation
            return {
                "message_history": ModelMessagesTypeAdapter.validate_json(path.read_bytes()),
                "usage_limits": unlimited,
            }
        return {"conversation_id": thread, "usage_limits": unlimited}

    def _save(self, thread, result):
        (self.folder / f"{thread}.json").write_bytes(result.all_messages_json())
        return result.output

    def run_sync(self, thread, text):
        return self._save(thread, self.agent().run_sync(text, **self._load(thread)))

    async def run(self, thread, text):
        return self._save(thread, await self.agent().run(text, **self._load(thread)))

    async def stream(self, thread, text):
        shown = []

        async def show(context, events):
            async for event in events:
                if isinstance(event, pydantic_ai.PartEndEvent) and event.part.part_kind == "text":
                    shown.append(event.part.content)

        self._save(thread, await self.agent().run(text, event_stream_handler=show, **self._load(thread)))
        return "".join(shown)


FRAMEWORKS = (LangChain, AgentsSdk, PydanticAi)
