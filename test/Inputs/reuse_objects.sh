#!/bin/bash
# reuse_objects.sh BUILD COMMAND...
# A compiler launcher for tests that build kernelc again. It copies each of kernelc's objects from the
# build folder BUILD, so that all is done for real but the minutes of compiling. If $REUSE_LOG names a
# file, it adds the commands that it left out to it.
build=$1
shift
previous=
for word; do
  [[ $previous == -o ]] && output=$word
  previous=$word
done
case $output in
lib/*/CMakeFiles/Kernelc* | tools/*/CMakeFiles/[Kk]ernelc*)
  echo "$*" >>"${REUSE_LOG:-/dev/null}"
  if [[ $output == *.pch ]]; then touch "$output"; else cp "$build/$output" "$output"; fi
  ;;
*) exec "$@" ;;
esac
