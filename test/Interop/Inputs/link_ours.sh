#!/bin/bash
# link_ours.sh KERNELC NVCC -o PROGRAM: builds calls_ours.cu, for the tests and for the GPU bundle.
set -euo pipefail
kernelc=$1 nvcc=$2 program=$4 inputs=$(dirname "$(realpath "$0")")
"$kernelc" build --emit=device-functions "$inputs/device_functions.cpp" -o "$program.ptx"
"$nvcc" -arch=sm_90 -dc "$program.ptx" -o "$program.o"
"$nvcc" -arch=sm_90 -rdc=true "$inputs/calls_ours.cu" "$program.o" -o "$program"
