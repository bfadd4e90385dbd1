#!/bin/sh
# use-clang.sh COMPILER CLANG GCC_FLAG COMMAND...
# Runs a compiler's COMMAND, which may begin with a launcher such as ccache, with CLANG in its place.
compiler=$1 clang=$2 gcc_flag=$3 previous=
shift 3
for word; do
  shift
  # With GCC's flags, Clang would build a precompiled header on top of the one that it replaces.
  case "$previous $word" in "-o "*.gch) rm -f "$word" ;; esac
  previous=$word
  if [ "$word" = "$compiler" ]; then
    set -- "$@" "$clang" "$gcc_flag" -Qunused-arguments -Wno-unknown-warning-option \
      -Wno-ignored-optimization-argument
  else
    set -- "$@" "$word"
  fi
done
# The other compiler's linker could not read this Clang's bitcode.
exec "$@" -fno-lto
