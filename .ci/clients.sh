#!/bin/sh
# Installs the MCP clients that `pytest -m external` drives, and prints where they are:
#   eval "$(.ci/clients.sh)" && pytest -m external tests/server
set -eu

cache="$(cd "$(dirname "$0")/.." && pwd)/.cache/clients"
. "$(dirname "$0")/provide.sh"

if node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
    announce HERMES_TEST_NODE "$(command -v node)"
else
    provide HERMES_TEST_NODE node-22 bin/node from_conda nodejs=22
    PATH="$cache/node-22/bin:$PATH"
fi
provide HERMES_TEST_INSPECTOR inspector-2.12.0 node_modules/.bin/mcp-inspector from_npm @modelcontextprotocol/inspector@2.12.0
provide HERMES_TEST_CONFORMANCE conformance-0.1.16 node_modules/.bin/conformance from_npm @modelcontextprotocol/conformance@0.1.16
provide HERMES_TEST_MCP_1 mcp-1.30.0 bin/python from_pypi mcp==1.30.0
