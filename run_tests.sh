#!/bin/sh
# Lints, checks types and imports, and runs the tests. Any arguments go to pytest.
set -eu
ROOT=$(cd "$(dirname "$0")" && pwd)
. "$ROOT/environment.sh"

cd "$ROOT"
PATH="$VENV/bin:$PATH"
ruff check .
ruff format --check .
mypy
lint-imports
# A process for each core gets through small graphs sooner than threads within each operation do.
export TF_NUM_INTRAOP_THREADS=1 OMP_NUM_THREADS=1
exec pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "$@"
