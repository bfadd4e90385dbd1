#!/bin/sh
exec "${0%/*}/kernelc-clang" -check-cuda "$@"
