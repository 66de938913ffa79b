"""Owners and sessions through the Python API."""

import os
import re
import sys

import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters

from hermes_mcp import Compactor, InputError, NotFoundError
from hermes_mcp.cli import main
from hermes_mcp.store import open_database
from hermes_mcp.store.access import authenticate, issue_token
from tests.support.histories import history, user, work

SECRET = "Her account is DE89370400440532013000."


async def save(compactor, session_id="support"):
    messages = history("openai", user(SECRET), *work(12))
    await compactor.compress_context(messages=messages, session_id=session_id, tail_tokens=0)
    return re.search(r"ref:\w+", await compactor.recall(query="her account"))[0]


@pytest.mark.parametrize("other", [None, "bob", "Ada", "local", "token:ada"])
async def test_an_owner_reaches_nothing_of_anothers(other):
    ada, stranger = Compactor(owner="ada"), Compactor(owner=other)
    ref = await save(ada)
    assert await ada.recall(ref=ref) == SECRET
    assert await stranger.list_sessions() == []
    assert "DE89" not in await stranger.recall(query="her account") + await stranger.get_summary()
    for attempt in (
        stranger.recall(ref=ref),
        stranger.get_summary(session_id="support"),
        stranger.delete_session("support"),
    ):
        with pytest.raises(NotFoundError):
            await attempt


async def test_a_token_of_the_same_name_opens_the_same_sessions():
    await save(Compactor(owner="ada"))
    database = open_database()
    assert (
        database.open_store(authenticate(database, issue_token(database, "ada")))
        .read_session("support")
        .exists
    )


@pytest.mark.parametrize("owner", ["", " ", 42, "a\nb", "x" * 201, "\ud83d"])
def test_an_owner_that_is_no_name_is_refused(owner):
    with pytest.raises(InputError, match="`owner` must be"):
        Compactor(owner=owner)


async def test_sessions_are_listed_with_or_without_a_summary_and_deleted_for_good():
    compactor = Compactor(owner="ada")
    ref = await save(compactor)
    await compactor.compress_context(
        messages=[{"role": "user", "content": "Hello."}], session_id="new", trigger_tokens=999
    )
    new, old = await compactor.list_sessions()
    assert (new.session_id, new.versions, new.originals, old.session_id, old.versions) == (
        "new",
        0,
        1,
        "support",
        1,
    )
    assert await compactor.list_sessions(1) == [new]

    await compactor.delete_session("support")
    assert await compactor.list_sessions() == [new]
    with pytest.raises(NotFoundError):
        await compactor.recall(ref=ref)
    for attempt in (compactor.delete_session(None), compactor.delete_session(7), compactor.list_sessions(-1)):
        with pytest.raises(InputError):
            await attempt


async def test_a_server_on_stdio_serves_its_owner_alone(tmp_path):
    ours, theirs = await save(Compactor(owner="Customer 42")), await save(Compactor(), "local-work")
    assert ours == theirs
    await Compactor().compress_context(session_id="local-work", notes="The vault code is 7731.")
    vault = re.search(r"ref:\w+", await Compactor().recall(query="vault code"))[0]
    command = ["-m", "hermes_mcp", "serve", "--owner", "Customer 42"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    ) as client:
        assert (await client.call_tool("recall", {"ref": ours})).content[0].text == SECRET
        assert (await client.call_tool("recall", {"ref": vault})).is_error
        assert [resource.name for resource in (await client.list_resources()).resources] == ["support"]
        refusal = await client.call_tool("compress_context", {"transcript": str(tmp_path / "log.jsonl")})
        assert "reads no files" in refusal.content[0].text


async def test_the_command_line_knows_an_owner_that_has_no_token():
    await save(Compactor(owner="Customer 42"))

    def run(*words):
        return CliRunner().invoke(main, words)

    assert run("sessions", "list").stdout.startswith("support\tCustomer 42\t")
    assert "no session has that owner" in run("sessions", "list", "--owner", "Customer 43").stderr
    assert run("sessions", "delete", "support", "--owner", "Customer 42").exit_code == 0
    assert "--owner is for stdio" in run("serve", "--transport", "http", "--owner", "ada").stderr
