// What the passes that build a kernel's form for Hopper agree on.
#pragma once

#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Tile/IR/Layout.h"

namespace kernelc::tile {

/// On the form itself.
inline constexpr llvm::StringLiteral hopperAttrName = "tile.hopper";
/// On the form: as `kc::abi::Entry::persistent` and `paired_axis`.
inline constexpr llvm::StringLiteral persistentAttrName = "tile.persistent";
inline constexpr llvm::StringLiteral pairedAxisAttrName = "tile.paired_axis";
/// On a `simt.shared`: it is a ring. Holds the fields of a `RingNeeds`.
inline constexpr llvm::StringLiteral ringAttrName = "tile.ring";
/// On a `simt.shared`: its users keep order themselves, so it shares memory with no other array.
inline constexpr llvm::StringLiteral privateAttrName = "tile.private";

struct RingNeeds {
  /// How many slots are held at once.
  int32_t least;
  /// How many loops lie around its busiest use.
  int32_t depth;

  static std::optional<RingNeeds> get(mlir::Operation *array);
};

inline bool isHopperForm(simt::KernelOp kernel) { return kernel->hasAttr(hopperAttrName); }

/// Adds a line to what `--report` says of a form.
void addNote(simt::KernelOp form, const llvm::Twine &note);
llvm::SmallVector<llvm::StringRef> getNotes(simt::KernelOp form);

/// How many of `op`'s ancestors are loops.
int32_t getLoopDepth(mlir::Operation *op);

/// The registers of a thread of each role, where `blocks` blocks share a multiprocessor.
struct RegisterShares {
  int32_t consumer, producer;

  RegisterShares(int64_t consumerThreads, int32_t blocks);
};

/// Null unless a warpgroup can read a tile that lies like this, and sum over its axis `inner`.
simt::MatrixLayoutAttr getMatrixLayout(const SharedLayout &layout, TileType type, unsigned inner);

/// Whether a warpgroup can take an operand of `mma` straight from where the TMA unit puts it.
bool isReadInPlace(MmaOp mma, bool isLeft);

/// Whether the tensor cores' result must be added to the sum apart, so that no bits are lost.
inline bool addsApart(MmaOp mma) { return isFloat8(mma.getA().getType()) && !mma.getNarrowSum(); }

} // namespace kernelc::tile
