#!/usr/bin/env bash
# Installs sentcnn and the test tools into .venv, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
bash .ci/install "[test]"
.venv/bin/python -m pytest "$@"
