import sys

import pytest

from hermes_mcp.hosts import load_client
from tests.hosts.client_configs import write

DESKTOP = "Claude/claude_desktop_config.json"
STORE_PACKAGE = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc"
STORE_CONFIG = f"{STORE_PACKAGE}/LocalCache/Roaming/{DESKTOP}"
CLINE = "settings/cline_mcp_settings.json"
OLDER_CLINE = f"Code/User/globalStorage/saoudrizwan.claude-dev/{CLINE}"


@pytest.fixture
def files(home, monkeypatch):
    def files(client, platform, *existing):
        for name in existing:
            write(home / name, "{}")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            return [path.relative_to(home).as_posix() for path in load_client(client).list_files()]

    return files


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("darwin", "Library/Application Support"), ("win32", "AppData/Roaming"), ("linux", ".config")],
)
def test_each_system_has_its_own_folder_for_apps(files, platform, folder):
    assert files("claude-desktop", platform) == [f"{folder}/{DESKTOP}"]
    assert files("opencode", platform) == [".config/opencode/opencode.json"]
    assert files("cline", platform) == [f".cline/data/{CLINE}"]
    assert files("cline", platform, f"{folder}/{OLDER_CLINE}") == [f"{folder}/{OLDER_CLINE}"]


@pytest.mark.parametrize(
    ("existing", "expected"),
    [
        pytest.param([], [STORE_CONFIG], id="fresh"),
        pytest.param([f"AppData/Roaming/{DESKTOP}"], None, id="a new private file would hide this one"),
        pytest.param([STORE_CONFIG, f"AppData/Roaming/{DESKTOP}"], None, id="both"),
    ],
)
def test_the_store_build_of_claude_desktop(files, home, existing, expected):
    (home / STORE_PACKAGE).mkdir(parents=True)

    assert files("claude-desktop", "win32", *existing) == (expected or existing)


def test_opencodes_file_with_comments_is_used_if_it_exists(files):
    assert files("opencode", "linux", ".config/opencode/opencode.jsonc") == [
        ".config/opencode/opencode.jsonc"
    ]


@pytest.mark.parametrize(
    ("client", "variable", "expected"),
    [
        ("claude-desktop", "APPDATA", f"moved/{DESKTOP}"),
        ("claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("codex", "CODEX_HOME", "moved/config.toml"),
        ("cline", "CLINE_DIR", f"moved/data/{CLINE}"),
        ("cline", "CLINE_DATA_DIR", f"moved/{CLINE}"),
        ("cline", "CLINE_MCP_SETTINGS_PATH", "moved"),
        ("opencode", "XDG_CONFIG_HOME", "moved/opencode/opencode.json"),
    ],
)
def test_a_clients_own_variable_moves_its_file(files, monkeypatch, client, variable, expected):
    monkeypatch.setenv(variable, "~/moved")

    assert files(client, "win32") == [expected]
