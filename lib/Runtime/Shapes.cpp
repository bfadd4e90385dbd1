#include "Shapes.h"

#include "Arguments.h"
#include "Text.h"
#include "kc/persistence.h"

#include <algorithm>
#include <array>

namespace kc::detail {
namespace {

using Counts = std::array<Index, 3>;
using Kind = AnyShape::Kind;

constexpr char axis_names[] = "xyz";
/// Few enough threads for the registers of any kernel, and enough to fill a multiprocessor.
constexpr int default_block_threads = 256;

Counts counts_of(const Grid &grid) { return {grid.x, grid.y, grid.z}; }
std::string counts_text(const Counts &counts) { return list_text(counts.data(), 3); }

Index divide_up(Index count, Index width) { return count <= 0 ? count : (count - 1) / width + 1; }

bool fixes_block(const abi::Kernel &kernel) { return kernel.block[0] != 0; }

Counts own_block(const abi::Kernel &kernel) {
  if (fixes_block(kernel))
    return {kernel.block[0], std::max(kernel.block[1], 1), std::max(kernel.block[2], 1)};
  const int threads = kernel.max_threads == 0 ? default_block_threads
                                              : std::min(kernel.max_threads, default_block_threads);
  const int warps = threads / abi::warp_size;
  if (warps == 0)
    return {threads, 1, 1};
  return kernel.domain == 1 ? Counts{Index{warps} * abi::warp_size, 1, 1}
                            : Counts{abi::warp_size, warps, 1};
}

/// `what` is "grid" or "block".
void check_axes(const DeviceState &device, const abi::Kernel &kernel, const char *what,
                const Counts &counts, Index least, const Grid &limits) {
  const Counts most = counts_of(limits);
  const int domain = kernel.track == abi::Track::tile ? 3 : kernel.domain;
  for (int axis = 0; axis < 3; ++axis) {
    if (counts[axis] < least)
      fail(Errc::contract, "kernel '%s': %s.%c is %ld, but must be at least %ld", kernel.name, what,
           axis_names[axis], counts[axis], least);
    if (axis >= domain && counts[axis] > 1)
      fail(Errc::contract, "kernel '%s': %s.%c is %ld, but must be 1 in a kernel of domain %d",
           kernel.name, what, axis_names[axis], counts[axis], domain);
    if (counts[axis] > most[axis])
      fail(Errc::contract, "kernel '%s': %s.%c is %ld, but the limit of %s is %ld", kernel.name,
           what, axis_names[axis], counts[axis], device.name.c_str(), most[axis]);
  }
}

void check_block(const DeviceState &device, const abi::Kernel &kernel, const LoadedKernel &loaded,
                 const Counts &block) {
  if (fixes_block(kernel) && block != own_block(kernel))
    fail(Errc::contract, "kernel '%s': the block is %s, but its kc::block is %s", kernel.name,
         counts_text(block).c_str(), counts_text(own_block(kernel)).c_str());
  check_axes(device, kernel, "block", block, 1, device.properties.max_block);

  const Index threads = block[0] * block[1] * block[2];
  if (threads > device.properties.max_block_threads)
    fail(Errc::contract, "kernel '%s': a block has %ld threads, but the limit of %s is %d",
         kernel.name, threads, device.name.c_str(), device.properties.max_block_threads);
  if (kernel.max_threads != 0 && threads > kernel.max_threads)
    fail(Errc::contract, "kernel '%s': a block has %ld threads, but its kc::launch_bounds is %d",
         kernel.name, threads, kernel.max_threads);
  if (threads > loaded.max_block_threads)
    fail(Errc::contract,
         "kernel '%s': a block has %ld threads, but %s has registers for only %d; "
         "kc::launch_bounds(%ld) would make it fit",
         kernel.name, threads, device.name.c_str(), loaded.max_block_threads, threads);
  if (kernel.whole_warps != 0 && threads % abi::warp_size != 0)
    fail(Errc::contract,
         "kernel '%s': a block has %ld threads, but warp collectives need a multiple of %d",
         kernel.name, threads, abi::warp_size);
}

std::uint32_t check_dynamic_shared(const DeviceState &device, const abi::Kernel &kernel,
                                   const LoadedKernel &loaded, Index bytes) {
  const Index room =
      device.properties.max_shared_bytes - Index{loaded.forms.back().entry->shared_bytes};
  if (bytes < 0 || bytes > room)
    fail(Errc::contract, "kernel '%s': shared_bytes is %ld, but %s has room for 0 to %ld",
         kernel.name, bytes, device.name.c_str(), room);
  return static_cast<std::uint32_t>(bytes);
}

abi::Shape make_shape(const Counts &grid, const Counts &block) {
  return {{grid[0], grid[1], grid[2]},
          {static_cast<int>(block[0]), static_cast<int>(block[1]), static_cast<int>(block[2])}};
}

abi::Shape resolve_tile_shape(const DeviceState &device, const abi::Kernel &kernel,
                              const AnyShape &requested) {
  if (has_partitions(kernel)) {
    if (requested.kind != Kind::none)
      fail(Errc::contract, "tile kernel '%s' takes no launch shape: its partitions fix the grid",
           kernel.name);
  } else if (requested.kind != Kind::grid) {
    fail(Errc::contract, "tile kernel '%s' has no partitioned output, so it needs a kc::Grid",
         kernel.name);
  }
  const Counts grid = counts_of(requested.counts);
  check_axes(device, kernel, "grid", grid, 0, device.properties.max_grid);
  return make_shape(grid, {1, 1, 1});
}

/// Along a ragged axis, at most this many have rows.
Index count_pieces(const abi::Kernel &kernel, const abi::SliceParam &slice, const void *arguments,
                   int axis) {
  if (axis >= static_cast<int>(slice.rank) || slice.tile[axis] == abi::whole_axis)
    return 1;
  const Index count = divide_up(slice_layout(slice, arguments).extents[axis], slice.tile[axis]);
  if (axis > 0 || slice.ragged == 0)
    return count;
  const Layout offsets = slice_layout((&slice)[1], arguments);
  if (offsets.extents[0] < 1 || offsets.extents[1] < 1 || offsets.extents[1] > 2)
    fail(Errc::contract, "tile kernel '%s': '%s' needs at least one offset, of 32 or 64 bits",
         kernel.name, slice.name);
  return count + offsets.extents[0] - 1;
}

} // namespace

bool has_partitions(const abi::Kernel &kernel) {
  return std::any_of(kernel.slices.begin(), kernel.slices.end(), [](const abi::SliceParam &slice) {
    return slice.access == abi::Access::tile;
  });
}

abi::Shape resolve_shape(const DeviceState &device, const abi::Kernel &kernel,
                         const LoadedKernel &loaded, const AnyShape &requested) {
  if (kernel.track == abi::Track::tile)
    return resolve_tile_shape(device, kernel, requested);
  if (requested.kind == Kind::none)
    fail(Errc::contract,
         "kernel '%s' needs a launch shape before its arguments: kc::cover, kc::Grid or kc::Config",
         kernel.name);

  const Counts block =
      requested.kind == Kind::config ? counts_of(requested.block) : own_block(kernel);
  check_block(device, kernel, loaded, block);
  Counts grid = counts_of(requested.counts);
  if (requested.kind == Kind::cover)
    for (int axis = 0; axis < 3; ++axis)
      if (block[axis] != 1)
        grid[axis] = divide_up(grid[axis], block[axis]);
  check_axes(device, kernel, "grid", grid, 0, device.properties.max_grid);
  abi::Shape shape = make_shape(grid, block);
  if (requested.shared_bytes != 0)
    shape.shared_bytes = check_dynamic_shared(device, kernel, loaded, requested.shared_bytes);
  if (loaded.forms.back().entry->waits_for_grid != 0)
    if (const Index most = count_resident_blocks(device, loaded, shape);
        grid[0] * grid[1] > most || grid[0] * grid[1] * grid[2] > most)
      fail(Errc::contract,
           "kernel '%s' has a barrier for its grid, which is %s, but %s holds only %ld such blocks "
           "at once",
           kernel.name, counts_text(grid).c_str(), device.name.c_str(), most);
  return shape;
}

Index count_resident_blocks(const DeviceState &device, const LoadedKernel &loaded,
                            const abi::Shape &shape) {
  Index least = INT64_MAX;
  for (const Form &form : loaded.forms)
    least = std::min(least, device.backend->count_resident_blocks(form, shape));
  return least;
}

void arrange_pieces(const DeviceState &device, const abi::Entry &entry, abi::Shape &shape) {
  auto &[first, second, others] = shape.grid;
  const auto most = device.properties.max_grid;
  // The sanitizer's reports number the runs.
  if (second * others > 1 && first <= most.z && second <= most.y && entry.persistent == 0 &&
      entry.cluster_blocks == 1 && entry.sanitized == 0)
    std::swap(first, others);
  else
    first *= std::exchange(second, 1) * std::exchange(others, 1);
}

void make_persistent(const DeviceState &device, KernelCall &call) {
  const abi::Entry &entry = *call.form->entry;
  const Index room = Index{device.properties.processors} * entry.persistent;
  // The sanitizer follows one block at a time.
  const int axis = entry.sanitized == 0 ? entry.paired_axis : -1;
  Index along = 1;
  for (const abi::SliceParam &slice : call.kernel->slices)
    if (slice.access == abi::Access::tile && slice.optional == 0 && axis >= 0)
      along = count_pieces(*call.kernel, slice, call.arguments, axis);
  if (entry.takes_grid != 0) {
    std::ranges::copy(call.shape.grid, call.work);
    along = axis == 0 ? call.work[0] : 1;
    call.shape.grid[0] *=
        std::exchange(call.shape.grid[1], 1) * std::exchange(call.shape.grid[2], 1);
  }
  if (pairs_blocks(along, call.shape.grid[0] / room, entry.workspace_bytes != 0))
    call.cluster_blocks = 2;
  const Index resident = std::max<Index>(room / call.cluster_blocks, 1) * call.cluster_blocks;
  call.shape.grid[0] =
      entry.workspace_bytes != 0 ? resident : std::min(call.shape.grid[0], resident);
}

void give_runs_clusters(const DeviceState &device, KernelCall &call) {
  const Index most = device.properties.max_grid.x / call.cluster_blocks;
  if (call.shape.grid[0] > most)
    fail(Errc::contract,
         "tile kernel '%s': there are %ld runs of %d blocks, but the limit of %s is %ld",
         call.kernel->name, call.shape.grid[0], call.cluster_blocks, device.name.c_str(), most);
  call.shape.grid[0] *= call.cluster_blocks;
}

abi::Shape partition_grid(const DeviceState &device, const abi::Kernel &kernel,
                          const void *arguments) {
  using TileCounts = std::array<Index, abi::max_tile_rank>;
  const abi::SliceParam *first = nullptr;
  TileCounts agreed{};
  for (const abi::SliceParam &slice : kernel.slices) {
    if (slice.access != abi::Access::tile || is_absent(slice, arguments))
      continue;
    TileCounts counts;
    for (int axis = 0; axis < abi::max_tile_rank; ++axis)
      counts[axis] = count_pieces(kernel, slice, arguments, axis);
    if (!first) {
      first = &slice;
      agreed = counts;
    } else if (counts != agreed) {
      fail(Errc::contract, "tile kernel '%s': '%s' has %s tiles, but '%s' has %s", kernel.name,
           first->name, list_text(agreed.data(), static_cast<int>(first->rank)).c_str(), slice.name,
           list_text(counts.data(), static_cast<int>(slice.rank)).c_str());
    }
  }
  Index tiles = 1;
  for (const Index count : agreed)
    if (__builtin_mul_overflow(tiles, count, &tiles))
      tiles = INT64_MAX;
  if (tiles > device.properties.max_grid.x)
    fail(Errc::contract, "tile kernel '%s': there are %ld tiles, but the limit of %s is %ld",
         kernel.name, tiles, device.name.c_str(), device.properties.max_grid.x);
  return make_shape({agreed[0], agreed[1], agreed[2] * agreed[3]}, {1, 1, 1});
}

} // namespace kc::detail
