#!/usr/bin/env bash
# Installs sentcnn into .venv, trains on the bundled tickets, and labels three new ones.
set -euo pipefail
cd "$(dirname "$0")/.."
bash .ci/install
.venv/bin/sentcnn train examples/tickets.csv --variant rand -o tickets.pt
printf '%s\n' "I was charged twice" "my parcel is late" "I cannot log in" |
    .venv/bin/sentcnn predict tickets.pt --explain
