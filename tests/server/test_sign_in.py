"""OAuth, against a real server and an issuer on loopback."""

import asyncio
import base64
import hmac
import json
import re
import time
from contextlib import contextmanager

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from bench.postgres import find_free_port
from bench.replicas import Replica, wait_until_listening
from bench.serving import history
from hermes_mcp import Compactor, SettingsError
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.server import issuer_keys
from hermes_mcp.server.issuer_keys import IssuerError
from hermes_mcp.server.sign_in import SignIn
from hermes_mcp.settings import OAuthSettings, load_settings
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token, revoke_token
from tests.support.command_line import run
from tests.support.issuer import Issuer, Key

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
PUBLIC = "https://memory.example.com"


@contextmanager
def serve(home, issuer):
    port = find_free_port()
    settings = {
        "oauth.issuer": issuer.name,
        "oauth.server_url": f"http://127.0.0.1:{port}",
        "oauth.scopes": "memory",
    }
    replica = Replica(home, settings, port)
    try:
        wait_until_listening(replica.server)
        yield replica.server
    finally:
        replica.kill()


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, issuer):
    with serve(tmp_path_factory.mktemp("oauth") / "home", issuer) as running:
        yield running


@pytest.fixture
def sign(server, issuer):
    return lambda **changes: issuer.sign(**{"audience": f"{server.url}/mcp", "scope": "memory", **changes})


