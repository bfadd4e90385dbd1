// From what a launch asks for to a grid and a block that suit the kernel and the device.
#pragma once

#include "State.h"

#include <kc/abi.h>
#include <kc/host/shape.h>

namespace kc::detail {

/// Whether the kernel's arguments fix its grid.
bool has_partitions(const abi::Kernel &kernel);

/// Checks everything that does not depend on the arguments. A tile kernel's block is left to its
/// form, and if it has partitions, its grid to `partition_grid`.
abi::Shape resolve_shape(const DeviceState &device, const abi::Kernel &kernel,
                         const LoadedKernel &loaded, const AnyShape &requested);

/// The tile counts that the partitions agree on, with the last two axes folded into one. Their
/// product fits the first axis of a grid.
abi::Shape partition_grid(const DeviceState &device, const abi::Kernel &kernel,
                          const void *arguments);

/// How many blocks of this shape the device holds at once, whichever form of the kernel runs.
Index count_resident_blocks(const DeviceState &device, const LoadedKernel &loaded,
                            const abi::Shape &shape);

/// Turns the counts of a partition's pieces into a grid that the kernel finds its piece in: those
/// counts in reverse if they fit, and else their product.
void arrange_pieces(const DeviceState &device, const abi::Entry &entry, abi::Shape &shape);

/// Shrinks a grid with a block for each piece to as many blocks as the device runs at once.
void make_persistent(const DeviceState &device, KernelCall &call);

/// Multiplies a tile kernel's grid by the blocks that share a run.
void give_runs_clusters(const DeviceState &device, KernelCall &call);

} // namespace kc::detail
