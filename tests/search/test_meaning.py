"""Search by meaning, with the real process and libraries and a tiny model."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from bench.product import wait_for_vectors
from hermes_mcp import Compactor
from hermes_mcp.embedding import embedder
from hermes_mcp.engine.request import Caller
from hermes_mcp.search import indexer, meaning
from hermes_mcp.search.chunks import cut_chunks
from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from tests.search.asking import archive, ask, small_talk
from tests.store.harm import flip_byte
from tests.store.make_golden import GOLDEN, SESSION
from tests.support.command_line import run
from tests.support.embedding import hub, write_model
from tests.support.histories import call, filler, history, reply, user, work
from tests.support.stored import bytes_on_disk

FACT = "I am allergic to peanuts."
QUESTION = "Which food must she avoid?"
STORY = (*small_talk(5), user(FACT), *small_talk(5, 5), user("We cannot spend more than that."))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def by_meaning(home, model, monkeypatch):
    monkeypatch.delenv("HERMES_MCP_SEARCH__BY_MEANING")
    monkeypatch.setenv("HERMES_MCP_SEARCH__MODEL", str(model))
    monkeypatch.setenv("HERMES_MCP_SEARCH__WAIT_SECONDS", "60")
    monkeypatch.setattr(indexer, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(embedder, "_IDLE_SECONDS", 10)
    yield
    for thread in threading.enumerate():
        if thread.name == "hermes-mcp vectors":
            thread.join()


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    """A model that no other test has started."""
    monkeypatch.setenv("HERMES_MCP_SEARCH__MODEL", str(tmp_path / "model"))
    return write_model(tmp_path / "model")


@pytest.fixture
def served(model, tmp_path, monkeypatch):
    with hub(model) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HERMES_MCP_SEARCH__MODEL", f"owner/{tmp_path.name.strip('_')}")
        yield server


@pytest.fixture
def embedded(monkeypatch):
    """The passages that are embedded, in order. None is while `is_open` is cleared."""

    class Passages(list):
        is_open, is_reached = threading.Event(), threading.Event()

    passages, embed = Passages(), embedder.Embedder.embed

    def record(self, ready, role, text):
        if role == "passage":
            passages.is_reached.set()
            passages.is_open.wait()
            passages.append(text)
        return embed(self, ready, role, text)

    monkeypatch.setattr(embedder.Embedder, "embed", record)
    passages.is_open.set()
    yield passages
    passages.is_open.set()


def by_words():
    return Compactor(settings={"search": {"by_meaning": False}})


def impatient():
    return Compactor(settings={"search": {"wait_seconds": 0}})


def query_store(statement):
    with closing(sqlite3.connect(find_database_path(), isolation_level=None)) as connection:
        connection.create_function("flip", 1, flip_byte)
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("scope", ["s", "*"])
async def test_a_paraphrase_is_found_and_said_to_share_no_word(either_database, scope):
    await archive(*STORY, compactor=by_words())
    assert (await ask(QUESTION, compactor=by_words()))[0].startswith("No original matches")

    heading, first, *_ = await ask(QUESTION, session_id=scope)

    assert FACT in first
    assert "nearest in meaning" in heading and "By words alone" not in heading


async def test_words_and_meaning_add_up():
    await archive(
        user("Mira has a car."), *small_talk(3), user("Mira has a dog."), *small_talk(3, 3), user("A puppy.")
    )
    heading, first, *_ = await ask("Mira's pet")
    assert "Mira has a dog." in first and "nearest in meaning" not in heading


async def test_an_exact_identifier_still_comes_first_and_an_absent_one_finds_nothing():
    await archive(
        *STORY, reply("", call("run", f"{filler(300)} check_menu_v2 {filler(300, 1)}", command="ls"))
    )
    assert "check_menu_v2" in (await ask("Which food must check_menu_v2 avoid?"))[1]
    assert (await ask("food_avoid_v9"))[0].startswith("No original matches")


async def test_the_excerpt_of_a_long_text_is_its_nearest_part():
    await archive(user(f"{filler(600)}\n\n{f'{FACT} ' * 5}\n\n{filler(600, 1)}"), *small_talk(5))
    assert FACT in (await ask(QUESTION))[1]


async def test_a_query_with_half_a_character_does_not_stop_the_model():
    await archive(*STORY)
    assert FACT in (await ask(f"{QUESTION} \ud83d\0"))[1]


async def test_a_compaction_has_vectors_made_after_it_messages_first(embedded):
    await archive(user("Go."), reply("", call("read", "a heron", path="birds")), reply("Done."), user(FACT))
    while "path: birds" not in embedded:
        await asyncio.sleep(0.05)
    order = [embedded.index(text) for text in (FACT, "Done.", "a heron", "path: birds")]
    assert order == sorted(order)


async def test_while_a_text_is_embedded_others_compact_and_search_by_words(embedded):
    embedded.is_open.clear()
    await archive(*STORY)
    await asyncio.to_thread(embedded.is_reached.wait)

    await archive(user("Another."), session_id="other")
    heading, first, *_ = await ask("allergy", compactor=impatient())

    assert FACT in first and "By words alone for " in heading
    assert query_store("SELECT * FROM vectors") == []


async def test_a_text_is_embedded_once_for_all_sessions_and_again_only_if_damaged(embedded):
    compactor = Compactor()
    for session_id in ("s", "fork"):
        await archive(*STORY, compactor=compactor, session_id=session_id)
        await wait_for_vectors(compactor, session_id)
    assert embedded.count(FACT) == 1

    query_store("UPDATE vectors SET body = flip(body)")
    assert FACT in (await ask(QUESTION, compactor=compactor))[1]
    assert embedded.count(FACT) == 2


@pytest.mark.parametrize(("kind", "most"), [("result", 8), ("call", 2), ("user", 64)])
@pytest.mark.parametrize("unit", ["x", "A sentence of words. ", "設", "\n", "1,2\n"])
def test_the_work_for_a_huge_text_is_bounded(kind, most, unit):
    spans = cut_chunks(f"start {unit * (2_000_000 // len(unit))} end", kind)
    assert 0 < len(spans) <= most and all(end - start <= 500 for start, end in spans)


def test_of_a_long_result_the_prose_is_chosen():
    table = "".join(f"{number},0.{number},9\n" for number in range(2_000))
    text = f"{table}The refund is paid only when the parcel has arrived.\n{table}"
    assert any("refund" in text[start:end] for start, end in cut_chunks(text, "result"))


async def test_vectors_are_their_owners_and_leave_no_trace_when_deleted():
    his = Compactor().bind(Caller(owner="token:bob"))
    await archive(*STORY, compactor=his)
    await wait_for_vectors(his, "s")
    await archive(user("Hello."), compactor=by_words())
    bodies = [body for (body,) in query_store("SELECT body FROM vectors")]

    assert FACT not in "".join(await ask(QUESTION, session_id="*"))
    assert all(body in bytes_on_disk() for body in bodies if len(body) < 100)
    database = open_database()
    database.delete_sessions("token:bob", ["s"])
    database.delete_sessions("local", ["s"])

    assert query_store("SELECT * FROM vectors") == []
    assert not any(body in bytes_on_disk() for body in bodies)


async def test_other_weights_never_meet_the_old_vectors(tmp_path):
    await archive(*STORY)
    assert FACT in (await ask(QUESTION))[1]
    other = write_model(tmp_path / "other", meanings=["food avoid spend", "peanuts"], weights="model.onnx")
    assert (
        "spend" in (await ask(QUESTION, compactor=Compactor(settings={"search": {"model": str(other)}})))[1]
    )


@pytest.mark.parametrize("number", [1, 2, 3])
async def test_an_older_store_gains_word_forms_and_meaning(number, own_model):
    write_model(own_model, meanings=["expired lapsed"])
    find_database_path().parent.mkdir()
    shutil.copyfile(GOLDEN / f"store-v{number}.db", find_database_path())

    assert "lease 4711 expired" in (await ask("expiry", session_id=SESSION, compactor=by_words()))[1]
    await wait_for_vectors(Compactor(), SESSION)
    assert "lease 4711 expired" in (await ask("What lapsed?", session_id=SESSION))[1]


async def test_a_search_says_if_it_left_originals_out(monkeypatch):
    monkeypatch.setattr(meaning, "_MOST_ORIGINALS", 27)
    await archive(*STORY)
    heading, first, *_ = await ask(QUESTION)
    assert "Only 27 recent originals" in heading and FACT in first


async def test_without_the_extra_it_is_by_words_and_says_nothing(monkeypatch):
    monkeypatch.setattr(embedder, "find_spec", lambda _: None)
    await archive(*STORY)
    assert "[" not in (await ask("allergy"))[0]
    assert "The extra `semantic` adds meaning" in (await asyncio.to_thread(run, "doctor")).stdout


async def test_while_the_model_downloads_it_is_by_words_and_says_so(served):
    served.is_open.clear()
    await archive(*STORY)

    heading, first, *_ = await ask("allergy")
    assert "By words alone: the model is not downloaded yet" in heading and FACT in first

    served.is_open.set()
    await wait_for_vectors(Compactor(), "s")
    assert FACT in (await ask(QUESTION))[1]


def test_doctor_says_that_a_download_failed(tmp_path, monkeypatch):
    with hub(tmp_path / "nothing") as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HERMES_MCP_SEARCH__MODEL", "owner/empty")
        report = run("doctor")
    assert report.exit_code == 1
    assert "download from the Hugging Face hub failed: it has no ONNX weights" in report.stdout


def test_doctor_downloads_the_model_once(served):
    first = run("doctor")
    requests = list(served.paths)
    embedder._share.cache_clear()  # as in a new process
    second = run("doctor")

    assert (first.exit_code, second.exit_code) == (0, 0)
    assert "Downloading owner/" in first.stdout and "Downloading" not in second.stdout
    assert "by meaning with owner/" in second.stdout
    assert served.paths == requests


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (shutil.rmtree, "it is no folder, and no hub name"),
        (lambda folder: shutil.rmtree(folder / "onnx"), "it has no ONNX weights"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "it has no tokenizer.json"),
        (lambda folder: (folder / "onnx/model.onnx").write_text("half"), "onnx/model.onnx"),
    ],
)
async def test_a_model_that_cannot_load_costs_only_meaning_and_doctor_says_why(own_model, harm, cause):
    harm(own_model)
    await archive(*STORY)

    heading, first, *_ = await ask("allergy")
    report = await asyncio.to_thread(run, "doctor")

    assert "By words alone: the model failed" in heading and FACT in first
    assert report.exit_code == 1 and cause in report.stdout


@pytest.mark.parametrize("end", ["killed", "idle"])
async def test_a_model_whose_process_has_ended_starts_again(own_model, monkeypatch, end):
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    monkeypatch.setattr(embedder, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(embedder, "_IDLE_SECONDS", 1 if end == "idle" else 10)
    await archive(*STORY, compactor=by_words())
    await wait_for_vectors(Compactor(), "s")

    if end == "killed":
        processes[0].kill()
    await asyncio.to_thread(processes[0].wait)

    assert FACT in (await ask("allergy"))[1]
    assert FACT in (await ask(QUESTION))[1]
    assert len(processes) == 2


def test_the_command_line_embeds_when_it_searches_and_not_when_it_compacts(tmp_path, embedded):
    (tmp_path / "chat.json").write_text(json.dumps(history("openai", *STORY, *work(4))))
    assert run("compress", tmp_path / "chat.json", "--tail-tokens", 0).exit_code == 0
    assert embedded == []

    heading, first, *_ = run("recall", QUESTION).stdout.split("\n\n")

    assert FACT in first and "By words alone" not in heading


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {}])
def test_a_models_own_pooling_and_prompts_are_used(own_model, pooling):
    (own_model / "1_Pooling").mkdir()
    (own_model / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (own_model / "config_sentence_transformers.json").write_text('{"prompts": {"query": "dog "}}')
    model = embedder.Embedder(str(own_model))
    ready = model.prepare(None)

    query, passage = (model.embed(ready, role, "car").result() for role in ("query", "passage"))

    assert (passage[3:5], query[3:5]) == (bytes([127, 0]), bytes([0 if pooling else 127, 127]))
