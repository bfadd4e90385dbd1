// Everything that a SIMT kernel uses, without the host API.
#pragma once

#include <kc/device/atomic.h>
#include <kc/device/block.h>
#include <kc/device/cluster.h>
#include <kc/device/copy.h>
#include <kc/device/cuda_math.h>
#include <kc/device/extremes.h>
#include <kc/device/fast.h>
#include <kc/device/float8.h>
#include <kc/device/half.h>
#include <kc/device/ids.h>
#include <kc/device/mma.h>
#include <kc/device/once.h>
#include <kc/device/random.h>
#include <kc/device/shared.h>
#include <kc/device/slice.h>
#include <kc/device/sync.h>
#include <kc/device/vec.h>
#include <kc/device/warp.h>
