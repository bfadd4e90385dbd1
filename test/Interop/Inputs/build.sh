#!/bin/bash
# build.sh KERNELC NVCC -o PROGRAM: builds program.cu, for the tests and for the GPU bundle.
set -euo pipefail
kernelc=$1 nvcc=$2 program=$(realpath -m "$4") inputs=$(dirname "$(realpath "$0")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$kernelc" build -c "$inputs/ops.cpp" -o ops.o
"$kernelc" build --emit=cubin "$inputs/ops.cpp" -o ops.cubin
notes=$("$kernelc" build --emit=ptx "$inputs/ops.cpp" | grep -A2 '^//   entry transposed$')
[[ $notes =~ block:\ ([0-9]+).*ask\ for:\ ([0-9]+) ]]
mapfile -t runtime < <("$kernelc" flags --link)
"$nvcc" -arch=sm_90 -DTILE_THREADS="${BASH_REMATCH[1]}" -DTILE_SHARED="${BASH_REMATCH[2]}" \
  "$inputs/program.cu" ops.o "${runtime[@]}" -lcublas -lcuda -o "$program"
