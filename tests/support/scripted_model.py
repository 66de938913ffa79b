"""A model server on loopback that speaks Anthropic's and OpenAI's API and answers from a script.

    with ScriptedModel(lambda request: summary(goal="Ship it")) as model:
        compactor = Compactor(settings={"summarizer": model.settings("anthropic")})

A script gets each `Request` and returns the reply's text, or a `Say`, `Fail`, `Raw` or `Drop`.
"""

import json
import re
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hermes_mcp.text.tokens import count_tokens

PROVIDERS = ("anthropic", "openai")
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
_HEADINGS = {
    "goal": "## Goal",
    "done": "## Progress\n### Done",
    "in_progress": "### In Progress",
    "blocked": "### Blocked",
    "decisions": "## Key Decisions",
    "files": "## Relevant Files",
    "next_steps": "## Next Steps",
    "context": "## Critical Context",
}


def summary(keep="", retire="", **sections):
    """A well-formed reply. Each section is a text or a list of texts."""
    sections = {"goal": "Finish the scripted task", **sections}
    lines = []
    for name, heading in _HEADINGS.items():
        entries = sections.get(name) or []
        lines += [
            heading,
            *([f"- {e}" for e in ([entries] if isinstance(entries, str) else entries)] or ["None."]),
        ]
    return "\n".join([*lines, *(["## Keep", keep, "## Retire", retire] if keep or retire else [])])


@dataclass
class Say:
    text: str = field(default_factory=summary)
    finish: str | None = "stop"
    """As OpenAI spells it."""
    reasoning: str = ""
    input_tokens: int | None = None


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})
    error: dict = field(default_factory=dict)
    """More fields of the error object, such as `type` and `code`."""


@dataclass
class Raw:
    body: str
    content_type: str = "application/json"
    status: int = 200


class Drop:
    """Hang up half way through the body."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    connection: object
    seconds: float = 0.0
    abandoned: bool = False

    @property
    def instructions(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def material(self):
        return self.body["messages"][-1]["content"]

    @property
    def prompt_tokens(self):
        return count_tokens(self.instructions) + count_tokens(self.material)

    @property
    def max_tokens(self):
        return self.body.get("max_tokens") or self.body["max_completion_tokens"]

    @property
    def effort(self):
        return self.body.get("reasoning_effort") or self.body.get("output_config", {}).get("effort")

    @property
    def entries(self):
        """The stored entries that the model is shown, as {text: "@number"}."""
        return {text: number for number, text in re.findall(r"^(@\d+) (.*)", self.material, re.MULTILINE)}

    def tagged(self, tag):
        return "\n".join(re.findall(rf"^<{tag}>\n(.*?)\n</{tag}>$", self.material, re.DOTALL | re.MULTILINE))

    def stall(self, seconds):
        """Wait, but no longer than the client does."""
        self.abandoned = bool(select.select([self.connection], [], [], seconds)[0])


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port for as long as its `with` block lasts."""

    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class ScriptedModel(LoopbackServer):
    prefix = ""
    """A path that the routes may lie under, as behind a gateway."""

    def __init__(self, script=lambda request: summary()):
        super().__init__(_Handler)
        self.script = script
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    def settings(self, provider="openai", **more):
        """The [summarizer] section that points here."""
        url = self.url if provider == "anthropic" else f"{self.url}/v1"
        return {"provider": provider, "model": "scripted", "base_url": url, **more}

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        start = time.perf_counter()
        try:
            return self.script(request)
        finally:
            request.seconds = time.perf_counter() - start
            with self.lock:
                self.in_flight -= 1


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body, self.connection)
        route = self.path.partition("?")[0].removeprefix(self.server.prefix)
        shape = {"/v1/messages": _message, "/v1/chat/completions": _completion}.get(route)
        answer = self.server.answer(request) if shape else Fail(404, "no such route")
        if request.abandoned:
            return
        match answer:
            case Fail(status, message, headers, more):
                error = {"type": "error", "error": {"type": "api_error", "message": message, **more}}
                self._send(status, json.dumps(error), headers)
            case Raw(text, content_type, status):
                self._send(status, text, {"content-type": content_type, "retry-after": "0"})
            case Drop():
                self._send(200, '{"id": "', {"content-length": "500"})
            case _:
                self._send(
                    200, json.dumps(shape(request, Say(answer) if isinstance(answer, str) else answer)), {}
                )

    def _send(self, status, text, headers):
        body = text.encode()
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _usage(request, say):
    return request.prompt_tokens if say.input_tokens is None else say.input_tokens, count_tokens(say.text)


def _message(request, say):
    thinking = [{"type": "thinking", "thinking": say.reasoning, "signature": "c2ln"}] if say.reasoning else []
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": thinking + ([{"type": "text", "text": say.text}] if say.text else []),
        "stop_reason": _STOP_REASONS.get(say.finish),
        "usage": dict(zip(("input_tokens", "output_tokens"), _usage(request, say), strict=True)),
    }


def _completion(request, say):
    message = {"role": "assistant", "content": say.text or None, "reasoning_content": say.reasoning}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": say.finish}],
        "usage": dict(zip(("prompt_tokens", "completion_tokens"), _usage(request, say), strict=True)),
    }
