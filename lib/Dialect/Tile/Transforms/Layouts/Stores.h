// How tiles leave a kernel.
#pragma once

#include "Anchors.h"

namespace kernelc::tile {

/// Each notes its choice in the op, and gives the layout in which that wants the tile.
Layout chooseWay(StoreOp store, const Anchors &anchors, bool hasProducts);
Layout chooseWay(ScatterOp scatter, const Anchors &anchors);

} // namespace kernelc::tile