def ping(server, token=None, **headers):
    headers |= {"Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.post(f"{server.url}/mcp", json=PING, headers=headers, timeout=60)


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_the_sdks_client_finds_the_issuer_and_signs_in(server, issuer, path):
    oauth = pytest.importorskip("mcp.client.oauth", reason="it came with mcp 2.4")
    browser, visits = httpx2.AsyncClient(follow_redirects=True), []

    async def open_url(url):
        visits.append(asyncio.create_task(browser.get(url)))

    auth = oauth.BrowserAuth("a test", open_url=open_url)
    async with browser, httpx2.AsyncClient(auth=auth, timeout=60) as http:
        url = server.url + path
        streams = (
            streamable_http_client(url, http_client=http) if path == "/mcp" else sse_client(url, auth=auth)
        )
        async with Client(streams, mode="auto" if path == "/mcp" else "legacy") as client:
            await client.call_tool("compress_context", {"session_id": path, "notes": "## Goal\nSign in."})
        await asyncio.gather(*visits)

    [session] = [each for each in open_database(server.log.parent).list_sessions() if each.session_id == path]
    assert (session.owner, session.goal, len(visits)) == (f"oauth:{issuer.name} ada", "Sign in.", 1)


def test_a_caller_without_a_token_is_told_where_to_get_one(server, issuer):
    refusal = ping(server)
    metadata = httpx2.get(
        re.search('resource_metadata="(.*?)"', refusal.headers["www-authenticate"])[1]
    ).json()
    assert refusal.status_code == 401
    assert (metadata["resource"], metadata["authorization_servers"], metadata["scopes_supported"]) == (
        f"{server.url}/mcp",
        [issuer.name],
        ["memory"],
    )


def forge(claims, algorithm, key_id, secret=None):
    def encode(part):
        return base64.urlsafe_b64encode(part).rstrip(b"=")

    signed = b".".join(
        encode(json.dumps(part).encode()) for part in ({"alg": algorithm, "kid": key_id}, claims)
    )
    return (signed + b"." + (encode(hmac.digest(secret, signed, "sha256")) if secret else b"")).decode()


def test_only_a_sound_token_gets_in_and_the_log_says_why_another_does_not(server, issuer, sign):
    key, now, claims = issuer.keys[-1], int(time.time()), issuer.claim(f"{server.url}/mcp", scope="memory")
    public = key.private.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    refused = [
        (sign(exp=now - 2), "expired"),
        (sign(nbf=now + 600), "not valid yet"),
        (sign(exp=None), "lacks the claim exp"),
        (forge(claims, "none", key.name), "no public key"),
        (forge(claims, "RS256", key.name), "no public key"),
        (forge(claims, "HS256", key.name, public), "no public key"),
        (forge(claims, ["RS256"], key.name), "no public key"),
        (sign(key=Key("RS256", key.name)), "no public key"),
        (sign(key=Key("ES256", key.name)), "no public key"),
        (sign(key=Key()), "no public key"),
        (sign(audience="https://other.example.com/mcp"), "audience"),
        (sign(audience=f"{server.url}/mcp/more"), "audience"),
        (sign(audience=None), "lacks the claim aud"),
        (sign(iss=issuer.name[:-1]), "issuer"),
        (sign(sub=None), "lacks the claim sub"),
        (sign(sub="a\0b"), "printable"),
        (sign(sub=""), "printable"),
        (sign(exp=float("inf")), "well-formed"),
        (sign(exp=[1]), "well-formed"),
        ("not.a.token", "well-formed"),
    ]
    for token, cause in refused:
        answer, line = ping(server, token), server.log.read_text().splitlines()[-1]
        assert (answer.status_code, cause in line) == (401, True), (cause, line)
        assert "invalid_token" in answer.headers["www-authenticate"] and token not in server.log.read_text()
    sound = [
        sign(),
        sign(audience=["other", server.url]),
        sign(iat=now + 5),
        sign(scope=None, scp=["a", "memory"]),
    ]
    assert [ping(server, token).status_code for token in sound] == [200] * 4


def test_a_token_without_the_scope_is_told_so(server, sign):
    answer = ping(server, sign(scope="memory-lite"))
    assert answer.status_code == 403 and "insufficient_scope" in answer.headers["www-authenticate"]


async def test_a_subject_learns_nothing_of_another_or_of_a_namesake(server, sign):
    home, messages = server.log.parent, history("walrus", 6)
    arguments = {"session_id": "private", "messages": messages, "tail_tokens": 0}
    async with server.client(token=sign(sub="eve")) as client:
        result = (await client.call_tool("compress_context", arguments)).structured_content
    await Compactor(home).compress_context(**arguments)
    await Compactor(home, owner="bob").compress_context(**arguments)
    ref, namesake = re.search(REF_PATTERN, result["summary"])[0], issue_token(open_database(home), "eve")

    for token in (namesake, *(sign(sub=subject) for subject in ("Eve", "eve ", "local", "bob", "token:bob"))):
        async with server.client(token=token) as client:
            calls = [("recall", {"ref": ref}), ("get_summary", {"session_id": "private"})]
            assert [(await client.call_tool(*call)).is_error for call in calls] == [True, True]
            calls = [("recall", {"query": "lease", "session_id": "*"}), ("get_summary", {"session_id": "*"})]
            assert not any(["private" in (await client.call_tool(*call)).content[0].text for call in calls])
            assert (await client.list_resources()).resources == []
            with pytest.raises(MCPError):
                await client.read_resource("hermes://summary/private")
            sent = {"messages": result["messages"], "dry_run": True}
            answer = (await client.call_tool("compress_context", sent)).structured_content
            assert (answer["version"], answer["warnings"][0]["code"]) == (None, "unknown_refs")
    async with server.client(token=sign(sub="eve")) as client:
        assert not (await client.call_tool("recall", {"ref": ref})).is_error


def test_a_static_token_works_beside_sign_in_until_it_is_revoked(server):
    database = open_database(server.log.parent)
    token = issue_token(database, "robot")
    assert ping(server, token).status_code == 200
    revoke_token(database, "robot")
    assert ping(server, token).status_code == 401


async def test_a_stream_answers_its_subjects_next_token_and_no_other_subject(server, sign):
    async with httpx2.AsyncClient(base_url=server.url, timeout=60) as http:
        opener = {"Authorization": f"Bearer {sign(jti='1')}"}
        async with http.stream("GET", "/sse", headers=opener) as stream:
            lines = stream.aiter_lines()
            path = await anext(line[6:] async for line in lines if line.startswith("data: "))
            posts = [
                await http.post(path, json=PING, headers={"Authorization": f"Bearer {token}"})
                for token in (sign(sub="eve"), sign(exp=1), sign(jti="2"))
            ]
    assert [post.status_code for post in posts] == [404, 401, 202]


async def test_an_administrator_reaches_a_subjects_sessions(server, issuer, sign):
    async with server.client(token=sign(sub="auth|42")) as client:
        await client.call_tool("compress_context", {"session_id": "hers", "notes": "## Goal\nLeave."})
    env = {
        "HERMES_MCP_HOME": str(server.log.parent),
        "HERMES_MCP_OAUTH__ISSUER": issuer.name,
        "HERMES_MCP_OAUTH__SERVER_URL": server.url,
    }
    assert f"hers\tsubject auth|42 at {issuer.name}\t" in run("sessions", "list", env=env).stdout
    [owner] = json.loads(run("stats", "--subject", "auth|42", "--json", env=env).stdout)["owners"]
    assert (owner["subject"], owner["owner"], owner["saves"]) == ("auth|42", None, 1)
    assert run("sessions", "delete", "hers", env=env).exit_code == 1
    assert run("sessions", "delete", "hers", "--subject", "auth|42", env=env).exit_code == 0
    assert "oauth.issuer" in run("sessions", "list", "--subject", "auth|42").stderr


def test_while_the_issuer_is_away_a_token_is_neither_accepted_nor_called_wrong(tmp_path):
    with Issuer() as issuer:
        issuer.is_down = True
        with serve(tmp_path / "server", issuer) as server:
            token = issuer.sign(server.url, scope="memory")
            assert (
                ping(server, token).status_code == 503
                and "fetched: Server error '503" in server.log.read_text()
            )
            env = {"HERMES_MCP_OAUTH__ISSUER": issuer.name, "HERMES_MCP_OAUTH__SERVER_URL": server.url}
            assert "fault  sign-in" in run("doctor", env=env).stdout
            issuer.is_down = False
            assert "ok     sign-in" in run("doctor", env=env).stdout
            assert ping(server, token).status_code == 200


@pytest.fixture
def own_issuer(monkeypatch):
    monkeypatch.setattr(issuer_keys, "_PAUSE_SECONDS", 0.05)
    with Issuer("/realms/team") as running:
        yield running


def open_sign_in(issuer, **more):
    return SignIn(OAuthSettings(issuer=issuer.name, server_url=f"{PUBLIC}/mcp", **more))


def age(sign_in, seconds):
    sign_in.keys._fetched_at -= seconds
    sign_in.keys._tried_at -= seconds


@pytest.mark.parametrize("algorithm", ["RS256", "ES256", "EdDSA"])
async def test_a_new_key_serves_at_once_and_a_withdrawn_one_not_for_long(own_issuer, algorithm):
    sign_in, old = open_sign_in(own_issuer), own_issuer.sign(PUBLIC)
    assert await sign_in.verify_token(old) and await sign_in.verify_token(old)
    assert own_issuer.key_fetches == 1

    own_issuer.keys.append(Key(algorithm))
    assert await sign_in.verify_token(own_issuer.sign(PUBLIC)) and await sign_in.verify_token(old)

    del own_issuer.keys[0]
    age(sign_in, 301)
    assert await sign_in.verify_token(old) is None

    own_issuer.keys = [key := Key(algorithm, own_issuer.keys[0].name)]
    assert await sign_in.verify_token(jwt.encode(own_issuer.claim(PUBLIC), key.private, algorithm))


async def test_many_tokens_of_unknown_keys_make_few_fetches(own_issuer):
    sign_in, tokens = open_sign_in(own_issuer), [own_issuer.sign(PUBLIC, Key()) for _ in range(50)]
    assert not any(await asyncio.gather(*map(sign_in.verify_token, tokens)))
    assert own_issuer.key_fetches <= 2


async def test_known_keys_outlast_a_short_outage_of_the_issuer(own_issuer):
    sign_in, token = open_sign_in(own_issuer), own_issuer.sign(PUBLIC)
    await sign_in.verify_token(token)
    own_issuer.is_down = True
    age(sign_in, 1_800)
    assert await sign_in.verify_token(token)
    age(sign_in, 1_801)
    with pytest.raises(IssuerError):
        await sign_in.verify_token(token)


async def test_keys_are_found_by_openid_discovery_or_by_the_setting(own_issuer):
    own_issuer.metadata_path = "/realms/team/.well-known/openid-configuration"
    assert await open_sign_in(own_issuer).verify_token(own_issuer.sign(PUBLIC))
    own_issuer.metadata_path = "/nowhere"
    sign_in = open_sign_in(own_issuer, jwks_url=f"{own_issuer.url}/keys", audience=["api://memory"])
    assert await sign_in.verify_token(own_issuer.sign("api://memory"))
    assert await sign_in.verify_token(own_issuer.sign(PUBLIC)) is None


async def test_an_issuer_that_goes_by_another_name_is_not_trusted(own_issuer):
    sign_in, token = open_sign_in(own_issuer), own_issuer.sign(PUBLIC)
    own_issuer.name += "/"
    with pytest.raises(IssuerError, match="calls itself"):
        await sign_in.verify_token(token)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"server_url": ""}, "needs both"),
        ({"issuer": "", "server_url": "", "scopes": ["memory"]}, "needs both"),
        ({"issuer": "http://login.example.com"}, "https://"),
        ({"jwks_url": "http://127.0.0.1.example.com/keys"}, "https://"),
        ({"server_url": f"{PUBLIC}/team/mcp"}, "no path"),
        ({"scopes": ['a"b']}, "one word"),
    ],
)
def test_settings_that_would_not_work_or_not_be_safe_are_refused(given, cause):
    with pytest.raises(SettingsError, match=cause):
        load_settings(
            overrides={"oauth": {"issuer": "https://login.example.com", "server_url": PUBLIC, **given}}
        )
