#!/bin/sh
# Installs the official bundle tool, and the uv that starts a bundle, and prints where they are:
#   eval "$(.ci/bundle.sh)" && pytest -m external tests/scripts/test_bundle.py
set -eu

cache="$(cd "$(dirname "$0")/.." && pwd)/.cache/bundle"
. "$(dirname "$0")/provide.sh"

mcpb=2.1.2
uv=0.13.15
name="mcpb-$mcpb-uv-$uv"

from_npm_with_uv() {
    from_pypi "$1" "uv==$uv"
    from_npm "$1" "$2"
}

provide HERMES_TEST_MCPB "$name" node_modules/.bin/mcpb from_npm_with_uv "@anthropic-ai/mcpb@$mcpb"
announce HERMES_TEST_UV "$cache/$name/bin/uv"
