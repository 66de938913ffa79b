"""Models that follow a script, in the three dialects that the real hosts speak."""

import json
from collections import deque
from dataclasses import dataclass, field

from tests.support.scripted_model import summary

NARRATIVE = "The lent model says: the totals are half checked"
OUR_PROMPT = "You write the summary that replaces"
HOST_SUMMARY = "The host's own model says: the ledger parser is half written."
SIGNATURE = "c2lnbmVkLXRoaW5raW5n"


@dataclass
class Reply:
    """Text, or a tool call. `tokens` is the size of the context, as the model will report it."""

    text: str = "Done."
    tool: str = ""
    arguments: dict = field(default_factory=dict)
    tokens: int = 1_000


def call(tool, *, tokens=1_000, **arguments):
    return Reply("", tool, arguments, tokens)


class ScriptedModel:
    """Each request takes the next reply, or a function of the request. Summarizers get their own."""

    asks_for_summary = dialect = ""

    def __init__(self):
        self.script = deque()
        self.requests = []
        self.summary_requests = []
        self.lent_requests = []
        self.lent_reply = summary(goal=NARRATIVE)

    def __call__(self, path, request):
        if OUR_PROMPT in json.dumps(request) and "/configured/" not in path:
            self.lent_requests.append(request)
            return self.answer(request, Reply(self.lent_reply), f"l{len(self.lent_requests)}")
        if not self.is_turn(path, request):
            return self.aside(path, request)
        if self.asks_for_summary in json.dumps(self.history(request)[-2:]):
            self.summary_requests.append(request)
            return self.answer(request, self.summary(), f"s{len(self.summary_requests)}")
        self.requests.append(request)
        reply = self.script.popleft() if self.script else Reply()
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, dict) else self.answer(request, reply, len(self.requests))

    @property
    def last(self):
        """The conversation in the newest request, as one text."""
        return json.dumps(self.history(self.requests[-1]), ensure_ascii=False)

    def answer(self, request, reply, number):
        return self.stream(reply, number)

    def history(self, request):
        return request["messages"]

    def is_turn(self, path, request):
        return True

    def aside(self, path, request):
        return {"error": {"type": "invalid_request_error", "message": "Not in the script."}}

    def summary(self):
        return Reply(HOST_SUMMARY)


class AnthropicModel(ScriptedModel):
    """Every reply opens with signed thinking."""

    asks_for_summary, dialect = "create a detailed summary of", "anthropic"

    def is_turn(self, path, request):
        return "count_tokens" not in path and bool(request.get("tools"))

    def summary(self):
        return Reply(f"<summary>\n{HOST_SUMMARY}\n</summary>")

    def answer(self, request, reply, number):
        if request.get("stream"):
            return self.stream(reply, number)
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"]}
        usage = {"input_tokens": reply.tokens, "output_tokens": 10}
        content = [{"type": "text", "text": reply.text}]
        return {**message, "content": content, "stop_reason": "end_turn", "usage": usage}

    def stream(self, reply, number):
        thinking = [
            {"type": "thinking_delta", "thinking": "Let me see."},
            {"type": "signature_delta", "signature": SIGNATURE},
        ]
        blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thinking)]
        if reply.tool:
            use = {"type": "tool_use", "id": f"toolu_{id(self)}_{number}", "name": reply.tool, "input": {}}
            blocks.append((use, [{"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}]))
        else:
            blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]))
        usage = {"input_tokens": reply.tokens, "output_tokens": 10}
        message = {"id": f"msg_{id(self)}_{number}", "type": "message", "role": "assistant", "content": []}
        events = [
            {"type": "message_start", "message": {**message, "model": "claude-sonnet-4-5", "usage": usage}}
        ]
        for index, (block, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
        return [*events, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]


class ResponsesModel(ScriptedModel):
    """A tool is named `namespace.name`, or by its name alone."""

    asks_for_summary, dialect = "CONTEXT CHECKPOINT COMPACTION", "responses"

    def history(self, request):
        return request["input"]

    def stream(self, reply, number):
        if reply.tool:
            namespace, _, name = reply.tool.rpartition(".")
            item = {"type": "function_call", "call_id": f"call_{id(self)}_{number}", "name": name}
            item |= {"arguments": json.dumps(reply.arguments)} | (
                {"namespace": namespace} if namespace else {}
            )
        else:
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": reply.text}],
            }
        usage = {"input_tokens": reply.tokens, "output_tokens": 10, "total_tokens": reply.tokens + 10}
        return [
            {"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
        ]


class ChatModel(ScriptedModel):
    dialect = "openai"

    def __init__(self, asks_for_summary, written=HOST_SUMMARY):
        super().__init__()
        self.asks_for_summary, self.written = asks_for_summary, written

    @property
    def tools(self):
        """The names that the newest request declares."""
        return [tool["function"]["name"] for tool in self.requests[-1]["tools"]]

    def summary(self):
        return Reply(self.written)

    def is_turn(self, path, request):
        return path.endswith("/chat/completions")

    def answer(self, request, reply, number):
        message = {"role": "assistant", "content": reply.text}
        if reply.tool:
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            message["tool_calls"] = [
                {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
            ]
        choice = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
        usage = {"prompt_tokens": reply.tokens, "completion_tokens": 10, "total_tokens": reply.tokens + 10}
        body = {"id": f"chat_{number}", "model": "scripted", "usage": usage}
        if request.get("stream"):
            return [{**body, "type": "chunk", "choices": [{**choice, "delta": message}]}]
        return {**body, "choices": [{**choice, "message": message}]}
