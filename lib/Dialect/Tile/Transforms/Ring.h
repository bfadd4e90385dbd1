// One ring of slots in shared memory, as mbarriers and TMA copies.
#pragma once

#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kernelc::tile {

/// Each thread keeps its own position in the ring. That counts through the slots twice, once with
/// each parity of their barriers.
class Ring {
public:
  Ring(simt::SharedOp array, RingNeeds needs);

  const RingNeeds &getNeeds() const { return needs; }
  int32_t getSlots() const { return slots; }
  void setSlots(int32_t count);
  llvm::StringRef getName() { return array.getSourceName(); }
  /// A full and an empty barrier for each slot.
  int64_t getBarrierBytes() const { return 2 * barrierBytes * slots; }

  /// Emits what every thread does first. The ring's barriers start at `offset` of `barriers`.
  void start(mlir::ImplicitLocOpBuilder &builder, mlir::Value barriers, int64_t offset);
  /// Emits what one thread does first.
  void initBarriers(mlir::ImplicitLocOpBuilder &builder, int64_t consumerWarps);
  /// Replaces the ops that use the ring.
  void lower();
  /// Emits what the producer does last.
  void drain(mlir::ImplicitLocOpBuilder &builder);

private:
  static constexpr int64_t barrierBytes = 8;
  /// `Held` counts a consumer's slots. `Filling` is the slot that the producer reserved last.
  enum Variable : std::uint8_t { Position, Held, Filling, VariableCount };
  class Emitter;

  simt::SharedOp array;
  RingNeeds needs;
  int64_t slotBytes;
  int32_t slots = 1;
  bool isMulticast;
  mlir::Value variables, barriers;
  int64_t firstBarrier = 0;
};

} // namespace kernelc::tile
