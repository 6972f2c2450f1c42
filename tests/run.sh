#!/usr/bin/env bash
# Installs sentcnn and the test tools into .venv, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
if ! .venv/bin/python -m pip show --quiet torch 2>/dev/null; then
    cat >&2 <<'END'
The tests need torch, which this installs into .venv. On Linux, PyPI's torch brings
gigabytes of CUDA libraries. To avoid them, press Ctrl-C and first run:

    python3 -m venv .venv
    .venv/bin/pip install --upgrade pip
    .venv/bin/pip install torch --index-url https://download.pytorch.org/whl/cpu

END
fi
bash .ci/install "[test]"
.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
