// Stream-K: the pieces that are left over for the last wave have their loops dealt out evenly to
// all the blocks.
#pragma once

#include "../Steps.h"

namespace kernelc::tile {

inline bool asksForStreaming(simt::KernelOp kernel) {
  const mlir::IntegerAttr blocks = getMark<SplitMark>(kernel);
  return blocks && blocks.getInt() == 0;
}

/// Gives the loop of a form with TMA a `tile.share`, or else says why it cannot have one.
llvm::StringRef prepareStreaming(simt::KernelOp form);

/// Opens the loop of a persistent block over its share of `total` pieces, and replaces `share`.
/// Leaves the builder in that loop, and gives the present piece's number.
mlir::Value openStreamingLoop(mlir::ImplicitLocOpBuilder &builder, ShareOp share,
                              mlir::Value total);

} // namespace kernelc::tile
