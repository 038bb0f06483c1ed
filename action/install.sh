#!/usr/bin/env bash
# Installs this copy of mcp-swarms, with its locked dependencies: install.sh FOLDER
# The command is then FOLDER/venv/bin/mcp-swarms. Needs python3 with pip.
set -euo pipefail

folder=$(realpath "$1")
# Away from the reviewed checkout, where Python and uv would find modules and settings.
cd "$(dirname "$0")/.."

# Other variables may hold keys, or point pip and uv at the reviewed checkout.
kept=()
for name in PATH HOME TMPDIR SSL_CERT_{FILE,DIR} {HTTP,HTTPS,NO}_PROXY {http,https,no}_proxy; do
    [[ -z ${!name:-} ]] || kept+=("$name=${!name}")
done

env -i "${kept[@]}" python3 -I -m pip install --quiet --disable-pip-version-check \
    --only-binary :all: --target "$folder/uv" uv==0.13.15
# uv's cache would not notice that the code has changed, hence --reinstall-package.
env -i "${kept[@]}" UV_PROJECT_ENVIRONMENT="$folder/venv" "$folder/uv/bin/uv" sync --quiet \
    --no-config --frozen --no-dev --no-editable --reinstall-package mcp-swarms
