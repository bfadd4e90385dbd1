// What the host needs to know of a tile kernel's outputs.
#pragma once

#include <kc/device/slice.h>

namespace kc {

/// In place of a tile's extent: the full axis.
inline constexpr int whole = abi::whole_axis;

template <class T, int... Extents> class TileOut;
template <class T, int... Extents> class RaggedOut;

} // namespace kc
