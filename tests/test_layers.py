"""The rules of docs/architecture.md that the code can be held to."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "hermes_mcp"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}


def imports_of(source):
    nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom))
    return {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}


def test_imports_point_down_the_table_of_folders():
    table = (ROOT / "docs/architecture.md").read_text().partition("## Folders")[2].partition("\n## ")[0]
    layers = re.findall(r"^\| `(\w+)", table, re.MULTILINE)
    upward = [
        (name, imported)
        for name, source in SOURCES.items()
        if not name.startswith("__")
        for imported in imports_of(source)
        if imported.startswith("hermes_mcp.")
        and (target := imported.split(".")[1].replace("Compactor", "compactor"))
        and layers.index(target) < layers.index(re.split(r"[/.]", name)[0])
    ]
    assert upward == []


def test_only_load_reads_the_store_and_only_commit_writes_it():
    uses = {
        (name, "write" if method in ("commit", "find_damaged", "add_figures") else "read")
        for name, source in SOURCES.items()
        if name.startswith("engine/") and name != "engine/drafting.py"  # which touches only drafts
        for method in re.findall(r"(?<![\w.])store\.(\w+)\(", source)
    }
    assert uses == {("engine/load.py", "read"), ("engine/commit.py", "write")}


def test_nothing_outside_its_package_knows_a_format_or_a_database():
    private = re.compile(
        r"hermes_mcp\.(formats\.(?!(?:base|passages|polls|speakers|ties)\.)\w+\.|store\.(sqlite|postgres))"
    )
    assert [
        (name, imported)
        for name, source in SOURCES.items()
        for imported in imports_of(source)
        if private.match(imported) and not name.startswith(imported.split(".")[1])
    ] == []
