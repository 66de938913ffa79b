#!/usr/bin/env bash
# Tests the lowest versions that pyproject.toml declares.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=.cache/lowest
rm -rf "$folder"
variables="$(.ci/fleet.sh)"
eval "$variables"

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
install core -r <(pin) -r <(pin postgres) hypothesis pyte
"$folder/core/bin/pytest" -q -p no:cacheprovider tests/{events,server} tests/text/test_vocabulary.py \
    tests/cli/test_{compress,inspect,sessions,terminal}.py tests/hosts/test_{checkup,registration}.py \
    tests/store/test_{first_use,golden,migration}.py tests/summarizers/test_{effort,endpoint,model,replies}.py \
    tests/cli/test_exports.py
"$folder/core/bin/pytest" -q -p no:cacheprovider -m external tests/store/test_{contract,postgres}.py

# The frameworks need newer dependencies than we do, so they have an environment of their own.
echo "== The lowest frameworks"
install frameworks -r <(pin langchain openai-agents pydantic-ai) \
    'pydantic-ai-slim[anthropic,openai]' langchain-anthropic langchain-openai langgraph-checkpoint-sqlite
"$folder/frameworks/bin/pytest" -q -p no:cacheprovider tests/adapters -k "not manual"

# The bound keeps a resolver from settling for an ancient release that has no requirements.
echo "== Beside strands-agents"
echo 'strands-agents[anthropic,openai]>=1.70' |
    .venv/bin/uv pip compile --quiet --python .venv/bin/python pyproject.toml - | grep '^strands-agents=='
