"""Conversations in Bedrock's Converse API, with bytes in base64 as JSON carries them."""

from tests.generated.writers.base import Writer


class BedrockWriter(Writer):
    format = "bedrock"

    def steps(self):
        return {self.tool_round: 12, self.chat: 6}

    def begin(self):
        self.reasons, self.cites = self.chance(0.5), self.chance(0.5)
        self.changes_tools = self.chance(0.15)
        self.documents, self.passages = [], []
        self.request()

    def say(self, *blocks):
        self.add({"role": "assistant", "content": [*self.maybe(0.7 * self.reasons, self.reasoning), *blocks]})

    def send(self, *blocks):
        content = [*blocks, *self.maybe(0.1, lambda: {"cachePoint": {"type": "default"}})]
        self.add({"role": "user", "content": content}, *self.maybe(0.2 * self.changes_tools, self.system))

    def system(self):
        change = {self.pick("toolAddition", "toolRemoval"): {"tool": {"name": self.pick("deploy", "drop")}}}
        return {"role": "system", "content": [change]}

    def request(self):
        kinds = (self.image, self.document, self.document, self.video, self.audio, self.passage, self.guarded)
        attachments = [self.pick(*kinds)() for _ in self.parallel()] if self.chance(0.4) else []
        self.send(*attachments, self.words())

    def reply(self):
        self.say(*(self.grounding() if self.chance(0.15) else []), self.cited_words())

    def tool_round(self):
        calls = [self.call() for _ in self.parallel()]
        self.say(*self.maybe(0.4, self.cited_words), *calls)
        self.send(*map(self.result, calls), *self.maybe(0.1, self.words))

    def words(self):
        return {"text": self.prose()}

    def reasoning(self):
        if self.chance(0.2):
            return {"reasoningContent": {"redactedContent": self.sealed()}}
        return {"reasoningContent": {"reasoningText": {"text": self.text(), "signature": self.sealed()}}}

    def call(self):
        name, arguments = self.tool()
        return {"toolUse": {"toolUseId": self.id("tooluse"), "name": name, "input": arguments}}

    def result(self, call):
        body = (
            {"text": self.output()} if self.chance(0.75) else {"json": {"rows": [self.output()], "code": 0}}
        )
        extra = self.maybe(0.25, self.pick(self.image, self.document, self.video, self.passage))
        result = {"toolUseId": call["toolUse"]["toolUseId"], "content": [body, *extra]}
        return {"toolResult": result | self.sometimes(0.6, status=self.pick("success", "success", "error"))}

    def grounding(self):
        """A tool that the server runs, with its result in the same message."""
        id = self.id("tooluse")
        call = {"toolUseId": id, "name": "nova_grounding", "input": {"query": self.text()}}
        result = {"toolUseId": id, "content": [{"text": self.output()}], "type": "nova_grounding_result"}
        return [{"toolUse": call | {"type": "server_tool_use"}}, {"toolResult": result}]

    def source(self):
        if self.chance(0.3):
            return {"s3Location": {"uri": f"s3://bucket/{self.marker()}"}}
        return {"bytes": self.file()}

    def image(self):
        return {"image": {"format": "png", "source": self.source()}}

    def video(self):
        return {"video": {"format": "mp4", "source": self.source()}}

    def audio(self):
        return {"audio": {"format": "wav", "source": self.source()}}

    def guarded(self):
        if self.chance(0.3):
            return {"guardContent": {"image": {"format": "png", "source": {"bytes": self.file()}}}}
        return {"guardContent": {"text": {"text": self.prose()}}}

    def document(self):
        format, source = self.pick(
            lambda: ("pdf", self.source()),
            lambda: ("txt", {"text": self.output()}),
            lambda: ("txt", {"content": [{"text": self.output()}]}),
        )()
        self.documents.append(f"Terms {self.marker()}")
        document = {"name": self.documents[-1], "format": format, "source": source}
        return {"document": document | {"citations": {"enabled": True}}}

    def passage(self):
        self.passages.append(self.text(2))
        content = [{"text": self.output()}]
        return {"searchResult": {"source": self.url(), "title": self.passages[-1], "content": content}}

    def cited_words(self):
        if not self.cites or self.chance(0.3):
            return self.words()
        citations = [self.citation() | {"sourceContent": [{"text": self.text(3)}]} for _ in self.parallel()]
        return {"citationsContent": {"content": [self.words()], "citations": citations}}

    def citation(self):
        place, key, titles = self.pick(
            (self.pick("documentChar", "documentPage", "documentChunk"), "documentIndex", self.documents),
            ("searchResultLocation", "searchResultIndex", self.passages),
        )
        if not titles:
            return {"location": {"web": {"url": self.url(), "domain": "example.com"}}}
        index = self.random.randrange(len(titles))
        return {"title": titles[index], "location": {place: {key: index, "start": 0, "end": 1}}}
