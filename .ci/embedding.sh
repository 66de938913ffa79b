#!/bin/sh
# Downloads a small embedding model if it is missing. Use: eval "$(.ci/embedding.sh)"
set -eu
root="$(cd "$(dirname "$0")/.." && pwd)"
cache="$root/.cache/embedding"
. "$root/.ci/provide.sh"

from_hub() {
    HF_HOME="$1/hub" HF_HUB_DISABLE_IMPLICIT_TOKEN=1 "$root/.venv/bin/python" - "$1" "$2" <<'PYTHON'
import sys
from pathlib import Path

from hermes_mcp.embedding.files import find_model

Path(sys.argv[1], "model").symlink_to(find_model(sys.argv[2], lambda: None).folder)
PYTHON
}

provide HERMES_TEST_EMBEDDING_MODEL all-MiniLM-L6-v2 model from_hub Xenova/all-MiniLM-L6-v2
