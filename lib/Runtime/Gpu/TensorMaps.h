// The descriptions of tensors that the TMA unit reads.
#pragma once

#include "../Backend.h"
#include "Driver.h"

#include <kc/host/view.h>

#include <array>

namespace kc::detail {

/// Remembers the latest maps, since the driver takes as long to make one as to launch a kernel.
class TensorMaps {
public:
  struct alignas(abi::tensor_map_alignment) Encoded {
    char bytes[abi::tensor_map_bytes];
  };

  cuda::Result get(const KernelCall &call, const abi::TensorMap &map, Encoded &encoded);

private:
  /// With the last axis first, as the driver takes them.
  struct Key {
    void *data = nullptr;
    std::uint32_t element_size = 0, rank = 0;
    int type = 0;
    std::array<std::uint64_t, abi::max_tile_rank> extents = {}, byte_strides = {};
    std::array<std::uint32_t, abi::max_tile_rank> box = {};

    bool operator==(const Key &) const = default;
  };
  struct Slot {
    Key key;
    Encoded encoded;
  };
  static constexpr int slot_bits = 8;

  std::array<Slot, 1 << slot_bits> slots_{};
};

} // namespace kc::detail
