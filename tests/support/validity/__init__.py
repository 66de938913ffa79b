"""What a provider would reject in a history, written apart from the product so that it can judge it.

A fault is named by its kind alone. Positions change when a history is compacted, kinds do not.
`tests.support.validity.sdk` adds the SDKs' own checks of each message's shape.
"""

import json
from collections import Counter

from tests.support.validity import anthropic, bedrock, chat, gemini, responses

_RULES = {
    "openai": chat,
    "anthropic": anthropic,
    "responses": responses,
    "gemini": gemini,
    "bedrock": bedrock,
}


def faults(messages, format):
    """One entry for each fault of `messages`."""
    objects = [message for message in messages if isinstance(message, dict)]
    found = ["message is not an object"] * (len(messages) - len(objects))
    if not messages:
        found.append("no messages")
    if _has_lone_surrogate(objects):
        found += ["lone surrogate" for message in objects if _has_lone_surrogate(message)]
    return found + list(_RULES[format].faults(objects))


def new_faults(before, after, format):
    return list((Counter(faults(after, format)) - Counter(faults(before, format))).elements())


def no_worse(before, after, format):
    return not new_faults(before, after, format)


def _has_lone_surrogate(value):
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return True
    return False
