#!/usr/bin/env bash
# Has the official SDKs of generations 1 and 2 follow the replay server, each in a venv of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
venvs=$(mktemp -d)
trap 'rm -rf "$venvs"' EXIT
for pair in 1:0.15.0 2:0.27.0; do
  python3 -m venv "$venvs/${pair%:*}"
  "$venvs/${pair%:*}/bin/pip" install --quiet "nvoken==${pair#*:}"
  export "NVOKEN_PYTHON_${pair%:*}=$venvs/${pair%:*}/bin/python"
done
./run test -k official_sdk
