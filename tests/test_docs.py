"""The manual's examples run, and say what the product does."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

from hermes_mcp import CompactionResult, arguments, results
from hermes_mcp.cli import main
from hermes_mcp.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run(command):
    result = CliRunner().invoke(main, shlex.split(command))
    assert result.exit_code == 0, result.output
    return result.output


def test_the_readmes_example_gives_the_lines_and_sizes_that_it_shows(monkeypatch):
    monkeypatch.chdir(ROOT)
    command = blocks("README.md", "sh")[0].rpartition("/hermes-mcp ")[2]
    sizes, lines = blocks("README.md", "text")
    brief, output = run(command).splitlines(), run(command.replace("--brief", "--show-summary"))
    assert len(brief) < 8
    assert [line.rstrip() for line in brief[1:3]] == sizes.splitlines()
    for line in lines.splitlines():
        assert re.search(
            "^" + ".*".join(re.escape(part.strip()) for part in line.split("…")), output, re.MULTILINE
        )
    recall = re.search(r"hermes-mcp (recall [^`]+)`", (ROOT / "README.md").read_text())[1]
    assert "each process" in run(recall)[:2_000]


def test_the_python_example_runs():
    example = blocks("docs/python.md", "python")[0]
    output = subprocess.run(
        [sys.executable, "-c", example], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert output.stdout.startswith("compacted")
    assert "hits, best first" in output.stdout


def test_the_command_line_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("history.json", "request.json"):
        shutil.copy(ROOT / "examples/conversation.json", name)
    for notes in ("Begun.", "Going on."):
        run(f"compress history.json --session fix-auth --notes '{notes}'")
    ref = re.search(r"ref:\w+", run("recall migration"))[0]
    script = re.sub(r"ref:\w+", ref, "".join(blocks("docs/command-line.md", "sh")))
    command = f'hermes-mcp() {{ {shlex.quote(sys.executable)} -m hermes_mcp "$@"; }}'
    subprocess.run(["bash", "-ec", f"{command}\n{script}"], check=True, capture_output=True)
    assert "<context_summary" in Path("shorter.json").read_text()
    assert "migration" in Path("original.txt").read_text()


def test_the_settings_examples_load(tmp_path):
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    assert examples
    for example in examples:
        (tmp_path / "config.toml").write_text(example)
        assert load_settings(tmp_path).model_fields_set


def test_the_tools_page_names_every_argument_field_reason_and_warning():
    source = "".join(path.read_text() for path in (ROOT / "hermes_mcp").rglob("*.py"))
    shapes = (arguments.CompressArguments, arguments.PruneArguments, CompactionResult)
    names = [name for shape in shapes for name in shape.__annotations__]
    names += [*get_args(results.Reason), *re.findall(r'Notice\(\s*"(\w+)"', source)]
    page = (ROOT / "docs/tools.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
