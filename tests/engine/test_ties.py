"""What a cut may not part, and what outlives it."""

import pytest

from hermes_mcp import Compactor
from tests.support.histories import (
    call,
    filler,
    history,
    refs_in,
    reply,
    summaries_in,
    system,
    text_of,
    user,
    work,
)
from tests.support.validity import faults

REQUEST = user("Ship the release.")


def said(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def asked(*blocks):
    return {"role": "user", "content": list(blocks)}


def use(id, name="build", **fields):
    return {"type": "tool_use", "id": id, "name": name, "input": {}, **fields}


def answer(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def started(format, id):
    """A call that is running."""
    response = {"id": id, "name": "build", "response": {"output": "job 7"}, "willContinue": True}
    return {
        "anthropic": [said(use(id)), asked(answer(id, "job 7", status="running"))],
        "responses": [
            {"type": "function_call", "call_id": id, "name": "build", "arguments": "{}", "async": True}
        ],
        "gemini": [
            {"role": "model", "parts": [{"functionCall": {"id": id, "name": "build", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": response}]},
        ],
    }[format]


def finished(format, id):
    response = {"id": id, "name": "build", "response": {"error": "linker ran out of memory"}}
    return {
        "anthropic": [asked(answer(id, "linker ran out of memory", status="failed"))],
        "responses": [{"type": "function_call_output", "call_id": id, "output": "linker ran out of memory"}],
        "gemini": [{"role": "user", "parts": [{"functionResponse": response}]}],
    }[format]


with_late_results = pytest.mark.parametrize("format", ["anthropic", "responses", "gemini"])


@with_late_results
@pytest.mark.parametrize("resends_all", [False, True])
async def test_a_running_call_stays_until_its_result_has_left_too(compress, format, resends_all):
    full, context, kept = [], [], []
    for added in (
        [*history(format, REQUEST, *work(6)), *started(format, "JOB"), *history(format, *work(12, start=6))],
        history(format, *work(12, start=20)),
        [*history(format, *work(12, start=40)), *finished(format, "JOB")],
        history(format, *work(12, start=60)),
    ):
        full, context = [*full, *added], [*context, *added]

        result = await compress(full if resends_all else context, session_id="s")

        context = result.messages
        kept.append("JOB" in text_of(context[1:]))
        assert (result.status, result.warnings) == ("compacted", [])
        assert result.tokens_after - result.report.tokens_after["summary"] < 1_200
        assert (await compress(context, session_id="s")).status == "unchanged"
    assert kept == [True, True, True, False]
    assert "linker ran out of memory" in result.summary


@with_late_results
async def test_the_full_and_the_compacted_history_are_one_conversation(compress, format):
    full = [*history(format, REQUEST), *started(format, "JOB"), *history(format, *work(12))]
    first = await compress(full, session_id="s")
    more = history(format, *work(12, start=12))
    second = await compress([*first.messages, *more], session_id="s")

    again = await compress([*full, *more], session_id="s")

    assert (again.version, again.messages, again.warnings) == (2, second.messages, [])


async def test_a_replay_keeps_its_bytes_after_the_call_has_ended(compress):
    full = [*history("anthropic", REQUEST), *started("anthropic", "JOB"), *history("anthropic", *work(20))]
    first = await compress(full, session_id="s", trigger_tokens=6_000)
    more = [said(text("Waiting.")), *finished("anthropic", "JOB")]

    assert (await compress([*full, *more], session_id="s", trigger_tokens=6_000)).messages == [
        *first.messages,
        *more,
    ]


async def test_reports_of_progress_and_a_chain_of_jobs_do_not_hold_the_history(compress):
    messages = [*history("anthropic", REQUEST), *started("anthropic", "LONG"), *started("anthropic", "job0")]
    for n in range(1, 30):
        results = [answer(f"job{n}", "queued", status="running"), answer(f"job{n - 1}", filler(300, n))]
        messages += [said(use(f"job{n}")), asked(*results, answer("LONG", f"{n}%", status="running"))]

    result = await compress(messages)

    assert faults(result.messages, "anthropic") == []
    assert [m["content"][0]["id"] for m in result.messages if m["role"] == "assistant"][:2] == [
        "LONG",
        "job26",
    ]


async def test_what_is_carried_beside_a_running_call_becomes_a_stub(compactor, compress):
    step = [
        said(use("JOB"), use("ls")),
        asked(answer("JOB", filler(60), status="running"), answer("ls", filler(900))),
    ]

    result = await compress([*history("anthropic", REQUEST), *step, *history("anthropic", *work(9))])

    running, sibling = result.messages[3]["content"]
    assert running == step[1]["content"][0]
    assert await compactor.recall(ref=refs_in(sibling)[0]) == filler(900)


@pytest.mark.parametrize("tail_tokens", [0, 1, 300, 3_000])
@pytest.mark.parametrize("has_result", [False, True])
async def test_a_hosted_call_stays_with_its_result_in_the_next_reply(compress, tail_tokens, has_result):
    hosted = {"type": "mcp_tool_use", "id": "mcp", "name": "find", "server_name": "wiki", "input": {}}
    step = [said(hosted, use("ls")), asked(answer("ls", filler(900)))]
    later = [said({"type": "mcp_tool_result", "tool_use_id": "mcp", "content": "3 pages"}, text("Found."))]
    sent = [*history("anthropic", REQUEST, *work(9)), *step, *later * has_result]

    result = await compress(sent, tail_tokens=tail_tokens)

    assert result.status == "compacted"
    assert faults([*result.messages, *later * (not has_result)], "anthropic") == []


def program(calls, *, is_done):
    caller = {"caller": {"type": "program", "caller_id": "P"}}
    steps = [
        item | caller for item in history("responses", *(reply("", *s.calls) for s in work(calls, start=50)))
    ]
    output = {"type": "program_output", "id": "o", "call_id": "P", "result": "42", "status": "completed"}
    return [
        {"type": "program", "id": "p", "call_id": "P", "code": "sum()", "fingerprint": "f"},
        *steps,
        *[output] * is_done,
    ]


@pytest.mark.parametrize("tail_tokens", [0, 600])
async def test_an_open_program_is_kept_whole_and_unedited(compress, prune, tail_tokens):
    items = program(5, is_done=False)
    sent = [*history("responses", REQUEST, *work(9)), *items]

    for shrink in (compress, prune):
        assert (await shrink(sent, tail_tokens=tail_tokens)).messages[-len(items) :] == items


async def test_a_finished_program_that_does_not_fit_leaves_whole(compress):
    sent = [*history("responses", REQUEST), *program(5, is_done=True), *history("responses", *work(1))]

    assert (await compress(sent)).messages[2:] == history("responses", *work(1))


async def test_an_approved_call_stays_with_its_approval(compress):
    fields = {"name": "pay", "server_label": "bank", "arguments": "{}"}
    approval = [
        {"type": "mcp_approval_request", "id": "ask", **fields},
        {"type": "mcp_approval_response", "approval_request_id": "ask", "approve": True},
    ]
    made = {"type": "mcp_call", "id": "m", "approval_request_id": "ask", "output": "paid", **fields}
    sent = [*history("responses", REQUEST, *work(9)), *approval]

    assert (await compress(sent, tail_tokens=0)).messages[2:] == approval
    assert (await compress([*sent, made], tail_tokens=1)).messages[2:] == [*approval, made]


@pytest.mark.parametrize("reference", [{"id": "fc_1"}, {"type": "item_reference", "id": "fc_1"}])
async def test_outputs_stay_with_the_reference_that_may_be_their_call(compress, reference):
    step = [reference, *({"type": "function_call_output", "call_id": id, "output": "ok"} for id in "ab")]

    result = await compress([*history("responses", REQUEST, *work(9)), *step], tail_tokens=1)

    assert (result.messages[2:], result.warnings) == (step, [])


def document(title):
    source = {"type": "text", "media_type": "text/plain", "data": f"{title} {filler(300)}"}
    return {"type": "document", "title": title, "source": source, "citations": {"enabled": True}}


def cite(number, title):
    span = {"start_char_index": 0, "end_char_index": 3, "cited_text": title}
    return {"type": "char_location", "document_index": number, "document_title": title, **span}


async def test_citations_are_renumbered_or_archived_when_documents_leave(compactor, compress):
    sent = [asked(document("Old"), text("Read.")), *history("anthropic", *work(9), reply("Read."))]
    sent += [
        asked(document("New"), text("Compare.")),
        said(text("Alike.", citations=[cite(0, "Old"), cite(1, "New")])),
    ]

    result = await compress(sent, tail_tokens=500, session_id="s")

    assert result.messages[-1] == said(text("Alike.", citations=[cite(0, "New")]))
    assert "other fields of a message" in await compactor.recall(query="start_char_index", session_id="s")


async def test_no_signed_thinking_follows_a_citation_that_a_replay_mends(compress):
    sent = [
        asked(document("Old"), text("Read.")),
        *history("anthropic", *work(9), reply("Read."), user("So?")),
    ]
    await compress(sent, session_id="s")
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    sent += [said(text("So.", citations=[cite(0, "Old")])), asked(text("And?")), said(thinking, text("Yes."))]

    result = await compress(sent, session_id="s", trigger_tokens=3_500)

    assert result.version == 1
    assert result.messages[-3:] == [said(text("So.")), asked(text("And?")), said(text("Yes."))]


async def test_pruning_a_search_result_takes_its_citations_along(prune):
    found = {"type": "search_result", "source": "kb://7", "title": "Fees", "content": [text(filler(400))]}
    citation = {
        "type": "search_result_location",
        "search_result_index": 0,
        "title": "Fees",
        "source": "kb://7",
    }
    sent = history("anthropic", REQUEST, reply("", call("search", [found])))

    result = await prune([*sent, said(text("2%.", citations=[citation]))])

    assert result.messages[-1] == said(text("2%."))


async def test_a_bedrock_citation_without_its_document_becomes_text(compress):
    paper = {"document": {"format": "pdf", "name": "Terms", "source": {"bytes": b"%PDF"}}}
    citation = {"title": "Terms", "location": {"documentPage": {"documentIndex": 0, "start": 1, "end": 2}}}
    cited = {"citationsContent": {"content": [{"text": "Net 30."}], "citations": [citation]}}
    sent = [
        asked(paper, {"text": "Read."}),
        *history("bedrock", reply("Read."), REQUEST, *work(9)),
        said(cited),
    ]

    assert (await compress(sent)).messages[-1] == said({"text": "Net 30."})


async def test_a_found_tool_stays_loaded_by_its_latest_search(compress):
    def search(id):
        return [
            said(use(id, "search")),
            asked(answer(id, [{"type": "tool_reference", "tool_name": "deploy"}])),
        ]

    sent = [
        *history("anthropic", REQUEST),
        *search("first"),
        *search("second"),
        *history("anthropic", *work(9)),
    ]

    assert (await compress(sent)).messages[2:] == [
        *search("second"),
        *history("anthropic", *work(2, start=7)),
    ]


async def test_an_upload_stays_without_the_finished_request_beside_it(compress):
    upload = {"type": "container_upload", "file_id": "file_1"}
    sent = [asked(text("Plot this."), upload), *history("anthropic", reply("Plotted."), REQUEST, *work(9))]

    assert (await compress(sent)).messages[1:3] == [asked(upload), *history("anthropic", REQUEST)]


async def test_updates_stay_until_superseded_and_never_side_by_side(compress):
    def update(**settings):
        return {"type": "configuration_update", **settings}

    high, low = update(reasoning={"effort": "high"}), update(reasoning={"effort": "low"})
    removal = update(tools={"remove": [{"type": "function", "name": "drop_table"}]})
    turn = history("responses", REQUEST, *work(6))
    first = await compress([high, *turn, removal, *turn, low, *turn])

    second = await compress([*first.messages, *history("responses", *work(9, start=9))])

    assert first.messages[:3] == second.messages[:3] == [removal, first.messages[1], low]
    assert faults(second.messages, "responses") == []


@pytest.mark.parametrize("tail_tokens", [0, 1_000])
async def test_a_compaction_trigger_stays_last(compress, tail_tokens):
    sent = [*history("responses", REQUEST, *work(9)), {"type": "compaction_trigger"}]

    assert (await compress(sent, tail_tokens=tail_tokens)).messages[-1] == sent[-1]


async def test_a_failed_compaction_does_not_supersede_a_real_one(compress):
    real = said({"type": "compaction", "content": "So far.", "signature": "c2ln"})
    failed = said({"type": "compaction", "content": None})

    result = await compress([real, *history("anthropic", REQUEST), failed, *history("anthropic", *work(9))])

    assert result.messages[0] == real and failed not in result.messages


@pytest.mark.parametrize("tail_tokens", [0, 1, 450, 900])
async def test_a_moved_system_message_is_valid_whatever_comes_next(compress, tail_tokens):
    turns = [turn for n in range(9) for turn in (user(f"Question {n}."), reply(filler(400, n)))]
    sent = history("anthropic", REQUEST, system("Answer in Dutch."), reply("Goed."), *turns)

    result = await compress(sent, tail_tokens=tail_tokens, format="anthropic")

    assert sent[1] in result.messages
    assert faults([*result.messages, *history("anthropic", user("More."))], "anthropic") == []


async def test_a_moved_system_message_is_valid_when_a_providers_compaction_ends_the_history(compress):
    sent = history("anthropic", REQUEST, system("Answer in Dutch."), *work(9), reply("Goed."), user("Next."))
    sent.append(said({"type": "compaction", "content": "So far."}, text("Done.")))

    result = await compress(sent, tail_tokens=0)

    assert result.status == "compacted"
    assert faults([*result.messages, *history("anthropic", user("More."))], "anthropic") == []


async def test_a_system_message_that_has_expired_is_archived_and_not_revived(compactor, compress):
    def for_one_turn(words):
        return {"role": "system", "content": words, "clear_at": "next_user_message"}

    sent = [
        *history("anthropic", REQUEST),
        for_one_turn("Mention the zugzwang."),
        *history("anthropic", *work(9)),
    ]
    sent += [for_one_turn("Be brief."), said(text("Done."))]

    result = await compress(sent, tail_tokens=1, session_id="s")

    assert result.messages[1:] == [sent[0], *sent[-2:]]
    assert "Mention the zugzwang." in await compactor.recall(query="zugzwang", session_id="s")


async def test_only_anthropics_signatures_leave_an_adapters_fields(compress):
    claude = {"type": "reasoning.text", "text": "Hm.", "signature": "c2ln", "format": "anthropic-claude-v1"}
    gemini = {"type": "reasoning.encrypted", "data": "c2ln", "format": "google-gemini-v1"}
    nested = {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}], "cost": 1}
    plain = history("openai", REQUEST, *work(9))
    sent = [
        m | {"reasoning_details": [claude, gemini], "provider_specific_fields": nested}
        if "tool_calls" in m
        else m
        for m in plain
    ]

    kept = (await compress(sent)).messages[-2]

    assert kept == plain[-2] | {"reasoning_details": [gemini], "provider_specific_fields": {"cost": 1}}


async def test_a_retry_on_a_summary_and_its_request_alone_keeps_the_request():
    compactor, request = Compactor(), user(f"Now migrate these. {filler(500)}")
    sent = history("openai", REQUEST, *work(30), reply("Shipped."), request)
    first = await compactor.compress_context(messages=sent, tail_tokens=0)

    again = [await compactor.compress_context(messages=first.messages, target_tokens=900) for _ in range(2)]

    assert again[0].messages == again[1].messages
    assert again[1].messages[1:] == history("openai", request)


@pytest.mark.parametrize("format", ["anthropic", "responses"])
async def test_a_later_yes_does_not_seem_to_answer_a_carried_question(compactor, compress, format):
    tools, question = [{"name": "sql", "input_schema": {}}], "Shall I drop the users table?"
    listing = {
        "anthropic": said({"type": "mcp_tool_listing", "mcp_server_name": "db", "tools": tools}),
        "responses": {"type": "mcp_list_tools", "id": "l", "server_label": "db", "tools": tools},
    }[format]
    turns = [
        reply(question),
        user("No, never."),
        *work(9),
        reply(f"{filler(2_000)} Run the tests?"),
        user("Yes."),
    ]
    sent = [*history(format, REQUEST), listing, *history(format, *turns)]

    result = await compress(sent, format=format)

    assert result.messages[1] == listing and question not in text_of(result.messages[1:])
    assert await compactor.recall(ref=refs_in(result.messages[2])[0]) == question
    assert (await compress(result.messages, format=format)).reason == "already_compacted"


async def test_a_web_search_does_not_come_along_with_a_tool_search(compress):
    def hosted(name, kind, content):
        made = {"type": "server_tool_use", "id": name, "name": name, "input": {}}
        return [made, {"type": kind, "tool_use_id": name, "content": content}]

    found = {
        "type": "tool_search_tool_search_result",
        "tool_references": [{"type": "tool_reference", "tool_name": "pay"}],
    }
    hit = {
        "type": "web_search_result",
        "title": "Fees",
        "url": "https://a.test",
        "encrypted_content": "QUJD" * 9_000,
    }
    loading = hosted("tool_search_tool_bm25", "tool_search_tool_result", found)
    step = said(*hosted("web_search", "web_search_tool_result", [hit]), *loading)

    result = await compress(
        [*history("anthropic", user("Look.")), step, *history("anthropic", REQUEST, *work(9))]
    )

    assert result.messages[1] == said(*loading)


@pytest.mark.parametrize("later_steps", [0, 9])
async def test_the_results_of_calls_beside_a_providers_compaction_shrink(compress, later_steps):
    first = said({"type": "compaction", "content": "So far.", "signature": "c2ln"}, use("ls"))
    sent = [first, asked(answer("ls", filler(9_000))), *history("anthropic", *work(later_steps))]

    result = await compress(sent, target_tokens=1_500)

    assert result.messages[0] == first and result.tokens_after <= 1_500
    assert faults(result.messages, "anthropic") == []


def compaction_and_search(format, number):
    """A provider's compaction, and the search for a tool that follows it in the same reply."""
    id, name = f"search_{number}", f"tool_{number}"
    if format == "responses":
        tool = {"type": "function", "name": name}
        return [
            {"type": "compaction", "encrypted_content": f"sealed{number}"},
            {"type": "tool_search_call", "call_id": id, "arguments": {}, "execution": "client"},
            {"type": "tool_search_output", "call_id": id, "tools": [tool], "execution": "client"},
        ]
    return [
        said({"type": "compaction", "content": f"sealed{number}"}, use(id, "find_tools")),
        asked(answer(id, [{"type": "tool_reference", "tool_name": name}])),
    ]


@pytest.mark.parametrize("format", ["anthropic", "responses"])
async def test_a_superseded_compaction_is_not_carried_behind_the_new_one(compress, format):
    sent = [*history(format, REQUEST), *compaction_and_search(format, 1), *compaction_and_search(format, 2)]

    result = await compress([*sent, *history(format, *work(9))])

    assert [name in text_of(result.messages) for name in ("tool_1", "sealed2")] == [True, True]
    assert not any("sealed1" in text_of(m) for m in result.messages if not summaries_in([m]))
    assert faults(result.messages, format) == []


async def test_the_removal_of_a_tool_stays_behind_the_search_that_loaded_it(compress):
    loading = [said(use("s", "search")), asked(answer("s", [{"type": "tool_reference", "tool_name": "pay"}]))]
    removal = {
        "role": "system",
        "content": [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": "pay"}}],
    }
    sent = [*history("anthropic", REQUEST), *loading, *history("anthropic", *work(3)), removal]

    result = await compress([*sent, *history("anthropic", *work(9, start=3))])

    assert result.messages[2:5] == [*loading, removal]
