"""Conversations in OpenAI's Chat Completions, with the fields that adapters add."""

import json

from tests.generated.writers.base import Writer


class ChatWriter(Writer):
    format = "openai"

    def steps(self):
        return {self.tool_round: 12, self.chat: 5, self.legacy_round: 0.7, self.instruct: 1}

    def begin(self):
        self.adapter = self.pick(None, None, "plain", "hermes", "openrouter", "gemini")
        self.repeats_ids = self.chance(0.25)
        if self.chance(0.6):
            self.instruct()
        self.request()

    def instruct(self):
        self.add({"role": self.pick("system", "developer"), "content": self.content(self.text())})

    def content(self, text):
        return text if self.chance(0.7) else [{"type": "text", "text": text}]

    def request(self):
        content = self.content(self.prose())
        if self.chance(0.25):
            content = [{"type": "text", "text": self.prose()}, self.attachment()]
        self.add({"role": "user", "content": content} | self.sometimes(0.1, name="ada"))

    def attachment(self):
        return self.pick(
            lambda: {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{self.file()}"}},
            lambda: {"type": "input_audio", "input_audio": {"data": self.file(), "format": "wav"}},
            lambda: {"type": "file", "file": {"filename": "terms.pdf", "file_data": self.file()}},
        )()

    def reply(self):
        if self.chance(0.8):
            text = self.prose()
            message = {"content": self.content(text)} | self.reasoning(text, [])
        else:
            message = self.pick(
                lambda: {"content": None, "refusal": self.text()},
                lambda: {"content": [{"type": "refusal", "refusal": self.text()}]},
                lambda: {"audio": {"id": self.id("audio")}},
            )()
        self.add({"role": "assistant", **message})

    def tool_round(self):
        calls = [self.call(f"call_p{n}" if self.repeats_ids else self.id("call")) for n in self.parallel()]
        text = self.prose() if self.chance(0.4) else None
        self.add({"role": "assistant", "content": text, "tool_calls": calls} | self.reasoning(text, calls))
        self.add(
            *(
                {"role": "tool", "tool_call_id": call["id"], "content": self.content(self.output())}
                for call in self.random.sample(calls, len(calls))
            )
        )
        if self.chance(0.08):
            self.request()

    def call(self, id):
        if self.adapter is None and self.chance(0.2):
            return {"id": id, "type": "custom", "custom": {"name": "run_sql", "input": self.output()}}
        return {"id": id, "type": "function", "function": self.function()}

    def function(self):
        name, arguments = self.tool()
        return {"name": name, "arguments": json.dumps(arguments, ensure_ascii=self.chance(0.5))}

    def legacy_round(self):
        function = self.function()
        self.add({"role": "assistant", "content": None, "function_call": function})
        self.add({"role": "function", "name": function["name"], "content": self.output()})

    def reasoning(self, text, calls):
        """The fields in which this conversation's adapter keeps the model's thinking."""
        if self.adapter == "gemini" and calls:
            calls[0]["extra_content"] = {"google": {"thought_signature": self.sealed()}}
            detail = {"type": "reasoning.encrypted", "data": self.sealed(), "format": "google-gemini-v1"}
            return {"reasoning_details": [detail | {"id": calls[0]["id"]}]}
        if self.adapter in (None, "gemini") or self.chance(0.3):
            return {}
        if self.adapter == "plain":
            return {"reasoning_content": self.text()}
        if self.adapter == "openrouter":
            detail = self.pick(
                lambda: {"type": "reasoning.text", "text": self.text(), "signature": self.sealed()},
                lambda: {"type": "reasoning.encrypted", "data": self.sealed()},
            )()
            return {"reasoning_details": [detail | {"format": "anthropic-claude-v1"}]}
        thinking = {"type": "thinking", "thinking": self.text(), "signature": self.sealed()}
        blocks = [thinking, *[{"type": "text", "text": text}] * bool(text), *map(_as_tool_use, calls)]
        return {"reasoning_details": [thinking], "anthropic_content_blocks": blocks}


def _as_tool_use(call):
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}
