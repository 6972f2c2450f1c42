#!/usr/bin/env bash
# Installs sentcnn into .venv without torch or gensim, trains on the bundled tickets, and labels
# three new ones. It needs a C compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet --no-deps -r requirements-light.txt --editable .
.venv/bin/sentcnn train examples/tickets.csv --variant rand -o tickets.pt
printf '%s\n' "I was charged twice" "my parcel is late" "I cannot log in" |
    .venv/bin/sentcnn predict tickets.pt --explain
