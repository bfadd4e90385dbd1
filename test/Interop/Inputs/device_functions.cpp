// Functions for the kernel of calls_ours.cu.
#include "portable.h"

#include <kc/device.h>

int global_thread() { return static_cast<int>(kc::index_1d()); }
