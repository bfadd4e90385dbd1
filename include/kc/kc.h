// All of kernelc: kernels, and the host API that launches them.
#pragma once

#include <kc/device.h>
#include <kc/host.h>
