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

provide HERMES_TEST_HOSTS_NODE node-24.16.0 bin/node from_conda nodejs=24.16.0
PATH="$cache/node-24.16.0/bin:$PATH"
# Their install scripts reach for the network.
export npm_config_ignore_scripts=true
provide HERMES_TEST_PI pi-1.10.0 node_modules/.bin/pi from_npm @earendil-works/pi-coding-agent@1.10.0
provide HERMES_TEST_OPENCODE opencode-2.2.5 node_modules/@opencode/cli-linux-x64/bin/opencode from_npm @opencode/cli-linux-x64@2.2.5
provide HERMES_TEST_OLD_OPENCODE opencode-1.19.5 node_modules/opencode-linux-x64/bin/opencode from_npm opencode-linux-x64@1.19.5
provide HERMES_TEST_OPENCLAW openclaw-2026.9.6 node_modules/.bin/openclaw from_npm openclaw@2026.9.6
provide HERMES_TEST_CLINE cline-3.0.76 node_modules/@cline/cli-linux-x64/bin/cline from_npm @cline/cli-linux-x64@3.0.76
