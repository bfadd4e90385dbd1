// Linear layouts. A layout is a linear map over GF(2), given by what each input bit contributes, so
// that the contributions of a thread and of a register can be computed apart and joined by XOR.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"

namespace kernelc::tile {

inline constexpr unsigned laneBits = 5;

using Bases = llvm::SmallVector<uint32_t, 10>;

/// The XOR of the bases that `bits` selects.
uint32_t combineBases(llvm::ArrayRef<uint32_t> bases, uint32_t bits);
uint32_t getUnion(llvm::ArrayRef<uint32_t> bases);
/// The set bits of `mask`, lowest first.
Bases splitBits(uint32_t mask);

/// From a register's and a thread's numbers to an element's row-major index. Each basis is one bit
/// of the index. A thread's may be 0: the threads that differ in it hold copies.
///
/// With registers {1, 2} and threads {4, 8, 16, 32, 64}, thread t holds elements 4t to 4t + 3.
struct Layout {
  Bases registers;
  /// The lanes' bits, then the warps'.
  Bases threads;

  /// Runs of `vector` elements go to neighbouring lanes, and each warp gets one stretch.
  static Layout getBlocked(uint32_t size, uint32_t vector, unsigned threadBits);

  /// Deals the index bits in `mask`, lowest first, to a `vector`, to threads, and to registers.
  static Layout deal(uint32_t mask, uint32_t vector, unsigned threadBits);

  uint32_t getRegisterCount() const { return 1U << registers.size(); }
  /// The registers that hold more than padding in some thread.
  llvm::SmallVector<uint32_t> getUsedRegisters(TileType type) const;
  uint32_t getIndex(uint32_t reg) const { return combineBases(registers, reg); }
  /// The register of the element at `index`, in whichever thread holds it.
  uint32_t getRegister(uint32_t index) const;
  /// The index bits in which a warp's lanes differ.
  uint32_t getLaneMask() const { return getUnion(llvm::ArrayRef(threads).take_front(laneBits)); }
  /// The bits of a thread's number that tell only copies apart.
  uint32_t getCopyMask() const;

  /// The layout of the elements that `map` takes these to. It must take a bit to a bit or to 0.
  Layout transform(llvm::function_ref<uint32_t(uint32_t)> map) const;
  /// Whether each thread holds at least what it would hold in `other`.
  bool covers(const Layout &other) const;

  /// How many neighbouring elements, up to `most`, lie in one thread.
  uint32_t getVector(uint32_t most) const;
  /// How many lie in one warp's registers for such a vector.
  uint32_t getWarpRun(uint32_t mostVector) const;

  /// Whether each access of a warp covers runs of at least `bytes`, or whole rows.
  bool coalesces(TileType type, uint32_t bytes) const;
  /// With its registers in the order of their addresses.
  Layout sorted() const { return {splitBits(getUnion(registers)), threads}; }

  bool operator==(const Layout &) const = default;
};

/// From an element's index to its byte offset in shared memory.
struct SharedLayout {
  /// For each bit of the index; 0 for one that is not stored.
  Bases offsets;
  uint32_t bytes = 0;

  uint32_t getOffset(uint32_t index) const { return combineBases(offsets, index); }
  /// The same without the swizzle, which only ever adds lower bits.
  uint32_t getDistance(uint32_t index) const;

  /// For the tensor cores: rows of up to 128 bytes, whose 16-byte pieces are swizzled so that the
  /// same piece of eight rows lies in different banks.
  static SharedLayout getStaged(TileType type);
  /// Its index bits before the swizzle, from the lowest address up.
  static Bases getStagedOrder(TileType type);
  /// How `tile` would lie if the tile of which it is a view were staged.
  static SharedLayout getStagedView(mlir::Value tile);
  static uint32_t swizzle(uint32_t offset, uint32_t rowBytes);

  /// The layout of a tile of `size` elements, which `map` takes to this one's.
  SharedLayout compose(uint32_t size, llvm::function_ref<uint32_t(uint32_t)> map) const;

  /// For moving the index bits in `mask` from one layout to another, with wide accesses and without
  /// bank conflicts where the two allow it.
  static SharedLayout getExchange(const Layout &from, const Layout &to, uint32_t mask,
                                  unsigned elementBytes);
};

// For tiles whose types have layouts.

inline bool isShared(mlir::Value value) {
  return isTile(value) && llvm::isa_and_nonnull<SharedAttr>(getTileType(value).getLayout());
}
Layout getLayout(mlir::Value tile);
SharedLayout getSharedLayout(mlir::Value tile);
Layout getWorkingLayout(MapOp map);
TileType withLayout(TileType type, const Layout &layout);
TileType withLayout(TileType type, const SharedLayout &layout);

/// The layout in which `operand` is read by an op whose elements, of `domain`, lie in `layout`.
Layout broadcastLayout(const Layout &layout, TileType domain, mlir::Value operand);

} // namespace kernelc::tile
