"""What users install must do the main job away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.external

ROOT = Path(__file__).parents[1]
# Taken before the fixtures clear it: pip needs the user's index and proxy.
INSTALLING = dict(os.environ)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, env=INSTALLING)
    return next(folder.glob("*.whl"))


def test_the_wheel_ships_every_file_of_the_package(wheel):
    shipped = set(zipfile.ZipFile(wheel).namelist())
    assert set(run("git", "ls-files", "hermes_mcp", cwd=ROOT).split()) <= shipped
    for ending in ("o200k_base.tiktoken.gz", "prompts/update.md", "plugin/compact.js", "py.typed"):
        assert any(name.endswith(ending) for name in shipped)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_compacts_a_conversation(source, wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("HERMES_MCP_SEARCH__BY_MEANING")  # it has no extra, and must need none
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    requirement = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement, env=INSTALLING)
    shutil.copy(ROOT / "examples/conversation.json", tmp_path)
    command = tmp_path / "venv/bin/hermes-mcp"
    result = json.loads(run(command, "compress", "conversation.json", "--json", cwd=tmp_path))
    assert result["status"] == "compacted"
    assert "No new dependencies." in result["summary"]
    assert "OPS-2291" in run(command, "recall", "which ticket", cwd=tmp_path)
