#!/usr/bin/env bash
# Installs PostgreSQL and nginx if they are missing. Use: eval "$(.ci/fleet.sh)"
set -euo pipefail
cache="$(cd "$(dirname "$0")/.." && pwd)/.cache/fleet"
. "$(dirname "$0")/provide.sh"

provide HERMES_TEST_POSTGRES postgresql-18 bin from_conda postgresql=18
provide HERMES_TEST_NGINX nginx-1.31 bin/nginx from_conda nginx=1.31
