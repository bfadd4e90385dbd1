// The host API: devices, streams, tensors and launches.
#pragma once

#include <kc/host/device.h>
#include <kc/host/error.h>
#include <kc/host/event.h>
#include <kc/host/graph.h>
#include <kc/host/launch.h>
#include <kc/host/pinned.h>
#include <kc/host/shape.h>
#include <kc/host/stream.h>
#include <kc/host/tensor.h>
