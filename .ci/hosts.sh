#!/bin/sh
# Installs the real hosts that `pytest -m external` drives, and prints where they are:
#   eval "$(.ci/hosts.sh)" && pytest -m external tests/hosts
set -eu

cache="$(cd "$(dirname "$0")/.." && pwd)/.cache/hosts"
. "$(dirname "$0")/provide.sh"

provide HERMES_TEST_CLAUDE_CODE claude-code-2.1.358 node_modules/.bin/claude from_npm @anthropic-ai/claude-code@2.1.358
# A version from before plugin modules, which runs only the hooks.
provide HERMES_TEST_OLD_CLAUDE_CODE claude-code-2.1.280 node_modules/.bin/claude from_npm @anthropic-ai/claude-code@2.1.280
provide HERMES_TEST_CODEX codex-0.177.3 node_modules/.bin/codex from_npm @openai/codex@0.177.3
provide HERMES_TEST_HERMES_AGENT hermes-agent-0.19.0 bin/python from_pypi hermes-agent==0.19.0
