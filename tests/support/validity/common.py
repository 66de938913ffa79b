"""Rules that several providers share, and readers that survive any shape."""

import json
from collections import Counter


def pairing(calls, results, *, at_end):
    """Judge one round of ids. Ids may repeat from round to round, so nothing is matched globally."""
    if not (calls or results):
        return
    asked, answered = Counter(map(repr, calls)), Counter(map(repr, results))
    yield from ["duplicate call id"] * (len(calls) - len(asked))
    yield from ["result without call"] * (answered - asked).total()
    yield from ["trailing unanswered call" if at_end else "unanswered call"] * (asked - answered).total()


def content_faults(content):
    if content is None or content == []:
        yield "empty content"
    elif isinstance(content, str):
        if not content.strip():
            yield "empty text"
    elif not isinstance(content, list):
        yield "content is neither text nor a list"
    else:
        for part in content:
            if not isinstance(part, dict) or not isinstance(part.get("type"), str):
                yield "part without a type"
            elif part["type"] in ("text", "input_text", "output_text") and is_blank(part.get("text")):
                yield "empty text"


def argument_faults(arguments):
    try:
        json.loads(arguments)
    except (TypeError, ValueError):
        yield "arguments are not JSON"


def is_blank(text):
    return not (isinstance(text, str) and text.strip())


def blocks_of(message):
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def objects(value):
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def fields(value):
    return value if isinstance(value, dict) else {}


def types(blocks):
    return [str(block.get("type")) for block in blocks]
