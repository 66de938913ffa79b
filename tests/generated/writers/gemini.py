"""Conversations in Gemini's `contents`, as REST spells them or as the SDK dumps them."""

import re

from tests.generated.writers.base import Writer

# What these hold is the caller's own data, whose keys no SDK respells.
_FREE_FORM = ("args", "response", "partMetadata")


class GeminiWriter(Writer):
    format = "gemini"

    def steps(self):
        return {self.tool_round: 12, self.chat: 6}

    def begin(self):
        self.signs, self.snake_case = self.chance(0.6), self.chance(0.4)
        self.ids = self.pick("absent", "absent", "unique", "repeated")
        self.request()

    def turn(self, role, parts):
        content = {"role": role, "parts": parts}
        self.add(_in_snake_case(content) if self.snake_case else content)

    def say(self, parts, calls=()):
        """Gemini signs the first call of a step, or else its last part."""
        if self.signs:
            (calls[0] if calls else parts[-1])["thoughtSignature"] = self.sealed()
        thoughts = self.maybe(0.3, lambda: {"text": self.text(), "thought": True})
        self.turn("model", [*thoughts, *parts, *calls])

    def request(self):
        words = {"text": self.prose()} | self.sometimes(0.05, partMetadata={"sourceFile": "notes.md"})
        self.turn("user", [*self.maybe(0.3, self.attachment), words])

    def reply(self):
        hosted = self.pick(self.code, self.search, self.speech, self.drawing)() if self.chance(0.4) else []
        self.say([*hosted, {"text": self.prose()}, *self.maybe(0.1 * self.signs, lambda: {"text": ""})])

    def tool_round(self):
        calls = [self.call(position) for position in self.parallel()]
        self.say(self.maybe(0.4, lambda: {"text": self.prose()}), [{"functionCall": call} for call in calls])
        self.turn("user", [{"functionResponse": self.response(call)} for call in calls])
        if self.chance(0.08):
            self.request()

    def call(self, position):
        name, arguments = self.tool()
        id = {"unique": self.id("call"), "repeated": f"call_p{position}"}.get(self.ids)
        return {"name": name, "args": arguments} | ({"id": id} if id else {})

    def response(self, call):
        response = {key: call[key] for key in ("id", "name") if key in call}
        if self.chance(0.12):
            name = self.id("shot")
            media = [{"inlineData": {"mimeType": "image/png", "displayName": name, "data": self.file()}}]
            return response | {"response": {"output": self.output(), "image": {"$ref": name}}, "parts": media}
        body = self.pick(
            lambda: {self.pick("output", "output", "error", "result"): self.output()},
            lambda: {"output": self.output()},
            lambda: {"rows": [{"id": 7, "note": self.output()}], "exitCode": 0, "log": self.text()},
        )()
        return response | {"response": body}

    def attachment(self):
        mime_type, details = self.pick(
            ("image/png", {}),
            ("image/png", {"mediaResolution": {"level": "MEDIA_RESOLUTION_LOW"}, "imageMetadata": {}}),
            ("video/mp4", {"videoMetadata": {"fps": 1.5}, "mediaProcessing": "STATIC"}),
            ("audio/wav", {"audioMetadata": {"startOffset": "1s"}}),
            ("application/pdf", {"documentMetadata": {"startPage": 1}}),
            ("text/csv", {"spreadsheetMetadata": {"sheetIndex": 0}}),
        )
        if self.chance(0.4):
            return {"fileData": {"mimeType": mime_type, "fileUri": self.url()}, **details}
        return {"inlineData": {"mimeType": mime_type, "data": self.file()}, **details}

    def code(self):
        id = self.sometimes(0.5, id=self.id("code"))
        outcome = self.pick("OUTCOME_OK", "OUTCOME_FAILED")
        return [
            {"executableCode": {"language": "PYTHON", "code": self.text(), **id}},
            {"codeExecutionResult": {"outcome": outcome, "output": self.output(), **id}},
        ]

    def search(self):
        shared = {"id": self.id("tool"), "toolType": "GOOGLE_SEARCH_WEB"}
        parts = [
            {"toolCall": {"args": {"queries": [self.text()]}, **shared}},
            {"toolResponse": {"response": {"search_suggestions": self.output()}, **shared}},
        ]
        return [part | self.sometimes(self.signs, thoughtSignature=self.sealed()) for part in parts]

    def speech(self):
        return [
            {"audioTranscription": {"text": self.text()}},
            {"text": self.text(), "speechMetadata": {"speaker": "Ada"}},
        ]

    def drawing(self):
        part = {"inlineData": {"mimeType": "image/png", "data": self.file()}}
        return [part | self.sometimes(self.signs, thoughtSignature=self.sealed())]


def _in_snake_case(value):
    if isinstance(value, list):
        return [_in_snake_case(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    return {
        re.sub(r"(?=[A-Z])", "_", key).lower(): entry if key in _FREE_FORM else _in_snake_case(entry)
        for key, entry in value.items()
    }
