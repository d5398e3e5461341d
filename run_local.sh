#!/usr/bin/env bash
# Makes .venv if need be, and runs the job on this machine.
#
#   ./run_local.sh [flags]         the job. Without flags it runs the packaged sample
#   ./run_local.sh test [flags]    the tests
#   ./run_local.sh install         only the environment, with the tools for development
#
# Set PYTHON to choose the interpreter.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

fail() {
  echo "run_local.sh: $1" >&2
  exit 2
}

find_python() {
  for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; then
      return
    fi
  done
  fail "Recordmill needs Python 3.11, 3.12 or 3.13. Install one, or set PYTHON to its path."
}

install() {
  case "$(uname -s) $(uname -m)" in
    "Linux x86_64" | "Darwin arm64") ;;
    *) fail "tfx-bsl has no build for $(uname -sm). Use x86-64 Linux, or macOS on Apple silicon." ;;
  esac
  local state
  state=$(cat "$root"/{setup.py,constraints.txt,pipeline/requirements.txt} | cksum)
  if grep -qsxF -e "$state $1" -e "$state [dev]" "$venv/installed"; then
    return
  fi
  if [[ ! -x $venv/bin/python ]]; then
    find_python
    "$python" -m venv "$venv" || fail "$python cannot make a virtual environment. Install python3-venv."
  fi
  echo "Installing into $venv. The first time, this takes a few minutes." >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --constraint "$root/constraints.txt" --editable "$root$1"
  echo "$state $1" >"$venv/installed"
}

case "${1:-}" in
  install) install "[dev]" ;;
  test)
    install "[dev]"
    cd "$root"
    exec "$venv/bin/python" -m pytest --numprocesses=2 --dist=loadscope "${@:2}"
    ;;
  *)
    install ""
    exec "$venv/bin/python" -m pipeline.run --runner=DirectRunner "$@"
    ;;
esac
