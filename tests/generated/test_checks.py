"""The checks must catch a wrong result, and let pass what the compactor is allowed to do."""

from types import SimpleNamespace

import pytest

from hermes_mcp import NotFoundError
from tests.generated.checks import history_failures
from tests.generated.continuation import continued
from tests.generated.play import Play
from tests.generated.writers import WRITERS, generate


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def said(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def document(title):
    return {"type": "document", "title": title, "source": {"type": "file", "file_id": "f"}}


def citing(index, title):
    return said(text("So.", citations=[{"document_index": index, "document_title": title}]))


def effort(level):
    return {"type": "configuration_update", "reasoning": {"effort": level}}


GO, DONE = user(text("Go.")), said(text("Done."))
SUMMARY = {"role": "user", "content": '<context_summary session="s">'}
SYSTEM = {"role": "system", "content": "Be brief."}
EXPIRING = SYSTEM | {"clear_at": "next_user_message"}
THOUGHT = said({"type": "thinking", "thinking": "Hm.", "signature": "s"}, text("Done."))
COMPACTED = said({"type": "compaction", "content": "So far"})
ASK = {"role": "user", "content": "Go."}
REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "QUJD"}
REPLY = {"id": "msg", "role": "assistant", "content": "Done."}
WORDS = {"role": "user", "parts": [{"text": "Go."}]}
SIGNED = {"role": "model", "parts": [{"text": "zqg1x1z Done.", "thoughtSignature": "QUJD"}]}
UNSIGNED = {"role": "model", "parts": [{"text": "zqg1x1z Done."}]}


def kinds(format, sent, result, later=(), seen=()):
    failures = history_failures(format, sent, result, with_later=[*result, *later], seen_histories=seen)
    return [kind for kind, _ in failures]


@pytest.mark.parametrize(
    ("format", "sent", "right", "wrong", "kind"),
    [
        ("openai", [SYSTEM, GO], [SYSTEM, SUMMARY], [SUMMARY], "standing state lost: system message"),
        ("openai", [GO], [SUMMARY], [user({"type": "summary"})], "refused by the SDK"),
        ("anthropic", [GO, DONE], [SUMMARY, DONE], [DONE], "invalid: first message is not the user's"),
        ("anthropic", [GO, THOUGHT], [SUMMARY, DONE], [SUMMARY, THOUGHT], "signed thinking follows an edit"),
        (
            "anthropic",
            [GO, EXPIRING, DONE, GO],
            [SUMMARY, GO],
            [SUMMARY, GO, EXPIRING],
            "an expired system message is shown again",
        ),
        (
            "anthropic",
            [GO, COMPACTED, GO, DONE, GO],
            [COMPACTED, SUMMARY, GO],
            [SUMMARY, COMPACTED, GO],
            "the provider's compaction hides the summary of later steps",
        ),
        (
            "responses",
            [effort("low"), ASK, effort("high"), ASK],
            [SUMMARY, effort("high"), ASK],
            [effort("high"), SUMMARY, effort("low"), ASK],
            "standing state lost: configuration",
        ),
        (
            "responses",
            [ASK, REASONING, REPLY],
            [SUMMARY, REASONING, REPLY],
            [SUMMARY, REPLY],
            "reasoning was parted from its follower",
        ),
        (
            "responses",
            [ASK, REASONING, REPLY],
            [SUMMARY],
            [SUMMARY, REASONING | {"encrypted_content": "QQ=="}, REPLY],
            "a signed or encrypted object was altered",
        ),
        ("gemini", [WORDS, SIGNED], [WORDS], [WORDS, UNSIGNED], "Gemini's signature left a kept part"),
    ],
)
def test_a_wrong_result_is_told_from_a_right_one(format, sent, right, wrong, kind):
    assert kinds(format, sent, right) == []
    assert kinds(format, sent, wrong) == [kind]


def test_a_result_must_take_the_messages_that_come_later():
    go, done = user({"text": "Go."}), said({"text": "Done."})
    assert kinds("bedrock", [go, done], [go], [go]) == [
        "invalid once the conversation goes on: roles do not alternate"
    ]


def test_thinking_may_follow_the_result_that_the_model_saw():
    assert kinds("anthropic", [GO, THOUGHT], [SUMMARY, THOUGHT], seen=[[SUMMARY, THOUGHT, GO]]) == []


def test_later_messages_cite_only_the_sources_that_stayed():
    result = [user(document("B"))]
    later = [citing(0, "A"), GO, citing(1, "B")]
    assert continued(result, later, "anthropic") == [*result, said(text("So.")), GO, citing(0, "B")]


class FaultyStore:
    """Stands in for a store and its compactor. It archives nothing, and answers with `change(messages)`."""

    def __init__(self, change, saving=1):
        self.compactor, self.change, self.saving = self, change, saving

    async def compress_context(self, messages, **_):
        sizes = {"tokens_before": 9, "tokens_after": 9 - self.saving}
        return SimpleNamespace(messages=self.change(messages), status="compacted", reason=None, **sizes)

    prune_tool_outputs = compress_context

    async def recall(self, ref):
        raise NotFoundError(ref)

    def read_archived(self, session_id, known):
        return {}


async def kinds_in_play(format, store):
    tallies = [await Play(generate(format, seed), seed, store).run() for seed in range(30)]
    return {failure.kind for tally in tallies for failure in tally.failures}


@pytest.mark.parametrize("format", WRITERS)
async def test_an_original_that_is_dropped_is_missed(format):
    found = await kinds_in_play(format, FaultyStore(lambda messages: messages[:1]))
    assert "an original is neither kept nor archived" in found


@pytest.mark.parametrize(
    ("store", "kind"),
    [
        (FaultyStore(lambda messages: [messages.pop()]), "the input was mutated"),
        (FaultyStore(lambda messages: [*messages, user(text("See ref:k1."))]), "dead ref"),
        (FaultyStore(lambda messages: [*messages, GO], saving=0), "changed but not smaller"),
        (FaultyStore(lambda messages: messages[999]), "raised IndexError"),
        (FaultyStore(list), "the same messages under another status"),
    ],
)
async def test_a_faulty_compactor_is_caught(store, kind):
    assert kind in await kinds_in_play("openai", store)


async def test_a_retry_with_another_answer_is_caught():
    numbers = iter(range(1_000))
    store = FaultyStore(lambda messages: [*messages, user(text(f"Answer {next(numbers)}."))])
    assert "a retry gave other messages" in await kinds_in_play("openai", store)
