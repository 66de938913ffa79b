#!/bin/sh
# Installs llama-server and a small model if they are missing. Use: eval "$(.ci/llama.sh)"
exec python3 "$(dirname "$0")/../scripts/llama_server.py" --install-only
