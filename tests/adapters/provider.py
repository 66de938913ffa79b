"""A provider on loopback for the frameworks' real clients. It speaks three APIs, streamed or not.

A conversation is known by the words "job NAME", and takes its replies from `scripts[NAME]`. Every reply opens
with thinking, where the API has that.
"""

import hashlib
import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from itertools import count

from hermes_mcp.text.tokens import count_tokens
from tests.support.scripted_model import LoopbackServer, summary
from tests.support.validity import faults

NARRATIVE = "The agent's own model wrote this goal"
_OUR_PROMPT = re.compile(r"<conversation>|<summary>")
_DIALECTS = {"/v1/messages": "anthropic", "/v1/responses": "responses", "/v1/chat/completions": "openai"}
_numbers = count(1)


def call(tool, **arguments):
    """A reply of one call. Add two to have them in parallel."""
    return [(tool, arguments)]


@dataclass
class Request:
    dialect: str
    body: dict
    reply: object = None

    @property
    def history(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def text(self):
        return "\n".join(_walk_texts(self.history))

    @property
    def newest(self):
        return "\n".join(_walk_texts(self.history[-1]))

    @property
    def tokens(self):
        """All that the model reads: the messages, the system prompt and the tools."""
        tools = json.dumps([tool.get("function", tool) for tool in self.body.get("tools", [])])
        texts = _walk_texts([self.body.get("system"), self.body.get("instructions"), self.history])
        return count_tokens(tools) + sum(map(count_tokens, texts))

    @property
    def tools(self):
        return {tool.get("function", tool).get("name") for tool in self.body.get("tools", [])}

    @property
    def faults(self):
        found = faults(self.history, self.dialect)
        for index, message in enumerate(self.history if self.dialect == "anthropic" else ()):
            blocks = message["content"] if isinstance(message["content"], list) else ()
            signatures = [block["signature"] for block in blocks if block["type"] == "thinking"]
            found += ["thinking after an edit" for each in signatures if each != _sign(self.history[:index])]
        return found

    def extends(self, earlier):
        """Whether a provider's cache of the earlier request would serve this one."""
        fixed = [
            [each.body.get(key) for key in ("system", "instructions", "tools")] for each in (self, earlier)
        ]
        return fixed[0] == fixed[1] and self.history[: len(earlier.history)] == earlier.history


@dataclass
class Refuse:
    message: str = "scripted failure"
    status: int = 400


@dataclass
class CutOff:
    text: str = field(default_factory=summary)


class Provider(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.scripts, self.turns = defaultdict(deque), defaultdict(list)
        self.summary_requests = []
        self.pick_job = lambda request: re.findall(r"\bjob (\w+)", request.text)[-1]
        self.summarize = lambda request: summary(goal=NARRATIVE)

    def answer(self, request):
        """Return the next reply: a text, calls, or what a function makes of the request."""
        if not request.tools and _OUR_PROMPT.search(request.text):
            self.summary_requests.append(request)
            return self.summarize(request)
        job = self.pick_job(request)
        self.turns[job].append(request)
        reply = self.scripts[job].popleft() if self.scripts[job] else "Done."
        return reply(request) if callable(reply) else reply


def _walk_texts(value):
    if isinstance(value, str):
        yield "an image" if value.startswith(("data:", "iVBOR")) else value
    elif isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _walk_texts(entry)


def _sign(history):
    said = (text for text in _walk_texts(history) if text not in ("text", "user", "assistant"))
    return hashlib.sha256("".join(sorted(said)).encode()).hexdigest()[:24]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(_DIALECTS[self.path.partition("?")[0]], body)
        reply = self.server.answer(request)
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error))
        is_cut_off = isinstance(reply, CutOff)
        text, calls = (
            (reply.text, []) if is_cut_off else (reply, []) if isinstance(reply, str) else ("", reply)
        )
        write = {"anthropic": _message, "responses": _response, "openai": _completion}[request.dialect]
        whole, events = write(request, text, [(next(_numbers), *each) for each in calls], is_cut_off)
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(whole))
        named = ((f"event: {event['type']}\n" if "type" in event else "", event) for event in events)
        return self._send(
            200, "text/event-stream", "".join(f"{n}data: {json.dumps(e)}\n\n" for n, e in named)
        )

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def _completion(request, text, calls, is_cut_off):
    message = {"role": "assistant", "content": text or None}
    for index, (number, tool, arguments) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        made = {"index": index, "id": f"call_{number}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "length" if is_cut_off else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    body = {"id": f"chat_{next(_numbers)}", "model": request.body["model"], "created": 1, "usage": usage}
    chunk = body | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return body | {"object": "chat.completion", "choices": [choice | {"message": message}]}, [chunk]


def _message(request, text, calls, is_cut_off):
    signature = _sign(request.history)
    blocks = [{"type": "thinking", "thinking": "Let me see.", "signature": signature}]
    blocks += [{"type": "text", "text": text}] if text else []
    blocks += [
        {"type": "tool_use", "id": f"toolu_{n}", "name": tool, "input": given} for n, tool, given in calls
    ]
    stop = {"stop_reason": "tool_use" if calls else "max_tokens" if is_cut_off else "end_turn"}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{next(_numbers)}", "type": "message", "role": "assistant", "usage": usage}
    message["model"] = request.body["model"]
    events = [{"type": "message_start", "message": message | {"content": []}}]
    for index, block in enumerate(blocks):
        deltas = [
            {"type": f"{key}_delta", key: block[key]}
            for key in ("thinking", "signature", "text")
            if key in block
        ]
        empty = {key: "" for key in ("thinking", "signature", "text") if key in block}
        if "input" in block:
            deltas, empty = (
                [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
                {"input": {}},
            )
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return message | stop | {"content": blocks}, events


def _response(request, text, calls, is_cut_off):
    number = next(_numbers)
    items = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "c2VhbGVk"}]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append(
            {
                "type": "message",
                "id": f"msg_{number}",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    for n, tool, arguments in calls:
        items.append(
            {
                "type": "function_call",
                "id": f"fc_{n}",
                "call_id": f"call_{n}",
                "name": tool,
                "arguments": json.dumps(arguments),
            }
        )
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": request.body["model"]}
    response |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    events = [{"type": "response.created", "response": response | {"output": [], "status": "in_progress"}}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = {"function_call": {"arguments": ""}, "message": {"content": []}}.get(item["type"], {})
        events.append({"type": "response.output_item.added", "item": item | empty, **at})
        if item["type"] == "function_call":
            events.append(
                {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **at}
            )
        elif item["type"] == "message":
            events.append({"type": "response.output_text.delta", "delta": text, "logprobs": [], **at})
        events.append({"type": "response.output_item.done", "item": item, **at})
    response |= {"output": items, "usage": usage, "status": "incomplete" if is_cut_off else "completed"}
    response |= {"incomplete_details": {"reason": "max_output_tokens"}} if is_cut_off else {}
    events.append({"type": f"response.{response['status']}", "response": response})
    return response, [event | {"sequence_number": index} for index, event in enumerate(events)]
