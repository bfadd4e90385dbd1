// What Hopper's asynchronous units still have to do for one cluster.
#pragma once

#include <kc/abi.h>

#include <array>
#include <list>
#include <vector>

namespace kc::detail {

/// A copy by the TMA unit.
struct BoxCopy {
  const abi::TensorMap *map;
  std::array<std::int32_t, abi::max_tile_rank> start;
  /// The block's shared memory, and the box's offset in it.
  char *shared;
  std::size_t offset;
  std::uint32_t site;
  /// Of a load.
  void *barrier;
  /// Of a store.
  bool commits;
};

/// An asynchronous copy of neighbouring bytes to shared memory.
struct RunCopy {
  /// The arrays' names. The source has none if it is an input.
  const char *target, *source;
  void *to;
  const void *from;
  /// The bytes that it writes, and those of them that it reads.
  std::uint32_t size, read;
  std::uint32_t site;

  /// Of a bulk copy, its mbarrier; of any other, how many groups its thread had committed.
  void *barrier;
  std::uint64_t group;
};

struct ProductInFlight {
  abi::WarpgroupProduct product;
  std::uint32_t site;
  std::vector<abi::WarpgroupStep> steps;
  /// If the left operand was in registers: for each step, the thread's two rows.
  std::vector<std::array<std::uint32_t, 16>> rows;
  /// An index into `ThreadUnits::sums`.
  std::uint32_t sum;
};

struct ThreadUnits {
  std::vector<RunCopy> copies;
  std::uint64_t committed_groups = 0;
  std::list<BoxCopy> stores;
  std::list<ProductInFlight> products;
  /// The sums for which the kernel holds tokens. An empty one is free.
  std::vector<std::vector<std::uint32_t>> sums;
};

struct NamedBarrier {
  std::int32_t arrived = 0;
  std::uint32_t generation = 0;
};

struct ClusterUnits {
  std::vector<BoxCopy> loads;
  std::vector<RunCopy> bulk_copies;
  NamedBarrier named_barriers[abi::max_cluster_blocks][16];
};

} // namespace kc::detail
