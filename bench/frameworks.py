"""The LangChain adapter against LangChain's own summarization middleware, on the same replayed runs.

python -m bench.frameworks FOLDER
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, SummarizationMiddleware, after_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from bench.conversations import Message, Stretch, load_folder
from bench.needed_later import Cut, count_tokens, facts_in, find_cuts, missing, text_tokens
from bench.product import scratch_compactor
from bench.tables import percent, table
from hermes_mcp import Compactor
from hermes_mcp.adapters.langchain import HermesMiddleware

TRIGGER_TOKENS = 30_000
SUMMARY_TOKENS = 1_500

Build = Callable[[BaseChatModel, Compactor, int], list[AgentMiddleware[Any, Any]]]
CONTENDERS: dict[str, Build] = {
    "HermesMiddleware": lambda model, compactor, trigger: [
        HermesMiddleware(trigger_tokens=trigger, compactor=compactor, model=model)
    ],
    "HermesMiddleware, no model": lambda _, compactor, trigger: [
        HermesMiddleware(trigger_tokens=trigger, compactor=compactor)
    ],
    "HermesMiddleware, `tail_tokens=5000`": lambda model, compactor, trigger: [
        HermesMiddleware(trigger_tokens=trigger, tail_tokens=5_000, compactor=compactor, model=model)
    ],
    "SummarizationMiddleware": lambda model, _, trigger: [
        SummarizationMiddleware(model, trigger=("tokens", trigger))
    ],
    "SummarizationMiddleware, `trim_tokens_to_summarize=None`": lambda model, _, trigger: [
        SummarizationMiddleware(model, trigger=("tokens", trigger), trim_tokens_to_summarize=None)
    ],
    "No compaction": lambda *_: [],
}


class Model(BaseChatModel):
    """Answers by a function of the request and of the tokens of the tools' definitions."""

    answer: Callable[[list[BaseMessage], int], BaseMessage]
    tool_tokens: int = 0

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> "Model":
        definitions = json.dumps([convert_to_openai_tool(tool) for tool in tools])
        return Model(answer=self.answer, tool_tokens=text_tokens(definitions))

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.answer(messages, self.tool_tokens))])


@dataclass
class Figures:
    requests: list[int] = field(default_factory=list)
    """The tokens of each of the agent's."""
    summarizer_tokens: int = 0
    prefix_changes: int = 0
    retention: list[float] = field(default_factory=list)


def list_newest_names(shown: str) -> str:
    """Stand in for a summarizer that spends its whole reply on what is scored: the newest exact names."""
    names: dict[str, None] = {}
    room = SUMMARY_TOKENS
    for name in (name for line in reversed(shown.split("\n")) for name in sorted(facts_in(line))):
        if name not in names and (room := room - text_tokens(name) - 1) > 0:
            names[name] = None
    rows = [" ".join(list(names)[start : start + 10]) for start in range(0, len(names), 10)]
    return "## Goal\n- Go on.\n## Next Steps\nNone.\n## Critical Context\n" + "\n".join(
        f"- {row}" for row in rows
    )


@after_model(can_jump_to=["end"])
def _leave_tools_to_the_record(*_: Any) -> dict[str, str]:
    return {"jump_to": "end"}


def replay(stretch: Stretch, cuts: Sequence[Cut], build: Build, trigger: int, figures: Figures) -> None:
    """Make each of the conversation's model calls through an agent, which gets the recorded reply."""
    recorded, previous = _to_langchain(stretch.messages), []
    cut_at = {len(cut.messages): cut for cut in cuts}

    def reply(request: list[BaseMessage], tool_tokens: int) -> BaseMessage:
        sent = convert_to_openai_messages(request)
        figures.requests.append(count_tokens(sent) + tool_tokens)
        figures.prefix_changes += sent[: len(previous)] != previous
        previous[:] = sent
        if cut := cut_at.get(position):
            figures.retention.append(1 - len(missing(cut, sent)) / len(cut.needed))
        return recorded[position]

    def summarize(request: list[BaseMessage], _: int) -> BaseMessage:
        summary = list_newest_names(request[-1].text)
        figures.summarizer_tokens += sum(text_tokens(message.text) for message in request) + text_tokens(
            summary
        )
        return AIMessage(summary)

    with scratch_compactor() as (compactor, _):
        middleware = [*build(Model(answer=summarize), compactor, trigger), _leave_tools_to_the_record]
        system = "\n".join(message.text for message in recorded if message.type == "system")
        agent = create_agent(Model(answer=reply), system_prompt=system or None, middleware=middleware)
        history: list[BaseMessage] = []
        for position, message in enumerate(recorded):  # noqa: B007
            if message.type == "ai" and history:
                history = agent.invoke({"messages": history}, {"configurable": {"thread_id": "run"}})[
                    "messages"
                ]
            elif message.type != "system":
                history.append(message)


def _to_langchain(messages: Sequence[Message]) -> list[BaseMessage]:
    """Convert the messages. LangChain's arguments are objects, so a tool's raw text goes under `input`."""

    def decode(arguments: str) -> Any:
        return json.loads(arguments) if arguments.startswith("{") else {"input": arguments}

    def convert_call(call: Message) -> Message:
        return {
            "id": call["id"],
            "name": call["function"]["name"],
            "args": decode(call["function"]["arguments"]),
        }

    return [
        AIMessage(
            message.get("content") or "", tool_calls=list(map(convert_call, message.get("tool_calls", ())))
        )
        if message["role"] == "assistant"
        else convert_to_messages([message])[0]
        for message in messages
    ]


def compare(runs: Sequence[tuple[Stretch, Sequence[Cut]]], trigger: int) -> dict[str, Figures]:
    results = {name: Figures() for name in CONTENDERS}
    for name, build in CONTENDERS.items():
        for stretch, cuts in runs:
            replay(stretch, cuts, build, trigger, results[name])
    return results


def report(results: dict[str, Figures], trigger: int) -> str:
    header = (
        "Middleware",
        "Tokens sent",
        "Summarizer's tokens",
        "Prefix changes",
        "Requests over the trigger",
        "Facts kept",
    )
    rows = [
        (
            name,
            f"{sum(each.requests):,}",
            f"{each.summarizer_tokens:,}",
            each.prefix_changes,
            f"{sum(tokens >= trigger for tokens in each.requests):,}",
            percent(each.retention),
        )
        for name, each in results.items()
    ]
    return table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    runs = [
        (stretch, cuts)
        for stretch in load_folder(parser.parse_args().folder)
        if (cuts := list(find_cuts(stretch)))
    ]
    if not runs:
        parser.error("no conversation there is long enough")
    results = compare(runs, TRIGGER_TOKENS)
    first = next(iter(results.values()))
    print(f"{len(runs)} runs, {len(first.requests):,} model calls, {len(first.retention)} cuts\n")
    print(report(results, TRIGGER_TOKENS))


if __name__ == "__main__":
    main()
