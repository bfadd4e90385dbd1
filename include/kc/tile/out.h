// A tile kernel's outputs.
#pragma once

#include <kc/device/slice.h>

namespace kc {

/// In place of a tile's extent: the full axis.
inline constexpr int whole = abi::whole_axis;

/// This run's exclusive piece of a partitioned output.
template <class T, int... Extents>
class TileOut : public detail::SliceBase<T, sizeof...(Extents), abi::Access::tile> {
public:
  using TileOut::SliceBase::SliceBase;
};

} // namespace kc
