"""Conversations in OpenAI's Responses API, beta items included."""

import json

from tests.generated.writers.base import Writer

_DONE = {"status": "completed"}
_POINT = {"x": 1, "y": 2}
_COMPUTER_ACTIONS = (
    {"type": "click", "button": "left", **_POINT},
    {"type": "double_click", "keys": None, **_POINT},
    {"type": "drag", "path": [_POINT]},
    {"type": "keypress", "keys": ["Enter"]},
    {"type": "move", **_POINT},
    {"type": "screenshot"},
    {"type": "scroll", "scroll_x": 0, "scroll_y": 9, **_POINT},
    {"type": "type", "text": "ledger"},
    {"type": "wait"},
)


class ResponsesWriter(Writer):
    format = "responses"

    def steps(self):
        return {
            self.tool_round: 11,
            self.chat: 6,
            self.program: 1,
            self.start_job: 1,
            self.approval: 0.7,
            self.notice: 2,
            self.server_compaction: 0.3,
        }

    def begin(self):
        self.reasons, self.repeats_ids = self.chance(0.6), self.chance(0.15)
        self.running, self.opening = [], []
        if self.chance(0.5):
            self.add(self.instruction())
        self.request()

    def end(self):
        super().end()
        if self.chance(0.08):
            self.add({"type": "compaction_trigger"})

    # Batches

    def say(self, *items):
        opening, self.opening = self.opening, []
        self.add(*opening, *self.maybe(0.8 * self.reasons, self.reasoning), *items)

    def send(self, *items):
        """What the client sends, after the outputs of any async calls that have finished."""
        finished = [call for call in self.running if self.chance(0.2)]
        self.running = [call for call in self.running if call not in finished]
        self.add(*(_output_of(call, self.output()) for call in finished), *items)

    def request(self):
        content = self.prose()
        if self.chance(0.5):
            attachments = self.maybe(0.5, self.pick(self.image, self.document, self.audio, self.video))
            content = [{"type": "input_text", "text": content}, *attachments]
        message = {"role": "user", "content": content} | self.sometimes(0.5, type="message")
        self.send(*self.maybe(0.2, self.update), message)

    def reply(self):
        self.say(*(self.hosted() if self.chance(0.5) else []), self.message())

    # Steps

    def tool_round(self):
        pairs = [self.client_tool(n) for n in self.parallel()]
        self.say(*self.maybe(0.3, self.message), *(call for call, _ in pairs))
        self.send(*(output for _, output in self.random.sample(pairs, len(pairs))))

    def program(self):
        id = self.id("call")
        code = {"code": self.pick(self.text, self.output)(), "fingerprint": self.sealed()}
        program = {"type": "program", "id": self.id("prog"), "call_id": id, **code}
        caller = {"caller": {"type": "program", "caller_id": id}}
        for round in range(self.pick(1, 2, 3)):
            call, output = self.pick(self.function, self.function, self.shell)(self.id("call"))
            if round:
                self.add(call | caller)
            else:
                self.say(program, call | caller)
            self.add(output | caller)
        result = {"id": self.id("out"), "call_id": id, "result": self.output(), **_DONE}
        self.opening = [{"type": "program_output", **result}]

    def start_job(self):
        call = self.function_call(self.id("call")) | {"async": True}
        self.say(call, *self.maybe(0.5, self.message))
        self.running.append(call)
        self.pick(self.request, self.tool_round)()

    def approval(self):
        request = {"type": "mcp_approval_request", "id": self.id("mcpr"), **self.mcp_fields()}
        self.say(request)
        approve = self.chance(0.7)
        self.add({"type": "mcp_approval_response", "approval_request_id": request["id"], "approve": approve})
        if approve:
            done = {"type": "mcp_call", "id": self.id("mcp"), "output": self.output()}
            self.opening = [request | done | {"approval_request_id": request["id"]}]

    def notice(self):
        """An item between turns that neither the user nor the model wrote."""
        if self.opening:
            return
        now = "2026-01-01T00:00:00Z"
        self.add(
            self.pick(
                self.instruction,
                self.agent_message,
                lambda: {"type": "additional_tools", "role": "developer", "tools": [self.definition()]},
                lambda: {"type": "current_time_reminder", "id": self.id("t"), "current_time": now},
                lambda: {
                    "type": "reasoning_deadline",
                    "id": self.id("d"),
                    "deadline": now,
                    "reason": "updated",
                },
                lambda: {"type": "item_reference", "id": self.id("msg")},
            )()
        )

    def server_compaction(self):
        if not (self.running or self.opening):
            self.add({"type": "compaction", "id": self.id("cmp"), "encrypted_content": self.sealed()})

    # Items and parts

    def instruction(self):
        return {"role": self.pick("system", "developer"), "content": self.text()}

    def agent_message(self):
        sealed = {"type": "encrypted_content", "encrypted_content": self.sealed()}
        content = [{"type": "input_text", "text": self.prose()}, sealed]
        return {"type": "agent_message", "author": "/root/a", "recipient": "/root", "content": content}

    def update(self):
        name = self.pick("deploy", "drop_table")
        schema = {"type": "json_schema", "name": "answer", "schema": {"type": "object"}}
        setting = self.pick(
            {"reasoning": {"effort": self.pick("low", "medium", "high")}},
            {"text": {"format": self.pick({"type": "text"}, schema)}},
            {"tools": {"remove": [{"type": "function", "name": name}]}},
            {"tools": {self.pick("add", "add", "replace"): [{"definition": self.definition(name)}]}},
            {"tools": {"add": [{"reference": {"type": "function", "name": name}}]}},
        )
        return {"type": "configuration_update", **setting}

    def definition(self, name=None):
        return {"type": "function", "name": name or self.marker(), "parameters": None, "strict": False}

    def reasoning(self):
        summary = self.maybe(0.6, lambda: {"type": "summary_text", "text": self.text()})
        item = {"type": "reasoning", "id": self.id("rs"), "summary": summary}
        if self.chance(0.2):
            return item | {"content": [{"type": "reasoning_text", "text": self.text()}]}
        return item | {"encrypted_content": self.sealed()}

    def message(self):
        if not self.reasons and self.chance(0.4):
            return {"role": "assistant", "content": self.prose()}
        if self.chance(0.08):
            part = {"type": "refusal", "refusal": self.text()}
        else:
            part = {"type": "output_text", "text": self.prose(), "annotations": self.maybe(0.3, self.note)}
        message = {"type": "message", "id": self.id("msg"), "role": "assistant", "content": [part], **_DONE}
        return message | self.sometimes(0.2, phase="commentary")

    def note(self):
        span, file = {"start_index": 0, "end_index": 3}, {"file_id": self.id("file")}
        return self.pick(
            lambda: {"type": "url_citation", "url": self.url(), "title": self.text(2), **span},
            lambda: {"type": "file_citation", "filename": self.text(1), "index": 0, **file},
            lambda: {"type": "container_file_citation", "container_id": "c", "filename": "a", **file, **span},
            lambda: {"type": "file_path", "index": 0, **file},
        )()

    def image_url(self):
        return f"data:image/png;base64,{self.file()}"

    def image(self):
        return {"type": "input_image", "detail": "auto", "image_url": self.image_url()}

    def document(self):
        return {"type": "input_file", "filename": "terms.pdf", "file_data": self.file()}

    def audio(self):
        return {"type": "input_audio", "audio_url": f"data:audio/wav;base64,{self.file()}"}

    def video(self):
        return {"type": "input_video_reference", "execution": "client", "video_id": self.id("video")}

    # Tools that the client runs: each gives a call and its output

    def client_tool(self, position):
        if self.chance(0.5):
            return self.function(f"call_p{position}" if self.repeats_ids else self.id("call"))
        return self.pick(
            *(self.custom, self.computer, self.local_shell, self.shell, self.patch),
            *(self.client_search, self.video_metadata, self.video_read),
        )(self.id("call"))

    def mixed_output(self):
        if self.chance(0.75):
            return self.output()
        media = self.maybe(0.7, self.pick(self.image, self.document, self.audio))
        return [{"type": "input_text", "text": self.output()}, *media]

    def function_call(self, id):
        name, arguments = self.tool()
        call = {"type": "function_call", "id": self.id("fc"), "call_id": id, "name": name}
        return call | {"arguments": json.dumps(arguments)} | self.sometimes(0.1, caller={"type": "direct"})

    def function(self, id):
        call = self.function_call(id)
        return call, _output_of(call, self.mixed_output())

    def custom(self, id):
        call = {"type": "custom_tool_call", "call_id": id, "name": "run_sql", "input": self.output()}
        return call, _output_of(call, self.mixed_output())

    def computer(self, id):
        call = {"type": "computer_call", "id": self.id("cu"), "call_id": id, "pending_safety_checks": []}
        call |= {"actions": self.random.sample(_COMPUTER_ACTIONS, 2), **_DONE}
        return call, _output_of(call, {"type": "computer_screenshot", "image_url": self.image_url()})

    def local_shell(self, id):
        action = {"type": "exec", "command": ["echo", self.text()], "env": {}}
        call = {"type": "local_shell_call", "id": self.id("lsh"), "call_id": id, "action": action, **_DONE}
        return call, {"type": "local_shell_call_output", "id": id, "output": self.output()}

    def shell(self, id):
        place = self.pick({"type": "local"}, {"type": "container_reference", "container_id": "c"})
        call = {"type": "shell_call", "call_id": id, "action": {"commands": [self.text()]}}
        outcome = self.pick({"type": "exit", "exit_code": self.pick(0, 1)}, {"type": "timeout"})
        chunks = [
            {"stdout": self.output(), "stderr": self.text() if self.chance(0.3) else "", "outcome": outcome}
            for _ in range(self.pick(1, 1, 2))
        ]
        return call | self.sometimes(0.4, environment=place), _output_of(call, chunks)

    def patch(self, id):
        operation = {"type": self.pick("create_file", "update_file", "delete_file"), "path": self.marker()}
        if operation["type"] != "delete_file":
            operation["diff"] = self.output()
        call = {"type": "apply_patch_call", "call_id": id, "operation": operation, **_DONE}
        output = self.output() if self.chance(0.6) else None
        return call, _output_of(call, output) | {"status": self.pick("completed", "failed")}

    def client_search(self, id, execution="client"):
        shared = {"call_id": id, "execution": execution}
        return (
            {"type": "tool_search_call", "arguments": {"query": self.text()}, **shared},
            {"type": "tool_search_output", "tools": [self.definition() for _ in self.parallel()], **shared},
        )

    def video_call(self, kind, id):
        return {"type": kind, "id": self.id("vid"), "call_id": id, "execution": "client", "video_id": "v"}

    def video_metadata(self, id):
        call = self.video_call("video_metadata_call", id)
        return call, _output_of(call, {"duration_seconds": 9.5, "has_audio": True, "height": 9, "width": 16})

    def video_read(self, id):
        call = self.video_call("video_read_call", id)
        call |= {"start_seconds": 0.5, "end_seconds": 2.5, "modalities": ["frames"], **_DONE}
        frames = [{"image_url": self.image_url(), "timestamp_seconds": 1.5}]
        return call, _output_of(call, {"frames": frames}) | {"execution": "client", **_DONE}

    # Tools that the server runs

    def hosted(self):
        return self.pick(
            *(self.web_search, self.file_search, self.interpreter, self.drawing, self.mcp),
            *(self.clock, self.delegation, lambda: self.client_search(None, "server")),
        )()

    def web_search(self):
        action = self.pick(
            lambda: {"type": "search", "query": self.text(), "sources": [{"type": "url", "url": self.url()}]},
            lambda: {"type": "open_page", "url": self.url()},
            lambda: {"type": "find_in_page", "url": self.url(), "pattern": self.text(1)},
        )()
        urls = dict.fromkeys(("image_url", "source_website_url", "thumbnail_url"), self.url())
        results = [
            {"type": "text_result", "snippet": self.output()},
            {"type": "image_result", "caption": self.text(), **urls},
        ]
        return [
            {"type": "web_search_call", "id": self.id("ws"), "action": action, "results": results, **_DONE}
        ]

    def file_search(self):
        found = {"queries": [self.text()], "results": [{"filename": "a.md", "text": self.output()}]}
        return [{"type": "file_search_call", "id": self.id("fs"), **found, **_DONE}]

    def interpreter(self):
        outputs = [{"type": "logs", "logs": self.output()}, {"type": "image", "url": self.url()}]
        run = {"container_id": "c", "code": self.text(), "outputs": outputs}
        return [{"type": "code_interpreter_call", "id": self.id("ci"), **run, **_DONE}]

    def drawing(self):
        drawn = {"result": self.file(), "revised_prompt": self.text()}
        return [{"type": "image_generation_call", "id": self.id("ig"), **drawn, **_DONE}]

    def mcp_fields(self):
        name, arguments = self.tool()
        return {"name": name, "server_label": "wiki", "arguments": json.dumps(arguments)}

    def mcp(self):
        outcome = self.pick(
            lambda: {"output": self.output()},
            lambda: {"error": {"type": "mcp_tool_execution_error", "content": self.output()}},
            lambda: {"error": {"type": "mcp_protocol_error", "code": 1, "message": self.text()}},
            lambda: {"error": {"type": "http_error", "code": 502, "message": self.text()}},
        )()
        tools = [{"name": "read_file", "input_schema": {}, "description": self.text()}]
        return [
            {"type": "mcp_list_tools", "id": self.id("mcpl"), "server_label": "wiki", "tools": tools},
            {"type": "mcp_call", "id": self.id("mcp"), **self.mcp_fields(), **outcome},
        ]

    def clock(self):
        call = {"type": "clock_call", "id": self.id("clk"), "call_id": self.id("call")}
        return [call, _output_of(call, self.text(2)) | {"id": self.id("clko")}]

    def delegation(self):
        action = {"action": "spawn_agent"}
        call = {"type": "multi_agent_call", "call_id": self.id("call"), **action}
        call["arguments"] = json.dumps({"message": self.text()})
        return [call, _output_of(call, [{"type": "output_text", "text": self.output()}]) | action]


def _output_of(call, output):
    return {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": output}
