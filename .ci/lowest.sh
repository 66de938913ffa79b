#!/usr/bin/env bash
# Tests the lowest versions that pyproject.toml declares, and that we can be installed beside other frameworks.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=.cache/lowest
rm -rf "$folder"

# Prints the requirements of the package, or of some extras, each pinned to its lower bound.
pin() {
    .venv/bin/python - "$@" <<'PYTHON'
import re, sys, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = [line for name in sys.argv[1:] for line in project["optional-dependencies"][name]]
print("\n".join(re.sub(r">=([\d.]+),<[\d.]+", r"==\1", line) for line in extras or project["dependencies"]))
PYTHON
}

install() {
    .venv/bin/uv venv --quiet --python .venv/bin/python "$folder/$1"
    .venv/bin/uv pip install --quiet --python "$folder/$1" -e . pytest pytest-asyncio "${@:2}"
}

echo "== The lowest dependencies"
install core -r <(pin) hypothesis pyte
"$folder/core/bin/pytest" -q -p no:cacheprovider tests/{cli,events,server,store,summarizers,text} tests/test_settings.py \
    tests/hosts/test_{checkup,registration}.py

# The frameworks need newer dependencies than we do, so they have an environment of their own.
echo "== The lowest frameworks"
install frameworks -r <(pin langchain openai-agents pydantic-ai) \
    langchain-anthropic langchain-openai langgraph-checkpoint-sqlite
"$folder/frameworks/bin/pytest" -q -p no:cacheprovider tests/adapters

# The bounds keep a resolver from settling for an ancient release that has no requirements.
echo "== Beside other frameworks"
for neighbour in 'strands-agents[anthropic,openai]>=1.70' 'crewai[anthropic]>=1.15.44'; do
    echo "$neighbour" | .venv/bin/uv pip compile --quiet --python .venv/bin/python pyproject.toml - >/dev/null
    echo "$neighbour resolves"
done
