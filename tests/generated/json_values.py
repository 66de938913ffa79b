"""Readers of JSON values that know no format."""

import json

from tests.generated.writers.base import MARKER


def dumped(value):
    return json.dumps(value, ensure_ascii=False)


def objects_in(value):
    """Every object anywhere in a JSON value, outer ones first."""
    found, pending = [], [value]
    for entry in pending:
        if isinstance(entry, dict):
            found.append(entry)
            pending += entry.values()
        elif isinstance(entry, list):
            pending += entry
    return found


def first_marker(value):
    match = MARKER.search(dumped(value))
    return match and match[0]


def holds_whole(haystack, text):
    """Whether `text` is in `haystack` as it is, or escaped as in JSON, or in JSON within JSON."""
    if text in haystack:
        return True
    escaped = [json.dumps(text, ensure_ascii=ascii)[1:-1] for ascii in (False, True)]
    return any(form in haystack or dumped(form)[1:-1] in haystack for form in escaped)
