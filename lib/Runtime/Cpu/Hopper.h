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
  std::array<std::int32_t, abi::max_rank> start;
  /// The block's shared memory, and the box's offset in it.
  char *shared;
  std::size_t offset;
  std::uint32_t site;
  /// Of a load.
  void *barrier;
  /// Of a store.
  bool commits;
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
  std::list<BoxCopy> stores;
  std::list<ProductInFlight> products;
  /// The sums for which the kernel holds tokens. An empty one is free.
  std::vector<std::vector<std::uint32_t>> sums;
};

struct NamedBarrier {
  std::int32_t arrived = 0;
  std::uint32_t generation = 0;
};

inline constexpr int max_cluster_blocks = 2;

struct ClusterUnits {
  std::vector<BoxCopy> loads;
  NamedBarrier named_barriers[max_cluster_blocks][16];
};

} // namespace kc::detail
