#!/bin/bash
# What `%elsewhere %s` does: splits the test into a temporary folder outside the checkout, and runs
# its part `test.sh` there, with nothing of the build on PATH. The script has $ROOT, $BUILD and $CLANG,
# and the functions below.
set -euo pipefail
ROOT=$1 BUILD=$2 CLANG=$3 PYTHON=$4
PATH=${PATH#"$BUILD/bin:"}
HERE=$(realpath "$(mktemp -d)")
trap 'rm -rf "$HERE"' EXIT
split-file "$5" "$HERE"
cd "$HERE"

# Installs kernelc, moves it to the given folder, and puts it on PATH.
install_kernelc() {
  cmake --install "$BUILD" --prefix "$HERE/before the move" >/dev/null
  mv "$HERE/before the move" "$1"
  PATH=$HERE/$1/bin:$PATH
}

# says TEXT COMMAND...: the command succeeds, and its output holds the text.
says() {
  local text=$1 output status=0
  shift
  output=$("$@" 2>&1) || status=$?
  echo "$output"
  [[ $status == 0 && $output == *"$text"* ]]
}

# fails STATUS TEXT COMMAND...
fails() { says "$2" sh "$ROOT/test/Inputs/exits.sh" "$1" "${@:3}"; }

# from_manual PAGE TEXT: prints the page's one code block that holds the text.
from_manual() { "$PYTHON" "$ROOT/test/Docs/Inputs/examples.py" --print "$2" "$ROOT/docs/$1"; }

set -x
source test.sh
