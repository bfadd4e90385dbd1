// Clusters: neighbouring blocks that run together and reach each other's shared memory. They need
// sm_90 or the CPU device.
#pragma once

#include <kc/device/shared.h>

namespace kc {

/// Declaring one makes each run of `Size` blocks along x a cluster. `Size` must divide the grid.
template <int Size> class Cluster {
  static_assert(Size >= 1 && Size <= 8, "a cluster has 1 to 8 blocks");

public:
  static constexpr int size = Size;

  KC_INLINE Cluster() { __kc_cluster(Size, 1, 1); }

  /// This block's place in its cluster.
  KC_INLINE int rank() const { return static_cast<int>(block_idx().x % Size); }

  /// A barrier for every thread of the cluster.
  KC_INLINE void sync() const { __kc_cluster_barrier(); }
};

/// A shared array in each block of a cluster, with the block's rank for its first index. Its
/// declaration and its end are barriers of the cluster, so that each block is there while it is
/// used.
template <class T, int Size, int... Extents>
class ClusterShared : public detail::SizedShared<T, Size, Extents...> {
  static_assert(sizeof...(Extents) > 0,
                "the extents of a block's own array follow the cluster's size");

public:
  KC_INLINE ClusterShared() : detail::SizedShared<T, Size, Extents...>(/*distributed=*/true) {
    cluster_.sync();
  }
  KC_INLINE ~ClusterShared() { cluster_.sync(); }

private:
  Cluster<Size> cluster_;
};

} // namespace kc
