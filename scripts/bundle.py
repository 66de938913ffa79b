"""Build the bundle that Claude Desktop installs with one click: `python scripts/bundle.py`.

It holds our source only. The host's uv fetches Python and the dependencies, so one file fits all systems.
"""

import argparse
import json
import tomllib
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# Run from inside the package, a script would put our modules ahead of the standard library's.
ENTRY_POINT = "server.py"


def manifest(project: dict[str, Any]) -> dict[str, Any]:
    return {
        "manifest_version": "0.4",
        "name": project["name"],
        "display_name": "Hermes",
        "version": project["version"],
        "description": project["description"],
        "long_description": 'Say "save this as tax-return" in a chat, and "continue tax-return" in the next.',
        "author": {"name": "The hermes-mcp contributors"},
        "license": project["license"],
        "keywords": project["keywords"],
        "server": {
            "type": "uv",
            "entry_point": ENTRY_POINT,
            "mcp_config": {"command": "uv", "args": ["run", "--directory", "${__dirname}", ENTRY_POINT]},
        },
        "tools_generated": True,
        "prompts_generated": True,
        "compatibility": {
            "platforms": ["darwin", "win32", "linux"],
            "runtimes": {"python": project["requires-python"]},
        },
    }


def contents(project: dict[str, Any]) -> dict[str, bytes]:
    package = [path.relative_to(ROOT) for path in sorted((ROOT / "hermes_mcp").rglob("*")) if path.is_file()]
    sources = [
        path.as_posix()
        for path in package
        if not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    ]
    names = ["pyproject.toml", project["readme"], *project["license-files"], *sources]
    return {
        "manifest.json": json.dumps(manifest(project), indent=2).encode(),
        ENTRY_POINT: (ROOT / "hermes_mcp" / "__main__.py").read_bytes(),
        **{name: (ROOT / name).read_bytes() for name in names},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist", help="default: dist")
    folder = parser.parse_args().folder
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    target = folder / f"{project['name']}-{project['version']}.mcpb"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as bundle:
        for name, content in contents(project).items():
            member = zipfile.ZipInfo(name)  # with no date of its own, so that a build can be repeated exactly
            member.external_attr = 0o100644 << 16
            bundle.writestr(member, content, zipfile.ZIP_DEFLATED)
    print(target)


if __name__ == "__main__":
    main()
