"""Conversations in Anthropic's Messages API, beta blocks included."""

from tests.generated.writers.base import Writer

_SCHEMA = {"type": "object"}


class AnthropicWriter(Writer):
    format = "anthropic"

    def steps(self):
        return {
            self.tool_round: 9,
            self.chat: 6,
            self.late_server_result: 1,
            self.program: 0.8,
            self.start_job: 1,
            self.browse: 0.7,
            self.load_tool: 0.5,
            self.server_compaction: 0.3,
        }

    def begin(self):
        self.thinks, self.cites = self.chance(0.5), self.chance(0.5)
        self.documents, self.passages, self.hits = [], [], []
        self.running, self.late_results = [], []
        self.signed_compaction = self.chance(0.1)
        if self.signed_compaction:
            block = {"type": "compaction", "content": self.text(20), "signature": self.sealed()}
            block |= self.sometimes(0.3, tool_changes=[self.tool_change()])
            self.add({"role": "assistant", "content": [block]})
        self.request()

    # Messages

    def say(self, *blocks):
        late, self.late_results = self.late_results, []
        thinking = self.maybe(0.7 * self.thinks, self.thinking)
        self.add({"role": "assistant", "content": [*late, *thinking, *blocks]})

    def send(self, *blocks):
        """A user message, which first reports on running jobs, and which system messages may follow."""
        news = [self.job_news(id) for id in list(self.running) if self.chance(0.25)]
        content = [*news, *blocks]
        if [block["type"] for block in content] == ["text"] and self.chance(0.5):
            content = content[0]["text"]
        systems = [self.system() for _ in range(self.pick(1, 1, 2))] if self.chance(0.12) else []
        self.add({"role": "user", "content": content}, *systems)

    def request(self):
        attachments = [self.attachment() for _ in self.parallel()] if self.chance(0.3) else []
        self.send(*attachments, self.words() | self.sometimes(0.1, cache_control={"type": "ephemeral"}))

    def reply(self):
        hosted = self.hosted() if self.chance(0.45) else []
        self.say(*hosted, self.cited_words())

    def system(self):
        fields = self.pick(
            lambda: {"content": self.text()},
            lambda: {"content": [{"type": "text", "text": self.text()}], "clear_at": "never"},
            lambda: {"content": self.text(), "clear_at": "next_user_message"},
            lambda: {"content": [self.tool_change()]},
            lambda: {"content": [], "output_config": {"effort": self.pick("low", "high", "max")}},
        )()
        return {"role": "system", **fields}

    # Steps

    def tool_round(self):
        calls = [self.call() for _ in self.parallel()]
        self.say(*self.maybe(0.4, self.cited_words), *calls)
        self.send(*map(self.result, calls), *self.maybe(0.08, self.words))

    def late_server_result(self):
        """A server tool called beside a client's runs once the client has answered."""
        call = self.call()
        *before, answer = self.pick(self.web_search, self.mcp, self.bash)()
        self.say(*before, call)
        self.add({"role": "user", "content": [self.result(call)]})
        self.late_results = [answer]

    def program(self):
        program, answer = self.code_execution()
        caller = {"type": self.pick("code_execution_20250825", "code_execution_20260120")}
        before = [program]
        for _ in range(self.pick(1, 2, 3)):
            call = self.call() | {"caller": caller | {"tool_id": program["id"]}}
            if before:
                self.say(*before, call)
            else:
                self.add({"role": "assistant", "content": [call]})
            self.add({"role": "user", "content": [_result(call, self.output())]})
            before = []
        self.late_results = [answer]

    def start_job(self):
        call = self.call()
        self.say(call)
        self.send(_result(call, self.pick(self.text, self.output)(), status="running"))
        self.running.append(call["id"])

    def job_news(self, id):
        status = self.pick("running", "completed", "failed", None)
        if status != "running":
            self.running.remove(id)
        return _result({"id": id}, self.output()) | ({"status": status} if status else {})

    def browse(self):
        name = self.pick("list_tabs", "new_tab", "navigate")
        call = {"type": "tool_use", "id": self.id("toolu"), "name": name, "input": {}}
        self.say(call | {"toolset_name": "browser"})
        tabs = [{"tab_id": str(n), "title": self.text(12), "url": self.url()} for n in range(3)]
        tabs[0]["active"] = True
        download = self.pick("download_started", "download_completed", "download_failed")
        changes = [{"type": "tab_opened", "tab_id": "0"}, {"type": download, "download_id": "d", "url": "u"}]
        state = {"type": "browser_state", "tabs": tabs} | self.sometimes(0.5, state_changes=changes)
        page = [{"type": "text", "text": self.output()}] if name == "navigate" else []
        self.send(_result(call, [*page, state], toolset_name="browser"))

    def load_tool(self):
        call = {"type": "tool_use", "id": self.id("toolu"), "name": "ToolSearch", "input": {"q": self.text()}}
        self.say(call)
        self.send(_result(call, [self.tool_reference() for _ in range(self.pick(1, 6))]))

    def server_compaction(self):
        """The server's own compaction at a threshold, or its failure."""
        if self.running or self.late_results or self.signed_compaction:
            return
        block = {"type": "compaction", "content": None}
        if self.chance(0.6):
            block |= {"content": self.text(20), "encrypted_content": self.sealed()}
            self.cites = False  # No page says how sources are counted after it.
        self.add({"role": "assistant", "content": [block, self.words()]})
        self.request()

    # Blocks

    def words(self):
        return {"type": "text", "text": self.prose()}

    def thinking(self):
        if self.chance(0.2):
            return {"type": "redacted_thinking", "data": self.sealed()}
        return {"type": "thinking", "thinking": self.text(), "signature": self.sealed()}

    def call(self):
        name, arguments = self.tool()
        call = {"type": "tool_use", "id": self.id("toolu"), "name": name, "input": arguments}
        return call | self.sometimes(0.1, caller={"type": "direct"})

    def result(self, call):
        if self.chance(0.7):
            return _result(call, self.output()) | self.pick({}, {}, {"is_error": True}, {"status": "failed"})
        extra = self.maybe(0.7, self.pick(self.image, self.document, self.passage))
        return _result(call, [{"type": "text", "text": self.output()}, *extra])

    def tool_reference(self):
        return {"type": "tool_reference", "tool_name": f"mcp__tracker__{self.marker()}"}

    def tool_change(self):
        name = self.pick("deploy", "drop_table")
        tool = self.pick(
            {"type": "tool_reference", "name": name},
            {"type": "mcp_tool_reference", "name": name, "server_name": "tracker"},
            {"type": "mcp_toolset_reference", "server_name": "wiki"},
            {"type": "tool_definition", "definition": {"name": self.id("tool"), "input_schema": _SCHEMA}},
        )
        adds = "definition" in tool or self.chance(0.5)
        return {"type": "tool_addition" if adds else "tool_removal", "tool": tool}

    def attachment(self):
        return self.pick(self.image, self.document, self.document, self.passage, self.upload)()

    def upload(self):
        return {"type": "container_upload", "file_id": self.id("file")}

    def source(self, media_type):
        return self.pick(
            lambda: {"type": "base64", "media_type": media_type, "data": self.file()},
            lambda: {"type": "url", "url": self.url()},
            lambda: {"type": "file", "file_id": self.id("file")},
        )()

    def image(self):
        return {"type": "image", "source": self.source("image/png")}

    def document(self):
        source = self.pick(
            lambda: self.source("application/pdf"),
            lambda: {"type": "text", "media_type": "text/plain", "data": self.output()},
            lambda: {"type": "content", "content": [{"type": "text", "text": self.output()}]},
        )()
        title = self.text(2)
        self.documents.append({"type": "document", "source": source, "title": title})
        return self.documents[-1] | {"citations": {"enabled": True}}

    def passage(self):
        content = [{"type": "text", "text": self.output()}]
        self.passages.append({"source": self.url(), "title": self.text(2)})
        return {"type": "search_result", "content": content, **self.passages[-1]}

    def cited_words(self):
        makers = [self.cite_document] * bool(self.documents) + [self.cite_passage] * bool(self.passages)
        makers += [self.cite_hit] * bool(self.hits)
        if not (self.cites and makers):
            return self.words()
        citations = [self.pick(*makers)() | {"cited_text": self.text(3)} for _ in self.parallel()]
        return self.words() | {"citations": citations}

    def cite_document(self):
        index = self.random.randrange(len(self.documents))
        document = self.documents[index]
        place = {
            "text": {"type": "char_location", "start_char_index": 0, "end_char_index": 9},
            "content": {"type": "content_block_location", "start_block_index": 0, "end_block_index": 1},
        }.get(document["source"]["type"])
        place = place or {"type": "page_location", "start_page_number": 1, "end_page_number": 2}
        return place | {"document_index": index, "document_title": document["title"]}

    def cite_passage(self):
        index = self.random.randrange(len(self.passages))
        place = {"search_result_index": index, "start_block_index": 0, "end_block_index": 1}
        return {"type": "search_result_location", **place, **self.passages[index]}

    def cite_hit(self):
        hit = self.pick(*self.hits)
        return {"type": "web_search_result_location", "encrypted_index": self.sealed(), **hit}

    # What the server runs

    def hosted(self):
        return self.pick(
            *(self.web_search, self.web_search, self.web_fetch, self.advisor, self.code_execution),
            *(self.bash, self.editor, self.tool_search, self.mcp, self.fallback),
        )()

    def served(self, name, make_content, tool=None):
        """A server tool's call and its result, which is sometimes an error."""
        kind = f"{tool or name}_tool_result"
        call = {"type": "server_tool_use", "id": self.id("srvtoolu"), "name": name}
        call["input"] = {"query": self.text()}
        error = {"type": f"{kind}_error", "error_code": "unavailable"}
        content = error if self.chance(0.15) else make_content()
        return [call, {"type": kind, "tool_use_id": call["id"], "content": content}]

    def web_search(self):
        def hit():
            self.hits.append({"url": self.url(), "title": self.text(3)})
            return {"type": "web_search_result", "encrypted_content": self.sealed() * 6, **self.hits[-1]}

        return self.served("web_search", lambda: [hit() for _ in self.parallel()])

    def web_fetch(self):
        return self.served(
            "web_fetch", lambda: {"type": "web_fetch_result", "url": self.url(), "content": self.document()}
        )

    def advisor(self):
        return self.served(
            "advisor",
            self.pick(
                lambda: {"type": "advisor_result", "text": self.output()},
                lambda: {"type": "advisor_redacted_result", "encrypted_content": self.sealed()},
            ),
        )

    def ran(self, tool):
        files = [{"type": f"{tool}_output", "file_id": self.id("file")}]
        return {"type": f"{tool}_result", "content": files, "return_code": 0, "stderr": self.text()}

    def code_execution(self):
        def content():
            result = self.ran("code_execution")
            if self.chance(0.3):
                return result | {"type": "encrypted_code_execution_result", "encrypted_stdout": self.sealed()}
            return result | {"stdout": self.output()}

        return self.served("code_execution", content)

    def bash(self):
        tool = "bash_code_execution"
        return self.served(tool, lambda: self.ran(tool) | {"stdout": self.output()})

    def editor(self):
        tool = "text_editor_code_execution"
        return self.served(
            tool,
            self.pick(
                lambda: {"type": f"{tool}_view_result", "file_type": "text", "content": self.output()},
                lambda: {"type": f"{tool}_create_result", "is_file_update": False},
                lambda: {"type": f"{tool}_str_replace_result", "lines": [self.text()]},
            ),
        )

    def tool_search(self):
        return self.served(
            "tool_search_tool_regex",
            lambda: {"type": "tool_search_tool_search_result", "tool_references": [self.tool_reference()]},
            tool="tool_search",
        )

    def mcp(self):
        name, arguments = self.tool()
        id, tools = self.id("mcptoolu"), [{"name": name, "input_schema": _SCHEMA}]
        content = self.pick(self.output, lambda: [{"type": "text", "text": self.output()}])()
        return [
            *self.maybe(0.4, lambda: {"type": "mcp_tool_listing", "mcp_server_name": "wiki", "tools": tools}),
            {"type": "mcp_tool_use", "id": id, "name": name, "server_name": "wiki", "input": arguments},
            {"type": "mcp_tool_result", "tool_use_id": id, "content": content},
        ]

    def fallback(self):
        return [{"type": "fallback", "from": {"model": "one"}, "to": {"model": "another"}}]


def _result(call, content, **fields):
    return {"type": "tool_result", "tool_use_id": call["id"], "content": content, **fields}
