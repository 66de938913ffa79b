import re

import pytest

from hermes_mcp.store import open_database
from hermes_mcp.store.access import authenticate
from tests.support.command_line import run
from tests.support.stored import bytes_on_disk


def owner_of(printed):
    return authenticate(open_database(), printed.strip())


def test_the_token_is_printed_alone_once_and_never_stored():
    added = run("token", "add", "ada@example.com")
    assert re.fullmatch(r"\S{40,}\n", added.output)
    assert owner_of(added.stdout) == "token:ada@example.com"
    assert added.stdout.strip().encode() not in bytes_on_disk()
    assert re.fullmatch(r"ada@example.com\tactive\t[-\d :]+\n", run("token", "list").stdout)


def test_a_token_is_replaced_only_after_it_is_revoked():
    old = run("token", "add", "ada").stdout
    again = run("token", "add", "ada")
    assert (again.exit_code, again.stdout, owner_of(old)) == (1, "", "token:ada")
    assert "token revoke ada" in again.stderr

    assert run("token", "revoke", "ada").exit_code == 0
    assert "ada\trevoked" in run("token", "list").stdout
    assert (owner_of(run("token", "add", "ada").stdout), owner_of(old)) == ("token:ada", None)


@pytest.mark.parametrize("name", ["", "Ada", "a b", "ada\n", "\x1b[2J", "a" * 65, "\udcff"])
def test_a_bad_name_is_refused_and_leaves_the_server_open(name):
    assert "lowercase letters" in run("token", "add", name).stderr
    assert "No token is named" in run("token", "revoke", name).stderr
    assert run("token", "list").stdout == ""
