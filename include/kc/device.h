// Everything that a SIMT kernel uses, without the host API.
#pragma once

#include <kc/device/atomic.h>
#include <kc/device/block.h>
#include <kc/device/fast.h>
#include <kc/device/float8.h>
#include <kc/device/half.h>
#include <kc/device/ids.h>
#include <kc/device/shared.h>
#include <kc/device/slice.h>
#include <kc/device/sync.h>
#include <kc/device/vec.h>
#include <kc/device/warp.h>
