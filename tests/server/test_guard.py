import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from hermes_mcp import SettingsError
from hermes_mcp.server.guard import Guard
from hermes_mcp.settings import ServerSettings, find_database_path
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token, revoke_token
from hermes_mcp.store.protocol import LOCAL_OWNER

TEAM = ServerSettings(
    allowed_hosts=("Memory.example.com:443",), allowed_origins=("https://app.example.com/",)
)


@pytest.fixture
def database():
    return open_database()


def request(**headers):
    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    return Request({"type": "http", "headers": pairs, "server": ("192.0.2.7", 8000)})


@pytest.mark.parametrize(
    ("host", "settings"), [("0.0.0.0", ServerSettings()), ("::", ServerSettings()), ("127.0.0.1", TEAM)]
)
def test_a_server_that_others_can_reach_does_not_start_without_a_token(database, host, settings):
    with pytest.raises(SettingsError, match="token add"):
        Guard(database, settings, host)


@pytest.mark.parametrize(
    "host", ["localhost:8000", "127.0.0.1", "[::1]:80", "192.0.2.7:8000", "MEMORY.example.com"]
)
@pytest.mark.parametrize("origin", ["", "http://localhost:6274", "https://app.example.com"])
async def test_its_own_names_and_allowed_pages_get_in(database, host, origin):
    call = request(host=host, origin=origin, authorization=f"bearer {issue_token(database, 'ada')}")
    guard = Guard(database, TEAM, "0.0.0.0")
    guard.check_address(call)
    assert await guard.identify(call) == "token:ada"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        *(({"host": host}, 421) for host in ["other.example", "localhost.other.example", "[", ""]),
        *(
            ({"host": "localhost", "origin": origin}, 403)
            for origin in ["https://other.example", "http://app.example.com", "null"]
        ),
    ],
)
def test_other_names_and_pages_are_refused_on_any_address(database, headers, status):
    issue_token(database, "ada")
    with pytest.raises(HTTPException) as refusal:
        Guard(database, TEAM, "0.0.0.0").check_address(request(**headers))
    assert refusal.value.status_code == status


async def test_the_first_token_closes_the_server_for_good(database):
    guard = Guard(database, ServerSettings(), "localhost")
    assert await guard.identify(request()) == LOCAL_OWNER

    holder = request(authorization=f"Bearer {issue_token(database, 'local')}")
    assert await guard.identify(holder) != LOCAL_OWNER

    revoke_token(database, "local")
    restarted = Guard(database, ServerSettings(), "localhost")
    for change in (lambda: None, find_database_path().unlink):
        change()
        for call in (request(), request(authorization="Bearer "), holder):
            for each in (guard, restarted):
                with pytest.raises(HTTPException, match="401"):
                    await each.identify(call)
