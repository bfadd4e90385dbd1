// All of kernelc: kernels, and the host API that launches them.
#pragma once

#if __cplusplus < 202002L
#error "kernelc needs C++20: pass -std=c++20"
#endif

#include <kc/device.h>
#include <kc/host.h>
#include <kc/tile.h>
#include <kc/unsafe.h>
