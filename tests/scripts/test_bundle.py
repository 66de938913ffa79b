import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

ROOT = Path(__file__).parents[2]
# Read before the environment is cleared: uv has to reach the package index.
INDEX_VARIABLES = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("UV_", "SSL_CERT_")) or name.lower().endswith("_proxy")
}


def build(folder):
    command = [sys.executable, ROOT / "scripts" / "bundle.py", folder]
    return Path(subprocess.check_output(command, cwd=folder.parent, text=True).strip())


def program(variable):
    if variable not in os.environ:
        pytest.fail(f'{variable} is not set. First run: eval "$(.ci/bundle.sh)"')
    return Path(os.environ[variable])


@pytest.fixture
def bundle(tmp_path):
    return build(tmp_path / "dist")


@pytest.fixture
def unpacked(bundle, tmp_path):
    folder = tmp_path / "Claude Extensions" / "hermes"
    subprocess.run([program("HERMES_TEST_MCPB"), "unpack", bundle, folder], check=True)
    return folder


def test_the_bundle_holds_the_package_with_its_data_and_nothing_else(bundle):
    with zipfile.ZipFile(bundle) as archive:
        names = archive.namelist()

    tops = {"manifest.json", "server.py", "pyproject.toml", "README.md", "LICENSE", "hermes_mcp"}
    assert {name.split("/")[0] for name in names} == tops
    assert "hermes_mcp/data/o200k_base.tiktoken.gz" in names
    assert not [name for name in names if name.endswith(".pyc")]
    assert len(names) == len(set(names))


@pytest.mark.external
def test_the_official_validator_accepts_the_bundle(unpacked):
    command = [program("HERMES_TEST_MCPB"), "validate", unpacked / "manifest.json"]

    assert "validation passes" in subprocess.check_output(command, text=True)


@pytest.mark.external
async def test_started_as_its_manifest_says_it_carries_notes_to_a_new_chat(unpacked):
    config = json.loads((unpacked / "manifest.json").read_text())["server"]["mcp_config"]
    tools = program("HERMES_TEST_UV").parent
    server = StdioServerParameters(
        command=config["command"],
        args=[word.replace("${__dirname}", str(unpacked)) for word in config["args"]],
        env=INDEX_VARIABLES
        | {"PATH": f"{tools}:{os.defpath}", "UV_CACHE_DIR": str(tools.parent / "cache")}
        | {"UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"},
        cwd="/",
    )

    async with Client(server, mode="legacy") as chat:
        await chat.call_tool("compress_context", {"session_id": "tax-return", "notes": "File jointly."})
    async with Client(server, mode="legacy") as chat:
        summary = await chat.call_tool("get_summary", {"session_id": "tax-return"})

    assert "File jointly." in summary.content[0].text
    assert list(unpacked.glob(".venv/bin/hermes-mcp"))
