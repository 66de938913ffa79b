"""What every host's request must be after a compaction."""

import json

from tests.support.validity import faults

RULE = "Never touch the vendor folder."
REQUEST = f"Audit the reports. {RULE}"
PIN = "Use metric units."
NOTES = "## Goal\nReconcile the quarter.\n## Key Decisions\n- Rounding is to the cent."
FIRST_FACT = "row 174 of report 0:"
BROKEN_SETTINGS = "not = [toml"
"""With these the server ends as soon as it starts."""


def assert_compacted(model, *kept, since=0):
    """Since that request, one has become far smaller. It is valid, and holds the rule and what is `kept`."""
    histories = [model.history(request) for request in model.requests[since:]]
    sizes = [len(json.dumps(history)) for history in histories]
    drops = [at for at in range(1, len(sizes)) if sizes[at] < sizes[at - 1] * 0.6]
    assert len(drops) == 1, sizes
    (at,) = drops
    print(f"messages: {sizes[at - 1]:,} -> {sizes[at]:,} characters")
    assert faults(histories[at], model.dialect) == []
    sent = json.dumps(histories[at], ensure_ascii=False)
    assert [text for text in (RULE, *kept) if text not in sent] == []
    return sent


def assert_one_server(record, *, compaction_calls):
    """`record` is what `Machine.record_servers` gave."""
    lines = record.read_text().splitlines()
    asked = [json.loads(line).get("params", {}) for line in lines if line != "START"]
    calls = [each.get("name") for each in asked if "prepare" not in each.get("arguments", {}).get("host", {})]
    assert (lines.count("START"), calls.count("compress_context")) == (1, compaction_calls)
