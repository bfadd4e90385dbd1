// The host API: devices, streams, tensors, launches and lazy operations.
#pragma once

#include <kc/host/autotune.h>
#include <kc/host/bench.h>
#include <kc/host/checked.h>
#include <kc/host/create.h>
#include <kc/host/device.h>
#include <kc/host/error.h>
#include <kc/host/event.h>
#include <kc/host/graph.h>
#include <kc/host/launch.h>
#include <kc/host/lazy.h>
#include <kc/host/pinned.h>
#include <kc/host/shape.h>
#include <kc/host/specialize.h>
#include <kc/host/stream.h>
#include <kc/host/tensor.h>
#include <kc/tile/out.h>
